"""Collects all channels of an image for measurement, including those that are not segmented."""

from collections.abc import Sequence
from dataclasses import replace

from napari.layers import Image

from ... import io
from ..._session.subject import Subject
from ..._util.lazy import Array
from ...io.levels import shrunk
from .layers import levels_of
from .opened import OPENED
from .placing import placement_of


def collect_channels(
    subject: Subject, selected: Sequence[Image], available: Sequence[Image]
) -> io.Image:
    """Return the pixels of `subject` with the other channels of its file, and their names.

    `selected` are the layers of `subject`, and `available` all image layers of the viewer. The
    file's channels come first, in its order and with its names, as on the command line. Any other
    selected layer follows under its layer name. No pixels are read or copied for split channels.
    """
    import dask.array as da

    opened = selected[0].metadata.get(OPENED)
    if subject.channel_axis is not None:  # The layers have a channel axis of their own.
        return replace(subject.as_image(), channel_names=opened.channel_names if opened else ())

    channels: dict[int | str, tuple[str, Array]] = {}
    for layer in (*selected, *available):
        index = _get_channel_index(layer, selected[0])
        if index is None and layer not in selected and not _share_source(layer, selected[0]):
            continue
        key = layer.name if index is None else index
        if key not in channels and (data := _resample_layer(layer, subject)) is not None:
            name = key if index is None else dict(enumerate(opened.channel_names)).get(index, index)
            channels[key] = (str(name), data)
    if len(channels) < 2:
        return subject.as_image()
    keys = sorted(channels, key=lambda key: key if isinstance(key, int) else float("inf"))
    return io.Image(
        da.stack([da.asarray(channels[key][1], name=False) for key in keys]),
        "C" + subject.placement.axes,
        channel_names=tuple(channels[key][0] for key in keys),
        placement=subject.placement,
    )


def _get_channel_index(layer: Image, reference: Image) -> int | None:
    """Return the channel that `layer` holds of the file and scene of `reference`, if any."""
    opened = layer.metadata.get(OPENED)
    expected = reference.metadata.get(OPENED)
    if opened and expected and (opened.path, opened.scene) == (expected.path, expected.scene):
        index: int | None = opened.channel
        return index
    return None


def _share_source(layer: Image, reference: Image) -> bool:
    """Return whether another plugin's reader, or a sample, produced both layers from one image."""
    source = reference.source
    has_source = bool(source.path or source.sample) and OPENED not in reference.metadata
    return has_source and layer.source == source


def _resample_layer(layer: Image, subject: Subject) -> Array | None:
    """Return the layer's data at the working resolution of `subject`; None if shapes differ."""
    levels = levels_of(layer)
    placement = subject.placement
    if layer.rgb or layer.ndim != len(subject.shape):
        return None
    if placement.steps and not placement_of(layer).steps:
        y_step, x_step = placement.steps[-2:]
        levels = list(shrunk(levels, placement.axes, (y_step, x_step))[0])
    return levels[0] if tuple(levels[0].shape) == subject.shape else None
