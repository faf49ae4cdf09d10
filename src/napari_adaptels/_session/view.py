"""The part of an image that is on screen, and results that cover a part."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._grid.boxes import Box, shape_of
from .._settings import Settings
from .._util.lazy import Array
from .subject import Subject

LIVE_PIXELS = 1_200_000  # So many can be segmented, or drawn, while a slider moves.
_PREVIEW_PIXELS = 850_000  # About what a window shows.
_EXACT_PIXELS = 2**22  # Of a plane that is previewed with every pixel.
_THINNEST = 4  # Thinned further, a volume's segments would be single voxels.


@dataclass(frozen=True)
class View:
    """A rectangle of one plane. Its slices step by the pixels that one screen pixel covers."""

    box: Box  # One pixel thick, except along the displayed axes.
    displayed: tuple[int, ...]

    def across(self, shape: tuple[int, ...], step: int | None = None) -> View:
        """The whole plane."""
        box = tuple(
            slice(0, shape[axis], step or part.step) if axis in self.displayed else part
            for axis, part in enumerate(self.box)
        )
        return replace(self, box=box)

    def same_plane(self, other: View | None) -> bool:
        return (
            other is not None
            and sorted(self.displayed) == sorted(other.displayed)
            and all(
                a == b or axis in self.displayed
                for axis, (a, b) in enumerate(zip(self.box, other.box, strict=False))
            )
        )


@dataclass(eq=False)
class Result:
    """Labels for a box of an image. Only those of the whole, at full resolution, are final."""

    subject: Subject
    settings: Settings  # With the automatic T filled in.
    labels: Array  # A lazy one is replaced by the same values once a drag ends.
    count: int
    box: Box
    final: bool
    pixels: np.ndarray | None = None  # The image in that box, if reading it again would be slow.
    finest_threshold: float | None = None  # Of a tree.
    is_cropped: bool = False  # It covers only the middle of the view.

    def locate(self, view: View) -> tuple[Box, Box] | None:
        """Where the view lies in `labels`, and which pixels of the image those are."""
        index, box = [], []
        for axis, (have, want) in enumerate(zip(self.box, view.box, strict=True)):
            start = max((want.start - have.start) // have.step, 0)
            stop = math.ceil((min(want.stop, have.stop) - have.start) / have.step)
            if stop <= start:
                return None
            stride = math.ceil(want.step / have.step)
            index.append(slice(start, stop, stride))
            first, end = have.start + start * have.step, have.start + (stop - 1) * have.step + 1
            box.append(slice(first, end, stride * have.step) if axis in view.displayed else want)
        return tuple(index), tuple(box)


class Comparison(NamedTuple):
    """An earlier result, which is shown to the left of a line."""

    result: Result
    share: float  # Of the canvas's width.


def preview_box(
    view: View,
    shape: tuple[int, ...],
    spacing: tuple[float, ...],
    joined: list[int],
    width: float,
    is_faithful: bool,
) -> Box:
    """The view, a segment's `width` thick along the `joined` axes, thinned to run live
    and to no more pixels than the screen has.

    A faithful one has the segments that the whole would have. So a plane is not thinned, and a
    volume only a little, and of a view that is too much for that it takes the middle.
    `spacing` and `width` are in pixels of the finest joined axis.
    """
    is_plane = sum(shape[axis] > 1 for axis in joined) < 3
    most = (1 if is_plane else _THINNEST) if is_faithful else math.inf
    pixels = _EXACT_PIXELS if is_faithful and is_plane else _PREVIEW_PIXELS
    coarseness = max(int(min(view.box[axis].step * spacing[axis] for axis in view.displayed)), 1)
    while True:
        box = []
        for axis, (part, length, size) in enumerate(zip(view.box, shape, spacing, strict=True)):
            step = max(int(min(coarseness, most) / size), 1)
            if axis in view.displayed:
                box.append(slice(part.start, part.stop, step))
            else:
                layers = max(round(width / 2 / size / step), 1) if axis in joined else 0
                start = part.start - min(layers, part.start // step) * step
                box.append(slice(start, min(part.start + layers * step + 1, length), step))
        if math.prod(shape_of(tuple(box))) <= pixels or coarseness >= most:
            return middle_of(tuple(box), view.displayed, pixels)
        coarseness += 1


def middle_of(box: Box, axes: tuple[int, ...], pixels: int) -> Box:
    """Cut along two axes to about so many pixels."""
    sizes, cut = shape_of(box), list(box)
    area = max(pixels * math.prod(sizes[axis] for axis in axes) // math.prod(sizes), 1)
    if math.prod(sizes) > pixels:
        side = max(math.isqrt(area), area // min(sizes[axis] for axis in axes))
        for axis in axes:
            part, spare = box[axis], max(sizes[axis] - side, 0) // 2 * box[axis].step
            cut[axis] = slice(part.start + spare, part.stop - spare, part.step)
    return tuple(cut)
