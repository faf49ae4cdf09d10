"""Douglas–Peucker on shared arcs, then merging of close junctions.

Each change is checked against the graph as it stands, and is refused if an edge would pass over
a vertex or fall on another edge. So the partition is valid after every step.
"""

import numpy as np

from .arcs import Arcs
from .jit import inline, kernel
from .lattice import Point, farthest, point_at, same, sweeps_vertex

# Douglas–Peucker is quadratic on combs and spirals. Below this depth, spans are halved instead.
_MAX_DEPTH = 40
# What a junction may still do in a merge: move or receive, only receive, or neither.
_FREE, _FIXED, _CLOSED = 0, 1, 2


def simplify(arcs: Arcs, shape: tuple[int, ...], tolerance: float, pins_border: bool) -> None:
    """Drop and move vertices, in place. `shape` is the image's."""
    is_vertex = np.zeros((shape[0] + 1, shape[1] + 1), np.bool_)
    spans = np.empty((_MAX_DEPTH + 64, 3), np.intp)
    _douglas_peucker(arcs, is_vertex, spans, tolerance)
    state = np.full(len(arcs.origin), _FREE, np.uint8)
    if pins_border:
        junctions = arcs.points[arcs.origin]
        state[((junctions == 0) | (junctions == shape[::-1])).any(axis=1)] = _FIXED
    _merge_junctions(arcs, is_vertex, state, tolerance)


@inline
def _mark(is_vertex: np.ndarray, points: np.ndarray, first: int, last: int, value: bool) -> None:
    for index in range(first, last + 1):
        is_vertex[points[index, 1], points[index, 0]] = value


@inline
def _has_edge(arcs: Arcs, half: int, target: Point) -> bool:
    """Whether another half-arc from the junction of `half` goes straight to `target`."""
    other = arcs.sibling[half]
    while other != half and not same(point_at(arcs.points, arcs.ahead[other]), target):
        other = arcs.sibling[other]
    return other != half


@inline
def _take_shortcut(arcs: Arcs, is_vertex: np.ndarray, half: int, first: int, last: int) -> bool:
    """Drop the points between `first` and `last` on the arc of `half`, if that is safe."""
    points = arcs.points
    a, b = point_at(points, first), point_at(points, last)
    at_start, at_end = first == arcs.origin[half], last == arcs.origin[half + 1]
    if same(a, b):
        return False
    if (at_start or at_end) and _has_edge(arcs, half + (not at_start), b if at_start else a):
        return False

    _mark(is_vertex, points, first, last, False)
    for index in range(first, last):
        if sweeps_vertex(is_vertex, point_at(points, index), point_at(points, index + 1), a, b):
            _mark(is_vertex, points, first, last, True)
            return False
    is_vertex[a[1], a[0]] = is_vertex[b[1], b[0]] = True

    for index in range(first + 1, last):
        arcs.kept[index] = False
    if at_start:
        arcs.ahead[half] = last
    if at_end:
        arcs.ahead[half + 1] = first
    return True


@kernel
def _douglas_peucker(
    arcs: Arcs, is_vertex: np.ndarray, spans: np.ndarray, tolerance: float
) -> None:
    """Split each arc at its farthest point until every span is close to a safe chord."""
    points = arcs.points
    _mark(is_vertex, points, 0, len(points) - 1, True)
    for half in range(0, len(arcs.origin), 2):
        spans[0, 0], spans[0, 1], spans[0, 2] = arcs.origin[half], arcs.origin[half + 1], 0
        top = 0
        while top >= 0:
            first, last, depth = spans[top, 0], spans[top, 1], spans[top, 2]
            top -= 1
            if last - first < 2:
                continue
            a, b = point_at(points, first), point_at(points, last)
            split, distance = farthest(points, first + 1, last - 1, a, b)
            if distance <= tolerance and _take_shortcut(arcs, is_vertex, half, first, last):
                continue
            if depth > _MAX_DEPTH:
                split = (first + last) // 2
            for start, stop in ((split, last), (first, split)):
                top += 1
                spans[top, 0], spans[top, 1], spans[top, 2] = start, stop, depth + 1


@inline
def _leaves_border(is_vertex: np.ndarray, a: Point, b: Point) -> bool:
    on_side = a[0] == 0 or a[0] == is_vertex.shape[1] - 1
    on_top_or_bottom = a[1] == 0 or a[1] == is_vertex.shape[0] - 1
    return (on_side and a[0] != b[0]) or (on_top_or_bottom and a[1] != b[1])


@inline
def _stays_close(arcs: Arcs, half: int, a: Point, b: Point, tolerance: float) -> bool:
    """Whether the segment ab can stand for the pixel outline under the first edge of `half`."""
    one, other = arcs.origin[half], arcs.ahead[half]
    return farthest(arcs.points, min(one, other), max(one, other), a, b)[1] <= tolerance


@inline
def _has_face(arcs: Arcs, half: int, face: int) -> bool:
    """Whether another half-arc from the junction of `half` has `face` on its left."""
    other = arcs.sibling[half]
    while other != half and arcs.face[other] != face:
        other = arcs.sibling[other]
    return other != half


@inline
def _can_follow(arcs: Arcs, is_vertex: np.ndarray, half: int, other: int, tolerance: float) -> bool:
    """Whether `other` can start from the far end of its sibling `half` instead."""
    old = point_at(arcs.points, arcs.origin[half])
    new = point_at(arcs.points, arcs.ahead[half])
    far = point_at(arcs.points, arcs.ahead[other])
    if _has_edge(arcs, half ^ 1, far):
        return False
    if arcs.face[other] != arcs.face[half ^ 1] and _has_face(arcs, half ^ 1, arcs.face[other]):
        return False  # That face would come to touch itself.
    for x, y in (old, new, far):
        is_vertex[y, x] = False
    blocked = False
    for end in (new, far):
        blocked |= sweeps_vertex(is_vertex, old, end, new, far)
    for x, y in (old, new, far):
        is_vertex[y, x] = True
    return not blocked and _stays_close(arcs, other, new, far, tolerance)


@inline
def _settle(arcs: Arcs, state: np.ndarray, half: int, where: Point, at_least: int) -> None:
    """Give the junction of `half` a position and a state, in all of its half-arcs."""
    other = half
    while True:
        arcs.points[arcs.origin[other], 0], arcs.points[arcs.origin[other], 1] = where
        state[other] = max(state[other], at_least)
        other = arcs.sibling[other]
        if other == half:
            break


@inline
def _contract(arcs: Arcs, state: np.ndarray, half: int) -> None:
    """Move the junction that `half` leaves onto the one that it reaches."""
    sibling, back = arcs.sibling, half ^ 1
    target = point_at(arcs.points, arcs.origin[back])
    _settle(arcs, state, half, target, _CLOSED)
    _settle(arcs, state, back, target, _FIXED)
    arcs.kept[arcs.origin[half]] = arcs.kept[arcs.origin[back]] = False
    sibling[half], sibling[back] = sibling[back], sibling[half]  # Two cycles become one.


@kernel
def _merge_junctions(
    arcs: Arcs, is_vertex: np.ndarray, state: np.ndarray, tolerance: float
) -> None:
    """Contract straight arcs that lie within `tolerance` of one end.

    Other vertices need no merging: Douglas–Peucker only adds those that are farther than that
    from their neighbours, or that keep the partition valid. A junction moves at most once, and
    only onto one that stays, so errors do not add up.
    """
    for half in range(len(arcs.origin)):
        # GEOS takes further edges at a point where a face touches itself for an overlap.
        if _has_face(arcs, half, arcs.face[half]):
            _settle(arcs, state, half, point_at(arcs.points, arcs.origin[half]), _CLOSED)
    for half in range(len(arcs.origin)):
        is_straight = arcs.ahead[half] == arcs.origin[half ^ 1]
        if not is_straight or state[half] != _FREE or state[half ^ 1] == _CLOSED:
            continue
        old, new = point_at(arcs.points, arcs.origin[half]), point_at(arcs.points, arcs.ahead[half])
        if _leaves_border(is_vertex, old, new) or not _stays_close(arcs, half, new, new, tolerance):
            continue
        other = arcs.sibling[half]
        while other != half and _can_follow(arcs, is_vertex, half, other, tolerance):
            other = arcs.sibling[other]
        if other == half:
            is_vertex[old[1], old[0]] = False
            _contract(arcs, state, half)
