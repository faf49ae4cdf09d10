"""Keys that work in every panel."""

from collections.abc import Iterator, Sequence

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtWidgets import QWidget

HIDE, TURN = "I", "R"  # napari has them only for Shapes layers.


def hide_while_held(layers: Sequence[Layer], glass: QWidget) -> Iterator[None]:
    shown = [layer for layer in layers if layer.visible]
    for layer in shown:
        layer.visible = False
    glass.hide()
    yield
    glass.show()
    for layer in reversed(shown):  # An overlay must show before it is redrawn.
        layer.visible = True


def turn_about_cursor(viewer: ViewerModel) -> None:
    """To the next of the three planes through the voxel under it, which stays where it is."""
    dims, camera = viewer.dims, viewer.scene.camera
    if dims.ndim < 3 or dims.ndisplay != 2 or len(viewer.cursor.position) != dims.ndim:
        return
    *outer, z, y, x = range(dims.ndim)
    orders = [(*outer, z, y, x), (*outer, y, z, x), (*outer, x, y, z)]
    shown, place, zoom = list(dims.displayed), np.array(dims.point, float), camera.zoom
    under = np.array(viewer.cursor.position)[shown]
    offset = camera.center[-2:] - under
    place[shown] = under
    place = place.clip([part.start for part in dims.range], [part.stop for part in dims.range])
    dims.order = orders[(orders.index(dims.order) + 1) % 3 if dims.order in orders else 0]
    dims.point = tuple(place)
    camera.zoom, camera.center = zoom, (0, *(place[list(dims.displayed)] + offset))
    viewer.cursor.position = tuple(place)
