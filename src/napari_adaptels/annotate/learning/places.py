"""Where in an image each class lies, for anatomy that looks like what surrounds it."""

from typing import NamedTuple

import numpy as np

from .strokes import Painted

_LEAST_SPREAD, _OF_ONE_LEAF = 0.06, 0.2  # Of the image's side. Few leaves tell little.
_TAILS = 6  # The degrees of freedom of Student's t.
_COMPACT = 0.7  # A class's spread, over that of the widest other.
_ALIKE = 0.3  # The share of leaves whose look is mistaken.
_COMPARED = 600


class Homes(NamedTuple):
    """Per class. One without a home has a spread of 0."""

    middles: np.ndarray
    spreads: np.ndarray  # Covariances.

    @classmethod
    def of(cls, painted: Painted, may_have_one: np.ndarray) -> Homes:
        """In a volume, a class has one if it keeps together and its look does not set it off.

        The labels are indices into `may_have_one`.
        """
        count = may_have_one.size
        homes = cls(np.zeros((count, 3)), np.zeros((count, 3, 3)))
        each = [painted.places[painted.labels == code] for code in range(count)]
        widths = np.sqrt([places.var(axis=0).sum() for places in each])
        is_volume = np.ptp(painted.places, axis=0).all()
        for code in np.flatnonzero(may_have_one & is_volume & (widths < _COMPACT * widths.max())):
            if _mistaken(painted, int(code)) > _ALIKE:
                homes.middles[code] = each[code].mean(axis=0)
                least = _LEAST_SPREAD + _OF_ONE_LEAF / np.sqrt(len(each[code]))
                homes.spreads[code] = np.cov(each[code].T, bias=True) + least**2 * np.eye(3)
        return homes

    def weights(self, places: np.ndarray) -> np.ndarray:
        """(places, classes): 1 at a class's home, and falling away from it."""
        weights = np.ones((len(places), len(self.middles)), np.float32)
        for code in np.flatnonzero(self.spreads.any(axis=(1, 2))):
            offsets = places - self.middles[code]
            squares = np.einsum("ni,ni->n", offsets @ np.linalg.inv(self.spreads[code]), offsets)
            near = 4 * (1 + squares / _TAILS) ** (-(_TAILS + places.shape[1]) / 2)
            weights[:, code] = near.clip(max=1.5)
        return weights


def _mistaken(painted: Painted, code: int) -> float:
    """How often a leaf and the most similar one of another stroke disagree on being of a class."""
    rows, labels, _, strokes, _ = painted.only(
        slice(None, None, len(painted.rows) // _COMPARED + 1)
    )
    rows, is_own = (rows - rows.mean(axis=0)) / (rows.std(axis=0) + 1e-6), labels == code
    distances = np.where(
        strokes[:, None] == strokes, np.inf, (rows**2).sum(axis=1) - 2 * rows @ rows.T
    )
    is_wrong = is_own[distances.argmin(axis=1)] != is_own
    return float(np.mean([is_wrong[side].mean() for side in (is_own, ~is_own) if side.any()]))
