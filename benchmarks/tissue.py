"""How well `--within tissue` keeps objects and excludes empty background.

python benchmarks/tissue.py        # reports on the held-out half of each data set
python benchmarks/tissue.py fit    # searches `ThresholdParams` on the other half
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from common import DATA, biomedical, print_table
from scipy import ndimage

from napari_adaptels import io
from napari_adaptels.io._tissue_threshold import ThresholdParams
from napari_adaptels.io.areas import mask_within
from napari_adaptels.io.tissue import tissue_outlines

FLUORESCENCE_SETS = (
    "fluo2d_dsb2018",
    "fluo2d_hela_16bit",
    "fluo2d_t_cells",
    "fluo3d_blastocyst",
    "fluo3d_mouse_embryo",
    "fluo3d_ovule_nuclei",
    "fluo3d_vessels",
)
OTHER_SETS = ("he_monuseg", "histology_dsb2018", "phase_fibroblasts", "brightfield_worms")
MIN_EMPTY_DISTANCE = 30  # Pixels that are further from every object count as empty.
GRID = {
    "level_snr": (3, 6, 12, 24),
    "level_fraction": (0.01, 0.02, 0.05, 0.1),
    "detail_snr": (6, 8, 10, 14, 20),
    "detail_fraction": (0.0025, 0.005, 0.01, 0.02),
}


@dataclass(frozen=True)
class Sample:
    image: io.Image
    ground_truth: np.ndarray
    is_empty: np.ndarray  # In the YX plane.


def load_samples(data_set: str, *, is_held_out: bool) -> Iterator[Sample]:
    for path in sorted((DATA / "truth" / data_set).glob("*.truth.tif"))[is_held_out::2]:
        name = f"{data_set}/{path.name.removesuffix('.truth.tif')}"
        pixels = biomedical(name)
        ground_truth = biomedical(f"{name}.truth")
        axes = "YXS" if pixels.ndim > ground_truth.ndim else "ZYX"[-pixels.ndim :]
        is_object = ground_truth.reshape(-1, *ground_truth.shape[-2:]).any(axis=0)
        is_empty = ndimage.distance_transform_edt(~is_object) > MIN_EMPTY_DISTANCE
        yield Sample(io.Image(pixels, axes), ground_truth, is_empty)


def generate_sections(*, is_held_out: bool) -> Iterator[Sample]:
    """Yield sections that fill the frame around a cavity, with dim stroma and vignetting."""
    rng = np.random.default_rng(int(is_held_out))
    for stroma_level in (0.04, 0.08, 0.15, 0.3):
        is_cavity = np.hypot(*(np.indices((400, 400)) - rng.uniform(120, 280, (2, 1, 1)))) < 90
        is_nucleus = ndimage.distance_transform_edt(rng.random(is_cavity.shape) > 3e-4) < 7
        signal = np.where(is_nucleus, 1, stroma_level) * ~is_cavity + 0.05
        signal *= 1 - 0.3 * (np.hypot(*(np.indices(signal.shape) - 200)) / 283) ** 2
        pixels = 100 + rng.poisson(1000 * ndimage.gaussian_filter(signal, 1))
        # Each 20 x 20 square of the section counts as an object.
        squares = np.arange(1, 401).reshape(20, 20).repeat(20, 0).repeat(20, 1)
        yield Sample(io.Image(pixels, "YX"), squares * ~is_cavity, is_cavity)


def score_samples(samples: list[Sample], params: ThresholdParams) -> np.ndarray:
    """Return the numbers in a row of `print_report`."""
    coverages = []
    empty_pixels = []
    for sample in samples:
        image = sample.image
        outlines = tissue_outlines(image, params)
        plane = np.asarray(mask_within(outlines, "YX", image.label_shape[-2:]))
        mask = np.broadcast_to(plane, image.label_shape)
        sizes = np.bincount(sample.ground_truth.ravel())
        kept = np.bincount(sample.ground_truth[mask], minlength=sizes.size)
        coverages.append(kept[1:][sizes[1:] > 0] / sizes[1:][sizes[1:] > 0])
        empty_pixels.append(plane[sample.is_empty])
    coverage = np.concatenate(coverages)
    empty = np.concatenate(empty_pixels)
    kept_fraction = empty.mean() if empty.size else np.nan
    return np.array([coverage.size, (coverage == 0).sum(), (coverage < 0.9).sum(), kept_fraction])


def load_groups(data_sets: tuple[str, ...], *, is_held_out: bool) -> dict[str, list[Sample]]:
    groups = {name: list(load_samples(name, is_held_out=is_held_out)) for name in data_sets}
    return groups | {"synthetic sections": list(generate_sections(is_held_out=is_held_out))}


def fit_params() -> None:
    """Run coordinate descent. An object over 10% outside costs as much as 5% of the empty area."""
    groups = load_groups(FLUORESCENCE_SETS, is_held_out=False)
    costs: dict[ThresholdParams, float] = {}

    def compute_cost(params: ThresholdParams) -> float:
        if params not in costs:
            scores = np.array([score_samples(samples, params) for samples in groups.values()])
            _, lost, clipped, _ = scores.sum(axis=0)
            kept = np.nanmean(scores[:, 3])
            costs[params] = 0.05 * (lost + clipped) + kept
            print(params, f"lost {lost:.0f}, clipped {clipped:.0f}, kept {kept:.3f}", flush=True)
        return costs[params]

    best = ThresholdParams()
    previous = None
    while best != previous:
        previous = best
        for name, values in GRID.items():
            best = min([best, *(replace(best, **{name: v}) for v in values)], key=compute_cost)
    print("Best:", best)


def print_report() -> None:
    rows = []
    for name, samples in load_groups(FLUORESCENCE_SETS + OTHER_SETS, is_held_out=True).items():
        *counts, kept = score_samples(samples, ThresholdParams())
        rows.append([name, *map(int, counts), "–" if np.isnan(kept) else f"{kept:.0%}"])
    print_table(["Set", "Objects", "Outside", "Over 10% outside", "Empty area kept"], rows)


if __name__ == "__main__":
    fit_params() if sys.argv[1:] == ["fit"] else print_report()
