import errno
import os
import signal
import subprocess
import sys
import time
from dataclasses import fields
from pathlib import Path

import microscopes
import numpy as np
import PIL.Image
import pytest
import tifffile

import napari_adaptels as na
from napari_adaptels._cli.arguments import SETTINGS
from napari_adaptels._settings import Settings


@pytest.fixture
def folder(run, photograph):
    Path("in").mkdir()
    for number, name in enumerate(("a.png", "b é.1.PNG", "c.tif")):
        PIL.Image.fromarray(photograph[number * 60 :][:60, :80]).save(Path("in", name))


def names(folder):
    return sorted(path.name for path in Path(folder).glob("[!.]*"))


def test_every_setting_has_an_option():
    assert list(SETTINGS) == [field.name for field in fields(Settings)]


def test_help_loads_no_library():
    code = "import sys, napari_adaptels._cli as c; c.make_parser(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "numba", "napari", "tqdm"} & set(loaded)


def test_help_and_version(run):
    assert run("--version")[1].startswith("adaptels 0.")
    status, text = run("segment --help")
    assert status == 0 and "--leaf-threshold" in text


def test_one_file_to_all_results(run, folder, photograph):
    status, text = run(
        "segment in/a.png -o new/a.tif --threshold 30 --polygons p.geojson --tolerance 0 "
        "--table t.csv --overlay o.png"
    )
    expected = na.adaptels(photograph[:60, :80], 30)
    assert (status, text) == (0, f"{Path('new/a.tif')}: {expected.max()} segments.\n")
    np.testing.assert_array_equal(tifffile.imread("new/a.tif"), expected)
    np.testing.assert_array_equal(na.io.read_annotation("p.geojson", (60, 80))[0], expected)
    assert len(Path("t.csv").read_text().splitlines()) == expected.max() + 1
    assert PIL.Image.open("o.png").size == (80, 60)


def test_calibration_reaches_the_method_and_the_result(run, blobs):
    image = blobs(8, 2, 30, 30).astype(np.float32)
    notes = {"axes": "ZCYX", "spacing": 2, "unit": "um"}
    tifffile.imwrite("a.tif", image, imagej=True, resolution=(2, 2), metadata=notes)
    for option, spacing in (("", 2), ("--spacing 1 .5 .5", 1), ("--spacing 3,.5,.5", 3)):
        assert run(f"segment a.tif -o b.tif --overwrite --threshold 50 {option}")[0] == 0
        saved = na.io.read_image("b.tif")
        assert saved.spacing == (spacing, 0.5, 0.5)
        expected = na.adaptels(image, 50, channel_axis=1, spacing=saved.spacing)
        np.testing.assert_array_equal(saved.data, expected)


def test_options_overrule_the_settings_file(run, folder, photograph):
    na.io.write_settings("s.toml", Settings(threshold=20, sigma=1))
    mask = np.tri(60, 80, dtype=np.uint8)
    tifffile.imwrite("m.tif", mask)
    assert run("segment in/a.png -o a.tif --settings s.toml --n-segments 9 --mask m.tif")[0] == 0
    expected = na.adaptels(photograph[:60, :80], n_segments=9, sigma=1, mask=mask)
    np.testing.assert_array_equal(tifffile.imread("a.tif"), expected)


def test_a_folder_as_a_stack(run, folder):
    status, text = run("segment in --stack -o a.tif")
    assert status == 0 and "--spacing" in text
    assert tifffile.imread("a.tif").shape == (3, 60, 80)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("segment in/a.png", "--output"),
        ("segment nothing.tif -o a.tif", "nothing.tif"),
        ("segment in/a.png -o a.bmp", "must end in"),
        ("segment in -o a.tif", "--stack"),
        ("segment in/a.png -o a.tif --threshold 0", "threshold"),
        ("segment in/a.png -o a.tif --threshold 3 --n-segments 3", "not both"),
        ("segment in/a.png -o a.tif --threshold 3 --method snic", "no effect"),
        ("segment in/a.png -o a.tif --spacing 1,5 1,5", "numbers such as"),
        ("segment in/a.png -o a.tif --spacing 1 2 3", "spacing must be 2"),
        ("segment in/a.png -o a.tif --overlay a.tif", "both be"),
        ("segment in/a.png -o in/../in/a.png --overwrite", "change an input"),
        ("segment in/a.png -o a.tif --overlay in/a.png --overwrite", "change an input"),
        ("segment in --stack -o in/a.png --overwrite", "change an input"),
        ("segment in/a.png -o in/c.tif", "--overwrite"),
        ("evaluate in/a.png in/a.png", "colours"),
    ],
)
def test_an_error_is_one_line_and_changes_nothing(line, cause, run, folder):
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    status, text = run(line)
    assert status and cause in text and text.count("\n") == 1
    assert before == {path: path.read_bytes() for path in Path().rglob("*.*")}


def test_a_bad_file_is_named_and_a_rerun_continues(run, folder):
    good = Path("in/c.tif").read_bytes()
    Path("in/c.tif").write_bytes(good[:999])
    status, text = run("segment in -o out --polygons rois.zip --table tables")
    assert status == 1 and "c.tif" in text and "2 segmented, 1 failed" in text
    assert names("out") == ["a.labels.tif", "a.rois.zip", "b é.1.labels.tif", "b é.1.rois.zip"]
    assert names("tables") == ["a.table.csv", "b é.1.table.csv"]
    Path("in/c.tif").write_bytes(good)
    status, text = run("segment in -o out --polygons rois.zip --table tables")
    assert (status, text) == (0, "2 already done, 1 segmented.\n")


@pytest.mark.parametrize("label_format", ["tif", "zarr"])
def test_other_results_are_not_passed_off_as_done(label_format, run, folder):
    line = f"segment in -o out --format {label_format}"
    assert run(f"{line} --threshold 30")[0] == 0
    status, text = run(f"{line} --threshold 40")
    assert status == 1 and text.count("other settings") == 3
    assert run(f"{line} --threshold 40 --overwrite") == (0, "3 segmented.\n")
    assert "3 failed" in run(f"{line} --threshold 30")[1]
    PIL.Image.new("L", (5, 5)).save("in/a.png")
    na.io.write_labels(f"out/c.labels.{label_format}", np.ones((2, 2), int))
    assert "2 failed, 1 already done" in run(f"{line} --threshold 40")[1]


def test_results_beside_their_inputs(run, folder):
    assert run("segment in -o in") == (0, "3 segmented.\n")
    assert run("segment in -o in") == (0, "3 already done.\n")
    tifffile.imwrite("in/a.labels.tif", np.eye(9))  # Now the user's own.
    assert "would change an input" in run("segment in -o in --overwrite")[1]
    np.testing.assert_array_equal(tifffile.imread("in/a.labels.tif"), np.eye(9))


def test_two_inputs_never_share_an_output(run, folder):
    Path("in/A.tif").write_bytes(Path("in/c.tif").read_bytes())
    status, text = run("segment in in/c.tif -o out --overwrite")
    assert status == 1 and text.count("both be") == 2
    assert names("out") == ["b é.1.labels.tif", "c.labels.tif"]


def test_a_full_disk_leaves_no_part_of_a_file(run, folder, monkeypatch):
    def fill_up(file, *_, **__):
        file.filehandle.write(b"half a plane")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(tifffile.TiffWriter, "write", fill_up)
    status, text = run("segment in -o out")
    assert status == 1 and "a.png: No space left" in text
    assert not list(Path("out").iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_leaves_whole_files_and_a_rerun_finishes(run, photograph):
    Path("in").mkdir()
    for number in range(60):
        tifffile.imwrite(f"in/{number}.tif", photograph)
    process = subprocess.Popen(
        [sys.executable, "-m", "napari_adaptels._cli", "segment", "in", "-o", "out"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not names("out") and process.poll() is None:
        time.sleep(0.002)
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1].startswith(b"Stopped") and process.returncode == 130
    finished = len(names("out"))
    assert len(list(Path("out").iterdir())) == finished + 1  # And the journal.
    status, text = run("segment in -o out")
    assert status == 0 and f"{finished} already done" in text
    assert len({path.read_bytes() for path in Path("out").glob("*.tif")}) == 1


def test_evaluate(run):
    na.io.write_labels("a.png", [[1, 1, 1, 2]])
    tifffile.imwrite("t.tif", np.float32([[5, 5, 7, 7]]))
    status, text = run("evaluate a.png t.tif a.png")
    assert status == 0 and text.split()[:4] == ["cuse", "0.125000", "asa", "0.875000"]


def test_the_base_install_without_a_display_is_enough(folder):
    absent = ["av", "mrcfile", "nibabel", "zarr", "napari", "qtpy", "h5py", "SimpleITK"]
    code = (
        f"import sys; sys.modules |= dict.fromkeys({absent}); import napari_adaptels._cli.__main__"
    )
    Path("in/d.nii").touch()
    words = [sys.executable, "-c", code, "segment", "in", "-o", "out", "--polygons", "rois.zip"]
    messages = subprocess.run(words, capture_output=True, text=True).stderr
    assert "3 segmented, 1 failed" in messages and "napari-adaptels[formats]" in messages


def test_a_large_compressed_tiff_needs_no_extra(run, photograph, monkeypatch):
    monkeypatch.setitem(sys.modules, "zarr", None)
    monkeypatch.setattr("napari_adaptels._cli.requests._LARGE_BYTES", 0)
    tifffile.imwrite("packed.tif", photograph, compression="zlib")
    assert run("segment packed.tif -o labels.tif")[0] == 0


@pytest.mark.parametrize(("module", "name"), [("zarr", "a.zarr"), ("nibabel", "a.nii.gz")])
def test_a_missing_writer_is_named_before_the_work(module, name, run, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    Path("unread.tif").touch()
    status, text = run(f"segment unread.tif -o {name}")
    assert status == 1 and f"needs {module}" in text


def test_evaluate_pairs_two_folders_by_name(run):
    for folder in ("out", "truth"):
        Path(folder).mkdir()
    for name, truth in (("a1", [[5, 5, 7, 7]]), ("a10", [[1, 1, 1, 2]])):
        na.io.write_labels(f"out/{name}.labels.tif", [[1, 1, 1, 2]])
        na.io.write_labels(f"out/{name}.overlay.png", [[9, 9, 9, 9]])
        na.io.write_labels(f"truth/{name.upper()}_masks.png", truth)
        na.io.write_labels(f"truth/{name}.tif", [[1, 2, 3, 4]])
    status, text = run("evaluate out truth")
    rows = [line.split()[:3] for line in text.splitlines()]
    assert status == 0 and rows == [
        ["image", "cuse", "asa"],
        ["a1.labels.tif", "0.250000", "0.750000"],
        ["a10.labels.tif", "0.000000", "1.000000"],
        ["mean", "0.125000", "0.875000"],
    ]
    na.io.write_labels("out/b.labels.tif", [[1, 1, 1, 2]])
    status, text = run("evaluate out truth")
    assert status == 1 and "b.labels.tif: No file in truth is named after it" in text


def test_evaluate_pairs_names_that_differ_at_their_ends(run):
    for folder, name in (("out", "pred_{}"), ("truth", "{}_gt")):
        Path(folder).mkdir()
        for number in (11, 12):
            na.io.write_labels(f"{folder}/{name.format(number)}.png", [[1, 2, number - 10]])
    assert run("evaluate out truth")[1].splitlines()[-1].split()[:2] == ["mean", "0.000000"]
    assert run("evaluate out truth --stack")[1].startswith("cuse")


def test_a_batch_takes_one_scene_or_all(run, rng):
    microscopes.lif("a.lif", rng.integers(0, 255, (2, 4, 2, 9, 12), np.uint8), "../x")
    status, text = run("segment a.lif -o a.tif")
    assert status == 1 and "0: ../x/tile 0, 1: ../x/tile 1" in text and "--scene all" in text
    assert run("segment a.lif -o a.tif --scene 1")[0] == 0
    assert run("segment a.lif -o out --scene all") == (0, "2 segmented.\n")
    assert (
        tifffile.imread("out/a..._x_tile 1.labels.tif").tolist()
        == tifffile.imread("a.tif").tolist()
    )


def test_files_that_are_one_image_are_segmented_once(run, rng):
    Path("in").mkdir()
    microscopes.ome_files("in", [(1, [(0, 1), (1, 1)]), (1, [(2, 1), (3, 1)])])
    microscopes.dicom("in", rng.integers(0, 99, (3, 9, 9), np.uint16))
    assert run("segment in -o out") == (0, "3 segmented.\n")
    assert run("segment in/*.tif -o out") == (0, "2 already done.\n")
    microscopes.dicom("scan", rng.integers(0, 99, (3, 9, 9), np.uint16))
    assert run("segment scan -o labels.nrrd")[0] == 0
