"""The leaves of an image's tree, as a model of classes sees them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._grid.boxes import Box, corner_of, even_sides, widened
from ..._grid.tiles import Grid
from ..._image.labels import slabs
from ..._image.probe import WHOLE_PIXELS, is_probed_whole
from ..._kernels.contacts import overlaps
from ..._methods.tree.building import build_tree
from ..._settings import Settings
from ..._util.workers import Workers
from .._pieces import Pieces, averaging, with_weights
from .exposure import Exposure
from .scan import Scan

_SPREAD_STEPS = (1, 2, 4)  # How far over the graph each neighbourhood feature looks.
_MOST_GAIN, _MOST_SHIFT = 1.4, 12.0  # The latter in units of T.
_SAMPLE = 2**13
_HALO, _BLOCK_PIXELS = 24, WHOLE_PIXELS // 2


def columns_for(channels: int) -> int:
    """Of `Mosaic.rows`."""
    return 6 * (channels + 3)


def evened(rows: np.ndarray, tone: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Rows of an image of one `Mosaic.tone`, as if it had the usual one.

    Only within bounds, since a tone also changes with how much of each class an image holds.
    """
    if np.array_equal(tone, usual):
        return rows
    gain = float(np.clip(usual[-1] / tone[-1], 1 / _MOST_GAIN, _MOST_GAIN))
    middle, channels = tone[:-1], tone.size - 1
    shift = middle + (usual[:-1] - middle).clip(-_MOST_SHIFT, _MOST_SHIFT) - gain * middle
    gains, shifts = np.tile([[*[gain] * (channels + 1), 1, gain], [*shift, 0, 0, 0]], 6).astype(
        np.float32
    )
    return np.asarray(rows * gains + shifts)


class Mosaic:
    """The leaves of an image, or of a block of one whose `tone`, `corner` and `shape` are given."""

    def __init__(
        self,
        leaves: Pieces,
        leaf_threshold: float,
        tone: np.ndarray | None = None,
        corner: Any = 0,
        shape: Any = None,
    ) -> None:
        self.leaf_threshold = leaf_threshold
        self.leaves, contrasts = leaves, leaves.contrasts
        self.edges = contrasts / (contrasts.mean() + 1e-6) if contrasts.size else contrasts
        self._tone, self._corner, self._shape = tone, corner, np.array(shape or leaves.labels.shape)

    @cached_property
    def tone(self) -> np.ndarray:
        """The middle of each channel, and then the width of all."""
        if self._tone is not None:
            return self._tone
        step = self.leaves.sizes.size // _SAMPLE + 1
        colours, sizes = self.leaves.colours[::step], self.leaves.sizes[::step] + 1e-6
        low, middle, high = np.percentile(
            colours, (5, 50, 95), axis=0, weights=sizes, method="inverted_cdf"
        )
        return np.append(middle, np.linalg.norm(high - low) + 1).astype(np.float32)

    @cached_property
    def places(self) -> np.ndarray:
        """Along the last three long axes of the image, from 0 to 1."""
        leaves, shape = self.leaves, self._shape
        places = ((leaves.centres / leaves.spacing + self._corner + 0.5) / shape)[:, shape > 1][
            :, -3:
        ]
        return np.pad(places, ((0, 0), (3 - places.shape[1], 0)), constant_values=0.5).astype(
            np.float32
        )

    def seeds(self, annotation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The painted leaves, and each one's commonest label."""
        leaves = self.leaves.labels
        if tuple(annotation.shape) != leaves.shape:
            raise ValueError(
                f"annotation must have the image's shape {leaves.shape}, not {annotation.shape}."
            )
        found = []
        for slab in slabs(leaves.shape, 2**20):
            painted = np.asarray(annotation[slab]).ravel()
            at = np.flatnonzero(painted > 0)
            found.append(overlaps(leaves[slab].ravel()[at], painted[at].astype(np.uint32)))
        leaf, label, pixels = map(np.concatenate, zip(*found, strict=True))
        order = np.lexsort((-pixels, leaf))
        order = order[leaf[order] > 0]
        seeds, firsts = np.unique(leaf[order], return_index=True)
        return seeds.astype(np.uint32), label[order[firsts]].astype(np.uint32)

    @cached_property
    def mix(self) -> Any:
        """The matrix that gives each leaf the mean of its neighbours, above all of those alike."""
        contacts = self.leaves.contacts
        return averaging(contacts, contacts.data / (0.3 + self.edges**2))

    @cached_property
    def rows(self) -> np.ndarray:
        """Per leaf: colour, spread, size and contrast, and their means further and further out."""
        leaves = self.leaves
        contacts = leaves.contacts
        plain = averaging(contacts, contacts.data)
        contrast = with_weights(contacts, plain.data * leaves.contrasts).sum(axis=1)
        own = np.column_stack(
            [leaves.colours, leaves.spreads, np.log(leaves.sizes + 1), contrast]
        ).astype(np.float32)
        columns, near, alike = [own], own, own
        for step in range(1, _SPREAD_STEPS[-1] + 1):
            near, alike = plain @ near, self.mix @ alike
            if step in _SPREAD_STEPS:
                columns += [near, alike] if step in (1, 4) else [near]
        return np.hstack(columns)


@dataclass(frozen=True)
class Mosaics:
    """A small image is one block. A large one has leaves of its own in each, with a halo."""

    scan: Scan
    settings: Settings
    grid: Grid
    tone: np.ndarray | None = None
    exposure: Exposure | None = None  # That of a training image, if the scan is on its scale.
    is_featureless: bool = False  # Whether the image shows no edge between classes.
    mosaic: Mosaic | None = None  # Of the single block, if it has been built.

    @classmethod
    def from_scan(cls, scan: Scan, settings: Settings, tone: np.ndarray | None = None) -> Mosaics:
        """Treat the whole scan as one block."""
        return cls(scan, settings, Grid(scan.lattice.shape, scan.lattice.shape), tone)

    def split_if_large(self, workers: Workers) -> Mosaics:
        """Cut a large image into blocks that share the leaf threshold and the tone of its probe."""
        scan = self.scan
        lattice = scan.lattice
        if is_probed_whole(lattice):
            return self
        assert scan.probe is not None
        tree = build_tree(scan.probe, self.settings, workers)
        probe = Mosaic(Pieces.of_tree(tree, scan.probe, workers), tree.leaf_threshold, self.tone)
        sides = even_sides(lattice.shape[1:], lattice.spacing, _BLOCK_PIXELS)
        return replace(
            self,
            scan=scan.for_workers,
            settings=replace(self.settings, leaf_threshold=tree.leaf_threshold),
            grid=Grid(lattice.shape, (1, *sides)),
            tone=probe.tone,
        )

    def around(self, box: Box, workers: Workers) -> tuple[Mosaic, Box]:
        """That of a block with its halo, and the box of both."""
        if self.mosaic is not None:
            return self.mosaic, box
        lattice = self.scan.lattice
        outer = widened(box, [0, *(round(_HALO / size) for size in lattice.spacing)], lattice.shape)
        features = self.scan.features(outer)
        tree = build_tree(features, self.settings, workers)
        leaves = Pieces.of_tree(tree, features, workers.during(1, 1))
        if len(self.grid) == 1:
            return Mosaic(leaves, tree.leaf_threshold, self.tone), outer
        corner = corner_of(outer)
        return Mosaic(leaves, tree.leaf_threshold, self.tone, corner, lattice.shape), outer
