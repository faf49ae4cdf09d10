"""Running sums of position and intensity per label."""

from typing import NamedTuple

import numpy as np

from .jit import inline, kernel
from .pixels import Colours, Extent, channels, colour, row_start


class Moments(NamedTuple):
    """One row per code."""

    n_pixels: np.ndarray
    position: np.ndarray  # Per axis: the sum of indices.
    low: np.ndarray  # Per axis: the box, with `high` just past its end.
    high: np.ndarray
    # Per channel: a reference value, then the number, sum and sum of squares of the differences
    # from it. The reference is one of the label's own values, so a large offset costs no digits.
    intensity: np.ndarray


def new_moments(n_codes: int, ndim: int, n_channels: int) -> Moments:
    """All zeros, so that the rows of codes that never occur take no memory."""
    position, low, high = np.zeros((3, n_codes, ndim), np.int64)
    intensity = np.zeros((n_codes, n_channels, 4))
    return Moments(np.zeros(n_codes, np.int64), position, low, high, intensity)


def mean_and_std(intensity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From rows of `Moments.intensity`; NaN where no value was finite."""
    reference, count, total, squares = np.moveaxis(intensity, -1, 0)
    with np.errstate(invalid="ignore", over="ignore"):
        shift = total / count
        return reference + shift, np.sqrt(np.maximum(squares / count - shift * shift, 0))


@inline
def _add_position(moments: Moments, code: int, first: np.ndarray, length: int) -> None:
    """A run along the last axis, from the pixel with the indices `first`."""
    count, position, low, high, _ = moments
    for axis in range(len(first)):
        start = first[axis]
        stop = start + (length if axis == len(first) - 1 else 1)
        position[code, axis] += length * (start + stop - 1) // 2
        low[code, axis] = min(low[code, axis], start) if count[code] else start
        high[code, axis] = max(high[code, axis], stop)
    count[code] += length


@inline
def _add_intensity(sums: np.ndarray, code: int, pixels: np.ndarray, start: int, stop: int) -> None:
    for channel in range(pixels.shape[1]):
        reference, count = sums[code, channel, 0], sums[code, channel, 1]
        total = squares = 0.0
        for pixel in range(start, stop):
            value = pixels[np.uintp(pixel), channel]
            if np.isfinite(value):
                if count == 0:
                    reference = value
                count += 1
                total += value - reference
                squares += (value - reference) * (value - reference)
        sums[code, channel, 0], sums[code, channel, 1] = reference, count
        sums[code, channel, 2] += total
        sums[code, channel, 3] += squares


@kernel
def add_box(
    moments: Moments, codes: np.ndarray, pixels: np.ndarray, corner: np.ndarray, shape: np.ndarray
) -> None:
    """Add a box of the image, given as flat codes and (pixel, channel) values, run by run."""
    index, width = corner.copy(), shape[-1]
    for row in range(len(codes) // width):
        rest = row
        for axis in range(len(shape) - 2, -1, -1):
            index[axis] = corner[axis] + rest % shape[axis]
            rest //= shape[axis]
        start, end = row * width, (row + 1) * width
        while start < end:
            code, stop = codes[start], start + 1
            while stop < end and codes[np.uintp(stop)] == code:
                stop += 1
            index[-1] = corner[-1] + start - row * width
            _add_position(moments, code, index, stop - start)
            _add_intensity(moments.intensity, code, pixels, start, stop)
            start = stop


@kernel
def add_places(
    labels: np.ndarray, colours: Colours, extent: Extent, start: int, stop: int, sums: np.ndarray
) -> None:
    """For some rows of a lattice, add to each label's z, y, x and squared features."""
    width = extent.width
    for row in range(start, stop):
        plane, y = divmod(row, extent.height)
        frame, z = divmod(plane, extent.depth)
        first, line = row_start(extent, frame, z, y), labels[row * width :]
        for x in range(width):
            squares = 0
            for channel in range(channels(colours)):
                squares += colour(colours, first + x, channel) ** 2
            for column, value in enumerate((z, y, x, squares)):
                sums[line[x], column] += value


@kernel
def with_stains(
    values: np.ndarray, white: float, densities: np.ndarray, unmix: np.ndarray
) -> np.ndarray:
    """(pixel, channel) values that begin with red, green and blue, and three stains after them."""
    channels, scale = values.shape[1], (len(densities) - 1) / white
    out = np.empty((len(values), channels + 3))
    for pixel in range(len(values)):
        for channel in range(channels):
            out[pixel, channel] = values[pixel, channel]
        red = _density(values[pixel, 0], scale, densities)
        green = _density(values[pixel, 1], scale, densities)
        blue = _density(values[pixel, 2], scale, densities)
        for stain in range(3):
            amount = red * unmix[0, stain] + green * unmix[1, stain] + blue * unmix[2, stain]
            out[pixel, channels + stain] = 0.0 if amount < 0 else amount
    return out


@inline
def _density(value: float, scale: float, densities: np.ndarray) -> float:
    if np.isnan(value):
        return np.nan
    return densities[np.uintp(min(max(value * scale, 0.0), len(densities) - 1.0) + 0.5)]
