"""The TIFF slides that tifffile alone would misread, and the OpenSlide backend for each."""

from pathlib import Path

import tifffile

from ._openslide import read_slide
from .image import Image
from .opening import Opening

# As tifffile names the kinds of series.
_APERIO_KINDS = ("svs", "motic", "mikroscan")
_SLIDE_KINDS = (*_APERIO_KINDS, "avs", "bif", "huron", "ndpi", "philips", "qpi", "scn", "trestle")
# In these, OpenSlide has a rule for omitted tiles. In the others they are filled with white.
_SPARSE_BACKENDS = {"philips": "philips", "svs": "aperio"}


def read_with_openslide(path: Path, file: tifffile.TiffFile, opening: Opening) -> Image | None:
    """Read `file` with OpenSlide, or return None if tifffile reads it correctly."""
    if (match := _select_backend(file)) is None:
        return None
    vendor, description, stored = match
    if stored.axes != "YXS" or stored.dtype != "uint8":
        raise ValueError(
            f"It is {description}, with axes {stored.axes} and dtype {stored.dtype}; expected "
            "one focal plane of 8-bit RGB (YXS). Convert it to OME-TIFF."
        )
    opening.choose([path.name])
    return read_slide(path, opening, vendor, description)


def _select_backend(
    file: tifffile.TiffFile,
) -> tuple[str, str, tifffile.TiffPage | tifffile.TiffPageSeries] | None:
    """Return OpenSlide's vendor, a description of the slide, and its full-resolution image."""
    # These two come before `file.series`, which logs that their tiles are not stitched.
    if file.is_bif:
        for page in (each.aspage() for each in file.pages):
            if "TileJointInfo" in str(page.tags.valueof("XMP")):
                return "ventana", "a Ventana slide with overlapping tiles", page
    if file.is_trestle and "OverlapsXY" in file.pages.first.description:
        return "trestle", "a Trestle slide with overlapping tiles", file.pages.first
    series = file.series[0]
    is_ycbcr = series.keyframe.compression == tifffile.COMPRESSION.APERIO_JP2000_YCBC
    if series.kind in _APERIO_KINDS and is_ycbcr:
        return "aperio", "a slide with JPEG 2000 tiles in YCbCr", series
    if series.kind in _SPARSE_BACKENDS:
        pages = (page for level in series.levels for page in level if page is not None)
        if any(0 in page.databytecounts for page in pages):
            return _SPARSE_BACKENDS[series.kind], "a slide with omitted tiles", series
    return None


def get_fill_value(series: tifffile.TiffPageSeries) -> int | None:
    """Return the value of omitted tiles: white in an RGB slide, or None for tifffile's default."""
    is_rgb = series.axes.endswith("S") and series.dtype == "uint8"
    return 255 if series.kind in _SLIDE_KINDS and is_rgb else None
