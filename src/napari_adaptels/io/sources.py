"""From a file, a folder or chosen files to the image that they hold, as it is stored."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from .._grid.boxes import Box
from . import ome
from .arrays import by_planes, check_claim, fetch, load
from .formats import BY_ENDING, DICOM, DICOM_SLIDE, IMAGES, TIFF_INPUTS, ZARR, Format
from .image import Image, without_channels
from .opening import Opening, SeveralScenes
from .paths import (
    AnyPath,
    blaming,
    check_ending,
    ending,
    holds_dicom,
    images_in,
    is_dicom,
    is_dicom_slide,
    is_zarr,
    list_dicom_files,
    named_as_images,
)
from .sequences import Series, series_of


def open_image(path: AnyPath, opening: Opening) -> Image:
    """With Q for an axis that the file does not name."""
    path = Path(path)
    if (row := format_of(path)) is None:
        with blaming(path):
            slices = images_in(path)
        return open_slices(slices, opening)
    with blaming(path):
        if not row.has_scenes:
            opening.choose([path.name])
        image: Image = row.load().read(path, opening)
        if len(image.axes) != image.data.ndim or not {"Y", "X"} <= set(image.axes):
            raise ValueError(f"Its shape {image.data.shape} is not that of an image.")
        if image.data.dtype.kind not in "buifc":
            raise ValueError(f"It holds {image.data.dtype}, which are no pixels.")
    return image


def format_of(path: Path) -> Format | None:
    """None for a folder of other images."""
    if not path.exists():
        raise FileNotFoundError(f"{path}: There is no such file or folder.")
    if path.is_dir():
        if is_zarr(path):
            return BY_ENDING[ZARR[0]]
        return _get_dicom_format(list_dicom_files(path)) if holds_dicom(path) else None
    if is_dicom(path):
        return _get_dicom_format([path])
    return BY_ENDING[check_ending(path, IMAGES, "an image")]


def _get_dicom_format(paths: Sequence[Path]) -> Format:
    return DICOM_SLIDE if any(map(is_dicom_slide, paths)) else BY_ENDING[DICOM[0]]


def is_supported(path: Path) -> bool:
    """Return whether `path` has an image extension, or is a directory with an image or a store."""
    if not path.is_dir():
        return bool(ending(path, IMAGES))
    with suppress(OSError):
        return is_zarr(path) or bool(named_as_images(path)) or holds_dicom(path)
    return False


def list_scenes(path: AnyPath) -> list[str]:
    """The names of the images in a file that holds several, and none if it holds just one."""
    row = format_of(Path(path))
    try:
        if row is not None and row.has_scenes:
            open_image(path, Opening(lazy_above=0))
    except SeveralScenes as several:
        return several.names
    return []


def is_folder_of_images(path: Path) -> bool:
    """And not one image, as a zarr store is, or a folder with nothing but DICOM."""
    if not path.is_dir() or is_zarr(path):
        return False
    return not holds_dicom(path) or any(not is_dicom(each) for each in named_as_images(path))


def sources_in(folder: Path) -> list[Path]:
    """A path for each image in a folder. The folder itself stands for its DICOM files."""
    files = one_per_image([path for path in images_in(folder) if not is_dicom(path)])
    return [folder] * holds_dicom(folder) + files


def one_per_image(paths: Sequence[Path]) -> list[Path]:
    """Of OME-TIFF files that are one image together, only the first."""
    kept, covered = [], set[Path]()
    for path in paths:
        if path not in covered:
            kept.append(path)
            covered.update(linked_files(path))
    return kept


def linked_files(path: Path) -> list[Path]:
    """The others that hold pixels of its images."""
    return ome.linked_files(path) if ending(path, TIFF_INPUTS) else []


def open_slices(paths: Sequence[Path], opening: Opening) -> Image:
    """Files as one stack, along the axes that their names tell."""
    folder = paths[0].parent
    if all(map(is_dicom, paths)):
        with blaming(folder):
            image: Image = _get_dicom_format(paths).load().read_chosen(paths, opening)
        return image
    if linked_files(paths[0]) and len(paths := one_per_image(paths)) == 1:
        return open_image(paths[0], opening)
    with blaming(folder):
        series = series_of(paths)
    whole = replace(opening, lazy_above=math.inf)
    first = open_image(series.paths[0], whole)
    shape, dtype, planes = first.data.shape, first.data.dtype, len(series.shape)
    with blaming(folder):
        size = math.prod(series.shape) * first.data.nbytes
        check_claim(series.shape + shape, dtype, in_memory=size <= opening.lazy_above)
    read = partial(_read_slices, series, shape, dtype, whole)
    data = fetch(
        read, series.shape + shape, dtype, opening.lazy_above, planes, (1,) * planes + shape
    )
    outer = _outer_axes(series.axes, first.axes)
    axes, names = outer + first.axes, series.channel_names * ("C" in outer) or first.channel_names
    if "Z" in outer:  # Half a calibration would mislead.
        return Image(data, axes, channel_names=names)
    sources = [*[None] * len(without_channels(outer)), *range(len(first.label_axes))]
    placement = first.placement.rearranged(without_channels(axes), sources)
    return Image(data, axes, channel_names=names, placement=placement)


def _outer_axes(named: str, inner: str) -> str:
    """If one axis has no name, planes go along Z, and volumes along T."""
    outer = "".join("Q" if axis in inner else axis for axis in named)
    usual = "T" if "Z" in inner or "Q" in inner else "Z"
    is_clear = outer.count("Q") == 1 and "q" not in outer and usual not in outer + inner
    return outer.replace("Q", usual) if is_clear else outer.upper()


def _read_slices(
    series: Series, shape: tuple[int, ...], dtype: np.dtype, opening: Opening, box: Box
) -> np.ndarray:
    def read(place: tuple[int, ...], inner: Box) -> np.ndarray:
        path = series.paths[np.ravel_multi_index(place, series.shape)]
        data = open_image(path, opening).data
        if (data.shape, data.dtype) != (shape, dtype):
            raise ValueError(
                f"{path}: It is {data.shape} {data.dtype}, but {series.paths[0].name} is "
                f"{shape} {dtype}. The slices of a stack must be alike."
            )
        return load(data[inner])

    return by_planes(box, len(series.shape), dtype, read)
