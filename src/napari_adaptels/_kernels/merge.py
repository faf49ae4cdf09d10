"""What merging two regions costs, and one round of the cheapest merges."""

from typing import NamedTuple

import numpy as np

from .graph import Graph, pool
from .jit import inline, kernel
from .pixels import UNIT
from .sets import find, number_sets, singletons, unite

NEVER = 0xFFFFFFFF

# The columns of a region. Its totals add up when it merges; its traits are derived from them.
_SIZE, _TEXTURE, _SPREAD, _COLOUR = 0, 1, 2, 3
# The columns of a boundary. Its contrast is summed over its area.
_AREA, _CONTRAST = 0, 1


class Weights(NamedTuple):
    """cost = difference × size^size_power / area^area_power / busyness^busy_power"""

    chroma: float  # Of every channel but the first.
    edge: float  # Contrast between the leaves along the boundary.
    coarse_edge: float  # The same, after each leaf is blended with its neighbours.
    texture: float  # Contrast between the leaves within a region.
    spread: float  # Standard deviation of the leaves' colours.
    least_difference: float
    smallness: float  # Over a region's width: the shape of a small one says more than its colour.
    least_busyness: float
    size_power: float
    area_power: float
    busy_power: float


class Regions(NamedTuple):
    totals: np.ndarray
    traits: np.ndarray  # float32
    ends: np.ndarray  # (boundaries, 2) uint32
    boundaries: np.ndarray  # float32


class Chains(NamedTuple):
    """Each region is a chain of leaves, and a merge hooks one chain to the end of another."""

    heads: np.ndarray  # Per region.
    tails: np.ndarray
    following: np.ndarray  # Per leaf: the next one in its chain.
    hooked_at: np.ndarray  # Per leaf: the number of the merge that hooked that one on, or NEVER.
    distances: np.ndarray  # Per merge: between the two mean colours.


@inline
def _distance(traits: np.ndarray, a: int, b: int) -> np.float32:
    squares = np.float32(0)
    for column in range(_COLOUR, traits.shape[1]):
        squares += (traits[a, column] - traits[b, column]) ** 2
    return np.sqrt(squares)


@inline
def _derive_traits(regions: Regions, region: int) -> None:
    totals, traits = regions.totals, regions.traits
    share = 1 / max(totals[region, _SIZE], 1.0)
    variance = totals[region, _SPREAD] * share
    for column in range(_COLOUR, totals.shape[1]):
        traits[region, column] = mean = totals[region, column] * share
        variance -= mean * mean
    traits[region, _SIZE] = totals[region, _SIZE]
    traits[region, _TEXTURE] = totals[region, _TEXTURE] * share
    traits[region, _SPREAD] = np.sqrt(max(variance, 0.0))


@inline
def _log2(value: float) -> float:
    """A float's bits are its logarithm to within 0.09, which is enough to rank merges."""
    return np.float32(value).view(np.int32) * 2.0**-23 - 127


@inline
def _log_cost(regions: Regions, a: int, b: int, boundary: int, weights: Weights) -> float:
    traits, area = regions.traits, regions.boundaries[boundary, _AREA]
    size = traits[a, _SIZE] * traits[b, _SIZE] / (traits[a, _SIZE] + traits[b, _SIZE])
    difference = (
        _distance(traits, a, b)
        + regions.boundaries[boundary, _CONTRAST] / area
        + weights.texture * abs(traits[a, _TEXTURE] - traits[b, _TEXTURE])
        + weights.spread * abs(traits[a, _SPREAD] - traits[b, _SPREAD])
        + weights.least_difference
        + weights.smallness / np.sqrt(size)
    )
    busyness = min(traits[a, _TEXTURE], traits[b, _TEXTURE]) + weights.least_busyness
    return (
        _log2(difference)
        + weights.size_power * _log2(size)
        - weights.area_power * _log2(area)
        - weights.busy_power * _log2(busyness)
    )


@kernel
def leaf_regions(graph: Graph, weights: Weights) -> Regions:
    """Edges and texture are measured between leaves, which takes no pass over the pixels."""
    count, columns = len(graph.totals), _COLOUR + graph.totals.shape[1] - 1
    totals, traits = np.zeros((count, columns)), np.empty((count, columns), np.float32)
    ends = np.empty((graph.a.size, 2), np.uint32)
    regions = Regions(totals, traits, ends, np.empty((graph.a.size, 2), np.float32))
    for leaf in range(count):
        totals[leaf, _SIZE] = size = graph.totals[leaf, 0]
        for channel in range(columns - _COLOUR):
            total = graph.totals[leaf, 1 + channel] / UNIT * (weights.chroma if channel else 1)
            totals[leaf, _COLOUR + channel] = total
            totals[leaf, _SPREAD] += total * total / max(size, 1.0)
        _derive_traits(regions, leaf)

    around = np.zeros((count, columns), np.float32)  # Sums over each leaf's boundary.
    for boundary in range(graph.a.size):
        ends[boundary, 0], ends[boundary, 1] = graph.a[boundary], graph.b[boundary]
        area = graph.areas[boundary]
        contrast = area * _distance(traits, ends[boundary, 0], ends[boundary, 1])
        regions.boundaries[boundary, _AREA] = area
        regions.boundaries[boundary, _CONTRAST] = weights.edge * contrast
        for side in range(2):
            leaf, other = ends[boundary, side], ends[boundary, 1 - side]
            around[leaf, _SIZE] += area
            around[leaf, _TEXTURE] += contrast
            for column in range(_COLOUR, columns):
                around[leaf, column] += area * traits[other, column]
    for leaf in range(count):
        share = 1 / max(around[leaf, _SIZE], 1e-30)
        traits[leaf, _TEXTURE] = around[leaf, _TEXTURE] * share
        totals[leaf, _TEXTURE] = traits[leaf, _TEXTURE] * totals[leaf, _SIZE]
        for column in range(_COLOUR, columns):
            around[leaf, column] = (2 * around[leaf, column] * share + traits[leaf, column]) / 3
    for boundary in range(graph.a.size):
        coarse = graph.areas[boundary] * _distance(around, ends[boundary, 0], ends[boundary, 1])
        regions.boundaries[boundary, _CONTRAST] += weights.coarse_edge * coarse
    return regions


@kernel
def log_costs(regions: Regions, weights: Weights, start: int, out: np.ndarray) -> None:
    """Of merging across each boundary from `start` on."""
    for index in range(out.size):
        boundary = np.uint32(start + index)
        a, b = regions.ends[boundary, 0], regions.ends[boundary, 1]
        out[index] = _log_cost(regions, a, b, boundary, weights)  # type: ignore[arg-type]


@kernel
def cheapest_boundaries(regions: Regions, costs: np.ndarray) -> np.ndarray:
    """Those that are the cheapest of one of their two regions."""
    lowest = np.full(len(regions.totals), np.inf, np.float32)
    for boundary in range(costs.size):
        for side in range(2):
            region = regions.ends[boundary, side]
            lowest[region] = min(lowest[region], costs[boundary])
    found, count = np.empty(costs.size, np.uint32), 0
    for boundary in range(costs.size):
        found[count] = boundary
        a, b = regions.ends[boundary, 0], regions.ends[boundary, 1]
        count += costs[boundary] <= max(lowest[a], lowest[b])
    return found[:count]


@kernel
def merge_across(
    regions: Regions,
    weights: Weights,
    boundaries: np.ndarray,
    ceiling: float,
    chains: Chains,
    done: int,
    most: int,
) -> tuple[np.ndarray, int]:
    """Merge across each boundary in turn if that still costs at most `ceiling`, `most` times.

    Returns each region's new number, and how many are left. Their rows are packed to match.
    """
    parents, merged = singletons(len(regions.totals)), 0
    for boundary in boundaries:
        a, b = find(parents, regions.ends[boundary, 0]), find(parents, regions.ends[boundary, 1])
        if a == b or merged == most or _log_cost(regions, a, b, boundary, weights) > ceiling:
            continue
        kept, hooked = min(a, b), max(a, b)
        chains.following[chains.tails[kept]] = chains.heads[hooked]
        chains.hooked_at[chains.tails[kept]] = done + merged
        chains.tails[kept] = chains.tails[hooked]
        chains.distances[done + merged] = _distance(regions.traits, a, b)
        pool(regions.totals, a, b)
        _derive_traits(regions, kept)
        unite(parents, a, b)
        merged += 1
    _pack_roots(regions, chains, parents)
    return parents, number_sets(parents)


@inline
def _pack_roots(regions: Regions, chains: Chains, parents: np.ndarray) -> None:
    count = 0
    for region in range(parents.size):
        chains.heads[count], chains.tails[count] = chains.heads[region], chains.tails[region]
        for column in range(regions.totals.shape[1]):
            regions.totals[count, column] = regions.totals[region, column]
            regions.traits[count, column] = regions.traits[region, column]
        count += parents[region] == region


@kernel
def leaves_in_order(chains: Chains, regions: int) -> np.ndarray:
    order, count = np.empty(chains.following.size, np.uint32), 0
    for region in range(regions):
        leaf = chains.heads[region]
        while leaf != NEVER:
            order[count] = leaf
            leaf = chains.following[leaf]
            count += 1
    return order


@kernel
def look_up(table: np.ndarray, indices: np.ndarray, out: np.ndarray) -> None:
    """`np.take`, without its copy of the indices as int64."""
    for pixel in range(indices.size):
        out[pixel] = table[indices[pixel]]
