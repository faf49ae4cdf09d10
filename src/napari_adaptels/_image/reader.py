"""Boxes of an image that need not be in memory."""

import math
from dataclasses import dataclass

import numpy as np

from .._grid.boxes import Box, shape_of, whole, with_axis
from .._grid.lattice import Lattice
from .._grid.tiles import Grid
from .._settings import Settings
from .._util.lazy import Array, chunk_shape, read, unwrapped
from .input import Input
from .layout import Layout
from .source import Arrangement, Source, stacked

_SCAN_PIXELS = 2**24


def scan_grid(shape: tuple[int, ...]) -> Grid:
    """The boxes in which an image is read through: powers of two, as most stores' chunks are."""
    side = 1
    while side < max(shape[1:]) and _pixels(shape, 2 * side) <= _SCAN_PIXELS:
        side *= 2
    return Grid(shape, (max(_SCAN_PIXELS // math.prod(shape[1:]), 1), side, side, side))


def _pixels(shape: tuple[int, ...], side: int) -> int:
    return math.prod(min(side, length) for length in shape[1:])


@dataclass(frozen=True)
class Reader:
    image: Array
    mask: Array | None
    arrangement: Arrangement

    @classmethod
    def of(cls, image: Input, settings: Settings) -> Reader:
        return cls(image.data, image.mask, Arrangement.of(image, settings))

    @property
    def direct(self) -> Reader:
        """Without dask in between, where it only wraps a zarr array."""
        return Reader(unwrapped(self.image), unwrapped(self.mask), self.arrangement)

    @property
    def lattice(self) -> Lattice:
        return self.arrangement.layout.lattice

    def hides(self, box: Box) -> bool:
        """Whether the mask leaves nothing of a box."""
        mask, indices = self.mask, self.arrangement.layout.indices(box)
        return mask is not None and not any(read(mask, index).any() for index in indices)

    def source(self, box: Box) -> Source:
        shape = shape_of(box)
        indices = list(self.arrangement.layout.indices(box))
        channels, mask = len(self.arrangement.channels), None
        if self.mask is not None:
            mask = _stack([read(self.mask, index) for index in indices], shape[1:])
        if mask is None or mask.any():
            axis = self.arrangement.channel_axis
            parts = (read(self.image, with_axis(index, axis)) for index in indices)
            data = _stack([*map(self.arrangement.channels_last, parts)], (*shape[1:], channels))
        else:
            data = np.zeros((*shape, channels), self.image.dtype)
        layout = Layout(shape, Lattice(shape, self.lattice.spacing))
        return self.arrangement.source(layout, data, mask)

    def sources(self, boxes: list[Box]) -> list[Source]:
        """Boxes of the same planes. If a chunk is a whole plane, each plane is read only once."""
        frame, depth, *_ = boxes[0]
        plane = self.lattice.shape[2:]
        chunk = [
            n for a, n in enumerate(chunk_shape(self.image)) if a != self.arrangement.channel_axis
        ]
        if len(boxes) == 1 or chunk[-3:-2] > [1] or math.prod(chunk[-2:]) < math.prod(plane):
            return [self.source(box) for box in boxes]
        sheets = []
        for z in range(depth.start, depth.stop):
            sheet = self.source((frame, slice(z, z + 1), *whole(plane)))
            sheets.append(stacked([sheet.crop((*whole((1, 1)), *box[2:])) for box in boxes]))
        together = stacked(sheets, axis=1)
        rest = whole(together.layout.lattice.shape[1:])
        return [together.crop((slice(n, n + 1), *rest)) for n in range(len(boxes))]


def _stack(parts: list[np.ndarray], frame: tuple[int, ...]) -> np.ndarray:
    frames = [part.reshape(-1, *frame) for part in parts]
    return frames[0] if len(frames) == 1 else np.concatenate(frames)
