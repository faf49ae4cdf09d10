"""Background jobs for widgets: results on the GUI thread, and napari's progress bar."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from napari.utils import cancelable_progress
from qtpy.QtCore import QObject, Qt, QTimer, Signal

from ..._session.jobs import Job, NewestFirst, stop_runners
from .internals import register_exit_handler

_TICK_MS = 100
_TICKS_BEFORE_BAR = 4
_PATIENCE = 0.04  # Seconds for which the GUI waits for a quick job,
_QUICK = 0.12  # which is one that takes no longer than this while Qt paints.

register_exit_handler(stop_runners)


class Background(QObject):
    """Runs `work(job)` off the GUI thread; the newest request wins.

    Set `finish_at_exit` for jobs that write the user's files. Others are aborted at exit.
    """

    result = Signal(object)
    failed = Signal(object)  # The exception.
    cancelled = Signal()  # By the user.
    _delivered = Signal()

    def __init__(
        self, parent: QObject, *, follows_slider: bool = False, finish_at_exit: bool = False
    ) -> None:
        super().__init__(parent)
        self._follows_slider, self._arrived = follows_slider, threading.Event()
        self._was_quick = False
        self._runner = NewestFirst(self._deliver, finish_at_exit=finish_at_exit)
        self._era = 0  # Results from before the last `cancel` are dropped, even if on their way.
        self._inbox: deque[tuple[Job, object, int]] = deque()
        self._bar: cancelable_progress | None = None
        self._watched: Job | None = None
        self._ticks = 0
        self._timer = QTimer(self)
        self._timer.setInterval(_TICK_MS)
        self._timer.timeout.connect(self._tick)
        self._delivered.connect(self._receive, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        """True until every result has been delivered."""
        return self._timer.isActive() or bool(self._inbox)

    def submit(self, work: Callable[[Job], None]) -> None:
        self._arrived.clear()
        self._runner.submit(work)
        # Qt holds the GIL while it paints, which stalls the job after each kernel. A quick one is
        # let finish first, so that the slider and its picture are painted together.
        if self._follows_slider and self._was_quick:
            self._was_quick = self._arrived.wait(_PATIENCE)
        if not self._timer.isActive():
            self._timer.start()

    def cancel(self) -> None:
        self._runner.cancel()
        self._era += 1

    def close(self) -> None:
        self.cancel()
        self._runner.join(0.3)  # Only a compilation takes longer, and it ends by itself.
        self._timer.stop()
        self._close_bar()

    def _deliver(self, job: Job, result: object) -> None:
        self._inbox.append((job, result, self._era))
        if job.emitted == 1:
            self._was_quick = time.monotonic() - job.started < _QUICK
        with suppress(RuntimeError):  # Qt has deleted this object.
            self._delivered.emit()
        self._arrived.set()

    def _receive(self) -> None:
        job, result, era = self._inbox.popleft()
        if job.cancelled or era != self._era:
            return
        if isinstance(result, Exception):
            self.failed.emit(result)
        else:
            self.result.emit(result)

    def _tick(self) -> None:
        job = self._runner.running
        if job is not self._watched or not self._runner.busy:
            self._close_bar()
            if not self._runner.busy:
                self._timer.stop()
            self._watched, self._ticks = job, 0
            return
        self._ticks += 1
        if (
            job is None
            or job.cancelled
            or not job.shows_progress
            or self._ticks < _TICKS_BEFORE_BAR
        ):
            return
        if self._bar is None:
            self._bar = cancelable_progress(total=100, desc=job.description)
        bar = self._bar  # Updating it runs Qt's event loop, in which it may be closed.
        if bar.is_canceled:
            self.cancel()
            self._close_bar()
            self.cancelled.emit()
        elif not bar.desc.startswith(job.description):
            bar.set_description(job.description)
        elif bar.n != int(100 * job.fraction):
            bar.update(int(100 * job.fraction) - bar.n)

    def _close_bar(self) -> None:
        bar, self._bar = self._bar, None
        if bar is not None:
            bar.close()


class Later(QTimer):
    """Calls a function once after a burst of events, and outside napari's own changes."""

    def __init__(self, parent: QObject, function: Callable[[], object]) -> None:
        super().__init__(parent)
        self.setSingleShot(True)
        self.timeout.connect(function)

    def ask(self, *_: object) -> None:
        self.start()
