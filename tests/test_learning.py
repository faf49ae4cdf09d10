"""From five objects to all, and from strokes to classes: learning, predicting and model files."""

import json
import pickle
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from shapes import balls, crowd, f1, five_of, iou, photographed
from sklearn.ensemble import ExtraTreesClassifier

from napari_adaptels import annotate
from napari_adaptels._kernels.cells import hills, paint_cells
from napari_adaptels._kernels.layers import convolved
from napari_adaptels.annotate import background
from napari_adaptels.annotate.learning import leaves, search
from napari_adaptels.annotate.learning.cells import resampled
from napari_adaptels.annotate.learning.forest import Forest
from napari_adaptels.annotate.regions import Region
from napari_adaptels.io.ngff import write_label_metadata

IMAGE, TRUTH = crowd((150, 190), 9)
VOLUME, SOLIDS = crowd((40, 60, 80), 7)
STROKES = np.zeros_like(TRUTH)
STROKES[20:130:40] = 1 + (TRUTH[20:130:40] > 0)


@pytest.fixture(scope="module")
def model():
    return annotate.learn(IMAGE, five_of(TRUTH))


@pytest.fixture(scope="module")
def of_classes():
    return annotate.learn(IMAGE, STROKES, kind="classes", background=1)


@pytest.fixture(params=["model", "of_classes"])
def either(request):
    return request.getfixturevalue(request.param)


def test_five_objects_give_all_with_the_touching_ones_apart(model):
    found = model.predict(IMAGE)
    assert ndimage.label(TRUTH)[1] < TRUTH.max()
    assert f1(found, TRUTH, 0.75) > 0.97 and found.dtype == np.uint32
    assert_array_equal(np.unique(found), np.arange(found.max() + 1))


@pytest.mark.parametrize("step", [1, 2, 4])
def test_objects_are_found_in_slices_of_any_thickness(step):
    image, truth, spacing = VOLUME[::step], SOLIDS[::step], (step, 1, 1)
    found = annotate.learn(image, five_of(truth), spacing=spacing).predict(image, spacing=spacing)
    assert f1(found, truth) > 0.9


def test_examples_in_single_slices_teach_whole_objects():
    sparse = np.zeros_like(SOLIDS)
    sparse[10] = five_of(SOLIDS[10])
    assert f1(annotate.learn(VOLUME, sparse).predict(VOLUME), SOLIDS) > 0.85


def test_cells_that_tile_the_image_need_no_background(rng):
    tiles = TRUTH[*ndimage.distance_transform_edt(TRUTH == 0, return_indices=True)[1]]
    walls = ndimage.maximum_filter(tiles, 3) != ndimage.minimum_filter(tiles, 3)
    image = ndimage.gaussian_filter(1.0 - walls, 1) + rng.normal(0, 0.08, tiles.shape)
    found = annotate.learn(image, five_of(tiles)).predict(image)
    assert f1(found, tiles) > 0.95
    assert (found > 0).mean() > 0.85


@pytest.mark.parametrize("radius", [4.5, 6.5, 14, 22])
def test_another_image_may_have_another_brightness_and_pixel_size(model, radius):
    image, truth = crowd((int(14 * radius),) * 2, radius, seed=1)
    assert f1(model.predict((image * 30 + 5000).astype(np.uint16)), truth) > 0.92


def test_nothing_is_found_in_an_empty_image(model, rng):
    for image in (np.zeros((90, 90)), rng.poisson(100, (200, 200)), np.ones((2, 3))):
        assert not model.predict(image).any()


def test_the_channel_that_holds_the_objects_is_learned():
    other = crowd(TRUTH.shape, 12, seed=2)
    image = np.stack([other[0], IMAGE])
    for truth in (TRUTH, other[1]):
        model = annotate.learn(image, five_of(truth), channel_axis=0)
        assert f1(model.predict(np.moveaxis(image, 0, -1), channel_axis=-1), truth) > 0.9


@pytest.mark.parametrize("light", [0.7, 1.3])
def test_rejections_teach_which_objects_are_not_meant(light):
    is_other = (TRUTH % 2 == 0) & (TRUTH > 0)
    image, wanted = np.where(is_other, IMAGE * light, IMAGE), TRUTH * ~is_other
    rejected = five_of(TRUTH * is_other) > 0
    before, after = (
        annotate.learn(image, five_of(wanted), background=marks).predict(image)
        for marks in (None, rejected)
    )
    assert (before[is_other] > 0).mean() > 0.8 and (after[is_other] > 0).mean() < 0.35
    assert f1(after, wanted) > 0.85
    as_label = annotate.learn(image, five_of(wanted) + 99 * rejected, background=99)
    assert_array_equal(as_label.predict(image), after)


def test_a_lower_least_score_only_adds_objects():
    image = np.where(TRUTH % 3 == 0, IMAGE * 0.25, IMAGE)
    strict, lax = (
        annotate.learn(image, five_of(TRUTH * (TRUTH % 3 > 0)), least_score=score).predict(image)
        for score in (0.9, 0.05)
    )
    assert lax.max() > strict.max() and f1(lax * np.isin(lax, lax[strict > 0]), strict, 0.9999) == 1


def test_annotations_as_people_save_them_teach_the_same(model):
    five = five_of(TRUTH)
    for labels in (five.astype(">u2"), five.astype(float), five.astype(np.int64) << 40, five[None]):
        assert_array_equal(annotate.learn([IMAGE], [labels]).predict(IMAGE), model.predict(IMAGE))
    assert annotate.learn(IMAGE, five, background=0).digest == model.digest
    assert f1(annotate.learn(IMAGE, five > 0).predict(IMAGE), TRUTH) > 0.97


def test_masked_and_missing_pixels_stay_unlabelled(either):
    image, mask = IMAGE.copy(), np.ones(IMAGE.shape, bool)
    image[:30], mask[:, :50] = np.nan, False
    found = either.predict(image, mask=mask)
    assert not found[:30].any() and not found[:, :50].any()
    assert iou(found[30:, 50:] > 0, TRUTH[30:, 50:] > 0) > 0.75


def test_the_frames_of_a_time_lapse_have_objects_of_their_own(model):
    frames = np.stack([IMAGE, IMAGE])
    found = model.predict(frames, time_axis=0)
    assert not set(found[0].ravel()) & set(found[1].ravel()) - {0}
    assert min(f1(frame, TRUTH) for frame in found) > 0.97


def test_an_object_across_the_faces_of_blocks_has_one_label(monkeypatch, tmp_path):
    model = annotate.learn(VOLUME, five_of(SOLIDS))
    whole = model.predict(VOLUME)
    monkeypatch.setattr(search, "_LONGEST", {3: 23})
    monkeypatch.setattr(search, "_READ_PIXELS", 2**16)
    in_blocks = model.predict(VOLUME, workers=1)
    assert f1(in_blocks, whole, 0.9) == 1
    assert_array_equal(model.predict(VOLUME, workers=3), in_blocks)

    def stop(fraction):
        if fraction > 0.5:
            raise KeyboardInterrupt

    lazy, out = zarr.array(VOLUME, chunks=(20, 30, 40)), tmp_path / "labels.zarr"
    with pytest.raises(KeyboardInterrupt):
        model.predict(lazy, out=out, progress=stop)
    with pytest.raises(FileExistsError, match="another job"):
        annotate.learn(VOLUME, SOLIDS).predict(lazy, out=out)
    assert_array_equal(model.predict(lazy, out=out)[...], in_blocks)


def test_classes_stream_in_blocks_too(of_classes, monkeypatch, tmp_path):
    monkeypatch.setattr(leaves, "is_probed_whole", lambda lattice: False)
    monkeypatch.setattr(leaves, "_BLOCK_PIXELS", 2**13)
    in_blocks = annotate.learn(IMAGE, STROKES, kind="classes", background=1).predict(IMAGE)
    assert iou(in_blocks == 2, TRUTH > 0) > 0.8
    streamed = of_classes.predict(zarr.array(IMAGE), out=tmp_path / "labels.zarr")
    assert_array_equal(streamed[...], of_classes.predict(IMAGE))


def test_the_proposer_and_a_model_of_classes_agree(of_classes):
    proposal = annotate.Proposer(annotate.ObjectFinder.of(IMAGE)).classes(STROKES, background=1)
    assert_array_equal(proposal.labels, of_classes.predict(IMAGE))
    image, truth = crowd((120, 120), 9, seed=3)
    assert iou(of_classes.predict(image * 7 + 300) == 2, truth > 0) > 0.8


def test_place_tells_a_class_from_others_that_look_like_it():
    truth = balls((36, 60, 60), *[(18, y, x, 7) for y in (10, 30, 50) for x in (10, 30, 50)])
    strokes = np.zeros_like(truth)
    strokes[15:22:3, 28:33, 30] = 2
    strokes[(3, 18, 33), 10:51:40] = 1
    found = annotate.learn(photographed(truth), strokes, kind="classes").predict(
        photographed(truth)
    )
    assert iou(found == 2, truth == 5) > 0.6


def test_a_class_is_turned_into_objects():
    objects = annotate.objects_of_class(IMAGE, TRUTH > 0)
    assert f1(objects, TRUTH, 0.8) > 0.97 and not objects[TRUTH == 0].any()
    assert not annotate.objects_of_class(IMAGE, TRUTH > 999).any()


def test_what_does_not_fit_is_named(either):
    for image, what in ((np.stack([IMAGE] * 3, -1), "2D with RGB"), (VOLUME, "3D with 1 channel")):
        with pytest.raises(ValueError, match=f"2D with 1 channel, but this one is {what}"):
            either.predict(image)


@pytest.mark.parametrize(
    ("arguments", "keywords", "words"),
    [
        ((IMAGE, 0 * TRUTH), {}, "no objects"),
        ((IMAGE, TRUTH > 0), {"kind": "classes"}, "two classes"),
        ((IMAGE, TRUTH[1:]), {}, "spatial shape"),
        (([IMAGE, IMAGE], TRUTH), {}, "list of as many"),
        (([IMAGE, IMAGE], [TRUTH]), {}, "2 images, but annotations has 1"),
        (([IMAGE, VOLUME], [TRUTH, SOLIDS]), {}, "Image 2 is 3D"),
        (([], []), {}, "empty"),
        ((IMAGE, TRUTH), {"kind": "things"}, "kind"),
        ((IMAGE, TRUTH), {"least_score": 2}, "least_score"),
    ],
)
def test_bad_teaching_is_refused(arguments, keywords, words):
    with pytest.raises(ValueError, match=words):
        annotate.learn(*arguments, **keywords)


def test_a_saved_model_gives_the_same_labels_without_scikit_learn(either, tmp_path, monkeypatch):
    image = crowd((100, 100), 11, seed=4)[0]
    either.save(path := tmp_path / "any name")
    either.save(path)
    monkeypatch.setattr(ExtraTreesClassifier, "fit", None)
    loaded = annotate.load_model(path)
    assert (loaded.kind, loaded.digest) == (either.kind, either.digest)
    for each in (IMAGE, image):
        assert_array_equal(loaded.predict(each), either.predict(each))


def rewritten(path, change):
    with np.load(path) as stored:
        arrays = dict(stored)
    notes = json.loads(arrays["notes"].tobytes())
    change(notes, arrays)
    with path.open("wb") as file:
        np.savez(file, **arrays | {"notes": np.frombuffer(json.dumps(notes).encode(), np.uint8)})


def test_a_damaged_or_newer_model_is_named(either, tmp_path):
    path, array = tmp_path / "m.model", "cells" if either.kind == "instances" else "children"
    changes = [
        lambda notes, arrays: arrays.pop(array),
        lambda notes, arrays: arrays.update({array: arrays[array][..., :1]}),
        lambda notes, arrays: arrays.update({array: np.array([print], object)}),
        lambda notes, arrays: arrays[array].fill(np.inf if array == "cells" else 0),
        lambda notes, arrays: notes.update(lessons=[]),
        lambda notes, arrays: notes.update(kind="other"),
    ]
    for change in changes:
        path.unlink(missing_ok=True)
        either.save(path)
        rewritten(path, change)
        with pytest.raises(ValueError, match=r"m\.model is damaged"):
            annotate.load_model(path)
    rewritten(path, lambda notes, arrays: notes.update(version=3))
    with pytest.raises(ValueError, match=r"version 3.*Update"):
        annotate.load_model(path)
    for content in (b"", path.read_bytes()[:999], pickle.dumps(print)):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            annotate.load_model(path)
        with pytest.raises(FileExistsError, match="not a model"):
            either.save(path)
        assert path.read_bytes() == content


def test_a_model_that_unpacks_to_too_much_is_refused(model, tmp_path, monkeypatch):
    model.save(path := tmp_path / "m.model")
    with zipfile.ZipFile(path) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
    monkeypatch.setattr("napari_adaptels.annotate.learning.files.MOST_BYTES", size - 1)
    with pytest.raises(ValueError, match="unpacks"):
        annotate.load_model(path)


def test_background_marks_are_saved_and_teach(tmp_path):
    marked = np.zeros(TRUTH.shape, bool)
    marked[40:43, 20:90] = TRUTH[40:43, 20:90] == 0
    runs = background.runs_of(Region(np.s_[0:150, 0:190], marked), (0, 0))
    annotate.save_work(tmp_path / "a.tif", annotate.Work(five_of(TRUTH), background=runs))
    work = annotate.load_work(tmp_path / "a.tif")
    assert_array_equal(work.labels, five_of(TRUTH))
    expected = annotate.learn(IMAGE, five_of(TRUTH), background=marked)
    assert annotate.learn(IMAGE, work).digest == expected.digest


def test_background_marks_are_kept_in_a_store_by_their_place_in_the_whole(tmp_path):
    known, box = annotate.describe_image(IMAGE), np.s_[40:80, 50:100]
    arguments = tmp_path / "a.zarr", IMAGE.shape, known, write_label_metadata
    with annotate.VolumeAnnotation(*arguments) as volume:
        volume.write(box, replace(volume.read(box), background=frozenset({(45, 60, 9)})))
    with annotate.VolumeAnnotation(*arguments) as volume:
        whole = volume.read(np.s_[:, :])
    assert whole.background_mask().sum() == whole.background_mask()[45, 60:69].sum() == 9
    assert not whole.labels.any()


@settings(max_examples=25)
@given(st.integers(0, 999))
def test_runs_keep_their_pixels_in_any_part_of_the_image(seed):
    rng = np.random.default_rng(seed)
    mask, start = rng.random((3, 5, 9)) < 0.6, rng.integers(0, 3, 3)
    runs = background.runs_of(Region(np.s_[0:3, 0:5, 0:9], mask), (10, 20, 30))
    part = mask[start[0] :, start[1] : 4, start[2] : 7]
    assert_array_equal(background.mask_of(runs, np.add(start, (10, 20, 30)), part.shape), part)


def test_the_forest_votes_as_scikit_learn_does(rng):
    rows = rng.normal(size=(400, 6)).astype(np.float32)
    codes = (rows[:, 0] > 0).astype(int) + (rows[:, 1] > 1)
    theirs = ExtraTreesClassifier(
        16, max_depth=12, min_samples_leaf=2, class_weight="balanced", random_state=0
    ).fit(rows[:200], codes[:200])
    assert_allclose(
        Forest.fitted(rows[:200], codes[:200]).votes(rows), theirs.predict_proba(rows), atol=1e-5
    )


@pytest.mark.parametrize(("side", "step", "outputs"), [(3, 1, 24), (3, 2, 16), (1, 1, 31)])
def test_a_layer_convolves(rng, side, step, outputs):
    x, matrix = rng.normal(size=(2, 4, 10, 5)), rng.normal(size=(side * side * 5 + 1, outputs))
    found = convolved(
        *(a.astype(np.float32) for a in (x, matrix[:-1], matrix[-1])), side, step, -1.0
    )
    padded = np.pad(x, [(0, 0), *[(side // 2,) * 2] * 2, (0, 0)])
    for plane, y, i in np.ndindex(found.shape[:3]):
        window = padded[plane, step * y :, step * i :][:side, :side].ravel()
        assert_allclose(found[plane, y, i], (window @ matrix[:-1] + matrix[-1]).clip(-1), atol=1e-4)


def test_resampling_averages_down_and_interpolates_up(rng):
    values = rng.random((12, 5, 2), np.float32)
    found = resampled(values, [np.arange(1.0, 12, 3), np.arange(0, 4.1, 0.5)], [3, 0.5])
    means = values.reshape(4, 3, 5, 2).mean(axis=1)
    assert_allclose(found[:, ::2], means, atol=1e-6)
    assert_allclose(found[:, 1::2], (means[:, 1:] + means[:, :-1]) / 2, atol=1e-6)


def test_a_hill_is_all_that_climbs_to_one_peak(rng):
    heights, is_land = rng.random((4, 5, 6), np.float32), rng.random((4, 5, 6)) < 0.8
    numbers, steps = hills(heights, is_land), [*np.eye(3, dtype=int), *-np.eye(3, dtype=int)]
    land, peaks = {*map(tuple, np.argwhere(is_land))}, set()
    for cell in land:
        top = max(({tuple(cell + step) for step in steps} & land) | {cell}, key=heights.__getitem__)
        assert numbers[top] == numbers[cell] > 0
        peaks |= {cell} & {top}
    assert numbers.max() == len(peaks) and not numbers[~is_land].any()


def test_pixels_take_the_label_that_weighs_most_where_the_margin_is_positive(rng):
    labels, margins = rng.integers(0, 4, (3, 4, 5), np.uint32), rng.normal(size=(3, 4, 5))
    places = [rng.random(7) * (length - 1) for length in labels.shape]
    found, grid = np.zeros((7, 7, 7), np.uint32), np.meshgrid(*places, indexing="ij")
    paint_cells(labels, margins.astype(np.float32), *places, found)
    shares = [ndimage.map_coordinates(1.0 * (labels == n), grid, order=1) for n in (1, 2, 3)]
    is_inside = ndimage.map_coordinates(margins, grid, order=1) > 0
    assert_array_equal(found, (np.argmax(shares, axis=0) + 1) * is_inside)
