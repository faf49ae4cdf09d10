"""Choosing what to paint: the next object, or a class with a name and a colour."""

from collections.abc import Iterable

from magicgui.widgets import ComboBox
from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog, QListWidget, QListWidgetItem

from ...annotate import LabelClass
from ..common.classes import colour_of
from ..common.controls import Form, Message, button, evenly
from .document import Document
from .section import Section

_LABEL = Qt.ItemDataRole.UserRole


class LabelChoice(Section):
    def __init__(self) -> None:
        super().__init__()
        self.kind = ComboBox(
            choices=[("Objects", "instances"), ("Classes", "classes")],
            tooltip="A label per object, or one per kind of thing.",
        )
        self.classes = QListWidget()
        self.classes.setToolTip("Click a class to paint it. Double-click to rename it.")
        self.classes.setFixedHeight(84)
        self._class_buttons = evenly(
            button("Add class", "A new class, with a label that is not in use.", self.add_class),
            button("Colour…", "Choose the colour of this class.", self._ask_colour),
        )
        self.current = Message()
        self.next = button("Next object (N)", "Go on to a label not in use.", self.next_object)
        self.stack(
            Form([("Labels are", self.kind)]),
            self.classes,
            self._class_buttons,
            evenly(self.current, self.next),
        )
        self.kind.changed.connect(self._chose_kind)
        self.classes.currentItemChanged.connect(self._chose_class)
        self.classes.itemChanged.connect(self._renamed)
        self._show()

    def take(self, document: Document | None) -> None:
        super().take(document)
        if document is not None:
            document.classes_changed.connect(self._show)
            document.connections.add(document.layer.events.selected_label, self._show_current)
        self._show()

    def next_object(self) -> None:
        """Of classes, the next object keeps the label."""
        if self.document is not None and self.document.kind == "classes":
            self.document.act(self.document.annotator.finish)
        else:
            self._select_unused(0)

    def add_class(self) -> None:
        if (document := self.document) and self._select_unused(max(document.classes, default=0)):
            self._name([document.layer.selected_label])

    def set_class(self, label: int, **changes: str) -> None:
        if self.document is not None:
            classes = self.document.classes
            classes[label] = classes[label]._replace(**changes)
            self.document.set_classes("classes", classes)

    def _select_unused(self, above: int) -> bool:
        if self.document is None:
            return False
        try:
            self.document.layer.selected_label = self.document.annotator.next_object(above)
        except ValueError as error:
            self.message.say(str(error))
            return False
        self.message.say("")
        self.document.acted.emit()
        return True

    def _name(self, labels: Iterable[int]) -> None:
        if self.document is not None:
            new = {n: LabelClass(f"Class {n}", colour_of(n)) for n in labels}
            self.document.set_classes("classes", new | self.document.classes)

    def _chose_kind(self) -> None:
        if (document := self.document) is None:
            return
        if self.kind.value == "classes" and not document.classes:
            self._name(range(1, min(max(int(document.labels.max()), 2), 50) + 1))
        else:
            document.set_classes(self.kind.value, document.classes)

    def _chose_class(self, item: QListWidgetItem | None) -> None:
        if item is not None and self.document is not None:
            self.document.layer.selected_label = item.data(_LABEL)

    def _renamed(self, item: QListWidgetItem) -> None:
        self.set_class(item.data(_LABEL), name=item.text())

    def _ask_colour(self) -> None:
        if (item := self.classes.currentItem()) is not None:
            colour = QColorDialog.getColor(item.data(Qt.ItemDataRole.DecorationRole), self)
            if colour.isValid():
                self.set_class(item.data(_LABEL), colour=colour.name())

    def _show(self) -> None:
        kind = self.document.kind if self.document else "instances"
        classes = sorted(self.document.classes.items()) if self.document else []
        with self.kind.changed.blocked(), QSignalBlocker(self.classes):
            self.kind.value = kind
            while self.classes.count() > len(classes):
                self.classes.takeItem(0)
            for row, (label, (name, colour)) in enumerate(classes):
                item = self.classes.item(row) or QListWidgetItem(self.classes)
                item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
                item.setText(name)
                item.setData(Qt.ItemDataRole.DecorationRole, QColor(colour_of(label, colour)))
                item.setData(_LABEL, label)
        for control in (self.classes, self._class_buttons):
            control.setVisible(kind == "classes")
        self._show_current()

    def _show_current(self) -> None:
        label = self.document.layer.selected_label if self.document else 1
        labels = sorted(self.document.classes) if self.document else []
        with QSignalBlocker(self.classes):
            self.classes.setCurrentRow(labels.index(label) if label in labels else -1)
        # napari's own "new" button knows only the open region.
        is_object = self.document is not None and self.document.kind == "instances"
        taken = self.document.annotation.taken if self.document and is_object else 0
        self.current.say(f"Painting label {label}" + ", used before" * bool(0 < label <= taken))
