"""Which layer is open for annotating. It follows the image in hand."""

import math
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakSet

import numpy as np
from napari.layers import Image, Labels
from qtpy.QtCore import QObject, Signal

from ..._image.placement import Placement
from ..._session.jobs import Job
from ..._session.ownership import Role
from ..._session.subject import Subject
from ..._util.lazy import Array
from ...annotate import LabelClass, Work
from ...annotate.identity import Description, Likeness, describe_image, likeness
from ...annotate.volume import remembered_store
from ..common.background import Background, Later
from ..common.choosing import choice_of
from ..common.connections import Connections
from ..common.host import Host
from ..common.layers import levels_of
from .document import Document, format_layer_name, new_layer

LARGEST = 2**31  # Pixels of an annotation that is kept in memory.
LARGEST_READ = 2**28  # Pixels of a lazy image that are read to build its tree.


class _Target(NamedTuple):
    """What is annotated."""

    image: Image
    shape: tuple[int, ...]
    description: Description
    placement: Placement


def drop_unit_axes(shape: tuple[int, ...]) -> list[int]:
    """Return the lengths in `shape` that are greater than 1."""
    return [length for length in shape if length > 1]


def needs_regions(subject: Subject) -> bool:
    return subject.pixels > (LARGEST_READ if subject.lazy else LARGEST)


class Desk(QObject):
    opened = Signal()  # Another document, or none.
    listed = Signal()  # The layers to choose from may have changed.
    said = Signal(object)
    label_set_needed = Signal(str)  # The image has no layer yet, or this set was requested.

    def __init__(self, host: Host, parent: QObject) -> None:
        super().__init__(parent)
        self.host, self._session = host, host.session
        self.document: Document | None = None
        self.requested_label_set = ""  # The one to open on the next image.
        self.jobs = Background(self)
        self._target: _Target | None = None
        self._classes: tuple[str, dict[int, LabelClass]] = "instances", {}  # For the next image.
        self._made = WeakSet[Labels]()
        self._last = WeakSet[Labels]()  # The one that was open last.
        self._later, self._connections = Later(self, self._follow), Connections()
        self.jobs.result.connect(self._described)
        self.jobs.failed.connect(self.said)
        for signal in (
            self._session.choice_changed,
            self._session.subject_changed,
            host.layers_changed,
        ):
            self._connections.add(signal, self._later.ask)
        self._later.start()

    @property
    def busy(self) -> bool:
        return self._later.isActive() or self.jobs.busy

    @property
    def is_settled(self) -> bool:
        return self.document is not None and self.document.is_current and not self._later.isActive()

    @property
    def image(self) -> Image | None:
        """The layer that is annotated, once its pixels have been identified."""
        return None if self._target is None else self._target.image

    def is_generated(self, layer: Labels) -> bool:
        """Return whether `start_layer` created `layer`."""
        return layer in self._made

    def close(self) -> None:
        self._connections.clear()
        self._later.stop()
        self.jobs.close()
        self._target = None
        self.open(None)

    def choices(self) -> list[Labels]:
        """The layers that may take the annotation. A region's belongs to its store for good."""
        target, session = self._target, self._session
        if target is None:
            return []
        region = session.region
        foreign = region.layer if region and region.choice.image is not target.image else None
        return [
            layer
            for layer in self.host.inputs
            if isinstance(layer, Labels)
            and layer is not foreign
            and session.owned.role_of(layer) is not Role.CROP
            and isinstance(layer.data, np.ndarray)
            and layer.data.shape == target.shape
            and layer.data.flags.writeable
        ]

    def choose(self, layer: Labels | None) -> None:
        """The annotation of another image that is open brings that image along."""
        session = self._session
        owner = session.owned.image_of(layer) if layer in session.annotations else None
        if owner is session.image or owner not in self.host.images:
            self.open(layer)
        else:
            self._last = WeakSet([layer])
            session.choose(choice_of(owner))

    def open(self, layer: Labels | None, select: bool = True) -> None:
        if self.document is not None:
            self._classes = self.document.kind, self.document.classes
            self.document.close()
        self.document, target, layers = None, self._target, self.host.viewer.layers
        if target is not None and target.image in layers and layer in self.choices():
            annotation = self._session.annotations.get(layer)
            if annotation is None or (
                annotation.writer is None and not _is_of(annotation.work, target)
            ):
                self.host.annotate(layer, target.image, target.description, target.placement)
            self._session.owned.claim(layer, Role.ANNOTATION, target.image)
            self.document = Document(self.host, target.image, layer, target.placement.axes)
            self._last = WeakSet([layer])
            if layers.index(layer) < layers.index(
                target.image
            ):  # As after opening the image again.
                layers.move(layers.index(layer), len(layers))
            if select:
                layers.selection.active = layer
        self.opened.emit()

    def start_layer(self, work: Work, is_stored: bool = False) -> None:
        """Open `work` in a new layer. An empty layer whose label set it takes over is removed."""
        if (target := self._target) is None or target.image.ndim < len(target.shape):
            return
        layers = self.host.viewer.layers
        layer = new_layer(target.image, target.placement, work)
        layers.append(layer)
        self._made.add(layer)
        annotation = self.host.annotate(layer, target.image, target.description, target.placement)
        annotation.update(label_set=work.label_set, channels=work.channels)
        if is_stored:
            annotation.autosaver.mark_as_stored(annotation.work)
        self.open(layer)
        for other, each in list(self._session.annotations.items()):
            if other in self._made and not each.work.label_set and each.work.is_empty:
                layers.remove(other)
                layer.name = format_layer_name(target.image, annotation.work.label_set)

    def start_empty_layer(
        self,
        label_set: str,
        kind: str | None = None,
        classes: dict[int, LabelClass] | None = None,
        channels: tuple[str, ...] = (),
    ) -> None:
        """Open an empty layer. By default it has the kind and the classes of the last one."""
        if (target := self._target) is None:
            return
        if math.prod(target.shape) > LARGEST:
            self._ask_for_region()
            return
        if kind is None:
            last = self.document
            kind, classes = self._classes if last is None else (last.kind, last.classes)
        labels = np.zeros(target.shape, np.uint16)
        classes = dict(classes or {}) if kind == "classes" else {}
        self.start_layer(Work(labels, classes, kind=kind, label_set=label_set, channels=channels))

    def fit_work(self, work: Work) -> Work:
        """Return `work` in the image's shape. Raises a ValueError unless only unit axes differ."""
        assert self._target is not None
        shape = self._target.shape
        if drop_unit_axes(work.labels.shape) != drop_unit_axes(shape):
            raise ValueError(f"It has shape {work.labels.shape}, but this image has {shape}.")
        return replace(work, labels=work.labels.reshape(shape))

    def _follow(self) -> None:
        session, before, document = self._session, self._target, self.document
        image, subject = session.image, session.subject
        if subject is None:  # While the image stays, so does its annotation.
            if before is not None and before.image is not image:
                self._target = None
            if document is None or not document.is_current:
                self._shut("Open an image to annotate." if image is None else "")
        elif (description := session.descriptions.get(image)) is None:
            self._target = None
            self._shut("Looking for earlier work on this image…")
            self._describe(image)
        else:
            self._target = target = _Target(image, subject.shape, description, subject.placement)
            if before is None or before[:3] != target[:3]:
                self._open_own(target, subject)
            elif document is None or document.layer not in self.choices():
                self._lose_layer(subject)
            elif not document.is_current or document.axes != target.placement.axes:
                self.open(document.layer, select=False)
        self.listed.emit()

    def _describe(self, image: Image) -> None:
        pixels, name, path = levels_of(image)[0], image.name, image.source.path

        def work(job: Job) -> None:
            job.workers("Reading the image")
            job.emit((image, pixels, describe_image(pixels, name, path)))

        self.jobs.submit(work)

    def _described(self, found: tuple[Image, Array, Description]) -> None:
        image, pixels, description = found
        if levels_of(image)[0] is pixels:
            self._session.descriptions[image] = description
        self._later.start()

    def _open_own(self, target: _Target, subject: Subject) -> None:
        """The image's annotation, or that of the same pixels in a layer that was deleted."""
        session, layers = self._session, self.host.viewer.layers

        def is_own(layer: Labels) -> bool:
            owner, annotation = session.owned.image_of(layer), session.annotations.get(layer)
            if owner is not None and owner in layers:
                return owner is target.image
            return annotation is not None and _is_of(annotation.work, target)

        own = [layer for layer in self.choices() if is_own(layer)]
        requested_name = self.requested_label_set
        self.requested_label_set = ""
        if own and not requested_name:
            self.open(next((layer for layer in own if layer in self._last), own[-1]))
        elif not own and (
            needs_regions(subject) or (subject.lazy and remembered_store(target.description)[0])
        ):
            self._ask_for_region()
        else:
            self.label_set_needed.emit(requested_name)

    def _lose_layer(self, subject: Subject) -> None:
        if needs_regions(subject):
            self._ask_for_region()
        else:
            self._shut("There is no layer to paint. Choose one, or press New, also to restore.")

    def _ask_for_region(self) -> None:
        self._shut("Go to a place in this large image, and press Annotate this region.")

    def _shut(self, why: str) -> None:
        self.open(None)
        self.said.emit(why)


def _is_of(work: Work, target: _Target) -> bool:
    """The very same description counts too, where a fingerprint alone would be a guess."""
    if work.image.get("box") != target.description.get("box"):
        return False
    return (
        work.image == target.description
        or likeness(work.image, target.description) is Likeness.SURE
    )
