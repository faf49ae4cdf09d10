"""An image with what its file says about it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._image.input import Input, segmenting_spacing
from .._image.labels import check_labels
from .._image.placement import Placement, default_axes
from .._util.lazy import Array, is_lazy, parts_in_use, stand_in
from .arrays import load

LARGE_PLANE = 2**25  # Pixels. Above this, an image is worked on in parts.
_MAX_INFERRED_CHANNELS = 4


@dataclass(frozen=True, eq=False, init=False)
class Image:
    """Pixels and their calibration.

    Attributes
    ----------
    data : numpy or dask array
    axes : str
        One letter of TZCYXS per axis of `data`. C is channels; S is the samples of RGB(A).
    spacing : tuple of float or None
        The pixel size along each of Z, Y and X that `axes` has.
    unit : str or None
        Of `spacing` and `origin`, such as "µm".
    interval : float or None
        Seconds between frames.
    origin : tuple of float or None
        Where the first pixel lies, per spatial axis.
    placement : Placement
        All that is known of where its pixels lie. The four above are read from it.
    channel_names : tuple of str
        Empty if the file has none.
    coarser : tuple of dask array
        The other levels of the file's pyramid.
    """

    data: Any = field(repr=False)
    axes: str
    placement: Placement
    channel_names: tuple[str, ...]
    coarser: tuple[Any, ...] = field(repr=False)

    def __init__(
        self,
        data: Any,
        axes: str,
        spacing: tuple[float, ...] | None = None,
        unit: str | None = None,
        interval: float | None = None,
        origin: tuple[float, ...] | None = None,
        channel_names: tuple[str, ...] = (),
        coarser: tuple[Any, ...] = (),
        *,
        placement: Placement | None = None,
    ) -> None:
        letters = without_channels(axes)
        placement = placement.only(letters) if placement else Placement.of(letters)
        stated: dict[str, Any] = {
            "spacing": spacing,
            "unit": unit,
            "interval": interval,
            "origin": origin,
        }
        if any(value is not None for value in stated.values()):
            both = {
                name: getattr(placement, name) if v is None else v for name, v in stated.items()
            }
            placement = replace(Placement.of(letters, **both), header=placement.header)
        vars(self).update(
            data=data, axes=axes, placement=placement, channel_names=channel_names, coarser=coarser
        )

    @property
    def spacing(self) -> tuple[float, ...] | None:
        return self.placement.spacing

    @property
    def unit(self) -> str | None:
        return self.placement.unit

    @property
    def interval(self) -> float | None:
        return self.placement.interval

    @property
    def origin(self) -> tuple[float, ...] | None:
        return self.placement.origin

    @property
    def spatial_axes(self) -> str:
        return "".join(axis for axis in self.axes if axis in "ZYX")

    @property
    def label_axes(self) -> str:
        return self.placement.axes

    @property
    def label_shape(self) -> tuple[int, ...]:
        return tuple(n for n, a in zip(self.data.shape, self.axes, strict=True) if a not in "CS")

    @property
    def label_spacing(self) -> tuple[float, ...] | None:
        """Per axis of the labels. A frame counts as 1."""
        return self.placement.label_spacing

    @property
    def channel_axis(self) -> int | None:
        if "C" in self.axes and "S" in self.axes:
            raise ValueError("It has several channels that are each in colour. Split them first.")
        return next((index for index, axis in enumerate(self.axes) if axis in "CS"), None)

    @property
    def placement_for_labels(self) -> Placement:
        channels = dict(zip(self.axes, self.data.shape, strict=True)).get("C")
        return (self.with_header(channels=channels) if channels else self).placement

    def loaded(self) -> Image:
        """With its pixels in memory."""
        return replace(self, data=load(self.data), coarser=())

    def mapped(self, function: Callable[[Any], Any], **changes: Any) -> Image:
        """With the same done to every level."""
        coarser = tuple(map(function, self.coarser))
        return replace(self, data=function(self.data), coarser=coarser, **changes)

    def keywords(self, time_weight: float = 1) -> dict[str, Any]:
        """`channel_axis`, `rgb` and `spacing`, as the segmentation functions take them.

        In a 2D time-lapse, a frame counts as `time_weight` pixels.
        """
        is_plain = self.spacing is None and self.label_axes != "TYX"
        spacing = None if is_plain else segmenting_spacing(self.placement, time_weight)
        return {"channel_axis": self.channel_axis, "rgb": "S" in self.axes, "spacing": spacing}

    def as_input(self, time_weight: float = 1) -> Input:
        given = Input.of(self.data, self.channel_axis, "S" in self.axes)
        names = self.channel_names
        return replace(
            given, placement=self.placement, time_weight=time_weight, channel_names=names
        )

    def with_header(self, **changes: Any) -> Image:
        header = replace(self.placement.header, **changes)
        return replace(self, placement=replace(self.placement, header=header))


def without_channels(axes: str) -> str:
    return axes.replace("C", "").replace("S", "")


def infer_axes(shape: tuple[int, ...]) -> str:
    """Return the axes of an array that names none, with Q for each axis that stays unknown.

    As in ilastik, a short last axis after Y and X holds channels.
    """
    has_channels = len(shape) > 2 and shape[-1] <= _MAX_INFERRED_CHANNELS < min(shape[-3:-1])
    return ("YXC" if has_channels else "YX").rjust(len(shape), "Q")


def place_labels(labels: ArrayLike | Array, like: Image | Placement | None) -> Image:
    """Labels where the image that they were made from lies. Lazy ones stay unread."""
    array: Any = labels if is_lazy(labels) else check_labels(labels)
    check_labels(stand_in(array))
    if array.dtype == bool:
        array = load(array).astype(np.uint8)
    if like is not None and "C" in like.axes[1:] and len(array.shape) == len(like.axes):
        axis = like.axes.index("C")
        if array.shape[axis] == 1:  # As napari holds them.
            array = array[(slice(None),) * axis + (0,)]
            like = like if isinstance(like, Image) else like.without_channels
    shape = tuple(array.shape)
    if len(shape) < 2:
        raise ValueError(f"labels must have at least two axes, not shape {shape}.")
    if isinstance(like, Image):
        if shape != like.label_shape:
            raise ValueError(
                f"labels must have the image's shape without its channels, {like.label_shape}, "
                f"not {shape}."
            )
        like = like.placement_for_labels
    placement = like or Placement.of(default_axes(len(shape)))
    if len(placement.axes) != len(shape):
        raise ValueError(f"labels must have the axes {placement.axes}, not shape {shape}.")
    return Image(array, placement.axes, placement=placement)


def label_chunks(labels: Image) -> tuple[int, ...]:
    sides = {"Z": 64, "Y": 256, "X": 256} if "Z" in labels.axes else {"Y": 1024, "X": 1024}
    shape = labels.data.shape
    return tuple(min(n, sides.get(axis, 1)) for n, axis in zip(shape, labels.axes, strict=True))


def narrowest(labels: np.ndarray, dtypes: tuple[type, ...], kind: str) -> np.ndarray:
    return labels.astype(narrowest_type(labels, dtypes, kind), copy=False)


def narrowest_type(labels: Array, dtypes: tuple[type, ...], kind: str) -> np.dtype:
    """The first of a format's types that holds every one of the labels exactly."""
    ends = [(int(part.min()), int(part.max())) for part in parts_in_use(labels)]
    low, high = min(end[0] for end in ends), max(end[1] for end in ends)
    for dtype in dtypes:
        limits = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype != np.float32 else _EXACT
        if limits[0] <= low and high <= limits[1]:
            return np.dtype(dtype)
    raise ValueError(f"{kind} cannot hold labels from {low:,} to {high:,}. Save them as .tif.")


_EXACT = (-(2**24), 2**24)
# Signed first in 32 bits, because QuPath does not support them unsigned.
INTEGERS = (np.uint8, np.uint16, np.int32, np.uint32, np.uint64, np.int64)
