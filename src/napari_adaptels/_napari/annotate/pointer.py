"""The mouse on the annotation's layer: strokes, the outline under the cursor, and panning."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial

import numpy as np
from napari.layers import Labels
from numpy.typing import ArrayLike
from qtpy.QtCore import QObject, Signal
from vispy.app import MouseEvent

from ...annotate.regions import Plane, Point, Region
from ..common.background import Later
from ..common.glass import Sketch
from ..common.placing import in_units_of, to_pixels
from .background import BackgroundMarks
from .document import Document
from .finding import Finding
from .outlines import RED, VEILED, WHITE, Marker, label_in_plane
from .supplies import Supplies

BRUSH, OBJECT, BACKGROUND, PAN = ("Segment brush", "Object tool", "Background", "Pan")
MERGE, SPLIT, DELETE = MENDING = ("Merge", "Split", "Delete")
_RIGHT, _MIDDLE = 2, 3
_CLICK_SLACK = 4  # Screen pixels that a hand moves during a click.


class Pointer(QObject):
    """Acts while the layer is in napari's pan mode; napari's own tools take over otherwise."""

    said = Signal(object)

    def __init__(
        self, document: Document, why_not: Callable[[], str], finding: Finding, supplies: Supplies
    ) -> None:
        super().__init__(document)
        self._document, self._why_not, self._finding = document, why_not, finding
        self._supplies = supplies
        self._early: list[tuple[Point, Plane]] = []  # Clicks made while the tool was prepared.
        self.background = BackgroundMarks(document)
        self._viewer, self._layer = document.viewer, document.layer
        self._annotator = document.annotator
        self.tool, self.erase, self.in_slice = BRUSH, False, False
        self.marker, self._stroke = Marker(document), ExitStack()
        self._first: tuple[str, Point, int] | None = (
            None  # Of two clicks: the tool, where, on what.
        )
        self._is_panning, self._wheel = False, 0.0
        self._slice = self._viewer.dims.point, self._viewer.dims.order
        self._held_back: list[Callable[..., object]] = []
        self._wanted: tuple[Point, Point | None, bool] | None = (
            None  # The outline: where, to where, red.
        )
        self._drawing = Later(self, self._draw_outline)
        self._callbacks = (
            (self._layer.mouse_drag_callbacks, self._pressed),
            (self._layer.mouse_move_callbacks, self._moved),
            (self._layer.mouse_wheel_callbacks, self._scrolled),
        )
        for callbacks, callback in self._callbacks:
            callbacks.append(callback)
        dims = self._viewer.dims.events
        for emitter in (self._layer.events.mode, self._layer.events.visible, dims.ndisplay):
            document.connections.add(emitter, self.refresh)
        document.connections.add(self._viewer.layers.selection.events.active, self.refresh)
        document.connections.add(dims.point, self._follow_slice)
        document.connections.add(dims.order, self._follow_slice)
        self.refresh()

    @property
    def is_armed(self) -> bool:
        layer = self._layer
        is_ours = self.tool != PAN and layer.mode == "pan_zoom" and not self._is_panning
        return is_ours and layer.visible and self._viewer.layers.selection.active is layer

    @property
    def _is_outlining(self) -> bool:
        return self.is_armed and self._viewer.dims.ndisplay == 2

    def refresh(self, *_: object) -> None:
        # Adding a layer drops the selection for a moment, so a stroke or an outline goes on.
        if self._wanted is not None:
            self._drawing.start()
        if self._layer.mode == "pan_zoom":
            self._layer.mouse_pan = not self.is_armed or self._viewer.dims.ndisplay == 3
        # Two quick clicks must not zoom in, as they do in napari's pan mode.
        double_clicks = self._viewer.mouse_double_click_callbacks
        double_clicks.extend(self._held_back)
        zooms = [c for c in double_clicks if getattr(c, "__name__", "") == "double_click_to_zoom"]
        self._held_back = zooms if self.is_armed else []
        for callback in self._held_back:
            double_clicks.remove(callback)

    def close(self) -> None:
        self._stroke.close()
        self.tool = PAN
        self.refresh()
        self._drawing.stop()
        for callbacks, callback in self._callbacks:
            callbacks.remove(callback)
        self._document.host.glass.draw("cursor", None)
        self._keep_early([])
        self.marker.close()
        self.background.close()

    def make_early_clicks(self) -> None:
        clicks = self._early if self.tool == OBJECT and not self._why_not() else []
        self._keep_early([])
        for point, plane in clicks:
            self._aim(point, plane)
            self.said.emit(self._document.act(partial(self._annotator.click, point)))

    def _keep_early(self, clicks: list[tuple[Point, Plane]]) -> None:
        self._early, dots = clicks, [(point, WHITE) for point, _ in clicks]
        outline = Sketch(self._layer, Region.empty(dots[0][0]), WHITE, dots=dots) if dots else None
        self._document.host.glass.draw("early clicks", outline)

    def pan_while_held(self, layer: Labels) -> Iterator[None]:
        mode, self._is_panning = layer.mode, True
        layer.mode = "pan_zoom"
        self.refresh()
        yield
        layer.mode, self._is_panning = mode, False
        self.refresh()

    def point_at(self, position: ArrayLike) -> Point | None:
        """The pixel at a world position, if that is within the image."""
        point, shape = self._pixel(position), self._document.labels.shape
        return point if all(0 <= i < n for i, n in zip(point, shape, strict=True)) else None

    def _pixel(self, position: ArrayLike) -> Point:
        return tuple(np.rint(to_pixels(self._viewer, self._layer, position)).astype(int).tolist())

    def _plane(self, point: Point) -> Plane:
        offset = self._viewer.dims.ndim - len(point)
        return {a: i for a, i in enumerate(point) if a + offset not in self._viewer.dims.displayed}

    def _pressed(self, layer: Labels, event: MouseEvent) -> Iterator[None]:
        # After a lost release, napari hands the next press to the gesture that is still running.
        while event.type == "mouse_press":
            has_waited = False
            for _ in self._gesture(layer, event):
                has_waited = True
                yield
            if not has_waited:
                return

    def _gesture(self, layer: Labels, event: MouseEvent) -> Iterator[None]:
        if not self.is_armed or "Alt" in event.modifiers or (_adds(event) and self.tool != OBJECT):
            return
        erase = self.erase or event.button == _RIGHT or "Shift" in event.modifiers
        if self._viewer.dims.ndisplay == 3 and layer.ndim > 2:
            gesture = self._click_in_3d(event, erase)
        elif event.button == _MIDDLE:
            gesture = self._pan(event)
        elif reason := self._why_not():
            is_plain = self.tool == OBJECT and not (erase or _adds(event))
            point = (
                self.point_at(event.position) if is_plain and self._supplies.is_preparing else None
            )
            if point is not None and not self._document.why_unseen(point):
                self._keep_early([*self._early, (point, self._plane(point))])
                reason = "Preparing the object tool. Go on clicking: your clicks are kept."
            self.said.emit(reason)
            return
        elif self.tool in (BRUSH, BACKGROUND):
            gesture = self._brush(event, erase)
        else:
            gesture = self._object(event, erase)
        self.said.emit("")
        yield from gesture

    def _check_place(self, point: Point) -> bool:
        """Whether a gesture may paint there. If not, the user is told why."""
        if reason := self._why_not() or self._document.why_unseen(point):
            self.said.emit(reason)
        return not reason

    def _aim(self, point: Point, plane: Plane | None = None) -> None:
        plane = self._plane(point) if plane is None else plane
        self._annotator.plane = plane if self.in_slice else {}
        self._annotator.slice_axis = max(plane, default=None)

    def _brush(self, event: MouseEvent, erase: bool) -> Iterator[None]:
        self._hide_outline()
        self._stroke.enter_context(self._layer.block_history())
        if self.tool == BACKGROUND:
            self.background.begin()
        last = None
        stroke_label = 0
        while True:  # Up to the release itself, since napari may hold back the last move.
            point = self.point_at(event.position)
            if point is not None and self._check_place(point):
                self._aim(point)
                before: list[Point] = (
                    [last] if last and self._plane(last) == self._plane(point) else []
                )
                if self.tool == BRUSH:
                    stroke_label = self._annotator.brush(
                        [*before, point], erase=erase, erased_label=stroke_label
                    )
                else:
                    self.background.stroke([*before, point][0], point, self._plane(point), erase)
                last = point
            else:
                last = None
            if event.type == "mouse_release":
                break
            yield
            if event.type == "mouse_press":
                break
        self._stroke.close()

    def _object(self, event: MouseEvent, erase: bool) -> Iterator[None]:
        point, pressed_at, edge = self.point_at(event.position), np.array(event.pos), None
        if point is None:
            return
        adds = _adds(event)
        may_drag = self.tool == OBJECT and not (erase or adds)
        yield
        while event.type == "mouse_move":
            if may_drag and (edge is not None or _has_moved(event, pressed_at)):
                edge = self._pixel(event.position)
                self._show_outline(point, edge, False)
            yield
        self._hide_outline()
        if event.type == "mouse_release" and self._check_place(point):
            self._aim(point)
            self._take_object(point, edge, erase, adds)

    def _take_object(self, point: Point, edge: Point | None, erase: bool, adds: bool) -> None:
        annotator = self._annotator
        if edge is None and not adds and self._finding.outline_at(point, {}):
            self.said.emit(self._take_proposed(point, erase))
            return
        gesture = partial(
            annotator.exclude if erase else annotator.add if adds else annotator.click, point
        )
        if edge is not None:
            gesture = partial(annotator.drag, point, edge)
        self.said.emit(self._mend(point) if self.tool in MENDING else self._document.act(gesture))

    def _take_proposed(self, point: Point, erase: bool) -> str:
        """Reject it, or accept it and go on as with any label. Returns what the user is told."""
        if self.tool == DELETE or (erase and self.tool == OBJECT):
            self.reject(point)
            return ""
        if problem := self._document.act(partial(self._finding.paint, point)):
            return problem
        return (
            self._mend(point)
            if self.tool in MENDING
            else self._document.act(partial(self._annotator.click, point))
        )

    def reject(self, point: Point) -> None:
        """Its section in view is marked as background."""
        in_view = self._document.plane_in_view() or {
            axis: point[axis] for axis in range(len(point) - 2)
        }
        if (
            section := self._finding.outline_at(point, {axis: point[axis] for axis in in_view})
        ) is not None:
            self.background.begin()
            self.background.mark(section)
            self._finding.dismiss(point)

    def _mend(self, point: Point) -> str:
        """Returns what the user is to be told."""
        labels, act, annotator = self._document.labels, self._document.act, self._annotator
        (tool, first, label), self._first = self._first or ("", point, 0), None
        self.marker.focus_on()
        if labels[point] == 0:
            return "There is no object here."
        if self.tool == DELETE:
            return act(partial(annotator.delete, point))
        is_second = (labels[point] == label) == (tool == SPLIT)
        if tool == self.tool and labels[first] == label and first != point and is_second:
            return act(partial(annotator.split if tool == SPLIT else annotator.merge, first, point))
        self._first = self.tool, point, int(labels[point])
        self.marker.focus_on(point)
        return (
            f"Now click {'its other part' if self.tool == SPLIT else 'the object that joins it'}."
        )

    def _click_in_3d(self, event: MouseEvent, erase: bool) -> Iterator[None]:
        """A drag turns the view, and a click takes the voxel that the projection shows."""
        pressed_at, image = np.array(event.pos), self._document.image
        yield
        while event.type == "mouse_move":
            if _has_moved(event, pressed_at):
                return
            yield
        offset = self._viewer.dims.ndim - image.ndim
        if min(event.dims_displayed) < offset:
            return
        ends = image.get_ray_intersections(
            in_units_of(self._viewer, image, event.position),
            np.asarray(event.view_direction)[-image.ndim :],
            [axis - offset for axis in event.dims_displayed],
        )
        if ends[0] is None or self._why_not() or not isinstance(image.data, np.ndarray):
            self.said.emit(self._why_not())
            return
        steps = int(np.abs(ends[1] - ends[0]).max()) + 2
        ray = (
            np.linspace(ends[0], ends[1], steps)
            .astype(int)
            .clip(0, np.array(image.data.shape[: image.ndim]) - 1)
        )
        values = np.nan_to_num(image.data[tuple(ray.T)].reshape(steps, -1).mean(axis=1))
        seen = ray[values.argmin() if image.rendering == "minip" else values.argmax()]
        point = tuple((seen[-self._layer.ndim :] % self._document.labels.shape).tolist())
        if self.tool == BACKGROUND or not self._check_place(point):
            return
        self._annotator.plane, self._annotator.slice_axis = {}, None
        if self.tool == BRUSH:
            self._annotator.brush([point], erase=erase)
        else:
            self._take_object(point, None, erase, _adds(event))

    def _pan(self, event: MouseEvent) -> Iterator[None]:
        camera, displayed = self._viewer.scene.camera, list(self._viewer.dims.displayed)
        grabbed = np.array(event.position)[displayed]
        yield
        while event.type == "mouse_move":
            shift = grabbed - np.array(event.position)[displayed]
            camera.center = (camera.center[0], *(camera.center[-2:] + shift))
            yield

    def _scrolled(self, layer: Labels, event: MouseEvent) -> None:
        if self.is_armed and self.tool == OBJECT and "Shift" in event.modifiers:
            self._wheel += sum(event.delta)  # With Shift, some systems scroll sideways.
            if abs(self._wheel) >= 1 and self._check_place(self._pixel(event.position)):
                self._hide_outline()
                self.said.emit(self._document.act(partial(self._annotator.resize, self._wheel > 0)))
                self._wheel = 0.0

    def _moved(self, layer: Labels, event: MouseEvent) -> None:
        if event.is_dragging:
            return
        self._stroke.close()
        point = self.point_at(event.position) if self._is_outlining else None
        if point is None:
            self._hide_outline()
        else:
            self._show_outline(point, None, self.erase or "Shift" in event.modifiers)

    def _show_outline(self, point: Point, edge: Point | None, erase: bool) -> None:
        if self._wanted != (point, edge, erase):
            self._wanted = point, edge, erase
            self._drawing.start()

    def _follow_slice(self, *_: object) -> None:
        """napari also sends these events when a layer is added."""
        shown, self._slice = self._slice, (self._viewer.dims.point, self._viewer.dims.order)
        if shown != self._slice:
            self._hide_outline()

    def _hide_outline(self, *_: object) -> None:
        if self._wanted is not None:
            self._wanted = None
            self._drawing.start()

    def _draw_outline(self) -> None:
        self._document.host.glass.draw("cursor", self._outline())

    def _outline(self) -> Sketch | None:
        if self._wanted is None or not self._is_outlining or self._why_not():
            return None
        point, edge, erase = self._wanted
        if self.tool == BACKGROUND or self._document.why_unseen(point):
            return None
        self._aim(point)
        if self.tool == BRUSH:
            region = self._annotator.outline_of_segment(point, self._plane(point))
            if erase:
                labels = self._document.labels
                label = self._annotator.label if self._annotator.protect else labels[point]
                region &= Region(region.box, (labels[region.box] == label) & (label != 0))
        elif edge is None and (proposed := self._finding.outline_at(point, self._plane(point))):
            region, erase = proposed, self.tool == DELETE or (erase and self.tool == OBJECT)
        elif self.tool == OBJECT:
            region = self._annotator.outline_of_object(point, self._plane(point), edge, erase=erase)
        else:
            labels, erase = self._document.labels, self.tool == DELETE
            region = label_in_plane(labels, int(labels[point]), point, self._plane(point))
        return Sketch(self._layer, region.trimmed(), RED if erase else WHITE, VEILED)


def _has_moved(event: MouseEvent, pressed_at: np.ndarray) -> bool:
    return bool(np.abs(event.pos - pressed_at).max() > _CLICK_SLACK)


def _adds(event: MouseEvent) -> bool:
    """On a Mac, vispy calls the command key Meta."""
    return "Control" in event.modifiers or "Meta" in event.modifiers
