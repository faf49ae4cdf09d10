"""A square of a slice, resampled to the size at which the network sees it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._grid.boxes import Box, box_between, shape_of
from ..._kernels.pixels import BLANK
from ..regions import Region

SIDE = 64  # Cells.
FRAMING = 1.7  # A patch around an object is so many times its length.
_LEAST_SIDE = 14  # Pixels.
_MOST_READ = 3  # Pixels per cell and axis. A wider patch skips pixels.
_CELLS = np.arange(SIDE, dtype=np.float32)


class Picture(NamedTuple):
    """One slice of the features."""

    values: np.ndarray  # (height, width, channels)
    spacing: np.ndarray  # Lengths are in its unit, and points in pixels.

    def valid(self, box: Box) -> Region:
        """The pixels of a box that are not masked."""
        return Region(box, self.values[box][..., 0] != BLANK)

    @property
    def extent(self) -> float:
        return float(np.multiply(self.values.shape[:2], self.spacing).max())


@dataclass(frozen=True, eq=False)
class Patch:
    picture: Picture
    centre: np.ndarray
    side: float

    @classmethod
    def at(cls, picture: Picture, centre: ArrayLike, side: float) -> Patch:
        least = _LEAST_SIDE * picture.spacing.min()
        return cls(picture, np.asarray(centre, float), max(side, least))

    @classmethod
    def around(cls, picture: Picture, box: Box) -> Patch:
        low, high = np.array([(part.start, part.stop) for part in box]).T
        side = FRAMING * ((high - low) * picture.spacing).max()
        return cls.at(picture, (low + high - 1) / 2, side)

    @cached_property
    def box(self) -> Box:
        reach = self._steps * SIDE / 2
        low, high = np.ceil(self.centre - reach), np.floor(self.centre + reach) + 1
        return box_between(low, high, self.picture.values.shape[:2])

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self.box)

    @cached_property
    def colours(self) -> np.ndarray:
        """(channels, SIDE, SIDE). Beyond the image, its edge is repeated."""
        return self.colours_of(self.picture)

    def colours_of(self, picture: Picture) -> np.ndarray:
        pixels = picture.values[self._read].transpose(2, 0, 1).astype(np.float32, order="C")
        if pixels[0].min() == BLANK:
            is_blank = pixels[0] == BLANK
            fill = 0 if is_blank.all() else np.median(pixels[:, ~is_blank], axis=1)[:, None]
            pixels[:, is_blank] = fill
        return self._resampled(pixels)

    def shares(self, region: Region) -> np.ndarray:
        """How much of each cell a region covers."""
        mask = region.within(self.box).mask[:: self._read[0].step, :: self._read[1].step]
        return self._resampled(mask.astype(np.float32))

    def spot(self, point: ArrayLike, width: float) -> np.ndarray:
        """A bell at a pixel, so many cells wide."""
        cell = ((point - self.centre) / self._steps + (SIDE - 1) / 2).astype(np.float32)
        return np.outer(*np.exp(-(((_CELLS - cell[:, None]) / width) ** 2)))

    def to_pixels(self, cells: np.ndarray) -> np.ndarray:
        """Values of the cells, interpolated for each pixel of the box."""
        rows, columns = (
            _tents((np.r_[part] - centre) / step + (SIDE - 1) / 2, _CELLS, max(1 / step, 1))
            for part, centre, step in zip(self.box, self.centre, self._steps, strict=True)
        )
        return np.asarray(rows @ cells @ columns.T)

    @cached_property
    def _steps(self) -> np.ndarray:
        """Pixels per cell."""
        return self.side / SIDE / self.picture.spacing

    @cached_property
    def _read(self) -> Box:
        skips = np.ceil(self._steps / _MOST_READ).astype(int).tolist()
        return tuple(slice(p.start, p.stop, n) for p, n in zip(self.box, skips, strict=True))

    @cached_property
    def _weights(self) -> list[np.ndarray]:
        return [
            _tents(centre + (_CELLS - (SIDE - 1) / 2) * step, np.r_[part], max(step, 1))
            for part, centre, step in zip(self._read, self.centre, self._steps, strict=True)
        ]

    def _resampled(self, pixels: np.ndarray) -> np.ndarray:
        return np.asarray(self._weights[0] @ pixels @ self._weights[1].T)


def _tents(wanted: np.ndarray, known: np.ndarray, width: float) -> np.ndarray:
    """The matrix that interpolates from some places to others, and averages over a width."""
    gaps = np.subtract(wanted.clip(known[0], known[-1])[:, None], known, dtype=np.float32)
    weights = np.maximum(np.float32(width) - np.abs(gaps), 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
