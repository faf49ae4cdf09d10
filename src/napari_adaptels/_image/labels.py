"""Label images from anywhere: checked, and brought into the one form that kernels take."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._util.lazy import Array, is_lazy
from .._util.memory import check_fits

_SLAB_PIXELS = 2**16


def check_labels(labels: ArrayLike | Array, name: str = "labels") -> np.ndarray:
    """An array of integers or booleans, with at least one axis and one pixel."""
    if is_lazy(labels):
        lazy: Any = labels
        needed = 2 * math.prod(lazy.shape) * lazy.dtype.itemsize
        check_fits(needed, f"Loading {name}", "Take a crop. Only region_table reads in pieces.")
    try:
        array = np.asarray(labels)
    except ValueError as error:
        raise ValueError(f"{name} must be one array, with rows of equal length.") from error
    if array.ndim == 0 or array.size == 0:
        raise ValueError(
            f"{name} must be an array with at least one pixel, not one of shape {array.shape}."
        )
    if array.dtype.kind not in "biu":
        raise TypeError(
            f"{name} must hold integers or booleans, not {array.dtype}. "
            f"If the values are whole numbers, pass {name}.astype(int)."
        )
    return array


def slabs(shape: tuple[int, ...], pixels: int = _SLAB_PIXELS) -> Iterator[tuple[slice, ...]]:
    """Boxes of at most so many pixels, in C order, that can be converted one at a time."""
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= pixels)
    step = pixels // math.prod(shape[axis + 1 :])
    whole = [slice(0, size) for size in shape[axis + 1 :]]
    for outer in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], step):
            yield (*(slice(i, i + 1) for i in outer), slice(start, start + step), *whole)


@dataclass(frozen=True)
class Codebook:
    """Labels as uint32 codes that are small enough to index a table: label = `values[code]`."""

    values: np.ndarray  # Increasing. It may hold values that no pixel has.

    @classmethod
    def of(cls, labels: np.ndarray) -> Codebook:
        """Labels are their own codes, unless they are negative or large for the image."""
        highest = int(labels.max())
        is_negative = labels.dtype.kind == "i" and labels.min() < 0
        if not is_negative and highest <= min(max(labels.size // 16, 2**16), 2**31):
            return cls(np.arange(highest + 1))
        found = [_distinct(_runs(labels[slab])[0]) for slab in slabs(labels.shape)]
        wide = np.int64 if highest < 2**63 else np.uint64
        return cls(_distinct(np.concatenate(found)).astype(wide))

    def union(self, other: Codebook) -> Codebook:
        """For two parts of one image."""
        wide = np.uint64 if np.uint64 in (self.values.dtype, other.values.dtype) else np.int64
        both = np.concatenate([self.values, other.values], dtype=wide, casting="unsafe")
        return Codebook(_runs(np.sort(both, stable=True))[0])

    def encode(self, labels: np.ndarray) -> np.ndarray:
        """The codes of the image, or of a part, in C order. May share its memory."""
        if self.values[0] == 0 and self.values[-1] == len(self.values) - 1:
            same_bits = labels.view(np.uint32) if labels.dtype == np.int32 else labels
            return np.ascontiguousarray(same_bits, np.uint32)
        codes = np.empty(labels.shape, np.uint32)
        for slab in slabs(labels.shape):
            values, lengths = _runs(labels[slab])
            ranks = np.searchsorted(self.values, values.astype(self.values.dtype))
            codes[slab] = np.repeat(ranks, lengths).reshape(codes[slab].shape)
        return codes


def _runs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The value and length of each run of equal pixels: far less to sort and search."""
    flat = labels.ravel()
    starts = np.flatnonzero(np.concatenate(([True], flat[1:] != flat[:-1])))
    return flat[starts], np.diff(starts, append=flat.size)


def _distinct(values: np.ndarray) -> np.ndarray:
    return _runs(np.sort(values))[0]
