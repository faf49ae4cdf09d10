"""Outlines that are drawn on the canvas itself: sharp at any zoom, and in no layer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import QLineF, QPointF, QRectF, Qt
from qtpy.QtGui import (
    QBrush,
    QColor,
    QPainter,
    QPainterPath,
    QPaintEvent,
    QPen,
    QPolygonF,
    QTransform,
)
from qtpy.QtWidgets import QWidget

from ..._grid.boxes import corner_of
from ...annotate.regions import Point, Region
from .internals import canvas_of, to_screen
from .placing import to_world

Colour = tuple[int, int, int, int]

_SIDE = 700  # Larger outlines are drawn from every n-th pixel.
_DOT = 3.5


class Sketch(NamedTuple):
    """Of a region in the plane in view."""

    layer: Layer
    region: Region
    edge: Colour
    fill: Colour = (0, 0, 0, 0)
    dots: Sequence[tuple[Point, Colour]] = ()
    is_hatched: bool = False


class Glass(QWidget):
    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(canvas_of(viewer))
        self._viewer = viewer
        self.outlines: dict[str, Sketch] = {}
        self._paths: dict[str, tuple[QPainterPath, list[int]]] = {}
        self._divider: tuple[float, str, str] | None = None
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.show()

    def draw(self, name: str, outline: Sketch | None) -> None:
        """In place of the last of that name."""
        dims = self._viewer.dims
        axes = (
            []
            if outline is None
            else [axis - dims.ndim + outline.region.mask.ndim for axis in dims.displayed]
        )
        if outline is None or len(axes) != 2 or min(axes) < 0:
            self._paths.pop(name, None)
            if self.outlines.pop(name, None) is not None:
                self.update()
            return
        self.outlines[name], self._paths[name] = outline, (_path_of(outline.region, axes), axes)
        self.follow_view()

    def divide(self, divider: tuple[float, str, str] | None) -> None:
        """A line at a share of the width, and a caption to each side."""
        if divider != self._divider:
            self._divider = divider
            self.follow_view(is_needed=True)

    def follow_view(self, *_: object, is_needed: bool = False) -> None:
        if is_needed or self.outlines or self._divider:
            self.resize(canvas_of(self._viewer).size())
            self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        painter, viewer = QPainter(self), self._viewer
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        is_plain = viewer.dims.ndisplay == 2 and not viewer.canvas.grid.enabled
        for name, outline in self.outlines.items() if is_plain else ():
            path, axes = self._paths[name]
            if outline.layer not in viewer.layers or outline.layer.ndim != outline.region.mask.ndim:
                continue
            corner, steps = np.array(corner_of(outline.region.box)), np.eye(outline.layer.ndim)
            origin, down, across = (
                self._on_screen(outline.layer, corner + step) for step in (0, *steps[axes])
            )
            transform = QTransform(*(across - origin), *(down - origin), *origin)
            painter.setPen(QPen(QColor(*outline.edge), 1.5))
            style = (
                Qt.BrushStyle.DiagCrossPattern if outline.is_hatched else Qt.BrushStyle.SolidPattern
            )
            painter.setBrush(QBrush(QColor(*outline.fill), style))
            painter.drawPath(transform.map(path))
            painter.setPen(QColor("black"))
            for point, colour in outline.dots:
                painter.setBrush(QColor(*colour))
                painter.drawEllipse(QPointF(*self._on_screen(outline.layer, point)), _DOT, _DOT)
        if self._divider is not None and is_plain:
            self._draw_divider(painter, *self._divider)
        painter.end()

    def _draw_divider(self, painter: QPainter, share: float, *captions: str) -> None:
        x, height = share * self.width(), painter.fontMetrics().height() + 6
        painter.setPen(QPen(QColor("white"), 2))
        painter.drawLine(QLineF(x, 0, x, self.height()))
        for side, caption in enumerate(captions):
            width = painter.fontMetrics().horizontalAdvance(caption) + 12
            box = QRectF(x + 4 if side else x - 4 - width, 4, width, height)
            painter.fillRect(box, QColor(0, 0, 0, 190))
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, caption)

    def _on_screen(self, layer: Layer, pixel: Sequence[float]) -> np.ndarray:
        world = to_world(self._viewer, layer, pixel)[list(self._viewer.dims.displayed)]
        return np.array(to_screen(self._viewer, world.tolist()))


def _path_of(region: Region, axes: list[int]) -> QPainterPath:
    from skimage.measure import find_contours

    mask = np.moveaxis(region.mask, axes, (0, 1))
    step, path = max(mask.shape) // _SIDE + 1, QPainterPath()
    mask = mask.reshape(*mask.shape[:2], -1)[::step, ::step, 0]
    for contour in find_contours(np.pad(mask, 1), 0.5):
        path.addPolygon(QPolygonF([QPointF(x, y) for y, x in ((contour - 1) * step).tolist()]))
    return path
