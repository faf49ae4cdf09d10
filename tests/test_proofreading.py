"""Cleaning labels, reviewing them, and copying them into a store."""

import dask.array as da
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from shapes import balls, iou, photographed

from napari_adaptels import annotate
from napari_adaptels.annotate import Annotator, ObjectFinder, VolumeAnnotation, Work, review_table
from napari_adaptels.annotate.earlier import contains
from napari_adaptels.io.ngff import write_label_metadata

TRUTH = balls((60, 90), (20, 20, 11), (20, 42, 11), (45, 70, 9), (57, 10, 7))


def cleaned(labels, *label, finder=None, kind="instances", **steps):
    edits, labels = [], labels.copy()
    Annotator(labels, None, finder, lambda *edit: edits.append(edit), kind=kind).clean(
        *label, **steps
    )
    assert len(edits) <= 1
    for indices, values in edits:
        labels[indices] = values
    return labels


def test_each_step_of_cleaning_does_its_job_on_the_labels_that_are_named():
    labels = TRUTH.copy()
    labels[18:21, 18:21], labels[19, 19], labels[45, 70], labels[5, 80:83] = 0, 9, 0, (1, 0, 3)
    assert_array_equal(cleaned(labels, largest=True, fill=True, min_size=2), TRUTH)
    one = cleaned(labels, 1, largest=True, fill=True)
    assert (one[18, 18], one[19, 19], one[45, 70], *one[5, 80:83]) == (1, 9, 0, 0, 0, 3)
    assert_array_equal(cleaned(TRUTH, border=True), TRUTH * (TRUTH != 4))
    assert_array_equal(cleaned(TRUTH, 77, border=True), TRUTH)
    assert_array_equal(cleaned(0 * TRUTH, smooth=True), 0)
    # Of a class, each piece is an object.
    assert_array_equal(
        cleaned(np.sign(TRUTH), kind="classes", border=True), (TRUTH > 0) & (TRUTH < 4)
    )


def test_smoothing_and_snapping_bring_rough_outlines_closer(rng):
    places = np.indices(TRUTH.shape) + rng.integers(-2, 3, (2, *TRUTH.shape))
    ragged = ndimage.map_coordinates(TRUTH, places, order=0, mode="nearest")
    smooth = cleaned(ragged, smooth=True)
    assert iou(smooth == 3, TRUTH == 3) > iou(ragged == 3, TRUTH == 3) + 0.08
    assert_allclose((smooth == 3).sum(), (ragged == 3).sum(), rtol=0.03)
    shifted = np.roll(TRUTH, 2, axis=0) * (np.indices(TRUTH.shape)[0] > 2)
    snapped = cleaned(shifted, finder=ObjectFinder.of(photographed(TRUTH)), snap=True)
    assert min(iou(snapped == n, n == TRUTH) for n in (1, 2, 3)) > 0.87


def test_an_object_that_goes_on_in_the_next_region_is_not_dropped():
    annotator = Annotator(TRUTH.copy())
    annotator.cut_faces = {(0, -1)}
    annotator.clean(border=True, min_size=300)
    assert np.unique(annotator.annotation).tolist() == [0, 1, 2, 4]


@pytest.mark.parametrize("spacing", [(0.5, 0.5), (2, 1), (1, 1, 1), (3, 1, 1)])
def test_a_ball_measures_as_one(spacing):
    grid = np.moveaxis(np.indices([int(50 / size) for size in spacing]), 0, -1) * spacing
    ball = np.linalg.norm(grid - 24.7, axis=-1) < 18
    (row,) = review_table(ball * 7, ball * 3.0, spacing=spacing).to_dict("records")
    boundary = row["perimeter"] / 2 if ball.ndim == 2 else row["surface"] / (4 * 18)
    assert_allclose([boundary / np.pi, row["extent-0"] / 2], 18, rtol=0.06)
    assert row["roundness"] > 0.92 and (row["label"], row["pieces"], row["intensity_mean"]) == (
        7,
        1,
        3,
    )
    assert ball[tuple(row[f"point-{axis}"] for axis in range(ball.ndim))]


def test_damaged_objects_come_first_with_their_reasons(rng):
    places = [(y, x, rng.uniform(9, 11)) for y in range(20, 200, 36) for x in range(20, 220, 36)]
    truth = balls((200, 240), *places, (20, 219, 10))
    labels = np.where(truth == 31, 6, truth)
    labels[truth == 8] *= np.indices(truth.shape)[1][truth == 8] < 56
    labels[0, 0] = 15
    table = review_table(labels, photographed(truth))
    reasons = dict(zip(table["label"][:3], table["reason"], strict=False))
    assert reasons.keys() == {6, 8, 15} and all(reasons.values())
    assert (table["reason"][3:] == "").mean() > 0.9


def test_a_time_lapse_has_a_row_per_frame_and_any_labels_have_a_table():
    series = np.stack([TRUTH, 0 * TRUTH, TRUTH[::-1]])
    table = review_table(series, np.ones((*series.shape, 2)), time_axis=0).sort_values("frame")
    assert table["frame"].tolist() == [0] * 4 + [2] * 4 and "intensity_mean-1" in table
    assert_array_equal(series[*table.filter(like="point").to_numpy().T], table["label"])
    assert_array_equal(table["centroid-0"], table["frame"])
    for odd in (
        np.zeros((3, 3), int),
        np.ones((1, 1), int),
        np.eye(4, dtype=int) * 2**40,
        np.ones((1, 5), bool),
    ):
        assert len(review_table(odd, odd * 1.0)) == odd.any()


def test_marks_are_saved_in_files_and_stores_and_keep_an_autosave(tmp_path):
    work = Work(TRUTH, checked=frozenset({(2, 0, 377)}))
    annotate.save_work(tmp_path / "a.tif", work)
    assert annotate.load_work(tmp_path / "a.tif").checked == work.checked
    assert contains(work, Work(TRUTH)) and not contains(Work(TRUTH), work)
    opening = tmp_path / "a.zarr", TRUTH.shape, annotate.describe_image(TRUTH), write_label_metadata
    with VolumeAnnotation(*opening) as volume:
        writer = annotate.RegionWriter(volume, np.s_[:, :])
        writer.update(Work(0 * TRUTH, checked=work.checked))
        writer.flush()
    with VolumeAnnotation(*opening) as volume:
        assert volume.read(np.s_[:5, :5]).checked == work.checked


def test_lazy_labels_are_copied_into_a_new_store_whole_or_not_at_all(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_adaptels._util.lazy._READ_PIXELS", 2**8)
    labels = np.tile(TRUTH, (3, 5, 3)).astype(">i4")[:, :299]
    source = zarr.create_array(tmp_path / "own.zarr", data=labels.astype(int), chunks=(2, 77, 51))
    opening = (
        tmp_path / "a.zarr",
        labels.shape,
        annotate.describe_image(labels),
        write_label_metadata,
    )
    for bad, message in (da.from_array(labels - 1), "from 0 to"), (labels[1:], "image's shape"):
        with pytest.raises(ValueError, match=message):
            VolumeAnnotation(*opening, copy_of=bad)
    assert [path.name for path in tmp_path.iterdir()] == ["own.zarr"]
    with VolumeAnnotation(*opening, copy_of=source) as volume:
        assert volume.highest == 4
        for level, stored in enumerate(volume.levels()):
            assert_array_equal(stored, labels[:, :: 2**level, :: 2**level])
    with pytest.raises(FileExistsError, match="new store"):
        VolumeAnnotation(*opening, copy_of=source)
