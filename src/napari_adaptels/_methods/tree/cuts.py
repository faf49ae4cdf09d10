"""A finished tree, and the segmentations that are cut from it."""

import math
import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..._image.layout import Layout
from ..._kernels.graph import Graph
from ..._kernels.merge import NEVER, look_up
from ..._settings import Settings
from ..._util.workers import Workers
from ..merging import labels_after


class Node(NamedTuple):
    """A segment at some scale: the leaves from `first` to before `stop`."""

    first: int
    stop: int
    size: int  # In pixels.
    threshold: float  # The T from which it exists.


@dataclass(frozen=True, eq=False)
class Level:
    """One cut of a tree as a lazy array: indexing it looks up only the pixels asked for."""

    leaves: np.ndarray
    labels: np.ndarray  # Per leaf.
    count: int

    @property
    def shape(self) -> tuple[int, ...]:
        return self.leaves.shape

    @property
    def ndim(self) -> int:
        return self.leaves.ndim

    @property
    def size(self) -> int:
        return self.leaves.size

    @property
    def dtype(self) -> np.dtype:
        return self.labels.dtype

    def __len__(self) -> int:
        return len(self.leaves)

    def __getitem__(self, index: Any) -> np.ndarray:
        return self.labels.take(self.leaves[index])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.paint(Workers.checked(None)), dtype)

    def paint(self, workers: Workers) -> np.ndarray:
        out = np.empty(self.shape, np.uint32)
        leaves, flat, step = self.leaves.reshape(-1), out.reshape(-1), 2**19
        workers.map(
            lambda i: look_up(self.labels, leaves[i : i + step], flat[i : i + step]),
            range(0, flat.size, step),
        )
        return out


@dataclass(frozen=True, eq=False, repr=False)
class AdaptelTree:
    """Nested segmentations of one image at every scale. Made by :func:`adaptel_tree`.

    Attributes
    ----------
    leaves : ndarray of uint32
        The finest labels, read-only. They are numbered so that each segment at each scale is a
        stretch of consecutive leaves.
    leaf_threshold : float
        The T of the leaves. A lower T gives the leaves too.
    default_threshold : float
        The T that :meth:`cut` uses when given none.
    """

    leaves: np.ndarray
    leaf_threshold: float
    default_threshold: float
    graph: Graph  # Of the leaves.
    _layout: Layout
    _joined_at: np.ndarray
    _heights: np.ndarray  # The T of each merge, rising.
    _sizes_before: np.ndarray  # Per leaf, and one more: the pixels of the leaves before it.
    boxes: np.ndarray  # (leaves, 2, 4): where on the lattice each starts and stops.
    _threads: int

    def __repr__(self) -> str:
        return f"<AdaptelTree of shape {self.leaves.shape} with {self.n_leaves} leaves>"

    @property
    def n_leaves(self) -> int:
        return self._joined_at.size - 1

    def cut(self, threshold: float | None = None, *, n_segments: int | None = None) -> np.ndarray:
        """The labels at one scale, as :func:`adaptels` returns them.

        Parameters
        ----------
        threshold : float, optional
            T, calibrated to give roughly as many segments as it does in :func:`adaptels`.
        n_segments : int, optional
            Exactly this many, from the number of mask islands up to `n_leaves`. Beyond that,
            the nearest number comes with a warning.
        """
        level = self.level(threshold, n_segments=n_segments)
        if n_segments not in (None, level.count):
            warnings.warn(
                f"n_segments={n_segments} is beyond this tree; the nearest is {level.count}. It "
                "goes from one segment per mask island to one per leaf (see leaf_threshold).",
                stacklevel=2,
            )
        return level.paint(Workers(self._threads))

    def level(self, threshold: float | None = None, *, n_segments: int | None = None) -> Level:
        """As :meth:`cut`, but lazy: ``tree.level(40)[z]`` costs one slice."""
        merges = self._merges(threshold, n_segments)
        return Level(self.leaves, labels_after(self._joined_at, merges), self.n_leaves - merges)

    def segment_at(
        self, point: ArrayLike, threshold: float | None = None, *, n_segments: int | None = None
    ) -> tuple[np.ndarray, ...]:
        """The indices, per axis, of the segment that :meth:`cut` would give a pixel.

        It reads only the segment's bounding box. A masked pixel gives no indices.
        """
        leaf, merges = self._leaf_at(point), self._merges(threshold, n_segments)
        if leaf == 0:
            return tuple(np.empty((self.leaves.ndim, 0), np.intp))
        first = leaf - _stretch_below(self._joined_at[leaf - 1 :: -1], merges)
        stop = leaf + 1 + _stretch_below(self._joined_at[leaf:], merges)
        box, inside = self.pixels(first, stop)
        return tuple(i + part.start for i, part in zip(inside.nonzero(), box, strict=True))

    def ancestors(self, point: ArrayLike, max_size: float = math.inf) -> list[Node]:
        """The segments that hold a pixel, from its leaf up to `max_size` pixels; none if masked."""
        leaf = self._leaf_at(point)
        if leaf == 0:
            return []
        before = self._sizes_before
        max_size = int(min(max_size, before[-1]))
        low = max(int(before.searchsorted(before[leaf + 1] - max_size)), 1)
        high = int(before.searchsorted(before[leaf] + max_size, "right"))
        # Going outward, a stretch ends at the first merge that is later than all nearer ones.
        left = np.maximum.accumulate(self._joined_at[min(low, leaf) - 1 : leaf][::-1])
        right = np.maximum.accumulate(self._joined_at[leaf : max(high, leaf + 1)])
        merges = np.union1d(*(side[np.diff(side, prepend=-1) > 0] for side in (left, right)))
        merges = merges[merges != NEVER]
        firsts = leaf - left.searchsorted(merges, "right")
        stops = leaf + 1 + right.searchsorted(merges, "right")
        sizes = before[stops] - before[firsts]
        columns = (column[sizes <= max_size] for column in (firsts, stops, sizes))
        own = Node(leaf, leaf + 1, int(before[leaf + 1] - before[leaf]), self.leaf_threshold)
        heights = self._heights[merges].tolist()
        # `heights` also has those of the ancestors that exceed `max_size`.
        return [own, *map(Node, *(column.tolist() for column in columns), heights, strict=False)]

    def pixels(self, first: int, stop: int) -> tuple[tuple[slice, ...], np.ndarray]:
        """The bounding box of a stretch of leaves, such as a node's, and its mask in that box."""
        boxes = self.boxes[first:stop]
        box = self._layout.index_of(boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0))
        return box, self.leaves[box] - np.uint32(first) < stop - first

    def _leaf_at(self, point: ArrayLike) -> int:
        index = np.asarray(point)
        shape = self.leaves.shape
        if (
            index.dtype.kind not in "iu"
            or index.shape != (len(shape),)
            or ((index < 0) | (index >= shape)).any()
        ):
            raise ValueError(f"point must be the index of a pixel in shape {shape}, not {point!r}.")
        return int(self.leaves[tuple(index)])

    def _merges(self, threshold: float | None, n_segments: int | None) -> int:
        asked = Settings(threshold=threshold, n_segments=n_segments)
        if asked.n_segments is not None:
            return min(max(self.n_leaves - asked.n_segments, 0), self._heights.size)
        return int(self._heights.searchsorted(asked.threshold or self.default_threshold, "right"))


def _stretch_below(values: np.ndarray, limit: int) -> int:
    """How many values at the start are below the limit, in time that follows the answer."""
    length = 64
    while (values[:length] < limit).all():  # The last value is NEVER.
        length *= 4
    return int((values[:length] >= limit).argmax())
