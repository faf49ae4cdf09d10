"""Matching an image's channels to a model's by name."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._image.input import Input

_PLACEHOLDER = re.compile(r"(channel[\s:]*[\d:]+)?")  # What software writes for no name.
_COLOR_NAMES = (["r", "g", "b"], ["red", "green", "blue"])


def get_channel_names(image: Input) -> tuple[str, ...]:
    """Return the names that identify the channels of `image`, or () if it has none.

    Names that repeat identify nothing, nor do placeholders such as "Channel 1", and
    the samples of RGB have a fixed order.
    """
    names = image.channel_names
    keys = {key for key in map(_normalize_name, names) if not _PLACEHOLDER.fullmatch(key)}
    return names if len(keys) == len(names) == image.channels and not image.rgb else ()


def attach_channel_names(image: Input, names: Sequence[str] | None) -> Input:
    """Return `image` with `names`, or else with the labels of an xarray's channel coordinate."""
    if names is None:
        dims = getattr(image.data, "dims", None)
        coordinates = getattr(image.data, "coords", {})
        if image.channel_axis is None or not dims or dims[image.channel_axis] not in coordinates:
            return image
        values = coordinates[dims[image.channel_axis]].values.tolist()
        is_text = all(isinstance(value, str) for value in values)
        is_distinct = is_text and len({*map(_normalize_name, values)}) == len(values)
        return attach_channel_names(image, values) if is_distinct else image
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"channel_names must be a sequence of strings, not {names!r}.")
    if not len({*map(_normalize_name, names)}) == len(names) == image.channels:
        raise ValueError(
            f"channel_names must hold {image.channels} distinct name(s), one for each channel "
            f"along channel_axis, not {list(names)}."
        )
    # Three named channels are not taken for RGB by their number alone.
    is_color = [_normalize_name(name) for name in names[:3]] in _COLOR_NAMES
    rgb = is_color if image.rgb is None else image.rgb
    return replace(image, channel_names=tuple(map(str, names)), rgb=rgb)


def match_channels(image: Input, expected: Sequence[str]) -> Input:
    """Return `image` with the `expected` channels in their order, if both sides have names."""
    available = get_channel_names(image)
    if not (expected and available):
        return image
    return take_channels(image, find_channels(expected, available))


def have_same_channels(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether two lists of names differ only in order and case. An empty one matches any."""
    return not (first and second) or {*map(_normalize_name, first)} == {
        *map(_normalize_name, second)
    }


def find_channels(expected: Sequence[str], available: Sequence[str]) -> list[int]:
    """Return the index in `available` of each `expected` name, whatever its case.

    Raises
    ------
    ValueError
        If a name is missing.
    """
    indices = {_normalize_name(name): index for index, name in enumerate(available)}
    if missing := [name for name in expected if _normalize_name(name) not in indices]:
        raise ValueError(
            f"The image has no channel named {_quote_names(missing, ' or ')}. Its channels are "
            f"{_quote_names(available)}, and the model was trained on {_quote_names(expected)}."
        )
    return [indices[_normalize_name(name)] for name in expected]


def take_channels(image: Input, indices: Sequence[int]) -> Input:
    """Return `image` with the channels at `indices`, in that order. A lazy image stays unread."""
    if image.channel_axis is None or list(indices) == list(range(image.channels)):
        return image
    data: Any = image.data
    if not isinstance(data, np.ndarray):
        import dask.array as da

        data = da.asarray(data, name=False)
    names = get_channel_names(image)
    return replace(
        image,
        data=data[*[slice(None)] * image.channel_axis, list(indices)],
        rgb=False,
        channel_names=tuple(names[index] for index in indices if names),
    )


def _normalize_name(name: str) -> str:
    return name.strip().casefold()


def _quote_names(names: Sequence[str], separator: str = ", ") -> str:
    return separator.join(map(repr, names))
