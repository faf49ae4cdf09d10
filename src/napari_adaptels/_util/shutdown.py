"""Stopping background work when the interpreter exits."""

import threading
from contextvars import ContextVar

# Set by a job's thread, and copied to the pool threads that work for the job.
abort_event = ContextVar[threading.Event | None]("abort_event", default=None)


class Aborted(BaseException):
    """Unwinds a job at exit. Not an `Exception`, which Numba's type inference would catch."""


def raise_if_aborted() -> None:
    """Raise `Aborted` if the calling code belongs to a job whose `abort_event` is set."""
    event = abort_event.get()
    if event is not None and event.is_set():
        raise Aborted
