"""The objects that a model has found and the user has not yet painted or rejected."""

from dataclasses import dataclass

import numpy as np

from .._grid.boxes import Box
from .._image.labels import slabs
from ._scribbles import Lookup
from .learning.objects import Found
from .regions import Edit, Plane, Point, Region, in_plane, label_around

_MOST_PAINTED = 0.4  # An object with more of another in it is that one.
_MOST_MARKED = 0.1  # Of a section through it.


@dataclass(frozen=True, eq=False)
class Suggestions:
    found: np.ndarray  # In the annotation's shape.
    scores: np.ndarray  # Per label. 0 if it is dealt with.
    sizes: np.ndarray
    least_score: float

    @classmethod
    def of(
        cls, found: Found, annotation: np.ndarray, background: np.ndarray | None, least_score: float
    ) -> Suggestions:
        labels, count = found.labels.reshape(annotation.shape), found.scores.size
        sizes, scores = _counts(labels, labels, count), found.scores
        if background is not None:
            sections = sizes ** (2 / (3 if found.labels.shape[1] > 1 else 2))
            scores = scores * (_counts(labels, background, count) <= _MOST_MARKED * sections)
        return cls(labels, scores, sizes, least_score).beside(annotation)

    def beside(self, annotation: np.ndarray) -> Suggestions:
        """Less those that have been painted."""
        is_open = _counts(self.found, annotation, self.scores.size) <= _MOST_PAINTED * self.sizes
        return Suggestions(
            self.found, self.scores * is_open * (self.sizes > 0), self.sizes, self.least_score
        )

    def without(self, point: Point) -> Suggestions:
        scores = np.where(np.arange(self.scores.size) == self.found[point], 0, self.scores)
        return Suggestions(self.found, scores, self.sizes, self.least_score)

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.scores > self.least_score))

    @property
    def labels(self) -> Lookup:
        """As a lazy array. An object keeps its number whatever the least score is."""
        table = np.arange(self.scores.size, dtype=np.uint32) * (self.scores > self.least_score)
        return Lookup(self.found, table, int(table.max()))

    def at(self, point: Point, plane: Plane) -> Region | None:
        if self.scores[self.found[point]] <= self.least_score:
            return None
        everywhere: Box = tuple(slice(0, length) for length in self.found.shape)
        return label_around(self.found, point, in_plane(everywhere, plane)).trimmed()

    def accept(self, annotation: np.ndarray, first: int) -> Edit:
        """The edit that gives them all labels from `first` on, where nothing is painted."""
        is_kept = self.beside(annotation).scores > self.least_score
        if first - 1 + is_kept.sum() > np.iinfo(annotation.dtype).max:
            raise ValueError(
                f"{is_kept.sum():,} more objects do not fit this annotation, whose type is "
                f"{annotation.dtype}. Convert it to a wider type."
            )
        table, edits = ((is_kept.cumsum() + first - 1) * is_kept).astype(annotation.dtype), []
        for slab in slabs(annotation.shape, 2**22):
            values = table.take(self.found[slab])
            mask = (values > 0) & (annotation[slab] == 0)
            edits.append(Edit(Region(slab, mask).indices(), values[mask]))
        return Edit.joined(edits, annotation.ndim)


def _counts(labels: np.ndarray, where: np.ndarray, count: int) -> np.ndarray:
    """Of each label's pixels at which another array is not 0."""
    parts = (
        np.bincount(labels[slab][where[slab] != 0], minlength=count)
        for slab in slabs(labels.shape, 2**20)
    )
    return sum(parts, np.zeros(count, int))
