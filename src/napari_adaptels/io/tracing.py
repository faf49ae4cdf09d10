"""From labels to outlines, tile by tile, so that neither need be in memory as a whole."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from operator import add
from typing import Any

import numpy as np

from .._grid.boxes import Box, corner_of
from .._grid.tiles import Grid
from .._util.lazy import Array, chunk_shape, read, unwrapped, without_blanks
from ..polygons import polygons_of
from .image import LARGE_PLANE
from .outlines import Outline, parts_of
from .table import LabelTable

_SIDE = 2048
_SLAB_PIXELS = 2**25

_Plane = tuple[int, ...]  # Its index along the axes before Y and X.
_Shapes = dict[int, Any]  # Per label, a shapely geometry.


def trace(table: LabelTable, tolerance: float, measures: bool) -> Iterator[Outline]:
    """One per label and plane, in the pixels of the whole image at full resolution."""
    if "Q" in table.labels.axes:
        raise ValueError("Polygons can lie in depth and time, but labels have more axes.")
    data = unwrapped(table.labels.data)
    sides = _tile_sides(data)
    is_tiled = sides[-2:] != data.shape[-2:]
    if measures or is_tiled:
        _ = table.measures  # Before the threads begin.
    tiles, waiting = Grid(data.shape, sides), defaultdict[_Plane, dict](dict)
    boxes = without_blanks(data, [tiles.box(place) for place in tiles])
    found = table.workers.during(0.3, 1).ahead(partial(_traced, data, tolerance, is_tiled), boxes)
    for box, following, planes in zip(boxes, [*boxes[1:], ()], found, strict=True):
        if is_tiled:
            is_last = following[:-2] != box[:-2] or not following
            planes = {
                plane: _finished(table, waiting[plane], planes.get(plane, {}), box, is_last)
                for plane in sorted({*planes, *waiting})
            }
            if is_last:
                waiting.clear()
        for plane, shapes in planes.items():
            yield from _outlines(table, plane, shapes, measures)


def _tile_sides(data: Array) -> tuple[int, ...]:
    *outer, height, width = data.shape
    if isinstance(data, np.ndarray) and height * width <= LARGE_PLANE:
        return *[1] * len(outer), height, width
    chunks = chunk_shape(data)
    plane = [min(_SIDE, length) for length in (height, width)]
    depth = min(chunks[-3], _SLAB_PIXELS // math.prod(plane)) if outer else 1
    return *([1] * len(outer) + [depth])[1:], *plane


def _traced(data: Array, tolerance: float, is_tiled: bool, box: Box) -> dict[_Plane, _Shapes]:
    labels, (*start, y, x), planes = read(data, box), corner_of(box), {}
    for index in np.ndindex(labels.shape[:-2]):
        if labels[index].any():
            shapes = polygons_of(labels[index], tolerance, (x, y) if is_tiled else None)
            planes[tuple(map(add, index, start, strict=True))] = shapes
    return planes


def _finished(
    table: LabelTable, waiting: dict[int, list], shapes: _Shapes, box: Box, is_last: bool
) -> _Shapes:
    """Those that no later tile of the plane can add to, whole. The others wait."""
    import shapely

    labels, (y, x) = [*shapes, *(waiting.keys() - shapes.keys())], box[-2:]
    bottom, right = table.measures.moments.high[table.measures.rows_of(labels), -2:].T
    is_done = is_last | (bottom <= y.start) | ((bottom <= y.stop) & (right <= x.stop))
    done = {}
    for label, is_whole in zip(labels, is_done.tolist(), strict=True):
        if is_whole and label not in waiting:
            done[label] = shapes[label]
            continue
        if label in shapes:
            waiting.setdefault(label, []).append(shapes[label])
        if is_whole:
            done[label] = shapely.union_all(waiting.pop(label))
    return done


def _outlines(
    table: LabelTable, plane: _Plane, shapes: _Shapes, measures: bool
) -> Iterator[Outline]:
    placement, labels, classes = table.labels.placement, list(shapes), table.classes or {}
    whole = placement.to_whole(np.array([*plane, 0, 0])).round().astype(int).tolist()
    at = dict(zip(placement.axes, whole, strict=True))
    z, t = at.get("Z"), at.get("T")
    rings = parts_of(list(shapes.values()), placement.corner[:-3:-1], placement.spans[:-3:-1])
    rows = table.measurements_of(labels) if measures else [None] * len(labels)
    for label, parts, row in zip(labels, rings, rows, strict=True):
        name, colour = classes.get(label, ("", None))
        yield Outline(parts, z, t, label, "", name, colour, row)
