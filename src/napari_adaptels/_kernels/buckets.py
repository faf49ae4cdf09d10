"""A priority queue of a few levels, each a linked list of slots. Slot 0 ends a list.

The kernels take a whole level at once, as a wave. Its pixels do not wait for each other, so the
processor works on several at a time, which it cannot do when popping a heap.
"""

from typing import NamedTuple

import numpy as np

from .jit import allocating, inline


class Buckets(NamedTuple):
    heads: np.ndarray
    links: np.ndarray


@allocating
def new_buckets(levels: int, slots: int) -> Buckets:
    return Buckets(np.zeros(levels, np.uint32), np.empty(slots, np.uint32))


@inline
def push(queue: Buckets, level: int, slot: int) -> None:
    queue.links[np.uint64(slot)] = queue.heads[np.uint64(level)]
    queue.heads[np.uint64(level)] = slot


@inline
def take_level(queue: Buckets, level: int) -> int:
    """Empty a level and return its first slot; `links` leads to the others."""
    slot = queue.heads[np.uint64(level)]
    queue.heads[np.uint64(level)] = 0
    return slot
