"""Union-find in a flat array. The lowest member of a set is its root."""

import numpy as np

from .jit import allocating, inline


@allocating
def singletons(count: int) -> np.ndarray:
    parents = np.empty(count, np.uint32)
    for member in range(count):
        parents[member] = member
    return parents


@inline
def find(parents: np.ndarray, member: int) -> int:
    node = np.uint32(member)
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node  # type: ignore[return-value]


@inline
def unite(parents: np.ndarray, a: int, b: int) -> None:
    a, b = find(parents, a), find(parents, b)
    parents[max(a, b)] = min(a, b)


@inline
def number_sets(parents: np.ndarray) -> int:
    """Replace each parent by the number of its set, from 0, and return how many there are."""
    count = 0
    for member in range(parents.size):
        is_root = parents[member] == member
        parents[member] = count if is_root else parents[parents[member]]
        count += is_root
    return count
