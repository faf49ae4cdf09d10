"""All that the widgets of one window share. They show it, and change it through its methods."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from psygnal import Signal

from .._grid.boxes import Box
from .._kernels.jit import is_on_disk
from .._kernels.pieces import paint
from .._settings import Settings
from ..annotate.identity import Description
from ..annotate.volume import RegionWriter, VolumeAnnotation
from ..annotate.work import Work
from ..io.settings import settings_to_dict
from .annotation import Annotation
from .jobs import Job
from .label_set_names import get_original_name
from .ownership import Ownership, Role
from .preview import compute
from .subject import Subject
from .teacher import Teacher
from .view import Result, View

# They suit only the image that they were chosen for.
_OF_ONE_IMAGE = (
    "threshold",
    "n_segments",
    "segment_size",
    "leaf_threshold",
    "value_range",
    "channel_weights",
)


class FirstAxis(StrEnum):
    DEPTH = "Depth"
    TIME = "Time"
    CHANNELS = "Channels"


@dataclass(frozen=True)
class Choice[Layer]:
    """What is segmented."""

    image: Layer
    first_axis: FirstAxis = FirstAxis.DEPTH
    time_weight: float = 1.0
    channels: tuple[Layer, ...] = ()  # Further ones.
    mask: Layer | None = None
    within: Layer | None = None  # Shapes.
    is_whole: bool = False  # A large image in memory is to be segmented all at once.

    @property
    def layers(self) -> tuple[Layer, ...]:
        """Those that have pixels."""
        return self.image, *self.channels, *([] if self.mask is None else [self.mask])


@dataclass(frozen=True, eq=False)
class LargeImage[Layer]:
    """One that is annotated region by region."""

    choice: Choice[Layer]
    subject: Subject
    description: Description


@dataclass(frozen=True, eq=False)
class OpenRegion[Layer]:
    whole: LargeImage[Layer]
    choice: Choice[Layer]  # Of crops.
    layer: Layer  # Of its annotation.
    writer: RegionWriter

    @property
    def box(self) -> Box:
        return self.writer.box


class Queue(Protocol):
    """Runs work off the calling thread, and hands what it emits to `Session.receive`."""

    def submit(self, work: Callable[[Job], None]) -> None: ...
    def cancel(self) -> None: ...


class Session[Layer]:
    choice_changed = Signal()
    subject_changed = Signal()
    settings_changed = Signal()
    result_changed = Signal()

    def __init__(self, jobs: Queue) -> None:
        self._jobs = jobs
        self.choice: Choice[Layer] | None = None
        self.subject: Subject | None = None  # The choice's pixels, while they are being segmented.
        self.settings = Settings()
        self.result: Result | None = None  # On screen. It may be a preview.
        self.last_final: Result | None = None
        self.streamed: Result | None = None  # The last that went into a store.
        self._has_had_result = False
        self.owned = Ownership[Layer]()
        self.descriptions = WeakKeyDictionary[Layer, Description]()  # Of images, once known.
        self.annotations: dict[Layer, Annotation] = {}
        self.teachers = defaultdict[str, Teacher](Teacher)  # By the name of the label set.
        self.unsaved: list[Annotation] = []  # Their layers are gone, and saving has failed so far.
        self.region: OpenRegion[Layer] | None = None
        self.stores_used = WeakKeyDictionary[Layer, tuple[str, Path]]()  # With the fingerprint.
        self._stores: set[VolumeAnnotation] = set()

    @property
    def image(self) -> Layer | None:
        return None if self.choice is None else self.choice.image

    # Segmenting.

    def choose(self, choice: Choice[Layer] | None, keep_settings: bool = False) -> None:
        is_other = choice is None or choice.image is not self.image
        self.choice = choice
        if is_other:
            self.subject = None
            self.drop_results()
            if not keep_settings:
                automatic: dict[str, Any] = dict.fromkeys(_OF_ONE_IMAGE)
                self.settings = replace(self.settings, **automatic)
        self._jobs.cancel()
        self.choice_changed.emit()

    def take(self, subject: Subject | None) -> None:
        """The last result stays on screen while the next is made, if it fits."""
        self._jobs.cancel()
        self.subject = subject
        if subject and self.result and self.result.subject.shape != subject.shape:
            self.drop_results()
        self.subject_changed.emit()

    def apply(self, settings: Settings) -> None:
        self.settings = settings
        self.settings_changed.emit()

    @property
    def is_compiling(self) -> bool:
        """Whether the first result must wait for the kernels."""
        return not (self._has_had_result or is_on_disk(paint))

    def request(self, view: View | None, warm_up: Callable[[], None]) -> None:
        subject, settings = self.subject, self.settings

        def work(job: Job) -> None:
            assert subject is not None
            job.workers("Compiling, on first use", yields=False)
            job.shows_progress = not self.is_compiling
            warm_up()
            compute(subject, settings, view, job)

        if subject is not None:
            self._jobs.submit(work)

    def receive(self, result: Result) -> None:
        self.result, self._has_had_result = result, True
        if result.final:
            self.last_final = result
        self.result_changed.emit()

    def give_up(self) -> None:
        """Stop, and take down a preview whose whole will not come."""
        self._jobs.cancel()
        if self.result is not None and not self.result.final and not self.result.subject.lazy:
            self.result = self.last_final

    def drop_results(self) -> None:
        self.result = self.last_final = self.streamed = None

    # Annotations.

    @property
    def all_annotations(self) -> list[Annotation]:
        return [*self.annotations.values(), *self.unsaved]

    def annotate(
        self, layer: Layer, image: Layer | None, work: Work, writer: RegionWriter | None = None
    ) -> Annotation:
        """Keep a layer saved from now on, in a new file: an older one may be all there is."""
        older = self.annotations.get(layer)
        previous = older if self.owned.image_of(layer) is image else None
        self.owned.claim(layer, Role.ANNOTATION, image)
        self.annotations[layer] = annotation = Annotation(work, writer)
        if previous is not None:  # It remains the same label set.
            annotation.update(label_set=previous.work.label_set, channels=previous.work.channels)
            annotation.files = previous.files
            annotation.activation_index = previous.activation_index
        if writer is not None:
            self._stores.add(writer.volume)
        if older is not None:
            if older.writer is writer:
                older.writer = None
            self._retire(older)
        return annotation

    def get_teacher(self, annotation: Annotation) -> Teacher:
        """Return the training state that all annotations of this one's label set share."""
        return self.teachers[get_original_name(annotation.work.label_set)]

    def note_settings(self, annotation: Annotation) -> None:
        """Let it be saved with those of the superpixels on screen."""
        if self.result is not None:
            annotation.update(settings=settings_to_dict(self.result.settings))

    def forget(self, layer: Layer) -> None:
        """Of a layer that is gone, or that can no longer be annotated."""
        self.owned.release(layer)
        if self.region is not None and self.region.layer is layer:
            self.region = None
        if layer in self.annotations:
            self._retire(self.annotations.pop(layer))

    def store_at(
        self, path: Path, shape: tuple[int, ...], image: Description
    ) -> VolumeAnnotation | None:
        """The one that this window has open already, if any."""
        return next((store for store in self._stores if store.is_for(path, shape, image)), None)

    def flush_regions(self) -> bool:
        """Whether the stores now hold everything."""
        written = [each.flush() for each in self.all_annotations if each.writer is not None]
        self.tidy()
        return all(written)

    def tidy(self) -> None:
        """Let go of what has reached the disk by now, and save again what has left it."""
        for annotation in [each for each in self.unsaved if each.is_on_disk]:
            self.unsaved.remove(annotation)
            annotation.close()
        in_use = {each.writer.volume for each in self.all_annotations if each.writer is not None}
        for store in self._stores - in_use:
            store.close()
        self._stores &= in_use
        for annotation in self.annotations.values():
            if annotation.autosaver.is_missing:
                annotation.save_soon()

    def close(self) -> None:
        for annotation in self.unsaved:
            annotation.flush()
        for layer in list(self.annotations):
            self.forget(layer)
        self.tidy()
        self.choice = self.subject = None
        self.drop_results()

    def _retire(self, annotation: Annotation) -> None:
        annotation.flush()
        self.unsaved.append(annotation)
        self.tidy()
