"""The output store: a run's own files while it is unfinished, and OME-Zarr labels afterwards."""

from __future__ import annotations

import io
import json
import os
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._util.extras import require
from ..io.formats import IMAGES, ZARR
from ..io.paths import MARK, ending, is_litter

if TYPE_CHECKING:
    import zarr
    from zarr.abc.store import Store as ZarrStore
    from zarr.storage import StorePath

type Out = str | os.PathLike[str] | zarr.Group | ZarrStore | StorePath

FORMAT = 1  # Of the files of an unfinished run. It rises with any change to what they hold.
_WORK = "unfinished"


def _wait(coroutine: Any) -> Any:
    from zarr.core.sync import sync

    return sync(coroutine)


def _codec() -> Any:
    from numcodecs import Blosc

    return Blosc("lz4", 5, Blosc.NOSHUFFLE)  # Zstandard is a third smaller, but far slower.


async def _collect(names: AsyncIterator[str]) -> list[str]:
    return [name async for name in names]


@dataclass(frozen=True)
class Store:
    """Each file is written whole and has one possible content, so a repeated task is harmless."""

    root: StorePath

    @classmethod
    def at(cls, out: Out) -> Store:
        require("zarr", "zarr")
        import zarr.abc.store
        from zarr import storage

        from .._util.durable import DurableStore

        if isinstance(out, str) and "://" in out:
            out = storage.FsspecStore.from_url(out)
        elif isinstance(out, str | os.PathLike):
            path = Path(out).expanduser().resolve()  # Workers have working folders of their own.
            if ending(path, IMAGES) not in ("", *ZARR):
                raise ValueError(
                    f"out is a zarr folder, not {path.name}. io.write_labels writes such files."
                )
            if path.is_file():
                raise FileExistsError(f"out must be a new folder, but {path} is a file.")
            out = DurableStore(path)
        if isinstance(out, zarr.Group):
            out = out.store_path
        elif isinstance(out, zarr.abc.store.Store):
            out = storage.StorePath(out)
        if not isinstance(out, storage.StorePath):
            raise TypeError(
                f'out must be a path such as "labels.zarr" or a store, not {type(out).__name__}.'
            )
        if out.read_only or not out.store.supports_deletes:
            raise ValueError(f"out must be a store that can be written and tidied up, not {out}.")
        return cls(out)

    @property
    def is_in_memory(self) -> bool:
        return is_in_memory(self.root.store)

    def claim(self, job: dict[str, Any], overwrite: bool) -> None:
        """Take an empty store, or one that the same job left unfinished."""
        job = {"format": FORMAT, **job}
        found = self._read_json(f"{_WORK}/job.json")
        has_work = found is not None and self._read(f"{_WORK}/image.json") is not None
        is_finished = MARK in (self._read_json(".zattrs") or {})
        if has_work and found == job:
            return
        if (has_work or is_finished) and not overwrite:
            what = "finished labels" if is_finished else _other_job(found, job)
            raise FileExistsError(f"{self.root} holds {what}. Delete it, or choose another.")
        if found is not None or is_finished:
            self._clear()
        elif self._holds_more_than_an_empty_group():
            raise FileExistsError(f"{self.root} holds other data. Choose a new or empty folder.")
        self._write_json(f"{_WORK}/job.json", job)

    def agree(self, facts: dict[str, Any], overwrite: bool) -> None:
        """What was found in the image must be what an earlier attempt found."""
        if self._read_json(f"{_WORK}/image.json") not in (None, facts):
            if not overwrite:
                raise FileExistsError(
                    f"{self.root} holds an unfinished run on other pixels. Delete it, or choose "
                    "another."
                )
            self._clear(keep=("job.json", "image", "mask"))
        self._write_json(f"{_WORK}/image.json", facts)

    def finish(self, arrays: Sequence[zarr.Array], attributes: dict[str, Any]) -> None:
        """Until now the store has no metadata, so that no program can take it for labels."""
        for array in arrays:
            array.update_attributes({})
        _wait((self.root / "zarr.json").delete())  # Of an empty group in zarr's other format.
        self._write_json(".zattrs", attributes)
        self._write_json(".zgroup", {"zarr_format": 2})
        _wait((self.root / f"{_WORK}/job.json").delete())  # So that no later run resumes on half.
        _wait((self.root / _WORK).delete_dir())

    def array(self, name: str, **options: Any) -> zarr.Array:
        """An array whose chunks go to the store, and whose metadata waits for `finish`."""
        import zarr

        encoding: Any = {"name": "v2", "separator": "/"}
        draft = zarr.create_array({}, zarr_format=2, chunk_key_encoding=encoding, **options)
        return zarr.Array(zarr.AsyncArray(draft.metadata, self.root / name))

    def scratch_array(self, name: str, **options: Any) -> zarr.Array:
        return self.array(f"{_WORK}/{name}", **options)

    def save(self, stage: str, name: object, arrays: Sequence[np.ndarray] = ()) -> None:
        """A line of JSON that lists the arrays, then each, compressed."""
        packed = [
            _codec().encode(np.ascontiguousarray(a).ravel()) if a.size else b"" for a in arrays
        ]
        listing = [(a.dtype.str, a.shape, len(p)) for a, p in zip(arrays, packed, strict=True)]
        self._write(
            f"{_WORK}/{stage}/{name}", b"".join([json.dumps(listing).encode(), b"\n", *packed])
        )

    def load(self, stage: str, name: object) -> list[np.ndarray]:
        return list(self.each(stage, name))

    def each(self, stage: str, name: object) -> Iterator[np.ndarray]:
        """The saved arrays, unpacked one at a time."""
        content = self._read(f"{_WORK}/{stage}/{name}")
        if content is None:
            raise FileNotFoundError(
                f"{self.root} lacks {_WORK}/{stage}/{name}. Every worker must see the same store. "
                "If files were removed from it, delete it and start again."
            )
        file = io.BytesIO(content)
        for dtype, shape, length in json.loads(file.readline()):
            array = np.empty(shape, dtype)
            if length:
                _codec().decode(file.read(length), array.reshape(-1))
            yield array

    def saved(self, stage: str) -> set[str]:
        return set(self._names(f"{_WORK}/{stage}"))

    def _clear(self, keep: Sequence[str] = ()) -> None:
        """The claim goes last, so that a store which is half cleared is still ours to clear."""
        self._write_json(f"{_WORK}/image.json", {})
        if not keep:
            self._write_json(f"{_WORK}/job.json", {})
        names = sorted(name for name in self._names("") if name != _WORK)
        spared = ("job.json", "image.json", *keep)
        names += [f"{_WORK}/{name}" for name in self._names(_WORK) if name not in spared]
        for name in [*names, f"{_WORK}/image.json"]:
            path = self.root / name
            _wait(path.delete() if _wait(path.exists()) else path.delete_dir())

    def _holds_more_than_an_empty_group(self) -> bool:
        names = set(self._names("")) - {".zgroup", ".zattrs", "zarr.json"}
        if all(name.startswith(".") for name in self._names(_WORK)):  # A claim that failed.
            names.discard(_WORK)
        notes = self._read_json("zarr.json") or {}
        is_array = notes.get("node_type") == "array"
        return bool(names or is_array or notes.get("attributes") or self._read_json(".zattrs"))

    def _names(self, folder: str) -> list[str]:
        names = _wait(_collect(self.root.store.list_dir((self.root / folder).path)))
        return [name for name in names if not is_litter(name)]

    def _read(self, key: str) -> Any:
        found = _wait((self.root / key).get())
        return None if found is None else found.as_numpy_array()

    def _write(self, key: str, content: bytes) -> None:
        from zarr.buffer.cpu import Buffer

        _wait((self.root / key).set(Buffer.from_bytes(content)))

    def _read_json(self, key: str) -> Any:
        content = self._read(key)
        return None if content is None else json.loads(content.tobytes())

    def _write_json(self, key: str, value: object) -> None:
        self._write(key, json.dumps(value, indent=2).encode())


def _other_job(found: dict[str, Any], job: dict[str, Any]) -> str:
    """With what the user would have to set in order to resume it."""
    differing = [
        "another image" if name == "image" else f"{name}={value}"
        for name, value in found.items()
        if job.get(name) != value
    ]
    return f"an unfinished run of another job ({', '.join(differing) or 'half deleted'})"


def is_in_memory(store: object) -> bool:
    from zarr.storage import MemoryStore

    return isinstance(store, MemoryStore)


def is_finished(folder: Path) -> bool:
    return (folder / ".zgroup").is_file() and not (folder / _WORK / "job.json").exists()


def how_made(folder: Path) -> dict[str, Any]:
    """What a run noted in its store; empty until it has finished."""
    if not is_finished(folder):
        return {}
    return dict(json.loads((folder / ".zattrs").read_bytes()).get(MARK, {}))
