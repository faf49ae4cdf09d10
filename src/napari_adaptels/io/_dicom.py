"""DICOM: one file, or a series in a directory."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, dcmread, uid

from .._image.placement import Placement
from ._dicom_frames import (
    DicomFrame,
    count_frames,
    get_number,
    is_mosaic,
    list_frames,
    split_mosaic,
)
from ._dicom_pixels import read_pixels
from ._itk import itk, open_header, placement_in, plainly
from .arrays import check_claim
from .formats import DICOM
from .image import Image
from .opening import Opening
from .paths import ending

_NUMBER, _DESCRIPTION = "0020|0011", "0008|103e"
# Positions are written with few digits. Both tolerances are fractions of the slice step.
_STEP_TOLERANCE = 0.1
_POSITION_TOLERANCE = 0.25
_SAME_DEPTH_MILLIMETERS = 0.005


def read(path: Path, opening: Opening) -> Image:
    if path.is_file():
        opening.choose([path.name])
        return _read_series([path])
    return read_chosen([each for each in path.iterdir() if not each.name.startswith(".")], opening)


def read_chosen(paths: Sequence[Path], opening: Opening) -> Image:
    """The files of one folder."""
    folder, wanted = str(paths[0].parent), {path.name for path in paths}
    with plainly():
        found = (
            map(Path, itk.ImageSeriesReader.GetGDCMSeriesFileNames(folder, uid))
            for uid in itk.ImageSeriesReader.GetGDCMSeriesIDs(folder)
        )
        series = [own for files in found if (own := [f for f in files if f.name in wanted])]
        headers = [open_header(files[0], "GDCMImageIO") for files in series]
    order = sorted(range(len(series)), key=lambda n: _tag(headers[n], _NUMBER).zfill(12))
    chosen = order[opening.choose([_tag(headers[n], _DESCRIPTION) for n in order])]
    left = wanted - {path.name for files in series for path in files}
    if unread := sorted(name for name in left if ending(name, DICOM)):
        warnings.warn(
            f"{folder}: {len(unread)} files, such as {unread[0]}, are damaged or hold no image, "
            "and are left out.",
            stacklevel=2,
        )
    return _read_series(series[chosen])


def _tag(header: Any, key: str) -> str:
    text = header.GetMetaData(key) if header.HasMetaDataKey(key) else ""
    return str(text.encode(errors="replace").decode().strip(" \0"))


def _read_series(paths: Sequence[Path]) -> Image:
    """Read the files of one series. Frames that have positions are sorted by them."""
    datasets = [_read_header(path) for path in paths]
    frames_by_file = [
        list_frames(dataset, path.name) for path, dataset in zip(paths, datasets, strict=True)
    ]
    frames = [frame for file_frames in frames_by_file for frame in file_frames]
    _check_pixel_spacings(frames)
    first = frames[0]
    has_geometry = all(frame.has_geometry for frame in frames)
    if not has_geometry and 1 < len(paths) < len(frames):
        raise ValueError(f"Each file of the series is a stack. Open one, such as {paths[0].name}.")
    order = _sort_frames(frames) if has_geometry else np.arange(len(frames))[np.newaxis]
    if has_geometry and (order.shape[1] > 1 or first.thickness > 0):
        axes = "TZYX" if len(order) > 1 else "ZYX"
        placement = _compute_placement([frames[index] for index in order[0]], axes)
    else:
        order = order.reshape(1, -1)
        interval = get_number(datasets[0], "FrameTime") / 1000 if len(paths) == 1 else 0
        axes = "YX" if len(frames) == 1 else "TYX" if interval or has_geometry else "QYX"
        placement = Placement.of(axes, first.pixel_spacing.tolist() or None, "mm", interval)
    data = _read_frames(paths, datasets, list(map(len, frames_by_file)), order.ravel())
    data = data.reshape(*order.shape[4 - len(axes) :], *data.shape[1:])
    return Image(data, axes.ljust(data.ndim, "S"), placement=placement)


def _read_header(path: Path) -> Dataset:
    """Read the tags of a file, and reject one that does not hold a single image."""
    dataset = dcmread(path, stop_before_pixels=True, force=True)
    if not (dataset.get("Rows") and dataset.get("Columns")):
        sop_class = uid.UID(str(dataset.get("SOPClassUID", "unknown")))
        raise ValueError(
            f"{path.name} has no Rows and Columns: it is damaged or is not a DICOM image. "
            f"Its SOP class is {sop_class.name!r}."
        )
    if (segment_count := len(dataset.get("SegmentSequence") or ())) > 1:
        raise ValueError(
            f"{path.name} is a DICOM segmentation (SEG) with {segment_count} segments; expected "
            "an image or one segment. Convert it to NRRD with 3D Slicer or dcmqi."
        )
    check_claim((count_frames(dataset), dataset.Rows, dataset.Columns), np.uint8, in_memory=True)
    return dataset


def _read_frames(
    paths: Sequence[Path], datasets: list[Dataset], frame_counts: list[int], order: np.ndarray
) -> np.ndarray:
    """Return the frames of all files, where frame `i` is the stored frame `order[i]`."""
    indices_by_file = np.split(np.argsort(order), np.cumsum(frame_counts)[:-1])
    data = np.empty(0, np.uint8)
    for path, dataset, indices in zip(paths, datasets, indices_by_file, strict=True):
        pixels = read_pixels(path, dataset)
        if is_mosaic(dataset):
            pixels = split_mosaic(pixels[0], len(indices))
        shape = (len(order), *pixels.shape[1:])
        if data.size and shape != data.shape:
            raise ValueError(
                f"{path.name} has frames of shape {shape[1:]}; expected {data.shape[1:]}, as in "
                f"{paths[0].name}."
            )
        # Each file has its own rescale slope, so a later one may need a wider dtype.
        if not data.size or not np.can_cast(pixels.dtype, data.dtype):
            dtype = np.result_type(pixels, data) if data.size else pixels.dtype
            check_claim(shape, dtype, in_memory=True)
            data = data.astype(dtype) if data.size else np.zeros(shape, dtype)
        data[indices] = pixels
    return data


def _check_pixel_spacings(frames: list[DicomFrame]) -> None:
    expected = frames[0].pixel_spacing
    for frame in frames:
        spacing = frame.pixel_spacing
        if spacing.size != expected.size or not np.allclose(spacing, expected, rtol=1e-3):
            raise ValueError(
                f"{frame.name} has the pixel spacing {spacing.tolist()} mm; expected "
                f"{expected.tolist()} mm, as in {frames[0].name}."
            )


def _sort_frames(frames: list[DicomFrame]) -> np.ndarray:
    """Return the indices of `frames` with the shape (repeats, slices), by rising depth."""
    orientations = np.array([frame.orientation for frame in frames])
    if (is_rotated := abs(orientations - orientations[0]).max(axis=1) > 1e-3).any():
        raise ValueError(
            f"{frames[0].name} and {frames[is_rotated.argmax()].name} have different "
            "orientations. If one is a localiser, move it out of the series."
        )
    depths = np.array([frame.position for frame in frames]) @ frames[0].normal
    order = np.argsort(depths)
    groups = np.split(order, np.flatnonzero(np.diff(depths[order]) > _SAME_DEPTH_MILLIMETERS) + 1)
    smallest = min(groups, key=len)
    largest = max(groups, key=len)
    if len(smallest) != len(largest):
        raise ValueError(
            f"A slice is missing or duplicated: the position of {frames[largest[0]].name} has "
            f"{len(largest)} frames, and that of {frames[smallest[0]].name} has {len(smallest)}."
        )
    return np.transpose(
        [sorted(group, key=lambda index: (frames[index].repeat_key, index)) for group in groups]
    )


def _compute_placement(slices: list[DicomFrame], axes: str) -> Placement:
    """Return the placement of sorted `slices`. A tilted gantry gives a sheared affine."""
    first = slices[0]
    z_step = _measure_slice_step(slices) if len(slices) > 1 else first.normal * first.thickness
    if not first.pixel_spacing.size:
        return Placement.of(axes)
    y_step, x_step = first.orientation.reshape(2, 3)[::-1] * first.pixel_spacing[:, np.newaxis]
    affine = np.eye(4)
    affine[:3] = np.column_stack([z_step, y_step, x_step, first.position])[::-1]
    return placement_in(affine, ["mm"] * 3, axes, is_scanner=True)


def _measure_slice_step(slices: list[DicomFrame]) -> np.ndarray:
    """Return the vector from each of the sorted `slices` to the next, which must be constant."""
    positions = np.array([frame.position for frame in slices])
    distances = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    index = int(distances.argmax())
    if distances[index] > (1 + _STEP_TOLERANCE) * distances.min():
        raise ValueError(
            f"A slice is missing, or they are unevenly spaced: {slices[index].name} and "
            f"{slices[index + 1].name} are {distances[index]:.4g} mm apart, and others "
            f"{distances.min():.4g} mm."
        )
    expected, step = np.linspace(positions[0], positions[-1], len(positions), retstep=True)
    errors = np.linalg.norm(positions - expected, axis=1)
    if errors.max() > _POSITION_TOLERANCE * distances.min():
        raise ValueError(
            f"The slices are unevenly spaced or shifted: {slices[errors.argmax()].name} is "
            f"{errors.max():.4g} mm from its position on a regular grid."
        )
    return np.asarray(step)
