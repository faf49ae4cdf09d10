"""SNIC from a grid of seeds, tile by tile, or from given seeds."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from .._grid.boxes import Box, corner_of, relative, widened
from .._grid.lattice import Lattice, bounds
from .._grid.tiles import Tile, Tiling
from .._image.features import Features
from .._image.sizes import default_segment_pixels
from .._kernels.pixels import UNIT, colours
from .._kernels.repair import FIRST_OWNER, STRAY
from .._kernels.snic import UNREACHED, cluster, grid_seeds
from .._settings import Settings
from .._util.checks import check_numbers
from .._util.workers import Workers
from .coarsening import Coarsening, Facts
from .growth import grow_in_memory
from .pieces import Repair, Segments, find_segments

# In grid steps, by ndim. It holds a ring of seeds, so few segments of the core get further.
# In 3D a wider one would push the tile out of the cache.
_HALO = {2: 1.5, 3: 1.1}
_LEAST_STEPS = (8, 12)  # In pixels, for a first halving and for a second.
_SHARPEST = 14  # A busy loss past this means hard edges or thin lines, which halving would lose.
_MOST_OVERHANG = 0.03  # Seeds in masked pixels of a cell would add as many segments.
_DENSE = 2.5  # A mean loss past this means structure all over, as in tissue.


def snic_on_grid(features: Features, settings: Settings, workers: Workers) -> Segments:
    growth = plan_snic(Facts.of(features, settings, workers), settings, workers)
    return grow_in_memory(features, growth, workers)


def plan_snic(facts: Facts, settings: Settings, workers: Workers) -> SnicGrowth:
    """SNIC from the regular grid that is nearest to the count or the size asked for."""
    lattice, valid_pixels = facts.layout.lattice, facts.pixels
    shape = lattice.shape[1:]
    size = settings.segment_size or default_segment_pixels(lattice.ndim)
    count = settings.n_segments or max(round(valid_pixels / size), 1)
    segment_pixels = max(valid_pixels / count, 1) if valid_pixels else size
    step = lattice.cube_side(segment_pixels)
    counts = _grid_counts(lattice, step, math.prod(shape) / segment_pixels)
    lines = [((np.arange(k) + 0.5) * n / k).astype(int) for n, k in zip(shape, counts, strict=True)]
    coarsening = _coarsening(facts, step, lines, settings)
    lattice, shape = coarsening.lattice, coarsening.lattice.shape[1:]
    halos = [math.ceil(_HALO[lattice.ndim] * n / k) for n, k in zip(shape, counts, strict=True)]
    side = lattice.cube_side(coarsening.tile_pixels / math.prod(coarsening.cell))
    # Seeds in the halo grow too, only to hold the core's own back. Large tiles keep that cheap.
    sides = [max(4 * h, int(side / size)) for h, size in zip(halos, lattice.spacing, strict=True)]
    lines = [line // pixels for line, pixels in zip(lines, coarsening.cell[1:], strict=True)]
    weight = settings.compactness / step * coarsening.scale
    return SnicGrowth(coarsening, coarsening.tiling(halos, sides), lines, weight)


def _unasked_levels(facts: Facts, step: float, compactness: float) -> int:
    levels = 0
    for halving, least in zip(facts.halvings, _LEAST_STEPS, strict=False):
        # Where distance alone draws the boundaries, cells would make the grid uneven.
        is_geometric = 2 * halving.mean_loss <= 2**levels * compactness / step
        is_too_fine = halving.busy_loss >= _SHARPEST or halving.overhang > _MOST_OVERHANG
        if step < least or is_too_fine or is_geometric:
            break
        levels += 1
    if levels == 2 and not Coarsening.of(facts, 2).has_thick_slices and not facts.is_textured:
        return 1 if facts.halvings[1].mean_loss > _DENSE else 2
    return levels


def _coarsening(
    facts: Facts, step: float, lines: list[np.ndarray], settings: Settings
) -> Coarsening:
    levels = settings.coarsen
    if levels is None:
        levels = _unasked_levels(facts, step, settings.compactness)
    for fewer in range(min(levels, len(facts.halvings)), 0, -1):
        coarsening = Coarsening.of(facts, fewer)
        sizes = zip(lines, coarsening.cell[1:], strict=True)
        anchors = tuple(tuple((line // pixels).tolist()) for line, pixels in sizes)
        if all(len(set(cells)) == len(cells) for cells in anchors):  # Each seed has its own cell.
            # Compactness holds boundaries straight as they are refined, too.
            smoothness = min(settings.compactness, 1e9) / step / 4
            smoothness += coarsening.smoothness * (1 if coarsening.has_thick_slices else 0.5)
            return replace(coarsening, smoothness=smoothness, anchors=anchors)
    return Coarsening.of(facts, 0)


@dataclass(frozen=True)
class SnicGrowth:
    coarsening: Coarsening
    tiling: Tiling
    lines: list[np.ndarray]  # Where the seeds lie along z, y and x.
    spatial_weight: float

    @property
    def repair(self) -> Repair:
        return Repair()

    def start(
        self, features: Features, corner: tuple[int, ...]
    ) -> tuple[list[np.ndarray], Callable[[Tile], None]]:
        owners = features.flat(STRAY, np.uint32)

        def grow(tile: Tile) -> None:
            window = widened(tile.box, self.tiling.halos, self.tiling.tiles.shape)
            seeds, numbers = grid_seeds(tuple(self.lines), bounds(window), bounds(tile.box))
            new_owners = np.where(numbers >= 0, tile.first_owner + tile.owner_step * numbers, STRAY)
            box = relative(window, corner)
            _cluster_box(features, owners, box, seeds - corner[1:], new_owners, self.spatial_weight)

        return [owners], grow


def snic_from_seeds(
    features: Features, seeds: ArrayLike, compactness: float, workers: Workers
) -> Segments:
    """Seeds may be any distance apart, so each frame is one tile. Labels follow their order."""
    lattice = features.lattice
    places = _check_seeds(seeds, features)
    step = lattice.cube_side(max(features.valid_pixels / len(places), 1))
    owners = features.flat(STRAY, np.uint32)

    def grow(frame: int) -> None:
        numbers = np.flatnonzero(places[:, 0] == frame)
        box = (slice(frame, frame + 1), *(slice(0, length) for length in lattice.shape[1:]))
        new_owners = FIRST_OWNER + 2 * numbers
        _cluster_box(features, owners, box, places[numbers, 1:], new_owners, compactness / step)

    workers.during(0, 0.8).map(grow, np.unique(places[:, 0]).tolist())
    features = replace(features, fill=None, specks=None)  # They would be labels without a seed.
    segments = find_segments(features, lattice.view(owners), workers.during(0.8, 1), Repair())
    rank = np.zeros(segments.count + 1, np.int64)
    rank[segments.piece_labels] = segments.piece_owners
    rank[rank == STRAY] = rank.max() + 1  # Islands without a seed come last.
    return segments.relabelled(rank.argsort(stable=True).argsort().astype(np.uint32))


def _grid_counts(lattice: Lattice, step: float, wanted: float) -> tuple[int, ...]:
    """Seeds per axis: each rounded up or down, for the total nearest to `wanted`."""
    choices = [
        sorted({min(max(rounded(n * size / step), 1), n) for rounded in (math.floor, math.ceil)})
        for n, size in zip(lattice.shape[1:], lattice.spacing, strict=True)
    ]
    return min(product(*choices), key=lambda counts: abs(math.prod(counts) - wanted))


def _cluster_box(
    features: Features,
    owners: np.ndarray,
    box: Box,
    seeds: np.ndarray,
    new_owners: np.ndarray,
    spatial_weight: float,
) -> None:
    """Run SNIC on the pixels of a box that have no owner yet."""
    window = features.boxes_as_frames([box])
    lattice, target = window.lattice, features.lattice.view(owners)[box]
    free = target == STRAY
    best = np.zeros(lattice.cells, np.uint16)
    np.multiply(free, np.uint16(UNREACHED), out=lattice.view(best))
    starts = lattice.origin + (seeds - corner_of(box)[1:]) @ lattice.strides[1:]
    usable = best[starts] == UNREACHED
    weights = tuple(size * min(spatial_weight, 1e9) * UNIT for size in lattice.spacing)
    geometry = lattice.geometry(0)._replace(spacing=weights)
    steps = lattice.face_steps
    found = cluster(colours(window.values), geometry, steps, best, starts[usable])
    by_number = np.append(STRAY, new_owners[usable]).astype(np.uint32)
    np.copyto(target, by_number.take(lattice.view(found)), where=free)


def _check_seeds(seeds: ArrayLike, features: Features) -> np.ndarray:
    """(n, 4) places on the lattice, without repeats, in the order given."""
    shape = features.layout.shape
    points = np.rint(check_numbers("seeds", seeds))
    if points.ndim != 2 or points.shape[1] != len(shape) or len(points) == 0:
        raise ValueError(
            f"seeds must be an (n, {len(shape)}) array of pixel indices with n ≥ 1, "
            f"not of shape {points.shape}."
        )
    outside = ((points < 0) | (points >= shape)).any(axis=1)
    if outside.any():
        raise ValueError(
            f"seeds must lie in the image, of shape {shape}, but {points[outside][0]} does not."
        )
    flat = np.ravel_multi_index(tuple(points.astype(int).T), shape)
    flat = flat[np.sort(np.unique(flat, return_index=True)[1])]
    return np.stack(np.unravel_index(flat, features.lattice.shape), axis=1)
