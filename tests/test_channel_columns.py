"""Tables have every channel of the image, by name, whichever are segmented."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from napari.plugins.io import save_layers
from numpy.testing import assert_array_equal

import napari_adaptels as na

PLUGIN = "napari-adaptels"
NAMES = ["DAPI", "GFP", "β-tubulin"]
MEAN_COLUMNS = [f"intensity_mean-{name}" for name in NAMES]


@pytest.fixture
def pixels(blobs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pixels = blobs(3, 40, 50).astype(np.float32)
    tifffile.imwrite("a.ome.tif", pixels, metadata={"axes": "CYX", "Channel": {"Name": NAMES}})
    return pixels


def assert_channel_means(path, labels, pixels):
    table = pd.read_csv(path)
    expected = [pixels[:, labels == label].mean(axis=1) for label in table["label"]]
    assert list(table.filter(like="intensity_mean")) == MEAN_COLUMNS
    np.testing.assert_allclose(table[MEAN_COLUMNS], expected, rtol=1e-5)


def test_command_measures_channels_of_zero_weight(run, pixels):
    assert run("segment a.ome.tif -o b.tif --table --polygons --channel-weights 0 1 0")[0] == 0
    assert_channel_means("b.table.csv", tifffile.imread("b.tif"), pixels)
    assert Path("b.table.csv").read_text("utf-8").startswith("\ufeff")  # For Excel.
    feature = json.loads(Path("b.polygons.geojson").read_bytes())["features"][0]
    assert feature["properties"]["measurements"].keys() >= set(MEAN_COLUMNS)


@pytest.mark.parametrize(
    ("names", "suffixes"),
    [
        (["GFP", "GFP", "GFP-1"], ["GFP-0", "GFP-1-1", "GFP-1-2"]),
        (["2", "", "0"], ["2", "1", "0"]),
    ],
)
def test_channel_columns_are_unique(names, suffixes):
    table = na.region_table([[1]], [[[5, 6, 7]]], channel_names=names)
    assert [table[f"intensity_mean-{suffix}"][0] for suffix in suffixes] == [5, 6, 7]


def test_region_table_rejects_wrong_name_count():
    with pytest.raises(ValueError, match="expected a sequence of 3 names"):
        na.region_table([[1]], [[[5, 6, 7]]], channel_names=["DAPI"])


def test_widget_exports_all_channels_and_exact_outlines(
    viewer, pixels, open_superpixels, settle, qtbot
):
    layers = viewer.open("a.ome.tif", plugin=PLUGIN)
    widget = open_superpixels()

    def export_file(export, path):
        export(path)
        qtbot.waitUntil(lambda: not widget.files.jobs.busy, timeout=60_000)
        return np.asarray(widget.files.export().labels)

    session = widget.host.session
    session.choose(type(session.choice)(layers[1]))
    settle(widget)
    labels = export_file(widget.files.export_table, "widget.csv")
    assert_channel_means("widget.csv", labels, pixels)
    export_file(widget.files.export_polygons, "widget.zip")
    assert_array_equal(na.io.read_annotation("widget.zip", labels.shape)[0], labels)
    save_layers("dialog.csv", [layers[1], viewer.add_labels(labels)], plugin=PLUGIN)
    assert_channel_means("dialog.csv", labels, pixels)

    widget.resolution.work_at(level=1)
    settle(widget)
    labels = export_file(widget.files.export_table, "coarse.csv")
    assert_channel_means("coarse.csv", labels, na.io.read_image("a.ome.tif", level=1).data)
