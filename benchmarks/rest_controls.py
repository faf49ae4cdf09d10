"""Negative controls for both kinds of model, beside their accuracy on images that hold objects.

python benchmarks/rest_controls.py {objects,classes} [design | held-out]
"""

import sys

import numpy as np
from common import print_table
from rest_common import f1, teaching
from rest_fields import (
    DESIGN_SETS,
    HELD_OUT_SETS,
    dim_image,
    find_crops,
    find_empty_crops,
    generate_empty_fields,
    load_cases,
)
from scipy import ndimage
from skimage.transform import downscale_local_mean

from napari_adaptels import annotate

MODEL_COUNTS = {2: 4, 3: 1}
DIM_FACTOR = 0.25
STROKE_ROW_STEP = 24
MIN_FOREGROUND_SIDE = 11


def generate_positives(case, other):
    """Yield (image, truth, spacing): the training image, another, a dimmer and a binned one."""
    ndim = case.truth.ndim
    spacing = np.array(case.spacing or (1, 1))
    yield case.image, case.truth, spacing
    yield other.image, other.truth, spacing
    yield dim_image(case, DIM_FACTOR, 0), case.truth, spacing
    factors = np.array([1, 2, 2][-ndim:])
    even = tuple(map(slice, case.truth.shape // factors * factors))
    binned = downscale_local_mean(case.image[even], (*factors, 1)[: case.image.ndim])
    truth = case.truth[even][..., ::2, ::2]
    yield binned.round().astype(case.image.dtype), truth, spacing * factors


def list_pairs(name):
    """Pair each training image of a set with the next one."""
    cases = load_cases(name)
    count = min(MODEL_COUNTS[cases[0].truth.ndim], len(cases))
    indices = np.arange(count) * len(cases) // count
    return [(cases[index], cases[(index + 1) % len(cases)]) for index in indices]


def measure_objects(name):
    crop_pixels = crop_objects = field_objects = 0
    scores = []
    for seed, (case, other) in enumerate(list_pairs(name)):
        spacing = case.spacing or (1, 1)
        model = annotate.learn(case.image, teaching(case.truth, seed)[0], spacing=spacing)
        for source in (case, other):
            for box in find_empty_crops(source.truth):
                labels = model.predict(source.image[box], spacing=spacing)
                crop_pixels += labels.size
                crop_objects += int(labels.max())
        for _, field in generate_empty_fields(case, seed):
            field_objects += int(model.predict(field, spacing=spacing).max())
        scores.append(
            [
                f1(model.predict(image, spacing=sizes), truth)
                for image, truth, sizes in generate_positives(case, other)
            ]
        )
    megapixels = crop_pixels / 1e6
    rate = f"{crop_objects / megapixels:.1f}" if megapixels else ""
    means = (f"{score:.3f}" for score in np.mean(scores, axis=0))
    return name, f"{megapixels:.2f}", crop_objects, rate, field_objects, *means


def draw_strokes(truth):
    """Paint rows, away from outlines: 1 is background and 2 is foreground."""
    classes = ndimage.minimum_filter(truth == 0, 5, axes=(-2, -1)).astype(np.uint8)
    classes[ndimage.minimum_filter(truth > 0, 3, axes=(-2, -1))] = 2
    strokes = np.zeros_like(classes)
    rows = (*[slice(2, None, 5)] * (truth.ndim - 2), slice(12, None, STROKE_ROW_STEP))
    strokes[rows] = classes[rows]
    if not (strokes == 2).any():  # The objects are too small for those rows to meet one.
        strokes[classes == 2] = 2
    return strokes


def measure_classes(name):
    background, fields, foreground, scores = [], [], [], []
    for seed, (case, other) in enumerate(list_pairs(name)):
        spacing = case.spacing or (1, 1)
        strokes = draw_strokes(case.truth)
        model = annotate.learn(case.image, strokes, kind="classes", spacing=spacing)

        def predict(image, sizes=spacing, model=model):
            return model.predict(image, spacing=sizes) == 2

        background += [predict(case.image[box]).mean() for box in find_empty_crops(case.truth, 3)]
        fields += [predict(field).mean() for _, field in generate_empty_fields(case, seed)]
        is_inside = ndimage.minimum_filter(case.truth > 0, 3)
        boxes = find_crops(is_inside, MIN_FOREGROUND_SIDE, 3)
        foreground += [predict(case.image[box]).mean() for box in boxes]
        scores.append([])
        for image, truth, sizes in generate_positives(case, other):
            mask = predict(image, sizes)
            scores[-1].append((mask & (truth > 0)).sum() / (mask | (truth > 0)).sum())
    fractions = (
        f"{np.mean(each):.1%}" if each else "" for each in (background, fields, foreground)
    )
    return name, *fractions, *(f"{score:.3f}" for score in np.mean(scores, axis=0))


def main():
    kind, group, *_ = *sys.argv[1:], None
    names = {"design": DESIGN_SETS, "held-out": HELD_OUT_SETS}.get(
        group, DESIGN_SETS | HELD_OUT_SETS
    )
    positives = ["Same image", "Next image", "Dimmed", "Binned"]
    if kind == "objects":
        header = [
            "Set",
            "Empty megapixels",
            "False objects",
            "Per megapixel",
            "In synthetic fields",
        ]
        print_table(header + positives, map(measure_objects, names))
    else:
        header = ["Set", "Background crops", "Synthetic fields", "Foreground crops"]
        print_table(header + positives, map(measure_classes, names))


if __name__ == "__main__":
    main()
