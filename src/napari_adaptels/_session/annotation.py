"""One annotation, and all that keeps it on disk."""

from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from psygnal import Signal

from .._util.classes import LabelClass
from ..annotate.autosave import Autosaver
from ..annotate.earlier import tidy_autosaves
from ..annotate.saver import Saver
from ..annotate.volume import RegionWriter
from ..annotate.work import Work, compute_checksum, get_replaceable_revision, replace_revision

_activation_counter = count(1)


class FileState(NamedTuple):
    """A file as an annotation last read or wrote it."""

    revision: str
    checksum: int  # Of the annotation's content at that time.


class Annotation:
    """It is always autosaved. With a `writer`, it is a region and also goes to a store."""

    changed = Signal()  # The labels, once the array holds the change.
    classes_changed = Signal()

    def __init__(self, work: Work, writer: RegionWriter | None = None) -> None:
        self.work, self.writer = work, writer
        self.autosaver = Autosaver(work.image)
        self.saved_as: Path | None = None
        self.files: dict[Path, FileState] = {}
        self.activation_index = 0  # Higher for an annotation that was opened for editing later.
        self.save_soon()

    @property
    def taken(self) -> int:
        """The highest label that other regions had used when this one was opened."""
        return self.work.image.get("highest", 0)

    @property
    def savers(self) -> list[Saver]:
        return [self.autosaver] if self.writer is None else [self.autosaver, self.writer]

    @property
    def is_on_disk(self) -> bool:
        """In the place where it will be looked for: a region in its store."""
        return not self.savers[-1].is_pending

    def update(self, **changes: Any) -> None:
        """Change fields of the work other than its labels and its image."""
        self.work = replace(self.work, **changes)
        self.save_soon()

    def set_classes(self, kind: str, classes: dict[int, LabelClass]) -> None:
        self.update(kind=kind, classes=classes)
        self.classes_changed.emit()

    def save_soon(self) -> None:
        for saver in self.savers:
            saver.update(self.work)

    def flush(self) -> bool:
        """Whether it is on disk now. If not, that is tried again."""
        self.save_soon()
        for saver in self.savers:
            saver.flush()
        return self.is_on_disk

    @property
    def has_unsaved_edits(self) -> bool:
        """Whether it holds work that none of its files has. The automatic save does not count."""
        saved_checksums = {state.checksum for state in self.files.values()}
        return not self.work.is_empty and self.compute_content_checksum() not in saved_checksums

    def activate(self) -> None:
        """Record that this annotation is now the one that is edited."""
        self.activation_index = next(_activation_counter)

    def compute_content_checksum(self) -> int:
        """Return a checksum that changes only with an edit that is worth saving."""
        return compute_checksum(replace(self.work, name="", label_set="", settings={}, image={}))

    def record_file(self, path: Path, revision: str) -> None:
        """Record that `revision` of `path` corresponds to the annotation as it is now."""
        self.files[path] = FileState(revision, self.compute_content_checksum())
        self.saved_as = path

    def save_as(self, path: Path) -> None:
        """Write to `path`. A file that was read before is replaced only if it is unchanged."""
        self.flush()  # So that the file is the later of the two.
        path = path.absolute()
        revision = get_replaceable_revision(path)
        if path in self.files:
            revision = self.files[path].revision
        self.record_file(path, replace_revision(path, self.work, revision))

    def close(self) -> None:
        """Once it is on disk. Its automatic save goes if a store or a saved file holds it all."""
        self.autosaver.close()
        with suppress(OSError):
            if self.writer is not None:
                self.autosaver.path.unlink(missing_ok=True)
            elif self.saved_as is not None:
                tidy_autosaves(self.work.image, self.saved_as)
