"""Zarr chunk keys, OME-Zarr 0.6, and the axes of untagged HDF5 and zarr arrays."""

import shutil
from pathlib import Path

import dask.array as da
import h5py
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal
from ome_zarr import OMEZarrImage, OMEZarrLabels, OMEZarrMultiscale

from napari_adaptels import io
from napari_adaptels._napari.files.reader import read
from napari_adaptels._util.lazy import without_blanks

PIXELS = np.random.default_rng(0).integers(0, 9, (6, 16, 24), dtype=np.uint8)
BOXES = [(slice(y, y + 4), slice(x, x + 4)) for y in range(0, 48, 4) for x in range(0, 48, 4)]
SCALE = {"type": "scale", "scale": [2, 0.5, 0.25]}


@pytest.fixture(autouse=True)
def _use_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def create_sparse_array(**options):
    array = zarr.create_array("a.zarr", shape=(48, 48), chunks=(4, 4), dtype="u1", **options)
    array[5, 5] = 1
    array[45, 10] = 2
    return array


def find_nonzero_boxes(array):
    pixels = array[:]
    return [box for box in BOXES if pixels[box].any()]


@pytest.mark.parametrize("separator", ["/", "."])
@pytest.mark.parametrize(("zarr_format", "encoding"), [(2, "v2"), (3, "v2"), (3, "default")])
def test_stored_chunks_are_found_with_any_key_encoding(zarr_format, encoding, separator):
    array = create_sparse_array(
        zarr_format=zarr_format, chunk_key_encoding={"name": encoding, "separator": separator}
    )
    expected = find_nonzero_boxes(array)
    assert len(expected) == 2
    assert without_blanks(array, BOXES) == expected
    assert without_blanks(da.from_zarr(array, chunks=16), BOXES) == expected


@pytest.mark.parametrize("options", [{"shards": (16, 16)}, {"fill_value": 7}])
def test_shards_and_fill_values_lose_no_chunk(options):
    array = create_sparse_array(**options)
    boxes = without_blanks(array, BOXES)
    assert all(box in boxes for box in find_nonzero_boxes(array))


def test_chunks_behind_a_symbolic_link_are_found():
    array = create_sparse_array()
    target = Path(shutil.move("a.zarr/c", "chunks")).absolute()
    try:
        Path("a.zarr/c").symlink_to(target, target_is_directory=True)
    except OSError:
        pytest.skip("This account cannot create symbolic links.")
    assert without_blanks(array, BOXES) == find_nonzero_boxes(array)


@pytest.mark.filterwarnings("ignore:::ome_zarr")
def test_ome_zarr_06_is_read_with_its_labels():
    source = OMEZarrImage(
        data=PIXELS,
        axes="zyx",
        scale=dict(zip("zyx", SCALE["scale"], strict=True)),
        axes_units=dict.fromkeys("zyx", "micrometer"),
    )
    labels = {"cells": OMEZarrLabels(source, scale_factors=[2])}
    multiscale = OMEZarrMultiscale(source, scale_factors=[2], labels=labels)
    multiscale.to_ome_zarr("a.zarr", version="0.6")
    for image in (io.read_image("a.zarr"), io.read_labels("a.zarr/labels/cells")):
        assert (image.axes, image.spacing, image.unit) == ("ZYX", (2, 0.5, 0.25), "µm")
        assert_array_equal(image.data, PIXELS)
    layers = [(kind, options["scale"].tolist()) for _, options, kind in read("a.zarr")]
    assert layers == [("image", SCALE["scale"]), ("labels", SCALE["scale"])]


def write_ome_zarr_06(level_step, shared_step=None, intrinsic_unit="micrometer"):
    def describe_system(name, unit):
        return {"name": name, "axes": [{"name": n, "type": "space", "unit": unit} for n in "zyx"]}

    level_step = level_step | {"input": {"path": "0"}, "output": {"name": "intrinsic"}}
    multiscale = {
        "coordinateSystems": [
            describe_system("world", "nanometer"),
            describe_system("intrinsic", intrinsic_unit),
        ],
        "datasets": [{"path": "0", "coordinateTransformations": [level_step]}],
    }
    if shared_step:
        endpoints = {"input": {"name": "intrinsic"}, "output": {"name": "world"}}
        multiscale["coordinateTransformations"] = [shared_step | endpoints]
    group = zarr.open_group("a.zarr", mode="w")
    group.create_array("0", data=PIXELS)
    group.attrs["ome"] = {"version": "0.6", "multiscales": [multiscale]}
    return "a.zarr"


def test_ome_zarr_06_applies_a_sequence_and_a_shared_scale():
    steps = [SCALE, {"type": "translation", "translation": [1, 2, 3]}]
    sequence = {"type": "sequence", "transformations": steps}
    image = io.read_image(write_ome_zarr_06(sequence, {"type": "scale", "scale": [10] * 3}))
    assert (image.spacing, image.origin, image.unit) == ((20, 5, 2.5), (10, 20, 30), "nm")


def test_ome_zarr_06_is_measured_in_its_intrinsic_coordinate_system():
    image = io.read_image(write_ome_zarr_06(SCALE, {"type": "displacements", "path": "field"}))
    assert (image.spacing, image.unit) == ((2, 0.5, 0.25), "µm")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([{"type": "mapAxis", "mapAxis": [2, 1, 0]}], "'mapAxis'"),
        ([{"type": "scale", "path": "values"}], "'scale' stored in an array"),
        (
            [{"type": "identity"}, {"type": "affine", "affine": np.eye(3, 4).tolist()}, None],
            "affine",
        ),
    ],
)
def test_an_unsupported_transformation_is_rejected_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        io.read_image(write_ome_zarr_06(*arguments))


def test_an_old_ome_zarr_is_rejected_with_its_version():
    multiscale = {"version": "0.3", "axes": ["y", "x"], "datasets": [{"path": "0"}]}
    zarr.open_group("a.zarr", mode="w", zarr_format=2).attrs["multiscales"] = [multiscale]
    with pytest.raises(ValueError, match=r"version 0\.3"):
        io.read_image("a.zarr")


@pytest.mark.filterwarnings("ignore:.*does not say whether")
@pytest.mark.parametrize(
    ("shape", "axes"),
    [((9, 8, 3), "YXC"), ((9, 8, 1), "YXC"), ((7, 9, 8, 2), "ZYXC"), ((9, 8, 5), "ZYX")],
)
def test_a_short_last_axis_of_an_untagged_array_holds_channels(shape, axes):
    pixels = np.ones(shape, np.uint8)
    with h5py.File("a.h5", "w") as file:
        file["data"] = pixels
    zarr.create_array("a.zarr", data=pixels)
    assert io.read_image("a.h5").axes == axes
    assert io.read_image("a.zarr").axes == axes


def test_narrow_hdf5_labels_get_no_channel_axis():
    labels = np.ones((2, 2, 9, 8, 3), np.uint8)
    io.write_labels("a.h5", labels)
    assert_array_equal(io.read_labels("a.h5").data, labels)
