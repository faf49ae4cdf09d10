"""The same job on separate worker processes."""

import os
import signal

import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal
from shapes import crowd, five_of

import napari_adaptels as na
from napari_adaptels._cli import main
from napari_adaptels._grid import tiles

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def image(blobs, monkeypatch):
    monkeypatch.setattr(tiles, "BLOCK_PIXELS", 1)
    return blobs(1800, 1800).astype(np.uint8)


def test_a_killed_worker_changes_nothing(client, image, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # The workers stay where they are.
    stored = zarr.create_array("image.zarr", data=image, chunks=(500, 500))
    before = set(client.run(os.getpid).values())
    killed = []

    def kill_one(fraction):
        if fraction > 0.12 and not killed:
            killed.append(min(before))
            os.kill(killed[0], signal.SIGTERM if os.name == "nt" else signal.SIGKILL)

    with distributed.get_task_stream(client) as stream:
        labels = na.adaptels(stored, out="labels.zarr", progress=kill_one)
    assert killed
    assert len(stream.data) > 5 * 9  # Nine blocks in each of five stages ran on the workers.
    assert_array_equal(labels[...], na.adaptels(image))
    client.wait_for_workers(2, timeout=60)


def test_an_array_that_lives_on_the_workers(client, image, tmp_path):
    image = image[:900]
    labels = na.snic(da.from_array(image, 400).persist(), out=tmp_path / "labels.zarr")
    assert_array_equal(labels[...], na.snic(image))


def test_a_store_that_workers_cannot_reach_is_refused(client):
    with pytest.raises(ValueError, match="no worker can write"):
        na.snic(np.zeros((9, 9)), out=zarr.storage.MemoryStore())


def test_the_command_runs_on_a_scheduler(client, blobs, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    image = blobs(300, 300).astype(np.uint8)
    tifffile.imwrite("image.tif", image)
    line = ["segment", "image.tif", "--scheduler", client.scheduler.address, "-o"]
    with distributed.get_task_stream(client) as stream:
        assert main([*line, "labels.zarr"]) == 0
    assert len(stream.data) > 5
    assert_array_equal(na.io.read_labels("labels.zarr").data, na.adaptels(image))
    assert main([*line, "labels.tif"]) == 1
    assert "as .zarr" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["instances", "classes"])
def test_a_model_gives_the_same_labels_on_workers(client, kind, tmp_path):
    picture, truth = crowd((420, 380), 5)
    model = na.annotate.learn(picture, five_of(truth), kind=kind)
    stored = zarr.create_array(tmp_path / "image.zarr", data=picture, chunks=(200, 200))
    assert_array_equal(
        model.predict(stored, out=tmp_path / "labels.zarr")[...], model.predict(picture)
    )
