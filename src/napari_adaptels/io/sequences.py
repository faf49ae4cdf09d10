"""What the names of files say about their places in a stack."""

import math
import re
import warnings
from collections.abc import Hashable, Sequence
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

from .paths import natural_order, stem

_LETTERS = {
    **dict.fromkeys(("z", "slice", "plane", "section"), "Z"),
    **dict.fromkeys(("c", "ch", "channel", "w"), "C"),
    **dict.fromkeys(("t", "tp", "time", "timepoint", "frame"), "T"),
}
# A number with the dash before it. Only a depth has decimals.
_NUMBER = re.compile(r"((?:(?<=z)|(?<=z[_= ]))-?\d+\.\d+|-?\d+)", re.IGNORECASE)


class Series(NamedTuple):
    """Files in the raster order of a grid. Q is an axis that their names do not explain.

    q is one that they name as another is named: a well's c01 beside ch1.
    """

    paths: list[Path]
    axes: str
    shape: tuple[int, ...]
    channel_names: tuple[str, ...] = ()


class _Field(NamedTuple):
    """A part of the names that varies."""

    letter: str
    prefix: str
    values: Sequence[Any]  # Per file.

    @property
    def distinct(self) -> list[Any]:
        return sorted(set(self.values))


def series_of(files: Sequence[Path]) -> Series:
    """Where the names follow no pattern, one axis in natural order."""
    paths = sorted(files, key=natural_order)
    fields = _fields(paths)
    if not fields:
        return Series(paths, "Q", (len(paths),))
    places = dict(zip(zip(*(field.values for field in fields), strict=True), paths, strict=True))
    shape = tuple(len(field.distinct) for field in fields)
    axes = "".join(field.letter for field in fields)
    if len(places) < len(paths):
        return Series(paths, "Q", (len(paths),))
    grid = product(*(field.distinct for field in fields))
    if math.prod(shape) > len(paths):
        if not axes.strip("Q"):  # As the minutes and seconds of a clock.
            return Series(paths, "Q", (len(paths),))
        lacking = zip(fields, next(place for place in grid if place not in places), strict=True)
        raise ValueError(
            f"By their names its files form a stack of {' × '.join(map(str, shape))}, but there "
            f"is none for {' '.join(_spelled(field, value) for field, value in lacking)}."
        )
    for field in fields:
        _warn_of_gaps(field, paths)
    names = [f.distinct for f in fields if f.letter == "C" and isinstance(f.values[0], str)]
    return Series([places[place] for place in grid], axes, shape, (*names[0],) if names else ())


def _fields(paths: list[Path]) -> list[_Field]:
    """Time, depth and channels in this order, after those that have no known name."""
    split = _split([stem(path) for path in paths])
    if len({len(parts) for parts in split}) > 1:
        return []
    fields = []
    for at in range(1, len(split[0]), 2):
        texts = [parts[at] for parts in split]
        is_separator = all(text.startswith("-") for text in texts)
        numbers = [float(text.lstrip("-") if is_separator else text) for text in texts]
        prefix = re.findall(r"([a-z]*)[_= .]?$", split[0][at - 1].lower())[0]
        if len(set(numbers)) > 1:
            fields.append(_Field(_LETTERS.get(prefix, "Q"), prefix, numbers))
    if fields and len(words := {" ".join(parts[::2]).casefold() for parts in split}) > 1:
        if len(words) == len(paths):
            return []
        letter = "Q" if any(field.letter in "QC" for field in fields) else "C"
        fields.append(_Field(letter, "", _differing_words(split)))
    kept: list[_Field] = []
    for field in sorted(fields, key=lambda field: (field.letter == "Q", -len(field.prefix))):
        if not any(_follows(field.values, other.values) for other in kept):
            is_taken = field.letter != "Q" and any(other.letter == field.letter for other in kept)
            kept.append(field._replace(letter="q") if is_taken else field)
    return sorted(kept, key=lambda field: "QTZC".index(field.letter.upper()))


def _split(names: list[str]) -> list[list[str]]:
    """Text and numbers in turn. Digits that end a word which not all have, as Cy5, are text."""
    split = [_NUMBER.split(name) for name in names]
    if len({len(parts) for parts in split}) == 1:
        return split
    words = [[re.findall("[a-z]*$", text.lower())[0] for text in parts[:-1:2]] for parts in split]
    shared = set.intersection(*map(set, words)) | {""}
    for parts, own in zip(split, words, strict=True):
        for at in reversed([2 * n for n, word in enumerate(own) if word not in shared]):
            parts[at : at + 3] = ["".join(parts[at : at + 3])]
    return split


def _differing_words(split: list[list[str]]) -> list[str]:
    """Such as DAPI and GFP."""
    words = [re.findall(r"[^\W_]+", " ".join(parts[::2])) for parts in split]
    shared = set.intersection(*({word.casefold() for word in own} for own in words))
    return [" ".join(word for word in own if word.casefold() not in shared) for own in words]


def _follows(values: Sequence[Hashable], others: Sequence[Hashable]) -> bool:
    """As a position in µm follows the number of its slice."""
    return len(set(zip(values, others, strict=True))) == len(set(others))


def _spelled(field: _Field, value: Any) -> str:
    return value if isinstance(value, str) else f"{field.prefix}{value:g}"


def _warn_of_gaps(field: _Field, paths: list[Path]) -> None:
    if field.letter == "C" or isinstance(field.values[0], str):
        return
    pairs = list(pairwise(field.distinct))
    step = min(after - before for before, after in pairs)
    if gaps := [pair for pair in pairs if pair[1] - pair[0] > 1.5 * step]:
        before, after = (paths[field.values.index(value)].name for value in gaps[0])
        more = f", and in {len(gaps) - 1} more places" * (len(gaps) > 1)
        warnings.warn(
            f"{paths[0].parent}: {_spelled(field, gaps[0][0] + step)} is missing between {before} "
            f"and {after}{more}. The stack closes up there.",
            stacklevel=2,
        )
