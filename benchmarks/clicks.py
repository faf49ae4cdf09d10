"""Clicks per object, for a simulated annotator who knows the truth.

python benchmarks/clicks.py [reference | tune | report] [only sets whose name holds this]
"""

import sys
from collections.abc import Iterator

import numpy as np
from annotation_common import iou, next_mistake
from common import biomedical, print_table
from truth_sets import Case, truth_sets

from napari_adaptels.annotate import Annotator, ObjectFinder

MOST_CLICKS, OBJECTS, GOAL = 10, 12, 0.8
_FEWEST_PIXELS = {2: 60, 3: 2000}


def reference_sets() -> dict[str, list[Case]]:
    """The images on which SAM 2.1 was measured."""

    def case(name, part=..., spacing=None, truth="truth"):
        return Case(biomedical(name)[part], biomedical(f"{name}.{truth}")[part], spacing)

    vnc, mitochondria = "em_drosophila_vnc/stack1", "mitochondria.truth"
    return {
        "H&E": [case(f"he_monuseg/TCGA-{n}", np.s_[:256, :256]) for n in ("IZ-8196", "ZF-A9R5")],
        "Fluorescent nuclei": [case(f"fluo2d_dsb2018/{n}") for n in ("193ffaa5", "20e209f6")],
        "Bacteria": [case("video_bacteria/trpL", np.s_[19, :, :296])],
        "Mitochondria in slices": [case(vnc, z, None, mitochondria) for z in (4, 16)],
        "Mitochondria, 3D": [case(vnc, ..., (47.5, 4.6, 4.6), mitochondria)],
        "Embryo, 3D": [case("fluo3d_mouse_embryo/8_cell", ..., (1.75, 0.8, 0.8))],
        "Blastocyst, 3D": [case("fluo3d_blastocyst/dapi", np.s_[20:100], (0.5002, 0.3604, 0.3604))],
    }


def some_objects(truth: np.ndarray, seed: int = 0) -> list[int]:
    large = np.flatnonzero(np.bincount(truth.ravel())[1:] > _FEWEST_PIXELS[truth.ndim]) + 1
    return np.random.default_rng(seed).permutation(large)[:OBJECTS].tolist()


def clicks_on(annotator: Annotator, truth: np.ndarray, spacing, goal: float = GOAL) -> list[float]:
    """The IoU after each click on one object, which is then given its true outline."""
    painted, curve = annotator.annotation, []
    before, own = painted.copy(), annotator.next_object()
    while len(curve) < MOST_CLICKS and max(curve, default=0) < goal:
        point, is_missing = next_mistake(painted == own, truth, spacing)
        (annotator.click if is_missing else annotator.exclude)(point)
        if annotator.label != own:  # It took the click for another object: undo, Ctrl+click.
            curve.append(curve[-1] if curve else 0)
            painted[painted == annotator.label], annotator.label = 0, own
            annotator.add(point)
        curve.append(iou(painted == own, truth))
    annotator.finish()
    painted[...] = np.where(truth, own, before)
    return curve[:MOST_CLICKS]


def curves(case: Case, learns: bool = True) -> Iterator[list[float]]:
    painted, spacing = np.zeros(case.truth.shape, np.uint16), case.spacing
    annotator = Annotator(painted, finder=ObjectFinder.of(case.image, spacing=spacing))
    for label in some_objects(case.truth):
        if not learns:
            painted[...], annotator.sizes = 0, []
        yield clicks_on(annotator, case.truth == label, spacing)


def scores(cases: list[Case], learns: bool = True) -> tuple[int, float, float]:
    found = [curve for case in cases for curve in curves(case, learns)]
    return len(found), np.mean([c[0] for c in found]), np.mean([len(c) for c in found])


def rows(sets: dict[str, list[Case]]) -> Iterator[list[object]]:
    for name, cases in sets.items():
        (count, *taught), (_, *alone) = scores(cases), scores(cases, learns=False)
        yield [name, count, *(f"{first:.2f}, {clicks:.1f}" for first, clicks in (taught, alone))]


if __name__ == "__main__":
    half, only = [*sys.argv[1:], *("reference", "")[len(sys.argv) - 1 :]]
    sets = reference_sets() if half == "reference" else truth_sets(half)
    header = ["IoU after one click; clicks to 0.8", "Objects", "With examples", "Without"]
    print_table(header, rows({name: cases for name, cases in sets.items() if only in name}))
