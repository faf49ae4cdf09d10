"""What a user does in a real window, as events through its canvas."""

from pathlib import Path

import npe2
import numpy as np
from napari.layers import _layer_actions
from qtpy.QtCore import Qt
from qtpy.QtGui import QImage
from qtpy.QtWidgets import QApplication, QWidget
from vispy.app import MouseEvent

from napari_adaptels._napari.common.host import host_of
from napari_adaptels._napari.common.internals import to_screen
from napari_adaptels._napari.common.placing import to_world


def send(widget, kind, point, layer=None, process=True, **details):
    """A mouse event on a pixel, whose slice is brought into view first."""
    viewer, canvas = widget.viewer, widget.viewer.window._qt_viewer.canvas
    world = to_world(viewer, layer or widget.document.layer, point)
    if kind != "mouse_release":
        is_shown = np.isin(range(world.size), viewer.dims.displayed)
        viewer.dims.point = tuple(np.where(is_shown, viewer.dims.point, world))
    place = canvas.view.scene.transform.map([*world[list(viewer.dims.displayed)][::-1], 0])
    event = MouseEvent(kind, pos=place[:2] / place[3], **details)
    getattr(canvas._scene_canvas.events, kind)(event)
    if process:
        QApplication.processEvents()
    return event


def stroke(widget, *points, release=True, button=1, **details):
    press = send(widget, "mouse_press", points[0], button=button, **details)
    for point in points[1:]:
        send(widget, "mouse_move", point, press_event=press, buttons=[button], **details)
    if release:
        send(widget, "mouse_release", points[-1], button=button, press_event=press, **details)


def press(widget, key):
    handler = widget.viewer.window._qt_viewer._key_map_handler
    handler.press_key(key)
    handler.release_key(key)


def look_at(viewer, layer, point, zoom=30):
    viewer.dims.point = world = tuple(to_world(viewer, layer, point))
    viewer.scene.camera.center, viewer.scene.camera.zoom = world[-2:], zoom


def pick(widget, settle, point, path=None, image="image"):
    """Bring a place to the middle of the view, and press Annotate this region."""
    look_at(widget.viewer, widget.viewer.layers[image], point)
    widget.picking.pick(path)
    settle(widget)
    return widget.session.region


def from_menu(viewer, layer, action):
    """An entry of a layer's menu, such as "duplicate_layer". Returns the layer that it makes."""
    before, viewer.layers.selection.active = list(viewer.layers), layer
    getattr(_layer_actions, f"_{action}")(viewer.layers)
    return next(made for made in viewer.layers if made not in before)


def superpixels_of(widget):
    return host_of(widget.viewer).segmenter


def save_selected(viewer, layer, name):
    """As by the File menu. `layer.save` would turn a writer's refusal into a vague warning."""
    viewer.layers.selection.active = layer
    writers = npe2.PluginManager.instance().iter_compatible_writers([type(layer).__name__.lower()])
    writer = next(w for w in writers if Path(name).suffix in w.filename_extensions)
    return viewer.layers.save(name, selected=True, _writer=writer)


def shown_rows(widget):
    """The review's table as the user reads it."""
    rows = widget.review.rows
    titles = [rows.headerData(n, Qt.Orientation.Horizontal) for n in range(rows.columnCount())]
    return [
        {title.replace("\n", " "): rows.index(row, n).data() for n, title in enumerate(titles)}
        for row in range(rows.rowCount())
    ]


def on_screen(widget, point):
    world = to_world(widget.viewer, widget.document.layer, point)
    return to_screen(widget.viewer, world[list(widget.viewer.dims.displayed)])


def on_glass(widget):
    """What is drawn over the canvas, as (height, width, 4)."""
    glass = widget.host.glass
    picture = QImage(glass.size(), QImage.Format.Format_RGBA8888)
    picture.fill(0)
    glass.render(picture, flags=QWidget.RenderFlag.DrawChildren)
    pixels = picture.constBits().asstring(picture.sizeInBytes())
    return np.frombuffer(pixels, np.uint8).reshape(picture.height(), -1, 4)
