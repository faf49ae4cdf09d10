"""A marked voxel stays where it is in the world, from any source through any writer."""

import json
import tempfile
from pathlib import Path

import dask.array as da
import mrcfile
import nibabel
import numpy as np
import pandas as pd
import pytest
import roifile
import SimpleITK as sitk
import tifffile
import zarr
from gestures import pick, save_selected, stroke
from hypothesis import given, settings
from hypothesis import strategies as st
from napari.layers import Image, Layer
from numpy.testing import assert_allclose, assert_array_equal
from ome_zarr.io import parse_url
from ome_zarr.reader import Reader
from scipy.spatial.transform import Rotation

import napari_adaptels as na
from napari_adaptels import io
from napari_adaptels._cli import main
from napari_adaptels._napari.common.placing import placement_of
from napari_adaptels._napari.files.reader import read

PLUGIN = "napari-adaptels"
PIXELS = np.random.default_rng(0).random((6, 20, 30), np.float32)
MICRONS = {
    "angstrom": 1e-4,
    "nanometer": 1e-3,
    "micrometer": 1,
    "um": 1,
    "µm": 1,
    "nm": 1e-3,
    "Å": 1e-4,
    "mm": 1e3,
    "millimeter": 1e3,
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ngff(path, pixels, axes, scale, translation=None):
    group = zarr.open_group(path, mode="w", zarr_format=2)
    group.create_array("0", data=pixels)
    steps = [{"type": "scale", "scale": list(scale)}]
    steps += (
        [] if translation is None else [{"type": "translation", "translation": list(translation)}]
    )
    named = [
        {"name": n, "type": "time" if n == "t" else "space"} | ({"unit": u} if u else {})
        for n, u in axes
    ]
    datasets = [{"path": "0", "coordinateTransformations": steps}]
    group.attrs["multiscales"] = [{"version": "0.4", "axes": named, "datasets": datasets}]
    return path


# Each source puts the pixel (z, y, x) at `turn @ (sizes * pixel) + origin`, in µm.


def from_nifti(folder, sizes, origin, turn):
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = (turn * sizes)[::-1, ::-1] / 1e3, origin[::-1] / 1e3
    nibabel.Nifti1Image(PIXELS.T, affine).to_filename(folder / "in.nii")
    return folder / "in.nii"


def from_mrc(folder, sizes, origin, turn):
    with mrcfile.new(folder / "in.mrc", PIXELS) as file:
        file.voxel_size, file.header.origin = tuple(sizes[::-1] * 1e4), tuple(origin[::-1] * 1e4)
    return folder / "in.mrc"


def from_imagej(folder, sizes, origin, turn):
    notes = {f"{axis}origin": -at for axis, at in zip("zyx", origin / sizes, strict=True)}
    notes |= {"axes": "ZYX", "unit": "nm", "spacing": sizes[0] * 1e3}
    tifffile.imwrite(
        folder / "in.tif", PIXELS, imagej=True, resolution=1e-3 / sizes[:0:-1], metadata=notes
    )
    return folder / "in.tif"


def from_zarr(folder, sizes, origin, turn):
    axes, factors = (
        zip("zyx", ("millimeter", "nanometer", "nanometer"), strict=True),
        (1e-3, 1e3, 1e3),
    )
    return ngff(folder / "in.zarr", PIXELS, axes, sizes * factors, origin * factors)


def from_layer(folder, sizes, origin, turn):
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = 2 * turn, origin / 2
    return Image(PIXELS, scale=sizes / 2, translate=turn.T @ origin / 4, affine=affine, units="um")


SOURCES = [from_nifti, from_mrc, from_imagej, from_zarr, from_layer]

# Each outside reader gives the labels, and the function from a pixel to µm.


def by_itk(path, is_scanner):
    image = sitk.ReadImage(path)
    # ITK's x and y run against a scanner's, and along those of any other image.
    signs = (1e3, -1e3, -1e3) if is_scanner else 1e3
    return sitk.GetArrayFromImage(
        image
    ), lambda at: signs * np.array(image.TransformIndexToPhysicalPoint(at[::-1].tolist()))[::-1]


def by_mrcfile(path, is_scanner):
    with mrcfile.open(path) as file:
        sizes, origin = (
            np.array(v.item()[::-1]) / 1e4 for v in (file.voxel_size, file.header.origin)
        )
        return file.data.copy(), lambda at: sizes * at + origin


def by_imagej_rules(path, is_scanner):
    with tifffile.TiffFile(path) as file:
        notes, (x, y) = file.imagej_metadata, file.pages.first.resolution
        assert notes["unit"] == "um"  # The only unit in which Bio-Formats reads z right.
        zero = [notes.get(f"{axis}origin", 0) for axis in "zyx"]
        return file.asarray(), lambda at: (at - zero) * (notes["spacing"], 1 / y, 1 / x)


def by_ome_xml(path, is_scanner):
    pixels = tifffile.xml2dict(tifffile.tiffcomment(path))["OME"]["Image"]["Pixels"]
    plane = pixels.get("Plane", [{}])[0]
    sizes, origin = (
        np.array(
            [
                owner.get(key + axis, 0) * MICRONS[owner.get(f"{key}{axis}Unit", "µm")]
                for axis in "ZYX"
            ]
        )
        for owner, key in ((pixels, "PhysicalSize"), (plane, "Position"))
    )
    return tifffile.imread(path), lambda at: sizes * at + origin


def by_ome_zarr(path, is_scanner):
    node = next(iter(Reader(parse_url(path))()))
    steps = {
        step["type"]: step[step["type"]] for step in node.metadata["coordinateTransformations"][0]
    }
    factors = [MICRONS[axis["unit"]] for axis in node.metadata["axes"]]
    return np.asarray(
        node.data[0]
    ), lambda at: (at * steps["scale"] + steps.get("translation", 0)) * factors


READERS = {
    "nii.gz": by_itk,
    "mrc": by_mrcfile,
    "tif": by_imagej_rules,
    "ome.tif": by_ome_xml,
    "zarr": by_ome_zarr,
}


@settings(max_examples=60)
@given(st.sampled_from(SOURCES), st.booleans(), st.booleans(), st.booleans(), st.integers(0, 10**6))
def test_a_marked_voxel_stays_in_its_place(source, is_turned, is_cropped, through_napari, seed):
    rng, turn = np.random.default_rng(seed), np.eye(3)
    sizes, origin = rng.uniform(0.2, 3, 3), rng.uniform(-50, 50, 3)
    if is_turned := is_turned and source in (from_nifti, from_layer):
        turn = Rotation.random(random_state=seed).as_matrix() * rng.choice([-1, 1], 3)
    corner = rng.integers((3, 9, 9)) * is_cropped
    marked = rng.integers(corner, PIXELS.shape)
    place = turn @ (sizes * marked) + origin
    labels = np.zeros(PIXELS.shape - corner, np.uint8)
    labels[tuple(marked - corner)] = 1
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        made = source(folder, sizes, origin, turn)
        if isinstance(made, Layer) or through_napari:
            placement = placement_of(
                made if isinstance(made, Layer) else Layer.create(*read(made)[0])
            )
        else:
            placement = io.read_image(made).placement
        placement = placement.cropped(corner.tolist()) if is_cropped else placement

        for ending, outside in READERS.items():
            path = folder / f"out.{ending}"
            io.write_labels(path, labels, placement)
            back, to_world = outside(path, source is from_nifti)
            (at,) = np.argwhere(back)
            if is_turned and ending != "nii.gz":  # The format can state only the sizes.
                assert_allclose(to_world(at), sizes * at, atol=1e-3)
            else:
                assert_allclose(to_world(at), place, atol=1e-3)
            ours = io.read_labels(path).placement
            if ending != "mrc" or not is_turned:
                assert_allclose((ours.affine @ (*at, 1))[:3] * MICRONS[ours.unit], place, atol=1e-3)

        io.write_table(folder / "a.csv", labels, placement)
        (row,) = pd.read_csv(folder / "a.csv").to_dict("records")
        centroid = np.array([row[f"centroid-{axis}"] for axis in range(3)]) * MICRONS[row["unit"]]
        assert_allclose(centroid, sizes * marked, atol=1e-3)
        for path in (folder / "a.geojson", folder / "a.zip"):
            io.write_polygons(path, labels, placement, tolerance=0)
            assert_array_equal(
                io.read_annotation(path, io.Image(labels, "ZYX", placement=placement))[0], labels
            )
        geometry = json.loads((folder / "a.geojson").read_bytes())["features"][0]["geometry"]
        assert (geometry["plane"]["z"], *np.min(geometry["coordinates"][0], axis=0)[::-1]) == tuple(
            marked
        )
        (roi,) = roifile.roiread(folder / "a.zip")
        assert (roi.position - 1, roi.top, roi.left) == tuple(marked)


AFFINE = np.array([[0, -1.0, 0, 90], [1.5, 0, 0, -120], [0, 0, 2, -70], [0, 0, 0, 1]])


@pytest.mark.parametrize(
    ("options", "zooms"),
    [
        ("", (1, 1, 1)),
        ("--spacing 4 1 3", (2, 1, 2)),
        ("--spacing 2000 500 1500 --unit um", (1, 0.5, 1)),
    ],
)
def test_a_nifti_with_channels_keeps_its_place(options, zooms):
    nibabel.Nifti1Image(np.stack([PIXELS.T] * 4, -1), AFFINE).to_filename("in.nii.gz")
    assert main(f"segment in.nii.gz --axes CZYX -o out.nii.gz {options}".split()) == 0
    assert_allclose(nibabel.load("out.nii.gz").affine, AFFINE * (*zooms, 1), atol=1e-5)
    assert_allclose(sitk.ReadImage("out.nii.gz").GetSpacing(), np.multiply((1.5, 1, 2), zooms))


def test_so_does_one_whose_channels_are_chosen_in_the_widget(
    viewer, open_superpixels, settle, qtbot
):
    nibabel.Nifti1Image(np.stack([PIXELS.T] * 4, -1), AFFINE).to_filename("in.nii")
    viewer.open("in.nii", plugin=PLUGIN)
    widget = open_superpixels()
    widget.options.first_axis.value = "Channels"
    settle(widget)
    widget.files.export_labels("a.nii")
    qtbot.waitUntil(lambda: not widget.files.jobs.busy)
    viewer.layers["in superpixels"].save("b.nii", plugin=PLUGIN)
    for name in ("a.nii", "b.nii"):
        assert_array_equal(nibabel.load(name).affine, AFFINE)


def test_labels_of_a_tiff_overlay_it_in_itk():
    tifffile.imwrite("in.tif", PIXELS, imagej=True, metadata={"axes": "ZYX"})
    assert main(["segment", "in.tif", "-o", "out.nii.gz"]) == 0
    image, labels = (
        sitk.ReadImage(n).TransformIndexToPhysicalPoint((29, 19, 5))
        for n in ("in.tif", "out.nii.gz")
    )
    assert image == labels and io.read_labels("out.nii.gz").placement.is_aligned


def test_saved_layers_take_the_header_of_their_own_image(viewer, open_superpixels):
    tilts = [np.eye(4), np.eye(4)]
    tilts[1][:3, :3] = Rotation.from_euler(
        "x", 9, degrees=True
    ).as_matrix()  # Both are drawn alike.
    for number, tilt in enumerate(tilts):
        nibabel.Nifti1Image(PIXELS.T, tilt).to_filename(f"{number}.nii")
        viewer.open(f"{number}.nii", plugin=PLUGIN)
    open_superpixels()
    viewer.layers.remove("1")
    viewer.layers["1 superpixels"].save("out.nii", plugin=PLUGIN)
    assert_allclose(nibabel.load("out.nii").affine, tilts[1], atol=1e-6)


def test_time_and_unknown_sizes_survive_ome_zarr():
    axes = [("t", "day"), ("z", None), ("y", "nanometer"), ("x", "nanometer")]
    ngff("in.zarr", np.stack([np.tile(PIXELS, 9)] * 2), axes, (2, 1, 40, 40), (10, 0, 80, 0))
    image = io.read_image("in.zarr")
    assert (image.spacing, image.interval) == (None, 2 * 86400)
    assert main(["segment", "in.zarr", "-o", "out.zarr"]) == 0
    (pyramid,) = zarr.open("out.zarr").attrs["multiscales"]
    assert [(axis["name"], axis.get("unit")) for axis in pyramid["axes"]] == axes
    finest, coarser = (each["coordinateTransformations"] for each in pyramid["datasets"])
    assert (finest[0]["scale"], finest[1]["translation"]) == ([2, 1, 40, 40], [10, 0, 80, 0])
    assert coarser[1] == finest[1]  # It holds every second pixel from the first, and no means.
    assert_array_equal(zarr.open("out.zarr/1"), zarr.open("out.zarr/0")[:, ::2, ::2, ::2])


@pytest.mark.parametrize(
    "keywords",
    [
        {"affine": np.diag([5, 0.5, 0.5, 1])},
        {
            "scale": (5, 500, 500),
            "units": ("mm", "um", "um"),
            "affine": np.diag([1e-3, 1e-3, 1e-3, 1]),
        },
        {"scale": (5, 0.5, 0.5), "shear": [[1, 0, 0], [0, 1, 0], [0, 0.5, 1]]},
        {"scale": (5, 0.5, 0.5), "shear": [0, 0, 0.5], "rotate": 20},
    ],
)
def test_voxel_size_counts_however_it_is_given(viewer, open_superpixels, blobs, keywords):
    image = viewer.add_image(blobs(8, 40, 40), name="image", **keywords)
    open_superpixels()
    layer = viewer.layers["image superpixels"]
    assert_array_equal(layer.data, na.adaptels(image.data, spacing=(5, 0.5, 0.5)))
    assert layer.features["area"].sum() == pytest.approx(image.data.size * 1.25)
    assert_allclose(layer.data_to_world((1, 2, 3)), image.data_to_world((1, 2, 3)))


def test_layers_in_different_units(viewer, open_annotate, blobs):
    viewer.add_image(blobs(9, 30, 30), scale=(500, 500, 500), units="nm")
    widget = open_annotate(blobs(9, 90, 90), scale=(0.5, 0.5, 0.5), units="um")
    viewer.reset_view()
    stroke(widget, (3, 70, 80))
    segments = viewer.layers["image superpixels"].data
    assert_array_equal(widget.document.labels, segments == segments[3, 70, 80])
    assert viewer.layers["image overlay"].data.any()


def test_shapes_are_saved_in_the_image_s_pixels(viewer, plugin):
    image = viewer.add_image(PIXELS[0], scale=(0.25, 0.5), translate=(3, -4))
    corners = [image.data_to_world(pixel) for pixel in ((4.5, 9.5), (14.5, 19.5))]
    shapes = viewer.add_shapes([corners], shape_type="rectangle")
    shapes.save("a.geojson", plugin=PLUGIN)
    assert_array_equal(
        io.read_annotation("a.geojson", (20, 30))[0], np.pad(np.ones((10, 10)), [(5, 5), (10, 10)])
    )
    viewer.add_image(PIXELS[0], name="coarser")
    with pytest.raises(ValueError, match="coarser"):
        save_selected(viewer, shapes, "a.geojson")


def test_regions_go_out_and_come_in_in_the_whole_image_s_pixels(open_annotate, settle, monkeypatch):
    monkeypatch.setattr("napari_adaptels.annotate.volume.REGION_PIXELS", 2**13)
    pixels = np.tile(PIXELS, (7, 30, 30))
    widget, whole = (
        open_annotate(da.from_array(pixels, 200), scale=(2, 1, 1)),
        np.zeros(pixels.shape, int),
    )
    for point in ((3, 30, 40), (3, 500, 800), (30, 255, 256)):
        region = pick(widget, settle, point, "a.zarr")
        region.layer.selected_label = 7
        stroke(widget, (4, 14, 14))
        whole[region.box] = region.layer.data
    last = np.zeros_like(whole)
    last[region.box] = region.layer.data
    for expected in (whole, last):
        widget.exports.region_only.setChecked(expected is last)
        for export, name in (("polygons", "a.zip"), ("table", "a.csv"), ("labels", "b.zarr")):
            getattr(widget.exports, f"export_{export}")(name)
            settle(widget)
        assert_array_equal(io.read_annotation("a.zip", pixels.shape)[0], expected)
        table = na.region_table(expected, pixels, spacing=(2, 1, 1))
        pd.testing.assert_frame_equal(pd.read_csv("a.csv")[table.columns], table)
        assert_array_equal(
            io.read_labels("b.zarr").data, whole if expected is whole else region.layer.data
        )
    io.write_polygons("whole.geojson", whole, tolerance=0)
    widget.exports.import_outlines("whole.geojson")
    settle(widget)
    assert widget.document.layer is not region.layer
    assert_array_equal(widget.document.labels, region.layer.data)
