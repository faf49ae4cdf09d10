import pickle
import struct
import warnings
import zlib

import numpy as np
import PIL.Image
import pytest
import tifffile

from napari_adaptels.io import read_image, read_labels

UM = "µm"
FORMATS = {
    "imagej_zc_16bit_spacing.tif": ("ZCYX", (17, 2, 88, 89), "u2", (0.4, 0.0941, 0.0941), UM),
    "imagej_z_anisotropic_mri_head.tif": ("ZYX", (27, 226, 186), "u1", (7, 0.5, 0.5), "mm"),
    "imagej_z_16bit_named_8bit.tif": ("ZYX", (40, 152, 126), "u2", (0.15, 0.0339, 0.0339), UM),
    "imagej_t_float32.tif": ("TYX", (30, 137, 147), "f4", (0.351, 0.351), UM),
    "imagej_c_bigendian_16bit.tif": ("CYX", (3, 350, 350), "u2", (0.1325, 0.1325), UM),
    "imagej_h2b.tif": ("YX", (42, 60), "u2", None, None),
    "ome_cz.ome.tif": ("CZYX", (3, 5, 167, 439), "i1", None, None),
    "ome_tz.ome.tif": ("TZYX", (7, 5, 167, 439), "i1", None, None),
    "palette_rotated.tif": ("YXS", (1008, 756, 3), "u1", None, None),
    "float_nan.tif": ("YX", (2, 3), "f4", None, None),
    "depth_16bit.png": ("YX", (480, 640), "u2", None, None),
    "palette.png": ("YXS", (150, 162, 3), "u1", None, None),
    "rgba.png": ("YXS", (150, 162, 4), "u1", None, None),
    "grey_alpha.png": ("YX", (32, 200), "u1", None, None),
    "cmyk.jpg": ("YXS", (100, 100, 3), "u1", None, None),
    "exif_orientation6.jpg": ("YXS", (1200, 1800, 3), "u1", None, None),
    "EMD-3197.map": ("ZYX", (20, 20, 20), "f4", (11.4, 11.4, 11.4), "Å"),
    # Its cell has a beta of 94.326 degrees, so the planes are 0.459 Å × sin(beta) apart.
    "EMD-3001.map": ("ZYX", (73, 25, 43), "f4", (0.4574, 0.393, 0.448), "Å"),
    "anatomical.nii": ("ZYX", (25, 41, 33), "i2", (2, 2, 2), "mm"),
    "example4d.nii.gz": ("TZYX", (2, 24, 96, 128), "i2", (2.2, 2, 2), "mm"),
    "ngff04_tubhiswt.zarr": ("TCZYX", (3, 1, 2, 512, 512), "u1", (1, 1, 1), UM),
    "ngff05_6001240_labels.zarr": ("CZYX", (2, 236, 68, 67), "u2", (0.5002, 1.4416, 1.4416), UM),
    "slicer.seg.nrrd": ("ZYX", (34, 128, 128), "u1", (10, 3.047, 3.047), "mm"),
    "siemens_mosaic.dcm": ("ZYX", (50, 80, 80), "u2", (3.08, 2.5, 2.5), "mm"),
    "ilastik_yxc_untagged.h5": ("YXC", (73, 187, 3), "u1", None, None),
    "cockatoo.mp4": ("TYXS", (280, 720, 1280, 3), "u1", None, None),
}


@pytest.mark.parametrize("name", FORMATS)
def test_real_files(name, shared_data):
    axes, shape, dtype, spacing, unit = FORMATS[name]
    image = read_image(shared_data / "formats" / name)
    assert (image.axes, image.data.shape, image.data.dtype) == (axes, shape, dtype)
    assert (image.spacing, image.unit) == (spacing and pytest.approx(spacing, rel=3e-3), unit)
    if not name.endswith(".mp4"):
        lazy = read_image(shared_data / "formats" / name, lazy=True).loaded()
        np.testing.assert_array_equal(lazy.data, image.data)


@pytest.fixture
def volume(rng):
    return rng.integers(0, 4000, (6, 20, 30), dtype=np.uint16)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_tiff_is_turned_upright_as_pillow_does(orientation, volume, tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, volume[0], compression="lzw", extratags=[(274, "H", 1, orientation)])
    with PIL.Image.open(path) as picture:
        np.testing.assert_array_equal(read_image(path).data, np.array(picture))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_look_up_table_stays_grey_and_a_palette_picture_is_colour(suffix, photograph, tmp_path):
    from matplotlib import colormaps

    path = tmp_path / f"a{suffix}"
    for name in ("inferno", "hsv", "gray_r"):
        measured = PIL.Image.fromarray(photograph[..., 0].copy())
        measured.putpalette(colormaps[name](np.arange(256), bytes=True)[:, :3].tobytes())
        measured.save(path)
        np.testing.assert_array_equal(read_image(path).data, photograph[..., 0])
    for colours in (4, 256):
        picture = PIL.Image.fromarray(photograph).quantize(colours)
        picture.save(path)
        np.testing.assert_array_equal(read_image(path).data, picture.convert("RGB"))
        np.testing.assert_array_equal(read_labels(path).data, picture)


def test_colour_png_keeps_16_bits(volume, tmp_path):
    from imagecodecs import png_encode

    rgb = np.dstack(volume[:3])
    (tmp_path / "a.png").write_bytes(png_encode(rgb))
    np.testing.assert_array_equal(read_image(tmp_path / "a.png").data, rgb)


def test_axes_follow_the_file_and_never_the_shape(volume, tmp_path):
    path = tmp_path / "Übung 1.v2.TIF"
    notes = {"axes": "ZYX"}
    tifffile.imwrite(path, volume[..., :3], photometric="minisblack", metadata=notes)
    assert read_image(path).keywords()["channel_axis"] is None
    tifffile.imwrite(path, volume[:3], photometric="rgb", planarconfig="separate")
    np.testing.assert_array_equal(read_image(path).data, np.dstack(volume[:3]))
    tifffile.imwrite(path, volume, photometric="minisblack", planarconfig="contig")
    assert read_image(path).axes == "YXC"


def test_unnamed_axes(volume, tmp_path):
    path = tmp_path / "a.tif"
    for data in (volume[:2], np.stack([volume] * 5)):
        tifffile.imwrite(path, data, photometric="minisblack")
        with pytest.raises(ValueError, match=r"ambiguous.*--axes"):
            read_image(path)
    image = read_image(path, axes="ztyx", spacing=(5, 1, 1), unit="microns")
    assert (image.axes, image.data.shape[:2], image.unit) == ("TZYX", (6, 5), UM)
    with pytest.raises(ValueError, match="for each axis"):
        read_image(path, axes="ZYX")
    with pytest.raises(ValueError, match="spacing must be 3"):
        read_image(path, axes="TZYX", spacing=(1, 1))
    path.unlink()
    for plane in volume:
        tifffile.imwrite(path, plane, append=True)
    with pytest.warns(UserWarning, match="taken as ZYX"):
        np.testing.assert_array_equal(read_image(path).data, volume)


def test_calibration_in_mixed_units_and_print_resolution(volume, tmp_path):
    path = tmp_path / "a.tif"
    notes = {"axes": "ZYX", "unit": "nm", "zunit": "micron", "spacing": 0.05}
    tifffile.imwrite(path, volume, imagej=True, resolution=(0.25, 0.2), metadata=notes)
    assert read_image(path).spacing == (50, 5, 4)
    assert read_image(path, axes="TYX").spacing == (5, 4)
    tifffile.imwrite(path, volume[0], resolution=(300, 300), resolutionunit="inch")
    assert read_image(path).spacing is None
    tifffile.imwrite(path, volume[0], resolution=(40000, 20000), resolutionunit="centimeter")
    assert read_image(path).spacing == (0.5, 0.25)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_folder_of_slices(lazy, volume, tmp_path):
    for number, plane in zip(range(7, 13), volume, strict=True):
        tifffile.imwrite(tmp_path / f"z{number}.tif", plane)
    (tmp_path / "._z1.tif").write_text("macOS")
    (tmp_path / "notes.txt").write_text("notes")
    image = read_image(tmp_path, lazy=lazy)
    assert image.axes == "ZYX"
    np.testing.assert_array_equal(image.data, volume)
    np.testing.assert_array_equal(image.data[2, 3:5], volume[2, 3:5])
    tifffile.imwrite(tmp_path / "z13.tif", volume[0].T)
    with pytest.raises(ValueError, match=r"z13\.tif"):
        read_image(tmp_path, lazy=lazy).loaded()


def _save(kind, volume, folder):
    import mrcfile
    import nibabel

    path = folder / f"a.{kind.split()[-1]}"
    if kind == "mrc":
        mrcfile.write(path, volume)
    elif kind.startswith("nii"):
        nibabel.Nifti1Image(volume.T, np.eye(4)).to_filename(path)
    elif kind in ("png", "jpg"):
        PIL.Image.fromarray(volume[0].astype(np.uint8)).save(path)
    else:
        options = {
            "imagej tif": {"imagej": True, "byteorder": ">"},
            "ome.tif": {},
            "tiled tif": {"compression": "zlib", "tile": (16, 16)},
        }[kind]
        tifffile.imwrite(path, volume, metadata={"axes": "ZYX"}, **options)
    return path


@pytest.mark.parametrize("kind", ["imagej tif", "ome.tif", "tiled tif", "mrc", "nii"])
def test_lazy_arrays_can_go_to_another_process(kind, volume, tmp_path):
    data = read_image(_save(kind, volume, tmp_path), lazy=True).data
    assert data.chunksize[0] == 1
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(data))[3, 2:9], volume[3, 2:9])


@pytest.mark.parametrize(
    "kind", ["imagej tif", "ome.tif", "tiled tif", "mrc", "nii", "nii.gz", "png", "jpg"]
)
def test_a_truncated_file_is_named_and_never_misread(kind, volume, tmp_path):
    path = _save(kind, volume, tmp_path)
    whole, expected, refused = path.read_bytes(), read_image(path), 0
    for length in np.linspace(0, len(whole) - 1, 60).astype(int):
        path.write_bytes(whole[:length])
        try:
            with warnings.catch_warnings(action="ignore"):
                image = read_image(path)
        except ValueError as error:
            assert path.name in str(error)
            refused += 1
        else:  # Only padding or a checksum was lost.
            assert image.axes == expected.axes
            np.testing.assert_array_equal(image.data, expected.data)
    assert refused > 50


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("kind", ["tif", "mrc", "nii", "png", "zarr"])
def test_a_header_that_claims_a_petabyte(kind, lazy, volume, tmp_path):
    path = tmp_path / f"a.{kind}"
    if kind == "zarr":
        import zarr

        zarr.create_array(path, shape=(10**5,) * 3, chunks=(64,) * 3, dtype="u1")
    elif kind == "tif":
        tifffile.imwrite(path, volume[0], metadata=None)
        with tifffile.TiffFile(path, mode="r+") as file:
            for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                file.pages[0].tags[tag].overwrite(2**25)
    else:
        content = bytearray(_save(kind, volume, tmp_path).read_bytes())
        if kind == "mrc":
            content[:12] = struct.pack("<3i", *[10**5] * 3)
        elif kind == "nii":
            content[40:50] = struct.pack("<5h", 4, *[5000] * 4)
        else:
            content[16:24] = struct.pack(">2I", 2**25, 2**25)
            content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
        path.write_bytes(content)
    with pytest.raises(ValueError, match="limit of 100 TB"):
        read_image(path, lazy=lazy)


def test_pyramids_and_palettes_are_lazy_too(photograph, tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(photograph, subifds=1, tile=(64, 64), compression="lzw")
        file.write(photograph[::2, ::2], subfiletype=1, tile=(64, 64), compression="lzw")
    image = read_image(tmp_path / "a.ome.tif", lazy=True)
    np.testing.assert_array_equal(image.data[9:99, 70], photograph[9:99, 70])
    np.testing.assert_array_equal(image.coarser[0], photograph[::2, ::2])
    picture = PIL.Image.fromarray(photograph).quantize(50)
    picture.save(tmp_path / "b.tif")
    lazy = read_image(tmp_path / "b.tif", lazy=True)
    np.testing.assert_array_equal(lazy.data, picture.convert("RGB"))
