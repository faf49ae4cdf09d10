"""`adaptels learn` and `adaptels apply`."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal
from shapes import crowd, five_of

from napari_adaptels import annotate, io
from napari_adaptels._cli import main

NAMES = "a1", "a10", "=b"
PAIRS = [crowd((90, 70 + 25 * n), 8, seed=n) for n in range(3)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    for name, (image, _) in zip(NAMES, PAIRS, strict=True):
        details = {"imagej": True, "resolution": (2, 2), "metadata": {"unit": "um"}}
        tifffile.imwrite(f"in/{name}.tif", image.astype(np.float32), **details)
    annotate.save_work("in/a1.annotation.tif", annotate.Work(five_of(PAIRS[0][1])))
    return tmp_path


def run(command):
    return main(command.split())


def test_a_folder_is_learned_from_labelled_and_summed_up(folder, capsys):
    assert run("learn in -o m.model") == 0
    (folder / "in/bad.tif").write_bytes(b"II")
    apply = "apply m.model in -o out --table --polygons --overlay --summary counts.csv"
    assert run(apply) == 1
    model = annotate.learn(PAIRS[0][0].astype(np.float32), five_of(PAIRS[0][1]), spacing=(0.5, 0.5))
    summary = pd.read_csv("counts.csv").set_index("image")
    for name, (image, truth) in zip(NAMES, PAIRS, strict=True):
        labels = io.read_labels(f"out/{name}.labels.tif").data
        assert_array_equal(labels, model.predict(image.astype(np.float32), spacing=(0.5, 0.5)))
        row = summary.loc[f"{name}.tif".replace("=", "'=")]
        assert row["count"] == truth.max() == len(pd.read_csv(f"out/{name}.table.csv"))
        assert (row["area_sum"], row["unit"]) == ((labels > 0).sum() / 4, "micrometer")
        assert (
            len(json.loads((folder / f"out/{name}.polygons.geojson").read_text())["features"])
            == row["count"]
        )
        assert (folder / f"out/{name}.overlay.png").exists()
    assert (
        len(summary) == 4 and summary["error"].notna().tolist() == summary["count"].isna().tolist()
    )

    first = (folder / "counts.csv").read_text()
    capsys.readouterr()
    assert run(apply) == 1
    assert (
        "3 already done" in capsys.readouterr().err and (folder / "counts.csv").read_text() == first
    )
    assert run(f"{apply} --least-score 0.9") == 1
    assert capsys.readouterr().err.count("--overwrite") == 3
    assert (folder / "counts.csv").read_text() == first


def test_annotations_are_paired_by_name_or_else_in_order(folder, capsys):
    for name, (_, truth) in zip(("a1_masks", "A10.truth", "x", "y"), PAIRS[:2] * 2, strict=True):
        tifffile.imwrite(f"{name}.tif", five_of(truth))
    assert run("learn in --annotations A10.truth.tif a1_masks.tif -o named") == 0
    assert run("learn in/a10.tif in/a1.tif --annotations y.tif x.tif -o ordered") == 0
    assert annotate.load_model("named").digest == annotate.load_model("ordered").digest
    for name in ("A10.truth.tif", "a1_masks.tif"):
        (folder / "in" / name).write_bytes((folder / name).read_bytes())
    (folder / "in/a1.annotation.tif").unlink()
    assert run("learn in --annotations in -o together") == 0
    assert len(annotate.load_model("together").lessons) == 2
    for name in ("A10.truth.tif", "a1_masks.tif"):
        (folder / "in" / name).unlink()
    for command, words in (
        ("learn in/a1.tif --annotations y.tif -o m", "y.tif does not fit in/a1.tif"),
        ("learn in --annotations x.tif -o m", "3 images and 1 annotations"),
        (
            "learn in/a1.tif in/=b.tif --annotations a1_masks.tif x.tif -o m",
            "x.tif is named after no",
        ),
        ("learn in/a10.tif -o m", "Give --annotations"),
        ("learn in -o named", "--overwrite"),
        ("learn in --annotations a1_masks.tif -o x.tif --overwrite", "not a model"),
        ("apply x.tif in -o out", "not a model"),
        ("apply named in -o out --summary out/a1.table.csv --table", "another result"),
    ):
        assert run(command) == 1
        assert words in capsys.readouterr().err


def test_one_file_streams_and_a_misfit_is_named(folder, capsys):
    run("learn in -o m.model")
    assert run("apply m.model in/a10.tif -o one.tif --table") == 0
    assert f"{PAIRS[1][1].max()} objects" in capsys.readouterr().err
    zarr.save_array("big.zarr", tifffile.imread("in/a10.tif"))
    assert run("apply m.model big.zarr -o streamed.zarr --summary s.csv") == 0
    assert_array_equal(io.read_labels("streamed.zarr").data, io.read_labels("one.tif").data)
    assert pd.read_csv("s.csv")["count"][0] == len(pd.read_csv("one.table.csv"))
    tifffile.imwrite("rgb.tif", np.zeros((20, 20, 3), np.uint8))
    assert run("apply m.model rgb.tif -o never.tif") == 1
    assert "but this one is 2D with RGB" in capsys.readouterr().err


def test_a_time_lapse_is_counted_frame_by_frame_though_it_bleaches():
    run("learn in -o m.model")
    image, truth = PAIRS[1]
    frames = np.stack([image, 0 * image, image / 10]).astype(np.float32) + 100
    tifffile.imwrite("t.tif", frames, imagej=True, metadata={"axes": "TYX"})
    assert run("apply m.model t.tif -o t.labels.tif --summary s.csv") == 0
    rows = pd.read_csv("s.csv")[["frame", "count"]].to_numpy().tolist()
    assert rows == [[0, truth.max()], [1, 0], [2, truth.max()]]


def test_classes_keep_their_names():
    truth = PAIRS[0][1]
    strokes = np.zeros_like(truth)
    strokes[10::30] = 1 + (truth[10::30] > 0)
    classes = {1: annotate.LabelClass("glass"), 2: annotate.LabelClass("=nucleus")}
    known = annotate.describe_image(tifffile.imread("in/a1.tif"))
    annotate.save_work(
        "in/a1.annotation.tif", annotate.Work(strokes, classes, image=known, kind="classes")
    )
    assert run("learn in --background 1 -o m.model") == 0
    assert run("apply m.model in -o out --table --summary s.csv") == 0
    summary = pd.read_csv("s.csv")
    assert set(summary["class"]) == set(pd.read_csv("out/a10.table.csv")["class"]) == {"'=nucleus"}
    assert summary["share"][summary["image"] == "a1.tif"].item() == pytest.approx(
        (truth > 0).mean(), abs=0.06
    )
