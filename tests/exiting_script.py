"""A user's script that ends during a job. `test_exit.py` runs it as a child process."""

import atexit
import sys
import threading
import time

import dask.array as da
import napari
import numpy as np
from qtpy.QtWidgets import QApplication

from napari_adaptels._kernels.jit import is_compiling


def wait_until(condition):
    while not condition():
        QApplication.processEvents()
        time.sleep(0.002)


def open_widget(name):
    return viewer.window.add_plugin_dock_widget("napari-adaptels", name)[1]


def is_running_blocks():
    return any(thread.name.startswith("adaptels-block") for thread in threading.enumerate())


viewer = napari.Viewer()
rng = np.random.default_rng(0)
viewer.add_image(rng.random((64, 64)))
superpixels = open_widget("Superpixels")
annotate = open_widget("Annotate")
wait_until(lambda: annotate.document is not None)
layer = annotate.document.layer
if sys.argv[1] == "compiling":
    open_widget("Tune")
    wait_until(is_compiling)
else:
    large_image = viewer.add_image(
        da.tile(rng.integers(256, size=(128,) * 3, dtype="u1"), (8, 4, 4))
    )
    superpixels.header.options.image.value = large_image
    wait_until(lambda: superpixels.session.subject and superpixels.session.subject.lazy)
    superpixels.everything.start("superpixels.zarr")
    wait_until(is_running_blocks)
layer.data_setitem((np.array([3]), np.array([4])), 7)
if sys.argv[2] == "close":
    viewer.close()
end_cpu_seconds = time.process_time()
# This runs once Python has joined every thread. CPU time does not depend on the machine's load.
atexit.register(lambda: print(time.process_time() - end_cpu_seconds))
