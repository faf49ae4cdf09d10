"""Segmenting the same features with many settings."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .. import metrics
from .._image.features import Features
from .._image.labels import check_labels
from .._methods.pieces import Segments
from .._methods.table import METHODS, Segmentation, scale_caption
from .._methods.tree.cuts import AdaptelTree, Level
from .._settings import MethodName, Settings
from .._util.checks import check_choice
from .._util.workers import Workers


@dataclass(frozen=True, eq=False)
class Trial:
    """One segmentation of a sweep.

    Attributes
    ----------
    row : str
        The method's title, and for SNIC its compactness.
    column : float
        The T at which Adaptels give the count that this trial matches.
    settings : Settings
        What gives this result.
    labels : ndarray of uint32
    count : int
    explained_variation : float
        Of the image as the methods see it: scaled or in CIELAB, and smoothed.
    scores : metrics.Scores or None
        Against the truth, if one was given. Of several images, the mean.
    image_scores : tuple of metrics.Scores
        Per image. `labels` and all else are of the first.
    """

    row: str
    column: float
    settings: Settings
    labels: np.ndarray
    count: int
    explained_variation: float
    scores: metrics.Scores | None
    image_scores: tuple[metrics.Scores, ...] = ()

    @cached_property
    def size_quantiles(self) -> np.ndarray:
        """The 10th, 50th and 90th percentile of the segments' sizes, in pixels."""
        sizes = np.bincount(self.labels.ravel())[1:]
        return np.percentile(sizes[sizes > 0], (10, 50, 90)) if self.count else np.zeros(3)

    @property
    def caption(self) -> str:
        return scale_caption(self.settings)


def rounded(value: float) -> float:
    """As one would type it."""
    return float(f"{value:.3g}")


class TrialRunner:
    """Runs any method on one set of features, and builds their tree only once."""

    def __init__(self, features: Features, workers: Workers) -> None:
        self.features, self.workers = features, workers
        self._tree: AdaptelTree | None = None

    def run(self, settings: Settings) -> Segmentation:
        if (tree := self._tree_for(settings)) is not None:
            return tree.level(settings.threshold)
        return METHODS[settings.method].run(self.features, settings, self.workers)

    def labels(self, settings: Settings, workers: Workers) -> np.ndarray:
        self.workers = workers
        return self.run(settings).paint(workers)

    def matching(self, settings: Settings, count: int) -> Settings:
        """At the scale that gives about `count` segments, as Adaptels do at the T given."""
        if METHODS[settings.method].scale == "segment_size":
            size = max(self.features.valid_pixels, 1) / max(count, 1)
            return replace(settings, threshold=None, segment_size=rounded(size))
        if (tree := self._tree_for(settings)) is None:
            return settings
        low, high = tree.leaf_threshold / 2, tree.leaf_threshold * 1e6
        while high > 1.002 * low:
            middle = math.sqrt(low * high)
            low, high = (middle, high) if tree.level(middle).count > count else (low, middle)
        return replace(settings, threshold=rounded(high))

    def explained_variation(self, segments: Segmentation) -> float:
        """As `metrics.explained_variation`, but from the sums that segmenting has left."""
        if isinstance(segments, Level):
            assert self._tree is not None
            labels, totals = segments.labels, self._tree.graph.totals
        else:
            assert isinstance(segments, Segments)
            labels, totals = segments.piece_labels, segments.pieces.totals
        sizes, *channels = (np.bincount(labels, column)[1:] for column in totals.T)
        sums = np.array(channels)
        of_the_mean = (sums.sum(axis=1) ** 2).sum() / max(float(sizes.sum()), 1)
        between, total = (sums**2 / sizes).sum() - of_the_mean, self._squares - of_the_mean
        return float(between / total) if total > 1e-12 * self._squares else 1.0

    @cached_property
    def _squares(self) -> float:
        features = self.features
        values = features.values  # Its walls are 0.
        if features.valid is not None:
            values = features.lattice.view(values)[features.valid]
        return float(np.einsum("ij,ij", values, values, dtype=np.int64))

    def _tree_for(self, settings: Settings) -> AdaptelTree | None:
        if (build := METHODS[settings.method].build) is None:
            return None
        if self._tree is None:
            self._tree = build(self.features, settings, self.workers)
        return self._tree


def check_methods(methods: Sequence[MethodName] | MethodName) -> list[MethodName]:
    names = list(dict.fromkeys([methods] if isinstance(methods, str) else methods))
    if not names:
        raise ValueError(f"methods must name at least one of {', '.join(METHODS)}.")
    for name in names:
        check_choice("methods", name, METHODS)
    return names


def check_truth(name: str, truth: ArrayLike, features: Features) -> np.ndarray:
    array, shape = check_labels(truth, name), features.layout.shape
    if array.shape != shape:
        raise ValueError(f"{name} must have the image's spatial shape {shape}, not {array.shape}.")
    return array


def sweep_rows(
    settings: Settings, methods: Sequence[MethodName], compactness: Sequence[float]
) -> dict[str, Settings]:
    """By title: one row per method, and for SNIC one per compactness."""
    rows: dict[str, Settings] = {}
    for method in check_methods(methods):
        row, title = replace(settings, method=method, n_segments=None), METHODS[method].title
        if "compactness" in METHODS[method].settings:
            variants = [replace(row, compactness=value) for value in compactness]
            rows |= {f"{title}, compactness {one.compactness:g}": one for one in variants}
        else:
            rows[title] = row
    return rows


def run_trials(
    features: Features,
    rows: dict[str, Settings],
    thresholds: Sequence[float],
    truth: np.ndarray | None,
    workers: Workers,
    others: Sequence[tuple[Features, np.ndarray]] = (),
) -> Iterator[Trial]:
    """Row by row, each at the counts that Adaptels give at the thresholds.

    Other images and their truths are scored at the same settings.
    """
    more = [(TrialRunner(each, workers.during(0, 0)), known) for each, known in others]
    runner, counts = TrialRunner(features, workers), {}
    for number, (title, row) in enumerate(rows.items()):
        for place, threshold in enumerate(thresholds):
            done = (number + place / len(thresholds)) / len(rows)
            runner.workers = workers.during(done, done)
            settings = replace(row, method="adaptels", threshold=threshold)
            if row.method != "adaptels":
                if threshold not in counts:
                    counts[threshold] = runner.run(settings).count
                settings = runner.matching(replace(row, threshold=threshold), counts[threshold])
            segments = runner.run(settings)
            counts.setdefault(threshold, segments.count)
            labels, count = segments.paint(runner.workers), segments.count
            variation = runner.explained_variation(segments)
            each = [] if truth is None else [_scores(labels, truth)]
            each += [_scores(r.labels(settings, runner.workers), known) for r, known in more]
            mean = (
                metrics.Scores(*np.mean([*map(astuple, each)], axis=0).tolist()) if each else None
            )
            yield Trial(title, threshold, settings, labels, count, variation, mean, tuple(each))
    workers.report(1)


def without_masked(truth: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The truth with the masked pixels as one more segment, so that they are no leak."""
    return truth if labels.all() else np.where(labels == 0, np.int64(-1), truth.astype(np.int64))


def _scores(labels: np.ndarray, truth: np.ndarray) -> metrics.Scores:
    return metrics.evaluate(labels, without_masked(truth, labels))
