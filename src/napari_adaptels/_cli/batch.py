"""Labelling files, side by side or in turn."""

import logging
import math
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from shutil import rmtree

from .. import io
from .._blockwise.store import how_made
from .._image.input import Input
from .._util.atomic import put_in_place
from .._util.lazy import Array
from .._util.memory import TooLarge, check_fits
from .._util.workers import Workers
from ..io import labels
from ..io.arrays import load
from ..io.formats import VIDEO, ZARR
from ..io.image import LARGE_PLANE
from ..io.paths import atomic, blaming, check_replaceable, ending, is_zarr
from ..io.polygons import save_polygons
from ..io.sources import linked_files
from ..io.table import LabelTable
from .batch_plan import Task
from .journal import Journal, digest, file_state
from .messages import current_source
from .requests import Request
from .stale_outputs import StaleOutputs
from .summary_rows import Row, measure_summary_rows, open_written_labels

_SMALL_BYTES = 2**22  # Smaller files run side by side; larger ones take all the cores in turn.
_STREAMED_PIXELS = 2**24  # Up to one block, streaming would save nothing.
_DRAWING_BYTES = 16  # Per pixel, for an overlay.


@dataclass(frozen=True)
class Outcome:
    task: Task
    error: Exception | None = None
    count: int | None = None  # Of segments; None if there was nothing to do.
    summary_rows: list[Row] = field(default_factory=list)


class Stopped(Exception):
    """Ends the work on a file after Ctrl+C."""


@dataclass
class Batch:
    request: Request
    overwrite: bool
    journal: Journal
    cores: int
    progress: Callable[[float], object]  # Gets each step forward, in files, from any thread.
    on_cluster: bool = False
    is_resumable: bool = True  # If not, no existing output counts as done.
    needs_summary_rows: bool = False
    protected: Sequence[Path] = ()  # Inputs that all tasks share.
    _stopped: bool = False

    def run(self, tasks: Sequence[Task]) -> Generator[Outcome]:
        """Outcomes as they come. One file's failure leaves the others running."""
        is_small = [len(tasks) > 1 and _is_small(task.source) for task in tasks]
        small = [task for task, fits in zip(tasks, is_small, strict=True) if fits]
        # Threads do, as decoding and the kernels release the GIL, and need no second start-up.
        pool = ThreadPoolExecutor(self.cores, "adaptels-file")
        try:
            threads = max(self.cores // max(len(small), 1), 1)
            for future in as_completed([pool.submit(self._attempt, t, threads) for t in small]):
                yield future.result()
            for task, fits in zip(tasks, is_small, strict=True):
                if not fits:
                    yield self._attempt(task, self.cores)
        finally:
            self._stopped = True
            pool.shutdown(cancel_futures=True)

    def _attempt(self, task: Task, threads: int) -> Outcome:
        done = 0.0

        def report(fraction: float) -> None:
            nonlocal done
            if self._stopped:
                raise Stopped
            if fraction >= done + 0.02:
                self.progress(fraction - done)
                done = fraction

        current_source.set(task.source)
        try:
            outcome = self._process(task, Workers(threads, report))
        except Exception as error:
            logging.getLogger(__name__).debug("%s failed.", task.source, exc_info=True)
            outcome = Outcome(task, error.with_traceback(None))  # Frames hold pixels.
            error.__cause__ = error.__context__ = None
        self.progress(1 - done)
        return outcome

    def _process(self, task: Task, workers: Workers) -> Outcome:
        if task.refusal:
            raise ValueError(task.refusal)
        if not task.source.exists():
            raise FileNotFoundError("There is no such file or folder.")
        request = self.request
        outlines = request.outlines_for(task.source, task.title)
        inputs = [task.source, *linked_files(task.source), *filter(None, [outlines])]
        origin = digest(
            (request.identity, task.source.resolve(), task.scene, *map(file_state, inputs))
        )
        wanted = self._missing(task, origin)
        if not wanted:
            return Outcome(task, summary_rows=self._measure_finished_task(task, outlines))
        stale = StaleOutputs()
        if "labels" in wanted:
            stale = StaleOutputs.from_task(task, self.journal, origin, [*inputs, *self.protected])
        if stale.unrequested and not self.overwrite:
            raise FileExistsError(
                f"{stale.unrequested[0]} describes earlier labels of the same name. "
                "To delete it, add --overwrite."
            )
        record_output = partial(self._record_output, task, origin, stale)
        labels.require_writer(task.outputs["labels"])
        for path in filter(Path.exists, wanted.values()):
            check_replaceable(path, *inputs[1:])  # Before the work, not after it.
        to_zarr = bool(ending(task.outputs["labels"], ZARR))
        source = task.source.absolute() if self.on_cluster else task.source
        image = request.read(source, task.scene, lazy=to_zarr)
        given, store = request.input_of(image, task.scene, outlines), None
        # The share of the time that is left for the other results.
        labelled = 0.5 if wanted.keys() & {"polygons", "table"} else 0.9
        result: Array
        if self._streams(task, given, to_zarr):
            store = self._stream(
                task, given, wanted, origin, record_output, workers.during(0, labelled)
            )
            result, count = _stored_labels(store), how_made(store)["n_segments"]
        else:
            _check_fits_in_memory(given, request)
            with blaming(task.source):
                pixels = image.loaded()
            # A model may have selected or reordered the channels, which `pixels` has not.
            data = pixels.data if given.data is image.data else load(given.data)
            result = request.label(replace(given, data=data), workers.during(0.05, labelled))
            image, count = pixels, int(result.max())
        self._write(wanted, result, image, record_output, workers.during(labelled, 1))
        rows = []
        if self.needs_summary_rows:
            rows = measure_summary_rows(result, image, given.mask, request.class_names)
        if store is not None and not to_zarr:
            rmtree(store)
        return Outcome(task, count=count, summary_rows=rows)

    def _measure_finished_task(self, task: Task, outlines: Path | None) -> list[Row]:
        """Return the summary rows for labels that an earlier run wrote, if they are needed."""
        if not self.needs_summary_rows:
            return []
        image = self.request.read(task.source, task.scene, lazy=True)
        mask = self.request.input_of(image, task.scene, outlines).mask
        written = open_written_labels(task.outputs["labels"], image.label_shape)
        return measure_summary_rows(written, image, mask, self.request.class_names)

    def _get_output_origin(self, kind: str, label_origin: str) -> str:
        """Return the digest of everything that an output of this `kind` depends on."""
        stains = self.request.stains
        options = {"polygons": (self.request.tolerance, stains), "table": (stains,)}
        return digest((label_origin, options[kind])) if kind in options else label_origin

    def _record_output(
        self, task: Task, label_origin: str, stale: StaleOutputs, kind: str, temporary_path: Path
    ) -> None:
        """Prepare the rename of a complete output to its final path."""
        path = task.outputs[kind]
        origin = self._get_output_origin(kind, label_origin)
        if kind == "labels":
            if self.is_resumable:
                self.journal.record_output(path, temporary_path, origin)
            stale.delete_files()
        else:
            label_name = task.outputs["labels"].name
            self.journal.record_output(
                path, temporary_path, origin, labels=label_name, label_origin=label_origin
            )

    def _write(
        self,
        wanted: dict[str, Path],
        result: Array,
        image: io.Image,
        record_output: Callable[[str, Path], None],
        workers: Workers,
    ) -> None:
        request = self.request
        table = LabelTable.of(
            result, image, request.classes, stains=request.stains, workers=workers
        )
        writers: dict[str, Callable[[Path], None]] = {
            "labels": partial(io.write_labels, labels=result, like=image),
            "polygons": partial(save_polygons, table=table, tolerance=request.tolerance),
            "table": table.save,
            "overlay": partial(io.write_overlay, labels=result, like=image),
        }
        for kind, path in wanted.items():
            workers.report(0)
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic(path) as draft:
                writers[kind](draft)
                record_output(kind, draft)

    def _streams(self, task: Task, given: Input, to_zarr: bool) -> bool:
        if self.on_cluster and not to_zarr:
            raise ValueError("A cluster writes its labels as .zarr: change -o or --format.")
        if self.request.why_in_memory:
            return False
        if to_zarr:
            is_large = math.prod(given.shape) > _STREAMED_PIXELS
            return self.on_cluster or is_large or is_zarr(task.source)
        # Up to here, memory is quicker and takes under 2 GB.
        is_slide = math.prod(given.shape) == math.prod(given.shape[-2:]) > 2 * LARGE_PLANE
        in_parts = ending(task.outputs["labels"], labels.WRITTEN_IN_PARTS)
        return bool(is_slide and in_parts and find_spec("zarr"))

    def _stream(
        self,
        task: Task,
        image: Input,
        wanted: dict[str, Path],
        origin: str,
        record_output: Callable[[str, Path], None],
        workers: Workers,
    ) -> Path:
        """Returns the store. If that is the labels' own, they are taken off `wanted`."""
        if "overlay" in wanted:
            pixels = math.prod(image.shape)
            needed = pixels * (_DRAWING_BYTES + image.channels * image.data.dtype.itemsize)
            check_fits(needed, "--overlay", "Leave it out: the other results stream.")
        path = task.outputs["labels"]
        is_store = bool(ending(path, ZARR))
        if is_store and not wanted.pop("labels", None):
            return path
        path.parent.mkdir(parents=True, exist_ok=True)
        # Under a name that stays the same, so that the same command resumes.
        unfinished = path.with_name(f"{path.name}.unfinished")
        if how_made(unfinished).get("origin") != origin:  # Or the labels are there.
            self.request.stream(image, unfinished, workers, overwrite=self.overwrite, origin=origin)
        if not is_store:
            return unfinished
        record_output("labels", unfinished)
        put_in_place(unfinished, path)
        return path

    def _missing(self, task: Task, origin: str) -> dict[str, Path]:
        wanted = {}
        for kind, path in task.outputs.items():
            found = self.is_resumable and self.journal.origin_of(path)
            if found == self._get_output_origin(kind, origin):
                continue
            if path.exists() and not self.overwrite:
                why = ", made with other settings or from another input" if found else ""
                raise FileExistsError(f"{path} exists{why}. To replace it, add --overwrite.")
            wanted[kind] = path
        return wanted


def _is_small(path: Path) -> bool:
    with suppress(OSError):
        packed = path.is_dir() or ending(path, (*VIDEO, ".gz"))
        return not packed and path.stat().st_size < _SMALL_BYTES
    return True


def _stored_labels(store: Path) -> Array:
    import zarr

    return zarr.open_array(store / "0", mode="r")


def _check_fits_in_memory(image: Input, request: Request) -> None:
    """Before the pixels are loaded, and in the command's words."""
    try:
        request.check_fits_in_memory(image)
    except TooLarge as error:
        cure = "With -o labels.zarr, or --format zarr, it streams."
        if reason := request.why_in_memory:
            cure = f"{reason} That takes -o labels.zarr."
        raise TooLarge(error.problem, cure) from None
