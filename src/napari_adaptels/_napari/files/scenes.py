"""The list from which the images of a file are opened."""

from collections.abc import Callable, Sequence
from typing import Any

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QListWidget, QVBoxLayout

from ...io.opening import scene_titles
from ..common.controls import Message, button, evenly
from ..common.internals import main_window, unwrap


class SceneList(QDialog):
    """It does not block, so a script that opens the file goes on."""

    def __init__(
        self,
        viewer: ViewerModel,
        file_name: str,
        names: Sequence[str],
        read: Callable[[int, str], list[Any]],
    ) -> None:
        super().__init__(main_window(viewer := unwrap(viewer)))
        self._viewer, self._read, self._titles = viewer, read, scene_titles(names)
        self.setWindowTitle("Choose the images to open")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.message, self.scenes = Message(), QListWidget()
        self.message.say(f"{file_name} holds {len(names)} images. Ctrl+click chooses several.")
        self.scenes.addItems(
            [f"{number}: {name or 'unnamed'}" for number, name in enumerate(names)]
        )
        self.scenes.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.scenes.setCurrentRow(0)
        self.scenes.itemDoubleClicked.connect(lambda _: self.open_chosen())
        buttons = evenly(
            button("Open", "Add the chosen images as layers.", self.open_chosen),
            button("Cancel", "Open none.", self.close),
        )
        layout = QVBoxLayout(self)
        for part in (self.message, self.scenes, buttons):
            layout.addWidget(part)
        self.resize(360, 320)

    def open_chosen(self) -> None:
        try:
            for number in sorted(index.row() for index in self.scenes.selectedIndexes()):
                for layer in self._read(number, self._titles[number]):
                    self._viewer.add_layer(Layer.create(*layer))
        except (OSError, ValueError, ImportError) as error:
            self.message.say(error, is_alarm=True)
        else:
            self.close()
