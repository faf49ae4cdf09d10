"""The Superpixels widget in a real window."""

import threading
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from naive import assert_valid
from napari.utils import progress
from numpy.testing import assert_allclose, assert_array_equal
from shapely import Polygon

import napari_adaptels as na
from napari_adaptels._methods.table import METHODS
from napari_adaptels._napari.superpixels import shapes
from napari_adaptels._napari.superpixels.widget import SuperpixelsWidget
from napari_adaptels._session import subject
from napari_adaptels._settings import Settings


def labels_of(viewer, name="image"):
    return np.asarray(viewer.layers[f"{name} superpixels"].data)


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("adaptels")]


@pytest.fixture
def volume(rng):
    """Too large to follow live."""
    return (
        rng.integers(200, size=(6, 60, 60), dtype=np.uint8).repeat(4, 0).repeat(4, 1).repeat(4, 2)
    )


def test_each_method_follows_its_controls_in_place(viewer, open_superpixels, settle, photograph):
    viewer.add_image(photograph, name="image")
    widget = open_superpixels()
    layer = viewer.layers["image superpixels"]
    assert widget.threshold.value == na.suggest_threshold(photograph)
    assert_array_equal(layer.data, na.adaptels(photograph))
    for threshold in (20, 300, 40):
        widget.threshold.value = threshold
    settle(widget)
    assert_array_equal(layer.data, na.adaptels(photograph, 40))
    assert widget.status.text() == f"{layer.data.max():,} segments"
    assert_array_equal(layer.features["num_pixels"], np.bincount(layer.data.ravel())[1:])

    widget.method.value = "Adaptel tree"
    settle(widget)
    assert_array_equal(layer.data, na.adaptel_tree(photograph).cut(40))
    widget.method.value = "SNIC"
    widget.form.segment_size.value, widget.form.compactness.value = 256, 30
    settle(widget)
    assert_array_equal(layer.data, na.snic(photograph, 300, compactness=30))
    assert viewer.layers.selection.active.name == "image"


def test_the_manifest_gives_the_widget_and_samples(viewer, open_superpixels):
    for sample in ("histology", "astronaut", "coins", "nuclei"):
        viewer.layers.clear()
        viewer.open_sample("napari-adaptels", sample)
    widget = open_superpixels()
    truth = viewer.layers["synthetic nuclei truth"].data
    assert na.metrics.achievable_iou(labels_of(viewer, "synthetic nuclei"), truth) > 0.7
    viewer.window.remove_dock_widget(widget)


def test_features_are_prepared_once(viewer, open_superpixels, settle, photograph, monkeypatch):
    calls, prepare = [], subject.load_features
    monkeypatch.setattr(subject, "load_features", lambda *given: calls.append(1) or prepare(*given))
    viewer.add_image(photograph)
    widget = open_superpixels()
    for widget.method.value in ("SNIC", "Adaptel tree", "Adaptels"):
        widget.threshold.slider.setValue(widget.threshold.slider.value() + 9)
        settle(widget)
    assert len(calls) == 1


def test_layers_lie_on_a_moved_image(viewer, open_superpixels, settle, blobs):
    stack = blobs(5, 60, 3)  # Its last axis is no colour, whatever its length.
    image = viewer.add_image(
        stack, name="image", rgb=False, scale=(4, 2, 2), translate=(8, 6, 7), rotate=30, units="um"
    )
    widget = open_superpixels()
    widget.polygons.value, widget.tolerance.value, widget.threshold.value = True, 0, 30
    image.translate = (8, 1, 2)
    settle(widget)
    assert_array_equal(
        labels_of(viewer), na.adaptels(stack, 30, channel_axis=None, spacing=(4, 2, 2))
    )
    for name in ("superpixels", "polygons"):
        layer = viewer.layers[f"image {name}"]
        assert_allclose(layer.data_to_world((1, 2, 3)), image.data_to_world((1, 2, 3)))
        assert layer.units == image.units
    z = widget.host.view.box[0].start
    overlay = viewer.layers["image overlay"]
    ends = overlay.data_to_world((0, -0.5, -0.5)), image.data_to_world((z, -0.5, -0.5))
    assert_allclose(*ends)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0)])
def test_boundaries_and_polygons_follow_the_plane(viewer, open_superpixels, settle, blobs, order):
    viewer.add_image(blobs(20, 30, 40), name="image")
    widget = open_superpixels()
    widget.polygons.value, widget.tolerance.value = True, 0
    settle(widget)
    viewer.dims.order = order
    viewer.reset_view()
    viewer.dims.set_point(order[0], 7)
    settle(widget)
    plane = labels_of(viewer).take(7, order[0])
    drawn = viewer.layers["image overlay"].data.squeeze()[..., 3] > 0
    zoom = np.divide(drawn.shape, plane.shape)
    assert_allclose(zoom, viewer.scene.camera.zoom, rtol=0.01)  # So a line is a screen pixel wide.
    places = (
        (2 * np.arange(n) + 1) * m // (2 * n) for n, m in zip(drawn.shape, plane.shape, strict=True)
    )
    fine = plane[np.ix_(*places)]
    edges = np.zeros(fine.shape, bool)
    edges[:-1] |= fine[1:] != fine[:-1]
    edges[:, :-1] |= fine[:, 1:] != fine[:, :-1]
    assert_array_equal(drawn, edges)

    polygons = viewer.layers["image polygons"]
    rings = [np.delete(ring, order[0], axis=1) for ring in polygons.data]
    areas = np.bincount(polygons.features["label"], [Polygon(ring).area for ring in rings])
    assert_allclose(areas, np.bincount(plane.ravel()))
    assert np.concatenate(rings).min() == -0.5
    point = np.insert([4.0, 5.0], order[0], 7)
    assert polygons.get_value(point)[0] is not None


def test_all_slices_and_turning_to_3d(viewer, open_superpixels, settle, blobs):
    viewer.add_image(blobs(6, 40, 40), name="image")
    widget = open_superpixels()
    widget.polygons.value = True
    widget.all_slices.native.click()
    settle(widget)
    polygons = viewer.layers["image polygons"]
    assert {ring[0, 0] for ring in polygons.data} == set(range(6))
    for viewer.dims.ndisplay in (3, 2):
        settle(widget)
        assert polygons.visible == (viewer.dims.ndisplay == 2)


def test_too_many_polygons_are_limited_to_the_view(
    viewer, open_superpixels, settle, blobs, monkeypatch
):
    monkeypatch.setattr(shapes, "MOST_LIVE_SHAPES", 50)
    viewer.add_image(blobs(300, 300), name="image")
    widget = open_superpixels()
    widget.polygons.value = True
    settle(widget)
    assert "Zoom in" in widget.polygon_note.text()
    viewer.scene.camera.zoom *= 10
    settle(widget)
    assert 0 < viewer.layers["image polygons"].nshapes <= 50


def test_a_preview_comes_first_and_never_enters_the_layer(viewer, open_superpixels, settle, volume):
    viewer.add_image(volume, name="image")
    widget = open_superpixels()
    layer, seen = viewer.layers["image superpixels"], []
    before = layer.data
    widget.session.result_changed.connect(
        lambda: seen.append((widget.status.text(), layer.data is before))
    )
    widget.threshold.value = 33
    settle(widget)
    assert [("Preview" in text, unchanged) for text, unchanged in seen] == [
        (True, True),
        (False, False),
    ]
    assert_array_equal(layer.data, na.adaptels(volume, 33))


def test_long_work_has_a_bar_that_cancels(
    viewer, open_superpixels, settle, qtbot, photograph, monkeypatch
):
    viewer.add_image(photograph, name="image")
    widget = open_superpixels()
    before = labels_of(viewer)

    def endless(features, settings, workers):
        while not threading.Event().wait(0.01):
            workers.report(0.5)

    monkeypatch.setitem(METHODS, "tree", replace(METHODS["tree"], build=endless))
    widget.method.value = "Adaptel tree"
    qtbot.waitUntil(lambda: len(progress._all_instances) == 1)
    next(iter(progress._all_instances)).cancel()
    settle(widget)
    assert "Cancelled" in widget.status.text()
    assert labels_of(viewer) is before
    assert not progress._all_instances


def test_bad_input_gets_a_message_and_keeps_the_result(
    viewer, open_superpixels, settle, photograph
):
    mask = viewer.add_labels(np.ones((5, 5), np.uint8))
    viewer.add_image(photograph, name="image")
    widget = open_superpixels()
    before = labels_of(viewer)
    for control, bad, good, word in (
        (widget.threshold, -1, 40, "threshold"),
        (widget.form.connectivity, 3, 0, "connectivity"),
        (widget.options.mask, mask, "", "mask"),
    ):
        control.value = bad
        settle(widget)
        assert word in widget.message.text()
        assert labels_of(viewer) is before
        control.value = good
        settle(widget)
        assert not widget.message.text()
        before = labels_of(viewer)


def test_masks_channels_and_time(viewer, open_superpixels, settle, blobs):
    first, second = blobs(2, 8, 40, 50)
    mask = viewer.add_labels((first > 30).astype(np.uint8))
    other = viewer.add_image(second)
    viewer.add_image(first, name="image", axis_labels=("t", "y", "x"))
    widget = open_superpixels()
    assert widget.options.first_axis.value == "Time"
    widget.options.time_weight.value = 3
    widget.options.mask.value, widget.options.more_channels.value = mask, [other]
    widget.apply(Settings(threshold=25, channel_weights=(1, 0.5)))
    mask.paint((0, 5, 5), 0)
    settle(widget)
    both = np.stack([first, second])
    common = {"spacing": (3, 1, 1), "mask": mask.data, "channel_weights": (1, 0.5)}
    assert_array_equal(labels_of(viewer), na.adaptels(both, 25, channel_axis=0, **common))

    widget.options.mask.value, widget.options.more_channels.value = "", []
    widget.options.first_axis.value = "Channels"
    widget.apply(Settings(threshold=25))
    settle(widget)
    assert_array_equal(labels_of(viewer), na.adaptels(first, 25, channel_axis=0))


def test_mean_colours(viewer, open_superpixels, settle, photograph):
    viewer.add_image(photograph, name="image")
    widget = open_superpixels()
    widget.style_choice.value = "Mean colours"
    settle(widget)
    inside = labels_of(viewer) == 9
    shown = viewer.layers["image overlay"].data[inside]
    assert abs(shown[:, :3] - photograph[inside].mean(axis=0)).max() <= 1


def test_painting_and_edited_polygons_are_kept(viewer, open_superpixels, settle, photograph):
    viewer.add_image(photograph, name="image")
    widget = open_superpixels()
    widget.polygons.value = True
    settle(widget)
    painted, edited = viewer.layers["image superpixels"], viewer.layers["image polygons"]
    painted.paint((20, 20), 9999)
    edited.add_rectangles([[(0, 0), (9, 9)]])
    count = edited.nshapes
    widget.threshold.value = 30
    settle(widget)
    assert (painted.name, painted.data[20, 20]) == ("image superpixels (painted)", 9999)
    assert (edited.name, edited.nshapes) == ("image polygons (edited)", count)
    assert_array_equal(labels_of(viewer), na.adaptels(photograph, 30))


def test_the_tree_says_where_it_ends_and_can_go_finer(viewer, open_superpixels, settle, photograph):
    viewer.add_image(photograph, name="image")
    widget = open_superpixels()
    widget.method.value, widget.threshold.value = "Adaptel tree", 4
    settle(widget)
    leaves = labels_of(viewer).max()
    assert "finest" in widget.message.text()
    widget.finer_tree.native.click()
    settle(widget)
    assert labels_of(viewer).max() > leaves
    assert not widget.message.text()


def test_layers_may_change_during_a_run(viewer, open_superpixels, settle, qtbot, volume, blobs):
    image = viewer.add_image(volume, name="image")
    widget = open_superpixels()
    widget.threshold.value = 20
    image.name = "<b>renamed</b>"
    viewer.layers.remove("image superpixels")
    image.data = volume[:9, :50, :60]
    settle(widget)
    assert_array_equal(labels_of(viewer, image.name), na.adaptels(image.data, 20))
    assert widget.image.current_choice == image.name

    flat = viewer.add_image(blobs(50, 50), name="flat")
    widget.threshold.value = 21
    viewer.layers.remove(image)
    settle(widget)
    assert_array_equal(labels_of(viewer, "flat"), na.adaptels(flat.data))

    flat.data = blobs(1200, 1200)
    viewer.window.remove_dock_widget(widget)
    qtbot.waitUntil(lambda: not our_threads())
    assert labels_of(viewer, "flat").shape == (50, 50)
    assert "flat overlay" not in viewer.layers
    open_superpixels()
    assert_valid(labels_of(viewer, "flat"))
    assert labels_of(viewer, "flat").shape == (1200, 1200)


def test_a_pyramid_is_read_only_in_view(viewer, open_superpixels, settle):
    read = []

    def tile(block_info):
        read.append(block_info[None]["chunk-location"])
        return np.random.default_rng(0).integers(99, size=(500, 500), dtype=np.uint8)

    levels = [
        da.map_blocks(tile, chunks=((500,) * n,) * 2, meta=np.empty((0, 0), np.uint8))
        for n in (200, 20, 2)
    ]
    viewer.add_image(levels, name="image", contrast_limits=(0, 99))
    widget = open_superpixels()
    assert "middle of the view" in widget.status.text()
    viewer.scene.camera.zoom = 1
    viewer.screenshot()
    settle(widget)
    assert "Preview of the view" in widget.status.text()
    overlay = viewer.layers["image overlay"]
    assert overlay.data.any()
    assert abs(overlay.extent.world.mean(axis=0) - 50_000).max() < 5
    assert len(read) < 300  # Of 40,000: the views, and the probe.
    assert "image superpixels" not in viewer.layers


def test_it_fits_a_narrow_dock(viewer, open_superpixels, blobs):
    viewer.add_image(blobs(5, 20, 20), name="long name " * 20)
    assert open_superpixels().minimumSizeHint().width() <= 350


def test_a_second_dock_takes_over_from_the_first(viewer, open_superpixels, settle, photograph):
    viewer.add_image(photograph, name="image")
    first = open_superpixels()
    first.threshold.value = 33
    settle(first)
    second = SuperpixelsWidget(viewer)
    viewer.window.add_dock_widget(second, name="Second")
    settle(second)
    assert first.closed
    assert second.threshold.value == 33
    assert_array_equal(labels_of(viewer), na.adaptels(photograph, 33))


def test_hiding_the_labels_hides_their_boundaries(viewer, open_superpixels, settle, photograph):
    viewer.add_image(photograph, name="image")
    widget = open_superpixels()
    for visible in (False, True):
        viewer.layers["image superpixels"].visible = visible
        settle(widget)
        assert viewer.layers["image overlay"].data.any() == visible


@pytest.mark.parametrize("method", ["adaptels", "snic", "tree"])
def test_the_size_to_grow_at_is_followed_and_shown(
    viewer, open_superpixels, settle, photograph, method
):
    viewer.add_image(photograph, name="image")
    widget = open_superpixels()
    widget.apply(Settings(method, coarsen=3))  # As a file may have it, beyond the usual choices.
    settle(widget)
    assert widget.form.coarsen.value == 3
    assert_array_equal(labels_of(viewer), na.segment(photograph, Settings(method, coarsen=3)))
    widget.form.coarsen.value = 0
    settle(widget)
    assert_array_equal(labels_of(viewer), na.segment(photograph, Settings(method, coarsen=0)))
