"""Pixels that were marked as no object, kept as runs along the last axis."""

from collections.abc import Sequence

import numpy as np

from .._grid.boxes import corner_of
from .regions import Region

Runs = frozenset[tuple[int, ...]]  # Each is the index of its first pixel, and then its length.


def runs_of(region: Region, corner: Sequence[int]) -> Runs:
    """Of a region in the part of an image that begins at `corner`."""
    padded = np.pad(region.mask, [(0, 0)] * (region.mask.ndim - 1) + [(1, 1)])
    ends = np.argwhere(np.diff(padded))
    starts, lengths = ends[::2] + corner_of(region.box) + corner, (ends[1::2] - ends[::2])[:, -1:]
    return frozenset(map(tuple, np.hstack([starts, lengths]).tolist()))


def mask_of(runs: Runs, corner: Sequence[int], shape: Sequence[int]) -> np.ndarray:
    """In the part of an image that begins at `corner`."""
    mask = np.zeros(shape, bool)
    for *row, start, length in _near(runs, corner, shape).tolist():
        mask[*row, max(start, 0) : max(start + length, 0)] = True
    return mask


def without(runs: Runs, region: Region, corner: Sequence[int]) -> Runs:
    """Less those that a region meets."""
    first = np.add(corner, corner_of(region.box))
    met = (
        (*row, start, length)
        for *row, start, length in _near(runs, first, region.mask.shape).tolist()
        if region.mask[*row, max(start, 0) : max(start + length, 0)].any()
    )
    return runs - {tuple(np.add(run, [*first, 0]).tolist()) for run in met}


def _near(runs: Runs, corner: Sequence[int] | np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Those in the rows of a box, counted from its corner."""
    table = np.array([run for run in runs if len(run) == len(shape) + 1], int).reshape(
        -1, len(shape) + 1
    )
    table -= [*corner, 0]
    return np.asarray(table[((table[:, :-2] >= 0) & (table[:, :-2] < shape[:-1])).all(axis=1)])
