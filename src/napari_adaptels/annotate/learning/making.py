"""The public ways to a model: learning it, and loading it."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._image.input import ChannelAxis, Input
from ..._image.labels import check_labels
from ..._image.several import as_list, per_image, spacings
from ..._util.checks import check_choice
from ..._util.classes import LabelClass
from ..._util.workers import Progress, Workers
from ...io.image import Image
from ...io.paths import AnyPath
from ..work import Work
from .channels import get_channel_names, match_channels
from .classes import ClassModel
from .files import read_model, require
from .model import ImageKind, Model, input_of
from .objects import ObjectModel

AnyModel = ObjectModel | ClassModel


def learn(
    images: ArrayLike | Image | Sequence[ArrayLike | Image],
    annotations: ArrayLike | Work | Sequence[ArrayLike | Work],
    *,
    kind: str = "instances",
    background: Any = None,
    least_score: float | None = None,
    channel_names: Sequence[str] | Sequence[Sequence[str] | None] | None = None,
    channel_axis: ChannelAxis = "auto",
    rgb: bool | None = None,
    spacing: ArrayLike | None = None,
    mask: Any = None,
    time_axis: int | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Model:
    """Learn from a few painted objects or strokes, in order to find the rest in any image.

    The keywords that are not listed are as for :meth:`Model.predict`.

    Parameters
    ----------
    images : array or io.Image, or a list of them
        With the same channels and number of dimensions. Named channels may be in any order.
    annotations : array of int or Work, or a list with one for each image
        0 is unknown, not background. A :class:`Work` brings its own background strokes and names.
    kind : {"instances", "classes"}
        With "instances", each label is one whole object; about five are enough. With "classes",
        each label is a kind of thing, of which a few strokes are enough.
    background : int, array of bool or list of them, optional
        The label, or the pixels, that show what is no object. They come out as 0.
    least_score : float, optional
        For "instances", from 0.05 to under 1. Lower misses fewer objects, and finds more false
        ones. By default 0.4.
    channel_names, spacing, mask
        One for all images, or a list with one for each.

    Examples
    --------
    >>> from napari_adaptels.samples import synthetic_nuclei
    >>> image, truth = synthetic_nuclei((24, 96, 96))
    >>> model = learn(image, truth * (truth <= 3), spacing=(2, 1, 1))
    >>> model.predict(image, spacing=(2, 1, 1)).shape
    (24, 96, 96)
    """
    check_choice("kind", kind, ("instances", "classes"))
    team = Workers.checked(workers, progress)
    count = len(listed := as_list(images))
    rows = zip(
        listed,
        spacings(spacing, count),
        per_image("mask", mask, count),
        per_image("annotations", annotations, count, may_be_shared=False),
        _split_list("background", background, count, is_per_image=_lists_backgrounds(background)),
        _split_list("channel_names", channel_names, count, is_per_image=_is_nested(channel_names)),
        strict=True,
    )
    pairs = [
        Annotated.of(
            input_of(image, channel_axis, rgb, sizes, valid, time_axis, names),
            labels,
            marks,
            f"Image {number}",
        )
        for number, (image, sizes, valid, labels, marks, names) in enumerate(rows, 1)
    ]
    return with_least_score(learn_from(pairs, kind, team), least_score)


def _lists_backgrounds(background: Any) -> bool:
    """Whether `background` has an entry per image. Nested lists of numbers are one mask."""
    return isinstance(background, list | tuple) and not any(
        isinstance(entry, list | tuple) for entry in background
    )


def _is_nested(channel_names: Any) -> bool:
    return isinstance(channel_names, list | tuple) and any(
        isinstance(entry, list | tuple) for entry in channel_names
    )


def _split_list(name: str, value: Any, count: int, *, is_per_image: bool) -> list[Any]:
    """Return the value of the argument `name` for each of `count` images."""
    if not is_per_image:
        return [value] * count
    if len(value) != count:
        raise ValueError(f"{name} must have an entry for each of {count} images, not {len(value)}.")
    return list(value)


class Annotated(NamedTuple):
    image: Input
    labels: np.ndarray
    background: np.ndarray | int | None  # Pixels, or a label.
    names: dict[int, LabelClass]
    title: str  # For messages.

    @classmethod
    def of(
        cls, image: Input, annotation: ArrayLike | Work, background: Any, title: str
    ) -> Annotated:
        work = annotation if isinstance(annotation, Work) else Work(_whole_numbers(annotation))
        labels = fitting("annotation", check_labels(work.labels, "annotation"), image)
        if isinstance(background, Integral):
            if background:
                return cls(image, labels, int(background), work.classes, title)
            background = None  # 0 is what is not painted.
        marks = work.background_mask() if work.background else None
        marks = None if marks is None else marks.reshape(labels.shape)
        if background is not None:
            given = fitting("background", np.asarray(background), image) != 0
            marks = given if marks is None else marks | given
        return cls(image, labels, marks, work.classes, title)


def _whole_numbers(labels: Any) -> Any:
    """Some programs save labels as floats."""
    if isinstance(labels, np.ndarray) and labels.dtype.kind == "f" and (labels % 1 == 0).all():
        return labels.astype(np.int64)
    return labels


def fitting(name: str, array: np.ndarray, image: Input) -> np.ndarray:
    if array.squeeze().shape != tuple(length for length in image.shape if length != 1):
        raise ValueError(
            f"The {name} must have its image's spatial shape {image.shape}, not {array.shape}."
        )
    return array.reshape(image.shape)


def learn_from(pairs: Sequence[Annotated], kind: str, workers: Workers) -> AnyModel:
    names = next(filter(None, (get_channel_names(pair.image) for pair in pairs)), ())
    pairs = [_match_pair(pair, names) for pair in pairs]
    model: Any = (ClassModel if kind == "classes" else ObjectModel).untaught(pairs[0].image)
    model = replace(model, channel_names=names)
    if kind == "classes":
        pairs, model = _with_background_as_class(pairs, model)
    if kind == "classes" and len(pairs) > 1:
        # An image of few classes may need the intensity scale of one that has them all.
        pairs = sorted(pairs, key=lambda pair: -np.unique(pair.labels[pair.labels > 0]).size)
    # Background alone teaches only once the size of objects is known.
    for done, (image, labels, marks, _, title) in enumerate(
        sorted(pairs, key=lambda p: not p.labels.any())
    ):
        share = workers.during(done / len(pairs), (done + 1) / len(pairs))
        if isinstance(marks, int):
            labels, marks = np.where(labels == marks, 0, labels), labels == marks
        settings = model.settings_for(image)
        if (own := ImageKind.of(image, settings)) != model.images:
            raise ValueError(f"{title} is {own}, but the first is {model.images}.")
        scan = model.scan_reader(image, None, share.during(0, 0.3))
        model = model.with_lessons(model.lesson_on(scan, labels, marks, share.during(0.3, 0.3)))
    model.check_taught()
    workers.report(1)
    return model


def _match_pair(pair: Annotated, channel_names: tuple[str, ...]) -> Annotated:
    try:
        return pair._replace(image=match_channels(pair.image, channel_names))
    except ValueError as error:
        raise ValueError(f"{pair.title}: {error}") from None


def _with_background_as_class(
    pairs: Sequence[Annotated], model: ClassModel
) -> tuple[list[Annotated], ClassModel]:
    stated = {each.background for each in pairs if isinstance(each.background, int)}
    label = stated.pop() if len(stated) == 1 else None
    if label is None and any(each.background is not None for each in pairs):
        label = max(int(each.labels.max()) for each in pairs) + 1
    joined, names = [], dict[int, LabelClass]()
    for image, labels, marks, own, title in pairs:
        if label is not None and marks is not None:
            is_background = labels == marks if isinstance(marks, int) else marks
            labels = np.where(is_background, label, labels.astype(np.int64))
        joined.append(Annotated(image, labels, None, own, title))
        names |= own
    return joined, replace(model, background=label, names=names)


def with_least_score(model: Model, least_score: float | None) -> Model:
    if least_score is None:
        return model
    if not isinstance(model, ObjectModel):
        raise ValueError("Only a model of objects has a least score, and this one is of classes.")
    return replace(model, least_score=least_score)


def load_model(path: AnyPath, *, least_score: float | None = None) -> Model:
    """Read what :meth:`Model.save` wrote, perhaps with another `least_score` as for :func:`learn`.

    A ValueError names the file and says whether it is newer or damaged.
    """
    with read_model(Path(path)) as (notes, arrays):
        kinds: dict[str, type[AnyModel]] = {"instances": ObjectModel, "classes": ClassModel}
        model = kinds[notes["kind"]].of_contents(ImageKind(**notes["images"]), notes, arrays)
        picked = None
        if notes["picked"] is not None:
            total, channels = notes["picked"]
            require(all(channel in range(total) for channel in channels), "a channel is wrong")
            picked = total, tuple(map(int, channels))
        names = tuple(notes.get("channel_names", ()))
        are_names = all(isinstance(name, str) for name in names)
        require(are_names and len(names) in (0, model.images.channels), "a channel name is wrong")
        # `replace` would drop the stored forest, which is cached on the instance.
        vars(model).update(picked=picked, channel_names=names)
    return with_least_score(model, least_score)
