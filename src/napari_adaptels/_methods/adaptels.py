"""Adaptels at one threshold, tile by tile."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .._grid.boxes import relative
from .._grid.lattice import Lattice, bounds
from .._grid.tiles import Tile, Tiling
from .._image.features import Features
from .._kernels.adaptels import TO_LEVEL, UNLABELLED, Canvas, Rules, grow_tile
from .._kernels.pixels import UNIT, colours
from .._kernels.visits import MAX_REACH, pack_steps
from .._settings import Settings
from .._util.checks import check_choice
from .coarsening import Coarsening, Facts
from .pieces import Repair
from .thresholds import coarsening_for, threshold_on_cells

FINEST_THRESHOLD = 0.5 / UNIT
_CRUMB = 10  # Pixels. Steep, blurred edges crumble into smaller segments.
_COARSER_QUEUE = (0, 2, 3)  # By halvings, in bits: paths of fewer steps need fewer levels.
_LOOK_AHEAD = 1  # An adaptel looks this many pixels past its own.


def plan_adaptels(
    facts: Facts, threshold: float, settings: Settings, nudge: float = 1.0
) -> AdaptelGrowth:
    """Of the settings, only the connectivity, the energy, the model and `coarsen` count.

    `nudge` is a factor on the T for cells.
    """
    lattice = facts.layout.lattice
    if settings.connectivity is not None:
        most = min(len(facts.layout.shape), 3)
        check_choice("connectivity", settings.connectivity, range(1, most + 1))
    # Past these, features cannot tell thresholds apart, and float32 would overflow.
    threshold = min(max(threshold, FINEST_THRESHOLD), 1e12)
    crossing = threshold  # About what a path across an adaptel costs.
    if settings.energy == "region":
        crossing = min(threshold, 4 * threshold ** (1 / lattice.ndim))
    coarsening = coarsening_for(facts, threshold, settings)
    on_cells = nudge * threshold_on_cells(facts, coarsening, threshold, settings)
    reach = _reach(coarsening, crossing)
    halos = [math.floor(reach / size) + _LOOK_AHEAD for size in coarsening.lattice.spacing]
    # An open adaptel paid under T / reach per step, and would have crossed a neighbour this alike.
    tolerance = 0.5 * crossing * UNIT / min(reach * coarsening.scale, MAX_REACH)
    crumb = min(threshold, _CRUMB) if settings.energy == "path" else 0.0
    repair = Repair(threshold * UNIT, tolerance, crumb)
    tiling = coarsening.tiling(halos, halos)
    # A cell that differs by less than T is mostly a slope. In a photograph it is a detail.
    widest = on_cells if facts.rgb else threshold
    return AdaptelGrowth(coarsening, tiling, repair, on_cells, widest, reach, settings)


def _reach(coarsening: Coarsening, threshold: float) -> int:
    """How many cells adaptels may grow: enough that T stops all but those in flat areas."""
    lattice = coarsening.lattice
    wanted = min(threshold / 2, 128) if lattice.ndim == 3 else min(1.25 * threshold, 1020)
    cells = max(wanted**lattice.ndim, coarsening.tile_pixels) / math.prod(coarsening.cell)
    if cells >= math.prod(lattice.shape[1:]):
        return MAX_REACH
    return min(max(round(lattice.cube_side(cells) / 2) - _LOOK_AHEAD, 2), MAX_REACH)


@dataclass(frozen=True)
class AdaptelGrowth:
    coarsening: Coarsening
    tiling: Tiling
    repair: Repair
    threshold: float  # These three are for cells.
    widest: float
    reach: int
    settings: Settings

    def start(
        self, features: Features, corner: tuple[int, ...]
    ) -> tuple[list[np.ndarray], Callable[[Tile], None]]:
        lattice = features.lattice
        spans = zip(self.tiling.halos, lattice.shape, strict=True)
        ball_pixels = math.prod(min(2 * halo + 1, length) for halo, length in spans)
        rules, pixels = self._rules(lattice), colours(features.values)
        canvas = Canvas(
            np.zeros(lattice.cells, np.uint32),
            features.flat(UNLABELLED, np.uint8),
            features.flat(1, np.uint8),
        )

        def grow(tile: Tile) -> None:
            box = relative(tile.box, corner)
            grow_tile(
                pixels,
                canvas,
                rules,
                lattice.geometry(box[0].start),
                bounds(box),
                lattice.rows(box).ravel(),
                ball_pixels,
                tile.first_owner,
                tile.owner_step,
                self.settings.energy == "region" or None,
            )

        return [canvas.owners, canvas.costs], grow

    def _rules(self, lattice: Lattice) -> Rules:
        connectivity = self.settings.connectivity or (2 if lattice.ndim == 2 else 1)
        return Rules(
            *_steps(lattice, connectivity, self.reach),
            (True,) if self.settings.model == "gaussian" else (),
            self.threshold,
            float(self.reach),
            self.widest,
            TO_LEVEL + _COARSER_QUEUE[min(len(self.coarsening.factors), 2)],
        )


@lru_cache(maxsize=32)
def _steps(
    lattice: Lattice, connectivity: int, reach: int
) -> tuple[tuple[int, ...], np.ndarray, tuple[bool, ...]]:
    """The first three of the `Rules`."""
    offsets, moves = lattice.steps(connectivity)
    # A diagonal costs as much as its longest side: its true length segments no better.
    lengths = moves.max(axis=1).astype(np.float32)
    packed = pack_steps(offsets, np.linalg.norm(moves, axis=1).tolist(), reach)
    return packed, lengths, (True,) if lengths.max() > 1 else ()
