"""Streaming from the command line."""

from pathlib import Path

import mrcfile
import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal

import napari_adaptels as na
from napari_adaptels._blockwise import job
from napari_adaptels._cli import batch, main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: (main(["segment", *line.split()]), capsys.readouterr().err)


@pytest.fixture
def image(run, blobs):
    image = blobs(6, 80, 300).astype(np.uint16)
    zarr.create_array("image.zarr", data=image, dimension_names=tuple("zyx"))
    return image


@pytest.mark.parametrize("name", ["image.zarr", "image.tif", "image.mrc"])
def test_large_inputs_stream_with_their_table(run, image, name, monkeypatch):
    tifffile.imwrite("image.tif", image, metadata={"axes": "ZYX"})
    mrcfile.write("image.mrc", image)
    monkeypatch.setattr(batch, "_STREAMED_PIXELS", 1000)
    monkeypatch.setattr(na.io.Image, "loaded", None)
    monkeypatch.setattr(zarr.Array, "__array__", None)
    status, said = run(f"{name} -o labels.zarr --table t.csv --spacing 2 1 1 --unit um")
    expected = na.adaptels(image, spacing=(2, 1, 1))
    assert (status, said) == (0, f"labels.zarr: {expected.max():,} segments.\n")
    labels = na.io.read_image("labels.zarr")
    assert_array_equal(labels.data, expected)
    assert (labels.spacing, labels.unit, len(labels.coarser)) == ((2, 1, 1), "µm", 1)
    table = na.region_table(expected, image, spacing=(2, 1, 1))
    pd.testing.assert_frame_equal(pd.read_csv("t.csv").drop(columns="unit"), table)


def test_a_stopped_command_resumes_and_keeps_the_old_result_until_then(run, image, monkeypatch):
    assert run("image.zarr -o labels.zarr --threshold 20 --overlay o.png")[0] == 0
    with monkeypatch.context() as patch:
        patch.setattr(job, "paint_block", None)
        assert run("image.zarr -o labels.zarr --threshold 30 --overwrite")[0] == 1
    assert_array_equal(na.io.read_labels("labels.zarr").data, na.adaptels(image, 20))
    monkeypatch.setattr(job, "grow_block", None)
    assert run("image.zarr -o labels.zarr --threshold 30 --overwrite")[0] == 0
    assert_array_equal(na.io.read_labels("labels.zarr").data, na.adaptels(image, 30))
    assert not Path("labels.zarr.unfinished").exists()


def test_a_batch_with_a_lazy_mask_adds_a_table_without_segmenting_again(run, image, monkeypatch):
    zarr.create_array("mask.zarr", data=image > 40, dimension_names=tuple("zyx"))
    line = "image.zarr -o results/ --format zarr --mask mask.zarr"
    assert run(line)[0] == 0
    expected = na.adaptels(image, mask=image > 40)
    assert_array_equal(na.io.read_labels("results/image.labels.zarr").data, expected)
    monkeypatch.setattr(job, "Census", None)
    assert run(f"{line} --table t.csv")[0] == 0
    assert len(pd.read_csv("results/image.t.csv")) == expected.max()


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ("-o labels.tif", "-o labels.zarr"),
        ("-o labels.zarr --method tree", "--method adaptels"),
        ("-o labels.zarr --n-segments 9", "--threshold"),
        ("-o labels.zarr --overlay o.png", "Leave it out"),
    ],
)
def test_what_would_not_fit_is_refused_at_once(run, options, cure):
    zarr.create_array("huge.zarr", shape=(9000,) * 3, dtype="u1", dimension_names=tuple("zyx"))
    status, said = run(f"huge.zarr {options}")
    assert status == 1
    assert "GB of memory" in said
    assert cure in said
    assert [path.name for path in Path().iterdir()] == ["huge.zarr"]
