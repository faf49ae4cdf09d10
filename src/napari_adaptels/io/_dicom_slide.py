"""DICOM whole-slide images. A series is one slide, with a file per pyramid level."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._util.extras import require
from ._openslide import read_slide
from .image import Image
from .opening import Opening
from .paths import is_dicom_slide, list_dicom_files


def read(path: Path, opening: Opening) -> Image:
    """Read the slide that a file belongs to, or the one that `opening` selects in a directory."""
    return read_chosen(list_dicom_files(path) if path.is_dir() else [path], opening)


def read_chosen(paths: Sequence[Path], opening: Opening) -> Image:
    """Read the slide that `opening` selects among the series of `paths`."""
    pydicom = require("pydicom", "openslide")
    series: dict[str, list[tuple[Path, Any]]] = {}
    for path in paths:
        if not is_dicom_slide(path):
            raise ValueError(
                f"It holds DICOM slides and other DICOM images, such as {path.name}; expected one "
                "kind. Open a file of a slide, or move the slides to another directory."
            )
        header = pydicom.dcmread(path, stop_before_pixels=True)
        series.setdefault(header.SeriesInstanceUID, []).append((path, header))
    slides = [
        max(files, key=lambda file: file[1].TotalPixelMatrixColumns) for files in series.values()
    ]
    names = [str(header.get("ContainerIdentifier", "")) for _, header in slides]
    path, header = slides[opening.choose(names)]
    for keyword in ("TotalPixelMatrixFocalPlanes", "NumberOfOpticalPaths"):
        if (count := header.get(keyword) or 1) > 1:
            raise ValueError(
                f"It is a DICOM slide with {keyword} = {count}; expected 1. Convert it to OME-TIFF."
            )
    return read_slide(path, opening, "dicom", "a tiled DICOM slide")
