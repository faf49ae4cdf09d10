"""Optimistic concurrency control for annotation files that several windows may write."""

import hashlib
from pathlib import Path


class WriteConflictError(FileExistsError):
    """A file is not the revision that the writer has read."""


def compute_revision(path: Path) -> str:
    """Return a hash of the file's content, which a copy or a new timestamp does not change."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_revision(path: Path, expected_revision: str | None) -> None:
    """Raise a WriteConflictError if `path` exists with another revision than the expected one."""
    if path.exists() and compute_revision(path) != expected_revision:
        raise WriteConflictError(f"{path.name} holds changes that this window has not read.")
