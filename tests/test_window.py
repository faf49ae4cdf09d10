"""The window as a whole: its size, its panels, the picture, and the way to a table."""

import threading

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import tifffile
from gestures import on_glass, press, stroke, superpixels_of
from napari.layers import Image, Labels
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QApplication, QFileDialog
from shapes import crowd, five_of, middle

from napari_adaptels._image.drawing import fine_lines
from napari_adaptels._napari.annotate.pointer import BRUSH, OBJECT
from napari_adaptels._napari.common import header
from napari_adaptels._napari.common.controls import Fold
from napari_adaptels._napari.common.internals import canvas_of
from napari_adaptels._napari.common.view_keys import HIDE, TURN
from napari_adaptels.annotate import ObjectFinder

IMAGE, TRUTH = crowd((110, 130), 9)


def wheel(control, modifiers=Qt.KeyboardModifier.NoModifier, by=-120):
    place, buttons = QPointF(control.rect().center()), Qt.MouseButton.NoButton
    details = QPoint(), QPoint(0, by), buttons, modifiers, Qt.ScrollPhase.NoScrollPhase, False
    QApplication.sendEvent(control, QWheelEvent(place, place, *details))


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_one_panel_shows_and_all_fits_a_laptop(viewer, dock, qtbot, theme):
    viewer.theme, window = theme, viewer.window._qt_window
    window.resize(1366, 740)
    viewer.add_image(da.from_array(np.stack([IMAGE] * 4)), name="long name " * 20)
    panels = [dock(name) for name in header.PANELS]
    for fold in window.findChildren(Fold):
        fold.expand(animate=False)
    for index, panel in enumerate(panels):
        panels[index - 1].header.tabs.setCurrentIndex(index)
        qtbot.wait(50)
        assert [each.isVisible() for each in panels] == [each is panel for each in panels]
        assert panel.header.tabs.currentIndex() == index
        assert (window.width(), window.height()) == (1366, 740)
        assert panel.scroller.widget().width() <= panel.scroller.viewport().width()
    assert window.minimumSizeHint().height() <= 700
    viewer.window.remove_dock_widget(panels[2])
    assert panels[1].isVisible()


def test_the_main_slider_is_long_the_wheel_only_scrolls_and_a_count_can_be_typed(
    viewer, dock, settle, qtbot
):
    widget = dock("Superpixels")
    assert widget.header.offers.isVisible()
    viewer.add_image(IMAGE)
    viewer.window.resize(1100, 600)
    for fold in widget.findChildren(Fold):
        fold.expand(animate=False)
    settle(widget)
    qtbot.wait(50)
    assert widget.threshold.slider.width() >= 200 and not widget.header.offers.isVisible()
    before, bar = widget.settings, widget.scroller.verticalScrollBar()
    for control in (
        widget.threshold.slider,
        widget.threshold.box,
        widget.method.native,
        widget.header.tabs,
    ):
        bar.setValue(0)
        wheel(control)
        assert bar.value() > 0 and widget.settings == before and widget.isVisible()
    widget.form.count.value = 77
    settle(widget)
    assert widget.result.count == 77
    widget.threshold.value = 400
    settle(widget)
    assert widget.form.count.value == widget.result.count < 77
    widget.threshold.box.setFocus()
    widget.form.auto.native.click()
    assert widget.window().focusWidget() is canvas_of(viewer)


def test_compiling_is_announced_while_it_lasts(dock, monkeypatch, qtbot):
    notice = dock("Annotate").header.notice
    with monkeypatch.context() as patch:
        patch.setattr(header, "is_compiling", lambda: True)
        qtbot.waitUntil(lambda: "only once" in notice.text())
    qtbot.waitUntil(lambda: not notice.text())


def test_lines_fade_where_segments_are_too_small_to_see():
    y, x = np.indices((64, 256))
    side = np.where(x < 128, 2, 16)
    opacity = fine_lines(y // side * 999 + x // side, (255, 255, 0, 200), 1)[..., 3]
    assert opacity[:, :90].max() < 20 and set(opacity[:, 170:].flat) == {0, 200}


def test_annotating_clears_the_view_and_keys_hide_and_turn_it(viewer, open_annotate, settle):
    assert not {HIDE, TURN} & {
        str(k) for each in (viewer, Image, Labels) for k in each.class_keymap
    }
    volume, truth = crowd((30, 40, 50), 7)
    widget, point = open_annotate(volume, tool=None, scale=(2, 1, 1)), middle(truth == 2)
    stroke(widget, point)
    settle(widget)
    assert widget.tool == OBJECT and widget.document.labels[point] and len(viewer.layers) == 3
    widget.choose_tool(BRUSH)
    settle(widget)
    faint = viewer.layers["image overlay"].data[..., 3].max()
    keys = viewer.window._qt_viewer._key_map_handler
    keys.press_key(HIDE)
    assert [layer.name for layer in viewer.layers if layer.visible] == ["image"]
    assert not widget.host.glass.isVisible()
    keys.release_key(HIDE)
    settle(widget)
    assert (
        all(layer.visible for layer in viewer.layers) and viewer.layers["image overlay"].data.any()
    )
    widget.scale.value = 33
    settle(widget)
    assert superpixels_of(widget).threshold.value == 33

    def from_the_middle():  # Not from the corner: napari resizes the canvas as its sliders change.
        camera = viewer.scene.camera
        return (world[list(viewer.dims.displayed)] - camera.center[-2:]) * camera.zoom

    viewer.cursor.position = world = np.multiply(point, (2.0, 1, 1))
    place = from_the_middle()
    for displayed in ((0, 2), (1, 0), (1, 2)):
        press(widget, TURN)
        assert (
            viewer.dims.displayed == displayed
            and widget.pointer.point_at(viewer.dims.point) == point
        )
        assert np.allclose(from_the_middle(), place, atol=2)

    widget.header.tabs.setCurrentIndex(0)
    settle(widget)
    before = widget.document.labels.copy()
    stroke(widget, middle(truth == 1))
    assert (widget.document.labels == before).all()
    assert 0 < faint < viewer.layers["image overlay"].data[..., 3].max()


def test_from_three_images_to_one_table(viewer, open_annotate, settle, tmp_path, monkeypatch):
    pairs = [crowd((110, 90 + 20 * seed), 9, seed) for seed in range(4)]
    for number, (image, _) in enumerate(pairs):
        tifffile.imwrite(tmp_path / f"={number}.tif", image)
    for number in (1, 0):
        viewer.open(tmp_path / f"={number}.tif", plugin="napari-adaptels")
    widget, five = open_annotate(tool=None), five_of(pairs[0][1])
    steps = [widget.guide.text()]
    for label in np.unique(five)[1:]:
        stroke(widget, middle(five == label))
    for button in (
        widget.finding.switch,
        *[widget.finding.accept_all, widget.browsing.next] * 2,
        widget.finding.accept_all,
    ):
        settle(widget)
        steps.append(widget.guide.text())
        button.click()
    for step, words in zip(
        steps, ("five objects", "Find the rest", "Accept all", "Next"), strict=False
    ):
        assert words in step
    assert len(viewer.layers) == 4
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "all.csv"), ""))
    widget.exports.exports["Table of all images…"].trigger()
    settle(widget)
    counts = pd.read_csv(tmp_path / "all.csv")["image"].value_counts().to_dict()
    assert counts == {f"'={number}.tif": pairs[number][1].max() for number in range(3)}
    assert "3 of 4 images" in widget.exports.message.text()
    stroke(widget, middle(pairs[2][1] == 1), button=2)
    settle(widget)
    assert not widget.exports.message.text()


def test_tiles_zoom_and_pan_together_and_two_settings_lie_side_by_side(viewer, dock, settle, qtbot):
    viewer.window.resize(1366, 740)
    viewer.add_image(IMAGE, name="image")
    tune = dock("Tune")
    tiles = tune.sheet.tiles
    qtbot.waitUntil(lambda: tiles[0].width() > 150)
    settings, before = tune.session.settings, tiles[-1].grab().toImage()
    wheel(tiles[0], Qt.KeyboardModifier.ControlModifier, 480)
    zoomed = tiles[-1].grab().toImage()
    qtbot.mousePress(tiles[0], Qt.MouseButton.LeftButton, pos=QPoint(50, 50))
    qtbot.mouseMove(tiles[0], QPoint(90, 80))
    qtbot.mouseRelease(tiles[0], Qt.MouseButton.LeftButton, pos=QPoint(90, 80))
    assert before != zoomed != tiles[-1].grab().toImage() and tune.session.settings == settings

    def lines(tile):
        tile.click()
        settle(tune)
        return viewer.layers["image overlay"].data[..., 3] > 0

    viewer.reset_view()
    coarse, fine = lines(tiles[3]), lines(tiles[0])
    tune.comparing.switch.click()
    both, half = lines(tiles[3]), fine.shape[1] // 2
    assert (both == fine)[:, : half - 3].all() and (both == coarse)[:, half + 3 :].all()
    assert on_glass(tune).any()
    tune.header.tabs.setCurrentIndex(0)
    settle(tune)
    assert not on_glass(tune).any() and not tune.comparing.switch.isChecked()


def test_a_truth_that_opened_as_an_image_is_cured_and_all_images_count(viewer, dock, settle):
    viewer.add_image(IMAGE, name="a")
    tune = dock("Tune")
    assert "Labels layer" in tune.controls.why_no_truth.text() and not tune.as_labels.isVisible()
    other, known = crowd((90, 90), 6, seed=1)
    viewer.add_image(other, name="b")
    viewer.add_image(TRUTH.astype(np.float32), name="masks")
    tune.as_labels.button.click()
    settle(tune)
    assert (tune.controls.truth_data == TRUTH).all() and not tune.controls.why_no_truth.text()
    viewer.add_labels(known, name="B_masks")
    tune.controls.all_images.value = True
    settle(tune)
    assert len(tune.trials[0].image_scores) == 2
    tune.fit()
    settle(tune)
    assert "worst of 2 images" in tune.status.text()
    superpixels_of(tune).threshold.value = 500
    settle(tune)
    assert not tune.status.text()


def test_clicks_are_kept_while_the_object_tool_is_prepared(open_annotate, settle, monkeypatch):
    widget, may_finish = open_annotate(IMAGE), threading.Event()
    monkeypatch.setattr(ObjectFinder, "warm_up", lambda _: may_finish.wait(30))
    widget._supplies.drop()
    widget.choose_tool(OBJECT)
    for label in (1, 7):
        stroke(widget, middle(label == TRUTH))
    assert "kept" in widget.message.text() and on_glass(widget).any()
    may_finish.set()
    settle(widget)
    assert [widget.document.labels[middle(label == TRUTH)] for label in (1, 7)] == [1, 2]
    assert not widget.message.text() and "2 so far" in widget.guide.text()


def test_fine_lines_do_not_change_the_steps_of_the_slice_slider(viewer, dock, settle):
    viewer.add_image(crowd((20, 30, 40), 5)[0], name="image")
    widget = dock("Superpixels")
    for order, is_shown in (((1, 0, 2), True), ((2, 1, 0), False), ((0, 1, 2), True)):
        viewer.layers["image superpixels"].visible = is_shown
        viewer.dims.order = order
        settle(widget)
        assert viewer.dims.nsteps == (20, 30, 40)
