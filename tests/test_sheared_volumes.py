"""Spacing, volumes, layers and written labels of volumes whose axes are not perpendicular."""

import math
import warnings
from pathlib import Path

import microscopes
import mrcfile
import nibabel
import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from napari.layers import Layer
from numpy.testing import assert_allclose, assert_array_equal

from napari_adaptels import io
from napari_adaptels._napari.common.placing import placement_of
from napari_adaptels._napari.files.reader import read

LABELS = np.arange(6 * 7 * 8, dtype=np.uint16).reshape(6, 7, 8) % 5
TILT = math.radians(30)
CELL_ANGLES = (80, 100, 120)


@pytest.fixture(autouse=True)
def _use_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_tilted_ct():
    for path in microscopes.dicom("ct", LABELS):
        with microscopes.edited(path) as dataset:
            dataset.ImageOrientationPatient = [1, 0, 0, 0, round(math.cos(TILT), 8), -0.5]
    return "ct"


def write_oblique_map(angles=CELL_ANGLES):
    with mrcfile.new("map.mrc", LABELS) as file:
        file.voxel_size = (1, 2, 3)
        file.header.cellb = angles
        file.header.nystart = 4
    return "map.mrc"


def compute_cell_volume():
    cosines = np.cos(np.radians(CELL_ANGLES))
    return 6 * math.sqrt(1 - (cosines**2).sum() + 2 * cosines.prod())


SOURCES = [
    (write_tilted_ct, (2 * math.cos(TILT), 0.5, 0.25)),
    (write_oblique_map, (compute_cell_volume() / math.sqrt(3), math.sqrt(3), 1)),
]


@pytest.mark.parametrize(("write_source", "spacing"), SOURCES)
def test_spacing_table_and_layer_agree(write_source, spacing):
    path = write_source()
    image = io.read_image(path)
    assert_allclose(image.spacing, spacing, rtol=1e-6)
    io.write_table("table.csv", np.ones_like(LABELS), image)
    volume = pd.read_csv("table.csv")["area"].item()
    assert volume == pytest.approx(LABELS.size * math.prod(spacing))
    layer = Layer.create(*read(path)[0])
    # With a diagonal matrix, the cursor addresses the pixel that a 2D view displays.
    steps = np.array([layer.data_to_world(step) for step in np.eye(3)])
    assert_allclose(abs(steps - layer.data_to_world((0, 0, 0))), np.diag(spacing), atol=1e-6)
    assert placement_of(layer).lies_like(image.placement)
    layer.scale = layer.scale * 2
    scaled = placement_of(layer)
    assert_allclose(scaled.affine[:3, :3], 2 * image.placement.affine[:3, :3], atol=1e-12)
    assert_allclose(scaled.spacing, np.multiply(spacing, 2), rtol=1e-6)


@pytest.mark.parametrize("extension", ["tif", "ome.tif", "zarr", "h5", "nrrd", "nii.gz", "mrc"])
@pytest.mark.parametrize("offset", [(0, 0, 0), (1, 2, 3)])
@pytest.mark.parametrize(("write_source", "spacing"), SOURCES)
def test_written_labels_keep_the_shear(write_source, spacing, offset, extension):
    source = io.read_image(write_source()).placement.cropped(offset)
    io.write_labels(f"labels.{extension}", LABELS, source)
    labels = io.read_labels(f"labels.{extension}")
    assert_array_equal(labels.data, LABELS)
    angstroms = {"Å": 1, "µm": 1e4, "mm": 1e7}
    factor = angstroms[labels.unit] / angstroms[source.unit]
    assert_allclose(np.multiply(labels.spacing, factor), spacing, rtol=1e-5)
    affine = labels.placement.affine[:3] * factor
    expected = source.affine[:3]
    if extension == "mrc" and source.is_ras:  # MRC states lengths and angles, but no rotation.
        affine = affine[:, :3].T @ affine[:, :3]
        expected = expected[:, :3].T @ expected[:, :3]
    else:
        assert labels.placement.is_oblique_cell == source.is_oblique_cell
    assert_allclose(affine, expected, atol=1e-5)


def test_other_libraries_locate_a_voxel_of_a_tilted_ct():
    image = io.read_image(write_tilted_ct())
    expected_lps = np.array([5 + 4 * 0.25, 6 + 3 * 0.5 * math.cos(TILT), 7 + 2 * 2 - 3 * 0.25])
    io.write_labels("labels.nrrd", LABELS, image)
    position = sitk.ReadImage("labels.nrrd").TransformIndexToPhysicalPoint((4, 3, 2))
    assert_allclose(position, expected_lps, atol=1e-5)
    io.write_labels("labels.nii", LABELS, image)
    position = nibabel.load("labels.nii").affine[:3] @ (4, 3, 2, 1)
    assert_allclose(position, expected_lps * (-1, -1, 1), atol=1e-5)


def test_mrc_start_indices_count_along_the_cell_edges():
    affine = io.read_image(write_oblique_map((90, 90, 120))).placement.affine
    assert_allclose(affine[:3, -1], (0, 4 * math.sqrt(3), -4), atol=1e-5)


def test_unset_mrc_angles_are_right_angles_and_reading_does_not_warn():
    path = write_oblique_map((0, 0, 0))
    with warnings.catch_warnings(action="error"):
        image = io.read_image(path)
    assert image.spacing == (3, 2, 1)
    assert image.placement.is_aligned


def test_impossible_mrc_angles_are_rejected():
    with pytest.raises(ValueError, match=r"cell angles.*10\.0, 10\.0, 90\.0"):
        io.read_image(write_oblique_map((10, 10, 90)))


def test_a_sheared_nifti_sform_is_not_rescaled_to_pixdim():
    sform = np.array([[0.5, 0, 0, 0], [0, 0.5, 1.5, 0], [0, 0, 2, 0], [0, 0, 0, 1]])
    file = nibabel.Nifti1Image(LABELS.T, None)
    file.header.set_sform(sform, "scanner")
    file.header.set_zooms((0.5, 0.5, 2))
    file.to_filename("image.nii")
    image = io.read_image("image.nii")
    assert image.spacing == (2, 0.5, 0.5)
    io.write_labels("labels.nii", LABELS, image.placement.cropped((1, 0, 0)))
    assert_allclose(nibabel.load("labels.nii").affine @ (0, 0, 1, 1), sform @ (0, 0, 2, 1))


@pytest.mark.parametrize("name", ["labels.tif", "labels.h5"])
def test_released_labels_keep_their_affine(name):
    labels = io.read_labels(Path(__file__).parent / "released" / "sheared" / name)
    expected = [[2.5, -0.3, 0, 7], [0, 0.4, 0, -6], [0, 0, -0.25, -5]]
    assert_allclose(labels.placement.affine[:3], expected)
    assert_allclose(labels.spacing, (2, 0.5, 0.25))
