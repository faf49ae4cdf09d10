"""The Annotate widget in a real window, with events sent through its canvas."""

import threading

import dask.array as da
import numpy as np
import pytest
import zarr
from gestures import on_glass, on_screen, pick, press, send, shown_rows, stroke, superpixels_of
from napari.utils.shortcuts import default_shortcuts
from numpy.testing import assert_allclose, assert_array_equal
from qtpy.QtCore import QPointF, Qt
from qtpy.QtWidgets import QAbstractButton, QComboBox, QScrollArea
from vispy.util import keys

from napari_adaptels._napari.annotate.pointer import OBJECT, PAN
from napari_adaptels._napari.common.host import host_of
from napari_adaptels.annotate import load_work
from napari_adaptels.samples import NUCLEI_SPACING, synthetic_nuclei

IMAGE, TRUTH = synthetic_nuclei((24, 96, 96))
NUCLEUS = TRUTH == 8  # Large, and touching no other.
CENTRE = tuple(np.argwhere(NUCLEUS).mean(axis=0).round().astype(int).tolist())


def segments_of(viewer):
    return np.asarray(viewer.layers["image superpixels"].data)


def test_a_stroke_is_one_undo_step_and_outlasts_its_segments(viewer, open_annotate, settle):
    widget = open_annotate(IMAGE)
    layer, segments = viewer.layers["image annotation"], segments_of(viewer)
    assert viewer.layers.selection.active is layer and np.iinfo(layer.data.dtype).max >= 65535
    centre = viewer.scene.camera.center
    stroke(widget, (5, 80, 10))
    first = layer.data.copy()
    layer.selected_label = 300
    stroke(widget, (12, 20, 10), (12, 20, 50), (12, 60, 50))
    touched = np.isin(segments, [*segments[12, 20, 10:51], *segments[12, 20:61, 50]])
    both = np.where(touched, 300, first)
    assert_array_equal(layer.data, both)
    assert viewer.scene.camera.center == centre
    superpixels_of(widget).method.value = "SNIC"
    settle(widget)
    assert_array_equal(layer.data, both)
    layer.undo()
    assert_array_equal(layer.data, first)
    layer.redo()
    segments = segments_of(viewer)
    stroke(widget, (12, 20, 10), modifiers=[keys.SHIFT])
    assert_array_equal(layer.data, both * (segments != segments[12, 20, 10]))


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 3, 2, 1), (2, 0, 1, 3)])
def test_any_view_of_a_placed_time_series(viewer, open_annotate, order, qtbot):
    series = np.stack([IMAGE[:, :40, :50], IMAGE[:, 40:80, :50]])
    widget = open_annotate(series, scale=(3, 2, 0.5, 0.7), translate=(0, 10, -30, 7))
    viewer.dims.order = order
    viewer.reset_view()
    point, segments, layer = (1, 9, 21, 33), segments_of(viewer), widget.document.layer
    segment, plane = segments == segments[point], np.zeros(series.shape, bool)
    plane[tuple(point[a] if a in order[:2] else slice(None) for a in range(4))] = True
    send(widget, "mouse_move", point)
    qtbot.waitUntil(lambda: "cursor" in widget.host.glass.outlines)
    outline = widget.host.glass.outlines["cursor"].region
    assert_array_equal(outline.indices(), np.nonzero(segment & plane))
    drawn = np.argwhere(on_glass(widget)[..., 3])[:, ::-1]
    pixels = [on_screen(widget, pixel) for pixel in np.argwhere(segment & plane)]
    assert_allclose(drawn.mean(axis=0), np.mean(pixels, axis=0), atol=3)
    press(widget, "J")
    stroke(widget, point)
    assert_array_equal(layer.data, segment & plane)
    press(widget, "J")
    stroke(widget, point)
    assert_array_equal(layer.data, segment)


def test_the_object_tool(viewer, open_annotate, settle, qtbot):
    widget = open_annotate(IMAGE, scale=NUCLEI_SPACING)
    layer, (z, y, x) = widget.document.layer, CENTRE
    press(widget, "W")
    settle(widget)
    send(widget, "mouse_move", CENTRE)
    qtbot.wait(50)
    assert on_glass(widget).any()
    send(widget, "mouse_move", (z, -2, x))
    qtbot.waitUntil(lambda: not on_glass(widget).any())
    stroke(widget, CENTRE, (z, y, x + NUCLEUS[z, y, x:].sum()))
    dragged = layer.data.copy()
    assert (NUCLEUS & (dragged > 0)).sum() / (NUCLEUS | (dragged > 0)).sum() > 0.7
    stroke(widget, (z, y + 6, x), modifiers=[keys.SHIFT])
    assert layer.data[z, y + 6, x] == 0 and layer.data[CENTRE] == 1
    layer.undo()
    assert_array_equal(layer.data, dragged)
    send(widget, "mouse_wheel", CENTRE, delta=(0, -1), modifiers=[keys.SHIFT])
    assert 0 < layer.data.sum() < dragged.sum()
    before = layer.data == 1
    press(widget, "N")
    stroke(widget, beside := (z, y + before[z, y:, x].sum() + 1, x))
    assert layer.data[beside] == layer.selected_label == 2


def test_panning_and_napari_tools_stay_within_reach(viewer, open_annotate):
    widget = open_annotate(IMAGE[12])
    layer, handler = widget.document.layer, viewer.window._qt_viewer._key_map_handler
    handler.press_key("Space")
    assert layer.mouse_pan
    stroke(widget, (20, 20))
    handler.release_key("Space")
    assert not layer.mouse_pan and not layer.data.any()
    layer.mode, layer.brush_size = "paint", 1
    stroke(widget, (20, 20))
    assert layer.data.sum() == 1
    widget.choose_tool(PAN)
    assert layer.mouse_pan and layer.mode == "pan_zoom"
    taken = {str(key) for bindings in default_shortcuts.values() for key in bindings}
    assert "B" in taken and not taken & set(widget._keys())


def test_a_stroke_without_its_release_can_be_undone(open_annotate):
    widget = open_annotate(IMAGE[12])
    stroke(widget, (20, 20), (20, 40), release=False)
    first = widget.document.labels.copy()
    widget.document.layer.selected_label = 2
    stroke(widget, (80, 80))
    widget.document.layer.undo()
    assert first.any() and (widget.document.labels == first).all()


def test_a_stroke_reaches_its_release(viewer, open_annotate):
    widget = open_annotate(IMAGE[12])
    segments = segments_of(viewer)
    pressed = send(widget, "mouse_press", (20, 10), button=1)
    send(widget, "mouse_release", (20, 80), button=1, press_event=pressed)
    assert_array_equal(widget.document.labels, np.isin(segments, segments[20, 10:81]))


def test_a_click_in_3d_takes_what_is_seen(viewer, open_annotate, qtbot):
    image = np.zeros((20, 40, 40), np.uint8)
    image[4:8, 15:25, 15:25] = 200
    widget = open_annotate(image)
    viewer.dims.ndisplay = 3
    canvas = viewer.window._qt_viewer.canvas.native
    qtbot.mouseClick(
        canvas, Qt.MouseButton.LeftButton, pos=QPointF(canvas.rect().center()).toPoint()
    )
    assert widget.document.labels.any() and image[widget.document.labels > 0].min() == 200


@pytest.mark.parametrize("pyramid", [False, True])
def test_a_lazy_image_can_be_painted(open_annotate, pyramid):
    plane = IMAGE[12].repeat(4, 0).repeat(4, 1)
    widget = open_annotate([plane, plane[::2, ::2]] if pyramid else da.from_array(plane, 100))
    stroke(widget, (200, 200))
    assert widget.document.labels[200, 200] == 1 and widget.document.labels.mean() < 0.5


def test_scribbles_sizes_and_surface(viewer, open_annotate, settle):
    widget = open_annotate(IMAGE, scale=NUCLEI_SPACING, units="um")
    layer, proposals = widget.document.layer, widget.proposals
    widget.labels.kind.value = "classes"
    widget.labels.set_class(2, name="<b>x</b>", colour="#ff0000")
    proposals.live.value = True
    settle(widget)
    assert "at least two" in proposals.message.text()
    layer.data_setitem(np.nonzero((TRUTH == 0) & (np.indices(TRUTH.shape)[1] % 30 == 0)), 1)
    widget.labels.classes.setCurrentRow(1)
    stroke(widget, CENTRE)
    settle(widget)
    strokes, proposed = layer.data.copy(), np.asarray(viewer.layers["image proposal"].data)
    assert viewer.layers.selection.active is layer and set(np.unique(proposed)) == {1, 2}
    unsure = proposals.proposal.least_certain()
    press(widget, "U")
    assert viewer.dims.current_step[0] == unsure[0]
    assert_allclose(viewer.scene.camera.center[1:], np.multiply(unsure, NUCLEI_SPACING)[1:])
    proposals.accept()
    assert_array_equal(layer.data, np.where(strokes > 0, strokes, proposed))
    layer.undo()
    assert_array_equal(layer.data, strokes)
    proposals.live.value = False
    assert "image proposal" not in viewer.layers

    widget.review.measure()
    settle(widget)
    voxels = (strokes == 2).sum()
    row = next(row for row in shown_rows(widget) if row["Label"] == "2")
    shown = row["Name"], row["Voxels"], row["Volume µm³"]
    assert shown == ("<b>x</b>", f"{voxels:,}", f"{voxels / 4:.4g}")
    widget.surfaces.show_surface()
    settle(widget)
    surface = viewer.layers["image surface 2"]
    assert_allclose(surface.data[0].min(axis=0) + 0.5, np.argwhere(strokes == 2).min(axis=0))
    assert_allclose(surface.scale, NUCLEI_SPACING)


def test_work_is_saved_and_opened_beside_newer_work(viewer, open_annotate, settle, tmp_path):
    widget, path = open_annotate(IMAGE[12]), tmp_path / "work.tif"
    superpixels_of(widget).threshold.value = 33
    settle(widget)
    widget.labels.kind.value = "classes"
    widget.labels.classes.item(0).setText("nucleus")
    stroke(widget, (20, 20))
    first = widget.document.layer
    saved = first.data.copy()
    widget.saving.save(path)
    stroke(widget, (80, 80))
    superpixels_of(widget).threshold.value = 70
    widget.saving.open(path)
    settle(widget)
    assert_array_equal(widget.document.labels, saved)
    assert (
        widget.document.classes[1].name == "nucleus"
        and superpixels_of(widget).threshold.value == 33
    )
    assert first in viewer.layers and first.data[80, 80] == 1
    path.write_bytes(path.read_bytes()[:200])
    assert not widget.saving.open(path) and "damaged" in widget.saving.message.text()


def test_autosave_follows_undo_and_is_offered_back(viewer, open_annotate, settle, qtbot):
    widget = open_annotate(IMAGE[12])
    layer, saver = widget.document.layer, widget.document.annotation.autosaver
    stroke(widget, (20, 20))
    kept = layer.data.copy()
    stroke(widget, (80, 80))
    qtbot.waitUntil(lambda: "Autosaved" in widget.saving.status.text())
    assert_array_equal(load_work(saver.path).labels, layer.data)
    layer.undo()
    viewer.window.remove_dock_widget(widget)
    assert layer.mouse_pan and not layer.keymap and not on_glass(widget).any()
    qtbot.waitUntil(lambda: all(t.name != "adaptels-autosave" for t in threading.enumerate()))

    widget = open_annotate()
    assert widget.document.layer is layer and widget.saving.offer.isHidden()
    viewer.layers.clear()
    settle(widget)
    viewer.add_image(IMAGE[12].copy(), name="image")
    settle(widget)
    assert not widget.saving.offer.isHidden() and not widget.document.labels.any()
    widget.saving.restore()
    settle(widget)
    assert_array_equal(viewer.layers["image annotation"].data, kept)
    assert widget.saving.offer.isHidden()


def test_a_failed_autosave_is_shown(open_annotate, autosave_root, qtbot):
    autosave_root.write_text("a file where the folder should be")
    widget = open_annotate(IMAGE[12])
    stroke(widget, (20, 20))
    qtbot.waitUntil(lambda: "Autosave failed" in widget.saving.status.text())
    autosave_root.unlink()
    qtbot.waitUntil(lambda: "Autosaved at" in widget.saving.status.text(), timeout=30_000)


def test_layers_may_come_and_go(viewer, open_annotate, settle):
    widget = open_annotate(IMAGE[12], scale=(2, 2))
    own = viewer.add_labels(np.zeros((96, 96), np.uint8))
    settle(widget)
    widget.layer.value = own
    own.data = np.zeros((96, 96), np.int32)
    settle(widget)
    stroke(widget, (20, 20))
    assert own.data[20, 20] == 1 and not viewer.layers["image annotation"].data.any()
    widget.choose_tool(OBJECT)
    viewer.layers["image"].data = IMAGE[12, :50]
    settle(widget)
    stroke(widget, (20, 20))
    assert widget.document.labels.shape == (50, 96) and widget.document.labels.any()
    viewer.layers.remove(widget.document.layer)
    settle(widget)
    assert widget.document is None and "no layer" in widget.message.text()


def test_it_fits_its_dock_and_explains_itself(open_annotate):
    widget = open_annotate(IMAGE)
    widget.labels.kind.value = "classes"
    widget.saving.offer.show()
    assert widget.minimumSizeHint().width() <= 350
    scroller = widget.findChild(QScrollArea)
    assert scroller.widget().minimumSizeHint().width() <= scroller.minimumWidth() - 12
    controls = widget.findChildren(QAbstractButton) + widget.findChildren(QComboBox)
    assert [c for c in controls if not c.toolTip() and c.isVisible()] == []


@pytest.fixture
def large(viewer, open_annotate, monkeypatch):
    """The widget on a lazy volume of 3.5 billion voxels, with small regions."""
    monkeypatch.setattr("napari_adaptels.annotate.volume.REGION_PIXELS", 2**17)
    shape = (24 * 1500, 96 * 4, 96 * 3 - 32)
    tile = np.tile(IMAGE, (1, 4, 3))[..., : shape[2]]
    volume = da.map_blocks(lambda: tile, chunks=((24,) * 1500, *shape[1:]), meta=tile[:0])
    return open_annotate(volume, scale=(2, 1, 1), translate=(4, 30, -7))


def test_regions_of_a_large_volume_are_written_through(
    viewer, large, open_annotate, settle, qtbot, tmp_path
):
    path, source = tmp_path / "a.zarr", viewer.layers["image"]
    assert large.document is None and "region" in large.message.text()
    first = pick(large, settle, (9000, 200, 100), path)
    layer, box, stored = first.layer, first.writer.box, zarr.open(path / "0", mode="r")
    assert large.document.layer is layer
    assert_array_equal(first.choice.image.data, source.data[box])
    assert_allclose(layer.data_to_world((0, 0, 0)), source.data_to_world([b.start for b in box]))
    for change in (lambda: stroke(large, (5, 8, 8)), layer.undo, layer.redo):
        before = layer.data.copy()
        change()
        assert (layer.data != before).any()
        qtbot.waitUntil(lambda: np.array_equal(stored[box], layer.data))
    count = len(viewer.layers)
    second = pick(large, settle, (20000, 100, 100))
    assert second.layer.selected_label == 2 and len(viewer.layers) <= count
    large.labels.next_object()
    assert second.layer.selected_label == 2
    large.labels.kind.value = "classes"
    large.labels.set_class(1, name="nucleus")
    viewer.window.remove_dock_widget(large)
    second.layer.paint((3, 3, 3), 2)
    viewer.layers.remove(second.layer)
    assert stored[second.writer.box][3, 3, 3] == 2 and host_of(viewer).session.region is None
    widget = open_annotate()
    superpixels_of(widget).image.value = source
    again = pick(widget, settle, (9000, 200, 100))
    assert_array_equal(again.layer.data, layer.data)
    assert widget.document.layer is again.layer and widget.document.classes[1].name == "nucleus"
    assert widget.saving.offer.isHidden()


def test_a_region_that_cannot_be_written_stays_open(large, settle, qtbot, tmp_path):
    path, away = tmp_path / "a.zarr", tmp_path / "away"
    region = pick(large, settle, (9000, 200, 100), path)
    path.rename(away)
    stroke(large, (5, 8, 8))
    assert pick(large, settle, (100, 200, 100)) is region and not path.exists()
    qtbot.waitUntil(lambda: "Not written" in large.picking.status.text())
    away.rename(path)
    assert pick(large, settle, (100, 200, 100)) is not region and region.layer.data.any()
    assert_array_equal(zarr.open(path / "0", mode="r")[region.writer.box], region.layer.data)


def test_a_surface_reads_only_the_region_and_saved_work_reaches_the_store(
    viewer, open_annotate, settle, tmp_path
):
    reads = []
    lazy = da.from_array(IMAGE, 24).map_blocks(lambda b: reads.append(1) or b, meta=IMAGE[:0])
    widget = open_annotate(lazy, cache=False)
    region = pick(widget, settle, CENTRE, tmp_path / "a.zarr")
    region.layer.data[NUCLEUS] = 9
    widget.saving.save(tmp_path / "work.tif")
    region.layer.data[NUCLEUS] = 0
    assert widget.saving.open(tmp_path / "work.tif") and widget.session.flush_regions()
    assert_array_equal(zarr.open(tmp_path / "a.zarr/0", mode="r"), 9 * NUCLEUS)
    reads.clear()
    region.layer.selected_label = 9
    widget.surfaces.show_surface()
    settle(widget)
    assert viewer.dims.ndisplay == 3 and not reads


def test_a_region_of_a_colour_pyramid(viewer, open_annotate, settle, rng, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_adaptels.annotate.volume.REGION_PIXELS", 2**14)
    slide = rng.integers(0, 255, (600, 800, 3), np.uint8)
    widget = open_annotate([slide, slide[::2, ::2]], rotate=30)
    world = viewer.layers["image"].data_to_world((300, 500))
    viewer.scene.camera.center, viewer.scene.camera.zoom = world, 5
    widget.picking.pick(tmp_path / "a.zarr")
    settle(widget)
    region = host_of(viewer).session.region
    point = widget.pointer.point_at(world)
    assert_array_equal(region.choice.image.data[point], slide[300, 500])
    stroke(widget, point)
    assert (
        widget.session.flush_regions() and zarr.open(tmp_path / "a.zarr/0", mode="r")[300, 500] == 1
    )
