"""Decides which label set an annotation layer is, and which set an image opens with."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from napari.layers import Image, Layer
from qtpy.QtCore import QObject, Signal

from ..._session.annotation import Annotation
from ..._session.label_set_names import check_label_set_name, get_original_name, is_backup_name
from ..._session.label_sets import (
    LoadedAnnotation,
    find_label_set,
    load_annotation,
    rename_label_set,
)
from ..._session.ownership import Role
from ..._session.repository import AnnotationFile
from ...annotate.revisions import compute_revision
from ...annotate.work import classes_of
from ..common.connections import Connections
from .desk import Desk
from .document import Document, format_layer_name
from .image_label_sets import ImageLabelSets, get_channel_name


class LabelSetController(QObject):
    """It must be created before anything else connects to `desk.opened`."""

    names_changed = Signal()
    message_changed = Signal()
    instances_loaded = Signal()  # The selected label is now in use.

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self.message = ""  # What went wrong when the active set was opened.
        self._desk = desk
        self._host = desk.host
        self._session = desk.host.session
        self._previous_name = ""  # Of the set that was active last,
        self._previous_directory: Path | None = None  # and the directory of its image.
        self._channel_layers: tuple[Layer, ...] = ()  # The additional ones, as last recorded.
        self._pending_autosave: LoadedAnnotation | None = None  # It waits for its channel.
        self._connections = Connections()
        self._connections.add(self._session.choice_changed, self._record_channels)
        desk.opened.connect(self._on_document_opened)
        desk.label_set_needed.connect(self._open_initial_set)

    @property
    def document(self) -> Document | None:
        return self._desk.document

    def close(self) -> None:
        self._connections.clear()

    def get_label_sets(self) -> ImageLabelSets | None:
        """Return the label sets of the active image, or None while no image is ready."""
        image = self._desk.image
        return None if image is None else ImageLabelSets(self._host, image)

    def create_label_set(self) -> None:
        """Open an empty set of instances under an unused name."""
        if label_sets := self.get_label_sets():
            self._desk.start_empty_layer(label_sets.choose_new_name(), "instances", {})

    def select_label_set(self, name: str) -> None:
        """Activate the set `name` on its channel, from its layer or file, or else empty."""
        if not name or (label_sets := self.get_label_sets()) is None:
            return
        if layer := label_sets.open_layers.get(name):
            layer.visible = True
            self._desk.choose(layer)
            return
        file = label_sets.stored.get(name)
        annotated_layer = file and label_sets.find_annotated_layer(file)
        image = annotated_layer or label_sets.find_template_layer(name)
        if image is not self._desk.image:
            self._switch_channel(image, name)
        elif file is not None:
            self._load_file(name, file, is_matching=annotated_layer is not None)
        else:
            self._start_empty_set(name, label_sets)

    def rename_label_set(self, name: str) -> None:
        """Rename the active set. Raises a ValueError for an invalid name or one that is in use."""
        document = self._desk.document
        if document is None or name == document.annotation.work.label_set:
            return
        check_label_set_name(name)
        if is_backup_name(name):
            raise ValueError(f"The name {name!r} is reserved for backups.")
        old_name = document.annotation.work.label_set
        label_sets = ImageLabelSets(self._host, document.image)
        for other in label_sets.list_used_names():
            if other != old_name and other.casefold() == name.casefold():
                raise ValueError(f"This image already has a label set named {other!r}.")
        rename_label_set(document.annotation, name, label_sets.path)
        teachers = self._session.teachers
        if not (teachers[name].has_model or is_backup_name(old_name)):
            teachers[name] = teachers.pop(old_name, teachers[name])
        self._take_over_namesakes(document.annotation, label_sets)
        self.refresh_names()

    def open_loaded(self, loaded: LoadedAnnotation, keeps_name: bool = False) -> None:
        """Open the content of a file as a layer. Raises a ValueError if its shape does not fit.

        A file of the image's own sets opens as that set. Any other becomes a new set, unless it
        `keeps_name`, as an automatic save does.
        """
        if (label_sets := self.get_label_sets()) is None:
            return
        if keeps_name and loaded.work.label_set:
            image = label_sets.find_annotated_layer(AnnotationFile(loaded.path))
            if image is not None and image is not self._desk.image:
                self._pending_autosave = loaded
                self._switch_channel(image, loaded.work.label_set)
                return
        stored_name = find_label_set(label_sets.stored, loaded.path)
        name = stored_name or ""
        if keeps_name and self._desk.document is not None:
            name = loaded.work.label_set or self._desk.document.annotation.work.label_set
        work = replace(self._desk.fit_work(loaded.work), label_set=name)
        self._desk.start_layer(work, is_stored=stored_name is not None)
        if (document := self._desk.document) is None:
            return
        if stored_name and loaded.revision:
            document.annotation.record_file(label_sets.stored[stored_name].path, loaded.revision)
        if loaded.settings is not None:
            self._session.apply(loaded.settings)
        if document.kind == "instances":
            self.instances_loaded.emit()

    def refresh_names(self) -> None:
        """Show the active set's name in the list, and on its layer unless the user named that."""
        if (document := self._desk.document) is not None:
            layer = document.layer
            name = document.annotation.work.label_set
            self._previous_name = get_original_name(name)
            if self._desk.is_generated(layer) and Role.ANNOTATION in layer.name:
                layer.name = format_layer_name(document.image, name)
        self.names_changed.emit()

    def _open_initial_set(self, requested_name: str) -> None:
        """Give the active image a set: `requested_name`, or else the one that suits it best."""
        if (label_sets := self.get_label_sets()) is None:
            return
        name = requested_name or label_sets.choose_initial_name(self._get_previous_name(label_sets))
        file = label_sets.stored.get(name)
        if requested_name and name in label_sets.open_layers:
            self.select_label_set(name)
        elif file is None:
            self._start_empty_set(name, label_sets)
        elif not label_sets.is_outdated(file):
            self.select_label_set(name)
        elif (image := label_sets.find_template_layer(name)) is not self._desk.image:
            self._switch_channel(image, name)
        else:
            self._start_over_outdated_file(name, file)
        if (autosave := self._pending_autosave) is not None:
            self._pending_autosave = None
            self.open_loaded(autosave, keeps_name=True)

    def _load_file(self, name: str, file: AnnotationFile, is_matching: bool) -> None:
        try:
            self.open_loaded(load_annotation(file.path))
        except (MemoryError, OSError, ValueError) as error:
            self._desk.start_empty_layer(name)
            self._show_message(f"{file.path.name} was not opened: {error}")
        else:
            if not is_matching:
                self._show_message(f"{file.path.name} was made on other pixels than this layer's.")

    def _start_empty_set(self, name: str, label_sets: ImageLabelSets) -> None:
        """Continue the previous set's classes, or take those that other images have for `name`."""
        template = label_sets.templates.get(name)
        if template is None or name == self._get_previous_name(label_sets):
            self._desk.start_empty_layer(name)
            return
        kind = template.header.get("kind", "instances")
        classes = classes_of(template.header) if kind == "classes" else {}
        self._desk.start_empty_layer(name, kind, classes, template.channels)

    def _start_over_outdated_file(self, name: str, file: AnnotationFile) -> None:
        self._desk.start_empty_layer(name)
        if (document := self._desk.document) is not None:
            with suppress(OSError):  # Then the first write is a conflict, which loses nothing.
                document.annotation.record_file(file.path, compute_revision(file.path))
        self._show_message(
            f"{file.path.name} was not opened, because it was made on other pixels: the image has "
            "been replaced. Open… loads it anyway."
        )

    def _switch_channel(self, image: Image, name: str) -> None:
        assert self._session.choice is not None
        self._desk.requested_label_set = name
        self._session.choose(replace(self._session.choice, image=image, channels=()))

    def _get_previous_name(self, label_sets: ImageLabelSets) -> str:
        """Return the name of the set that was active before, if it should carry over.

        It does within a directory, and wherever its model follows.
        """
        is_neighbor = label_sets.path and label_sets.path.parent == self._previous_directory
        has_model = self._session.teachers[self._previous_name].has_model
        return self._previous_name if is_neighbor or has_model else ""

    def _on_document_opened(self) -> None:
        self._show_message("")
        if (document := self._desk.document) is None:
            self.names_changed.emit()
            return
        annotation = document.annotation
        label_sets = ImageLabelSets(self._host, document.image)
        if not annotation.work.label_set:
            annotation.update(label_set=self._choose_name(document, label_sets))
        annotation.activate()
        self._take_over_namesakes(annotation, label_sets)
        self._restore_channels(annotation, document.image, label_sets)
        self._previous_directory = label_sets.path and label_sets.path.parent
        self.refresh_names()

    def _choose_name(self, document: Document, label_sets: ImageLabelSets) -> str:
        """Name a layer that the user chose or imported. It replaces an empty active set."""
        others = [a for a in label_sets.open_annotations.values() if a.work.label_set]
        if others and others[-1].work.is_empty and not document.annotation.work.is_empty:
            return others[-1].work.label_set
        if document.annotation.work.is_empty or not label_sets.list_names():
            return label_sets.choose_empty_set_name(self._get_previous_name(label_sets))
        is_generated = self._desk.is_generated(document.layer)
        return label_sets.choose_unused_name("imported" if is_generated else document.layer.name)

    def _take_over_namesakes(self, annotation: Annotation, label_sets: ImageLabelSets) -> None:
        """Inherit the files that other layers of the same set have read. Empty ones leave it."""
        for other in label_sets.open_annotations.values():
            if other is not annotation and other.work.label_set == annotation.work.label_set:
                annotation.files = other.files | annotation.files
                if other.work.is_empty:
                    other.files = {}
                    other.saved_as = None
                    other.update(label_set="")

    def _restore_channels(
        self, annotation: Annotation, image: Image, label_sets: ImageLabelSets
    ) -> None:
        if (choice := self._session.choice) is None:
            return
        self._channel_layers = choice.channels
        if not annotation.work.channels or annotation.writer is not None:
            annotation.update(channels=tuple(map(get_channel_name, (image, *choice.channels))))
            return
        names = annotation.work.channels[1:]
        if names == tuple(map(get_channel_name, choice.channels)):
            return
        layers, missing_names = label_sets.find_additional_layers(names)
        self._channel_layers = tuple(layers)
        if self._channel_layers != choice.channels:
            self._session.choose(replace(choice, channels=self._channel_layers))
        if missing_names:
            self._show_message(
                f"This label set was made with the additional channels {', '.join(missing_names)}, "
                "which are not open."
            )

    def _record_channels(self) -> None:
        document = self._desk.document
        choice = self._session.choice
        if document is None or choice is None or choice.image is not document.image:
            return
        if choice.channels != self._channel_layers:
            self._channel_layers = choice.channels
            layers = (choice.image, *choice.channels)
            document.annotation.update(channels=tuple(map(get_channel_name, layers)))

    def _show_message(self, message: str) -> None:
        self.message = message
        self.message_changed.emit()
