"""Small controls that the widgets share."""

import math
from collections.abc import Callable, Sequence

from magicgui.widgets import ComboBox, Select, Widget
from qtpy.QtCore import QSignalBlocker, QSize, Qt, QTimer, Signal
from qtpy.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QScrollArea,
    QSlider,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

_DOCK_WIDTH = 315

Control = QWidget | Widget  # Qt's or magicgui's.

_STEPS_PER_DECADE, _MAIN_SLIDER = 200, 200
_LABEL_WIDTH = 94  # So that separate forms line up.


class _NumberBox(QDoubleSpinBox):
    def textFromValue(self, value: float) -> str:
        return self.locale().toString(value, "g", 6).replace(self.locale().groupSeparator(), "")


class LogSlider(QWidget):
    """A logarithmic slider with a typed value, which may lie beyond the slider's ends."""

    changed = Signal(float)

    def __init__(self, value: float, low: float, high: float, tooltip: str, name: str = "") -> None:
        """With a `name`, it is a main slider, which has the whole row and says what it does."""
        super().__init__()
        self.native = self  # As on magicgui's controls.
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setPageStep(_STEPS_PER_DECADE // 10)
        self.box = _NumberBox()
        self.box.setDecimals(3)
        self.box.setRange(0.001, 1e9)
        self.box.setKeyboardTracking(False)
        self.box.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
        self.box.setStepType(QDoubleSpinBox.StepType.AdaptiveDecimalStepType)
        self.box.setStyleSheet("min-width: 44px; max-width: 44px; padding: 1px 4px")
        self.setToolTip(tooltip)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(0)
        layout.setColumnStretch(0, 1)
        layout.addWidget(self.slider, 1, 0, 1, 2)
        layout.addWidget(self.box, 1, 3)
        if name:
            self.slider.setMinimumWidth(_MAIN_SLIDER)
            for text, place in (("finer", (0, 0)), ("coarser", (0, 1)), (name, (1, 2))):
                layout.addWidget(QLabel(text), *place)
        self.show_value(value)
        self.set_span(low, high)
        self.slider.valueChanged.connect(self._dragged)
        self.box.valueChanged.connect(self._set)

    @property
    def value(self) -> float:
        return self._value

    @value.setter
    def value(self, value: float) -> None:
        self._set(value)

    def show_value(self, value: float) -> None:
        """Set the value without a signal."""
        self._value = float(value)
        if 0 < value < math.inf:
            with QSignalBlocker(self.slider), QSignalBlocker(self.box):
                self.box.setValue(value)
                if not self.slider.isSliderDown():
                    self.slider.setValue(_position(value))

    def set_span(self, low: float, high: float) -> None:
        with QSignalBlocker(self.slider):
            self.slider.setRange(_position(low), _position(high))
        self.show_value(self._value)

    def _set(self, value: float) -> None:
        self.show_value(value)
        self.changed.emit(self._value)

    def _dragged(self, position: int) -> None:
        self._set(float(f"{10 ** (position / _STEPS_PER_DECADE):.3g}"))


def _position(value: float) -> int:
    return round(math.log10(value) * _STEPS_PER_DECADE)


class Form(QWidget):
    """Labelled rows of magicgui controls or Qt widgets."""

    def __init__(self, rows: list[tuple[str, Control]]) -> None:
        super().__init__()
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for label, control in rows:
            name = QLabel(label)
            name.setMinimumWidth(_LABEL_WIDTH)
            self._form.addRow(name, native(control))

    def show_row(self, control: Control, visible: bool) -> None:
        for widget in (native(control), self._form.labelForField(native(control))):
            if widget is not None:
                widget.setVisible(visible)


class Fold(QCollapsible):
    """A section that is folded away at first."""

    def __init__(self, title: str, tooltip: str, *parts: Control) -> None:
        # Text arrows follow napari's theme; superqt's icons stay black.
        super().__init__(f"▸ {title}", expandedIcon=" ", collapsedIcon=" ")
        self.toggleButton().setIconSize(QSize(0, 0))
        self.toggled.connect(lambda is_open: self.setText(f"{'▾' if is_open else '▸'} {title}"))
        self.toggleButton().setToolTip(tooltip)
        for layout in (self.layout(), self.content().layout()):
            if layout is not None:
                layout.setContentsMargins(0, 0, 0, 0)
        for part in parts:
            self.addWidget(native(part))


class Scroller(QScrollArea):
    """It makes do with any height."""

    def __init__(self, content: QWidget, least_height: int) -> None:
        super().__init__()
        if isinstance(layout := content.layout(), QVBoxLayout):
            layout.addStretch()
        self.setWidget(content)
        self.setWidgetResizable(True)
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumSize(_DOCK_WIDTH, least_height)


def refresh_layer_choices(control: ComboBox | Select) -> None:
    """Without a signal. magicgui keeps a choice by its text, and would lose a renamed layer."""
    chosen = control.value
    with control.changed.blocked():
        control.reset_choices()
        if isinstance(chosen, list):
            control.value = [layer for layer in chosen if layer in control.choices]
        elif chosen in control.choices:
            control.value = chosen


def native(control: Control) -> QWidget:
    return control if isinstance(control, QWidget) else control.native


def side_by_side(*controls: Control, wide: int = 0) -> QWidget:
    """One control, by default the first, takes the spare room."""
    return _lined_up(QHBoxLayout(), controls, lambda number: number == wide)


def evenly(*controls: Control) -> QWidget:
    return _lined_up(QHBoxLayout(), controls, lambda _: True)


def stacked(*controls: Control) -> QWidget:
    return _lined_up(QVBoxLayout(), controls, lambda _: False)


def _lined_up(
    layout: QBoxLayout, controls: Sequence[Control], stretches: Callable[[int], bool]
) -> QWidget:
    holder = QWidget()
    holder.setLayout(layout)
    layout.setContentsMargins(0, 0, 0, 0)
    for number, control in enumerate(controls):
        layout.addWidget(native(control), int(stretches(number)))
    return holder


class Message(QLabel):
    """Plain text, so that a layer's name cannot be markup. It takes no room when empty."""

    def __init__(self) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self._is_alarm = False
        self._scrolling = QTimer(self)  # It waits for the layout.
        self._scrolling.setSingleShot(True)
        self._scrolling.setInterval(50)
        self._scrolling.timeout.connect(self._come_into_view)
        self.hide()

    def say(self, text: str | Exception, is_alarm: bool = False) -> None:
        if isinstance(text, Exception):
            text = str(text) or type(text).__name__
        if is_alarm != self._is_alarm:
            self._is_alarm = is_alarm
            self.setStyleSheet("color: #ff6b6b; font-weight: bold" if is_alarm else "")
        self.setText(text)
        self.setVisible(bool(text))

    def tell(self, text: str | Exception) -> None:
        """Say it, and scroll to it."""
        self.say(text)
        self._scrolling.start()

    def _come_into_view(self) -> None:
        around = self.parentWidget()
        while around is not None and not isinstance(around, Scroller):
            around = around.parentWidget()
        if around is not None:
            around.ensureWidgetVisible(self, 0, 10)


def narrow(control: ComboBox) -> ComboBox:
    """Long names must not widen the dock."""
    control.native.setSizeAdjustPolicy(
        QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
    )
    return control


def button(text: str, tooltip: str, action: Callable[[], object]) -> QPushButton:
    control = QPushButton(text)
    control.setToolTip(tooltip)
    control.clicked.connect(lambda: action())
    return control


def heading(text: str) -> QLabel:
    label = QLabel(text)
    label.setStyleSheet("font-weight: bold; margin-top: 4px")
    return label
