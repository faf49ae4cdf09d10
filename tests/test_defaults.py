"""With no arguments, the first result is a useful one."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from scipy import ndimage
from skimage import data

import napari_adaptels as na


@pytest.mark.parametrize("name", ["astronaut", "camera", "coffee", "immunohistochemistry"])
def test_photographs_are_not_smoothed(name):
    image = getattr(data, name)()
    labels = na.adaptels(image)
    assert_array_equal(labels, na.adaptels(image, sigma=0))
    assert 200 < labels.size / labels.max() < 533


def test_noise_is_not_traced(rng):
    truth = data.binary_blobs(256, 0.15, rng=1)
    image = rng.normal(truth, 0.6)
    smoothed, raw = (na.metrics.evaluate(na.adaptels(image, sigma=s), truth) for s in (None, 0))
    assert smoothed.cuse < 0.6 * raw.cuse


@pytest.mark.parametrize("corner", [(0, 0), (300, 500), (700, 100), (310, 420)])
def test_the_automatic_threshold_finds_a_small_busy_area(rng, corner):
    image = rng.normal(0, 0.002, (1000, 1000))
    busy = tuple(slice(start, start + 280) for start in corner)
    image[busy] += ndimage.gaussian_filter(rng.normal(size=(280, 280)), 1.5) * 6
    assert 0.7 < na.adaptels(image).max() / 2500 < 1.4


def test_a_small_volume_gets_enough_segments(blobs):
    assert 100 < na.adaptels(blobs(35, 50, 35)).max() < 220


def test_dim_nuclei_are_kept():
    image, truth = na.samples.synthetic_nuclei()
    labels = na.adaptels(image, spacing=na.samples.NUCLEI_SPACING)
    table = na.region_table(truth, image).query("num_pixels > 1000")
    dimmest = table.nsmallest(5, "intensity_mean").label
    assert na.metrics.achievable_iou(labels, truth * np.isin(truth, dimmest)) > 0.7


@pytest.mark.parametrize(
    ("name", "least"), [("fluo2d_hela_16bit/t13", 0.8), ("histology_dsb2018/00ae65c1", 0.65)]
)
def test_real_nuclei_are_kept(shared_data, name, least):
    image, truth = (
        tifffile.imread(shared_data / "truth" / f"{name}{end}.tif") for end in ("", ".truth")
    )
    assert na.metrics.achievable_iou(na.adaptels(image), truth) > least
