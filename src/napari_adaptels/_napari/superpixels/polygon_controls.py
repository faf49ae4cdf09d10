"""The controls for polygons, and the Shapes layer that follows them."""

from magicgui.widgets import CheckBox, FloatSpinBox, PushButton
from napari.layers import Image
from qtpy.QtWidgets import QVBoxLayout, QWidget

from ..._session.subject import Subject
from ..._session.view import Result, View
from ..common.controls import Form, Message, side_by_side
from ..common.host import Host
from .shapes import Polygons


class PolygonControls(QWidget):
    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host
        self.shapes: Polygons | None = None
        self.wanted = CheckBox(text="Polygons", tooltip="Show the segments as a Shapes layer.")
        self.tolerance = FloatSpinBox(
            value=1,
            min=0,
            max=100,
            step=0.5,
            tooltip="How far, in pixels, a polygon may stray from its segment. 0 is exact.",
        )
        self.all_slices = PushButton(text="All slices", tooltip="Make the polygons of every slice.")
        self.note = Message()
        self._row = side_by_side(self.tolerance, self.all_slices)
        self._form = Form([("", self.wanted), ("Tolerance", self._row)])
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._form)
        layout.addWidget(self.note)

    def get_export_tolerance(self) -> float:
        """Return the tolerance of the displayed polygons, or 0 (exact) while they are off."""
        return float(self.tolerance.value) if self.wanted.value else 0

    def take(self, image: Image) -> None:
        self.shapes = Polygons(self._host, image)
        self.shapes.noted.connect(self.note.say)

    def let_go(self, result: Result | None) -> None:
        if self.shapes is not None:
            self.shapes.close(result)
        self.shapes = None
        self.note.say("")

    def remove(self) -> None:
        if self.shapes is not None:
            self.shapes.remove()
        self.note.say("")

    def show_rows(self, subject: Subject | None) -> None:
        self._form.show_row(self._row, self.wanted.value)
        self.all_slices.visible = (
            subject is not None and len(subject.shape) > 2 and not subject.lazy
        )

    def follow(self, subject: Subject | None, result: Result | None, view: View | None) -> None:
        self.show_rows(subject)
        if not self.wanted.value:
            self.remove()
        elif self.shapes and subject and result and (result.final or subject.lazy):
            self.shapes.follow(result, view, self.tolerance.value)

    def make_all(self, result: Result | None, view: View | None) -> None:
        if self.shapes and view and result and result.final:
            self.shapes.make_all(result, view, self.tolerance.value)
