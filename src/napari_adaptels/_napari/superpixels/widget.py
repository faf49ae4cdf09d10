"""The Superpixels widget."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

from magicgui.widgets import ComboBox, PushButton
from napari.components import ViewerModel
from napari.utils.events import Event

from ..._methods.running import why_in_memory
from ..._session.view import LIVE_PIXELS, Result, View
from ..._settings import Settings
from ..._util.memory import TooLarge
from ..common.background import Background, Later
from ..common.choosing import choice_of, subject_of
from ..common.connections import Connections
from ..common.controls import Fold, Form, Message, side_by_side
from ..common.dock import DockedWidget
from ..common.edits import Edits
from ..common.placing import POSE_EVENTS, channel_axis_of, placement_of
from .display import STYLES, Display, warm_up_napari
from .everything import SegmentEverything
from .files import FilesPanel
from .polygon_controls import PolygonControls
from .settings_form import SettingsForm

_warm_up_once = cache(warm_up_napari)
_BLOCKWISE = "Segment everything works block by block, in little memory."


class SuperpixelsWidget(DockedWidget):
    """Segments an image live. Scripts may set `image`, `method`, `threshold` and `polygons`."""

    title = "Superpixels"

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.display: Display | None = None
        self._image_connections, self._edits = Connections(), Edits(self)
        self._requested_view: View | None = None
        self._problem: ValueError | None = None  # Why the choice cannot be segmented.
        self.options, self.form = self.header.options, SettingsForm(self)
        self.resolution, self.area = self.header.resolution, self.header.area
        self.image, self.method = self.options.image, self.form.method
        self.threshold = self.form.threshold
        self._polygons = PolygonControls(self.host)
        self.polygons, self.tolerance = self._polygons.wanted, self._polygons.tolerance
        self.all_slices, self.polygon_note = self._polygons.all_slices, self._polygons.note
        self.files = FilesPanel(self.host, self._polygons.get_export_tolerance)
        self.everything = SegmentEverything(self.host)
        self._after_subject = Later(self, self._follow_subject)
        self._after_view = Later(self, self._follow_view)
        self._lay_out()
        self._start()

    @property
    def result(self) -> Result | None:
        """The result on screen, which may be a preview."""
        return None if self.closed else self.session.result

    @property
    def settings(self) -> Settings:
        return self.session.settings

    def apply(self, settings: Settings) -> None:
        self.session.apply(settings)

    @property
    def busy(self) -> bool:
        """Whether any layer is still to change."""
        waiting = self._after_subject.isActive() or self._after_view.isActive()
        waiting |= self.header.busy
        return waiting or self._edits.is_waiting or any(jobs.busy for jobs in self._all_jobs())

    def shut_down(self) -> None:
        self.host.segmenter = None
        self.host.jobs.close()
        self.files.jobs.close()
        self.everything.close_down()
        self._after_subject.stop()
        self._after_view.stop()
        self._edits.watch([])
        self._drop_image()
        self.session.drop_results()
        self.session.take(None)

    def _start(self) -> None:
        host, active = self.host, self.viewer.layers.selection.active
        if (other := host.segmenter) is not None:  # napari's menu does not know of a script's dock.
            self.viewer.window.remove_dock_widget(other)
        elif active in host.images and active is not self.session.image:
            self.session.choose(choice_of(active))
        host.segmenter = self
        self._connect()
        self._layers_changed()
        self._choice_changed()

    def _all_jobs(self) -> list[Background]:
        if self.display is None or self._polygons.shapes is None:
            return [self.host.jobs]
        return [self.host.jobs, self.display.tables, self._polygons.shapes.jobs]

    def _lay_out(self) -> None:
        self.status, self.message = Message(), Message()
        self.stop = PushButton(text="Cancel", tooltip="Stop, and keep the last result.")
        self.finer_tree = PushButton(text="Build a finer tree", tooltip="One that reaches this T.")
        self.style_choice = ComboBox(choices=STYLES, tooltip="How to draw the segments.")
        self.lay_out(
            (
                self.form.main,
                side_by_side(self.status, self.stop),
                self.message,
                self.everything,
                self.finer_tree,
                Form([("Show", self.style_choice)]),
                self._polygons,
                Fold(
                    "More options",
                    "Smoothing, weights, and how stacks are treated.",
                    self.form.more,
                ),
                Fold("Settings", "Save or load them, or copy them as code.", self.files.grid),
            ),
            footer=(self.files, self.files.export_button),
        )

    def _connect(self) -> None:
        self.stop.changed.connect(self._cancel)
        self.form.changed.connect(self._chose_settings)
        self._edits.begun.connect(self.host.jobs.cancel)
        self._edits.made.connect(self._take_subject)
        for look in (self.style_choice, self.polygons, self.tolerance):
            look.changed.connect(self._follow_view)
        self.all_slices.changed.connect(
            lambda: self._polygons.make_all(self.result, self.host.view)
        )
        self.finer_tree.changed.connect(self._refine_tree)
        add, viewer, session = self.connections.add, self.viewer, self.session
        add(session.choice_changed, self._choice_changed)
        add(session.settings_changed, self._settings_changed)
        add(session.result_changed, self._show)
        for signal in (session.settings_changed, session.subject_changed):
            add(signal, self.everything.outdate)
        add(self.host.jobs.failed, self._fail)
        add(self.host.jobs.cancelled, self._cancel)
        add(self.host.looks_changed, self._after_view.ask)
        add(self.host.layers_changed, self._layers_changed)
        add(viewer.layers.events, self._layer_event)
        camera, dims = viewer.scene.camera.events, viewer.dims.events
        for emitter in (
            camera.center,
            camera.zoom,
            viewer.canvas.events.size,
            dims.point,
            dims.units,
        ):
            add(emitter, self._after_view.ask)
        for emitter in (dims.order, dims.ndisplay):
            add(emitter, self._axes_changed, position="first")

    # What is segmented.

    def _layers_changed(self) -> None:
        images, active = self.host.images, self.viewer.layers.selection.active
        if self.session.choice is None and images:
            self.session.choose(choice_of(active if active in images else images[-1]))

    def _layer_event(self, event: Event) -> None:
        layer = self.display and self.display.labels_layer
        # The event's `source` is the list by now.
        if event.type in ("visible", "paint") and event.sources[0] is layer:
            self._redraw()

    def _choice_changed(self) -> None:
        for jobs in self._all_jobs():
            jobs.cancel()
        self._show_settings()
        self._take_subject()

    def _drop_image(self) -> None:
        self._image_connections.clear()
        self._polygons.let_go(self.session.result)
        if self.display is not None:
            self.display.close()
        self.display = None

    def _take_image(self) -> None:
        previous, image = self.display.labels_layer if self.display else None, self.session.image
        self._polygons.remove()
        self._drop_image()
        self.files.message.say("")
        if image is None:
            return
        if previous is not None:
            previous.visible = False  # It would cover the new image.
        self.display = Display(self.host, image)
        self.display.tables.result.connect(self._after_view.ask)
        self._polygons.take(image)
        if (layer := self.display.labels_layer) is not None:
            layer.visible = True
        add = self._image_connections.add
        for name in POSE_EVENTS:
            add(getattr(image.events, name), self._image_moved)
        for name in ("contrast_limits", "gamma", "colormap"):
            add(getattr(image.events, name), self._redraw)
        add(image.events.set_data, self._after_view.ask)

    def _take_subject(self) -> None:
        """At once, for scripts. Layers change later, as napari may be removing one just now."""
        choice, subject, self._problem = self.session.choice, None, None
        try:
            subject = subject_of(choice) if choice else None
        except ValueError as error:
            self._problem = error
        self._edits.watch(filter(None, (*choice.layers, choice.within)) if choice else ())
        self.session.take(subject)
        if self.display is not None and self.session.result is None:
            self.display.forget()
        self._after_subject.start()

    def _follow_subject(self) -> None:
        session, subject = self.session, self.session.subject
        if session.image is not (self.display and self.display.image):
            self._take_image()
        if self.display is not None and session.result is None:
            self.display.show(None, None)
        self.form.more.show_row(self.form.per_slice, subject is not None and len(subject.shape) > 2)
        self.everything.show_controls()
        if self._problem is not None:
            self._fail(self._problem)
        elif subject is None:
            self._report("")
        self._request()

    def _image_moved(self, *_: object) -> None:
        image, subject = self.session.image, self.session.subject
        if image is not None and subject is not None and image.ndim >= len(subject.shape):
            placement = placement_of(image, subject.placement.axes)
            inner = channel_axis_of(image) or None
            if inner != subject.unit_axis or not placement.lies_like(subject.placement):
                self._take_subject()
        self._redraw()

    # Requests and results.

    def _chose_settings(self) -> None:
        try:
            settings = self.form.read()
        except (TypeError, ValueError) as error:
            self._fail(error)
        else:
            self.session.apply(settings)

    def _show_settings(self) -> None:
        with suppress(TypeError, ValueError):
            if self.form.read() == self.session.settings:
                return
        self.form.write(self.session.settings)

    def _settings_changed(self) -> None:
        self._show_settings()
        self._request()

    def _request(self) -> None:
        subject = self.session.subject
        if subject is None or self._after_subject.isActive() or self._edits.is_waiting:
            return
        self._requested_view = view = self.host.view
        self.session.request(view, _warm_up_once)
        if subject.lazy and view is None:
            self._report("This image is read only where it is in view: show a slice of it.")
        elif self.session.is_compiling:
            self._report("Waiting for the first result…", working=True)
        elif self.result is None or subject.pixels > LIVE_PIXELS:
            self._report("Working…", working=True)

    def _show(self) -> None:
        result, view = self.result, self._view
        if self.display is None or result is None:
            return
        subject, settings = result.subject, result.settings
        self.files.outdate()
        self.display.style = self.style_choice.value
        self.display.show(result, view)
        count = result.count if result.final else 0 if subject.lazy else None
        self.form.show_choices(settings, subject.usual_segment_size(settings), count)
        self.form.count.enabled = not subject.lazy
        if result.final:
            self._report(f"{result.count:,} segment{'s' * (result.count != 1)}")
        elif subject.lazy:
            where = "the middle of the view" if result.is_cropped else "the view"
            self._report(f"Preview of {where}: {result.count:,} segments")
            if not result.count and subject.mask is not None:
                self.message.say("This part is left out. Zoom in on the area to work in.")
            elif result.is_cropped:
                self.message.say("To see them, zoom in, or choose a coarser Resolution.")
        else:
            self._report("Preview of the view; the whole follows…", working=True)
        if (settings.threshold or float("inf")) < (result.finest_threshold or 0):
            self.message.say(f"This is the tree's finest level, T = {result.finest_threshold:g}.")
            self.finer_tree.visible = True
        self._polygons.follow(subject, result, view)

    def _report(self, status: str, working: bool = False) -> None:
        self.status.say(status)
        self.message.say("")
        self.stop.visible = working
        self.finer_tree.visible = False
        if self.session.subject is None or self.result is None:
            self._polygons.show_rows(self.session.subject)

    def _fail(self, error: Exception) -> None:
        self._keep_last("Not segmented")
        if isinstance(error, TooLarge):
            self.message.say(f"{error.problem} {why_in_memory(self.settings) or _BLOCKWISE}")
            self.everything.show()
        else:
            self.message.say(error)

    def _cancel(self) -> None:
        for jobs in self._all_jobs():
            jobs.cancel()
        self._keep_last("Cancelled")

    def _keep_last(self, why: str) -> None:
        self.session.give_up()
        if self.display is not None:
            self.display.show(self.result, self._view)
        self._report(f"{why}; the last result stays." if self.result else f"{why}.")

    def _refine_tree(self) -> None:
        self.apply(replace(self.settings, leaf_threshold=self.threshold.value / 1.5))

    # The view.

    @property
    def _view(self) -> View | None:
        """None while the display is still that of another image."""
        is_behind = self.display is None or self.display.image is not self.session.image
        return None if is_behind else self.host.view

    def _axes_changed(self) -> None:
        if self._polygons.shapes is not None:
            self._polygons.shapes.before_axes_change()
        self._after_view.start()

    def _redraw(self, *_: object) -> None:
        if self.display is not None and self._polygons.shapes is not None:
            self.display.redraw(self._view)
            self._polygons.shapes.redraw()

    def _follow_view(self) -> None:
        if self._after_subject.isActive() or self._edits.is_waiting:
            self._after_view.start()
            return
        subject, view, result = self.session.subject, self._view, self.result
        self._polygons.follow(subject, result, view)
        if self.display is None or subject is None:
            return
        self.display.style = self.style_choice.value
        self.display.draw(view)
        if view is not None and view != self._requested_view:
            previewing = result is not None and not result.final
            if subject.lazy or (previewing and not view.same_plane(self._requested_view)):
                self._request()
