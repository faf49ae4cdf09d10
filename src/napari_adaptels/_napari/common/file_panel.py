"""The Export button, and writing and reading files in the background."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import QPoint
from qtpy.QtGui import QAction
from qtpy.QtWidgets import QFileDialog, QMenu, QPushButton, QVBoxLayout, QWidget

from ... import io
from ..._session.jobs import Job
from ..._session.subject import Subject
from ..._util.lazy import Array
from ..._util.workers import Workers
from ...io.formats import FORMATS
from ...io.paths import AnyPath, check_replaceable, ending, safe_name
from ...io.polygons import save_polygons
from ...io.table import LabelTable
from .background import Background
from .controls import Message
from .host import Host

Action = Callable[[], None]

LABEL_FILES = ";;".join(f"{row.name} (*{' *'.join(row.writes)})" for row in FORMATS if row.writes)
_FILTERS = {
    "settings": "Settings (*.toml)",
    "labels": LABEL_FILES,
    "polygons": "QuPath GeoJSON (*.geojson *.json);;ImageJ ROIs (*.zip)",
    "table": "CSV (*.csv)",
    "overlay": "PNG (*.png);;JPEG (*.jpg *.jpeg);;TIFF, with every slice (*.tif *.tiff)",
}


@dataclass(frozen=True, eq=False)
class Export:
    """Labels, and all that their files need."""

    title: str  # Such as "the superpixels". Dialogs and messages say it.
    name: str  # For the file.
    labels: Array
    placement: io.Placement
    subject: Subject | None = None  # For intensities.
    classes: dict[int, io.LabelClass] | None = None  # Of an annotation.
    tolerance: float = 0
    all_channels: io.Image | None = None  # Measured instead of `subject`, which may have fewer.

    @property
    def like(self) -> io.Image | io.Placement:
        if self.subject is None:
            return self.placement
        return replace(self.all_channels or self.subject.as_image(), placement=self.placement)


class FilePanel(QWidget):
    """Each action takes a path, so that scripts can skip the dialogs."""

    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host
        self._chosen_directories: dict[Path, Path] = {}  # By the directory of the active image.
        self._working = False
        self.message, self.jobs = Message(), Background(self, finish_at_exit=True)
        self.jobs.result.connect(self._finish)
        self.jobs.failed.connect(self._finish)
        self.jobs.cancelled.connect(lambda: self._finish("No longer waiting for the file."))
        self.export_button, self._menu = QPushButton("Export…"), QMenu(self)
        self.export_button.setToolTip("Write the result as a table, labels, polygons or a picture.")
        self.export_button.clicked.connect(self._show_menu)
        self._menu.setToolTipsVisible(True)
        self.exports: dict[str, Any] = {}  # The menu's actions, by their text.
        self.stains = QAction("With H, E and DAB", self)
        self.stains.setToolTip("Tables and GeoJSON also give each label's stains.")
        self.stains.setCheckable(True)
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.addWidget(self.message)

    def export(self) -> Export:
        """What the exports would write now. A ValueError says why there is nothing."""
        raise NotImplementedError

    def export_labels(self, path: AnyPath) -> None:
        what = self.export()
        self._write(path, what.title, lambda: io.write_labels(path, what.labels, what.placement))

    def export_polygons(self, path: AnyPath) -> None:
        self._write_measured(
            path, what := self.export(), partial(save_polygons, tolerance=what.tolerance)
        )

    def export_table(self, path: AnyPath) -> None:
        self._write_measured(path, self.export(), lambda path, table: table.save(path))

    def export_overlay(self, path: AnyPath) -> None:
        what = self.export()
        if (subject := what.subject) is None:
            raise ValueError("The image is not ready yet.")
        self._write(
            path, what.title, lambda: io.write_overlay(path, what.labels, subject.as_image())
        )

    def outdate(self) -> None:
        """What was said to be saved is no longer what is shown."""
        if not self._working:
            self.message.say("")

    def _offer_usual_exports(self) -> None:
        for text, tooltip, kind, action in (
            ("Table…", "A row per label, as CSV.", "table", self.export_table),
            (
                "Labels…",
                "A calibrated label image: TIFF, OME-Zarr, NIfTI, MRC, NRRD, HDF5 or PNG.",
                "labels",
                self.export_labels,
            ),
            ("Polygons…", "Outlines for QuPath or ImageJ.", "polygons", self.export_polygons),
            (
                "Overlay…",
                "A picture of the image with the boundaries.",
                "overlay",
                self.export_overlay,
            ),
        ):
            self._offer(text, tooltip, self._exporting(kind, action))
        self._menu.addSeparator()
        self._menu.addAction(self.stains)

    def _offer(self, text: str, tooltip: str, action: Action) -> None:
        entry: Any = self._menu.addAction(text)
        entry.setToolTip(tooltip)
        entry.triggered.connect(lambda: self._attempt(action))
        self.exports[text] = entry

    def _show_menu(self) -> None:
        subject = self._host.session.subject
        self.stains.setVisible(subject is not None and subject.rgb)
        corner = self.export_button.mapToGlobal(self.export_button.rect().topRight())
        size = self._menu.sizeHint()
        self._menu.popup(corner - QPoint(size.width(), size.height()))

    def _attempt(self, action: Action) -> None:
        try:
            action()
        except (OSError, TypeError, ValueError) as error:
            self.message.tell(error)

    def _exporting(self, kind: str, action: Callable[[Path], None]) -> Action:
        def ask() -> None:
            what = self.export()  # What is missing is said before a name is asked for.
            self._ask_to_save(f"Export {what.title}: {kind}", what.name, kind, action)

        return ask

    def _ask_to_save(
        self, title: str, name: str, kind: str, action: Callable[[Path], None]
    ) -> None:
        filters = _FILTERS[kind]
        start = self._start_folder() / f"{safe_name(name)}.{kind}{_endings(filters)[0]}"
        typed, chosen = QFileDialog.getSaveFileName(self, title, str(start), filters)
        if not typed:
            return
        path = Path(typed)
        if not ending(path, _endings(filters)):
            path = Path(typed + _endings(chosen or filters)[0])
            if path.exists():  # The dialog has not asked about this name.
                raise FileExistsError(f"{path.name} exists. Choose it to replace it.")
        self._chosen_directories[self._host.folder] = path.parent
        action(path)

    def _opening(self, kind: str, action: Callable[[Path], None]) -> Action:
        def ask() -> None:
            start, filters = str(self._start_folder()), _FILTERS[kind]
            if path := QFileDialog.getOpenFileName(self, f"Open {kind}", start, filters)[0]:
                self._chosen_directories[self._host.folder] = Path(path).parent
                action(Path(path))

        return ask

    def _start_folder(self) -> Path:
        return self._chosen_directories.get(self._host.folder, self._host.folder.absolute())

    def _wants_stains(self, what: Export) -> bool:
        return self.stains.isChecked() and what.subject is not None and what.subject.rgb

    def _write_measured(
        self, path: AnyPath, what: Export, save: Callable[[AnyPath, LabelTable], None]
    ) -> None:
        """With a progress bar, as a slide's take minutes."""
        like, stains = what.like, self._wants_stains(what)

        def write(workers: Workers) -> None:
            save(
                path, LabelTable.of(what.labels, like, what.classes, stains=stains, workers=workers)
            )

        self._write_with(path, what.title, write)

    def _write(self, path: AnyPath, title: str, write: Action) -> None:
        self._write_with(path, title, lambda _: write())

    def _write_with(self, path: AnyPath, title: str, write: Callable[[Workers], None]) -> None:
        name = Path(path).name
        check_replaceable(Path(path), *self._host.input_files)

        def work(job: Job) -> None:
            write(job.workers("Saving", yields=False))
            job.emit(f"Saved {title} as {name}.")

        self._start(f"Saving {name}…", work)

    def _start(self, status: str, work: Callable[[Job], None]) -> None:
        """The work emits a message, or a function that the GUI thread calls to get one."""
        if self._working:  # The newest job would displace one that waits.
            raise ValueError("Wait until the last file is done.")
        self.message.say(status)
        self._set_working(True)
        self.jobs.submit(work)

    def _set_working(self, working: bool) -> None:
        self._working = working
        self.export_button.setEnabled(not working)

    def _finish(self, outcome: str | Exception | Callable[[], str]) -> None:
        self._set_working(False)
        self.message.tell(outcome() if callable(outcome) else outcome)


def _endings(filters: str) -> list[str]:
    return re.findall(r"\*([.\w]+)", filters)
