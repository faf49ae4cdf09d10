"""Each private name of napari that we use still does what we use it for."""

import numpy as np
from napari.utils._proxies import PublicOnlyProxy
from qtpy.QtGui import QOpenGLContext

from napari_adaptels._napari.common import internals


def test_the_proxy_and_the_window(viewer):
    assert internals.unwrap(PublicOnlyProxy(viewer)) is viewer is internals.unwrap(viewer)
    assert internals.main_window(viewer).isWindow()


def test_the_canvas_becomes_current(viewer):
    viewer.screenshot(flash=False)
    canvas = viewer.window._qt_viewer.canvas.native
    canvas.doneCurrent()
    internals.make_canvas_current(viewer)
    assert QOpenGLContext.currentContext() is canvas.context() is not None


def test_undo_and_redo_are_counted(viewer):
    layer, counts = viewer.add_labels(np.zeros((9, 9), int)), []
    for edit in (lambda: layer.paint((4, 4), 1), layer.undo, layer.redo):
        edit()
        counts.append(internals.undone_steps(layer))
    assert counts == [0, 1, 0]


def test_shapes_that_were_built_elsewhere_are_drawn_and_found(viewer):
    viewer.add_image(np.zeros((9, 9, 9)))
    viewer.dims.order, viewer.dims.point = (2, 0, 1), (0, 0, 3)
    layer, built = viewer.add_shapes(ndim=3), internals.shapes_for_plane((2, 0, 1))
    before = viewer.screenshot(flash=False)
    built.add([np.array([(1, 1, 3), (1, 6, 3), (6, 6, 3), (6, 1, 3)])], shape_type="polygon")
    internals.take_shapes(layer, built)
    assert layer.get_value((3, 3, 3))[0] == 0 and (viewer.screenshot(flash=False) != before).any()


def test_the_canvas_and_places_on_it(viewer):
    viewer.add_image(np.zeros((9, 9)))
    viewer.screenshot(flash=False)
    canvas = internals.canvas_of(viewer)
    middle = internals.to_screen(viewer, viewer.scene.camera.center[-2:])
    assert np.allclose(middle, (canvas.width() / 2, canvas.height() / 2), atol=1)
    internals.shorten_names_in_the_middle(viewer)
    assert viewer.window._qt_viewer.layers.textElideMode().name == "ElideMiddle"


def test_the_last_step_is_the_one_that_is_undone(viewer):
    layer = viewer.add_labels(np.zeros((9, 9), int))
    layer.paint((4, 4), 1)
    first = internals.last_step(layer)
    layer.paint((4, 4), 2)
    assert internals.last_step(layer) is not first
    layer.undo()
    assert internals.last_step(layer) is first is not None
