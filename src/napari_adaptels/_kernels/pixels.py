"""Reading the flat pixel arrays of a lattice."""

from typing import NamedTuple

import numpy as np

from .jit import inline

UNIT = 64  # Features are int16 with this many steps per unit of T, so they span ±512 units.
BLANK = -32768  # The feature of a masked pixel, whose own value must count for nothing.
INDEX = 0xFFFFFFFF  # The bits of a packed word that hold a flat index.


class Colours(NamedTuple):
    values: np.ndarray  # int16, flat, with channels adjacent.
    unrolled: tuple[int, ...]  # As long as `count`, or empty; see `channels`.
    count_: int


def colours(features: np.ndarray) -> Colours:
    """Grey and colour get kernels of their own; all other channel counts share one."""
    count = features.shape[1]
    return Colours(features.reshape(-1), (0,) * count if count in (1, 3) else (), count)


@inline
def channels(colours: Colours) -> int:
    """A tuple's length is known when compiling, which lets LLVM unroll loops over channels."""
    return len(colours.unrolled) if len(colours.unrolled) else colours.count_


@inline
def colour(colours: Colours, pixel: int, channel: int) -> int:
    # Unsigned indices spare Numba's test for negative ones.
    return colours.values[np.uint64(pixel * channels(colours) + channel)]


class Geometry(NamedTuple):
    origin: int  # The flat index of the frame's first pixel.
    plane: int
    row: int
    spacing: tuple[float, ...]


@inline
def locate(geometry: Geometry, pixel: int) -> tuple[int, int, int]:
    """(z, y, x) of a flat index. Multiplying by reciprocals is exact here, and beats dividing."""
    rest = pixel - geometry.origin
    z = int((rest + 0.5) * (1.0 / geometry.plane))
    rest -= z * geometry.plane
    y = int((rest + 0.5) * (1.0 / geometry.row))
    return z, y, rest - y * geometry.row


@inline
def is_inside(box: np.ndarray, z: int, y: int, x: int) -> bool:
    """The box is (start, stop) per axis."""
    return box[0, 0] <= z < box[0, 1] and box[1, 0] <= y < box[1, 1] and box[2, 0] <= x < box[2, 1]


class Extent(NamedTuple):
    """Where the rows of a lattice lie in its flat arrays."""

    origin: int
    frame: int  # This and the next two are strides.
    plane: int
    row: int
    depth: int
    height: int
    width: int


@inline
def row_start(extent: Extent, frame: int, z: int, y: int) -> int:
    return extent.origin + frame * extent.frame + z * extent.plane + y * extent.row
