"""Background work in which the newest request wins."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from weakref import WeakSet

from .._util.shutdown import Aborted, abort_event
from .._util.workers import Workers, available_cores, release_threads


class Cancelled(Exception):
    """Raised inside a job that is no longer wanted."""


@dataclass(eq=False)
class Job:
    """What running work sees of its request."""

    deliver: Callable[[Job, object], None]
    description: str = ""
    fraction: float = 0.0
    cancelled: bool = False
    shows_progress: bool = True  # A moving bar has Qt paint all the time, which slows compiling.
    emitted: int = 0
    started: float = field(default_factory=time.monotonic)
    superseded: threading.Event = field(default_factory=threading.Event)

    def emit(self, result: object) -> None:
        if not self.cancelled:
            self.emitted += 1
            self.deliver(self, result)

    def workers(self, description: str, *, yields: bool = True) -> Workers:
        """Threads for one stage. It stops for a newer request only if it `yields`.

        Short stages should not yield, or a steady drag would never show a result; nor should
        those whose result the next request will need anyway.
        """

        def report(fraction: float) -> None:
            self.fraction = fraction
            if self.cancelled or (yields and self.superseded.is_set()):
                raise Cancelled

        self.description = description
        report(0.0)
        return Workers(available_cores(), report)

    def pause(self, seconds: float) -> None:
        """Go on only if no newer request comes for so long."""
        if self.superseded.wait(seconds):
            raise Cancelled


class NewestFirst:
    """Runs one job at a time, on a thread that lives only while there is work.

    `deliver` is called on that thread with each result, and with any exception that ends a job.
    `stop_runners` aborts the job, or with `finish_at_exit` waits for it.
    """

    def __init__(
        self, deliver: Callable[[Job, object], None], *, finish_at_exit: bool = False
    ) -> None:
        self._deliver = deliver
        self._finish_at_exit = finish_at_exit
        self._abort_event = threading.Event()
        self._lock = threading.Lock()
        self._waiting: Callable[[Job], None] | None = None
        self._thread: threading.Thread | None = None
        self.running: Job | None = None
        _runners.add(self)

    @property
    def busy(self) -> bool:
        return self._thread is not None

    def submit(self, work: Callable[[Job], None]) -> None:
        with self._lock:
            self._waiting = work
            if self.running is not None:
                self.running.superseded.set()
            if self._thread is None:
                self._thread = threading.Thread(target=self._serve, name="adaptels-job")
                self._thread.start()

    def cancel(self) -> None:
        with self._lock:
            self._waiting = None
            if self.running is not None:
                self.running.cancelled = True
                self.running.superseded.set()

    def prepare_for_exit(self) -> None:
        """Stop the job at its next progress report or compiler pass, unless it must finish."""
        if not self._finish_at_exit:
            self._abort_event.set()
            self.cancel()

    def join(self, seconds: float | None = None) -> None:
        if (thread := self._thread) is not None:
            thread.join(seconds)

    def _serve(self) -> None:
        abort_event.set(self._abort_event)
        while True:
            with self._lock:
                work, self._waiting = self._waiting, None
                if work is None:
                    release_threads()
                    self._thread = self.running = None
                    return
                job = self.running = Job(self._deliver)
            try:
                work(job)
            except Cancelled, Aborted:
                pass
            except Exception as error:
                logging.getLogger(__name__).exception("%s failed.", job.description or "A job")
                job.emit(error)


def stop_runners() -> None:
    """For interpreter exit: return once every job has been aborted or has finished."""
    runners = list(_runners)
    for runner in runners:
        runner.prepare_for_exit()
    for runner in runners:
        runner.join()


_runners = WeakSet[NewestFirst]()
