"""A seeded random user of all three widgets, who seldom waits for work to end.

For a longer run, give steps and seeds: ADAPTELS_RANDOM_USER=2000,7,8
"""

import gc
import logging
import os
import random
import threading

import dask.array as da
import numpy as np
import pytest
from gestures import from_menu, look_at
from napari.layers import Image, Labels
from numpy.testing import assert_array_equal
from painted import Painted
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QApplication
from vispy.app import MouseEvent

import napari_adaptels as na
from napari_adaptels._methods.table import METHODS
from napari_adaptels._napari.annotate import AnnotateWidget
from napari_adaptels._napari.annotate.pointer import BRUSH, MENDING, OBJECT
from napari_adaptels._napari.common.host import host_of
from napari_adaptels._napari.common.placing import to_world
from napari_adaptels._napari.superpixels.display import STYLES
from napari_adaptels._napari.superpixels.widget import SuperpixelsWidget
from napari_adaptels._napari.tune import TuneWidget
from napari_adaptels._session import preview
from napari_adaptels._session.jobs import Job
from napari_adaptels._session.ownership import Role
from napari_adaptels._session.subject import Subject
from napari_adaptels._session.view import Result
from napari_adaptels.annotate import saver

STEPS, *SEEDS = map(int, os.environ.get("ADAPTELS_RANDOM_USER", "200,0").split(","))
LAZY_SHAPES = [(150, 400), (6, 90, 140)]
SHAPES = [(40, 50), (48, 36), (8, 30, 36), (10, 24, 30)]
FAIR_COMPLAINTS = ("in 2D first", "at least two", "The truth has shape", "No space left")


class User:
    def __init__(self, viewer, qtbot, blobs, seed, folder):
        self.viewer, self.qtbot, self.blobs = viewer, qtbot, blobs
        self.random = random.Random(seed)
        self.host, self.folder = host_of(viewer), folder
        self.session = self.host.session
        self.painted = Painted(viewer, self.session)
        self.closed, self.disk_fails = [], False
        self.docked = 0
        self.weights = {
            self.drag_threshold: 5,
            self.brush: 6,
            self.take_object: 4,
            self.mend: 2,
            self.clean: 0.5,
            self.review: 1,
            self.undo_or_redo: 5,
            self.wait_and_compare: 4,
            self.switch_method: 2,
            self.change_looks: 3,
            self.turn_axes: 2,
            self.toggle_3d: 1,
            self.move: 3,
            self.rename: 1,
            self.replace_image: 1,
            self.delete_layer: 2,
            self.add_image: 1,
            self.add_more_axes: 0.5,
            self.choose_image: 0.5,
            self.close_dock: 1,
            self.tune: 1,
            self.show_leaks: 0.5,
            self.toggle_proposals: 0.5,
            self.accept_proposals: 1,
            self.duplicate: 1,
            self.convert: 1,
            self.paint_by_hand: 1.5,
            self.hide_or_show: 0.5,
            self.reopen_image: 1,
            self.add_lazy_image: 0.7,
            self.pick_region: 3,
            self.start_layer: 0.5,
            self.restore: 0.7,
            self.break_or_mend_disk: 1,
        }

    def act(self):
        (action,) = self.random.choices(list(self.weights), list(self.weights.values()))
        print(action.__name__)
        action()
        if pause := self.random.choice([0, 0, 1, 1, 20]):
            self.qtbot.wait(pause)
        self.painted.check()

    @property
    def widgets(self):
        return list(self.viewer.window.dock_widgets.values())

    def widget(self, kind):
        """Docked again if it was closed."""
        if kind is not SuperpixelsWidget:
            self.widget(SuperpixelsWidget)
        if not any(isinstance(widget, kind) for widget in self.widgets):
            self.docked += 1
            self.viewer.window.add_dock_widget(kind(self.viewer), name=f"Dock {self.docked}")
        return next(widget for widget in self.widgets if isinstance(widget, kind))

    @property
    def images(self):
        return self.host.images

    def settle(self):
        self.qtbot.waitUntil(lambda: not any(w.busy for w in self.widgets), timeout=120_000)

    def wait_and_compare(self):
        widget = self.widget(SuperpixelsWidget)
        self.settle()
        image = widget.image.value
        assert (image is None) == (not self.images)
        if image is None:
            assert widget.result is None
            return
        if not isinstance(image.data, np.ndarray):
            return
        assert widget.result.final and "segment" in widget.status.text()
        settings, common = widget.settings, {"spacing": image.scale, "channel_axis": None}
        if settings.method == "snic":
            expected = na.snic(image.data, **common)
        elif settings.method == "tree":
            expected = na.adaptel_tree(image.data, **common).cut(widget.threshold.value)
        else:
            expected = na.adaptels(image.data, settings.threshold, **common)
        if any(layer.data is widget.result.labels for layer in self.painted.histories):
            return  # The user has painted on them.
        assert_array_equal(widget.result.labels, expected)
        layer = self.host.find(image, Role.SUPERPIXELS)
        if layer is not None and layer not in self.painted.histories:
            assert_array_equal(layer.data, expected)
        polygons = self.host.find(image, Role.POLYGONS)
        if polygons is not None and self.host.view is not None:
            plane = expected[self.host.view.across(expected.shape, step=1).box]
            assert widget.polygons.value and set(polygons.features["label"]) == set(plane.flat)

    def drag_threshold(self):
        slider = self.widget(SuperpixelsWidget).threshold.slider
        for _ in range(self.random.randint(1, 4)):
            slider.setValue(self.random.randint(180, 440))
            QApplication.processEvents()

    def switch_method(self):
        titles = [method.title for method in METHODS.values()]
        self.widget(SuperpixelsWidget).method.value = self.random.choice(titles)

    def change_looks(self):
        widget = self.widget(SuperpixelsWidget)
        widget.style_choice.value = self.random.choice(STYLES)
        widget.polygons.value = self.random.random() < 0.5

    def turn_axes(self):
        self.random.choice([self.viewer.dims.roll, self.viewer.dims.transpose])()

    def toggle_3d(self):
        self.viewer.mouse_over_canvas = False  # It goes to the button.
        self.viewer.dims.ndisplay = self.random.choice([2, 2, 3])

    def move(self):
        dims, camera = self.viewer.dims, self.viewer.scene.camera
        self.viewer.reset_view()
        dims.current_step = [self.random.randrange(max(n, 1)) for n in dims.nsteps]
        camera.zoom *= self.random.uniform(0.3, 3)
        camera.center = [at + self.random.uniform(-20, 20) for at in camera.center]

    def rename(self):
        if self.viewer.layers:
            self.random.choice(self.viewer.layers).name = f"<b>{self.random.randrange(9)}"

    def replace_image(self):
        if plain := [image for image in self.images if isinstance(image.data, np.ndarray)]:
            image = self.random.choice(plain)
            image.visible = True  # napari cannot give a hidden layer other axes.
            image.data = self.blobs(*self.random.choice([image.data.shape, *SHAPES]))

    def delete_layer(self):
        if self.viewer.layers:
            self.remove(self.random.choice(self.viewer.layers))
        while len(self.viewer.layers) > 12:
            self.remove(self.viewer.layers[0])

    def remove(self, layer):
        self.painted.note_removal(layer)
        if layer in self.images:
            self.closed = [*self.closed[-3:], (layer.data, layer.scale)]
        self.viewer.layers.remove(layer)

    def reopen_image(self):
        if self.closed:
            pixels, scale = self.closed.pop(self.random.randrange(len(self.closed)))
            self.viewer.add_image(pixels, scale=scale)

    def arrays(self, kind=(Image, Labels)):
        layers = (layer for layer in self.viewer.layers if isinstance(layer, kind))
        return [c for c in layers if isinstance(c.data, np.ndarray) and c.data.ndim == c.ndim < 4]

    def duplicate(self):
        if layers := self.arrays():
            copy = from_menu(self.viewer, self.random.choice(layers), "duplicate_layer")
            if isinstance(copy, Labels):
                self.painted.history(copy)

    def convert(self):
        if layers := self.arrays(Labels):
            self.painted.note_removal(layer := self.random.choice(layers))
            image = from_menu(self.viewer, layer, "convert_to_image")
            if self.random.random() < 0.8:
                self.painted.history(from_menu(self.viewer, image, "convert_to_labels"))

    def paint_by_hand(self):
        """With napari's own brush, on any layer."""
        if layers := self.arrays(Labels):
            layer = self.random.choice(layers)
            point = tuple(np.array([self.random.randrange(n)]) for n in layer.data.shape)
            history, layer.visible = self.painted.history(layer), True
            layer.data_setitem(point, int(layer.data[point][0]) % 200 + 1, refresh=False)
            layer.refresh()
            history.add(layer.data)

    def hide_or_show(self):
        if self.viewer.layers:
            self.random.choice(self.viewer.layers).visible ^= True

    def add_lazy_image(self):
        self.viewer.add_image(da.from_array(self.blobs(*self.random.choice(LAZY_SHAPES)), 64))

    def pick_region(self):
        lazy = [image for image in self.images if not isinstance(image.data, np.ndarray)]
        if not lazy:
            return
        image, widget = self.random.choice(lazy), self.widget(AnnotateWidget)
        if self.session.region is None or self.session.region.whole.choice.image is not image:
            self.widget(SuperpixelsWidget).image.value = image
        self.viewer.dims.ndisplay = 2
        self.settle()
        look_at(self.viewer, image, [self.random.randrange(n) for n in image.data.shape])
        widget.picking.pick(self.folder / f"{image.data.name}.zarr")
        if self.random.random() < 0.7:
            self.settle()

    def start_layer(self):
        self.widget(AnnotateWidget).start_layer()

    def restore(self):
        widget = self.widget(AnnotateWidget)
        self.settle()
        if widget.saving.offer.isVisibleTo(widget) and widget.document is not None:
            self.add_to(widget.document.layer, lambda: (widget.saving.restore(), self.settle()))
            if widget.document is not None and widget.document.layer not in self.painted.histories:
                widget.document.layer.undo()  # In another region, the work arrives as one step.
                self.add_to(widget.document.layer, widget.document.layer.redo)

    def break_or_mend_disk(self):
        self.disk_fails = self.random.random() < 0.4

    def sync(self, _):
        if self.disk_fails:
            raise OSError(28, "No space left on device")

    def add_image(self):
        shape = self.random.choice(SHAPES)
        scale = [self.random.choice([1, 1, 2]) for _ in shape]
        self.viewer.add_image(self.blobs(*shape), scale=scale)

    def add_more_axes(self):
        self.viewer.add_labels(np.zeros((2, 3, 20, 20), np.uint8))

    def choose_image(self):
        if self.images:
            self.widget(SuperpixelsWidget).image.value = self.random.choice(self.images)

    def close_dock(self):
        if self.widgets:
            self.viewer.window.remove_dock_widget(self.random.choice(self.widgets))

    def tune(self):
        widget = self.widget(TuneWidget)
        if widget.sheet.tiles and self.random.random() < 0.5:
            trial = self.random.choice(widget.trials)
            if trial.settings.method != "snic":
                widget.sheet.chosen.emit(trial.settings)
        else:
            widget.sweep()

    def show_leaks(self):
        controls = self.widget(TuneWidget).controls
        controls.truth.value, controls.leaks.value = (
            self.random.choice(controls.truth.choices),
            True,
        )

    def toggle_proposals(self):
        self.widget(AnnotateWidget).proposals.live.native.toggle()

    def accept_proposals(self):
        widget = self.widget(AnnotateWidget)
        widget.proposals.live.value = True
        self.settle()
        if widget.document is not None:
            self.add_to(widget.document.layer, widget.proposals.accept)

    def add_to(self, layer, action):
        history = self.painted.history(layer)
        action()
        assert_array_equal(layer.data[history.now > 0], history.now[history.now > 0])
        history.add(layer.data)

    def undo_or_redo(self):
        if layers := [layer for layer in self.viewer.layers if layer in self.painted.histories]:
            layer, by = self.random.choice(layers), self.random.choice([-1, -1, 1])
            layer.undo() if by < 0 else layer.redo()
            self.painted.history(layer).step(by)

    def aim(self, tool):
        """The widget, its layer, and a row of pixels on screen; None if nothing can be painted."""
        if not self.images:
            self.add_image()
        widget, dims = self.widget(AnnotateWidget), self.viewer.dims
        self.host.bring_forward(widget)
        widget.choose_tool(tool)
        QApplication.processEvents()
        if self.random.random() < 0.6:
            dims.ndisplay = 2
            self.settle()
        if widget.switch.isVisibleTo(widget) and self.random.random() < 0.7:
            widget.switch.click()
            self.settle()
        if widget.document is None:
            widget.start_layer()
        if widget.document is None or widget.document.layer not in self.viewer.layers:
            return None
        layer = widget.document.layer
        shape, along = layer.data.shape, dims.displayed[-1] - dims.ndim + layer.ndim
        if dims.ndisplay == 3 or min(dims.displayed) < dims.ndim - layer.ndim:
            return None
        layer.selected_label = self.random.randint(1, 400)
        start = [self.random.randrange(n) for n in shape]
        ends = range(start[along], min(start[along] + self.random.randint(1, 9), shape[along]))
        dims.point = (
            *dims.point[: -layer.ndim],
            *to_world(self.viewer, layer, start)[-layer.ndim :],
        )
        return widget, layer, [(*start[:along], at, *start[along + 1 :]) for at in ends]

    def is_seen(self, layer, point):
        return layer.visible and self.host.image_over(layer, point) is None

    def stroke(self, layer, row, button):
        canvas = self.viewer.window._qt_viewer.canvas
        shown = [axis - self.viewer.dims.ndim for axis in self.viewer.dims.displayed]

        def send(kind, point, **details):
            place = canvas.view.scene.transform.map(
                [*to_world(self.viewer, layer, point)[shown][::-1], 0]
            )
            event = MouseEvent(kind, pos=place[:2] / place[3], **details)
            getattr(canvas._scene_canvas.events, kind)(event)
            return event

        press = send("mouse_press", row[0], button=button)
        send("mouse_move", row[-1], press_event=press, last_event=press, buttons=[button])
        send("mouse_release", row[-1], button=button, press_event=press)
        send("mouse_move", row[0])

    def brush(self):
        if (aimed := self.aim(BRUSH)) is None:
            return
        widget, layer, row = aimed
        history, erase = self.painted.history(layer), self.random.random() < 0.2
        seen = [point for point in row if self.is_seen(layer, point)]
        was_settled = not widget.busy and self.session.result is not None
        self.stroke(layer, row, button=2 if erase else 1)
        is_lazy = self.session.subject is not None and self.session.subject.lazy
        if seen and (len(seen) < len(row) or is_lazy):  # Only a part is in view.
            history.add(layer.data)
        elif seen and (was_settled or not widget.message.text()):  # Or it has said why not.
            segments = np.asarray(self.session.result.labels)
            touched = np.isin(segments, [segments[point] for point in row])
            if erase:  # Only the first label on the stroke.
                touched &= history.now == next(filter(None, (history.now[p] for p in row)), 0)
            history.add(np.where(touched, 0 if erase else layer.selected_label, history.now))

    def take_object(self):
        if (aimed := self.aim(OBJECT)) is None:
            return
        widget, layer, row = aimed
        history, was_settled = self.painted.history(layer), not widget.busy
        is_seen = self.is_seen(layer, row[0])
        self.stroke(layer, row, button=1)
        if widget.pointer._early:  # The click is made when the tool is ready.
            self.settle()
        if not is_seen:
            return
        assert set(layer.data[layer.data != history.now]) <= {0, layer.selected_label}
        assert not was_settled or layer.data[row[0]] == layer.selected_label
        history.add(layer.data)

    def mend(self):
        if (aimed := self.aim(self.random.choice(MENDING))) is None:
            return
        widget, layer, row = aimed
        history = self.painted.history(layer)
        painted = [
            tuple(p)
            for p in np.argwhere(layer.data)
            if widget.pointer._plane(p) == widget.pointer._plane(row[0])
        ]
        for point in self.random.choices(painted or row, k=2):
            self.stroke(layer, [point], button=1)
            history.add(layer.data)

    def clean(self):
        widget = self.widget(AnnotateWidget)
        if widget.document is not None:
            layer, history = widget.document.layer, self.painted.history(widget.document.layer)
            self.random.choice(list(widget.tidying.steps.values())).native.toggle()
            widget.tidying.clean(everything=self.random.random() < 0.5)
            self.settle()
            history.add(layer.data)

    def review(self):
        review = self.widget(AnnotateWidget).review
        self.random.choice([review.measure, review.step, review.mark])()


def alive(*kinds):
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()
    return [thing for thing in gc.get_objects() if type(thing) in kinds]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_user(viewer, qtbot, blobs, tmp_path, monkeypatch, seed):
    monkeypatch.setattr("napari_adaptels.annotate.volume.REGION_PIXELS", 2**12)
    monkeypatch.setattr("napari_adaptels._napari.annotate.desk.LARGEST_READ", 2**14)
    monkeypatch.setattr(saver, "_FIRST_RETRY", 0.05)
    monkeypatch.setattr(saver, "_LAST_RETRY", 0.2)
    monkeypatch.setattr(preview, "LIVE_PIXELS", 8000)  # One of the volumes gets previews.
    # pytest would hold on to every logged traceback.
    monkeypatch.setattr(logging.getLogger("napari_adaptels"), "propagate", False)
    errors, emit = [], Job.emit

    def record_errors(job, result):
        if isinstance(result, Exception) and not any(s in str(result) for s in FAIR_COMPLAINTS):
            errors.append(result)
        emit(job, result)

    monkeypatch.setattr(Job, "emit", record_errors)
    monkeypatch.setattr(threading, "excepthook", lambda hook: errors.append(hook.exc_value))
    user = User(viewer, qtbot, blobs, seed, tmp_path)
    monkeypatch.setattr(os, "fsync", user.sync)
    user.add_image()
    user.widget(TuneWidget), user.widget(AnnotateWidget)
    try:
        with qtbot.captureExceptions() as in_slots:
            for _ in range(STEPS):
                user.act()
                for error in (*errors, *(value for _, value, _ in in_slots)):
                    raise error
        user.disk_fails = False
        user.wait_and_compare()
        qtbot.waitUntil(lambda: all(each.is_on_disk for each in user.session.all_annotations))
        user.painted.check(last=STEPS)
        # Memory is flat if only the present image and result are held, however many there were.
        assert len(alive(Subject, Result)) <= 6
    finally:
        user.disk_fails = False
        for widget in user.widgets:
            viewer.window.remove_dock_widget(widget)
    qtbot.waitUntil(lambda: not any(t.name.startswith("adaptels") for t in threading.enumerate()))
    assert not errors
