"""Making an input quick to read in blocks, by a copy in the store where nothing else will do."""

import math
from functools import partial
from typing import Any

import numpy as np

from .._grid.boxes import Box
from .._grid.tiles import Grid
from .._util.lazy import Array, chunk_shape, is_zarr_array, read, unwrapped
from .._util.memory import check_fits
from .runner import Runner
from .store import Store, is_in_memory

_MOST_WASTE = 4  # A block may have to read this many times its own pixels.
_COPY_BYTES = 2**26


def readable(
    array: Array, block: tuple[int, ...], name: str, store: Store, runner: Runner
) -> Array:
    """The array, or a copy if its chunks do not suit blocks or workers cannot reach it."""
    array = unwrapped(array)
    chunks = tuple(map(min, chunk_shape(array), array.shape, strict=True))
    waste = math.prod(max(chunk / side, 1) for chunk, side in zip(chunks, block, strict=True))
    if waste <= _MOST_WASTE and (runner.client is None or _travels(array)):
        return array if runner.client is None else _with_absolute_path(array)
    check_fits(
        2 * math.prod(chunks) * array.dtype.itemsize,
        f"Reading one chunk of the {name}, of shape {chunks},",
        "Save it in smaller chunks first.",
    )
    pieces, parts = _copy_shapes(array, chunks, block)
    copy = store.scratch_array(
        name, shape=array.shape, chunks=pieces, dtype=array.dtype, compressors=None
    )
    if runner.client is not None and hasattr(array, "dask"):  # Its chunks may be on the workers.
        array.rechunk(parts).store(copy, lock=False)
    else:
        grid = Grid(array.shape, parts)
        Runner(runner.workers, None, 3 * math.prod(parts) * array.dtype.itemsize).map(
            partial(_copy, array, copy), [grid.box(place) for place in grid]
        )
    return copy


def _travels(array: Any) -> bool:
    """Whether the array only names its pixels, so that each worker can read them for itself."""
    return is_zarr_array(array) and not is_in_memory(array.store)


def _with_absolute_path(array: Any) -> Any:
    """Workers have working folders of their own."""
    import zarr
    from zarr.storage import LocalStore, StorePath

    if not isinstance(array.store, LocalStore):
        return array
    path = StorePath(LocalStore(array.store.root.absolute(), read_only=True), array.path)
    return zarr.Array(zarr.AsyncArray(array.metadata, path))


def _copy_shapes(
    array: Array, chunks: tuple[int, ...], block: tuple[int, ...]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The chunks of the copy, and the parts in which it is made: whole chunks of both."""
    parts = list(chunks)
    while 2 * math.prod(parts) * array.dtype.itemsize <= _COPY_BYTES:
        thinnest = int(np.argmin(np.divide(parts, block)))
        if parts[thinnest] >= block[thinnest]:
            break
        parts[thinnest] *= 2
    pieces = tuple(map(min, parts, block, strict=True))
    return pieces, tuple(-(-part // n) * n for part, n in zip(parts, pieces, strict=True))


def _copy(array: Array, copy: Any, box: Box) -> None:
    copy[box] = read(array, box)
