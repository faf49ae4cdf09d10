"""The coarsest settings that keep the boundaries of a few annotated objects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._image.features import Features
from .._image.input import ChannelAxis
from .._image.several import per_image
from .._methods.running import load_features
from .._methods.search import automatic_threshold
from .._methods.table import caption_of
from .._settings import MethodName, Settings
from .._util.checks import check_number
from .._util.workers import Progress, Workers
from .judging import Judge
from .sweeping import fixed_settings, inputs_of
from .trials import check_methods, rounded

_FINEST, _STEP, _STEPS = 1 / 4, 2 ** (1 / 3), 25  # From a quarter of the automatic T to 64 times.
_HOPELESS = 0.8  # Scores dip and recover, so the search goes on down to this share of the aim.


@dataclass(frozen=True)
class Fit:
    """The result of :func:`fit`.

    Attributes
    ----------
    settings : Settings
        With `method`, and `threshold` or, for SNIC, `segment_size`.
    iou : float
        The mean IoU of the annotated objects, made of whole segments at these settings.
    best_iou : float
        The highest at any scale tried.
    n_objects : int
    image_ious : tuple of float
        `iou` for each image.
    """

    settings: Settings
    iou: float
    best_iou: float
    n_objects: int
    image_ious: tuple[float, ...] = ()

    def __str__(self) -> str:
        each = self.image_ious
        return (
            f"{caption_of(self.settings)}: segments match the {self.n_objects} annotated to "
            f"{self.iou:.0%} (IoU; at best {self.best_iou:.0%})"
        ) + f", and to {min(each, default=0):.0%} in the worst of {len(each)} images" * (
            len(each) > 1
        )


class _Step(NamedTuple):
    settings: Settings
    counts: list[int]  # Of segments, per image.
    ious: np.ndarray  # As `Judge.scores`, over all images.
    image_ious: tuple[float, ...]

    def share_of(self, best: np.ndarray) -> float:
        return float(((self.ious + 1e-9) / (best + 1e-9)).min())


def fit(
    image: ArrayLike,
    annotation: ArrayLike,
    *,
    methods: Sequence[MethodName] = ("adaptels",),
    keep: float = 0.9,
    strokes: bool = False,
    channel_axis: ChannelAxis = "auto",
    rgb: bool | None = None,
    spacing: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Fit:
    """Find the coarsest settings that still keep the boundaries of some annotated objects.

    Parameters
    ----------
    image : array_like, or a list of them
        As for :func:`~napari_adaptels.adaptels`, and so are the keywords not listed here.
    annotation : array of int, or a list with one for each image
        A few objects, each filled to its edge, and 0 for unknown: how segments divide the
        unknown pixels makes no difference. In a stack, single planes of objects will do.
        If they are under 30, others like them are found and must be kept too.
    methods : sequence of {"adaptels", "tree", "snic"}
        The one that needs the fewest segments wins.
    keep : float
        The share of the best IoU, at any scale, that must be kept.
    strokes : bool
        The annotation marks only parts of objects, with two or more labels. Segments may then
        reach into unknown pixels freely, and must only keep the labels apart.

    Examples
    --------
    >>> from napari_adaptels.samples import synthetic_nuclei
    >>> image, truth = synthetic_nuclei((32, 96, 96))
    >>> fit(image, truth * (truth <= 3), spacing=(2, 1, 1)).n_objects
    3
    """
    base, team = fixed_settings(settings), Workers.checked(workers, progress)
    inputs = inputs_of(image, channel_axis, rgb, spacing, mask)
    annotations = per_image("annotation", annotation, len(inputs), may_be_shared=False)
    features = [load_features(given, base, team.during(0, 0)) for given in inputs]
    return fit_features(
        list(zip(features, annotations, strict=True)), base, methods, keep, strokes, team
    )


def fit_features(
    annotated: Sequence[tuple[Features, ArrayLike]],
    settings: Settings,
    methods: Sequence[MethodName],
    keep: float,
    strokes: bool,
    workers: Workers,
) -> Fit:
    if check_number("keep", keep) > 1:
        raise ValueError(f"keep must be a share from 0 to 1, not {keep}.")
    names, still = check_methods(methods), workers.during(0, 0)
    judges = [Judge(features, annotation, strokes, still) for features, annotation in annotated]
    base = replace(settings, method="adaptels", n_segments=None)
    automatic = min(automatic_threshold(features, base, still) for features, _ in annotated)

    ladders: dict[MethodName, list[_Step]] = {name: [] for name in names}
    best, going = np.zeros(2), names
    for number in range(_STEPS):
        flat = replace(base, threshold=rounded(automatic * _FINEST * _STEP**number))
        still = workers.during(number / _STEPS, number / _STEPS)
        adaptels = _tried(flat, judges, still)
        for name in going:
            step = adaptels
            if name != "adaptels":
                matched = judges[0].runner.matching(replace(flat, method=name), adaptels.counts[0])
                step = _tried(matched, judges, still)
            ladders[name].append(step)
            best = np.maximum(best, step.ious)
        going = [
            name
            for name in going
            if any(step.share_of(best) >= _HOPELESS * keep for step in ladders[name][-2:])
        ]
        if not going or max(adaptels.counts) <= 1:
            break
    workers.report(1)
    if best[0] == 0:
        raise ValueError(
            "No scale follows the annotation. Fill whole objects, or say that it is strokes."
        )
    highest = max(step.share_of(best) for steps in ladders.values() for step in steps)
    # A scale that passes while the next finer one fails was only lucky with these few objects.
    coarsest = {
        name: step
        for name, steps in ladders.items()
        for finer, step in zip(steps[:1] + steps, steps, strict=False)
        if min(finer.share_of(best), step.share_of(best)) >= keep or step.share_of(best) == highest
    }
    chosen = min(coarsest.values(), key=lambda step: (sum(step.counts), -step.ious[0]))
    count = sum(judge.count for judge in judges)
    return Fit(chosen.settings, float(chosen.ious[0]), float(best[0]), count, chosen.image_ious)


def _tried(settings: Settings, judges: list[Judge], workers: Workers) -> _Step:
    counts, scores = [], []
    for judge in judges:
        labels = judge.runner.labels(settings, workers)
        counts.append(int(labels.max()))
        scores.append(judge.scores(labels))
    ious = np.average(scores, axis=0, weights=[judge.count for judge in judges])
    return _Step(settings, counts, ious, tuple(own for own, _ in scores))
