"""Putting a T to each merge of a tree, so that T means what it does for plain adaptels."""

from typing import NamedTuple

import numpy as np

_KNOTS = 48


class Regression(NamedTuple):
    """T rises from that of the leaves as a power of the segments' size. In logarithms:

    rise = power × log(leaves / segments) + contrast_gain × log(contrast / first contrast) + offset

    The contrast is between the mean colours that merge, and the first is that among the leaves.
    """

    power_2d: float  # The power starts from one of these two,
    power_3d: float
    power_per_leaf_size: float  # grows with log(pixels per leaf),
    power_per_leaf_contrast: float  # and with log(first contrast / T of the leaves).
    contrast_gain: float
    offset: float


# `benchmarks/tree_fit.py` fits such sets to runs of plain adaptels, and prints them in this form.
# The second is for leaves that grew on a halved image.
REGRESSION = Regression(
    power_2d=0.317,
    power_3d=-0.05,
    power_per_leaf_size=0.11,
    power_per_leaf_contrast=0.043,
    contrast_gain=0.19,
    offset=-0.08,
)
REFINED_REGRESSION = Regression(
    power_2d=0.184,
    power_3d=-0.337,
    power_per_leaf_size=0.156,
    power_per_leaf_contrast=0.0131,
    contrast_gain=-0.0412,
    offset=0.138,
)


def merge_heights(
    distances: np.ndarray,
    leaves: int,
    leaf_threshold: float,
    leaf_pixels: float,
    ndim: int,
    fit: Regression,
) -> np.ndarray:
    """For each merge, the T at which plain adaptels would be about as many as are then left.

    `distances` are those between the mean colours merged.
    """
    merges = distances.size
    if merges == 0:
        return np.empty(0)
    left = np.unique(np.geomspace(leaves - merges, leaves - 1, _KNOTS).round().astype(int))[::-1]
    done = leaves - left
    contrast = _mean_between(distances, done - left // 3 - 1, done + left // 3)
    first_contrast = _mean_between(distances, np.array(0), np.array(leaves // 3 + 1))
    power = fit.power_2d if ndim == 2 else fit.power_3d
    power += fit.power_per_leaf_size * np.log(leaf_pixels)
    power += fit.power_per_leaf_contrast * np.log(first_contrast / leaf_threshold)
    rise = np.clip(power, 0.25, 1) * np.log(leaves / left)
    rise += fit.contrast_gain * np.log(contrast / first_contrast).clip(-1, 2)
    rise = np.maximum.accumulate(np.append(0, rise + fit.offset))
    thinning = np.log(leaves / (leaves - np.arange(1, merges + 1)))
    # The small slope keeps merges apart where the rise is flat.
    heights = leaf_threshold * np.exp(
        np.interp(thinning, np.log(leaves / np.append(leaves, left)), rise) + 1e-3 * thinning
    )
    # As in plain adaptels, what differs by T or more from all that it could join stays apart.
    return np.maximum(heights, np.minimum.accumulate(distances[::-1])[::-1])


def _mean_between(values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Never 0, as it goes into a logarithm."""
    sums = np.append(0, values.cumsum(dtype=float))
    starts, stops = starts.clip(0, values.size), stops.clip(0, values.size)
    return (sums[stops] - sums[starts]) / (stops - starts) + 1e-3
