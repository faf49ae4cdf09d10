"""All objects from five: in the same image, in others, and the actions to finish an image.

python benchmarks/rest.py {five,others,actions,rejections} [tune | report]
"""

import sys

import numpy as np
from clicks import clicks_on
from common import print_table
from rest_common import f1, object_sets, overlaps, teaching
from scipy import ndimage
from skimage import color, filters, segmentation

from napari_adaptels import annotate
from napari_adaptels.annotate.learning import seeing

DRAWS, FINISHED = 3, 0.7


def otsu(case, examples):
    """A threshold and a distance watershed, which know the examples' side of it and their size."""
    image, spacing = case.image.astype(float), np.array(case.spacing or [1] * case.truth.ndim)
    image = color.rgb2hed(case.image)[..., 0] if image.ndim > case.truth.ndim else image
    spacing = spacing / spacing.min()
    image = ndimage.gaussian_filter(image, 1.5 / spacing)
    mask = image > filters.threshold_otsu(image)
    mask = ndimage.binary_fill_holes(mask if mask[examples > 0].mean() > 0.5 else ~mask)
    size = np.median(np.unique(examples[examples > 0], return_counts=True)[1]) * spacing.prod()
    radius = (size / (np.pi if mask.ndim == 2 else 4.19)) ** (1 / mask.ndim)
    depths = ndimage.distance_transform_edt(mask, spacing)
    depths = ndimage.gaussian_filter(depths, radius / 6 / spacing)
    is_peak = depths == ndimage.maximum_filter(depths, (1.5 * radius / spacing).astype(int) | 1)
    labels = segmentation.watershed(-depths, ndimage.label(is_peak & mask)[0], mask=mask)
    return labels * (np.bincount(labels.ravel()) * spacing.prod() > size / 8)[labels]


def five(half):
    def scores(case, seed):
        examples, strokes = teaching(case.truth, seed)
        models = (
            annotate.learn(case.image, examples, background=marks, spacing=case.spacing)
            for marks in (strokes, None)
        )
        found = [model.predict(case.image, spacing=case.spacing) for model in models]
        return [f1(labels, case.truth, examples) for labels in (*found, otsu(case, examples))]

    def rows():
        means = []
        for name, cases in object_sets(half).items():
            each = np.mean([[scores(case, n) for n in range(DRAWS)] for case in cases], axis=1)
            means.append(each.mean(axis=0))
            worst = (each[:, 0] - each[:, 2]).min()
            yield name, len(cases), *(f"{mean:.2f}" for mean in means[-1]), f"{worst:+.2f}"
        yield "Mean", "", *(f"{mean:.2f}" for mean in np.mean(means, axis=0)), ""

    header = ["F1", "Images", "With strokes", "Without", "Otsu", "Worst image, less Otsu"]
    print_table(header, rows())


def others(_):
    def row(name, taught):
        cases, found = object_sets("tune")[name] + object_sets("report")[name], []
        for seed in range(2 * DRAWS):
            order = [cases[n] for n in np.random.default_rng(seed).permutation(len(cases))]
            images = [case.image for case in order[:taught]]
            model = annotate.learn(images, [teaching(c.truth, seed)[0] for c in order[:taught]])
            found.append(np.mean([f1(model.predict(c.image), c.truth) for c in order[taught:]]))
        return name, taught, len(cases) - taught, f"{np.mean(found):.2f}", f"{min(found):.2f}"

    sets = {"he_monuseg": 2, "fluo2d_hela_16bit": 1, "fluo2d_dsb2018": 1, "histology_dsb2018": 1}
    header = ["F1 on other images", "Taught", "Scored", "Mean", "Worst draw"]
    print_table(header, map(row, sets, sets.values(), strict=True))


def actions(half):
    def counts(case):
        """Objects, clicks with the object tool alone, and actions with Find the rest."""
        truth, finder = case.truth, annotate.ObjectFinder.of(case.image, spacing=case.spacing)
        labels = np.flatnonzero(np.bincount(truth.ravel())[1:] >= 20) + 1
        first = np.unique(teaching(truth, 0)[0])[1:]

        def clicks(painted, wanted):
            annotator = annotate.Annotator(painted, finder=finder)
            return sum(
                len(clicks_on(annotator, truth == n, case.spacing, FINISHED)) for n in wanted
            )

        alone = clicks(np.zeros_like(truth, np.uint16), [*first, *np.setdiff1d(labels, first)])
        spent = clicks(painted := np.zeros_like(truth, np.uint16), first)
        found = annotate.learn(case.image, painted, spacing=case.spacing)
        found = found.predict(case.image, spacing=case.spacing)
        own, true, ious, _ = overlaps(found, truth)
        good = (ious >= FINISHED) & ~np.isin(true, first)
        painted += np.where(np.isin(found, own[good]) & (painted == 0), found + 5, 0).astype("u2")
        # A wrong outline is drawn over, which takes its proposal away. The others are rejected.
        spent += 2 + clicks(painted, np.setdiff1d(labels, [*first, *true[good]]))
        spent += np.count_nonzero(_covered(found, painted > 0)[1:] <= 0.4)
        return labels.size, alone, spent

    def row(name):
        objects, alone, spent = np.sum([*map(counts, object_sets(half)[name][:3])], axis=0)
        return (
            name,
            objects,
            *(f"{n:.2f}" for n in (alone / objects, spent / objects, spent / alone)),
        )

    names = (
        "fluo2d_dsb2018",
        "fluo2d_hela_16bit",
        "he_monuseg",
        "histology_dsb2018",
        "fluo3d_blastocyst",
    )
    print_table(
        ["Actions per object", "Objects", "Object tool", "Find the rest", "Ratio"], map(row, names)
    )


def rejections(half):
    """By the weight of marks: F1 after five rejections of false finds, or of a dimmed kind."""
    weights = 0, 0.15, 0.4, 1

    def scores(case, seed, is_dimmed):
        image, truth = case.image, case.truth
        if is_dimmed:
            is_other = (truth > 0) & (truth % 2 == 0)
            image, truth = np.where(is_other.T, 0.7 * image.T, image.T).T, truth * ~is_other
        examples = teaching(truth, seed)[0]
        found = annotate.learn(image, examples).predict(image)
        false = np.flatnonzero(_covered(found, truth > 0)[1:] < 0.2) + 1
        marks = np.isin(found, np.random.default_rng(seed).permutation(false)[:5])
        for seeing._MARKS in weights:
            found = annotate.learn(image, examples, background=marks).predict(image)
            yield f1(found * (_covered(found, marks) < 0.4)[found], truth, examples)

    def row(name, is_dimmed):
        cases = object_sets(half)[name][:4]
        each = [[*scores(case, seed, is_dimmed)] for case in cases for seed in range(2)]
        return name + ", half dimmed" * is_dimmed, *(f"{n:.2f}" for n in np.mean(each, axis=0))

    names = "fluo2d_dsb2018", "fluo2d_hela_16bit", "he_monuseg"
    rows = (row(name, is_dimmed) for is_dimmed in (False, True) for name in names)
    print_table(["F1 by weight", *map(str, weights)], rows)


def _covered(labels, mask):
    """The share of each label that lies in the mask."""
    return np.bincount(labels.ravel(), mask.ravel()) / np.bincount(labels.ravel()).clip(min=1)


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (five, others, actions, rejections)}
    tasks[sys.argv[1]]([*sys.argv, "report"][2])
