"""Assembly of CZI subblocks (the tiles of a plane) into any box of one pyramid level.

czifile parses and decodes. Its own assembly needs the whole subblock directory for each opened
file, which a lazy read of a slide cannot afford, and draws overlapping tiles in thread order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import czifile
import numpy as np

from .._grid.boxes import Box, shape_of

type Entry = czifile.CziDirectoryEntryDV


def tabulate_entries(entries: Sequence[Entry], field: str, dims: str, default: int) -> np.ndarray:
    """Return `field` ("start", "shape" or "stored_shape") with a row per entry, a column per dim.

    `default` stands for a dimension that an entry omits.
    """
    rows = (dict(zip(entry.dims, getattr(entry, field), strict=True)) for entry in entries)
    table = np.array([[row.get(dim, default) for dim in dims] for row in rows], np.int64)
    return table.reshape(len(entries), len(dims))


@dataclass(frozen=True, eq=False)
class SubblockIndex:
    """The subblocks of one pyramid level, in drawing order. It can be pickled.

    Attributes
    ----------
    dims : str
        The CZI dimensions of the level's axes, without the colour samples.
    coordinates : tuple of ndarray
        Per axis, the file coordinate of the centre of each pixel or plane.
    starts, sizes : ndarray
        Per subblock and axis, its extent in file coordinates.
    file_positions : ndarray
        Per subblock, the byte offset of its segment.
    """

    dims: str
    coordinates: tuple[np.ndarray, ...]
    starts: np.ndarray
    sizes: np.ndarray
    file_positions: np.ndarray
    dtype: np.dtype
    is_rgb: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return (*map(len, self.coordinates), *[3] * self.is_rgb)

    @property
    def chunk_shape(self) -> tuple[int, ...]:
        """The largest subblock's shape: as much is decoded for the sake of one pixel."""
        lows, highs = self._locate_subblocks(self.coordinates)
        return (*(highs - lows).max(axis=0).clip(min=1).tolist(), *[3] * self.is_rgb)

    def read_box(self, file: czifile.CziFile, box: Box) -> np.ndarray:
        """Return the pixels of `box`. Unscanned regions are white in RGB, and otherwise 0."""
        output = np.zeros(shape_of(box), self.dtype)
        if self.is_rgb:
            output[...] = np.iinfo(self.dtype).max if self.dtype.kind in "ui" else 1
        samples = box[-1] if self.is_rgb else 0
        centers = [values[index] for values, index in zip(self.coordinates, box, strict=False)]
        lows, highs = self._locate_subblocks(centers)
        for row in np.flatnonzero((lows < highs).all(axis=1)):
            target = tuple(map(slice, lows[row], highs[row], strict=True))
            fractions = [
                (values[index] - start) / size
                for values, index, start, size in zip(
                    centers, target, self.starts[row], self.sizes[row], strict=True
                )
            ]
            pixels, is_valid = self._decode_subblock(file, int(self.file_positions[row]))
            pixels = _sample_nearest(pixels, fractions)[..., samples]
            if is_valid is None:
                output[target] = pixels
            else:
                is_valid = _sample_nearest(is_valid, fractions[-2:])
                np.copyto(output[target], pixels, where=is_valid[(..., *[None] * self.is_rgb)])
        return output

    def _locate_subblocks(self, centers: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return, per subblock and axis, the start and the stop index of the `centers` in it."""
        return [
            np.column_stack([*map(np.searchsorted, centers, bounds.T, strict=True)])
            for bounds in (self.starts, self.starts + self.sizes)
        ]

    def _decode_subblock(
        self, file: czifile.CziFile, file_position: int
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the pixels along `dims` and the samples, and the YX mask of valid ones, if any."""
        subblock: Any = czifile.CziSegment(file, file_position).data()
        entry = subblock.directory_entry
        stored_axes = [entry.dims.index(dim) for dim in self.dims + "S" if dim in entry.dims]
        pixels = np.moveaxis(subblock.data(copy=False), stored_axes, range(len(stored_axes)))
        shape = tabulate_entries([entry], "stored_shape", self.dims + "S", 1)[0]
        mask = subblock.mask()
        return pixels.reshape(shape), None if mask is None else mask[: shape[-3], : shape[-2]]


def _sample_nearest(array: np.ndarray, fractions: Sequence[np.ndarray]) -> np.ndarray:
    """Index the first axes of `array` at `fractions` (0 to 1) of their lengths."""
    for axis, values in enumerate(fractions):
        if len(values) == array.shape[axis] == 1:
            continue
        indices = (values * array.shape[axis] + 1e-6).astype(np.intp)
        if (indices[1:] - indices[:-1] == 1).all():
            array = array[(*[slice(None)] * axis, slice(indices[0], indices[-1] + 1))]
        else:
            array = array.take(indices, axis)
    return array
