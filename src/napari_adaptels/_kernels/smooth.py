"""Measuring noise, and Gaussian smoothing."""

import numpy as np

from .jit import inline, kernel
from .pixels import BLANK


@inline
def _curvature(values: np.ndarray, at: int, step: int) -> tuple[int, bool]:
    """Along a row, and whether the three values are clear of the mask."""
    left, centre, right = (
        values[np.uint64(at - step)],
        values[np.uint64(at)],
        values[np.uint64(at + step)],
    )
    return left - 2 * centre + right, (left != BLANK) & (centre != BLANK) & (right != BLANK)


@kernel
def roughness(
    values: np.ndarray, channels: int, corners: np.ndarray, row: int, side: int
) -> np.ndarray:
    """Per square patch, the noise that Immerkær's (1996) estimate sees, over all channels.

    His 3 × 3 filter is blind to ramps and to straight edges along the axes. A patch with no
    3 × 3 pixels clear of the mask gives NaN. In the second row, so does a partly flat one.
    """
    noise, down = np.zeros((2, corners.size)), row * channels
    for patch in range(corners.size):
        squares, is_textured = 0.0, True
        for channel in range(channels):
            total = count = flat = 0
            for x in range(1, side - 1):
                top = (corners[patch] + x) * channels + channel
                above, middle = (
                    _curvature(values, top, channels),
                    _curvature(values, top + down, channels),
                )
                for y in range(2, side):
                    below = _curvature(values, top + y * down, channels)
                    response, is_clear = (
                        above[0] - 2 * middle[0] + below[0],
                        above[1] & middle[1] & below[1],
                    )
                    total, count = total + abs(response) * is_clear, count + is_clear
                    flat += response == 0
                    above, middle = middle, below
            is_textured &= 4 * flat <= count
            squares += (total * np.sqrt(np.pi / 2) / (6 * count)) ** 2
        noise[0, patch] = np.sqrt(squares)
        noise[1, patch] = np.sqrt(squares) if is_textured else np.nan
    return noise


@kernel
def convolve(values: np.ndarray, taps: np.ndarray, stride: int) -> None:
    """In place: values[i] = Σ taps[t] × values[i + t × stride], as far as the array goes."""
    length = values.size - (taps.size - 1) * stride
    sums = np.empty(2048, np.float32)  # Stays in the first-level cache while the taps add up.
    for start in range(0, length, sums.size):
        count = min(sums.size, length - start)
        sums[:] = 0
        for tap in range(taps.size):
            source, weight = values[start + tap * stride :], taps[tap]
            for index in range(count):
                sums[index] += weight * source[index]
        target = values[start:]
        for index in range(count):
            target[index] = sums[index]
