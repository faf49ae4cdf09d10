"""From the edges between regions to those between groups of them, on all threads."""

import numpy as np

from .._kernels.graph import Graph, combine_share, group_totals, pack_edges, regroup
from .._util.workers import Workers

EDGES_PER_TASK = 2**15
_MOST_SHARES = 16  # Each scans all edges for its own.


def contract_edges(
    ends: np.ndarray, values: np.ndarray, groups: np.ndarray, count: int, workers: Workers
) -> tuple[np.ndarray, np.ndarray]:
    """In place: drop edges within a group, and add up the values of those between the same two.

    What is left keeps its order, however the work was shared out.
    """
    starts, step = range(0, len(ends), EDGES_PER_TASK), EDGES_PER_TASK
    parts = min(len(starts), _MOST_SHARES, 2 * workers.threads - 1)
    per_share, shares = count // max(parts, 1) + 1, np.empty(len(ends), np.uint8)
    workers.map(
        lambda i: regroup(ends[i : i + step], groups, per_share, shares[i : i + step]), starts
    )
    workers.map(
        lambda share: combine_share(ends, values, shares, share, per_share, count), range(parts)
    )
    left = pack_edges(ends, values, shares)
    return ends[:left], values[:left]


def contract(graph: Graph, groups: np.ndarray, count: int, workers: Workers) -> Graph:
    """The graph of groups of regions, numbered 0..count−1."""
    ends, areas = np.empty((graph.a.size, 2), np.uint32), graph.areas.reshape(-1, 1).copy()
    ends[:, 0], ends[:, 1] = graph.a, graph.b
    ends, areas = contract_edges(ends, areas, groups, count, workers)
    a, b = ends.T.copy()
    return Graph(group_totals(graph.totals, groups, count), a, b, areas.reshape(-1))
