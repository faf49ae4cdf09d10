"""The Superpixels widget in a real window; `race.py` runs this."""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from common import biomedical, mosaic
from qtpy.QtCore import QEventLoop, QTimer

DRAG_SECONDS = 2.5


def watch(until, each_tick=lambda elapsed: None):
    """Run Qt until `until(elapsed)`; returns the time taken and the longest block."""
    loop, timer, ticks = QEventLoop(), QTimer(), [time.perf_counter()]

    def tick():
        ticks.append(time.perf_counter())
        each_tick(ticks[-1] - ticks[0])
        if until(ticks[-1] - ticks[0]):
            loop.quit()

    timer.timeout.connect(tick)
    timer.start(5)
    loop.exec()
    timer.stop()
    return ticks[-1] - ticks[0], np.diff(ticks).max()


def open_window():
    import napari

    viewer = napari.Viewer()
    viewer.window.resize(1300, 850)
    return viewer


def dock(viewer):
    return viewer.window.add_plugin_dock_widget("napari-adaptels", "Superpixels")[1]


def drag(widget, control):
    """Over a factor of two. Returns updates per second, longest block and time until final."""
    watch(lambda _: not widget.busy)
    shown, start = [], control.slider.value()

    def count():
        shown.append(widget.result)

    def is_final(_):
        wanted, result = widget.settings, widget.result
        same = (result.settings.threshold, result.settings.segment_size)
        return result.final and control.value in same and wanted.method == result.settings.method

    widget.session.result_changed.connect(count)
    seconds, block = watch(
        lambda elapsed: elapsed > DRAG_SECONDS,
        lambda elapsed: control.slider.setValue(start + round(abs(elapsed * 120 % 120 - 60))),
    )
    widget.session.result_changed.disconnect(count)
    wait, _ = watch(is_final)
    control.slider.setValue(start)
    return f"{len(shown) / seconds:.0f}", f"{block * 1000:.0f}", f"{wait * 1000:,.0f}"


def drags():
    volume = biomedical("em_fibsem_medulla/medulla")
    plain, tree = ["Adaptels"], ["Adaptel tree"]
    viewer = open_window()
    widget = dock(viewer)
    for name, image, scale, modes in (
        ("481×321 RGB", mosaic(321, 481), None, [*plain, "Adaptels, polygons"]),
        ("1024² RGB", mosaic(1024, 1024), None, [*plain, "Adaptels, region energy", "SNIC"]),
        ("4096² RGB", mosaic(4096, 4096), None, plain + tree),
        ("20×1024×1024 EM", biomedical("em_drosophila_vnc/stack1"), (10, 1, 1), plain),
        ("250³ EM", volume, None, [*plain, "SNIC", *tree]),
        ("500³ EM, mirrored", np.pad(volume, (0, 250), "symmetric"), None, tree),
    ):
        viewer.layers.clear()
        viewer.add_image(image, scale=scale)
        for mode in modes:
            widget.method.value = mode.split(",")[0]
            widget.polygons.value = "polygons" in mode
            widget.form.energy.value = "region" if "region" in mode else "path"
            control = widget.form.segment_size if mode == "SNIC" else widget.threshold
            yield name, mode, *drag(widget, control)
    viewer.close()


FIRST_CALL = """
import time, skimage.data
image = skimage.data.astronaut()
start = time.perf_counter()
import napari_adaptels as na
imported = time.perf_counter()
na.adaptels(image)
print(imported - start, time.perf_counter() - imported)
"""
FIRST_RESULT = """
import time, skimage.data, widget
viewer = widget.open_window()
viewer.add_image(skimage.data.astronaut())
widget.watch(lambda elapsed: elapsed > 1)
start = time.perf_counter()
docked = widget.dock(viewer)
opening = time.perf_counter() - start
wait, block = widget.watch(lambda _: docked.result is not None)
print(opening + wait, max(opening, block))
viewer.close()
"""


def waits():
    for code, names in (
        (FIRST_CALL, ("Import", "First `adaptels` call")),
        (FIRST_RESULT, ("Opening the widget, until its first result", "Longest block meanwhile")),
    ):
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            command = [sys.executable, "-c", code]
            runs = [
                subprocess.check_output(command, env=environment, cwd=sys.path[0]).split()
                for _ in range(2)
            ]
        for name, *figures in zip(names, *runs, strict=True):
            yield name, *(f"{float(figure):.2f}" for figure in figures)
