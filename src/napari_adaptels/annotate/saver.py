"""Saving in the background, again and again until it succeeds."""

import logging
import threading
from abc import ABC, abstractmethod

from .work import Work

_FIRST_RETRY, _LAST_RETRY = 1.0, 10.0  # Seconds. The wait doubles from one to the other.


class Saver(ABC):
    """Keeps one annotation saved. Call :meth:`update` whenever it may have changed.

    Attributes
    ----------
    error : Exception or None
        Why the last save failed. It is tried again until it succeeds.
    is_pending : bool
        Whether a change may not be on disk yet.
    """

    def __init__(self, delay: float) -> None:
        self.error: Exception | None = None
        self._delay, self._retry = delay, _FIRST_RETRY
        self._work: Work | None = None  # Waiting to be saved.
        self._timer: threading.Timer | None = None
        self._state, self._writing = threading.Lock(), threading.Lock()

    @property
    def is_pending(self) -> bool:
        return self._work is not None or self._writing.locked()

    def update(self, work: Work) -> None:
        """Save soon. The labels are read then, not copied now."""
        with self._state:
            self._work = work
            self._schedule(self._delay)

    def _schedule(self, delay: float, daemon: bool = False) -> None:
        if self._timer is None or (self._timer.daemon and not daemon):
            self._cancel()
            # Python waits for it at exit, unless it only repeats a save that failed.
            self._timer = threading.Timer(delay, self.flush)
            self._timer.name, self._timer.daemon = "adaptels-autosave", daemon
            self._timer.start()

    def _cancel(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = None

    def flush(self) -> None:
        """Save now what is waiting, and return when it is on disk or has failed."""
        with self._writing:
            with self._state:
                self._cancel()
                work, self._work = self._work, None
            if work is None:
                return
            try:
                self._save(work)
                self.error, self._retry = None, _FIRST_RETRY
            except Exception as error:  # Whatever it is, the user must hear of it.
                if self.error is None:
                    logging.getLogger(__name__).exception("An annotation was not saved.")
                with self._state:
                    self.error, self._work = error, self._work or work
                    self._schedule(self._retry, daemon=True)
                    self._retry = min(2 * self._retry, _LAST_RETRY)

    @abstractmethod
    def _save(self, work: Work) -> None: ...
