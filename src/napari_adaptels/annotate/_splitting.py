"""Cutting an object in two between two points, where it is narrow or shows an edge."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from .._grid.boxes import corner_of
from ._bonds import bonds_between, likeness
from ._pieces import Pieces, rows_of
from .regions import Point, Region


class Cutting(NamedTuple):
    contrast: float  # How much a difference between two pieces weakens their bond,
    rim: float  # and how much their looking like the object's outer rim does.
    depth: float  # Deep inside, a bond is stronger by its depth to this power.
    balance: float  # A cut's cost is divided by the product of the parts' shares to this power.
    halfway: float  # What it costs a cut to be near a point.
    blur: float  # In widths of a piece.


# `benchmarks/mending.py fit` fits these, and prints them in this form.
CUTTING = Cutting(contrast=1.6, rim=1.0, depth=1.7, balance=0.7, halfway=0.5, blur=0.9)


def part_at(
    other: Point, point: Point, region: Region, pieces: Pieces, fit: Cutting = CUTTING
) -> np.ndarray:
    """The mask of the part of a region that goes with `other`. `pieces` cover just the region.

    A potential falls from one point to the other, fastest across weak bonds. Of its level sets,
    the cheapest cut is taken.
    """
    ends = pieces.at(point), pieces.at(other)
    bonds = _bonds(region, pieces, fit)
    distances = [np.linalg.norm(pieces.centres - pieces.centres[end], axis=1) for end in ends]
    nearness = distances[0] / (distances[0] + distances[1])
    potential = _potential(bonds, ends, nearness)
    chosen = _cheapest_level_set(bonds, potential, ends, pieces.sizes, nearness, fit)

    width = (pieces.sizes[1:].mean() * pieces.pixel_volume) ** (1 / pieces.ndim)
    votes = np.where(chosen, 1, -1).astype(np.float32).take(pieces.labels) * region.mask
    part = region.mask & (ndimage.gaussian_filter(votes, fit.blur * width / pieces.spacing) > 0)
    near, far = (tuple(np.subtract(each, corner_of(region.box))) for each in (point, other))
    if part[near] or not part[far]:  # A part so small that the blur wiped it out.
        part = votes > 0
    return part


def _bonds(region: Region, pieces: Pieces, fit: Cutting) -> sparse.csr_array:
    """An inner edge tends to look like the outer one, be that dark or bright."""
    depths, sizes = _depths(region, pieces), pieces.sizes
    rim, core = sizes / (1 + (depths / np.percentile(depths[1:], 15)) ** 4), sizes * depths**2
    weakness = fit.rim * likeness(pieces.colours, sizes, rim, core) - fit.depth * np.log(depths)
    return bonds_between(pieces.contacts, pieces.colours, fit.contrast, weakness)


def _depths(region: Region, pieces: Pieces) -> np.ndarray:
    """Of each piece's centre below the region's surface."""
    pads = [(int(length > 1),) * 2 for length in region.mask.shape]
    depths = ndimage.distance_transform_edt(np.pad(region.mask, pads), pieces.spacing)
    places = np.rint(pieces.centres / pieces.spacing).astype(int) - corner_of(region.box)
    return np.maximum(depths[tuple((places + np.array(pads)[:, 0]).T)], 0.5)


def _potential(bonds: sparse.csr_array, ends: tuple[int, int], nearness: np.ndarray) -> np.ndarray:
    """0 and 1 at the two ends. A piece that is joined to neither takes its `nearness`."""
    totals = bonds.sum(axis=1)
    pull = np.full(totals.size, 1e-9 * (totals.mean() + 1))
    pull[list(ends)] *= 1e18
    return spsolve((sparse.diags_array(totals + pull) - bonds).tocsc(), pull * nearness)


def _cheapest_level_set(
    bonds: sparse.csr_array,
    potential: np.ndarray,
    ends: tuple[int, int],
    sizes: np.ndarray,
    nearness: np.ndarray,
    fit: Cutting,
) -> np.ndarray:
    ranks, rows = potential.argsort(stable=True).argsort(), rows_of(bonds)
    rising = ranks[rows] < ranks[bonds.indices]
    first, last, weights = ranks[rows][rising], ranks[bonds.indices][rising], bonds.data[rising]

    def across(values: np.ndarray) -> np.ndarray:
        """Per rank: the sum over the bonds that a cut just above it would break."""
        steps = np.bincount(first, values, ranks.size) - np.bincount(last, values, ranks.size)
        return steps.cumsum().clip(min=0)[:-1]

    cuts = across(weights)
    places = (nearness[rows] + nearness[bonds.indices])[rising] / 2
    off_centre = across(weights * (2 * places - 1) ** 2) / (cuts + 1e-12)
    shares = (np.bincount(ranks, sizes).cumsum()[:-1] / sizes.sum()).clip(1e-9, 1 - 1e-9)
    costs = (
        (cuts + 1e-9) / (shares * (1 - shares)) ** fit.balance * np.exp(fit.halfway * off_centre)
    )
    lowest, highest = np.sort(ranks[list(ends)])
    return ranks > lowest + costs[lowest:highest].argmin()
