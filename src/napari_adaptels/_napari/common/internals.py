"""Every private name of napari and Python that we use. The tests try each."""

import gc
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from napari.components import Dims, ViewerModel
from napari.layers import Image, Labels, Shapes
from napari.layers.utils.layer_utils import Extent
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QMainWindow, QWidget


class PictureLayer(Image):
    """Reports `bounds` as its own, since napari's sliders step by the finest of all layers."""

    _type_string = "image"  # napari would go by the name of the class.
    bounds: Extent | None = None

    @property
    def extent(self) -> Extent:
        own, bounds = Image.extent.func(self), self.bounds
        if bounds is None or bounds.step.size < own.step.size:
            return own
        return own._replace(world=bounds.world[:, -self.ndim :], step=bounds.step[-self.ndim :])


def register_exit_handler(handler: Callable[[], object]) -> None:
    """Call `handler` on the main thread at interpreter exit, while thread pools still work.

    `atexit` handlers run too late: after `concurrent.futures` has begun to reject tasks, and after
    Python has joined every thread. These handlers run in reverse order of registration, so the one
    of `concurrent.futures` is registered first.
    """
    import concurrent.futures.thread  # noqa: F401

    threading._register_atexit(handler)  # type: ignore[attr-defined]


def unwrap(viewer: ViewerModel) -> ViewerModel:
    """napari hands plugins a proxy, which would wrap every array and slow each access."""
    return getattr(viewer, "__wrapped__", viewer)


def main_window(viewer: Any) -> QMainWindow:
    """Only Qt tells when the window is gone."""
    return viewer.window._qt_window


def make_canvas_current(viewer: Any) -> None:
    """napari frees a removed layer's buffers in whichever OpenGL context is current.

    If that is Qt's own, a later draw crashes on Mesa.
    """
    viewer.window._qt_viewer.canvas.native.makeCurrent()


@contextmanager
def removing_layers(viewer: Any) -> Iterator[None]:
    """napari collects garbage after each one, which takes a third of a second. Once is enough."""
    if gc.get_freeze_count():
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        make_canvas_current(viewer)
        gc.collect()


def canvas_of(viewer: Any) -> QWidget:
    return viewer.window._qt_viewer.canvas.native


def to_screen(viewer: Any, world: Sequence[float]) -> tuple[float, float]:
    """(x, y) on the canvas, of a place along the two displayed axes."""
    x, y, _, scale = viewer.window._qt_viewer.canvas.view.scene.transform.map([*world[::-1], 0])
    return x / scale, y / scale


def shorten_names_in_the_middle(viewer: Any) -> None:
    """Those of our layers begin alike, and end in what tells them apart."""
    viewer.window._qt_viewer.layers.setTextElideMode(Qt.TextElideMode.ElideMiddle)


def undone_steps(layer: Labels) -> int:
    """napari sends no event for undo or redo, but this changes with each."""
    return len(layer._redo_history)


def last_step(layer: Labels) -> object:
    """The one that undo would take back, if any."""
    return layer._undo_history[-1] if layer._undo_history else None


def shapes_for_plane(order: tuple[int, ...]) -> Shapes:
    """An empty layer outside any viewer, whose shapes will be built for the last two axes."""
    shapes = Shapes(ndim=len(order))
    shapes._slice_dims(Dims(ndim=len(order), order=order))
    return shapes


def take_shapes(layer: Shapes, built: Shapes) -> None:
    """Assigning `data` would build every shape again, on the GUI thread: 0.2 s per thousand."""
    layer.selected_data = set()
    layer._data_view, layer._value = built._data_view, (None, None)
    layer._outlines_cache.clear()
    layer.features = built.features
    layer.refresh()
    layer.events.data(value=layer.data, action="changed", data_indices=(), vertex_indices=((),))
