"""An overlay of where the current segments leak across a truth."""

from dataclasses import replace

import numpy as np
from qtpy.QtCore import QObject

from ... import metrics
from ..._session.jobs import Job
from ..._session.ownership import Role
from ..._session.preview import SETTLE_SECONDS
from ..._session.sweep_area import read_truth
from ..._session.view import Result
from ..._util.lazy import Array
from ...tuning.trials import without_masked
from ..common.background import Background
from ..common.host import Host
from ..common.overlay import Overlay

_COLOUR = np.array((255, 0, 90, 220), np.uint8)
_LARGEST_SIDE = 2048


class Leaks:
    def __init__(self, host: Host, parent: QObject) -> None:
        self._host = host
        self.jobs = Background(parent)
        self.jobs.result.connect(self._receive)
        self._overlay: Overlay | None = None
        self._found: Result | None = None  # Its labels say which pixels leak.

    def follow(self, truth: Array) -> None:
        image, result = self._host.session.image, self._host.session.result
        self.let_go()
        if self._overlay is not None and self._overlay.image is not image:
            self.remove()
        self.draw()
        if image is None or result is None or not (result.final or result.subject.lazy):
            return
        subject = result.subject
        self._overlay = self._overlay or Overlay(self._host, image, Role.LEAKS)

        def work(job: Job) -> None:
            job.pause(SETTLE_SECONDS)
            job.workers("Finding leaks")
            known = read_truth(truth, subject, result.box)
            labels = np.asarray(result.labels)[tuple(map(slice, known.shape))]  # Pyramids round.
            job.emit(replace(result, labels=metrics.leaks(labels, without_masked(known, labels))))

        self.jobs.submit(work)

    def draw(self, *_: object) -> None:
        """Show the whole plane in view."""
        if self._overlay is None:
            return
        found, view, subject = self._found, self._host.view, self._host.session.subject
        if found is not None and view is not None and subject is not None:
            side = max(found.labels.shape[axis] for axis in view.displayed)
            step = found.box[view.displayed[0]].step * -(-side // _LARGEST_SIDE)
            if place := found.locate(view.across(subject.shape, step)):
                self._overlay.show(found.labels[place[0]][..., None] * _COLOUR, place[1])
                return
        self._overlay.clear()

    def let_go(self) -> None:
        self.jobs.cancel()
        self._found = None

    def remove(self) -> None:
        self.let_go()
        overlay, self._overlay = self._overlay, None
        if overlay is not None:
            overlay.remove()

    def _receive(self, found: Result) -> None:
        self._found = found
        self.draw()
