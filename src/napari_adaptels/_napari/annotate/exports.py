"""The annotation for other programs, and theirs as an annotation."""

from pathlib import Path

import numpy as np
from qtpy.QtWidgets import QCheckBox

from ... import io
from ..._image.stains import STAINS
from ..._session.directory_table import measure_directory
from ..._session.jobs import Job
from ..._session.label_set_names import get_original_name
from ..._session.object_measurements import exported_rows, measure_objects
from ...annotate import Work
from ...io.paths import AnyPath, check_replaceable
from ...io.polygons import paint_annotation
from ...io.table import LabelTable, write_csv
from ..common.channels import collect_channels
from ..common.classes import named_labels
from ..common.file_panel import Export, FilePanel
from .browsing import Browsing
from .desk import Desk
from .document import Document

_OF_FOLDER = "Table of all images…"


class Exports(FilePanel):
    def __init__(self, desk: Desk, browsing: Browsing) -> None:
        super().__init__(desk.host)
        self._desk, self._session = desk, desk.host.session
        self._browsing = browsing
        self._offer(
            _OF_FOLDER,
            "A row per object of this label set, for every image in this folder, as CSV.",
            lambda: self._ask_to_save(
                "Export all images", self._host.folder.name, "table", self.export_folder
            ),
        )
        self._offer_usual_exports()
        self.region_only = QCheckBox("Export only this region")
        self.region_only.setToolTip(
            "Export only the open region, and not all that its store holds."
        )
        self._layout.addWidget(self.region_only)

    def take(self, document: Document | None) -> None:
        self.outdate()
        if document is not None:
            document.changed.connect(self.outdate)
        self.export_button.setEnabled(document is not None)
        self.exports[_OF_FOLDER].setVisible(len(self._browsing.files()[0]) > 1)
        self.region_only.setVisible(document is not None and document.annotation.writer is not None)

    def export(self) -> Export:
        document, region, subject = self._document(), self._session.region, self._session.subject
        classes = named_labels(document.layer.as_layer_data_tuple()[1])
        if (
            region is not None
            and document.layer is region.layer
            and not self.region_only.isChecked()
        ):
            if not document.annotation.flush():
                raise ValueError(
                    "The store lacks the last changes. Tick This region to export those."
                )
            whole, labels = region.whole, region.writer.volume.levels()[0]
            name = f"{whole.choice.image.name}.annotation"
            return Export(
                "the annotation of the whole image",
                name,
                labels,
                whole.subject.placement,
                whole.subject,
                classes,
                all_channels=collect_channels(
                    whole.subject, [whole.choice.image, *whole.choice.channels], self._host.images
                ),
            )
        title, name = f"“{document.layer.name}”", f"{document.image.name}.annotation"
        if subject is not None and subject.shape != document.labels.shape:
            subject = None
        # A copy, as painting may go on.
        return Export(
            title,
            name,
            document.labels.copy(),
            document.placement,
            subject,
            classes,
            all_channels=document.collect_channels(),
        )

    def export_table(self, path: AnyPath) -> None:
        """That of the review, unless it is of a whole store."""
        what = self.export()
        work = self._document().annotation.work
        if not isinstance(labels := what.labels, np.ndarray):
            super().export_table(path)
            return

        stains = self._wants_stains(what)

        def write() -> None:
            table = measure_objects(labels, what.placement, what.all_channels, work.channels)
            rows = exported_rows(table, what.placement, work.checked, what.classes)
            if stains:
                measures = LabelTable.of(labels, what.like, None, stains=True).measures
                columns = measures.columns(measures.rows_of(rows["label"].tolist()))
                rows = rows.assign(**{k: v for k, v in columns.items() if k.startswith(STAINS)})
            write_csv(path, rows)

        self._write(path, what.title, write)

    def export_folder(self, path: AnyPath) -> None:
        """Write the active label set of all images, after saving the open sets as Next would."""
        files = self._browsing.files()[0]
        label_set = get_original_name(self._document().annotation.work.label_set)
        check_replaceable(Path(path), *files)
        messages = self._browsing.save_all()

        def work(job: Job) -> None:
            table, report = measure_directory(files, label_set, job.workers("Measuring"))
            write_csv(path, table)
            job.emit(" ".join([*messages, f"Saved {Path(path).name}: {report}"]))

        self._start(f"Saving {Path(path).name}…", work)

    def import_outlines(self, path: AnyPath) -> None:
        document = self._document()
        blank, placement = np.broadcast_to(False, document.labels.shape), document.placement
        like = io.Image(blank, placement.axes, placement=placement)

        def work(job: Job) -> None:
            job.description = "Importing"
            labels, classes, notes = paint_annotation(path, like)
            labels = labels.reshape(blank.shape)
            if max(classes, default=0) < 2**15:  # napari compiles for seconds to colour uint32.
                labels = labels.astype(np.uint16)
            # Names without colours are those of single objects.
            kind = "classes" if any(colour for _, colour in classes.values()) else "instances"
            named = classes if kind == "classes" else {n: c for n, c in classes.items() if c.name}
            said = " ".join(
                [f"Imported {len(classes):,} label{'s' * (len(classes) != 1)}.", *notes]
            )
            job.emit(lambda: self._add(document, Work(labels, named, kind=kind), said))

        self._start(f"Reading {Path(path).name}…", work)

    def _add(self, asked_for: Document, work: Work, said: str) -> str:
        now = self._desk.document
        if now is None or now.image is not asked_for.image or now.labels.shape != work.labels.shape:
            return "Not imported, as the image has changed meanwhile."
        self._desk.start_layer(work)
        return said

    def _document(self) -> Document:
        if self._desk.document is None or not self._desk.document.is_current:
            raise ValueError("There is no annotation. Choose a layer, or press New.")
        return self._desk.document
