"""From the hills of the network's depths to objects. Hills may come from many blocks."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from ..._kernels.cells import hills

_FAINTEST = -2.0  # Log odds. No object is looked for where they are lower.
_STEEP = 6  # A ridge's height is its mean, weighted by this power: near that of its highest pass.
# Two hills are one object if the ridge reaches this share of the lower peak; clear cases first.
_CLEAR_PASSES, _PASS = (0.82, 0.68), 0.58
_BY_SPRAWL, _MOST_SPRAWL = 0.12, 1.4  # Long and uneven objects have necks of their own.
_BY_SIZE = 0.1  # More if together they have twice the usual volume, and less if half.
_SMALL = 0.1  # Of the usual volume. An object of that size is believed half as much.
_CERTAIN = 0.85  # A fainter object is outlined at a lower chance than a half, in proportion.


class Ridges(NamedTuple):
    """Where hills meet."""

    first: np.ndarray
    second: np.ndarray
    areas: np.ndarray  # Weighted.
    heights: np.ndarray  # Summed over that area.

    @classmethod
    def between(
        cls, numbers: np.ndarray, others: np.ndarray, heights: np.ndarray, beside: np.ndarray
    ) -> Ridges:
        """Of two arrays of neighbouring cells."""
        meet = (numbers != others) & (numbers > 0) & (others > 0)
        lower = np.minimum(heights[meet], beside[meet])
        weights = lower.astype(float) ** _STEEP
        return cls.summed([cls(numbers[meet], others[meet], weights, weights * lower)])

    @classmethod
    def summed(cls, parts: list[Ridges]) -> Ridges:
        """With each pair once."""
        first, second, areas, heights = map(np.concatenate, zip(*parts, strict=True))
        keys = np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)
        keys, rows = np.unique(keys, return_inverse=True)
        sums = (np.bincount(rows, each, keys.size) for each in (areas, heights))
        return cls(keys >> 32, keys & 0xFFFFFFFF, *sums)


class Hills(NamedTuple):
    """Row 0 of each table is idle."""

    peaks: np.ndarray
    # Over its cells: the chance of being inside, the height, and chance times height and contrast.
    sums: np.ndarray
    ridges: Ridges

    @classmethod
    def of(
        cls, odds: np.ndarray, heights: np.ndarray, contrast: np.ndarray
    ) -> tuple[Hills, np.ndarray]:
        """Of a block of (z, y, x), and the number of each cell's hill."""
        is_land = odds > _FAINTEST
        numbers = hills(np.ascontiguousarray(heights), np.ascontiguousarray(is_land))
        own, high, chances = (
            numbers[is_land].astype(np.intp),
            heights[is_land],
            expit(odds[is_land]),
        )
        peaks = np.zeros(own.max(initial=0) + 1, np.float32)
        np.maximum.at(peaks, own, high)
        terms = chances, high, chances * high, chances * contrast[is_land]
        sums = [np.bincount(own, each, peaks.size) for each in terms]
        ridges = [
            Ridges.between(n[:-1], n[1:], h[:-1], h[1:])
            for axis in range(3)
            for n, h in [(np.moveaxis(numbers, axis, 0), np.moveaxis(heights, axis, 0))]
        ]
        return cls(peaks, np.transpose(sums), Ridges.summed(ridges)), numbers

    def joined(self, pass_height: float, usual: float) -> tuple[Hills, np.ndarray]:
        """Along the ridges that are higher, and the new number of each."""
        first, second, areas, heights = self.ridges
        volumes = self.sums[:, 0]
        excess = np.log2((volumes[first] + volumes[second]) / usual).clip(-1, 1)
        is_high = heights > (pass_height + _BY_SIZE * excess).clip(max=0.9) * areas * np.minimum(
            self.peaks[first], self.peaks[second]
        )
        # A hill joins only one higher neighbour, or a foothill would join all the peaks around it.
        rises = self.peaks[first] < self.peaks[second]
        lower, upper = np.where(rises, first, second), np.where(rises, second, first)
        order = np.flatnonzero(is_high)[np.argsort(-(heights / areas)[is_high], stable=True)]
        chosen = order[np.unique(lower[order], return_index=True)[1]]
        links = sparse.coo_array(
            (np.ones(chosen.size), (lower[chosen], upper[chosen])), (self.peaks.size,) * 2
        )
        count, new = connected_components(links, directed=False)
        peaks = np.zeros(count, np.float32)
        np.maximum.at(peaks, new, self.peaks)
        sums = np.transpose([np.bincount(new, each, count) for each in self.sums.T])
        are_apart = new[first] != new[second]
        ridges = Ridges(*(each[are_apart] for each in (new[first], new[second], areas, heights)))
        return Hills(peaks, sums, Ridges.summed([ridges])), new


class Objects(NamedTuple):
    of_hills: np.ndarray  # The object of each hill.
    scores: np.ndarray  # From 0 to 1: how sure each is. Row 0 is idle.
    rims: np.ndarray  # The log odds at its outline.
    volumes: np.ndarray
    contrasts: np.ndarray

    @classmethod
    def of(cls, hills: Hills, usual: float, sprawl: float = 0) -> Objects:
        """`usual` is the volume of an object, in cells. `sprawl` is 0 for smooth, round ones."""
        of_hills = np.arange(hills.peaks.size)
        for pass_height in (*_CLEAR_PASSES, _PASS - _BY_SPRAWL * np.clip(sprawl, 0, _MOST_SPRAWL)):
            while True:
                before, (hills, new) = hills.peaks.size, hills.joined(pass_height, usual)
                of_hills = new[of_hills]
                if hills.peaks.size == before:
                    break
        volumes, heights, products, contrast_sums = hills.sums.T
        chances = products / heights.clip(min=1e-9)
        scores = chances * np.sqrt(hills.peaks) * volumes**2 / (volumes**2 + (_SMALL * usual) ** 2)
        rims = (chances / _CERTAIN / 2).clip(expit(_FAINTEST), 0.5)
        contrasts = contrast_sums / volumes.clip(min=1e-9)
        return cls(
            of_hills, scores, np.log(rims / (1 - rims)).astype(np.float32), volumes, contrasts
        )
