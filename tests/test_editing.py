"""Edits change only what they should, with one connectivity, in linear memory."""

import tracemalloc

import numpy as np
import pytest
from gestures import stroke
from numpy.testing import assert_array_equal
from skimage import measure

from napari_adaptels.annotate import Annotator, _review, review_table
from napari_adaptels.annotate._components import Components
from napari_adaptels.annotate._finding.parts import at_points, crumbs, flood_fill, pieces_at
from napari_adaptels.annotate.regions import Region


def make_three_labels():
    labels = np.zeros((40, 60), np.uint16)
    labels[10:30, 5:20] = 3
    labels[10:30, 20:35] = 7
    labels[10:30, 40:55] = 9
    return labels


def make_diagonal_link():
    labels = np.zeros((48, 48), np.uint16)
    labels[4:19, 4:19] = 1
    labels[range(19, 23), range(19, 23)] = 1
    labels[23:27, 23:27] = 1
    return labels


def make_stray_pixels(grid_size):
    """Squares of which every fifth has one distant pixel, and the same without those pixels."""
    numbers = np.arange(1, grid_size**2 + 1, dtype=np.uint16).reshape(grid_size, grid_size)
    squares = np.kron(numbers, np.pad(np.ones((14, 14), np.uint16), 3))
    labels = squares.copy()
    labels[::20, ::20] = np.roll(numbers * (numbers % 5 == 0), grid_size // 2, axis=(0, 1))
    return labels, squares


@pytest.mark.parametrize("shape", [(30,), (17, 23), (9, 1), (6, 7, 8), (4, 1, 9), (3, 4, 5, 4)])
def test_components_equal_those_of_scikit_image(shape, rng):
    labels = rng.integers(0, 3, shape) * (rng.random(shape) < 1.5 / len(shape) ** 1.5)
    expected = measure.label(labels, connectivity=len(shape)) if len(shape) < 4 else None
    components = Components.from_labels(np.asfortranarray(labels))
    if expected is None:  # scikit-image labels more than three axes only for a boolean image.
        expected = measure.label(labels == 1) + 1000 * measure.label(labels == 2)
    assert components.labels.size == np.unique(expected[expected > 0]).size
    for index in np.arange(components.labels.size)[:, None]:
        flat_indices = components.get_flat_indices(index)
        mask = expected == expected.flat[flat_indices[0]]
        assert_array_equal(flat_indices, np.flatnonzero(mask))
        assert_array_equal(components.get_region(index).indices(), mask.nonzero())
        assert (labels[mask] == components.labels[index]).all()


@pytest.mark.parametrize("kind", ["instances", "classes"])
def test_clean_keeps_diagonally_connected_pixels(kind):
    labels = make_diagonal_link()
    assert review_table(labels)["pieces"].item() == 1
    Annotator(labels, kind=kind).clean(largest=True, min_size=20)
    assert_array_equal(labels, make_diagonal_link())


def test_split_cuts_a_diagonally_connected_label_into_two_components():
    labels = make_diagonal_link()
    Annotator(labels).split((10, 10), (25, 25))
    assert review_table(labels)["pieces"].tolist() == [1, 1]
    assert (labels[4:19, 4:19] == 1).all() and (labels[23:27, 23:27] == 2).all()


def test_object_tool_follows_diagonal_links_in_labels_but_not_in_fills():
    region = Region(np.s_[0:48, 0:48], make_diagonal_link() > 0)
    seed = at_points([(4, 4)])
    assert pieces_at(region, seed).size == region.size
    assert flood_fill(region, seed).size == 15 * 15
    taken = at_points([(26, 26)])
    assert crumbs(region - taken, taken).size == 0


@pytest.mark.parametrize("step", ["largest", "smooth", "fill"])
def test_clean_memory_is_linear_despite_stray_pixels(step):
    labels, squares = make_stray_pixels(20)
    tracemalloc.start()
    try:
        Annotator(labels).clean(**{step: True})
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 15 * labels.size
    assert labels[::20, ::20].any() == (step == "fill")
    assert_array_equal(labels[10::20, 10::20], squares[10::20, 10::20])


def test_review_measures_no_more_pixels_for_stray_pixels(monkeypatch):
    labels, squares = make_stray_pixels(10)
    crop_sizes = []
    measure_crop = _review.traits_of

    def record_size(mask, *arguments):
        crop_sizes.append(mask.size)
        return measure_crop(mask, *arguments)

    monkeypatch.setattr(_review, "traits_of", record_size)
    table = review_table(labels)
    assert max(crop_sizes) <= (14 + 2 * _review.MARGIN) ** 2
    assert_array_equal(table["pieces"], 1 + (table["label"] % 5 == 0))
    assert_array_equal(squares[table["point-0"], table["point-1"]], table["label"])


@pytest.mark.parametrize("kind", ["instances", "classes"])
@pytest.mark.parametrize(
    ("path", "erased_label"),
    [([(15, 27)], 7), ([(15, 27), (15, 50)], 7), ([(15, 58), (15, 8)], 9), ([(2, 2)], 0)],
)
def test_brush_erases_only_the_first_label_on_its_path(kind, path, erased_label):
    segments = 1 + (np.indices((40, 60))[0] >= 20)
    labels = make_three_labels()
    expected = labels * ((labels != erased_label) | (segments == 2))
    assert Annotator(labels, segments, kind=kind).brush(path, erase=True) == erased_label
    assert_array_equal(labels, expected)


def test_erasing_stroke_in_the_window_keeps_to_its_first_label(open_annotate, blobs):
    widget = open_annotate(blobs(40, 60))
    original = make_three_labels()
    layer = widget.document.layer
    layer.data_setitem(original.nonzero(), original[original > 0])
    stroke(widget, (15, 27), (15, 45), (25, 50), (25, 8), button=2)
    assert set(original[layer.data != original]) == {7}
    stroke(widget, (15, 45), button=2)
    assert layer.data[15, 45] == 0


@pytest.mark.parametrize(
    ("method", "points"),
    [("delete", [(15, 27)]), ("merge", [(15, 8), (15, 27)]), ("split", [(11, 27), (28, 27)])],
)
def test_protect_rejects_edits_of_other_labels(method, points):
    annotator = Annotator(make_three_labels())
    annotator.protect = True
    annotator.label = 3
    with pytest.raises(ValueError, match="Label 7 is protected"):
        getattr(annotator, method)(*points)
    assert_array_equal(annotator.annotation, make_three_labels())
    annotator.label = 7
    getattr(annotator, method)(*points)
    assert annotator.annotation[28, 27] != 7
