"""Writing labels, and their coarser levels."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .._grid.boxes import Box, corner_of, shape_of
from .._grid.tiles import Grid, Place
from .._image.layout import Layout
from .._kernels.pieces import Runs, paint
from .._util.lazy import without_blanks
from .growing import Plan
from .runner import Runner
from .store import Store

if TYPE_CHECKING:
    import zarr

_COARSEST_SIDE = 256
_HIGHEST_IN_32_BITS = 2**32 - 1


def run_stage(
    store: Store,
    stage: str,
    task: Callable[[Place], None],
    grid: Grid,
    runner: Runner,
    skipped: Container[Place] = (),
) -> None:
    """Run a task for each place that has not saved its number under `stage` yet."""
    done = store.saved(stage)
    runner.map(
        task, [place for n, place in enumerate(grid) if str(n) not in done and place not in skipped]
    )


def new_level(
    store: Store, name: str, shape: Sequence[int], chunks: Sequence[int], count: int
) -> zarr.Array:
    from numcodecs import Zstd

    return store.array(
        name,
        shape=shape,
        chunks=tuple(map(min, chunks, shape, strict=True)),
        dtype=np.uint32 if count <= _HIGHEST_IN_32_BITS else np.uint64,
        compressors=Zstd(1),
    )


def paint_block(plan: Plan, labels: zarr.Array, block: Place) -> None:
    store, number, box = plan.store, plan.number(block), plan.blocks.box(block)
    table, part_of = store.load("labels", number)[0], store.load("part-of", number)[0]
    is_wide = labels.dtype != np.uint32  # The kernel paints 32 bits, so it paints parts then.
    values = part_of if is_wide else table.astype(np.uint32)[part_of]
    painted = np.empty(shape_of(box), np.uint32)
    rows = np.arange(painted.size // painted.shape[3])
    paint(Runs(*store.load("runs", number)), values, rows, rows * painted.shape[3], painted.ravel())
    flat = table.astype(labels.dtype)[painted.ravel()] if is_wide else painted.ravel()
    write_box(labels, plan.converter.reader.arrangement.layout, box, flat)
    store.save("level-0", number)


def write_box(labels: zarr.Array, layout: Layout, box: Box, flat: np.ndarray) -> None:
    """The labels of a box of the lattice, in raster order."""
    for index in layout.indices(box):
        shape = shape_of(index)
        labels[index], flat = flat[: math.prod(shape)].reshape(shape), flat[math.prod(shape) :]


def level_factors(
    layout: Layout, spacing: Sequence[float], space_axes: int
) -> list[tuple[int, ...]]:
    """Per level, how many pixels one of its own spans along each axis.

    Thick slices are halved only once the pixels have become about as wide.
    """
    axes = range(len(layout.shape))[-min(layout.joined, space_axes) :]
    levels = [(1,) * len(layout.shape)]
    while True:
        factors = levels[-1]
        lengths = {axis: -(-layout.shape[axis] // factors[axis]) for axis in axes}
        if max(lengths.values()) <= _COARSEST_SIDE:
            return levels
        sizes = {axis: spacing[axis] * factors[axis] for axis in axes if lengths[axis] > 1}
        halved = [axis for axis in sizes if sizes[axis] < 1.5 * min(sizes.values())]
        levels.append(tuple(f * 2 if axis in halved else f for axis, f in enumerate(factors)))


def usual_chunks(layout: Layout) -> tuple[int, ...]:
    side = 64 if layout.lattice.ndim == 3 else 512
    return (1,) * (len(layout.shape) - layout.joined) + (side,) * layout.joined


def add_levels(
    store: Store,
    finest: zarr.Array,
    layout: Layout,
    factors: list[tuple[int, ...]],
    runner: Runner,
) -> list[zarr.Array]:
    """Each level takes every other pixel of the one before, so it holds only real labels."""
    levels, chunks = [finest], usual_chunks(layout)
    part = 2 if layout.lattice.ndim == 3 else 4
    parts = tuple(side * part if side > 1 else 1 for side in chunks)
    for number in range(1, len(factors)):
        steps = [new // old for new, old in zip(factors[number], factors[number - 1], strict=True)]
        shape = tuple(
            -(-n // factor) for n, factor in zip(finest.shape, factors[number], strict=True)
        )
        level = new_level(store, str(number), shape, chunks, np.iinfo(finest.dtype).max)
        grid, stage = Grid(shape, parts), f"level-{number}"
        task = partial(_shrink, store, stage, grid, levels[-1], level, steps)
        sources = {place: _spanned(grid.box(place), steps) for place in grid}
        used = {corner_of(box) for box in without_blanks(levels[-1], [*sources.values()])}
        blank = {place for place, box in sources.items() if corner_of(box) not in used}
        share = runner.during(1 - 4 ** (1 - number), 1 - 4**-number)
        run_stage(store, stage, task, grid, share, blank)
        levels.append(level)
    return levels


def _spanned(box: Box, steps: list[int]) -> Box:
    return tuple(slice(p.start * s, p.stop * s, s) for p, s in zip(box, steps, strict=True))


def _shrink(
    store: Store,
    stage: str,
    grid: Grid,
    finer: zarr.Array,
    level: zarr.Array,
    steps: list[int],
    place: Place,
) -> None:
    box: Box = grid.box(place)
    level[box] = finer[_spanned(box, steps)]
    store.save(stage, grid.number(place))
