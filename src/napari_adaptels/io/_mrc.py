"""MRC and CCP4 maps."""

import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np

from .._image.placement import Header, Placement
from .._image.units import convert
from .arrays import check_claim, check_holds, fetch, mapped_part
from .image import Image, narrowest
from .opening import Opening

_PLACEMENT = (
    *("nxstart", "nystart", "nzstart", "mx", "my", "mz", "cella", "cellb"),
    *("mapc", "mapr", "maps", "origin"),
)
_IMOD_STAMP, _IMOD_STAMP_AT = 1146047817, 152
_SIGNED_BYTES, _USUAL_ORIGIN = 1, 4  # IMOD's flags. Before 2014, its origin had the other sign.
_RIGHT_ANGLE_TOLERANCE_DEGREES = 1e-3


def read(path: Path, opening: Opening) -> Image:
    header = _read_header(path)
    stamp, flags = np.frombuffer(header.tobytes(), header.mode.dtype, 2, _IMOD_STAMP_AT)
    imod = int(flags) if stamp == _IMOD_STAMP else None
    if imod is not None and not (imod & _USUAL_ORIGIN or header.nversion):
        header.origin = tuple(0 - value for value in header.origin.item())
    shape = tuple(map(int, mrcfile.utils.data_shape_from_header(header)))
    dtype = mrcfile.utils.data_dtype_from_header(header)
    if dtype == np.int8 and _has_unsigned_bytes(header, imod):
        dtype = np.dtype(np.uint8)
    check_claim(shape, dtype, in_memory=False)
    offset = header.nbytes + int(header.nsymbt)
    check_holds(path, offset + np.prod(shape) * dtype.itemsize)
    part = partial(mapped_part, path, dtype, offset, shape)
    axes = ("T" + _stored_axes(header))[-len(shape) :] if len(shape) > 2 else "YX"
    # A stack of particles or a tilt series holds separate images, not a volume.
    if path.suffix.lower() in (".mrcs", ".st", ".ali") and len(shape) == 3:
        axes = "TYX"
    placement = replace(_placement(header, axes), header=Header(format="MRC", fields=header))
    data = fetch(part, shape, dtype, opening.lazy_above, len(shape) - 2)
    return Image(data, axes, placement=placement)


def _read_header(path: Path) -> Any:
    # mrcfile 1.5 assigns to `ndarray.dtype`, which NumPy 2.5 deprecates. `permissive` is set
    # because microscopes write headers without the stamp of the standard.
    with (
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),
        mrcfile.open(path, permissive=True, header_only=True) as file,
    ):
        return file.header.copy()


def _has_unsigned_bytes(header: Any, imod_flags: int | None) -> bool:
    """The standard's are signed. IMOD says which it wrote, and others show it by their range."""
    if imod_flags is not None:
        return not imod_flags & _SIGNED_BYTES
    return bool(header.dmin >= 0 and header.dmax > 127)


def _placement(header: Any, axes: str) -> Placement:
    """The origin is the header's own, or else that of the first section, row and column."""
    starts = dict(zip(_stored_axes(header), ("nzstart", "nystart", "nxstart"), strict=True))
    stated = {}
    for axis, name in zip("XYZ", "xyz", strict=True):
        with np.errstate(all="ignore"):
            size = float(str(header.cella[name] / np.float32(header[f"m{name}"])))
        origin = float(str(header.origin[name]))
        stated[axis] = (
            size,
            "Å",
            origin if any(header.origin.item()) else int(header[starts[axis]]) * size,
        )
    placement = Placement.along_axes(axes, stated)
    if placement.spacing is None:
        return placement
    indices = ["XYZ".index(axes[axis]) for axis in placement.space]
    directions = _compute_cell_directions(header, len(indices))[np.ix_(indices, indices)]
    if np.array_equal(directions, np.eye(len(indices))):
        return placement
    affine = placement.affine.copy()
    # The start indices count along the cell's edges, whereas `origin` is Cartesian.
    columns = placement.space if any(header.origin.item()) else [*placement.space, -1]
    block = np.ix_(placement.space, columns)
    affine[block] = directions @ affine[block]
    return replace(placement, affine=affine, is_oblique_cell=True)


def _compute_cell_directions(header: Any, ndim: int) -> np.ndarray:
    """Return the unit vectors of the cell's first `ndim` edges as columns, in x, y, z order.

    By the crystallographic convention, edge a lies along x, and edge b in the xy plane.
    """
    angles = np.array(header.cellb.item())
    is_unset = ~((angles > 0) & (angles < 180))  # Many programs leave the angles at 0.
    is_right = is_unset | (abs(angles - 90) < _RIGHT_ANGLE_TOLERANCE_DEGREES)
    cos_alpha, cos_beta, cos_gamma = np.where(is_right, 0, np.cos(np.radians(angles)))
    gram = np.array(
        [[1, cos_gamma, cos_beta], [cos_gamma, 1, cos_alpha], [cos_beta, cos_alpha, 1]]
    )[:ndim, :ndim]
    if np.linalg.det(gram) < 1e-9:
        raise ValueError(
            f"The cell angles (CELLB) are {angles.round(3).tolist()} degrees; expected the angles "
            "of a cell with a positive volume."
        )
    return np.linalg.cholesky(gram, upper=True)


def _stored_axes(header: Any) -> str:
    """Those of sections, rows and columns."""
    order = [int(header[name]) for name in ("maps", "mapr", "mapc")]
    return "".join(" XYZ"[axis] for axis in order) if sorted(order) == [1, 2, 3] else "ZYX"


def write(path: Path, labels: Image) -> None:
    if labels.data.ndim > 4:
        raise ValueError("MRC holds at most four axes. Save the labels as .tif.")
    data = narrowest(labels.data, (np.uint16, np.float32), "MRC")
    placement = labels.placement
    source = placement.header.fields if placement.header.format == "MRC" else None
    if source is not None and not placement.lies_like(_placement(source, labels.axes)):
        source = None  # It was cropped or moved.
    if source is not None and "Z" in labels.axes:  # Many programs ignore the order of the axes.
        stored = [labels.axes.index(axis) for axis in _stored_axes(source)]
        data = np.moveaxis(data, stored, (-3, -2, -1))
    with mrcfile.new(path, np.ascontiguousarray(data)) as file:
        if labels.axes == "TYX":
            file.set_image_stack()
        if source is not None:
            for name in _PLACEMENT:
                file.header[name] = source[name]
        elif labels.spacing:
            _write_cell(file, placement)


def _write_cell(file: Any, placement: Placement) -> None:
    """Set the voxel size, cell angles and origin. MRC cannot state a rotation or a flip."""
    space = placement.space[::-1]
    edges = placement.affine[np.ix_(space, space)]
    lengths = np.linalg.norm(edges, axis=0)
    sizes = [convert(length, placement.unit, "Å") for length in lengths]
    file.voxel_size = (*sizes, sizes[0])[:3]
    cosines = np.eye(3)
    cosines[: len(space), : len(space)] = (edges / lengths).T @ (edges / lengths)
    angles = np.degrees(np.arccos(cosines[[1, 0, 0], [2, 2, 1]]))
    is_right = abs(angles - 90) < _RIGHT_ANGLE_TOLERANCE_DEGREES
    file.header.cellb = tuple(np.where(is_right, 90, angles))
    if placement.is_aligned or placement.is_oblique_cell:
        for name, position in zip("xyz", placement.affine[space, -1], strict=False):
            file.header.origin[name] = convert(position, placement.unit, "Å")
