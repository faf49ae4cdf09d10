"""An image to segment. Every interface builds one, and all below take it whole."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .._util.checks import check_choice, check_spacing
from .._util.lazy import Array, as_sliceable, stand_in
from .axis_names import check_time_leads, is_colour, is_space_or_time, named_channel_axis, names_of
from .placement import Placement, default_axes

ChannelAxis = str | int | None  # "auto", or the name or number of an axis.


@dataclass(frozen=True, eq=False)
class Input:
    data: Array  # As it was given. No pixel is read here.
    channel_axis: int | None  # Never negative.
    rgb: bool | None  # None: RGB by its shape, unless its channels are weighted.
    placement: Placement
    mask: Array | None = None  # Not 0 where to segment.
    time_weight: float = 1.0  # In a 2D time-lapse, a frame counts as so many pixels.
    channel_names: tuple[str, ...] = ()  # Empty if the channels have none.

    def __post_init__(self) -> None:
        if self.mask is None:
            return
        if self.mask.dtype.kind not in "buif":
            raise TypeError(f"mask must hold booleans or numbers, not {self.mask.dtype}.")
        if tuple(self.mask.shape) != self.shape:
            raise ValueError(
                f"The mask must have the image's spatial shape {self.shape}, not {self.mask.shape}."
            )

    @classmethod
    def of(
        cls,
        image: ArrayLike | Array,
        channel_axis: ChannelAxis = "auto",
        rgb: bool | None = None,
        spacing: ArrayLike | None = None,
        mask: ArrayLike | None = None,
    ) -> Input:
        """From the keywords of the public functions."""
        data = as_sliceable(image)
        view, axis = check_image(
            data if isinstance(data, np.ndarray) else stand_in(data), numbered(channel_axis, data)
        )
        names = list(names_of(data))
        if names and axis is not None and is_colour(names.pop(axis)) and rgb is None:
            rgb = view.shape[-1] in (3, 4)
        check_time_leads(names)
        *shape, channels = view.shape
        if len(shape) < 2:
            raise ValueError(
                f"image needs at least two axes beside channels, but its shape is {data.shape}. "
                "Check channel_axis, or use image[np.newaxis] for a single row."
            )
        could_be_rgb = axis is not None and channels in (3, 4)
        if rgb is not None:
            check_choice("rgb", rgb, (False, True))
            rgb = bool(rgb)
        elif not (could_be_rgb and axis == len(shape)):
            rgb = False
        if rgb and not could_be_rgb:
            raise ValueError(
                f"rgb=True needs a channel axis of 3 or 4 entries, but the image has "
                f"{channels} channel(s). Check channel_axis, or pass rgb=False."
            )
        sizes = None if spacing is None else check_spacing(spacing, len(shape))[-3:]
        return cls(data, axis, rgb, Placement.of(default_axes(len(shape)), sizes)).masked(mask)

    def masked(self, mask: ArrayLike | Array | None) -> Input:
        return self if mask is None else replace(self, mask=as_sliceable(mask))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """Of the labels."""
        return tuple(n for axis, n in enumerate(self.data.shape) if axis != self.channel_axis)

    @property
    def channels(self) -> int:
        return 1 if self.channel_axis is None else self.data.shape[self.channel_axis]

    @property
    def spacing(self) -> tuple[float, ...]:
        return segmenting_spacing(self.placement, self.time_weight)


def segmenting_spacing(placement: Placement, time_weight: float) -> tuple[float, ...]:
    """How far apart neighbours lie along each axis, for the methods."""
    spacing = placement.label_spacing or (1.0,) * len(placement.axes)
    if placement.axes == "TYX":
        return time_weight * min(spacing[1:]), *spacing[1:]
    return spacing


def numbered(channel_axis: object, image: Array) -> object:
    """The number of the axis that a name, or the image's own names, stand for."""
    if not isinstance(channel_axis, str):
        return channel_axis
    names = names_of(image)
    if channel_axis != "auto":
        if channel_axis.lower() not in names:
            has = f"its axes are {', '.join(names)}" if names else "its axes have no names"
            raise ValueError(f"channel_axis {channel_axis!r} is no axis of the image: {has}.")
        return names.index(channel_axis.lower())
    if (axis := named_channel_axis(names, image.shape)) is not None:
        return axis
    return None if names and is_space_or_time(names[-1]) else "auto"


def check_image(image: ArrayLike, channel_axis: object) -> tuple[np.ndarray, int | None]:
    """A view of the image with its channels last (one if it has none), and their former axis."""
    array = np.asarray(image)
    if array.dtype.kind not in "buif":
        raise TypeError(
            f"image must hold real numbers or booleans, not {array.dtype}. Convert it first, "
            "for example with np.abs for complex values."
        )
    if array.size == 0:
        raise ValueError(f"image is empty: its shape is {array.shape}.")
    if isinstance(channel_axis, str) and channel_axis == "auto":
        channel_axis = -1 if array.ndim >= 3 and array.shape[-1] in (3, 4) else None
    if channel_axis is None:
        return array[..., np.newaxis], None
    if isinstance(channel_axis, bool) or not isinstance(channel_axis, int | np.integer):
        raise TypeError(
            f"channel_axis must be 'auto', None, a name or an index, not {channel_axis!r}."
        )
    if not -array.ndim <= channel_axis < array.ndim:
        raise ValueError(f"channel_axis {channel_axis} is not an axis of shape {array.shape}.")
    return np.moveaxis(array, channel_axis, -1), int(channel_axis) % array.ndim
