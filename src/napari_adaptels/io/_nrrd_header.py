"""The text header of a NRRD file, as teem.sourceforge.net/nrrd/format.html specifies it."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

_STORAGE_FIELDS = ("type", "dimension", "sizes", "endian", "encoding", "byte skip")
_FIELD_ALIASES = {
    "datafile": "data file",
    "lineskip": "line skip",
    "byteskip": "byte skip",
    "axismins": "axis mins",
    "axismaxs": "axis maxs",
    "centerings": "centers",
}


@dataclass(frozen=True)
class NrrdHeader:
    """A parsed header. Per-axis values run from the fastest axis to the slowest.

    Attributes
    ----------
    fields : dict
        The `field: value` lines, by their lower-case names.
    key_values : dict
        The `key:=value` lines.
    data_paths : list of Path
        The files that hold the pixels.
    """

    fields: dict[str, str]
    key_values: dict[str, str]
    data_paths: list[Path]

    @property
    def sizes(self) -> list[int]:
        return [int(size) for size in self.fields["sizes"].split()]

    def get_words(self, name: str, default: str) -> list[str]:
        """Return a field's value for each axis, or `default` for each if the field is absent."""
        words = re.findall(r'"[^"]*"|\([^)]*\)|\S+', self.fields.get(name, ""))
        if words and len(words) != len(self.sizes):
            raise ValueError(
                f"The NRRD field {name!r} has {len(words)} values; expected {len(self.sizes)}."
            )
        return [word.strip('"') for word in words] or [default] * len(self.sizes)

    def get_numbers(self, name: str) -> np.ndarray:
        """Return a field's number for each axis, with NaN where it is unknown."""
        return np.array(self.get_words(name, "nan"), float)

    def format_storage_header(self) -> str:
        """Return a detached header for the same pixels, without axis kinds or geometry."""
        names = [name for name in (*_STORAGE_FIELDS, "line skip") if name in self.fields]
        lines = [f"{name}: {self.fields[name]}" for name in names]
        paths = [str(path.absolute()) for path in self.data_paths]
        return "\n".join(["NRRD0005", *lines, f"data file: {self.fields['data file']}", *paths, ""])


def read_header(path: Path) -> NrrdHeader:
    """Parse the header of a .nrrd or .nhdr file."""
    fields: dict[str, str] = {}
    key_values: dict[str, str] = {}
    listed_names = []
    line_count = 1
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        if not (magic := file.readline(16)).startswith("NRRD000"):
            raise ValueError(f"It starts with {magic[:8]!a}; expected 'NRRD000' and a version.")
        for line in file:
            line_count += 1
            if not (text := line.strip()):
                break
            if fields.get("data file", "").startswith("LIST"):
                listed_names.append(text)
            elif not text.startswith("#"):
                _parse_line(text, line_count, fields, key_values)
    if missing := [n for n in ("type", "dimension", "sizes", "encoding") if n not in fields]:
        raise ValueError(f"The NRRD header lacks the required fields {missing}.")
    if "data file" not in fields:
        fields["line skip"] = str(line_count + int(fields.get("line skip", 0)))
    names, dimension = _list_data_files(fields.get("data file"), listed_names, path.name)
    fields["data file"] = f"LIST {fields['dimension'] if len(names) == 1 else dimension}".strip()
    return NrrdHeader(fields, key_values, [path.parent / name for name in names])


def parse_vector(text: str) -> np.ndarray:
    """Parse a vector such as `(0.5,0,0)`. The word `none` gives an empty one."""
    return np.array([] if text == "none" else text.strip("()").split(","), float)


def _parse_line(
    text: str, line_number: int, fields: dict[str, str], key_values: dict[str, str]
) -> None:
    """Add a header line to `fields` or to `key_values`."""
    if (match := re.fullmatch(r"(.+?)(:=|:\s|:$)(.*)", text)) is None:
        raise ValueError(
            f"Line {line_number} of the NRRD header is {text[:40]!a}; "
            "expected 'field: value' or 'key:=value'."
        )
    name, separator, value = match.groups()
    if separator == ":=":
        key_values[name] = re.sub(r"\\([\\n])", lambda escape: escape[1].replace("n", "\n"), value)
    else:
        name = name.lower()
        fields[_FIELD_ALIASES.get(name, name)] = value.strip()


def _list_data_files(
    field: str | None, listed_names: list[str], header_name: str
) -> tuple[list[str], str]:
    """Return the names that the `data file` field stands for, and the dimension of each file."""
    if field is None:
        return [header_name], ""
    if field.startswith("LIST"):
        return listed_names, field.removeprefix("LIST").strip()
    if match := re.fullmatch(r"(\S*%\d*d\S*)\s+(-?\d+)\s+(-?\d+)\s+(-?\d+)\s*(\d*)", field):
        first, last, step = map(int, match.group(2, 3, 4))
        numbers = range(first, last + (1 if step > 0 else -1), step)
        return [match[1] % number for number in numbers], match[5]
    return [field], ""
