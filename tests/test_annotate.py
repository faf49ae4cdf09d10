"""Gestures and scribbles, without a window."""

import numpy as np
import pytest
from shapes import iou

import napari_adaptels as na
from napari_adaptels.annotate import (
    Annotator,
    LabelClass,
    ObjectFinder,
    Proposer,
    label_sizes,
    label_surface,
)
from napari_adaptels.annotate.regions import segment_region
from napari_adaptels.samples import NUCLEI_SPACING, synthetic_nuclei


@pytest.fixture(scope="module")
def nuclei():
    image, truth = synthetic_nuclei((32, 128, 128))
    return image, truth, ObjectFinder.of(image, spacing=NUCLEI_SPACING)


@pytest.fixture
def annotator(nuclei):
    _, truth, finder = nuclei
    return Annotator(np.zeros_like(truth), finder.tree.level(), finder)


def centre(mask):
    return tuple(np.argwhere(mask).mean(axis=0).round().astype(int).tolist())


def edge(mask):
    z, y, _ = centre(mask)
    return z, y, int(np.flatnonzero(mask[z, y])[-1])


def whole_nuclei(truth):
    return [truth == label for label in np.flatnonzero(np.bincount(truth.ravel()) > 3000)[1:]]


@pytest.mark.parametrize("shape", [(150, 170), (40, 70, 60), (2, 9, 60, 70)])
def test_a_segment_is_found_whole(blobs, rng, shape):
    segments = na.adaptels(blobs(*shape), 150)
    for point in map(tuple, rng.integers(0, shape, (20, len(shape)))):
        found = segment_region(segments, point, {}).indices()
        np.testing.assert_array_equal(found, np.nonzero(segments == segments[point]))


def test_a_stroke_takes_every_segment_on_its_way_in_one_edit(annotator):
    segments, edits = np.asarray(annotator.segments), []
    Annotator(annotator.annotation, segments, write=lambda *edit: edits.append(edit)).brush(
        [(5, 60, 3), (5, 60, 120)]
    )
    ((indices, value),) = edits
    annotator.annotation[indices] = value
    np.testing.assert_array_equal(annotator.annotation, np.isin(segments, segments[5, 60, 3:121]))


def test_plane_protection_and_eraser(annotator):
    point, painted = (9, 50, 50), annotator.annotation
    segment = np.asarray(annotator.segments) == annotator.segments[point]
    annotator.plane = {1: 50}
    annotator.brush([point])
    assert painted.sum() == painted[:, 50].sum() == segment[:, 50].sum()
    annotator.plane, annotator.label, annotator.protect = {}, 2, True
    annotator.brush([point])
    assert (painted == 1).sum() == segment[:, 50].sum() and ((painted > 0) == segment).all()
    annotator.brush([point], erase=True)
    assert painted.max() == 1
    annotator.protect = False
    annotator.brush([point], erase=True)
    assert not painted.any()


@pytest.mark.parametrize("gesture", ["click", "drag"])
def test_one_gesture_takes_a_nucleus(annotator, nuclei, gesture):
    scores = []
    for nucleus in whole_nuclei(nuclei[1]):
        label = annotator.next_object()
        if gesture == "click":
            annotator.click(centre(nucleus))
        else:
            annotator.drag(centre(nucleus), edge(nucleus))
        scores.append(iou(annotator.annotation == label, nucleus))
    assert len(scores) > 3 and np.median(scores) > 0.75


def test_the_outline_is_what_a_click_takes(annotator, nuclei):
    point = centre(whole_nuclei(nuclei[1])[0])
    outline = annotator.outline_of_object(point, {0: point[0]})
    annotator.click(point)
    assert outline.mask.sum() == annotator.annotation[point[0]].sum() > 0
    np.testing.assert_array_equal(annotator.annotation[outline.box], outline.mask)


@pytest.mark.parametrize("gesture", ["click", "drag"])
def test_a_sharp_object_keeps_its_corners(rng, gesture):
    square = np.zeros((120, 120), bool)
    square[40:80, 30:70] = True
    finder = ObjectFinder.of(100 * square + rng.normal(0, 1, square.shape))
    annotator = Annotator(np.zeros(square.shape, np.uint8), finder=finder)
    getattr(annotator, gesture)((60, 50), *[(60, 72)] * (gesture == "drag"))
    painted = annotator.annotation > 0
    # Smoothing the image leaves a rim of one pixel in doubt.
    assert painted[41:79, 31:69].all() and painted.sum() == painted[39:81, 29:71].sum()


def test_clicks_are_obeyed_even_within_one_leaf():
    flat = np.zeros((12, 40, 40))
    annotator = Annotator(np.zeros(flat.shape, np.uint8), finder=ObjectFinder.of(flat))
    annotator.click((6, 20, 14))
    annotator.exclude((6, 20, 15))
    assert annotator.annotation[6, 20, 14:16].tolist() == [1, 0]
    first = annotator.annotation == 1
    annotator.next_object()
    annotator.click((6, 20, 30))
    assert annotator.annotation[6, 20, 30] == 2
    np.testing.assert_array_equal(annotator.annotation == 1, first)


def test_a_smaller_cut_gives_back_what_was_beneath(annotator, nuclei):
    point, painted = centre(whole_nuclei(nuclei[1])[0]), annotator.annotation
    painted[...], annotator.kind = 7, "classes"
    annotator.click(point)
    sizes = [(painted == 1).sum()]
    for larger in (True, False, False):
        annotator.resize(larger)
        sizes.append((painted == 1).sum())
    assert sizes[3] < sizes[2] < sizes[1] > sizes[0] > 0
    assert painted.all()
    annotator.exclude(point)
    assert (painted == 7).all()


def test_removing_an_object_spares_what_was_painted_over_it(annotator, nuclei):
    point, painted = centre(whole_nuclei(nuclei[1])[0]), annotator.annotation
    annotator.click(point)
    annotator.resize(True)
    beside = (point[0], point[1], point[2] + 1)
    painted[beside] = 9
    annotator.exclude(point)
    assert painted[point] == 0
    assert painted[beside] == 9


def test_an_undone_object_is_not_brought_back(annotator, nuclei):
    point = centre(whole_nuclei(nuclei[1])[0])
    annotator.click(point)
    annotator.annotation[...] = 0
    annotator.resize(True)
    assert not annotator.annotation.any()


@pytest.mark.parametrize("shape", [(60, 70), (1, 60, 70), (2, 8, 40, 40), (2, 2), (1, 9)])
def test_objects_in_any_shape_stay_in_their_frame(blobs, shape):
    annotator = Annotator(np.zeros(shape, np.uint16), finder=ObjectFinder.of(blobs(*shape)))
    point = tuple(n // 2 for n in shape)
    annotator.drag(point, (*point[:-1], point[-1] + 6))
    annotator.exclude((*point[:-1], point[-1] - 1))
    annotator.resize(True)
    assert annotator.annotation[point] == 1
    assert len(shape) < 4 or not annotator.annotation[0].any()


def test_masked_pixels_are_never_painted(blobs):
    image = blobs(50, 50)
    image[:, :20] = np.nan
    annotator = Annotator(np.zeros((50, 50), np.uint8), na.adaptels(image), ObjectFinder.of(image))
    annotator.brush([(5, 5)])
    annotator.click((5, 5))
    assert not annotator.annotation.any()
    annotator.drag((25, 22), (25, 35))
    assert annotator.annotation.any() and not annotator.annotation[:, :20].any()


def test_bad_gestures_are_named_and_change_nothing(annotator):
    with pytest.raises(ValueError, match="point must be"):
        annotator.brush([(0, 0, 0), (0, 0, -1)])
    with pytest.raises(ValueError, match="needs finder"):
        Annotator(annotator.annotation).click((0, 0, 0))
    with pytest.raises(ValueError, match="segments must have"):
        Annotator(annotator.annotation, np.ones((2, 2), int)).brush([(0, 0, 0)])
    annotator.label = 2**16
    with pytest.raises(ValueError, match="does not fit"):
        annotator.click((0, 0, 0))
    assert not annotator.annotation.any()


@pytest.fixture
def scribbles(nuclei):
    """Label 1 on some lines of background, and a dot of its own label + 1 in each nucleus."""
    truth = nuclei[1]
    painted = np.zeros_like(truth)
    painted[4::12, 8::24] = truth[4::12, 8::24] == 0
    for label in np.unique(truth)[1:]:
        z, y, x = centre(truth == label)
        painted[z, y, max(x - 4, 0) : x + 5] = label + 1
    return painted


def test_classes_are_proposed_and_accepted_in_parts(nuclei, scribbles):
    _, truth, finder = nuclei
    painted = scribbles.clip(max=2)
    strokes, annotator = painted.copy(), Annotator(painted)
    proposal = Proposer(finder).classes(painted)
    assert iou(np.asarray(proposal.labels) == 2, truth > 0) > 0.6
    assert painted[proposal.least_certain()] == 0
    assert proposal.least_certain() != proposal.least_certain(1)
    counts = [np.count_nonzero(painted)]
    for part in ({"at": centre(whole_nuclei(truth)[0])}, {"label": 2}, {}):
        assert (painted == 1).sum() == (strokes == 1).sum()
        annotator.apply(proposal.accept(painted, **part))
        counts.append(np.count_nonzero(painted))
    assert counts[0] < counts[1] < counts[2] < counts[3] == painted.size
    np.testing.assert_array_equal(painted[strokes > 0], strokes[strokes > 0])


def test_instances_grow_from_their_seeds(nuclei, scribbles):
    _, truth, finder = nuclei
    proposed = np.asarray(Proposer(finder).instances(scribbles, background=1).labels)
    scores = [iou(proposed == truth[n][0] + 1, n) for n in whole_nuclei(truth)]
    assert np.median(scores) > 0.7 and not (proposed == 1).any()


@pytest.mark.parametrize("kind", ["classes", "instances"])
def test_a_proposal_needs_two_labels(nuclei, kind):
    with pytest.raises(ValueError, match="at least two"):
        getattr(Proposer(nuclei[2]), kind)(np.zeros_like(nuclei[1]))


def test_sizes_and_surface():
    painted = np.zeros((6, 8, 9), np.uint16)
    painted[:2, 3:6, 4:8] = 5
    table = label_sizes(painted, (2, 0.5, 0.5), {5: LabelClass("=SUM(A1)", "#ff0000")})
    assert table.to_numpy().tolist() == [[5, "=SUM(A1)", 24, 12.0]]
    vertices, _ = label_surface(painted, 5, (2, 1, 1))
    np.testing.assert_allclose([vertices.min(0), vertices.max(0)], [[-1, 2.5, 3.5], [3, 5.5, 7.5]])
    with pytest.raises(ValueError, match="Nothing is painted"):
        label_surface(painted, 1)


@pytest.fixture(scope="module")
def dumbbell():
    """Two unlike balls that touch, with a dark seam where they do."""
    z, y, x = np.mgrid[:30, :44, :70]
    gaps = [
        np.sqrt((z - 15) ** 2 + (y - 22) ** 2 + (x - at) ** 2) - r for at, r in ((18, 9), (38, 14))
    ]
    truth = np.where(np.minimum(*gaps) < 0, 1 + (gaps[1] < gaps[0]), 0)
    image = 100.0 * (truth > 0) * (1 - 0.5 * (abs(gaps[0] - gaps[1]) < 2))
    return truth, ObjectFinder.of(image + np.random.default_rng(0).normal(0, 4, image.shape))


def recording(labels, finder=None):
    edits = []

    def write(indices, values):
        edits.append(indices)
        labels[indices] = values

    return Annotator(labels, finder=finder, write=write), edits


def test_merging_and_deleting_take_every_piece_of_a_label_and_no_other(rng):
    labels = rng.integers(0, 5, (3, 700, 800)).astype(np.uint8)
    labels[1, 2, 3:7] = 1, 2, 3, 0
    expected, (annotator, edits) = labels.copy(), recording(labels)
    annotator.merge((1, 2, 3), (1, 2, 4))
    annotator.delete((1, 2, 5))
    annotator.delete((1, 2, 6))
    np.testing.assert_array_equal(labels, np.array([0, 1, 1, 0, 4])[expected])
    assert len(edits) == 2

    annotator.plane = {0: 1}
    annotator.delete((1, 2, 3))
    assert [(plane == 1).any() for plane in labels] == [True, False, True]


@pytest.mark.parametrize("sees", [True, False])
def test_a_split_finds_the_neck_wherever_the_clicks_are(dumbbell, sees):
    truth, finder = dumbbell
    labels = np.where(truth > 0, 7, 0).astype(np.uint16)
    labels[0, 0, 0], labels[15, 22, 60], labels[15, 22, 2] = 9, 7, 7
    annotator, edits = recording(labels, finder if sees else None)
    assert annotator.split((15, 22, 20), (15, 22, 48)) == 10
    assert iou(labels == 7, truth == 1) > 0.9 and iou(labels == 10, truth == 2) > 0.95
    assert (labels[0, 0, 0], labels[15, 22, 60], labels[15, 22, 2]) == (9, 10, 7)
    assert len(edits) == 1


def test_a_split_obeys_any_two_clicks(rng):
    for _ in range(30):
        labels = (rng.random((9, 8)) < rng.uniform(0.4, 1)).astype(np.uint8)
        before, (point, other) = labels.copy(), map(tuple, rng.permutation(np.argwhere(labels))[:2])
        Annotator(labels).split(point, other)
        assert (labels[point], labels[other]) == (1, 2)
        np.testing.assert_array_equal(labels > 0, before)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_interpolation_follows_the_image_and_changes_nothing_that_is_drawn(dumbbell, axis):
    truth, finder = dumbbell
    ball, drawn = truth == 2, np.zeros(truth.shape, bool)
    held = np.flatnonzero(np.moveaxis(ball, axis, 0).any(axis=(1, 2)))
    np.moveaxis(drawn, axis, 0)[held[[2, 12, -3]]] = True
    scores = []
    for guide in finder, None:
        labels = (ball & drawn).astype(np.uint8) * 5
        labels[13, 19, 41] = 3
        before, (annotator, edits) = labels.copy(), recording(labels, guide)
        annotator.interpolate(5, axis)
        np.testing.assert_array_equal(labels[drawn | (before > 0)], before[drawn | (before > 0)])
        assert len(edits) == 1
        scores.append(iou(labels == 5, ball))
    assert scores[0] > max(0.88, scores[1]) and scores[1] > 0.7


def test_a_thin_slanting_tube_is_interpolated_without_a_break():
    labels = np.zeros((11, 40, 40), np.uint8)
    labels[0, 4:9, 4:9] = labels[10, 28:33, 28:33] = 1
    Annotator(labels).interpolate(1)
    assert labels.sum(axis=(1, 2)).min() > 15 and labels[5, 18, 18]


def test_mending_names_what_is_wrong_and_changes_nothing():
    labels = np.array([[1, 1, 0, 255]], np.uint8)
    annotator, edits = recording(labels)
    for message, mend in {
        "other must lie in an object": lambda: annotator.merge((0, 0), (0, 2)),
        "of one label": lambda: annotator.split((0, 0), (0, 3)),
        "two different": lambda: annotator.split((0, 0), (0, 0)),
        "does not fit": lambda: annotator.split((0, 0), (0, 1)),
        "nowhere": lambda: annotator.interpolate(4),
        "axis": lambda: annotator.interpolate(1, axis=2),
        "index of a pixel": lambda: annotator.delete((0, 4)),
    }.items():
        with pytest.raises(ValueError, match=message):
            mend()
    assert not edits
