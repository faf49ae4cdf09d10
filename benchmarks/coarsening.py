"""Whether T keeps its meaning on a halved image, and the fit that makes it so.

python benchmarks/coarsening.py       counts and jumps, on images that the fit has not seen
python benchmarks/coarsening.py fit   prints GAINS as `_methods/thresholds.py` holds them
"""

import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from common import bsds, print_table
from skimage import data
from truth_sets import Half, truth_sets

import napari_adaptels as na
from napari_adaptels._image.features import Features
from napari_adaptels._image.input import Input
from napari_adaptels._image.preparing import prepare
from napari_adaptels._methods import thresholds
from napari_adaptels._methods.coarsening import Coarsening, Facts
from napari_adaptels._methods.search import automatic_threshold, grow_adaptels
from napari_adaptels._util.workers import Workers

WORKERS = Workers.checked(None)
BUNDLED = ("camera", "coins", "brick", "moon", "grass", "cell", "page", "gravel", "text", "clock")
_FEWEST = 200  # Fewer segments than this are too noisy a count.
_ROUNDS = 3
_RIDGE = 0.02


class Picture(NamedTuple):
    kind: str
    features: Features
    facts: Facts
    switches: list[float]  # The T from which the default halves once, and twice.

    def count(self, threshold: float, levels: int | None) -> int:
        return grow_adaptels(self.features, threshold, na.Settings(coarsen=levels), WORKERS).count


def images(half: Half) -> Iterator[tuple[str, np.ndarray, tuple[float, ...] | None]]:
    for image, _ in bsds("train" if half == "tune" else "val", 5):
        yield "photographs", image, None
    for name in BUNDLED[half == "report" :: 2]:
        yield "grey photographs", getattr(data, name)(), None
    for name, cases in truth_sets(half).items():
        for case in cases[:4]:
            yield name, case.image, case.spacing


def pictures(half: Half) -> Iterator[Picture]:
    for kind, image, spacing in images(half):
        features = prepare(Input.of(image, spacing=spacing), na.Settings(), WORKERS)
        facts = Facts.of(features, na.Settings(), WORKERS)
        yield Picture(kind, features, facts, thresholds.switches(facts, na.Settings()))


def misses(picture: Picture, levels: int) -> Iterator[tuple[thresholds.Cues, float, float]]:
    """The cues, the log gain that is lacking, and a weight."""
    if len(picture.switches) < levels:
        return
    coarsening = Coarsening.of(picture.facts, levels)
    for times, weight in ((1, 1), (2, 1), (4, 0.7)):
        threshold = picture.switches[levels - 1] * times
        wanted = picture.count(threshold, 0)
        if wanted >= _FEWEST:
            miss = np.log(picture.count(threshold, levels) / wanted)
            slope = 0.6 * picture.features.lattice.ndim
            yield thresholds.cues_of(picture.facts, coarsening, threshold), miss / slope, weight


def fit() -> None:
    """Ridge regression on what is still lacking, in a few rounds from no gain at all."""
    tune = list(pictures("tune"))
    kinds = [picture.kind for picture in tune]
    gains = np.zeros((2, len(thresholds.Cues._fields)))
    for _ in range(_ROUNDS):
        for levels in (1, 2):
            thresholds.GAINS = tuple(thresholds.Cues(*row) for row in gains.round(3).tolist())
            rows = [
                (*cues, miss, weight / kinds.count(picture.kind) ** 0.35)
                for picture in tune
                for cues, miss, weight in misses(picture, levels)
            ]
            *cues, lacking, weights = np.transpose(rows)
            weighted = np.transpose(cues) * weights[:, None]
            wanted = lacking * weights + weighted @ gains[levels - 1]
            ridge = _RIDGE * np.eye(len(cues))
            gains[levels - 1] = np.linalg.solve(weighted.T @ weighted + ridge, weighted.T @ wanted)
    print("GAINS =", tuple(thresholds.Cues(*row) for row in gains.round(3).tolist()))


def report() -> None:
    ratios: dict[str, tuple[list[float], list[float]]] = {}
    for picture in pictures("report"):
        group = picture.kind
        if "photographs" not in group:
            group = f"biomedical, {picture.features.lattice.ndim}D"
        jumps, counts = ratios.setdefault(group, ([], []))
        for threshold in set(picture.switches):
            if (before := picture.count(0.9999 * threshold, None)) >= _FEWEST:
                jumps.append(picture.count(threshold, None) / before)
        usual = thresholds_of(picture)
        counts += [picture.count(t, None) / picture.count(t, 0) for t in usual]

    def spread(values: list[float]) -> str:
        return "{:.2f} ({:.2f} to {:.2f})".format(*np.percentile(values, (50, 0, 100)))

    print_table(
        ("Count ratio: median (range)", "Where a halving is added", "Over `coarsen=0`, T/2 to 2T"),
        ((group, *map(spread, both)) for group, both in ratios.items()),
    )


def thresholds_of(picture: Picture) -> list[float]:
    automatic = automatic_threshold(picture.features, na.Settings(), WORKERS)
    return [automatic / 2, automatic, automatic * 2]


if __name__ == "__main__":
    fit() if sys.argv[1:] == ["fit"] else report()
