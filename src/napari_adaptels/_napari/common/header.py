"""The top of every panel: the one choice of image and channels, and the way to the others."""

from weakref import WeakSet

from napari.layers import Layer
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QFileDialog, QTabBar, QVBoxLayout, QWidget

from ..._kernels.jit import is_compiling
from ...io.image import LARGE_PLANE
from .area_row import AreaRow
from .controls import Fold, Form, Message, button, evenly
from .host import PLUGIN, Host
from .image_options import ImageOptions
from .resolution_row import ResolutionRow

PANELS = {
    "Superpixels": "Cut the image into small segments, at any scale.",
    "Annotate": "Mark, find, check and count objects.",
    "Tune": "Compare scales and methods side by side.",
}
_TICK_MS, _QUIET_TICKS = 250, 4


class PanelHeader(QWidget):
    def __init__(self, host: Host, name: str) -> None:
        super().__init__()
        self._host, self._index, self._quiet = host, [*PANELS].index(name), _QUIET_TICKS
        self.options, self.tabs, self.notice = ImageOptions(host), QTabBar(), Message()
        self.resolution, self.area = ResolutionRow(host), AreaRow(host)
        self._unfolded_for = WeakSet[Layer]()
        for index, (title, tooltip) in enumerate(PANELS.items()):
            self.tabs.addTab(title)
            self.tabs.setTabToolTip(index, tooltip)
        self.tabs.setCurrentIndex(self._index)
        self._choice = Form([("Image", self.options.image)])
        self._details = Fold(
            "Channels and mask",
            "The resolution, where to work, further channels, and what the first axis is.",
            self.resolution,
            self.area,
            self.options.form,
        )
        self._why_none = Message()
        self.offers = evenly(
            button(
                "Open an image…",
                "TIFF, PNG, a slide or a microscope's file. You can also drop one on the window.",
                self._ask_for_image,
            ),
            button(
                "Try a sample",
                "A stained tissue section.",
                lambda: host.viewer.open_sample(PLUGIN, "histology"),
            ),
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for part in (
            self._why_none,
            self.offers,
            self._choice,
            self._details,
            self.tabs,
        ):
            layout.addWidget(part)
        self.tabs.currentChanged.connect(self._chose_tab)
        self.timer = QTimer(self)
        self.timer.timeout.connect(self._tick)
        self.timer.start(_TICK_MS)
        self.show_choice()

    @property
    def busy(self) -> bool:
        return self.resolution.jobs.busy or self.area.jobs.busy

    def close_down(self) -> None:
        self.timer.stop()
        self.area.after_zoom.stop()
        self.resolution.jobs.close()
        self.area.jobs.close()

    def show_choice(self) -> None:
        self.options.show()
        self.resolution.show_choice()
        self.area.show_choice()
        if (image := self._host.session.image) is not None and image not in self._unfolded_for:
            self._unfolded_for.add(image)
            if image.level_shapes[0][: image.ndim][-2:].prod() > LARGE_PLANE:
                self._details.expand(animate=False)
        has_images = bool(self._host.images)
        why = "None of the layers is an image." if self._host.inputs else "No image is open."
        self._why_none.say("" if has_images else why)
        self.offers.setVisible(not has_images)
        for part in (self._choice, self._details):
            part.setVisible(has_images)

    def _chose_tab(self, index: int) -> None:
        if index != self._index:
            self.tabs.setCurrentIndex(self._index)  # The other panel has tabs of its own.
            self._host.open_panel([*PANELS][index])

    def _tick(self) -> None:
        """Kernels compile one after another, with short gaps."""
        self._quiet = 0 if is_compiling() else self._quiet + 1
        if self._quiet in (0, _QUIET_TICKS):
            self.notice.say(
                "" if self._quiet else "Compiling, for some seconds. Each tool does this only once."
            )

    def _ask_for_image(self) -> None:
        for path in QFileDialog.getOpenFileNames(self, "Open an image", str(self._host.folder))[0]:
            try:
                self._host.viewer.open(path, plugin=PLUGIN)
            except Exception as error:  # napari wraps the reader's errors in its own.
                self._why_none.say(str(error.__cause__ or error))
