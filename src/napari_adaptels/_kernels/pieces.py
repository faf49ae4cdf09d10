"""The face-connected pieces of a box, found on runs of equal owner along its rows.

A box is given by `rows`, the flat index at which each of its rows starts, and by its owners
as (rows, width).
"""

from typing import NamedTuple

import numpy as np

from . import pairs
from .jit import inline, kernel
from .pixels import INDEX, Colours, channels
from .sets import number_sets, singletons, unite

MASKED = 0  # The owner of pixels that get no label.
_RECENT_BITS = 13


class Runs(NamedTuple):
    first: np.ndarray  # The first run of each row, and one more to close the last.
    stops: np.ndarray  # The column after each run.
    pieces: np.ndarray  # uint32


@kernel
def find_runs(owners: np.ndarray, columns: np.ndarray) -> tuple[Runs, np.ndarray]:
    """Runs, each a piece of its own, and their owners. Stops get the dtype of `columns`."""
    rows, width = owners.shape
    first = np.zeros(rows + 1, np.int64)
    for row in range(rows):
        line, changes = owners[row], 0
        for x in range(width - 1):
            changes += line[x] != line[x + 1]
        first[row + 1] = first[row] + changes + 1
    stops, run_owners = np.empty(first[-1], columns.dtype), np.empty(first[-1], np.uint32)
    for row in range(rows):
        line, run = owners[row], first[row]
        for x in range(width - 1):
            stops[np.uint64(run)] = x + 1
            run += line[x] != line[x + 1]
        stops[run] = width
        for run in range(first[row], first[row + 1]):
            run_owners[np.uint64(run)] = line[np.uint64(stops[np.uint64(run)] - 1)]
    return Runs(first, stops, singletons(stops.size)), run_owners


class _Meetings(NamedTuple):
    """Where a row's runs meet others. A pair of runs is a word, with the later run on top."""

    alike: np.ndarray  # The pairs of one owner.
    unlike: np.ndarray
    areas: np.ndarray  # Of the unlike ones.


@inline
def _meet_along(runs: Runs, row: int, area: float, found: _Meetings) -> tuple[int, int]:
    """Each run with the one before. Returns how many pairs are alike, and how many unlike."""
    first = runs.first[row]
    count = runs.first[row + 1] - first - 1
    for index in range(count):
        found.unlike[index] = (first + index + 1) << 32 | first + index
        found.areas[index] = area
    return 0, count


@inline
def _meet_across(
    runs: Runs,
    owners: np.ndarray,
    row: int,
    other: int,
    area: float,
    found: _Meetings,
    counts: tuple[int, int],
) -> tuple[int, int]:
    """Append where a row's runs meet an earlier row's.

    Each pair is written to both lists, and kept in one: a branch would be a coin toss.
    """
    a, b, end = np.uint64(runs.first[row]), np.uint64(runs.first[other]), runs.first[row + 1]
    (alike, unlike), start = counts, np.uint32(0)
    while a < np.uint64(end):
        here, there = runs.stops[a], runs.stops[b]
        stop = min(here, there)
        found.alike[np.uint64(alike)] = found.unlike[np.uint64(unlike)] = a << np.uint64(32) | b
        found.areas[np.uint64(unlike)] = (stop - start & INDEX) * area
        is_alike = owners[a] == owners[b]
        alike, unlike, start = alike + is_alike, unlike + (not is_alike), stop
        a, b = a + np.uint64(here <= there), b + np.uint64(there <= here)
    return alike, unlike


@inline
def _ends(pair: int) -> tuple[int, int]:
    return pair >> 32 & INDEX, pair & INDEX


@inline
def _connect(parents: np.ndarray, alike: np.ndarray, count: int) -> None:
    """Hang each run under one that it meets. Then few are left to unite, so the test predicts."""
    for index in range(count):
        run, earlier = _ends(alike[index])
        parents[run] = parents[parents[earlier]]
    for index in range(count):
        run, earlier = _ends(alike[index])
        if parents[run] != parents[parents[earlier]]:
            unite(parents, run, earlier)


class _Contacts(NamedTuple):
    ends: np.ndarray  # (contacts, 2) uint32
    areas: np.ndarray  # (contacts, 1)
    recent: np.ndarray  # By a hash of its ends: the last contact that had it.


@inline
def _add_contact(contacts: _Contacts, count: int, a: int, b: int, area: float) -> int:
    """Add to a recent contact of the same two, or append one. Returns the new count."""
    ends, areas, recent = contacts
    slot = np.uint32(a * 0x9E3779B1 + b * 0x85EBCA6B) >> np.uint32(32 - _RECENT_BITS)
    ends[np.uint64(count), 0], ends[np.uint64(count), 1], areas[np.uint64(count), 0] = a, b, 0
    known = recent[slot]
    is_known = (ends[known, 0] == a) & (ends[known, 1] == b)
    recent[slot] = place = np.uint32(count + (known - count) * is_known)
    areas[place, 0] += area
    return count + (place == count)


@inline
def _connect_row(
    runs: Runs,
    owners: np.ndarray,
    shape: tuple[int, ...],
    areas: tuple[float, ...],
    row: int,
    found: _Meetings,
    contacts: _Contacts,
    count: int,
) -> int:
    (_, depth, height), parents = shape, runs.pieces
    counts = _meet_along(runs, row, areas[2], found)
    for axis in range(2):
        if row % height if axis else row // height % depth:
            other = row - (1 if axis else height)
            counts = _meet_across(runs, owners, row, other, areas[axis], found, counts)
    _connect(parents, found.alike, counts[0])
    for index in range(counts[1]):
        a, b = _ends(found.unlike[index])
        count = _add_contact(contacts, count, parents[a], parents[b], found.areas[index])
    return count


@kernel
def connect_runs(
    runs: Runs, owners: np.ndarray, shape: tuple[int, ...], areas: tuple[float, ...]
) -> tuple[int, np.ndarray, np.ndarray]:
    """Number the pieces. Returns how many there are, and the ends and areas of contacts.

    An end is any run of a piece, so the same two pieces may have several contacts.
    """
    room, most = 3 * runs.stops[-1] + 1, 5 * owners.size + 1  # Untouched pages take no memory.
    found = _Meetings(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room))
    recent = np.zeros(2**_RECENT_BITS, np.uint32)
    contacts, count = _Contacts(np.empty((most, 2), np.uint32), np.empty((most, 1)), recent), 0
    for row in range(runs.first.size - 1):
        count = _connect_row(runs, owners, shape, areas, row, found, contacts, count)
    return number_sets(runs.pieces), contacts.ends[:count], contacts.areas[:count]


@kernel
def find_firsts(
    runs: Runs, run_owners: np.ndarray, ranks: np.ndarray, owners: np.ndarray, firsts: np.ndarray
) -> None:
    """The owner of each piece, and its first pixel by the rank of each row's in the image."""
    piece = 0
    for row in range(ranks.size):
        for run in range(runs.first[row], runs.first[row + 1]):
            if runs.pieces[np.uint64(run)] == piece:  # Pieces are numbered as they appear.
                start = runs.stops[run - 1] if run > runs.first[row] else 0
                owners[piece], firsts[piece] = run_owners[run], ranks[row] + start
                piece += 1


@inline
def _accumulate(colours: Colours, start: int, width: int, running: np.ndarray) -> None:
    """Running sums along a row, per channel. Those of grey and colour stay in registers."""
    count, line = channels(colours), colours.values[start * channels(colours) :]
    first = second = third = 0
    if len(colours.unrolled) == 1:
        for x in range(width):
            running[x + 1] = first = first + line[x]
    elif len(colours.unrolled) == 3:
        for x in range(width):
            running[3 * x + 3] = first = first + line[3 * x]
            running[3 * x + 4] = second = second + line[3 * x + 1]
            running[3 * x + 5] = third = third + line[3 * x + 2]
    else:
        for at in range(width * count):
            running[np.uint64(at + count)] = running[at] + line[at]


@kernel
def add_up(runs: Runs, colours: Colours, rows: np.ndarray, totals: np.ndarray) -> None:
    """Add to each piece's size, and to its sum in each channel."""
    count, width = channels(colours), runs.stops[-1] & INDEX
    running = np.zeros((width + 1) * count, np.int64)
    for row in range(rows.size):
        _accumulate(colours, rows[row], width, running)
        start = 0
        for run in range(runs.first[row], runs.first[row + 1]):
            stop, piece = runs.stops[np.uint64(run)] & INDEX, runs.pieces[np.uint64(run)]
            totals[piece, 0] += stop - start
            for channel in range(count):
                before, after = (
                    np.uint64(start * count + channel),
                    np.uint64(stop * count + channel),
                )
                totals[piece, 1 + channel] += running[after] - running[before]
            start = stop


@kernel
def face_contacts(
    near: np.ndarray, far: np.ndarray, area: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs of pieces that meet across a face between two boxes, and their areas."""
    table = pairs.new_table(near.size)
    for pixel in range(near.size):
        pairs.add(table, near[pixel], far[pixel], area)
    return pairs.contents(table)


@kernel
def paint(
    runs: Runs, values: np.ndarray, which: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> None:
    """Write each piece's value: row `which[i]` of the box goes to `out[rows[i]:]`."""
    width = runs.stops[-1]
    # Steps and a running sum, since a loop per run would end in a mispredicted branch.
    steps = np.zeros(width + 1, np.uint32)
    for index in range(which.size):
        start, value = np.uint32(0), np.uint32(0)
        for run in range(runs.first[which[index]], runs.first[which[index] + 1]):
            new_value = values[runs.pieces[np.uint64(run)]]
            steps[start] = new_value - value
            start, value = runs.stops[np.uint64(run)], new_value
        line, total = out[rows[index] :], np.uint64(0)
        for x in range(width):
            total += steps[x]
            line[x], steps[x] = total, 0


@kernel
def piece_boxes(
    runs: Runs, corner: tuple[int, ...], shape: tuple[int, ...], out: np.ndarray
) -> None:
    """The (start, stop) of each piece of a box, along frames, z, y and x."""
    known = 0
    for row in range(runs.first.size - 1):
        place = (
            corner[0] + row // (shape[1] * shape[2]),
            corner[1] + row // shape[2] % shape[1],
            corner[2] + row % shape[2],
            corner[3],
        )
        start = 0
        for run in range(runs.first[row], runs.first[row + 1]):
            piece, stop = runs.pieces[np.uint64(run)], runs.stops[np.uint64(run)] & INDEX
            for axis in range(4):
                low, high = (start, stop) if axis == 3 else (0, 1)
                if piece == known:  # Pieces are numbered as they appear.
                    out[piece, 0, axis], out[piece, 1, axis] = INDEX, 0
                out[piece, 0, axis] = min(out[piece, 0, axis], np.uint32(place[axis] + low))
                out[piece, 1, axis] = max(out[piece, 1, axis], np.uint32(place[axis] + high))
            known, start = known + (piece == known), stop


@kernel
def widen_boxes(parts: np.ndarray, labels: np.ndarray, boxes: np.ndarray) -> None:
    """Widen each label's (start, stop) to hold those of its parts."""
    for part in range(labels.size):
        for axis in range(4):
            boxes[labels[part], 0, axis] = min(boxes[labels[part], 0, axis], parts[part, 0, axis])
            boxes[labels[part], 1, axis] = max(boxes[labels[part], 1, axis], parts[part, 1, axis])
