"""Adaptels and SNIC against their plain, slow versions."""

import naive
import numpy as np
import pytest
from naive import assert_valid, same_partition
from numpy.testing import assert_allclose, assert_array_equal
from skimage.color import rgb2lab

import napari_adaptels as na
from napari_adaptels._image.input import Input
from napari_adaptels._image.preparing import prepare
from napari_adaptels._kernels.pixels import UNIT
from napari_adaptels._settings import Settings
from napari_adaptels._util.workers import Workers

AS_GIVEN = {"value_range": (0, 100), "sigma": 0}


def features_of(image, sigma=0, value_range=None, **keywords):
    features = prepare(
        Input.of(image, **keywords), Settings(sigma=sigma, value_range=value_range), Workers(2)
    )
    return features.lattice.view(features.values).squeeze() / UNIT


def unexplained(labels, image):
    means = np.bincount(labels.ravel(), image.ravel()) / np.maximum(np.bincount(labels.ravel()), 1)
    return np.abs(image - means[labels]).mean()


@pytest.mark.parametrize("dtype", [np.uint8, float])
def test_colours_are_cielab(rng, dtype):
    image = rng.integers(256, size=(200, 300, 3), dtype=np.uint8)
    assert_allclose(features_of(image.astype(dtype)), rgb2lab(image), atol=0.25)


def test_smoothing_ignores_masked_pixels_and_follows_spacing(blobs, rng):
    image, valid = blobs(20, 200, 300), rng.random((20, 200, 300)) > 0.3
    smoothed = features_of(image, 1.5, (0, 100), mask=valid, spacing=(2, 1, 1))
    expected = naive.masked_gaussian(image, valid, (0.75, 1.5, 1.5))
    assert_allclose(smoothed[valid], expected[valid], atol=0.02)


def test_a_row_is_cut_where_the_plain_version_cuts_it():
    # One pixel at a time reaches the queue here, so its coarse levels cannot change the order.
    row = np.repeat([0.0, 40, 43, 90, 20, 95], [7, 5, 6, 9, 1, 8])[None]
    assert same_partition(na.adaptels(row, 30, **AS_GIVEN), naive.adaptels(row, 30, 1))


@pytest.mark.parametrize(
    ("shape", "connectivity"), [((90, 90), 1), ((90, 90), 2), ((22, 22, 22), 1)]
)
def test_adaptels_are_as_many_and_as_even_as_the_plain_version(blobs, shape, connectivity):
    # Growth is chaotic: one tie that falls the other way moves every later seed.
    image = blobs(*shape)
    ours = na.adaptels(image, 25, connectivity=connectivity, **AS_GIVEN)
    plain = naive.adaptels(image, 25, connectivity)
    assert ours.max() / plain.max() == pytest.approx(1, abs=0.12)
    assert unexplained(ours, image) / unexplained(plain, image) == pytest.approx(1, abs=0.08)


def test_the_region_energy_bounds_the_sum_over_each_segment(blobs):
    image = blobs(100, 100)
    labels = na.adaptels(image, 60, energy="region", **AS_GIVEN)
    per_segment = unexplained(labels, image) * image.size / labels.max()
    assert 15 < per_segment < 60


@pytest.mark.parametrize("shape", [(60, 70), (16, 18, 20)])
def test_snic_agrees_with_the_plain_version(blobs, rng, shape):
    image = blobs(*shape)
    seeds = np.stack(np.unravel_index(rng.choice(image.size, 12, replace=False), shape), axis=1)
    ours = na.snic(image, seeds=seeds, compactness=40, **AS_GIVEN)
    assert_array_equal(ours[tuple(seeds.T)], np.arange(1, 13))
    assert (ours == naive.snic(image, seeds, 40)).mean() > 0.9


def test_snic_skips_masked_and_repeated_seeds_and_covers_other_islands():
    mask = np.ones((10, 30), bool)
    mask[:, 20] = False
    labels = na.snic(np.zeros((10, 30)), seeds=[(5, 15), (5, 20), (5, 15), (5, 2)], mask=mask)
    assert_valid(labels, mask)
    assert labels[5, [15, 2, 25]].tolist() == [1, 2, 3]


@pytest.mark.parametrize("count", [50, 333, 4000])
@pytest.mark.parametrize("energy", ["path", "region"])
def test_n_segments_is_met(photograph, count, energy):
    labels = na.adaptels(photograph, n_segments=count, energy=energy)
    assert_valid(labels)
    assert labels.max() == count


def test_an_impossible_count_gives_the_nearest_with_a_warning():
    with pytest.warns(UserWarning, match="nearest is 1"):
        assert na.adaptels(np.zeros((50, 50)), n_segments=100).max() == 1
    islands = np.indices((20, 20)).sum(axis=0) % 2 == 0
    with pytest.warns(UserWarning, match="nearest is 200"):
        assert_valid(na.adaptels(np.zeros((20, 20)), n_segments=50, mask=islands), islands)


def test_the_default_threshold_is_the_suggested_one(photograph):
    assert_array_equal(
        na.adaptels(photograph), na.adaptels(photograph, na.suggest_threshold(photograph))
    )


@pytest.mark.parametrize(
    ("function", "keywords"),
    [
        (na.adaptels, {"threshold": 0}),
        (na.adaptels, {"threshold": np.nan}),
        (na.adaptels, {"threshold": "9"}),
        (na.adaptels, {"threshold": 9, "n_segments": 9}),
        (na.adaptels, {"connectivity": 3}),
        (na.adaptels, {"energy": "other"}),
        (na.snic, {"compactness": -1}),
        (na.snic, {"seeds": [(1, 99)]}),
        (na.snic, {"seeds": [1, 2]}),
        (na.snic, {"seeds": [(1, 1)], "n_segments": 9}),
        (na.adaptel_tree, {"leaf_threshold": -2}),
    ],
)
def test_errors_name_the_argument(function, keywords):
    with pytest.raises((ValueError, TypeError), match=next(iter(keywords))):
        function(np.ones((8, 9)), **keywords)
