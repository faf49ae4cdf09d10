"""The pixel values of a DICOM file: rescaled, with MONOCHROME1 inverted and colour as RGB."""

from pathlib import Path

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.pixels import pixel_array

from ._dicom_frames import count_frames, get_functional_group, get_number
from ._itk import itk, open_header, plainly

# GDCM decodes palettes, and the JPEG family, for which pydicom needs plugins. pydicom decodes the
# rest: GDCM misreads colour RLE of over 8 bits, big-endian 32-bit values and 1-bit masks.
_PYDICOM_SYNTAXES = (*uid.UncompressedTransferSyntaxes, uid.RLELossless)
_RESCALED_DTYPES = (np.uint8, np.int8, np.uint16, np.int16, np.uint32, np.int32)


def read_pixels(path: Path, dataset: Dataset) -> np.ndarray:
    """Return the frames of the file whose header is `dataset`, along the first axis."""
    slopes, intercepts = _read_rescale_parameters(dataset)
    has_palette = dataset.get("PhotometricInterpretation") == "PALETTE COLOR"
    if has_palette or dataset.file_meta.get("TransferSyntaxUID") not in _PYDICOM_SYNTAXES:
        with plainly():
            pixels = itk.GetArrayFromImage(open_header(path, "GDCMImageIO").Execute())
        if np.ptp(slopes) or np.ptp(intercepts):  # ITK rescales every frame like the first.
            return (pixels - intercepts[0]) / slopes[0] * slopes + intercepts
        return pixels
    pixels = _decode_frames(path, dataset)
    if pixels.ndim > 3:
        return pixels
    limits = _get_stored_range(dataset, pixels.dtype)
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        pixels = sum(limits) - pixels
    if (slopes == 1).all() and not intercepts.any():
        return pixels
    rescaled = pixels * slopes + intercepts
    if pixels.dtype.kind == "f" or (slopes % 1).any() or (intercepts % 1).any():
        return rescaled
    extremes = slopes * limits + intercepts
    for dtype in _RESCALED_DTYPES:
        if np.iinfo(dtype).min <= extremes.min() and extremes.max() <= np.iinfo(dtype).max:
            return rescaled.astype(dtype)
    return rescaled


def _decode_frames(path: Path, dataset: Dataset) -> np.ndarray:
    """Return the stored values in native byte order, with an axis of frames."""
    pixels = pixel_array(dcmread(path, force=True))
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    return pixels if count_frames(dataset) > 1 else pixels[np.newaxis]


def _read_rescale_parameters(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return the slopes and the intercepts, each with the shape (frames, 1, 1)."""
    groups = [
        get_functional_group(dataset, index, "PixelValueTransformationSequence")
        for index in range(count_frames(dataset))
    ]
    slopes = [get_number(group, "RescaleSlope") or 1.0 for group in groups]
    intercepts = [get_number(group, "RescaleIntercept") for group in groups]
    return np.reshape(slopes, (-1, 1, 1)), np.reshape(intercepts, (-1, 1, 1))


def _get_stored_range(dataset: Dataset, dtype: np.dtype) -> tuple[int, int]:
    """Return the minimum and maximum of BitsStored bits. Both are 0 for floating-point pixels."""
    if dtype.kind == "f":
        return 0, 0
    value_count = 2**dataset.BitsStored
    minimum = -value_count // 2 if dtype.kind == "i" else 0
    return minimum, minimum + value_count - 1
