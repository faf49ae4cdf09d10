"""Awkward images and layers in the Superpixels widget."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import napari_adaptels as na
from napari_adaptels._methods.table import METHODS
from napari_adaptels._napari.superpixels.display import STYLES
from napari_adaptels._settings import Settings
from napari_adaptels._util import memory

NOISE = np.random.default_rng(0).random((2, 5, 20, 30))
PLANE = NOISE[0, 0]
AWKWARD = {
    "constant": (np.full((20, 30), 7), {}),
    "holes": (np.where(PLANE < 0.1, np.nan, np.where(PLANE > 0.95, np.inf, PLANE)), {}),
    "only NaN": (PLANE * np.nan, {"contrast_limits": (0, 1)}),
    "boolean": (PLANE > 0.5, {}),
    "1×N": (PLANE[:1], {}),
    "1×1": (PLANE[:1, :1], {}),
    "1×H×W": (NOISE[0, :1], {}),
    "flipped": (NOISE[0], {"scale": (-2, 1, -1), "translate": (3, 4, 5)}),
    "series": (NOISE, {}),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_every_method_and_style(viewer, open_superpixels, settle, name):
    pixels, keywords = AWKWARD[name]
    image = viewer.add_image(pixels, name="image", **keywords)
    widget = open_superpixels()
    widget.polygons.value, widget.tolerance.value = True, 0
    common = {"spacing": abs(image.scale)}
    functions = {
        "adaptels": lambda: na.adaptels(pixels, **common),
        "snic": lambda: na.snic(pixels, **common),
        "tree": lambda: na.adaptel_tree(pixels, **common).cut(),
    }
    for method, widget.style_choice.value in zip(METHODS, STYLES[::-1], strict=True):
        widget.method.value = METHODS[method].title
        settle(widget)
        labels, polygons = viewer.layers["image superpixels"], viewer.layers["image polygons"]
        assert "Not segmented" not in widget.status.text() and not widget.polygon_note.text()
        assert_array_equal(labels.data, functions[method]())
        assert_allclose(labels.extent.world, image.extent.world)
        assert len(labels.features) == labels.data.max()
        plane = labels.data[widget.host.view.across(pixels.shape, step=1).box]
        assert set(polygons.features["label"]) == set(plane.flat) - {0}
    overlay = viewer.layers["image overlay"]
    drawn, whole = (layer._extent_world_augmented[:, -2:] for layer in (overlay, image))
    assert not plane.any() or np.allclose(drawn, whole)
    assert overlay.as_layer_data_tuple()[2] == "image"


@pytest.mark.filterwarnings("ignore")
def test_a_complex_image_is_refused(viewer, open_superpixels, settle):
    image = viewer.add_image(PLANE, contrast_limits=(0, 1))
    widget = open_superpixels()
    image.visible = False
    image.data = PLANE * 1j
    settle(widget)
    assert "complex" in widget.message.text()


def test_very_many_segments(viewer, open_superpixels, settle, rng):
    viewer.add_image(rng.random((660, 660)), name="image")
    widget = open_superpixels()
    widget.polygons.value, widget.style_choice.value = True, "Filled labels"
    widget.tolerance.value = 0

    widget.apply(Settings("snic", segment_size=4))
    settle(widget)
    layer = viewer.layers["image superpixels"]
    assert layer.data.max() > 100_000 and layer.data.min() == 1
    assert (layer.colormap.map(layer.data)[..., 3] > 0).all()
    assert "Zoom in" in widget.polygon_note.text()
    viewer.scene.camera.zoom *= 20
    settle(widget)
    seen = set(layer.data[widget.host.view.box].flat)
    polygons = viewer.layers["image polygons"]
    assert set(polygons.features["label"]) == seen
    centres = np.rint([ring.mean(axis=0) for ring in polygons.data]).astype(int)
    assert (layer.data[tuple(centres.T)] == polygons.features["label"]).mean() > 0.9
    viewer.dims.ndisplay = 3
    settle(widget)
    assert not viewer.layers["image polygons"].visible


@pytest.mark.parametrize("visible", [True, False])
def test_undo_and_redo_on_the_mask(viewer, open_superpixels, settle, qtbot, visible):
    mask = viewer.add_labels(np.ones(PLANE.shape, np.uint8), visible=visible)
    viewer.add_image(PLANE, name="image")
    widget = open_superpixels()
    widget.options.mask.value = mask
    for edit in (lambda: mask.paint((5, 5), 0), mask.undo, mask.redo):
        edit()
        qtbot.waitUntil(lambda: widget.busy)
        settle(widget)
        assert_array_equal(widget.result.labels, na.adaptels(PLANE, mask=mask.data))


def test_too_large_a_volume_is_pointed_to_what_works(viewer, open_superpixels, monkeypatch):
    monkeypatch.setattr(memory, "fits", lambda needed: False)
    viewer.add_image(NOISE[0])
    widget = open_superpixels()
    assert widget.everything.button.isVisible()
    assert "memory" in widget.message.text() and "out=" not in widget.message.text()


def test_a_removed_image_is_never_paired_with_the_next(viewer, open_superpixels, settle):
    viewer.add_image(PLANE)
    stack = viewer.add_image(NOISE[0])
    widget = open_superpixels()
    viewer.layers.remove(stack)
    assert widget.session.subject.shape == widget.session.image.data.shape
    widget.options.time_weight.value = 2
    settle(widget)
    assert widget.display.image is widget.image.value
    assert_array_equal(widget.result.labels, na.adaptels(PLANE))


@pytest.mark.parametrize("ndisplay", [2, 3])
def test_closing_leaves_no_polygons_of_an_older_result(viewer, open_superpixels, settle, ndisplay):
    viewer.add_image(NOISE[0], name="image")
    widget = open_superpixels()
    widget.polygons.value = True
    settle(widget)
    viewer.dims.ndisplay = ndisplay  # In 3D, they do not follow T.
    widget.threshold.value = 30
    settle(widget)
    viewer.window.remove_dock_widget(widget)
    assert ("image polygons" in viewer.layers) == (ndisplay == 2)


def test_renamed_layers_stay_chosen(viewer, open_superpixels):
    mask = viewer.add_labels(np.ones(PLANE.shape, np.uint8))
    _, channel, image = (viewer.add_image(plane) for plane in NOISE[0, :3])
    widget = open_superpixels()
    options = widget.options
    options.mask.value, options.more_channels.value = mask, [channel]
    for layer in (image, channel, mask):
        layer.name += " renamed"
        assert [options.image.value, *options.more_channels.value, options.mask.value] == [
            image,
            channel,
            mask,
        ]
        assert widget.session.choice.layers == (image, channel, mask)
