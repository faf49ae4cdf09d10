"""The layers of a convolutional network."""

from typing import Any

import numpy as np

from .jit import inline, kernel
from .lanes import LANES, add_product, load, store_above

_TILE = 6  # Cells at once. Their sums fit even into the registers of AVX2.


@inline
def _sums(
    values: np.ndarray,
    starts: np.ndarray,
    tile: int,
    row: int,
    side: int,
    matrix: np.ndarray,
    lane: int,
    bias: Any,
) -> Any:
    """Of a tile's windows, for the outputs from `lane` on."""
    span, outputs = len(matrix) // side, matrix.shape[1]
    at = (
        starts[tile],
        starts[tile + 1],
        starts[tile + 2],
        starts[tile + 3],
        starts[tile + 4],
        starts[tile + 5],
    )
    a = b = c = d = e = f = bias
    for y in range(side):
        for x in range(span):
            weights, i = load(matrix, (y * span + x) * outputs + lane), np.uint64(y * row + x)
            a = add_product(a, values[at[0] + i], weights)
            b = add_product(b, values[at[1] + i], weights)
            c = add_product(c, values[at[2] + i], weights)
            d = add_product(d, values[at[3] + i], weights)
            e = add_product(e, values[at[4] + i], weights)
            f = add_product(f, values[at[5] + i], weights)
    return a, b, c, d, e, f


@kernel
def convolved(
    x: np.ndarray, matrix: np.ndarray, bias: np.ndarray, side: int, step: int, floor: float
) -> np.ndarray:
    """Of (planes, height, width, channels), over `side` by `side` cells, with zeros around.

    `matrix` has a row per cell and channel, and at least `LANES` columns.
    """
    planes, height, width, channels = x.shape
    rim, outputs, rows, columns = side // 2, matrix.shape[1], height // step, width // step
    row, count, source = (width + 2 * rim) * channels, rows * columns, x.ravel()
    padded = np.zeros((height + 2 * rim) * row, np.float32)
    out = np.empty((planes, rows, columns, outputs), np.float32)
    starts = np.zeros(count + _TILE, np.uint64)  # Of each cell's window.
    for y in range(rows):
        for i in range(columns):
            starts[y * columns + i] = (y * row + i * channels) * step
    for plane in range(planes):
        for y in range(height):
            at, first = (y + rim) * row + rim * channels, (plane * height + y) * width * channels
            for i in range(width * channels):
                padded[np.uint64(at + i)] = source[np.uint64(first + i)]
        for tile in range(0, count, _TILE):
            for next_lane in range(0, outputs, LANES):
                lane = min(next_lane, outputs - LANES)
                sums = _sums(padded, starts, tile, row, side, matrix, lane, load(bias, lane))
                for n in range(min(_TILE, count - tile)):
                    store_above(out, (plane * count + tile + n) * outputs + lane, sums[n], floor)
    return out
