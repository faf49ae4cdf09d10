"""One Labels layer, while the tools work on it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from napari.layers import Image, Labels
from qtpy.QtCore import QObject, Signal

from ... import io
from ..._grid.boxes import faces_touched, steps_within, with_axis
from ..._image.placement import Placement
from ..._session.label_set_names import DEFAULT_LABEL_SET
from ..._session.ownership import Role
from ...annotate import Annotator, LabelClass, Work
from ...annotate.background import Runs
from ...annotate.regions import Plane
from ...annotate.work import Mark
from ..common.channels import collect_channels
from ..common.classes import BACKGROUND, CHECKED, give_classes
from ..common.connections import Connections
from ..common.host import OPACITY, Host
from ..common.layers import is_shown
from ..common.placing import POSE_EVENTS, Pose, placed_on, placement_of, to_pixels, to_world


def format_layer_name(image: Image, label_set: str) -> str:
    """Return the name of the layer that holds `label_set` of `image`."""
    is_implied = label_set in ("", DEFAULT_LABEL_SET) or image.name.endswith(f" {label_set}")
    return f"{image.name}{'' if is_implied else f' {label_set}'} {Role.ANNOTATION}"


def new_layer(image: Image, placement: Placement, work: Work) -> Labels:
    place = placed_on(Pose.over(image, work.labels.ndim), placement)
    name = format_layer_name(image, work.label_set)
    layer = Labels(work.labels, name=name, opacity=OPACITY, **place)
    give_classes(layer, work.kind, work.classes)
    layer.metadata.update({CHECKED: work.checked, BACKGROUND: work.background})
    return layer


class Document(QObject):
    """The layer, and the annotator that writes to it through napari's history."""

    changed = Signal()  # The labels, by any means.
    classes_changed = Signal()
    background_changed = Signal()
    acted = Signal()  # Perhaps another object is open now.

    def __init__(self, host: Host, image: Image, layer: Labels, axes: str) -> None:
        super().__init__(host)
        self.host, self.viewer, self.image, self.layer = host, host.viewer, image, layer
        self.annotation, self.axes = host.session.annotations[layer], axes
        self.time_axis = axes.index("T") if "T" in axes else None
        self.annotator = self.annotator_for(layer.data_setitem)
        self.connections = Connections()
        add = self.connections.add
        add(self.annotation.changed, self._changed)
        add(self.annotation.classes_changed, self._classes_changed)
        add(layer.events.selected_label, self._follow_layer)
        add(layer.events.preserve_labels, self._follow_layer)
        for name in POSE_EVENTS:
            add(getattr(image.events, name), self._follow_image)
        self._follow_layer()
        self._follow_image()

    @property
    def labels(self) -> np.ndarray:
        return self.annotation.work.labels

    @property
    def kind(self) -> str:
        return self.annotation.work.kind

    @property
    def classes(self) -> dict[int, LabelClass]:
        return dict(self.annotation.work.classes)

    @property
    def placement(self) -> Placement:
        assert self.annotation.work.placement is not None
        return self.annotation.work.placement

    @property
    def is_current(self) -> bool:
        """Whether its layer and its image are still what they were."""
        session = self.host.session
        is_kept = session.annotations.get(self.layer) is self.annotation
        return is_kept and self.image.ndim >= self.layer.ndim and session.image is self.image

    def count(self, up_to: int) -> int:
        """Of the labels in use; in a large image, as a sample of its pixels shows."""
        steps = steps_within(self.labels.shape, np.ones(self.labels.ndim), 2**18)
        sample = self.labels[tuple(slice(None, None, step) for step in steps)]
        painted = sample[sample > 0]
        return min(np.unique(painted[:: painted.size // 5000 + 1]).size, up_to)

    def collect_channels(self) -> io.Image | None:
        """Return every channel of the annotated pixels, unread; None while they are not ready."""
        import dask.array as da

        session = self.host.session
        region = session.region
        if region is not None and self.image is region.choice.image:
            choice = region.whole.choice
            layers = [choice.image, *choice.channels]
            image = collect_channels(region.whole.subject, layers, self.host.images)
            data = da.asarray(image.data, name=False)[with_axis(region.box, image.channel_axis)]
            return replace(image, data=data, placement=self.placement)
        if session.subject is None or session.choice is None:
            return None
        if session.subject.shape != self.labels.shape:
            return None
        layers = [session.choice.image, *session.choice.channels]
        return collect_channels(session.subject, layers, self.host.images)

    def annotator_for(self, write: Callable[[Any, Any], object]) -> Annotator:
        annotator = Annotator(
            self.layer.data, write=write, kind=self.kind, time_axis=self.time_axis
        )
        annotator.taken = self.annotation.taken
        if (writer := self.annotation.writer) is not None:
            own = faces_touched(writer.box, writer.volume.shape)
            annotator.cut_faces = set(product(range(len(writer.box)), (0, -1))) - own
        return annotator

    def act(self, gesture: Callable[[], object]) -> str:
        """Make a gesture of the annotator's. Returns why it could not be made, or ""."""
        try:
            gesture()
        except ValueError as error:
            return str(error)
        self.layer.selected_label = self.annotator.label
        self.acted.emit()
        return ""

    def set_checked(self, checked: frozenset[Mark]) -> None:
        self.layer.metadata[CHECKED] = checked
        self.annotation.update(checked=checked)

    def set_background(self, background: Runs) -> None:
        self.layer.metadata[BACKGROUND] = background
        self.annotation.update(background=background)
        self.background_changed.emit()

    def set_classes(self, kind: str, classes: dict[int, LabelClass]) -> None:
        give_classes(self.layer, kind, classes)
        self.annotation.set_classes(kind, classes)

    def why_unseen(self, pixel: Sequence[float]) -> str:
        """What would keep the user from seeing a change there; "" if nothing."""
        if not self.is_current or not is_shown(self.layer):
            return f"“{self.layer.name}” is hidden, so nothing is painted. Show it first."
        if (cover := self.host.image_over(self.layer, pixel)) is not None:
            return (
                f"“{cover.name}” covers the annotation of “{self.image.name}”, so nothing is "
                "painted. Hide it, or annotate it instead."
            )
        return ""

    def middle_of_view(self) -> list[float]:
        """The pixel that is nearest to it."""
        dims, world = self.viewer.dims, np.array(self.viewer.dims.point, float)
        world[list(dims.displayed)] = self.viewer.scene.camera.center[-len(dims.displayed) :]
        pixel = to_pixels(self.viewer, self.layer, world)
        return pixel.clip(0, np.subtract(self.labels.shape, 1)).tolist()

    def plane_in_view(self) -> Plane:
        """Along each axis that is not on screen, where its slider stands."""
        dims, pixel = self.viewer.dims, np.rint(self.middle_of_view()).astype(int).tolist()
        offset = dims.ndim - len(pixel)
        return {axis: at for axis, at in enumerate(pixel) if axis + offset not in dims.displayed}

    def visible_plane(self) -> Plane | None:
        """That, if the annotation shows as a plane."""
        plane = self.plane_in_view() if self.is_current and self.layer.visible else None
        return plane if plane is not None and len(plane) == self.labels.ndim - 2 else None

    def step_to(self, pixel: Sequence[float]) -> None:
        """Show its slice."""
        self.viewer.dims.point = tuple(to_world(self.viewer, self.layer, pixel))

    def look_at(self, pixel: Sequence[float]) -> None:
        self.step_to(pixel)
        world = to_world(self.viewer, self.layer, pixel)
        self.viewer.scene.camera.center = tuple(world[list(self.viewer.dims.displayed)])

    def close(self) -> None:
        self.connections.clear()
        self.setParent(None)  # The host would keep it, and so the layer, alive.

    def _changed(self) -> None:
        if self.is_current:
            self.host.session.note_settings(self.annotation)
        self.changed.emit()

    def _classes_changed(self) -> None:
        self.annotator.kind = self.kind
        self.classes_changed.emit()

    def _follow_layer(self) -> None:
        self.annotator.label = int(self.layer.selected_label)
        self.annotator.protect = self.layer.preserve_labels

    def _follow_image(self) -> None:
        if self.is_current:
            pose, placement = (
                Pose.over(self.image, self.layer.ndim),
                placement_of(self.image, self.axes),
            )
            pose.move(self.layer)
            self.layer.metadata.update(placed_on(pose, placement)["metadata"])
            self.annotation.update(placement=placement)
