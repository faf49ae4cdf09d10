"""Five examples and five strokes, and the F1 of the objects that were found from them."""

import numpy as np
from common import biomedical
from scipy import sparse
from truth_sets import Case, Half, truth_sets

EXAMPLES, STROKES, STROKE = 5, 5, (3, 40)


def object_sets(half: Half) -> dict[str, list[Case]]:
    """The sets whose truth is objects. Single volumes are cut in two, to keep objects whole."""

    def part(name, axis, spacing=None, truth="truth"):
        halves = (np.array_split(biomedical(n), 2, axis) for n in (name, f"{name}.{truth}"))
        return Case(*(np.ascontiguousarray(each[half == "report"]) for each in halves), spacing)

    sets, frames = truth_sets(half), (15, 18) if half == "tune" else (17, 19)
    bacteria = [biomedical(f"video_bacteria/trpL{name}") for name in ("", ".truth")]
    whole = ("fluo2d_dsb2018", "fluo2d_hela_16bit", "he_monuseg", "histology_dsb2018")
    return {name: sets[name] for name in (*whole, "fluo3d_mouse_embryo")} | {
        "video_bacteria": [Case(*(each[t] for each in bacteria)) for t in frames],
        "fluo3d_blastocyst": [
            part(f"fluo3d_blastocyst/{stain}", 1, (0.5002, 0.3604, 0.3604))
            for stain in ("dapi", "laminb1")
        ],
        "em_drosophila_vnc": [
            part("em_drosophila_vnc/stack1", 1, (47.5, 4.6, 4.6), "mitochondria.truth")
        ],
        "em_fibsem_medulla": [part("em_fibsem_medulla/medulla", 0)],
    }


def teaching(truth, seed):
    """Random objects that are no mere slivers, and strokes where there is no object."""
    rng, sizes = np.random.default_rng(seed), np.bincount(truth.ravel())[1:]
    chosen = rng.permutation(np.flatnonzero(sizes > _sliver(sizes)) + 1)[:EXAMPLES]
    strokes, free = np.zeros(truth.shape, bool), np.flatnonzero(truth == 0)
    for start in rng.choice(free, STROKES) if free.size else ():
        *z, y, x = np.unravel_index(start, truth.shape)
        strokes[*z, y : y + STROKE[0], x : x + STROKE[1]] = True
    return truth * np.isin(truth, chosen), strokes & (truth == 0)


def _sliver(sizes):
    return np.percentile(sizes[sizes > 0], 75) / 10


def overlaps(found, truth):
    """Each pair of labels that meet, with their IoU and the share of the found one."""
    is_any = (found > 0) | (truth > 0)
    shared = sparse.coo_array((np.ones(is_any.sum()), (found[is_any], truth[is_any]))).tocsr()
    own, true, pairs = shared.sum(axis=1), shared.sum(axis=0), shared.tocoo()
    (a, b), both = pairs.coords, pairs.data
    meet = (a > 0) & (b > 0)
    return a[meet], b[meet], (both / (own[a] + true[b] - both))[meet], (both / own[a])[meet]


def f1(found, truth, examples=None, least_iou=0.5):
    """Of all objects but the examples, however small."""
    given = [0] if examples is None else np.unique(examples)
    if not found.any():
        return 0.0
    a, b, ious, shares = overlaps(found, truth)
    is_given = np.isin(b, given)
    proposed = np.setdiff1d(
        np.flatnonzero(np.bincount(found.ravel())), [0, *a[is_given & (shares > 0.5)]]
    )
    wanted = np.setdiff1d(np.flatnonzero(np.bincount(truth.ravel())), given)
    return 2 * np.sum((ious > least_iou) & ~is_given) / (proposed.size + wanted.size)
