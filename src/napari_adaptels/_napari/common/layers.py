"""Reading a layer's pixels, and what of a layer is on screen."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer

from ..._grid.boxes import Box
from ..._session.view import View
from ..._util.lazy import Array
from .placing import channel_axis_of, to_pixels, to_world

_COVERING = ("translucent", "translucent_no_depth", "opaque")  # Of napari's blendings.
_OPAQUE, _INVISIBLE = 0.8, 0.02


def levels_of(layer: Image | Labels) -> list[Array]:
    """Finest first."""
    return list(layer.data) if layer.multiscale else [layer.data]


def looks_of(image: Image) -> dict[str, Any]:
    """The keywords of a layer that shows the same values alike."""
    return {name: getattr(image, name) for name in ("rgb", "colormap", "contrast_limits", "gamma")}


def is_shown(layer: Layer) -> bool:
    return layer.visible and layer.opacity > _INVISIBLE


def covers(viewer: ViewerModel, image: Image, layer: Layer, pixel: Sequence[float]) -> bool:
    """Whether an image keeps a pixel of a layer from being seen."""
    is_opaque = image.visible and image.opacity >= _OPAQUE and image.blending in _COVERING
    if (
        not is_opaque
        or viewer.canvas.grid.enabled
        or viewer.layers.index(image) < viewer.layers.index(layer)
    ):
        return False
    index, data = (
        np.rint(to_pixels(viewer, image, to_world(viewer, layer, pixel))),
        levels_of(image)[0],
    )
    if not all(0 <= i < n for i, n in zip(index, data.shape, strict=False)):
        return False
    has_alpha = image.rgb and data.shape[-1] == 4 and isinstance(data, np.ndarray)
    return not has_alpha or data[tuple(index.astype(int))][3] >= _OPAQUE * image.contrast_limits[1]


def view_of(viewer: ViewerModel, image: Image, shape: tuple[int, ...]) -> View | None:
    """What is on screen of the image's last axes, which have `shape`; None if it is no plane."""
    dims, camera = viewer.dims, viewer.scene.camera
    offset = dims.ndim - len(shape)
    displayed = tuple(axis - offset for axis in dims.displayed)
    inner = channel_axis_of(image)
    channels = inner - image.ndim + len(shape) if inner else None
    if dims.ndisplay != 2 or min(displayed) < 0 or channels in displayed:
        return None

    def in_pixels(screen_offset: tuple[float, float]) -> np.ndarray:
        world = np.array(dims.point, float)
        world[list(dims.displayed)] = camera.center[-2:] + np.divide(screen_offset, camera.zoom)
        return to_pixels(viewer, image, world)[-len(shape) :]

    height, width = viewer.canvas.size
    corners = np.array(
        [in_pixels(c) for c in product((-height / 2, height / 2), (-width / 2, width / 2))]
    )
    centre = in_pixels((0, 0))
    per_screen_pixel = np.hypot(in_pixels((1, 0)) - centre, in_pixels((0, 1)) - centre)
    box = []
    for axis, length in enumerate(shape):
        if axis in displayed:
            step = max(math.ceil(per_screen_pixel[axis] - 1e-6), 1)
            start = max(math.floor(corners[:, axis].min()), 0) // step * step
            part = slice(start, min(math.ceil(corners[:, axis].max()) + 1, length), step)
        else:
            index = 0 if axis == channels else round(centre[axis])
            part = slice(max(index, 0), min(index + 1, length), 1)
        if part.stop <= part.start:
            return None
        box.append(part)
    return View(tuple(box), displayed)


def magnification(viewer: ViewerModel, image: Image, box: Box) -> list[float]:
    """Per axis of a box of the image's last axes: the screen pixels of one step, and at least 1."""
    steps = np.eye(image.ndim)[-len(box) :] * [[part.step or 1] for part in box]
    origin, shown = to_world(viewer, image, [0] * image.ndim), list(viewer.dims.displayed)
    lengths = [np.linalg.norm((to_world(viewer, image, step) - origin)[shown]) for step in steps]
    is_shown = np.isin(range(viewer.dims.ndim)[-len(box) :], shown)
    return (
        np.where(is_shown, np.multiply(lengths, viewer.scene.camera.zoom), 1).clip(min=1).tolist()
    )
