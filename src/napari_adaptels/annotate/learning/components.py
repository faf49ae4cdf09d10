"""Reduction of every label to its largest connected component, across the faces of blocks."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..._grid.boxes import Box, shape_of
from ..._grid.tiles import Grid, Place
from ..._util.workers import Workers
from .stages import Painter, Shelf, Stages


def keep_largest_components(painter: Painter, stages: Stages) -> tuple[Painter, np.ndarray]:
    """Run `painter`, and keep each label's largest face-connected component.

    Returns
    -------
    Painter
        Gives consecutive labels, in their former order.
    ndarray
        The former label of each new one, starting with 0.
    """
    grid = painter.grid
    shelf = stages.shelf
    blocks = _EncodedBlocks(grid, shelf)
    stages.run_sharing("components", partial(blocks.encode, painter), grid, painter.start, 0.96)
    stages.run("component-links", blocks.link, grid, 0.96, 0.97)

    tables = [shelf.load("components", number) for number in range(len(grid))]
    labels, sizes = map(np.concatenate, zip(*tables, strict=True))
    offsets = np.cumsum([0, *(table[0].size for table in tables)])
    links = [np.empty((2, 0), int)]
    for number, index in enumerate(grid):
        neighbors = list_previous_blocks(grid, index)
        for (_, other), pairs in zip(neighbors, shelf.load("component-links", number), strict=True):
            links.append(pairs + offsets[[other, number], None])
    first, second = np.hstack(links)
    is_same = labels[first] == labels[second]
    edges = (np.ones(is_same.sum()), (first[is_same], second[is_same]))
    groups = connected_components(sparse.coo_array(edges, (labels.size,) * 2), directed=False)[1]

    order = np.argsort(-np.bincount(groups, sizes)[groups], stable=True)
    former_labels, largest, new_labels = np.unique(
        labels[order], return_index=True, return_inverse=True
    )
    table = np.zeros(labels.size, np.uint32)
    table[order] = new_labels * (groups[order] == groups[order[largest]][new_labels])
    for number in range(len(grid)):
        shelf.save("component-labels", number, [table[offsets[number] : offsets[number + 1]]])
    return Painter(grid, blocks.decode, former_labels.size - 1, 0.97), former_labels


def list_previous_blocks(grid: Grid, index: Place) -> list[tuple[int, int]]:
    """Return the spatial axis and the number of each neighbor that precedes a block."""
    return [
        (axis, int(grid.number(tuple(np.subtract(index, np.arange(4) == axis + 1)))))
        for axis in range(3)
        if index[axis + 1]
    ]


def _label_runs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the flat start, the length and the component of each run in the rows of (z, y, x).

    Working on runs is several times faster than `skimage.measure.label` on pixels.
    """
    _, height, width = labels.shape
    is_start = np.ones(labels.shape, bool)
    np.not_equal(labels[..., 1:], labels[..., :-1], out=is_start[..., 1:])
    starts = np.flatnonzero(is_start)
    lengths = np.diff(starts, append=labels.size)
    flat = labels.ravel()
    runs = np.flatnonzero(flat[starts])
    # Of two runs that overlap, one starts beside the other.
    z, y, _ = np.unravel_index(starts[runs], labels.shape)
    edges = []
    for offset, has_neighbor in (
        (width, y < height - 1),
        (-width, y > 0),
        (height * width, z < len(labels) - 1),
        (-height * width, z > 0),
    ):
        first = runs[has_neighbor]
        first = first[flat[starts[first]] == flat[starts[first] + offset]]
        edges.append([first, starts.searchsorted(starts[first] + offset, "right") - 1])
    nodes = runs.searchsorted(np.hstack(edges))
    graph = sparse.coo_array((np.ones(nodes.shape[1]), tuple(nodes)), (runs.size,) * 2)
    components = np.zeros(starts.size, np.uint32)
    components[runs] = connected_components(graph, directed=False)[1] + 1
    return starts, lengths.astype(np.uint32), components


@dataclass(frozen=True)
class _EncodedBlocks:
    """The components of each block, run-length encoded. Component 0 is the background."""

    grid: Grid
    shelf: Shelf

    def encode(self, painter: Painter, workers: Workers, index: Place) -> None:
        labels = painter.paint(self.grid.box(index), workers)[0]
        starts, lengths, values = _label_runs(labels)
        count = int(values.max())
        owners = np.zeros(count + 1, np.uint32)
        owners[values] = labels.ravel()[starts]
        faces = []
        for axis, block_count in enumerate(self.grid.counts[1:]):
            indices = [np.arange(length) for length in labels.shape]
            indices[axis] = indices[axis][[0, -1] if block_count > 1 else []]
            pixels = np.ravel_multi_index(np.ix_(*indices), labels.shape)
            faces.append(values[starts.searchsorted(pixels, "right") - 1])
        number = int(self.grid.number(index))
        self.shelf.save("component-runs", number, [values, lengths])
        self.shelf.save("component-faces", number, faces)
        self.shelf.save("components", number, [owners, np.bincount(values, lengths, count + 1)])

    def link(self, index: Place) -> None:
        number = int(self.grid.number(index))
        links = []
        for axis, other in list_previous_blocks(self.grid, index):
            before = self.shelf.load("component-faces", other)[axis].take(1, axis)
            after = self.shelf.load("component-faces", number)[axis].take(0, axis)
            touches = (before > 0) & (after > 0)
            keys = np.unique(before[touches].astype(np.int64) << 32 | after[touches])
            links.append(np.stack([keys >> 32, keys & 0xFFFFFFFF]))
        self.shelf.save("component-links", number, links)

    def decode(self, box: Box, _: Workers) -> np.ndarray:
        number = int(self.grid.numbers_at([span.start for span in box]))
        values, lengths = self.shelf.load("component-runs", number)
        (table,) = self.shelf.load("component-labels", number)
        return np.repeat(table[values], lengths).reshape(shape_of(box))
