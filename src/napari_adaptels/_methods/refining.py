"""From the owners that grew on a halved image to those of its pixels, level by level."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from .._grid.boxes import Box, shape_of, whole
from .._grid.lattice import Lattice, row_span
from .._image.features import Features
from .._kernels.pieces import MASKED
from .._kernels.pixels import BLANK, UNIT, Extent, colours
from .._kernels.refine import VOTERS_AT_ONCE, Cells, Stencil, add_totals, refine, spread_means
from .._kernels.repair import FIRST_OWNER
from .._util.workers import Workers
from .coarsening import Coarsening

_ALL_VOTES = 8  # What a pixel's neighbours weigh together, in 3D as in 2D.


def owner_totals(
    features: Features, owners: np.ndarray, boxes: Sequence[Box] | None = None
) -> np.ndarray:
    """Per owner // 2: its cells in the boxes, or in all, and their sum in each channel."""
    lattice, pixels = features.lattice, colours(features.values)
    totals = np.zeros((int(owners.max()) // 2 + 1, 1 + features.values.shape[1]), np.int64)
    for box in [whole(lattice.shape)] if boxes is None else boxes:
        add_totals(owners, pixels, lattice.rows(box).ravel(), shape_of(box)[3], totals)
    return totals


class _Anchors(NamedTuple):
    """A grid of pixels whose owners are settled."""

    lines: list[np.ndarray]  # Along z, y and x.
    owners: np.ndarray  # Per frame, and line along each.

    def apply(self, box: Box, owners: np.ndarray) -> None:
        z, y, x = self.lines
        deep, high = (
            slice(*line.searchsorted((p.start, p.stop))) for line, p in ((z, box[1]), (y, box[2]))
        )
        at = slice(None), z[deep, None, None] - box[1].start, y[high, None] - box[2].start, x
        owners[at] = self.owners[box[0], deep, high] * (owners[at] != MASKED)


@dataclass(frozen=True)
class Refined:
    """The owners of an image's pixels, chosen when a box of whole rows is asked for."""

    features: Features
    cells: Cells
    stencil: Stencil
    limit: float = np.inf
    anchors: _Anchors | None = None

    def __getitem__(self, box: Box) -> np.ndarray:
        owners = np.empty(shape_of(box), np.uint32)
        strides = [stride // owners.itemsize for stride in owners.strides[:3]]
        origin = -sum(part.start * stride for part, stride in zip(box, strides, strict=False))
        self.write(box, owners.reshape(-1), Extent(origin, *strides, *owners.shape[1:]))
        if self.anchors is not None:
            self.anchors.apply(box, owners)
        return owners

    def write(self, box: Box, out: np.ndarray, target: Extent) -> None:
        pixels, fine = colours(self.features.values), self.features.lattice.extent
        refine(pixels, fine, self.cells, self.stencil, self.limit, row_span(box), out, target)


def refine_owners(
    features: Features,
    owners: np.ndarray,
    totals: np.ndarray,
    coarsening: Coarsening,
    corner: tuple[int, ...],
    workers: Workers,
) -> Refined:
    """For the part of an image from the cell at `corner` on.

    `owners` are those of its cells, and `totals` theirs in the whole image.
    """
    levels = coarsening.levels(features, workers)
    weights = np.array(coarsening.weights or [1] * features.values.shape[1], np.float32)
    sums, sizes = totals[:, 1:].T, np.maximum(totals[:, 0], 1)
    means = np.rint(sums / sizes / weights[:, None]).astype(np.int16, order="C")
    means[:, : FIRST_OWNER // 2] = BLANK  # What no seed reached has no colour, and gives way.
    lattice = levels[-1].lattice
    anchors = _anchors(lattice.view(owners), coarsening, corner) if coarsening.anchors else None
    steps = [(level, f, f) for level, f in zip(levels, coarsening.factors, strict=False)]
    steps += [(levels[-1], (1, 1, 1), coarsening.factors[-1])] * coarsening.rounds

    source: np.ndarray | Refined = owners
    for level, factors, moving in reversed(steps):
        cells = _cells(lattice, source, means, weights, workers)
        if lattice.ndim == 2:  # A thin part of a volume, with no walls above and below.
            moving = (1, *moving[1:])
        stencil = _stencil(lattice.strides, factors, moving)
        votes = stencil.votes * np.float32(coarsening.smoothness * UNIT)
        source, lattice = Refined(level, cells, stencil._replace(votes=votes)), level.lattice
    assert isinstance(source, Refined)
    return replace(source, limit=coarsening.spot_limit * UNIT, anchors=anchors)


def _anchors(owners: np.ndarray, coarsening: Coarsening, corner: tuple[int, ...]) -> _Anchors:
    lines = [
        np.subtract(line, start) for line, start in zip(coarsening.anchors, corner[1:], strict=True)
    ]
    z, y, x = (
        line[(line >= 0) & (line < n)] for line, n in zip(lines, owners.shape[1:], strict=True)
    )
    pixels = [line * size for line, size in zip((z, y, x), coarsening.cell[1:], strict=True)]
    return _Anchors(pixels, owners[:, z[:, None, None], y[:, None], x])


def _cells(
    lattice: Lattice,
    source: np.ndarray | Refined,
    table: np.ndarray,
    weights: np.ndarray,
    workers: Workers,
) -> Cells:
    owners = np.zeros(lattice.cells, np.uint32) if isinstance(source, Refined) else source
    cells = Cells(owners, np.empty((len(table), lattice.cells), np.int16), weights, lattice.extent)

    def fill(box: Box) -> None:
        if isinstance(source, Refined):
            source.write(box, owners, lattice.extent)
        spread_means(table, lattice.rows(box).ravel(), cells)

    workers.map(fill, lattice.boxes[1])
    return cells


@lru_cache(maxsize=32)
def _stencil(
    strides: tuple[int, ...], factors: tuple[int, ...], moving: tuple[int, ...]
) -> Stencil:
    """Neighbours lie across faces and edges, along the axes for which `moving` is 2."""
    steps = product(*((-1, 0, 1) if each == 2 else (0,) for each in moving))
    moves = sorted((move for move in steps if np.count_nonzero(move) <= 2), key=np.count_nonzero)
    offsets, votes = [], []
    for place in product(*map(range, factors)):
        met = (np.add(place, moves) // factors @ strides[1:]).tolist()
        candidates = len(set(met[: 1 + 2 * moving.count(2)]))
        counts = Counter(met)
        counts[0] -= 1  # The pixel itself.
        spare = [0] * (-len(counts) % VOTERS_AT_ONCE)
        offsets.append([*counts, *spare])
        votes.append([*counts.values(), *spare])
    share = _ALL_VOTES / max(len(moves) - 1, 1)
    return Stencil(
        factors, np.array(offsets), np.float32(share) * np.array(votes, "f4"), candidates
    )
