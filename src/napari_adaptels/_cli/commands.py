"""What each command does. Each returns the exit status."""

from __future__ import annotations

import threading
from argparse import Namespace
from collections import Counter
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import io
from .._settings import Settings
from .._util.checks import check_number
from .._util.extras import require
from .._util.workers import Workers
from .arguments import ALL_SCENES, SETTINGS, TISSUE, option_for
from .messages import describe, say

if TYPE_CHECKING:
    from .requests import Request


def gui(arguments: Namespace) -> int:
    from .._napari.files.launch import launch

    launch(arguments.file, arguments.scene)
    return 0


def evaluate(arguments: Namespace) -> int:
    from .evaluating import evaluate_files

    return evaluate_files(arguments.labels, arguments.truths, arguments.stack)


def segment(arguments: Namespace) -> int:
    from .requests import Request

    request = Request(_settings(arguments), **_about_images(arguments))
    return _run_batch(arguments, request, arguments.settings, "segment")


def learn(arguments: Namespace) -> int:
    from .learning import learn_files
    from .requests import Request

    return learn_files(arguments, Request(**_about_images(arguments)))


def apply(arguments: Namespace) -> int:
    from ..annotate import load_model
    from .requests import ModelRequest

    model = load_model(arguments.model, least_score=arguments.least_score)
    request = ModelRequest(model=model, **_about_images(arguments))
    noun = "object" if model.kind == "instances" else ""
    return _run_batch(arguments, request, arguments.model, noun)


def _about_images(arguments: Namespace) -> dict[str, Any]:
    from ..io.reading import Reading

    given, stains = vars(arguments), getattr(arguments, "stains", False)
    if arguments.within_class and arguments.within in (None, TISSUE):
        raise ValueError("--within-class needs --within, with a file of outlines.")
    if stains and not (arguments.table or arguments.polygons):
        raise ValueError("--stains has no effect without --table or --polygons.")
    return {name: given[name] for name in ("mask", "within", "within_class")} | {
        "reading": Reading(**{field.name: given[field.name] for field in fields(Reading)}),
        "stains": stains,
        "time_weight": check_number("--time-weight", arguments.time_weight),
        "tolerance": check_number("--tolerance", getattr(arguments, "tolerance", 0), zero=True),
    }


def _run_batch(arguments: Namespace, request: Request, recipe: Path | None, noun: str) -> int:
    """`recipe` is the file of the settings or the model, and `noun` what a label stands for."""
    from tqdm import tqdm

    from ..io.sources import is_folder_of_images
    from .batch import Batch
    from .batch_plan import plan_many, plan_one
    from .journal import Journal
    from .summary import SummaryUpdater

    cores = Workers.checked(arguments.workers).threads
    _ = request.mask_pixels  # A bad mask is one error, not one per file.
    inputs, output = arguments.inputs, Path(arguments.output)
    others = {k: p for k in ("polygons", "table", "overlay") if (p := getattr(arguments, k))}
    outlines = arguments.within if arguments.within and arguments.within.is_file() else None
    protected = [path for path in (recipe, arguments.mask, outlines) if path]
    is_batch = (
        len(inputs) > 1
        or (is_folder_of_images(inputs[0]) and not arguments.stack)
        or _names_folder(arguments.output)
        or arguments.scene == ALL_SCENES
    )
    if is_batch:
        tasks = plan_many(
            inputs, output, others, arguments.format, arguments.stack, arguments.scene, protected
        )
        output.mkdir(parents=True, exist_ok=True)
    elif arguments.format:
        raise ValueError("--format is for a folder of results. For one file, -o's ending decides.")
    else:
        outputs = {"labels": output, **others}
        tasks = plan_one(inputs[0], arguments.scene, outputs, protected)

    journal = Journal(output if is_batch else output.parent)
    summaries = None
    if arguments.command == "apply":
        summaries = SummaryUpdater(
            arguments.summary, tasks, request, arguments.model, journal, arguments.overwrite
        )
        summaries.check_path(protected)
    tally = Counter[str]()
    lock = threading.Lock()
    layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with (
        _cluster(arguments.scheduler, request) as client,
        tqdm(total=len(tasks), bar_format=layout, leave=False, disable=None) as bar,
    ):

        def advance(step: float) -> None:
            with lock:
                bar.update(min(step, len(tasks) - bar.n))

        batch = Batch(
            request,
            arguments.overwrite,
            journal,
            cores,
            advance,
            on_cluster=client is not None,
            is_resumable=is_batch,
            needs_summary_rows=summaries is not None and summaries.needs_rows,
            protected=[*protected, *inputs],
        )
        with ExitStack() as stack:
            if summaries is not None:  # Also after Ctrl+C, once the threads have ended.
                stack.callback(summaries.write_summaries)
            for outcome in stack.enter_context(closing(batch.run(tasks))):
                if outcome.error is not None:
                    say(
                        f"error: {describe(outcome.error, outcome.task.source, outcome.task.title)}"
                    )
                    tally["failed"] += 1
                else:
                    tally["already done" if outcome.count is None else "segmented"] += 1
                if summaries is not None:
                    summaries.add_outcome(outcome)
    if is_batch:
        say(", ".join(f"{number} {what}" for what, number in tally.most_common()) + ".")
    elif not tally["failed"]:
        counted = f"{outcome.count:,} {noun}{'s' * (outcome.count != 1)}"
        say(f"{output}: {counted if noun else 'done'}.")
    return int(tally["failed"] > 0)


def _cluster(address: str | None, request: Request) -> AbstractContextManager[object]:
    if address is None:
        return nullcontext()
    if reason := request.why_in_memory:
        raise ValueError(f"--scheduler cannot be used here. {reason}")
    if not address:  # As from an unset variable. dask would start a cluster of its own.
        raise ValueError("--scheduler needs an address, such as tcp://node:8786.")
    return require("distributed", "cluster").Client(address)


def _names_folder(output: str) -> bool:
    if Path(output).suffix.lower() == ".zarr":
        return False
    return output.endswith(("/", "\\")) or Path(output).is_dir()


def _settings(arguments: Namespace) -> Settings:
    from .._methods.table import METHODS

    saved = io.read_settings(arguments.settings) if arguments.settings else Settings()
    given = {name: value for name in SETTINGS if (value := getattr(arguments, name)) is not None}
    if len(bounds := given.get("value_range", ())) % 2:
        raise ValueError("--value-range takes pairs of numbers: low high.")
    if bounds:
        given["value_range"] = list(zip(bounds[::2], bounds[1::2], strict=True))
    method = given.get("method", saved.method)
    of_others = {name for m in METHODS.values() for name in m.settings} - {
        *METHODS[method].settings
    }
    if unused := sorted(of_others & given.keys()):
        raise ValueError(f"{option_for(unused[0])} has no effect with --method {method}.")
    scales = ("threshold", "n_segments", "segment_size")
    if len(chosen := [option_for(name) for name in scales if name in given]) > 1:
        raise ValueError(f"Give {' or '.join(chosen)}, not both.")
    if chosen:  # One scale replaces the other.
        given = dict.fromkeys(scales) | given
    return replace(saved, **given)
