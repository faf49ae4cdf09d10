"""Labels as compressed TIFF, in the kind that the most programs read."""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from imagecodecs import deflate_encode

from .._grid.boxes import Box, corner_of, shape_of, whole
from .._grid.tiles import Grid
from .._image.placement import Placement
from .._image.units import UNITS, convert
from .._util.lazy import Array, chunk_shape, is_lazy, read, unwrapped, without_blanks
from .._util.workers import Workers
from .image import INTEGERS, LARGE_PLANE, Image, narrowest_type
from .notes import NOTES_TAG

_TILE = 512
_BOX = 4 * _TILE  # The side of what is read at once. The coarsest level is no larger.
_SHRINK = 4  # From level to level.
_SLAB_PIXELS = 2**26


def write(path: Path, labels: Image, notes: Mapping[str, object] | None = None) -> None:
    """With `notes`, another thread may go on painting meanwhile. Lazy labels are read in parts."""
    data, placement = unwrapped(labels.data), labels.placement
    # A label that is painted meanwhile must not wrap.
    dtype = narrowest_type(data, INTEGERS[1:] if notes else INTEGERS, "TIFF")
    is_large = math.prod(data.shape) * dtype.itemsize > 2**32 - 2**26
    # ImageJ reads no tiles, but a plane that is not in memory cannot be written otherwise.
    is_tiled = is_lazy(data) and math.prod(data.shape[-2:]) > LARGE_PLANE
    options: dict[str, Any]
    if dtype.itemsize > 4 or "Q" in labels.axes:  # Beyond both ImageJ and OME.
        plain = {"spacing": labels.spacing, "unit": labels.unit}
        options = {"ome": False, "metadata": plain, "bigtiff": is_large}
    elif dtype.itemsize <= 2 and not (".ome." in path.name or is_large or is_tiled):
        options = _for_imagej(placement)
    else:
        options = _for_ome(placement, data.shape) | {"bigtiff": is_large}
    samples = (1,) * (data.shape[-1] == 1)  # Or tifffile would take a single column for them.
    options["metadata"]["axes"] = labels.axes + "S" * len(samples)
    text = json.dumps(
        {"format": "napari-adaptels labels", **(notes or {}), "placement": placement.to_note()}
    )
    has_pyramid = is_tiled and len(data.shape) == 2
    shrinkings = max(math.ceil(math.log(max(data.shape) / _BOX, _SHRINK)), 1) if has_pyramid else 0
    level = np.zeros([-(-n // _SHRINK) for n in data.shape], dtype) if shrinkings else None
    kind = {name: options.pop(name) for name in ("imagej", "ome", "bigtiff") if name in options}
    storage: dict[str, Any] = {
        "photometric": "minisblack",
        "tile": (_TILE, _TILE) if is_tiled else None,
        "compression": "zlib",  # Its checksums also reveal damage.
        "compressionargs": {"level": 1},
        "maxworkers": 1 if notes else None,
        "buffersize": _SLAB_PIXELS,
    }
    with tifffile.TiffWriter(path, **kind) as file:
        file.write(
            _tiles(data, dtype, level) if is_tiled else (p.astype(dtype) for p in _planes(data)),
            shape=data.shape + samples,
            dtype=dtype,
            subifds=shrinkings or None,
            extratags=[(NOTES_TAG, "s", 0, text, True)],
            **storage | options,
        )
        for number in range(shrinkings):
            assert level is not None
            coarse = level[:: _SHRINK**number, :: _SHRINK**number]
            tiles, reduced = _tiles(coarse, dtype, None), tifffile.FILETYPE.REDUCEDIMAGE
            file.write(tiles, shape=coarse.shape, dtype=dtype, subfiletype=reduced, **storage)


def _planes(data: Array) -> Iterator[np.ndarray]:
    if len(data.shape) == 2:
        yield read(data, (slice(None),))
        return
    depth = max(min(chunk_shape(data)[-3], _SLAB_PIXELS // math.prod(data.shape[-2:])), 1)
    for index in np.ndindex(data.shape[:-3]):
        for start in range(0, data.shape[-3], depth):
            yield from read(data, (*index, slice(start, start + depth)))


def _tiles(data: Array, dtype: np.dtype, shrunk: np.ndarray | None) -> Iterator[bytes]:
    """Compressed, and what is all 0 only once. On the way, it fills the pyramid's next level."""
    blank = _packed(np.zeros((_TILE, _TILE), dtype))
    grid = Grid(data.shape, (*[1] * (len(data.shape) - 2), _BOX, _BOX))
    boxes, workers = [grid.box(place) for place in grid], Workers.checked(None)
    in_use = {corner_of(box) for box in without_blanks(data, boxes)}

    def encoded(box: Box) -> list[list[bytes]]:
        (y, x), shape = corner_of(box)[-2:], shape_of(box)[-2:]
        rows = [[blank] * -(-shape[1] // _TILE) for _ in range(0, shape[0], _TILE)]
        if corner_of(box) in in_use:
            part = read(data, box).reshape(shape).astype(dtype, copy=False)
            if shrunk is not None:
                small = part[::_SHRINK, ::_SHRINK]
                shrunk[y // _SHRINK :, x // _SHRINK :][whole(small.shape)] = small
            for row, column in np.ndindex(len(rows), len(rows[0])):
                tile = part[row * _TILE :, column * _TILE :][:_TILE, :_TILE]
                if tile.any():
                    rows[row][column] = _packed(tile)
        return rows

    for start in range(0, len(boxes), across := grid.counts[-1]):
        band = workers.map(encoded, boxes[start : start + across])
        yield from (tile for row in zip(*band, strict=True) for tiles in row for tile in tiles)


def _packed(tile: np.ndarray) -> bytes:
    padded = np.pad(tile, [(0, _TILE - n) for n in tile.shape])
    return bytes(deflate_encode(padded.tobytes(), level=1))


def _for_imagej(placement: Placement) -> dict[str, Any]:
    notes: dict[str, Any] = {"finterval": placement.interval} if placement.interval else {}
    axes = [placement.axes[axis].lower() for axis in placement.space]
    for axis, position, number in zip(axes, placement.origin or (), placement.space, strict=False):
        notes[f"{axis}origin"] = -position / placement.sizes[number]
    if placement.spacing is None:
        return {"imagej": True, "metadata": notes}
    # Bio-Formats takes the z spacing of such a file for µm, whatever unit it names.
    unit = placement.unit
    sizes = {a: convert(size, unit, "µm") for a, size in zip(axes, placement.spacing, strict=True)}
    name = "um" if unit in UNITS else unit or "pixel"
    notes["unit"] = "".join(c if " " <= c <= "~" else f"\\u{ord(c):04X}" for c in name)
    if "z" in sizes:
        notes["spacing"] = sizes["z"]
    return {"imagej": True, "metadata": notes, "resolution": (1 / sizes["x"], 1 / sizes["y"])}


def _for_ome(placement: Placement, shape: tuple[int, ...]) -> dict[str, Any]:
    notes: dict[str, Any] = {"TimeIncrement": placement.interval} if placement.interval else {}
    unit, axes = placement.unit, [placement.axes[axis] for axis in placement.space]
    name = "in" if unit == "inch" else unit if unit in UNITS else "pixel"
    sizes = dict(zip(axes, placement.spacing or (), strict=False))
    for axis, size in sizes.items():
        notes |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": name}
    if sizes and placement.origin:
        corners = [placement.affine @ (*index, 0, 0, 1) for index in np.ndindex(shape[:-2])]
        notes["Plane"] = {f"Position{axis}Unit": [name] * len(corners) for axis in axes}
        for axis, number in zip(axes, placement.space, strict=True):
            notes["Plane"][f"Position{axis}"] = [float(corner[number]) for corner in corners]
    options: dict[str, Any] = {"ome": True, "metadata": notes}
    if sizes and unit in UNITS:  # For ImageJ without Bio-Formats.
        options["resolution"] = tuple(1 / convert(sizes[axis], unit, "cm") for axis in "XY")
        options["resolutionunit"] = "centimeter"
    return options
