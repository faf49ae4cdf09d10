"""A labelled list that changes the session's choice, at once or after work in the background."""

from collections.abc import Callable

from napari.layers import Image, Layer
from qtpy.QtWidgets import QComboBox, QVBoxLayout, QWidget

from ..._session.session import Choice
from .background import Background
from .controls import Form, Message
from .host import Host
from .resolution import Resolution, original_of


class ChoiceRow(QWidget):
    """A job emits the function that takes its result."""

    def __init__(self, host: Host, label: str, tooltip: str) -> None:
        super().__init__()
        self._host, self._session = host, host.session
        self.box, self.jobs, self.message = QComboBox(), Background(self), Message()
        self.box.setToolTip(tooltip)
        self.box.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(Form([(label, self.box)]))
        layout.addWidget(self.message)
        self.box.activated.connect(self._chose)
        self.jobs.result.connect(self._attempt)
        self.jobs.failed.connect(self._fail)
        self.jobs.cancelled.connect(self._fail)

    def show_choice(self) -> None:
        raise NotImplementedError

    def _chose(self, index: int) -> None:
        raise NotImplementedError

    @property
    def _choice(self) -> Choice[Layer]:
        if self._session.choice is None:
            raise ValueError("Choose an image first.")
        return self._session.choice

    def _attempt(self, action: Callable[[], object]) -> None:
        self.message.say("")
        try:
            action()
        except (OSError, ValueError) as error:
            self._fail(error)

    def _fail(self, error: str | Exception = "") -> None:
        self.message.say(error)
        self.show_choice()

    def _original(self, image: Image) -> tuple[Image, Resolution]:
        original, resolution = original_of(image)
        return (original, resolution) if original in self._host.images else (image, Resolution())
