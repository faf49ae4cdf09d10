"""Segmenting the whole of a lazy image into a store, and showing that lazily."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from napari.layers import Labels, Layer
from napari.utils.colormaps import label_colormap
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QFileDialog, QProgressBar, QPushButton, QVBoxLayout, QWidget

from ..._blockwise.store import how_made
from ..._grid.boxes import whole
from ..._session.jobs import Job
from ..._session.ownership import Role
from ..._session.subject import Subject
from ..._session.view import Result
from ..._settings import Settings
from ...io.paths import safe_name
from ..common.background import Background
from ..common.controls import Message, button, side_by_side
from ..common.host import OPACITY, Host
from ..common.overlay import Overlay
from ..common.placing import Pose, placed_on
from .display import LABEL_COLOURS

if TYPE_CHECKING:
    import zarr


class SegmentEverything(QWidget):
    """Scripts may call `start`, which skips the dialog."""

    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host
        self._job: Job | None = None
        self.jobs = Background(self)
        self.button = QPushButton("Segment everything…")
        self.button.setToolTip(
            "Segment the whole image as it is previewed, block by block. "
            "You choose a folder, in which the labels are saved as OME-Zarr."
        )
        self.in_memory = button(
            "…or in memory",
            "Segment it all at once, after each change. That takes about 30 bytes per pixel.",
            self._take_whole,
        )
        self.bar, self.stop, self.message = QProgressBar(), QPushButton("Cancel"), Message()
        self.bar.setToolTip("How much of the whole image is done.")
        self.stop.setToolTip("Stop. The finished blocks are kept, so that the run can resume.")
        self._running = side_by_side(self.bar, self.stop)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for part in (side_by_side(self.button, self.in_memory), self._running, self.message):
            layout.addWidget(part)
        self._timer = QTimer(self)
        self._timer.setInterval(200)
        self._timer.timeout.connect(self._show_progress)
        self.button.clicked.connect(self._ask)
        self.stop.clicked.connect(self._cancel)
        self.jobs.cancelled.connect(self._cancel)
        self.jobs.result.connect(self._show)
        self.jobs.failed.connect(self._end)
        self._is_saved = False  # The message tells of a result that can be exported.
        self.show_controls()

    @property
    def busy(self) -> bool:
        return self._timer.isActive()

    def start(self, out: str | Path) -> None:
        self._start([Path(out)])

    def close_down(self) -> None:
        self._timer.stop()
        self.jobs.close()

    def _take_whole(self) -> None:
        if (choice := self._host.session.choice) is not None:
            self._host.session.choose(replace(choice, is_whole=True))

    def _ask(self) -> None:
        folder = QFileDialog.getExistingDirectory(self, "Folder in which to save the labels")
        if folder and (image := self._host.session.image) is not None:
            name = safe_name(image.name) + ".superpixels"
            suffixes = ("" if number == 1 else f"-{number}" for number in count(1))
            self._start(Path(folder, f"{name}{suffix}.zarr") for suffix in suffixes)

    def _start(self, paths: Iterable[Path]) -> None:
        """Into the first of the paths that is free, or holds this job unfinished."""
        session = self._host.session
        subject, settings, layer = session.subject, session.settings, session.image
        if subject is None or self.busy:
            return

        def work(job: Job) -> None:
            from ..._blockwise.job import segment_to_store

            self._job = job
            workers = job.workers("Segmenting everything", yields=False)
            for path in paths:
                try:
                    levels = segment_to_store(subject.as_input(), path, settings, workers)
                except FileExistsError as error:
                    refusal = error
                else:
                    job.emit((layer, subject, settings, path, levels))
                    return
            raise refusal

        self._job = None
        self.bar.setValue(0)
        self.message.say("")
        self._timer.start()
        self.show_controls()
        self.jobs.submit(work)

    def _show_progress(self) -> None:
        self.bar.setValue(int(100 * self._job.fraction) if self._job else 0)

    def outdate(self) -> None:
        if self._is_saved:
            self._is_saved = False
            self.message.say("")

    def show_controls(self) -> None:
        subject = self._host.session.subject
        is_lazy = subject is not None and subject.lazy
        self.button.setVisible(not self.busy)
        self.in_memory.setVisible(
            subject is not None and is_lazy and subject.is_in_memory and not self.busy
        )
        self._running.setVisible(self.busy)
        self.setVisible(is_lazy or self.busy)

    def _cancel(self) -> None:
        self.jobs.cancel()
        self._end("Stopped. To resume, choose the same folder with the same settings.")

    def _end(self, message: str | Exception) -> None:
        self._timer.stop()
        self.message.say(message)
        self._is_saved = False
        self.show_controls()

    def _show(self, finished: tuple[Layer, Subject, Settings, Path, list[zarr.Array]]) -> None:
        import dask.array as da

        image, subject, settings, path, levels = finished
        session, placement = self._host.session, subject.placement
        highest = how_made(path)["n_segments"]
        if image is session.image:
            everything = whole(subject.shape)
            session.streamed = Result(subject, settings, levels[0], highest, everything, True)
        if image in self._host.viewer.layers and image.ndim >= levels[0].ndim:
            data = [da.from_zarr(level) for level in levels]  # So that no brush changes the store.
            if "C" in placement.axes:
                data = [da.expand_dims(level, placement.axes.index("C")) for level in data]
            layer = Labels(
                data if len(data) > 1 else data[0],
                name=f"{image.name} {Role.SUPERPIXELS}",
                colormap=label_colormap(LABEL_COLOURS),
                opacity=OPACITY,
                **placed_on(Pose.over(image, data[0].ndim), placement),
            )
            self._host.add(layer, None, image)
            Overlay(self._host, image, Role.OVERLAY).clear()  # Until the next preview.
        self._end(
            f"Saved {path.name}: {highest:,} segments. Export… gives their table and polygons."
        )
        self._is_saved = True
