"""How well segments keep the objects of one annotated image, and others like them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._grid.boxes import Box, even_sides
from .._image.features import Features
from .._kernels.pixels import BLANK
from .._util.workers import Workers
from ..annotate import learn
from ..metrics import achievable_iou
from .trials import TrialRunner, check_truth

_LEAST_MARGIN = 32
_FEW = 30  # Objects. With fewer, others like them are found and judged too,
_SEARCHED = 2**21  # in a box of at least so many pixels.
_LEAST_SCORE = 0.25  # Low, since it is the faint ones that a coarse scale loses.


class Judge:
    def __init__(
        self, features: Features, annotation: ArrayLike, strokes: bool, workers: Workers
    ) -> None:
        marks = check_truth("annotation", annotation, features).reshape(features.lattice.shape)
        if features.valid is not None:
            marks = marks * features.valid
        box = _surroundings(marks, features)
        own, self.count = _scorer(marks[box], strokes)
        if is_widened := not strokes and self.count < _FEW:
            box = _at_least(box, features)
            own = _scorer(marks[box], strokes)[0]
        # Measured as the whole is, so that it is halved alike and its T carries over.
        part = replace(features.boxes_as_frames([box]), probe=features.probe or features)
        found = _others_like(marks[box], part, workers) if is_widened else None
        self._scores = own, own if found is None else lambda labels: achievable_iou(labels, found)
        self.runner = TrialRunner(part, workers)

    def scores(self, labels: np.ndarray) -> list[float]:
        """The IoU of the annotated objects, and that of all which are like them."""
        own, alike = self._scores
        first = own(labels)
        return [first, first if alike is own else alike(labels)]


def _others_like(marks: np.ndarray, features: Features, workers: Workers) -> np.ndarray | None:
    lattice = features.lattice
    image = lattice.view(features.values)
    keywords: dict[str, Any] = {
        "channel_axis": -1,
        "rgb": False,
        "spacing": (1, *lattice.spacing),
        "mask": image[..., 0] != BLANK,
        "workers": workers.threads,
        "progress": lambda _: workers.report(0),
    }
    try:
        found = learn(image, marks, least_score=_LEAST_SCORE, **keywords).predict(image, **keywords)
    except ValueError:  # They are too small to learn from.
        return None
    return found if found.any() else None


def _at_least(box: Box, features: Features) -> Box:
    lattice = features.lattice
    sides = even_sides(
        lattice.shape[1:], lattice.spacing, _SEARCHED // (box[0].stop - box[0].start)
    )
    wider = []
    for part, side, length in zip(box[1:], sides, lattice.shape[1:], strict=True):
        side = max(side, part.stop - part.start)
        start = min(max((part.start + part.stop - side) // 2, 0), length - side)
        wider.append(slice(start, start + side))
    return box[0], *wider


def _used(marks: np.ndarray, axis: int) -> np.ndarray:
    """The indices along an axis at which something is annotated."""
    return np.flatnonzero(marks.any(axis=tuple(np.delete(range(marks.ndim), axis))))


def _surroundings(marks: np.ndarray, features: Features) -> Box:
    """The box around the annotation, with room for segments to leak into."""
    used = [_used(marks, axis) for axis in range(marks.ndim)]
    if used[0].size == 0:
        raise ValueError("annotation is empty, or all masked: label at least one object.")
    sizes = features.lattice.spacing
    extent = max(indices.size * size for indices, size in zip(used[1:], sizes, strict=True))
    margins = [0, *(int(max(extent / 2, _LEAST_MARGIN) / size) + 1 for size in sizes)]
    return tuple(
        slice(max(indices[0] - margin, 0), min(indices[-1] + margin + 1, length))
        for indices, margin, length in zip(used, margins, marks.shape, strict=True)
    )


def _scorer(marks: np.ndarray, strokes: bool) -> tuple[Callable[[np.ndarray], float], int]:
    """How to score labels against an annotation, and the number of things in it."""
    if strokes:
        known = marks != 0
        classes = marks[known]
        if (count := np.unique(classes).size) < 2:
            raise ValueError("An annotation of strokes needs two labels, to have a boundary.")
        return lambda labels: achievable_iou(labels[known], classes), count

    from skimage.measure import label

    planes = _annotated_planes(marks)
    objects, count = np.zeros(marks.shape, np.uint32), 0
    for frame in _used(marks, 0):
        pieces, found = label(marks[frame], return_num=True)
        objects[frame], count = np.where(pieces, pieces + count, 0), count + found
    objects = objects[planes]
    return lambda labels: achievable_iou(labels[planes], objects), count


def _annotated_planes(marks: np.ndarray) -> tuple[Any, ...]:
    """An index of what is known: objects drawn in lone planes go on, unseen, beside them."""
    if marks.shape[1] > 1:
        for axis in (1, 2, 3):
            used = _used(marks, axis)
            # Runs of planes that are too thin for a whole object, on average.
            if used.size <= 2 * (1 + np.count_nonzero(np.diff(used) > 1)):
                return (*[slice(None)] * axis, used)
    return (...,)
