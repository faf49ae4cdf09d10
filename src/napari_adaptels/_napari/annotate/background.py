"""Marking what is no object. The marks are saved with the annotation, but are no labels."""

import numpy as np
from qtpy.QtCore import QObject

from ..._grid.boxes import box_between, corner_of, shape_of, whole
from ...annotate.background import Runs, mask_of, runs_of, without
from ...annotate.regions import Plane, Point, Region, in_plane, line
from ..common.background import Later
from ..common.glass import Sketch
from ..common.internals import last_step
from .document import Document

_COLOUR = (255, 70, 70, 200)
_SCREEN_REACH = 4  # Of a stroke, to each side.
_REMEMBERED = 100


class BackgroundMarks(QObject):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self._earlier: list[tuple[object, Runs]] = []  # With the layer's last step at the time.
        self._drawing = Later(self, lambda: document.host.glass.draw("background", self._outline()))
        dims = document.viewer.dims.events
        document.background_changed.connect(self._drawing.ask)
        for signal in (dims.point, dims.order, dims.ndisplay, document.layer.events.visible):
            document.connections.add(signal, self._drawing.ask)
        self._drawing.start()

    def begin(self) -> None:
        """What follows is one undo step."""
        step = last_step(self._document.layer), self._document.annotation.work.background
        self._earlier = [*self._earlier[-_REMEMBERED:], step]

    def mark(self, region: Region, erase: bool = False) -> None:
        work = self._document.annotation.work
        if erase:
            self._document.set_background(without(work.background, region, work.corner))
        else:
            bare = Region(region.box, region.mask & (work.labels[region.box] == 0))
            self._document.set_background(work.background | runs_of(bare, work.corner))

    def stroke(self, start: Point, end: Point, plane: Plane, erase: bool) -> None:
        document = self._document
        zoom = document.viewer.scene.camera.zoom * abs(document.layer.scale[-1])
        reach, shape = max(round((1 + erase) * _SCREEN_REACH / zoom), 1), document.labels.shape
        boxes = (
            in_plane(box_between(np.subtract(point, reach), np.add(point, reach + 1), shape), plane)
            for point in [*line(start, end)[::reach], end]
        )
        dabs = [Region(box, np.ones(document.labels[box].shape, bool)) for box in boxes]
        self.mark(Region.union(dabs), erase)

    def undo(self) -> None:
        """The last marks, if nothing was painted since; or else that."""
        if self._earlier and self._earlier[-1][0] is last_step(self._document.layer):
            self._document.set_background(self._earlier.pop()[1])
        else:
            self._document.layer.undo()

    def close(self) -> None:
        self._drawing.stop()
        self._document.host.glass.draw("background", None)

    def _outline(self) -> Sketch | None:
        document, work = self._document, self._document.annotation.work
        if not work.background or (plane := document.visible_plane()) is None:
            return None
        box = in_plane(whole(work.labels.shape), plane)
        corner = np.add(work.corner, corner_of(box)).tolist()
        region = Region(box, mask_of(work.background, corner, shape_of(box))).trimmed()
        return Sketch(document.layer, region, _COLOUR, _COLOUR, is_hatched=True)
