"""What the parts of the Annotate widget have in common."""

from qtpy.QtWidgets import QVBoxLayout, QWidget

from ..common.controls import Control, Message, native
from .document import Document


class Section(QWidget):
    """Controls, one above the other, for whichever document is open."""

    def __init__(self) -> None:
        super().__init__()
        self.document: Document | None = None
        self.message = Message()

    def stack(self, *parts: Control) -> None:
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for part in dict.fromkeys((*parts, self.message)):  # By default the message is last.
            layout.addWidget(native(part))

    def take(self, document: Document | None) -> None:
        self.document = document
        self.setEnabled(document is not None)
        self.message.say("")
