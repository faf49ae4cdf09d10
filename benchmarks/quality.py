"""Quality with default settings, on data that nothing was tuned on."""

import sys

import numpy as np
from common import biomedical, bsds, print_table, threshold_for
from skimage.measure import label

import napari_adaptels as na

# CUSE and F of the programs released with the two papers, on the same images.
AUTHORS_ADAPTELS = {
    50: (0.1131, 0.275),
    100: (0.0806, 0.294),
    200: (0.0580, 0.288),
    400: (0.0425, 0.261),
    1000: (0.0292, 0.209),
}
AUTHORS_SNIC = {96: (0.0810, 0.294), 400: (0.0438, 0.225), 988: (0.0314, 0.180)}
VARIANTS = (("", {}), (", `coarsen=0`", {"coarsen": 0}))
HEADER = ("Method", "K", "Got", "CUSE", "Over the authors'", "F", "Over the authors'")


def scored(name, count, authors, segmentations, pairs):
    scores = [
        (labels.max(), (found := na.metrics.evaluate(labels, truths)).cuse, found.f_measure)
        for labels, (_, truths) in zip(segmentations, pairs, strict=True)
    ]
    got, cuse, f = np.mean(scores, axis=0)
    cuse_ratio, f_ratio = np.divide((cuse, f), authors[count])
    return (
        name,
        count,
        f"{got:.0f}",
        f"{cuse:.4f}",
        f"{cuse_ratio:.3f}",
        f"{f:.4f}",
        f"{f_ratio:.3f}",
    )


def plain(pairs):
    images = [image for image, _ in pairs]
    for suffix, keywords in VARIANTS:
        for count in (100, 400, 1000):
            found = (
                na.adaptels(i, threshold_for(i, count, **keywords), **keywords) for i in images
            )
            yield scored(f"Adaptels, by T{suffix}", count, AUTHORS_ADAPTELS, found, pairs)
        for count in (100, 400, 1000):
            found = (na.adaptels(image, n_segments=count, **keywords) for image in images)
            yield scored(
                f"Adaptels, by `n_segments`{suffix}", count, AUTHORS_ADAPTELS, found, pairs
            )
        for count in AUTHORS_SNIC:
            found = (na.snic(image, count, **keywords) for image in images)
            yield scored(f"SNIC{suffix}", count, AUTHORS_SNIC, found, pairs)
    faces = (na.adaptels(i, threshold_for(i, 400, connectivity=1), connectivity=1) for i in images)
    yield scored("Adaptels, by T, `connectivity=1`", 400, AUTHORS_ADAPTELS, faces, pairs)


def tree(pairs):
    for (suffix, keywords), counts in zip(
        VARIANTS, (AUTHORS_ADAPTELS, (100, 400, 1000)), strict=True
    ):
        trees = [na.adaptel_tree(image, **keywords) for image, _ in pairs]
        for count in counts:
            cuts = (t.cut(n_segments=count) for t in trees)
            yield scored(f"Tree{suffix}", count, AUTHORS_ADAPTELS, cuts, pairs)


def lace():
    volume = biomedical("em_drosophila_vnc/stack1")
    for suffix, keywords in VARIANTS:
        keywords = {"spacing": (47.5, 4.6, 4.6), **keywords}
        cut = na.adaptel_tree(volume, **keywords).cut()
        row = []
        for labels in na.adaptels(volume, **keywords), na.snic(volume, **keywords), cut:
            pieces = [
                label(plane, connectivity=1).max() / np.unique(plane).size for plane in labels
            ]
            row.append(f"{np.mean(pieces):.2f}")
        yield suffix.strip(", ") or "Default", *row


def biomedical_cases():
    """(name, image, truth, K, spacing)"""

    def pair(name, crop=np.s_[...], truth=None):
        return name, biomedical(name)[crop], biomedical(f"{truth or name}.truth")[crop]

    vnc, mitochondria = "em_drosophila_vnc/stack1", "em_drosophila_vnc/stack1.mitochondria"
    return [
        (*pair("fluo2d_hela_16bit/t52"), 1000, None),
        (*pair("he_monuseg/TCGA-2Z-A9J9"), 1500, None),
        (*pair(vnc, 10, mitochondria), 1000, None),
        (*pair(vnc, np.s_[:10, 256:768, 256:768], mitochondria), 1500, (10, 1, 1)),
        (*pair("fluo3d_mouse_embryo/16_cell"), 400, None),
        (*pair("fluo3d_blastocyst/dapi", np.s_[40:120, 60:220, 60:220]), 1000, None),
    ]


def achievable():
    for name, image, truth, count, spacing in biomedical_cases():
        most = truth.ndim
        results = [
            na.adaptel_tree(image, spacing=spacing).cut(n_segments=count),
            *(
                na.adaptels(image, n_segments=count, spacing=spacing, connectivity=c)
                for c in (1, most)
            ),
        ]
        scores = (f"{na.metrics.achievable_iou(labels, truth):.3f}" for labels in results)
        yield name, "×".join(map(str, truth.shape)), count, *scores


def calibration(pairs):
    sets = {
        "photographs": [(image, None) for image, _ in pairs],
        "biomedical": [(image, spacing) for _, image, _, _, spacing in biomedical_cases()],
    }
    for name, images in sets.items():
        ratios = []
        for image, spacing in images:
            built = na.adaptel_tree(image, spacing=spacing)
            thresholds = np.multiply((0.5, 1, 2, 4), built.default_threshold)
            ratios.append(
                [
                    built.level(t).count / na.adaptels(image, t, spacing=spacing).max()
                    for t in thresholds
                ]
            )
        within = (abs(np.log(ratios)) <= np.log(1.5)).mean(axis=0)
        yield (
            name,
            *(f"{m:.2f}, {w:.0%}" for m, w in zip(np.median(ratios, 0), within, strict=True)),
        )


if __name__ == "__main__":
    sections, validation = sys.argv[1:] or ("plain", "tree", "lace"), bsds("val")
    if "plain" in sections:
        print_table(HEADER, plain(validation))
    if "lace" in sections:
        print_table(("Pieces per label in a slice", "Adaptels", "SNIC", "Tree"), lace())
    if "tree" in sections:
        print_table(HEADER, tree(validation))
        methods = ("Tree", "Adaptels, faces", "Adaptels, corners too")
        print_table(("Achievable IoU", "Shape", "K", *methods), achievable())
        print_table(
            (
                "Tree's count over Adaptels': median, share within 1.5×",
                "T/2",
                "Automatic T",
                "2T",
                "4T",
            ),
            calibration(validation),
        )
