"""Trace each boundary between two faces once, from junction to junction.

A junction is a pixel corner where three or four boundary edges meet, a corner of the image, or
the first corner of a closed loop that has neither.
"""

from typing import NamedTuple

import numpy as np

from .jit import inline, kernel

# A corner's low bits say along which headings a boundary leaves it: +x, +y, -x, -y.
_EXITS = 0b1111
_JUNCTION = 0b10000


class Arcs(NamedTuple):
    """A planar graph. Each arc is two half-arcs, `half` and `half ^ 1`, one from either end."""

    points: np.ndarray  # (x, y) of both ends and every turn, arc after arc
    kept: np.ndarray  # per point: whether it is still a vertex
    origin: np.ndarray  # per half-arc: its first point
    ahead: np.ndarray  # per half-arc: the next point that is kept
    face: np.ndarray  # per half-arc: the face on its left, with y pointing up
    sibling: np.ndarray  # per half-arc: the next in the cycle of those that leave its junction


def trace_arcs(faces: np.ndarray) -> Arcs:
    """The arcs of a framed image of faces. Corner (x, y) has `faces[y, x]` at its top left."""
    stride = faces.shape[1]
    corners = np.zeros(faces.shape, np.uint8)
    n_edges = _mark_corners(faces.ravel(), stride, corners.ravel())
    corners[:: len(faces) - 2, :: stride - 2][:2, :2] |= _JUNCTION

    points = np.empty((2 * n_edges, 2), np.int32)
    origin, face = np.empty(2 * n_edges, np.intp), np.empty(2 * n_edges, np.uint32)
    n_halves = _trace(faces.ravel(), stride, corners.ravel(), points, origin, face)
    origin, face = origin[:n_halves], face[:n_halves]
    points = points[: origin[-1] + 1]

    ahead = origin + 1
    ahead[1::2] -= 2
    x, y = points.take(origin, axis=0).T
    sibling = _cycles(y * np.intp(stride) + x)
    return Arcs(points, np.ones(len(points), np.bool_), origin, ahead, face, sibling)


def _cycles(keys: np.ndarray) -> np.ndarray:
    """A permutation with one cycle through each set of equal keys."""
    order = np.argsort(keys)
    last = np.flatnonzero(np.diff(keys[order], append=-1))
    following = np.roll(order, -1)
    following[last] = following[np.roll(last, 1)]
    cycles = np.empty_like(order)
    cycles[order] = following
    return cycles


@kernel
def _mark_corners(faces: np.ndarray, stride: int, corners: np.ndarray) -> int:
    """Set each corner's bits, and count the boundary edges."""
    top_left, top_right = faces, faces[1:]
    bottom_left, bottom_right = faces[stride:], faces[stride + 1 :]
    n_exits = 0
    for corner in range(len(bottom_right)):
        east = top_right[corner] != bottom_right[corner]
        south = bottom_left[corner] != bottom_right[corner]
        west = top_left[corner] != bottom_left[corner]
        north = top_left[corner] != top_right[corner]
        degree = east + south + west + north
        corners[corner] = east + 2 * south + 4 * west + 8 * north + _JUNCTION * (degree > 2)
        n_exits += degree
    return n_exits // 2


@inline
def _first_heading(bits: int) -> int:
    lowest = bits & -bits
    return (lowest >> 1) - (lowest >> 3)


@kernel
def _trace(
    faces: np.ndarray,
    stride: int,
    corners: np.ndarray,
    points: np.ndarray,
    origin: np.ndarray,
    face: np.ndarray,
) -> int:
    """Walk every edge once, clearing its bits. Returns the number of half-arcs."""
    step_x, step_y = (1, 0, -1, 0), (0, 1, 0, -1)
    left_pixel = (stride + 1, stride, 0, 1)
    point = half = 0
    for wanted in (_JUNCTION, _EXITS):  # What the first round leaves are closed loops.
        for start in range(len(corners)):
            while corners[start] & wanted and corners[start] & _EXITS:
                corners[start] |= _JUNCTION
                corner, x, y = start, start % stride, start // stride
                heading, previous = _first_heading(corners[start] & _EXITS), -1
                origin[half], face[half] = point, faces[start + left_pixel[heading]]
                while True:
                    points[point, 0], points[point, 1] = x, y
                    point += heading != previous  # Only turns stay; a branch would mispredict.
                    corners[corner] ^= 1 << heading
                    x, y = x + step_x[heading], y + step_y[heading]
                    corner = y * stride + x
                    corners[corner] ^= 1 << (heading ^ 2)
                    if corners[corner] & _JUNCTION:
                        break
                    heading, previous = _first_heading(corners[corner] & _EXITS), heading
                points[point, 0], points[point, 1] = x, y
                origin[half + 1], face[half + 1] = point, faces[corner + left_pixel[heading ^ 2]]
                point, half = point + 1, half + 2
    return half
