"""From layers to what the session segments."""

from dataclasses import replace

import numpy as np
from napari.layers import Image, Layer

from ..._image.axis_names import check_time_leads, is_time
from ..._image.placement import default_axes
from ..._session.session import Choice, FirstAxis
from ..._session.subject import Subject
from ..._util.lazy import Array
from ...io.areas import mask_within, within_both
from ...io.levels import mask_at
from .drawn import outlines_of
from .layers import levels_of
from .opened import OPENED
from .placing import Pose, axis_names, channel_axis_of, placement_of


def choice_of(image: Image) -> Choice[Layer]:
    """With the first axis that its name or its unit suggests."""
    if channel_axis_of(image) == 0:
        return Choice(image, FirstAxis.CHANNELS)
    return Choice(
        image, FirstAxis.TIME if image.ndim > 2 and _is_time(image, 0) else FirstAxis.DEPTH
    )


def _is_time(image: Image, axis: int) -> bool:
    return Pose.of(image).is_time(axis) or is_time(axis_names(image)[axis])


def form_of(image: Image) -> object:
    """What must be the same in the layers that are one image's channels."""
    return image.rgb, [level.shape for level in levels_of(image)]


def is_video(choice: Choice[Layer]) -> bool:
    """Whether it is planes through time, which segments then run through."""
    image = choice.image
    if choice.first_axis is FirstAxis.CHANNELS:
        return image.ndim == 4 and _is_time(image, 1)
    return choice.first_axis is FirstAxis.TIME and image.ndim == 3 + bool(channel_axis_of(image))


def subject_of(choice: Choice[Layer], has_pyramid: bool = False) -> Subject:
    """A ValueError says what does not fit together. `has_pyramid` keeps that in any case."""
    image = choice.image
    channel_axis, names = channel_axis_of(image) or None, list(axis_names(image))
    if image.ndim > 2 and choice.first_axis is FirstAxis.CHANNELS:
        if image.rgb or channel_axis:
            raise ValueError(
                "This image has its channels already: set First axis to Depth or Time."
            )
        channel_axis = 0
    elif image.rgb and channel_axis:
        raise ValueError("It has several channels that are each in colour. Split them first.")
    if channel_axis is not None:
        del names[channel_axis]
    check_time_leads(names)
    axes = "TYX" if is_video(choice) else default_axes(len(names))
    if channel_axis:
        axes = f"{axes[:channel_axis]}C{axes[channel_axis:]}"
    channels = [other for other in choice.channels if form_of(other) == form_of(image)]
    levels = tuple(zip(*map(levels_of, (image, *channels)), strict=True))
    if OPENED in image.metadata and isinstance(levels[0][0], np.ndarray) and not has_pyramid:
        levels = levels[:1]  # Our reader has loaded it, so that it can be worked on as a whole.
    placement, axis = placement_of(image, axes), -1 if image.rgb else channel_axis
    subject = Subject(levels, axis, placement, choice.time_weight, is_whole=choice.is_whole)
    channel_names = _get_channel_names([image, *channels])
    return replace(subject, mask=_mask_of(choice, subject), channel_names=channel_names)


def _get_channel_names(layers: list[Layer]) -> tuple[str, ...]:
    """Return the names that their files give the channels of `layers`, or () if one has none."""
    names: list[str] = []
    for layer in layers:
        file = layer.metadata.get(OPENED)
        if file is None or len(file.channel_names) != file.channels:
            return ()
        names += file.channel_names if file.channel is None else [file.channel_names[file.channel]]
    return tuple(names)


def _mask_of(choice: Choice[Layer], subject: Subject) -> Array | None:
    mask, shape, placement = None, subject.shape, subject.placement
    if choice.mask is not None:
        mask = mask_at(levels_of(choice.mask)[0], shape, placement)
    if choice.within is None:
        return mask
    outlines = outlines_of(choice.within, choice.image, placement.axes)
    return within_both(mask, mask_within(outlines, placement.axes, shape))
