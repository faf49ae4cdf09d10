"""Find the rest, in a real window."""

import numpy as np
import pytest
import tifffile
from gestures import on_glass, press, stroke
from numpy.testing import assert_array_equal
from shapes import crowd, f1, five_of, iou, middle
from vispy.util import keys

from napari_adaptels import annotate
from napari_adaptels._napari.annotate.pointer import BACKGROUND, MERGE, OBJECT

IMAGE, TRUTH = crowd((110, 130), 9)
FIVE = five_of(TRUTH)
OTHERS = [middle(label == TRUTH) for label in np.setdiff1d(TRUTH, FIVE)]


def paint(widget, labels):
    widget.document.layer.data_setitem(np.nonzero(labels), labels[labels > 0])


def proposed(widget):
    return np.asarray(widget.viewer.layers[f"{widget.document.image.name} proposal"].data)


def test_the_rest_is_proposed_accepted_rejected_and_mended(viewer, open_annotate, settle, tmp_path):
    widget = open_annotate(IMAGE)
    layer, finding = widget.document.layer, widget.finding
    finding.switch.click()
    settle(widget)
    assert "Paint a few" in finding.message.text() and widget.tool == OBJECT
    paint(widget, FIVE)
    settle(widget)
    expected = annotate.learn(IMAGE, FIVE).predict(IMAGE)
    assert f1(proposed(widget), expected * ~np.isin(expected, expected[FIVE > 0]), 0.99) > 0.9
    assert finding.status.text().startswith(f"{len(OTHERS)} proposed")
    finding.slider.setValue(finding.slider.minimum())
    settle(widget)
    assert finding.suggestions.count < len(OTHERS)
    finding.least_score = 0.4

    def do(*points, **details):
        for point in points:
            stroke(widget, point, **details)
            settle(widget)
        return [bool(layer.data[p]) for p in OTHERS[:4]], [
            bool(proposed(widget)[p]) for p in OTHERS[:4]
        ]

    assert do(OTHERS[0]) == ([True, False, False, False], [False, True, True, True])
    assert widget.document.annotator.clicks
    assert do(OTHERS[1], modifiers=[keys.SHIFT]) == (
        [True, False, False, False],
        [False, False, True, True],
    )
    press(widget, "Control+Z")
    settle(widget)
    assert do() == ([True, False, False, False], [False, True, True, True])
    do(OTHERS[1], button=2)
    widget.choose_tool(MERGE)
    do(OTHERS[2], OTHERS[3])
    assert layer.data[OTHERS[2]] == layer.data[OTHERS[3]] > 0

    before = layer.data.copy()
    finding.accept_all.click()
    settle(widget)
    assert_array_equal(layer.data[before > 0], before[before > 0])
    assert not layer.data[OTHERS[1]] and all(layer.data[point] for point in OTHERS[4:])
    assert len(np.unique(layer.data)) - 1 == TRUTH.max() - 2 and not finding.accept_all.isEnabled()
    press(widget, "Control+Z")
    assert_array_equal(layer.data, before)

    widget.saving.save(tmp_path / "a.tif")
    widget.models.save(tmp_path / "m.model")
    work = annotate.load_work(tmp_path / "a.tif")
    assert work.background_mask()[OTHERS[1]] and not work.labels[OTHERS[1]]
    saved, scripted = annotate.load_model(tmp_path / "m.model"), annotate.learn(IMAGE, work)
    assert_array_equal(saved.predict(IMAGE), scripted.predict(IMAGE))
    finding.switch.click()
    settle(widget)
    assert "image proposal" not in viewer.layers


def test_background_strokes_are_autosaved_and_are_no_labels(open_annotate, settle):
    widget = open_annotate(IMAGE)
    annotation = widget.document.annotation
    widget.choose_tool(BACKGROUND)
    stroke(widget, (50, 10), (50, 60))
    settle(widget)
    annotation.flush()
    saved = annotate.load_work(annotation.autosaver.path)
    assert saved.background_mask()[50, 10:60].all() and not saved.labels.any()
    assert on_glass(widget).any()
    stroke(widget, (50, 10), (50, 60), button=2)
    assert not annotation.work.background


@pytest.fixture
def in_folder(viewer, open_annotate, tmp_path):
    pairs = [crowd((110, 130), radius, seed) for seed, radius in enumerate((9, 12, 7))]
    for number, (image, _) in enumerate(pairs):
        tifffile.imwrite(tmp_path / f"{2 * number}.tif", image * (1 + number))
    (tmp_path / "3.tif").write_bytes(b"II")
    viewer.open(tmp_path / "0.tif", plugin="napari-adaptels")
    return open_annotate(), [truth for _, truth in pairs]


def test_the_model_goes_through_a_folder_and_each_annotation_is_kept(
    in_folder, viewer, settle, tmp_path
):
    widget, truths = in_folder
    paint(widget, FIVE)
    widget.finding.switch.click()
    for truth in truths[1:]:
        widget.browsing.next.click()
        settle(widget)
        assert f1(proposed(widget), truth) > 0.9
        widget.finding.accept_all.click()
    assert "3.tif was passed over" in widget.browsing.message.text()
    assert not widget.browsing.next.isEnabled()
    assert all(layer.name.startswith("4") for layer in viewer.layers)
    for _ in range(2):
        widget.browsing.previous.click()
        settle(widget)
    assert_array_equal(widget.document.labels, FIVE)
    assert "by 3 images" in widget.finding.status.text()
    assert_array_equal(annotate.load_work(tmp_path / "0.annotation.tif").labels, FIVE)
    assert f1(annotate.load_work(tmp_path / "4.annotation.tif").labels, truths[2]) > 0.9
    widget.models.save(tmp_path / "m.model")
    widget.models.forget()
    settle(widget)
    assert "by 1 image." in widget.finding.status.text()

    widget.start_layer()
    widget.models.load(tmp_path / "m.model")
    settle(widget)
    widget.finding.accept_all.click()
    assert_array_equal(
        widget.document.labels, annotate.load_model(tmp_path / "m.model").predict(IMAGE)
    )


def test_the_annotation_beside_an_image_opens_with_it(viewer, open_annotate, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", IMAGE)
    annotate.save_work(tmp_path / "a.annotation.tif", annotate.Work(FIVE))
    viewer.open(tmp_path / "a.tif", plugin="napari-adaptels")
    widget = open_annotate()
    assert_array_equal(widget.document.labels, FIVE)
    widget.start_layer()
    assert not widget.document.labels.any()


def test_images_of_one_stem_keep_their_own_annotations(viewer, open_annotate, settle, tmp_path):
    for name in ("a.tif", "a.tiff"):
        tifffile.imwrite(tmp_path / name, IMAGE + len(name))
    viewer.open(tmp_path / "a.tif", plugin="napari-adaptels")
    widget = open_annotate()
    for labels, button in ((FIVE, widget.browsing.next), (TRUTH, widget.browsing.previous)):
        assert not widget.document.labels.any()
        paint(widget, labels)
        button.click()
        settle(widget)
    assert_array_equal(widget.document.labels, FIVE)


def test_a_model_of_one_channel_takes_the_whole_file(viewer, open_annotate, settle, tmp_path):
    both = np.stack([crowd(TRUTH.shape, 12, 3)[0], IMAGE]).astype(np.float32)
    tifffile.imwrite(tmp_path / "a.tif", both, imagej=True, metadata={"axes": "CYX"})
    tifffile.imwrite(tmp_path / "b.tif", np.zeros((30, 30, 3), np.uint8))
    viewer.open(tmp_path / "a.tif", plugin="napari-adaptels")
    widget = open_annotate()
    assert widget.document.image.name.endswith("2")
    paint(widget, FIVE)
    widget.finding.switch.click()
    settle(widget)
    widget.models.save(tmp_path / "m.model")
    model = annotate.load_model(tmp_path / "m.model")
    assert_array_equal(model.predict(both, channel_axis=0), model.predict(both[1]))
    assert f1(model.predict(both, channel_axis=0), TRUTH) > 0.95
    widget.browsing.next.click()
    settle(widget)
    assert "but this one is 2D with RGB" in widget.finding.message.text()


def test_classes_go_to_the_next_image_and_become_objects(in_folder, settle, tmp_path):
    widget, truths = in_folder
    widget.labels.kind.value = "classes"
    widget.labels.set_class(2, name="nucleus")
    strokes = np.zeros_like(TRUTH)
    strokes[15::40] = 1 + (TRUTH[15::40] > 0)
    paint(widget, strokes)
    widget.proposals.background.value = 1
    widget.finding.switch.click()
    settle(widget)
    widget.models.save(tmp_path / "m.model")
    model = annotate.load_model(tmp_path / "m.model")
    assert_array_equal(proposed(widget), model.predict(IMAGE))
    widget.browsing.next.click()
    settle(widget)
    assert widget.document.classes[2].name == model.classes[2].name == "nucleus"
    assert_array_equal(proposed(widget), model.predict(tifffile.imread(tmp_path / "2.tif")))
    assert iou(proposed(widget) == 2, truths[1] > 0) > 0.75
    widget.document.layer.selected_label = 2
    widget.models.to_objects.click()
    settle(widget)
    assert widget.document.kind == "instances" and f1(widget.document.labels, truths[1]) > 0.9
