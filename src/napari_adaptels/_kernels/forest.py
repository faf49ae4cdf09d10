"""Asking a forest of decision trees."""

import numpy as np

from .jit import kernel


@kernel
def votes_of(
    rows: np.ndarray,
    roots: np.ndarray,
    columns: np.ndarray,
    limits: np.ndarray,
    children: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """Per row, the sum of the shares at the leaves that it reaches. A leaf is its own child."""
    votes = np.zeros((len(rows), shares.shape[1]), np.float32)
    nodes = np.empty_like(roots)
    for row in range(len(rows)):
        nodes[:], is_moving = roots, True
        while is_moving:  # All trees in step, so that the processor overlaps their lookups.
            is_moving = False
            for tree in range(nodes.size):
                node = nodes[tree]
                nodes[tree] = children[node, np.uint32(rows[row, columns[node]] > limits[node])]
                is_moving |= nodes[tree] != node
        for node in nodes:
            for code in range(shares.shape[1]):
                votes[row, code] += shares[node, code]
    return votes
