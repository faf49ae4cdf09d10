"""Zeiss CZI: scenes, pyramid levels, channel names and calibration, read with czifile."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import czifile
import numpy as np

from .._image.placement import Placement
from .._image.units import convert
from ._calibration import AxisCalibration, compute_uniform_step
from ._czi_subblocks import Entry, SubblockIndex, tabulate_entries
from .arrays import check_claim, check_holds, fetch_from
from .image import Image, without_channels
from .opening import Opening

# These dimensions are neither space, time nor channels, so each of their indices is a scene.
_SCENE_DIMENSIONS = {"B": "block", "V": "view", "I": "illumination", "R": "rotation", "H": "phase"}
_PLANE_DIMENSIONS = "TCZ"
_MIN_LEVEL_RATIO = 1.4  # Downsampling factors that differ by less belong to one pyramid level.
_MIN_RELIABLE_TILE_SIZE = 16  # Stored pixels. The factor of a smaller tile is mostly rounding.


@dataclass(frozen=True)
class _Scene:
    name: str
    entries: list[Entry]  # At full resolution.
    pyramid_entries: list[Entry]


def read(path: Path, opening: Opening) -> Image:
    """Read the scene that `opening` selects, with its tiles at their stage positions."""
    reopen = partial(czifile.CziFile, path)
    with reopen() as file:
        _check_complete(path, file)
        xml = file.xml_element if file.xml_element is not None else Element("ImageDocument")
        scenes = _list_scenes(file, xml)
        scene = scenes[opening.choose([each.name for each in scenes])]
        extents = _compute_extents(scene.entries)
        indexes = [
            _build_index(entries, extents, factor)
            for factor, entries in _group_levels(scene).items()
        ]
        levels = [
            fetch_from(
                file,
                reopen,
                index.read_box,
                index.shape,
                index.dtype,
                0 if level else opening.lazy_above,
                len(extents) - 2,
                index.chunk_shape,
            )
            for level, index in enumerate(indexes)
        ]
        calibration = _read_calibration(file, xml, extents)
    axes = "".join(extents) + "S" * indexes[0].is_rgb
    return Image(
        levels[0],
        axes,
        channel_names=_get_channel_names(xml, extents.get("C", [])),
        coarser=tuple(levels[1:]),
        placement=Placement.along_axes(without_channels(axes), calibration),
    )


def _check_complete(path: Path, file: czifile.CziFile) -> None:
    """Raise ValueError if the file is truncated, or if czifile would skip subblocks."""
    header = file.header
    for position in (header.directory_position, header.metadata_position):
        check_holds(path, position + 32)  # The size of a segment's header.
        segment = czifile.CziSegment(file, position)
        check_holds(path, segment.data_offset + segment.used_size)
    entry_count = len(file.subblock_directory)
    if header.directory_position:
        file.filehandle.seek(czifile.CziSegment(file, header.directory_position).data_offset)
        entry_count = int.from_bytes(file.filehandle.read(4), "little")
    if header.file_part or entry_count != len(file.subblock_directory):
        raise ValueError(
            "It is one file of a multi-file CZI; expected all subblocks in one file. "
            "Save it from ZEN as a single file."
        )


def _list_scenes(file: czifile.CziFile, xml: Element) -> list[_Scene]:
    """Return a scene per index of S and combination of the indices of `_SCENE_DIMENSIONS`."""
    names = {each.get("Index"): each.get("Name", "") for each in xml.iterfind(".//S/Scenes/Scene")}
    full_resolution = {entry.file_position for entry in file.filtered_subblock_directory}
    entries = sorted(file.subblock_directory, key=lambda entry: entry.mosaic_index)
    keys = tabulate_entries(entries, "start", "".join(_SCENE_DIMENSIONS), 0).tolist()
    groups: dict[int, dict[tuple[int, ...], list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry, key in zip(entries, keys, strict=True):
        groups[entry.scene_index][tuple(key)].append(entry)
    scenes = []
    for scene_index, group in sorted(groups.items()):
        is_varying = np.ptp(list(group), axis=0) > 0
        name = names.get(str(scene_index), "")
        if not name and len(groups) > 1 and is_varying.any():
            name = f"scene {scene_index}"
        for indices, members in sorted(group.items()):
            labels = zip(_SCENE_DIMENSIONS.values(), indices, is_varying, strict=True)
            suffixes = [f"{label} {index}" for label, index, is_shown in labels if is_shown]
            scene = _Scene(
                "/".join(filter(None, [name, *suffixes])),
                [entry for entry in members if entry.file_position in full_resolution],
                [entry for entry in members if entry.file_position not in full_resolution],
            )
            if scene.entries:
                scenes.append(scene)
    return scenes


def _compute_extents(entries: list[Entry]) -> dict[str, range | list[int]]:
    """Return the file coordinates along Y, X and each of T, C and Z that has more than one."""
    dims = _PLANE_DIMENSIONS + "YX"
    all_starts = tabulate_entries(entries, "start", dims, 0).T
    all_sizes = tabulate_entries(entries, "shape", dims, 1).T
    extents: dict[str, range | list[int]] = {}
    for dim, starts, sizes in zip(dims, all_starts, all_sizes, strict=True):
        first = int(starts.min())
        step = 1
        if dim in "TZ" and sizes.max() == 1:  # A subset may hold every nth plane.
            step = int(np.gcd.reduce(starts - first)) or 1
        extents[dim] = range(first, int((starts + sizes).max()), step)
        if dim == "C" and sizes.max() == 1:
            extents[dim] = np.unique(starts).tolist()
    check_claim(tuple(map(len, extents.values())), np.uint8, in_memory=False)
    return {dim: extent for dim, extent in extents.items() if len(extent) > 1 or dim in "YX"}


def _group_levels(scene: _Scene) -> dict[int, list[Entry]]:
    """Return the entries by ascending downsampling factor, without levels that lack planes."""
    stored_sizes = tabulate_entries(scene.pyramid_entries, "stored_shape", "YX", 1).max(axis=1)
    ratios = tabulate_entries(scene.pyramid_entries, "shape", "YX", 1).max(axis=1) / stored_sizes
    factors = [1]
    for row in np.argsort(-stored_sizes):
        is_new = all(abs(math.log(ratios[row] / f)) > math.log(_MIN_LEVEL_RATIO) for f in factors)
        if is_new and ratios[row] > 1 and stored_sizes[row] >= _MIN_RELIABLE_TILE_SIZE:
            factors.append(round(ratios[row]))
    levels: dict[int, list[Entry]] = {factor: [] for factor in sorted(factors)}
    for entry, ratio in zip(scene.pyramid_entries, ratios, strict=True):
        levels[min(factors, key=lambda factor: abs(math.log(ratio / factor)))].append(entry)
    levels[1] = scene.entries
    plane_counts = {
        factor: len(np.unique(tabulate_entries(entries, "start", _PLANE_DIMENSIONS, 0), axis=0))
        for factor, entries in levels.items()
    }
    return {factor: levels[factor] for factor in levels if plane_counts[factor] >= plane_counts[1]}


def _build_index(
    entries: list[Entry], extents: dict[str, range | list[int]], factor: int
) -> SubblockIndex:
    """Index the `entries` of the level that downsamples Y and X of `extents` by `factor`."""
    pixel_types = {entry.pixel_type for entry in entries}
    type_names = ", ".join(sorted(each.name for each in pixel_types))
    if czifile.CziPixelType.UNKNOWN in pixel_types:
        raise ValueError(f"It has the pixel types {type_names}; expected grayscale or BGR.")
    if len({each.samples > 1 for each in pixel_types}) > 1:
        raise ValueError(
            f"Its channels have the pixel types {type_names}; expected all grayscale or all BGR."
        )
    coordinates = []
    for dim, extent in extents.items():
        if dim in "YX":
            step = min(factor, len(extent))
            coordinates.append(extent[0] + (np.arange(len(extent) // step) + 0.5) * step)
        else:
            coordinates.append(np.add(extent, 0.5))
    dims = "".join(extents)
    return SubblockIndex(
        dims,
        tuple(coordinates),
        tabulate_entries(entries, "start", dims, 0),
        tabulate_entries(entries, "shape", dims, 1),
        np.array([entry.file_position for entry in entries]),
        np.result_type(*(each.dtype for each in pixel_types)),
        entries[0].pixel_type.samples > 1,
    )


def _get_channel_names(xml: Element, indices: range | list[int]) -> tuple[str, ...]:
    """Return the names of the channels `indices`, or () if none has a name."""
    channels = xml.iterfind(".//Image/Dimensions/Channels/Channel")
    names = {index: channel.get("Name") for index, channel in enumerate(channels)}
    if not any(map(names.get, indices)):
        return ()
    return tuple(names.get(index) or f"channel {index + 1}" for index in indices)


def _read_calibration(
    file: czifile.CziFile, xml: Element, extents: dict[str, range | list[int]]
) -> AxisCalibration:
    """Return the pixel size, the position, and the measured or else the nominal frame interval."""
    steps = {dim: extent.step for dim, extent in extents.items() if isinstance(extent, range)}
    calibration: AxisCalibration = {}
    for distance in xml.iterfind("Metadata/Scaling/Items/Distance"):
        if (axis := distance.get("Id", "")) in steps:
            size = convert(float(distance.findtext("Value") or 0), "m", "µm")
            origin = extents[axis][0] * size if axis in "YX" else 0
            calibration[axis] = size * steps[axis], "µm", origin
    if "T" in extents:
        interval = 0.0
        if file.timestamps is not None and len(file.timestamps) > extents["T"][-1]:
            interval = compute_uniform_step(file.timestamps[list(extents["T"])])
        increment = float(xml.findtext(".//Dimensions/T/Positions/Interval/Increment") or 0)
        calibration["T"] = interval or increment * steps["T"], "s", 0
    return calibration
