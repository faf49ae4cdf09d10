"""Adaptel growth in one tile (Achanta, Márquez-Neila, Fua and Süsstrunk, 2018).

`grow_tile` is the paper's Algorithm 1, which picks the seeds. `_grow_by_path` and
`_grow_by_region` are two readings of its Algorithm 2, which grows one adaptel.
"""

from typing import NamedTuple

import numpy as np

from .buckets import Buckets, new_buckets, push, take_level
from .jit import inline, kernel
from .pixels import UNIT, Colours, Geometry, channels, colour, is_inside, locate
from .visits import (
    cost_of,
    is_as_long,
    packed_length,
    pixel_of,
    settled,
    step_of,
    take_step,
    with_length,
)

# What its owner paid for a pixel fits a byte. Walls cost 0, so they are never seeds.
UNLABELLED = 255
_QUEUED_AS_SEED = 254
_DEAREST = 253
OPEN = 1  # This bit of an owner says that the adaptel was stopped by its reach, not by T.

# Path costs are whole numbers, scaled so that T is _LIMIT. They stop just short of 2 T.
_LIMIT = 8192
TO_LEVEL = 7  # At full size, the queue tells 64 levels apart below T,
_TO_BYTE = 6  # and the canvas 128.
_HIGHEST_COST = _DEAREST << _TO_BYTE

# Under a half, as paths find the cheaper pixels. This makes adaptels on noise as deep as wide.
_GAP_SHARE = np.float32(0.35)


class Canvas(NamedTuple):
    """The state of the whole image, which tiles share."""

    owners: np.ndarray  # uint32
    costs: np.ndarray  # uint8
    unvisited: np.ndarray  # uint8: 0 on walls, and where the growing adaptel has looked.


class Rules(NamedTuple):
    steps: tuple[int, ...]  # From `pack_steps`.
    step_lengths: np.ndarray  # float32
    # Switches, as tuples of length 0 or 1: known when compiling, they cost the usual case nothing.
    anisotropic: tuple[bool, ...]
    gaussian: tuple[bool, ...]
    threshold: float
    reach: float  # No pixel is further than this from its seed.
    widest: float  # Nor does one differ from the mean by this much. At full size, it is T.
    to_level: int  # The bits of a cost that the queue ignores.


class _Adaptel(NamedTuple):
    visits: np.ndarray  # Of every pixel looked at, in order. The seed is in slot 1.
    queue: Buckets  # Of slots in `visits`.
    sums: np.ndarray
    mean: np.ndarray


@inline
def _level(rules: Rules, cost: int) -> int:
    return cost >> rules.to_level


@inline
def _cost_byte(cost: int) -> int:
    return cost >> _TO_BYTE


@inline
def _visit_around(visit: int, adaptel: _Adaptel, canvas: Canvas, rules: Rules, end: int) -> int:
    """Append the unvisited neighbours to the visits, from slot `end`. Returns the new end."""
    for step in rules.steps:
        neighbour = take_step(visit, step)
        # Every neighbour is written, but the end moves past new ones only. An `if` here would be
        # mispredicted half of the time. Unsigned indices spare Numba's test for negative ones.
        adaptel.visits[np.uint64(end)] = neighbour
        end += canvas.unvisited[pixel_of(neighbour)]
        canvas.unvisited[pixel_of(neighbour)] = 0
    return end


@inline
def _visit_wave(level: int, adaptel: _Adaptel, canvas: Canvas, rules: Rules, end: int) -> int:
    """Empty a level of the queue, and visit around each of its pixels, the newest first."""
    slot = take_level(adaptel.queue, level)
    while slot:
        end = _visit_around(adaptel.visits[slot], adaptel, canvas, rules, end)
        slot = adaptel.queue.links[slot]
    return end


@inline
def _refresh_mean(adaptel: _Adaptel, colours: Colours, size: int) -> None:
    share = 1.0 / size
    for channel in range(channels(colours)):
        adaptel.mean[channel] = np.rint(adaptel.sums[channel] * share)


@inline
def _colour_distance(adaptel: _Adaptel, colours: Colours, rules: Rules, pixel: int) -> np.float32:
    """Minus the log-likelihood of a pixel under the adaptel's model, at the paper's σ = 1."""
    squares = 0
    for channel in range(channels(colours)):
        difference = colour(colours, pixel, channel) - adaptel.mean[channel]
        squares += difference * difference
    if len(rules.gaussian):
        return np.float32(squares) * np.float32(0.5 / UNIT)
    return np.sqrt(np.float32(squares))


@inline
def _gap_cost(rules: Rules, visit: int, distance: np.float32, spread: np.float32) -> np.float32:
    """The cost of the pixels that a long step skips, as between two thick slices.

    The adaptel's usual distance counts too, or noise would offer free tunnels along z.
    """
    skipped = rules.step_lengths[step_of(visit)] - np.float32(1)
    return skipped * (distance + spread) * _GAP_SHARE


@inline
def _claim(adaptel: _Adaptel, colours: Colours, canvas: Canvas, pixel: int, owner: int) -> None:
    canvas.owners[pixel] = owner
    for channel in range(channels(colours)):
        adaptel.sums[channel] += colour(colours, pixel, channel)


@inline
def _out_of_reach(geometry: Geometry, seed: int, pixel: int, reach: float) -> bool:
    start, end = locate(geometry, seed), locate(geometry, pixel)
    squares = 0.0
    for axis in range(3):
        squares += ((end[axis] - start[axis]) * geometry.spacing[axis]) ** 2
    return squares > reach * reach


@inline
def _grow_by_path(
    adaptel: _Adaptel, owner: int, colours: Colours, canvas: Canvas, rules: Rules, where: Geometry
) -> tuple[int, bool]:
    """T bounds the cost of the path from the seed. Returns the end of the visits, and if open.

    The paper takes the one cheapest candidate at a time. This takes all at the cheapest level of
    the queue as a wave, and updates the mean between waves; `buckets` says why that is faster.
    A pixel is tried once, by the first path that reaches it.
    """
    visits, queue = adaptel.visits, adaptel.queue
    seed, end, size, is_open = visits[1], 2, 1, False
    limit = np.float32(rules.threshold * UNIT)  # T as a colour distance.
    to_cost = np.float32(_LIMIT) / limit
    reach, widest = packed_length(rules.reach), np.float32(rules.widest * UNIT)
    total_distance, tried = np.float32(0), 0
    levels = _level(rules, _LIMIT)
    push(queue, 0, 1)  # The seed, at no cost.
    for level in range(levels):
        while queue.heads[level]:  # Cheap steps lead back into the same level.
            _refresh_mean(adaptel, colours, size)
            spread = total_distance / np.float32(max(tried, 1))
            start, end = end, _visit_wave(level, adaptel, canvas, rules, end)
            for slot in range(start, end):
                visit = visits[np.uint64(slot)]
                pixel = pixel_of(visit)
                # No shorter path can be out of reach, which spares most pixels the exact test.
                if is_as_long(visit, reach):
                    visit = with_length(visit, reach)  # Or a winding path would overflow.
                    if _out_of_reach(where, seed, pixel, rules.reach):
                        is_open = True
                        continue

                # The path pays for any gap that it jumps, and then for the pixel.
                distance = _colour_distance(adaptel, colours, rules, pixel)
                cost = cost_of(visit)
                if len(rules.anisotropic):
                    cost += int(min(_gap_cost(rules, visit, distance, spread), limit) * to_cost)
                    if cost >= _LIMIT:
                        continue
                    total_distance += distance
                    tried += 1
                cost = min(cost + int(distance * to_cost + np.float32(0.5)), _HIGHEST_COST)

                # Adaptels compete: a pixel goes to the one that reaches it most cheaply.
                if _cost_byte(cost) < canvas.costs[pixel] and distance < widest:
                    canvas.costs[pixel] = _cost_byte(cost)
                    _claim(adaptel, colours, canvas, pixel, owner)
                    size += 1
                    visits[np.uint64(slot)] = settled(visit, cost)
                    push(queue, _level(rules, cost), slot)
    # Pixels that cost T or more belong to the adaptel but grow no further: seeds lie behind them.
    for level in range(levels, 2 * levels):
        end = _visit_wave(level, adaptel, canvas, rules, end)
    return end, is_open


@inline
def _distance_byte(distance: np.float32) -> int:
    """A square root keeps small distances apart and still spans the range of colours."""
    return min(int(np.sqrt(distance * 8)), _DEAREST)


@inline
def _grow_by_region(
    adaptel: _Adaptel, owner: int, colours: Colours, canvas: Canvas, rules: Rules, where: Geometry
) -> tuple[int, bool]:
    """T bounds the sum of all pixels' distances to the mean: the paper's Algorithm 2."""
    visits, queue = adaptel.visits, adaptel.queue
    seed, size, is_open = visits[1], 1, False
    budget = rules.threshold * UNIT
    _refresh_mean(adaptel, colours, size)
    queued, end, level = 2, _visit_around(seed, adaptel, canvas, rules, 2), UNLABELLED
    while True:
        for slot in range(queued, end):
            distance = _colour_distance(adaptel, colours, rules, pixel_of(visits[slot]))
            rank = _distance_byte(distance * rules.step_lengths[step_of(visits[slot])])
            push(queue, rank, slot)
            level = min(level, rank)
        queued = end
        while level < UNLABELLED and queue.heads[level] == 0:
            level += 1
        if level == UNLABELLED:
            return end, is_open
        slot = queue.heads[level]
        queue.heads[level] = queue.links[slot]
        pixel = pixel_of(visits[slot])
        distance = _colour_distance(adaptel, colours, rules, pixel)
        if distance >= budget or _distance_byte(distance) >= canvas.costs[pixel]:
            continue
        if _out_of_reach(where, seed, pixel, rules.reach):
            is_open = True
            continue
        budget -= float(distance)
        canvas.costs[pixel] = _distance_byte(distance)
        _claim(adaptel, colours, canvas, pixel, owner)
        size += 1
        _refresh_mean(adaptel, colours, size)
        end = _visit_around(pixel, adaptel, canvas, rules, end)


@inline
def _first_unlabelled(
    canvas: Canvas, rows: np.ndarray, width: int, row: int, x: int
) -> tuple[int, int]:
    """Scan the core on from (row, x); the row is `rows.size` when nothing is left."""
    while row < rows.size:
        for column in range(x, width):
            if canvas.costs[np.uint64(rows[row] + column)] >= _QUEUED_AS_SEED:
                return row, column
        row, x = row + 1, 0
    return row, x


@inline
def _preload(colours: Colours, canvas: Canvas, rows: np.ndarray, width: int) -> int:
    """Read the core in order. The cache then fills far faster than growth would fill it."""
    total = 0
    for row in rows:
        for pixel in range(row, row + width, 8):
            total += canvas.owners[pixel] + colour(colours, pixel, 0)
            total += canvas.costs[pixel] + canvas.unvisited[pixel]
    return total


@kernel
def grow_tile(
    colours: Colours,
    canvas: Canvas,
    rules: Rules,
    geometry: Geometry,
    core: np.ndarray,
    rows: np.ndarray,
    ball_pixels: int,
    first_owner: int,
    owner_step: int,
    by_region: bool | None,
) -> None:
    """Cover a core, given as (start, stop) per axis and as row starts, with adaptels.

    `by_region` is None for the path energy: Numba then leaves the other one uncompiled.
    """
    slots = ball_pixels + 3
    adaptel = _Adaptel(
        np.empty(slots, np.int64),
        new_buckets(UNLABELLED, slots),
        np.empty(channels(colours), np.int64),
        np.empty(channels(colours), np.int64),
    )
    width = core[2, 1] - core[2, 0]
    seeds = np.empty(rows.size * width, np.uint32)
    depth, height = core[0, 1] - core[0, 0], core[1, 1] - core[1, 0]
    seeds[0] = rows[depth // 2 * height + height // 2] + width // 2
    # Slot 0 is spare. Storing the sum there keeps the compiler from dropping the reads.
    adaptel.visits[0] = _preload(colours, canvas, rows, width)
    taken, added, scan_row, scan_x, owner = 0, 1, 0, 0, first_owner
    while True:
        if taken < added:
            seed = pixel_of(seeds[taken])
            taken += 1
            if canvas.costs[seed] < _QUEUED_AS_SEED:
                continue
            z, y, x = locate(geometry, seed)
            if not is_inside(core, z, y, x):
                continue
        else:
            scan_row, scan_x = _first_unlabelled(canvas, rows, width, scan_row, scan_x)
            if scan_row == rows.size:
                return
            seed, taken, added = rows[scan_row] + scan_x, 0, 0

        for channel in range(channels(colours)):
            adaptel.sums[channel] = 0
        adaptel.visits[1] = seed
        canvas.costs[seed] = canvas.unvisited[seed] = 0
        _claim(adaptel, colours, canvas, seed, owner)
        if by_region is None:
            end, is_open = _grow_by_path(adaptel, owner, colours, canvas, rules, geometry)
        else:
            end, is_open = _grow_by_region(adaptel, owner, colours, canvas, rules, geometry)

        # What the adaptel saw and nobody owns is its border, where later ones start.
        for slot in range(1, end):
            pixel = pixel_of(adaptel.visits[np.uint64(slot)])
            canvas.unvisited[pixel] = 1
            if canvas.costs[pixel] == UNLABELLED and added < seeds.size:
                canvas.costs[pixel] = _QUEUED_AS_SEED
                seeds[added] = pixel
                added += 1
            elif is_open and canvas.owners[pixel] == owner:
                canvas.owners[pixel] = owner | OPEN
        owner += owner_step
