"""NRRD axes, geometry and data files, and 3D Slicer's layered segmentations."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from napari_adaptels import io

SERIES = np.arange(5 * 6 * 7 * 8, dtype="<u2").reshape(5, 6, 7, 8)
VOLUME = SERIES[0]
DIRECTIONS = {"T": "none", "Z": "(0,0,2)", "Y": "(0,0.6,0)", "X": "(0.5, 0, 0)"}


@pytest.fixture(autouse=True)
def _use_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_nrrd(data, *lines, name="a.nrrd", encoding="raw", newline="\n"):
    sizes = " ".join(map(str, data.shape[::-1]))
    required = ["type: uint16", f"dimension: {data.ndim}", f"sizes: {sizes}", "endian: little"]
    header = newline.join(["NRRD0005", *required, f"encoding: {encoding}", *lines, "", ""])
    payload = gzip.compress(data.tobytes()) if encoding == "gzip" else data.tobytes()
    Path(name).write_bytes(header.encode() + payload * name.endswith(".nrrd"))
    return name


@pytest.mark.parametrize("has_directions", [False, True])
@pytest.mark.parametrize("stored_axes", ["TXYZ", "XYTZ", "XYZT"])
def test_a_time_axis_may_have_any_index(stored_axes, has_directions):
    def format_field(name, values):
        return f"{name}: {' '.join(str(values[axis]) for axis in stored_axes)}"

    lines = [format_field("kinds", dict.fromkeys("ZYX", "domain") | {"T": "time"})]
    spacings = {"T": 300, "Z": 2, "Y": 0.6, "X": 0.5}
    units = dict.fromkeys("ZYX", '"mm"') | {"T": '"ms"'}
    if has_directions:
        lines += ["space: RAS", format_field("space directions", DIRECTIONS)]
        spacings |= dict.fromkeys("ZYX", "nan")
        units |= dict.fromkeys("ZYX", '""')
    lines += [format_field("spacings", spacings), format_field("units", units)]
    data = SERIES.transpose(["TZYX".index(axis) for axis in stored_axes[::-1]])
    image = io.read_image(write_nrrd(data, *lines))
    assert (image.axes, image.spacing, image.unit) == ("TZYX", (2, 0.6, 0.5), "mm")
    assert image.interval == 0.3
    assert_array_equal(image.data, SERIES)


@pytest.mark.parametrize(
    ("space", "signs"), [("RAS", (1, 1, 1)), ("LAS", (1, 1, -1)), ("LPS", (1, -1, -1))]
)
def test_anatomical_spaces_are_converted_to_ras(space, signs):
    directions = "space directions: (1,0,0) (0,1,0) (0,0,1)"
    path = write_nrrd(VOLUME, f"space: {space}", directions, "space origin: (10,20,30)")
    position = io.read_image(path).placement.affine[:3] @ (3, 2, 1, 1)
    assert_allclose(position, np.multiply((33, 22, 11), signs))


@pytest.mark.parametrize(
    ("data", "lines", "spacing", "unit"),
    [
        (VOLUME, ["spacings: 2 3 nan", 'units: "um" "um" ""'], None, None),
        (VOLUME, ["spacings: 2 3 4", 'units: "µm" "µm" "µm"'], (4, 3, 2), "µm"),
        (VOLUME, ["axis mins: 0 0 0", "axis maxs: 16 21 24"], (4, 3, 2), None),
        (VOLUME[0], ["space: LPS", "space directions: (0.5,0,0) (0,0,2)"], (2, 0.5), "mm"),
    ],
)
def test_spacing_is_what_the_header_states(data, lines, spacing, unit):
    image = io.read_image(write_nrrd(data, *lines))
    assert (image.spacing, image.unit) == (spacing, unit)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["raw", "gzip"])
def test_attached_data_may_start_with_a_newline(encoding, newline):
    data = VOLUME + 0x0A0A
    path = write_nrrd(data, "# " + "x" * 5000, encoding=encoding, newline=newline)
    assert_array_equal(io.read_image(path).data, data)


@pytest.mark.parametrize(
    "field", ["z%02d.raw 0 5 1", "LIST\n" + "\n".join(f"z{index:02}.raw" for index in range(6))]
)
def test_a_detached_header_may_name_a_file_per_slice(field):
    Path("my scan").mkdir()
    for index, plane in enumerate(VOLUME):
        plane.tofile(f"my scan/z{index:02}.raw")
    path = write_nrrd(VOLUME, f"data file: {field}", name="my scan/a.nhdr")
    assert_array_equal(io.read_image(path).data, VOLUME)
    Path("my scan/z03.raw").unlink()
    with pytest.raises(ValueError, match=r"z03\.raw does not exist"):
        io.read_image(path)


@pytest.mark.parametrize("has_layer_keys", [False, True])
def test_each_layer_of_a_segmentation_is_a_scene(has_layer_keys):
    layers = np.stack([VOLUME % 2, VOLUME % 3 == 0], axis=-1).astype("<u2")
    lines = ["kinds: list domain domain domain", "Segment0_ID:=a", "Segment1_ID:=b"]
    lines += ["Segment0_Layer:=0", "Segment1_Layer:=1"] * has_layer_keys
    path = write_nrrd(layers, *lines)
    assert io.list_scenes(path) == ["layer 0", "layer 1"]
    for index in range(2):
        assert_array_equal(io.read_labels(path, scene=index).data, layers[..., index])
    with pytest.raises(ValueError, match="0: layer 0, 1: layer 1"):
        io.read_labels(path)
