"""Merging segments, the most alike first, in an order that makes every stage a cheap look-up."""

import math
from dataclasses import dataclass

import numpy as np

from .._image.features import Features
from .._kernels import merge
from .._kernels.graph import Graph
from .._kernels.merge import NEVER, Chains, Regions, Weights
from .._util.workers import Workers
from .contracting import EDGES_PER_TASK, contract_edges
from .merge_weights import merge_weights
from .pieces import Segments

# Each round merges across this share of the regions' cheapest boundaries. Rounds stream through
# memory, where a heap that gave the exact order would jump about in it, and segment no better.
_SHARE = 0.55
_SLACK = 0.1  # In log2. Lets a region take many equal neighbours in a round, though it grows.


@dataclass(frozen=True)
class Merges:
    """Leaves in a row, such that every merge joins two stretches that lie side by side."""

    positions: np.ndarray  # Per old label: its place in the row. Label 0 keeps place 0.
    joined_at: np.ndarray  # Per place: the number of the merge that joins it to the next, or NEVER.
    distances: np.ndarray  # Per merge: between the two mean colours, in units of T.

    @property
    def count(self) -> int:
        return self.distances.size


def labels_after(joined_at: np.ndarray, merges: int) -> np.ndarray:
    """The label at each place in the row, after so many merges."""
    labels = np.zeros(joined_at.size, np.uint32)
    np.cumsum(joined_at[:-1] >= merges, dtype=np.uint32, out=labels[1:])
    return labels


def agglomerate(graph: Graph, weights: Weights, most: int, workers: Workers) -> Merges:
    """Make up to `most` merges; fewer if no neighbours are left."""
    regions, leaves = merge.leaf_regions(graph, weights), len(graph.totals)
    numbers = np.arange(leaves, dtype=np.uint32)
    following, hooked_at = np.full((2, leaves), NEVER, np.uint32)
    chains = Chains(numbers.copy(), numbers.copy(), following, hooked_at, np.empty(leaves, "f4"))
    done, quiet = 0, Workers(workers.threads)
    while done < most and len(regions.ends):
        workers.report(done / most)
        boundaries, ceiling = _next_round(regions, weights, quiet)
        groups, left = merge.merge_across(
            regions, weights, boundaries, ceiling + _SLACK, chains, done, most - done
        )
        edges = contract_edges(regions.ends, regions.boundaries, groups, left, quiet)
        regions, done = Regions(regions.totals[:left], regions.traits[:left], *edges), leaves - left
    order = merge.leaves_in_order(chains, leaves - done)
    positions = np.empty_like(order)
    positions[order] = numbers
    return Merges(positions, hooked_at[order], chains.distances[:done])


def _next_round(regions: Regions, weights: Weights, workers: Workers) -> tuple[np.ndarray, float]:
    """The boundaries to try, cheapest first, and the cost of the last."""
    costs, step = np.empty(len(regions.ends), np.float32), EDGES_PER_TASK
    workers.map(
        lambda start: merge.log_costs(regions, weights, start, costs[start : start + step]),
        range(0, costs.size, step),
    )
    boundaries = merge.cheapest_boundaries(regions, costs)
    # Cost and number in one word: a plain sort of those is stable, and the fastest NumPy has.
    ranks = ((costs[boundaries] + 256) * 2**16).astype(np.int64)
    ranked = np.sort(ranks << 32 | boundaries)[: math.ceil(_SHARE * boundaries.size)]
    chosen = ranked.astype(np.uint32)
    return chosen, float(costs[chosen[-1]])


def merge_down(features: Features, segments: Segments, count: int, workers: Workers) -> Segments:
    """Down to `count` segments, or to one per island of the mask."""
    if segments.count <= count:
        return segments
    graph = segments.graph(workers.during(0, 0))
    merges = agglomerate(graph, merge_weights(features, graph), segments.count - count, workers)
    return segments.relabelled(labels_after(merges.joined_at, merges.count)[merges.positions])
