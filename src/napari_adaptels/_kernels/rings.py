"""Join arcs into the closed rings round each face."""

from typing import NamedTuple

import numpy as np

from .arcs import Arcs
from .jit import inline, kernel


class Rings(NamedTuple):
    """Ring `i` is `xy[start[i] : start[i + 1]]`, and ends with its first point."""

    xy: np.ndarray
    start: np.ndarray
    face: np.ndarray
    is_hole: np.ndarray


def link_arcs(arcs: Arcs) -> np.ndarray:
    """The half-arc that follows each one round its face. Call it before junctions merge."""
    following = np.empty_like(arcs.origin)
    _link(arcs.face, arcs.sibling, following)
    return following


def join_rings(arcs: Arcs, following: np.ndarray) -> Rings:
    """Each face's one shell, which has a positive area, and its holes, in no particular order."""
    most = len(following)
    rings = Rings(
        xy=np.empty((2 * np.count_nonzero(arcs.kept) + 1, 2)),
        start=np.empty(most + 1, np.int64),
        face=np.empty(most, np.uint32),
        is_hole=np.empty(most, np.bool_),
    )
    count = _join(arcs, following, np.zeros(most, np.bool_), rings)
    start = rings.start[: count + 1]
    return Rings(rings.xy[: start[-1]], start, rings.face[:count], rings.is_hole[:count])


@kernel
def _link(face: np.ndarray, sibling: np.ndarray, following: np.ndarray) -> None:
    for half in range(len(face)):
        found, other = -1, sibling[half ^ 1]
        while other != half ^ 1:
            # A face that touches itself at a corner has two ways on. Staying beside the same
            # neighbour gives two simple rings; the other way gives one that is not valid.
            if face[other] == face[half] and (found < 0 or face[other ^ 1] == face[half ^ 1]):
                found = other
            other = sibling[other]
        following[half] = found


@inline
def _append(arcs: Arcs, half: int, xy: np.ndarray, count: int) -> int:
    """Write the vertices of `half`, but for its last. Returns the new count."""
    for index in range(arcs.origin[half], arcs.origin[half ^ 1], -1 if half & 1 else 1):
        xy[count, 0], xy[count, 1] = arcs.points[index, 0], arcs.points[index, 1]
        count += arcs.kept[index]  # A branch would mispredict.
    return count


@inline
def _is_clockwise(xy: np.ndarray, start: int, stop: int) -> bool:
    area = 0.0
    for index in range(start + 1, stop):
        area += (xy[index - 1, 0] - xy[index, 0]) * (xy[index - 1, 1] + xy[index, 1])
    return area < 0


@kernel
def _join(arcs: Arcs, following: np.ndarray, used: np.ndarray, rings: Rings) -> int:
    xy = rings.xy
    ring = count = rings.start[0] = 0
    for first in range(len(following)):
        if used[first]:
            continue
        half, start = first, count
        while not used[half]:
            used[half] = True
            count = _append(arcs, half, xy, count)
            half = following[half]
        xy[count, 0], xy[count, 1] = xy[start, 0], xy[start, 1]
        count += 1
        rings.face[ring], rings.is_hole[ring] = arcs.face[first], _is_clockwise(xy, start, count)
        ring += 1
        rings.start[ring] = count
    return ring
