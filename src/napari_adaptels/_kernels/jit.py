"""How every kernel is compiled and cached."""

import gc
import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core import config, event
from platformdirs import user_cache_dir

from .._util import interrupts
from .._util.shutdown import raise_if_aborted

# Numba checks only a kernel's own file for changes, and misses those in helpers from other
# files. A cache folder named after all the kernels' source cannot go stale.
_SOURCE = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_CACHE = Path(
    config.CACHE_DIR or user_cache_dir("napari-adaptels"),  # type: ignore[attr-defined]
    hashlib.sha256(_SOURCE).hexdigest()[:16],
)
_OPTIONS: dict[str, Any] = {
    "_nrt": True,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


class _Compilations(event.Listener):
    running = 0

    def on_start(self, started: Any) -> None:
        self.running += _is_ours(started)

    def on_end(self, ended: Any) -> None:
        self.running -= _is_ours(ended)


def _is_ours(compilation: Any) -> bool:
    return str(compilation.data["dispatcher"].py_func.__module__).startswith(__package__)


class _AbortCheck(event.Listener):
    """Interrupts a job's compilation between two compiler passes, so that exit need not wait."""

    def on_start(self, started: Any) -> None:
        raise_if_aborted()

    def on_end(self, ended: Any) -> None:
        """A finished pass needs no check: the next one begins with it."""


event.register("numba:compile", _compilations := _Compilations())
event.register("numba:run_pass", _AbortCheck())


def is_compiling() -> bool:
    """On any thread. Loading a kernel from the disk does not count."""
    return _compilations.running > 0


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """For Python to call: it compiles on first use, releases the GIL, and is kept on disk."""
    compiled: Any = numba.njit(**_OPTIONS)(function)
    numba_config: Any = config
    shared_cache, numba_config.CACHE_DIR = numba_config.CACHE_DIR, str(_CACHE)
    with suppress(RuntimeError):  # No folder is writable: compile in each process.
        compiled.enable_caching()
    numba_config.CACHE_DIR = shared_cache

    @wraps(function)
    def call(*arguments: object) -> object:
        if not compiled.overloads and gc.isenabled():
            gc.disable()  # Compiling makes so many objects that collecting takes a tenth of it.
            try:
                return call(*arguments)
            finally:
                gc.enable()
        if not interrupts.can_interrupt():
            return compiled(*arguments)
        with interrupts.held_back():
            return compiled(*arguments)

    return cast(Function, call)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that LLVM folds into the kernels. It must not allocate or return arrays.

    In return it counts no references, which would take longer than the work of most helpers.
    """
    options = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(**options)(function))


def allocating[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that only kernels call, and that makes arrays."""
    options = {**_OPTIONS, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def frozen(array: np.ndarray) -> np.ndarray:
    """A contiguous, read-only view: Numba would compile again for each other kind of array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def is_on_disk(function: Callable[..., Any]) -> bool:
    """Whether any version of a kernel has been compiled and kept."""
    return any(_CACHE.glob(f"*/*.{function.__name__}-*.nbi"))
