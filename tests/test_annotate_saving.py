"""Saved work, and what is left of it after a mishap."""

import json
import subprocess
import sys
import time

import dask.array as da
import numpy as np
import pytest
import tifffile

from napari_adaptels.annotate import (
    Autosaver,
    LabelClass,
    Work,
    autosaves,
    describe_image,
    load_work,
    save_work,
)

IMAGE = describe_image(np.zeros((4, 5)), "zéro")


@pytest.fixture
def work(rng):
    labels = rng.integers(0, 2**16, (5, 20, 30), dtype=np.uint16)
    return Work(labels, {3: LabelClass('<b>"µ"</b>', "#00ff7f")}, {"threshold": 4.5}, IMAGE)


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.mark.parametrize("shape", [(7, 9), (3, 7, 4), (1, 7, 9), (2, 3, 7, 3), (4, 5, 1), (1, 1)])
def test_work_comes_back_here_and_in_other_tools(tmp_path, work, rng, shape):
    labels, path = rng.integers(0, 99, shape, dtype=np.int32), tmp_path / "né v1.2.TIF"
    save_work(path, work)
    save_work(path, Work(labels, work.classes, work.settings, work.image))
    loaded = load_work(path)
    np.testing.assert_array_equal(loaded.labels, labels, strict=True)
    assert (loaded.classes, loaded.settings, loaded.image) == (work.classes, work.settings, IMAGE)
    np.testing.assert_array_equal(tifffile.imread(path).squeeze(), labels.squeeze())


def test_damage_anywhere_never_gives_other_labels(tmp_path, work):
    path = tmp_path / "work.tif"
    save_work(path, work)
    sound, refused = path.read_bytes(), 0
    for at in range(0, len(sound) - 40, 53):
        for damaged in (sound[:at], sound[:at] + bytes(40) + sound[at + 40 :]):
            path.write_bytes(damaged)
            try:
                np.testing.assert_array_equal(load_work(path).labels, work.labels)
            except ValueError as error:
                assert "work.tif is" in str(error)
                refused += 1
    assert refused > len(sound) // 53


@pytest.mark.parametrize("claim", ["shape", "ImageWidth", "ImageLength", "both"])
def test_a_claim_of_a_vast_size_is_damage(tmp_path, work, claim):
    path, side = tmp_path / "work.tif", 2**25
    header = {**work.header(), "shape": [side, side] if claim in ("shape", "both") else [20, 30]}
    tifffile.imwrite(path, work.labels[0], description=json.dumps(header), metadata=None)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name in ("ImageWidth", "ImageLength"):
            if claim in (name, "both"):
                tiff.pages.first.tags[name].overwrite(side)
    with pytest.raises(ValueError, match="claims more than it holds"):
        load_work(path)


@pytest.mark.parametrize("fault", ["version 3", "damaged", "not an annotation"])
def test_other_files_are_named_and_left_untouched(tmp_path, work, fault):
    path = tmp_path / "work.tif"
    header = {**work.header(), "version": 3} if fault == "version 3" else {}
    tifffile.imwrite(path, work.labels, description=json.dumps(header), metadata=None)
    if fault == "damaged":
        save_work(path.with_name("sound.tif"), work)
        path.write_bytes(path.with_name("sound.tif").read_bytes()[:-900])
    before = path.read_bytes()
    for action in (load_work, lambda path: save_work(path, work)):
        with pytest.raises(ValueError, match=fault):
            action(path)
    assert path.read_bytes() == before


def test_an_image_is_known_by_its_content(rng):
    image = rng.integers(0, 255, (6, 30, 40), np.uint8)
    same = [image, da.from_array(image, 7), image.astype(">u2")]
    assert len({describe_image(each)["fingerprint"] for each in same}) == 1
    assert describe_image(image[::-1])["fingerprint"] != describe_image(image)["fingerprint"]


def test_two_windows_keep_their_own_files(work):
    savers = Autosaver(IMAGE, delay=0), Autosaver(IMAGE, delay=0)
    for label, saver in enumerate(savers, 1):
        saver.update(Work(np.full((4, 5), label)))
    wait_for(lambda: not any(saver.is_pending for saver in savers))
    assert sorted(load_work(path).labels[0, 0] for path in autosaves(IMAGE)) == [1, 2]


def test_only_changes_are_written():
    saver, work = Autosaver(IMAGE), Work(np.zeros((4, 5), int))
    files = []
    for label in (0, 1, 1, 0):
        work.labels[0, 0] = label
        saver.update(work)
        saver.flush()
        files.append(saver.path.exists() and saver.path.stat().st_ino)
    assert not files[0] and files[1] == files[2] != files[3]


def test_a_failed_save_is_reported_and_made_up_for(autosave_root, work):
    autosave_root.write_text("a file where the folder should be")
    saver = Autosaver(IMAGE)
    saver.update(work)
    saver.flush()
    assert isinstance(saver.error, OSError) and saver.is_pending
    autosave_root.unlink()
    saver.flush()
    assert saver.error is None and autosaves(IMAGE) == [saver.path]


PAINTER = """
import numpy as np
from napari_adaptels.annotate import Autosaver, Work, describe_image

saver = Autosaver(describe_image(np.zeros((4, 5))), delay=0)
saver.update(Work(np.ones((4, 5), np.uint16)))
saver.flush()
print(flush=True)
saver.update(Work(np.random.default_rng(0).integers(2, 99, (100, 512, 512), np.uint16)))
"""


def test_a_kill_in_the_middle_of_a_save_leaves_the_one_before(autosave_root):
    with subprocess.Popen([sys.executable, "-c", PAINTER], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            wait_for(lambda: any(p.stat().st_size for p in autosave_root.glob("*/.*/draft.tif")))
        finally:
            process.kill()
    assert list(autosave_root.glob("*/.*/draft.tif")), "the save was over before the kill"
    (path,) = autosaves(IMAGE)
    assert (load_work(path).labels == 1).all()
