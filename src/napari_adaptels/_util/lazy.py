"""Arrays whose pixels are not in memory: dask, zarr, HDF5 and the like."""

import math
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Protocol

import numpy as np

_READ_PIXELS = 2**24
_MOST_READ_PIXELS = 2**27


class Array(Protocol):
    """A NumPy array, or a lazy one."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __getitem__(self, index: Any, /) -> Any: ...


@dataclass(frozen=True, eq=False)
class OnDemand:
    """An array that is read or computed box by box. It can be sent to other processes."""

    read: Callable[[tuple[slice, ...]], Any]  # Each slice has a start, a stop and a rising step.
    shape: tuple[int, ...]
    dtype: np.dtype
    chunks: tuple[int, ...] | None = None  # What is read for the sake of one pixel.

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: Any) -> np.ndarray:
        parts = list(index) if isinstance(index, tuple) else [index]
        at = parts.index(...) if ... in parts else len(parts)
        parts[at : at + 1] = [slice(None)] * (self.ndim - len(parts) + (at < len(parts)))
        box, then = [], list[Any]()
        for part, length in zip(parts, self.shape, strict=True):
            chosen = range(length)[part]
            if isinstance(chosen, int):
                box.append(slice(chosen, chosen + 1, 1))
                then.append(0)
            else:
                low, high = sorted((chosen[0], chosen[-1])) if chosen else (0, -1)
                box.append(slice(low, high + 1, abs(chosen.step)))
                then.append(slice(None, None, 1 if chosen.step > 0 else -1))
        if any(part.stop == 0 for part in box):
            return stand_in(self)[index].copy()
        found = self.read(tuple(box))
        copy = True if isinstance(found, np.memmap) else None
        return np.array(found, self.dtype, copy=copy)[tuple(then)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)


def is_lazy(array: object) -> bool:
    return (
        not isinstance(array, np.ndarray)
        and isinstance(getattr(array, "dtype", None), np.dtype)
        and len(getattr(array, "shape", ())) > 0
        and hasattr(array, "__getitem__")
        and not hasattr(array, "iloc")  # A pandas series is indexed by its labels.
    )


def as_sliceable(array: Any) -> Array:
    """A lazy array as it is, and anything else as a NumPy array."""
    if not is_lazy(array):
        return np.asarray(array)
    if np.isnan(array.shape).any():
        raise ValueError("The dask array's shape is unknown: call compute_chunk_sizes() on it.")
    return array


def stand_in(array: Array) -> np.ndarray:
    """Zeros of the same shape and dtype that take no memory, on which to check arguments."""
    return np.broadcast_to(np.zeros((), array.dtype), array.shape)


def chunk_shape(array: Array) -> tuple[int, ...]:
    """The most that is read or computed for the sake of one pixel."""
    chunks = getattr(array, "chunks", None) or (1,) * len(array.shape)
    return tuple(int(np.max(sizes)) for sizes in chunks)


def boxes_to_read(
    shape: tuple[int, ...], chunkings: Sequence[tuple[int, ...]]
) -> list[tuple[slice, ...]]:
    """Boxes that cover arrays of one shape, each at least a chunk of all where memory allows."""
    sides = np.minimum(np.max(chunkings, axis=0), shape).tolist()
    most = max(_MOST_READ_PIXELS, *map(math.prod, chunkings))
    while math.prod(sides) > most:  # As for cubes and planes: thinner slabs of whole planes.
        axis = next(axis for axis, side in enumerate(sides) if side > 1)
        sides[axis] = -(-sides[axis] // 2)
    while math.prod(sides) < _READ_PIXELS // 2 and sides != list(shape):
        axis = min((a for a, n in enumerate(shape) if sides[a] < n), key=sides.__getitem__)
        sides[axis] = min(2 * sides[axis], shape[axis])
    spans = zip(shape, sides, strict=True)
    return list(product(*([slice(i, i + side) for i in range(0, n, side)] for n, side in spans)))


def read(array: Array, index: tuple[slice | int, ...]) -> np.ndarray:
    """A part of an array, on this thread: the caller may itself be a task of dask's."""
    folder = _store_folder(array)
    if folder is not None and not folder.exists():  # zarr would take it for all zeros.
        raise FileNotFoundError(f"{folder} is not there. Every worker must see it at this path.")
    part = array[index]
    if hasattr(part, "dask"):
        part = part.compute(scheduler="synchronous")
    return np.asarray(part)


def unwrapped(array: Any) -> Any:
    """The array behind a dask array that only wraps one, which is quicker to read."""
    key = f"original-{getattr(array, 'name', '')}"
    layers = getattr(getattr(array, "dask", None), "layers", {})
    inner = layers[key][key] if key in layers else None
    return inner if is_zarr_array(inner) or isinstance(inner, OnDemand) else array


def is_zarr_array(array: object) -> bool:
    return isinstance(array, getattr(sys.modules.get("zarr"), "Array", ()))


def _store_folder(array: Any) -> Path | None:
    folder = getattr(array.store, "root", None) if is_zarr_array(array) else None
    return folder if isinstance(folder, Path) else None


def folder_of(array: Array) -> Path | None:
    """Where a zarr array lies, if that is on this machine's disks."""
    stored = unwrapped(array)
    folder = _store_folder(stored)
    return folder and folder / stored.path


def written_chunks(array: Array) -> np.ndarray | None:
    """Return, per chunk of a local zarr array, whether it may hold a value other than 0.

    Return None if the files do not show it: for other arrays, a fill value other than 0, shards,
    or a chunk key encoding that the Zarr specification does not define.
    """
    stored = unwrapped(array)
    directory = folder_of(array)
    if directory is None or stored.fill_value or stored.shards or not directory.is_dir():
        return None
    metadata = stored.metadata
    if metadata.zarr_format > 2 and metadata.chunk_key_encoding.name not in ("default", "v2"):
        return None
    is_written = np.zeros(stored.cdata_shape, bool)
    for path in directory.rglob("*", recurse_symlinks=True):
        key = path.relative_to(directory).as_posix()
        index = tuple(map(int, re.findall("[0-9]+", key)))
        if len(index) == is_written.ndim and metadata.encode_chunk_key(index) == key:
            # Slices ignore the chunks that remain outside an array that was shrunk.
            is_written[tuple(slice(start, start + 1) for start in index)] = True
    return is_written


def without_blanks(array: Array, boxes: list[tuple[slice, ...]]) -> list[tuple[slice, ...]]:
    """The boxes that may hold anything but 0; at least one."""
    if (written := written_chunks(array)) is None:
        return boxes
    sides = chunk_shape(unwrapped(array))  # A dask wrapper may have other chunks.

    def chunks(box: tuple[slice, ...]) -> tuple[slice, ...]:
        return tuple(slice(p.start // n, -(-p.stop // n)) for p, n in zip(box, sides, strict=True))

    return [box for box in boxes if written[chunks(box)].any()] or boxes[:1]


def boxes_in_use(array: Array, *chunkings: tuple[int, ...]) -> list[tuple[slice, ...]]:
    """Those in which to read an array beside others with these chunks, without the blank ones."""
    return without_blanks(array, boxes_to_read(array.shape, [chunk_shape(array), *chunkings]))


def parts_in_use(array: Array) -> Iterator[np.ndarray]:
    """All of an array in memory, or else piece by piece, without those known to be all 0."""
    if isinstance(array, np.ndarray):
        return iter([array])
    return (read(array, box) for box in boxes_in_use(array))


def copy_in_parts(source: Array, target: Any) -> None:
    """Into a new array that has chunks, and is all 0."""
    for box in boxes_in_use(source, target.chunks):
        target[box] = read(source, box).astype(target.dtype, copy=False)
