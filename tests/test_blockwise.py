"""Lazy images, segmented block by block, against the same in memory."""

import json

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr
from naive import assert_valid
from numpy.testing import assert_array_equal
from scipy import ndimage

import napari_adaptels as na
from napari_adaptels._blockwise import job, pyramid
from napari_adaptels._grid import tiles
from napari_adaptels._image import probe, reader
from napari_adaptels._methods import coarsening
from napari_adaptels._util import memory

METHODS = pytest.mark.parametrize("method", [na.adaptels, na.snic])


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """Tiles, blocks and scans so small that a test image has dozens."""
    monkeypatch.setattr(
        coarsening, "usual_side", lambda lattice, _: 14 if lattice.ndim == 3 else 30
    )
    monkeypatch.setattr(tiles, "BLOCK_PIXELS", 2**13)
    monkeypatch.setattr(reader, "_SCAN_PIXELS", 2**16)
    monkeypatch.setattr(probe, "WHOLE_PIXELS", 2**16)
    monkeypatch.setattr(probe, "_BOX_PIXELS", 2**10)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "labels.zarr"


class Stop(Exception):
    pass


def stop_at(limit):
    def progress(fraction):
        if fraction > limit:
            raise Stop

    return progress


def assert_as_in_memory(method, image, out, *arguments, chunks=64, **keywords):
    expected = method(image, *arguments, **keywords)
    if "mask" in keywords:
        keywords["mask"] = da.from_array(keywords["mask"], 90)
    labels = method(da.from_array(image, chunks), *arguments, out=out, **keywords)
    assert labels.dtype == np.uint32
    assert_array_equal(labels[...], expected)
    return expected


@METHODS
@pytest.mark.parametrize("shape", [(500, 610), (90, 100, 130)])
def test_the_labels_are_those_in_memory(method, shape, blobs, rng, out):
    assert_valid(assert_as_in_memory(method, blobs(*shape) + rng.normal(0, 3, shape), out))


@METHODS
@pytest.mark.parametrize(
    ("shape", "keywords"),
    [
        ((301, 403), {"coarsen": 0}),
        ((301, 403), {"coarsen": 1}),
        ((501, 603), {"coarsen": 2}),
        ((91, 101, 99), {"coarsen": 1}),
        ((21, 201, 203), {"coarsen": 2, "spacing": (3, 1, 1)}),
    ],
)
def test_so_they_are_at_each_level_with_a_mask_and_spots(method, shape, keywords, blobs, rng, out):
    image = blobs(*shape) + rng.normal(0, 3, shape) + 300 * (rng.random(shape) < 1e-4)
    mask = ndimage.gaussian_filter(rng.normal(size=shape), 4) > -0.02
    expected = assert_as_in_memory(method, image, out, mask=mask, **keywords)
    assert_array_equal(expected > 0, mask)


@pytest.mark.parametrize(
    "keywords",
    [
        {"threshold": 12},
        {"threshold": 200, "energy": "region"},
        {"threshold": 15, "spacing": (3, 1, 1), "sigma": 2, "connectivity": 3},
        {"threshold": 15, "model": "poisson"},
        {"threshold": 20, "per_slice": True},
    ],
)
def test_settings_apply_in_blocks(keywords, blobs, out):
    assert_as_in_memory(na.adaptels, blobs(24, 110, 120).astype(np.uint8), out, **keywords)


@METHODS
@pytest.mark.parametrize("share", [0.7, 0.1, 0])
def test_masks_and_missing_values(method, share, blobs, out):
    image, field = blobs(400, 420), blobs(400, 420)
    image[100:130, 50:300] = np.nan
    assert_as_in_memory(method, image, out, mask=field < np.quantile(field, share))


@pytest.mark.parametrize(
    ("shape", "keywords"),
    [
        ((300, 310, 4), {}),
        ((3, 300, 310), {"channel_axis": 0, "channel_weights": (1, 0, 2)}),
        ((2, 3, 20, 2, 40, 50), {"channel_axis": 3}),
        ((7, 5, 30, 40), {"per_slice": True}),
        ((300, 1, 310), {}),
        ((1, 1), {}),
    ],
)
def test_channels_frames_and_thin_axes(shape, keywords, rng, out):
    image = ndimage.uniform_filter(rng.integers(0, 4000, shape, np.uint16), 5)
    assert_as_in_memory(na.adaptels, image, out, 15, **keywords)


def test_flat_shapes_join_across_blocks_and_spots_set_the_scale(out):
    image = np.zeros((600, 600), np.uint16)
    image[np.arange(20, 590, 40), np.arange(580, 10, -40)] = np.arange(500, 515)
    assert assert_as_in_memory(na.adaptels, image, out).max() == 16


@pytest.mark.parametrize("chunks", [(1, 200, 210), (20, 7, 210), (20, 200, 210)])
def test_chunks_change_nothing(chunks, blobs, tmp_path, out):
    image = blobs(20, 200, 210).astype(">f4")
    stored = zarr.create_array(tmp_path / "image.zarr", data=image, chunks=chunks)
    assert_array_equal(na.adaptels(stored, 20, out=out)[...], na.adaptels(image, 20))


def test_what_needs_memory_is_stored_too(blobs, tmp_path):
    image = blobs(200, 200)
    assert assert_as_in_memory(na.adaptels, image, tmp_path / "a", n_segments=90).max() == 90
    assert assert_as_in_memory(na.snic, image, tmp_path / "b", seeds=[(5, 5), (90, 90)]).max() == 2


def test_the_store_is_ome_zarr_labels_with_a_pyramid(blobs, out):
    labels = na.adaptels(blobs(6, 300, 530), 30, spacing=(2, 0.5, 0.5), out=out)[...]
    image = na.io.read_image(out)
    assert (image.axes, image.spacing) == ("ZYX", (2, 0.5, 0.5))
    assert_array_equal(image.data, labels)
    assert_array_equal(image.coarser[0], labels[:, ::2, ::2])
    assert_array_equal(image.coarser[1], labels[:, ::4, ::4])
    notes = json.loads((out / ".zattrs").read_text())
    assert "image-label" in notes
    assert notes["napari-adaptels"]["n_segments"] == labels.max()
    assert sorted(path.name for path in out.iterdir()) == [".zattrs", ".zgroup", "0", "1", "2"]


def test_labels_widen_to_64_bits(blobs, out, monkeypatch):
    monkeypatch.setattr(pyramid, "_HIGHEST_IN_32_BITS", 10)
    image = blobs(300, 300)
    labels = na.adaptels(image, 20, out=out)
    assert labels.dtype == zarr.open(out)["1"].dtype == np.uint64
    assert_array_equal(labels[...], na.adaptels(image, 20))


def test_a_stopped_run_resumes_and_is_not_taken_for_finished(blobs, out, monkeypatch):
    image, grown, grow = blobs(300, 330), [], job.grow_block
    monkeypatch.setattr(job, "grow_block", lambda *task: (grown.append(task[-1]), grow(*task)))
    for limit in (0.03, 0.3, 0.7, 0.83, 0.875, 0.9, 0.99):
        with pytest.raises(Stop):
            na.adaptels(image, 20, out=out, progress=stop_at(limit))
        for path in (out, out / "0"):
            with pytest.raises(FileNotFoundError):
                zarr.open(path, mode="r")
    fractions = []
    labels = na.adaptels(image, 20, out=out, progress=fractions.append)
    assert_array_equal(labels[...], na.adaptels(image, 20))
    assert len(grown) == len(set(grown)) > 8
    assert (np.diff(fractions) > -1e-9).all()
    assert fractions[-1] == pytest.approx(1)


def test_repeated_tasks_do_no_harm(blobs, out, monkeypatch):
    """After each stage, every task so far runs once more, the latest first."""
    ran, run = [], job.Runner.map

    def run_and_repeat(runner, function, items):
        results = run(runner, function, items)
        ran.extend((function, item) for item in items)
        for earlier, item in reversed(ran):
            earlier(item)
        return results

    monkeypatch.setattr(job.Runner, "map", run_and_repeat)
    assert_as_in_memory(na.adaptels, blobs(150, 280), out, 20, sigma=0, value_range=(0, 100))


def test_another_job_does_not_resume_or_replace(blobs, out):
    image = blobs(200, 200)
    with pytest.raises(Stop):
        na.adaptels(image, 20, out=out, progress=stop_at(0.4))
    with pytest.raises(FileExistsError, match="another job"):
        na.adaptels(image, 21, out=out)
    changed = image.copy()
    changed[77, 3] += 1
    with pytest.raises(FileExistsError, match="other pixels"):
        na.adaptels(changed, 20, out=out)
    labels = na.adaptels(image, 20, out=out)[...]
    with pytest.raises(FileExistsError, match="finished labels"):
        na.adaptels(image, 21, out=out)
    assert_array_equal(zarr.open(out)["0"][...], labels)


def test_other_data_is_never_touched(blobs, tmp_path):
    image = zarr.create_array(tmp_path / "image.zarr", data=blobs(50, 50))
    (tmp_path / "notes.txt").write_text("mine")
    before = sorted(tmp_path.rglob("*"))
    for taken in ("image.zarr", "notes.txt", ""):
        with pytest.raises(FileExistsError):
            na.snic(image, out=tmp_path / taken)
    assert sorted(tmp_path.rglob("*")) == before


def test_out_may_be_a_store_or_a_group_but_no_array(blobs, tmp_path):
    image = blobs(100, 100)
    for store in (zarr.storage.MemoryStore(), zarr.open_group(tmp_path / "group")):
        assert_as_in_memory(na.snic, image, store)
    with pytest.raises(TypeError, match="out must be a path"):
        na.snic(image, out=np.zeros((100, 100), np.uint32))


@pytest.mark.parametrize("lazy", [True, False])
def test_what_would_not_fit_is_refused_with_the_way_that_works(lazy, out):
    shape = (9000, 9000, 9000)
    huge = (
        da.zeros(shape, dtype=np.uint8, chunks=900) if lazy else np.broadcast_to(np.uint8(0), shape)
    )
    for function in (na.adaptels, na.snic, na.adaptel_tree):
        with pytest.raises(MemoryError, match=r"GB.*out="):
            function(huge)
    with pytest.raises(MemoryError, match="give threshold"):
        na.adaptels(huge, n_segments=1000, out=out)
    with pytest.raises(MemoryError, match="leave out seeds"):
        na.snic(huge, seeds=[(0, 0, 0)], out=out)
    assert not out.exists()


def test_a_lazy_image_is_loaded_if_it_fits_and_else_only_sampled(blobs, monkeypatch):
    image = blobs(400, 400)
    lazy, threshold = da.from_array(image, 100), na.suggest_threshold(image)
    assert_array_equal(na.adaptels(lazy), na.adaptels(image, threshold))
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "available_memory", lambda: 10**6)
    assert na.suggest_threshold(lazy) == threshold


@pytest.mark.parametrize("offset", [0, 2**63])
def test_the_region_table_streams(blobs, offset, monkeypatch):
    image = np.stack([blobs(20, 50, 60), blobs(20, 50, 60)])
    labels = na.snic(image[0], 40).astype(np.uint64)
    labels[labels > 30] += np.uint64(offset)
    expected = na.region_table(labels, image, channel_axis=0, spacing=(2, 1, 1))
    monkeypatch.setattr("napari_adaptels._util.lazy._READ_PIXELS", 2000)
    monkeypatch.setattr("napari_adaptels._util.lazy._MOST_READ_PIXELS", 8000)
    monkeypatch.setattr(zarr.Array, "__array__", None)
    lazy = zarr.create_array({}, data=labels, chunks=(8, 16, 16))
    planes = da.from_array(image, (1, 1, 50, 60))
    table = na.region_table(lazy, planes, channel_axis=0, spacing=(2, 1, 1))
    pd.testing.assert_frame_equal(table, expected)


def test_a_missing_store_is_not_read_as_zeros(blobs, tmp_path, out):
    image = zarr.create_array(tmp_path / "image.zarr", data=blobs(50, 50))
    (tmp_path / "image.zarr").rename(tmp_path / "moved.zarr")
    with pytest.raises(FileNotFoundError, match="is not there"):
        na.adaptels(image, out=out)


@METHODS
@pytest.mark.parametrize("shape", [(300, 330), (30, 70, 80)])
def test_fill_hot_pixels_and_crumbs(method, shape, blobs, rng, out):
    image = rng.normal(5000 + blobs(*shape) ** 3 / 100, 20).astype(np.uint16)
    image[..., 40:52], image[rng.random(shape) < 0.01] = 0, 65535
    labels = assert_as_in_memory(method, image, out)
    assert_as_in_memory(na.snic, image, out.with_name("counted.zarr"), 90)
    assert not np.isin(labels[image == 0], labels[image % 65535 > 0]).any()
