"""An image on a grid of cells on which its objects have the size that the network knows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._grid.boxes import Box
from ..._grid.lattice import Lattice
from ..._kernels.cells import resample
from ..._kernels.jit import frozen

SIZE = 5.5  # Of a usual object, in cells. See `size_of`.
_FINEST = {2: 0.4, 3: 0.75}  # Pixels per cell, by dimensions. This bounds the memory.
_THICKEST = 0.3  # Slices per cell.


def size_of(areas: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Of sections: between their radius and their half width, so that rods stay wide enough."""
    return np.asarray(np.sqrt(np.sqrt(areas / np.pi) * depths))


def resampled(
    values: np.ndarray, places: Sequence[np.ndarray], steps: Sequence[float]
) -> np.ndarray:
    """The means over cells, whose middles and widths are given in pixels for the first axes."""
    for axis, (middles, step) in enumerate(zip(places, steps, strict=True)):
        shape, reach = values.shape, (max(step, 1) + 1) / 2
        if step == 1 and middles.size == shape[axis] and middles[0] == 0:
            continue
        middles, taps = middles.clip(0, shape[axis] - 1), min(int(np.ceil(2 * reach)), shape[axis])
        starts = (np.floor(middles - reach).astype(np.int64) + 1).clip(0, shape[axis] - taps)
        weights = (reach - abs(starts[:, None] + np.arange(taps) - middles[:, None])).clip(0, 1)
        weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
        values = resampled_by(values, axis, starts, weights)
    return values


def resampled_by(
    values: np.ndarray, axis: int, starts: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    before, (length, *after) = values.shape[:axis], values.shape[axis:]
    rows = frozen(values).reshape(math.prod(before), length, -1)
    return resample(rows, starts, weights).reshape(*before, -1, *after)


def to_cells(
    colours: np.ndarray, places: Sequence[np.ndarray], steps: Sequence[float]
) -> np.ndarray:
    """The mean of each channel, and after them the deviation within the cell: its grain."""
    means = resampled(colours, places, steps)
    squares = resampled(np.einsum("...c,...c", colours, colours), places, steps)
    grain = np.sqrt((squares - np.einsum("...c,...c", means, means)).clip(min=0))
    return np.concatenate([means, grain[..., None]], axis=-1)


class CellGrid(NamedTuple):
    """They cover a lattice exactly, and are cubes unless its slices are far apart."""

    shape: tuple[int, ...]  # (frames, z, y, x)
    steps: np.ndarray  # Pixels per cell, along z, y and x.
    has_sides: bool  # Whether the slices are so close that a volume can be seen from the side.

    @classmethod
    def of(cls, lattice: Lattice, size: float, may_turn: bool = True) -> CellGrid:
        """For objects of that size, in pixels of the finest axis."""
        step = max(size / SIZE, _FINEST[lattice.ndim])
        steps, (frames, *lengths) = step / np.array(lattice.spacing), lattice.shape
        has_sides = may_turn and steps[0] >= _THICKEST and lengths[0] / steps[0] >= 3 * SIZE
        steps[0] = steps[0] if has_sides else max(steps[0], 1)
        counts = np.rint(lengths / steps).clip(min=1).astype(int)
        return cls((frames, *counts.tolist()), lengths / counts, bool(has_sides))

    def places(self, box: Box) -> list[np.ndarray]:
        """Of the middles of a box of cells, in pixels, along z, y and x."""
        return [
            (np.r_[part] + 0.5) * step - 0.5 for part, step in zip(box[1:], self.steps, strict=True)
        ]
