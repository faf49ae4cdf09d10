"""Leica LIF. liffile parses the container; the pixels are memory-mapped by the header's strides.

liffile's own arrays ignore the row padding of grayscale images, or mistake it for channels.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import liffile
import numpy as np

from .._grid.boxes import Box, shape_of
from .._image.placement import Placement
from .._image.units import UNITS, convert, symbol_of
from ._calibration import AxisCalibration
from .arrays import check_claim, check_holds, fetch
from .image import Image, without_channels
from .opening import Opening, list_index_scenes

_DESCRIPTION = "Data/Image/ImageDescription"
_AXES = {1: "X", 2: "Y", 3: "Z", 4: "T"}  # By DimID.
_WAVELENGTH_IDS = (5, 9)
# Each index of these dimensions is a scene, unless a wavelength serves as the channel axis.
_SCENE_DIMENSIONS = {5: "emission", 6: "rotation", 9: "excitation", 10: "tile", 11: "loop"}
_RGB_TAGS = [1, 2, 3]  # The ChannelTag of red, green and blue.


@dataclass(frozen=True)
class _Dimension:
    name: str  # An axis letter, or the word for its scenes.
    size: int
    stride: int  # Bytes.
    length: float = 0  # From the first sample to the last, in `unit`.
    unit: str = ""


@dataclass(frozen=True, eq=False)
class _PixelLayout:
    """The byte offset of each pixel of one scene. It can be pickled."""

    path: Path
    dtype: np.dtype
    dimensions: tuple[_Dimension, ...]
    channel_offsets: np.ndarray  # In the file; an axis per C and S that `dimensions` has.
    channel_axes: tuple[int, ...]  # The indices of those in `dimensions`.

    def read_box(self, box: Box) -> np.ndarray:
        other_axes = [axis for axis in range(len(box)) if axis not in self.channel_axes]
        shape = [self.dimensions[axis].size for axis in other_axes]
        strides = [self.dimensions[axis].stride for axis in other_axes]
        offsets = np.asarray(self.channel_offsets[tuple(box[axis] for axis in self.channel_axes)])
        content = np.memmap(self.path, np.uint8, "r")
        output = np.empty(shape_of(box), self.dtype)
        channels = np.moveaxis(output, self.channel_axes, range(offsets.ndim))
        for index, offset in np.ndenumerate(offsets):
            stored = np.ndarray(shape, self.dtype, content, int(offset), strides)
            channels[index] = stored[tuple(box[axis] for axis in other_axes)]
        return output


def read(path: Path, opening: Opening) -> Image:
    """Read the scene that `opening` selects. Each tile of an unmerged mosaic is a scene."""
    with liffile.LifFile(path) as file:
        scenes = [
            (f"{image.path}/{suffix}" if suffix else image.path, image, indices)
            for image in file.images
            if not image.is_flim
            for suffix, indices in _list_scenes(image.xml_element)
        ]
        _, image, indices = scenes[opening.choose([name for name, _, _ in scenes])]
        layout = _build_layout(path, image, indices)
    shape = tuple(dimension.size for dimension in layout.dimensions)
    axes = "".join(dimension.name for dimension in layout.dimensions)
    plane_axis_count = len(axes.removesuffix("S")) - 2
    data = fetch(layout.read_box, shape, layout.dtype, opening.lazy_above, plane_axis_count)
    names = _get_channel_names(image.xml_element)
    has_names = "C" in axes and len(names) == shape[axes.index("C")]
    placement = Placement.along_axes(without_channels(axes), _get_calibration(layout.dimensions))
    return Image(data, axes, channel_names=names if has_names else (), placement=placement)


def _parse_channels(element: Element) -> list[Element]:
    """Return the ChannelDescription elements in storage order."""
    channels = element.findall(f"{_DESCRIPTION}/Channels/ChannelDescription")
    return sorted(channels, key=lambda channel: int(channel.attrib["BytesInc"]))


def _parse_dimensions(element: Element) -> list[_Dimension]:
    """Return the dimensions of more than one element, by descending stride."""
    nodes = element.iterfind(f"{_DESCRIPTION}/Dimensions/DimensionDescription")
    attributes = [node.attrib for node in nodes if int(node.attrib["NumberOfElements"]) != 1]
    ids = [int(each["DimID"]) for each in attributes]
    names = _SCENE_DIMENSIONS | _AXES
    if 2 not in ids:  # In an XZ scan, the rows are the Y axis.
        names[3] = "Y"
    wavelength_ids = [each for each in ids if each in _WAVELENGTH_IDS]
    if len(wavelength_ids) == 1 and len(_parse_channels(element)) == 1:
        names[wavelength_ids[0]] = "C"
    dimensions = [
        _Dimension(
            names.get(dimension_id, f"dimension {dimension_id} index"),
            int(each["NumberOfElements"]),
            int(each["BytesInc"]),
            float(each["Length"]),
            each["Unit"],
        )
        for dimension_id, each in zip(ids, attributes, strict=True)
    ]
    return sorted(dimensions, key=lambda dimension: -dimension.stride)


def _list_scenes(element: Element) -> list[tuple[str, dict[str, int]]]:
    dimensions = _parse_dimensions(element)
    return list_index_scenes({each.name: each.size for each in dimensions if len(each.name) > 1})


def _build_layout(path: Path, image: Any, scene_indices: dict[str, int]) -> _PixelLayout:
    """Return the layout of `image` at `scene_indices`, checked against its memory block."""
    block = image.memory_block
    dimensions = _parse_dimensions(image.xml_element)
    channels = _parse_channels(image.xml_element)
    check_claim((len(channels), *(each.size for each in dimensions)), image.dtype, in_memory=False)
    if (min_stride := min(each.stride for each in dimensions)) < image.dtype.itemsize:
        raise ValueError(
            f"Its pixels have a stride of {min_stride} bytes; expected at least "
            f"{image.dtype.itemsize} for {image.dtype}."
        )
    offsets = np.array([int(channel.attrib["BytesInc"]) for channel in channels])
    offsets += sum(scene_indices.get(each.name, 0) * each.stride for each in dimensions)
    dimensions = [each for each in dimensions if each.name not in scene_indices]
    end = offsets[-1] + sum((d.size - 1) * d.stride for d in dimensions) + image.dtype.itemsize
    if end > block.size:
        raise ValueError(
            f"{image.path} has {block.size:,} bytes of pixels; expected at least {end:,}. "
            "The acquisition was stopped, or the file is damaged."
        )
    check_holds(path, block.offset + end)

    samples = []
    tags = [int(channel.attrib["ChannelTag"]) for channel in channels]
    is_interleaved = min_stride >= 3 * image.dtype.itemsize
    if is_interleaved and sorted(tags[:3]) == _RGB_TAGS and tags == tags[:3] * (len(tags) // 3):
        offsets = offsets.reshape(-1, 3)[:, np.argsort(tags[:3])]
        samples = [_Dimension("S", 3, 0)]
    channel_axes = []
    if len(offsets) > 1:
        stride = int(np.min(offsets[1] - offsets[0]))
        channel_axes.append(sum(each.stride > stride for each in dimensions))
        dimensions.insert(channel_axes[0], _Dimension("C", len(offsets), stride))
    else:
        offsets = offsets[0]
    channel_axes += [len(dimensions)] * len(samples)
    return _PixelLayout(
        path,
        image.dtype,
        (*dimensions, *samples),
        np.asarray(block.offset + offsets),
        tuple(channel_axes),
    )


def _get_calibration(dimensions: tuple[_Dimension, ...]) -> AxisCalibration:
    calibration: AxisCalibration = {}
    for dimension in dimensions:
        step = float(f"{abs(dimension.length) / (dimension.size - 1):.7g}")
        if dimension.name == "T":
            calibration["T"] = step, dimension.unit or "s", 0
        elif (unit := symbol_of(dimension.unit or "m")) in UNITS:
            calibration[dimension.name] = convert(step, unit, "µm"), "µm", 0
    return calibration


def _get_channel_names(element: Element) -> tuple[str, ...]:
    """Return the dye of each channel, or else its lookup table; () if one has neither."""
    channels = _parse_channels(element)
    dyes = [each.findtext("ChannelProperty[Key='DyeName']/Value", "") for each in channels]
    names = dyes if all(dyes) else [each.get("LUTName", "") for each in channels]
    return tuple(name.rpartition("/")[2] for name in names) * all(names)
