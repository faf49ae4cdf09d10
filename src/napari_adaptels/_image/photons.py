"""Evening out photon noise, whose variance rises with brightness."""

import numpy as np

from .ranges import Spread

_BINS = 8
_FEWEST_PER_BIN = 30
_CLEAN_GROUND = 0.002  # Noise over range. Below it the root scores better: benchmarks/photons.py.
_NOISIER = 9  # So many times the variance of the ground, at the top of the range, is plain.

Line = tuple[float, float]  # Variance against brightness: its slope, and its value at the low end.


def stabilise(values: np.ndarray, darks: np.ndarray) -> np.ndarray:
    """The generalised Anscombe transform, up to a factor; channels are last."""
    return np.sqrt(np.maximum(values - darks, 0))


def dark_level(runs: np.ndarray, spread: Spread, low: float, high: float) -> float:
    """The value at which noise would vanish.

    A camera adds an offset and noise of its own, so this is read off the line of variance
    against brightness. Without such a line the values are taken for plain counts.
    """
    line = _line_of_variance(runs, spread, low, high)
    return min(0.0, low) if line is None else _root_of(line, low)


def plain_dark_level(runs: np.ndarray, spread: Spread) -> float | None:
    """None unless bright things lie on a clean, dark ground, and are far noisier than it."""
    low, high = spread.low, spread.high
    if (
        not 0 < spread.noise < _CLEAN_GROUND * (high - low)
        or spread.middle > low + (high - low) / 10
    ):
        return None
    line = _line_of_variance(runs, spread, low, high)
    if line is None or line[0] * (high - low) < _NOISIER * max(spread.noise**2, line[1]):
        return None
    return _root_of(line, low)


def _root_of(line: Line, low: float) -> float:
    gain, at_low = line
    return low - max(at_low / gain, 0) - 3 / 8 * gain


def _line_of_variance(runs: np.ndarray, spread: Spread, low: float, high: float) -> Line | None:
    """None unless it rises."""
    left, centre, right = runs[1:4]
    is_within = np.maximum(abs(left - centre), abs(right - centre)) < high - low
    kept = spread.sound & is_within
    levels, squares = (
        (left + centre + right)[kept] / 3 - low,
        (left + right - 2 * centre)[kept] ** 2,
    )
    bins = (np.sqrt((levels / (high - low)).clip(0, 1 - 1e-9)) * _BINS).astype(np.intp)
    counts = np.bincount(bins, minlength=_BINS)
    variances = np.bincount(bins, squares, _BINS) / np.maximum(counts, 1)
    for _ in range(3):  # Leave out what is too large to be noise: edges.
        is_noise = squares <= 9 * variances[bins]
        held = np.maximum(np.bincount(bins, is_noise, _BINS), 1)
        variances = np.bincount(bins, squares * is_noise, _BINS) / held
    used = (counts >= _FEWEST_PER_BIN) & (variances > 0)
    if used.sum() < 2:
        return None
    means, variances = np.bincount(bins, levels, _BINS)[used] / counts[used], variances[used] / 6
    gain, at_low = np.polyfit(means, variances, 1, w=np.sqrt(counts[used]) / variances)
    return (float(gain), float(at_low)) if gain > 0 else None
