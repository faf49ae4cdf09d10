"""An image as the user gave it, checked and arranged as frames of (z, y, x, channel)."""

from dataclasses import dataclass

import numpy as np

from .._grid.boxes import Box, shape_of
from .._grid.lattice import Lattice
from .._settings import Settings
from .input import Input
from .layout import Layout


@dataclass(frozen=True)
class Source:
    layout: Layout
    data: np.ndarray  # The lattice's shape, then channels; a view where possible.
    valid: np.ndarray | None  # The lattice's shape; None if every pixel counts.
    rgb: bool

    @property
    def validity(self) -> np.ndarray:
        return np.broadcast_to(True, self.data.shape[:-1]) if self.valid is None else self.valid

    def crop(self, box: Box) -> Source:
        shape, valid = shape_of(box), None if self.valid is None else self.valid[box]
        layout = Layout(shape, Lattice(shape, self.layout.lattice.spacing))
        return Source(layout, self.data[box], valid, self.rgb)


@dataclass(frozen=True)
class Arrangement:
    """What follows from an image's shape and dtype alone, with no pixel read."""

    layout: Layout
    channel_axis: int | None
    channels: tuple[int, ...]  # Those that count.
    rgb: bool

    @classmethod
    def of(cls, image: Input, settings: Settings) -> Arrangement:
        rgb, weights = image.rgb, settings.channel_weights
        is_colour = rgb or (rgb is None and weights is None)
        channels = tuple(range(3 if is_colour else image.channels))  # Alpha is not a colour.
        if weights is not None:  # Weighted channels are not sRGB.
            rgb, channels = False, _weighted_channels(weights, len(channels))
        layout = Layout.of(image.shape, image.spacing, settings.per_slice)
        return cls(layout, image.channel_axis, channels, rgb is not False)

    def channels_last(self, image: np.ndarray) -> np.ndarray:
        """The channels that count, of the image or of a part with the same axes."""
        if self.channel_axis is None:
            return image[..., np.newaxis]
        count = len(self.channels)
        chosen = slice(count) if self.channels[-1] == count - 1 else list(self.channels)
        return np.moveaxis(image, self.channel_axis, -1)[..., chosen]

    def source(self, layout: Layout, data: np.ndarray, mask: np.ndarray | None) -> Source:
        """From the pixels of a layout, with their channels last."""
        valid = None if mask is None else mask.astype(bool, copy=False)
        if valid is not None and valid.all():
            valid = None
        if data.dtype.kind == "f" and not (np.isfinite(data.min()) and np.isfinite(data.max())):
            finite = np.isfinite(data).all(axis=-1)
            valid = finite if valid is None else finite & valid
        shape = layout.lattice.shape
        valid = None if valid is None else valid.reshape(shape)
        return Source(layout, data.reshape(*shape, -1), valid, self.rgb)


def stacked(parts: list[Source], axis: int = 0) -> Source:
    """A copy of them, end to end; by default as frames."""
    data, valid = np.concatenate([part.data for part in parts], axis), None
    if any(part.valid is not None for part in parts):
        valid = np.concatenate([part.validity for part in parts], axis)
    lattice = Lattice(data.shape[:-1], parts[0].layout.lattice.spacing)
    return Source(Layout(lattice.shape, lattice), data, valid, parts[0].rgb)


def arrange(image: Input, settings: Settings) -> Source:
    """Loads a lazy image."""
    arrangement = Arrangement.of(image, settings)
    data = arrangement.channels_last(np.asarray(image.data))
    mask = None if image.mask is None else np.asarray(image.mask)
    return arrangement.source(arrangement.layout, data, mask)


def working_bytes(channels: int) -> int:
    """Per pixel: the features twice while they are smoothed, or once beside growth's state."""
    return max(4 * channels, 2 * channels + 8)


def _weighted_channels(weights: tuple[float, ...], channels: int) -> tuple[int, ...]:
    if len(weights) != channels:
        raise ValueError(
            f"channel_weights has {len(weights)} numbers, but the image has {channels} channel(s)."
        )
    return tuple(np.flatnonzero(weights).tolist())
