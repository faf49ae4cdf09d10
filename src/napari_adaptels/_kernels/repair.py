"""From the pieces that growth leaves to segments that are each one piece.

Ties go to the piece whose first pixel comes first. So nothing depends on how pieces, edges or
owners are numbered, and a block that sees its surroundings decides as the whole image would.
"""

from typing import NamedTuple

import numpy as np

from .adaptels import OPEN
from .graph import Graph, mean_distance, pool
from .jit import allocating, inline, kernel
from .sets import find, singletons, unite

BLEMISH = (
    1  # The owner of fill and hot pixels. Each piece of them is a segment, and takes no other.
)
STRAY = 2  # The owner of pixels that no seed reached.
FIRST_OWNER = 4
_ORPHAN = 0xFFFFFFFF
_CRUMB_ROUNDS = 3


class Groups(NamedTuple):
    """Sets of pieces. Only the rows of roots are kept up to date."""

    parents: np.ndarray
    totals: np.ndarray
    firsts: np.ndarray


@inline
def _merge(groups: Groups, a: int, b: int) -> None:
    a, b = find(groups.parents, a), find(groups.parents, b)
    if a != b:
        pool(groups.totals, a, b)
        groups.firsts[min(a, b)] = min(groups.firsts[a], groups.firsts[b])
        unite(groups.parents, a, b)


@inline
def _flatten(parents: np.ndarray) -> None:
    for piece in range(parents.size):
        parents[piece] = parents[parents[piece]]


@inline
def _is_larger(groups: Groups, a: int, b: int) -> bool:
    size, other = groups.totals[a, 0], groups.totals[b, 0]
    return size > other or (size == other and groups.firsts[a] < groups.firsts[b])


@inline
def _are_sound(owners: np.ndarray, a: int, b: int) -> bool:
    return (owners[a] != BLEMISH) & (owners[b] != BLEMISH)


@allocating
def _largest_pieces(groups: Groups, owners: np.ndarray) -> np.ndarray:
    """Each piece's home: itself for its owner's largest, else _ORPHAN."""
    top = 0
    for owner in owners:
        top = max(top, owner)
    largest = np.full(top + 1, _ORPHAN, np.uint32)
    for piece in range(owners.size):
        best = largest[owners[piece]]
        if groups.parents[piece] == piece and (best == _ORPHAN or _is_larger(groups, piece, best)):
            largest[owners[piece]] = piece
    homes = np.full(owners.size, _ORPHAN, np.uint32)
    for piece in range(owners.size):
        is_largest = owners[piece] != STRAY and largest[owners[piece]] == piece
        if is_largest or (owners[piece] == BLEMISH and groups.parents[piece] == piece):
            homes[piece] = piece
    return homes


@allocating
def _adopt(
    graph: Graph, owners: np.ndarray, groups: Groups, homes: np.ndarray, limit: float, ndim: int
) -> None:
    """Give each orphan the most similar home that it touches, ring by ring.

    An orphan that would cost `limit` to cross is a thing of its own, and becomes a home.
    """
    parents, totals, firsts = groups
    waiting = np.empty((graph.a.size, 2), np.uint32)
    count = 0
    for edge in range(graph.a.size):
        a, b = parents[graph.a[edge]], parents[graph.b[edge]]
        waiting[count, 0], waiting[count, 1] = a, b
        count += ((homes[a] == _ORPHAN) | (homes[b] == _ORPHAN)) & _are_sound(owners, a, b)
    distances = np.full(homes.size, np.inf)
    offers, ring = np.empty(homes.size, np.uint32), np.empty(homes.size, np.uint32)
    while True:
        left = ring_size = 0
        for edge in range(count):
            orphan, other = waiting[edge, 0], waiting[edge, 1]
            if homes[orphan] != _ORPHAN:
                orphan, other = other, orphan
            if homes[other] == _ORPHAN:
                waiting[left, 0], waiting[left, 1] = orphan, other
                left += 1
            elif homes[orphan] == _ORPHAN:
                if distances[orphan] == np.inf:
                    ring[ring_size] = orphan
                    ring_size += 1
                home = homes[other]
                distance = mean_distance(totals, orphan, home)
                if distance < distances[orphan] or (
                    distance == distances[orphan] and firsts[home] < firsts[offers[orphan]]
                ):
                    distances[orphan], offers[orphan] = distance, home
        if ring_size == 0:
            return
        for orphan in ring[:ring_size]:
            crossing = distances[orphan] * totals[orphan, 0] ** (1.0 / ndim)
            homes[orphan] = offers[orphan] if crossing < limit else orphan
        count = left


@kernel
def unite_along(groups: Groups, a: np.ndarray, b: np.ndarray) -> None:
    for edge in range(a.size):
        _merge(groups, a[edge], b[edge])
    _flatten(groups.parents)


@kernel
def make_whole(
    pieces: Graph, owners: np.ndarray, firsts: np.ndarray, limit: float, ndim: int
) -> Groups:
    """Each owner's largest piece, with the orphans that it adopts."""
    groups = Groups(singletons(owners.size), pieces.totals.copy(), firsts.copy())
    for edge in range(pieces.a.size):  # Boxes cut pieces apart.
        if owners[pieces.a[edge]] == owners[pieces.b[edge]]:
            _merge(groups, pieces.a[edge], pieces.b[edge])
    _flatten(groups.parents)
    homes = _largest_pieces(groups, owners)
    _adopt(pieces, owners, groups, homes, limit, ndim)
    for piece in range(owners.size):
        if homes[piece] != _ORPHAN:
            _merge(groups, piece, homes[piece])
    _flatten(groups.parents)
    return groups


@kernel
def sweep_crumbs(
    pieces: Graph, owners: np.ndarray, groups: Groups, crumb: float, limit: float
) -> None:
    """Let each group of under `crumb` pixels join its most similar neighbour, in a few rounds.

    A spot stays: one that is brighter, or darker, than all its neighbours by `limit`.
    """
    parents, totals, firsts = groups
    nearest = np.empty(parents.size, np.uint32)
    distances = np.empty(parents.size)
    is_spot = np.empty((parents.size, totals.shape[1], 2), np.bool_)  # Per channel, up and down.
    for _ in range(_CRUMB_ROUNDS):
        distances[:] = np.inf
        for edge in range(pieces.a.size):
            a, b = parents[pieces.a[edge]], parents[pieces.b[edge]]
            if a == b or min(totals[a, 0], totals[b, 0]) >= crumb or not _are_sound(owners, a, b):
                continue
            distance = mean_distance(totals, a, b)
            for one, other in ((a, b), (b, a)):
                if totals[one, 0] >= crumb:
                    continue
                is_first = distances[one] == np.inf
                for c in range(1, totals.shape[1]):
                    step = totals[one, c] / totals[one, 0] - totals[other, c] / totals[other, 0]
                    is_spot[one, c, 0] = (is_first or is_spot[one, c, 0]) and step >= limit
                    is_spot[one, c, 1] = (is_first or is_spot[one, c, 1]) and -step >= limit
                if distance < distances[one] or (
                    distance == distances[one] and firsts[other] < firsts[nearest[one]]
                ):
                    distances[one], nearest[one] = distance, other
        joined = 0
        for one in range(parents.size):
            joins = distances[one] < np.inf
            for c in range(1, totals.shape[1] * joins):
                joins &= not (is_spot[one, c, 0] or is_spot[one, c, 1])
            if joins:
                _merge(groups, one, nearest[one])
                joined += 1
        if joined == 0:
            return
        _flatten(parents)


@kernel
def may_join(
    groups: Groups, owners: np.ndarray, a: np.ndarray, b: np.ndarray, tolerance: float
) -> np.ndarray:
    """Per edge: whether it is between two groups of nearly equal mean, one of them open."""
    found = np.zeros(a.size, np.bool_)
    for edge in range(a.size):
        if (owners[a[edge]] | owners[b[edge]]) & OPEN and _are_sound(owners, a[edge], b[edge]):
            one, other = groups.parents[a[edge]], groups.parents[b[edge]]
            found[edge] = one != other and mean_distance(groups.totals, one, other) <= tolerance
    return found


@kernel
def distances_along(totals: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    distances = np.empty(a.size)
    for edge in range(a.size):
        distances[edge] = mean_distance(totals, a[edge], b[edge])
    return distances


@kernel
def join_along(groups: Groups, a: np.ndarray, b: np.ndarray, tolerance: float) -> None:
    """Join along the edges in turn, wherever the means are still nearly equal."""
    for edge in range(a.size):
        one, other = find(groups.parents, a[edge]), find(groups.parents, b[edge])
        if one != other and mean_distance(groups.totals, one, other) <= tolerance:
            _merge(groups, one, other)
    _flatten(groups.parents)
