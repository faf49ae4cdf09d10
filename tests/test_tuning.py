"""The sweep and the fit, without napari."""

import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage
from shapes import crowd, five_of
from skimage import draw

import napari_adaptels as na
from napari_adaptels.tuning import fit, sweep


def discs(radius, contrast=40, side=200):
    """A noisy image of 25 discs, and their labels."""
    truth = np.zeros((side, side), int)
    for number, centre in enumerate(np.ndindex(5, 5), 1):
        truth[draw.disk(np.add(centre, 0.5) * side / 5, radius)] = number
    return (truth > 0) * contrast + np.random.default_rng(0).normal(0, 4, truth.shape), truth


def test_each_trial_is_what_the_plain_function_gives(photograph):
    tree = na.adaptel_tree(photograph, sigma=1)
    trials = sweep(photograph, [80, 40], compactness=(5, 20), sigma=1).trials
    assert [trial.column for trial in trials] == [40, 80] * 4
    for trial in trials:
        settings = trial.settings
        if settings.method == "snic":
            count = round(trial.labels.size / settings.segment_size)
            expected = na.snic(photograph, count, compactness=settings.compactness, sigma=1)
        elif settings.method == "tree":
            expected = tree.cut(settings.threshold)
        else:
            expected = na.adaptels(photograph, settings.threshold, sigma=1)
        assert_array_equal(trial.labels, expected)
        assert trial.count == expected.max()


@pytest.mark.parametrize("methods", [("adaptels", "tree", "snic"), ("snic", "tree")])
def test_methods_are_compared_at_equal_count(photograph, methods):
    for trial in sweep(photograph, [40, 80], methods=methods).trials:
        assert trial.count == pytest.approx(
            int(na.adaptels(photograph, trial.column).max()), rel=0.06
        )


def test_table_and_picture(tmp_path):
    image, truth = discs(12)
    result = sweep(image, truth=truth)
    table = result.table()
    assert len(table) == 12
    assert table.threshold[1] == na.suggest_threshold(image)
    assert table.cuse.tolist() == [na.metrics.evaluate(t.labels, truth).cuse for t in result.trials]
    assert table.size_median[0] == np.median(np.bincount(result.trials[0].labels.ravel())[1:])
    assert table.explained_variation[:4].is_monotonic_decreasing
    result.save(tmp_path / "table.CSV")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "table.CSV"), table)
    with pytest.raises(ValueError, match="must end in"):
        result.save(tmp_path / "table.xls")
    result.save(tmp_path / "sheet.png")
    red, _, blue = iio.imread(tmp_path / "sheet.png").astype(int).T[:3]
    assert (red - blue > 100).mean() > 0.01


@pytest.mark.parametrize("share", [1, 0.8, 0])
def test_trials_explain_the_variation_that_their_labels_do(blobs, rng, share):
    image, mask = blobs(2, 90, 80), rng.random((90, 80)) < share
    for trial in sweep(image, mask=mask, channel_axis=0, sigma=0, value_range=(0, 100)).trials:
        expected = na.metrics.explained_variation(trial.labels, np.moveaxis(image, 0, -1))
        assert trial.explained_variation == pytest.approx(expected, abs=1e-3)


def test_masked_pixels_are_no_leak():
    image, truth = discs(12)
    mask = np.indices(truth.shape)[1] < 40
    trial = sweep(image, [20], methods=["adaptels"], truth=truth, mask=mask).trials[0]
    assert trial.scores.cuse < 0.01


def test_a_sweep_of_a_stack_reports_progress_and_can_be_cancelled(blobs):
    image, seen = blobs(12, 40, 40), []
    assert sweep(image, progress=seen.append).picture().axes[0].images
    assert seen == sorted(seen)
    assert seen[-1] == 1

    def cancel(done):
        if done > 0.3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep(image, progress=cancel)


@pytest.mark.parametrize("method", ["adaptels", "tree", "snic"])
def test_a_fit_keeps_the_objects_and_a_much_coarser_scale_loses_them(method):
    image, truth = discs(9, contrast=20)
    few = truth * np.isin(truth, (1, 13, 25))
    found = fit(image, few, methods=[method])
    assert found.n_objects == 3

    def iou(factor):
        settings = found.settings
        if method == "snic":
            labels = na.snic(image, round(image.size / settings.segment_size / factor**2))
        elif method == "tree":
            labels = na.adaptel_tree(image).cut(settings.threshold * factor)
        else:
            labels = na.adaptels(image, settings.threshold * factor)
        return na.metrics.achievable_iou(labels, few)

    assert iou(1) == pytest.approx(found.iou)
    assert iou(1) >= 0.9 * found.best_iou > 0.7
    assert iou(3) < 0.9 * found.best_iou


def test_small_objects_need_a_finer_fit_than_large_ones():
    small, large = (fit(*discs(radius, 20), methods=["snic"]).settings for radius in (4, 16))
    assert small.segment_size < large.segment_size / 2


def test_unannotated_objects_are_not_background():
    image, truth = discs(12)
    few = fit(image, truth * np.isin(truth, (1, 13, 25)))
    assert few.iou > 0.85
    assert 0.5 < few.settings.threshold / fit(image, truth).settings.threshold < 2


def test_objects_drawn_in_one_plane_of_a_stack_go_on_beside_it():
    image, truth = na.samples.synthetic_nuclei((32, 96, 96))
    drawn = np.zeros_like(truth)
    drawn[16] = truth[16]
    assert fit(image, drawn, spacing=(2, 1, 1)).iou > 0.6


def test_strokes_need_only_stay_apart():
    image, truth = discs(12)
    marks = np.zeros_like(truth)
    marks[100, 92:108], marks[115, 90:110] = 1, 2
    labels = na.adaptels(image, fit(image, marks, strokes=True).settings.threshold)
    assert labels[100, 100] != labels[115, 100]
    assert labels.max() < na.adaptels(image).max()


@pytest.mark.parametrize(
    ("call", "keywords", "message"),
    [
        (sweep, {"thresholds": []}, "thresholds"),
        (sweep, {"thresholds": [0]}, "thresholds"),
        (sweep, {"methods": ["slic"]}, "methods"),
        (sweep, {"compactness": -1}, "compactness"),
        (sweep, {"n_segments": 5}, "n_segments"),
        (sweep, {"truth": np.ones((3, 3), int)}, "truth"),
        (fit, {"annotation": np.zeros((20, 20), int)}, "empty"),
        (fit, {"annotation": np.ones((20, 20))}, "annotation"),
        (fit, {"annotation": np.eye(20, dtype=int), "strokes": True}, "two labels"),
        (fit, {"annotation": np.eye(20, dtype=int), "keep": 90}, "keep"),
    ],
)
def test_errors_name_the_cause(rng, call, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(rng.random((20, 20)), **keywords)


def test_leaks_are_what_cuse_counts(rng):
    labels, truth = rng.integers(-3, 9, (2, 20, 30))
    assert na.metrics.leaks(labels, truth).mean() == na.metrics.evaluate(labels, truth).cuse


def test_explained_variation_is_that_of_the_mean_colours(rng):
    labels, image = rng.integers(6, size=(20, 30)), rng.random((20, 30, 3))
    image[labels == 0] = np.nan
    means = np.array([image[labels == label].mean(axis=0) for label in range(6)])[labels]
    expected = np.nanvar(means, axis=(0, 1)).sum() / np.nanvar(image, axis=(0, 1)).sum()
    assert na.metrics.explained_variation(labels, image) == pytest.approx(expected)


def test_a_fit_to_five_bright_objects_keeps_the_dim_ones():
    truth = crowd((200, 200), 9)[1]
    light = np.where(truth % 4, 50, 100) * (truth > 0)
    image = ndimage.gaussian_filter(light * 1.0, 0.8) + np.random.default_rng(0).normal(
        0, 1, truth.shape
    )
    settings = na.tuning.fit(image, five_of(truth * (truth % 4 == 0))).settings
    assert na.metrics.achievable_iou(na.segment(image, settings), truth) > 0.75


def test_several_images_are_scored_and_fitted_at_one_setting():
    images, truths = zip(*(crowd((90, 100), radius) for radius in (12, 5)), strict=True)
    sweep = na.tuning.sweep(images, [20, 60], methods=["adaptels"], truth=truths)
    each = sweep.table(per_image=True)
    expected = na.metrics.evaluate(na.adaptels(images[1], 60), truths[1]).cuse
    assert each.query("image == 1 and threshold == 60")["cuse"].item() == pytest.approx(expected)
    assert sweep.table()["cuse"].tolist() == pytest.approx(
        each.groupby("threshold")["cuse"].mean().tolist()
    )
    fit = na.tuning.fit(images, truths)
    assert fit.n_objects == sum(truth.max() for truth in truths)
    assert min(fit.image_ious) < fit.iou < max(fit.image_ious)
    with pytest.raises(ValueError, match="list of as many"):
        na.tuning.fit(images, truths[0])
