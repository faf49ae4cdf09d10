"""Where pixels lie in the kernels' flat arrays, and how the arrays are cut into boxes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

import numpy as np

from .._kernels.pixels import Extent, Geometry
from .boxes import Box, cut, row_starts

MAX_CELLS = 2**32 - 1  # The kernels keep flat indices in 32 bits.
_BOX_PIXELS = 2**19
_SHORTEST_HALVED = 4
_SMALLEST_SHARED_JOB = 2**18  # Below this, waking a thread costs more than it saves.


@dataclass(frozen=True)
class Lattice:
    """Independent frames of (depth, height, width) pixels; the depth is 1 in 2D.

    Wall cells follow each row, one wall row each plane and one wall plane each volume, so
    that a neighbour is always a fixed offset away and no kernel tests for the border.
    """

    shape: tuple[int, ...]
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)  # Per spatial axis; the finest is 1.

    @property
    def ndim(self) -> int:
        return 3 if self.shape[1] > 1 else 2

    @cached_property
    def pixels(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def strides(self) -> tuple[int, int, int, int]:
        _, depth, height, width = self.shape
        # Rows that are a power of two apart would fight over the same few cache sets.
        row = width + 1 if width < 500 else (width + 16) // 32 * 32 + 16
        plane = (height + 1) * row
        return plane * (depth + (depth > 1)), plane, row, 1

    @cached_property
    def origin(self) -> int:
        return sum(self.strides[-self.ndim :])

    @cached_property
    def cells(self) -> int:
        return self.origin + self.shape[0] * self.strides[0]

    def view(self, flat: np.ndarray) -> np.ndarray:
        """The pixels of a flat array, without the walls, as (frames, depth, height, width, ...)."""
        frames, depth, height, width = self.shape
        row = self.strides[2]
        walled = flat[self.origin :].reshape(frames, -1, height + 1, row, *flat.shape[1:])
        return walled[:, :depth, :height, :width]

    def rows(self, box: Box) -> np.ndarray:
        """The flat index at which each row of a box starts, as (frames, depth, height)."""
        return row_starts(box, self.strides, self.origin)

    def index(self, place: Sequence[Any]) -> np.ndarray:
        """The flat indices of (frame, z, y, x)."""
        offsets = (p * stride for p, stride in zip(place, self.strides, strict=True))
        return np.asarray(sum(offsets, self.origin))

    def geometry(self, frame: int) -> Geometry:
        frame_stride, plane, row, _ = self.strides
        return Geometry(self.origin + frame * frame_stride, plane, row, self.spacing)

    @cached_property
    def extent(self) -> Extent:
        return Extent(self.origin, *self.strides[:3], *self.shape[1:])

    @cached_property
    def halving_factors(self) -> tuple[int, ...]:
        """Along z, y and x. Thick slices are left until the pixels have become about as wide."""
        axes = zip(self.shape[1:], self.spacing, strict=True)
        return tuple(2 if length >= _SHORTEST_HALVED and size < 1.5 else 1 for length, size in axes)

    def halved(self, factors: tuple[int, ...]) -> Lattice:
        lengths = (-(-n // factor) for n, factor in zip(self.shape[1:], factors, strict=True))
        sizes = (max(s * factor / 2, 1.0) for s, factor in zip(self.spacing, factors, strict=True))
        return lattice_of((self.shape[0], *lengths), tuple(sizes))

    @cached_property
    def face_areas(self) -> tuple[float, ...]:
        """The area of a pixel's face across each axis, over the largest."""
        return tuple(1 / size for size in self.spacing)

    @property
    def face_steps(self) -> tuple[int, ...]:
        """The flat offsets of `steps(1)`, quickly."""
        strides = self.strides[-self.ndim :]
        return (*(-stride for stride in strides), *reversed(strides))

    def steps(self, connectivity: int) -> tuple[list[int], np.ndarray]:
        """Per neighbour: its flat offset, and how far away it is along each axis."""
        moves = np.array(
            [
                move
                for move in product((-1, 0, 1), repeat=self.ndim)
                if 0 < sum(map(abs, move)) <= connectivity
            ]
        )
        offsets = moves @ self.strides[-self.ndim :]
        return offsets.tolist(), abs(moves) * self.spacing[-self.ndim :]

    def cube_side(self, pixels: float) -> float:
        """The physical side of a cube of so many pixels, flattened where the frame is thinner."""
        return float(np.exp(np.interp(math.log(pixels), *self._cubes)))

    @cached_property
    def _cubes(self) -> tuple[np.ndarray, np.ndarray]:
        lengths, sizes = self.shape[1:], self.spacing
        # Along an axis it holds side / size pixels, but at least 1 and at most all. Between the
        # sides at which that changes, its pixels are a power of the side.
        sides = sorted({*sizes, *(n * size for n, size in zip(lengths, sizes, strict=True))})
        held = [
            math.prod(min(max(side / size, 1), n) for n, size in zip(lengths, sizes, strict=True))
            for side in sides
        ]
        return np.log(held), np.log(sides)

    @cached_property
    def boxes(self) -> tuple[tuple[int, ...], list[Box]]:
        """Boxes of whole rows for the passes that stream, and their number along each axis."""
        frames, depth, height, _ = self.shape
        wanted = 2 * math.ceil(self.pixels / _BOX_PIXELS / 2)
        counts = [1, 1, 1, 1]
        while self.pixels >= _SMALLEST_SHARED_JOB and math.prod(counts) < wanted:
            if counts[0] < frames:
                counts[0] = min(frames, wanted)
            elif depth / counts[1] > height / counts[2] and counts[1] < depth:
                counts[1] += 1
            elif counts[2] < height:
                counts[2] += 1
            else:
                break
        return tuple(counts), cut(self.shape, counts)


@lru_cache(maxsize=64)
def lattice_of(shape: tuple[int, ...], spacing: tuple[float, ...]) -> Lattice:
    """The same one again, which spares a small image working out its strides and boxes anew."""
    return Lattice(shape, spacing)


def bounds(box: Box) -> np.ndarray:
    """(start, stop) along z, y and x, as the kernels take a box."""
    return np.array([(part.start, part.stop) for part in box[1:]])


def row_span(box: Box) -> tuple[int, ...]:
    """Start and stop of frames, z and y, as the kernels take a box of whole rows."""
    return box[0].start, box[0].stop, box[1].start, box[1].stop, box[2].start, box[2].stop
