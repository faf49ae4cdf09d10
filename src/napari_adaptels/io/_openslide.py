"""Slides whose tiles need a vendor's rules to be assembled or decoded, read with OpenSlide."""

from functools import lru_cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from .._grid.boxes import Box, shape_of
from .._image.placement import Placement
from .._util.extras import require
from ._calibration import AxisCalibration
from .arrays import fetch
from .image import Image
from .opening import Opening

# OpenSlide interpolates where a region starts between the pixels of a level. Regions on a fixed
# grid of this size give each pixel one value, whichever box is requested.
_BLOCK_SIZE = 512


def read_slide(path: Path, opening: Opening, vendor: str, description: str) -> Image:
    """Read the RGB pyramid of a slide. Regions that were not scanned are white.

    `vendor` is the OpenSlide backend that must recognise the file. `description` completes
    "It is ..." in error messages with the reason why OpenSlide is needed.
    """
    try:
        openslide = require("openslide", "openslide")
    except ImportError as error:
        raise ImportError(f"{path}: It is {description}. {error}") from error
    path = path.absolute()
    if (detected := openslide.OpenSlide.detect_format(path)) != vendor:
        raise ValueError(
            f"It is {description}, but OpenSlide detects the format {detected!r}; "
            f"expected {vendor!r}."
        )
    try:
        slide = _get_slide(path)
    except openslide.OpenSlideError as error:
        raise ValueError(f"It is {description}, and OpenSlide cannot open it: {error}") from error
    levels = [
        fetch(
            partial(_read_box, path, level),
            (height, width, 3),
            np.uint8,
            0 if level else opening.lazy_above,
            chunks=(min(_BLOCK_SIZE, height), min(_BLOCK_SIZE, width), 3),
        )
        for level, (width, height) in enumerate(slide.level_dimensions)
    ]
    calibration: AxisCalibration = {}
    for axis in "YX":
        size = float(slide.properties.get(f"openslide.mpp-{axis.lower()}", 0))
        calibration[axis] = float(f"{size:.12g}"), "µm", 0
    placement = Placement.along_axes("YX", calibration)
    return Image(levels[0], "YXS", coarser=tuple(levels[1:]), placement=placement)


def _get_slide(path: Path) -> Any:
    """Return this process's handle, which threads can share. Opening parses all metadata."""
    status = path.stat()
    return _open_slide(path, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=4)
def _open_slide(path: Path, file_version: tuple[int, ...]) -> Any:
    """Open `path`; `file_version` is only a part of the cache key."""
    return require("openslide", "openslide").OpenSlide(path)


def _read_box(path: Path, level: int, box: Box) -> np.ndarray:
    output = np.empty(shape_of(box), np.uint8)
    for row_span, column_span in product(*map(_split_into_blocks, box[:2])):
        row, source_y, target_y = row_span
        column, source_x, target_x = column_span
        block = _read_block(path, level, row, column)
        output[target_y, target_x] = block[source_y, source_x, box[2]]
    return output


def _split_into_blocks(axis_slice: slice) -> list[tuple[int, slice, slice]]:
    """Return, per block that `axis_slice` meets: its index, and the source and target slices."""
    indices = np.arange(axis_slice.start, axis_slice.stop, axis_slice.step)
    blocks, offsets = np.divmod(indices, _BLOCK_SIZE)
    spans = zip(*np.unique(blocks, return_index=True, return_counts=True), strict=True)
    return [
        (int(block), slice(offsets[i], offsets[i + n - 1] + 1, axis_slice.step), slice(i, i + n))
        for block, i, n in spans
    ]


def _read_block(path: Path, level: int, row: int, column: int) -> np.ndarray:
    """Return the RGB pixels of one block of `level`, composited on white."""
    try:
        slide = _get_slide(path)
        step = _BLOCK_SIZE * slide.level_downsamples[level]
        location = round(column * step), round(row * step)
        region = slide.read_region(location, level, (_BLOCK_SIZE, _BLOCK_SIZE))
    except require("openslide", "openslide").OpenSlideError as error:
        _open_slide.cache_clear()  # After an error, every call on the handle fails.
        raise ValueError(
            f"OpenSlide cannot decode level {level} of {path.name} near y={row * _BLOCK_SIZE}, "
            f"x={column * _BLOCK_SIZE}: {error}"
        ) from error
    background = PIL.Image.new("RGB", region.size, "white")
    background.paste(region, mask=region)
    return np.asarray(background)
