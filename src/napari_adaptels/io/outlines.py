"""Outlines on planes, and the pixels within them. x is the column; pixel corners are integers."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from .._grid.boxes import Box
from .._image.placement import Placement
from .._util.classes import LabelClass

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

MAX_CROSSINGS = 10**8  # Of one outline's edges with rows of pixels.


Classes = Mapping[int, LabelClass]


@dataclass(eq=False, slots=True)  # Not frozen, which is slow for millions.
class Outline:
    """One object on one plane."""

    parts: list[list[np.ndarray]]  # Each is a shell and then its holes, as (n, 2) rings of x, y.
    z: int | None = None  # None: on every plane.
    t: int | None = None
    label: int | None = None
    name: str = ""
    class_name: str = ""
    colour: str | None = None
    measurements: Mapping[str, float] | None = None

    @property
    def rings(self) -> list[np.ndarray]:
        return [ring for part in self.parts for ring in part]

    def within(self, part: Placement) -> Outline:
        """From the whole image's pixels to those of a crop, or of a coarser level."""
        start, step = (dict(zip(part.axes, v, strict=True)) for v in (part.corner, part.spans))
        shift, scale = (start["X"], start["Y"]), (step["X"], step["Y"])
        parts = [[ring / scale - shift for ring in rings] for rings in self.parts]
        z, t = (
            None if i is None else math.floor((i + 0.5) / step.get(a, 1)) - int(start.get(a, 0))
            for i, a in ((self.z, "Z"), (self.t, "T"))
        )
        return replace(self, parts=parts, z=z, t=t)


def are_on_one_plane(outlines: Sequence[Outline]) -> bool:
    return len({(outline.z, outline.t) for outline in outlines}) < 2


def parts_of(
    geometries: Sequence[BaseGeometry] | np.ndarray,
    shift: Sequence[int] = (0, 0),
    scale: Sequence[float] = (1, 1),
) -> Iterator[list[list[np.ndarray]]]:
    """The closed rings of shapely polygons. One by one, or the garbage collector would scan all."""
    import shapely

    if not len(geometries):
        return
    _, points, offsets = shapely.to_ragged_array(geometries)
    points = (points + shift) * scale
    if any(step % 1 for step in scale):
        points = points.round(2)
    if np.array_equal(points, np.rint(points)):
        points = points.astype(np.int64)
    rings, polygons, *several = (starts.tolist() for starts in offsets)
    for first, end in pairwise(several[0] if several else range(len(polygons))):
        yield [
            [points[rings[ring] : rings[ring + 1]] for ring in range(*polygons[part : part + 2])]
            for part in range(first, end)
        ]


def area(outline: Outline) -> float:
    """Inside its shells, holes included."""
    shells = [part[0] for part in outline.parts if part]
    return (
        sum(abs(np.sum(s[:, 0] * (np.roll(s[:, 1], 1) - np.roll(s[:, 1], -1)))) for s in shells) / 2
    )


def fill(outline: Outline, box: Box) -> tuple[tuple[slice, slice], np.ndarray]:
    """A part of a box of the plane, and in it the pixels whose centres are inside (even-odd).

    A centre on an edge goes to one side only, so a partition leaves no gaps.
    """
    start = np.concatenate(outline.rings).astype(float)
    stop = np.concatenate([np.roll(ring, -1, axis=0) for ring in outline.rings]).astype(float)
    is_up = (start[:, 1] > stop[:, 1])[:, np.newaxis]
    # From the top down, so that both owners of an edge round it alike.
    start, stop = np.where(is_up, stop, start), np.where(is_up, start, stop)

    def first_past(position: np.ndarray, part: slice) -> np.ndarray:
        return np.clip(np.floor(position + 0.5), part.start, part.stop).astype(np.int64)

    top = first_past(start[:, 1], box[0])
    counts = first_past(stop[:, 1], box[0]) - top
    if counts.sum() > MAX_CROSSINGS:
        raise ValueError("An outline crosses rows of pixels over 100 million times.")
    edges = np.repeat(np.arange(len(counts)), counts)
    if not edges.size:
        return (slice(0), slice(0)), np.zeros((0, 0), bool)
    rows = np.arange(edges.size) - (np.cumsum(counts) - counts - top)[edges]
    (x, y), (dx, dy) = start[edges].T, (stop - start)[edges].T
    columns = first_past(x + (rows + 0.5 - y) * dx / dy, box[1])
    row, column = rows.min(), columns.min()
    height, width = rows.max() + 1 - row, columns.max() - column
    # Every row has an even number of crossings, so that runs take turns through all rows.
    ends = np.sort((rows - row) * width + columns - column)
    lengths = np.diff(ends, prepend=0, append=height * width)
    inside = np.repeat(np.arange(lengths.size) % 2 == 1, lengths).reshape(height, width)
    row, column = row - box[0].start, column - box[1].start
    return (slice(row, row + height), slice(column, column + width)), inside
