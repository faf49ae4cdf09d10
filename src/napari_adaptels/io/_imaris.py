"""Imaris 5.5 and later: HDF5 with a padded volume per level, frame and channel."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .._grid.boxes import Box
from .._image.placement import Placement
from ._hdf5 import open_file
from .arrays import by_planes, fetch_from
from .image import Image, without_channels
from .opening import Opening


def read(path: Path, opening: Opening) -> Image:
    with open_file(path) as file:
        numbers = [m[1] for name in file if (m := re.fullmatch(r"DataSet(\d*)", name))]
        numbers.sort(key=lambda number: int(number or 0))
        number = numbers[opening.choose([f"DataSet{number}" for number in numbers])]
        levels, info = file[f"DataSet{number}"], file[f"DataSetInfo{number}"]
        finest = levels["ResolutionLevel 0"]
        counts = {"T": _count(finest, "TimePoint"), "C": _count(finest["TimePoint 0"], "Channel")}
        sizes = counts | _volume_shape(finest)
        axes = "".join(axis for axis, length in sizes.items() if length > 1 or axis in "YX")
        data = _level(path, file, finest, counts, axes, opening.lazy_above)
        coarser = [
            _level(path, file, levels[f"ResolutionLevel {n}"], counts, axes, 0)
            for n in range(1, _count(levels, "ResolutionLevel"))
        ]
        names = [_text(info.get(f"Channel {n}"), "Name") for n in range(counts["C"])]
        placement = Placement.along_axes(without_channels(axes), _calibration(info, sizes))
    is_named = "C" in axes and all(names) and "(name not specified)" not in names
    return Image(
        data, axes, channel_names=(*names,) * is_named, coarser=(*coarser,), placement=placement
    )


def _count(group: Any, kind: str) -> int:
    return sum(name.startswith(f"{kind} ") for name in group)


def _text(node: Any, name: str) -> str:
    """Imaris writes an attribute as an array of single characters."""
    value = b"" if node is None else node.attrs.get(name, b"")
    parts = np.ravel(value).tolist()
    joined = b"".join(part if isinstance(part, bytes) else str(part).encode() for part in parts)
    return joined.decode(errors="replace").strip()


def _volume_shape(level: Any) -> dict[str, int]:
    channel = level["TimePoint 0/Channel 0"]
    return {axis: int(_text(channel, f"ImageSize{axis}")) for axis in "ZYX"}


def _level(
    path: Path, file: Any, level: Any, counts: dict[str, int], axes: str, lazy_above: float
) -> Any:
    sizes, first = counts | _volume_shape(level), level["TimePoint 0/Channel 0/Data"]
    chunks = dict(zip("ZYX", first.chunks or (), strict=False))
    return fetch_from(
        file,
        partial(open_file, path),
        partial(_part, level.name, axes, first.dtype),
        tuple(sizes[axis] for axis in axes),
        first.dtype,
        lazy_above,
        len(axes) - 2,
        tuple(chunks.get(axis, 1) for axis in axes),
    )


def _part(level: str, axes: str, dtype: np.dtype, file: Any, box: Box) -> np.ndarray:
    def volume(place: tuple[int, ...], inner: Box) -> Any:
        at = dict(zip(axes, place, strict=False))
        data = file[f"{level}/TimePoint {at.get('T', 0)}/Channel {at.get('C', 0)}/Data"]
        return data[inner if "Z" in axes else (0, *inner)]

    return by_planes(box, len(axes.rstrip("ZYX")), dtype, volume)


def _calibration(info: Any, sizes: dict[str, int]) -> dict[str, tuple[Any, object, float]]:
    """The extents are the outer edges of the first and the last voxel."""
    image, stated = info["Image"], dict[str, tuple[Any, object, float]]()
    unit = _text(image, "Unit").replace("\N{REPLACEMENT CHARACTER}", "µ") or "µm"  # Latin-1.
    for number, axis in enumerate("XYZ"):
        low, high = (float(_text(image, f"Ext{end}{number}") or 0) for end in ("Min", "Max"))
        size = float(f"{abs(high - low) / sizes[axis]:.7g}")
        stated[axis] = size, unit, min(low, high) + size / 2
    ends = [_text(info.get("TimeInfo"), f"TimePoint{number}") for number in (1, sizes["T"])]
    if sizes["T"] > 1 and all(ends):
        seconds = np.ptp(np.array(ends, "datetime64[ms]")) / np.timedelta64(1, "s")
        stated["T"] = seconds / (sizes["T"] - 1), "s", 0
    return stated
