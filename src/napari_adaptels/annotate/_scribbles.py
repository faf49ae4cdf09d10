"""From a few strokes to a proposal for every other segment."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.sparse import csgraph

from .._image.labels import slabs
from .._methods.tree.cuts import Level
from ._objects import ObjectFinder
from ._pieces import Pieces, with_weights
from .learning.classes import ClassModel
from .learning.leaves import Mosaic
from .learning.model import ImageKind
from .learning.strokes import Strokes
from .regions import Edit, Point, Region, check_point


class Lookup(Level):
    """Keeps the annotation's dtype, where a tree's levels are always uint32."""

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        out = np.empty(self.shape, dtype or self.dtype)
        for slab in slabs(self.shape):
            out[slab] = self[slab]
        return out


@dataclass(frozen=True, eq=False)
class Proposal:
    """A label for each segment. Made by :class:`Proposer`."""

    _leaves: Pieces
    _table: np.ndarray  # Per leaf.
    _doubt: np.ndarray  # Per leaf; 0 where painted.

    @property
    def labels(self) -> Level:
        """As a lazy array: indexing looks up only the pixels asked for."""
        return Lookup(self._leaves.labels, self._table, int(self._table.max()))

    def least_certain(self, rank: int = 0) -> Point | None:
        """Where a stroke would help most; with `rank`, the next such places."""
        doubtful = np.flatnonzero(self._doubt > 0)
        if doubtful.size == 0:
            return None
        rank %= doubtful.size
        leaf = doubtful[np.argpartition(-self._doubt[doubtful], rank)[rank]]
        return self._leaves.inner_point(int(leaf))

    def accept(
        self, annotation: np.ndarray, *, label: int | None = None, at: ArrayLike | None = None
    ) -> Edit:
        """The edit that fills unpainted pixels: all, one label's, or the object's `at` a pixel."""
        leaves = self._leaves
        wanted = self._table != 0 if label is None else (self._table == label) & (label != 0)
        if at is not None:
            leaf = leaves.at(check_point(at, leaves.labels.shape))
            members = np.flatnonzero(self._table == self._table[leaf])
            contacts = leaves.contacts[members][:, members]
            parts = csgraph.connected_components(contacts, directed=False)[1]
            part = members[parts == parts[members.searchsorted(leaf)]]
            wanted &= np.isin(np.arange(wanted.size), part)
        origin = (0,) * leaves.labels.ndim
        box, mask = leaves.region(wanted.nonzero()[0], {}) if wanted.any() else Region.empty(origin)
        mask &= np.asarray(annotation[box]) == 0
        values = self._table.take(leaves.labels[box][mask])
        return Edit(Region(box, mask).indices(), values)


def create_proposal(
    leaves: Pieces, labels: np.ndarray, doubts: np.ndarray, dtype: np.dtype
) -> Proposal:
    """Return the proposal of a class and a doubt per leaf, for an annotation of `dtype`."""
    if labels.max() > np.iinfo(dtype).max:
        raise ValueError(f"The class {labels.max()} does not fit an annotation of {dtype}.")
    return Proposal(leaves, labels.astype(dtype), doubts * (leaves.sizes > 0))


class Proposer:
    """Proposes labels for the leaves of an image's tree from those that are painted."""

    def __init__(self, finder: ObjectFinder) -> None:
        self.mosaic = Mosaic(finder.leaves, finder.tree.leaf_threshold)

    def classes(self, annotation: np.ndarray, background: int | None = None) -> Proposal:
        """Classify every segment. The `background` label is learned but not proposed."""
        # Only a model that is kept needs to know its kind of image.
        model = ClassModel(
            ImageKind(0, 0, False), (self.lesson(annotation),), background=background
        )
        return self.by(model, annotation.dtype)

    def lesson(self, annotation: np.ndarray, fingerprint: int = 0) -> Strokes:
        """What an annotation of this image teaches a model of classes."""
        return Strokes.on(self.mosaic, annotation, fingerprint)

    def by(self, model: ClassModel, dtype: np.dtype, fingerprint: int = 0) -> Proposal:
        """What a model of classes proposes, for an annotation of that type."""
        labels, doubts = model.verdicts(self.mosaic, fingerprint)
        return create_proposal(self.mosaic.leaves, labels, doubts, dtype)

    def instances(self, annotation: np.ndarray, background: int | None = None) -> Proposal:
        """Grow each painted label until it meets another. `background` grows but is left out."""
        seeds, labels = self.mosaic.seeds(annotation)
        if np.unique(labels).size < 2:
            raise ValueError("Paint at least two labels, such as an object and its background.")
        costs, _, sources = csgraph.dijkstra(
            self._costs, indices=seeds, min_only=True, return_predecessors=True
        )
        at_seed = np.zeros(costs.size, annotation.dtype)
        at_seed[seeds] = labels
        table = at_seed[sources.clip(min=0)]  # Unreached leaves have a negative source.
        doubt = np.where(sources >= 0, costs, 0)
        table[0] = doubt[0] = doubt[seeds] = 0
        table[table == background] = 0
        return Proposal(self.mosaic.leaves, table, doubt)

    @cached_property
    def _costs(self) -> Any:
        return with_weights(
            self.mosaic.leaves.contacts, self.mosaic.edges.astype(float) ** 3 + 1e-3
        )
