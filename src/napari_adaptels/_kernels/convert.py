"""Pixel values to int16 features. Inputs are (rows, width × channels); `rows` says where to."""

from functools import cache
from typing import NamedTuple

import numpy as np

from .jit import inline, kernel
from .pixels import BLANK, UNIT

WHITE = 65535  # sRGB values become 16-bit codes first, so that every dtype gives one result.

# X, Y and Z share a word, each as 14 bits with 6 of fraction, and add up in one instruction.
_FIELD, _FRACTION, _STEPS = 21, 6, 2**14 - 2
_ROOT_BITS = 16


class LabTables(NamedTuple):
    xyz: np.ndarray  # (3, codes): what each of R, G and B adds to X, Y and Z.
    root: np.ndarray  # CIELAB's cube root.


@cache
def lab_tables(codes: int) -> LabTables:
    """For sRGB (IEC 61966-2-1) in `codes` even steps from black to white, and D65."""
    value = np.arange(0, WHITE + 1, WHITE // (codes - 1)) / WHITE
    linear = np.where(value <= 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)
    primaries = np.array(
        [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
    )
    shares = primaries / primaries.sum(axis=1, keepdims=True)
    parts = np.rint(shares[..., None] * linear * (_STEPS << _FRACTION)).astype(np.int64)
    parts[:, 0] += 1 << _FRACTION - 1  # Rounds, where the kernel truncates.
    ratio = np.arange(_STEPS + 2) / _STEPS
    root = np.where(ratio > (6 / 29) ** 3, np.cbrt(ratio), ratio * (29 / 6) ** 2 / 3 + 4 / 29)
    return LabTables(
        parts[0] | parts[1] << _FIELD | parts[2] << 2 * _FIELD,
        np.rint(root * (2**_ROOT_BITS - 4)).astype(np.uint16),
    )


@kernel
def codes_to_lab(codes: np.ndarray, tables: LabTables, rows: np.ndarray, out: np.ndarray) -> None:
    """The look-ups of a row come first, so that the arithmetic after them vectorises."""
    width = codes.shape[1] // 3
    roots = np.empty((3, width), np.uint16)
    for row in range(rows.size):
        source, line = codes[row], out[3 * rows[row] :]
        for x in range(width):
            xyz = (
                tables.xyz[0, source[3 * x]]
                + tables.xyz[1, source[3 * x + 1]]
                + tables.xyz[2, source[3 * x + 2]]
            )
            for field in range(3):
                roots[field, x] = tables.root[xyz >> field * _FIELD + _FRACTION & 0x3FFF]
        for x in range(width):
            fx, fy, fz = np.int32(roots[0, x]), np.int32(roots[1, x]), np.int32(roots[2, x])
            line[3 * x] = (np.int32(116 * UNIT * fy) >> _ROOT_BITS) - 16 * UNIT
            line[3 * x + 1] = np.int32(500 * UNIT * (fx - fy)) >> _ROOT_BITS
            line[3 * x + 2] = np.int32(200 * UNIT * (fy - fz)) >> _ROOT_BITS


@inline
def _clip(value: float, low: float, high: float) -> float:
    """NaN becomes `low`."""
    value = value if value > low else low
    return value if value < high else high


@kernel
def rescale(
    values: np.ndarray,
    darks: np.ndarray,
    offsets: np.ndarray,
    gains: np.ndarray,
    bounds: tuple[float, float],
    starts: np.ndarray,
    out: np.ndarray,
) -> None:
    """Round and clip (value − offset) × gain, with an offset and a gain per column.

    Unless `darks` is empty, the value is the root of what lies above the dark level.
    """
    for row in range(starts.size):
        source, line = values[row], out[starts[row] :]
        for x in range(source.size):
            value = np.float64(source[x])
            if darks.size:
                value = np.sqrt(_clip(value - darks[x], 0.0, np.inf))
            line[x] = np.int32(
                np.rint(_clip((value - offsets[x]) * gains[x], bounds[0], bounds[1]))
            )


@kernel
def blank(valid: np.ndarray, rows: np.ndarray, features: np.ndarray) -> None:
    for row in range(rows.size):
        for x in range(valid.shape[1]):
            if not valid[row, x]:
                for channel in range(features.shape[1]):
                    features[np.uint64(rows[row] + x), channel] = BLANK
