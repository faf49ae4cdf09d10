"""Tables, polygons and overlays that would contradict labels that are about to be replaced."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from .batch_plan import Task, get_default_paths
from .journal import Journal
from .messages import say


@dataclass(frozen=True)
class StaleOutputs:
    """Existing files that do not describe the labels that a task is about to write."""

    requested: tuple[Path, ...] = ()  # The command wrote them, and the task writes them again.
    unrequested: tuple[Path, ...] = ()  # The command wrote them, and the task does not.
    foreign: tuple[Path, ...] = ()  # Edited since, inputs, or not recorded: never deleted.

    @classmethod
    def from_task(
        cls, task: Task, journal: Journal, label_origin: str, inputs: Collection[Path]
    ) -> Self:
        """Classify the files that the journal, or their default name, links to the labels."""
        labels = task.outputs["labels"]
        candidates = journal.get_derived_paths(labels)
        if labels.exists():
            candidates |= {path.parent.resolve() / path.name for path in get_default_paths(labels)}
        output_paths = {path.resolve() for path in task.outputs.values()}
        # Resolving is slow, and a batch may have thousands of inputs.
        input_paths = {
            path.resolve() for path in inputs if any(path.name == c.name for c in candidates)
        }
        requested = []
        unrequested = []
        foreign = []
        for path in sorted(filter(Path.is_file, candidates)):
            entry = journal.get_entry(path)
            if entry.get("label_origin") == label_origin:
                continue
            is_deletable = entry.get("labels") == labels.name and path.resolve() not in input_paths
            if path.resolve() in output_paths:
                requested += [path] if is_deletable else []
            elif is_deletable:
                unrequested.append(path)
            else:
                foreign.append(path)
        return cls(tuple(requested), tuple(unrequested), tuple(foreign))

    def delete_files(self) -> None:
        """Call this just before the new labels are renamed, so that no failure leaves both."""
        for path in (*self.requested, *self.unrequested):
            path.unlink(missing_ok=True)
        for path in self.unrequested:
            say(f"Deleted {path.name}, which described the replaced labels.")
        for path in self.foreign:
            warnings.warn(
                f"{path.name} may describe the replaced labels. It is kept, because it is an "
                "input, was edited, or was not written with them.",
                stacklevel=2,
            )
