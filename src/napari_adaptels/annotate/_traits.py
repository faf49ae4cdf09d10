"""The shape of one object, and how well its outline suits the image."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .._grid.boxes import steps_within
from .regions import Point

MARGIN = 4  # Pixels around an object that are looked at.
_MOST_PIXELS = 2**19  # A larger box is measured on every n-th pixel.


class Traits(NamedTuple):
    inner_point: Point
    lumpiness: float  # The log of the size of the ellipsoid with its moments, over its own.
    stretch: float  # The log of that ellipsoid's longest axis over its shortest.
    weak_edge: float  # These three are NaN without an image.
    inner_edge: float
    unevenness: float


def traits_of(mask: np.ndarray, pixels: np.ndarray | None, sizes: np.ndarray) -> Traits:
    """`mask` has a margin where the image allows, and no axis of one pixel. Channels are last."""
    steps = steps_within(mask.shape, sizes, _MOST_PIXELS)
    first = np.unravel_index(mask.argmax(), mask.shape) % steps  # So that a pixel of it is left.
    some = tuple(map(slice, first, mask.shape, steps, strict=True))
    mask, sizes = mask[some], sizes * steps
    depths = ndimage.distance_transform_edt(np.pad(mask, 1), sizes)[(slice(1, -1),) * mask.ndim]
    point = first + steps * np.unravel_index(depths.argmax(), mask.shape)
    volume, ndim = np.count_nonzero(mask) * sizes.prod(), mask.ndim
    moments = np.atleast_2d(np.cov(np.argwhere(mask) * sizes, rowvar=False, bias=True))
    axes = np.sqrt(np.linalg.eigvalsh(moments + np.diag(sizes**2 / 12)) * (ndim + 2))
    edges = (math.nan,) * 3 if pixels is None else _edges(mask, depths, pixels[some], sizes)
    lumpiness = math.log(_get_unit_ball_volume(ndim) * axes.prod() / volume)
    return Traits(tuple(point.tolist()), lumpiness, math.log(axes[-1] / axes[0]), *edges)


def compute_roundness(volumes: np.ndarray, areas: np.ndarray, ndim: int) -> np.ndarray:
    """Circularity in 2D and sphericity in 3D, at most 1. In 2D, `areas` are perimeters."""
    ball_volume = _get_unit_ball_volume(ndim)
    ball_areas = ndim * ball_volume * (volumes / ball_volume) ** (1 - 1 / ndim)
    return np.asarray(np.minimum((ball_areas / areas) ** (4 - min(ndim, 3)), 1))


def _get_unit_ball_volume(ndim: int) -> float:
    return float(math.pi ** (ndim / 2) / math.gamma(ndim / 2 + 1))


def _edges(
    mask: np.ndarray, depths: np.ndarray, pixels: np.ndarray, sizes: np.ndarray
) -> tuple[float, float, float]:
    """Each as a log of a ratio to the edge where it is clear, so that brightness cancels."""
    sigma = max(0.12 * depths.max(), sizes.min()) / sizes
    smooth = ndimage.gaussian_filter(np.nan_to_num(pixels.astype(np.float32)), (*sigma, 0))
    # Thick slices blur every edge between them, so only those within slices count.
    fine = [a for a, size in enumerate(sizes) if size < 1.3 * sizes.min() and mask.shape[a] > 1]
    slope = np.sqrt(sum((np.gradient(smooth, axis=a) ** 2).sum(axis=-1) for a in fine))
    window = [3 if axis in fine else 1 for axis in range(mask.ndim)]
    rim, core = mask & ~ndimage.minimum_filter(mask, window), depths > 0.4 * depths.max()
    if not rim.any() or not fine:
        return math.nan, math.nan, math.nan
    weak, clear = np.percentile(ndimage.maximum_filter(slope, window)[rim], (15, 70)) + 1e-9
    colours = smooth[depths > 0.25 * depths.max()]
    spread = np.percentile(np.linalg.norm(colours - np.median(colours, axis=0), axis=1), 92)
    inner = np.percentile(slope[core], 92)
    return (
        math.log(clear / weak),
        math.log(inner / clear + 0.1),
        math.log(spread / (clear * sigma.max()) + 0.3),
    )
