"""From grown blocks to parts of segments, each block by the tables of those around it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._grid.boxes import Box, corner_of, overlap, relative, shape_of
from .._grid.lattice import Lattice
from .._grid.tiles import NEAR_TILES, Place
from .._image.features import Features
from .._kernels.graph import Graph
from .._kernels.pieces import MASKED, face_contacts
from .._kernels.repair import FIRST_OWNER, Groups, may_join, unite_along
from .._methods.pieces import Part, row_ranks, survey_box
from .._methods.refining import refine_owners
from .._util.workers import Workers
from .growing import Plan, collect_owners

_LEFT_OUT = np.uint32(0xFFFFFFFF)


class Links(NamedTuple):
    """Where a part touches a piece of its own block or of a later one."""

    parts: np.ndarray
    blocks: np.ndarray
    pieces: np.ndarray
    is_same: np.ndarray  # Both are of one segment. Otherwise, they may join as open adaptels do.


def _owners_of(plan: Plan, block: Place) -> tuple[Features, np.ndarray, Box]:
    """The features of a block with its margins, the owners of its core, and where that lies."""
    coarsening, cells = plan.growth.coarsening, plan.surveyed(block)
    outer, lattice = coarsening.pixels_of(cells), Lattice(shape_of(cells))
    features, owners = plan.converter.features(outer), np.zeros(lattice.cells, np.uint32)
    collect_owners(plan, block, lattice.view(owners))
    core = relative(plan.blocks.box(block), corner_of(outer))
    if not coarsening.factors:
        return features, lattice.view(owners), core
    totals = _totals_near(plan, block)
    refined = refine_owners(features, owners, totals, coarsening, corner_of(cells), Workers(1))
    pixels = np.empty(shape_of(core), np.uint32)
    for rows in features.lattice.boxes[1]:  # Whole rows at once would double the block in memory.
        if all(shape_of(part := overlap(rows, core))):
            pixels[relative(part, corner_of(core))] = refined[*part[:3], rows[3]][..., core[3]]
    return features, pixels, core


def _totals_near(plan: Plan, block: Place) -> np.ndarray:
    """As `owner_totals` gives them in the whole image, for the owners around a block."""
    found = []
    for other in plan.around(block):
        rows, sums = plan.store.load("grown", plan.number(other))
        near = _is_near(plan, block, other, 2 * rows)
        found.append((rows[near], sums[near]))
    rows, sums = map(np.concatenate, zip(*found, strict=True))
    totals = np.zeros((rows.max(initial=0) + 1, sums.shape[1]), np.int64)
    np.add.at(totals, rows, sums)
    return totals


def survey_block(plan: Plan, block: Place) -> None:
    number, ranks = plan.number(block), row_ranks(plan.blocks.box(block), plan.blocks.shape)
    features, owners, inside = _owners_of(plan, block)
    runs, owners, firsts, graph = survey_box(features, owners, inside, ranks)
    del features
    part, numbers = Part(inside, runs, 0), np.arange(owners.size, dtype=np.uint32)
    for axis, (side, name) in ((a, s) for a in (1, 2, 3) for s in ((0, "first"), (-1, "last"))):
        if plan.tiling.blocks.counts[axis] > 1:
            face = part.face(axis, side, numbers)
            plan.store.save("faces", f"{number}/{name}-{axis}", [face, owners[face] != MASKED])
    plan.store.save("runs", number, runs)
    plan.store.save("pieces", number, [owners, firsts, graph.totals, graph.a, graph.b])


def _following(plan: Plan, block: Place) -> Iterator[tuple[int, Place]]:
    for axis in (1, 2, 3):
        other = (*block[:axis], block[axis] + 1, *block[axis + 1 :])
        if other[axis] < plan.tiling.blocks.counts[axis] and other not in plan.blank:
            yield axis, other


def find_contacts(plan: Plan, block: Place) -> None:
    """The pairs of pieces that meet across the faces to the following blocks."""
    pairs = []
    for axis, other in _following(plan, block):
        near, near_valid = plan.store.load("faces", f"{plan.number(block)}/last-{axis}")
        far, far_valid = plan.store.load("faces", f"{plan.number(other)}/first-{axis}")
        valid = near_valid & far_valid
        pairs.append(np.stack(face_contacts(near[valid], far[valid], 1.0)[:2]))
    plan.store.save("contacts", plan.number(block), pairs)


def _is_near(plan: Plan, block: Place, other: Place, owners: np.ndarray) -> np.ndarray:
    """Which pieces of another block have an owner from a tile near this one."""
    near = np.ones((), bool)
    for place, there, count, period in zip(
        block, other, plan.tiling.per_block, plan.tiling.period, strict=True
    ):
        lowest = max(there * count - 1, 0)  # Of the tiles that reach into the other block.
        tiles = lowest + (np.arange(period) - lowest) % period - place * count
        near = np.logical_and.outer(near, (tiles >= -NEAR_TILES) & (tiles < count + NEAR_TILES))
    codes = (owners - FIRST_OWNER) // 2 % near.size
    return np.where(owners < FIRST_OWNER, owners != MASKED, near.ravel()[codes])


class _Surroundings(NamedTuple):
    """The pieces of a block, then those near it. The edges of the block's own come first too."""

    graph: Graph
    owners: np.ndarray
    firsts: np.ndarray
    blocks: np.ndarray  # Per piece: the block that it lies in,
    numbers: np.ndarray  # and its number there.
    own_pieces: int
    own_edges: int


def _surroundings(plan: Plan, block: Place) -> _Surroundings:
    others = sorted(plan.around(block), key=lambda other: other != block)
    tables, renumbered, start = [], {}, 0
    edges: dict[Place, list[tuple[np.ndarray, np.ndarray]]] = {}

    def between_kept(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        kept = np.flatnonzero(np.maximum(a, b) != _LEFT_OUT)
        return a.take(kept), b.take(kept)

    for other in others:
        owners, firsts, totals, a, b = plan.store.load("pieces", plan.number(other))
        kept = np.flatnonzero(_is_near(plan, block, other, owners) | (other == block))
        new = renumbered[other] = np.full(owners.size, _LEFT_OUT)
        new[kept] = np.arange(start, start + kept.size)
        start += kept.size
        where = np.full(kept.size, plan.number(other), np.uint32)
        tables.append((totals[kept], owners[kept], firsts[kept], where, kept.astype(np.uint32)))
        edges[other] = [between_kept(new.take(a), new.take(b))]
    for other in others:
        contacts = plan.store.load("contacts", plan.number(other))
        for (_, beyond), (a, b) in zip(_following(plan, other), contacts, strict=True):
            if beyond in renumbered:
                edges[other].append(between_kept(renumbered[other][a], renumbered[beyond][b]))
    totals, owners, firsts, blocks, numbers = map(np.concatenate, zip(*tables, strict=True))
    a, b = (np.concatenate([pair[i] for other in others for pair in edges[other]]) for i in (0, 1))
    graph = Graph(totals, a, b, np.empty(0))  # Repair takes no account of areas.
    own_edges = sum(a.size for a, _ in edges[block])
    return _Surroundings(graph, owners, firsts, blocks, numbers, renumbered[block].size, own_edges)


def repair_block(plan: Plan, block: Place) -> None:
    """Group a block's pieces into parts, and note what must be settled across blocks.

    Parts are only ever united along faces that they share. So each label is one piece even if
    two blocks disagree, which takes a chain of cut-off pieces that runs on for two tiles.
    """
    graph, owners, firsts, blocks, numbers, count, edges = _surroundings(plan, block)
    repair, converter = plan.growth.repair, plan.converter
    groups = repair.groups(
        graph, owners, firsts, converter.reader.lattice.ndim, converter.recipe.scaling.rgb
    )
    a, b = graph.a[:edges], graph.b[:edges]
    is_same, is_inside = groups.parents[a] == groups.parents[b], b < count
    linked = (is_same & ~is_inside) | may_join(groups, owners, a, b, repair.tolerance)

    pieces = np.arange(count, dtype=np.uint32)
    parts = Groups(pieces.copy(), graph.totals[:count].copy(), firsts[:count].copy())
    unite_along(parts, a[is_same & is_inside], b[is_same & is_inside])
    # Pieces are in the order of their first pixels, and so the parts are too. 0 is for masked ones.
    is_root = (parts.parents == pieces) & (owners[:count] != MASKED)
    part_of = (is_root.cumsum(dtype=np.uint32) * is_root)[parts.parents]

    a, b, is_same = a[linked], b[linked], is_same[linked]
    links = Links(part_of[a], blocks[b], numbers[b], is_same)
    plan.store.save("part-of", plan.number(block), [part_of])
    plan.store.save("links", plan.number(block), links)
    plan.store.save("parts", plan.number(block), [parts.totals[is_root], parts.firsts[is_root]])
