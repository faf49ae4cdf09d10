"""A prediction from a lazy image into a store. Run again, it skips what is saved."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Protocol

from ..._blockwise.job import Output, as_json, begin
from ..._blockwise.pyramid import new_level, run_stage, usual_chunks, write_box
from ..._blockwise.runner import Runner
from ..._blockwise.store import Out, Store
from ..._blockwise.volume import Census
from ..._grid.boxes import shape_of
from ..._grid.tiles import Grid, Place
from ..._image.input import Input
from ..._image.layout import Layout
from ..._image.reader import Reader
from ..._settings import Settings
from ..._util.workers import Workers
from .scan import Scan
from .stages import Painter, Stages

if TYPE_CHECKING:
    import zarr


class Streamable(Protocol):
    """A `Model`."""

    @property
    def digest(self) -> str: ...
    def checked_settings(self, image: Input) -> Settings: ...
    def scan_reader(self, image: Input, reader: Reader | None, workers: Workers) -> Scan: ...
    def painter(self, scan: Scan, stages: Stages) -> Painter: ...


@dataclass(frozen=True, kw_only=True)
class _StoredStages(Stages):
    shelf: Store
    runner: Runner

    def run(self, name: str, task: Callable[[Place], None], grid: Grid, *share: float) -> None:
        runner = replace(self.runner, workers=self.workers.during(*share))
        run_stage(self.shelf, name, task, grid, runner)

    def run_sharing(
        self, name: str, task: Callable[[Workers, Place], None], grid: Grid, *share: float
    ) -> None:
        self.run(name, partial(task, Workers(1)), grid, *share)


def predict_to_store(
    model: Streamable,
    image: Input,
    out: Out,
    workers: Workers,
    *,
    overwrite: bool = False,
    origin: str = "",
) -> list[zarr.Array]:
    """As `segment_to_store`."""
    settings = model.checked_settings(image)
    reader, output = Reader.of(image, settings), Output(out, image, settings)
    store, digest = output.store, model.digest
    reader, runner = begin(store, reader, {"taught": digest}, overwrite, workers)
    scan = model.scan_reader(image, reader, workers.during(0.02, 0.02))
    census = Census.of(reader, scan.converter.recipe.scaling, runner.during(0.02, 0.08))
    store.agree(as_json(checksum=census.checksum), overwrite)
    stages = _StoredStages(workers.during(0.08, 0.96), shelf=store, runner=runner)
    painter, layout = model.painter(scan, stages), output.layout
    del scan
    # No two tasks may write one chunk.
    block = shape_of(next(layout.indices(painter.grid.box((0,) * 4))))
    chunks = [
        usual if side == length or side % usual == 0 else side
        for usual, side, length in zip(usual_chunks(layout), block, layout.shape, strict=True)
    ]
    finest = new_level(store, "0", layout.shape, chunks, painter.highest)
    task = partial(_paint, painter, layout, store, finest)
    stages.run_sharing("level-0", task, painter.grid, painter.start, 1)
    return output.finish(
        finest, runner.during(0.96, 1), n_segments=painter.highest, origin=origin, taught=digest
    )


def _paint(
    painter: Painter,
    layout: Layout,
    store: Store,
    labels: zarr.Array,
    workers: Workers,
    place: Place,
) -> None:
    box = painter.grid.box(place)
    write_box(labels, layout, box, painter.paint(box, workers).ravel())
    store.save("level-0", painter.grid.number(place))
