"""The range in which a channel's structure lies, whatever fill and outliers it has beside."""

import math
from typing import NamedTuple

import numpy as np

_TAIL = 0.001
_FEWEST = 64  # Of runs, or of values, outside flat areas. A drawing has fewer, and no fill.
_MOST_OUTLIERS = 0.08
_GAP = 3  # Outliers lie this many times as far from the median as the structure does.
_ABOVE_NOISE = 6


class Spread(NamedTuple):
    low: float
    high: float
    middle: float
    noise: float  # Typical, at the scale of single pixels.
    sound: np.ndarray  # Which runs are neither fill nor outliers.
    fills: np.ndarray  # The values of areas that are exactly constant.
    has_outliers: bool

    @property
    def limits(self) -> tuple[float, float]:
        """Values at or beyond these are fill, and no part of the picture."""
        margin = 0.02 * (self.high - self.low)
        below, above = self.fills < self.low - margin, self.fills > self.high + margin
        if np.count_nonzero(below | above) > 2:  # So many are regions, which must stay apart.
            return -math.inf, math.inf
        return self.fills[below].max(initial=-math.inf), self.fills[above].min(initial=math.inf)


def measure_spread(runs: np.ndarray) -> Spread:
    """From (5, n) runs of adjacent pixels. A run's median is blind to hot and dead ones."""
    centres, medians = runs[2], _median_of_five(*runs)
    fills = _fills(runs)
    sound = ~(np.isin(centres, fills) | np.isin(medians, fills))
    if fills.size and _is_drawn(runs[:, sound]):
        sound, fills = np.ones(centres.size, bool), fills[:0]
    curvatures = np.sort(abs(runs[1] + runs[3] - 2 * centres)[sound])
    noise = float(curvatures[curvatures.size * 2 // 3]) / 6**0.5
    ordered = np.sort(medians[sound])
    middle = ordered[ordered.size // 2]
    fence = _fence(ordered, noise)
    if fence < math.inf:
        sound &= abs(medians - middle) <= fence
        ordered = np.sort(medians[sound])
    low, high = _ends(ordered)
    is_calm = abs(centres - medians) <= 0.5 * (high - low) + _ABOVE_NOISE * noise
    if (sound & is_calm).any():
        sound &= is_calm
        low, high = _ends(np.sort(centres[sound]))
    return Spread(low, high, float(middle), noise, sound, fills, fence < math.inf)


def _is_drawn(runs: np.ndarray) -> bool:
    """Whether what lies outside the flat areas is next to nothing, or flat strokes as well."""
    if runs.shape[1] < _FEWEST:
        return True
    is_level = (runs[1] == runs[2]) | (runs[3] == runs[2])
    return bool(is_level.mean() > 0.75 and np.unique(runs[2]).size <= _FEWEST)


def _median_of_five(*values: np.ndarray) -> np.ndarray:
    a, b, c, d, e = values
    low = np.maximum(np.minimum(a, b), np.minimum(c, d))
    high = np.minimum(np.maximum(a, b), np.maximum(c, d))
    return np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), e))


def _ends(ordered: np.ndarray) -> tuple[float, float]:
    skipped = round(_TAIL * (ordered.size - 1))
    return float(ordered[skipped]), float(ordered[-1 - skipped])


def _fills(runs: np.ndarray) -> np.ndarray:
    """The values that mostly occur in flat runs. Noise makes some by chance, but not most."""
    flat = runs[2][(runs == runs[2]).all(axis=0)]
    if flat.size == 0:
        return flat
    values, counts = np.unique(flat, return_counts=True)
    ordered = np.sort(runs[2])
    occurrences = ordered.searchsorted(values, "right") - ordered.searchsorted(values)
    return values[(counts > 1) & (2 * counts > occurrences)]


def _fence(ordered: np.ndarray, noise: float) -> float:
    """How far from the median a few values lie that a wide gap parts from the structure.

    Without structure on this side of the gap they are the structure, as sparse spots are.
    """
    middle, most = ordered[ordered.size // 2], int(_MOST_OUTLIERS * ordered.size) + 1
    ends = np.concatenate([middle - ordered[:most], ordered[-most:] - middle])
    distances = np.sort(ends)[-most:]
    beyond = most - distances.searchsorted(_GAP * distances, "right")
    within = np.arange(most)[::-1] - beyond
    floor = _ABOVE_NOISE * noise
    structure = np.count_nonzero(abs(ordered - middle) > floor) - beyond
    # Blurred edges fill the gap in part. It may be fuller, the more structure there is to lose.
    fullness = (within + 1) / np.maximum(beyond, 1)
    is_gap = fullness < np.clip(structure / np.maximum(beyond, 1) / 12, 0.1, 1)
    is_gap &= (distances > floor) & (beyond > _TAIL / 3 * ordered.size) & (2 * structure > beyond)
    if not is_gap.any():
        return math.inf
    best = np.where(is_gap, fullness, np.inf).argmin()
    # About a third of those edges lie in the gap, and the rest below it.
    return float(distances[max(best - 2 * within[best], 0)])
