"""Where the annotations of image files are stored, and which files may be replaced."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from .._util.atomic import put_in_place
from ..annotate.identity import Description, likeness
from ..annotate.revisions import check_revision
from ..annotate.work import Work, replace_revision
from ..io.formats import IMAGES
from ..io.notes import notes_of_saved_work
from ..io.paths import ending, stem
from .label_set_names import (
    DEFAULT_LABEL_SET,
    check_label_set_name,
    format_backup_name,
    format_file_name,
    is_backup_name,
    make_backup_name,
    parse_file_name,
)
from .output_directories import get_output_directory


@dataclass(frozen=True)
class AnnotationFile:
    """A stored annotation, whose header is read on first use."""

    path: Path

    @cached_property
    def header(self) -> dict[str, Any]:
        """The JSON header; empty for a damaged file or a plain label image."""
        return notes_of_saved_work(self.path) or {}

    @property
    def image(self) -> Description:
        """The description of the annotated image; empty if the file has none."""
        return dict(self.header.get("image", {}))

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the annotated channel and of the additional ones; empty if unknown."""
        return tuple(self.header.get("channels", ()))


type LabelSetFiles = dict[str, AnnotationFile]  # By the name of the label set.


class AnnotationRepository:
    """The annotations of the images in one directory.

    An annotation is identified by its image's file name and the name of its label set. The files
    lie beside the images, unless the directory has been given another output directory. Every
    method reads the disk anew, because other processes share the files.
    """

    def __init__(self, image_directory: Path) -> None:
        self.image_directory = image_directory.absolute()

    @property
    def output_directory(self) -> Path:
        return get_output_directory(self.image_directory)

    def scan(self, name_prefix: str = "") -> defaultdict[str, LabelSetFiles]:
        """Return the stored label sets by image file name, of the files with `name_prefix`."""
        images_by_prefix = defaultdict[str, list[str]](list)
        for entry in _list_entries(self.image_directory, name_prefix):
            if entry.is_dir() or not parse_file_name(entry.name):
                extension = ending(entry.name, IMAGES)
                if extension:
                    images_by_prefix[entry.name[: -len(extension)]].append(entry.name)
                if extension or entry.is_dir():  # A directory may hold the slices of one image.
                    images_by_prefix[entry.name].append(entry.name)
        index = defaultdict[str, LabelSetFiles](dict)
        for directory in dict.fromkeys((self.image_directory, self.output_directory)):
            versions = defaultdict[tuple[str, str], list[tuple[int, AnnotationFile]]](list)
            for entry in _list_entries(directory, name_prefix):
                if file_name := parse_file_name(entry.name):
                    file = AnnotationFile(directory / entry.name)
                    for identity in _identify_file(file, file_name.prefix, images_by_prefix):
                        versions[identity].append((file_name.number, file))
            for (image_name, label_set), files in versions.items():
                index[image_name] |= _name_versions(label_set, files)
        return index

    def list_label_sets(self, image_name: str) -> LabelSetFiles:
        """Return the stored label sets of the image with the file name `image_name`."""
        return self.scan(image_name.partition(".")[0])[image_name]

    def get_output_path(self, image_name: str, label_set: str) -> Path:
        """Return the path to which `label_set` of the image is written."""
        check_label_set_name(label_set)
        directory = self.output_directory
        file = self.list_label_sets(image_name).get(label_set)
        if file is not None and file.path.parent == directory:
            return file.path
        # cell.png and cell.tif have the same stem. The second to be annotated uses its full name.
        for prefix in (stem(image_name), image_name):
            if not (path := directory / format_file_name(prefix, label_set)).exists():
                return path
        raise FileExistsError(f"{path.name} belongs to another image. Rename the label set.")

    def write(self, image_name: str, work: Work, expected_revision: str | None) -> tuple[Path, str]:
        """Store `work` as the label set `work.label_set`, and return its path and new revision.

        A file that annotates other pixels, or that another program wrote, is kept as a backup.

        Raises
        ------
        WriteConflictError
            If the set's file does not have `expected_revision`, where None expects no file.
        """
        label_sets = self.list_label_sets(image_name)
        file = label_sets.get(work.label_set)
        path = self.get_output_path(image_name, work.label_set)
        if file is not None and file.path != path:  # The file that was read is read-only.
            check_revision(file.path, expected_revision)
        elif file is not None and not _is_earlier_state(file, work):
            check_revision(path, expected_revision)
            backup_name = make_backup_name(work.label_set, "outdated", label_sets)
            self.rename(image_name, work.label_set, backup_name)
        return path, replace_revision(path, work, expected_revision)

    def rename(self, image_name: str, label_set: str, new_name: str) -> Path:
        """Move the file of `label_set` to the unused name `new_name`, and return its new path."""
        label_sets = self.list_label_sets(image_name)
        if new_name in label_sets:
            raise FileExistsError(f"{image_name} already has a label set named {new_name!r}.")
        path = self.get_output_path(image_name, new_name)
        put_in_place(label_sets[label_set].path, path)
        return path


def select_label_set(names: Iterable[str], requested: str | None) -> str:
    """Return the name among `names` that is `requested`, or else the default or only one.

    Raises
    ------
    ValueError
        If `requested` is not among `names`, or if it is None and the choice is ambiguous.
    """
    names = sorted(set(names))
    candidates = [name for name in names if not is_backup_name(name)] or names
    listing = ", ".join(map(repr, names))
    if requested is not None:
        matches = [name for name in names if name.casefold() == requested.casefold()]
        if not matches:
            raise ValueError(f"No image has the label set {requested!r}; found {listing}.")
        return requested if requested in matches else matches[0]
    if DEFAULT_LABEL_SET in candidates:
        return DEFAULT_LABEL_SET
    if len(candidates) > 1:
        raise ValueError(f"The images have the label sets {listing}. Choose one with --label-set.")
    return candidates[0]


def _list_entries(directory: Path, name_prefix: str) -> list[os.DirEntry[str]]:
    """Return the entries of `directory` whose names have `name_prefix`, sorted by name."""
    if not directory.is_dir():  # An output directory may be on a drive that is not mounted.
        return []
    with os.scandir(directory) as entries:
        matches = [entry for entry in entries if entry.name.startswith(name_prefix)]
    return sorted(matches, key=lambda entry: entry.name)


def _identify_file(
    file: AnnotationFile, prefix: str, images_by_prefix: dict[str, list[str]]
) -> list[tuple[str, str]]:
    """Return the image name and the label set of the file whose name starts with `prefix`.

    `a.b.annotation.tif` may be the default set of `a.b.tif`, or the set `b` of `a.tif`. The image
    that the header names decides. Without that, the images with the longest prefix get the file.
    """
    components = prefix.split(".")
    candidates = [
        (image_name, ".".join(components[length:]) or DEFAULT_LABEL_SET)
        for length in range(len(components), 0, -1)
        for image_name in images_by_prefix.get(".".join(components[:length]), ())
    ]
    if len(candidates) > 1:
        source_name = Path(file.image.get("path") or "").name
        named = [each for each in candidates if each[0] == source_name]
        named.sort(key=lambda each: each[1] != file.header.get("label_set"))
        candidates = named[:1] or [each for each in candidates if each[1] == candidates[0][1]]
    return candidates


def _name_versions(label_set: str, files: list[tuple[int, AnnotationFile]]) -> LabelSetFiles:
    """Assign a label set name to each of the numbered `files` that one set has.

    In `cell.annotation-2.tif`, a higher number supersedes a lower one only if both have the same
    kind and image layer. Every other file is listed as a backup.
    """
    if len(files) == 1:
        return {label_set: files[0][1]}

    def get_subject(file: AnnotationFile) -> tuple[object, object]:
        return file.header.get("kind"), file.image.get("name")

    files = sorted(files, key=lambda each: each[0])
    first = next((file for _, file in files if file.header), files[0][1])
    latest = [file for _, file in files if get_subject(file) == get_subject(first)][-1]
    return {
        label_set if file is latest else format_backup_name(label_set, "version", number): file
        for number, file in files
    }


def _is_earlier_state(file: AnnotationFile, work: Work) -> bool:
    """Return whether `file` is a saved annotation of the same pixels as `work`."""
    return bool(file.header) and (not file.image or bool(likeness(file.image, work.image)))
