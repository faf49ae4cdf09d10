"""Two settings side by side on the image."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHBoxLayout, QSlider, QWidget

from ..._session.view import Comparison
from ..common.controls import button
from ..common.host import Host


class Comparing(QWidget):
    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host
        self.switch = button(
            "Compare on the image",
            "Keep the present segments to the left of a line. The next ones show to its right.",
            self._pressed,
        )
        self.switch.setCheckable(True)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setToolTip("Move the line.")
        self.slider.setRange(0, 100)
        self.slider.setValue(50)
        self.slider.valueChanged.connect(self._moved)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.switch)
        layout.addWidget(self.slider, 1)
        layout.addStretch()
        self.follow()

    def follow(self) -> None:
        self.switch.setChecked(self._host.comparison is not None)
        self.slider.setVisible(self._host.comparison is not None)

    def stop(self) -> None:
        self._host.set_looks(self._host.line_strength)

    def _pressed(self) -> None:
        result = self._host.session.result if self.switch.isChecked() else None
        self._host.set_looks(
            1.0, None if result is None else Comparison(result, self.slider.value() / 100)
        )
        self.follow()

    def _moved(self, value: int) -> None:
        if (comparison := self._host.comparison) is not None:
            self._host.set_looks(1.0, comparison._replace(share=value / 100))
