"""A hash table that sums a weight per pair of integers in 0..2³²−2.

Reserve room outside the hot loop, for example once per row::

    table = new_table(1024)
    table = reserve(table, width)
    add(table, a, b, 1.0)
    a, b, sums = contents(table)
"""

from typing import NamedTuple

import numpy as np

from .jit import allocating, inline

EMPTY = -1
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class PairTable(NamedTuple):
    slots: np.ndarray  # Where in `keys` each hashed pair stands, or EMPTY.
    keys: np.ndarray  # In order of first appearance.
    sums: np.ndarray
    used: np.ndarray  # One number, in an array so that `add` can change it.


@allocating
def new_table(capacity: int) -> PairTable:
    size = 16
    while size < capacity:
        size *= 2
    slots = np.full(2 * size, EMPTY, np.int32)
    return PairTable(slots, np.empty(size, np.uint64), np.empty(size), np.zeros(1, np.int64))


@inline
def _add_key(table: PairTable, key: np.uint64, weight: float) -> int:
    slots, keys, sums, used = table
    last = np.uint64(slots.size - 1)
    slot = (key * _MIXER >> np.uint64(32)) & last
    while slots[slot] != EMPTY and keys[np.uint32(slots[slot])] != key:
        slot = (slot + np.uint64(1)) & last
    if slots[slot] == EMPTY:
        slots[slot] = used[0]
        keys[used[0]] = key
        sums[used[0]] = 0.0
        used[0] += 1
    sums[np.uint32(slots[slot])] += weight
    return slots[slot]


@inline
def add(table: PairTable, a: int, b: int, weight: float) -> int:
    """Add to the sum of the ordered pair (a, b), and return its place. Reserve room first."""
    return _add_key(table, np.uint64(a) << np.uint64(32) | np.uint64(b), weight)


@allocating
def reserve(table: PairTable, extra: int) -> PairTable:
    """The table, or a larger copy, with room for `extra` new pairs."""
    if table.used[0] + extra <= table.keys.size:
        return table
    larger = new_table(table.used[0] + extra)
    for index in range(table.used[0]):
        _add_key(larger, table.keys[index], table.sums[index])
    return larger


@allocating
def contents(table: PairTable) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs, as two uint32 arrays, and their sums, in order of first appearance."""
    used = table.used[0]
    a, b, sums = np.empty(used, np.uint32), np.empty(used, np.uint32), np.empty(used)
    for index in range(used):
        a[index] = table.keys[index] >> np.uint64(32)
        b[index] = table.keys[index] & np.uint64(0xFFFFFFFF)
        sums[index] = table.sums[index]
    return a, b, sums
