"""From the owners of coarse cells to those of their pixels.

A pixel takes the owner of its own cell or of one that it touches, at the least cost of

    distance to that owner's mean colour − smoothness × its neighbours in cells of that owner

No choice waits for another, so the order of the work cannot matter. The pixels that have the same
place in their cells form a plane of the coarse size, in which every cell that counts is a fixed
offset away. Each step is then a plain loop over a stretch of cells, which LLVM vectorises.
"""

from typing import NamedTuple

import numpy as np

from .jit import inline, kernel
from .pieces import MASKED
from .pixels import BLANK, Colours, Extent, channels, colour, row_start
from .repair import STRAY

VOTERS_AT_ONCE = 4  # A stencil's cells are a multiple of this, some perhaps without a vote.
_STRETCH = 1024  # Cells. The arrays for so many stay in the first-level cache.


class Stencil(NamedTuple):
    factors: tuple[int, ...]  # The pixels of a cell along z, y and x.
    offsets: np.ndarray  # Per place in a cell: the cells in which its neighbours lie, own first.
    votes: np.ndarray  # float32: what its neighbours in each of those weigh.
    candidates: int  # How many of the first cells touch it across a face, or hold it.


class Cells(NamedTuple):
    owners: np.ndarray  # Flat, with MASKED on walls.
    means: np.ndarray  # int16 (channels, cells): the mean colour of each cell's owner.
    weights: np.ndarray  # float32, per channel.
    extent: Extent


class _Scratch(NamedTuple):
    """Each ends with the cells of a stretch."""

    values: np.ndarray  # Per place along x, and channel.
    chosen: np.ndarray  # Per place along x.
    sums: np.ndarray  # Three rows of float32.


@kernel
def add_totals(
    owners: np.ndarray, colours: Colours, rows: np.ndarray, width: int, totals: np.ndarray
) -> None:
    """Add each cell to row owner // 2 of the totals: its size, then its sum in each channel."""
    for start in rows:
        for cell in range(start, start + width):
            row = owners[np.uint64(cell)] >> np.uint32(1)
            totals[row, 0] += 1
            for channel in range(channels(colours)):
                totals[row, 1 + channel] += colour(colours, cell, channel)


@kernel
def spread_means(table: np.ndarray, rows: np.ndarray, cells: Cells) -> None:
    """Set the means of whole rows, from a table of (channels, owner // 2)."""
    for start in rows:
        owners = cells.owners[start:]
        for channel in range(len(table)):
            known, means = table[channel], cells.means[channel, start:]
            for x in range(cells.extent.width):
                means[x] = known[owners[x] >> np.uint32(1)]


@inline
def _split_row(colours: Colours, start: int, width: int, planes: np.ndarray, at: int) -> None:
    """Deal a row's values to (place along x, channel, cell). A wall completes an odd row."""
    count, line = channels(colours), colours.values[start * channels(colours) :]
    if len(planes) == 1:
        for x in range(width):
            for channel in range(count):
                planes[0, channel, np.uint64(at + x)] = line[np.uint64(x * count + channel)]
        return
    for x in range(width):
        for place in range(2):
            for channel in range(count):
                value = line[np.uint64((2 * x + place) * count + channel)]
                planes[place, channel, np.uint64(at + x)] = value


@inline
def _weave_row(chosen: np.ndarray, at: int, width: int, line: np.ndarray) -> None:
    left, right = chosen[0, at:], chosen[len(chosen) - 1, at:]
    if len(chosen) == 1:
        for x in range(width):
            line[x] = left[x]
        return
    for x in range(width // 2):
        line[2 * x], line[2 * x + 1] = left[x], right[x]
    if width % 2:
        line[width - 1] = left[width // 2]


@inline
def _square(values: np.ndarray, x: int, cells: Cells, start: int, channel: int) -> np.float32:
    mean = cells.means[channel, np.uint64(start + x)]
    difference = (np.float32(values[channel, x]) - np.float32(mean)) * cells.weights[channel]
    return difference * difference


@inline
def _add_votes(
    owners: np.ndarray, offered: int, voters: tuple[int, ...], votes: np.ndarray, out: np.ndarray
) -> None:
    """Of a group of voters, for the owners of the cells from `offered` on."""
    weights = votes[0], votes[1], votes[2], votes[3]
    for x in range(out.size):
        owner, total = owners[np.uint64(offered + x)], out[x]
        for index in range(VOTERS_AT_ONCE):
            agrees = owners[np.uint64(voters[index] + x)] == owner
            total += weights[index] if agrees else np.float32(0)
        out[x] = total


@inline
def _choose(
    colours: Colours,
    cells: Cells,
    start: int,
    length: int,
    stencil: Stencil,
    place: int,
    limit: np.float32,
    scratch: _Scratch,
) -> None:
    """For the pixel at one place in each cell of a stretch."""
    offsets, column = stencil.offsets[place], place % stencil.factors[2]
    values, chosen = scratch.values[column], scratch.chosen[column]
    squares, support, lowest = scratch.sums[0], scratch.sums[1, :length], scratch.sums[2]
    for x in range(length):
        # Nothing can undercut the owner that a masked pixel starts with.
        lowest[x], chosen[x] = np.float32(-np.inf if values[0, x] == BLANK else np.inf), MASKED
    for candidate in range(stencil.candidates):
        offered = start + offsets[candidate]
        for first in range(0, offsets.size, VOTERS_AT_ONCE):
            group = offsets[first:]
            voters = start + group[0], start + group[1], start + group[2], start + group[3]
            _add_votes(cells.owners, offered, voters, stencil.votes[place, first:], support)
        # Grey and colour need no pass of their own.
        for channel in range(len(colours.unrolled), channels(colours)):
            for x in range(length):
                squares[x] += _square(values, x, cells, offered, channel)
        for x in range(length):
            total = np.float32(0)
            if len(colours.unrolled) == 0:
                total, squares[x] = squares[x], 0
            for channel in range(len(colours.unrolled)):
                total += _square(values, x, cells, offered, channel)
            distance, owner = np.sqrt(total), cells.owners[np.uint64(offered + x)]
            cost, before, held = distance - support[x], lowest[x], chosen[x]
            wins = (cost < before) & (owner != MASKED)
            owner = owner if distance < limit else np.uint32(STRAY)
            lowest[x], chosen[x] = (cost if wins else before), (owner if wins else held)
            support[x] = 0


@inline
def _refine_band(
    colours: Colours,
    fine: Extent,
    cells: Cells,
    stencil: Stencil,
    limit: np.float32,
    first: tuple[int, int, int],
    rows: int,
    scratch: _Scratch,
    out: np.ndarray,
    target: Extent,
) -> None:
    """The row at `first`, and the following ones that have the same place in their cells."""
    coarse, (deep, high, wide), (frame, z, y) = cells.extent, stencil.factors, first
    for row in range(rows):
        source = row_start(fine, frame, z, y + row * high)
        _split_row(colours, source, coarse.width, scratch.values, row * coarse.row)
    start = row_start(coarse, frame, z // deep, y // high)
    length = (rows - 1) * coarse.row + coarse.width
    for x in range(wide):
        place = (z % deep * high + y % high) * wide + x
        _choose(colours, cells, start, length, stencil, place, limit, scratch)
    for row in range(rows):
        line = out[row_start(target, frame, z, y + row * high) :]
        _weave_row(scratch.chosen, row * coarse.row, fine.width, line)


@kernel
def refine(
    colours: Colours,
    fine: Extent,
    cells: Cells,
    stencil: Stencil,
    limit: float,
    box: tuple[int, ...],
    out: np.ndarray,
    target: Extent,
) -> None:
    """Write the owners of a box of whole rows, given as start and stop of frames, z and y.

    A pixel that ends `limit` or more from its owner's mean is left astray, for repair to judge.
    """
    _, high, wide = stencil.factors
    together = max(_STRETCH // cells.extent.row, 1)
    room = together * cells.extent.row
    scratch = _Scratch(
        np.zeros((wide, channels(colours), room), np.int16),
        np.empty((wide, room), np.uint32),
        np.zeros((3, room), np.float32),
    )
    far = np.float32(limit)
    for frame in range(box[0], box[1]):
        for z in range(box[2], box[3]):
            for band in range(box[4], box[5], together * high):
                for y in range(band, min(band + high, box[5])):
                    rows, first = min(together, (box[5] - y + high - 1) // high), (frame, z, y)
                    _refine_band(
                        colours, fine, cells, stencil, far, first, rows, scratch, out, target
                    )
