"""How many damaged objects the review puts first, and what snapping does for rough outlines.

python benchmarks/review.py [tune | report]
"""

import sys
from collections import defaultdict

import numpy as np
from annotation_common import iou
from common import biomedical, print_table
from scipy import ndimage
from truth_sets import Case, truth_sets

from napari_adaptels.annotate import Annotator, ObjectFinder, review_table

DAMAGES = ("fused", "half lost", "cut in two", "leaked", "stray piece")
_SHARE, _DRAWS, _FEWEST_OBJECTS = 0.1, 4, 15


def damage(labels, label, kind, spacing, rng):
    """Returns the labels that are wrong now; none if this object does not lend itself to it."""
    places = np.argwhere(labels == label)
    centre, way = places.mean(axis=0), rng.normal(size=labels.ndim)
    way /= np.linalg.norm(way)
    along = (places - centre) * spacing @ way
    radius = np.sqrt(((places - centre) ** 2 * spacing**2).sum(axis=1).mean()) * 1.35
    if kind == "fused":
        beside = labels[ndimage.binary_dilation(labels == label, iterations=2)]
        if not (others := np.setdiff1d(beside, (0, label))).size:
            return []
        other = rng.choice(others)
        both = np.isin(labels, (label, other))
        labels[both | (ndimage.binary_closing(both, iterations=2) & (labels == 0))] = label
    elif kind in ("half lost", "cut in two"):
        new = 0 if kind == "half lost" else labels.max() + 1
        labels[*places[along > 0].T] = new
        return [label, new] if new else [label]
    else:
        far, size = (along.max() + 0.3 * radius, 0.8) if kind == "leaked" else (3 * radius, 0.3)
        offsets = np.indices(labels.shape, sparse=True)
        middle = centre + far * way / spacing
        gaps = sum(((o - at) * s) ** 2 for o, at, s in zip(offsets, middle, spacing, strict=True))
        ball = (gaps < (size * radius) ** 2) & (labels == 0)
        if ball.sum() < (0.25 * len(places) if kind == "leaked" else 1):
            return []
        labels[ball] = label
    return [label]


def found_early(case, rng):
    """Per damaged object: its kind, and whether it is in the first fifth."""
    labels, damaged = case.truth.astype(np.int32), []
    spacing = np.array(case.spacing or (1,) * labels.ndim)
    objects = np.flatnonzero(np.bincount(labels.ravel())[1:] > 30) + 1
    for label in rng.permutation(objects):
        if len(damaged) >= _SHARE * objects.size:
            break
        kind, is_touched = rng.choice(DAMAGES), any(label in wrong for _, wrong in damaged)
        if not is_touched and (labels == label).any():
            wrong = damage(labels, label, kind, spacing, rng)
            damaged += [(kind, wrong)] * bool(wrong)
    order = review_table(labels, case.image, spacing=case.spacing)["label"]
    first = set(order[: round(len(order) / 5)])
    return [(kind, bool(first & set(wrong))) for kind, wrong in damaged]


def snapping(case, rng):
    """The IoU of all objects with outlines that are about two pixels off, before and after."""
    fields = (
        ndimage.gaussian_filter(rng.normal(size=case.truth.shape), 5) for _ in case.truth.shape
    )
    places = np.indices(case.truth.shape) + [2.5 * field / field.std() for field in fields]
    rough = ndimage.map_coordinates(case.truth, places, order=0, mode="nearest")
    before = iou(rough > 0, case.truth > 0)
    Annotator(rough, finder=ObjectFinder.of(case.image, spacing=case.spacing)).clean(snap=True)
    return before, iou(rough > 0, case.truth > 0)


def rows(half):
    sets, rng = truth_sets(half), np.random.default_rng(0)
    stain = "fluo3d_blastocyst/" + ("laminb1" if half == "tune" else "dapi")
    whole = Case(biomedical(stain), biomedical(f"{stain}.truth"), (0.5002, 0.3604, 0.3604))
    names = ("fluo2d_dsb2018", "fluo2d_hela_16bit", "he_monuseg", "histology_dsb2018")
    chosen = {name: sets[name][:4] for name in (*names, "video_bacteria, frames")} | {
        stain: [whole]
    }
    for name, cases in chosen.items():
        hits, cases = (
            defaultdict(list),
            [c for c in cases if np.unique(c.truth).size > _FEWEST_OBJECTS],
        )
        for case in cases * _DRAWS:
            for kind, is_early in found_early(case, rng):
                hits[kind].append(is_early)
        every = np.concatenate([*hits.values()])
        shares = (
            f"{np.mean(each):.0%}" if len(each) else ""
            for each in (every, *map(hits.__getitem__, DAMAGES))
        )
        yield [name, every.size, *shares, "{:.2f}, {:.2f}".format(*snapping(cases[0], rng))]


if __name__ == "__main__":
    header = ["In the first fifth", "Damaged", "All", *DAMAGES, "IoU before and after `snap`"]
    print_table(header, rows([*sys.argv[1:], "report"][0]))
