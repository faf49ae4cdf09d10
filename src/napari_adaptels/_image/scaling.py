"""Intensities to features on which one T means the same in every image."""

from dataclasses import dataclass

import numpy as np

from .._grid.boxes import Box
from .._kernels.convert import WHITE, blank, codes_to_lab, lab_tables, rescale
from .._kernels.jit import frozen
from .._kernels.pixels import UNIT
from .._settings import Settings
from .._util.workers import Workers
from .colour import colour_ranges
from .features import LINEAR
from .photons import dark_level, plain_dark_level, stabilise
from .ranges import Spread, measure_spread
from .sampling import sample_runs
from .source import Source

_COMPILED_DTYPES = tuple(map(np.dtype, (np.uint8, np.uint16, np.float32, np.float64)))
_SOFTNESS = 75 * UNIT
_LARGEST = 32767.0


@dataclass(frozen=True)
class Scaling:
    rgb: bool
    ranges: np.ndarray  # (channels, 2): the values for 0 and 100, or for black and white.
    weights: np.ndarray  # Per channel; the largest is 1.
    darks: np.ndarray | None = None  # Per channel, if photon noise is to be evened out.
    limits: np.ndarray | None = None  # (channels, 2), if there is fill outside the ranges.
    has_fill: bool = False  # Within them or not.
    has_outliers: bool = False


def measure_scaling(source: Source, settings: Settings) -> Scaling:
    given = np.array(settings.channel_weights or [1.0] * source.data.shape[-1])
    weights, ranges = given[given > 0] / given.max(), None
    if settings.value_range is not None:
        ranges = _per_channel(settings.value_range, given.size)[given > 0]
    if source.valid is not None and not source.valid.any():
        return Scaling(False, np.tile([0.0, 1.0], (weights.size, 1)), weights)
    if source.rgb:
        return Scaling(True, _colour_ranges(source) if ranges is None else ranges, weights)

    runs = _sample(source)
    spreads = [measure_spread(channel) for channel in runs]
    is_measured = ranges is None
    if ranges is None:
        ranges = np.array([_range(source, c, spread) for c, spread in enumerate(spreads)])
    darks, pairs = None, list(zip(runs, spreads, strict=True))
    if settings.model == "poisson":
        darks = np.array([dark_level(*p, *ends) for p, ends in zip(pairs, ranges, strict=True)])
    elif settings.model is None and is_measured:
        found = [plain_dark_level(*pair) for pair in pairs]
        darks = None if None in found else np.array(found)
    limits = np.array([spread.limits for spread in spreads])
    return Scaling(
        False,
        ranges,
        weights,
        darks,
        limits if np.isfinite(limits).any(axis=1).all() else None,
        all(spread.fills.size for spread in spreads),
        is_measured and any(spread.has_outliers for spread in spreads),
    )


def _per_channel(ranges: tuple[tuple[float, float], ...], channels: int) -> np.ndarray:
    if len(ranges) not in (1, channels):
        raise ValueError(
            f"value_range has {len(ranges)} pairs, but the image has {channels} channel(s). "
            "Give one (low, high) for all, or one per channel."
        )
    return np.broadcast_to(ranges, (channels, 2))


def _sample(source: Source) -> np.ndarray:
    pixels = source.layout.lattice.pixels
    return sample_runs(source.data, source.valid, min(2**13 + pixels // 128, 2**16))


def _colour_ranges(source: Source) -> np.ndarray:
    data, where = source.data, True if source.valid is None else source.valid[..., np.newaxis]
    top = float(data.max(initial=0, where=where))
    # The usual photographs need no sample.
    if data.dtype.kind in "bu" and 1 < top <= 255:
        return np.array([[0.0, 255.0]] * 3)
    if 1 / 16 <= top <= 1 and data.min(initial=0, where=where) >= 0:
        return np.tile([0.0, 1.0], (3, 1))
    return colour_ranges(_sample(source), top)


def _range(source: Source, channel: int, spread: Spread) -> tuple[float, float]:
    """For a channel that is nearly all one value: from that value to the typical other one."""
    if spread.low < spread.high:
        return spread.low, spread.high
    values, ground = source.data[..., channel], spread.low
    differs = values != values.dtype.type(ground)
    spots = values[differs if source.valid is None else differs & source.valid].astype(float)
    if spots.size == 0:
        return ground, ground + max(abs(ground), 1)
    return ground, ground + np.percentile(abs(spots - ground), 75, method="lower")


def find_fill(source: Source, scaling: Scaling) -> np.ndarray | None:
    """Where every channel is at one of its limits."""
    if scaling.limits is None:
        return None
    low, high = scaling.limits.T
    fill = ((source.data <= low) | (source.data >= high)).all(axis=-1)
    return fill if source.valid is None else fill & source.valid


def to_features(source: Source, scaling: Scaling, workers: Workers) -> np.ndarray:
    """int16 (cells, channels) on the source's lattice."""
    lattice = source.layout.lattice
    channels, width = source.data.shape[-1], lattice.shape[-1]
    features = np.zeros((lattice.cells, channels), np.int16)
    ends = scaling.ranges.T
    low, high = ends if scaling.darks is None else stabilise(ends, scaling.darks)
    is_8_bit = source.data.dtype == np.uint8 and scaling.ranges.tolist() == [[0, 255]] * 3
    if not (scaling.rgb and is_8_bit):
        darks = np.tile([] if scaling.darks is None else scaling.darks, width)
        span = WHITE if scaling.rgb else 100 * UNIT
        offsets, gains = np.tile(low, width), np.tile(span * scaling.weights / (high - low), width)

    def convert(box: Box) -> None:
        rows = lattice.rows(box).ravel()
        values = _compilable(source.data[box]).reshape(rows.size, -1)
        if not scaling.rgb:
            bounds, starts = (-_LARGEST, _LARGEST), rows * channels
            rescale(values, darks, offsets, gains, bounds, starts, features.ravel())
            if scaling.has_outliers:
                part = lattice.view(features)[box]
                far = np.nonzero(abs(part - np.int32(50 * UNIT)) > LINEAR)
                raw, channel = source.data[box][far], far[-1]
                raw = stabilise(raw, darks[channel]) if darks.size else raw
                part[far] = _softened((raw - offsets[channel]) * gains[channel])
        elif is_8_bit:
            codes_to_lab(values, lab_tables(256), rows, features.ravel())
        else:
            codes = np.empty(values.shape, np.uint16)
            starts = np.arange(rows.size) * codes.shape[1]
            rescale(values, darks, offsets, gains, (0.0, float(WHITE)), starts, codes.ravel())
            codes_to_lab(frozen(codes), lab_tables(WHITE + 1), rows, features.ravel())
        if source.valid is not None:
            blank(frozen(source.valid[box]).reshape(rows.size, -1), rows, features)

    workers.map(convert, lattice.boxes[1])
    return features


def _softened(features: np.ndarray) -> np.ndarray:
    """Far from the range, on a log scale: outliers may be objects too, and keep some contrast."""
    away = np.nan_to_num(features) - 50 * UNIT
    kept = LINEAR + _SOFTNESS * np.log1p(np.maximum(abs(away) - LINEAR, 0) / _SOFTNESS)
    return np.rint(50 * UNIT + np.copysign(kept, away)).clip(-_LARGEST, _LARGEST)


def _compilable(values: np.ndarray) -> np.ndarray:
    """The same values in one of the few dtypes that the kernels are compiled for."""
    dtype = next((d for d in _COMPILED_DTYPES if np.can_cast(values.dtype, d)), np.float64)
    return frozen(values.astype(dtype, copy=False))
