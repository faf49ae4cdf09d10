"""The cure for labels that napari has opened as an image."""

import numpy as np
from napari.layers import Image, Labels
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QVBoxLayout, QWidget

from ...annotate.work import work_of
from .controls import Message, button
from .host import OPACITY, Host
from .placing import Pose

_FLAT = 0.7  # The share of a label image's pixels, other than 0, that equal the next.


class LabelsOffer(QWidget):
    """It shows only while there is such a layer."""

    converted = Signal(object)

    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host, self.message = host, Message()
        self.button = button(
            "Use it as labels", "Turn that layer into a Labels layer.", self._convert
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.message)
        layout.addWidget(self.button)
        self.hide()

    def follow(self, *_: object) -> None:
        image = self.candidate
        self.message.say(
            ""
            if image is None
            else f"“{image.name}” looks like labels, but was opened as an image."
        )
        self.setVisible(image is not None)

    @property
    def candidate(self) -> Image | None:
        session = self._host.session
        if session.subject is None or session.choice is None:
            return None
        others = (image for image in self._host.images[::-1] if image not in session.choice.layers)
        return next((image for image in others if _is_labels(image, session.subject.shape)), None)

    def _convert(self) -> None:
        if (image := self.candidate) is None or (below := self._host.session.image) is None:
            return
        layers, data = self._host.viewer.layers, image.data
        labels = work_of(data if data.dtype.kind in "ui" else data.astype(np.int32)).labels
        layers.remove(image)
        layer = Labels(
            labels, name=image.name, opacity=OPACITY, **Pose.over(below, labels.ndim).keywords
        )
        layers.append(layer)
        self.converted.emit(layer)


def _is_labels(image: Image, shape: tuple[int, ...]) -> bool:
    data = image.data
    if not isinstance(data, np.ndarray) or data.shape != shape:
        return False
    rows = data[tuple(slice(None, None, length // 32 + 1) for length in shape[:-1])]
    is_painted = rows[..., 1:] != 0
    is_whole = data.dtype.kind in "bui" or (np.isfinite(data).all() and (data % 1 == 0).all())
    return bool(
        is_painted.any()
        and (rows[..., 1:] == rows[..., :-1])[is_painted].mean() > _FLAT
        and is_whole
    )
