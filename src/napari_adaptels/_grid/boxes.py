"""Boxes: a slice per axis, each with a start and a stop, and perhaps a step."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise, product

import numpy as np

Box = tuple[slice, ...]


def whole(shape: Sequence[int]) -> Box:
    return tuple(slice(0, length, 1) for length in shape)


def corner_of(box: Box) -> tuple[int, ...]:
    return tuple(part.start for part in box)


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(len(range(part.start, part.stop, part.step or 1)) for part in box)


def relative(box: Box, corner: Sequence[int]) -> Box:
    """A box as an index into the part of the image that begins at `corner`."""
    return tuple(slice(p.start - c, p.stop - c) for p, c in zip(box, corner, strict=True))


def with_axis(box: Box, axis: int | None) -> Box:
    """The index of a box in an array that has one more axis, such as its channels."""
    return box if axis is None else (*box[:axis], slice(None), *box[axis:])


def without_axis[Value](values: tuple[Value, ...], axis: int) -> tuple[Value, ...]:
    """Of a box or a point."""
    return values[:axis] + values[axis + 1 :]


def bounding_box(mask: np.ndarray) -> Box:
    """Of a mask that is true somewhere."""
    axes = range(mask.ndim)
    hits = (np.flatnonzero(mask.any(tuple(a for a in axes if a != axis))) for axis in axes)
    return tuple(slice(int(found[0]), int(found[-1]) + 1) for found in hits)


def widened(box: Box, margins: Sequence[int], shape: Sequence[int]) -> Box:
    """A box with its margins, as far as an image of that shape goes."""
    return tuple(
        slice(max(part.start - margin, 0), min(part.stop + margin, length))
        for part, margin, length in zip(box, margins, shape, strict=True)
    )


def overlap(first: Box, second: Box) -> Box:
    return tuple(
        slice(max(a.start, b.start), max(min(a.stop, b.stop), a.start, b.start))
        for a, b in zip(first, second, strict=True)
    )


def enclosing(boxes: Iterable[Box]) -> Box:
    return tuple(
        slice(min(part.start for part in parts), max(part.stop for part in parts))
        for parts in zip(*boxes, strict=True)
    )


def box_between(low: Iterable[float], high: Iterable[float], shape: tuple[int, ...]) -> Box:
    return tuple(
        slice(max(int(a), 0), min(int(b), n)) for a, b, n in zip(low, high, shape, strict=True)
    )


def cut(shape: Sequence[int], counts: Sequence[int]) -> list[Box]:
    """Boxes of nearly equal size, `counts` along each axis, in raster order."""
    parts = (
        [slice(*ends) for ends in pairwise(length * part // count for part in range(count + 1))]
        for length, count in zip(shape, counts, strict=True)
    )
    return list(product(*parts))


def even_sides(shape: Sequence[int], spacing: Sequence[float], pixels: int) -> list[int]:
    """Of a box of at most so many pixels in the last three axes, about as long as wide.

    They are powers of two, as chunks' sides mostly are, unless the image is shorter.
    """
    sides = [1] * len(shape)
    while math.prod(sides) * 2 <= pixels:
        short = [axis for axis in range(len(shape))[-3:] if sides[axis] < shape[axis]]
        if not short:
            break
        axis = min(reversed(short), key=lambda axis: sides[axis] * spacing[axis])
        sides[axis] = min(2 * sides[axis], shape[axis])
    return sides


def row_starts(box: Box, strides: Sequence[int], origin: int = 0) -> np.ndarray:
    """Where each row of a box of four axes starts in a flat array, as (frames, depth, height)."""
    frames, z, y, x = box
    first = origin + frames.start * strides[0] + z.start * strides[1] + x.start
    rows = np.arange(first + y.start * strides[2], first + y.stop * strides[2], strides[2])
    if frames.stop - frames.start == z.stop - z.start == 1:
        return rows.reshape(1, 1, -1)
    planes = np.arange(z.stop - z.start) * strides[1]
    return (
        (np.arange(frames.stop - frames.start) * strides[0])[:, None, None] + planes[:, None] + rows
    )


def faces_touched(box: Box, shape: tuple[int, ...]) -> set[tuple[int, int]]:
    """Each as (axis, 0 or -1). An axis of one pixel has none."""
    return {
        (axis, side)
        for axis, (part, length) in enumerate(zip(box, shape, strict=True))
        for side, is_touched in ((0, part.start == 0), (-1, part.stop == length))
        if is_touched and length > 1
    }


def steps_within(shape: Sequence[int], spacing: np.ndarray, pixels: int) -> np.ndarray:
    """Per axis, the step that leaves at most so many pixels, about evenly spaced."""
    steps = np.ones(len(shape), int)
    while (lengths := -(-np.array(shape) // steps)).prod() > pixels:
        steps[np.where(lengths > 1, steps * spacing, np.inf).argmin()] += 1
    return steps
