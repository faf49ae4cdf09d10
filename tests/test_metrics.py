import dataclasses
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import io, ndimage

from napari_adaptels.metrics import Scores, achievable_iou, evaluate

BSDS = Path(__file__).resolve().parents[2] / "shared/data/bsds/groundTruth/val"
examples = settings(max_examples=150, deadline=None, derandomize=True, database=None)


@st.composite
def two_images(draw):
    """Overlapping boxes, so that some boundaries are near each other and some are not."""
    ndim = draw(st.integers(1, 4))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    images = np.zeros((2, *rng.integers(1, [60, 80, 22, 10][ndim - 1], ndim)), int)
    for image in images:
        for label in range(draw(st.integers(0, 8))):
            image[tuple(slice(*sorted(rng.integers(0, n + 1, 2))) for n in image.shape)] = label
    return images


def slow_boundary(labels):
    steps = [
        np.diff(labels, axis=axis, append=labels.take([-1], axis)) for axis in range(labels.ndim)
    ]
    return np.any(steps, axis=0)


def slow_painting(labels, truth):
    painted = np.empty_like(truth)
    for label in np.unique(labels):
        painted[labels == label] = np.bincount(truth[labels == label]).argmax()
    return painted


def slow_scores(labels, truth):
    cuse = np.mean(slow_painting(labels, truth) != truth)
    drawn, true = slow_boundary(labels), slow_boundary(truth)
    tp = np.sum(true & ndimage.maximum_filter(drawn, 5))
    fp = np.sum(drawn & ~ndimage.maximum_filter(true, 5))
    recall = tp / true.sum() if true.any() else 1
    precision = tp / (tp + fp) if drawn.any() else 1
    f_measure = 2 / (1 / recall + 1 / precision) if recall and precision else 0
    return cuse, 1 - cuse, recall, precision, f_measure


@examples
@given(two_images())
def test_scores_match_the_slow_version(images):
    assert dataclasses.astuple(evaluate(*images)) == pytest.approx(slow_scores(*images))


@examples
@given(two_images())
def test_achievable_iou_matches_the_slow_version(images):
    labels, truth = images
    painted = slow_painting(labels, truth)
    ious = [
        np.sum((painted == k) & (truth == k)) / np.sum((painted == k) | (truth == k))
        for k in np.unique(truth[truth != 0])
    ]
    assert achievable_iou(labels, truth) == pytest.approx(np.mean(ious or [1]))


@pytest.mark.parametrize("collect", [list, tuple, iter, np.stack])
def test_each_score_is_averaged_over_the_truths(collect):
    y, x = np.indices((30, 40))
    labels, truths = x // 13, [y // 9, (x + y) // 25, x // 14]
    expected = np.mean([slow_scores(labels, truth) for truth in truths], axis=0)
    assert dataclasses.astuple(evaluate(labels, collect(truths))) == pytest.approx(expected)


@pytest.mark.skipif(not BSDS.is_dir(), reason="needs the BSDS500 annotations")
def test_a_square_grid_on_bsds_has_its_known_scores():
    scores = []
    for path in sorted(BSDS.glob("*.mat")):
        truths = [entry["Segmentation"][0, 0] for entry in io.loadmat(path)["groundTruth"][0]]
        y, x = np.indices(truths[0].shape) // 20
        scores.append(dataclasses.astuple(evaluate(100 * y + x, truths)))
    expected = Scores(cuse=0.0797, asa=0.9203, recall=0.4302, precision=0.0932, f_measure=0.1486)
    assert np.mean(scores, axis=0) == pytest.approx(dataclasses.astuple(expected), abs=5e-5)


def test_images_without_boundaries():
    flat, halves = [[3, 3, 3, 3]], [[0, 0, 1, 1]]
    assert evaluate(flat, flat) == Scores(0, 1, 1, 1, 1)
    assert evaluate(flat, halves) == Scores(0.5, 0.5, 0, 1, 0)
    assert evaluate(halves, flat) == Scores(0, 1, 1, 0, 0)


def test_label_values_and_layout_change_nothing():
    y, x = np.indices((30, 40))
    labels, truth = (x + y) // 7, y // 9
    odd_labels = np.asfortranarray((labels - 4) * 2**40).astype(">i8")
    odd_truth = truth.astype(np.uint64) * np.uint64(2**62)
    assert evaluate(odd_labels, odd_truth) == evaluate(labels, truth)
    assert achievable_iou(odd_labels, odd_truth) == achievable_iou(labels, truth)


def test_many_labels_need_no_dense_table():
    labels = np.arange(250_000).reshape(500, 500)
    evaluate([1], [1])  # Compiling takes memory too.
    tracemalloc.start()
    scores = evaluate(labels // 2, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scores.cuse == 0.5
    assert peak < 200 * labels.size


@pytest.mark.parametrize(
    ("labels", "truth", "error", "name"),
    [
        ([[0.5]], [[1]], TypeError, "labels"),
        ([[1]], [[0.5]], TypeError, "truth"),
        ([[1]], [[1, 2]], ValueError, "truth"),
        ([[1]], [np.ones((1, 1), int), np.ones((2, 2), int)], ValueError, "truth"),
        ([[1]], [], ValueError, "truth"),
        ([[1]], np.ones((0, 1, 1), int), ValueError, "truth"),
        ([[1]], None, ValueError, "truth"),
    ],
)
@pytest.mark.parametrize("score", [evaluate, achievable_iou])
def test_bad_arguments_are_named(score, labels, truth, error, name):
    with pytest.raises(error, match=name):
        score(labels, truth)
