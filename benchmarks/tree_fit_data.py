"""Images reduced to what fitting the tree needs, so that a trial never touches a pixel."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from common import bsds
from truth_sets import Case, Half, truth_sets

from napari_adaptels import adaptel_tree
from napari_adaptels._image.input import Input
from napari_adaptels._image.preparing import prepare
from napari_adaptels._kernels.graph import Graph
from napari_adaptels._kernels.merge import Weights
from napari_adaptels._methods import merge_weights
from napari_adaptels._methods.merging import Merges, agglomerate, labels_after
from napari_adaptels._methods.search import grow_adaptels
from napari_adaptels._methods.tree.building import grow_leaves
from napari_adaptels._settings import Settings
from napari_adaptels._util.workers import Workers
from napari_adaptels.metrics import evaluate

SHIPPED = {name: value for name, value in vars(merge_weights).items() if isinstance(value, Weights)}
BSDS, GREY = "BSDS", "BSDS in grey"
_LEAVES_PER_SEGMENT = (6, 18, 54)  # The cuts that are scored.
# A photograph's error is its CUSE, raised where F is under so many times that of a tree whose
# leaves grew at full size. Rewarding F further would buy it with useless specks.
_LEAST_F, _F_POWER = 1.04, 1.2
_PLAIN_RUNS = (0.5, 1, 2, 4)  # Times the automatic T.
_CROP_SIDE = 40
_ONE_THREAD = Workers(1)


class Overlaps(NamedTuple):
    """How many pixels each leaf shares with each label of a truth, where that is not 0."""

    leaves: np.ndarray
    labels: np.ndarray
    pixels: np.ndarray

    @classmethod
    def of(cls, leaves: np.ndarray, truth: np.ndarray) -> Overlaps:
        values = np.union1d(truth, 0)  # Renumbered without gaps; the background stays 0.
        pairs = leaves.astype(np.int64) * values.size + values.searchsorted(truth)
        pairs, pixels = np.unique(pairs, return_counts=True)
        return cls(*np.divmod(pairs, values.size), pixels)

    def table(self, segments: np.ndarray) -> np.ndarray:
        """The pixels per (segment, true label), given the segment of each leaf."""
        rows, columns = int(segments.max()) + 1, self.labels.max() + 1
        cells = segments[self.leaves].astype(np.int64) * columns + self.labels
        return np.bincount(cells, self.pixels, rows * columns).reshape(rows, columns)


def missed_iou(table: np.ndarray) -> float:
    """1 − `metrics.achievable_iou`."""
    winners, true_sizes = table.argmax(axis=1), table.sum(axis=0)
    shared = np.bincount(winners, table.max(axis=1), true_sizes.size)
    painted = np.bincount(winners, table.sum(axis=1), true_sizes.size)
    return 1 - np.mean(shared[1:] / (painted + true_sizes - shared)[1:])


@dataclass(frozen=True)
class Sample:
    data_set: str
    kind: str  # The name of the weights that the tree picks for this image.
    is_refined: bool
    graph: Graph
    leaf_labels: np.ndarray  # This and the next are only for a photograph.
    least_f: list[float]  # Per cut.
    truths: list[Overlaps] | list[np.ndarray]
    ndim: int
    leaf_threshold: float
    leaf_pixels: float
    thresholds: np.ndarray  # Of runs of plain adaptels,
    counts: np.ndarray  # and the segments that each gave.

    @property
    def leaves(self) -> int:
        return len(self.graph.totals) - 1

    def merges(self, weights: Weights) -> Merges:
        return agglomerate(self.graph, weights, self.leaves, _ONE_THREAD)

    def error(self, weights: Weights) -> float:
        """The geometric mean over cuts. Photographs have regions, and the others objects."""
        merges, errors = self.merges(weights), []
        for number, size in enumerate(_LEAVES_PER_SEGMENT):
            labels = labels_after(merges.joined_at, self.leaves - self.leaves // size)
            labels = labels[merges.positions]
            if self.data_set == BSDS:
                scores = evaluate(labels.take(self.leaf_labels), self.truths)
                shortfall = max(self.least_f[number] / scores.f_measure, 1)
                errors.append(scores.cuse * shortfall**_F_POWER)
            else:
                errors += [missed_iou(truth.table(labels)) for truth in self.truths]
        return float(np.exp(np.log(np.maximum(errors, 1e-3)).mean()))


def least_f(image: np.ndarray, truths: list[np.ndarray], leaves: int) -> list[float]:
    tree = adaptel_tree(image, coarsen=0)
    cuts = (tree.cut(n_segments=leaves // size) for size in _LEAVES_PER_SEGMENT)
    return [_LEAST_F * evaluate(cut, truths).f_measure for cut in cuts]


def make_sample(
    data_set: str,
    image: np.ndarray,
    truths: list[np.ndarray],
    settings: Settings,
    spacing: tuple[float, ...] | None = None,
) -> Sample:
    features = prepare(Input.of(image, spacing=spacing), settings, _ONE_THREAD)
    segments, leaf_threshold, automatic, are_refined = grow_leaves(features, settings, _ONE_THREAD)
    graph, leaves = segments.graph(_ONE_THREAD), segments.paint(_ONE_THREAD)
    chosen = merge_weights.merge_weights(features, graph, are_refined)
    thresholds = np.multiply(_PLAIN_RUNS, automatic)
    counts = [grow_adaptels(features, t, settings, _ONE_THREAD).count for t in thresholds.tolist()]
    return Sample(
        data_set,
        next(name for name, weights in SHIPPED.items() if weights is chosen),
        are_refined,
        graph,
        leaves if data_set == BSDS else np.empty(0),
        least_f(image, truths, segments.count) if data_set == BSDS else [],
        truths if data_set == BSDS else [Overlaps.of(leaves, truth) for truth in truths],
        features.lattice.ndim,
        leaf_threshold,
        features.sound_pixels / segments.count,
        thresholds,
        np.array(counts),
    )


def mirror_images(case: Case, others: int) -> Iterator[Case]:
    """Merges are so sensitive that a mirror image is nearly a new case. Small sets get more."""
    for axes in ((), (0, 1), (0,), (1,))[: 4 if others < 4 and case.truth.size < 2e6 else 2]:
        flipped = tuple(case.truth.ndim - 2 + axis for axis in axes)
        yield Case(np.flip(case.image, flipped), np.flip(case.truth, flipped), case.spacing)


def samples(half: Half, bsds_step: int, settings: Settings) -> Iterator[Sample]:
    for image, truths in bsds("train" if half == "tune" else "val", bsds_step):
        yield make_sample(BSDS, image, truths[:3], settings)
    for name, cases in truth_sets(half).items():
        for case in (each for one in cases for each in mirror_images(one, len(cases))):
            yield (sample := make_sample(name, case.image, [case.truth], settings, case.spacing))
            if sample.ndim == 3 and sample.kind != "SMALL_VOXEL_LEAVES":
                # Whole stacks rarely have small leaves, so their middles stand in.
                starts = (max(length - _CROP_SIDE, 0) // 2 for length in case.truth.shape)
                box = tuple(slice(start, start + _CROP_SIDE) for start in starts)
                if case.truth[box].any():
                    truths = [case.truth[box]]
                    yield make_sample(
                        f"{name}, crop", case.image[box], truths, settings, case.spacing
                    )


def grey_samples(half: Half, bsds_step: int, settings: Settings) -> Iterator[Sample]:
    """Only for T: textured grey images take the weights of microscopy, but merge otherwise."""
    for image, truths in bsds("train" if half == "tune" else "val", 4 * bsds_step):
        yield make_sample(GREY, image.mean(axis=-1), truths[:1], settings)


def by_data_set(found: list[Sample]) -> dict[str, list[Sample]]:
    groups: dict[str, list[Sample]] = {}
    for sample in found:
        groups.setdefault(sample.data_set, []).append(sample)
    return groups
