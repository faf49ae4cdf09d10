"""From what dynamic range on the Poisson model scores better, on synthetic nuclei and on HeLa.

python benchmarks/photons.py
"""

import numpy as np
from common import print_table
from scipy import ndimage
from truth_sets import Case, truth_sets

import napari_adaptels as na
from napari_adaptels._image.ranges import measure_spread
from napari_adaptels._image.sampling import sample_runs

METHODS = ("adaptels", "snic", "tree")


def nuclei(brightest: int, seed: int) -> Case:
    """Textured discs from 20 photons up, on a ground of 10."""
    rng, truth = np.random.default_rng(seed), np.zeros((500, 500), int)
    y, x = np.ogrid[:500, :500]
    for label, centre in enumerate(rng.uniform(15, 485, (60, 2)), 1):
        truth[(y - centre[0]) ** 2 + (x - centre[1]) ** 2 < 11**2] = label
    texture = 1 + ndimage.gaussian_filter(rng.normal(size=truth.shape), 1.5)
    glow = np.r_[0, rng.permutation(np.geomspace(20, brightest, 60))][truth] * texture.clip(0)
    return Case(rng.poisson(10 + ndimage.gaussian_filter(glow, 1.5)), truth)


def row(case: Case) -> list[float]:
    runs = sample_runs(case.image.reshape(1, 1, *case.image.shape, 1), None, 2**14)
    spread, gains = measure_spread(runs[0]), []
    for method in METHODS:
        linear, rooted = (
            na.metrics.achievable_iou(
                na.segment(case.image, na.Settings(method, model=m)), case.truth
            )
            for m in ("laplace", "poisson")
        )
        gains.append(rooted - linear)
    return [100 * spread.noise / (spread.high - spread.low), *gains]


if __name__ == "__main__":
    groups = {
        f"Up to {n:,} photons": [nuclei(n, s) for s in range(3)] for n in (300, 1000, 2000, 5000)
    }
    groups["HeLa"] = [
        c for half in ("tune", "report") for c in truth_sets(half)["fluo2d_hela_16bit"]
    ]
    print_table(
        ["Poisson's gain in IoU", "Noise, % of the range", "Adaptels", "SNIC", "Tree"],
        (
            [name, *map("{:.3f}".format, np.mean([*map(row, cases)], 0))]
            for name, cases in groups.items()
        ),
    )
