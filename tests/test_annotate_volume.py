"""The annotation of a large volume, region by region, and what is left of it after a mishap."""

import json
import math
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

from napari_adaptels import io
from napari_adaptels.annotate import LabelClass, RegionWriter, VolumeAnnotation, Work, region_around
from napari_adaptels.io.ngff import write_label_metadata

SHAPE, IMAGE = (20, 301, 2101), {"name": "é", "fingerprint": "a"}
BOX = np.s_[10:20, 201:300, 203:310]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "né.zarr"


def opened(path, shape=SHAPE, image=IMAGE):
    return VolumeAnnotation(path, shape, image, write_label_metadata)


def contents(path):
    return {p: p.read_bytes() for p in path.rglob("*") if p.is_file()}


def save(writer):
    writer.update(writer.work)
    writer.flush()


@pytest.mark.parametrize("shape", [(10**5, 10**5), (3, 9000, 9000), (9, 999, 999, 999), (5, 7)])
def test_a_region_is_bounded_and_holds_its_centre(rng, shape):
    for centre in [np.zeros(len(shape), int), np.subtract(shape, 1), rng.integers(shape)]:
        box = region_around(centre.tolist(), shape, [1] * len(shape))
        assert all(
            0 <= b.start <= c < b.stop <= n for b, c, n in zip(box, centre, shape, strict=True)
        )
        assert min(2**23, math.prod(shape)) <= math.prod(b.stop - b.start for b in box) <= 2**24


def test_overlapping_regions_change_only_what_was_painted_at_every_level(path, rng):
    expected = np.zeros(SHAPE, np.uint32)
    with opened(path) as volume:
        writers = [RegionWriter(volume, box) for box in (BOX, np.s_[5:18, 150:271, 251:400])]
        for label, writer in enumerate(writers, 70000):
            where = rng.random(writer.work.labels.shape) < 0.3
            writer.work.labels[where] = expected[writer.box][where] = label
            save(writer)
    with opened(path) as volume:
        assert volume.highest == 70001 and len(volume.levels()) == 3
        for number, level in enumerate(volume.levels()):
            assert np.array_equal(level.compute(), expected[:, :: 2**number, :: 2**number])


def test_the_store_is_sparse_calibrated_and_found_again(path):
    shape, classes = (2000, 9000, 9000), {2: LabelClass("<b>µ</b>", "#00ff7f")}
    like = io.Image(np.broadcast_to(0, shape), "ZYX", (40, 4, 4), "nm")
    with VolumeAnnotation(path, shape, IMAGE, partial(write_label_metadata, like=like)) as volume:
        volume.write(BOX, Work(np.full((10, 99, 107), 2), classes, kind="classes"))
        volume.remember()
    with opened(VolumeAnnotation.find(IMAGE), shape) as volume:
        work = volume.read(BOX)
    assert (work.classes, work.kind) == (classes, "classes") and (work.labels == 2).all()
    assert sum(map(len, contents(path).values())) < 10**6
    read = io.read_image(path)
    assert (read.data.shape, read.spacing, read.unit) == (shape, (40, 4, 4), "nm")


@pytest.mark.parametrize("fault", ["not a volume", "version 3", "has shape", "another image"])
def test_other_stores_are_refused_and_left_untouched(path, fault):
    if fault == "not a volume":
        zarr.create_array(path, data=np.ones((4, 4)), zarr_format=2)
    else:
        shape = (4, 4) if fault == "has shape" else SHAPE
        opened(path, shape, IMAGE | {"fingerprint": "ab"[fault == "another image"]}).close()
    if fault == "version 3":
        notes = json.loads((path / ".zattrs").read_bytes())
        notes["napari-adaptels annotation"]["version"] = 3
        (path / ".zattrs").write_text(json.dumps(notes))
    before = contents(path)
    with pytest.raises(ValueError, match=fault):
        opened(path)
    assert contents(path) == before


def test_a_store_has_one_writer(path):
    with opened(path) as first, pytest.raises(ValueError, match="another window"):
        opened(path)
    with opened(path), pytest.raises(ValueError, match="closed"):
        first.write(BOX, first.read(BOX))


def test_a_stroke_that_failed_halfway_can_be_undone(path, monkeypatch):
    def fail(*_):
        raise OSError("No space left")

    with opened(path) as volume:
        writer = RegionWriter(volume, BOX)
        writer.work.labels[:] = 5
        with monkeypatch.context() as patch:
            patch.setattr(zarr.Array, "__setitem__", fail)
            save(writer)
        assert "No space" in str(writer.error)
        writer.work.labels[1:] = 0
        save(writer)
        assert writer.error is None
        assert_array_equal(volume.read(BOX).labels, writer.work.labels)


PAINTER = f"""
import sys, numpy as np
from pathlib import Path
from napari_adaptels.annotate import VolumeAnnotation, Work

volume, rename = VolumeAnnotation(sys.argv[1], {SHAPE}, {IMAGE!a}, None), Path.replace
def stall(draft, path):
    rename(draft, path)
    if path.name.isdigit():
        print(flush=True)
        input()
Path.replace = stall
volume.write({BOX}, Work(np.full((10, 99, 107), 7)))
"""


def test_a_write_that_was_killed_is_finished_on_opening(path):
    opened(path).close()
    command, pipe = [sys.executable, "-c", PAINTER, path], subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stdin=pipe) as process:
        try:
            assert process.stdout.readline()
            with pytest.raises(ValueError, match="another window"):
                opened(path)
        finally:
            process.kill()
    assert set(np.unique(zarr.open(path / "0")[BOX])) == {0, 7}
    with opened(path) as volume:
        assert (volume.read(BOX).labels == 7).all() and volume.highest == 7
