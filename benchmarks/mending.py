"""Splitting fused objects and interpolating between slices, against the usual ways.

python benchmarks/mending.py       scores on the "report" half of the data
python benchmarks/mending.py fit   fits CUTTING and GUIDING on the other half, and prints them
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from annotation_common import iou
from common import print_table
from scipy import ndimage
from skimage import measure
from skimage.segmentation import watershed
from truth_sets import Case, Half, truth_sets

import napari_adaptels as na
from napari_adaptels._grid.boxes import bounding_box, widened
from napari_adaptels.annotate import Annotator, ObjectFinder, _mending
from napari_adaptels.annotate._interpolating import GUIDING
from napari_adaptels.annotate._splitting import CUTTING

FUSED = (
    "fluo2d_dsb2018",
    "he_monuseg",
    "EM cells in slices",
    "em_fibsem_medulla",
    "fluo3d_blastocyst, dapi",
    "fluo3d_blastocyst, laminb1",
)
STEPS = {"em_fibsem_medulla": 15, "em_drosophila_vnc": 3, "fluo3d_blastocyst, dapi": 6}
_OBJECTS = {2: 60, 3: 16}  # By ndim: about so many of each data set.
_FEWEST_PIXELS = {2: 80, 3: 1500}
_MOST_PIXELS = 150_000


class Task(NamedTuple):
    score: Callable[[], float]  # Ours, with the numbers that are in force when it is called.
    rivals: tuple[float, ...]


def depths(mask: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    return ndimage.distance_transform_edt(np.pad(mask, 1), spacing)[(slice(1, -1),) * mask.ndim]


def fused_pairs(cases: list[Case]) -> Iterator[Task]:
    """Neighbours under one label. Every other pair is clicked off centre."""
    rng = np.random.default_rng(0)
    for case in cases:
        touching, ndim = na.region_graph(case.truth).tocoo(), case.truth.ndim
        sizes = np.bincount(case.truth.ravel())
        pairs = [
            (a, b)
            for a, b, area in zip(touching.row, touching.col, touching.data, strict=True)
            if 0 < a < b
            and _FEWEST_PIXELS[ndim]
            < min(sizes[a], sizes[b])
            < (area / 0.35) ** (ndim / (ndim - 1))
            and sizes[a] + sizes[b] < _MOST_PIXELS
        ]
        finder = ObjectFinder.of(case.image, spacing=case.spacing)
        for turn, pair in enumerate(rng.permutation(pairs)[: -(-_OBJECTS[ndim] // len(cases))]):
            yield splitting(case.truth, pair, finder, (1, 0.6)[turn % 2], rng)


def splitting(truth, pair, finder, least_depth, rng) -> Task:
    box, spacing = bounding_box(np.isin(truth, pair)), finder.leaves.spacing
    parts = [truth[box] == label for label in pair]
    fused, markers = parts[0] | parts[1], np.zeros(parts[0].shape, int)
    deep = (depths(part, spacing) for part in parts)
    clicks = [rng.choice(np.argwhere(each >= least_depth * each.max())) for each in deep]
    markers[*np.transpose(clicks)] = 1, 2

    def scored(second: np.ndarray) -> float:
        return (iou(fused & ~second, parts[0]) + iou(fused & second, parts[1])) / 2

    def ours() -> float:
        annotator = Annotator(np.isin(truth, pair).astype(np.uint8), finder=finder)
        new = annotator.split(*(click + [part.start for part in box] for click in clicks))
        return scored(annotator.annotation[box] == new)

    gaps = [ndimage.distance_transform_edt(markers != side, spacing) for side in (1, 2)]
    flooded = watershed(-depths(fused, spacing), markers, mask=fused)
    return Task(ours, (scored(flooded == 2), scored(gaps[1] < gaps[0])))


def sparse_objects(case: Case, step: int) -> Iterator[Task]:
    finder = ObjectFinder.of(case.image, spacing=case.spacing)
    labels = np.bincount(case.truth.ravel())[1:].argsort()[::-1][: _OBJECTS[3]] + 1
    for label in labels:
        mask = case.truth == label
        held = np.flatnonzero(mask.any(axis=(1, 2)))
        if (drawn := held[held.size % step // 2 :: step]).size > 1:
            yield interpolation(mask, drawn, finder)


def interpolation(mask: np.ndarray, drawn: np.ndarray, finder: ObjectFinder) -> Task:
    between = np.setdiff1d(np.arange(drawn[0], drawn[-1]), drawn)
    crop = mask[:, *widened(bounding_box(mask), (0, 2, 2), mask.shape)[1:]]
    distance = ndimage.distance_transform_edt
    signed = np.array([distance(plane) - distance(~plane) for plane in crop[drawn]])
    places = np.interp(between, drawn, np.arange(drawn.size))
    before, shares = places.astype(int), (places % 1)[:, None, None]
    blended = (1 - shares) * signed[before] + shares * signed[before + 1]

    def ours() -> float:
        annotator = Annotator(np.zeros(mask.shape, np.uint8), finder=finder)
        annotator.annotation[drawn] = mask[drawn]
        annotator.interpolate(1)
        return iou(annotator.annotation[between] == 1, mask[between])

    return Task(ours, (iou(blended > 0, crop[between]),))


def tasks(half: Half) -> tuple[dict[str, list[Task]], dict[str, list[Task]]]:
    sets = truth_sets(half)
    (volume,) = sets["em_fibsem_medulla"]
    sets["EM cells in slices"] = [
        Case(image, measure.label(truth, connectivity=1))
        for image, truth in zip(volume.image[5::20], volume.truth[5::20], strict=True)
    ]
    return (
        {name: list(fused_pairs(sets[name])) for name in FUSED},
        {f"{name}, every {n}": [*sparse_objects(sets[name][0], n)] for name, n in STEPS.items()},
    )


def fit(
    function: str, start: tuple[float, ...], groups: dict[str, list[Task]]
) -> tuple[float, ...]:
    """One number at a time, by a factor up and down, as long as the mean IoU rises."""

    def mean_iou(numbers: tuple[float, ...]) -> float:
        with patch.object(_mending, function, partial(getattr(_mending, function), fit=numbers)):
            return np.mean([np.mean([task.score() for task in group]) for group in groups.values()])

    best, highest = start, mean_iou(start)
    for name in start._fields:
        for factor in (1.8, 1 / 1.8):
            before = best
            while True:
                tried = best._replace(**{name: float(f"{getattr(best, name) * factor:.2g}")})
                if (score := mean_iou(tried)) < highest + 5e-4:
                    break
                best, highest = tried, score
            if best is not before:
                break
    return best


def rows(groups: dict[str, list[Task]]) -> Iterator[list[object]]:
    for name, group in groups.items():
        means = np.mean([(*task.rivals, task.score()) for task in group], axis=0)
        yield [name, len(group), *(f"{mean:.3f}" for mean in means)]


if __name__ == "__main__":
    if sys.argv[1:] == ["fit"]:
        fused, sparse = tasks("tune")
        print("GUIDING =", fit("guided", GUIDING, sparse), flush=True)
        print("CUTTING =", fit("part_at", CUTTING, fused))
    else:
        fused, sparse = tasks("report")
        print_table(("IoU", "Pairs", "Distance watershed", "Halfway", "`split`"), rows(fused))
        print_table(("IoU", "Objects", "Blended distances", "`interpolate`"), rows(sparse))
