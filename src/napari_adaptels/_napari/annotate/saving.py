"""Saving and opening the work, and offering back what was saved unasked."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from magicgui.widgets import ComboBox
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QFileDialog, QMessageBox

from ..._grid.boxes import shape_of
from ..._session.jobs import Job
from ..._session.label_set_names import DEFAULT_LABEL_SET, format_file_name
from ..._session.label_sets import LoadedAnnotation, load_annotation, save_annotation_as
from ..._session.repository import AnnotationRepository
from ...annotate.earlier import Earlier, tidy_autosaves
from ...annotate.identity import box_of, likeness
from ...annotate.revisions import WriteConflictError
from ...io.formats import LABELS
from ...io.paths import AnyPath, ending, is_zarr, safe_name
from ...io.polygons import OUTLINES
from ..common.background import Background
from ..common.controls import Message, button, evenly, narrow
from .desk import Desk, drop_unit_axes
from .document import Document
from .image_label_sets import ImageLabelSets, get_image_path
from .label_set_controller import LabelSetController
from .picking import Picking
from .region import join_region, look_at_region
from .section import Section

_SAVED = "Annotation (*.tif *.tiff)"
_OPENED = (
    f"Labels or outlines (*{' *'.join((*LABELS, '.mha', *OUTLINES))});;"
    "A file in an OME-Zarr folder (.zattrs zarr.json)"
)


class Saving(Section):
    chose_outlines = Signal(object)  # Their path.

    def __init__(self, desk: Desk, picking: Picking, label_sets: LabelSetController) -> None:
        super().__init__()
        self._desk = desk
        self._picking = picking
        self._label_sets = label_sets
        self._host, self._session = desk.host, desk.host.session
        self._restored: set[Path] = set()
        self.jobs, self.status = Background(self), Message()
        self.earlier = narrow(ComboBox(tooltip="Its layer, its last change and what it holds."))
        self.offer, title = Section(), Message()
        self.offer.stack(
            title,
            self.earlier,
            evenly(
                button("Restore", "Open this work. Nothing is overwritten.", self.restore),
                button("Delete…", "Delete this automatic save.", self._ask_delete),
            ),
        )
        title.say("There is earlier work on this image.")
        self.buttons = evenly(
            button("Save…", "Save your work, to go on with it later.", self._ask_save),
            button(
                "Open…",
                "Open saved work, any label image, or outlines from QuPath or ImageJ. "
                "Nothing is overwritten.",
                self._ask_open,
            ),
        )
        self.stack(self.status)
        self.jobs.result.connect(self._show_offer)

    def take(self, document: Document | None) -> None:
        self.document = document
        self.buttons.setEnabled(document is not None)  # A failure stays in sight without one.
        self.message.say("")
        self.jobs.cancel()
        self._show_offer([])
        if document is not None:
            for signal in (document.changed, document.classes_changed):
                signal.connect(self._outdate)
        self.show_status()
        self.look_for_earlier()

    def save(self, path: AnyPath) -> None:
        if (document := self.document) is None:
            return
        try:
            if document.is_current:
                self._session.note_settings(document.annotation)
            save_annotation_as(document.annotation, Path(path), get_image_path(document.image))
        except WriteConflictError as error:
            self.message.say(f"Not saved: {error} Save under another name.", is_alarm=True)
        except (OSError, ValueError) as error:
            self.message.say(f"Not saved: {error}", is_alarm=True)
        else:
            annotations = ImageLabelSets(self._host, document.image).open_annotations.values()
            unsaved_names = [each.work.label_set for each in annotations if each.has_unsaved_edits]
            note = f" These label sets have unsaved changes: {', '.join(unsaved_names)}."
            self.message.say(f"Saved {Path(path).name}.{note if unsaved_names else ''}")
            self._label_sets.refresh_names()
            self.look_for_earlier()

    def open(self, path: AnyPath, is_autosave: bool = False) -> bool:
        if (document := self.document) is None or not self._desk.is_settled:
            return False
        try:
            loaded = load_annotation(Path(path))
            if not self._open_in_region(loaded, document):
                self._label_sets.open_loaded(loaded, keeps_name=is_autosave)
            elif loaded.settings is not None:
                self._session.apply(loaded.settings)
        except (ImportError, MemoryError, OSError, ValueError) as error:
            self.message.say(f"Not opened: {error}")
            return False
        work = loaded.work
        if (
            not is_autosave
            and work.image
            and not likeness(work.image, document.annotation.work.image)
        ):
            self.message.say(f"Mind that it was made on another image, {work.image.get('name')!r}.")
        return True

    def restore(self) -> None:
        path = self.earlier.value
        if path and self.open(path, is_autosave=True):
            self._restored.add(path)
            self.look_for_earlier()

    def look_for_earlier(self) -> None:
        if (document := self.document) is None:
            return
        annotation = document.annotation
        label_sets = ImageLabelSets(self._host, document.image)

        def work(job: Job) -> None:
            job.workers("Looking for earlier work")
            annotation.autosaver.flush()  # It may hold all of an older one by now.
            with suppress(OSError):
                found = tidy_autosaves(annotation.work.image, annotation.saved_as)
                for layer in label_sets.channel_layers[1:]:
                    others = tidy_autosaves(label_sets.describe_layer(layer))
                    known_paths = {each.path for each in found}
                    found += [
                        each for each in others if each.label_set and each.path not in known_paths
                    ]
                shape = drop_unit_axes(annotation.work.labels.shape)
                job.emit([e for e in found if box_of(e.image) or drop_unit_axes(e.shape) == shape])

        self.jobs.submit(work)

    def show_status(self) -> None:
        annotations = self._session.all_annotations
        failed = [each for each in annotations if each.autosaver.error is not None]
        text = ""
        if failed:
            text = (
                f"Autosave failed for “{failed[0].work.name}”: {failed[0].autosaver.error}. "
                "It is tried again. Use Save… to keep your work."
            )
        elif self.document is not None and self.document.annotation in annotations:
            text = "Autosave is on."
            with suppress(OSError):  # Nothing is painted yet.
                time = datetime.fromtimestamp(
                    self.document.annotation.autosaver.path.stat().st_mtime
                )
                is_pending = any(each.autosaver.is_pending for each in annotations)
                text = "Saving…" if is_pending else f"Autosaved at {time:%H:%M:%S}"
        self.status.say(text, is_alarm=bool(failed))

    def _outdate(self) -> None:
        self.message.say("")
        self.show_status()

    def _open_in_region(self, loaded: LoadedAnnotation, document: Document) -> bool:
        """Add the work to a region of a large image. Return False if it belongs to none."""
        work = loaded.work
        region = self._session.region
        image = document.annotation.work.image
        box = box_of(work.image) if likeness(work.image, image) else None
        is_in_region = region is not None and document.image is region.choice.image
        if (
            box is not None
            and shape_of(box) == work.labels.shape
            and not (is_in_region and region and box == region.box)
        ):

            def restore() -> None:
                join_region(self._host, work)
                look_at_region(self._host)

            self._picking.pick(box=box, then=restore)  # Where it was painted.
            return True
        if is_in_region:
            join_region(self._host, self._desk.fit_work(work))
        return is_in_region

    def _show_offer(self, found: list[Earlier]) -> None:
        offered = [each for each in found if each.path not in self._restored]
        self.earlier.choices = [
            (f"{n}: {_title(each)}", each.path) for n, each in enumerate(offered, 1)
        ]
        self.offer.setVisible(bool(offered))

    def _ask_delete(self) -> None:
        path, box = self.earlier.value, QMessageBox(self)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setText(f"Delete the automatic save {self.earlier.current_choice} for good?")
        box.setStandardButtons(QMessageBox.StandardButton.Yes | QMessageBox.StandardButton.No)
        if box.exec() == QMessageBox.StandardButton.Yes:
            path.unlink(missing_ok=True)
            self.look_for_earlier()

    def _ask_save(self) -> None:
        if (document := self.document) is None:
            return
        start = document.annotation.saved_as or _suggest_path(document, self._host.folder)
        dialog = QFileDialog(self, f"Save {document.layer.name}", str(start), _SAVED)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(".tif")  # Or Open… would not list the file.
        if dialog.exec():
            self.save(dialog.selectedFiles()[0])

    def _ask_open(self) -> None:
        name = QFileDialog.getOpenFileName(self, "Open labels", str(self._host.folder), _OPENED)[0]
        if name and is_zarr(folder := Path(name).parent):
            self.open(folder)
        elif ending(name, (".geojson", ".json", ".zip", ".roi")):
            self.chose_outlines.emit(name)
        elif name:
            self.open(name)


def _suggest_path(document: Document, directory: Path) -> Path:
    """Return the file of the document's label set, in `directory` if the image has no file."""
    label_set = document.annotation.work.label_set
    if (image_path := get_image_path(document.image)) is not None:
        with suppress(OSError, ValueError):
            repository = AnnotationRepository(image_path.parent)
            return repository.get_output_path(image_path.name, label_set)
    return directory / format_file_name(safe_name(document.image.name), label_set)


def _title(earlier: Earlier) -> str:
    kinds = ("class", "classes") if earlier.kind == "classes" else ("object", "objects")
    name = earlier.name or f"{earlier.image.get('name', '')} annotation"
    if earlier.label_set not in ("", DEFAULT_LABEL_SET):
        name = earlier.label_set
    return f"{earlier.count:,} {kinds[earlier.count != 1]}, {earlier.time:%d %b %H:%M}, {name}"
