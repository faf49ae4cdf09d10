"""A picture of the boundaries on the image."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._util.lazy import Array
from .arrays import load
from .formats import PICTURE, TIFF
from .image import Image, place_labels
from .paths import AnyPath, atomic, check_ending

ENDINGS = PICTURE + TIFF
_YELLOW = (255, 255, 0)
_CHANNEL_COLOURS = np.array([(0, 1, 0), (1, 0, 1), (0, 0.5, 1), (1, 0, 0), (0, 1, 1)], np.float32)


def write_overlay(path: AnyPath, labels: ArrayLike | Array, like: Image) -> None:
    """Save the image with yellow boundaries: every plane as TIFF, the middle one as PNG or JPEG."""
    suffix = check_ending(path, ENDINGS, "an overlay")
    placed = place_labels(labels, like).loaded()
    axis = like.channel_axis
    pixels = like.data[..., np.newaxis] if axis is None else np.moveaxis(like.data, axis, -1)
    is_rgb, segments = "S" in like.axes, placed.data
    if suffix in PICTURE:
        middle = tuple(size // 2 for size in segments.shape[:-2])
        pixels, segments = pixels[middle], segments[middle]
    pixels = load(pixels[..., :3] if is_rgb else pixels)
    picture = pixels.copy() if is_rgb and pixels.dtype == np.uint8 else _shaded(pixels, is_rgb)
    for index in np.ndindex(segments.shape[:-2]):
        plane = segments[index]
        picture[index][:-1][plane[:-1] != plane[1:]] = _YELLOW
        picture[index][:, :-1][plane[:, :-1] != plane[:, 1:]] = _YELLOW
    with atomic(path, like.placement.header.path) as draft:
        if suffix in PICTURE:
            import PIL.Image

            PIL.Image.fromarray(picture).save(draft, quality=95, subsampling=0, compress_level=1)
        else:
            import tifffile

            notes = {"axes": placed.axes + "S"}
            imagej = "Q" not in placed.axes
            tifffile.imwrite(draft, picture, imagej=imagej, photometric="rgb", metadata=notes)


def _shaded(pixels: np.ndarray, is_rgb: bool) -> np.ndarray:
    """As 8-bit RGB, a plane at a time."""
    low, high = _limits(pixels, is_rgb)
    picture = np.empty((*pixels.shape[:-1], 3), np.uint8)
    for index in np.ndindex(pixels.shape[:-3]):
        shades = np.nan_to_num(((pixels[index] - low) / (high - low)).clip(0, 1), copy=False)
        if not is_rgb and shades.shape[-1] > 1:
            shades = (shades @ np.resize(_CHANNEL_COLOURS, (shades.shape[-1], 3))).clip(0, 1)
        picture[index] = np.rint(shades * 255)
    return picture


def _limits(pixels: np.ndarray, is_rgb: bool) -> tuple[Any, Any]:
    """Black and white, per channel."""
    flat = pixels.reshape(-1, pixels.shape[-1])
    limits = []
    for channel in flat[:: len(flat) // 2**20 | 1].T:
        values = channel[np.isfinite(channel)].astype(float)
        low, high = np.percentile(values, (0.1, 99.9)) if values.size else (0, 1)
        if high == low:  # A few spots on a flat background, or nothing at all.
            high = values.max() if values.max() > low else low + abs(low) + 1
        limits.append((low, high))
    low, high = np.array(limits).T
    return (min(low.min(), 0), high.max()) if is_rgb else (low, high)
