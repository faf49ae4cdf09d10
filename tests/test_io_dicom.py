"""DICOM pixel decoding, slice geometry and Siemens mosaics."""

import imagecodecs
import microscopes
import numpy as np
import pydicom
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import Dataset, uid
from pydicom.data import get_testdata_file
from pydicom.encaps import encapsulate

from napari_adaptels import io

VOLUME = np.random.default_rng(0).integers(0, 2000, (7, 8, 10), dtype=np.uint16)


@pytest.fixture(autouse=True)
def _use_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def update_tags(path, **tags):
    with microscopes.edited(path) as dataset:
        dataset.update(tags)


def compress_with_jpeg_ls(path):
    with microscopes.edited(path) as dataset:
        frames = dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns).view(np.uint16)
        dataset.PixelData = encapsulate([imagecodecs.jpegls_encode(frame) for frame in frames])
        dataset["PixelData"].VR = "OB"
        dataset.file_meta.TransferSyntaxUID = uid.JPEGLSLossless


@pytest.mark.parametrize(
    "name",
    [
        "SC_rgb_rle_16bit.dcm",
        "SC_rgb_rle_32bit.dcm",
        "rtdose_expb.dcm",  # 32 bits, big-endian.
        "liver_1frame.dcm",  # 1 bit.
        "ExplVR_BigEnd.dcm",  # PlanarConfiguration 1.
        "SC_ybr_full_422_uncompressed.dcm",
        "SC_rgb_jpeg_dcmtk.dcm",
    ],
)
def test_pixels_match_pydicom(name):
    path = get_testdata_file(name, download=False)
    assert_array_equal(io.read_image(path).data.squeeze(), pydicom.dcmread(path).pixel_array)


@pytest.mark.parametrize("is_compressed", [False, True])
@pytest.mark.parametrize("sop_class", [uid.CTImageStorage, uid.MRImageStorage])
@pytest.mark.parametrize(("dtype", "maximum"), [("uint16", 65535), ("int16", -1)])
def test_monochrome1_is_inverted_and_then_rescaled(dtype, maximum, sop_class, is_compressed):
    slopes = [1, 2, 0.5]
    for path in microscopes.dicom("scan", VOLUME[:3].astype(dtype), slopes=slopes):
        with microscopes.edited(path) as dataset:
            dataset.PhotometricInterpretation = "MONOCHROME1"
            dataset.SOPClassUID = sop_class
            dataset.file_meta.MediaStorageSOPClassUID = sop_class
        if is_compressed:
            compress_with_jpeg_ls(path)
    expected = (maximum - VOLUME[:3].astype(int)) * np.reshape(slopes, (3, 1, 1)) - 1000
    assert_array_equal(io.read_image("scan").data, expected)


def test_compressed_enhanced_frames_have_their_own_slopes():
    microscopes.enhanced_dicom("a.dcm", VOLUME[:3], [0, 2, 4], [2, 1, 0.5])
    compress_with_jpeg_ls("a.dcm")
    assert_array_equal(io.read_image("a.dcm").data, VOLUME[:3] * [[[2]], [[1]], [[0.5]]])


@pytest.mark.parametrize(
    ("tags", "axes", "spacing"),
    [
        ({"SliceThickness": 0.8, "SpacingBetweenSlices": 4}, "ZYX", (0.8, 0.5, 0.25)),
        ({"SliceThickness": None, "SpacingBetweenSlices": 4}, "ZYX", (4, 0.5, 0.25)),
        ({"SliceThickness": None}, "YX", (0.5, 0.25)),
        ({"PixelSpacing": None}, "ZYX", None),
    ],
)
def test_a_single_slice_has_only_stated_spacings(tags, axes, spacing):
    (path,) = microscopes.dicom("scan", VOLUME[:1])
    update_tags(path, **tags)
    image = io.read_image(path)
    assert (image.axes, image.spacing) == (axes, spacing)


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ({"PixelSpacing": [0.5, 0.5]}, r"pixel spacing \[0.5, 0.5\] mm; expected \[0.5, 0.25\]"),
        ({"Rows": 10, "Columns": 8}, r"shape \(10, 8\); expected \(8, 10\)"),
        ({"ImagePositionPatient": [5, 6, 11]}, "missing or duplicated"),
        ({"ImagePositionPatient": [5.8, 6, 13]}, "shifted.* 0.8 mm"),
        ({"SegmentSequence": [Dataset(), Dataset()]}, "segmentation .* 2 segments"),
    ],
)
def test_an_inconsistent_slice_is_rejected(tags, message):
    update_tags(microscopes.dicom("scan", VOLUME)[3], **tags)
    with pytest.raises(ValueError, match=message):
        io.read_image("scan")


def test_a_file_without_an_image_is_rejected_with_its_sop_class():
    with pytest.raises(ValueError, match="RT Plan Storage"):
        io.read_image(get_testdata_file("rtplan.dcm", download=False))


def write_mosaics(volumes, is_reversed=False, has_protocol=True):
    """Write 3 × 3 mosaics of seven axial slices whose first pixels lie at (5, 6, 3 * index)."""
    tiles = np.pad(volumes[:, :: -1 if is_reversed else 1], [(0, 0), (0, 2), (0, 0), (0, 0)])
    mosaics = tiles.reshape(-1, 3, 3, 8, 10).swapaxes(2, 3).reshape(-1, 24, 30)
    lines = [
        f"sSliceArray.asSlice[{index}].sPosition.dTra\t = {3 * index}" for index in range(1, 7)
    ]
    protocol = "\n".join(["### ASCCONV BEGIN ###", *lines, "sSliceArray.lSize = 7", ""])
    for index, path in enumerate(microscopes.dicom("scan", mosaics)):
        with microscopes.edited(path) as dataset:
            dataset.ImageType = ["ORIGINAL", "PRIMARY", "M", "MOSAIC"]
            dataset.ImagePositionPatient = [5 - 10 * 0.25, 6 - 8 * 0.5, 18 * is_reversed]
            dataset.AcquisitionNumber = index + 1
            dataset.RescaleIntercept = 0
            if has_protocol:
                block = dataset.private_block(0x0029, "SIEMENS CSA HEADER", create=True)
                block.add_new(0x20, "OB", protocol.encode())


@pytest.mark.parametrize("is_reversed", [False, True])
def test_a_series_of_mosaics_is_a_time_series_of_volumes(is_reversed):
    volumes = np.stack([VOLUME, VOLUME + 1])
    write_mosaics(volumes, is_reversed)
    image = io.read_image("scan")
    assert (image.axes, image.spacing) == ("TZYX", (3, 0.5, 0.25))
    assert_array_equal(image.data, volumes)
    assert_allclose(image.placement.affine[1:4, -1], (0, -6, -5))


def test_a_mosaic_without_its_protocol_is_rejected():
    write_mosaics(VOLUME[np.newaxis], has_protocol=False)
    with pytest.raises(ValueError, match=r"Siemens mosaic.*sSliceArray"):
        io.read_image("scan")


def test_a_real_mosaic_lies_where_its_protocol_states(shared_data):
    path = shared_data / "formats" / "siemens_mosaic.dcm"
    image = io.read_image(path)
    # The centre of the last slice, sSliceArray.asSlice[49].sPosition, as z, y and x in RAS.
    assert_allclose(image.placement.affine[:3] @ (49, 40, 40, 1), (88.39, -7.72, 1.45), atol=0.01)
    assert_array_equal(image.data[49], pydicom.dcmread(path).pixel_array[:80, :80])
