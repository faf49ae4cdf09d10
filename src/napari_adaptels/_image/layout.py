"""How an image's axes map onto the kernels' lattice."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .._grid.boxes import Box
from .._grid.lattice import Lattice, lattice_of


@dataclass(frozen=True)
class Layout:
    shape: tuple[int, ...]  # Of the labels.
    lattice: Lattice
    joined: int = 3  # The last axes, which are segmented together. Those before are frames.

    @classmethod
    def of(cls, shape: tuple[int, ...], sizes: Sequence[float], per_slice: bool) -> Layout:
        joined = min(len(shape), 2 if per_slice else 3)
        # Axes of one pixel are dropped, so that a 1 × H × W stack is the image that it holds.
        kept = [axis for axis in range(len(shape) - joined, len(shape)) if shape[axis] > 1]
        finest = min((sizes[axis] for axis in kept), default=1.0)
        # Rounded, so that the same spacing in another unit gives the very same ratios.
        ratios = [float(f"{min(sizes[axis] / finest, 1e6):.5g}") for axis in kept]
        padding = 3 - len(kept)
        lattice = lattice_of(
            (math.prod(shape[:-joined]), *[1] * padding, *(shape[axis] for axis in kept)),
            (*[1.0] * padding, *ratios),
        )
        return cls(shape, lattice, joined)

    def with_unit_axis(self, axis: int) -> Layout:
        """The same pixels, with one more axis of length 1 in their labels."""
        shape = (*self.shape[:axis], 1, *self.shape[axis:])
        return Layout(shape, self.lattice, self.joined + (axis > len(self.shape) - self.joined))

    def places(self, points: np.ndarray) -> np.ndarray:
        """Rows of (frame, z, y, x) on the lattice, as rows of places in the labels."""
        outer = self.shape[: -self.joined]
        found = np.zeros((len(points), len(self.shape)), points.dtype)
        if outer:
            found[:, : len(outer)] = np.transpose(np.unravel_index(points[:, 0].astype(int), outer))
        kept = [axis for axis in range(len(outer), len(self.shape)) if self.shape[axis] > 1]
        found[:, kept] = points[:, 4 - len(kept) :]
        return found

    def index_of(self, start: np.ndarray, stop: np.ndarray) -> tuple[slice, ...]:
        """The index into the labels of a box within one frame of the lattice."""
        first, last = self.places(np.array([start, stop - 1]))
        return tuple(slice(int(a), int(b) + 1) for a, b in zip(first, last, strict=True))

    def indices(self, box: Box) -> Iterator[Box]:
        """The indices into the labels that, one after another, hold a box of the lattice."""
        outer, inner = self.shape[: -self.joined], self.shape[-self.joined :]
        parts = iter(box[4 - sum(length > 1 for length in inner) :])
        within = [next(parts) if length > 1 else slice(0, 1) for length in inner]
        if not outer:
            yield tuple(within)
            return
        frame = box[0].start
        while frame < box[0].stop:
            *before, start = map(int, np.unravel_index(frame, outer))
            count = min(outer[-1] - start, box[0].stop - frame)
            yield (*(slice(i, i + 1) for i in before), slice(start, start + count), *within)
            frame += count
