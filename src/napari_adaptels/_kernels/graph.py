"""Regions with their colours, and the boundaries between them."""

from typing import NamedTuple

import numpy as np

from .jit import inline, kernel

DROPPED = 0xFF  # The share of an edge that is not needed.


class Graph(NamedTuple):
    totals: np.ndarray  # Per region: its size, then its sum in each channel.
    a: np.ndarray  # uint32, per edge
    b: np.ndarray
    areas: np.ndarray


class Neighbours(NamedTuple):
    """Each edge twice, in the order of a sparse matrix's rows."""

    regions: np.ndarray
    areas: np.ndarray
    contrasts: np.ndarray  # The distance between the two colours.


@inline
def mean_distance(totals: np.ndarray, a: int, b: int) -> float:
    squares = 0.0
    for column in range(1, totals.shape[1]):
        squares += (totals[a, column] * totals[b, 0] - totals[b, column] * totals[a, 0]) ** 2
    return np.sqrt(squares) / (totals[a, 0] * totals[b, 0])


@inline
def pool(totals: np.ndarray, a: int, b: int) -> None:
    """Add two roots' totals into the one that `sets.unite` keeps."""
    for column in range(totals.shape[1]):
        totals[min(a, b), column] += totals[max(a, b), column]


@kernel
def group_totals(totals: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros((count, totals.shape[1]))
    for region in range(groups.size):
        for column in range(totals.shape[1]):
            sums[groups[region], column] += totals[region, column]
    return sums


@kernel
def regroup(ends: np.ndarray, groups: np.ndarray, per_share: int, shares: np.ndarray) -> None:
    """Make edges join groups, the lower first. Each is in the share of that one, or DROPPED."""
    for edge in range(len(ends)):
        a, b = np.int64(groups[ends[edge, 0]]), np.int64(groups[ends[edge, 1]])
        low = b + (a - b & a - b >> 63)  # `min` would become a branch, and a coin toss.
        ends[edge, 0], ends[edge, 1] = low, a + b - low
        shares[edge] = np.uint32(low) // np.uint32(per_share) | DROPPED * (a == b)


@kernel
def combine_share(
    ends: np.ndarray, values: np.ndarray, shares: np.ndarray, share: int, per_share: int, count: int
) -> None:
    """Of the edges of a share that have the same ends, the first takes the values of all.

    They are sorted by their lower end. A twin is then the last edge seen at the higher one, so
    no hash table is needed, in which each look-up would miss the cache.
    """
    own, order = np.empty(shares.size + 1, np.uint32), np.empty(shares.size, np.uint32)
    starts, last = np.zeros(per_share + 1, np.uint32), np.zeros(count, np.uint32)
    edges, base = 0, share * per_share
    for edge in range(shares.size):
        own[np.uint64(edges)] = edge
        edges += shares[edge] == share
    for index in range(edges):
        starts[np.uint64(ends[own[index], 0] - base + 1)] += 1
    for low in range(per_share):
        starts[low + 1] += starts[low]
    for index in range(edges):
        at = np.uint64(ends[own[index], 0] - base)
        order[starts[at]] = own[index]
        starts[at] += 1
    for index in range(edges):
        this = order[index]
        high, other = ends[this, 1], last[ends[this, 1]]
        is_twin = (ends[other, 0] == ends[this, 0]) & (ends[other, 1] == high) & (other != this)
        last[high] = first = np.uint32(this + (other - this) * is_twin)
        for column in range(values.shape[1]):
            values[first, column] += values[this, column] * is_twin
        shares[this] |= DROPPED * is_twin


@kernel
def pack_edges(ends: np.ndarray, values: np.ndarray, shares: np.ndarray) -> int:
    """Move those that are not dropped to the front, and return their number."""
    count = 0
    for edge in range(shares.size):
        at = np.uint64(count)
        ends[at, 0], ends[at, 1] = ends[edge, 0], ends[edge, 1]
        for column in range(values.shape[1]):
            values[at, column] = values[edge, column]
        count += shares[edge] != DROPPED
    return count


@kernel
def neighbours_of(
    graph: Graph, colours: np.ndarray, starts: np.ndarray, low: int, high: int, rows: Neighbours
) -> None:
    """Fill the rows of the regions from `low` to before `high`, which begin at `starts`."""
    filled = starts[low:high].copy()
    for edge in range(graph.a.size):
        for one, other in ((graph.a[edge], graph.b[edge]), (graph.b[edge], graph.a[edge])):
            if low <= one < high:
                at, squares = filled[one - low], np.float32(0)
                for channel in range(colours.shape[1]):
                    squares += (colours[one, channel] - colours[other, channel]) ** 2
                rows.regions[at], rows.areas[at] = other, graph.areas[edge]
                rows.contrasts[at] = np.sqrt(squares)
                filled[one - low] += 1
