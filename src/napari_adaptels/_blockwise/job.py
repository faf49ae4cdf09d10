"""One job, from a lazy image to a finished store. Run again, it skips what is saved."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from .._grid.boxes import shape_of, with_axis
from .._grid.tiles import colour
from .._image.input import Input
from .._image.reader import Reader, scan_grid
from .._image.source import Arrangement, working_bytes
from .._methods.coarsening import Facts
from .._methods.running import (
    check_fits_in_memory,
    lacks_threshold,
    segment_in_memory,
    why_in_memory,
    with_threshold,
)
from .._methods.search import automatic_threshold
from .._methods.table import METHODS
from .._settings import Settings
from .._util.memory import check_fits
from .._util.workers import Workers
from ..io.ngff import write_label_metadata
from ..io.paths import MARK
from .growing import Plan, grow_block, is_blank
from .numbering import number_segments
from .pyramid import add_levels, level_factors, new_level, paint_block, run_stage, usual_chunks
from .repairing import find_contacts, repair_block, survey_block
from .runner import Runner, current_client
from .staging import readable
from .store import Out, Store
from .volume import Census, Converter, measure_lazily, task_pixels

if TYPE_CHECKING:
    import zarr


def segment_to_store(
    image: Input,
    out: Out,
    settings: Settings,
    workers: Workers,
    *,
    overwrite: bool = False,
    origin: str = "",
) -> list[zarr.Array]:
    """As in memory, but into a store. Returns its levels, finest first.

    `overwrite` replaces what another run left there, and nothing else. `origin` is noted in it.
    """
    if why_in_memory(settings):
        check_fits_in_memory(image, settings)
        return store_labels(
            partial(segment_in_memory, image, settings), image, out, settings, workers
        )
    plan_growth, reader = METHODS[settings.method].plan, Reader.of(image, settings)
    layout = reader.arrangement.layout
    assert plan_growth is not None
    # A bad setting is refused before any pixel is read.
    plan_growth(
        Facts(layout, 1),
        replace(settings, threshold=1) if lacks_threshold(settings) else settings,
        workers,
    )

    output = Output(out, image, settings)
    store = output.store
    reader, runner = begin(store, reader, asdict(settings), overwrite, workers)
    recipe, probed = measure_lazily(reader, settings, runner.during(0.02, 0.03))
    chosen = with_threshold(probed, settings, workers.during(0.03, 0.03))
    census = Census.of(reader, recipe.scaling, runner.during(0.03, 0.08))
    has_gaps, is_counted = census.valid_pixels < layout.lattice.pixels, bool(chosen.n_segments)
    converter = Converter(reader, recipe, has_gaps, keeps_specks=not is_counted)
    still, sound = workers.during(0.08, 0.08), census.valid_pixels - census.fill_pixels
    facts = Facts.of(probed, settings, still)._replace(layout=layout, pixels=sound)
    plan = Plan(converter, plan_growth(facts, chosen, still), store)
    del probed, facts
    if reader.mask is not None and census.valid_pixels:
        places = list(plan.blocks)
        blank = runner.during(0.08, 0.08).map(partial(is_blank, plan), places)
        plan = replace(plan, blank=frozenset(compress(places, blank)))
    coarsening = plan.growth.coarsening
    measured: dict[str, object] = {
        "sigma": recipe.sigma,
        "coarsen": len(coarsening.factors),
        "value_range": recipe.scaling.ranges.tolist(),
    }
    if METHODS[settings.method].scale == "threshold":
        measured["threshold"] = chosen.threshold
    store.agree(as_json(checksum=census.checksum, tiling=repr(plan.tiling), **measured), overwrite)

    blocks, halos = plan.blocks, np.multiply(plan.tiling.halos, coarsening.cell).tolist()
    pixels = task_pixels(blocks.sides, halos, blocks.shape)
    runner = replace(runner, task_bytes=pixels * _bytes_per_pixel(reader))
    check_fits(runner.task_bytes, "Growing one block", "Ask for smaller segments.")
    _grow(plan, runner.during(0.08, 0.5))
    for stage, task, share in (
        ("pieces", survey_block, (0.5, 0.8)),
        ("contacts", find_contacts, (0.8, 0.81)),
        ("parts", repair_block, (0.81, 0.87)),
    ):
        run_stage(store, stage, partial(task, plan), blocks, runner.during(*share), plan.blank)
    count = number_segments(plan, workers.during(0.87, 0.88))
    tile = shape_of(next(layout.indices(coarsening.pixels_of(plan.tiling.tiles.box((0,) * 4)))))
    finest = new_level(store, "0", layout.shape, tile, count)
    painting = partial(paint_block, plan, finest)
    run_stage(store, "level-0", painting, blocks, runner.during(0.88, 0.96), plan.blank)
    return output.finish(
        finest, runner.during(0.96, 1), n_segments=count, origin=origin, **measured
    )


def store_labels(
    compute: Callable[[Workers], np.ndarray],
    image: Input,
    out: Out,
    settings: Settings,
    workers: Workers,
) -> list[zarr.Array]:
    """For labels that can only be made in memory."""
    output = Output(out, image, settings)
    output.store.claim({"in_memory": True}, overwrite=False)
    labels = compute(workers.during(0, 0.9))
    count = int(labels.max())
    finest = new_level(output.store, "0", labels.shape, usual_chunks(output.layout), count)
    finest[...] = labels
    return output.finish(finest, Runner(workers.during(0.9, 1)), n_segments=count)


def threshold_of(image: Input, settings: Settings, workers: Workers) -> float:
    """The automatic T of a lazy image, read on this machine."""
    reader = Reader.of(image, settings).direct
    _, probed = measure_lazily(reader, settings, replace(_runner(reader, workers), client=None))
    return automatic_threshold(probed, settings, workers.during(1, 1))


def _bytes_per_pixel(reader: Reader) -> int:
    stored = math.prod(reader.image.shape) // reader.lattice.pixels * reader.image.dtype.itemsize
    return int(stored) + working_bytes(len(reader.arrangement.channels))


def _runner(reader: Reader, workers: Workers) -> Runner:
    grid = scan_grid(reader.lattice.shape)
    pixels = math.prod(shape_of(grid.box((0, 0, 0, 0))))
    return Runner(workers, current_client(), pixels * _bytes_per_pixel(reader))


def begin(
    store: Store, reader: Reader, job: dict[str, Any], overwrite: bool, workers: Workers
) -> tuple[Reader, Runner]:
    """Take the store for a job. Gives the image as blocks can read it, and what runs them."""
    runner = _runner(reader, workers)
    if runner.client is not None and store.is_in_memory:
        raise ValueError("out is in this process's memory, where no worker can write: give a path.")
    store.claim(as_json(**job, image=repr(reader.arrangement)), overwrite)
    return _staged(reader, store, runner.during(0, 0.02)), runner


def _staged(reader: Reader, store: Store, runner: Runner) -> Reader:
    index = next(reader.arrangement.layout.indices(scan_grid(reader.lattice.shape).box((0,) * 4)))
    spans = zip(with_axis(index, reader.arrangement.channel_axis), reader.image.shape, strict=True)
    block = tuple(len(range(length)[part]) for part, length in spans)
    image, mask = readable(reader.image, block, "image", store, runner.during(0, 0.8)), reader.mask
    if mask is not None:
        mask = readable(mask, shape_of(index), "mask", store, runner.during(0.8, 1))
    return replace(reader, image=image, mask=mask)


def _grow(plan: Plan, runner: Runner) -> None:
    blocks, done = [b for b in plan.blocks if b not in plan.blank], plan.store.saved("grown")
    waiting = [block for block in blocks if str(plan.number(block)) not in done]
    finished = len(blocks) - len(waiting)
    for turn in sorted(set(map(colour, waiting))):
        now = [block for block in waiting if colour(block) == turn]
        share = runner.during(finished / len(blocks), (finished + len(now)) / len(blocks))
        share, threads = share.shared_out(len(now))
        share.map(partial(grow_block, plan, threads), now)
        finished += len(now)


def as_json(**entries: object) -> dict[str, Any]:
    """As it will be read back."""
    return dict(json.loads(json.dumps({"version": version("napari-adaptels"), **entries})))


class Output:
    """The store and its metadata, which is made first so that it cannot fail at the end."""

    def __init__(self, out: Out, image: Input, settings: Settings) -> None:
        self.store = Store.at(out)
        import zarr

        self.layout, self._settings = Arrangement.of(image, settings).layout, settings
        self._factors = level_factors(self.layout, image.spacing, len(image.placement.space))
        draft = zarr.group(zarr_format=2)
        if "Q" not in image.placement.axes:  # OME-Zarr has no place for more: that is plain zarr.
            levels = {str(number): level for number, level in enumerate(self._factors)}
            write_label_metadata(draft, image.placement, levels)
        self._attributes = dict(draft.attrs)

    def finish(self, finest: zarr.Array, runner: Runner, **results: object) -> list[zarr.Array]:
        levels = add_levels(self.store, finest, self.layout, self._factors, runner)
        runner.workers.report(1)
        made = as_json(settings=asdict(self._settings), **results)
        self.store.finish(levels, {**self._attributes, MARK: made})
        return levels
