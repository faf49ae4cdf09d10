"""The Tune widget in a real window."""

import threading

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from gestures import superpixels_of
from magicgui.widgets import Widget
from numpy.testing import assert_array_equal
from qtpy.QtCore import QEvent, QPoint, Qt
from qtpy.QtGui import QHelpEvent
from qtpy.QtWidgets import QApplication, QToolTip

import napari_adaptels as na
from napari_adaptels._napari.tune import widget


@pytest.fixture
def open_tune(dock):
    return lambda: dock("Tune")


@pytest.fixture
def nuclei(viewer):
    image, truth = na.samples.synthetic_nuclei((32, 96, 96))
    viewer.add_image(image, name="image", scale=(2, 1, 1))
    viewer.add_labels(truth, name="truth", scale=(2, 1, 1))
    return image, truth


def test_a_click_on_a_tile_or_a_plot_is_adopted(
    viewer, open_tune, settle, qtbot, photograph, tmp_path
):
    viewer.add_image(photograph, name="image")
    tune = open_tune()
    viewer.reset_view()
    tune.controls.sweep.native.click()
    settle(tune)
    tiles, layer = tune.sheet.tiles, viewer.layers["image superpixels"]
    assert [tile.is_current for tile in tiles] == [number == 1 for number in range(16)]
    for tile in (tiles[14], tiles[4], tiles[2]):
        qtbot.mouseClick(tile, Qt.MouseButton.LeftButton)
        settle(tune)
        assert_array_equal(layer.data, tile.trial.labels)
        assert [other for other in tiles if other.is_current] == [tile]
        assert tune.plots.marked == pytest.approx(tile.trial.column)
        assert f"{layer.data.max():,}" in tile.text()

    magnified = tile.grab().toImage()
    tune.controls.magnify.value = False
    assert tile.grab().toImage() != magnified
    QApplication.sendEvent(tile, QHelpEvent(QEvent.Type.ToolTip, QPoint(), QPoint()))
    assert (
        max(
            label.width() for label in QApplication.topLevelWidgets() if label.inherits("QTipLabel")
        )
        > 500
    )
    QToolTip.hideText()

    tune.tabs.setCurrentIndex(1)
    qtbot.wait(50)
    wanted = 1.4 * tiles[0].trial.column
    x, y = tune.plots.axes[2].get_xaxis_transform().transform((wanted, 0.5))
    where = QPoint(round(x), tune.plots.height() - round(y))
    qtbot.mouseClick(tune.plots, Qt.MouseButton.LeftButton, pos=where)
    assert superpixels_of(tune).threshold.value == pytest.approx(wanted, rel=0.03)

    dark = tune.plots.figure.get_facecolor()
    viewer.theme = "light"
    assert sum(tune.plots.figure.get_facecolor()) > sum(dark)
    for path, outcome in ((tmp_path / "no" / "a.csv", "not exist"), (tmp_path / "a.csv", "Saved")):
        tune.export(path)
        settle(tune)
        assert outcome in tune.message.text()
    assert pd.read_csv(path)["count"].tolist() == [trial.count for trial in tune.trials]
    assert tune.minimumSizeHint().width() <= 350
    assert all(c.tooltip for c in vars(tune.controls).values() if isinstance(c, Widget))


def test_a_truth_gives_scores_leaks_and_a_fit(viewer, open_tune, settle, nuclei):
    image, truth = nuclei
    tune = open_tune()
    tune.fit()
    settle(tune)
    assert "Truth" in tune.message.text()

    tune.controls.truth.value, tune.controls.leaks.value = viewer.layers["truth"], True
    settle(tune)
    assert all(trial.scores.cuse < 0.2 for trial in tune.trials)
    tune.controls.fit.native.click()
    settle(tune)
    expected = na.tuning.fit(image, truth, spacing=(2, 1, 1))
    assert superpixels_of(tune).settings == expected.settings
    leaks = na.metrics.leaks(viewer.layers["image superpixels"].data, truth)
    for z in (15, 9):
        viewer.dims.set_current_step(0, z)
        assert leaks[z].any()
        assert_array_equal(viewer.layers["image leaks"].data[0, ..., 3] > 0, leaks[z])

    viewer.layers["truth"].data_setitem(np.nonzero(truth), 0)
    settle(tune)
    assert not viewer.layers["image leaks"].data.any()
    viewer.layers["truth"].undo()
    settle(tune)
    assert_array_equal(viewer.layers["image leaks"].data[0, ..., 3] > 0, leaks[9])

    viewer.layers.remove("truth")
    settle(tune)
    assert "image leaks" not in viewer.layers
    assert tune.trials[0].scores is None


def test_the_sheet_shows_the_plane_in_view(viewer, open_tune, settle, nuclei):
    tune = open_tune()
    viewer.dims.order = (1, 2, 0)
    viewer.reset_view()
    tune.sweep()
    settle(tune)
    assert tune._plan.region.backdrop.outlined(tune.trials[0].labels, 96).shape == (96, 64, 3)

    viewer.add_labels(np.ones((3, 3, 3), int), name="<b>other</b>")
    tune.controls.truth.value = viewer.layers[-1]
    settle(tune)
    assert "shape (3, 3, 3)" in tune.message.text()
    viewer.dims.ndisplay = 3
    tune.sweep()
    settle(tune)
    assert "in 2D" in tune.message.text()


@pytest.mark.parametrize("kind", ["array", "dask", "pyramid"])
def test_only_the_view_of_a_large_image_is_swept(viewer, open_tune, settle, blobs, kind):
    image = np.tile(blobs(100, 100).astype(np.float32), (15, 15))[:-1, :-1]
    data = {"array": image, "dask": da.from_array(image), "pyramid": [image, image[::2, ::2]]}
    viewer.add_image(data[kind], name="image")
    viewer.scene.camera.zoom = 4
    tune = open_tune()
    assert len(tune.trials) == 16
    assert max(tune.trials[0].labels.shape) < 300

    viewer.reset_view()
    tune.controls.columns.value = 2
    for method in ("snic", "tree"):
        tune.controls.methods[method].value = False
    settle(tune)
    tune.sweep()
    settle(tune)
    assert len(tune.trials) == 2
    assert 500**2 < tune.trials[0].labels.size < 1_210_000


def test_tiles_come_one_by_one_and_stop_when_asked(
    viewer, open_tune, settle, qtbot, photograph, monkeypatch
):
    go_on, run_trials = threading.Event(), widget.run_trials

    def held_after_two(*arguments):
        for number, trial in enumerate(run_trials(*arguments)):
            if number == 2:
                go_on.wait(20)
            yield trial

    tune = open_tune()
    assert tune.header.offers.isVisible() and not tune.status.text()
    monkeypatch.setattr(widget, "run_trials", held_after_two)
    viewer.add_image(photograph, name="image")
    qtbot.waitUntil(lambda: len(tune.trials) == 2, timeout=60_000)
    tune.controls.stop.native.click()
    go_on.set()
    settle(tune)
    assert len(tune.trials) == 2

    tune.sweep()
    viewer.layers.remove("image")
    settle(tune)
    assert not tune.trials

    viewer.add_image(photograph)
    settle(tune)
    tune.sweep()
    viewer.window.remove_dock_widget(tune)
    qtbot.waitUntil(lambda: not any(t.name == "adaptels-job" for t in threading.enumerate()))
