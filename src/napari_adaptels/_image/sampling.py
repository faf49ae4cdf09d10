"""Repeatable samples of pixels, for what is measured once per image."""

import math
from functools import lru_cache

import numpy as np

Places = tuple[np.ndarray, ...]  # Indices along each axis of the lattice.

RUN = 5
_COPIED = 2**18  # Values. Copying so few is quicker than picking among them.


@lru_cache(maxsize=8)
def spread(total: int, count: int) -> np.ndarray:
    """One index in each of `count` equal stretches, jittered so that no stripes can hide."""
    if count >= total:
        return np.arange(total)
    steps = np.arange(count + 1)
    ends = steps * (total // count) + steps * (total % count) // count
    return ends[:-1] + np.random.default_rng(0).integers(np.diff(ends))


def _sample_indices(shape: tuple[int, ...], valid: np.ndarray | None, count: int) -> np.ndarray:
    indices = spread(math.prod(shape), count)
    if valid is None:
        return indices
    inside = valid[np.unravel_index(indices, shape)]
    if inside.mean() > 1 / 4:
        return indices[inside]
    indices = np.flatnonzero(valid)
    return indices[spread(indices.size, count)]


def sample_pixels(shape: tuple[int, ...], valid: np.ndarray | None, count: int) -> Places:
    """Indices per axis of up to `count` valid pixels, spread evenly."""
    return np.unravel_index(_sample_indices(shape, valid, count), shape)


def sample_runs(data: np.ndarray, valid: np.ndarray | None, count: int) -> np.ndarray:
    """(channels, RUN, n): runs of pixels around valid ones, which stand in for masked ones."""
    shape = data.shape[:-1]
    rows, centres = np.divmod(_sample_indices(shape, valid, count), shape[-1])
    columns = (centres + np.arange(-(RUN // 2), RUN // 2 + 1)[:, None]).clip(0, shape[-1] - 1)
    if valid is not None:
        columns = np.where(valid.flat[rows * shape[-1] + columns], columns, centres)
    if data.flags.c_contiguous or data.size < _COPIED:
        values = data.reshape(-1, data.shape[-1]).take(rows * shape[-1] + columns, axis=0)
    else:
        values = data[*np.unravel_index(rows, shape[:-1]), columns]
    return np.ascontiguousarray(np.moveaxis(values, -1, 0), float)
