"""`adaptels apply --summary`, and the files beside labels that are replaced."""

import os
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from numpy.testing import assert_array_equal
from shapes import crowd, five_of

from napari_adaptels import annotate, io
from napari_adaptels._cli import batch

SPACING = {2: (0.5, 0.5), 3: (0.75, 0.5, 0.5)}
RELEASED_BATCH = Path(__file__).parent / "released" / "v1" / "apply"


def generate_image(ndim, seed):
    shape = (60, 64 + 21 * seed) if ndim == 2 else (16, 32, 32 + 16 * seed)
    image, ground_truth = crowd(shape, 8 if ndim == 2 else 6, seed)
    return image.astype(np.float32), ground_truth


def write_image(path, pixels, axes="YX"):
    Path(path).parent.mkdir(exist_ok=True)
    metadata = {"axes": axes, "unit": "um", "spacing": 0.75}
    tifffile.imwrite(path, pixels, imagej=True, resolution=(2, 2), metadata=metadata)


@pytest.fixture(scope="module")
def get_model(tmp_path_factory):
    """Return the path of a model. Its class label 70,000 does not fit in 16 bits."""
    directory = tmp_path_factory.mktemp("models")

    def get_or_fit_model(kind="instances", ndim=2, foreground=2):
        path = directory / f"{kind}-{ndim}-{foreground}.model"
        if not path.exists():
            image, ground_truth = generate_image(ndim, 0)
            annotation = five_of(ground_truth).astype(np.uint32)
            if kind == "classes":
                annotation[...] = 0
                annotation[..., 10::20, :] = np.where(ground_truth[..., 10::20, :], foreground, 1)
            annotate.learn(image, annotation, kind=kind, spacing=SPACING[ndim]).save(path)
        return path

    return get_or_fit_model


@pytest.fixture
def apply(run, get_model):
    """Run `apply` beside two plates whose images have equal names but different counts."""
    for seed, name in enumerate(["p1/a", "p1/b", "p2/a", "p2/c"]):
        write_image(f"{name}.tif", generate_image(2, seed)[0])
    shutil.copy(get_model(), "m.model")
    return lambda options: run(f"apply m.model {options}")


def read_counts(path="s.csv"):
    table = pd.read_csv(path)
    return [(row.image, None if pd.isna(row.count) else row.count) for row in table.itertuples()]


@pytest.mark.parametrize(
    ("kind", "axes"), [*product(["instances", "classes"], ["YX", "ZYX", "TYX"])]
)
def test_results_do_not_depend_on_label_format(kind, axes, run, get_model):
    ndim = 3 if axes == "ZYX" else 2
    pixels = generate_image(ndim, 1)[0]
    if axes == "TYX":
        pixels = np.stack([pixels, pixels[::-1]])
    write_image("in/a.tif", pixels, axes)
    cut = np.random.default_rng(0).integers(30, 40)
    mask = np.broadcast_to(np.arange(pixels.shape[-1]) < cut, pixels.shape)
    io.write_labels("mask.tif", mask, io.read_image("in/a.tif"))
    formats = ["tif", "ome.tif", "zarr", "nii.gz", "mrc", "h5"]
    formats += {"YX": ["nrrd", "png"], "ZYX": ["nrrd"], "TYX": []}[axes]
    results = []
    for label_format in formats:
        directory = label_format.replace(".", "_") + "_results"
        command = f"apply {get_model(kind, ndim)} in -o {directory} --format {label_format}"
        command += f" --mask mask.tif --table --polygons --summary {directory}/"
        for name, expected in (("first", "1 segmented.\n"), ("resumed", "1 already done.\n")):
            status, text = run(f"{command}{name}.csv")
            assert status == 0 and text.endswith(expected), text
        labels = io.read_labels(f"{directory}/a.labels.{label_format}").data
        names = ["first.csv", "resumed.csv", "a.table.csv", "a.polygons.geojson"]
        texts = [Path(directory, name).read_text("utf-8") for name in names]
        assert texts[0] == texts[1]
        labels = labels.squeeze()  # NIfTI has no time axis without a Z axis.
        results.append((labels, texts))
        assert_array_equal(labels, results[0][0])
        assert texts == results[0][1]

    summary = pd.read_csv("tif_results/first.csv")
    pixel_area = np.prod(SPACING[ndim])
    assert labels.any() and set(summary["unit"]) == {"micrometer"}
    if kind == "instances":
        assert len(summary) == 1 + (axes == "TYX")
        assert summary["area_sum"].sum() == np.count_nonzero(labels) * pixel_area
    else:
        rows = summary[summary["label"] == 2]
        assert rows["area"].sum() == np.sum(labels == 2) * pixel_area
        assert rows["share"].mean() == pytest.approx(np.mean(labels[mask] == 2))


@pytest.mark.parametrize("max_loaded_bytes", [0, 2**27])
def test_mrc_labels_above_16_bits_are_measured(max_loaded_bytes, apply, get_model, monkeypatch):
    monkeypatch.setattr("napari_adaptels._cli.summary_rows._MAX_LOADED_BYTES", max_loaded_bytes)
    shutil.copy(get_model("classes", foreground=70_000), "m.model")
    for name in ("first.csv", "resumed.csv"):
        assert apply(f"p1 -o out --format mrc --summary {name}")[0] == 0
        assert pd.read_csv(name)["label"].tolist() == [1, 70_000] * 2


def test_absent_class_has_zero_area(apply, get_model):
    shutil.copy(get_model("classes"), "m.model")
    tifffile.imwrite("mask.tif", np.pad(np.ones((1, 1), np.uint8), [(0, 59), (0, 63)]))
    assert apply("p1/a.tif -o a.tif --mask mask.tif --summary s.csv")[0] == 0
    assert sorted(pd.read_csv("s.csv")["share"]) == [0, 1]


@pytest.mark.parametrize("second_output", ["-o out2", "-o out --overwrite"])
def test_second_plate_is_added_to_summary(second_output, apply):
    assert apply("p1 -o out --summary s.csv")[0] == 0
    assert read_counts() == [("a.tif", 6), ("b.tif", 8)]
    for _ in range(2):
        assert apply(f"p2 {second_output} --summary s.csv")[0] == 0
        assert read_counts() == [
            ("p1/a.tif", 6),
            ("p1/b.tif", 8),
            ("p2/a.tif", 10),
            ("p2/c.tif", 12),
        ]


def test_refused_image_gets_error_row_beside_other_rows(apply):
    apply("p1 -o out --summary s.csv")
    assert apply("p2 -o out --summary s.csv")[0] == 1
    assert read_counts() == [("p1/a.tif", 6), ("p1/b.tif", 8), ("p2/a.tif", None), ("p2/c.tif", 12)]
    assert apply("p2 -o out2 --summary s.csv")[0] == 0
    assert read_counts()[2:] == [("p2/a.tif", 10), ("p2/c.tif", 12)]


def test_single_file_runs_accumulate_until_summary_is_deleted(apply):
    for name in "ab":
        assert apply(f"p1/{name}.tif -o {name}.tif --summary s.csv")[0] == 0
    assert read_counts() == [("a.tif", 6), ("b.tif", 8)]
    Path("s.csv").unlink()
    apply("p2/c.tif -o c.tif --summary s.csv")
    assert read_counts() == [("c.tif", 12)]


def test_rows_of_different_models_are_distinguished(apply):
    apply("p1 -o out --summary s.csv")
    assert apply("p1 -o strict --least-score 0.5 --summary s.csv")[0] == 0
    summary = pd.read_csv("s.csv")
    assert summary["labels"][:2].tolist() == ["out/a.labels.tif", "strict/a.labels.tif"]
    assert len(summary) == 4 and summary["model"].nunique() == 2


def test_edited_summary_is_replaced_only_with_overwrite(apply):
    apply("p1 -o out --summary s.csv")
    pd.read_csv("s.csv").assign(note="treated").to_csv("s.csv", sep=";", decimal=",")
    edited = Path("s.csv").read_bytes()
    status, text = apply("p2/c.tif -o out/ --summary s.csv")
    assert status == 1 and "was edited" in text and not Path("out/c.labels.tif").exists()
    shutil.copy("p2/c.tif", "p1/a.tif")
    assert "s.csv has rows of the replaced labels" in apply("p1 -o out --overwrite")[1]
    assert Path("s.csv").read_bytes() == edited
    assert apply("p2/c.tif -o out/ --summary s.csv --overwrite")[0] == 0
    assert [name for name, _ in read_counts()] == ["a.tif", "b.tif", "c.tif"]


def test_interrupted_run_marks_unfinished_images(apply, monkeypatch):
    apply("p2/c.tif -o out/ --summary s.csv")
    attempt = batch.Batch._attempt

    def interrupt_second_image(self, task, threads):
        if task.source.name == "b.tif":
            raise KeyboardInterrupt
        return attempt(self, task, threads)

    with monkeypatch.context() as patch:
        patch.setattr(batch, "_SMALL_BYTES", 0)
        patch.setattr(batch.Batch, "_attempt", interrupt_second_image)
        assert apply("p1 -o out --summary s.csv")[0] == 130
    assert read_counts() == [("c.tif", 12), ("a.tif", 6), ("b.tif", None)]
    assert apply("p1 -o out --summary s.csv")[0] == 0
    assert read_counts() == [("c.tif", 12), ("a.tif", 6), ("b.tif", 8)]


@pytest.mark.parametrize("target", ["p1 -o out", "p1/a.tif -o out/a.labels.tif"])
def test_replacing_labels_leaves_no_stale_output(target, apply):
    apply(f"{target} --table --polygons rois.zip --overlay --summary s.csv")
    shutil.copy("p2/c.tif", "p1/a.tif")
    status, text = apply(f"{target} --overwrite")
    assert status == 0 and text.count("Deleted") == 3
    assert [path.name for path in Path("out").glob("a.*")] == ["a.labels.tif"]
    assert not Path("rois.zip").exists()
    assert read_counts()[0] == ("a.tif", 12)
    assert Path("out/b.table.csv").exists() == (target == "p1 -o out")


def test_edited_foreign_and_input_files_are_kept_with_warning(apply):
    apply("p1/a.tif -o out/ --table --polygons")
    Path("out/a.table.csv").write_text("edited")
    Path("out/a.overlay.png").write_text("foreign")
    status, text = apply("p1/a.tif -o out/ --within out/a.polygons.geojson --overwrite")
    assert status == 0 and text.count("may describe the replaced labels") == 3
    assert len(list(Path("out").glob("a.*"))) == 4


def test_table_of_deleted_labels_needs_overwrite(apply):
    apply("p1/a.tif -o out/ --table")
    Path("out/a.labels.tif").unlink()
    status, text = apply("p2/a.tif -o out/")
    assert status == 1 and "--overwrite" in text and Path("out/a.table.csv").exists()


def test_failed_write_leaves_no_stale_table(apply, monkeypatch):
    apply("p1/a.tif -o out/ --table")
    monkeypatch.setattr("napari_adaptels.io.table.write_csv", None)
    assert apply("p2/a.tif -o out/ --table --overwrite")[0] == 1
    assert not Path("out/a.table.csv").exists()


def test_tolerance_replaces_only_polygons(apply):
    apply("p1/a.tif -o out/ --table --polygons")
    paths = [Path("out/a.labels.tif"), Path("out/a.table.csv"), Path("out/a.polygons.geojson")]
    times = [path.stat().st_mtime_ns for path in paths]
    assert apply("p1/a.tif -o out/ --polygons --tolerance 2 --overwrite")[0] == 0
    is_unchanged = np.equal(times, [path.stat().st_mtime_ns for path in paths])
    assert is_unchanged.tolist() == [True, True, False]


def test_released_batch_keeps_its_rows_and_loses_its_stale_table(apply):
    for path in shutil.copytree(RELEASED_BATCH, Path("out")).iterdir():
        os.utime(path, ns=(10**18, 10**18))
    assert apply("p2/c.tif -o out/ --summary out/s.csv") == (0, "1 segmented.\n")
    assert read_counts("out/s.csv") == [("a.tif", 6), ("b.tif", 8), ("c.tif", 12)]
    shutil.copy("p2/a.tif", "p1/a.tif")
    assert apply("p1/a.tif -o out/ --summary out/s.csv --overwrite")[0] == 0
    assert sorted(read_counts("out/s.csv")) == [("a.tif", 10), ("b.tif", 8), ("c.tif", 12)]
    assert [path.name for path in Path("out").glob("*.table.csv")] == ["b.table.csv"]


@pytest.mark.parametrize("name", ["a.geojson", "a.zip"])
def test_default_outlines_equal_labels(name, apply, run):
    apply(f"p1/a.tif -o objects.tif --polygons objects.{name}")
    run(f"segment p1/a.tif -o superpixels.tif --polygons superpixels.{name}")
    for kind in ("objects", "superpixels"):
        labels = tifffile.imread(f"{kind}.tif")
        io.write_polygons(f"python.{name}", labels)
        for path in (f"{kind}.{name}", f"python.{name}"):
            assert_array_equal(io.read_annotation(path, labels.shape)[0], labels)
