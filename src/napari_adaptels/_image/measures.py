"""The sums per label of which tables are made, gathered box by box."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .._grid.boxes import Box, with_axis
from .._util.checks import check_spacing
from .._util.lazy import Array, as_sliceable, boxes_in_use, chunk_shape, read, stand_in, unwrapped
from .._util.memory import check_fits, fits
from .._util.workers import Workers
from .input import check_image, numbered
from .labels import Codebook, check_labels, slabs
from .stains import STAINS, densities, estimate_white, unmixing

if TYPE_CHECKING:
    from .._kernels.moments import Moments

_SLAB_VALUES = 2**17  # As float64, they stay in the cache between conversion and use.
_MOST_DENSE = 2**24  # Up to this, a row per possible label is cheaper than finding those in use.

Columns = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Measures:
    codebook: Codebook
    moments: Moments
    sizes: tuple[float, ...] | None  # Of a pixel.
    channels: int | None  # None for an image without an axis of them, and 0 without an image.
    has_stains: bool

    @cached_property
    def rows(self) -> np.ndarray:
        """Those of the labels that are present."""
        return np.flatnonzero((self.moments.n_pixels > 0) & (self.codebook.values != 0))

    def rows_of(self, labels: Sequence[int]) -> np.ndarray:
        values = self.codebook.values
        return values.searchsorted(np.array(labels, values.dtype))

    def columns(self, rows: np.ndarray) -> Columns:
        from .._kernels.moments import mean_and_std

        moments = self.moments
        count, ends = moments.n_pixels[rows], np.hstack([moments.low[rows], moments.high[rows]])
        sizes = self.sizes or (1.0,) * moments.low.shape[1]
        columns = {
            "label": self.codebook.values[rows],
            "num_pixels": count,
            "area": count * math.prod(sizes),
            **_numbered("centroid", moments.position[rows] / count[:, None] * sizes),
            **_numbered("bbox", ends if self.sizes is None else ends * np.tile(sizes, 2)),
        }
        both = dict(zip(("mean", "std"), mean_and_std(moments.intensity[rows]), strict=True))
        for kind, table in both.items():
            if self.channels is None:
                columns[f"intensity_{kind}"] = table[:, 0]
            else:
                columns |= _numbered(f"intensity_{kind}", table[:, : self.channels])
        for kind, table in both.items() if self.has_stains else ():
            columns |= {f"{name}_{kind}": table[:, n - 3] for n, name in enumerate(STAINS)}
        return columns


def measure_labels(
    labels: ArrayLike | Array,
    image: ArrayLike | Array | None,
    spacing: Sequence[float] | None,
    channel_axis: int | str | None,
    stains: bool,
    workers: Workers,
) -> Measures:
    from .._kernels.moments import new_moments

    whole = as_sliceable(labels) if hasattr(labels, "shape") else check_labels(labels)
    check_labels(stand_in(whole))
    ndim = len(whole.shape)
    sizes = None if spacing is None else tuple(check_spacing(spacing, ndim))
    source = None if image is None else unwrapped(as_sliceable(image))
    axis, channels = channels_of(source, channel_axis, whole.shape)
    if stains and channels not in (3, 4):
        raise ValueError("Stains can be measured only in an RGB image.")

    whole, width = unwrapped(whole), channels + 3 * stains
    chunkings = []
    if isinstance(whole, np.ndarray) and isinstance(source, np.ndarray | None):
        chunkings.append(whole.shape)  # All at once.
    elif source is not None:
        chunkings.append(tuple(n for a, n in enumerate(chunk_shape(source)) if a != axis))
    boxes = boxes_in_use(whole, *chunkings)
    white = None
    if stains and source is not None:
        colours = [slice(3) if index == axis else slice(None) for index in range(ndim + 1)]
        crops = (read(source, with_axis(box, axis))[*colours] for box in boxes)
        white = estimate_white(source.dtype, crops)
    codebook = _codebook(whole, boxes, 8 * (3 + 3 * ndim + 4 * width), workers.during(0, 0.2))
    moments = new_moments(len(codebook.values), ndim, width)

    def fetch(box: Box) -> tuple[Box, np.ndarray, np.ndarray]:
        part = read(whole, box)
        if source is None:
            return box, part, np.empty((*part.shape, 0))
        return box, part, check_image(read(source, with_axis(box, axis)), axis)[0]

    for box, part, pixels in workers.during(0.2, 1).ahead(fetch, boxes):
        _add(moments, codebook, box, part, pixels, white)
    is_grey = source is not None and axis is None
    return Measures(codebook, moments, sizes, None if is_grey else channels, stains)


def _codebook(labels: Array, boxes: list[Box], row_bytes: int, workers: Workers) -> Codebook:
    if len(boxes) == 1:
        return Codebook.of(read(labels, boxes[0]))

    def ends(box: Box) -> tuple[int, int]:
        part = read(labels, box)
        return int(part.min()), int(part.max())

    lows, highs = zip(*workers.map(ends, boxes), strict=True)
    if min(lows) >= 0 and max(highs) <= _MOST_DENSE and fits(max(highs) * row_bytes):
        return Codebook(np.arange(max(highs) + 1))
    codebook = reduce(Codebook.union, (Codebook.of(read(labels, box)) for box in boxes))
    count = len(codebook.values)
    check_fits(count * row_bytes, f"A table of {count:,} labels", "Measure a crop.")
    return codebook


def _add(
    moments: Moments,
    codebook: Codebook,
    box: Box,
    labels: np.ndarray,
    pixels: np.ndarray,
    white: float | None,
) -> None:
    """With `white`, the stains follow the channels."""
    from .._kernels.jit import frozen
    from .._kernels.moments import add_box, with_stains

    channels, width = pixels.shape[-1], moments.intensity.shape[1]
    for slab in slabs(labels.shape, _SLAB_VALUES // (width + 1) + 1):
        codes = frozen(codebook.encode(labels[slab]))
        values = np.ascontiguousarray(pixels[slab], float).reshape(codes.size, channels)
        if white is not None:
            values = with_stains(frozen(values), float(white), densities(white), unmixing())
        corner = np.array([a.start + b.start for a, b in zip(box, slab, strict=True)])
        add_box(moments, codes.ravel(), frozen(values), corner, np.array(codes.shape))


def channels_of(
    image: Array | None, channel_axis: int | str | None, shape: tuple[int, ...]
) -> tuple[int | None, int]:
    """The image's axis of channels, if it has one, and their number."""
    if image is None:
        return None, 0
    number = numbered(channel_axis, image)
    if isinstance(channel_axis, str) and channel_axis == "auto" and len(image.shape) == len(shape):
        number = None
    elif isinstance(number, str):
        number = -1
    pixels, axis = check_image(stand_in(image), number)
    if pixels.shape[:-1] != shape:
        raise ValueError(
            f"image must have the shape of labels, {shape}, apart from its channels, not "
            f"{image.shape}. Say which axis holds the channels with channel_axis."
        )
    return axis, pixels.shape[-1]


def _numbered(name: str, table: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{name}-{index}": column for index, column in enumerate(table.T)}
