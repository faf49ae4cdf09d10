"""Growing on a halved image: which halvings may be made, and what follows from those chosen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._grid.boxes import Box
from .._grid.lattice import Lattice
from .._grid.tiles import Tiling, usual_side
from .._image.features import Features
from .._image.halving import Factors, Halving, halves
from .._image.layout import Layout
from .._image.smoothing import sharpen
from .._settings import Settings
from .._util.workers import Workers

EVERY_AXIS = (2, 2, 2)
_MOST_UNASKED = 2
_FEWEST_CELLS = {2: 2**11, 3: 2**14}  # In a frame, by ndim. Halving to fewer would save no time.
_SHARPENING = 0.25
_HUE_FIRST = (1.0, 1.75, 1.75)
# Between thick slices segments meet only loosely, and surface in each other as islands.
_THICK_SMOOTHNESS, _THICK_ROUNDS = 2.4, 3


class Facts(NamedTuple):
    """What a plan may know of an image."""

    layout: Layout
    pixels: int  # Those that are neither masked nor fill.
    rgb: bool = False
    is_smoothed: bool = False
    halvings: tuple[Halving, ...] = ()  # Those that may be made, in turn.
    measured: Features | None = None  # The image, or the probe of a large one.

    @property
    def is_textured(self) -> bool:
        """A second halving loses twice the structure that the first does, but no more texture."""
        if len(self.halvings) < 2:
            return False
        first, second = self.halvings[:2]
        # One hard edge can set the busy loss, and noise the mean one, so both must agree.
        return (
            second.busy_loss < 1.5 * first.busy_loss and second.mean_loss < 1.62 * first.mean_loss
        )

    @property
    def is_photograph(self) -> bool:
        """Stained tissue is sRGB too, but a microscope resolves no finer than its structure."""
        return self.rgb and self.is_textured

    @classmethod
    def of(cls, features: Features, settings: Settings, workers: Workers) -> Facts:
        """Halvings are measured as all else is: those of a large image on its probe."""
        measured, pixels = features.probe or features, features.sound_pixels
        factors = _allowed_factors(measured.whole or measured.lattice, settings.coarsen)
        halvings = tuple(each for _, each in halves(measured, factors, workers.during(0, 0)))
        return cls(features.layout, pixels, features.rgb, features.sigma > 0, halvings, measured)


def _allowed_factors(lattice: Lattice, coarsen: int | None) -> list[Factors]:
    """One halving is judged by what a second would lose too, so two are measured."""
    most = 0 if coarsen == 0 else max(coarsen or 0, _MOST_UNASKED)
    found: list[Factors] = []
    while len(found) < most and 2 in (factors := lattice.halving_factors):
        lattice = lattice.halved(factors)
        if coarsen is None and math.prod(lattice.shape[1:]) < _FEWEST_CELLS[lattice.ndim]:
            break
        found.append(factors)
    return found


@dataclass(frozen=True)
class Coarsening:
    fine: Lattice
    factors: tuple[Factors, ...] = ()  # Per halving.
    smoothness: float = 0.0  # What a neighbour of the same owner is worth, in units of T.
    rounds: int = 0  # In which the cells choose their owners again, before their pixels do.
    spot_limit: float = math.inf  # A pixel so far from its owner's mean leaves it.
    # Eight voxels to a cell smooth a volume a second time, which would blur thin membranes away.
    sharpens: bool = False
    # Of each channel, if not all 1. Light and shade cross a thing more often than hue does.
    weights: tuple[float, ...] = ()
    # Cells along z, y and x, on a grid. Their owners keep at least a pixel there.
    anchors: tuple[tuple[int, ...], ...] = ()

    @classmethod
    def of(cls, facts: Facts, levels: int) -> Coarsening:
        """With so many of the halvings that may be made."""
        lattice, factors = facts.layout.lattice, tuple(h.factors for h in facts.halvings[:levels])
        if not factors:
            return cls(lattice)
        loss = facts.halvings[0].mean_loss
        smoothness = min((2.2 if facts.is_photograph else 1) + loss / 2, 2 * loss)
        if factors[-1] == EVERY_AXIS:  # A round would wipe out thin sheets.
            sharpens = facts.is_smoothed and len(factors) == 1
            return cls(lattice, factors, smoothness, sharpens=sharpens)
        if cls(lattice, factors).has_thick_slices:
            return cls(lattice, factors, _THICK_SMOOTHNESS * smoothness, _THICK_ROUNDS)
        rounds = 2 if facts.rgb and levels == 1 else 1
        weights = _HUE_FIRST if facts.is_photograph and lattice.ndim == 2 else ()
        return cls(lattice, factors, smoothness, rounds, weights=weights)

    @cached_property
    def lattice(self) -> Lattice:
        """Of the cells, on which segments grow."""
        lattice = self.fine
        for factors in self.factors:
            lattice = lattice.halved(factors)
        return lattice

    @property
    def has_thick_slices(self) -> bool:
        """Whether they are still so among the cells."""
        return self.fine.ndim == 3 and max(self.lattice.spacing) >= 1.5

    @property
    def scale(self) -> int:
        """A cell's width in pixels of the finest axis."""
        return 2 ** len(self.factors)

    @cached_property
    def cell(self) -> tuple[int, ...]:
        """Its pixels along the frames, z, y and x."""
        return 1, *(math.prod(each[axis] for each in self.factors) for axis in range(3))

    @property
    def margins(self) -> tuple[int, ...]:
        """How many cells away an owner can sway a pixel, along the same axes."""
        # Each round looks one cell further, and all the finer levels together under two.
        return tuple(self.rounds + 2 if pixels > 1 else 0 for pixels in self.cell)

    @property
    def tile_pixels(self) -> int:
        """Of a usual tile. In 2D, one of few cells would take less time than calling it."""
        side, is_plane = usual_side(self.fine, bool(self.factors)), self.fine.ndim == 2
        return (side * max(self.scale // 2, 1)) ** 2 if is_plane else side**3

    def tiling(self, halos: Sequence[int], least_sides: Sequence[int]) -> Tiling:
        """Both are along z, y and x. Halos are widened to hold the margins."""
        halos = list(map(max, halos, self.margins[1:], strict=True))
        sides = [max(side, 2 * halo) for side, halo in zip(least_sides, halos, strict=True)]
        return Tiling.of(self.lattice, halos, sides, math.prod(self.cell))

    def pixels_of(self, box: Box) -> Box:
        """The pixels of a box of cells."""
        return tuple(
            slice(part.start * size, min(part.stop * size, length))
            for part, size, length in zip(box, self.cell, self.fine.shape, strict=True)
        )

    def levels(self, features: Features, workers: Workers) -> list[Features]:
        """Of the image, or of a part that starts at a cell's corner. The finest comes first."""
        return [features, *(half for half, _ in halves(features, self.factors, workers))]

    def cells(self, features: Features, workers: Workers) -> Features:
        """What segments grow on. If it sharpens, each cell depends on those that it touches."""
        cells = self.levels(features, workers)[-1]
        if self.weights:
            weighted = (cells.values * np.array(self.weights, np.float32)).astype(np.int32)
            return replace(cells, values=weighted.astype(np.int16))  # Only masked cells overflow.
        if not self.sharpens:
            return cells
        values = sharpen(cells.values, cells.lattice, cells.valid, _SHARPENING, workers)
        return replace(cells, values=values)
