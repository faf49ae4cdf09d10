"""A named channel axis counts as channels wherever it stands."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from gestures import press, save_selected, send, stroke, superpixels_of
from numpy.testing import assert_array_equal

import napari_adaptels as na
from napari_adaptels import io

SIZES = {"t": 2, "z": 9, "c": 2, "y": 40, "x": 48}


@pytest.fixture
def named(blobs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda axes: xr.DataArray(blobs(*map(SIZES.get, axes)), dims=tuple(axes))


@pytest.mark.parametrize("axes", ["cyx", "yxc", "zcyx", "tczyx"])
def test_the_functions_follow_dims(segment, named, axes):
    image = named(axes)
    expected = segment(image.values, channel_axis=axes.index("c"))
    assert_array_equal(segment(image), expected)
    assert_array_equal(segment(image.rename(c="Stain"), channel_axis="stain"), expected)


def test_names_overrule_the_shape(blobs):
    pixels = blobs(20, 30, 3)
    assert na.adaptels(xr.DataArray(pixels, dims=tuple("zyx"))).shape == pixels.shape
    assert_array_equal(na.adaptels(xr.DataArray(pixels)), na.adaptels(pixels))
    first = xr.DataArray(np.moveaxis(pixels, -1, 0), dims=("rgb", "y", "x"))
    assert_array_equal(na.adaptels(first), na.adaptels(pixels))


def test_a_table_follows_dims(named):
    image = named("cyx")
    labels = na.adaptels(image)
    expected = na.region_table(labels, image.values, channel_axis=0)
    pd.testing.assert_frame_equal(na.region_table(labels, image), expected)
    pd.testing.assert_frame_equal(na.region_table(labels, image, channel_axis="c"), expected)


def test_names_that_cannot_be_followed_are_refused(named):
    with pytest.raises(ValueError, match="its axes are c, y, x"):
        na.adaptels(named("cyx"), channel_axis="dye")
    with pytest.raises(ValueError, match="time must come before depth"):
        na.adaptels(named("ztyx"))


@pytest.mark.parametrize("axes", ["zcyx", "tczyx", "tzcyx", "tcyx"])
def test_labels_lie_on_every_channel(viewer, open_superpixels, settle, named, axes):
    pixels, at = named(axes).values, axes.index("c")
    scale = [2.0 if axis == "z" else 1.0 for axis in axes]
    image = viewer.add_image(pixels, name="x", axis_labels=tuple(axes), scale=scale)
    widget, layer = open_superpixels(), viewer.layers["x superpixels"]
    expected = na.adaptels(pixels, channel_axis=at, spacing=np.delete(scale, at))
    assert_array_equal(layer.data.squeeze(at), expected)
    assert len(layer.features) == expected.max()
    widget.polygons.value = True
    for channel in range(2):
        viewer.dims.set_current_step(at, channel)
        settle(widget)
        pixel = np.rint(image.world_to_data(viewer.dims.point)).astype(int)
        assert pixel[at] == channel and viewer.dims.nsteps[at] == 2
        assert layer.get_value(viewer.dims.point, world=True) == expected[*np.delete(pixel, at)]
        assert viewer.layers["x overlay"].thumbnail.any() and widget.host.view is not None
        assert viewer.layers["x polygons"].get_value(viewer.dims.point, world=True)[0] is not None
    save_selected(viewer, layer, "a.tif")
    assert_array_equal(io.read_labels("a.tif").data, expected)


def test_a_lazy_layer_is_previewed_and_streamed(viewer, open_superpixels, qtbot, named):
    image = named("zcyx")
    viewer.add_image(da.from_array(image.values, 16), name="x", axis_labels=image.dims)
    widget = open_superpixels()
    assert widget.result.settings.threshold == na.suggest_threshold(image)
    widget.everything.start("a.zarr")
    qtbot.waitUntil(lambda: not widget.everything.busy, timeout=60_000)
    assert_array_equal(viewer.layers["x superpixels"].data[:, 0], na.adaptels(image))


def test_the_whole_job_on_channels_inside(viewer, open_annotate, dock, settle, qtbot, named):
    image = named("zcyx")
    widget = open_annotate(image.values, axis_labels=image.dims)
    segments = na.adaptels(image)
    stroke(widget, (4, 0, 20, 20))
    assert_array_equal(widget.document.labels[:, 0], segments == segments[4, 20, 20])
    press(widget, "W")
    settle(widget)
    send(widget, "mouse_move", (4, 0, 5, 5))
    stroke(widget, (4, 0, 5, 5))
    painted = widget.document.labels[:, 0].copy()
    assert painted[4, 5, 5]
    for export, name in (("labels", "a.tif"), ("table", "a.csv"), ("polygons", "a.zip")):
        getattr(widget.exports, f"export_{export}")(name)
        settle(widget)
    assert_array_equal(io.read_labels("a.tif").data, painted)
    assert_array_equal(io.read_annotation("a.zip", painted.shape)[0], painted)
    table = na.region_table(painted, image)
    pd.testing.assert_frame_equal(pd.read_csv("a.csv")[table.columns], table)
    widget.saving.save("work.tif")
    for reopen, name in (
        (widget.saving.open, "work.tif"),
        (widget.exports.import_outlines, "a.zip"),
    ):
        before = widget.document.layer
        reopen(name)
        settle(widget)
        assert widget.document.layer is not before
        assert_array_equal(widget.document.labels[:, 0], painted)
    superpixels_of(widget).files.export_overlay("o.tif")
    assert dock("Tune").trials
    widget.document.layer.selected_label = 1
    widget.surfaces.show_surface()
    settle(widget)
    assert np.ptp(viewer.layers["image surface 1"].data[0], axis=0)[[0, 2, 3]].all()
