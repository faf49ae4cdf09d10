"""Outlines on the image: the open object with its clicks."""

import numpy as np
from qtpy.QtCore import QObject

from ..._grid.boxes import box_between
from ...annotate.regions import Plane, Point, Region, in_plane
from ..common.background import Later
from ..common.glass import Sketch
from .document import Document

WHITE, RED, VEILED = (255, 255, 255, 255), (255, 70, 70, 255), (255, 255, 255, 40)
_GREEN, _YELLOW = (0, 255, 120, 255), (255, 220, 0, 255)
_SEEN = 1000  # Pixels to each side, in which a label is looked for.


def label_in_plane(labels: np.ndarray, label: int, near: Point, plane: Plane) -> Region:
    box = in_plane(box_between(np.subtract(near, _SEEN), np.add(near, _SEEN), labels.shape), plane)
    return Region(box, (labels[box] == label) & (label != 0)).trimmed()


class Marker(QObject):
    """Shows the open object in the slice in view: a dot per click, green inside and red outside."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self._focus: Point = ()
        self._drawing = Later(
            self, lambda: document.host.glass.draw("open object", self._outline())
        )
        dims, layer = document.viewer.dims.events, document.layer.events
        document.acted.connect(self.focus_on)
        for signal in (dims.point, dims.order, dims.ndisplay, layer.visible, layer.selected_label):
            document.connections.add(signal, self._drawing.ask)
        document.connections.add(document.annotation.changed, self._drawing.ask)

    def focus_on(self, point: Point = ()) -> None:
        """Show the label at a pixel in place of the open object, until the next gesture."""
        self._focus = point
        self._drawing.start()

    def close(self) -> None:
        self._drawing.stop()
        self._document.host.glass.draw("open object", None)

    def _outline(self) -> Sketch | None:
        document = self._document
        clicks = [(self._focus, True)] if self._focus else document.annotator.clicks
        if not clicks or (plane := document.visible_plane()) is None:
            return None
        label = int(document.labels[self._focus]) if self._focus else document.annotator.label
        dots = [
            (point, _GREEN if inside else RED)
            for point, inside in clicks
            if all(point[axis] == at for axis, at in plane.items())
        ]
        region = label_in_plane(document.labels, label, clicks[-1][0], plane)
        return Sketch(document.layer, region, _YELLOW, dots=dots)
