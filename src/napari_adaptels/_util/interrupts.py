"""Holding Ctrl+C back until a moment at which it can be raised.

Numba runs Python code to hand over a kernel's result, and crashes if that code raises. A thread
that is interrupted between taking a task and starting it leaves the others waiting for ever.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType


@dataclass
class _Held:
    """Python runs signal handlers on the main thread alone, so one of these is enough."""

    handler: Callable[[int, FrameType | None], object] | None = None  # The one that is replaced.
    has_come: bool = False


_held = _Held()


def can_interrupt() -> bool:
    """Whether Ctrl+C could raise in the calling code just now."""
    return _held.handler is None and _is_main()


@contextmanager
def held_back() -> Iterator[None]:
    """Ctrl+C takes effect at the end, or at a call of `let_through`."""
    handler = signal.getsignal(signal.SIGINT) if can_interrupt() else None
    if not callable(handler):
        yield
        return
    _held.has_come = False
    signal.signal(signal.SIGINT, _note)
    _held.handler = handler
    try:
        yield
    finally:
        _held.handler = None
        signal.signal(signal.SIGINT, handler)
        if _held.has_come:
            handler(signal.SIGINT, None)


def let_through() -> None:
    if _held.has_come and _held.handler is not None and _is_main():
        _held.has_come = False
        _held.handler(signal.SIGINT, None)


def _note(number: int, frame: FrameType | None) -> None:
    _held.has_come = True


def _is_main() -> bool:
    return threading.current_thread() is threading.main_thread()
