import shlex

import nibabel
import numpy as np
import pandas as pd
import pytest
import tifffile
from napari.components import ViewerModel
from napari.layers import Layer
from napari.plugins.io import save_layers
from napari.utils import DirectLabelColormap
from qtpy.QtWidgets import QApplication, QFileDialog

from napari_adaptels import io
from napari_adaptels._cli import main
from napari_adaptels._napari.files.reader import read
from napari_adaptels._settings import Settings

PLUGIN = "napari-adaptels"


@pytest.fixture(autouse=True)
def _in_a_folder(plugin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def stack(blobs, tmp_path):
    path = tmp_path / "it's $(a) stack.tif"
    notes = {"axes": "ZCYX", "spacing": 2, "unit": "um"}
    data = blobs(6, 3, 40, 50).astype(np.float32)
    tifffile.imwrite(path, data, imagej=True, resolution=(2, 2), metadata=notes)
    return path


@pytest.fixture
def done(qtbot):
    def wait(widget):
        qtbot.waitUntil(lambda: not widget.files.jobs.busy, timeout=60_000)
        return widget.files.message.text()

    return wait


def test_real_files_open_calibrated(shared_data):
    for path in (shared_data / "formats").iterdir():
        # A segmentation holds no image layer.
        if not path.name.endswith((".zip", ".geojson", ".mp4", ".seg.nrrd")):
            scene = 0 if io.list_scenes(path) else None
            image = io.read_image(path, scene=scene)
            if scene is None:
                layers = ViewerModel().open(path, plugin=PLUGIN)
            else:
                layers = [Layer.create(*layer_data) for layer_data in read(path, scene)]
            images = [layer for layer in layers if layer._type_string == "image"]
            channel_count = dict(zip(image.axes, image.data.shape, strict=True)).get("C", 1)
            has_channel_slider = channel_count > 6
            assert len(images) == (1 if has_channel_slider else channel_count)
            assert images[0].rgb == ("S" in image.axes)
            assert images[0].ndim == len(image.label_axes) + has_channel_slider
            if image.spacing:
                assert tuple(images[0].scale[-len(image.spacing) :]) == image.spacing
            for labels in layers[len(images) :]:
                gaps = np.abs(labels.extent.world - images[0].extent.world) / images[0].scale
                assert gaps.max() < 2  # Pyramids round their sizes down.
            assert (len(layers) > len(images)) == (path.suffix == ".zarr")


def test_nifti_keeps_its_orientation_through_napari(viewer, rng):
    affine = np.array([[-2, 0, 0, 30], [0, 3, 0, -8], [0, 0, 4, 5], [0, 0, 0, 1.0]])
    nibabel.Nifti1Image(rng.random((5, 6, 7)), affine).to_filename("a.nii")
    (image,) = viewer.open("a.nii", plugin=PLUGIN)
    assert np.allclose(image.data_to_world((3, 2, 1))[::-1], (affine @ (1, 2, 3, 1))[:3])
    layer = viewer.add_labels(image.data > 0.5, scale=image.scale, affine=image.affine)
    layer.save("b.nii.gz", plugin=PLUGIN)
    np.testing.assert_array_equal(nibabel.load("b.nii.gz").affine, affine)


def test_the_save_dialog_s_writers(viewer, stack, open_superpixels, settle):
    image = viewer.open(stack, plugin=PLUGIN)[-1]
    widget = open_superpixels()
    widget.tolerance.value, widget.polygons.value = 0, True
    settle(widget)
    layer, like = widget.display.labels_layer, io.read_image(stack)
    for name in ("a.tif", "a.geojson", "a.zip", "a.csv"):
        assert layer.save(name, plugin=PLUGIN) == [name]
    assert (io.read_image("a.tif").spacing, io.read_image("a.tif").unit) == ((2, 0.5, 0.5), "µm")
    for name in ("a.geojson", "a.zip"):
        np.testing.assert_array_equal(io.read_annotation(name, like)[0], layer.data)
    assert pd.read_csv("a.csv")["area"].sum() == layer.data.size / 2
    save_layers("b.csv", [image, layer], plugin=PLUGIN)
    assert {f"intensity_mean-{index}" for index in range(3)} <= set(pd.read_csv("b.csv"))
    viewer.layers[f"{image.name} polygons"].save("b.geojson", plugin=PLUGIN)
    z = viewer.dims.current_step[0]
    np.testing.assert_array_equal(io.read_annotation("b.geojson", like)[0][z], layer.data[z])


def test_shapes_keep_their_holes():
    outer, hole = [(0, 0), (0, 6), (6, 6), (6, 0)], [(2, 2), (4, 2), (4, 4), (2, 4)]
    ring = np.array([*outer, outer[0], *hole, hole[0], outer[0]]) - 0.5
    ViewerModel().add_shapes([ring], shape_type="polygon").save("a.zip", plugin=PLUGIN)
    expected = np.pad(np.zeros((2, 2)), 2, constant_values=1)
    np.testing.assert_array_equal(io.read_annotation("a.zip", (6, 6))[0], expected)


def _same_everywhere(viewer, widget):
    labels = np.asarray(widget.result.labels)
    assert labels.max() > 3
    widget.files.buttons["Python"].click()
    scope = {"viewer": viewer}
    exec(QApplication.clipboard().text(), scope)
    np.testing.assert_array_equal(scope["labels"], labels)
    widget.files.buttons["Command"].click()
    words = shlex.split(QApplication.clipboard().text())
    assert main([*words[1:], "--overwrite"]) == 0
    np.testing.assert_array_equal(tifffile.imread(words[4]), labels)


def test_widget_function_and_command_agree_on_channels(viewer, stack, open_superpixels, settle):
    layers = viewer.open(stack, plugin=PLUGIN)
    widget = open_superpixels()
    _same_everywhere(viewer, widget)
    widget.options.more_channels.value = [layers[0]]
    for settings in (
        Settings(threshold=31.7, channel_weights=(1, 0.5), per_slice=True),
        Settings("snic", segment_size=333, value_range=(-1e-5, 90)),
        Settings("tree", n_segments=12, sigma=1),
    ):
        widget.apply(settings)
        settle(widget)
        _same_everywhere(viewer, widget)
    widget.options.first_axis.value, widget.options.time_weight.value = "Time", 3
    settle(widget)
    _same_everywhere(viewer, widget)


def test_widget_function_and_command_agree_on_colour(viewer, photograph, open_superpixels, settle):
    tifffile.imwrite("a.tif", photograph[:80, :90])
    (layer,) = viewer.open("a.tif", plugin=PLUGIN)
    widget = open_superpixels()
    _same_everywhere(viewer, widget)
    layer.scale = (3, 1)
    settle(widget)
    _same_everywhere(viewer, widget)


def test_the_panel_saves_and_exports(viewer, stack, open_superpixels, settle, done, monkeypatch):
    viewer.open(stack, plugin=PLUGIN)
    widget = open_superpixels()
    widget.threshold.value = 33
    settle(widget)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda _, __, proposed, f: (proposed, f))
    for text in ("Save…", "Labels…", "Polygons…", "Table…", "Overlay…"):
        control = widget.files.buttons.get(text) or widget.files.exports[text]
        assert control.toolTip()
        control.click() if text == "Save…" else control.trigger()
        assert done(widget).startswith("Saved")
    saved = io.read_image(next(stack.parent.glob("*.labels.tif")))
    np.testing.assert_array_equal(saved.data, widget.result.labels)
    assert (saved.spacing, saved.unit) == ((2, 0.5, 0.5), "µm")
    widget.threshold.value = 80
    widget.files.load_settings(next(stack.parent.glob("*.toml")))
    assert widget.settings == Settings(threshold=33)
    settle(widget)
    with pytest.raises(ValueError, match="the image itself"):
        widget.files.export_labels(stack)
    widget.files.export_labels("a.png")
    assert "one plane" in done(widget)


@pytest.mark.parametrize("name", ["a.geojson", "a.zip"])
def test_an_annotation_goes_out_and_comes_back(name, viewer, stack, open_annotate, settle, rng):
    viewer.open(stack, plugin=PLUGIN)
    widget = open_annotate()
    drawn = viewer.add_labels(
        rng.choice([0, 2, 5], (6, 4, 5)).repeat(10, 1).repeat(10, 2),
        features={"index": [2, 5], "name": ["<b>x</b>", "Stroma"]},
        colormap=DirectLabelColormap(color_dict={None: "grey", 2: "#ff8000", 5: "#0010ff"}),
    )
    settle(widget)
    widget.layer.value = drawn
    widget.exports.export_polygons(name)
    settle(widget)
    for _ in range(2):
        widget.exports.import_outlines(name)
        settle(widget)
        assert widget.exports.message.text() == "Imported 2 labels."
    first, second = viewer.layers[-2:]
    assert drawn in viewer.layers and drawn is not first and widget.document.layer is second
    np.testing.assert_array_equal(first.data, drawn.data)
    assert first.features["name"].tolist() == ["<b>x</b>", "Stroma"]
    assert np.allclose(first.get_color(2), drawn.get_color(2))
    assert tuple(first.scale) == (2, 0.5, 0.5)
