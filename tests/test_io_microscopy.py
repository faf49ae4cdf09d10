"""Strides, extra dimensions and calibration in LIF, ND2, LSM, OME-TIFF and QPTIFF files."""

import struct
from pathlib import Path

import microscopes
import mrcfile
import numpy as np
import pytest
import tifffile
from microscopes import read_checked
from numpy.testing import assert_array_equal

from napari_adaptels import io
from napari_adaptels._napari.files.reader import get_reader
from napari_adaptels.io.paths import stem


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    ("dims", "shape", "padded_shape"),
    [
        ("YX", (5, 7), (5, 8)),
        ("ZYX", (3, 5, 7), (3, 6, 8)),
        ("CYX", (2, 5, 7), (2, 5, 8)),
        ("CYX", (2, 5, 2), (2, 5, 4)),  # The row stride is that of two interleaved rows.
        ("YCX", (5, 2, 7), (5, 2, 8)),
        ("YXC", (5, 7, 2), (5, 8, 2)),
        ("CZYX", (2, 3, 5, 7), (2, 4, 5, 8)),
        ("TZCYX", (2, 3, 2, 5, 7), (2, 3, 2, 5, 8)),
    ],
)
def test_lif_follows_strides(dims, shape, padded_shape, dtype, rng):
    pixels = rng.integers(0, 255, padded_shape, dtype)[tuple(map(slice, shape))]
    image = read_checked(microscopes.write_lif("a.lif", pixels, dims))
    assert (image.axes, image.spacing[-2:]) == (dims, (0.5, 0.5))
    assert_array_equal(image.data, pixels)


@pytest.mark.parametrize(("tags", "order"), [([1, 2, 3], 1), ([3, 2, 1], -1)])
@pytest.mark.parametrize("dims", ["ZYXS", "CYXS"])
def test_lif_orders_padded_color_samples_by_tag(dims, tags, order, rng):
    pixels = rng.integers(0, 255, (2, 5, 8, 3), np.uint8)[:, :, :7]
    image = read_checked(microscopes.write_lif("a.lif", pixels, dims, tags * 2))
    assert image.axes == dims
    assert_array_equal(image.data, pixels[..., ::order])


def test_lif_loops_are_scenes_and_wavelengths_are_channels(rng):
    pixels = rng.integers(0, 255, (6, 2, 3, 5, 7), np.uint8)
    microscopes.write_lif("a.lif", pixels, "LMλYX")
    image = read_checked("a.lif", scene="stack/loop 4/tile 1")
    assert (image.axes, image.channel_names) == ("CYX", ())
    assert_array_equal(image.data, pixels[4, 1])


def test_lif_rejects_memory_block_smaller_than_header():
    path = microscopes.write_lif(Path("a.lif"), np.zeros((3, 5, 7), np.uint8), "ZYX")
    stated, claimed = (f'NumberOfElements="{n}"'.encode("utf-16le") for n in (3, 4))
    path.write_bytes(path.read_bytes().replace(stated, claimed) + bytes(35))
    with pytest.raises(ValueError, match="105 bytes of pixels; expected at least 140"):
        io.read_image(path)


def test_stopped_nd2_keeps_only_complete_time_points(shared_data):
    source = shared_data / "formats" / "cluster.nd2"
    key = "uiSequenceCount\0".encode("utf-16le")
    for count in (25, 5):  # Of 3 time points with 10 slices each.
        stated, changed = (key + struct.pack("<I", n) for n in (30, count))
        Path(f"{count}.nd2").write_bytes(source.read_bytes().replace(stated, changed))
    assert_array_equal(read_checked("25.nd2").data, io.read_image(source).data[:2])
    with pytest.raises(ValueError, match="5 planes of this position; expected 30"):
        io.read_image("5.nd2")


def test_nd2_without_nominal_period_takes_interval_from_timestamps(shared_data):
    image = io.read_image(shared_data / "formats" / "cluster.nd2")
    assert image.interval == pytest.approx((21.740 - 0.445) / 2, abs=1e-3)


def test_lsm_has_calibration_and_positions_as_scenes(rng):
    pixels = rng.integers(0, 4096, (2, 4, 2, 3, 9, 12), np.uint16)
    microscopes.write_lsm("a.lsm", pixels, interval=1.5)
    assert io.list_scenes("a.lsm") == ["position 0", "position 1"]
    image = read_checked("a.lsm", scene=1)
    assert (image.axes, image.spacing, image.interval) == ("TZCYX", (2, 0.5, 0.25), 1.5)
    assert isinstance(image.data, np.ndarray)
    assert_array_equal(image.data, pixels[1])


@pytest.mark.parametrize(
    ("positions", "unit", "expected"),
    [
        ([100, 102, 104], "µm", (2, 0.5, 0.5)),
        ([900, 600, 300], "nm", (0.3, 0.5, 0.5)),
        ([0, 1, 3], "µm", None),
        ([5, 5, 5], "µm", None),
        ([0, 1, 2], "reference frame", None),
    ],
)
def test_ome_takes_missing_steps_from_planes(positions, unit, expected):
    indices = list(np.ndindex(2, 3, 2))
    planes = {
        "PositionZ": [positions[z] + 7 * c for _, z, c in indices],
        "PositionZUnit": [unit] * len(indices),
        "DeltaT": [30 * t + z + c / 2 for t, z, c in indices],
    }
    metadata = {"axes": "TZCYX", "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5, "Plane": planes}
    tifffile.imwrite("a.ome.tif", np.zeros((2, 3, 2, 8, 9), np.uint8), metadata=metadata)
    image = io.read_image("a.ome.tif")
    assert (image.spacing, image.interval) == (expected, 30)


def test_ome_modulo_axes_are_scenes_or_channels(rng):
    pixels = rng.integers(0, 255, (6, 5, 8, 9), np.uint8)
    tifffile.imwrite("a.ome.tif", pixels, metadata={"axes": "AEYX"})
    assert io.list_scenes("a.ome.tif") == [f"angle {index}" for index in range(6)]
    image = read_checked("a.ome.tif", scene="angle 2")
    assert image.axes == "CYX"
    assert_array_equal(image.data, pixels[2])


def test_qptiff_prefers_biomarker_to_filter_name():
    elements = ["<Biomarker/>", "<Biomarker>CD4</Biomarker>", "<Biomarker>A&amp;B</Biomarker>"]
    with tifffile.TiffWriter("a.qptiff") as file:
        for element in elements:
            file.write(
                np.zeros((8, 9), np.uint8),
                software="PerkinElmer-QPI",
                description=f"<Description><Name>Cy5</Name>{element}</Description>",
                metadata=None,
            )
    assert io.read_image("a.qptiff").channel_names == ("Cy5", "CD4", "A&B")


@pytest.mark.parametrize("extension", [".ome.tf2", ".ome.tf8", ".st", ".ali"])
def test_standard_extensions_are_read(extension, rng):
    pixels = rng.integers(0, 4096, (6, 8, 9), np.uint16)
    if "ome" in extension:
        tifffile.imwrite(f"a{extension}", pixels, bigtiff=True, ome=True, metadata={"axes": "ZYX"})
    else:
        mrcfile.write(f"a{extension}", pixels)
    assert stem(f"a{extension}") == "a"
    assert io.read_image(f"a{extension}").axes == ("ZYX" if "ome" in extension else "TYX")
    assert_array_equal(read_checked(f"a{extension}").data, pixels)


def test_napari_reader_declines_directory_without_images():
    np.save("a.npy", np.zeros((8, 9)))
    assert get_reader(".") is None
    tifffile.imwrite("a.tif", np.zeros((8, 9), np.uint8))
    assert get_reader(".") is not None
    microscopes.dicom("scan", np.zeros((2, 8, 9), np.uint16), "IM{}")
    assert get_reader("scan") is not None
