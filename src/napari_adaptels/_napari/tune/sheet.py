"""The contact sheet: a tile per trial."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QBuffer, QEvent, QPointF, QRectF, QSize, Qt, Signal
from qtpy.QtGui import QImage, QPainter, QPaintEvent, QPen, QResizeEvent
from qtpy.QtWidgets import QAbstractButton, QGridLayout, QLabel, QSizePolicy, QWidget

from ..._methods.table import METHODS
from ..._settings import Settings
from ...tuning.pictures import Backdrop
from ...tuning.trials import Trial

_ENLARGED = 560
_LEGIBLE_SEGMENT = 9  # Screen pixels across.
MOST_ZOOM, _CLICK_SLACK = 32, 4
_OVERSAMPLING = 1.4  # Lines finer than a screen pixel leave more of a small tile visible.


def _image(rgb: np.ndarray) -> QImage:
    height, width, _ = rgb.shape
    return QImage(rgb.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888).copy()


@dataclass
class _Lens:
    """What all tiles show."""

    zoom: float = 1.0
    middle: tuple[float, float] = (0.5, 0.5)  # Down and across, from 0 to 1.


class TrialButton(QAbstractButton):
    dragged = Signal(float, float)  # Down and across, in shares of the picture.
    wheeled = Signal(float)

    def __init__(self, trial: Trial, backdrop: Backdrop, lens: _Lens) -> None:
        super().__init__()
        self.trial, self.is_current, self._lens = trial, False, lens
        self._backdrop, self._picture = backdrop, QImage()
        self._drawn: object = None
        self._grabbed, self._is_dragged = QPointF(), False
        self.setText(f"{trial.caption}: {trial.count:,} segments")
        self._hint = f"{trial.row}, {trial.caption}: {trial.count:,} segments. Click to use it."
        self.setToolTip(self._hint)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        return QSize(80, 80)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        height = round(self.width() * min(self._backdrop.tallness, 1))
        self.setFixedHeight(height + self.fontMetrics().height() + 2)

    def event(self, event: QEvent | None) -> bool:
        if event and event.type() == QEvent.Type.ToolTip and self.toolTip() == self._hint:
            file = QBuffer()
            _image(self._backdrop.outlined(self.trial.labels, _ENLARGED)).save(file, "PNG", 90)
            source = f"data:image/png;base64,{file.data().toBase64().data().decode()}"
            self.setToolTip(f'<img src="{source}"><br>{self._hint}')
        return super().event(event)

    def mousePressEvent(self, event: Any) -> None:
        self._grabbed, self._is_dragged = event.position(), False
        super().mousePressEvent(event)

    def mouseMoveEvent(self, event: Any) -> None:
        moved = event.position() - self._grabbed
        if self._is_dragged or moved.manhattanLength() > _CLICK_SLACK:
            self._grabbed, self._is_dragged = event.position(), True
            self.setDown(False)  # So that letting go is no click.
            height, width = self._picture.height(), self._picture.width()
            scale = max(height, width, 1) / self.width()
            self.dragged.emit(moved.y() * scale / max(height, 1), moved.x() * scale / max(width, 1))

    def wheelEvent(self, event: Any) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.wheeled.emit(1.25 ** (event.angleDelta().y() / 120))
        else:
            event.ignore()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        scale = _OVERSAMPLING * self.devicePixelRatioF()
        side = round(self.width() * scale)
        if self._drawn != (view := (side, self._lens.zoom, self._lens.middle)):
            self._drawn = view
            self._picture = _image(self._backdrop.outlined(self.trial.labels, *view))
        width, height = self._picture.width() / scale, self._picture.height() / scale
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(QRectF((self.width() - width) / 2, 0, width, height), self._picture)
        below = Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignHCenter
        painter.drawText(self.rect(), below, self.text())
        if self.is_current or self.hasFocus():
            painter.setPen(QPen(painter.pen().color(), 3 if self.is_current else 1))
            painter.drawRect(self.rect().adjusted(0, 0, -1, -1))
        painter.end()


class Sheet(QWidget):
    chosen = Signal(object)  # Settings
    zoomed = Signal(float)

    def __init__(self) -> None:
        super().__init__()
        self.tiles: list[TrialButton] = []
        self._columns: list[float] = []
        self._magnifies, self._segments_across, self._lens = True, 0.0, _Lens()
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(2)
        self._grid.setAlignment(Qt.AlignmentFlag.AlignTop)

    def start(self, rows: list[str], columns: list[float]) -> None:
        self.tiles, self._rows, self._columns = [], rows, columns
        self._lens.middle = 0.5, 0.5
        while (item := self._grid.takeAt(0)) is not None:
            if (widget := item.widget()) is not None:
                widget.hide()
                widget.deleteLater()
        for column in range(max(self._grid.columnCount(), len(columns))):
            self._grid.setColumnStretch(column, int(column < len(columns)))
        for number, title in enumerate(rows):
            self._grid.addWidget(QLabel(title), 2 * number, 0, 1, len(columns))

    def add(self, trial: Trial, backdrop: Backdrop) -> None:
        tile = TrialButton(trial, backdrop, self._lens)
        tile.dragged.connect(self.pan)
        tile.wheeled.connect(lambda factor: self.zoom_to(self._lens.zoom * factor))
        tile.clicked.connect(partial(self._choose, trial.settings))
        row, column = self._rows.index(trial.row), self._columns.index(trial.column)
        self._grid.addWidget(tile, 2 * row + 1, column)
        if not self.tiles:
            in_plane = np.count_nonzero(np.bincount(trial.labels[backdrop.plane].ravel()))
            self._segments_across = float(in_plane) ** 0.5
            self.magnify(self._magnifies)
        self.tiles.append(tile)

    def magnify(self, on: bool) -> None:
        """Show in all tiles only as much of the middle as leaves the finest segments legible."""
        self._magnifies = on
        width = self.width() / len(self._columns or [1])
        self.zoom_to(self._segments_across * _LEGIBLE_SEGMENT / width if on else 1)

    def zoom_to(self, zoom: float) -> None:
        self._lens.zoom = min(max(zoom, 1), MOST_ZOOM)
        self.zoomed.emit(self._lens.zoom)
        self.pan(0, 0)

    def pan(self, down: float, across: float) -> None:
        lens, rim = self._lens, 0.5 / self._lens.zoom
        y, x = np.clip(np.subtract(lens.middle, np.divide((down, across), lens.zoom)), rim, 1 - rim)
        lens.middle = y, x
        for tile in self.tiles:
            tile.update()

    def mark(self, current: Settings) -> None:
        """Frame the tile that shows these settings."""
        names = ("method", "for_features", *METHODS[current.method].settings)
        for tile in self.tiles:
            same = all(getattr(tile.trial.settings, n) == getattr(current, n) for n in names)
            if same != tile.is_current:
                tile.is_current = same
                tile.update()

    def _choose(self, settings: Settings, *_: object) -> None:
        self.chosen.emit(settings)
