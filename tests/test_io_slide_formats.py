"""Slides with overlapping, omitted or YCbCr tiles, and DICOM slides."""

import pickle
import sys
from pathlib import Path

import imagecodecs
import microscopes
import numpy as np
import pydicom
import pytest
import tifffile
from microscopes import read_checked
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from napari_adaptels import io

TILE_SIZE = 128
TILE_OPTIONS = microscopes.LEVEL_OPTIONS | {"photometric": "rgb"}
OVERLAP = 16
PHILIPS_XML = (
    '<DataObject ObjectType="DPUfsImport"><Attribute Name="PIM_DP_SCANNED_IMAGES"><Array>'
    '<DataObject ObjectType="DPScannedImage"><Attribute Name="PIM_DP_IMAGE_TYPE">WSI</Attribute>'
    '{0}<Attribute Name="PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE"><Array>'
    '<DataObject ObjectType="PixelDataRepresentation">{0}</DataObject>'
    '<DataObject ObjectType="PixelDataRepresentation">{1}</DataObject>'
    "</Array></Attribute></DataObject></Array></Attribute></DataObject>"
).format(*(f'<Attribute Name="DICOM_PIXEL_SPACING">"{s}" "{s}"</Attribute>' for s in (5e-4, 1e-3)))


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def pixels(rng):
    """One row of six tiles, wider than a block of the OpenSlide reader."""
    return rng.integers(0, 200, (TILE_SIZE, 6 * TILE_SIZE, 3), np.uint8)


def split_tiles(pixels, step=TILE_SIZE):
    return [pixels[:, x : x + TILE_SIZE] for x in range(0, pixels.shape[1] - TILE_SIZE + 1, step)]


def write_bif(path, pixels, direction="RIGHT"):
    """Write two equal rows of tiles, numbered in serpentine order from 1, and a second level."""
    tiles = split_tiles(pixels, TILE_SIZE - OVERLAP)
    count = len(tiles)
    pairs = [(direction, index, index + 1, OVERLAP) for index in range(1, count)]
    pairs += [(direction, index + 1, index, OVERLAP) for index in range(count + 1, 2 * count)]
    pairs += [("UP", index, 2 * count + 1 - index, 0) for index in range(1, count + 1)]
    joint = (
        '<TileJointInfo FlagJoined="1" Confidence="100" Direction="{}" Tile1="{}" Tile2="{}" '
        'OverlapX="{}" OverlapY="0"/>'
    )
    joints = "".join(joint.format(*pair) for pair in pairs)
    stored = np.vstack([np.hstack(tiles)] * 2)
    stitch_xml = (
        '<EncodeInfo Ver="2"><SlideStitchInfo><ImageInfo AOIScanned="1" AOIIndex="0" '
        f'Width="{TILE_SIZE}" Height="{TILE_SIZE}" NumRows="2" NumCols="{count}" Pos-X="0" '
        f'Pos-Y="0">{joints}</ImageInfo></SlideStitchInfo>'
        '<AoiOrigin><AOI0 OriginX="0" OriginY="0"/></AoiOrigin></EncodeInfo>'
    )
    with tifffile.TiffWriter(path) as file:
        for data, description, xmp in (
            (pixels[::8, ::8], "Label_Image", '<iScan Magnification="20" ScanRes="0.5"/>'),
            (stored, "level=0 mag=20 quality=90", stitch_xml),
            (stored[::2, ::2], "level=1 mag=10 quality=90", "<Empty/>"),
        ):
            tags = [(700, "B", len(xmp), xmp.encode(), False)]
            file.write(data, description=description, extratags=tags, **TILE_OPTIONS)
    return path


def write_trestle(path, pixels):
    stored = np.hstack(split_tiles(pixels, TILE_SIZE - OVERLAP))
    metadata = {"software": "MedScan v3", "description": f"OverlapsXY= {OVERLAP} 0"}
    tifffile.imwrite(path, stored, resolution=(0.5, 0.5), **metadata, **TILE_OPTIONS)
    return path


def write_ycbcr_svs(path, pixels):
    options = {"codecformat": "j2k", "reversible": True, "mct": False}
    ycbcr = np.asarray(Image.fromarray(pixels).convert("YCbCr"))
    tiles = [imagecodecs.jpeg2k_encode(tile.copy(), **options) for tile in split_tiles(ycbcr)]
    options = TILE_OPTIONS | {"compression": 33003, "description": "Aperio v10\nJ2K|MPP = 0.5"}
    tifffile.imwrite(path, iter(tiles), shape=pixels.shape, dtype=np.uint8, **options)
    return path


def write_sparse_slide(path, pixels, prefix=None):
    """Omit the second tile. Without a description's `prefix`, write a Philips pyramid."""
    tiles = [tile.copy() for tile in split_tiles(pixels)]
    tiles[1] = None
    options = TILE_OPTIONS | ({} if prefix else {"software": "Philips DP v1.0"})
    description = f"{prefix} v1\nRGB|MPP = 0.5" if prefix else PHILIPS_XML
    with tifffile.TiffWriter(path) as file:
        file.write(iter(tiles), shape=pixels.shape, dtype="u1", description=description, **options)
        if not prefix:
            file.write(pixels[::2, ::2], description="level=1", subfiletype=1, **options)
    return path


def write_dicom_slide(directory, pixels, name="slide", factors=(1, 2), **attributes):
    """Write a file per pyramid level, with tiles of 32 pixels, and return their paths."""
    Path(directory).mkdir(exist_ok=True)
    paths = [Path(directory, f"{name}-{factor}.dcm") for factor in factors]
    for factor, path in zip(factors, paths, strict=True):
        level = pixels[::factor, ::factor]
        file = pydicom.Dataset()
        file.SOPClassUID = pydicom.uid.VLWholeSlideMicroscopyImageStorage
        file.SeriesInstanceUID = pydicom.uid.generate_uid(entropy_srcs=[name])
        file.ContainerIdentifier = name
        file.ImageType = ["ORIGINAL", "PRIMARY", "VOLUME", "NONE"]
        file.DimensionOrganizationType = "TILED_FULL"
        file.TotalPixelMatrixRows, file.TotalPixelMatrixColumns = level.shape[:2]
        group = pydicom.Dataset()
        group.PixelMeasuresSequence = [pydicom.Dataset()]
        group.PixelMeasuresSequence[0].PixelSpacing = [0.0005 * factor, 0.00025 * factor]
        file.SharedFunctionalGroupsSequence = [group]
        tiles = level.reshape(len(level) // 32, 32, -1, 32, 3).swapaxes(1, 2)
        file.set_pixel_data(tiles.reshape(-1, 32, 32, 3), "RGB", 8)
        file.update(attributes)
        file.save_as(path, enforce_file_format=True)
    return paths


@pytest.mark.parametrize("write", [write_bif, write_trestle])
def test_overlapping_tiles_are_stitched(write, pixels, caplog):
    image = read_checked(write("a.tif", pixels))
    assert (image.axes, image.spacing, image.unit) == ("YXS", (0.5, 0.5), "µm")
    expected = pixels[:, : 6 * TILE_SIZE - 5 * OVERLAP]
    if write is write_bif:
        expected = np.vstack([expected] * 2)
        assert_array_equal(read_checked("a.tif", level=1).data, expected[::2, ::2])
    assert_array_equal(image.data, expected)
    assert "not stitched" not in caplog.text


def test_slide_that_openslide_rejects_names_the_cause(pixels):
    with pytest.raises(ValueError, match=r"a\.bif: .*overlapping tiles.*DIAGONAL"):
        io.read_image(write_bif("a.bif", pixels, "DIAGONAL"))


def test_jpeg2000_ycbcr_becomes_rgb(pixels):
    image = read_checked(write_ycbcr_svs("a.svs", pixels))
    assert image.spacing == (0.5, 0.5)
    assert_allclose(image.data.astype(int), pixels, atol=4)  # Two conversions, each rounded.


def test_ycbcr_that_no_codec_converts_is_rejected(pixels):
    tifffile.imwrite("a.tif", pixels, photometric="ycbcr", subsampling=(1, 1), compression="zstd")
    with pytest.raises(ValueError, match="YCbCr"):
        io.read_image("a.tif")


@pytest.mark.parametrize("prefix", [None, "Aperio", "Motic", "Mikroscan Image Structure"])
def test_omitted_tiles_are_white_and_pixel_size_is_read(prefix, pixels):
    image = read_checked(write_sparse_slide("a.tiff", pixels, prefix))
    assert (image.spacing, image.unit) == ((0.5, 0.5), "µm")
    if not prefix:
        assert_array_equal(pickle.loads(pickle.dumps(image.coarser[0])), pixels[::2, ::2])
    pixels[:, TILE_SIZE : 2 * TILE_SIZE] = 255
    assert_array_equal(image.data, pixels)


@pytest.mark.parametrize("write", [write_bif, write_trestle, write_ycbcr_svs, write_sparse_slide])
def test_missing_openslide_gives_install_hint(write, pixels, monkeypatch):
    monkeypatch.setitem(sys.modules, "openslide", None)
    with pytest.raises(ImportError, match=r"a\.tif: It is a .*napari-adaptels\[openslide\]"):
        io.read_image(write("a.tif", pixels))


@pytest.mark.parametrize("write", [write_bif, write_ycbcr_svs, write_sparse_slide])
def test_truncated_slide_is_rejected(write, pixels):
    content = write(Path("a.tif"), pixels).read_bytes()
    Path("a.tif").write_bytes(content[: len(content) // 2])
    with pytest.raises(ValueError, match=r"a\.tif: "):
        io.read_image("a.tif")


def test_replaced_slide_is_reopened(pixels):
    io.read_image(write_bif("a.bif", pixels))
    image = io.read_image(write_bif("a.bif", pixels // 2))
    assert_array_equal(image.data[:TILE_SIZE, :100], pixels[:, :100] // 2)


def test_dicom_slide_is_a_pyramid_from_a_file_or_directory(pixels):
    paths = write_dicom_slide("slides", pixels)
    for path in (*paths, "slides"):
        image = read_checked(path)
        assert (image.axes, image.spacing, image.unit) == ("YXS", (0.5, 0.25), "µm")
        assert_array_equal(image.data, pixels)
        assert_array_equal(image.coarser[0], pixels[::2, ::2])
    write_dicom_slide("slides", pixels // 2, "second")
    assert io.list_scenes("slides") == ["second", "slide"]
    assert_array_equal(io.read_image("slides", scene="second").data, pixels // 2)
    microscopes.dicom("slides", np.zeros((1, 8, 9), np.uint16), "ct.dcm")
    with pytest.raises(ValueError, match=r"other DICOM images, such as ct\.dcm"):
        io.read_image("slides")


@pytest.mark.parametrize("keyword", ["TotalPixelMatrixFocalPlanes", "NumberOfOpticalPaths"])
def test_dicom_slide_with_several_planes_is_rejected(keyword, pixels):
    with pytest.raises(ValueError, match=f"{keyword} = 2; expected 1"):
        io.read_image(write_dicom_slide(".", pixels, **{keyword: 2})[0])


def test_real_dicom_slide(shared_data):
    path = shared_data / "formats" / "dicom_slide.dcm"
    image = read_checked(path)
    tiles = pydicom.dcmread(path).pixel_array.reshape(5, 5, 10, 10, 3)
    assert (image.axes, image.spacing) == ("YXS", (0.499, 0.499))
    assert_array_equal(image.data, tiles.swapaxes(1, 2).reshape(50, 50, 3))
