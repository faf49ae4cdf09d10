"""Automatic saves. Each is a file that no other window writes."""

import os
import uuid
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

import psutil
from platformdirs import user_data_path

from .._util.atomic import sync
from .identity import Description
from .saver import Saver
from .work import Work, compute_checksum, write_work

_open: WeakValueDictionary[Path, Autosaver] = WeakValueDictionary()


def get_autosave_root() -> Path:
    """Return the directory that holds the automatic saves of all images."""
    return Path(
        os.environ.get("ADAPTELS_AUTOSAVE") or user_data_path("napari-adaptels") / "autosave"
    )


def autosave_folders(image: Description) -> list[Path]:
    """The one that is written, and then that of version 1 of the formats."""
    return [get_autosave_root() / image[key] for key in ("fingerprint", "middle") if key in image]


def make_autosave_folder(folder: Path) -> None:
    if not folder.is_dir():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        sync(folder.parent)


def autosaves(image: Description) -> list[Path]:
    """The automatic saves for an image, as :func:`describe_image` describes it. Newest first."""
    times = {}
    for folder in autosave_folders(image):
        for path in folder.glob("*.tif"):
            with suppress(FileNotFoundError):  # Another window has just dropped it.
                times[path] = path.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)


def is_open_here(path: Path) -> bool:
    return path in _open


def may_be_open(path: Path) -> bool:
    """Whether a window may still write an automatic save. Its name begins with its process."""
    process, dash, _ = path.name.partition("-")
    if not (dash and process.isdigit()) or int(process) == os.getpid():
        return is_open_here(path)
    return psutil.pid_exists(int(process))


class Autosaver(Saver):
    """Keeps one annotation saved at `path`. Call :meth:`update` whenever it may have changed."""

    def __init__(self, image: Description, delay: float = 1.0) -> None:
        super().__init__(delay)
        self.path = autosave_folders(image)[0] / f"{os.getpid()}-{uuid.uuid4().hex}.tif"
        self._saved: int | None = None  # The checksum of what is on disk.
        self._stored_checksum: int | None = None  # Of content that another file holds.
        _open[self.path] = self

    @property
    def is_missing(self) -> bool:
        """Whether something has deleted what it saved."""
        return self._saved is not None and not self.path.exists()

    def mark_as_stored(self, work: Work) -> None:
        """Save nothing until the labels, classes or marks differ from `work`, which a file holds.

        A new copy of that file would supersede an earlier automatic save with deleted objects.
        """
        self._stored_checksum = _compute_label_checksum(work)

    def close(self) -> None:
        """Drop what is still waiting. From now on the file counts as earlier work."""
        with self._writing, self._state:
            self._cancel()
            self._work = None
        _open.pop(self.path, None)

    def _save(self, work: Work) -> None:
        # An empty annotation is nothing to offer back, unless it takes the place of a full one.
        if not self.path.exists() and (work.is_empty or self._is_stored(work)):
            self._saved = None
            return
        checksum = compute_checksum(work)
        if checksum == self._saved and self.path.exists():
            return
        self._saved = None
        make_autosave_folder(self.path.parent)
        write_work(self.path, work)
        # After a stroke during the save, the file may match neither checksum.
        if compute_checksum(work) == checksum:
            self._saved = checksum

    def _is_stored(self, work: Work) -> bool:
        expected = self._stored_checksum
        return expected is not None and _compute_label_checksum(work) == expected


def _compute_label_checksum(work: Work) -> int:
    """Return a checksum of the labels, their kind, and the classes, review marks and strokes."""
    return compute_checksum(
        Work(
            work.labels,
            work.classes,
            kind=work.kind,
            checked=work.checked,
            background=work.background,
        )
    )
