"""How much blemishes lower the achievable IoU of the pixels that they leave alone.

python benchmarks/blemishes.py             Adaptels, on the half that was not tuned on
python benchmarks/blemishes.py tree tune   another method, or the other half
"""

import sys

import numpy as np
from common import bsds, print_table
from spoiling import SPOILERS
from truth_sets import Case, Half, truth_sets

import napari_adaptels as na
from napari_adaptels.metrics import achievable_iou


def all_sets(half: Half) -> dict[str, list[Case]]:
    photographs = bsds("train", 25) if half == "tune" else bsds("val", 12)
    return truth_sets(half) | {"bsds": [Case(image, truths[0]) for image, truths in photographs]}


def with_mirrors(cases: list[Case]) -> list[Case]:
    """Any change moves a single volume's score by about 0.03, so small sets are mirrored."""
    flips = [(), (0,), (1,), (0, 1)][: 4 if len(cases) < 7 else 1]
    return [
        Case(np.flip(case.image, axes).copy(), np.flip(case.truth, axes), case.spacing)
        for case in cases
        for axes in flips
    ]


def falls(case: Case, method: str) -> dict[str, float]:
    def segment(image: np.ndarray) -> np.ndarray:
        return na.segment(image, na.Settings(method), spacing=case.spacing)

    clean, found = segment(case.image), {}
    for name, spoil in SPOILERS.items():
        if (spoiled := spoil(case)) is not None:
            image, kept = spoiled
            truth = case.truth[kept]
            before, after = (achievable_iou(each[kept], truth) for each in (clean, segment(image)))
            found[name] = before - after
    return found


def main(method: str = "adaptels", half: Half = "report") -> None:
    table: dict[str, dict[str, float]] = {name: {} for name in SPOILERS}
    for title, cases in all_sets(half).items():
        each = [falls(case, method) for case in with_mirrors(cases)]
        for name, row in table.items():
            if values := [found[name] for found in each if name in found]:
                row[title] = float(np.mean(values))
    rows = [
        [name, f"{np.mean([*row.values()]):.3f}", f"{max(row.values()):.3f}", max(row, key=row.get)]
        for name, row in table.items()
    ]
    print_table(["Fall in IoU", "Mean of the sets", "Worst set", "Which"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
