"""What the three panels share: one shows at a time, and a closed one leaves nothing behind."""

from collections.abc import Sequence
from typing import ClassVar

from napari.components import ViewerModel
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QDockWidget,
    QMainWindow,
    QSlider,
    QTabBar,
    QVBoxLayout,
    QWidget,
)

from .background import Later
from .connections import Connections
from .controls import Control, Scroller, stacked
from .header import PanelHeader
from .host import host_of

_LEAST_HEIGHT, _LEAST_WIDTH = 120, 340


class DockedWidget(QWidget):
    """A view of its window's session. Calls `shut_down` once, when it or its dock is closed."""

    title: ClassVar[str]
    share_of_window: ClassVar[float] = 0  # Of its width.

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        self.host = host_of(napari_viewer)
        self.viewer, self.session = self.host.viewer, self.host.session
        self.connections = Connections()
        self.closed = False
        self.header, self._widening = (
            PanelHeader(self.host, self.title),
            Later(self, self._take_width),
        )
        for signal in (
            self.session.choice_changed,
            self.session.subject_changed,
            self.host.layers_changed,
        ):
            self.connections.add(signal, self.header.show_choice)
        self.connections.add(self.viewer.scene.camera.events.zoom, self.header.area.after_zoom.ask)
        self.host.bring_forward(self)

    def shut_down(self) -> None:
        """Stop all work. The connections are gone already."""

    def lay_out(self, parts: Sequence[Control], footer: Sequence[Control] = ()) -> None:
        """The parts scroll between the header and the footer, which stay in sight.

        Messages belong at the top of the footer, where they move no control as they come and go.
        """
        self.scroller = Scroller(stacked(*parts), _LEAST_HEIGHT)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(8, 0, 8, 4)
        layout.addWidget(self.header)
        layout.addWidget(self.scroller, 1)
        layout.addWidget(stacked(self.header.notice, *footer))
        for kind in (QAbstractSpinBox, QComboBox, QSlider, QTabBar):
            for control in self.findChildren(kind):
                control.installEventFilter(self)
                if control.focusPolicy() == Qt.FocusPolicy.WheelFocus:
                    control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        for control in self.findChildren(QAbstractButton):
            control.clicked.connect(self.host.hand_keys_back)
        for choice in self.findChildren(QComboBox):
            choice.activated.connect(self.host.hand_keys_back)
        for slider in self.findChildren(QSlider):
            slider.sliderReleased.connect(self.host.hand_keys_back)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        """The wheel scrolls the panel, and not the control that slides under the pointer."""
        if event is None or event.type() != QEvent.Type.Wheel:
            return False
        QApplication.sendEvent(self.scroller.verticalScrollBar(), event)
        event.accept()
        return True

    def set_shown(self, is_shown: bool) -> None:
        """One that was pulled out of the window stays."""
        dock = self.parent()
        if isinstance(dock, QDockWidget) and (is_shown or not dock.isFloating()):
            dock.setVisible(is_shown)

    def showEvent(self, event: QShowEvent | None) -> None:
        if event is not None and not event.spontaneous() and not self.closed:
            self.host.bring_forward(self)
            self._widening.start()

    def _take_width(self) -> None:
        dock = self.parent()
        if isinstance(dock, QDockWidget) and isinstance(window := dock.parent(), QMainWindow):
            width = max(int(self.share_of_window * window.width()), _LEAST_WIDTH)
            window.resizeDocks([dock], [width], Qt.Orientation.Horizontal)

    def event(self, event: QEvent | None) -> bool:
        # napari closes a dock by taking the widget out of it, without a close event.
        kind = event and event.type()
        taken_out = kind == QEvent.Type.ParentChange and self.parent() is None
        if (taken_out or kind == QEvent.Type.Close) and not self.closed:
            self.closed = True
            self.connections.clear()
            self.header.close_down()
            self.shut_down()
            self.host.drop_panel(self)
        return super().event(event)
