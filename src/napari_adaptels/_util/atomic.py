"""Replacing a file or a folder so that the old or the new one is whole, whatever fails."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from shutil import rmtree

# What systems answer that cannot flush a folder.
_UNSUPPORTED = (errno.EACCES, errno.EBADF, errno.EINVAL, errno.ENOTSUP)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Where to write a file or a folder that takes the place of `path` once it is whole."""
    # Not tempfile's folder: on Windows a file moved out of that stays private to its owner.
    folder = path.parent / f".adaptels-{token_hex(6)}"
    folder.mkdir()
    try:
        # Libraries choose the format by the name, and some know only lower case.
        draft = Path(folder, "draft" + "".join(path.suffixes[-2:]).lower())
        yield draft
        _sync_all(draft)  # Or a power cut could leave the new name without content.
        put_in_place(draft, path)
    finally:
        rmtree(folder, ignore_errors=True)


def put_in_place(new: Path, path: Path) -> None:
    """Rename what is whole on disk. After a failure it keeps its name, and the old one too."""
    if not (new.is_dir() and path.is_dir()):
        new.replace(path)
        sync(path.parent)
        return
    # No rename replaces a folder. Between the two, a kill leaves the old one in plain sight.
    token = token_hex(3)
    old = path.with_name(f"{path.stem}.replaced-{token}{path.suffix}")
    try:
        path.rename(old)
        new.replace(path)
    except BaseException as error:
        if old.exists() and not path.exists():
            try:
                old.rename(path)
            except OSError:
                raise OSError(f"{path} could not be replaced, and is now {old.name}.") from error
        raise
    sync(path.parent)  # The new one has its name before the old one goes.
    rmtree(old.rename(path.with_name(f".adaptels-{token}")), ignore_errors=True)


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    """For the many small files of a store, where a folder for each would cost too much."""
    _make_folder(path.parent)
    draft = path.with_name(f".adaptels-{token_hex(6)}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        put_in_place(draft, path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync(folder.parent)


def sync(path: Path) -> None:
    """Flush a file's content to the disk, or the names in a folder."""
    is_folder = path.is_dir()
    try:
        descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if not (is_folder and error.errno in _UNSUPPORTED):
            raise


def _sync_all(path: Path) -> None:
    for each in (*(path.rglob("*") if path.is_dir() else ()), path):
        sync(each)
