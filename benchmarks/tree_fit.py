"""Fit the tree's merge weights and heights, and score them beside the shipped ones.

Fitting sees BSDS `train` and the "tune" half of the biomedical sets; scoring sees BSDS `val` and
the "report" half. The numbers are printed as `_methods/merge_weights.py` and
`_methods/tree/heights.py` hold them. No file is changed.
"""

import argparse
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from common import print_table
from scipy.optimize import least_squares
from tree_fit_data import BSDS, GREY, SHIPPED, Sample, by_data_set, grey_samples, samples

from napari_adaptels import Settings
from napari_adaptels._kernels.merge import Weights
from napari_adaptels._methods.tree.heights import (
    REFINED_REGRESSION,
    REGRESSION,
    Regression,
    merge_heights,
)

NEUTRAL_WEIGHTS = Weights(
    **{name: 0.5 if name.endswith("_power") else 1.0 for name in Weights._fields}
)
NEUTRAL_REGRESSION = Regression(
    **{name: 0.5 if name in ("power_2d", "power_3d") else 0.0 for name in Regression._fields}
)
_POPULATION, _PARENTS = 12, 4
_FIRST_STEP, _LAST_STEP = 0.35, 0.1  # In the logarithm of a weight.
_POWER_STEP = 0.35  # Costs react far more to the powers, which so take smaller steps.
_BATCH = 40  # A generation is scored on at most so many images of each data set.


def loss(weights: Weights, data_sets: list[list[Sample]]) -> float:
    """Each data set counts alike, and by its relative error, however hard it is."""
    return float(np.mean([np.log([s.error(weights) for s in group]).mean() for group in data_sets]))


def fit_weights(
    tune: list[Sample], start: Weights, budget: int, rng: np.random.Generator
) -> Weights:
    """An evolution strategy: try random changes, and move to a weighted mean of the best.

    Merging is a chain of discrete choices, so the error has no gradient to follow.
    """
    scales = {name: _POWER_STEP if name.endswith("_power") else 1.0 for name in Weights._fields}
    if all(sample.graph.totals.shape[1] == 2 for sample in tune):  # A size and one channel.
        scales["chroma"] = 0.0  # It has no effect, and would only drift.
    shares = np.log((_PARENTS + 0.5) / np.arange(1, _PARENTS + 1))
    centre, groups = np.log(start), by_data_set(tune).values()
    for step in np.geomspace(_FIRST_STEP, _LAST_STEP, budget // _POPULATION):
        batch = [[group[i] for i in rng.permutation(len(group))[:_BATCH]] for group in groups]
        changes = rng.normal(size=(_POPULATION // 2, centre.size)) * step * list(scales.values())
        trials = centre + np.vstack([changes, -changes])  # Opposite pairs cancel chance drift.
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            tried = (Weights(*np.exp(trial).tolist()) for trial in trials)
            losses = list(pool.map(partial(loss, data_sets=batch), tried))
        centre = np.average(trials[np.argsort(losses)[:_PARENTS]], axis=0, weights=shares)
    return Weights(*rounded(np.exp(centre)))


def heights_of(sample: Sample, distances: np.ndarray, fit: Regression) -> np.ndarray:
    return merge_heights(
        distances, sample.leaves, sample.leaf_threshold, sample.leaf_pixels, sample.ndim, fit
    )


def fit_heights(
    tune: list[Sample], weights: Mapping[str, Weights], start: Regression
) -> Regression:
    """Least squares on log T: where the tree has as many segments as a plain run, it has its T."""
    distances = [sample.merges(weights[sample.kind]).distances for sample in tune]
    images = Counter(sample.data_set for sample in tune)
    for name in (BSDS, GREY):  # Each stands for many kinds of picture.
        images[name] //= 4

    def residuals(numbers: np.ndarray) -> np.ndarray:
        found = []
        for sample, merged in zip(tune, distances, strict=True):
            heights = heights_of(sample, merged, Regression(*numbers))
            last_merges = (sample.leaves - sample.counts - 1).clip(0, heights.size - 1)
            misses = np.log(heights[last_merges] / sample.thresholds)
            found.append(
                misses / np.sqrt(max(images[sample.data_set], 1))
            )  # Data sets count alike.
        return np.concatenate(found)

    return Regression(*rounded(least_squares(residuals, start).x))


def rounded(numbers: np.ndarray) -> list[float]:
    """To the digits that are printed, so that the scores are those of the printed numbers."""
    return [float(f"{number:.3g}") for number in numbers]


def print_as_source(name: str, numbers: Weights | Regression) -> None:
    fields = "".join(f"    {field}={value},\n" for field, value in numbers._asdict().items())
    print(f"{name} = {type(numbers).__name__}(\n{fields})", flush=True)


def error_rows(
    report: list[Sample], rivals: list[Mapping[str, Weights]]
) -> Iterator[tuple[object, ...]]:
    for kind in SHIPPED:
        groups = by_data_set([sample for sample in report if sample.kind == kind])
        for name, group in groups.items():
            errors = (np.exp(loss(sets[kind], [group])) for sets in rivals)
            yield kind, name, len(group), *(f"{error:.4f}" for error in errors)
        # Photographs that pass for stains have another measure, and stay out of that mean.
        alike = [group for name, group in groups.items() if name != BSDS]
        if len(alike) > 1:
            means = (f"{np.exp(loss(sets[kind], alike)):.4f}" for sets in rivals)
            yield kind, "biomedical, geometric mean", sum(map(len, alike)), *means


def count_ratios(sample: Sample, weights: Mapping[str, Weights], fit: Regression) -> np.ndarray:
    """The tree's count over that of plain adaptels, at the T of each plain run."""
    heights = heights_of(sample, sample.merges(weights[sample.kind]).distances, fit)
    return (sample.leaves - heights.searchsorted(sample.thresholds, "right")) / sample.counts


def calibration_rows(
    report: list[Sample], rivals: list[tuple[Mapping[str, Weights], Regression]]
) -> Iterator[tuple[object, ...]]:
    biomedical = [sample for sample in report if sample.data_set not in (BSDS, GREY)]
    groups = {
        "photographs": [sample for sample in report if sample.data_set == BSDS],
        "in grey": [sample for sample in report if sample.data_set == GREY],
        **{f"biomedical, {n}D": [s for s in biomedical if s.ndim == n] for n in (2, 3)},
    }
    for name, group in groups.items():
        cells = []
        for weights, fit in rivals:
            ratios = np.array([count_ratios(sample, weights, fit) for sample in group])
            within = (abs(np.log(ratios)) <= np.log(1.5)).mean()
            cells.append(f"{np.median(ratios):.2f}, {within:.0%}")
        yield name, len(group), *cells


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--start", choices=("neutral", "shipped"), default="neutral")
    parser.add_argument("--budget", type=int, default=360, help="trials per set; 0 fits only T")
    parser.add_argument("--bsds-step", type=int, default=2, help="use every n-th photograph")
    parser.add_argument("--coarsen", type=int, help="0 fits the weights for unrefined leaves")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.budget < 0:
        parser.error("--budget must be 0 or more.")
    if arguments.bsds_step < 1:
        parser.error("--bsds-step must be at least 1.")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    settings = Settings(coarsen=arguments.coarsen)
    is_refined = arguments.coarsen != 0
    shipped = REFINED_REGRESSION if is_refined else REGRESSION
    neutral = dict.fromkeys(SHIPPED, NEUTRAL_WEIGHTS)
    starts = {"neutral": (neutral, NEUTRAL_REGRESSION), "shipped": (SHIPPED, shipped)}
    first_weights, first_regression = starts[arguments.start]
    tune, rng = (
        list(samples("tune", arguments.bsds_step, settings)),
        np.random.default_rng(arguments.seed),
    )
    weights = {}
    for kind, start in first_weights.items():
        # A few photographs pass for stains, and the reverse. They must not shape the other's set.
        own = [s for s in tune if s.kind == kind and (s.data_set == BSDS) == ("PHOTOGRAPH" in kind)]
        if not own:
            print(f"# No image to tune on takes {kind}. Try with or without --coarsen 0.")
            weights[kind] = SHIPPED[kind]
            continue
        print(f"# Fitted on {dict(Counter(sample.data_set for sample in own))}")
        weights[kind] = fit_weights(own, start, arguments.budget, rng)
        print_as_source(kind, weights[kind])
    tune += grey_samples("tune", arguments.bsds_step, settings)
    regression = fit_heights(
        [s for s in tune if s.is_refined == is_refined], weights, first_regression
    )
    print_as_source("REFINED_" * is_refined + "REGRESSION", regression)

    report = list(samples("report", arguments.bsds_step, settings))
    print(
        "\nHeld-out error of cuts: CUSE, raised for a low F, for BSDS, and else 1 - achievable IoU."
    )
    print_table(
        ("Weights", "Data set", "Images", "Neutral", "Shipped", "Refitted"),
        error_rows(report, [neutral, SHIPPED, weights]),
    )
    report += grey_samples("report", arguments.bsds_step, settings)
    print("\nHeld-out count of the tree over that of plain adaptels: median, share within 1.5×.")
    print_table(
        ("Data", "Images", "Shipped", "Refitted"),
        calibration_rows(
            [s for s in report if s.is_refined == is_refined],
            [(SHIPPED, shipped), (weights, regression)],
        ),
    )


if __name__ == "__main__":
    main()
