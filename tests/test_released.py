"""What earlier releases wrote still opens, whole."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from gestures import pick, stroke
from numpy.testing import assert_array_equal
from shapes import crowd, iou

import napari_adaptels as na
from napari_adaptels import annotate, io
from napari_adaptels._cli.batch_plan import Journal


def pattern(*shape):
    grids = enumerate(np.ogrid[tuple(map(slice, shape))])
    return (sum(grid // (5 + 2 * a) * (37 + a) for a, grid in grids) % 200).astype(np.uint8)


STACK, SLIDE = pattern(7, 20, 30), pattern(1100, 1300)
LABELS = np.zeros(STACK.shape, np.uint16)
LABELS[1:4, 2:9, 3:12], LABELS[4:, 10:, 20:] = 1, 300
CLASSES = {1: io.LabelClass("nucleus µ", "#e69f00"), 300: io.LabelClass("rest", "#0072b2")}
PAINTED = np.s_[250:270, 500:520]


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "released" / "v1", tmp_path / "v1"))
    monkeypatch.setenv("ADAPTELS_AUTOSAVE", str(Path("autosave").absolute()))


def test_settings_and_the_journal():
    expected = na.Settings(
        "snic", segment_size=50, sigma=1.5, model="laplace", value_range=(0, 200)
    )
    assert io.read_settings("settings.toml") == expected
    os.utime("batch/a.labels.tif", ns=(10**18, 10**18))
    assert Journal(Path("batch")).origin_of(Path("batch/a.labels.tif")) == "0" * 32


def test_saved_work_and_automatic_saves():
    (automatic,) = annotate.autosaves(annotate.describe_image(STACK))
    for path in ("work.tif", automatic):
        work = annotate.load_work(path)
        assert_array_equal(work.labels, LABELS, strict=True)
        assert (work.classes, work.kind, work.settings["threshold"]) == (CLASSES, "classes", 33)
    annotate.save_work("work.tif", work)
    assert annotate.load_work("work.tif").classes == CLASSES


def test_a_store_is_found_and_then_belongs_to_one_image_alone():
    twin = SLIDE.copy()
    twin[0, 0] += 1  # Version 1 looked only at the middle.
    ours, other = annotate.describe_image(SLIDE, "slide"), annotate.describe_image(twin, "twin")
    assert annotate.VolumeAnnotation.find(other) is None
    path = annotate.VolumeAnnotation.find(ours)
    with annotate.VolumeAnnotation(path, SLIDE.shape, ours, None) as volume:
        assert (volume.read(PAINTED).labels == 4).all() and volume.highest == 4
        volume.write(np.s_[:2, :2], annotate.Work(np.full((2, 2), 5)))
    with pytest.raises(ValueError, match="another image"):
        annotate.VolumeAnnotation(path, SLIDE.shape, other, None)


def test_exported_labels_are_known_for_ours():
    assert_array_equal(io.read_labels("labels.zarr").data, LABELS)
    io.write_labels("labels.zarr", LABELS + 1)
    with pytest.raises(OSError, match="other data"):
        io.write_labels("slide.annotation.zarr", LABELS)


def test_a_stopped_run_on_the_old_scale_is_named_and_left_alone():
    before = {path: path.read_bytes() for path in Path("stopped.zarr").rglob("*") if path.is_file()}
    with pytest.raises(FileExistsError, match=r"unfinished run.*0\.1\.0"):
        na.adaptels(pattern(40, 50), 30, model="laplace", out="stopped.zarr")
    assert before and all(path.read_bytes() == held for path, held in before.items())


def test_the_window_offers_an_automatic_save_and_opens_saved_work(viewer, open_annotate, settle):
    widget = open_annotate(STACK, "stack")
    assert "2 classes" in widget.saving.earlier.current_choice
    widget.saving.restore()
    settle(widget)
    assert_array_equal(widget.document.labels, LABELS)
    (layer,) = viewer.open("work.tif", plugin="napari-adaptels")
    assert layer.features["name"].tolist() == ["nucleus µ", "rest"]


@pytest.mark.parametrize("answer", ["yes", "no"])
def test_the_window_asks_before_it_paints_into_an_older_store(open_annotate, settle, answer):
    widget = open_annotate([SLIDE, SLIDE[::2, ::2]], "slide")
    assert pick(widget, settle, (260, 510), image="slide") is None
    assert "slide.annotation.zarr" in widget.picking.question.text()
    getattr(widget.picking, answer).click()
    settle(widget)
    assert (widget.document.labels[PAINTED] == 4).all() == (answer == "yes")
    stroke(widget, (260, 510))
    assert widget.session.flush_regions()
    assert (io.read_labels("slide.annotation.zarr").data[260, 510] == 4) == (answer == "no")


@pytest.mark.parametrize("kind", ["instances", "classes"])
def test_models(kind):
    image, truth = crowd((90, 90), 8, seed=5)
    assert iou(annotate.load_model(f"{kind}.model").predict(image) > 0, truth > 0) > 0.75
