"""From grown pixels to labels, by tables per box and the faces between boxes."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from .._grid.boxes import Box, corner_of, row_starts, shape_of
from .._grid.lattice import Lattice
from .._grid.tiles import Grid
from .._image.features import Features
from .._image.layout import Layout
from .._kernels.graph import Graph
from .._kernels.pieces import (
    MASKED,
    Runs,
    add_up,
    connect_runs,
    face_contacts,
    find_firsts,
    find_runs,
    paint,
    piece_boxes,
    widen_boxes,
)
from .._kernels.pixels import colours
from .._kernels.repair import (
    BLEMISH,
    Groups,
    distances_along,
    join_along,
    make_whole,
    may_join,
    sweep_crumbs,
)
from .._util.workers import Workers
from .contracting import contract, contract_edges

Edges = tuple[np.ndarray, np.ndarray, np.ndarray]


class Owners(Protocol):
    """An owner for each pixel, in the lattice's shape. It is only asked for whole rows."""

    def __getitem__(self, box: Box, /) -> np.ndarray: ...


class Repair(NamedTuple):
    limit: float = math.inf  # A cut-off piece that would cost this much to cross stays a segment.
    tolerance: float = -1.0  # Open adaptels, whose owners are odd, join neighbours this alike.
    crumb: float = 0.0  # Segments of fewer pixels join a neighbour, unless they are spots.

    def groups(
        self, pieces: Graph, owners: np.ndarray, firsts: np.ndarray, ndim: int, rgb: bool
    ) -> Groups:
        groups = make_whole(pieces, owners, firsts, self.limit, ndim)
        if self.crumb > 1 and not rgb:  # A photograph's smallest segments are details, not slopes.
            sweep_crumbs(pieces, owners, groups, self.crumb, self.limit)
        return groups


@dataclass(frozen=True)
class Part:
    """A box, whose pieces have the numbers from `first_piece` on."""

    box: Box
    runs: Runs
    first_piece: int

    @property
    def row_numbers(self) -> np.ndarray:
        shape = shape_of(self.box)[:3]
        return np.arange(math.prod(shape)).reshape(shape)

    def face(self, axis: int, side: int, numbers: np.ndarray) -> np.ndarray:
        """The pieces on the first (0) or last (−1) layer along an axis of the lattice."""
        if axis == 3:
            ends = self.runs.first[1:] - 1 if side else self.runs.first[:-1]
            return numbers[self.first_piece :][self.runs.pieces[ends]]
        which = self.row_numbers.take(side, axis).ravel()
        width = self.box[3].stop - self.box[3].start
        face = np.empty(which.size * width, np.uint32)
        paint(self.runs, numbers[self.first_piece :], which, np.arange(which.size) * width, face)
        return face


@dataclass(frozen=True)
class Segments:
    """A segmentation that is not painted yet, so that merging it costs no pass over the pixels."""

    layout: Layout
    parts: list[Part]
    pieces: Graph
    piece_owners: np.ndarray
    piece_labels: np.ndarray
    count: int
    firsts: np.ndarray  # The rank of each segment's first pixel, before any relabelling.

    def graph(self, workers: Workers) -> Graph:
        """Regions are labels; region 0 holds the masked pixels and has no edges."""
        return contract(self.pieces, self.piece_labels, self.count + 1, workers)

    def relabelled(self, new_labels: np.ndarray) -> Segments:
        return replace(
            self, piece_labels=new_labels[self.piece_labels], count=int(new_labels.max())
        )

    def bounding_boxes(self, workers: Workers) -> np.ndarray:
        """(labels, 2, 4): where on the lattice each label starts and stops."""
        per_piece = np.empty((self.piece_labels.size, 2, 4), np.uint32)

        def measure(part: Part) -> None:
            corner = corner_of(part.box)
            piece_boxes(part.runs, corner, shape_of(part.box), per_piece[part.first_piece :])

        workers.map(measure, self.parts)
        boxes = np.zeros((self.count + 1, 2, 4), np.uint32)
        boxes[:, 0] = self.layout.lattice.shape
        widen_boxes(per_piece, self.piece_labels, boxes)
        return boxes

    def paint(self, workers: Workers) -> np.ndarray:
        shape = self.layout.lattice.shape
        labels = np.empty(self.layout.shape, np.uint32)

        def paint_part(part: Part) -> None:
            rows = row_ranks(part.box, shape)
            values = self.piece_labels[part.first_piece :]
            paint(part.runs, values, np.arange(rows.size), rows, labels.reshape(-1))

        workers.map(paint_part, self.parts)
        return labels


def survey_box(
    features: Features, owners: np.ndarray, box: Box, ranks: np.ndarray
) -> tuple[Runs, np.ndarray, np.ndarray, Graph]:
    """`owners` are those of the box alone, and may be changed."""
    lattice, owners = features.lattice, np.ascontiguousarray(owners)
    for blemishes in (features.fill, features.specks):
        if blemishes is not None:
            np.copyto(owners, BLEMISH, where=blemishes[box])
    rows = lattice.rows(box)
    columns = np.empty(0, np.uint16 if owners.shape[3] < 2**16 else np.uint32)
    runs, run_owners = find_runs(owners.reshape(rows.size, -1), columns)
    count, ends, areas = connect_runs(runs, run_owners, rows.shape, lattice.face_areas)
    piece_owners, firsts = np.empty(count, np.uint32), np.empty(count, np.int64)
    find_firsts(runs, run_owners, ranks, piece_owners, firsts)
    totals = np.zeros((count, 1 + features.values.shape[1]))
    add_up(runs, colours(features.values), rows.ravel(), totals)
    ends, areas = contract_edges(ends, areas, runs.pieces, count, Workers(1))
    if features.valid is not None:
        is_real = (piece_owners[ends] != MASKED).all(axis=1)
        ends, areas = ends[is_real], areas[is_real]
    a, b = ends.T.copy()
    return runs, piece_owners, firsts, Graph(totals, a, b, areas[:, 0].copy())


def row_ranks(box: Box, shape: tuple[int, ...]) -> np.ndarray:
    """Where each row of a box starts in the raster order of an image."""
    _, depth, height, width = shape
    return row_starts(box, (depth * height * width, height * width, width)).ravel()


def join_open(groups: Groups, a: np.ndarray, b: np.ndarray, tolerance: float) -> None:
    """Join along edges that `may_join` has found, the most alike first."""
    if a.size == 0:
        return
    a, b = groups.parents[a], groups.parents[b]
    low, high = np.sort([groups.firsts[a], groups.firsts[b]], axis=0)
    order = np.lexsort((high, low, distances_along(groups.totals, a, b)))
    join_along(groups, a[order], b[order], tolerance)


def find_segments(
    features: Features,
    owners: Owners,
    workers: Workers,
    repair: Repair,
    blocks: Grid | None = None,
) -> Segments:
    """Make each owner one piece. Labels follow their first pixels, block by block."""
    lattice = features.lattice
    counts, boxes = lattice.boxes
    surveys = workers.during(0, 0.9).map(
        lambda box: survey_box(features, owners[box], box, row_ranks(box, lattice.shape)), boxes
    )
    piece_owners, firsts = (np.concatenate([found[i] for found in surveys]) for i in (1, 2))
    parts, edges, first = [], [], 0
    for box, (runs, *_, graph) in zip(boxes, surveys, strict=True):
        parts.append(Part(box, runs, first))
        edges.append((graph.a + np.uint32(first), graph.b + np.uint32(first), graph.areas))
        first += len(graph.totals)
    edges += _edges_between_boxes(lattice, parts, counts, piece_owners, workers.during(0.9, 1))
    totals = np.concatenate([graph.totals for *_, graph in surveys])
    pieces = Graph(totals, *map(np.concatenate, zip(*edges, strict=True)))

    groups = repair.groups(pieces, piece_owners, firsts, lattice.ndim, features.rgb)
    alike = np.flatnonzero(may_join(groups, piece_owners, pieces.a, pieces.b, repair.tolerance))
    join_open(groups, pieces.a[alike], pieces.b[alike], repair.tolerance)
    roots = np.flatnonzero((groups.parents == np.arange(first)) & (piece_owners != MASKED))
    keys = firsts = groups.firsts[roots]
    if blocks is not None and len(blocks) > 1:
        keys = keys + blocks.numbers_at(np.unravel_index(keys, lattice.shape)) * lattice.pixels
    labels = np.zeros(first, np.uint32)
    labels[roots[keys.argsort(stable=True)]] = np.arange(1, roots.size + 1)
    return Segments(
        features.layout, parts, pieces, piece_owners, labels[groups.parents], roots.size, firsts
    )


def _edges_between_boxes(
    lattice: Lattice,
    parts: list[Part],
    counts: tuple[int, ...],
    owners: np.ndarray,
    workers: Workers,
) -> list[Edges]:
    numbers = np.arange(owners.size, dtype=np.uint32)
    faces = [
        (parts[index - math.prod(counts[axis + 1 :])], part, axis)
        for index, part in enumerate(parts)
        for axis in (1, 2)
        if part.box[axis].start > 0
    ]

    def contacts(face: tuple[Part, Part, int]) -> Edges:
        near, far, axis = face
        a, b, areas = face_contacts(
            near.face(axis, -1, numbers), far.face(axis, 0, numbers), lattice.face_areas[axis - 1]
        )
        real = (owners[a] != MASKED) & (owners[b] != MASKED)
        return a[real], b[real], areas[real]

    return workers.map(contacts, faces)
