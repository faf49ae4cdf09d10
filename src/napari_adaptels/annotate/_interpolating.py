"""Filling an object in between two slices in which it is drawn."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import cg

from .._grid.boxes import Box
from ._bonds import bonds_between, likeness
from ._pieces import Pieces


class Guiding(NamedTuple):
    contrast: float  # These two weaken bonds, as for splitting.
    rim: float
    look: float  # The pull of a piece's looking like the inside, or like what lies around it.
    prior: float  # The pull of the blended outlines.
    drawn: float  # That of the two slices.
    width: float  # Over which the blend turns from outside to inside, per root of the gap.
    trust: float  # The weight of the pieces' verdict over the blend's, midway.
    blur: float  # In pixels of the finest axis.


# `benchmarks/mending.py fit` fits these, and prints them in this form.
GUIDING = Guiding(
    contrast=4.1, rim=4.1, look=0.01, prior=0.0094, drawn=3.0, width=1.0, trust=2.0, blur=0.83
)


def blend(first: np.ndarray, last: np.ndarray, slices: int, spacing: np.ndarray) -> np.ndarray:
    """Signed distances, positive inside, for so many slices from one mask to the other.

    As far as the two do not overlap, each is moved towards the other. A thin, slanting tube would
    otherwise vanish midway.
    """
    ends = [_signed_distance(mask, spacing) for mask in (first, last)]
    overlap = np.count_nonzero(first & last) / min(first.sum(), last.sum())
    start, stop = (np.array(ndimage.center_of_mass(mask)) for mask in (first, last))
    drift = (stop - start) * max(1 - 2 * overlap, 0)
    return np.stack(
        [
            (1 - share) * ndimage.shift(ends[0], share * drift, order=1, mode="nearest")
            + share * ndimage.shift(ends[1], (share - 1) * drift, order=1, mode="nearest")
            if drift.any()
            else (1 - share) * ends[0] + share * ends[1]
            for share in np.linspace(0, 1, slices, dtype=np.float32)
        ]
    )


def _signed_distance(mask: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    if mask.all():
        return np.full(mask.shape, max(mask.shape), np.float32)
    inside, outside = (ndimage.distance_transform_edt(each, spacing) for each in (mask, ~mask))
    return np.where(mask, inside - 0.5, 0.5 - outside).astype(np.float32)


def guided(
    distances: np.ndarray, leaves: Pieces, box: Box, axis: int, fit: Guiding = GUIDING
) -> np.ndarray:
    """Blended distances, whose first axis is the box's `axis`, as a mask that follows the image.

    What the two slices say spreads through the leaves' bonds, and the blend holds it in place.
    """
    labels = np.moveaxis(leaves.labels[box], axis, 0)
    members = np.flatnonzero(np.bincount(labels.ravel()))
    numbers = np.zeros(members[-1] + 1, np.intp)
    numbers[members] = np.arange(members.size)
    labels = numbers.take(labels)

    def sums(where: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(where.ravel(), None if values is None else values.ravel(), members.size)

    spacing = np.append(leaves.spacing[axis], np.delete(leaves.spacing, axis))
    prior = np.tanh(distances / np.float32(fit.width * np.sqrt(len(labels) * spacing[0])))
    ends, depths = labels[[0, -1]], distances[[0, -1]]
    inside, outside, rim = (sums(ends[at]) for at in (depths > 0, depths < 0, abs(depths) < 1.5))
    core, around = sums(ends, depths.clip(0, 6)), sums(ends[(depths < 0) & (depths > -8)])
    sizes, colours = sums(labels), leaves.colours[members]
    weakness = fit.rim * likeness(colours, sizes, rim, core)
    bonds = bonds_between(leaves.contacts[members][:, members], colours, fit.contrast, weakness)

    holds = bonds.sum(axis=1) + fit.drawn * (inside + outside) + fit.prior * sizes
    pulls = fit.drawn * (inside - outside) + fit.prior * sums(labels, prior)
    pulls += fit.look * sizes * likeness(colours, sizes, inside, around)
    system, scaling = sparse.diags_array(holds) - bonds, sparse.diags_array(1 / holds)
    verdicts = cg(system, pulls, rtol=1e-3, M=scaling)[0].astype(np.float32)

    shares = np.linspace(0, 1, len(labels), dtype=np.float32)
    trust = np.expand_dims(
        fit.trust * np.sqrt(4 * shares * (1 - shares)), (*range(1, labels.ndim),)
    )
    return prior + trust * ndimage.gaussian_filter(verdicts.take(labels), fit.blur / spacing) > 0
