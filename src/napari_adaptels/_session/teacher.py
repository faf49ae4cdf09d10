"""What the annotations of one label set have taught, from image to image."""

from dataclasses import replace
from typing import Any, NamedTuple
from weakref import ref

from .._image.input import Input
from ..annotate.learning.channels import (
    find_channels,
    get_channel_names,
    have_same_channels,
    match_channels,
)
from ..annotate.learning.model import Model
from .annotation import Annotation


class _Entry(NamedTuple):
    lesson: Any
    annotation: ref[Annotation]
    blank: Model  # The untrained model that the lesson was made for.


class Teacher:
    """Each image has one lesson, which follows its annotation. A loaded model's lessons stay."""

    def __init__(self) -> None:
        self.loaded: Model | None = None
        self._lessons: dict[tuple[object, ...], _Entry] = {}

    @property
    def has_model(self) -> bool:
        return bool(self._list_models())

    def order_channels(self, image: Input) -> Input:
        """Return `image` with its channels in the order in which they were first learned."""
        names = get_channel_names(image)
        for model in self._list_models():
            if model.channel_names and have_same_channels(model.channel_names, names):
                return match_channels(image, model.channel_names)
        return image

    def model[Kind: Model](self, blank: Kind, but: int | None = None) -> Kind:
        """With all lessons that suit it, `but` the one on the image of a fingerprint."""
        loaded = self.loaded
        lessons = [*loaded.lessons] if loaded is not None and _are_compatible(loaded, blank) else []
        lessons += [
            entry.lesson
            for key, entry in list(self._lessons.items())
            if _are_compatible(entry.blank, blank) and key[2] != but
        ]
        compatible = [model for model in self._list_models() if _are_compatible(model, blank)]
        names = blank.channel_names or next(
            (m.channel_names for m in compatible if m.channel_names), ()
        )
        return replace(blank, lessons=tuple(lessons), channel_names=names)

    def note(self, blank: Model, fingerprint: int, lesson: Any, annotation: Annotation) -> None:
        """An empty annotation takes back what it taught itself, and nothing else."""
        key = blank.kind, blank.images, fingerprint
        if lesson is not None or (key in self._lessons and self._lessons[key][1]() is annotation):
            self._lessons.pop(key, None)
        if lesson is not None:
            self._lessons[key] = _Entry(lesson, ref(annotation), replace(blank, lessons=()))

    def lesson_on(self, blank: Model, fingerprint: int, annotation: Annotation) -> Any:
        """The one that stands if this annotation is empty."""
        entry = self._lessons.get((blank.kind, blank.images, fingerprint))
        return None if entry is None or entry.annotation() is annotation else entry.lesson

    def why_untaught(self, model: Model) -> ValueError | None:
        try:
            model.check_taught()
        except ValueError as error:
            known = [other for other in self._list_models() if other.kind == model.kind]
            if not known or any(_are_compatible(other, model) for other in known):
                return error
            if known[-1].images == model.images:
                try:
                    find_channels(known[-1].channel_names, model.channel_names)
                except ValueError as mismatch:
                    return ValueError(f"{mismatch} {error}")
            return ValueError(
                f"It has learned from images that are {known[-1].images}, but this one is "
                f"{model.images}. {error}"
            )
        return None

    def _list_models(self) -> list[Model]:
        loaded = [] if self.loaded is None else [self.loaded]
        return loaded + [entry.blank for entry in list(self._lessons.values())]

    def start_from(self, model: Model | None) -> None:
        self.loaded, self._lessons = model, {}


def _are_compatible(first: Model, second: Model) -> bool:
    is_same_kind = (first.kind, first.images) == (second.kind, second.images)
    return is_same_kind and have_same_channels(first.channel_names, second.channel_names)
