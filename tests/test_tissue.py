"""`find_tissue` on fluorescence images."""

import dask.array as da
import numpy as np
import pytest
import tifffile
from scipy import ndimage
from shapes import balls

from napari_adaptels import io


def render_image(signal):
    noise = np.random.default_rng(0).normal(0, 30, signal.shape)
    return (500 + 2000 * ndimage.gaussian_filter(signal, 1, axes=(-2, -1)) + noise).astype("u2")


def find_mask(pixels, axes="YX"):
    return np.asarray(io.find_tissue(io.Image(pixels, axes)))


@pytest.mark.parametrize("padding", [0, 60])
@pytest.mark.parametrize("stroma_level", [0.05, 0.3])
def test_section_that_fills_the_frame_is_kept_without_its_cavity(stroma_level, padding, rng):
    is_cavity = balls((300, 300), (140, 160, 80)) > 0
    is_nucleus = ndimage.distance_transform_edt(rng.random(is_cavity.shape) > 5e-4) < 7
    pixels = render_image(np.where(is_nucleus, 1, stroma_level) * ~is_cavity)
    mask = find_mask(np.pad(pixels, [(padding, 0), (0, 0)]))
    assert mask[padding:][~is_cavity].mean() > 0.99
    assert mask[padding:][is_cavity].mean() < 0.25
    assert not mask[: padding // 2].any()


def test_dim_and_small_objects_are_kept_beside_bright_ones():
    labels = balls((300, 2048), (60, 60, 20), (200, 900, 10), (150, 1500, 2), (0, 300, 30))
    mask = find_mask(render_image(np.array([0, 1, 0.02, 0.2, 1])[labels]))
    assert mask[np.isin(labels, [1, 3, 4])].all() and mask.mean() < 0.05
    assert mask[labels == 2].mean() > 0.9  # Its contrast is 1.3 times the noise.


@pytest.mark.parametrize("axes", ["ZYX", "TYX"])
@pytest.mark.parametrize("sign", [1, -0.2])
def test_objects_outside_the_middle_plane_are_kept(axes, sign):
    labels = balls((21, 100, 200), (2, 30, 30, 6), (10, 60, 100, 6), (19, 40, 170, 6))
    mask = find_mask(da.from_array(render_image(sign * (labels > 0).astype(float)), 7 * 10), axes)
    assert mask[labels > 0].all() and mask.mean() < 0.2


def test_volume_whose_projection_has_no_background_keeps_its_objects():
    labels = np.zeros((16, 64, 64), int)
    labels[2:6, :, :32] = 1
    labels[10:14, :, 32:] = 2
    assert find_mask(render_image(1.0 * (labels > 0)), "ZYX").all()


def test_unstained_interior_of_a_cell_is_kept():
    radii = np.hypot(*(np.indices((400, 400)) - 200))
    assert find_mask(render_image(1.0 * (abs(radii - 30) < 2)))[radii < 30].all()


@pytest.mark.parametrize("name", ["fluo2d_hela_16bit", "fluo2d_t_cells"])
def test_no_annotated_object_is_excluded(name, shared_data):
    path = max((shared_data / "truth" / name).glob("*.truth.tif"))
    labels = tifffile.imread(path)
    mask = find_mask(tifffile.imread(str(path).replace(".truth", "")))
    assert set(np.unique(labels[mask])) >= set(np.unique(labels))
