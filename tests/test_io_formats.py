"""What microscopes, scanners and other programs write."""

import json
import struct
import sys
import warnings
from pathlib import Path

import h5py
import microscopes
import mrcfile
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
import zarr
from microscopes import read_checked as read
from npe2 import PluginManifest
from numpy.testing import assert_allclose, assert_array_equal

from napari_adaptels import io
from napari_adaptels.io.formats import FORMATS, IMAGES, LABELS

UM = "µm"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def volume(rng):
    return rng.integers(0, 4000, (6, 20, 30), dtype=np.uint16)


def test_the_manifest_offers_every_format():
    offered = PluginManifest.from_distribution("napari-adaptels").contributions
    patterns = tuple(pattern[1:] for pattern in offered.readers[0].filename_patterns)
    assert all(ending.endswith(patterns) for ending in IMAGES)
    saved = offered.writers[0].filename_extensions
    assert set(saved) <= set(LABELS)
    assert all(set(row.writes) & set(saved) for row in FORMATS if row.writes)


@pytest.mark.parametrize("row", [row for row in FORMATS if row.needs], ids=lambda row: row.name)
def test_a_missing_extra_is_named(row, monkeypatch):
    monkeypatch.setitem(sys.modules, row.needs[0], None)
    Path(f"a{row.endings[0]}").touch()
    with pytest.raises(ImportError, match=rf"napari-adaptels\[{row.needs[1]}\]"):
        io.read_image(f"a{row.endings[0]}")


# OME-TIFF in several files.


def test_each_position_has_its_own_pixels_and_sizes():
    microscopes.ome_files(".", [(n + 1, [(n, 2)]) for n in range(3)])
    Path("f0.ome.tif").unlink()
    Path("f2.ome.tif").rename("renamed.tif")
    for n, name in ((1, "f1.ome.tif"), (2, "renamed.tif")):
        image = read(name)
        assert image.data[:, 0, 0].tolist() == [10 * n, 10 * n + 1]
        assert image.spacing == (2, n + 1, n + 1)


@pytest.mark.parametrize("holder", ["f0.ome.tif", "all.companion.ome"])
def test_a_file_whose_xml_is_in_another(holder):
    start, uuid, text = microscopes.ome_files(".", [(n + 1, [(n, 2)]) for n in range(2)])
    Path("all.companion.ome").write_text(f"{start(uuid(9))}{text}</OME>")
    link = f'<BinaryOnly MetadataFile="{holder}" UUID="{uuid(0)}"/>'
    tifffile.tiffcomment("f1.ome.tif", f"{start(uuid(1))}{link}</OME>")
    image = read("f1.ome.tif")
    assert (image.axes, image.spacing, image.data[1, 0, 0]) == ("ZYX", (2, 2, 2), 11)


def test_planes_that_link_to_each_other_are_one_volume():
    microscopes.ome_files(".", [(1, [(n, 1) for n in range(5)])])
    for path in (".", "f3.ome.tif"):
        assert read(path).data[:, 0, 0].tolist() == [0, 1, 2, 3, 4]
    Path("f1.ome.tif").unlink()
    with pytest.raises(ValueError, match=r"f1\.ome\.tif, which is not there"):
        io.read_image("f3.ome.tif")


def test_several_images_need_a_choice(volume):
    microscopes.ome_files(".", [(1, [(0, 2)]), (3, [(0, 3)])])
    assert io.list_scenes("f0.ome.tif") == ["Pos0", "Pos1"]
    with pytest.raises(ValueError, match=r"f0\.ome\.tif: It holds 2 images \(0: Pos0, 1: Pos1"):
        io.read_image("f0.ome.tif")
    for scene in (1, "1", "Pos1", np.int64(1)):
        image = read("f0.ome.tif", scene=scene)
        assert (image.data[:, 0, 0].tolist(), image.spacing) == ([10, 11, 12], (2, 3, 3))
    for scene in (2, -1, "Pos2"):
        with pytest.raises(ValueError, match="has no scene"):
            io.read_image("f0.ome.tif", scene=scene)
    with tifffile.TiffWriter("two.tif") as file:
        file.write(volume[0])
        file.write(volume[0, :7])
    assert read("two.tif", scene=1).data.shape == (7, 30)
    io.write_labels("one.png", volume[0])
    assert io.list_scenes("one.png") == []
    with pytest.raises(ValueError, match="has no scene 1"):
        io.read_image("one.png", scene=1)


# Folders.


def folder_of(names):
    """Each file's pixels are its number in the list."""
    for number, name in enumerate(names):
        tifffile.imwrite(f"{name}.tif", np.full((4, 5), number, np.uint8))
    return "."


@pytest.mark.parametrize(
    ("names", "axes", "shape"),
    [
        ([f"a_z{z:02}_ch{c:02}" for z in range(3) for c in range(2)], "ZC", (3, 2)),
        ([f"C{c}-a_Z{z}" for z in range(11) for c in (1, 2)], "ZC", (11, 2)),
        ([f"z{z}t{t}c{c}" for t in (1, 2) for z in (1, 2) for c in (0, 3)], "TZC", (2, 2, 2)),
        ([f"z{z}_{dye}" for z in range(3) for dye in ("DAPI", "GFP")], "ZC", (3, 2)),
        ([f"a{z}_ch{c}_{d}" for z in (1, 2) for c, d in enumerate(("GFP", "Cy5"))], "ZC", (2, 2)),
        ([f"Z{z}_{dye}" for z in range(3) for dye in ("Cy5", "DAPI")], "ZC", (3, 2)),
        ([f"{n}_ch{c}" for n in range(3) for c in range(2)], "ZC", (3, 2)),
        ([f"z{z}" for z in range(-2, 3)], "Z", (5,)),
        ([f"z_{z / 4:.2f}um" for z in range(-2, 7)], "Z", (9,)),
        ([f"slice-{z}" for z in range(8, 13)], "Z", (5,)),
        ([f"2024-01-09_{z}" for z in range(0, 25, 5)], "Z", (5,)),
        ([f"z{z}_at{10 - 3 * z}" for z in range(3)], "Z", (3,)),
        ([f"v1.{z}" for z in range(1, 12)], "Z", (11,)),
        (["at_10_58", "at_10_59", "at_11_00"], "Z", (3,)),
        (["a", "b", "c"], "Z", (3,)),
        ([f"well_T{t}" for t in range(3)], "T", (3,)),
    ],
)
def test_the_names_of_files_tell_their_axes(names, axes, shape):
    image = read(folder_of(names))
    assert image.axes == axes + "YX"
    assert_array_equal(image.data[..., 0, 0], np.arange(len(names)).reshape(shape))
    assert image.channel_names == tuple(
        n[3:] for n in names if n.lower().startswith("z0_") and n[3].isupper()
    )


def test_a_missing_slice_is_named():
    with pytest.warns(UserWarning, match=r"z3 is missing between z2\.tif and z4\.tif"):
        io.read_image(folder_of(["z1", "z2", "z4"]))


def test_a_missing_channel_of_a_slice_is_refused():
    with pytest.raises(ValueError, match="none for z1 ch1"):
        io.read_image(folder_of(["z0_ch0", "z0_ch1", "z1_ch0", "z2_ch0", "z2_ch1"]))


def test_two_numbers_without_names_must_be_named():
    folder_of([f"a_{i}_{j}" for i in range(2) for j in range(6)])
    with pytest.raises(ValueError, match="ambiguous"):
        io.read_image(".")
    assert io.read_image(".", axes="CZYX").data[1, 2, 0, 0] == 8


# Signs.


@pytest.mark.parametrize(
    ("stamp", "flags", "most", "value"),
    [(1146047817, 0, 0, 200), (1146047817, 1, 200, -56), (0, 0, 200, 200), (0, 0, -56, -56)],
)
def test_the_sign_of_mrc_bytes(stamp, flags, most, value):
    with mrcfile.new("a.mrc", np.full((3, 8, 9), -56, "i1")) as file:
        file.header.dmin = file.header.dmax = most
    with Path("a.mrc").open("r+b") as file:
        file.seek(152)
        file.write(struct.pack("<ii", stamp, flags))
    assert read("a.mrc").data.max() == value


@pytest.mark.parametrize(("flags", "origin"), [(0, -5), (4, 5)])
def test_the_sign_of_imod_s_origin(flags, origin):
    with mrcfile.new("a.mrc", np.zeros((3, 8, 9), "i2")) as file:
        file.voxel_size, file.header.origin, file.header.nversion = 1, (5, 5, 5), 0
    with Path("a.mrc").open("r+b") as file:
        file.seek(152)
        file.write(struct.pack("<ii", 1146047817, flags))
    assert read("a.mrc").origin == (origin,) * 3


def test_imagej_s_signed_16_bits():
    text = "ImageJ=1.53t\ncf=0\nc0=-32768.0\nc1=1.0\nvunit=Gray Value\n"
    values = np.array([[-32768, -1000], [0, 32767]])
    tifffile.imwrite("a.tif", (values + 2**15).astype(">u2"), description=text, metadata=None)
    assert_array_equal(read("a.tif").data, values)


# OME-Zarr.


def ngff(path, pixels, names):
    group = zarr.open_group(path, mode="w", zarr_format=2)
    group.create_array("0", data=pixels)
    steps = [{"type": "scale", "scale": [2, 3, 4][-len(names) :]}]
    axes = [{"name": name, "type": "space", "unit": "nanometer"} for name in names]
    datasets = [{"path": "0", "coordinateTransformations": steps}]
    group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": datasets}]


@pytest.mark.parametrize("names", [("plane", "row", "col"), ("depth", "y", "x"), ("z", "v", "u")])
def test_zarr_axes_may_have_any_name(names, volume):
    ngff("a.zarr", volume.astype(">u2"), names)
    image = read("a.zarr")
    assert (image.axes, image.spacing, image.data.dtype) == ("ZYX", (2, 3, 4), np.uint16)


def test_a_converted_plane_keeps_its_sizes(volume):
    ngff("a.zarr", volume[:1], "zyx")
    notes = json.loads(Path("a.zarr/.zattrs").read_text())
    del notes["multiscales"][0]["axes"][0]["unit"]
    Path("a.zarr/.zattrs").write_text(json.dumps(notes))
    assert io.read_image("a.zarr").spacing[1:] == (3, 4)


def test_the_series_of_a_store_are_scenes(volume):
    zarr.open_group("a.zarr", mode="w", zarr_format=2).create_group("OME")
    for number in range(11):
        ngff(f"a.zarr/{number}", volume[0] + number, "yx")
    assert io.list_scenes("a.zarr") == [str(number) for number in range(11)]
    assert_array_equal(io.read_image("a.zarr", scene=10).data, volume[0] + 10)


def test_what_a_file_browser_leaves_is_no_other_data(volume):
    import napari_adaptels as na

    for name, write in {
        "a.zarr": lambda: na.adaptels(volume, out="a.zarr"),
        "b.zarr": lambda: io.write_labels("b.zarr", volume),
    }.items():
        Path(name).mkdir()
        for litter in (".DS_Store", "Thumbs.db"):
            Path(name, litter).write_text("view")
        write()
        assert io.read_labels(name).data.shape == volume.shape


# ITK's formats.


def in_itk(image):
    return np.r_[image.GetOrigin(), image.GetSpacing(), image.GetDirection()]


def tilted(volume):
    image = sitk.GetImageFromArray(volume)
    image.SetSpacing((0.25, 0.5, 2))
    image.SetOrigin((5, -6, 7))
    image.SetDirection(sitk.VersorTransform((0.6, 0, 0.8), 0.4).GetMatrix())
    return image


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr", "a.mha", "a.mhd"])
def test_labels_lie_on_their_image_in_itk(name, packed, volume):
    sitk.WriteImage(source := tilted(volume), name, packed)
    image = read(Path(name).rename(f"Übung {name.upper()}"))
    assert (image.axes, image.unit) == ("ZYX", "mm")
    assert_array_equal(image.data, volume)
    assert_allclose(image.spacing, (2, 0.5, 0.25), 1e-6)
    for out in ("labels.nrrd", "labels.nii.gz"):
        io.write_labels(out, volume // 20, image)
        labels = sitk.ReadImage(out)
        assert_array_equal(sitk.GetArrayFromImage(labels), volume // 20)
        assert_allclose(in_itk(labels), in_itk(source), atol=1e-5)


def test_nrrd_in_other_units(volume):
    image = io.Image(volume, "ZYX", (2, 0.5, 0.5), UM, origin=(4, 5, 6))
    io.write_labels("a.nrrd", volume, image)
    assert_allclose(sitk.ReadImage("a.nrrd").GetSpacing(), (0.0005, 0.0005, 0.002))
    back = io.read_labels("a.nrrd")
    assert (back.spacing, back.unit, back.origin) == (image.spacing, UM, image.origin)
    io.write_labels("a.nrrd", volume[0])
    assert io.read_labels("a.nrrd").spacing is None
    header = (
        "NRRD0004\ntype: uint8\ndimension: 2\nspace dimension: 2\nsizes: 3 2\nencoding: raw\n"
        'space directions: (0.5,0) (0,0.25)\nspace units: "microns" "microns"\n\n'
    )
    Path("b.nrrd").write_bytes(header.encode() + bytes(6))
    image = read("b.nrrd")
    assert (image.spacing, image.unit) == ((0.25, 0.5), UM)
    io.write_labels("c.nrrd", np.ones((2, 3), int), image)  # Slicer ignores the unit of both.
    assert sitk.ReadImage("c.nrrd").GetSpacing() == (0.5, 0.25)
    with pytest.raises(ValueError, match="one plane or volume"):
        io.write_labels("d.nrrd", volume[None])


@pytest.mark.parametrize("name", ["{}.dcm", "IM{}"])
def test_a_dicom_series(name, volume):
    paths = microscopes.dicom("scan", volume, name)
    image = read("scan")
    assert (image.axes, image.spacing, image.unit) == ("ZYX", (2, 0.5, 0.25), "mm")
    assert_array_equal(image.data, volume.astype(int) - 1000)
    io.write_labels("labels.nrrd", volume, image)
    theirs = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames("scan"))
    assert_allclose(in_itk(sitk.ReadImage("labels.nrrd")), in_itk(theirs))
    assert_array_equal(read(paths[2]).data, image.data[2:3])
    microscopes.dicom("scan", volume[:3], name, series=2)
    assert io.list_scenes("scan") == ["Scan 1", "Scan 2"]
    assert len(io.read_image("scan", scene="Scan 2").data) == 3
    paths[3].unlink()
    with pytest.raises(ValueError, match=f"A slice is missing.*{paths[2].name} and"):
        io.read_image("scan", scene=0)


def test_dicom_with_a_tilt_with_slopes_and_with_frames(volume):
    microscopes.dicom("tilt", volume, step=(0, 1, 2), slopes=[1, 0.5, 1, 1, 1, 1])
    image = io.read_image("tilt")
    assert_allclose(image.placement.affine @ (3, 0, 0, 1), (13, -9, -5, 1))
    assert_array_equal(image.data[1], volume[1] / 2 - 1000)
    microscopes.dicom("time", volume, frames=2)
    image = io.read_image("time")
    assert (image.axes, image.spacing) == ("TZYX", (2, 0.5, 0.25))
    assert_array_equal(image.data, volume.reshape(2, 3, 20, 30).astype(int) - 1000)


def test_dicom_that_itk_alone_would_misread(volume):
    paths = microscopes.dicom("scan", volume, frames=2)
    for number, path in enumerate(paths):
        with microscopes.edited(path) as file:
            file.InstanceNumber, file.TemporalPositionIdentifier = number % 3, 2 - number // 3
    assert_array_equal(io.read_image("scan").data[1], volume[:3].astype(int) - 1000)
    with microscopes.edited(paths[0]) as file:
        file.ImageOrientationPatient = [0, 1, 0, 0, 0, -1]
    with pytest.raises(ValueError, match="localiser"):
        io.read_image("scan")
    with microscopes.edited(paths[0]) as file:
        file.SOPClassUID = file.file_meta.MediaStorageSOPClassUID = "1.2.840.10008.5.1.4.1.1.1.1"
        del file.ImagePositionPatient, file.ImageOrientationPatient
    assert io.read_image(paths[0]).spacing == (0.5, 0.25)


def test_enhanced_dicom(volume):
    microscopes.enhanced_dicom("a.dcm", volume, [4, 0, 2] * 2, [1] * 5 + [0.5])
    image = io.read_image("a.dcm")
    assert (image.axes, image.spacing) == ("TZYX", (2, 0.5, 0.25))
    assert_array_equal(image.data[0], volume[[1, 2, 0]])
    assert_array_equal(image.data[1, 1], volume[5] / 2)


@pytest.mark.parametrize(
    ("fields", "axes", "spacing"),
    [
        ('kinds: space space time\nspacings: 2 2 30\nunits: "um" "um" "s"', "TYX", (2, 2)),
        ('spacings: 4 4 2\nunits: "nm" "nm" "um"', "ZYX", (2000, 4, 4)),
        ("kinds: list domain domain\nSegment0_ID:=a", "YXC", None),
        ("kinds: list domain domain\naxis 0 index type:=numeric", "TYX", None),
    ],
)
def test_the_kinds_and_units_of_nrrd_axes(fields, axes, spacing):
    header = f"NRRD0004\ntype: uint8\ndimension: 3\nsizes: 3 4 5\nencoding: raw\n{fields}\n\n"
    Path("a.nrrd").write_bytes(header.encode() + bytes(60))
    image = read("a.nrrd")
    assert (image.axes, image.spacing) == (axes, spacing)


# HDF5.


def test_ilastik_s_datasets(volume):
    pixels = np.stack([volume, volume + 1], -1)
    microscopes.ilastik("a.h5", {"exported_data": pixels}, units="um")
    image = read("a.h5")
    assert (image.axes, image.spacing, image.unit) == ("ZYXC", (2, 0.5, 0.5), UM)
    microscopes.ilastik("b.h5", {"raw": volume, "volume/data": volume.T}, "xyz")
    assert io.list_scenes("b.h5") == ["raw", "volume/data"]
    image = read("b.h5", scene="/volume/data")
    assert (image.axes, image.spacing) == ("ZYX", None)
    assert_array_equal(image.data, volume)


def test_labels_as_hdf5(volume):
    image = io.Image(volume, "ZYX", (50, 4, 4), "nm", origin=(100, 0, 8))
    io.write_labels("a.h5", volume, image)
    back = io.read_labels("a.h5")
    assert back.placement.lies_like(image.placement)
    assert_array_equal(back.data, volume)
    with h5py.File("a.h5", "r+") as file:
        notes = file["exported_data"].attrs
        assert [axis["key"] for axis in json.loads(notes["axistags"])["axes"]] == ["z", "y", "x"]
        for name in set(notes) - {"element_size_um"}:
            del notes[name]
    assert read("a.h5").spacing == (0.05, 0.004, 0.004)


def test_imaris(rng):
    pixels = rng.integers(0, 255, (3, 2, 5, 21, 30), np.uint8)
    image = read(microscopes.imaris("a.ims", pixels))
    assert (image.axes, image.spacing, image.unit) == ("TCZYX", (2, 0.5, 0.25), UM)
    assert (image.origin, image.interval) == ((11, 20.25, 30.125), 60)
    assert image.channel_names == ("Dye 0", "Dye 1")
    assert_array_equal(image.data, pixels)
    assert_array_equal(read("a.ims", level=1).data, pixels[..., ::2, ::2])
    assert_array_equal(read(microscopes.imaris("b.ims", pixels[:1, :1, :1])).data, pixels[0, 0, 0])


# The makers' own.


def test_czi(volume, photograph):
    pixels = volume.reshape(2, 3, 20, 30)
    spacing = {"X": 2.5e-7, "Y": 5e-7, "Z": 2e-6}
    scenes = [((0, 0), pixels), ((-100, 8), pixels[..., :9] + 1)]
    microscopes.czi("a.czi", scenes, channel_names=("DAPI", "GFP"), spacing=spacing)
    assert len(io.list_scenes("a.czi")) == 2
    image = read("a.czi", scene=1)
    assert (image.axes, image.spacing, image.origin) == ("CZYX", (2, 0.5, 0.25), (0, 4, -25))
    assert image.channel_names == ("DAPI", "GFP")
    assert_array_equal(image.data, scenes[1][1])
    image = read(microscopes.czi("b.czi", [((0, 0), photograph[None, None, ..., ::-1])]))
    assert (image.axes, image.spacing) == ("YXS", None)
    assert_array_equal(image.data, photograph)


def test_a_czi_whose_numbers_have_gaps(volume):
    subblocks = [(volume[scene], {"X": 50 * scene, "C": 1, "Z": 4, "S": scene}) for scene in (0, 2)]
    assert_array_equal(read(microscopes.write_czi("a.czi", subblocks), scene=1).data, volume[2])


def test_czi_pyramid_levels_align_with_full_resolution():
    blocks = np.arange(20 * 31, dtype=np.uint16).reshape(20, 31)
    levels = {factor: blocks.repeat(6 // factor, 0).repeat(6 // factor, 1) for factor in (1, 3, 6)}
    levels[1] = np.pad(levels[1], (0, 1), "edge")
    subblocks = [
        (pixels[:, columns], {"X": -7 + columns.start * factor, "Y": 5, "factor": factor})
        for factor, pixels in levels.items()
        for columns in (slice(0, 17), slice(17, None))
    ]
    microscopes.write_czi("a.czi", subblocks)
    assert_array_equal(read("a.czi", level=1).data, levels[3])
    assert_array_equal(read("a.czi", level=2).data, blocks)


def test_czi_ignores_pyramid_level_that_lacks_planes(volume):
    subblocks = [(volume[z], {"Z": z}) for z in range(2)]
    subblocks.append((np.ones((10, 16), np.uint16), {"Z": 0, "factor": 2}))
    assert read(microscopes.write_czi("a.czi", subblocks)).coarser == ()


def test_czi_draws_tiles_in_mosaic_order_on_white():
    subblocks = [
        (np.full((8, 8, 3), 10 + index, np.uint8), {"X": 6 * index, "Y": 6 * index, "M": index})
        for index in (1, 0)
    ]
    expected = np.full((14, 14, 3), 255)
    expected[:8, :8] = 10
    expected[6:, 6:] = 11
    assert_array_equal(read(microscopes.write_czi("a.czi", subblocks)).data, expected)
    assert_array_equal(io.read_image("a.czi", lazy=True).data[:4, 9:], expected[:4, 9:])


@pytest.mark.parametrize(
    ("dim", "name"),
    [("H", "phase"), ("V", "view"), ("I", "illumination"), ("R", "rotation"), ("B", "block")],
)
def test_czi_extra_dimensions_are_scenes(dim, name, volume):
    subblocks = [(plane, {dim: index}) for index, plane in enumerate(volume)]
    microscopes.write_czi("a.czi", subblocks, spacing=dict.fromkeys("XY", 5e-7))
    assert io.list_scenes("a.czi") == [f"{name} {index}" for index in range(6)]
    image = read("a.czi", scene=f"{name} 4")
    assert (image.axes, image.spacing) == ("YX", (0.5, 0.5))
    assert_array_equal(image.data, volume[4])


@pytest.mark.parametrize(
    ("timestamps", "nominal", "expected"),
    [((5, 7.1, 9), 0, 2), ((5, 7, 9), 1, 2), ((), 3, 3), ((5, 6, 60), 0, None)],
)
def test_czi_frame_interval(timestamps, nominal, expected, volume):
    subblocks = [(volume[t], {"T": t}) for t in range(3)]
    microscopes.write_czi("a.czi", subblocks, timestamps, interval=nominal)
    assert read("a.czi").interval == expected


def test_czi_with_every_second_slice_doubles_z_spacing(volume):
    subblocks = [(volume[z], {"Z": z}) for z in (1, 3, 5)]
    image = read(microscopes.write_czi("a.czi", subblocks, spacing=dict.fromkeys("XYZ", 1e-6)))
    assert image.spacing == (2, 1, 1)
    assert_array_equal(image.data, volume[1::2])


def test_czi_rejects_subblocks_in_other_files(volume):
    microscopes.write_czi("a.czi", [(volume[z], {"Z": z, "file_part": z}) for z in range(2)])
    with pytest.raises(ValueError, match="multi-file CZI"):
        io.read_image("a.czi")


@pytest.mark.parametrize(
    ("name", "scene", "axes", "shape", "spacing", "interval"),
    [
        ("tiled_pyramid", 0, "YX", (570, 1480), (0.4, 0.4), None),
        ("scenes_pyramid", "D7", "YX", (440, 544), (0.1, 0.1), None),
        ("airyscan_raw", "phase 0", "CYX", (8, 36, 38), (0.0353, 0.0353), None),
        ("tiled_timelapse", 0, "TCZYX", (2, 2, 2, 512, 512), (4, 1.6605, 1.6605), 6.046),
    ],
)
def test_real_czi_matches_czifile(name, scene, axes, shape, spacing, interval, shared_data):
    import czifile

    path = shared_data / "formats" / f"zeiss_{name}.czi"
    image = read(path, scene=scene)
    assert (image.axes, image.data.shape, image.unit) == (axes, shape, UM)
    assert image.spacing == pytest.approx(spacing, 1e-3)
    assert image.interval == (interval and pytest.approx(interval, 1e-3))
    with czifile.CziFile(path) as file:
        levels = file.scenes[int(scene == "D7")].levels
        selection = dict.fromkeys(axes[:-2]) | ({"H": 0} if "H" in levels[0].dims else {})
        for actual, level in zip((image.data, *image.coarser), levels, strict=True):
            assert_array_equal(actual, level(**selection).asarray(maxworkers=1))


def test_each_tile_of_a_lif_is_a_scene(rng):
    pixels = rng.integers(0, 255, (2, 4, 2, 9, 12), np.uint8)
    assert io.list_scenes(microscopes.lif("a.lif", pixels)) == ["stack/tile 0", "stack/tile 1"]
    image = read("a.lif", scene=1)
    assert (image.axes, image.spacing, image.unit) == ("ZCYX", (2, 0.5, 0.5), UM)
    assert image.channel_names == ("Green", "Red")
    assert_array_equal(image.data, pixels[1])


def test_real_lif_and_nd2(shared_data):
    import liffile
    import nd2

    path = shared_data / "formats" / "leica_xz.lif"
    assert io.list_scenes(path) == ["xzt", "xzy", "xz"]
    image = read(path, scene="xzy")
    assert (image.axes, image.unit) == ("ZCYX", UM)
    assert_allclose(image.spacing, (0.1403, 0.2291, 0.1403), 1e-3)
    assert_array_equal(image.data, liffile.imread(path, image="xzy").transpose(2, 1, 0, 3))
    image = read(path, scene=0)
    assert (image.axes, image.data.shape, image.interval) == ("TCYX", (20, 2, 128, 128), 0.53)
    image = read(path := path.with_name("cluster.nd2"))
    assert (image.axes, image.unit, len(image.channel_names)) == ("TZCYX", UM, 2)
    assert_allclose(image.spacing, (0.5, 0.1678, 0.1678), 1e-3)
    assert_array_equal(image.data, nd2.imread(path))


def test_a_slide_keeps_its_pyramid_and_leaves_its_label_aside(photograph):
    image = read(microscopes.svs("a.svs", photograph, (2, 8)))
    assert (image.axes, image.spacing, image.unit) == ("YXS", (0.5, 0.5), UM)
    assert_array_equal(image.data, photograph)
    assert_array_equal(image.coarser[1], microscopes.halved(photograph, 8))


@pytest.mark.parametrize(
    ("options", "spacing"),
    [
        ({"resolution": (28.35, 28.35), "resolutionunit": "centimeter"}, None),
        ({"resolution": (200, 200), "resolutionunit": "centimeter"}, (50, 50)),
        (
            {
                "software": "Philips DP v1.0",
                "description": '<DataObject><Attribute Name="DICOM_PIXEL_SPACING">"0.0005" '
                '"0.00025"</Attribute></DataObject>',
            },
            (0.5, 0.25),
        ),
    ],
)
def test_pixel_sizes_of_other_tiffs(options, spacing, photograph):
    tifffile.imwrite("a.tiff", photograph, **microscopes.LEVEL_OPTIONS | options)
    assert io.read_image("a.tiff").spacing == spacing


def _made(kind, volume, shared):
    if kind == "nd2":
        return Path("a.nd2").write_bytes((shared() / "formats/cluster.nd2").read_bytes())
    if kind in ("nrrd", "mha", "raw.nrrd", "raw.mha"):
        return sitk.WriteImage(tilted(volume), f"a.{kind}", "raw" not in kind)
    return {
        "dcm": lambda: microscopes.dicom(".", volume[:1], "a.dcm"),
        "h5": lambda: microscopes.ilastik("a.h5", {"data": volume}, "zyx"),
        "ims": lambda: microscopes.imaris("a.ims", volume[None, None]),
        "czi": lambda: microscopes.czi("a.czi", [((0, 0), volume[None])]),
        "lif": lambda: microscopes.lif("a.lif", volume.astype("u1").reshape(1, 3, 2, 20, 30)),
        "svs": lambda: microscopes.svs("a.svs", microscopes.section((256, 256))[0]),
    }[kind]()


@pytest.mark.parametrize(
    "kind", ["nrrd", "raw.nrrd", "mha", "raw.mha", "dcm", "h5", "ims", "czi", "lif", "svs", "nd2"]
)
def test_a_truncated_file_is_named_and_never_misread(kind, volume, request):
    _made(kind, volume, lambda: request.getfixturevalue("shared_data"))
    path = Path(f"a.{kind}")
    whole, expected, refused = path.read_bytes(), io.read_image(path), 0
    for length in np.linspace(0, len(whole) - 1, 25).astype(int):
        path.write_bytes(whole[:length])
        try:
            with warnings.catch_warnings(action="ignore"):
                image = io.read_image(path)
        except ValueError as error:
            assert path.name in str(error) and "\n" not in str(error)
            refused += 1
        else:
            assert_array_equal(image.data, expected.data)
    assert refused > 20


# Labels for others.


@pytest.mark.parametrize("name", ["a.tif", "a.zarr", "a.nii.gz", "a.nrrd", "a.h5"])
def test_labels_take_the_narrowest_type(name):
    for highest, dtype in ((255, "u1"), (256, "u2"), (65536, "i4"), (2**31, "u4")):
        labels = np.zeros((300, 300), np.uint32)
        labels[5, 5] = highest
        io.write_labels(name, labels)
        back = io.read_labels(name).data
        assert (back.dtype, back.max()) == (dtype, highest)
        assert Path(name).stat().st_size < 20_000
