"""Untuned Adaptels and the untuned tree against SLIC at its best compactness, per data set.

    python benchmarks/defaults.py        the half that the defaults were not chosen on
    python benchmarks/defaults.py tune   the other half

SLIC's scores take most of the time, and are kept in build/defaults.
"""

import sys
from pathlib import Path

import numpy as np
from common import print_table
from joblib import Memory
from skimage.segmentation import slic
from truth_sets import Case, truth_sets

import napari_adaptels as na
from napari_adaptels.metrics import achievable_iou

COMPACTNESS = {"grey": (0.03, 0.1, 0.3, 1), "rgb": (5, 10, 20, 40)}


@Memory(Path(__file__).parents[1] / "build" / "defaults", verbose=0).cache
def slic_iou(image, truth, spacing, count: int, compactness: float) -> float:
    """SLIC misses the count asked for, so its score is interpolated between runs around it."""
    keywords = {
        "compactness": compactness,
        "sigma": 1,
        "spacing": None if spacing is None else np.divide(spacing, min(spacing)),
        "channel_axis": -1 if image.ndim > truth.ndim else None,
    }
    scores, asked = {}, count
    for _ in range(3):
        labels = slic(image, round(asked), **keywords)
        scores[found := int(labels.max())] = achievable_iou(labels, truth)
        if abs(found / count - 1) < 0.05:
            break
        asked *= np.clip((count / found) ** 1.3, 1 / 3, 3)
    counts = sorted(scores)
    return float(np.interp(np.log(count), np.log(counts), [scores[n] for n in counts]))


def scores(case: Case) -> list[float]:
    keywords = {"spacing": case.spacing, "workers": 1}
    default = na.adaptels(case.image, **keywords)
    tree, count = na.adaptel_tree(case.image, **keywords), int(default.max())
    row: list[float] = []
    for wanted in (count, count // 4):
        ours = default
        if wanted != count:
            ours = na.adaptels(case.image, n_segments=wanted, **keywords)
        half = na.adaptels(case.image, n_segments=wanted // 2, **keywords)
        results = (ours, tree.cut(n_segments=wanted), half, tree.cut(n_segments=wanted // 2))
        row += [
            wanted,
            max(
                slic_iou(case.image, case.truth, case.spacing, wanted, compactness)
                for compactness in COMPACTNESS["rgb" if case.image.ndim > default.ndim else "grey"]
            ),
            *(achievable_iou(labels, case.truth) for labels in results),
        ]
    return row


def nearness(case: Case) -> float:
    """The automatic count over the usual one, of a segment per 400 pixels or 2,000 voxels."""
    count = na.adaptels(case.image, spacing=case.spacing, workers=1).max()
    return count * (400 if case.truth.ndim == 2 else 2000) / case.truth.size


def main(half: str = "report") -> None:
    means = {
        name: np.mean([scores(case) for case in cases], axis=0).reshape(2, -1)
        for name, cases in truth_sets(half).items()
    }
    for part, title in enumerate(("Default count", "A quarter of it")):
        rows = {name: mean[part] for name, mean in means.items()}
        print_table(
            [title, "Segments", "SLIC", "Adaptels", "Tree", "Better of ours, half the segments"],
            (
                [name, round(count), *map("{:.3f}".format, (rival, flat, tree, max(halves)))]
                for name, (count, rival, flat, tree, *halves) in rows.items()
            ),
        )
    ratios = {name: list(map(nearness, cases)) for name, cases in truth_sets(half).items()}
    print_table(
        ["Automatic count / usual count", "Least", "Most"],
        ([name, f"{min(each):.2f}", f"{max(each):.2f}"] for name, each in ratios.items()),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
