"""The model file: NumPy's zip of plain arrays, one of which is JSON. Nothing in it is run."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...io.paths import AnyPath, atomic

FORMAT, VERSION = "napari-adaptels model", 2
MOST_BYTES = 2**30  # Unpacked.


class _Refused(ValueError):
    pass


def write_model(path: AnyPath, notes: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    path = Path(path)
    if path.exists() and not is_model(path):
        raise FileExistsError(f"{path} is not a model. It was left as it is: choose another name.")
    text = json.dumps({"format": FORMAT, "version": VERSION, **notes})
    with atomic(path) as draft, draft.open("wb") as file:
        contents: dict[str, Any] = {"notes": np.frombuffer(text.encode(), np.uint8), **arrays}
        np.savez_compressed(file, **contents)


def is_model(path: Path) -> bool:
    with suppress(OSError, ValueError), read_model(path):
        return True
    return False


@contextmanager
def read_model(path: Path) -> Iterator[tuple[dict[str, Any], Any]]:
    """Its notes and its arrays. Whatever fails while they are used is put down to the file."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
                    raise _Refused(f"{path.name} unpacks to over 1 GB.")
            file.seek(0)
            with np.load(file, allow_pickle=False) as arrays:
                notes = json.loads(arrays["notes"].tobytes())
                require(notes["format"] == FORMAT, "it has another format")
                if notes["version"] > VERSION:
                    raise _Refused(
                        f"{path.name} has format version {notes['version']}, but this release "
                        f"reads up to version {VERSION}. Update napari-adaptels to open it."
                    )
                yield notes, arrays
        except _Refused:
            raise
        except Exception as error:  # Each parser has errors of its own.
            raise ValueError(
                f"{path.name} is damaged, or is not a model of napari-adaptels ({error})."
            ) from error


def require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def checked_array(arrays: Any, name: str, dtype: type, *shape: int | None) -> np.ndarray:
    """None stands for any length."""
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        n in (None, m) for n, m in zip(shape, array.shape, strict=True)
    )
    require(
        fits and np.can_cast(array.dtype, dtype, "equiv") and np.isfinite(array).all(),
        f"{name} is wrong",
    )
    return np.asarray(array, dtype)


def parse_array(values: Any, name: str, *shape: int | None) -> np.ndarray:
    """Convert nested lists from the JSON to a float array that `checked_array` accepts."""
    return checked_array({name: np.array(values, float)}, name, np.float64, *shape)
