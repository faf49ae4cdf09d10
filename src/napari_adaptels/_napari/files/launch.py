"""`adaptels gui`."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from ..._util.extras import require


def launch(path: Path | None, scene: str | None = None) -> None:
    # Without a display, Qt ends the process with a page of text.
    screens = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(map(os.environ.get, screens)):
        raise OSError("There is no display for a window. adaptels segment needs none.")
    require("qtpy.QtWidgets", "qt")
    import napari
    from napari.layers import Layer

    from ...io.opening import SeveralScenes
    from ..common.host import host_of
    from .reader import read, read_or_offer

    layers = []
    with suppress(SeveralScenes):  # A bad file is named before any window opens.
        layers = read(path, scene, scene or "") if path else []
    viewer = napari.Viewer(title="Adaptels")
    for layer in layers:
        viewer.add_layer(Layer.create(*layer))
    host_of(viewer).open_segmenter()
    if path and not layers:
        read_or_offer(path)
    napari.run()
