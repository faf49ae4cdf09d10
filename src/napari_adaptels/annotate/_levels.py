"""Writing labels to every level of a store's pyramid."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._grid.boxes import corner_of
from .._image.labels import check_labels
from .._util.lazy import Array, boxes_in_use, chunk_shape, read, stand_in, unwrapped
from .._util.workers import Workers


def steps_of(level: int, ndim: int) -> list[int]:
    return [1] * (ndim - 2) + [2**level] * 2


def check_storable(labels: np.ndarray) -> int:
    """Returns the highest."""
    highest = int(labels.max(initial=0))
    if labels.min(initial=0) < 0 or highest >= 2**32:
        raise ValueError(f"labels must be from 0 to {2**32 - 1:,}.")
    return highest


def write_levels(
    levels: Sequence[Any], start: np.ndarray, labels: np.ndarray, where: np.ndarray | None = None
) -> None:
    """A box that begins at `start`: all of it, or only `where` is true."""
    for number, level in enumerate(levels):
        steps = steps_of(number, labels.ndim)
        kept = tuple(slice(-at % step, None, step) for at, step in zip(start, steps, strict=True))
        first = (-(-start // steps)).tolist()
        box = tuple(map(slice, first, np.add(first, labels[kept].shape).tolist(), strict=True))
        if where is None:
            level[box] = labels[kept]
        elif where[kept].any():
            level[box] = np.where(where[kept], labels[kept], level[box])


def copy_into(levels: Sequence[Any], source: Array, workers: Workers) -> int:
    """Into empty levels, piece by piece. Returns the highest label."""
    check_labels(stand_in(source), "copy_of")
    if tuple(source.shape) != (shape := levels[0].shape):
        raise ValueError(f"copy_of must have the image's shape {shape}, not {source.shape}.")
    source = unwrapped(source)

    def copy(box: tuple[slice, ...]) -> int:
        labels = read(source, box)
        if highest := check_storable(labels):
            write_levels(levels, np.array(corner_of(box)), labels.astype(np.uint32))
        return highest

    return max(workers.map(copy, boxes_in_use(source, chunk_shape(levels[0]))))
