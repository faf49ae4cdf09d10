"""Nothing that the user has painted is lost, overwritten or painted in the wrong place."""

import time

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from gestures import from_menu, look_at, pick, press, save_selected, stroke, superpixels_of
from napari.layers._source import layer_source
from numpy.testing import assert_array_equal
from qtpy.QtWidgets import QFileDialog
from skimage import data

import napari_adaptels as na
from napari_adaptels import annotate, io
from napari_adaptels.annotate import saver

COINS = data.coins()[:120, :150]
SLIDE = np.tile(COINS, (2, 6))


@pytest.fixture(autouse=True)
def _quick(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("napari_adaptels.annotate.volume.REGION_PIXELS", 2**12)
    monkeypatch.setattr(saver, "_FIRST_RETRY", 0.05)


def autosaved(image):
    paths = annotate.autosaves(annotate.describe_image(image))
    return [annotate.load_work(path).labels.tolist() for path in paths]


def test_a_copy_of_the_superpixels_is_the_user_s(viewer, open_superpixels, settle):
    viewer.add_image(COINS, name="image")
    widget = open_superpixels()
    original = viewer.layers["image superpixels"]
    copy = from_menu(viewer, original, "duplicate_layer")
    copy.paint((9, 9), 9999)
    kept = copy.data.copy()
    for step in (
        lambda: original.paint((50, 50), 7777),
        lambda: viewer.layers.remove("image superpixels"),
    ):
        step()
        widget.threshold.value *= 1.5
        settle(widget)
        assert_array_equal(copy.data, kept)
        assert_array_equal(viewer.layers["image superpixels"].data, widget.result.labels)


def test_a_converted_layer_is_the_user_s(viewer, open_superpixels, settle):
    viewer.add_image(COINS, name="image")
    widget = open_superpixels()
    converted = from_menu(viewer, viewer.layers["image superpixels"], "convert_to_image")
    mine = from_menu(viewer, converted, "convert_to_labels")
    mine.paint((9, 9), 9999)
    assert_array_equal(widget.result.labels, na.adaptels(COINS))
    widget.threshold.value = 99
    settle(widget)
    assert mine.data[9, 9] == 9999 and mine in viewer.layers
    assert_array_equal(widget.display.labels_layer.data, na.adaptels(COINS, 99))


def test_copies_of_the_annotation_and_the_proposal_are_the_user_s(viewer, open_annotate, settle):
    widget = open_annotate(COINS)
    layer = widget.document.layer
    for layer.selected_label, point in ((1, (50, 45)), (2, (100, 120))):
        stroke(widget, point)
    widget.proposals.live.value = True
    settle(widget)
    copies = [
        from_menu(viewer, each, "duplicate_layer") for each in (layer, widget.proposals.layer)
    ]
    copies[1].paint((9, 9), 5)
    kept = [copy.data.copy() for copy in copies]
    widget.proposals.live.value = False
    viewer.window.remove_dock_widget(widget)
    widget = open_annotate()
    stroke(widget, (10, 70))
    widget.start_layer()
    settle(widget)
    assert layer.data[10, 70] and all(copy in viewer.layers for copy in copies)
    assert_array_equal([copy.data for copy in copies], kept)


def test_the_next_region_keeps_painted_superpixels(viewer, open_annotate, settle):
    widget = open_annotate([SLIDE, SLIDE[::2, ::2]])
    region = pick(widget, settle, (60, 60), "a.zarr")
    mine = viewer.layers[f"{region.choice.image.name} superpixels"]
    mine.paint((9, 9), 9999)
    pick(widget, settle, (60, 800))
    assert mine in viewer.layers and mine.name.endswith("(painted)") and mine.data[9, 9] == 9999


@pytest.mark.parametrize("way", ["covered", "hidden", "transparent"])
@pytest.mark.parametrize("tool", ["Q", "W"])
def test_no_gesture_changes_what_cannot_be_seen(viewer, open_annotate, settle, way, tool):
    widget = open_annotate(COINS, "case 1")
    first = widget.document.layer
    press(widget, tool)
    if way == "covered":
        viewer.add_image(COINS[::-1], name="case 2")
    else:
        first.visible, first.opacity = way != "hidden", 0.5 * (way == "hidden")
    widget.choose_tool(widget.tool)
    settle(widget)
    stroke(widget, (50, 45))
    assert not first.data.any() and widget.switch.isVisible() == (way == "covered")
    if way == "covered":
        assert "“case 2” covers" in widget.message.text()
        widget.switch.click()
        settle(widget)
        stroke(widget, (50, 45), (50, 60))
        assert viewer.layers["case 2 annotation"].data.any() and not first.data.any()


def test_every_annotation_is_autosaved_for_as_long_as_it_exists(
    viewer, open_annotate, settle, qtbot
):
    widget = open_annotate(COINS)
    first = widget.document.layer
    widget.start_layer()
    superpixels_of(widget).image.value = viewer.add_image(COINS[:99])
    settle(widget)
    for step in (lambda: None, lambda: viewer.window.remove_dock_widget(widget)):
        step()
        first.paint((9, 9), first.data[9, 9] + 1)
        qtbot.waitUntil(lambda: first.data.tolist() in autosaved(COINS))
    first.visible = False
    first.undo()
    qtbot.waitUntil(lambda: first.data.tolist() in autosaved(COINS))


def test_an_image_that_is_opened_again_gets_its_annotation_back(viewer, open_annotate, settle):
    widget = open_annotate(COINS)
    mine = widget.document.layer
    stroke(widget, (50, 45))
    viewer.layers.remove("image")
    settle(widget)
    viewer.add_image(COINS[::-1], name="other")
    settle(widget)
    assert widget.document.layer is not mine
    viewer.layers.remove("other")
    viewer.add_image(COINS.copy())
    settle(widget)
    stroke(widget, (100, 120))
    assert widget.document.layer is mine and mine.data[50, 45] and mine.data[100, 120]


def test_a_removed_layer_is_saved_once_the_disk_is_back(
    viewer, open_annotate, settle, qtbot, autosave_root
):
    autosave_root.write_text("a file where the folder should be")
    widget = open_annotate(COINS)
    stroke(widget, (50, 45))
    painted = widget.document.labels.tolist()
    viewer.layers.clear()
    settle(widget)
    qtbot.waitUntil(lambda: "Autosave failed for “image annotation”" in widget.saving.status.text())
    autosave_root.unlink()
    qtbot.waitUntil(lambda: autosaved(COINS) == [painted] and not widget.saving.status.text())


def test_restore_names_what_it_offers_and_leaves_one_file(viewer, open_annotate, settle, qtbot):
    widget = open_annotate(COINS)
    for point in ((50, 45), (100, 120)):
        stroke(widget, point)
        press(widget, "N")
    for _ in range(2):
        widget.document.layer.name = "<b>mine"
        viewer.layers.clear()
        viewer.add_image(COINS)
        settle(widget)
        (_,) = widget.saving.earlier.choices
        assert widget.saving.earlier.current_choice.endswith("<b>mine")
        assert "2 objects" in widget.saving.earlier.current_choice
        widget.saving.restore()
        settle(widget)
        assert autosaved(COINS) == [widget.document.labels.tolist()]
    widget.saving.save("work.tif")
    viewer.layers.clear()
    assert autosaved(COINS) == []


def test_written_is_never_shown_ahead_of_the_store(open_annotate, settle, qtbot):
    widget = open_annotate(da.from_array(SLIDE, 100))
    region = pick(widget, settle, (60, 60), "a.zarr")
    # A large change takes napari this long between its announcement and the array.
    region.layer.events.paint.connect(lambda: time.sleep(0.6), position="last")
    widget.document.annotator.apply(annotate.Edit(np.nonzero(region.layer.data == 0), 7))
    widget.picking.status.say("")
    qtbot.waitUntil(lambda: widget.picking.status.text().startswith("Written"))
    assert (zarr.open("a.zarr/0", mode="r")[region.box] == 7).all()


def test_a_store_that_comes_back_is_written_unasked(open_annotate, settle, qtbot, tmp_path):
    widget, store = open_annotate(da.from_array(SLIDE, 100)), tmp_path / "a.zarr"
    region = pick(widget, settle, (60, 60), store)
    store.rename("away")
    stroke(widget, (30, 30))
    assert pick(widget, settle, (60, 800)) is region
    (tmp_path / "away").rename(store)
    qtbot.waitUntil(lambda: widget.picking.status.text().startswith("Written"), timeout=30_000)
    assert_array_equal(zarr.open(store / "0", mode="r")[region.box], region.layer.data)


@pytest.mark.parametrize("name", ["A", "B"])
def test_a_second_slide_gets_a_store_of_its_own(
    viewer, open_annotate, settle, monkeypatch, tmp_path, name
):
    def slide(tissue):
        pixels = np.full((200, 3000), 255, np.uint8)
        pixels[:120, :150] = tissue
        return [pixels, pixels[::2, ::2]]

    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    widget, stores = open_annotate(), []
    for called, tissue in (("A", COINS), (name, COINS[::-1]), ("again", COINS)):
        viewer.layers.clear()
        viewer.add_image(slide(tissue), name=called)
        settle(widget)
        region = pick(widget, settle, (60, 60), image=called)
        assert region.layer.data.any() == (called == "again")
        stroke(widget, (30, 30))
        stores.append(region.writer.volume.path)
    assert stores[0] == stores[2] != stores[1]


def test_a_region_s_lost_work_is_restored_where_it_was_under_a_new_number(
    viewer, open_annotate, settle
):
    widget = open_annotate(da.from_array(SLIDE, 100))
    region = pick(widget, settle, (60, 60), "a.zarr")
    work = widget.document.annotation.work
    crashed = annotate.Autosaver(work.image)  # What a window leaves that never reached the store.
    crashed.update(annotate.Work(np.eye(*work.labels.shape, dtype=np.uint32), image=work.image))
    crashed.flush()
    crashed.close()
    other = pick(widget, settle, (60, 800))
    stroke(widget, (30, 30))
    assert other.layer.data.max() == 1
    widget.saving.restore()
    settle(widget)
    assert widget.session.region.box == region.box and widget.session.flush_regions()
    stored = zarr.open("a.zarr/0", mode="r")
    assert_array_equal(stored[region.box], 2 * np.eye(*work.labels.shape))
    assert_array_equal(stored[other.box], other.layer.data)


def test_saved_work_opens_as_labels_and_any_labels_open_as_work(viewer, open_annotate, settle):
    widget = open_annotate(COINS, scale=(4, 5), units="nm")
    widget.labels.kind.value = "classes"
    widget.document.set_classes("classes", {1: io.LabelClass("no colour")})
    stroke(widget, (50, 45))
    widget.saving.save("work.tif")
    (layer,) = viewer.open("work.tif", plugin="napari-adaptels")
    assert_array_equal(layer.data, widget.document.labels)
    assert (tuple(layer.scale), layer.units) == ((4, 5), widget.document.layer.units)
    assert layer.features["name"].tolist() == ["no colour"]
    settle(widget)
    tifffile.imwrite("cellpose.tif", (COINS > 120).astype(np.uint8)[None])
    assert widget.saving.open("cellpose.tif")
    assert_array_equal(widget.document.labels, COINS > 120)
    settle(widget)
    tifffile.imwrite("small.tif", COINS[1:])
    assert not widget.saving.open("small.tif") and "(119, 150)" in widget.saving.message.text()


def test_each_export_says_what_it_writes(viewer, open_annotate, settle, qtbot):
    widget = open_annotate(COINS)
    stroke(widget, (50, 45))
    for panel, title, labels in (
        (widget.exports, "“image annotation”", widget.document.labels),
        (superpixels_of(widget).files, "the superpixels", na.adaptels(COINS)),
    ):
        for write, name in ((panel.export_labels, "a.tif"), (panel.export_table, "a.csv")):
            write(name)
            qtbot.waitUntil(lambda panel=panel: not panel.jobs.busy)
            assert panel.message.text() == f"Saved {title} as {name}."
        assert_array_equal(io.read_labels("a.tif").data, labels)
        assert pd.read_csv("a.csv")["num_pixels"].sum() == np.count_nonzero(labels)


def test_no_route_saves_over_an_open_image(viewer, open_annotate):
    tifffile.imwrite("a.tif", COINS)
    tifffile.imwrite("b.tif", COINS[::-1])
    with layer_source(path="b.tif", reader_plugin="another"):
        viewer.add_image(COINS[::-1])
    viewer.open("a.tif", plugin="napari-adaptels")
    widget = open_annotate()
    look_at(viewer, widget.document.layer, (50, 45))
    for name in ("a.tif", "b.tif"):
        before = tifffile.imread(name)
        with pytest.raises(ValueError, match="the image itself"):
            widget.exports.export_labels(name)
        with pytest.raises(ValueError, match="the image itself"):
            save_selected(viewer, widget.document.layer, name)
        widget.saving.save(name)
        assert_array_equal(tifffile.imread(name), before)


def test_going_back_to_an_annotation_goes_back_to_its_image(viewer, open_annotate, settle):
    widget = open_annotate(COINS, "A")
    first = widget.document.layer
    stroke(widget, (50, 45))
    second = viewer.add_image(COINS[::-1], name="B")
    settle(widget)
    widget.switch.click()
    settle(widget)
    second.visible = False
    settle(widget)
    assert widget.switch.isVisible()
    widget.layer.value = first
    settle(widget)
    assert widget.document.layer is first and widget.session.image is viewer.layers["A"]
    assert widget.document.annotation.work.image["name"] == "A"


def test_no_region_is_opened_of_an_image_that_another_covers(viewer, open_annotate, settle):
    widget = open_annotate(da.from_array(SLIDE, 100))
    region = pick(widget, settle, (60, 60), "a.zarr")
    viewer.add_image(da.from_array(SLIDE[::-1], 100), name="next")
    assert pick(widget, settle, (60, 800)) is region
    assert "“next” covers" in widget.picking.message.text()


def test_paint_on_the_whole_moves_into_the_store_which_is_found_again(
    viewer, open_annotate, settle
):
    widget = open_annotate(da.from_array(SLIDE, 100))
    widget.document.layer.paint((100, 700), 3)
    painted = widget.document.labels.copy()
    region = pick(widget, settle, (60, 60), "a.zarr")
    assert_array_equal(zarr.open("a.zarr/0", mode="r"), painted)
    assert region.layer.selected_label == 4 and "image annotation" not in viewer.layers
    viewer.layers.clear()
    viewer.add_image(da.from_array(SLIDE, 100))
    settle(widget)
    assert widget.document is None and "Annotate this region" in widget.message.text()


def test_no_export_replaces_a_saved_annotation():
    annotate.save_work("work.tif", annotate.Work(np.eye(120, 150, dtype=int)))
    for write in (io.write_labels, io.write_overlay):
        with pytest.raises(ValueError, match="saved annotation"):
            write("work.tif", na.adaptels(COINS), io.Image(COINS, "YX"))
    assert_array_equal(annotate.load_work("work.tif").labels, np.eye(120, 150))
