"""Hot and dead pixels: single ones that stand far out from calm neighbours in their plane."""

import numpy as np

from .jit import inline, kernel
from .pixels import BLANK, UNIT

_JUMP = 40 * UNIT
_WILD = 150 * UNIT  # From the middle of the range.


@inline
def _sorted_neighbours(
    line: np.ndarray, pixel: int, row: int, y: int, x: int, size: tuple[int, int], into: np.ndarray
) -> int:
    """Those that are valid and within the rectangle. Returns their number."""
    count = 0
    for dy in range(-min(y, 1), 1 + (y + 1 < size[0])):
        for dx in range(-min(x, 1), 1 + (x + 1 < size[1])):
            value = line[pixel + dy * row + dx]
            if (dy != 0 or dx != 0) and value != BLANK:
                at = count
                while at > 0 and into[at - 1] > value:
                    into[at], at = into[at - 1], at - 1
                into[at], count = value, count + 1
    return count


@inline
def _has_jump(flat: np.ndarray, start: int, count: int, step: int) -> bool:
    largest = np.int32(0)
    for at in range(start, start + count):
        jump = np.int32(flat[np.uint64(at)]) - np.int32(flat[np.uint64(at + step)])
        largest = max(largest, np.int32(abs(jump)))
    return bool(largest > _JUMP)


@kernel
def find_specks(
    features: np.ndarray,
    corners: np.ndarray,
    row: int,
    size: tuple[int, int],
    healed: np.ndarray,
    marks: np.ndarray,
) -> np.ndarray:
    """Count the specks of each rectangle. Unless `marks` is empty, mark them and heal them.

    A count is evidence that the image has any, so it takes only sure ones: far sharper than a
    blurred spot, and on ground that is not flat, where a dot is more likely drawn. Healing also
    takes pairs. Far out of range, lines and clumps of up to four count too.
    """
    heals = marks.size > 0
    counts, near = np.zeros(corners.size, np.int64), np.empty(8, np.int64)
    channels, flat = features.shape[1], features.reshape(-1)
    for rectangle in range(corners.size):
        for y in range(size[0]):
            start = corners[rectangle] + y * row
            if not _has_jump(flat, start * channels, (size[1] - 1) * channels, channels):
                continue
            for channel in range(channels):
                line = features[:, channel]
                for x in range(size[1]):
                    value = np.int64(line[start + x])
                    left, right = line[start + max(x - 1, 0)], line[start + min(x + 1, size[1] - 1)]
                    is_wild, up, down = abs(value - 50 * UNIT) > _WILD, value - left, value - right
                    if max(abs(up), abs(down)) <= _JUMP or value == BLANK:
                        continue
                    is_inner = 0 < x < size[1] - 1 and left != BLANK and right != BLANK
                    if is_inner and not (heals or is_wild) and min(abs(up), abs(down)) <= _JUMP:
                        continue  # Only an edge.
                    count = _sorted_neighbours(line, start + x, row, y, x, size, near)
                    if count < 3:
                        continue
                    spare = (count - 1) // 2 if is_wild else count // 7 * heals
                    gap = max(value - near[count - 1 - spare], near[spare] - value)
                    spread = near[count - 1 - max(spare, 1)] - near[max(spare, 1)]
                    if gap > max(_JUMP, (2 if heals else 8) * spread) and (heals or spread > 0):
                        counts[rectangle] += 1
                        if heals:
                            healed[start + x, channel], marks[start + x] = near[count // 2], True
    return counts
