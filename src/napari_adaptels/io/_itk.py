"""MetaImage, and the SimpleITK calls that NRRD and DICOM share with it."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK

from .._grid.boxes import Box, corner_of
from .._image.placement import Placement, default_axes
from ._scanner import TURN, reversed_axes
from .arrays import DEFLATE_RATIO, check_claim, check_packing, fetch
from .image import Image
from .opening import Opening

itk: Any = SimpleITK
_LONGEST_LINE, _MOST_LINES = 2**16, 2**10


@contextmanager
def plainly() -> Iterator[None]:
    """Without ITK's own warnings, and with only the cause of its errors."""
    was_shown = itk.ProcessObject.GetGlobalWarningDisplay()
    itk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield
    except RuntimeError as error:
        lines = str(error).strip().splitlines()
        line = [each for each in lines if not each.startswith("Reason:")][-1]
        raise RuntimeError(
            re.sub(r"^.*\(0x\w+\): |^\[nrrd\] \w+: |^sitk::\w+: ", "", line)
        ) from error
    finally:
        itk.ProcessObject.SetGlobalWarningDisplay(was_shown)


def open_header(path: Path, kind: str) -> Any:
    """The kind is named, since ITK knows endings only in lower case."""
    reader = itk.ImageFileReader()
    reader.SetImageIO(kind)
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def layout_of(header: Any) -> tuple[tuple[int, ...], np.dtype]:
    """The shape and type of its array."""
    pixel = itk.Image([1, 1], header.GetPixelID())
    components = header.GetNumberOfComponents()
    is_vector = components > 1 and "complex" not in pixel.GetPixelIDTypeAsString()
    return (*header.GetSize()[::-1], *[components] * is_vector), itk.GetArrayFromImage(pixel).dtype


def affine_of(header: Any) -> np.ndarray:
    """In ITK's world, as z, y and x."""
    count, affine = header.GetDimension(), np.eye(4)
    linear = np.reshape(header.GetDirection(), (count, count)) * header.GetSpacing()
    space = min(count, 3)
    affine[:space, :space], affine[:space, 3] = linear[:3, :3], header.GetOrigin()[:3]
    return reversed_axes(affine)


def placement_in(
    affine: np.ndarray, units: Sequence[str | None], axes: str, is_scanner: bool
) -> Placement:
    placement = Placement.as_stated("ZYX", TURN @ affine if is_scanner else affine, units)
    return replace(placement, is_ras=is_scanner).only(axes)


def read(path: Path, opening: Opening) -> Image:
    """Read a MetaImage file, whose lengths are in millimetres by convention."""
    is_compressed = re.search(r"(?im)^CompressedData *= *T", _header_text(path))
    with plainly():
        header = open_header(path, "MetaImageIO")
        shape, dtype = layout_of(header)
        check_claim(shape, dtype, in_memory=False)
        if path.suffix.lower() == ".mha":
            max_ratio = DEFLATE_RATIO if is_compressed else 1
            check_packing(path, math.prod(shape) * dtype.itemsize, max_ratio)
        ndim = header.GetDimension()
        # ITK cannot read a crop of a compressed file.
        lazy_above = math.inf if is_compressed else opening.lazy_above
        data = fetch(partial(_part, path, "MetaImageIO"), shape, dtype, lazy_above, ndim - 2)
    axes = default_axes(ndim)
    placement = placement_in(affine_of(header), ["mm"] * 3, axes, is_scanner=ndim > 2)
    if len(shape) > ndim:
        axes += "S" if dtype == np.uint8 and shape[-1] == 3 else "C"
    return Image(data, axes, placement=placement)


def _header_text(path: Path) -> str:
    """For what ITK does not pass on."""
    with path.open("rb") as file:
        lines = islice(iter(partial(file.readline, _LONGEST_LINE), b""), _MOST_LINES)
        kept = takewhile(lambda line: line.strip() and b"ElementDataFile" not in line, lines)
        return b"".join(kept).decode(errors="replace").replace("\r", "\n")


def _part(path: Path, kind: str, box: Box) -> np.ndarray:
    with plainly():
        reader = open_header(path, kind)
        space = box[: reader.GetDimension()]
        size = tuple(part.stop - part.start for part in space)[::-1]
        if size != reader.GetSize():
            reader.SetExtractIndex(corner_of(space)[::-1])
            reader.SetExtractSize(size)
        data = itk.GetArrayFromImage(reader.Execute())
    return data[*(slice(None, None, part.step) for part in space), *box[len(space) :]]
