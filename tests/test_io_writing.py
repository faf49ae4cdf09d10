"""Every export is read back by someone else's library."""

import json
import warnings
import zipfile

import mrcfile
import nibabel
import numpy as np
import pandas as pd
import PIL.Image
import pytest
import roifile
import shapely
import tifffile
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.features import rasterize
from roifile import ROI_TYPE, ImagejRoi

from napari_adaptels import io
from napari_adaptels.io import Image, LabelClass
from napari_adaptels.io.ngff import write_label_metadata

CLASSES = {1: LabelClass("=SUM(A1)", "#ff0009"), 3: LabelClass("<b>é/😀</b>\n", "#00c800")}


@pytest.fixture
def labels(rng):
    """With holes, pieces and pixels that touch at corners."""
    return rng.choice([0, 1, 3, 4], (5, 12, 14), p=[0.1, 0.6, 0.2, 0.1]).astype(np.uint32)


@pytest.fixture
def like(labels):
    return Image(np.zeros((5, 2, 12, 14)), "ZCYX", (2.5, 0.5, 0.25), "µm")


@pytest.mark.parametrize("suffix", [".TIF", ".ome.tif", ".zarr", ".nii.gz", ".NII", ".mrc"])
@pytest.mark.parametrize("top", [4, 2**16])
def test_labels_and_calibration_come_back(suffix, top, labels, like, tmp_path):
    labels[0, 0, 0] = top
    path = tmp_path / f"é 1.5{suffix}"
    for _ in range(2):
        io.write_labels(path, labels, like)
    back = io.read_labels(path)
    np.testing.assert_array_equal(back.data, labels)
    factor = {"µm": 1, "Å": 1e4}[back.unit]
    assert (back.axes, back.spacing) == ("ZYX", pytest.approx(np.multiply(like.spacing, factor)))
    assert list(tmp_path.iterdir()) == [path]


def test_tiff_is_imagej_until_16_bits_run_out(labels, like, tmp_path):
    path = tmp_path / "a.tif"
    io.write_labels(path, labels, like)
    with tifffile.TiffFile(path) as file:
        assert file.imagej_metadata.items() >= {"slices": 5, "spacing": 2.5, "unit": "um"}.items()
        assert file.pages[0].resolution == (4, 2)
    io.write_labels(path, labels * 30000, like)
    with tifffile.TiffFile(path) as file:
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
        assert (pixels["Type"], pixels["SizeZ"], pixels["PhysicalSizeZ"]) == ("int32", 5, 2.5)


@pytest.mark.parametrize("shape", [(1, 1), (5, 4, 3), (3, 1, 5, 4), (2, 2, 2, 3, 3)])
@pytest.mark.parametrize("value", [1, -1, 2**20, 2**40])
def test_tiff_always_works(shape, value, tmp_path):
    io.write_labels(tmp_path / "a.tif", np.full(shape, value))
    back = tifffile.imread(tmp_path / "a.tif")
    np.testing.assert_array_equal(back.squeeze(), np.full(shape, value).squeeze(), strict=False)
    assert back.size == np.prod(shape)


def test_tiff_holds_spacing_in_metres(labels, tmp_path):
    io.write_labels(tmp_path / "a.tif", labels, Image(labels, "ZYX", (4e-10, 1e-10, 1e-10), "m"))
    back = io.read_image(tmp_path / "a.tif")
    assert (back.spacing, back.unit) == ((4e-10, 1e-10, 1e-10), "m")


def test_other_formats_refuse_and_leave_the_old_file(labels, tmp_path):
    io.write_labels(tmp_path / "a.png", labels[0] * 1000)
    for name, data in (("a.png", labels), ("a.png", labels[0] << 16), ("a.mrc", labels << 24)):
        with pytest.raises(ValueError, match=r"\.tif"):
            io.write_labels(tmp_path / name, data)
    assert [path.name for path in tmp_path.iterdir()] == ["a.png"]
    np.testing.assert_array_equal(PIL.Image.open(tmp_path / "a.png"), labels[0] * 1000)


def test_a_folder_of_other_things_is_never_replaced(labels, tmp_path):
    (tmp_path / "a.zarr").mkdir()
    (tmp_path / "a.zarr" / "thesis.txt").touch()
    with pytest.raises(IsADirectoryError):
        io.write_labels(tmp_path / "a.zarr", labels)


@pytest.mark.parametrize("name", ["anatomical.nii", "example4d.nii.gz", "EMD-3001.map"])
def test_labels_lie_on_their_source(name, shared_data, tmp_path):
    path = shared_data / "formats" / name
    image = io.read_image(path)
    io.write_labels(tmp_path / name, image.data > 0.1, image)
    if name.endswith(".map"):
        with mrcfile.open(path) as source, mrcfile.open(tmp_path / name) as saved:
            np.testing.assert_array_equal(saved.data, source.data > 0.1)
            for field in ("mapc", "maps", "nystart", "mx", "cella", "cellb"):
                assert saved.header[field] == source.header[field]
    else:
        source, saved = nibabel.load(path), nibabel.load(tmp_path / name)
        np.testing.assert_array_equal(saved.get_fdata(), source.get_fdata() > 0.1)
        np.testing.assert_array_equal(saved.affine, source.affine)


def _read_ome_zarr(path):
    from ome_zarr.io import parse_url
    from ome_zarr.reader import Label, Reader

    node = next(Reader(parse_url(path))())
    assert any(isinstance(spec, Label) for spec in node.specs)
    return node


def test_ome_zarr_is_read_by_its_reference_library(labels, tmp_path):
    like = Image(labels, "TYX", (0.5, 0.25), "nm", interval=3, origin=(7, 8))
    io.write_labels(tmp_path / "a.zarr", labels, like)
    group = zarr.open_group(tmp_path / "b.zarr", mode="w", zarr_format=3)
    group.create_array("0", data=labels, dimension_names=list("tyx"))
    write_label_metadata(group, like)
    for name in ("a.zarr", "b.zarr"):
        node = _read_ome_zarr(tmp_path / name)
        np.testing.assert_array_equal(node.data[0], labels)
        scale, shift = node.metadata["coordinateTransformations"][0]
        assert (scale["scale"], shift["translation"]) == ([3, 0.5, 0.25], [0, 7, 8])
        back = io.read_image(tmp_path / name)
        assert (back.axes, back.interval, back.origin, back.unit) == ("TYX", 3, (7, 8), "nm")


def test_geojson_rasterises_to_the_labels(labels, like, tmp_path):
    io.write_polygons(tmp_path / "a.geojson", labels, like, classes=CLASSES)
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    for z, plane in enumerate(labels):
        here = [f for f in features if f["geometry"]["plane"] == {"c": -1, "z": z, "t": 0}]
        shapes = [(f["geometry"], f["properties"]["label"]) for f in here]
        np.testing.assert_array_equal(rasterize(shapes, plane.shape), plane)
    assert features[0]["properties"]["classification"] == {"name": "=SUM(A1)", "color": [255, 0, 9]}


def test_rois_rasterise_to_the_labels(labels, tmp_path):
    io.write_polygons(tmp_path / "RoiSet.zip", labels, tolerance=0)
    back = np.zeros_like(labels)
    for roi in roifile.roiread(tmp_path / "RoiSet.zip"):
        rings = [rasterize([shapely.Polygon(r)], (12, 14)) for r in roi.coordinates(multi=True)]
        back[roi.position - 1][sum(rings) % 2 == 1] = roi.properties["label"]
    np.testing.assert_array_equal(back, labels)


@pytest.mark.parametrize("suffix", [".geojson", ".zip"])
@pytest.mark.parametrize("axes", ["YX", "ZYX", "TYX", "ZCYX", "TZYX"])
def test_an_annotation_comes_back(suffix, axes, rng, tmp_path):
    like = Image(np.zeros((2, 3, 9, 8)[-len(axes) :]), axes)
    labels = rng.choice([0, 1, 3, 70000], like.label_shape)
    io.write_polygons(tmp_path / f"a{suffix}", labels, like, classes=CLASSES)
    back, classes = io.read_annotation(tmp_path / f"a{suffix}", like)
    np.testing.assert_array_equal(back, labels)
    assert classes == CLASSES | {70000: ("", None)}


@pytest.mark.parametrize("suffix", [".geojson", ".zip"])
def test_simplified_polygons_leave_no_gaps_even_beyond_16_bits(suffix, tmp_path):
    labels = (np.arange(70000) + np.arange(6)[:, None] * 3) // 9000 + 1
    io.write_polygons(tmp_path / f"a{suffix}", labels)
    back, _ = io.read_annotation(tmp_path / f"a{suffix}", labels.shape)
    assert back.all() and (back != labels).sum() < 100


@pytest.mark.parametrize("name", ["qupath_regions.geojson", "qupath_classified.geojson"])
def test_qupath_exports(name, shared_data):
    path = shared_data / "formats" / name
    features = json.loads(path.read_text())["features"]
    areas = [f for f in features if f["geometry"]["type"] == "Polygon"]
    *_, width, height = shapely.total_bounds([shapely.geometry.shape(f["geometry"]) for f in areas])
    with pytest.warns(UserWarning, match="3 of .* points or lines"):
        labels, classes = io.read_annotation(path, (int(height) + 2, int(width) + 2))
    assert len(classes) == 2
    for value, (name, _) in classes.items():
        own = [f["geometry"] for f in areas if f"'{name}'" in str(f["properties"])]
        expected = rasterize(own, labels.shape, dtype="uint8") > 0
        assert np.count_nonzero((labels == value) != expected) <= 1e-3 * expected.sum()
    with pytest.raises(ValueError, match="another image"):
        io.read_annotation(path, (2, 2))


def test_imagej_roi_set(shared_data):
    labels, classes = io.read_annotation(shared_data / "formats/imagej_h2b.RoiSet.zip", (42, 60))
    assert np.unique(labels).tolist() == [0, *classes] == list(range(7))  # Nested ones survive.


def test_rectangles_and_ovals_without_a_slice_lie_on_all(tmp_path):
    box = {"left": 2, "top": 1, "right": 42, "bottom": 31}
    ImagejRoi(roitype=ROI_TYPE.RECT, **box).tofile(tmp_path / "a.roi")
    labels, _ = io.read_annotation(tmp_path / "a.roi", (2, 40, 50))
    assert labels[:, 1:31, 2:42].all() and labels.sum() == 2 * 30 * 40
    ImagejRoi(roitype=ROI_TYPE.OVAL, **box).tofile(tmp_path / "a.roi")
    y, x = np.mgrid[:40, :50] + 0.5
    expected = ((x - 22) / 20) ** 2 + ((y - 16) / 15) ** 2 < 1
    np.testing.assert_array_equal(io.read_annotation(tmp_path / "a.roi", (40, 50))[0], expected)


WORDS = "type Feature Polygon MultiPolygon coordinates geometry properties plane z label color"
JSON = st.recursive(
    st.none() | st.floats() | st.integers() | st.sampled_from(WORDS.split()),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(WORDS.split()), inner),
    max_leaves=6,
)
RINGS = st.lists(st.lists(st.lists(st.floats(-5, 15) | st.floats(), min_size=2, max_size=2)))


def _labels_or_value_error(path):
    try:
        with warnings.catch_warnings(action="ignore"):
            labels, classes = io.read_annotation(path, (2, 10, 10))
    except ValueError as error:
        assert path.name in str(error)
    else:
        assert set(np.unique(labels)) <= {0, *classes}


@settings(max_examples=60)
@given(rings=RINGS | JSON, plane=JSON, properties=JSON)
def test_fuzzed_geojson(rings, plane, properties, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "fuzz.geojson"
    for extra, notes in (({}, {}), ({"plane": plane}, properties)):
        geometry = {"type": "Polygon", "coordinates": rings, **extra}
        path.write_text(json.dumps({"type": "Feature", "geometry": geometry, "properties": notes}))
        _labels_or_value_error(path)


def test_fuzzed_rois(labels, rng, tmp_path):
    labels[0] = 2
    io.write_polygons(tmp_path / "a.zip", labels[:2], classes=CLASSES)
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        originals = [np.frombuffer(archive.read(name), np.uint8) for name in archive.namelist()]
    for turn in range(400):
        content = originals[turn % 2].copy()
        content[rng.integers(4, 140, 3)] = rng.integers(0, 256, 3)
        (tmp_path / "a.roi").write_bytes(content.tobytes())
        _labels_or_value_error(tmp_path / "a.roi")


def test_table_is_calibrated_and_text_stays_text(labels, like, tmp_path):
    io.write_table(tmp_path / "a.csv", labels, like, classes=CLASSES)
    table = pd.read_csv(tmp_path / "a.csv").set_index("label")
    assert table.loc[1, "area"] == (labels == 1).sum() * 2.5 * 0.5 * 0.25
    assert table["class"].tolist()[:2] == ["'=SUM(A1)", CLASSES[3].name]
    assert "intensity_mean-1" in table and set(table["unit"]) == {"micrometer"}


@pytest.mark.parametrize("axes", ["ZYX", "CZYX", "ZYXS"])
def test_overlay(axes, rng, tmp_path):
    labels = np.tile(np.repeat([1, 2], 4), (3, 6, 1))
    data = rng.random([{"C": 2, "Z": 3, "Y": 6, "X": 8, "S": 4}[axis] for axis in axes]) / 2
    data.flat[0] = np.nan
    for name in ("a.png", "a.tif"):
        io.write_overlay(tmp_path / name, labels, Image(data, axes))
    stack, middle = (
        tifffile.imread(tmp_path / "a.tif"),
        np.array(PIL.Image.open(tmp_path / "a.png")),
    )
    assert stack.shape == (3, *middle.shape) == (3, 6, 8, 3)
    for picture in (stack, middle):
        assert ((picture == (255, 255, 0)).all(axis=-1) == (np.arange(8) == 3)).all()
        assert picture[..., :3, :].std() > 30
