"""What a method must tell for its tiles to be grown, in memory or block by block."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from .._grid.tiles import Grid, Tile, Tiling
from .._image.features import Features
from .._util.workers import Workers
from .coarsening import Coarsening
from .pieces import Owners, Repair, Segments, find_segments
from .refining import owner_totals, refine_owners


class Growth(Protocol):
    """A plan for one image. It holds no pixels, so it can be sent to other machines."""

    @property
    def coarsening(self) -> Coarsening: ...

    @property
    def tiling(self) -> Tiling:
        """Of the coarsening's lattice."""
        ...

    @property
    def repair(self) -> Repair: ...

    def start(
        self, features: Features, corner: tuple[int, ...]
    ) -> tuple[list[np.ndarray], Callable[[Tile], None]]:
        """For the part of the halved image from `corner` on: its state, and how to grow a tile.

        The state is all that one tile leaves to the next, as flat arrays with the owners first.
        """
        ...


def pixel_blocks(growth: Growth) -> Grid:
    """The tiling's blocks, in pixels."""
    sides = zip(growth.tiling.blocks.sides, growth.coarsening.cell, strict=True)
    return Grid(growth.coarsening.fine.shape, tuple(side * size for side, size in sides))


def grow_in_memory(features: Features, growth: Growth, workers: Workers) -> Segments:
    coarsening = growth.coarsening
    cells, grown = coarsening.cells(features, workers.during(0, 0)), 0.8 / coarsening.scale
    (flat, *rest), grow = growth.start(cells, (0, 0, 0, 0))
    growth.tiling.run(grow, workers.during(0, grown))
    del rest, grow  # Only the owners are needed from here on.
    owners: Owners = cells.lattice.view(flat)
    if coarsening.factors:
        totals, still = owner_totals(cells, flat), workers.during(grown, grown)
        owners = refine_owners(features, flat, totals, coarsening, (0, 0, 0, 0), still)
    del cells, flat
    return find_segments(
        features, owners, workers.during(grown, 1), growth.repair, pixel_blocks(growth)
    )
