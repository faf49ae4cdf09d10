"""Going through the objects, the suspicious first, and marking them as checked."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtCore import QModelIndex, Qt, Signal
from qtpy.QtWidgets import QTableView

from ..._session.jobs import Job
from ..._session.object_measurements import marks_in, measure_objects
from ..common.background import Background
from ..common.controls import Message, button, evenly
from ..common.placing import to_world
from .document import Document
from .object_table import ObjectRows, titles_of
from .section import Section

if TYPE_CHECKING:
    from pandas import DataFrame

_SHARE_OF_VIEW = (0.15, 0.7)  # The zoom stays while an object is between these shares of the view.


class Review(Section):
    """Once measured, the table follows every change, and its rows keep their order."""

    went_to = Signal(object)  # A pixel in the object.

    def __init__(self) -> None:
        super().__init__()
        self.jobs, self.rows, self.table, self.count = (
            Background(self),
            ObjectRows(self),
            QTableView(),
            Message(),
        )
        self._current: tuple[int, int] | None = None  # Label and frame.
        self._waiting: list[Callable[[], None]] = []  # Keys that were pressed while it measured.
        self._is_fresh = False
        self.table.setModel(self.rows)
        self.table.setToolTip("Click a row to go to its object, and a title to sort.")
        self.table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.table.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # Or it would swallow the keys.
        self.table.setSortingEnabled(True)
        self.table.setFixedHeight(190)
        self.table.setStyleSheet("QTableView { font-size: 11px }")
        if (header := self.table.verticalHeader()) is not None:
            header.hide()
            header.setDefaultSectionSize(18)
        self.stack(
            button("Measure", "List all objects, the suspicious first.", self.measure),
            self.count,
            self.table,
            evenly(
                button("Back (,)", "Go to the object in the row above.", lambda: self.step(-1)),
                button("Next (.)", "Go to the object in the row below.", self.step),
                button(
                    "Checked (K)", "Mark this object and go on, or take its mark off.", self.mark
                ),
            ),
        )
        self.table.clicked.connect(self._clicked)
        self.rows.modelReset.connect(self._show_current)
        self.jobs.result.connect(self._measured)
        self.jobs.failed.connect(self._give_up)
        self.jobs.cancelled.connect(lambda: self._give_up(""))

    def take(self, document: Document | None) -> None:
        self._give_up("")
        super().take(document)
        if document is not None:
            document.changed.connect(self._follow)
            document.classes_changed.connect(self._follow)

    def measure(self) -> None:
        """Anew, with the suspicious first."""
        self._current = None
        self.rows.show(None)
        self.table.sortByColumn(-1, Qt.SortOrder.AscendingOrder)
        self._submit()

    def step(self, by: int = 1) -> None:
        if self._must_wait(lambda: self.step(by)):
            return
        row, count = self._row(), self.rows.rowCount()
        if 0 <= (to := 0 if row is None else row + by) < count:
            self._go_to(to)
        else:
            self.message.say(f"That is the {'last' if by > 0 else 'first'}." if count else "")

    def mark(self) -> None:
        if self._must_wait(self.mark):
            return
        table, document, row = self.rows.table, self.document, self._row()
        if table is None or document is None or row is None:
            self.step()
            return
        mark = marks_in(table.iloc[[row]], document.placement)[0]
        document.set_checked(document.annotation.work.checked ^ {mark})
        self._show(table)
        if mark in document.annotation.work.checked:
            self.step()

    def _must_wait(self, action: Callable[[], None]) -> bool:
        """A mark must be for the object as it is now."""
        if self.document is not None:
            self.document.host.catch_up_with_edits()
            if not self._is_fresh:
                self._waiting.append(action)
                if not self.jobs.busy:
                    self._submit()
        return not self._is_fresh

    def _follow(self) -> None:
        if self.rows.table is not None or self.jobs.busy:
            self._submit()

    def _submit(self) -> None:
        if (document := self.document) is None:
            return
        work = document.annotation.work
        placement = document.placement
        channels = document.collect_channels()
        subject = document.host.session.subject

        def measure(job: Job) -> None:
            progress = job.workers("Measuring the objects").progress
            image = channels
            is_region = "box" in work.image
            if image is not None and subject is not None and (subject.lazy or is_region):
                image = subject.keep("pixels", image.channel_names, image.loaded)
            job.emit(measure_objects(work.labels, placement, image, work.channels, progress))

        self._is_fresh = False
        self.jobs.cancel()
        self.jobs.submit(measure)

    def _show(self, table: DataFrame) -> None:
        if (document := self.document) is None:
            return
        if (old := self.rows.table) is not None:
            keys, row = self._keys(table), self._row()
            ranks, present = {key: n for n, key in enumerate(self._keys(old))}, set(keys)
            if row is not None and self._current not in present:  # Next goes on from where it was.
                self._current = next((k for k in self._keys(old)[row::-1] if k in present), None)
            order = np.argsort([ranks.get(key, len(ranks)) for key in keys], stable=True)
            table = table.iloc[order].reset_index(drop=True)
        checked, names = document.annotation.work.checked, document.classes
        table["checked"] = np.array(
            [m in checked for m in marks_in(table, document.placement)], bool
        )
        if names:
            table["name"] = [names[n].name if n in names else "" for n in table["label"]]
        self.rows.show(table, titles_of(table, document.placement))
        self.table.show()
        self.table.resizeColumnsToContents()
        kinds = ("class", "classes") if document.kind == "classes" else ("object", "objects")
        self.count.say(
            f"{len(table):,} {kinds[len(table) != 1]}, {table['checked'].sum():,} checked"
        )
        self.message.say("")

    def _measured(self, table: DataFrame) -> None:
        self._show(table)
        self._is_fresh = True
        while self._waiting and self._is_fresh:
            self._waiting.pop(0)()

    def _give_up(self, why: str | Exception) -> None:
        self.jobs.cancel()
        self._current, self._waiting, self._is_fresh = None, [], False
        self.rows.show(None)
        self.table.hide()
        self.count.say("")
        self.message.say(why)

    @staticmethod
    def _keys(table: DataFrame) -> list[tuple[int, int]]:
        frames = table["frame"].tolist() if "frame" in table else [0] * len(table)
        return list(zip(table["label"].tolist(), frames, strict=True))

    def _row(self) -> int | None:
        if self.rows.table is None or self._current is None:
            return None
        keys = self._keys(self.rows.table)
        return keys.index(self._current) if self._current in keys else None

    def _show_current(self) -> None:
        if (row := self._row()) is not None:
            self.table.selectRow(row)
            self.table.scrollTo(self.rows.index(row, 0))

    def _clicked(self, index: QModelIndex) -> None:
        self._go_to(index.row())

    def _go_to(self, row: int) -> None:
        table, document = self.rows.table, self.document
        assert table is not None and document is not None
        self._current, viewer = self._keys(table)[row], document.viewer
        point = tuple(table.filter(like="point-").iloc[row].tolist())
        ends = table.filter(like="bbox-").iloc[row].to_numpy().reshape(2, -1)
        ends = ends / (document.placement.label_spacing or 1)
        low, high = (to_world(viewer, document.layer, end) for end in ends)
        length = np.linalg.norm((high - low)[list(viewer.dims.displayed)]) / min(viewer.canvas.size)
        camera = viewer.scene.camera
        camera.zoom = float(np.clip(camera.zoom, *np.divide(_SHARE_OF_VIEW, length)))
        document.look_at(point)
        document.annotator.finish()
        document.layer.selected_label = self._current[0]
        self._show_current()
        self.message.say("")
        self.went_to.emit(point)
