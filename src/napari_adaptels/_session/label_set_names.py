"""Names of label sets, and the file names that encode them."""

import re
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

from ..io.paths import safe_name

DEFAULT_LABEL_SET = "default"
_MAX_NAME_LENGTH = 60
_FILE_NAME = re.compile(r"(?P<prefix>.+)\.annotation(?:-(?P<number>\d+))?\.tif", re.IGNORECASE)
_BACKUP_SUFFIX = re.compile(r"(?:^|\.)(?:conflict|outdated|version)-\d+$")


class AnnotationFileName(NamedTuple):
    """The components of `<prefix>.annotation.tif` or `<prefix>.annotation-<number>.tif`."""

    prefix: str  # The image's stem, then the label set's name unless that is the default.
    number: int


def parse_file_name(file_name: str) -> AnnotationFileName | None:
    """Split the name of an annotation file. Return None for any other file name."""
    if file_name.startswith(".") or not (match := _FILE_NAME.fullmatch(file_name)):
        return None
    return AnnotationFileName(match["prefix"], int(match["number"] or 1))


def format_file_name(image_name: str, label_set: str) -> str:
    """Return the name of the file that holds `label_set` for the image called `image_name`."""
    infix = "" if label_set == DEFAULT_LABEL_SET else f".{label_set}"
    return f"{image_name}{infix}.annotation.tif"


def check_label_set_name(name: str) -> None:
    """Raise a ValueError unless `name` can be part of a file name on every platform."""
    if name != sanitize_name(name):
        raise ValueError(
            f"The label set name {name!r} is invalid; expected 1 to {_MAX_NAME_LENGTH} letters, "
            "digits, spaces, dots, hyphens or underscores, with no space or dot at either end."
        )


def sanitize_name(text: str) -> str:
    """Convert arbitrary `text`, such as a channel name, to a valid label set name."""
    return safe_name(text)[:_MAX_NAME_LENGTH].strip(" .") or "labels"


def make_unique_name(text: str, used_names: Iterable[str]) -> str:
    """Return a valid name for `text`, numbered if it equals one of `used_names` in any case."""
    name = sanitize_name(text)
    used = {each.casefold() for each in used_names}
    if name.casefold() not in used:
        return name
    names = (f"{name[: _MAX_NAME_LENGTH - 5]} {number}" for number in count(2))
    return next(each for each in names if each.casefold() not in used)


def format_backup_name(label_set: str, reason: str, number: int) -> str:
    """Return the name of a backup of `label_set`. `reason` is conflict, outdated or version."""
    original = get_original_name(label_set)
    return (
        f"{reason}-{number}" if original == DEFAULT_LABEL_SET else f"{original}.{reason}-{number}"
    )


def make_backup_name(label_set: str, reason: str, used_names: Iterable[str]) -> str:
    """Return the first backup name of `label_set` that is not among `used_names`."""
    used = set(used_names)
    names = (format_backup_name(label_set, reason, number) for number in count(1))
    return next(name for name in names if name not in used)


def get_original_name(label_set: str) -> str:
    """Return the name of the set that `label_set` is a backup of, or `label_set` itself."""
    return _BACKUP_SUFFIX.sub("", label_set) or DEFAULT_LABEL_SET


def is_backup_name(label_set: str) -> bool:
    """Return whether `label_set` names a backup, which never takes precedence over its original."""
    return get_original_name(label_set) != label_set
