"""The record of which files the command wrote, and from which input and options."""

import hashlib
import json
import os
import threading
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..io.paths import is_litter

JOURNAL = ".adaptels-done.jsonl"
_JOURNAL_VERSION = 1


def file_state(path: Path) -> list[tuple[int, int]]:
    """Changes when the file does, or any file in the folder; a renaming keeps it."""
    files = sorted(p for p in path.rglob("*") if p.is_file()) if path.is_dir() else [path]
    files = [file for file in files if not is_litter(file.name)]
    return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def get_relative_path(path: Path, directory: Path) -> str:
    """Return `path` relative to `directory`, so that it stays valid if both are moved."""
    absolute = path.parent.resolve() / path.name
    with suppress(ValueError):  # On Windows, there is no relative path to another drive.
        return absolute.relative_to(directory.resolve(), walk_up=True).as_posix()
    return absolute.as_posix()


def resolve_relative_path(path: str, directory: Path) -> Path:
    """Return the absolute path for a result of `get_relative_path`."""
    return Path(os.path.normpath(directory.resolve() / path))


class Journal:
    """A file in the directory of the labels, with one line of JSON per output.

    A line has the output's `name`, the digest of its `state`, and its `origin`: the digest of the
    input and options. That of a derived output (table, polygons or overlay) also has its `path`,
    and the name and origin of its `labels`. Other lines give the path of a `summary`.
    """

    def __init__(self, directory: Path) -> None:
        self._path = directory / JOURNAL
        self._lock = threading.Lock()
        self._entries: dict[tuple[str, str], dict[str, Any]] = {}
        self._derived_paths = defaultdict[str, set[str]](set)  # By the name of the labels.
        self._summaries: set[str] = set()
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValueError, KeyError, TypeError):  # A crash may have cut the line.
                entry = json.loads(line)
                if entry["version"] != _JOURNAL_VERSION:
                    continue
                if "summary" in entry:
                    self._summaries.add(entry["summary"])
                elif entry["origin"]:
                    self._entries[entry["name"], entry["state"]] = entry
        self._link_derived_outputs()

    def _link_derived_outputs(self) -> None:
        """Index derived outputs by labels. Up to release 0.2, only a shared origin links them."""
        entries = self._entries.values()
        label_names = {e["origin"]: e["name"] for e in entries if ".labels." in e["name"]}
        for entry in entries:
            is_unlinked = "path" not in entry and ".labels." not in entry["name"]
            if is_unlinked and (label_name := label_names.get(entry["origin"])):
                entry |= {"labels": label_name, "label_origin": entry["origin"]}
            if "labels" in entry:
                self._derived_paths[entry["labels"]].add(entry.get("path", entry["name"]))

    def get_entry(self, output: Path) -> dict[str, Any]:
        """Return the line for `output`; it is empty unless the file is unchanged since then."""
        if not self._entries or not output.exists():
            return {}
        return self._entries.get((output.name, digest(file_state(output))), {})

    def origin_of(self, output: Path) -> str | None:
        """None unless the file is as a batch left it."""
        return self.get_entry(output).get("origin")

    def get_derived_paths(self, labels: Path) -> set[Path]:
        """Return the path of every output that an earlier run derived from `labels`."""
        paths = self._derived_paths.get(labels.name, ())
        return {resolve_relative_path(path, self._path.parent) for path in paths}

    def get_summary_paths(self) -> list[Path]:
        """Return the summaries that have had rows for labels in this directory."""
        return [resolve_relative_path(path, self._path.parent) for path in sorted(self._summaries)]

    def record_output(
        self, output: Path, temporary_path: Path, origin: str, **fields: object
    ) -> None:
        """Call this before the rename to `output`, so that no finished output is unrecorded."""
        self._append_line(
            name=output.name,
            state=digest(file_state(temporary_path)),
            origin=origin,
            path=get_relative_path(output, self._path.parent),
            **fields,
        )

    def record_summary(self, path: Path) -> None:
        """Record that the summary at `path` must be updated when labels here are replaced."""
        relative_path = get_relative_path(path, self._path.parent)
        if relative_path not in self._summaries and self._path.parent.is_dir():
            self._append_line(summary=relative_path)

    def _append_line(self, **fields: object) -> None:
        with self._lock, self._path.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps({"version": _JOURNAL_VERSION, **fields}))
