"""Stain densities do not depend on how the RGB values are stored."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage.color import hed2rgb

import napari_adaptels as na

COLOURS = hed2rgb(np.array([[[0.08, 0, 0], [0, 0.08, 0], [0, 0, 0.08], [0, 0, 0]]]))
COLUMNS = ["haematoxylin_mean", "eosin_mean", "dab_mean"]


@pytest.mark.parametrize(
    ("white", "dtype"), [(255, "u2"), (4095, "u2"), (16383, ">u2"), (255, "f4"), (65535, "f8")]
)
def test_stain_densities_follow_the_bit_depth(white, dtype):
    labels = np.array([[1, 2, 3, 4]])
    expected = na.region_table(labels, COLOURS, stains=True)[COLUMNS]
    image = np.rint(COLOURS * white).astype(dtype)
    with_alpha = np.dstack([image, np.full((1, 4), 65535)]).astype(dtype)
    for stored in (image, with_alpha, da.from_array(image, (1, 1, 3))):
        assert_allclose(na.region_table(labels, stored, stains=True)[COLUMNS], expected, atol=0.01)
