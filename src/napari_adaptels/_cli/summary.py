"""Merges the results of `adaptels apply` into the summaries, which have a row per image."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..io.paths import check_ending
from ..io.table import ENDINGS, as_text
from .batch import Outcome
from .batch_plan import Task, check_spares
from .journal import Journal, digest, get_relative_path, resolve_relative_path
from .messages import describe, say
from .requests import Request
from .summary_file import SummaryFile, SummaryRecord

_INTERRUPTED = "The run was interrupted before this image was finished."


@dataclass
class SummaryUpdater:
    """Adds a run's rows to the requested summary, and refreshes those of replaced labels in others.

    Rows of images that are not part of the run are always kept.
    """

    requested_path: Path | None
    tasks: Sequence[Task]
    request: Request
    model_path: Path
    journal: Journal
    overwrite: bool
    _outcomes: dict[Task, Outcome] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._initial_times = {task: _get_label_time(task) for task in self.tasks}
        self._model_name = f"{self.model_path.name} ({self.request.taught[:8]})"
        self._other_paths = [
            path
            for path in self.journal.get_summary_paths()
            if path.is_file()
            and not (self.requested_path and self.requested_path.resolve() == path.resolve())
        ]

    @property
    def needs_rows(self) -> bool:
        return bool(self.requested_path or self._other_paths)

    def check_path(self, protected: Sequence[Path]) -> None:
        """Raise before any work is done if the requested summary may not be written."""
        if self.requested_path is not None:
            check_ending(self.requested_path, ENDINGS, "the summary")
            check_spares(self.requested_path, self.tasks, protected)
            if self.requested_path.exists():
                file = SummaryFile(self.requested_path)
                with file.hold_lock():
                    self._read_requested_records(file)

    def add_outcome(self, outcome: Outcome) -> None:
        self._outcomes[outcome.task] = outcome

    def write_summaries(self) -> None:
        """Write the outcomes so far. A task without one counts as interrupted."""
        if self.requested_path is not None:
            self.requested_path.parent.mkdir(parents=True, exist_ok=True)
            file = SummaryFile(self.requested_path)
            with file.hold_lock():
                records, is_unchanged = self._read_requested_records(file)
                if merged := self._merge_records(records, file.path.parent, adds_images=True):
                    file.write_records(merged, is_unchanged)
            self.journal.record_summary(self.requested_path)
        for path in self._other_paths:
            self._refresh_summary(SummaryFile(path))

    def _read_requested_records(self, file: SummaryFile) -> tuple[list[SummaryRecord], bool]:
        records, is_unchanged = file.read_records()
        if is_unchanged or not file.path.exists():
            return records, is_unchanged
        if self.journal.origin_of(file.path) == "summary":  # As release 0.2 recorded it.
            return file.import_records(), True
        if not self.overwrite:
            reason = "was edited since it was written" if records else "exists"
            raise FileExistsError(
                f"{file.path} {reason}. Choose another name, or add --overwrite to replace it."
            )
        return records, False

    def _refresh_summary(self, file: SummaryFile) -> None:
        with file.hold_lock():
            records, is_unchanged = file.read_records()
            merged = self._merge_records(records, file.path.parent, adds_images=False)
            if repr(merged) == repr(records):  # NaN does not equal itself.
                return
            if is_unchanged:
                file.write_records(merged, is_unchanged)
                say(f"Updated the rows of the replaced labels in {file.path.name}.")
            else:
                warnings.warn(
                    f"{file.path.name} has rows of the replaced labels. It is kept, because it "
                    "was edited.",
                    stacklevel=2,
                )

    def _merge_records(
        self, records: Sequence[SummaryRecord], directory: Path, *, adds_images: bool
    ) -> list[SummaryRecord]:
        """Return `records` with the results of the tasks, each at the index of its predecessor."""
        groups = defaultdict[tuple[str, str], list[SummaryRecord]](list)
        for record in records:
            is_obsolete_error = (
                adds_images
                and record.is_error
                and not resolve_relative_path(record.source, directory).exists()
            )
            if not is_obsolete_error:
                groups[record.source, record.scene].append(record)
        for task in self.tasks:
            new = self._build_record(task, directory)
            key = (new.source, new.scene)
            # Release 0.2 identified an image only by its name, or its path as it was typed.
            for name in (task.source.name, str(task.source)):
                imported = groups.get(imported_key := (as_text(name), as_text(task.title)))
                if imported and not imported[0].options_digest and not new.is_error:
                    del groups[imported_key]
            previous = groups[key]
            same_labels = [old for old in previous if old.labels == new.labels]
            if not (adds_images or same_labels):
                continue
            superseded = [
                old
                for old in previous
                if old.labels == new.labels
                or old.is_error
                or (old.options_digest == new.options_digest and not new.is_error)
            ]
            has_valid_rows = self._initial_times[task] == _get_label_time(task) and any(
                not old.is_error for old in same_labels
            )
            if not (new.is_error and has_valid_rows):
                groups[key] = [old for old in previous if old not in superseded] + [new]
        return [record for group in groups.values() for record in group]

    def _build_record(self, task: Task, directory: Path) -> SummaryRecord:
        outcome = self._outcomes.get(task)
        if outcome is None:
            rows = [{"error": _INTERRUPTED}]
        elif outcome.error is not None:
            rows = [{"error": as_text(describe(outcome.error))}]
        else:
            rows = outcome.summary_rows
        labels = task.outputs.get("labels")
        return SummaryRecord(
            get_relative_path(task.source, directory),
            task.title,
            rows,
            get_relative_path(labels, directory) if labels else "",
            self._model_name,
            digest(self.request.identity),
        )


def _get_label_time(task: Task) -> int | None:
    """Return the modification time of the task's labels in nanoseconds; None if there are none."""
    labels = task.outputs.get("labels")
    return labels.stat().st_mtime_ns if labels and labels.exists() else None
