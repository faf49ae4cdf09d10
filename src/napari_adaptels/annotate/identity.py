"""Telling images apart, so that each finds its own annotations and no other's."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np

from .._grid.boxes import Box
from .._image.labels import slabs
from .._util.lazy import Array, folder_of, unwrapped
from ..io.image import Image
from ..io.paths import AnyPath

Description = Mapping[str, Any]

_READ_WHOLE = 2**27  # Values. Hashing so many takes a fraction of a second.
_SLAB = 2**24
_PATCHES, _PATCH_SIDE = 128, 64
_MIDDLE_PLANES, _MIDDLE_SIDE = 5, 1024


class Likeness(IntEnum):
    NONE = 0
    LIKELY = 1  # Only the user can tell.
    SURE = 2


def describe_image(image: Array, name: str = "", path: AnyPath | None = None) -> dict[str, Any]:
    """What tells an image from others, whatever its dtype and wherever its pixels are held.

    The fingerprint covers all pixels of an image of up to 2**27 values. Of a larger one it
    covers patches from all over, and the path, which a zarr array knows by itself.
    """
    image, shape = unwrapped(image), [int(n) for n in image.shape]
    where = path or folder_of(image)
    described: dict[str, Any] = {
        "name": name,
        "path": where and str(Path(where).resolve()),
        "shape": shape,
    }
    if math.prod(shape) <= _READ_WHOLE:
        described["fingerprint"] = _hash(image, slabs(tuple(shape), _SLAB))
    else:
        described["sample"] = _hash(image, _patches(shape))
        described["fingerprint"] = _digest(ascii((described["sample"], described["path"])))
    return described | {"middle": _hash_of_middle(image)}


def describe_region(whole: Description, pixels: Array, box: Box, highest: int) -> dict[str, Any]:
    """`highest` is the last label that the whole had used when the region was opened."""
    ends = [[part.start, part.stop] for part in box]
    return {**whole, "middle": _hash_of_middle(pixels), "box": ends, "highest": highest}


def box_of(image: Description) -> Box | None:
    """Where in the whole a region lies; None if it is no region."""
    return tuple(slice(start, stop, 1) for start, stop in image["box"]) if "box" in image else None


def likeness(stored: Description, image: Description) -> Likeness:
    """Whether work that names the image `stored` belongs to `image`."""
    if stored.get("fingerprint") == image["fingerprint"]:
        is_guess = "sample" in image and not image["path"]
        return Likeness.LIKELY if is_guess else Likeness.SURE
    has_moved = "sample" in stored and stored["sample"] == image.get("sample")
    is_older = "middle" in image and stored.get("fingerprint") == image["middle"]
    return Likeness.LIKELY if has_moved or is_older else Likeness.NONE


def matches_image(stored: Description, image: Image) -> bool:
    """Return whether `stored` describes `image` or one of its channels, or is empty."""
    if not stored:
        return True
    arrays = [image.data]
    if "C" in image.axes:
        channels = np.moveaxis(image.data, image.axes.index("C"), 0)
        arrays += [channels, *channels]
    if "shape" in stored:
        arrays = [each for each in arrays if list(each.shape) == stored["shape"]]
    return any(likeness(stored, describe_image(each)) for each in arrays)


def _hash(image: Array, boxes: Iterator[Box]) -> str:
    digest = hashlib.sha256(repr([int(n) for n in image.shape]).encode())
    for box in boxes:
        values = _plainest(np.asarray(image[box]))
        digest.update(values.dtype.str.encode())
        digest.update(values.data)
    return digest.hexdigest()[:32]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _plainest(values: np.ndarray) -> np.ndarray:
    """In the first type that loses nothing, so that the type they came in makes no difference."""
    first = values.flat[:1024]  # It rules most types out at once.
    with np.errstate(invalid="ignore", over="ignore"):
        for dtype in ("u1", "<u2", "<i2", "<f4", "<f8"):
            if values.dtype == dtype or all(_holds(dtype, part) for part in (first, values)):
                return np.ascontiguousarray(values, dtype)
    return np.ascontiguousarray(values)


def _holds(dtype: str, values: np.ndarray) -> bool:
    cast, has_nan = values.astype(dtype), values.dtype.kind == "f"
    # NumPy compares 64-bit integers with floats as floats, so the way back is checked too.
    return all(np.array_equal(c, values, has_nan) for c in (cast, cast.astype(values.dtype)))


def _stack_axes(shape: list[int]) -> int:
    return len(shape) - (3 if len(shape) > 2 and shape[-1] <= 4 else 2)


def _patches(shape: list[int]) -> Iterator[Box]:
    """Squares in planes. Irrational steps spread them evenly along all axes, for good."""
    stack = _stack_axes(shape)
    sides = [min(n, _PATCH_SIDE if axis >= stack else 1) for axis, n in enumerate(shape)]
    steps = np.sqrt(np.resize([2, 3, 5, 7, 11, 13], len(shape)))
    for number in range(_PATCHES):
        starts = ((0.5 + number * steps) % 1 * (np.subtract(shape, sides) + 1)).astype(int)
        yield tuple(map(slice, starts.tolist(), (starts + sides).tolist(), strict=True))


def _hash_of_middle(image: Array) -> str:
    """The fingerprint in version 1 of the formats, under which older work is found."""
    shape = [int(n) for n in image.shape]
    stack = shape[: _stack_axes(shape)]
    middle = tuple(
        slice(max(n - _MIDDLE_SIDE, 0) // 2, (n + _MIDDLE_SIDE) // 2) for n in shape[len(stack) :]
    )
    digest = hashlib.sha256(repr(shape).encode())
    for share in np.linspace(0, 1, _MIDDLE_PLANES if stack else 1):
        index = (*(round(share * (n - 1)) for n in stack), *middle)
        digest.update(np.ascontiguousarray(image[index], "<f4").data)
    return digest.hexdigest()[:32]
