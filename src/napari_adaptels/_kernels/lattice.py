"""Geometry of points with whole coordinates, for simplifying arcs."""

import math

import numpy as np

from .jit import inline

Point = tuple[int, int]


@inline
def point_at(points: np.ndarray, index: int) -> Point:
    return np.intp(points[index, 0]), np.intp(points[index, 1])  # type: ignore[return-value]


@inline
def same(a: Point, b: Point) -> bool:
    return a[0] == b[0] and a[1] == b[1]


@inline
def farthest(points: np.ndarray, first: int, last: int, a: Point, b: Point) -> tuple[int, float]:
    """Which of the points `first` to `last` is farthest from the segment ab, and how far."""
    dx, dy = float(b[0] - a[0]), float(b[1] - a[1])
    extent = dx * dx + dy * dy
    if extent == 0:
        dx = 1.0
    found, largest = first, 0.0
    for index in range(first, last + 1):
        x, y = points[index, 0] - a[0], points[index, 1] - a[1]
        across, along = x * dy - y * dx, x * dx + y * dy
        beyond = max(max(-along, along - extent), 0.0)
        squared = across * across + beyond * beyond
        if squared > largest:
            found, largest = index, squared
    return found, math.sqrt(largest / (dx * dx + dy * dy))


@inline
def _height(a: Point, b: Point, u: int) -> float:
    """Of the segment ab at `u`, level beyond its ends. Dividing last keeps whole heights exact."""
    u = min(max(u, min(a[0], b[0])), max(a[0], b[0]))
    return a[1] + (u - a[0]) * (b[1] - a[1]) / (b[0] - a[0])


@inline
def sweeps_vertex(is_vertex: np.ndarray, p: Point, q: Point, a: Point, b: Point) -> bool:
    """Whether the edge pq touches a vertex when it slides along one axis onto the chord ab.

    If no edge of a path from a to b does, no vertex lies between the path and the chord. Then no
    other edge crosses the chord, for it would have an end there.
    """
    steep = abs(b[1] - a[1]) > abs(b[0] - a[0])
    if steep:  # Slide the short way.
        p, q, a, b = (p[1], p[0]), (q[1], q[0]), (a[1], a[0]), (b[1], b[0])
    if p[0] == q[0]:
        return False  # It slides along itself, over what the edges next to it sweep.
    for u in range(min(p[0], q[0]), max(p[0], q[0]) + 1):
        edge, chord = _height(p, q, u), _height(a, b, u)
        for v in range(math.ceil(min(edge, chord)), math.floor(max(edge, chord)) + 1):
            if is_vertex[u, v] if steep else is_vertex[v, u]:
                return True
    return False
