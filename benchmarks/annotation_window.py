"""Time from a mouse event until the layers are updated, in a real napari window.

    python benchmarks/annotation_window.py {stack,neurons,nuclei}

Drawing the frame is left out, since it depends on the graphics card and not on the plugin.
"""

import os
import sys
import tempfile
import time

import napari
import numpy as np
from annotation_common import deepest
from common import biomedical, print_table
from qtpy.QtWidgets import QApplication
from skimage import measure
from vispy.app import MouseEvent
from vispy.util import keys

from napari_adaptels._napari.annotate.pointer import BRUSH, DELETE, MERGE, OBJECT, SPLIT
from napari_adaptels.samples import synthetic_nuclei


def load(name):
    """An image, its objects and its spacing."""
    if name == "stack":
        path = "em_drosophila_vnc/stack1"
        return biomedical(path), biomedical(f"{path}.mitochondria.truth"), (10, 1, 1)
    if name == "nuclei":
        (image, truth), spacing = synthetic_nuclei((250,) * 3), (2, 1, 1)
    else:
        path, spacing = "em_fibsem_medulla/medulla", (1, 1, 1)
        image, truth = biomedical(path), biomedical(f"{path}.truth")
    image, truth = (np.pad(each, (0, 250), "symmetric") for each in (image, truth.astype("u2")))
    for number, half in enumerate([np.s_[250:], np.s_[:, 250:], np.s_[..., 250:]]):
        truth[half] += (truth[half] > 0) * np.uint16(1000 * 2**number)
    return image, truth, spacing


def wait(condition):
    while not condition():
        QApplication.processEvents()
        time.sleep(0.001)


def main(name):
    image, truth, scale = load(name)
    viewer = napari.Viewer()
    viewer.add_image(image, scale=scale)
    widget = viewer.window.add_plugin_dock_widget("napari-adaptels", "Annotate")[1]
    canvas, rng = viewer.window._qt_viewer.canvas, np.random.default_rng(0)
    wait(lambda: not widget.busy)
    layer, z = widget.document.layer, len(image) // 2 - 3
    viewer.dims.set_current_step(0, z)
    section = measure.label(truth[z])
    sizes, objects = np.bincount(section.ravel()), []
    for number in rng.permutation(np.flatnonzero(sizes[1:] > 200) + 1)[:21]:
        objects.append(np.array(deepest(section == number, (1, 1))))

    def send(kind, point, **details):
        place = canvas.view.scene.transform.map([*point[::-1], 0])
        event = MouseEvent(kind, pos=place[:2] / place[3], **details)
        getattr(canvas, f"_on_{kind}")(event)
        return event

    def hover(point):
        send("mouse_move", point)
        widget.pointer._drawing.stop()
        widget.pointer._draw_outline()

    def click(point, reach=0, **details):
        press = send("mouse_press", point, button=1, **details)
        if reach:
            send("mouse_move", point + np.array([0, reach]), press_event=press)
        send("mouse_release", point, button=1, press_event=press, **details)

    def take_away(point):
        click(point + 3, modifiers=[keys.SHIFT])

    def timed(title, action, before=lambda point: None):
        times, sizes = [], []
        for point in objects:
            widget.labels.next_object()
            before(point)
            QApplication.processEvents()
            steps, start = len(layer._undo_history), time.perf_counter()
            action(point)
            times.append(1000 * (time.perf_counter() - start))
            atoms = layer._undo_history[-1] if len(layer._undo_history) > steps else []
            sizes.append(sum(atom[0][0].size for atom in atoms))
            while layer._undo_history:
                layer.undo()
        shown = f"{np.median(times[1:]):.0f}", f"{max(times[1:]):.0f}"
        return title, *shown, f"{np.median(sizes):,.0f}, {max(sizes):,}"

    def rows():
        for tool in (BRUSH, OBJECT):
            widget.choose_tool(tool)
            wait(lambda: not widget.busy)
            yield timed(f"{tool}: hover", hover)
            yield timed(f"{tool}: click", click)
        yield timed("Object tool: drag", lambda point: click(point, 14))
        yield timed("Object tool: take away", take_away, click)
        if name == "stack":
            yield from map(proposals, ("classes", "instances"))
            widget.proposals.live.value = False
            widget.choose_tool(OBJECT)
        layer.data[...] = truth
        yield timed("Open a label", click)
        yield timed("Take away from a label", take_away)
        for tool, action, before in (
            (DELETE, click, hover),
            (MERGE, click, lambda point: click(objects[0])),
            (SPLIT, lambda point: click(point + 3), lambda point: click(point - 3)),
        ):
            widget.choose_tool(tool)
            yield timed(tool, action, before)

    def proposals(kind):
        widget.choose_tool(BRUSH)
        widget.labels.kind.value, widget.proposals.live.value = kind, True
        times = []
        for number, point in enumerate(rng.integers(20, image.shape[-1] - 20, (13, 2))):
            layer.selected_label, last = 1 + number % 2, widget.proposals.proposal
            start = time.perf_counter()
            click(point, 15)
            while number and widget.proposals.proposal is last and widget.busy:
                QApplication.processEvents()
                time.sleep(0.001)
            times.append(1000 * (time.perf_counter() - start))
            wait(lambda: not widget.busy)
        return (
            f"Stroke to proposal, {kind}",
            f"{np.median(times[3:]):.0f}",
            f"{max(times[3:]):.0f}",
            "",
        )

    print_table([str(image.shape), "Median ms", "Longest ms", "Voxels: median, most"], rows())
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["ADAPTELS_AUTOSAVE"]:
        main(sys.argv[1])
