"""Halving an image: each cell of the result is the mean of its unmasked pixels."""

import numpy as np

from .jit import inline, kernel
from .pixels import BLANK, Colours, Extent, channels, row_start

_COUNT_BITS = 4  # A sum has the number of its terms in its low bits, so one addition does both.


@inline
def _add_row(line: np.ndarray, length: int, sums: np.ndarray) -> None:
    for at in range(length):
        value = np.int32(line[at])
        sums[at] += np.int32(value << _COUNT_BITS | 1) if value != BLANK else np.int32(0)


@inline
def _mean(packed: int) -> int:
    count = np.int32(packed & 2**_COUNT_BITS - 1)
    mean = np.rint(np.float32(np.int32(packed) >> _COUNT_BITS) / np.float32(count))
    return np.int32(mean if count else np.float32(BLANK))  # type: ignore[return-value]


@inline
def _write_means(
    sums: np.ndarray, colours: Colours, step: int, width: int, out: np.ndarray
) -> None:
    count = channels(colours)
    if step == 1:
        for at in range(width * count):
            out[at] = _mean(sums[at])
        return
    for x in range(width):
        for channel in range(count):
            left = np.uint64(2 * x * count + channel)
            out[np.uint64(x * count + channel)] = _mean(sums[left] + sums[left + np.uint64(count)])


@inline
def _add_losses(
    colours: Colours, start: int, step: int, width: int, means: np.ndarray, losses: np.ndarray
) -> None:
    """Of the first pixel of each cell in a row."""
    count, line = channels(colours), colours.values[start * channels(colours) :]
    pixels = distances = squared = in_first = 0
    for x in range(width):
        squares = np.float32(0)
        for channel in range(count):
            value = np.float32(line[np.uint64(x * step * count + channel)])
            difference = value - np.float32(means[np.uint64(x * count + channel)])
            squares += difference * difference
        counts = line[np.uint64(x * step * count)] != BLANK
        distance = np.int32(np.sqrt(squares)) * counts
        pixels, distances, squared = pixels + counts, distances + distance, squared + distance**2
        first = np.int32(line[np.uint64(x * step * count)] - means[np.uint64(x * count)])
        in_first += (first * counts) ** 2
    losses[0] += pixels
    losses[1] += distances
    losses[2] += squared
    losses[3] += in_first


@kernel
def halve(
    colours: Colours,
    fine: Extent,
    factors: tuple[int, ...],
    coarse: Extent,
    box: tuple[int, ...],
    out: np.ndarray,
) -> tuple[int, int, int, int]:
    """Fill a box of whole rows of `out`, given as start and stop of frames, z and y.

    Returns what the cells' first pixels lose: their number, and the sums of their distances to the
    cells' means, of the squares of those, and of the first channel's part in them. Whole numbers
    add up alike in any boxes.
    """
    count = channels(colours)
    sums, losses = np.empty((fine.width + 1) * count, np.int32), np.zeros(4, np.int64)
    for frame in range(box[0], box[1]):
        for z in range(box[2], box[3]):
            for y in range(box[4], box[5]):
                for at in range(sums.size):
                    sums[at] = 0
                for fine_z in range(z * factors[0], min((z + 1) * factors[0], fine.depth)):
                    for fine_y in range(y * factors[1], min((y + 1) * factors[1], fine.height)):
                        line = colours.values[row_start(fine, frame, fine_z, fine_y) * count :]
                        _add_row(line, fine.width * count, sums)
                means = out[row_start(coarse, frame, z, y) * count :]
                _write_means(sums, colours, factors[2], coarse.width, means)
                first = row_start(fine, frame, z * factors[0], y * factors[1])
                if factors[2] == 2:  # As a constant, the step lets LLVM vectorise.
                    _add_losses(colours, first, 2, coarse.width, means, losses)
                else:
                    _add_losses(colours, first, 1, coarse.width, means, losses)
    return losses[0], losses[1], losses[2], losses[3]
