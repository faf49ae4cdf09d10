"""Nothing that the user has is replaced or mistaken for something else. Without a window."""

import gzip
import io as streams
import logging
import struct
import threading
import time
import tracemalloc
from dataclasses import replace

import dask.array as da
import nibabel
import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal

from napari_adaptels import annotate, io
from napari_adaptels._cli import main
from napari_adaptels._session.jobs import NewestFirst
from napari_adaptels._util.workers import Workers
from napari_adaptels.annotate import Work, describe_image, saver
from napari_adaptels.annotate.earlier import joining, tidy_autosaves
from napari_adaptels.annotate.work import load_any_labels
from napari_adaptels.io.ngff import write_label_metadata

PIXELS = np.arange(600, dtype=np.uint16).reshape(20, 30)
KNOWN = describe_image(PIXELS, "cells")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", ["array", "image", "others' labels", "annotation", "added to"])
def test_only_a_store_of_our_labels_is_replaced(tmp_path, kind):
    if kind == "array":
        zarr.create_array("a.zarr", data=PIXELS)
    elif kind == "annotation":
        annotate.VolumeAnnotation("a.zarr", PIXELS.shape, KNOWN, write_label_metadata).close()
    else:
        io.write_labels("a.zarr", PIXELS)
        group = zarr.open_group("a.zarr")
        if kind == "added to":
            group.create_array("measurements", data=PIXELS)
        else:
            notes = {"multiscales": [group.attrs["multiscales"][0] | {"name": "theirs"}]}
            group.attrs.put(
                notes | ({} if kind == "image" else {"image-label": {"version": "0.4"}})
            )
    tifffile.imwrite("b.tif", PIXELS)
    before = contents(tmp_path)
    with pytest.raises(OSError, match="other data"):
        io.write_labels("a.zarr", PIXELS + 1)
    assert main(["segment", "b.tif", "-o", "a.zarr", "--overwrite"]) == 1
    assert contents(tmp_path) == before


@pytest.mark.parametrize("write", [io.write_labels, io.write_overlay])
def test_the_image_itself_is_never_replaced(tmp_path, write):
    (tmp_path / "slices").mkdir()
    for name in ("a.tif", "slices/1.tif", "slices/2.tif"):
        tifffile.imwrite(name, PIXELS)
    before = contents(tmp_path)
    for source, target in (("a.tif", tmp_path / "a.tif"), ("slices", "slices/2.tif")):
        image = io.read_image(source)
        with pytest.raises(ValueError, match="the image itself"):
            write(target, np.ones(image.data.shape, int), image)
    assert contents(tmp_path) == before


def test_labels_may_be_mended_in_place():
    io.write_labels("a.tif", PIXELS)
    labels = io.read_labels("a.tif")
    io.write_labels("a.tif", labels.data + 1, labels)
    assert_array_equal(io.read_labels("a.tif").data, PIXELS + 1)


@pytest.mark.parametrize(
    ("dtype", "value", "other"),
    [("u1", 9, 8), ("f8", 0.1, 0.1 + 1e-12), ("i8", 2**60, 2**60 + 1), ("f4", np.nan, 0)],
)
def test_any_pixel_tells_images_apart(rng, dtype, value, other):
    image = np.full((7, 40, 1200), value, dtype)
    prints = [describe_image(image)["fingerprint"]]
    for place in [(0, 0, 0), (1, 39, 1199), *rng.integers(image.shape, size=(3, 3))]:
        changed = image.copy()
        changed[tuple(place)] = other
        prints.append(describe_image(changed)["fingerprint"])
    assert len(set(prints)) == len(prints)


def test_huge_images_differ_by_their_tissue_or_their_path():
    def slide(tissue):
        row = np.full(40_000, 255, np.uint8)
        row[2000:4000] = tissue
        return np.broadcast_to(row, (40_000, 40_000))

    same = [
        describe_image(a, path="a.tif")
        for a in (slide(1), da.from_array(slide(1), 4000, name=False))
    ]
    others = [describe_image(slide(2), path="a.tif"), describe_image(slide(1), path="b.tif")]
    assert len({each["fingerprint"] for each in same}) == 1
    assert len({each["fingerprint"] for each in (*same, *others)}) == 3
    with annotate.VolumeAnnotation("a.zarr", (40_000,) * 2, same[0], write_label_metadata) as store:
        store.remember()
    assert [bool(annotate.VolumeAnnotation.find(each)) for each in (same[1], *others)] == [1, 0, 0]
    annotate.VolumeAnnotation("a.zarr", (40_000,) * 2, others[1], None).close()  # It was moved.


def test_saved_work_is_a_calibrated_imagej_stack():
    labels = np.stack([PIXELS] * 3).astype(np.int64)
    placement = io.Placement.of("ZYX", (40, 4, 5), "nm", origin=(80, 0, -10))
    classes = {1: annotate.LabelClass("no colour")}
    annotate.save_work("a.tif", Work(labels, classes, kind="classes", placement=placement))
    with tifffile.TiffFile("a.tif") as file:
        notes, page = file.imagej_metadata, file.pages.first
        assert (notes["slices"], notes["spacing"], notes["unit"]) == (3, 0.04, "um")
        assert (page.resolution, page.dtype, notes["xorigin"]) == ((200, 250), np.uint16, 2)
    work = annotate.load_work("a.tif")
    assert_array_equal(work.labels, labels, strict=True)
    assert work.classes == classes and work.placement.lies_like(placement)


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.nii.gz", "a.mrc", "a.zarr", "float.tif"])
def test_any_label_image_opens_as_work(name):
    io.write_labels(name, PIXELS)
    tifffile.imwrite("float.tif", PIXELS.astype(">f4"))
    labels = load_any_labels(name).labels
    assert_array_equal(labels, PIXELS)
    assert labels.flags.writeable and labels.dtype.isnative


def test_a_failed_flush_is_tried_again_unasked(autosave_root, monkeypatch):
    monkeypatch.setattr(saver, "_FIRST_RETRY", 0.01)
    autosave_root.write_text("a file where the folder should be")
    keeper = annotate.Autosaver(KNOWN, delay=60)
    keeper.update(Work(PIXELS))
    keeper.flush()
    assert keeper.error is not None
    autosave_root.unlink()
    deadline = time.monotonic() + 30
    while keeper.is_pending and time.monotonic() < deadline:
        time.sleep(0.005)
    assert keeper.error is None and annotate.autosaves(KNOWN) == [keeper.path]


def autosaved(labels, is_open=False, **more):
    keeper = annotate.Autosaver(KNOWN)
    keeper.update(Work(np.array([labels]), image=KNOWN, **more))
    keeper.flush()
    time.sleep(0.01)  # File times are coarse.
    if not is_open:
        keeper.close()
    return keeper


@pytest.mark.parametrize(
    ("later", "is_contained"),
    [
        ([1, 1, 2, 3], True),
        ([7, 7, 1, 0], True),
        ([1, 0, 2, 3], False),
        ([1, 1, 1, 0], False),
        ([1, 3, 2, 0], False),
    ],
)
def test_automatic_saves_go_only_when_a_later_one_holds_them(later, is_contained):
    old, new = autosaved([1, 1, 2, 0], name="first"), autosaved(later, name="second")
    offered = [(each.name, each.count) for each in tidy_autosaves(KNOWN)]
    assert offered == [("second", len(set(later) - {0})), *[("first", 2)] * (not is_contained)]
    assert new.path.exists() and old.path.exists() != is_contained


def test_what_is_still_written_or_has_other_names_stays():
    def named(name):
        return {"kind": "classes", "classes": {1: annotate.LabelClass(name)}}

    keepers = [
        autosaved([1, 0], is_open=True),
        autosaved([1, 0], **named("a")),
        autosaved([1, 1], **named("b")),
    ]
    tidy_autosaves(KNOWN)
    assert all(keeper.path.exists() for keeper in keepers)


def test_restored_objects_never_take_a_number_that_is_in_use():
    work = Work(
        np.array([[2, 4, 4, 5, 6, 8, 0]]), {5: annotate.LabelClass("five")}, {}, {"highest": 3}
    )
    labels = np.array([[0, 4, 0, 0, 0, 0, 6]])
    edit, names = joining(work, labels, taken=5)
    labels[edit.indices] = edit.values
    assert labels.tolist() == [[2, 4, 4, 9, 10, 8, 6]] and list(names) == [9]
    edit, _ = joining(replace(work, kind="classes"), np.zeros_like(labels), taken=5)
    assert edit.values.tolist() == [2, 4, 4, 5, 6, 8]


def claiming(name, rng):
    """A small file whose header claims 1.5 GB."""
    if name.endswith("gz"):
        noise = rng.integers(255, size=(200, 200, 50) if "large" in name else (8, 8, 8), dtype="u1")
        content = bytearray(nibabel.Nifti1Image(noise, np.eye(4)).to_bytes())
        content[42:48] = struct.pack("<3h", 1000, 1000, 1500)
        return gzip.compress(content, 1)
    file = streams.BytesIO()
    PIL.Image.new("RGB", (8, 8)).save(file, "JPEG")
    content = bytearray(file.getvalue())
    at = content.index(b"\xff\xc0") + 5
    content[at : at + 4] = struct.pack(">2H", 20_000, 25_000)
    return content


@pytest.mark.parametrize("name", ["a.nii.gz", "a.jpg"])
def test_a_claim_is_refused_before_memory_is_taken(tmp_path, rng, name, monkeypatch):
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 10**8)  # Other libraries lift it.
    (tmp_path / name).write_bytes(claiming(name, rng))
    with pytest.raises(ValueError, match="claims more than it holds"):
        io.read_image(name)


def test_a_file_that_could_hold_its_claim_is_read_only_as_far_as_it_goes(tmp_path, rng):
    (tmp_path / "large.nii.gz").write_bytes(claiming("large.nii.gz", rng))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"large\.nii\.gz") as refusal:
            io.read_image("large.nii.gz")
        # NumPy's own array is only reserved. What Python allocates is also filled.
        filled = tracemalloc.take_snapshot().filter_traces([tracemalloc.DomainFilter(True, 0)])
    finally:
        tracemalloc.stop()
    assert refusal.value and sum(trace.size for trace in filled.traces) < 10**8


def test_an_error_on_a_helper_thread_stops_the_rest():
    failed, done = threading.Event(), []

    def work(item):
        if threading.current_thread() is not threading.main_thread():
            failed.set()
            raise ZeroDivisionError
        failed.wait(30)
        done.append(time.sleep(0.002))

    with pytest.raises(ZeroDivisionError):
        Workers(2).map(work, range(1000))
    assert len(done) < 500


def test_a_background_error_is_logged_with_its_traceback(caplog):
    def broken(job):
        raise KeyError("lost")

    runner = NewestFirst(lambda job, result: None)
    runner.submit(broken)
    runner.join(30)
    (record,) = caplog.records
    assert record.levelno == logging.ERROR and "in broken" in caplog.text
