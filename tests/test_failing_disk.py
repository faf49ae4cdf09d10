"""Each file operation of each writer fails in turn, and an old or a new result is still whole."""

import errno
import os
import shutil
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

import napari_adaptels as na
from napari_adaptels import annotate, io
from napari_adaptels._cli import main
from napari_adaptels.io.ngff import write_label_metadata

IMAGE = np.random.default_rng(0).integers(99, size=(8, 9), dtype=np.uint8).repeat(3, 0).repeat(3, 1)
KNOWN = annotate.describe_image(IMAGE)
THRESHOLDS = (20, 60)  # For the old result, and the new.
_WRITING = os.O_WRONLY | os.O_RDWR


class Disk:
    """Fails the n-th change of a file in the working folder, and if it dies, all later ones."""

    def __init__(self):
        self.left = None
        sys.addaudithook(self._audit)  # It cannot be removed, so there is one for all tests.

    def arm(self, number, error, dies):
        self.left, self.error, self.dies, self.has_failed = number, error, dies, False

    def operate(self):
        if self.left is not None:
            self.left -= 1
            if self.left == -1 or (self.left < 0 and self.dies):
                self.has_failed = True
                raise self.error()

    def _audit(self, event, given):
        if self.left is None:
            return
        is_write = event == "open" and given[2] & _WRITING and not isinstance(given[0], int)
        if is_write or event in ("os.rename", "os.mkdir", "os.remove", "os.rmdir"):
            path = Path(os.fsdecode(given[0]))
            if not path.is_absolute() or path.is_relative_to(Path.cwd()):
                self.operate()


@pytest.fixture(scope="module")
def disk():
    disk, fsync = Disk(), os.fsync
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: (disk.operate(), fsync(descriptor)))
        yield disk


def labels(threshold):
    return na.adaptels(IMAGE, threshold)


def of_labels(path):
    return io.read_labels(path).data.tobytes()


def export(write, read=Path.read_bytes):
    return lambda path, threshold: write(path, labels(threshold), io.Image(IMAGE, "YX")), read


def command(path, threshold):
    words = ["segment", "in.zarr", "-o", str(path), f"--threshold={threshold}", "--overwrite"]
    if main([*words, "--workers=1"]):
        raise OSError


def autosave(path, threshold):
    saver = annotate.Autosaver(KNOWN)
    saver.path = path
    saver.update(annotate.Work(labels(threshold)))
    try:
        saver.flush()
    finally:
        saver.close()
    if saver.error:
        raise saver.error


def store(path):
    return annotate.VolumeAnnotation(path, IMAGE.shape, KNOWN, write_label_metadata)


def paint_store(path, threshold):
    with store(path) as volume:
        volume.write(np.s_[:, :], annotate.Work(labels(threshold)))


def of_store(path):
    with store(path) as volume:
        levels = [level.compute().tobytes() for level in volume.levels()]
        assert volume.highest >= volume.read(np.s_[:, :]).labels.max()
        return levels


def of_work(path):
    return annotate.load_work(path).labels.tobytes()


WRITERS = {
    **{
        f"a.{e}": export(io.write_labels, of_labels)
        for e in ("tif", "zarr", "nii.gz", "mrc", "png")
    },
    **{
        f"a.{e}": export(
            io.write_polygons, lambda p: io.read_annotation(p, IMAGE.shape)[0].tobytes()
        )
        for e in ("geojson", "zip")
    },
    "a.csv": export(io.write_table),
    "a.jpg": export(io.write_overlay),
    "a.toml": (lambda path, t: io.write_settings(path, na.Settings(threshold=t)), Path.read_bytes),
    "sweep.csv": (
        lambda path, t: na.tuning.sweep(IMAGE, [t], methods="snic").save(path),
        Path.read_bytes,
    ),
    "work.tif": (lambda path, t: annotate.save_work(path, annotate.Work(labels(t))), of_work),
    "a.model": (
        lambda path, t: annotate.learn(IMAGE, labels(t)).save(path),
        lambda path: annotate.load_model(path).digest,
    ),
    "autosave.tif": (autosave, of_work),
    "store.zarr": (paint_store, of_store),
    "command.tif": (command, of_labels),
    "streamed.zarr": (command, of_labels),
}
FAILURES = {
    "once": (lambda: OSError(errno.ENOSPC, "No space left on device"), False),
    "for good": (lambda: OSError(errno.EIO, "Input/output error"), True),  # Or the power is cut.
}


def fail_each_operation(disk, name, error, dies):
    (write, read), path = WRITERS[name], Path(name)
    zarr.create_array("in.zarr", data=IMAGE, dimension_names=("y", "x"))
    whole = []
    for threshold in THRESHOLDS[::-1]:
        write(path, threshold)
        whole.append(read(path))
    assert whole[0] != whole[1]
    here = Path.cwd()
    for number in count():
        os.chdir(shutil.copytree(here, here.with_name(str(number))))
        disk.arm(number, error, dies)
        with suppress(OSError, KeyboardInterrupt):
            write(path, THRESHOLDS[1])
        disk.left = None
        if not disk.has_failed:
            break
        set_aside = Path().glob(f"{path.stem}.replaced-*") if dies else []
        assert read(path if path.exists() else next(set_aside)) in whole
        write(path, THRESHOLDS[1])  # Nothing that is left stands in the way.
        assert read(path) == whole[0]
    assert number > 3


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    (tmp_path / "start").mkdir()
    monkeypatch.chdir(tmp_path / "start")


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize("name", WRITERS)
def test_a_result_is_whole_whichever_operation_fails(disk, name, failure):
    fail_each_operation(disk, name, *FAILURES[failure])


def test_ctrl_c_between_the_renames_of_a_folder(tmp_path, monkeypatch):
    path, replace = tmp_path / "a.zarr", Path.replace
    io.write_labels(path, labels(20))

    def interrupted(source, target):
        if target == path:
            raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        io.write_labels(path, labels(60))
    assert_array_equal(io.read_labels(path).data, labels(20))


def test_a_finished_run_that_could_not_be_renamed_is_not_run_again(monkeypatch):
    zarr.create_array("in.zarr", data=IMAGE, dimension_names=("y", "x"))
    words = ["segment", "in.zarr", "-o", "out.zarr"]
    with monkeypatch.context() as patch:
        patch.setattr("napari_adaptels._cli.batch.put_in_place", None)
        assert main(words) == 1
    monkeypatch.setattr("napari_adaptels._blockwise.job.Census", None)
    assert main(words) == 0
    assert_array_equal(io.read_labels("out.zarr").data, na.adaptels(IMAGE))


@pytest.mark.parametrize("name", ["a.tif", "a.zarr", "store.zarr", "streamed.zarr"])
def test_content_reaches_the_disk_before_its_name(name, monkeypatch):
    zarr.create_array("in.zarr", data=IMAGE, dimension_names=("y", "x"))
    synced, early, fsync, replace = set(), [], os.fsync, Path.replace

    def identity(status):
        return status.st_ino, status.st_mtime_ns

    def checked(source, target):
        is_draft = any(part.startswith(".adaptels-") for part in Path(target).parts)
        files = [p for p in (source, *source.rglob("*")) if p.is_file() and not is_draft]
        early.extend(p for p in files if identity(p.stat()) not in synced)
        return replace(source, target)

    monkeypatch.setattr(os, "fsync", lambda d: (synced.add(identity(os.fstat(d))), fsync(d)))
    monkeypatch.setattr(Path, "replace", checked)
    WRITERS[name][0](Path(name), 20)
    assert synced and not early
