"""NRRD images and 3D Slicer segmentations.

ITK decodes and writes the pixels. The axes and geometry are read here, because ITK rejects a
time axis without a space direction, and reports 1 for an unknown spacing.
"""

import json
import math
import re
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from .._image.placement import SPACE, Header, Placement
from ._itk import itk, layout_of, open_header, plainly
from ._nrrd_header import NrrdHeader, parse_vector, read_header
from ._scanner import TURN, in_space, reversed_axes
from .arrays import DEFLATE_RATIO, check_claim, check_packing
from .image import INTEGERS, Image, narrowest, without_channels
from .notes import PLACEMENT_NOTE
from .opening import Opening

_DOMAIN_KINDS = ("domain", "space", "???", "none")
_COLOR_KINDS = ("rgb-color", "rgba-color")
_VECTOR_KINDS = ("vector", "3-vector", "3-color")  # ITK writes RGB as a plain vector.
_MAX_COMPRESSION_RATIOS = {"raw": 1, "gz": DEFLATE_RATIO, "gzip": DEFLATE_RATIO}
# The signs that convert x, y and z to RAS. Any other space counts as LPS, as it does in ITK.
_SIGNS_TO_RAS = {
    **dict.fromkeys(("ras", "rast", "right-anterior-superior"), (1, 1, 1)),
    **dict.fromkeys(("las", "last", "left-anterior-superior"), (-1, 1, 1)),
}


def read(path: Path, opening: Opening) -> Image:
    """Read a NRRD file into memory. Each layer of a Slicer segmentation is a scene."""
    header = read_header(path)
    layer_names = _list_segmentation_layers(header)
    layer_index = opening.choose(layer_names or [path.name])
    data = _read_pixels(header)
    note = json.loads(header.key_values.get(PLACEMENT_NOTE, "null"))
    holds_labels = note is not None or "Segment0_ID" in header.key_values
    stored_axes = _name_axes(header, may_be_rgb=data.dtype == np.uint8 and not holds_labels)
    order = sorted(range(data.ndim), key=lambda index: "QTZYXCS".index(stored_axes[-1 - index]))
    axes = "".join(stored_axes[-1 - index] for index in order)
    data = data.transpose(order)
    if layer_names:
        data = data[..., layer_index]
        axes = axes[:-1]
    placement = _read_placement(header, stored_axes).only(without_channels(axes)).with_note(note)
    file_header = Header(holds_labels=holds_labels, format="" if note else "NRRD")
    return Image(np.ascontiguousarray(data), axes, placement=replace(placement, header=file_header))


def _list_segmentation_layers(header: NrrdHeader) -> list[str]:
    """Return a name per layer of a Slicer segmentation, or no names if it has no layer axis."""
    segments = [key[:-2] for key in header.key_values if re.fullmatch(r"Segment\d+_ID", key)]
    # Slicer 4.10 stores each segment in its own layer, and has no Layer key.
    layers = {
        int(header.key_values.get(f"{segment}Layer", segment[len("Segment") : -1]))
        for segment in segments
    }
    if header.get_words("kinds", "???")[0] != "list" or len(layers) != header.sizes[0]:
        return []
    return [f"layer {layer}" for layer in sorted(layers)]


def _read_pixels(header: NrrdHeader) -> np.ndarray:
    """Return the array with the stored axes, from the slowest to the fastest."""
    for data_path in header.data_paths:
        if not data_path.is_file():
            raise ValueError(f"Its data file {data_path} does not exist.")
    with TemporaryDirectory() as directory, plainly():
        header_path = Path(directory, "pixels.nhdr")
        header_path.write_text(header.format_storage_header(), "utf-8", "surrogateescape")
        reader = open_header(header_path, "NrrdImageIO")
        shape, dtype = layout_of(reader)
        check_claim(shape, dtype, in_memory=False)
        if max_ratio := _MAX_COMPRESSION_RATIOS.get(header.fields["encoding"].lower()):
            bytes_per_file = math.prod(shape) * dtype.itemsize / len(header.data_paths)
            check_packing(header.data_paths[0], bytes_per_file, max_ratio)
        check_claim(shape, dtype, in_memory=True)
        return itk.GetArrayFromImage(reader.Execute()).reshape(header.sizes[::-1])


def _name_axes(header: NrrdHeader, may_be_rgb: bool) -> str:
    """Return a letter per stored axis, from the fastest to the slowest; Q if it is unknown."""
    kinds = [kind.lower() for kind in header.get_words("kinds", "???")]
    directions = header.get_words("space directions", "")
    domain_letters = iter("XYZT")
    axes = ""
    for index, (kind, size) in enumerate(zip(kinds, header.sizes, strict=True)):
        if kind == "time" or f"axis {index} index type" in header.key_values:  # A Slicer sequence.
            letter = "T"
        elif kind in _DOMAIN_KINDS:
            letter = "Q" if directions[index] == "none" else next(domain_letters, "Q")
        elif kind in _COLOR_KINDS or (kind in _VECTOR_KINDS and size == 3 and may_be_rgb):
            letter = "S"
        else:
            letter = "Q" if "S" in axes else "C"
        axes += "Q" if letter in axes else letter
    if "Y" not in axes:
        raise ValueError(f"Its axes have the kinds {kinds}; expected at least two spatial axes.")
    return axes


def _read_placement(header: NrrdHeader, stored_axes: str) -> Placement:
    """Return the placement of T, Z, Y and X, whichever of them the file has."""
    spatial_indices = [index for index, letter in enumerate(stored_axes) if letter in SPACE]
    axis_units = header.get_words("units", "")
    space_units = re.findall(r'"([^"]*)"', header.fields.get("space units", ""))
    spacings, origins = _read_axis_spacings(header)
    directions = [parse_vector(text) for text in header.get_words("space directions", "none")]
    space_name = header.fields.get("space", "").lower().removesuffix("-time")

    if "space directions" in header.fields:
        steps = np.column_stack([directions[index][:3] for index in spatial_indices])
        origin = parse_vector(header.fields.get("space origin", "none"))[:3]
        units = space_units[:3]
    else:
        steps = np.diag(spacings[spatial_indices])
        origin = origins[spatial_indices]
        units = [axis_units[index] for index in spatial_indices]
    affine = np.eye(5)  # In the order x, y, z, t.
    is_calibrated = bool(np.isfinite(steps).all())
    if is_calibrated:
        affine[: steps.shape[0], : steps.shape[1]] = steps
        affine[: len(origin), -1] = np.nan_to_num(origin)
        if steps.shape == (3, 2):  # A plane in 3D space.
            normal = np.cross(*steps.T)
            affine[:3, 2] = normal / np.linalg.norm(normal)
        default_unit = next(filter(None, units), "mm" if space_name else "")
        units = [unit or default_unit for unit in [*units, "", "", ""][:3]]
        if space_name:
            affine[:3] *= np.array(_SIGNS_TO_RAS.get(space_name, (-1, -1, 1)))[:, np.newaxis]
    else:
        units = [""] * 3

    time_unit = ""
    if (time_index := stored_axes.find("T")) >= 0:
        if len(directions[time_index]) == 4:
            affine[3, 3] = directions[time_index][3]
            time_unit = "".join(space_units[3:])
        else:
            affine[3, 3] = spacings[time_index]
            time_unit = axis_units[time_index]
    order = [3, 2, 1, 0, 4]
    placement = Placement.as_stated("TZYX", affine[np.ix_(order, order)], [time_unit, *units[::-1]])
    return replace(placement, is_ras=is_calibrated and bool(space_name))


def _read_axis_spacings(header: NrrdHeader) -> tuple[np.ndarray, np.ndarray]:
    """Return each axis's spacing and the position of its first sample; NaN if unknown."""
    minima = header.get_numbers("axis mins")
    is_node = np.array(header.get_words("centers", "cell")) == "node"
    step_counts = np.maximum(np.array(header.sizes) - is_node, 1)
    spacings = header.get_numbers("spacings")
    extents = header.get_numbers("axis maxs") - minima
    spacings = np.where(np.isnan(spacings), extents / step_counts, spacings)
    return spacings, minima + np.where(is_node, 0, spacings / 2)


def write(path: Path, labels: Image) -> None:
    """In millimetres, which Slicer assumes, unless the image is a NRRD in another unit."""
    placement, count = labels.placement, labels.data.ndim
    if labels.axes not in ("YX", "ZYX"):
        raise ValueError(f"NRRD holds one plane or volume, not {labels.axes}. Save it as .tif.")
    affine = in_space(placement, placement.unit if placement.header.format == "NRRD" else "mm")
    affine = reversed_axes(TURN @ affine if placement.is_ras else affine)
    sizes = np.linalg.norm(affine[:count, :count], axis=0)
    image = itk.GetImageFromArray(narrowest(labels.data, INTEGERS, "NRRD"), isVector=False)
    image.SetSpacing(sizes.tolist())
    image.SetDirection((affine[:count, :count] / sizes).ravel().tolist())
    image.SetOrigin(affine[:count, 3].tolist())
    image.SetMetaData(PLACEMENT_NOTE, json.dumps(placement.to_note()))
    try:
        with plainly():
            itk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
    except RuntimeError as error:
        raise OSError(f"The labels could not be written ({error}).") from error
