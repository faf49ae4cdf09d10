"""Noticing that the pixels of a layer have changed."""

from collections.abc import Iterable

from napari.layers import Labels, Layer
from qtpy.QtCore import QObject, QTimer, Signal

from .background import Later
from .connections import Connections
from .internals import undone_steps

_POLL_MS = 250


class Edits(QObject):
    """New data, painting, undo and redo in the layers that are watched.

    napari has no event for the last two. They redraw a visible layer, and a hidden one is polled.
    """

    begun = Signal()  # napari announces a paint before it writes the array,
    made = Signal()  # so only this one says that the change is there.

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._connections = Connections()
        self._paintable: list[Labels] = []
        self._undone: list[int] = []
        self._afterwards = Later(self, self.made.emit)
        self._poll = QTimer(self)
        self._poll.setInterval(_POLL_MS)
        self._poll.timeout.connect(self._check_history)

    @property
    def is_waiting(self) -> bool:
        return self._afterwards.isActive()

    def watch(self, layers: Iterable[Layer]) -> None:
        """These, and no longer the earlier ones."""
        self._connections.clear()
        self._afterwards.stop()
        self._paintable = []
        for layer in layers:
            self._connections.add(layer.events.data, self._announce)
            if isinstance(layer, Labels):
                self._paintable.append(layer)
                self._connections.add(layer.events.paint, self._announce)
                self._connections.add(layer.events.set_data, self._check_history)
        self._undone = [undone_steps(layer) for layer in self._paintable]
        if self._paintable:
            self._poll.start()
        else:
            self._poll.stop()

    def catch_up(self) -> None:
        """Signal now what would be signalled soon."""
        self._check_history()
        if self.is_waiting:
            self._afterwards.stop()
            self.made.emit()

    def _check_history(self, *_: object) -> None:
        if [undone_steps(layer) for layer in self._paintable] != self._undone:
            self._announce()

    def _announce(self, *_: object) -> None:
        self._undone = [undone_steps(layer) for layer in self._paintable]
        self._afterwards.start()
        self.begun.emit()
