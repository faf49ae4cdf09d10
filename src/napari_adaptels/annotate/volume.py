"""The annotation of a volume too large for memory: a sparse OME-Zarr label image."""

import json
import math
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import locket
import numpy as np

from .._grid.boxes import Box, bounding_box, even_sides
from .._util.atomic import replacing, sync
from .._util.extras import require
from .._util.lazy import Array
from .._util.workers import Progress, Workers
from ..io.paths import AnyPath
from ._levels import check_storable, copy_into, steps_of, write_levels
from ._metadata_merge import mark_written, merge_metadata, track_changes
from .autosave import autosave_folders, make_autosave_folder
from .identity import Description, Likeness, likeness
from .saver import Saver
from .work import Work, background_of, classes_of, marks_of

FORMAT = "napari-adaptels volume annotation"
VERSION, _BOOKMARK_VERSION = 2, 1
REGION_PIXELS = 2**24
_KEY, _LOCK, _JOURNAL, _BOOKMARK = "napari-adaptels annotation", "lock", "pending.npz", "store.json"
_CHUNKS = (16, 256, 256)
_COARSEST_SIDE, _COARSEST_PIXELS = 1024, 2**26  # A viewer reads that level whole.


def region_around(centre: Sequence[int], shape: Sequence[int], spacing: Sequence[float]) -> Box:
    """A box of at most 2**24 pixels, about as long as wide. Nearby centres give the same box."""
    sizes, box = even_sides(shape, spacing, REGION_PIXELS), []
    for middle, size, length in zip(centre, sizes, shape, strict=True):
        grid = max(size // 4, 1)
        start = min(max(round((middle - size // 2) / grid) * grid, 0), length - size)
        box.append(slice(start, start + size, 1))
    return tuple(box)


class VolumeAnnotation:
    """A store of labels, edited region by region. It has one writer until it is closed.

    Parameters
    ----------
    path : str or Path
        Made if it does not exist. Anything but an annotation of this image is refused. Naming
        a store vouches for it where its fingerprint cannot: see :meth:`find`.
    shape : tuple of int
        The image's, without channels.
    image : dict
        From :func:`describe_image`.
    declare : callable
        Writes the OME-Zarr metadata of a new store, given the group and `levels`: as
        ``io.ngff.write_label_metadata``, whose `like` gives the calibration.
    copy_of : array of int, optional
        Labels to proofread, such as a zarr or dask array, which is only read. The store must be
        new, and appears once it holds all of them.
    progress : callable, optional
        Takes the fraction of those that has been copied.
    """

    def __init__(
        self,
        path: AnyPath,
        shape: Sequence[int],
        image: Description,
        declare: Callable[..., None],
        copy_of: Array | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.path, self.shape = Path(path).expanduser().resolve(), tuple(map(int, shape))
        self._image, self._writing = dict(image), threading.Lock()
        if not self.path.exists():
            self._create(declare, copy_of, Workers.checked(1, progress))
        elif copy_of is not None:
            raise FileExistsError(f"{self.path.name} exists. A copy needs a new store.")
        self._read_notes()  # Before the lock file is made, so that a refusal leaves no trace.
        self._lock = locket.lock_file(str(self.path / _LOCK), timeout=0)
        try:
            self._lock.acquire()
        except locket.LockError:
            raise ValueError(
                f"{self.path.name} is being annotated in another window. Close it there first."
            ) from None
        try:
            self._notes = self._read_notes()
            zarr = require("zarr", "zarr")
            from .._util.durable import DurableStore

            self._group = zarr.open_group(DurableStore(self.path), mode="r+", zarr_format=2)
            self._levels = [self._group[str(n)] for n in range(self._notes["levels"])]
            self._finish_pending()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._writing:
            if self._lock is not None:
                self._lock.release()
                self._lock = None

    def is_for(self, path: AnyPath, shape: Sequence[int], image: Description) -> bool:
        """Whether these arguments would open this store."""
        wanted = Path(path).expanduser().resolve(), tuple(shape), image["fingerprint"]
        return wanted == (self.path, self.shape, self._image["fingerprint"])

    @property
    def highest(self) -> int:
        """No label above this was ever written, in any region."""
        return self._notes["highest"]

    def levels(self) -> list[Array]:
        """The whole as dask arrays, finest first, for viewing."""
        import dask.array as da

        return [da.from_zarr(self.path / level.path) for level in self._levels]

    def read(self, box: Box) -> Work:
        """A region's labels, with the classes of the whole."""
        with self._writing:
            self._finish_pending()
            labels = self._levels[0][self._checked(box)]
        return track_changes(_attach_metadata(labels, self._notes))

    def write(self, box: Box, work: Work, where: np.ndarray | None = None) -> None:
        """Store a region's labels where `where` is true, and the metadata. All of it, or none.

        The classes, review marks and background strokes of `work` are added to those of the
        store. Only work that came from :meth:`read` also removes those that it no longer has.
        """
        box, labels = self._checked(box), np.asarray(work.labels)
        shape = tuple(part.stop - part.start for part in box)
        if labels.shape != shape or labels.dtype.kind not in "iu":
            raise ValueError(
                f"labels must be integers of shape {shape}, not {labels.dtype} of {labels.shape}."
            )
        where = np.ones(shape, bool) if where is None else where
        values = labels[where]
        highest = check_storable(values)
        classes_of(work.header())
        with self._writing:
            if self._lock is None:
                raise ValueError(f"{self.path.name} is closed.")
            self._read_notes()  # If it was moved or deleted, zarr would write chunks into the void.
            self._finish_pending()
            merged = merge_metadata(_attach_metadata(labels, self._notes), work)
            header = merged.header()
            notes = self._notes | {key: header[key] for key in ("kind", "classes")}
            notes |= {
                key: header[key] for key in ("checked", "background") if header[key] or key in notes
            }
            notes["highest"] = max(self.highest, highest)
            if values.size or notes != self._notes:  # From now on it is surely this image's.
                notes |= {"version": VERSION, "image": _identifying(self._image)}
            if notes != self._notes:
                self._group.attrs[_KEY] = notes
                self._notes = notes
            mark_written(work)
            if values.size:
                inner = bounding_box(where)
                start = [part.start + tight.start for part, tight in zip(box, inner, strict=True)]
                with replacing(self.path / _JOURNAL) as draft:
                    np.savez(draft, start=start, where=where[inner], values=values)
                self._finish_pending()

    def remember(self) -> None:
        """Let :meth:`find` give this store for its image."""
        folder = autosave_folders(self._image)[0]
        make_autosave_folder(folder)
        with replacing(folder / _BOOKMARK) as draft:
            draft.write_text(json.dumps({"version": _BOOKMARK_VERSION, "path": str(self.path)}))

    @staticmethod
    def find(image: Description) -> Path | None:
        """The store last remembered for an image, if it is still there.

        A store of version 1, or of a huge image without a path, knows only a sample of the
        pixels. It is given only for an image of the same name.
        """
        path, alike = remembered_store(image)
        if path and alike is Likeness.LIKELY and _notes_in(path)["image"]["name"] != image["name"]:
            return None
        return path

    def _checked(self, box: Box) -> Box:
        ranges = [range(n)[part] for part, n in zip(box, self.shape, strict=False)]
        if len(box) != len(self.shape) or any(r.step != 1 or not r for r in ranges):
            raise ValueError(f"box must be one plain slice per axis, within {self.shape}: {box}.")
        return tuple(slice(r.start, r.stop, 1) for r in ranges)

    def _create(
        self, declare: Callable[..., None], copy_of: Array | None, workers: Workers
    ) -> None:
        if not self.path.parent.is_dir():
            raise FileNotFoundError(f"The folder {self.path.parent} does not exist.")
        chunks = (*[1] * len(self.shape), *_CHUNKS)[-len(self.shape) :]
        levels: dict[str, list[int]] = {}
        with replacing(self.path) as draft:
            group = require("zarr", "zarr").open_group(draft, mode="w-", zarr_format=2)
            shape = self.shape
            while len(levels) < 2 or (
                max(shape[-2:]) > 1
                and (max(shape[-2:]) > _COARSEST_SIDE or math.prod(shape) > _COARSEST_PIXELS)
            ):
                name = str(len(levels))
                levels[name] = steps = steps_of(len(levels), len(shape))
                shape = tuple(-(-n // step) for n, step in zip(self.shape, steps, strict=True))
                group.create_array(
                    name,
                    shape=shape,
                    dtype=np.uint32,
                    chunks=tuple(map(min, chunks, shape, strict=True)),
                    fill_value=0,
                    chunk_key_encoding={"name": "v2", "separator": "/"},
                )
            declare(group, levels=levels)
            arrays = [group[name] for name in levels]
            highest = 0 if copy_of is None else copy_into(arrays, copy_of, workers)
            group.attrs[_KEY] = {
                "format": FORMAT,
                "version": VERSION,
                "shape": self.shape,
                "levels": len(levels),
                "image": _identifying(self._image),
                "kind": "instances",
                "classes": [],
                "highest": highest,
            }
            if self.path.exists():
                raise FileExistsError(f"{self.path.name} was made by another window just now.")

    def _read_notes(self) -> dict[str, Any]:
        try:
            notes = _notes_in(self.path)
            if notes["version"] > VERSION:
                fault = (
                    f"has format version {notes['version']}, but this release reads up to version "
                    f"{VERSION}. Update napari-adaptels"
                )
            elif tuple(notes["shape"]) != self.shape:
                fault = f"has shape {tuple(notes['shape'])}, but this image has {self.shape}"
            elif likeness(notes["image"], self._image) is Likeness.NONE:
                fault = f"belongs to another image, {notes['image']['name']!r}"
            else:
                classes_of(notes), marks_of(notes), background_of(notes)
                return notes
        except FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError:
            fault = "is not a volume annotation by napari-adaptels, or is damaged"
        if not self.path.exists():
            raise FileNotFoundError(f"{self.path} is gone.")
        raise ValueError(f"{self.path.name} {fault}. It was left as it is.")

    def _finish_pending(self) -> None:
        """A change spans many files, so it is noted first. Doing it twice does no harm."""
        journal = self.path / _JOURNAL
        if self._lock is None or not journal.exists():
            return
        with np.load(journal) as change:
            start, where, values = change["start"], change["where"], change["values"]
        labels = np.zeros(where.shape, np.uint32)
        labels[where] = values
        write_levels(self._levels, start, labels, where)
        journal.unlink()
        sync(self.path)  # Or it could come back, and undo what was painted since.


class RegionWriter(Saver):
    """Writes a region through in the background. Call :meth:`update` when it may have changed.

    Only pixels that changed are written, so regions may overlap. `work` is the region to edit.
    """

    def __init__(self, volume: VolumeAnnotation, box: Box, delay: float = 0.2) -> None:
        super().__init__(delay)
        self.volume, self.box, self.work = volume, box, volume.read(box)
        self._stored = replace(self.work, labels=self.work.labels.copy())
        self._unsure: np.ndarray | bool = (
            False  # Pixels of a failed write: they may hold the old or the new.
        )

    def _save(self, work: Work) -> None:
        stored = self._stored
        is_same = all(
            getattr(work, n) == getattr(stored, n)
            for n in ("kind", "classes", "checked", "background")
        )
        if is_same and self.error is None and np.array_equal(work.labels, stored.labels):
            return
        work = replace(
            self._stored,  # It tracks the metadata that the store has received.
            labels=np.array(work.labels),
            kind=work.kind,
            classes=dict(work.classes),
            checked=work.checked,
            background=work.background,
        )
        self._unsure = changed = self._unsure | (work.labels != stored.labels)
        self.volume.write(self.box, work, changed)
        self._stored, self._unsure = work, False


def remembered_store(image: Description) -> tuple[Path | None, Likeness]:
    """The store that was last remembered for an image, and how surely it is that image's."""
    for folder in autosave_folders(image):
        with suppress(OSError, ValueError, KeyError, TypeError):
            path = Path(json.loads((folder / _BOOKMARK).read_bytes())["path"])
            if alike := store_likeness(path, image):
                return path, alike
    return None, Likeness.NONE


def store_likeness(path: Path, image: Description) -> Likeness:
    try:
        return likeness(_notes_in(path)["image"], image)
    except OSError, ValueError, KeyError, TypeError:
        return Likeness.NONE


def attach_store_metadata(store: Path, labels: np.ndarray) -> Work:
    """Return `labels` with the metadata of `store`, or with none if it is no volume annotation."""
    try:
        notes = _notes_in(store)
    except FileNotFoundError, NotADirectoryError, KeyError:
        return Work(labels)
    return replace(_attach_metadata(labels, notes), image=notes["image"])


def _attach_metadata(labels: np.ndarray, notes: dict[str, Any]) -> Work:
    return Work(
        labels,
        classes_of(notes),
        kind=notes["kind"],
        checked=marks_of(notes),
        background=background_of(notes),
    )


def _notes_in(store: Path) -> dict[str, Any]:
    return json.loads((store / ".zattrs").read_bytes())[_KEY]


def _identifying(image: Description) -> dict[str, str]:
    """Without its path, as stores are handed on."""
    return {key: image[key] for key in ("name", "fingerprint", "sample") if key in image}
