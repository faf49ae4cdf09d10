"""The object tool on any label, among neighbours, through stacks and through time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from shapes import balls, iou, photographed

from napari_adaptels.annotate import Annotator, ObjectFinder

CENTRES = (30, 25), (30, 50), (30, 75), (75, 30), (75, 80)
FLAT = balls((100, 110), *[(*centre, 13.5) for centre in CENTRES])
SOLID = balls((40, 50, 90), (20, 25, 20, 12), (20, 25, 42, 12), (20, 25, 72, 10))


@pytest.fixture(scope="module")
def flat():
    return ObjectFinder.of(photographed(FLAT))


@pytest.fixture(scope="module")
def solid():
    return ObjectFinder.of(photographed(SOLID))


def test_counting_needs_one_click_each_even_where_objects_touch(flat):
    annotator = Annotator(np.zeros_like(FLAT), finder=flat)
    for centre in CENTRES:
        annotator.click(centre)
    assert min(iou(annotator.annotation == n, n == FLAT) for n in range(1, 6)) > 0.85

    same = Annotator(np.zeros_like(FLAT), finder=flat, kind="classes")
    for centre in CENTRES:
        same.click(centre)
    assert iou(same.annotation == 1, FLAT > 0) > 0.85


def test_a_new_object_never_gets_a_label_that_is_in_use(flat):
    annotator = Annotator(FLAT * (FLAT < 3), finder=flat)
    annotator.taken = 40
    annotator.click(CENTRES[4])
    assert annotator.label == annotator.annotation[CENTRES[4]] == 41
    annotator.label = 7  # As when it continues an object of another region.
    annotator.click(CENTRES[3])
    assert annotator.annotation[CENTRES[3]] == 7


def test_examples_teach_where_the_edge_is_drawn():
    truth = balls((150, 150), *[(y, x, 11) for y in (25, 75, 125) for x in (25, 75, 125)])
    finder, sizes = ObjectFinder.of(ndimage.gaussian_filter(photographed(truth), 1.5)), []
    for drawn in ndimage.grey_erosion(truth, 3), ndimage.grey_dilation(truth, 3):
        annotator = Annotator(drawn * (drawn != 5), finder=finder)
        annotator.click((75, 75))
        sizes.append((annotator.annotation == annotator.label).sum() / (drawn == 5).sum())
    assert_allclose(sizes, 1, atol=0.12)


def test_examples_teach_which_of_two_nested_things_is_meant():
    places = [(y, x) for y in (40, 120) for x in (40, 120, 200)]
    cells, nuclei = (balls((160, 240), *[(*p, radius) for p in places]) for radius in (28, 11))
    finder = ObjectFinder.of(photographed(cells) + 100.0 * (nuclei > 0))
    for meant in cells, nuclei:
        annotator = Annotator(meant * (meant != 5), finder=finder)
        annotator.click(places[4])
        assert iou(annotator.annotation == annotator.label, meant == 5) > 0.8


@pytest.mark.parametrize("name", ["flat", "solid"])
def test_any_label_is_opened_and_changes_only_near_the_click(request, name):
    truth, finder = FLAT if name == "flat" else SOLID, request.getfixturevalue(name)
    first, second = (np.rint(ndimage.center_of_mass(truth == n)).astype(int) for n in (1, 2))
    far = (..., slice(first[-1]))
    labels = np.where(truth == 2, 1, truth)
    before, annotator = labels.copy(), Annotator(labels, finder=finder)
    annotator.label = 9
    annotator.click(first)
    assert annotator.label == 1 and annotator.clicks == ((tuple(first), True),)
    assert_array_equal(labels, before)
    annotator.exclude(second)
    assert iou(labels == 1, truth == 1) > 0.85 and ndimage.label(labels == 1)[1] == 1
    assert_array_equal(labels[far], before[far])
    assert_array_equal(labels[before != 1], before[before != 1])

    labels[...] = truth * (truth == 1)
    labels[..., first[-1] + 2 :] = 0
    before = labels.copy()
    annotator.click(first)
    annotator.click(first + np.eye(truth.ndim, dtype=int)[-1] * 6)
    assert iou(labels == 1, truth == 1) > 0.85 and labels.max() == 1
    assert_array_equal(labels[far], before[far])


@pytest.mark.parametrize("name", ["flat", "solid"])
@pytest.mark.parametrize("protect", [False, True])
def test_a_new_object_wins_back_a_leak_and_nothing_else(request, name, protect):
    truth, finder = FLAT if name == "flat" else SOLID, request.getfixturevalue(name)
    point = tuple(np.rint(ndimage.center_of_mass(truth == 2)).astype(int))
    labels = truth * (truth != 2)
    leak = (truth == 2) & (np.indices(truth.shape)[-1] < point[-1] - 3)
    labels[leak] = 1
    annotator, plane = Annotator(labels, finder=finder), dict(enumerate(point[:-2]))
    annotator.protect = protect
    outline = annotator.outline_of_object(point, plane)
    annotator.click(point)
    assert_array_equal(labels[outline.box] == annotator.label, outline.mask)
    assert (labels[leak] == 1).all() if protect else (labels[leak] == 1).mean() < 0.2
    assert (labels[truth == 1] == 1).mean() > 0.97 and (labels[truth > 2] == truth[truth > 2]).all()


def test_no_gesture_changes_a_sound_neighbour(solid, rng):
    for point in map(tuple, rng.integers(0, SOLID.shape, (12, 3)) // (2, 2, 1) + (10, 12, 0)):
        labels = SOLID.copy()
        annotator = Annotator(labels, finder=solid)
        others = (SOLID > 0) & (SOLID[point] != SOLID)
        for gesture in annotator.click, annotator.exclude:
            gesture(point)
            assert_array_equal(labels[others], SOLID[others])


@pytest.mark.parametrize("spacing", [(1, 1, 1), (5, 1, 1)])
def test_a_winding_tube_is_followed_to_its_ends(spacing):
    z, y, x = np.indices((160, 60, 60))
    tube = np.hypot(y - 30 - 14 * np.sin(z / 18), x - 30 - 14 * np.cos(z / 25)) < 7
    tube &= (z > 9) & (z < 145)
    finder = ObjectFinder.of(photographed(tube.astype(int)), spacing=spacing)
    annotator = Annotator(np.zeros(tube.shape, np.uint8), finder=finder)
    annotator.click((70, *np.rint(ndimage.center_of_mass(tube[70])).astype(int)))
    held = np.flatnonzero(annotator.annotation.any(axis=(1, 2)))
    assert iou(annotator.annotation == 1, tube) > 0.8 and abs(held[[0, -1]] - (10, 144)).max() <= 2


@pytest.mark.parametrize("axis", [0, 2])
def test_an_object_ends_where_the_next_begins_along_any_axis(solid, axis):
    annotator = Annotator(np.zeros_like(SOLID), finder=solid)
    annotator.slice_axis = axis
    for x in 20, 42, 72:
        annotator.click((20, 25, x))
    assert min(iou(annotator.annotation == n, n == SOLID) for n in (1, 2, 3)) > 0.75


def test_drawn_slice_by_slice_an_object_keeps_its_label(solid):
    annotator = Annotator(np.zeros_like(SOLID), finder=solid)
    for point in (14, 25, 20), (20, 25, 20), (26, 25, 20), (22, 25, 72):
        annotator.plane = {0: point[0]}
        annotator.click(point)
    assert annotator.annotation.max(axis=(1, 2))[[14, 15, 20, 26, 22]].tolist() == [1, 0, 1, 1, 2]


@pytest.mark.parametrize("depth", [(), (24,)])
def test_in_a_time_lapse_an_object_keeps_to_its_frame_until_it_is_carried(depth):
    middle = [length // 2 for length in depth]
    frames = [
        balls((*depth, 70, 90), (*middle, 20, x, 8), (*middle, 55, 20, 11)) for x in (20, 24, 46)
    ]
    truth = np.stack(frames)
    finder = ObjectFinder.of(photographed(truth, range(1, truth.ndim)), time_axis=0)
    annotator = Annotator(labels := np.zeros_like(truth), finder=finder)
    annotator.drag((0, *middle, 20, 20), (0, *middle, 20, 28))
    assert labels[0].any() and not labels[1:].any()
    assert [annotator.carry()[0] for _ in range(2)] == [1, 2]
    assert min(iou(a == 1, b == 1) for a, b in zip(labels, truth, strict=True)) > 0.75
    with pytest.raises(ValueError, match="no further frame"):
        annotator.carry()
    annotator.delete((1, *middle, 20, 24))
    assert [frame.any() for frame in labels] == [True, False, True]


def test_adding_reaches_any_distance_and_merges_labels(flat):
    annotator = Annotator(labels := FLAT * (FLAT < 3), finder=flat)
    annotator.click(CENTRES[0])
    annotator.add(CENTRES[4])
    annotator.add(CENTRES[1])
    assert iou(labels == 1, np.isin(FLAT, (1, 2, 5))) > 0.9 and labels.max() == 1


def test_a_full_type_refuses_the_next_object_and_changes_nothing(flat):
    labels = np.where(FLAT == 1, 255, FLAT == 2).astype(np.uint8)
    with pytest.raises(ValueError, match="does not fit"):
        Annotator(labels, finder=flat).click(CENTRES[4])
    assert labels[CENTRES[4]] == 0


def test_any_gestures_are_obeyed_within_their_plane_and_mask(blobs, rng):
    for shape in (1, 9), (30, 2), (3, 20, 25), (14, 16, 18), (2, 4, 12, 12):
        mask = blobs(*shape) > 15
        finder = ObjectFinder.of(blobs(*shape), mask=mask, channel_axis=None)
        annotator = Annotator(labels := np.zeros(shape, np.int32), finder=finder)
        for _ in range(14):
            point, edge = map(tuple, rng.integers(0, shape, (2, len(shape))))
            axis, before = rng.integers(len(shape)), labels.copy()
            annotator.kind = rng.choice(["instances", "classes"], p=[0.8, 0.2])
            annotator.plane = {axis: point[axis]} if rng.random() < 0.2 else {}
            annotator.slice_axis = axis
            gesture = rng.choice(["click", "exclude", "drag", "add"])
            annotator.outline_of_object(point, {axis: point[axis]}, erase=gesture == "exclude")
            getattr(annotator, gesture)(point, *[edge] * (gesture == "drag"))
            assert bool(labels[point]) == (mask[point] and gesture != "exclude")
            if annotator.plane:
                assert not np.delete(labels != before, point[axis], axis).any()
            annotator.resize(rng.random() < 0.5)
            assert not labels[~mask].any()
