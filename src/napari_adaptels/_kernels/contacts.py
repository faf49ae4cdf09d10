"""Count the pairs of labels that overlap in two images, or that touch in one."""

import math

import numpy as np

from .jit import frozen, inline, kernel
from .pairs import add, contents, new_table, reserve

Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]

_CHUNK = 4096  # Pixels between two checks that the table has room.


def overlaps(first: np.ndarray, second: np.ndarray) -> Pairs:
    """Each pair of codes that share pixels, and how many."""
    return _pairs(first, second, [(0, first.size)], [1.0], skip_equal=False)


def contacts(codes: np.ndarray, face_sizes: list[float]) -> Pairs:
    """Each ordered pair of a code and a different one next along an axis, and their faces' size."""
    shape = codes.shape
    shifts = [(math.prod(shape[axis + 1 :]), math.prod(shape[axis:])) for axis in range(len(shape))]
    return _pairs(codes, codes, shifts, face_sizes, skip_equal=True)


def _pairs(
    first: np.ndarray,
    second: np.ndarray,
    shifts: list[tuple[int, int]],
    weights: list[float],
    skip_equal: bool,
) -> Pairs:
    flat = frozen(first).ravel(), frozen(second).ravel()
    return _sum_pairs(*flat, np.array(shifts), np.array(weights), skip_equal)


@inline
def _find_runs(first: np.ndarray, second: np.ndarray, starts: np.ndarray) -> int:
    """Write where each run of one pair starts, and where the last ends. Returns their number."""
    starts[0], count = 0, 1
    for index in range(1, len(first)):
        at, before = np.uintp(index), np.uintp(index - 1)  # Unsigned: no test for wrap-around.
        starts[np.uintp(count)] = index
        # Runs are short, so a branch would often mispredict.
        count += (first[at] ^ first[before]) | (second[at] ^ second[before]) != 0
    starts[count] = len(first)
    return count


@kernel
def _sum_pairs(
    first: np.ndarray, second: np.ndarray, shifts: np.ndarray, weights: np.ndarray, skip_equal: bool
) -> Pairs:
    """For each (offset, period), pair `first[i]` with `second[i + offset]` within one period."""
    table = new_table(np.intp(_CHUNK))  # type: ignore[arg-type]
    starts = np.empty(_CHUNK + 1, np.uint32)
    for start in range(0, len(first), _CHUNK):
        stop = min(start + _CHUNK, len(first))
        table = reserve(table, (stop - start) * len(weights))
        for shift in range(len(weights)):
            offset, period = shifts[shift, 0], shifts[shift, 1]
            for block in range(start - start % period, stop, period):
                low, high = max(block, start), min(block + period - offset, stop)
                if low >= high:
                    continue
                here, there = first[low:high], second[low + offset : high + offset]
                for run in range(_find_runs(here, there, starts)):
                    a, b = here[starts[run]], there[starts[run]]
                    if a != b or not skip_equal:
                        add(table, a, b, (starts[run + 1] - starts[run]) * weights[shift])
    return contents(table)
