"""What tuning costs, on one thread: the sweep, the scores, and the searches for T.

An argument, such as 250, keeps only the rows whose title holds it. `fit` is for how safe a fit
to five objects is.
"""

import sys
from functools import partial

import numpy as np
from common import biomedical, mosaic, print_table, race
from rest_common import object_sets, overlaps, teaching
from scipy import sparse

import napari_adaptels as na


def plain_run(image: np.ndarray, settings) -> np.ndarray:
    if settings.method == "snic":
        return na.snic(image, round(image[..., 0].size / settings.segment_size), workers=1)
    if settings.method == "tree":
        return na.adaptel_tree(image, workers=1).cut(settings.threshold)
    return na.adaptels(image, settings.threshold, workers=1)


def pairs():
    """(What, against what, and the two calls)."""
    photo = mosaic(1024, 1024)
    sweep = partial(na.tuning.sweep, photo, workers=1)
    tiles = [trial.settings for trial in sweep().trials]
    yield (
        "Sweep of 12, 1024²",
        "the same 12 runs",
        sweep,
        lambda: [plain_run(photo, s) for s in tiles],
    )
    twelve = np.geomspace(30, 300, 12)
    yield (
        "Sweep of 12 T, 1024²",
        "12 runs of Adaptels",
        partial(sweep, twelve, methods=["adaptels"]),
        lambda: [na.adaptels(photo, threshold, workers=1) for threshold in twelve],
    )
    volume = biomedical("em_fibsem_medulla/medulla")
    for name, image in (("2048²", mosaic(2048, 2048)), ("250³", volume)):
        threshold = na.suggest_threshold(image, workers=1)
        run = partial(na.adaptels, image, threshold, workers=1)
        labels = run()
        by_count = partial(na.adaptels, image, n_segments=int(labels.max()), workers=1)
        yield f"`n_segments`, {name}", "T given", by_count, run
        yield f"Automatic T, {name}", "T given", partial(na.adaptels, image, workers=1), run
    truth = biomedical("em_fibsem_medulla/medulla.truth")
    yield "`evaluate`, 250³", "segmenting it", partial(na.metrics.evaluate, labels, truth), run


def row(what, against, *calls):
    ours, plain = race(dict(enumerate(calls)), 2).values()
    return what, f"{ours:.2f}", against, f"{plain:.2f}", f"{ours / plain:.2f}"


def lost(labels, truth):
    """Objects that whole segments cannot outline to an IoU of a half."""
    shared = sparse.coo_array((np.ones(truth.size), (labels.ravel(), truth.ravel()))).tocsr()
    own, true, ious, _ = overlaps(shared.argmax(axis=1)[labels], truth)
    return np.count_nonzero(np.bincount(truth.ravel())[1:]) - np.sum((own == true) & (ious >= 0.5))


def fit_row(name, cases):
    def outcome(case, annotation):
        settings = na.tuning.fit(case.image, annotation, spacing=case.spacing).settings
        labels = na.segment(case.image, settings, spacing=case.spacing)
        return settings.threshold, lost(labels, case.truth)

    whole = np.array([outcome(case, case.truth) for case in cases])
    five = np.array([[outcome(c, teaching(c.truth, n)[0]) for c in cases] for n in range(3)])
    objects = sum(np.unique(case.truth).size - 1 for case in cases)
    return (
        name,
        objects,
        *(f"{np.median(x[..., 0]):.0f}, {x[..., 1].sum(-1).mean():.0f}" for x in (whole, five)),
    )


if __name__ == "__main__" and sys.argv[1:2] == ["fit"]:
    sets = object_sets([*sys.argv, "report"][2])
    names = [name for name in sets if not name.startswith("em_")]
    header = ["Median T, objects lost", "Objects", "Fit to all", "Fit to five"]
    print_table(header, (fit_row(name, sets[name]) for name in names))
elif __name__ == "__main__":
    rows = (row(*pair) for pair in pairs() if "".join(sys.argv[1:]) in pair[0])
    print_table(["What", "Seconds", "Against", "Seconds", "Ratio"], rows)
