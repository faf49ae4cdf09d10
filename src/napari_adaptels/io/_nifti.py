"""NIfTI. Its arrays run x, y, z, t, which is the reverse of ours."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from .._grid.boxes import Box
from .._image.placement import Header, Placement
from .._image.units import TIME_UNITS, UNITS, convert
from ._scanner import TURN, in_space, reversed_axes
from .arrays import DEFLATE_RATIO, check_claim, check_packing, fetch
from .image import INTEGERS, Image, narrowest, without_channels
from .opening import Opening

_PLACEMENT = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)
# Labels of an image that is not in a scanner's world are turned as ITK turns it, and say so.
_TURNED = b"napari-adaptels: x and y as ITK reads other formats"
_OBLIQUE_CELL_SUFFIX = b"; oblique unit cell"
_SLAB_BYTES = 2**24


def read(path: Path, opening: Opening) -> Image:
    is_packed = path.suffix.lower() == ".gz"
    file: Any = nibabel.load(path, keep_file_open=is_packed)
    header, shape = file.header, file.shape[::-1]
    check_claim(shape, header.get_data_dtype(), in_memory=False)
    size = math.prod(shape) * header.get_data_dtype().itemsize
    check_packing(path, size, DEFLATE_RATIO if is_packed else 1)
    first = np.asarray(file.dataobj[(slice(1),) * len(shape)])  # Its type is that after scaling.
    axes = "XYZTCQQ"[: len(shape)][::-1]
    if is_packed or first.dtype.names:  # A part of a .gz costs as much as all that comes before.
        data = _unpacked(file.dataobj, shape, first.dtype)
    else:
        part = partial(_part, file.dataobj)
        data = fetch(part, shape, first.dtype, opening.lazy_above, len(shape) - 2)
    if first.dtype.names:  # RGB
        data, axes = np.stack([data[name] for name in first.dtype.names], -1), axes + "S"
    return Image(data, axes, placement=_placement(header).only(without_channels(axes)))


def _part(proxy: Any, box: Box) -> np.ndarray:
    return proxy[box[::-1]].T


def _unpacked(proxy: Any, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Slab by slab, so that a file that is cut short takes no more memory than it holds."""
    check_claim(shape, dtype, in_memory=True)
    data = np.empty(shape, dtype.newbyteorder("="))
    step = max(_SLAB_BYTES // data[0].nbytes, 1)
    for start in range(0, len(data), step):
        data[start : start + step] = proxy[..., start : start + step].T
    return data


def _placement(header: Any) -> Placement:
    """Of all of T, Z, Y and X, whichever the file has."""
    unit, time_unit = header.get_xyzt_units()
    zooms = [float(str(zoom)) for zoom in header["pixdim"][4:0:-1]]  # 2.2, not 2.2000000477.
    form = reversed_axes(header.get_best_affine())
    is_oblique_cell = bool(header["descrip"] == _TURNED + _OBLIQUE_CELL_SUFFIX)
    is_turned = is_oblique_cell or header["descrip"] == _TURNED
    affine = np.eye(5)
    affine[1:, 1:] = TURN @ form if is_turned else form
    affine[0, -1] = header["toffset"]
    # Under a shear, pixdim may be the distance between planes, and not the length of a step.
    for axis, zoom in enumerate(zooms[:1] if _is_sheared(form) else zooms):
        if zoom > 0 and (length := np.linalg.norm(affine[:, axis])):
            affine[:, axis] = affine[:, axis] / length * zoom
    if not is_turned:  # Files that name no unit are in millimetres by custom.
        unit = unit.replace("unknown", "mm")
    placement = Placement.as_stated(
        "TZYX", affine, (time_unit if zooms[0] > 0 else "", *[unit] * 3)
    )
    if is_turned:
        return replace(placement, is_oblique_cell=is_oblique_cell)
    return replace(placement, is_ras=True, header=Header(format="NIfTI", fields=header))


def _is_sheared(affine: np.ndarray) -> bool:
    """Return whether the spatial axes of a 4 × 4 affine are not perpendicular."""
    gram = affine[:3, :3].T @ affine[:3, :3]
    lengths = np.sqrt(np.diagonal(gram))
    return bool((abs(np.triu(gram, 1)) > 1e-3 * np.outer(lengths, lengths)).any())


def write(path: Path, labels: Image) -> None:
    data, placement = narrowest(labels.data, INTEGERS, "NIfTI").T, labels.placement
    if labels.axes == "TYX":
        data = data[:, :, np.newaxis]
    source = placement.header.fields if placement.header.format == "NIfTI" else None
    is_large = max(data.shape) >= 2**15 or isinstance(source, nibabel.Nifti2Header)
    file = (nibabel.Nifti2Image if is_large else nibabel.Nifti1Image)(data, None, dtype=data.dtype)
    if source is None:
        _place(file.header, placement)
    else:
        _inherit(file.header, source, placement)
    if "T" in labels.axes:
        _time(file.header, placement)
    file.header.set_intent("label")
    file.to_filename(path)


def _inherit(header: Any, source: Any, placement: Placement) -> None:
    """Programs differ in which of the two forms they follow, so each moves as the labels did."""
    for name in _PLACEMENT:
        header[name] = source[name]
    was = _placement(source)
    unit = was.unit
    before = in_space(was.only(placement.axes), unit)
    change = reversed_axes(np.linalg.pinv(before) @ in_space(placement, unit))
    if np.allclose(change, np.eye(4), atol=1e-5):
        return
    if source["sform_code"]:
        header.set_sform(source.get_sform() @ change)
    if source["qform_code"] or not source["sform_code"]:
        header.set_qform(
            (source.get_qform() if source["qform_code"] else source.get_best_affine()) @ change
        )
    else:
        header["pixdim"][1:4] = np.linalg.norm(header.get_sform()[:3, :3], axis=0)


def _place(header: Any, placement: Placement) -> None:
    unit = "µm" if placement.unit == "µm" else "mm"  # NIfTI has nothing finer.
    affine = in_space(placement, unit)
    if not placement.is_ras:
        affine = TURN @ affine
        header["descrip"] = _TURNED + (_OBLIQUE_CELL_SUFFIX if placement.is_oblique_cell else b"")
    header.set_sform(reversed_axes(affine), "aligned")
    header.set_qform(reversed_axes(affine), "aligned")
    header.set_xyzt_units(
        {"µm": "micron", "mm": "mm"}[unit] if placement.unit in UNITS else "unknown"
    )


def _time(header: Any, placement: Placement) -> None:
    time = placement.axes.index("T")
    unit = placement.units[time]
    header.set_xyzt_units(header.get_xyzt_units()[0], "sec" if unit in TIME_UNITS else "unknown")
    header["pixdim"][4] = convert(placement.sizes[time], unit, "s")
    header["toffset"] = convert(placement.affine[time, -1], unit, "s")
