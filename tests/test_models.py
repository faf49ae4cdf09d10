"""Each noise model does what it claims, on images whose noise is known."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from skimage import data

import napari_adaptels as na


@pytest.mark.parametrize(
    ("dim", "bright", "gain", "offset", "read_noise"),
    [(10, 1000, 1, 0, 0), (2, 100, 1, 0, 0), (20, 400, 4, 33000, 6)],
)
def test_poisson_cuts_bright_and_dim_areas_alike(rng, dim, bright, gain, offset, read_noise):
    photons = np.where(np.arange(512) < 256, dim, bright) * np.ones((256, 1))
    image = rng.normal(rng.poisson(photons) * gain + offset, read_noise).round()

    def bright_over_dim(model):
        labels = na.adaptels(image, n_segments=400, model=model)
        return np.unique(labels[:, 262:]).size / np.unique(labels[:, :250]).size

    assert 0.75 < bright_over_dim("poisson") < 1.33
    assert bright_over_dim("laplace") > 10


def errors(noise):
    truth = data.binary_blobs(384, 0.15, rng=1)
    results = (
        na.adaptels(3 * truth + noise(truth.shape), n_segments=200, model=model, sigma=0, coarsen=0)
        for model in ("laplace", "gaussian")
    )
    return [na.metrics.evaluate(labels, truth).cuse for labels in results]


def test_gaussian_leaks_less_in_gaussian_noise(rng):
    laplace, gaussian = errors(rng.standard_normal)
    assert gaussian < 0.7 * laplace


def test_neither_model_minds_outliers(rng):
    assert max(errors(lambda shape: rng.standard_t(2, shape) / 2)) < 0.01


@pytest.mark.parametrize("value", [0, -5, 7])
def test_poisson_takes_a_constant_image(value):
    assert na.adaptels(np.full((40, 40), value), model="poisson").max() == 1


def test_a_channel_of_weight_zero_is_left_out(segment, blobs):
    image = np.stack([blobs(60, 70), blobs(60, 70)])
    assert_array_equal(segment(image, channel_axis=0, channel_weights=(0, 3)), segment(image[1]))


def test_boundaries_follow_the_heavier_channel(rng):
    truths = [data.binary_blobs(200, 0.1, rng=seed) for seed in (1, 2)]
    image = rng.normal(truths, 0.05)
    for weights in ((1, 0.1), (0.1, 1)):
        labels = na.adaptels(image, n_segments=40, channel_axis=0, channel_weights=weights)
        light, heavy = (na.metrics.evaluate(labels, truths[i]).cuse for i in np.argsort(weights))
        assert heavy < light / 3


def test_adaptels_follow_an_object_through_time_for_less_long_as_time_weighs_more(rng):
    t, y, x = np.ogrid[:24, :64, :96]
    disc = (y - 32) ** 2 + (x - 30 - t) ** 2 < 14**2
    video = rng.normal(disc, 0.1)
    ended = []
    for weight in (1, 6):
        labels = na.adaptels(video, n_segments=60, spacing=(weight, 1, 1))
        assert na.metrics.achievable_iou(labels, disc) > 0.85
        ended.append((labels[1:] != labels[:-1]).mean())
    assert ended[0] < ended[1] < 0.6
