"""Where an image's pixels lie in the world. It goes with every result to every writer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .units import TIME_UNITS, UNITS, convert, symbol_of, time_symbol_of

SPACE = "ZYX"
RELATIVE = "pixel"  # The unit of sizes that only compare with each other.


def default_axes(ndim: int) -> str:
    return "TZYX"[-ndim:].rjust(ndim, "Q")


@dataclass(frozen=True, eq=False)
class Header:
    """What results inherit from the file of their image."""

    path: Path | None = None  # They are never written over it.
    channels: int = 1  # ImageJ counts them among the planes.
    holds_labels: bool = False  # The file says so.
    format: str = ""  # Where labels in the same format follow the file's habits.
    fields: Any = field(default=None, repr=False)  # As that format's library holds them.


@dataclass(frozen=True, eq=False)
class Placement:
    """From pixels to the world.

    Attributes
    ----------
    axes : str
        A letter of TZYX per axis of the labels, or Q for an axis that has no name.
    affine : ndarray
        Takes a pixel's indices, followed by 1, to the position of its centre.
    units : tuple of str or None
        Per axis of the world. None where the pixel's size is unknown.
    offset : tuple of int
        Of a crop: the index of its first pixel in the whole image. Empty otherwise.
    steps : tuple of float
        At a working resolution: how many pixels of the whole image each of its own spans.
        Empty otherwise.
    is_oblique_cell : bool
        The shear in `affine` is that of a crystallographic unit cell.
    """

    axes: str
    affine: np.ndarray = field(repr=False)
    units: tuple[str | None, ...]
    offset: tuple[int, ...] = ()
    is_ras: bool = False  # The world's x, y and z are a scanner's right, anterior and superior.
    header: Header = field(default_factory=Header, repr=False)
    steps: tuple[float, ...] = ()
    is_oblique_cell: bool = False

    @classmethod
    def of(
        cls,
        axes: str,
        spacing: Sequence[float] | None = None,
        unit: str | None = None,
        interval: float | None = None,
        origin: Sequence[float] | None = None,
    ) -> Placement:
        """From the attributes that :class:`Image` has under these names."""
        affine, units = np.eye(len(axes) + 1), list[str | None]([None] * len(axes))
        for number, axis in enumerate(_space_of(axes)):
            if spacing is not None:
                affine[axis, axis], units[axis] = spacing[number], symbol_of(unit) or RELATIVE
            if origin is not None:
                affine[axis, -1] = origin[number]
        if interval and "T" in axes:
            time = axes.index("T")
            affine[time, time], units[time] = interval, "s"
        return cls(axes, affine, tuple(units))

    @classmethod
    def as_stated(cls, axes: str, affine: np.ndarray, units: Sequence[object]) -> Placement:
        """From a file's or a layer's numbers, and its spelling of a unit for each axis."""
        affine, space = np.array(affine, float), _space_of(axes)
        symbols: list[str | None] = [None] * len(axes)
        for axis, letter in enumerate(axes):
            if not (np.isfinite(affine[axis]).all() and affine[axis, :-1].any()):
                affine[axis] = np.eye(len(affine))[axis]
            elif letter != "Q":
                symbols[axis] = (time_symbol_of if letter == "T" else symbol_of)(units[axis])
        named = [axis for axis in space if symbols[axis]]
        for axis in named:
            own, shared = symbols[axis], symbols[named[-1]]
            affine[axis] = [convert(value, own, shared) for value in affine[axis].tolist()]
            symbols[axis] = shared if own == shared or {own, shared} <= UNITS.keys() else None
        if not named and not np.array_equal(affine[np.ix_(space, space)], np.eye(len(space))):
            symbols = [RELATIVE if axis in space else s for axis, s in enumerate(symbols)]
        return cls(axes, affine, tuple(symbols))

    @classmethod
    def along_axes(cls, axes: str, stated: Mapping[str, tuple[Any, object, float]]) -> Placement:
        """From the (size, unit, position) of some axes. Space is known whole or not at all."""
        known = {a: v for a, v in stated.items() if v[0] and 0 < float(v[0]) < math.inf}
        if not known.keys() >= set(axes) & set(SPACE):
            known = {axis: values for axis, values in known.items() if axis == "T"}
        sizes, units, positions = zip(*(known.get(a, (1, None, 0)) for a in axes), strict=True)
        return cls.as_stated(axes, scaling([float(size) for size in sizes], positions), units)

    @property
    def space(self) -> list[int]:
        """The numbers of the axes Z, Y and X."""
        return _space_of(self.axes)

    @cached_property
    def sizes(self) -> tuple[float, ...]:
        """The pixel size per axis, in the unit of that axis.

        Under a shear, the size along Z is the perpendicular distance between planes, and the
        product of the sizes along Y and X is the area of a pixel within its plane.
        """
        linear = abs(self.affine[np.ix_(self.space, self.space)])
        # A lower triangular matrix, as of a deskewed stack, has the sizes on its diagonal.
        if (np.triu(linear, 1) <= 1e-12 * linear.max(axis=0, initial=0)).all():
            return tuple(abs(np.diagonal(self.affine)[:-1]).tolist())
        return self._measure_sizes([*self.space[-2:], *self.space[:-2]])

    def _measure_sizes(self, order: list[int]) -> tuple[float, ...]:
        """Measure each spatial axis in `order` at a right angle to the axes before it."""
        sizes = abs(np.diagonal(self.affine)[:-1])
        triangle = np.linalg.qr(self.affine[np.ix_(self.space, order)], "r")
        sizes[order] = [float(f"{abs(size):.7g}") for size in np.diagonal(triangle)]
        return tuple(sizes.tolist())

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """The pixel size along each of Z, Y and X; None if one is unknown."""
        is_known = all(self.units[axis] for axis in self.space)
        return tuple(self.sizes[axis] for axis in self.space) if is_known else None

    @property
    def label_spacing(self) -> tuple[float, ...] | None:
        """Per axis. A frame counts as 1."""
        if self.spacing is None:
            return None
        return tuple(s if a in SPACE else 1.0 for s, a in zip(self.sizes, self.axes, strict=True))

    @property
    def unit(self) -> str | None:
        """Of `spacing` and `origin`."""
        unit = self.units[self.space[-1]]
        return unit if self.spacing and unit != RELATIVE else None

    @property
    def interval(self) -> float | None:
        """Seconds between frames."""
        time = self.axes.find("T")
        if time < 0 or self.units[time] not in TIME_UNITS:
            return None
        return convert(self.sizes[time], self.units[time], "s")

    @property
    def is_aligned(self) -> bool:
        """Whether sizes and an origin say it all: nothing is flipped, turned or sheared."""
        return np.allclose(self.affine[:-1, :-1], np.diag(self.sizes), atol=1e-9 * min(self.sizes))

    @property
    def origin(self) -> tuple[float, ...] | None:
        """Where the first pixel lies along each of Z, Y and X; None at 0, or unless aligned."""
        origin = self.affine[self.space, -1]
        return tuple(origin.tolist()) if origin.any() and self.is_aligned else None

    @property
    def corner(self) -> tuple[int, ...]:
        """The offset, also of what is no crop."""
        return self.offset or (0,) * len(self.axes)

    @property
    def spans(self) -> tuple[float, ...]:
        """The steps, also at full resolution."""
        return self.steps or (1,) * len(self.axes)

    def coarser(self, steps: Sequence[float]) -> Placement:
        """Of an array whose pixels each span so many of ours."""
        if all(step == 1 for step in steps):
            return self
        is_unknown = not any(self.units[axis] for axis in self.space)
        return replace(
            self,
            affine=self.affine @ scaling(steps, [(step - 1) / 2 for step in steps]),
            units=tuple(
                RELATIVE if is_unknown and axis in self.space else unit
                for axis, unit in enumerate(self.units)
            ),
            offset=tuple(round(at / step) for at, step in zip(self.offset, steps, strict=False)),
            steps=tuple(np.multiply(self.spans, steps).tolist()),
        )

    def to_whole(self, pixels: np.ndarray) -> np.ndarray:
        """Places along its last axes, in the pixels of the whole image at full resolution."""
        count = pixels.shape[-1]
        return np.asarray((pixels + self.corner[-count:] + 0.5) * self.spans[-count:] - 0.5)

    def cropped(self, corner: Sequence[int]) -> Placement:
        """Of the part that begins at a pixel."""
        affine = self.affine @ scaling([1] * len(corner), corner)
        return replace(self, affine=affine, offset=tuple(np.add(self.corner, corner).tolist()))

    def respaced(self, spacing: Sequence[float] | None, unit: str | None) -> Placement:
        """With other pixel sizes, or the same numbers in another unit. Directions stay."""
        if spacing is None and self.spacing is None:
            return self
        affine, units, space = self.affine.copy(), list(self.units), self.space
        new = symbol_of(unit) or RELATIVE
        if spacing is not None:
            for axis, size in zip(space, spacing, strict=True):
                affine[space, axis] = affine[space, axis] / self.sizes[axis] * size
                affine[axis, -1] = convert(affine[axis, -1], units[axis], new)
        units = [new if axis in space else old for axis, old in enumerate(units)]
        return replace(self, affine=affine, units=tuple(units))

    def upright(self) -> Placement:
        """Without a tilt: each axis runs along, or against, the world's nearest to it."""
        affine, space = self.affine.copy(), self.space
        affine[np.ix_(space, space)] = 0
        for axis in space:
            nearest = space[abs(self.affine[space, axis]).argmax()]
            affine[axis, axis] = math.copysign(self.sizes[axis], self.affine[nearest, axis])
            affine[axis, -1] = self.affine[nearest, -1]
        return replace(self, affine=affine)

    def rearranged(self, axes: str, sources: Sequence[int | None]) -> Placement:
        """For an array whose axes were these of ours; None marks a new one.

        An axis that turns from space into time, or back, is unknown.
        """
        kept = {
            new: old
            for new, old in enumerate(sources)
            if old is not None and _kind(axes[new]) == _kind(self.axes[old])
        }
        has_all_space = {kept.get(axis) for axis in _space_of(axes)} == set(self.space)
        source = self if has_all_space or self.is_aligned else self.upright()
        rows = kept
        if self.is_ras and has_all_space:  # Naming the array's axes does not turn the scanner.
            rows = {
                new: self.axes.find(axes[new]) if axes[new] in SPACE else old
                for new, old in kept.items()
            }
        affine = np.eye(len(axes) + 1)
        affine[np.ix_([*kept], [*kept, -1])] = source.affine[
            np.ix_([*rows.values()], [*kept.values(), -1])
        ]
        units = tuple(self.units[kept[new]] if new in kept else None for new in range(len(axes)))
        offset = [self.corner[old] if old is not None else 0 for old in sources]
        steps = [self.spans[old] if old is not None else 1 for old in sources]
        return replace(
            self,
            axes=axes,
            affine=affine,
            units=units,
            offset=tuple(offset) if self.offset else (),
            steps=tuple(steps) if self.steps else (),
        )

    def only(self, axes: str) -> Placement:
        """With these axes, in this order. Those that it lacks are unknown."""
        if axes == self.axes:
            return self
        known = self.axes.replace("Q", "")
        return self.rearranged(axes, [self.axes.find(a) if a in known else None for a in axes])

    @property
    def without_channels(self) -> Placement:
        """Labels in napari may have an axis C of length 1, where their image has its channels."""
        kept = [axis for axis, letter in enumerate(self.axes) if letter != "C"]
        return self if "C" not in self.axes else self.rearranged(self.axes.replace("C", ""), kept)

    def lies_like(self, other: Placement) -> bool:
        return self.units == other.units and np.allclose(
            self.affine, other.affine, rtol=1e-7, atol=1e-6 * min(self.sizes)
        )

    def to_note(self) -> dict[str, object]:
        """As JSON, for the formats that can state only a part of it."""
        note: dict[str, object] = {
            "axes": self.axes,
            "affine": self.affine.tolist(),
            "units": list(self.units),
            "offset": list(self.offset),
            "is_ras": self.is_ras,
        }
        if self.steps:
            note["steps"] = list(self.steps)
        if self.is_oblique_cell:
            note["is_oblique_cell"] = True
        return note

    @classmethod
    def of_note(cls, note: Mapping[str, Any]) -> Placement:
        affine, units = np.array(note["affine"], float), tuple(note["units"])
        offset, steps = tuple(note["offset"]), tuple(note.get("steps", ()))
        placement = cls(note["axes"], affine, units, offset, note["is_ras"], steps=steps)
        return replace(placement, is_oblique_cell=note.get("is_oblique_cell", False))

    def with_note(self, note: Mapping[str, Any] | None) -> Placement:
        """What we noted in a file, unless another program has changed its calibration since."""
        if not note:
            return self
        noted = Placement.of_note(note).only(self.axes)  # Readers of TIFF drop axes of one pixel.
        return noted if noted.matches_stated_spacing(self.spacing, self.unit) else self

    def matches_stated_spacing(self, spacing: Sequence[float] | None, unit: str | None) -> bool:
        """Return whether a file with this placement may state `spacing`, in `unit`."""
        ones = (1.0,) * len(self.space)
        # Under a shear, files of version 0.2 may state the sizes measured from Z to X.
        candidates = np.array([self.sizes, self._measure_sizes(self.space)])[:, self.space]
        return any(
            np.allclose([convert(size, self.unit, unit) for size in sizes], spacing or ones, atol=0)
            for sizes in (candidates if self.spacing else [ones])
        )


def scaling(sizes: Sequence[float], shift: Sequence[float]) -> np.ndarray:
    """The affine that scales each axis, and then shifts it."""
    affine = np.diag([*sizes, 1.0])
    affine[:-1, -1] = shift
    return affine


def _space_of(axes: str) -> list[int]:
    return [axis for axis, letter in enumerate(axes) if letter in SPACE]


def _kind(letter: str) -> str:
    return SPACE if letter in SPACE else letter
