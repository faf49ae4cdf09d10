"""Connected components of labels. Pixels that share a face, an edge or a corner are connected."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components

from .._grid.boxes import Box, corner_of, shape_of
from .regions import Region

_SLAB_PIXELS = 2**22


def get_neighbourhood(ndim: int) -> np.ndarray:
    """The structuring element of full connectivity."""
    return np.ones((3,) * ndim, bool)


def label_components(mask: np.ndarray) -> tuple[np.ndarray, int]:
    """Number the connected components of a boolean `mask` from 1. Also returns their count."""
    components, count = ndimage.label(mask, get_neighbourhood(mask.ndim))
    return components, count


@dataclass(frozen=True, eq=False)
class Components:
    """The connected components of every nonzero label, as runs of pixels along the last axis.

    Memory and time are linear in the image, however far apart the components of a label lie.
    Components are sorted by label, and then by their first pixel.
    """

    shape: tuple[int, ...]  # Of the label image.
    labels: np.ndarray  # Per component.
    indptr: np.ndarray  # Component i has the runs indptr[i]:indptr[i + 1], in raster order.
    run_starts: np.ndarray  # The flat index of each run's first pixel.
    run_lengths: np.ndarray

    @classmethod
    def from_labels(cls, labels: np.ndarray) -> Components:
        starts, lengths, values = _encode_runs(labels)
        roots = _connect_runs(starts, lengths, values, labels.shape)
        order = np.lexsort((roots, values))
        firsts = np.flatnonzero(np.diff(roots[order], prepend=-1))
        indptr = np.append(firsts, order.size)
        return cls(labels.shape, values[order[firsts]], indptr, starts[order], lengths[order])

    @cached_property
    def sizes(self) -> np.ndarray:
        """The pixel count of each component."""
        return np.add.reduceat(self.run_lengths, self.indptr[:-1])

    @cached_property
    def bounds(self) -> np.ndarray:
        """The start and the exclusive stop of each bounding box, with shape (count, 2, ndim)."""
        starts = np.column_stack(np.unravel_index(self.run_starts, self.shape))
        stops = starts + 1
        stops[:, -1] += self.run_lengths - 1
        firsts = self.indptr[:-1]
        return np.stack(
            [np.minimum.reduceat(starts, firsts), np.maximum.reduceat(stops, firsts)], axis=1
        )

    def group_by_label(self) -> list[np.ndarray]:
        """The indices of each label's components, in increasing order of label."""
        firsts = np.unique(self.labels, return_index=True)[1]
        return np.split(np.arange(self.labels.size), firsts)[1:]

    def select_largest(self, indices: np.ndarray) -> np.ndarray:
        """The index of the largest of the components at `indices`, as an array of length 1."""
        return indices[[self.sizes[indices].argmax()]]

    def get_box(self, indices: np.ndarray) -> Box:
        """The bounding box of the components at `indices`."""
        bounds = self.bounds[indices]
        starts = bounds[:, 0].min(axis=0).tolist()
        stops = bounds[:, 1].max(axis=0).tolist()
        return tuple(map(slice, starts, stops, strict=True))

    def get_flat_indices(self, indices: np.ndarray) -> np.ndarray:
        """The flat index of every pixel of the components at `indices`."""
        runs = self._get_runs(indices)
        starts = self.run_starts[runs]
        return _concatenate_ranges(starts, starts + self.run_lengths[runs])

    def get_region(self, indices: np.ndarray) -> Region:
        """The pixels of the components at `indices`, in their bounding box."""
        box = self.get_box(indices)
        runs = self._get_runs(indices)
        coordinates = np.transpose(np.unravel_index(self.run_starts[runs], self.shape))
        mask = np.zeros(shape_of(box), bool)
        starts = (coordinates - corner_of(box)) @ get_strides(mask.shape)
        # The mask toggles at each run's start and stop. One run may stop where another starts.
        toggles = np.zeros(mask.size + 1, bool)
        toggles[starts] = True
        toggles[starts + self.run_lengths[runs]] ^= True
        np.logical_xor.accumulate(toggles[:-1], out=mask.reshape(-1))
        return Region(box, mask)

    def _get_runs(self, indices: np.ndarray) -> np.ndarray:
        return _concatenate_ranges(self.indptr[indices], self.indptr[indices + 1])


def get_strides(shape: tuple[int, ...] | np.ndarray) -> np.ndarray:
    """The strides of a C-ordered array, in elements."""
    return np.cumprod([1, *shape[:0:-1]], dtype=np.int64)[::-1]


def pad_flat_indices(
    indices: np.ndarray, shape: tuple[int, ...], padding: np.ndarray | int
) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of the same pixels with `padding` after each axis, and the new strides."""
    strides = get_strides(np.add(shape, padding))
    return np.transpose(np.unravel_index(indices, shape)) @ strides, strides


def _encode_runs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The flat start index, the length and the label of each nonzero run, in raster order."""
    rows = labels.reshape(-1, labels.shape[-1])
    row_step = max(_SLAB_PIXELS // rows.shape[1], 1)
    runs = []
    for first_row in range(0, len(rows), row_step):
        slab = rows[first_row : first_row + row_step]
        is_start = np.ones(slab.shape, bool)
        np.not_equal(slab[:, 1:], slab[:, :-1], out=is_start[:, 1:])
        starts = np.flatnonzero(is_start)
        lengths = np.diff(starts, append=slab.size)
        values = slab[is_start]
        is_kept = values != 0
        starts += first_row * rows.shape[1]
        runs.append((starts[is_kept], lengths[is_kept], values[is_kept]))
    starts, lengths, values = map(np.concatenate, zip(*runs, strict=True))
    return starts, lengths, values


def _connect_runs(
    starts: np.ndarray, lengths: np.ndarray, values: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """A component number for each run. Numbers increase with the component's first run."""
    starts, strides = pad_flat_indices(starts, shape, 1)
    stops = starts + lengths
    numbers = np.arange(starts.size)
    for step in product((-1, 0, 1), repeat=len(shape) - 1):
        offset = int(np.dot(step, strides[:-1]))
        if offset <= 0:
            continue
        # A run also touches those that stop where it starts or start where it stops: diagonally.
        firsts = np.searchsorted(stops, starts + offset)
        ends = np.searchsorted(starts, stops + offset, side="right")
        sources = np.repeat(np.arange(starts.size), ends - firsts)
        targets = _concatenate_ranges(firsts, ends)
        is_edge = values[sources] == values[targets]
        edges = (numbers[sources[is_edge]], numbers[targets[is_edge]])
        count = numbers.max(initial=0) + 1
        graph = sparse.coo_array((np.ones(edges[0].size, bool), edges), shape=(count, count))
        numbers = connected_components(graph, directed=False)[1][numbers]
    return numbers


def _concatenate_ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    lengths = stops - starts
    return np.repeat(stops - lengths.cumsum(), lengths) + np.arange(lengths.sum())
