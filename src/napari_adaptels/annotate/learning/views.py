"""A cropped and resampled view of an image, and the transfer of labels between the two."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._grid.boxes import Box, box_between, corner_of, even_sides, shape_of
from ..._grid.lattice import Lattice
from ..._grid.tiles import Grid, Place
from ..._image.layout import Layout
from ..._image.reader import Reader
from ..._image.source import Arrangement, Source
from ..._util.lazy import OnDemand
from ..._util.memory import check_fits
from ..._util.workers import Workers
from .borders import DataRegion
from .cells import resampled
from .stages import Painter, Stages

_BLOCK_PIXELS = 2**22


@dataclass(frozen=True, eq=False)
class LatticeView:
    """A box of an image, sampled on a grid of `shape`. Shapes are (frames, z, y, x)."""

    reader: Reader
    box: Box
    shape: tuple[int, ...]
    region: DataRegion | None = None  # Pixels outside it are masked.

    @property
    def steps(self) -> np.ndarray:
        """Image pixels per view pixel, along each axis."""
        return np.asarray(np.divide(shape_of(self.box), self.shape))

    @property
    def is_resampled(self) -> bool:
        return self.shape != shape_of(self.box)

    def create_reader(self) -> Reader:
        """Return a reader of the view's pixels, which are computed when they are read."""
        reader = self.reader
        channel_count = len(reader.arrangement.channels)
        spacing = reader.lattice.spacing
        if self.is_resampled:
            sizes = self.steps[1:] * spacing
            is_long = np.greater(self.shape[1:], 1)
            spacing = tuple(np.where(is_long, sizes / sizes[is_long].min(), 1).round(2).tolist())
        layout = Layout(self.shape, Lattice(self.shape, spacing))
        image = OnDemand(self._read_pixels, (*self.shape, channel_count), reader.image.dtype)
        has_mask = reader.mask is not None or self.region is not None
        mask = OnDemand(self._read_mask, self.shape, np.dtype(bool)) if has_mask else None
        channels = tuple(range(channel_count))
        return Reader(image, mask, Arrangement(layout, 4, channels, reader.arrangement.rgb))

    def sample_labels(self, labels: np.ndarray) -> np.ndarray:
        """Transfer an annotation of the image to the view. Thin strokes survive downsampling."""
        labels = labels[self.box]
        if labels.shape == self.shape:
            return labels
        steps = self.steps
        indices = [
            ((np.arange(length) + 0.5) * step).astype(int)
            for length, step in zip(self.shape, steps, strict=True)
        ]
        sampled = labels[np.ix_(*indices)]
        painted = np.nonzero(labels)
        sampled[*((np.transpose(painted) + 0.5) / steps).astype(int).T] = labels[painted]
        return np.asarray(sampled)

    def restore_labels(self, labels: Any, box: Box) -> np.ndarray:
        """Return a box of the image's labels, from an array of the view's. Elsewhere they are 0."""
        restored = np.zeros(shape_of(box), np.uint32)
        target = []
        indices = []
        for span, bounds, step in zip(box, self.box, self.steps, strict=True):
            pixels = np.arange(max(span.start, bounds.start), min(span.stop, bounds.stop))
            if not pixels.size:
                return restored
            target.append(slice(pixels[0] - span.start, pixels[-1] + 1 - span.start))
            indices.append(((pixels - bounds.start + 0.5) / step).astype(int))
        values = labels[tuple(slice(int(each[0]), int(each[-1]) + 1) for each in indices)]
        if self.is_resampled:
            values = values[np.ix_(*(each - each[0] for each in indices))]
            valid = self.reader.source(box).validity[*target]
            values = values * valid
        restored[*target] = values
        return restored

    def restore_painter(self, painter: Painter, stages: Stages) -> Painter:
        """Run the view's `painter`, and return one for the image."""
        grid = painter.grid
        if stages.is_in_memory:
            task_name = f"Labeling the image at the trained pixel size, in shape {grid.shape[1:]},"
            check_fits(
                4 * math.prod(grid.shape), task_name, 'Check spacing, or give out="labels.zarr".'
            )
        labels = stages.shelf.scratch_array("view", shape=grid.shape, chunks=grid.sides, dtype="u4")
        task = partial(_store_block, painter, labels, stages.shelf)
        stages.run_sharing("view-blocks", task, grid, painter.start, 0.98)
        lattice = self.reader.lattice
        sides = even_sides(lattice.shape[1:], lattice.spacing, _BLOCK_PIXELS)
        paint = partial(self._paint, labels)
        return Painter(Grid(lattice.shape, (1, *sides)), paint, painter.highest, 0.98)

    def _paint(self, labels: Any, box: Box, _: Workers) -> np.ndarray:
        return self.restore_labels(labels, box)

    def _read_source(self, box: Box) -> tuple[Source, Box, list[np.ndarray]]:
        """Read the pixels under a box of the view. Also return their box and the box's centers."""
        steps = self.steps
        centers = [
            (np.arange(span.start, span.stop) + 0.5) * step - 0.5
            for span, step in zip(box, steps, strict=True)
        ]
        support = get_support_box(centers, steps, shape_of(self.box))
        centers = [each - span.start for each, span in zip(centers, support, strict=True)]
        support = tuple(
            slice(span.start + offset, span.stop + offset)
            for span, offset in zip(support, corner_of(self.box), strict=True)
        )
        return self.reader.source(support), support, centers

    def _read_pixels(self, box: Box) -> np.ndarray:
        source, _, centers = self._read_source(box[:4])
        if not self.is_resampled:
            return source.data[..., box[4]]
        steps = self.steps.tolist()
        values = source.data[..., box[4]].astype(np.float32)
        if source.valid is None:
            values = resampled(values, centers, steps)
        else:
            values[~source.valid] = 0
            weights = resampled(source.valid[..., None].astype(np.float32), centers, steps)
            values = resampled(values, centers, steps) / np.where(weights > 0, weights, np.nan)
        return values if source.data.dtype.kind == "f" else np.nan_to_num(values).round()

    def _read_mask(self, box: Box) -> np.ndarray:
        source, support, centers = self._read_source(box)
        valid = source.validity
        if self.region is not None:
            valid = valid & self.region.compute_mask(support)
        if not self.is_resampled:
            return valid
        return resampled(valid.astype(np.float32), centers, self.steps.tolist()) > 0


def get_support_box(
    centers: Sequence[np.ndarray], steps: np.ndarray, shape: tuple[int, ...]
) -> Box:
    """Return the box of pixels that `resampled` reads for samples at `centers`."""
    ends = np.array([(each.min(), each.max()) for each in centers]).T
    radii = (steps.clip(min=1) + 1) / 2
    return box_between(np.floor(ends[0] - radii) + 1, np.ceil(ends[1] + radii), shape)


def _store_block(painter: Painter, labels: Any, shelf: Any, workers: Workers, index: Place) -> None:
    box = painter.grid.box(index)
    labels[box] = painter.paint(box, workers)
    shelf.save("view-blocks", painter.grid.number(index))
