"""Pixels from disk, at once or lazily, and never more than can be held."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._grid.boxes import Box, shape_of
from .._util.lazy import OnDemand, is_lazy, unwrapped
from .._util.memory import fits

MAX_BYTES = 10**14
DEFLATE_RATIO = 1032  # The most that zlib can pack into a byte.
_SIDE = 1024  # Of dask's chunks, at least.


def check_claim(shape: tuple[int, ...], dtype: DTypeLike, *, in_memory: bool) -> None:
    """Judge a header before anything is allocated."""
    size = math.prod(map(int, shape)) * np.dtype(dtype).itemsize
    claim = f"{' × '.join(map(str, shape))} pixels ({size / 1e9:,.0f} GB)"
    if min(shape, default=0) < 1:
        raise ValueError("It holds no pixels.")
    if size > MAX_BYTES:
        raise ValueError(f"Its header claims {claim}, over the limit of 100 TB. Is it damaged?")
    if in_memory and not fits(size):
        raise ValueError(f"Its {claim} do not fit in the free memory.")


def check_packing(path: Path, size: float, most: float = DEFLATE_RATIO) -> None:
    """Refuse a claim of more than `most` per byte of the file, before memory is taken for it."""
    if size > most * path.stat().st_size:
        raise ValueError("It is cut short or damaged: its header claims more than it holds.")


def load(data: Any) -> np.ndarray:
    if is_lazy(data):
        check_claim(data.shape, data.dtype, in_memory=True)
    if isinstance(source := unwrapped(data), OnDemand):
        return source[...]
    if not hasattr(data, "dask"):
        return np.asarray(data)
    array = np.empty(data.shape, data.dtype)
    data.store(array, lock=False, scheduler="threads")  # compute() would hold everything twice.
    return array


def mapped_part(
    path: Path, dtype: DTypeLike, offset: int, shape: tuple[int, ...], box: Box
) -> np.ndarray:
    return np.memmap(path, dtype, "r", offset, shape)[box]


def check_holds(path: Path, end: float) -> None:
    if end > path.stat().st_size:
        raise ValueError("It is cut short or damaged: some of its pixels are missing.")


def fetch(
    read: Callable[[Box], Any],
    shape: tuple[int, ...],
    dtype: DTypeLike,
    lazy_above: float,
    planes: int = 0,
    chunks: tuple[int, ...] | None = None,
) -> Any:
    """The pixels or, above so many bytes, a dask array in pieces of the `planes` first axes.

    `chunks` is what the file has to unpack for the sake of one pixel.
    """
    source = OnDemand(read, shape, np.dtype(dtype).newbyteorder("="), chunks)
    lazy = _stays_on_disk(shape, dtype, lazy_above)
    check_claim(shape, dtype, in_memory=not lazy)
    return as_dask(source, planes) if lazy else source[...]


def fetch_from(
    file: Any,
    reopen: Callable[[], AbstractContextManager[Any]],
    read: Callable[[Any, Box], Any],
    shape: tuple[int, ...],
    dtype: DTypeLike,
    lazy_above: float,
    planes: int = 0,
    chunks: tuple[int, ...] | None = None,
) -> Any:
    """As `fetch`, from a library's open file. A lazy array opens it anew for each read."""
    lazy = _stays_on_disk(shape, dtype, lazy_above)
    part = partial(_reopened, reopen, read) if lazy else partial(read, file)
    return fetch(part, shape, dtype, lazy_above, planes, chunks)


def _stays_on_disk(shape: tuple[int, ...], dtype: DTypeLike, lazy_above: float) -> bool:
    return math.prod(shape) * np.dtype(dtype).itemsize > lazy_above


def _reopened(
    reopen: Callable[[], AbstractContextManager[Any]], read: Callable[[Any, Box], Any], box: Box
) -> Any:
    with reopen() as file:
        return read(file, box)


def as_dask(source: OnDemand, planes: int) -> Any:
    import dask.array as da

    grain = source.chunks or (1,) * source.ndim
    chunks = [n if axis < planes else n * -(-_SIDE // n) for axis, n in enumerate(grain)]
    meta = np.empty((0,) * source.ndim, source.dtype)
    return da.from_array(source, chunks, name=False, meta=meta, fancy=False)


def by_planes(
    box: Box, planes: int, dtype: DTypeLike, read: Callable[[tuple[int, ...], Box], Any]
) -> np.ndarray:
    """A box, from a function of the place along its first axes and the box of the others."""
    stack = np.empty(shape_of(box), dtype)
    places = product(*(range(part.start, part.stop, part.step) for part in box[:planes]))
    for index, place in zip(np.ndindex(stack.shape[:planes]), places, strict=True):
        stack[index] = read(place, box[planes:])
    return stack
