"""Between a layer's transforms and a `Placement`, and between its pixels and the viewer's world."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer
from numpy.typing import ArrayLike
from pint import Unit, get_application_registry

from ..._grid.boxes import Box, corner_of
from ..._image.axis_names import is_time, named_channel_axis, names_of
from ..._image.placement import SPACE, Placement, default_axes, scaling
from ..._image.units import TIME_UNITS, UNITS, full_name

State = Mapping[str, Any]  # A layer's keywords, as napari hands them to writers.

PLACEMENT = "adaptels placement"  # In a layer's metadata. A copy lies in the same place.


@dataclass(frozen=True, eq=False)
class Pose:
    """Where napari draws a layer. The fields are named as the layer's own."""

    scale: np.ndarray
    translate: np.ndarray
    rotate: np.ndarray
    shear: np.ndarray  # Always a matrix.
    affine: np.ndarray
    units: tuple[Unit, ...]
    axis_labels: tuple[str, ...]

    @classmethod
    def of(cls, layer: Layer | State) -> Pose:
        given = layer if isinstance(layer, Mapping) else {n: getattr(layer, n) for n in POSE_EVENTS}
        shear = np.array(given["shear"], float)
        if shear.ndim == 1:  # napari gives an upper triangle as a list.
            matrix = np.eye(len(given["scale"]))
            matrix[np.triu_indices(len(matrix), 1)], shear = shear, matrix
        return cls(
            np.array(given["scale"], float),
            np.array(given["translate"], float),
            np.array(given["rotate"], float),
            shear,
            np.array(getattr(given["affine"], "affine_matrix", given["affine"]), float),
            tuple(given["units"]),
            tuple(given["axis_labels"]),
        )

    @classmethod
    def showing(cls, placement: Placement) -> Pose:
        """Return the layer transform that displays an image with this placement."""
        ndim, registry = len(placement.axes), get_application_registry()
        affine = (placement.upright() if _is_drawn_upright(placement) else placement).affine.copy()
        scale, translate = np.array(placement.sizes), np.zeros(ndim)
        affine[:, :-1] /= scale
        if placement.is_aligned and not placement.is_ras:
            translate, affine = affine[:-1, -1], np.eye(ndim + 1)
        known = UNITS | TIME_UNITS
        units = [full_name(unit) if unit in known else "pixel" for unit in placement.units]
        if placement.spacing is None:  # A size that is unknown must not look like one in x's unit.
            scale[[axis for axis in placement.space if placement.units[axis] is None]] = 1
        labels = [a.lower() if a != "Q" else str(i - ndim) for i, a in enumerate(placement.axes)]
        eye = np.eye(ndim)
        return cls(scale, translate, eye, eye, affine, tuple(map(registry.Unit, units)), (*labels,))

    @property
    def keywords(self) -> dict[str, Any]:
        """Copies, as layers would otherwise share them."""
        return {
            name: v.copy() if isinstance(v, np.ndarray) else v for name, v in vars(self).items()
        }

    @property
    def matrix(self) -> np.ndarray:
        """From pixels to the world, in the layer's units."""
        return self.affine @ self._before_affine

    @property
    def _before_affine(self) -> np.ndarray:
        matrix = scaling(self.scale.tolist(), self.translate.tolist())
        matrix[:-1, :-1] = self.rotate @ self.shear @ matrix[:-1, :-1]
        return matrix

    def last(self, ndim: int) -> Pose:
        """Of only the last axes."""
        kept = slice(len(self.scale) - ndim, None)
        cut = {n: v[kept, kept] if np.ndim(v) == 2 else v[kept] for n, v in self._arrays.items()}
        return Pose(**cut, units=self.units[kept], axis_labels=self.axis_labels[kept])

    @property
    def _arrays(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def on(self, box: Box) -> Pose:
        """Of an array that has a pixel for each step of a box of the last axes."""
        before = len(self.scale) - len(box)
        corner = (*[0] * before, *corner_of(box), 1)
        steps = (*[1] * before, *(part.step or 1 for part in box))
        return replace(
            self, translate=(self._before_affine @ corner)[:-1], scale=self.scale * steps
        )

    def finer(self, factors: Sequence[float]) -> Pose:
        """Of an array that covers the same with so many times the pixels along the last axes."""
        steps = 1 / np.array([*[1] * (len(self.scale) - len(factors)), *factors])
        translate = (self._before_affine @ [*(steps - 1) / 2, 1])[:-1]
        return replace(self, translate=translate, scale=self.scale * steps)

    @classmethod
    def over(cls, image: Layer, ndim: int) -> Pose:
        """Of labels on an image's last axes. Along a channel axis, their one pixel spans all."""
        pose, axis = cls.of(image), channel_axis_of(image)
        if axis and axis >= image.ndim - ndim:
            count = image.level_shapes[0][axis]
            middle = np.eye(image.ndim + 1)[axis] * (count - 1) / 2 + np.eye(image.ndim + 1)[-1]
            steps = np.where(np.arange(image.ndim) == axis, count, 1)
            translate = (np.linalg.inv(pose.affine) @ pose.matrix @ middle)[:-1]
            pose = replace(pose, translate=translate, scale=pose.scale * steps)
        return pose.last(ndim)

    def after_channels(self) -> Pose:
        """With one more axis in front."""

        def padded(array: np.ndarray, corner: float) -> np.ndarray:
            grown = np.pad(array, (1, 0))
            grown.flat[0] = corner
            return grown

        grown = {name: padded(v, name != "translate") for name, v in self._arrays.items()}
        pixel = get_application_registry().Unit("pixel")
        return Pose(**grown, units=(pixel, *self.units), axis_labels=("c", *self.axis_labels))

    def lies_like(self, other: Pose) -> bool:
        return self.units == other.units and np.allclose(
            self.matrix, other.matrix, rtol=1e-9, atol=1e-9 * abs(self.scale).min()
        )

    def move(self, layer: Layer) -> None:
        """Each assignment redraws the layer, so only what differs is assigned."""
        now = vars(Pose.of(layer))
        for name, value in self.keywords.items():
            if not (
                now[name] == value if isinstance(value, tuple) else np.array_equal(now[name], value)
            ):
                setattr(layer, name, value)

    def is_time(self, axis: int) -> bool:
        return self.units[axis].is_compatible_with("second") or is_time(self.axis_labels[axis])


def _is_drawn_upright(placement: Placement) -> bool:
    """napari cannot slice an oblique volume: the cursor would miss the displayed pixels."""
    return placement.is_ras or placement.is_oblique_cell


def axis_names(layer: Layer) -> tuple[str, ...]:
    """Its labels, or else the dims of its xarray."""
    labels, dims = tuple(layer.axis_labels), names_of(layer.data)
    is_named = any(not label.removeprefix("axis ").lstrip("-").isdigit() for label in labels)
    return labels if is_named or not dims else dims[: layer.ndim]


def channel_axis_of(layer: Layer) -> int | None:
    if not isinstance(layer, Image):
        return None
    return named_channel_axis(axis_names(layer), layer.level_shapes[0][: layer.ndim].tolist())


POSE_EVENTS = tuple(field.name for field in fields(Pose))


@dataclass(frozen=True, eq=False)
class Carried:
    """A layer's placement, which says more than napari can hold, and the pose that showed it."""

    placement: Placement
    pose: Pose


def placed_on(pose: Pose, placement: Placement) -> dict[str, Any]:
    """The keywords of a layer that has this pose, and that writers will give this placement."""
    return {**pose.keywords, "metadata": {PLACEMENT: Carried(placement, pose)}}


def placement_of(layer: Layer | State, axes: str | None = None) -> Placement:
    """Of a layer's last axes. By default, of all that are no channels."""
    pose, metadata = (
        Pose.of(layer),
        layer["metadata"] if isinstance(layer, Mapping) else layer.metadata,
    )
    carried: Carried | None = metadata.get(PLACEMENT)
    if carried is not None and len(carried.pose.scale) != len(pose.scale):
        carried = None  # It was inherited by a projection or a slice.
    if axes is None:
        axes = "TYX" if len(pose.scale) == 3 and pose.is_time(0) else default_axes(len(pose.scale))
        if carried is not None and "Q" not in carried.placement.axes:
            axes = carried.placement.axes
    pose = pose.last(len(axes))
    if carried is None:
        return _as_drawn(pose, pose.matrix, axes)
    skipped = len(carried.placement.axes) - len(axes)
    known = carried.placement.rearranged(
        axes, [n if n >= 0 else None for n in range(skipped, skipped + len(axes))]
    )
    was = carried.pose.last(len(axes))
    if pose.lies_like(was):
        return known
    # The user has moved it. A tilt that is not drawn moves along.
    matrix = pose.matrix
    if _is_drawn_upright(known):
        matrix = known.affine @ np.linalg.pinv(was.matrix) @ matrix
    drawn = _as_drawn(pose, matrix, axes)
    return replace(
        drawn,
        offset=known.offset,
        steps=known.steps,
        is_ras=known.is_ras,
        is_oblique_cell=known.is_oblique_cell,
        header=known.header,
    )


def _as_drawn(pose: Pose, matrix: np.ndarray, axes: str) -> Placement:
    """Space is in the unit of x. So is an axis that has a size but no length's unit."""
    matrix, unit = matrix.copy(), pose.units[-1]
    names: list[str | None] = []
    for axis, (letter, own) in enumerate(zip(axes, pose.units, strict=True)):
        if letter not in SPACE:
            names.append(f"{own:D}" if own.is_compatible_with("second") else None)
        elif own.is_compatible_with(unit):
            matrix[axis] *= _factor(own, unit)
            names.append(f"{unit:D}")
        else:
            names.append(None if matrix[axis, axis] == 1 else f"{unit:D}")
    return Placement.as_stated(axes, matrix, names)


def _factor(unit: Unit, to: Unit) -> float:
    if unit == to or not unit.is_compatible_with(to):
        return 1.0
    return float(f"{(1 * unit).to(to).magnitude:.15g}")


def _world_factors(viewer: ViewerModel, layer: Layer) -> np.ndarray:
    """The viewer's world is in the smallest unit of any layer, and a layer's own ignores that."""
    units = viewer.layers.units or layer.units
    pairs = zip(layer.units[::-1], units[::-1], strict=False)
    return np.array([_factor(own, shared) for own, shared in pairs][::-1])


def in_units_of(viewer: ViewerModel, layer: Layer, position: ArrayLike) -> np.ndarray:
    """A position in the viewer's world, as the layer's own methods take it."""
    return np.asarray(position, float)[-layer.ndim :] / _world_factors(viewer, layer)


def to_pixels(viewer: ViewerModel, layer: Layer, position: ArrayLike) -> np.ndarray:
    return np.asarray(layer.world_to_data(in_units_of(viewer, layer, position)))


def to_world(viewer: ViewerModel, layer: Layer, pixel: Sequence[float]) -> np.ndarray:
    """Along the axes that the layer lacks, it is where the sliders are."""
    world = np.array(viewer.dims.point, float)
    world[-layer.ndim :] = layer.data_to_world(pixel) * _world_factors(viewer, layer)
    return world


def in_pixels_of(image: Layer, layer: Layer, points: np.ndarray) -> np.ndarray:
    """Points of a layer, along the last axes that it shares with an image."""
    count = min(image.ndim, layer.ndim)
    source, target = Pose.of(layer).last(count), Pose.of(image).last(count)
    factors = [*map(_factor, source.units, target.units, strict=True), 1]
    matrix = np.linalg.inv(target.matrix) @ np.diag(factors) @ source.matrix
    return np.asarray(points[:, -count:] @ matrix[:-1, :-1].T + matrix[:-1, -1])
