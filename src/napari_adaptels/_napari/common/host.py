"""A viewer and its session, kept in step. It outlasts the widgets, as napari's own brush does."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from napari.utils.events import Event
from napari.utils.notifications import show_warning
from qtpy.QtCore import QCoreApplication, QObject, QTimer, Signal

from ..._image.placement import Placement
from ..._methods.tree.cuts import Level
from ..._session.annotation import Annotation
from ..._session.ownership import Role
from ..._session.session import Session
from ..._session.view import Comparison, View
from ...annotate.identity import Description
from ...annotate.volume import RegionWriter
from ...annotate.work import Work
from .background import Background
from .classes import BACKGROUND, CHECKED, classes_in
from .connections import Connections
from .glass import Glass
from .internals import (
    canvas_of,
    main_window,
    make_canvas_current,
    register_exit_handler,
    shorten_names_in_the_middle,
    unwrap,
)
from .keeping import Keeper
from .layers import covers, view_of
from .placing import PLACEMENT
from .view_keys import HIDE, TURN, hide_while_held, turn_about_cursor

PLUGIN = "napari-adaptels"
OPACITY = 0.5  # Of our Labels layers.
_TICK_MS = 200
_hosts: dict[ViewerModel, Host] = {}


def host_of(viewer: ViewerModel) -> Host:
    viewer = unwrap(viewer)
    if viewer not in _hosts:
        _hosts[viewer] = Host(viewer)
    return _hosts[viewer]


def _close_hosts() -> None:
    """Save every annotation at exit, before PyQt deletes the windows in an arbitrary order."""
    for host in list(_hosts.values()):
        host.close()


register_exit_handler(_close_hosts)


class Segmenter(Protocol):
    """The widget that turns the session's choice into results."""

    @property
    def busy(self) -> bool: ...


class Panel(Protocol):
    def set_shown(self, is_shown: bool) -> None: ...


class Host(QObject):
    front_changed = Signal()  # Another panel shows.
    looks_changed = Signal()  # `line_strength` or `comparison`.
    layers_changed = Signal()  # Those that the user can choose from, or their names.
    ticked = Signal()  # Saving may have moved on.

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(
            main_window(viewer) if hasattr(viewer, "window") else QCoreApplication.instance()
        )
        self.viewer, self.jobs = viewer, Background(self, follows_slider=True)
        self.session = Session[Layer](self.jobs)
        self.segmenter: Segmenter | None = None
        self._panels: list[Panel] = []  # The last is in front.
        self.line_strength = 1.0  # Of the segments' boundaries. At 0, no segment is drawn.
        self.comparison: Comparison | None = None
        self._keepers: dict[Layer, Keeper] = {}
        self._is_writing = self._has_warned = False
        self._timer, self._connections = QTimer(self), Connections()
        self._timer.setInterval(_TICK_MS)
        add = self._connections.add
        add(self._timer.timeout, self._tick)
        add(self.jobs.result, self.session.receive)
        add(viewer.layers.events, self._layer_event)
        if hasattr(viewer, "window"):
            self.glass, camera = Glass(viewer), viewer.scene.camera.events
            for emitter in (
                camera.center,
                camera.zoom,
                camera.orientation,
                viewer.canvas.events.size,
            ):
                add(emitter, self.glass.follow_view)
            shorten_names_in_the_middle(viewer)
            add(viewer.layers.events.removing, self._before_removal)
            # Never undone by hand: disconnecting from a window in its last moments crashes Qt.
            main_window(viewer).destroyed.connect(self.close)
        if (application := QCoreApplication.instance()) is not None:
            application.aboutToQuit.connect(self.close)

    # Segmenting.

    @property
    def view(self) -> View | None:
        """What is on screen of the image in hand."""
        image, subject = self.session.image, self.session.subject
        if image is None or subject is None or image.ndim < len(subject.shape):
            return None
        return view_of(self.viewer, image, subject.shape)

    @property
    def is_segmenting(self) -> bool:
        return self.segmenter is not None and self.segmenter.busy

    def open_segmenter(self) -> None:
        """Behind the panel that shows, if one does."""
        if self.segmenter is None:
            front = self.front
            self.open_panel("Superpixels")
            if front is not None:
                self.bring_forward(front)

    def set_looks(self, line_strength: float, comparison: Comparison | None = None) -> None:
        if (line_strength, comparison) != (self.line_strength, self.comparison):
            self.line_strength, self.comparison = line_strength, comparison
            self.looks_changed.emit()

    # The panels.

    @property
    def front(self) -> Panel | None:
        return self._panels[-1] if self._panels else None

    def open_panel(self, name: str) -> None:
        window: Any = getattr(self.viewer, "window", None)
        self.bring_forward(window.add_plugin_dock_widget(PLUGIN, name)[1])
        self.hand_keys_back()

    def bring_forward(self, panel: Panel) -> None:
        is_new, others = (
            panel is not self.front,
            [each for each in self._panels if each is not panel],
        )
        if not self._panels:
            self.viewer.bind_key(HIDE, self._hide_ours, overwrite=True)
            self.viewer.bind_key(TURN, turn_about_cursor, overwrite=True)
        self._panels = [*others, panel]
        for each in others:
            each.set_shown(False)
        panel.set_shown(True)
        if is_new:
            self.set_looks(1.0)
            self.front_changed.emit()

    def drop_panel(self, panel: Panel) -> None:
        was_in_front = panel is self.front
        self._panels = [each for each in self._panels if each is not panel]
        if self.front is None:
            for key in (HIDE, TURN):
                self.viewer.bind_key(key, None, overwrite=True)
        elif was_in_front and self.viewer in _hosts:
            self.bring_forward(self._panels.pop())

    def hand_keys_back(self, *_: object) -> None:
        """A list or a box with the focus would swallow them."""
        if self.viewer in _hosts:
            canvas_of(self.viewer).setFocus()

    def _hide_ours(self, _: ViewerModel) -> Iterator[None]:
        role_of = self.session.owned.role_of
        yield from hide_while_held(
            [each for each in self.viewer.layers if role_of(each) not in (None, Role.CROP)],
            self.glass,
        )

    # The user's layers.

    @property
    def inputs(self) -> list[Layer]:
        """All but those that show something that we computed."""
        return [layer for layer in self.viewer.layers if not self.session.owned.is_derived(layer)]

    @property
    def images(self) -> list[Image]:
        return [layer for layer in self.inputs if isinstance(layer, Image)]

    @property
    def input_files(self) -> list[Path]:
        """Those that no result may replace. The image in hand comes first."""
        chosen = self.session.choice.layers if self.session.choice else ()
        paths = []
        for layer in (*chosen, *self.images):
            carried = layer.metadata.get(PLACEMENT)
            paths += [carried and carried.placement.header.path, layer.source.path]
        return [Path(path) for path in paths if path]

    @property
    def folder(self) -> Path:
        """Where dialogs begin."""
        return next((path.parent for path in self.input_files), Path())

    def image_over(self, layer: Layer, pixel: Sequence[float], *ignored: Role) -> Image | None:
        """The one that is seen in place of a layer's pixel."""
        role_of = self.session.owned.role_of
        others = (c for c in self.images[::-1] if c is not layer and role_of(c) not in ignored)
        return next((c for c in others if covers(self.viewer, c, layer, pixel)), None)

    # Our layers.

    def results_of(self, images: Sequence[Layer]) -> list[Layer]:
        """The layers that were computed from them."""
        owned = self.session.owned
        return [
            c for c in self.viewer.layers if owned.is_derived(c) and owned.image_of(c) in images
        ]

    def remove_with_results(self, images: Sequence[Layer]) -> None:
        for layer in self.results_of(images):
            self.discard(layer)
        for image in images:
            if image in self.viewer.layers:
                self.viewer.layers.remove(image)

    def add(self, layer: Layer, role: Role | None, image: Layer, index: int | None = None) -> None:
        """By default above all images and superpixels. Without a role it is the user's."""
        layers, owned = self.viewer.layers, self.session.owned
        selected = list(layers.selection)
        if index is None:
            is_low = [isinstance(c, Image) or owned.role_of(c) is Role.SUPERPIXELS for c in layers]
            index = int(np.flatnonzero(is_low).max(initial=-1)) + 1
        if role is not None:
            owned.claim(layer, role, image)
        layers.insert(index, layer)
        if selected:  # napari would select the new one.
            layers.selection.clear()
            layers.selection.update(selected)

    def find(self, image: Layer, role: Role) -> Any:
        """Our layer, to be looked at or moved. It is of the type that its role has."""
        return self.session.owned.find(image, role)

    def take_to_overwrite(self, image: Layer, role: Role) -> Any:
        """Our layer, unless the user has worked on it or locked it. Then it becomes theirs."""
        layer, owned = self.find(image, role), self.session.owned
        if layer is None or not (owned.is_edited(layer) or layer.locked):
            return layer
        self._hand_over(layer)
        return None

    def discard(self, layer: Layer | None) -> None:
        """Remove a layer of ours, or leave it to the user who has worked on it."""
        if layer is None or self.session.owned.role_of(layer) is None:
            return
        if self.session.owned.is_edited(layer) or layer.locked:
            self._hand_over(layer)
        else:
            self.viewer.layers.remove(layer)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """New data in a layer of ours is not the user's edit meanwhile."""
        before, self._is_writing = self._is_writing, True
        try:
            yield
        finally:
            self._is_writing = before

    def _hand_over(self, layer: Layer) -> None:
        owned = self.session.owned
        why = "painted" if isinstance(layer, Labels) else "edited"
        why = why if owned.is_edited(layer) else "kept"
        owned.release(layer)
        layer.opacity = layer.opacity or OPACITY
        layer.name = f"{layer.name} ({why})"

    # Annotations.

    def annotate(
        self,
        layer: Labels,
        image: Layer,
        description: Description,
        placement: Placement,
        writer: RegionWriter | None = None,
    ) -> Annotation:
        """Keep a layer saved from now on, until it is removed."""
        kind, classes = classes_in(layer.metadata)
        name, checked = layer.name, frozenset(layer.metadata.get(CHECKED, ()))
        marked = frozenset(layer.metadata.get(BACKGROUND, ()))
        work = Work(
            layer.data, classes, {}, dict(description), kind, placement, name, checked, marked
        )
        annotation = self.session.annotate(layer, image, work, writer)
        if layer not in self._keepers:
            self._keepers[layer] = Keeper(
                self.viewer, self.session, layer, self.layers_changed.emit, self
            )
        self._timer.start()
        return annotation

    @property
    def has_edits_waiting(self) -> bool:
        return any(keeper.edits.is_waiting for keeper in self._keepers.values())

    def catch_up_with_edits(self) -> None:
        for keeper in list(self._keepers.values()):
            keeper.edits.catch_up()

    def _tick(self) -> None:
        self.catch_up_with_edits()  # So that no status is ahead of the truth.
        self.session.tidy()
        annotations = self.session.all_annotations
        has_failed = any(saver.error for each in annotations for saver in each.savers)
        if has_failed and not self._has_warned:
            show_warning("An annotation could not be saved. See the Annotate widget.")
        self._has_warned = has_failed
        if not annotations:
            self._timer.stop()
        self.ticked.emit()

    # What happens in the viewer.

    def _layer_event(self, event: Event) -> None:
        session = self.session
        layer = event.value if event.type in ("inserted", "removed") else event.sources[0]
        if not isinstance(layer, Layer):
            return
        is_input = not session.owned.is_derived(layer)
        if event.type == "paint" or (event.type == "data" and not self._is_writing):
            if layer not in session.annotations:
                session.owned.note_edit(layer)
            session.descriptions.pop(layer, None)
        elif event.type == "inserted" and is_input:
            self._set_free(layer)
        elif event.type == "removed":
            self._forget(layer)
        if is_input and event.type in ("inserted", "removed", "name"):
            self.layers_changed.emit()

    def _set_free(self, layer: Layer) -> None:
        """A copy or a conversion of one of our layers must not depend on what we hold."""
        if isinstance(layer.data, Level):
            layer.data = np.asarray(layer.data)
        for result in {self.session.result, self.session.last_final}:
            if result is not None and result.labels is layer.data:
                result.labels = np.array(layer.data)

    def _forget(self, layer: Layer) -> None:
        session, choice, region = self.session, self.session.choice, self.session.region
        if layer in self._keepers:
            self._keepers.pop(layer).close()
        session.forget(layer)
        overview = self.find(region.whole.choice.image, Role.OVERVIEW) if region else None
        if region is not None and layer is region.layer and overview is not None:
            overview.refresh()
        if choice is None or layer not in (*choice.layers, choice.within):
            return
        session.take(None)  # At once, or it could be paired with the next image.
        channels = tuple(other for other in choice.channels if other is not layer)
        mask = None if choice.mask is layer else choice.mask
        within = None if choice.within is layer else choice.within
        rest = replace(choice, channels=channels, mask=mask, within=within)
        session.choose(None if layer is choice.image else rest)

    def _before_removal(self, *_: object) -> None:
        make_canvas_current(self.viewer)

    def close(self, *_: object) -> None:
        if _hosts.pop(self.viewer, None) is None:
            return
        self._connections.clear()
        self.jobs.close()
        self._timer.stop()
        while self._keepers:
            self._keepers.popitem()[1].close()
        self.session.close()
