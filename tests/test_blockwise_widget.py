"""Segment everything, in a real window."""

import threading

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from qtpy.QtWidgets import QFileDialog

import napari_adaptels as na
from napari_adaptels._blockwise import job


@pytest.fixture
def finish(qtbot, monkeypatch, tmp_path):
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    return lambda panel: qtbot.waitUntil(lambda: not panel.jobs.busy, timeout=60_000)


def test_a_pyramid_is_segmented_whole_and_shown_lazily(
    viewer, open_superpixels, finish, blobs, tmp_path
):
    image = blobs(6, 300, 320)
    levels = [da.from_array(image, 100), da.from_array(image[:, ::2, ::2], 100)]
    viewer.add_image(levels, name="a/b", scale=(3, 1, 1), translate=(0, 5, 7), units="um")
    widget = open_superpixels()
    threshold = widget.threshold.value
    for _ in range(2):
        widget.everything.button.click()
        finish(widget.everything)
    assert widget.everything.message.text().startswith("Saved a_b.superpixels-2.zarr: ")
    layer = viewer.layers["a/b superpixels"]
    assert layer.multiscale
    assert isinstance(layer.data[0], da.Array)
    assert_array_equal(layer.data[0], na.adaptels(image, threshold, spacing=(3, 1, 1)))
    assert_array_equal([layer.scale, layer.translate], [(3, 1, 1), (0, 5, 7)])
    stored = na.io.read_image(tmp_path / "a_b.superpixels.zarr")
    assert (stored.spacing, stored.unit) == ((3, 1, 1), "µm")


def test_cancelling_and_resuming(viewer, open_superpixels, finish, blobs, tmp_path, monkeypatch):
    images = [blobs(200, 200), blobs(200, 200)]
    layers = [viewer.add_image(da.from_array(image), name="image") for image in images]
    widget = open_superpixels()
    widget.options.more_channels.value = layers[:1]
    widget.threshold.value = 30
    started, go_on, calls, grow = threading.Event(), threading.Event(), [], job.grow_block

    def held(*task):
        calls.append(task)
        started.set()
        go_on.wait(60)
        grow(*task)

    monkeypatch.setattr(job, "grow_block", held)
    panel = widget.everything
    panel.button.click()
    assert started.wait(60)
    assert panel.stop.isVisible()
    panel.stop.click()
    go_on.set()
    finish(panel)
    assert "resume" in panel.message.text()
    assert not any("superpixels" in layer.name and layer.data.ndim == 2 for layer in viewer.layers)

    widget.threshold.value = 31
    panel.start(next(tmp_path.glob("*.zarr")))
    finish(panel)
    assert "threshold=30" in panel.message.text()
    widget.threshold.value = 30
    panel.button.click()
    finish(panel)
    expected = na.adaptels(np.stack(images[::-1]), 30, channel_axis=0)
    assert_array_equal(viewer.layers[f"{layers[1].name} superpixels"].data, expected)
    assert len(calls) == len(list(tmp_path.glob("*.zarr"))) == 1


def test_it_is_offered_only_for_lazy_images(viewer, open_superpixels, blobs):
    viewer.add_image(blobs(50, 50))
    assert not open_superpixels().everything.isVisible()
