"""Uniting parts across blocks and numbering the segments: the one step that sees all blocks.

It holds only the parts that are linked to others. The rest are just counted.
"""

import numpy as np

from .._kernels.repair import Groups, unite_along
from .._methods.pieces import join_open
from .._util.memory import check_fits
from .._util.workers import Workers
from .growing import Plan
from .repairing import Links

_BYTES_PER_LINK = 120


def number_segments(plan: Plan, workers: Workers) -> int:
    """Save the label of every part, and return the highest."""
    store, blocks = plan.store, _blocks_run(plan)
    if "count" in store.saved("labels"):
        return int(store.load("labels", "count")[0])
    # Parts have ids from 1, block after block.
    counts = np.zeros(len(plan.tiling.blocks), np.int64)
    counts[blocks] = workers.during(0, 0.1).map(lambda n: len(store.load("parts", n)[1]), blocks)
    before = np.cumsum([0, *counts])
    dropped, kept = _merge_linked(plan, before, workers.during(0.1, 0.8))

    def save(number: int) -> None:
        ids = np.arange(before[number], before[number + 1]) + 1
        own = slice(*dropped.searchsorted(before[number : number + 2] + 1))
        ids[dropped[own] - before[number] - 1] = kept[own]
        store.save("labels", number, [np.append(0, ids - dropped.searchsorted(ids))])

    workers.during(0.8, 1).map(save, blocks)
    count = before[-1] - dropped.size
    store.save("labels", "count", [count])
    return int(count)


def _blocks_run(plan: Plan) -> list[int]:
    return [number for number, block in enumerate(plan.tiling.blocks) if block not in plan.blank]


def _linked_ids(plan: Plan, before: np.ndarray, number: int) -> list[np.ndarray]:
    """The (2, n) pairs of parts that are of one segment, and those that may join."""
    links = Links(*plan.store.load("links", number))
    others = np.empty(links.parts.size, np.int64)
    for block in np.unique(links.blocks).tolist():
        there = links.blocks == block
        others[there] = before[block] + plan.store.load("part-of", block)[0][links.pieces[there]]
    # Few parts of other blocks are met, so a pair's rank fits one word, which sorts quickly.
    met, ranks = np.unique(others, return_inverse=True)
    keys = links.parts.astype(np.int64) * met.size + ranks
    pairs = []
    for chosen in (links.is_same, ~links.is_same):
        parts, ranks = np.divmod(np.unique(keys[chosen]), met.size)
        pairs.append(np.stack([before[number] + parts, met[ranks]]))
    return pairs


def _merge_linked(
    plan: Plan, before: np.ndarray, workers: Workers
) -> tuple[np.ndarray, np.ndarray]:
    """The ids, rising, of parts that are not the first of their segment, and of those firsts."""
    blocks = _blocks_run(plan)
    found = workers.during(0, 0.7).map(lambda number: _linked_ids(plan, before, number), blocks)
    check_fits(
        _BYTES_PER_LINK * sum(pairs.shape[1] for both in found for pairs in both),
        "Numbering the segments",
        "The blocks are saved: run the same job on a machine with more memory, and it resumes.",
    )
    same, alike = (np.hstack(pairs) for pairs in zip(*found, strict=True))
    del found
    ids = np.union1d(same, alike)

    def rows(number: int) -> list[np.ndarray]:
        own = ids[slice(*ids.searchsorted(before[number : number + 2] + 1))]
        return [table[own - before[number] - 1] for table in plan.store.load("parts", number)]

    tables = zip(*workers.during(0.7, 1).map(rows, blocks), strict=True)
    totals, firsts = map(np.concatenate, tables)
    groups = Groups(np.arange(ids.size, dtype=np.uint32), totals, firsts.copy())
    unite_along(groups, *ids.searchsorted(same).astype(np.uint32))
    a, b = ids.searchsorted(alike).astype(np.uint32)
    join_open(groups, a, b, plan.growth.repair.tolerance)
    is_first = firsts == groups.firsts[groups.parents]
    first_of = np.empty_like(ids)
    first_of[groups.parents[is_first]] = ids[is_first]
    return ids[~is_first], first_of[groups.parents[~is_first]]
