"""Nikon ND2. Each position of the stage is a scene."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import nd2
import numpy as np

from .._grid.boxes import Box
from .._image.placement import Placement
from ._calibration import compute_uniform_step
from .arrays import by_planes, fetch_from
from .image import Image, without_channels
from .opening import Opening

_POSITIONS, _IN_FRAME = "P", "CYXS"


def read(path: Path, opening: Opening) -> Image:
    reopen = partial(nd2.ND2File, path)
    with reopen() as file:
        loops: dict[str, Any] = {loop.type: loop.parameters for loop in file.experiment}
        names = [""]
        if _POSITIONS in file.sizes:
            names = [point.name or "" for point in loops["XYPosLoop"].points]
        position = opening.choose(names)
        sizes = {dim: length for dim, length in file.sizes.items() if dim != _POSITIONS}
        sizes |= _count_complete_frames(file, position)
        axes = "".join(dim if dim in tuple("TZCYXS") else "Q" for dim in sizes)
        shape, planes = tuple(sizes.values()), len(axes.rstrip(_IN_FRAME))
        data = fetch_from(
            file, reopen, partial(_part, position), shape, file.dtype, opening.lazy_above, planes
        )
        channels: list[Any] = file.metadata.channels or []
        interval = _interval(loops) or _measure_interval(file, sizes.get("T", 0))
    stated = {"T": (interval, "ms", 0.0)}
    if "ZStackLoop" in loops:
        stated["Z"] = abs(loops["ZStackLoop"].stepUm), "µm", 0.0
    for channel in channels[:1]:
        known = zip(
            "XYZ", channel.volume.axesCalibration, channel.volume.axesCalibrated, strict=True
        )
        stated |= {axis: (size, "µm", 0.0) for axis, size, is_known in known if is_known}
    return Image(
        data,
        axes,
        channel_names=tuple(each.channel.name for each in channels) * ("C" in axes),
        placement=Placement.along_axes(without_channels(axes), stated),
    )


def _count_complete_frames(file: Any, position: int) -> dict[str, int]:
    """Return the size of T without the time points that a stopped acquisition never completed.

    nd2 returns zeros for their planes. Raise ValueError if `position` has no complete one.
    """
    loops = {dim: size for dim, size in file.sizes.items() if dim not in _IN_FRAME}
    is_stored = np.arange(math.prod(loops.values())) < file.attributes.sequenceCount
    is_stored = is_stored.reshape([*loops.values()])
    if _POSITIONS in loops:
        is_stored = is_stored.take([position], [*loops].index(_POSITIONS))
    other_axes = tuple(axis for axis, dim in enumerate(loops) if dim != "T")
    if not (count := int(is_stored.all(axis=other_axes).sum())):
        raise ValueError(
            f"It holds {is_stored.sum()} planes of this position; expected {is_stored.size}. "
            "The acquisition was stopped."
        )
    return {"T": count} if "T" in loops else {}


def _part(position: int, file: Any, box: Box) -> np.ndarray:
    loops = {dim: length for dim, length in file.sizes.items() if dim not in _IN_FRAME}

    def frame(place: tuple[int, ...], inner: Box) -> Any:
        rest = iter(place)
        index = [position if dim == _POSITIONS else next(rest) for dim in loops]
        pixels = file.read_frame(np.ravel_multi_index(index, [*loops.values()]) if loops else 0)
        return (pixels[..., ::-1] if file.is_rgb else pixels)[inner]  # Nikon stores blue first.

    return by_planes(box, len(loops.keys() - {_POSITIONS}), file.dtype, frame)


def _measure_interval(file: Any, time_point_count: int) -> float:
    """Return the milliseconds between the time points' first planes; 0 if unknown or uneven."""
    if time_point_count < 2 or file.is_legacy:
        return 0
    inner_dims = [*file.sizes][[*file.sizes].index("T") + 1 :]
    stride = math.prod(file.sizes[dim] for dim in inner_dims if dim not in _IN_FRAME)
    frames = (file.frame_metadata(index * stride) for index in range(time_point_count))
    return compute_uniform_step([frame.channels[0].time.relativeTimeMs for frame in frames])


def _interval(loops: dict[str, Any]) -> float:
    """In milliseconds: as it was measured, or else as it was set. 0 if it changed on the way."""
    periods = loops["NETimeLoop"].periods if "NETimeLoop" in loops else [loops.get("TimeLoop")]
    if len(periods) != 1 or periods[0] is None:
        return 0
    return float(periods[0].periodDiff.avg or periods[0].periodMs)
