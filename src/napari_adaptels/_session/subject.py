"""An image to segment interactively, and what is worth keeping between requests."""

import math
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._grid.boxes import Box, shape_of, whole, with_axis
from .._image.features import Features
from .._image.input import Input, segmenting_spacing
from .._image.placement import Placement
from .._image.preparing import measure
from .._image.reader import Reader
from .._image.sizes import default_segment_pixels
from .._image.source import arrange
from .._methods.running import lacks_threshold, load_features, with_threshold
from .._methods.table import METHODS
from .._methods.tree.building import build_tree
from .._methods.tree.cuts import AdaptelTree
from .._settings import Settings
from .._util.lazy import Array, unwrapped
from .._util.workers import Workers
from ..io.image import LARGE_PLANE, Image
from ..io.levels import resampled, steps_of
from .measuring import Measured, Reads, measure_for_previews


@dataclass(frozen=True, eq=False)
class Subject:
    """Any thread may ask it for features or the tree; each is made once per settings."""

    levels: tuple[tuple[Array, ...], ...]  # Per pyramid level, the arrays that are its channels.
    # Of each array; −1 for RGB(A). The labels of a layer must lie along its last axes, so they
    # keep a later channel axis than the first, with length 1 and the letter C.
    channel_axis: int | None
    placement: Placement
    time_weight: float = 1.0
    mask: Array | None = None  # Of level 0; not 0 where to segment.
    is_whole: bool = False  # However large it is, if it is in memory.
    channel_names: tuple[str, ...] = ()  # Empty unless a file names them all.
    _kept: dict[str, tuple[Hashable, Any]] = field(default_factory=dict, init=False, repr=False)
    _locks: dict[str, threading.Lock] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.mask is not None and tuple(self.mask.shape) != self.shape:
            raise ValueError(
                f"The mask has shape {tuple(self.mask.shape)}, but the image has {self.shape}."
            )

    @property
    def shape(self) -> tuple[int, ...]:
        return self._level_shape(0)

    @cached_property
    def spacing(self) -> tuple[float, ...]:
        sizes = list(segmenting_spacing(self.placement.without_channels, self.time_weight))
        if self.unit_axis is not None:
            sizes.insert(self.unit_axis, min(sizes[-2:]))
        return tuple(sizes)

    @property
    def unit_axis(self) -> int | None:
        return self.channel_axis if self.channel_axis and self.channel_axis > 0 else None

    def squeezed[Kept](self, values: Sequence[Kept]) -> tuple[Kept, ...]:
        """Of values per axis of the labels, all but that for the channels."""
        return tuple(value for axis, value in enumerate(values) if axis != self.unit_axis)

    def joined_axes(self, settings: Settings) -> list[int]:
        """Those that segments run along."""
        return list(self.squeezed(range(len(self.shape)))[-2 if settings.per_slice else -3 :])

    def in_own_axes(self, features: Features) -> Features:
        if self.unit_axis is None:
            return features
        return replace(features, layout=features.layout.with_unit_axis(self.unit_axis))

    @property
    def rgb(self) -> bool:
        return self.channel_axis == -1 and len(self.levels[0]) == 1

    @property
    def lazy(self) -> bool:
        """Whether to read only what is in view."""
        is_slide = math.prod(self.shape[-2:]) > LARGE_PLANE
        return not self.is_in_memory or (is_slide and not self.is_whole)

    @property
    def is_in_memory(self) -> bool:
        return len(self.levels) == 1 and all(isinstance(a, np.ndarray) for a in self.levels[0])

    def _level_for(self, box: Box) -> int:
        """The coarsest that has a pixel for each step of a box."""
        steps = (steps_of(self.shape, self._level_shape(n)) for n in range(len(self.levels)))
        wanted = [part.step or 1 for part in box]
        return max(n for n, own in enumerate(steps) if np.less_equal(own, wanted).all())

    def _level_shape(self, level: int) -> tuple[int, ...]:
        shape = list(self.levels[level][0].shape)
        if self.unit_axis is not None:
            shape[self.unit_axis] = 1
        elif self.channel_axis is not None:
            del shape[self.channel_axis]
        return tuple(shape)

    def read(self, box: Box | None = None) -> np.ndarray:
        """With channels last. A box that is thinned comes from a coarser level, if there is one."""
        box = box or whole(self.shape)
        parts, level = [], self._level_for(box)
        for finest, array in zip(self.levels[0], self.levels[level], strict=True):
            array = unwrapped(array)
            if level:
                steps = tuple(1 / step for step in steps_of(finest.shape, array.shape))
                array = resampled(array, steps, finest.shape, averages=False)
            if self.channel_axis == 0:
                parts.append(np.moveaxis(np.asarray(array[(slice(None), *box)]), 0, -1))
            elif (axis := self.unit_axis) is not None:
                part = np.asarray(array[with_axis(self.squeezed(box), axis)])
                parts.append(np.moveaxis(part, axis, -1).reshape(*shape_of(box), -1))
            else:
                parts.append(np.asarray(array[box]).reshape(*shape_of(box), -1))
        if self.channel_axis == -1:
            parts = [part[..., :3] for part in parts]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)

    def as_image(self, with_pyramid: bool = False) -> Image:
        """Each level as one array. A lazy one stays unread."""
        finest, *coarser = map(self._joined, self.levels if with_pyramid else self.levels[:1])
        return replace(finest, coarser=tuple(level.data for level in coarser))

    def _joined(self, channels: tuple[Array, ...]) -> Image:
        (data, *more), axis = channels, self.channel_axis
        if axis == -1 and data.shape[-1] > 3 and not more:
            data = (data if self.is_in_memory else _lazily(data))[..., :3]
        elif more:
            parts: list[Any] = [_lazily(array) if self.lazy else array for array in channels]
            parts = [part[..., :3] if axis == -1 else part for part in parts]
            data, axis = (
                (np.stack(parts), 0) if axis is None else (np.concatenate(parts, axis), axis)
            )
        letters = self.placement.axes
        others = {0: "C" + letters, -1: letters + ("S" if self.rgb else "C")}
        axes = letters if axis is None else others.get(axis, letters)
        return Image(data, axes, channel_names=self.channel_names, placement=self.placement)

    def as_input(self) -> Input:
        mask = self.mask
        if mask is not None and self.unit_axis is not None:
            mask = mask[(slice(None),) * self.unit_axis + (0,)]
        return self.as_image().as_input(self.time_weight).masked(mask)

    def keep[Kept](self, name: str, key: Hashable, make: Callable[[], Kept]) -> Kept:
        """What `make` gave for this key, if that is still the last thing kept under the name."""
        with self._locks.setdefault(name, threading.Lock()):
            if name not in self._kept or self._kept[name][0] != key:
                self._kept.pop(name, None)
                self._kept[name] = key, make()
            return self._kept[name][1]

    def _part(self, pixels: np.ndarray, box: Box) -> Input:
        """Of the pixels of a box."""
        mask = None if self.mask is None else np.asarray(self.mask[box]) != 0
        spacing = [size * part.step for size, part in zip(self.spacing, box, strict=True)]
        shape = self.squeezed(pixels.shape[:-1])
        mask = None if mask is None else mask.reshape(shape)
        return Input.of(pixels.reshape(*shape, -1), -1, self.rgb, self.squeezed(spacing), mask)

    def is_measured(self, settings: Settings) -> bool:
        return self._kept.get("measured", (None,))[0] == settings.for_features

    def probed(self, settings: Settings) -> Features | None:
        """The features of a lazy image's probe, once there is one that shows anything."""
        key, found = self._kept.get("measured", (None, None))
        return found.probe if key == settings.for_features and not found.is_blank else None

    def measured(self, settings: Settings, workers: Workers) -> Measured:
        """Of a lazy image."""

        def make() -> Measured:
            reader = Reader.of(self.as_input(), settings).direct
            known = self.keep("probe", reader.arrangement, Reads)
            return measure_for_previews(reader, settings, known, workers)

        return self.keep("measured", settings.for_features, make)

    def features_of(
        self, pixels: np.ndarray, box: Box, settings: Settings, workers: Workers
    ) -> Features:
        """For a part of a lazy image. Until that is measured, the part's own scale must do."""
        part = self._part(pixels, box)
        if (probe := self.probed(settings)) is None:
            return self.in_own_axes(load_features(part, settings, workers))
        recipe, source = self.measured(settings, workers).recipe, arrange(part, settings)
        if self._level_for(box) == 0:
            is_exact = all(part.step == 1 for part in box)  # Then it is halved as the whole is.
            features = recipe.features(source, workers)
            return self.in_own_axes(replace(features, probe=probe) if is_exact else features)
        lattice = source.layout.lattice  # A coarser level is less noisy, so that is measured anew.
        return self.in_own_axes(measure(source, lattice, settings, workers, recipe.scaling)[1])

    def features(self, settings: Settings, workers: Workers) -> Features:
        return self.keep("features", settings.for_features, lambda: self._load(settings, workers))

    def frames_apart(self, settings: Settings, workers: Workers) -> Features | None:
        """Of a 2D time-lapse: features that are not smoothed from one frame to the next."""
        if self.placement.without_channels.axes != "TYX":
            return None
        return self._load(replace(settings, per_slice=True), workers)

    def _load(self, settings: Settings, workers: Workers) -> Features:
        everything = self._part(self.read(), whole(self.shape))
        return self.in_own_axes(load_features(everything, settings, workers))

    def with_threshold(self, features: Features, settings: Settings, workers: Workers) -> Settings:
        """With the automatic T, if the method needs one."""
        if not lacks_threshold(settings):
            return settings
        if self.lazy:
            if (probed := self.probed(settings)) is None:
                return with_threshold(features, settings, workers)
            features = probed
        key = replace(
            METHODS[settings.method].relevant(settings), method="adaptels", leaf_threshold=None
        )
        found = self.keep("threshold", key, lambda: with_threshold(features, settings, workers))
        return replace(settings, threshold=found.threshold, n_segments=None)

    def usual_segment_size(self, settings: Settings) -> int:
        ndim = sum(self.shape[axis] > 1 for axis in self.joined_axes(settings))
        return default_segment_pixels(ndim)

    def tree(self, settings: Settings, workers: Workers) -> AdaptelTree:
        build = METHODS[settings.method].build or build_tree

        def make() -> AdaptelTree:
            features = self.features(settings, workers.during(0, 0.1))
            return build(features, settings, workers.during(0.1, 1))

        return self.keep("tree", (build, *settings.for_tree), make)

    @property
    def pixels(self) -> int:
        return math.prod(self.shape)


def _lazily(array: Array) -> Any:
    import dask.array as da

    return da.asarray(array, name=False)
