"""A copy of an image layer at a working resolution. Every tool takes it as any other image."""

import math
from dataclasses import dataclass
from weakref import ReferenceType, ref

import numpy as np
from napari.layers import Image

from ..._image.units import UNITS, convert
from ..._util.memory import fits
from ...io.arrays import load
from ...io.image import LARGE_PLANE
from ...io.levels import Levels, Steps, factors_for, from_level, shrunk
from .layers import levels_of, looks_of
from .opened import OPENED
from .placing import Pose, placed_on, placement_of

REDUCED = "adaptels resolution"  # In a layer's metadata.
_SMALLEST = 256  # No level is offered whose longer side is shorter.


@dataclass(frozen=True)
class Resolution:
    """A level, or µm per pixel."""

    level: int = 0
    microns: float | None = None

    def levels(self, image: Image) -> tuple[Levels, Steps]:
        """They stay unread."""
        axes = "YX".rjust(image.ndim, "Q") + "S" * image.rgb
        if self.microns is None:
            return from_level(levels_of(image), axes, self.level)
        return shrunk(levels_of(image), axes, factors_for(placement_of(image), self.microns))

    def describe(self, image: Image) -> tuple[str, str]:
        """The size of its pixels, and their number."""
        (levels, steps), placement = self.levels(image), placement_of(image)
        step, unit = steps[image.ndim - 1], placement.units[-1]
        size = "Full" if step == 1 else f"1/{step:.3g}"
        if unit in UNITS:
            size = f"{convert(placement.sizes[-1] * step, unit, 'µm'):.3g} µm"
        height, width = levels[0].shape[: image.ndim][-2:]
        return size, f"{width:,} × {height:,}"


@dataclass(frozen=True)
class Reduced:
    layer: ReferenceType[Image]  # A copy of it inherits this note, but is the user's own.
    original: ReferenceType[Image]
    resolution: Resolution


def original_of(image: Image) -> tuple[Image | None, Resolution]:
    """The layer that it was made from, or itself; None if that is gone."""
    reduced: Reduced | None = image.metadata.get(REDUCED)
    if reduced is None or reduced.layer() is not image:
        return image, Resolution()
    return reduced.original(), reduced.resolution


def usual_resolutions(image: Image) -> list[Resolution]:
    count, side = len(levels_of(image)), levels_of(image)[0].shape[: image.ndim][-2:]
    if count == 1:
        count = min(max(side) // _SMALLEST, min(side)).bit_length()
    return [Resolution(level) for level in range(max(count, 1))]


def loaded_if_small(levels: Levels, ndim: int) -> Levels:
    """Then it is segmented as a whole, and follows the slider."""
    finest = levels[0]
    size = math.prod(finest.shape) * finest.dtype.itemsize
    is_small = math.prod(finest.shape[:ndim][-2:]) <= LARGE_PLANE and fits(4 * size)
    return [np.ascontiguousarray(load(finest))] if is_small else levels


def reduced_layer(image: Image, resolution: Resolution, levels: Levels, steps: Steps) -> Image:
    steps, placement = steps[: image.ndim], placement_of(image)
    pose = Pose.of(image).finer([1 / step for step in steps])
    place = placed_on(pose, placement.coarser(steps[-len(placement.axes) :]))
    if OPENED in image.metadata:
        place["metadata"][OPENED] = image.metadata[OPENED]
    layer = Image(
        list(levels) if len(levels) > 1 else levels[0],
        multiscale=len(levels) > 1,
        name=f"{image.name} at {resolution.describe(image)[0]}",
        blending=image.blending,
        **looks_of(image),
        **place,
    )
    layer.metadata[REDUCED] = Reduced(ref(layer), ref(image), resolution)
    return layer
