"""Growing one block, and passing on what it leaves to the blocks that come after it.

A block's window, its core with the halo, is cut into zones that the same blocks reach. Each zone
passes from one of them to the next in the order of their colours, and at last to the surveys of
the blocks whose cores, with their margins, hold some of it. So each saved array has one writer and
one reader. Boxes here count the cells that segments grow on, which may be the pixels.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from .._grid.boxes import Box, corner_of, overlap, relative, shape_of, widened
from .._grid.tiles import Grid, Place, Tiling, colour
from .._image.features import Features
from .._methods.growth import Growth, pixel_blocks
from .._methods.refining import owner_totals
from .._util.workers import Workers
from .store import Store
from .volume import Converter


@dataclass(frozen=True)
class Plan:
    """All that a task needs to know."""

    converter: Converter
    growth: Growth
    store: Store
    blank: frozenset[Place] = frozenset()  # Masked as far as their windows reach: never run.

    @property
    def tiling(self) -> Tiling:
        return self.growth.tiling

    @property
    def blocks(self) -> Grid:
        """In pixels."""
        return pixel_blocks(self.growth)

    def window(self, block: Place) -> Box:
        """The cells that a block's segments can grow on."""
        return widened(self.tiling.blocks.box(block), self.tiling.halos, self.tiling.blocks.shape)

    def around(self, block: Place) -> list[Place]:
        return [other for other in self.tiling.blocks.around(block) if other not in self.blank]

    def surveyed(self, block: Place) -> Box:
        """The cells on which the owners of a block's pixels depend."""
        blocks = self.tiling.blocks
        return widened(blocks.box(block), self.growth.coarsening.margins, blocks.shape)

    def number(self, block: Place) -> int:
        return int(self.tiling.blocks.number(block))


class _Zone(NamedTuple):
    box: Box
    growers: list[Place]  # In turn.


def _zones(plan: Plan, block: Place) -> Iterator[_Zone]:
    tiling, blocks = plan.tiling, plan.tiling.blocks
    axes = []
    for place, side, halo, length in zip(
        block, blocks.sides, tiling.halos, blocks.shape, strict=True
    ):
        faces = [face for face in (place * side, (place + 1) * side) if 0 < face < length]
        cuts = {min(face + shift, length) for face in faces for shift in (-halo, 0, halo)}
        cuts |= {place * side, min((place + 1) * side, length)}
        spans = []
        for start, stop in pairwise(sorted(cuts)):
            first, last = max(start - halo, 0) // side, (min(stop + halo, length) - 1) // side
            spans.append((slice(start, stop), range(first, last + 1)))
        axes.append(spans)
    for zone in product(*axes):
        box, reached_by = zip(*zone, strict=True)
        yield _Zone(
            box, sorted((b for b in product(*reached_by) if b not in plan.blank), key=colour)
        )


def _cells(plan: Plan, window: Box, workers: Workers) -> Features:
    coarsening = plan.growth.coarsening
    outer = widened(window, (0, *[coarsening.sharpens] * 3), coarsening.lattice.shape)
    cells = coarsening.cells(plan.converter.features(coarsening.pixels_of(outer), workers), workers)
    return cells if outer == window else cells.boxes_as_frames([relative(window, corner_of(outer))])


def is_blank(plan: Plan, block: Place) -> bool:
    return plan.converter.reader.hides(plan.growth.coarsening.pixels_of(plan.window(block)))


def grow_block(plan: Plan, threads: int, block: Place) -> None:
    """It also adds up, per owner, the cells that no later block can take."""
    tiling, workers, number = plan.tiling, Workers(threads), plan.number(block)
    window = plan.window(block)
    corner, features = corner_of(window), _cells(plan, window, workers)
    state, grow = plan.growth.start(features, corner)
    views = [features.lattice.view(array) for array in state]

    arriving: dict[str, list[np.ndarray]] = defaultdict(list)
    leaving: dict[str, list[np.ndarray]] = defaultdict(list)
    settled = []
    for box, growers in _zones(plan, block):
        parts = [view[relative(box, corner)] for view in views]
        turn = growers.index(block)
        if turn > 0:
            arriving[f"{plan.number(growers[turn - 1])}/grow-{number}"] += parts
        if turn + 1 < len(growers):
            leaving[f"{number}/grow-{plan.number(growers[turn + 1])}"] += parts
            continue
        settled.append(relative(box, corner))
        for reader in growers:
            if all(shape_of(shared := overlap(box, plan.surveyed(reader)))):
                name = f"{number}/survey-{plan.number(reader)}"
                leaving[name].append(views[0][relative(shared, corner)])

    _receive(plan.store, arriving, workers)
    tiling.run(grow, workers, block)
    sums = []
    if plan.growth.coarsening.factors:
        totals = owner_totals(features, state[0], settled)
        sums = [rows := np.flatnonzero(totals[:, 0]), totals[rows]]
    del grow, features
    workers.map(lambda name: plan.store.save("zones", name, leaving[name]), list(leaving))
    plan.store.save("grown", number, sums)


def collect_owners(plan: Plan, block: Place, owners: np.ndarray) -> None:
    """Fill in the cells that `Plan.surveyed` names, once all blocks have grown."""
    wanted = plan.surveyed(block)
    arriving: dict[str, list[np.ndarray]] = defaultdict(list)
    for box, growers in _zones(plan, block):
        if all(shape_of(shared := overlap(box, wanted))):
            name = f"{plan.number(growers[-1])}/survey-{plan.number(block)}"
            arriving[name].append(owners[relative(shared, corner_of(wanted))])
    _receive(plan.store, arriving, Workers(1))


def _receive(store: Store, arriving: dict[str, list[np.ndarray]], workers: Workers) -> None:
    def fill(name: str) -> None:
        for part, values in zip(arriving[name], store.each("zones", name), strict=True):
            part[...] = values

    workers.map(fill, list(arriving))
