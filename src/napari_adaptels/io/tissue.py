"""Finding the tissue on a slide, in an overview of it."""

import math

import numpy as np
from scipy import ndimage

from ..polygons import polygonize
from ._tissue_threshold import ThresholdParams, threshold_channel
from .image import Image
from .levels import Steps, shrunk
from .outlines import Outline, parts_of

_OVERVIEW = 2048  # Pixels along the longer side, at most. The sizes below count these.
_MAX_SLAB_COUNT = 8
_BLUR, _REACH, _SPECK, _HOLE = 1.0, 3, 64, 1024
# Without glass, a smaller hole may be the unstained interior of a cell, and is filled.
_MAX_DARK_HOLE_AREA = 4096
_MAX_DARK_HOLE_FRACTION = 0.02  # Of the overview's area.
# Fractions of white.
_FAINTEST = 0.05  # Tissue differs from its background by more.
_PALEST_GLASS, _TINT, _UNSCANNED = 0.7, 0.08, 0.02


def tissue_outlines(image: Image, params: ThresholdParams | None = None) -> list[Outline]:
    """Return outlines in the pixels of `image` that enclose the specimen of all its planes."""
    minimum, maximum, steps = _read_overview(image)
    found = _on_glass(minimum.min(axis=0)) if "S" in image.axes else None
    scale = (max(minimum.shape[1:3]) / _OVERVIEW) ** 2
    min_object_area = _SPECK * scale
    min_hole_area = _HOLE * scale
    if found is None:
        found = _find_specimen(minimum, maximum, params or ThresholdParams())
        min_object_area = 0  # An isolated cell may be a single pixel of the overview.
        min_hole_area = min(_MAX_DARK_HOLE_AREA, _MAX_DARK_HOLE_FRACTION * found.size)
    found = ndimage.maximum_filter(found, 2 * _REACH + 1)
    found = ndimage.minimum_filter(found, 2 * _REACH - 1)
    found = ~_without_small(~_without_small(found, min_object_area), min_hole_area)
    if not found.any():
        raise ValueError("No tissue was found in it.")
    pieces = polygonize(ndimage.label(found)[0], tolerance=1)
    # At the far edges, the overview may end a little short of the image.
    ends, sizes = found.shape[::-1], image.label_shape[:-3:-1]
    return [
        Outline(
            [[np.where(ring == ends, sizes, ring * steps[::-1]) for ring in part] for part in each]
        )
        for each in parts_of(list(pieces.values()))
    ]


def _find_specimen(minimum: np.ndarray, maximum: np.ndarray, params: ThresholdParams) -> np.ndarray:
    """Return the union of the specimen in all slabs and channels of `_read_overview`."""
    mask = np.zeros(minimum.shape[1:3], bool)
    for index in range(minimum.shape[-1]):
        # Bright objects show in the maximum over the planes, and dark ones in the minimum.
        projections = (
            maximum[..., index].astype(np.float32),
            minimum[..., index].astype(np.float32),
        )
        channel = max(projections, key=lambda x: np.ptp(ndimage.uniform_filter(x, (1, 5, 5))))
        mask |= threshold_channel(channel, params).any(axis=0)
    return mask


def _read_overview(image: Image) -> tuple[np.ndarray, np.ndarray, Steps]:
    """Return minimum and maximum projections as (slab, y, x, channel), and the steps in Y and X.

    A stack is projected in several slabs where memory allows, since a single projection of a
    crowded volume shows no background.
    """
    import dask.array as da

    factor = max(max(image.label_shape[-2:]) / _OVERVIEW, 1)
    (overview, *_), steps = shrunk((image.data, *image.coarser), image.axes, (factor, factor))
    order = sorted(range(len(image.axes)), key=lambda index: image.axes[index] in "CS")
    stack = da.nan_to_num(da.asarray(overview, name=False).transpose(order))
    stack = stack[..., :3] if "S" in image.axes else stack
    height, width = stack.shape[: len(image.label_axes)][-2:]
    stack = stack.reshape(math.prod(image.label_shape[:-2]), height, width, -1)
    slab_count = np.clip(_OVERVIEW**2 // (height * width), 1, _MAX_SLAB_COUNT)
    depth = math.ceil(len(stack) / slab_count)
    # The last slab may overlap the one before, so that all have the same noise.
    starts = np.arange(0, len(stack), depth).clip(max=len(stack) - depth)
    slabs = da.stack([stack[start : start + depth] for start in starts])
    minimum, maximum = da.compute(slabs.min(axis=1), slabs.max(axis=1))
    return minimum, maximum, tuple(steps[image.axes.index(axis)] for axis in "YX")


def _blurred(pixels: np.ndarray) -> np.ndarray:
    return np.asarray(ndimage.gaussian_filter(pixels.astype(np.float32), (_BLUR, _BLUR, 0)))


def _on_glass(pixels: np.ndarray) -> np.ndarray | None:
    """Darker than the glass in any colour. None if the picture is not one of bright field."""
    white = 255 if pixels.dtype == np.uint8 else max(float(pixels.max()), 1e-9)
    high, low = pixels.max(axis=-1) / white, pixels.min(axis=-1) / white
    is_scanned = high > _UNSCANNED
    if not is_scanned.any() or np.median(high[is_scanned]) < 0.5:
        return None
    # Scanners fill what they skip with pure white or black, which says nothing of the glass.
    is_glass = (low > _PALEST_GLASS) & (high - low < _TINT) & (low < 1)
    glass = np.median(pixels[is_glass], axis=0) if is_glass.mean() > 0.05 else white
    is_darker = (glass - _blurred(pixels)).max(axis=-1) > _FAINTEST * white
    is_fill = ndimage.maximum_filter(ndimage.minimum_filter(~is_scanned, 5), 5 + 2 * _REACH)
    return np.asarray(is_darker & ~is_fill)


def _without_small(mask: np.ndarray, pixels: float) -> np.ndarray:
    pieces = ndimage.label(mask)[0]
    return np.asarray(mask & (np.bincount(pieces.ravel()) >= pixels)[pieces])
