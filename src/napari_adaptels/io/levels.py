"""An image at a working resolution: a level of its pyramid, or one that is made as it is read."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._grid.boxes import Box, cut, shape_of
from .._image.placement import Placement
from .._image.units import UNITS, convert
from .._util.checks import check_number
from .._util.lazy import Array, OnDemand, read, unwrapped
from .arrays import as_dask
from .image import Image

_NEAR = 1.05  # A level that is this close to what is asked for is taken as it is.
_READ_SIDE = 2048

Levels = Sequence[Any]  # Arrays, finest first.
Steps = tuple[float, ...]  # Per axis: the pixels of the finest level that one pixel spans.


def steps_of(finest: Sequence[int], level: Sequence[int]) -> Steps:
    """Whole numbers where only the rounding of the level's size keeps them from it."""
    factors = [max(round(full / own), 1) for full, own in zip(finest, level, strict=True)]
    return tuple(
        factor if abs(full / factor - own) < 1 else full / own
        for full, own, factor in zip(finest, level, factors, strict=True)
    )


def at_level(image: Image, level: int) -> Image:
    return _with_levels(image, *from_level((image.data, *image.coarser), image.axes, level))


def at_resolution(image: Image, resolution: object) -> Image:
    factors = factors_for(image.placement, resolution)
    return _with_levels(image, *shrunk((image.data, *image.coarser), image.axes, factors))


def _with_levels(image: Image, levels: Levels, steps: Steps) -> Image:
    own = [step for step, axis in zip(steps, image.axes, strict=True) if axis not in "CS"]
    placement = image.placement.coarser(own)
    return replace(image, data=levels[0], coarser=tuple(levels[1:]), placement=placement)


def from_level(levels: Levels, axes: str, level: int) -> tuple[Levels, Steps]:
    """Without a pyramid, each level halves the one before."""
    shape = levels[0].shape
    halvings = min(shape[axes.index(axis)] for axis in "YX").bit_length() - 1
    if level > (last := len(levels) - 1 or halvings):
        raise ValueError(f"It has no level {level}: they run from 0 to {last}.")
    if len(levels) == 1:
        return shrunk(levels, axes, (2**level, 2**level))
    return levels[level:], steps_of(shape, levels[level].shape)


def factors_for(placement: Placement, resolution: object) -> tuple[float, float]:
    """Along Y and X, for so many µm per pixel."""
    wanted, unit = check_number("resolution", resolution), placement.units[-1]
    if unit not in UNITS:
        raise ValueError(
            "It does not say how large its pixels are. Choose a level, or give spacing and unit."
        )
    sizes = [convert(size, unit, "µm") for size in placement.sizes[-2:]]
    if min(sizes) > wanted * _NEAR:
        raise ValueError(f"Its pixels are {min(sizes):.3g} µm wide, so {wanted:g} µm is too fine.")
    return max(wanted / sizes[0], 1), max(wanted / sizes[1], 1)


def shrunk(levels: Levels, axes: str, factors: tuple[float, float]) -> tuple[Levels, Steps]:
    """Averaged along Y and X, from the coarsest level that is fine enough."""
    finest = levels[0].shape
    wanted = np.array([dict(zip("YX", factors, strict=True)).get(axis, 1) for axis in axes], float)
    steps = [steps_of(finest, level.shape) for level in levels]
    number = max(n for n, own in enumerate(steps) if (own <= wanted * _NEAR).all())
    if (wanted <= np.multiply(steps[number], _NEAR)).all():
        return levels[number:], steps[number]
    shape = tuple(max(round(n / step), 1) for n, step in zip(finest, wanted.tolist(), strict=True))
    made = resampled(levels[number], tuple(wanted / steps[number]), shape, averages=True)
    planes = min(axes.index("Y"), axes.index("X"))
    return [as_dask(made, planes), *levels[number + 1 :]], tuple(wanted.tolist())


def mask_at(mask: Array, shape: tuple[int, ...], placement: Placement) -> Array:
    """For an image at a working resolution, from a mask of that or of the whole image."""
    is_of_whole = len(mask.shape) == len(placement.steps) and (
        (abs(np.divide(mask.shape, placement.steps) - shape) < 1).all()
    )
    return resampled(mask, placement.steps, shape, averages=False) if is_of_whole else mask


def resampled(array: Array, steps: Steps, shape: tuple[int, ...], averages: bool) -> OnDemand:
    """Each pixel is the mean of those that it spans, or else the middle one of them."""
    return OnDemand(partial(_resampled_part, unwrapped(array), steps, averages), shape, array.dtype)


def _resampled_part(array: Array, steps: Steps, averages: bool, box: Box) -> np.ndarray:
    """In pieces, since a box may span far more than fits in memory."""
    out = np.empty(shape_of(box), array.dtype)
    starts, stops = [], []
    for part, step, length in zip(box, steps, array.shape, strict=True):
        places = np.arange(part.start, part.stop, part.step)
        first = np.floor(places * step + (0.5 if averages else step / 2)).clip(max=length - 1)
        end = np.floor((places + 1) * step + 0.5) if averages else first
        starts.append(first.astype(int))
        stops.append(end.clip(first + 1, length).astype(int))
    spans = [stop[-1] - start[0] for start, stop in zip(starts, stops, strict=True)]
    counts = [
        min(math.ceil(span / _READ_SIDE), n) for span, n in zip(spans, out.shape, strict=True)
    ]
    for piece in cut(out.shape, counts):
        ends = [(a[part], b[part]) for a, b, part in zip(starts, stops, piece, strict=True)]
        data = read(array, tuple(slice(int(a[0]), int(b[-1])) for a, b in ends))
        for axis, (start, stop) in enumerate(ends):
            if data.shape[axis] != len(start) or steps[axis] < 1:
                data = _means(data, axis, start - start[0], stop - start)
        out[piece] = np.rint(data) if data.dtype.kind == "f" != out.dtype.kind else data
    return out


def _means(data: np.ndarray, axis: int, starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    first = data.take(starts, axis)
    if counts.max() == 1:
        return first
    total = first.astype(np.result_type(data.dtype, np.float32))
    counts = counts.reshape(-1, *[1] * (data.ndim - axis - 1))
    for further in range(1, counts.max()):
        more = data.take(starts + further, axis, mode="clip")
        np.add(total, more, out=total, where=further < counts.min() or further < counts)
    total /= counts
    return total
