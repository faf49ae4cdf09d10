"""Slides, and files with several images, in the window."""

import shlex
from pathlib import Path

import microscopes
import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from napari.layers import Labels, Shapes
from numpy.testing import assert_allclose, assert_array_equal
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication
from test_slides import features, write_areas

import napari_adaptels as na
from napari_adaptels import io
from napari_adaptels._napari.common.internals import main_window
from napari_adaptels._napari.files.scenes import SceneList

PLUGIN = "napari-adaptels"


@pytest.fixture
def slide(viewer, plugin, tmp_path, monkeypatch):
    """It counts as large, and its coarser level as small."""
    monkeypatch.chdir(tmp_path)
    for module in ("_session.subject", "_napari.files.reader", "_napari.common.resolution"):
        monkeypatch.setattr(f"napari_adaptels.{module}.LARGE_PLANE", 10**6)
    monkeypatch.setattr("napari_adaptels._napari.files.reader._READ_AT_ONCE", 10**6)
    return viewer.open(microscopes.svs("slide.svs", microscopes.section()[0]), plugin=PLUGIN)[0]


def pick(box, text):
    box.activated.emit(box.findText(text, Qt.MatchFlag.MatchStartsWith))


def exported(widget, qtbot, export, path):
    export(path)
    qtbot.waitUntil(lambda: not widget.files.jobs.busy, timeout=60_000)
    assert "Saved" in widget.files.message.text()
    return path


def test_the_run_gives_what_the_preview_shows(viewer, slide, open_superpixels, settle, qtbot):
    viewer.scene.camera.zoom /= 4
    widget = open_superpixels()
    assert slide.multiscale and slide.data_level == 1 and not widget.result.final
    pick(widget.area.box, "Find the tissue")
    settle(widget)
    preview = widget.result
    with pytest.raises(ValueError, match="Segment everything"):
        widget.files.export()
    widget.everything.start("a.zarr")
    settle(widget.everything)
    assert_array_equal(io.read_labels("a.zarr").data, preview.labels)
    widget.files.stains.setChecked(True)
    table = pd.read_csv(exported(widget, qtbot, widget.files.export_table, "a.csv"))
    found = features(exported(widget, qtbot, widget.files.export_polygons, "a.geojson"))
    assert len(table) == len(found) == preview.count
    assert "dab_mean" in table and "dab_mean" in found[0]["properties"]["measurements"]
    widget.threshold.value = 99
    settle(widget)
    assert not widget.everything.message.text()
    with pytest.raises(ValueError, match="Segment everything"):
        widget.files.export()


def test_too_large_a_view_is_previewed_in_its_middle(slide, open_superpixels, monkeypatch):
    monkeypatch.setattr("napari_adaptels._session.view._EXACT_PIXELS", 400**2)
    widget = open_superpixels()
    assert widget.result.box[0] == slice(312, 712, 1) and widget.result.labels.size < 402**2
    assert "middle of the view" in widget.status.text()


def test_a_working_resolution(viewer, slide, open_superpixels, settle, qtbot, run):
    widget = open_superpixels()
    pick(widget.resolution.box, "2 µm")
    settle(widget)
    assert widget.image.value.name == "slide at 2 µm" and widget.result.final
    widget.resolution.box.setEditText("1,5 um")
    qtbot.keyClick(widget.resolution.box.lineEdit(), Qt.Key.Key_Return)
    settle(widget)
    assert not any("2 µm" in layer.name for layer in viewer.layers)
    assert_allclose(widget.image.value.data_to_world((0, 0)), slide.data_to_world((1, 1)))
    area = shapely.box(150, 300, 600, 600).difference(shapely.box(300, 360, 450, 450))
    widget.area.import_area(write_areas("drawn.geojson", Tumor=area))
    settle(widget)
    labels = np.asarray(widget.result.labels)
    assert np.count_nonzero(labels) == area.area / 9
    outlines = features(exported(widget, qtbot, widget.files.export_polygons, "a.geojson"))
    assert (
        shapely.union_all([shapely.geometry.shape(f["geometry"]) for f in outlines]).bounds
        == area.bounds
    )

    widget.files.copy_command()
    viewer.layers["drawn area"].save("AREA.geojson", plugin=PLUGIN)
    assert run("", *shlex.split(QApplication.clipboard().text())[1:])[0] == 0
    assert_array_equal(io.read_labels("slide.labels.tif").data, labels)

    pick(widget.resolution.box, "0.5 µm")
    settle(widget)
    assert widget.image.value is slide and not any("µm" in each.name for each in viewer.layers)
    assert np.count_nonzero(widget.result.subject.mask[...]) == area.area


def test_the_command_finds_the_same_tissue(slide, open_superpixels, settle, qtbot, run):
    widget = open_superpixels()
    widget.resolution.box.setEditText("0.1")
    qtbot.keyClick(widget.resolution.box.lineEdit(), Qt.Key.Key_Return)
    assert "too fine" in widget.resolution.message.text()
    for step in (lambda: widget.resolution.work_at(level=1), widget.area.find_tissue):
        step()
        settle(widget)
    widget.files.copy_command()
    words = shlex.split(QApplication.clipboard().text())[1:]
    assert "tissue" in words and run("", *words)[0] == 0
    assert_array_equal(io.read_labels("slide.labels.tif").data, widget.result.labels)


def test_all_channels_change_their_resolution(viewer, dock, settle, blobs, tmp_path):
    pixels = blobs(3, 600, 520).astype(np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, metadata={"axes": "CYX"})
    originals = viewer.open(tmp_path / "a.tif", plugin=PLUGIN)
    originals[0].visible = False
    widget = dock("Superpixels")
    widget.resolution.work_at(level=1)
    settle(widget)
    assert not any(layer.visible for layer in originals)
    assert [layer.visible for layer in widget.options.more_channels.choices] == [False, True]
    widget.resolution.work_at(level=0)
    settle(widget)
    assert [layer.visible for layer in originals] == [False, True, True]
    assert widget.host.images == originals


def test_a_resolution_that_is_painted_on_stays(viewer, slide, open_annotate, settle):
    widget = open_annotate()
    widget.header.resolution.work_at(level=1)
    settle(widget.header)
    settle(widget)
    painted = viewer.layers["slide at 2 µm annotation"]
    painted.paint((50, 50), 1)
    for asked in ({"level": 0}, {"resolution": 2}):
        widget.header.resolution.work_at(**asked)
        settle(widget)
    assert widget.layer.value is painted and painted.data.any()


def test_an_area_is_drawn_edited_and_removed(viewer, open_superpixels, settle, blobs):
    viewer.add_image(blobs(4, 60, 80), scale=(3, 2, 2), translate=(0, 10, 0))
    widget = open_superpixels()
    pick(widget.area.box, "Draw an area")
    settle(widget)
    shapes = viewer.layers.selection.active
    assert isinstance(shapes, Shapes) and "Draw where to work" in widget.message.text()
    shapes.add_rectangles([[9.5, 9.5], [29.5, 39.5]])
    shapes.add_ellipses([[45.3, 60.2], [10, 15]])
    settle(widget)
    covered = np.asarray(widget.result.labels) > 0
    assert covered[:, 10:30, 10:40].all() and not covered[:, :10].any()
    assert covered[0].sum() == pytest.approx(600 + np.pi * 150, abs=8)
    viewer.layers.remove(shapes)
    settle(widget)
    assert np.all(widget.result.labels) and widget.area.box.currentText() == "Everywhere"


def test_a_large_image_in_memory_waits_to_be_asked(viewer, slide, open_superpixels, settle):
    viewer.add_image(np.asarray(slide.data[0]))
    widget = open_superpixels()
    assert not widget.result.final
    widget.everything.in_memory.click()
    settle(widget)
    assert widget.result.final


def test_a_small_pyramid_is_kept_and_segmented_whole(viewer, dock, photograph, tmp_path):
    (layer,) = viewer.open(microscopes.svs(tmp_path / "a.svs", photograph), plugin=PLUGIN)
    assert layer.multiscale
    assert_array_equal(dock("Superpixels").result.labels, na.adaptels(photograph))


def test_levels_that_are_no_whole_factors(viewer, open_superpixels):
    from scipy import ndimage

    volume = np.zeros((12, 1000, 1000), np.uint8)
    volume[:, 700:, 700:] = 200
    viewer.add_image([volume, ndimage.zoom(volume, (1, 0.4, 0.4), order=0)], multiscale=True)
    viewer.scene.camera.zoom = 0.25
    result = open_superpixels().result
    assert result.box[1].step > 2
    assert_array_equal(result.pixels[..., 0], volume[result.box])


def test_scenes_are_chosen_from_a_list(viewer, plugin, rng, tmp_path):
    pixels = rng.integers(0, 255, (3, 4, 2, 9, 12), np.uint8)
    assert not viewer.open(microscopes.lif(tmp_path / "a.lif", pixels), plugin=PLUGIN)
    scenes = main_window(viewer).findChild(SceneList)
    scenes.scenes.setCurrentRow(2)
    scenes.open_chosen()
    assert [layer.name for layer in viewer.layers] == [
        f"a stack/tile 2 {c}" for c in ("Green", "Red")
    ]
    assert_array_equal(viewer.layers[1].data, pixels[2, :, 1])


@pytest.mark.parametrize("name", ["a.tif", "a.nrrd", "a.h5", "a.zarr"])
def test_narrow_labels_open_with_room_for_more(name, viewer, plugin, tmp_path):
    io.write_labels(Path(tmp_path, name), np.eye(9, dtype=int))
    (layer,) = viewer.open(tmp_path / name, plugin=PLUGIN)
    assert isinstance(layer, Labels) and layer.data.dtype == np.uint16
