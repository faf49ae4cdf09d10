"""Saved work: a calibrated TIFF file of labels, with everything else as JSON in a tag."""

import json
import math
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from .._grid.boxes import corner_of
from .._image.labels import slabs
from .._image.placement import Placement
from .._util.atomic import replacing, sync
from .._util.checks import check_choice
from .._util.classes import LabelClass
from ..io import tiff_labels
from ..io.arrays import DEFLATE_RATIO
from ..io.formats import IMAGES, TIFF
from ..io.image import place_labels
from ..io.notes import SAVED_WORK, our_notes
from ..io.paths import AnyPath, ending
from ..io.reading import read_labels
from .background import Runs, mask_of
from .identity import box_of
from .revisions import check_revision, compute_revision

VERSION = 2

Mark = tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class Work:
    """An annotation and all that belongs to it.

    Attributes
    ----------
    labels : ndarray of int
    classes : dict of int to LabelClass
    settings : dict
        Of the superpixels, as plain values.
    image : dict
        Which image it belongs to; see :func:`describe_image`.
    kind : {"instances", "classes"}
        What a label stands for.
    placement : io.Placement, optional
        That of the image, which calibrates the saved file.
    name : str
        Of its layer.
    checked : frozenset of (label, frame, pixels)
        The objects that were marked as checked. One whose size has changed since is not.
    background : frozenset of (index..., length)
        Runs of pixels along the last axis that were marked as no object, in the whole image.
        They teach :func:`learn`, and are no part of the labels.
    label_set : str
        The name of its label set, such as "nuclei"; empty if it has none.
    channels : tuple of str
        The name of the annotated channel, then those of the additional channels in use.
    """

    labels: np.ndarray
    classes: dict[int, LabelClass] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    image: dict[str, Any] = field(default_factory=dict)
    kind: str = "instances"
    placement: Placement | None = None
    name: str = ""
    checked: frozenset[Mark] = frozenset()
    background: Runs = frozenset()
    label_set: str = ""
    channels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, ("instances", "classes"))

    @property
    def corner(self) -> tuple[int, ...]:
        """Of a region: where it begins in the whole image."""
        box = box_of(self.image)
        return corner_of(box) if box else (0,) * self.labels.ndim

    @property
    def is_empty(self) -> bool:
        """Whether it has neither a label nor a background stroke."""
        return not (self.background or np.any(self.labels))

    def background_mask(self) -> np.ndarray:
        """The marked pixels that have no label."""
        mask = mask_of(self.background, self.corner, self.labels.shape)
        mask[mask] = self.labels[mask] == 0
        return mask

    def header(self) -> dict[str, Any]:
        return {
            "format": SAVED_WORK,
            "version": VERSION,
            "kind": self.kind,
            "classes": notes_of_classes(self.classes),
            "settings": self.settings,
            "image": self.image,
            "name": self.name,
            "label_set": self.label_set,
            "channels": self.channels,
            "checked": sorted([*map(int, mark)] for mark in self.checked),
            "background": sorted([*map(int, run)] for run in self.background),
            "placement": self.placement and self.placement.without_channels.to_note(),
        }


class NotWork(ValueError):
    """A sound TIFF file that holds something else."""


class _TooNew(ValueError):
    pass


def save_work(path: AnyPath, work: Work) -> None:
    """Write the work, wholly or not at all. Only an earlier, sound annotation is replaced."""
    replace_revision(Path(path), work, get_replaceable_revision(Path(path)))


def get_replaceable_revision(path: Path) -> str | None:
    """Return the revision of the annotation at `path`, or None if there is no file.

    Raises a ValueError if the file is damaged, is of a newer version, or is no annotation.
    """
    if not path.exists():
        return None
    revision = compute_revision(path)
    try:
        load_work(path)
    except ValueError as error:
        raise ValueError(f"{error} It was left as it is: save under another name.") from None
    return revision


def write_work(path: Path, work: Work) -> None:
    """Write `work` atomically to a `path` that has no other writer."""
    with replacing(path) as temporary_path:
        _write_tiff(temporary_path, work)


def replace_revision(path: Path, work: Work, expected_revision: str | None) -> str:
    """Write `work` atomically, and return the new revision of the file.

    Raises a WriteConflictError if `path` exists with another revision than `expected_revision`.
    """
    with replacing(path) as temporary_path:
        _write_tiff(temporary_path, work)
        revision = compute_revision(temporary_path)
        sync(temporary_path)  # Before the check, so that the rename follows it immediately.
        check_revision(path, expected_revision)
    return revision


def _write_tiff(path: Path, work: Work) -> None:
    labels = np.asarray(work.labels)
    if labels.dtype.kind not in "iu" or labels.ndim < 2 or labels.size == 0:
        raise ValueError(
            "labels must be integers with two or more axes, "
            f"not {labels.dtype} of shape {labels.shape}."
        )
    placed = place_labels(labels, work.placement)
    header = work.header() | {"shape": placed.data.shape, "dtype": labels.dtype.name}
    classes_of(header)
    tiff_labels.write(path, placed, header)


def compute_checksum(work: Work) -> int:
    """Return a checksum of the labels and of the header that `work` would be saved with."""
    checksum = zlib.crc32(json.dumps(work.header()).encode())
    for slab in slabs(work.labels.shape, 2**22):
        checksum = zlib.crc32(np.ascontiguousarray(work.labels[slab]).data, checksum)
    return checksum


def load_work(path: AnyPath) -> Work:
    """Read saved work. A ValueError names the file and says whether it is newer or damaged."""
    path = Path(path)
    with path.open("rb") as stream:
        try:
            with tifffile.TiffFile(stream) as file:
                header = _header_of(file, path.name)
                note = header.get("placement")
                return Work(
                    _labels_of(file, tuple(header["shape"]), header.get("dtype")),
                    classes_of(header),
                    dict(header["settings"]),
                    dict(header["image"]),
                    header["kind"],
                    note and Placement.of_note(note),
                    str(header.get("name", "")),
                    marks_of(header),
                    background_of(header),
                    str(header.get("label_set", "")),
                    tuple(map(str, header.get("channels", ()))),
                )
        except NotWork, _TooNew, MemoryError:
            raise
        except Exception as error:  # Each codec and parser has errors of its own.
            raise ValueError(f"{path.name} is damaged, or is not a TIFF file ({error}).") from error


def load_any_labels(path: AnyPath) -> Work:
    """Saved work, or any other label image as work of which nothing more is known."""
    if ending(path, TIFF) or not ending(path, IMAGES):
        with suppress(NotWork, IsADirectoryError):
            return load_work(path)
    return work_of(read_labels(path).data)


def work_of(labels: np.ndarray) -> Work:
    """A copy that is writable, and has room for new labels."""
    return Work(labels.astype(labels.dtype.name if labels.itemsize > 1 else _wider(labels)))


def _wider(labels: np.ndarray) -> type:
    return np.int32 if labels.dtype.kind == "i" else np.uint16


def _header_of(file: tifffile.TiffFile, name: str) -> dict[str, Any]:
    header = our_notes(file)
    if header is None or header["format"] != SAVED_WORK:
        raise NotWork(f"{name} is not an annotation saved by napari-adaptels.")
    if header["version"] > VERSION:
        raise _TooNew(
            f"{name} has format version {header['version']}, but this release reads up to "
            f"version {VERSION}. Update napari-adaptels to open it."
        )
    return header


def _labels_of(file: tifffile.TiffFile, shape: tuple[int, ...], dtype: str | None) -> np.ndarray:
    # Page by page, since tifffile would fill the missing pages of a series with zeros.
    if len(file.pages) != math.prod(shape[:-2]):
        raise ValueError("planes are missing")
    size, pages = file.filehandle.size, list(file.pages)
    if math.prod(shape) > DEFLATE_RATIO * size or any(
        page.shape != shape[-2:] or sum(page.databytecounts) > size for page in pages
    ):
        raise ValueError("it claims more than it holds")
    labels = np.empty(shape, dtype or file.pages.first.dtype)
    for plane, page in zip(labels.reshape(-1, *shape[-2:]), pages, strict=True):
        if not all(page.databytecounts) or not all(page.dataoffsets):
            raise ValueError("rows are missing")
        plane[...] = page.asarray(maxworkers=1).reshape(plane.shape)
    return labels


def notes_of_classes(classes: dict[int, LabelClass]) -> list[dict[str, Any]]:
    return [
        {"label": int(n), "name": name, "colour": colour} for n, (name, colour) in classes.items()
    ]


def classes_of(header: dict[str, Any]) -> dict[int, LabelClass]:
    classes = {int(c["label"]): LabelClass(str(c["name"]), c["colour"]) for c in header["classes"]}
    for _, colour in classes.values():
        if colour is not None and not re.fullmatch("#[0-9a-fA-F]{6}", colour):
            raise ValueError(f"A class's colour must be written as #rrggbb, not {colour!r}.")
    return classes


def marks_of(header: dict[str, Any]) -> frozenset[Mark]:
    marks = header.get("checked", ())
    return frozenset((int(label), int(frame), int(pixels)) for label, frame, pixels in marks)


def background_of(header: dict[str, Any]) -> Runs:
    return frozenset(tuple(map(int, run)) for run in header.get("background", ()))
