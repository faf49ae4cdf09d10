"""Sets of pixels, and the edits that give them a label."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._grid.boxes import (
    Box,
    bounding_box,
    box_between,
    corner_of,
    enclosing,
    overlap,
    relative,
    shape_of,
    whole,
)
from .._util.lazy import Array

Point = tuple[int, ...]
Indices = tuple[np.ndarray, ...]
Plane = Mapping[int, int]  # The index along each axis that is held fixed.

_FIRST_REACH = 16


class Edit(NamedTuple):
    """The change ``annotation[indices] = values``."""

    indices: Indices
    values: Any  # One label, or one per pixel.

    @classmethod
    def joined(cls, edits: Sequence[Edit], ndim: int) -> Edit:
        """Of edits with a value per pixel."""
        if not edits:
            return cls((np.empty(0, np.intp),) * ndim, 0)
        indices, values = zip(*edits, strict=True)
        return cls(tuple(map(np.concatenate, zip(*indices, strict=True))), np.concatenate(values))


class Region(NamedTuple):
    """Some pixels, as a box and a mask within it."""

    box: Box
    mask: np.ndarray

    @classmethod
    def empty(cls, point: Point) -> Region:
        return cls(tuple(slice(i, i + 1) for i in point), np.zeros((1,) * len(point), bool))

    @classmethod
    def union(cls, regions: Sequence[Region]) -> Region:
        box = enclosing(region.box for region in regions)
        mask = np.zeros(shape_of(box), bool)
        for region in regions:
            mask[relative(region.box, corner_of(box))] |= region.mask
        return cls(box, mask)

    def indices(self) -> Indices:
        """In the smallest type that serves, since napari keeps them for undo."""
        rest, indices = np.flatnonzero(self.mask), []
        for part, length in zip(self.box[::-1], self.mask.shape[::-1], strict=True):
            outer = rest // length
            index = rest - outer * length + part.start
            indices.append(index.astype(np.int16 if part.stop < 2**15 else np.intp))
            rest = outer
        return tuple(indices[::-1])

    def within(self, box: Box) -> Region:
        """The part of it that lies in another box, with that box."""
        mask = np.zeros([part.stop - part.start for part in box], bool)
        shared = overlap(self.box, box)
        mask[relative(shared, corner_of(box))] = self.mask[relative(shared, corner_of(self.box))]
        return Region(box, mask)

    def trimmed(self) -> Region:
        """In the smallest box."""
        if not self.mask.any():
            return Region.empty(corner_of(self.box))
        inner = bounding_box(self.mask)
        return Region(relative(inner, [-start for start in corner_of(self.box)]), self.mask[inner])

    def holds(self, point: Point) -> bool:
        return bool(self.within(Region.empty(point).box).mask.any())

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.mask))

    def __and__(self, other: Region) -> Region:
        return Region(self.box, self.mask & other.within(self.box).mask)

    def __sub__(self, other: Region) -> Region:
        return Region(self.box, self.mask & ~other.within(self.box).mask)

    def __or__(self, other: Region) -> Region:
        if not (self.mask.any() and other.mask.any()):
            return self if self.mask.any() else other
        return Region.union([self, other])


class Placed:
    """Labels of a box, perhaps of every n-th pixel, as a lazy array that is 0 elsewhere."""

    def __init__(self, labels: Array, box: Box, shape: tuple[int, ...]) -> None:
        self._labels, self._box, self.shape = np.pad(np.asarray(labels), 1), box, shape
        self.dtype = labels.dtype

    def __getitem__(self, index: Any) -> Any:
        rows = [
            np.clip((np.r_[wanted] - part.start) // part.step + 1, 0, length - 1)
            for wanted, part, length in zip(index, self._box, self._labels.shape, strict=True)
        ]
        values = self._labels[np.ix_(*rows)]
        return values if isinstance(index[0], slice) else values.item()


def in_plane(box: Box, plane: Plane) -> Box:
    return tuple(
        slice(plane[axis], plane[axis] + 1) if axis in plane else part
        for axis, part in enumerate(box)
    )


def check_point(point: ArrayLike, shape: tuple[int, ...]) -> Point:
    index = np.asarray(point)
    if (
        index.dtype.kind not in "iu"
        or index.shape != (len(shape),)
        or ((index < 0) | (index >= shape)).any()
    ):
        raise ValueError(f"point must be the index of a pixel in shape {shape}, not {point!r}.")
    return tuple(index.tolist())


def line(start: Point, end: Point) -> list[Point]:
    """Every pixel from one to the other, so that a fast mouse skips no segment."""
    steps = int(np.abs(np.subtract(end, start)).max())
    return list(map(tuple, np.linspace(start, end, steps + 1).round().astype(int).tolist()))


def segment_region(segments: Array, point: Point, plane: Plane) -> Region:
    """The segment at a pixel, in time that follows its size and not the volume's."""
    label = segments[point]
    if label == 0:
        return Region.empty(point)
    if plane:  # A segment may cross a plane in several places.
        box = in_plane(whole(segments.shape), plane)
        return Region(box, np.asarray(segments[box]) == label)
    frames = [axis for axis, length in enumerate(segments.shape) if length > 1][:-3]
    return label_around(
        segments, point, in_plane(whole(segments.shape), {a: point[a] for a in frames})
    )


def label_around(labels: Array, point: Point, within: Box) -> Region:
    """The label at a pixel, in a box that grows until the piece at that pixel is all there."""
    label, reach = labels[point], np.full((2, len(point)), _FIRST_REACH)
    while True:
        box = overlap(box_between(point - reach[0], point + reach[1] + 1, labels.shape), within)
        mask = np.asarray(labels[box]) == label
        is_open = np.zeros(reach.shape, bool)
        for axis, (part, limit) in enumerate(zip(box, within, strict=True)):
            sides = np.moveaxis(mask, axis, 0)
            is_open[0, axis] = part.start > limit.start and sides[0].any()
            is_open[1, axis] = part.stop < limit.stop and sides[-1].any()
        if not is_open.any():
            return Region(box, mask)
        reach[is_open] *= 2
