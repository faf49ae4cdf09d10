"""Plots of a sweep in napari's theme, with the current T marked and clickable."""

from matplotlib.axes import Axes
from matplotlib.backend_bases import MouseEvent
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from napari.utils.theme import get_theme
from qtpy.QtCore import QLineF, Qt, Signal
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen, QShowEvent

from ..._settings import Settings
from ...tuning.plots import column_of, draw_plots, measures, settings_at
from ...tuning.trials import Trial

_ROW_HEIGHT = 125


class Plots(FigureCanvasQTAgg):
    chosen = Signal(object)  # Settings

    def __init__(self) -> None:
        super().__init__(Figure(figsize=(3, 2.5)))
        self.axes: list[Axes] = []
        self.marked: float | None = None
        self._trials: list[Trial] = []
        self._current, self._theme, self._is_stale = Settings(), "dark", True
        self.setToolTip("The dashed line is the scale in Superpixels. Click to move it.")
        self.mpl_connect("button_press_event", self._click)

    def plot(self, trials: list[Trial], theme: str) -> None:
        """Drawing is slow, so it waits until the plots are on screen."""
        self._trials, self._theme, self._is_stale = trials, theme, True
        if self.isVisible():
            self._build()

    def mark(self, current: Settings) -> None:
        self._current = current
        self.marked = column_of(self._trials, current) if self._trials else None
        self.update()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self._is_stale:
            self._build()

    def paintEvent(self, event: QPaintEvent) -> None:
        """Qt draws the mark, so that a drag of T does not wait for Matplotlib."""
        super().paintEvent(event)
        if self.marked is None:
            return
        painter = QPainter(self)
        painter.setPen(QPen(QColor(get_theme(self._theme).text.as_hex()), 1, Qt.PenStyle.DashLine))
        for axes in self.axes:
            ends = axes.get_xaxis_transform().transform([(self.marked, 0), (self.marked, 1)])
            (x, bottom), (_, top) = ends / self.device_pixel_ratio
            painter.drawLine(QLineF(x, self.height() - bottom, x, self.height() - top))
        painter.end()

    def _build(self) -> None:
        theme = get_theme(self._theme)
        self.figure.clear()
        self.figure.set_facecolor(theme.background.as_hex())
        self.axes, self._is_stale = [], False
        if self._trials:
            rows = len(measures(self._trials)) // 2 + 1
            self.setFixedHeight(rows * _ROW_HEIGHT)
            self.axes = draw_plots(self.figure, self._trials, theme.text.as_hex())
            edge = 0.15 / rows
            self.figure.subplots_adjust(0.11, edge, 0.97, 1 - edge, wspace=0.35, hspace=0.45)
        self.draw_idle()

    def _click(self, event: MouseEvent) -> None:
        if event.inaxes in self.axes and event.xdata is not None:
            self.chosen.emit(settings_at(self._trials, self._current, event.xdata))
