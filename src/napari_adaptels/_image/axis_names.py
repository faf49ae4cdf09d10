"""What the names of axes say, as xarray's dims and napari's axis labels give them."""

from collections.abc import Sequence

_COLOUR = ("s", "rgb", "rgba", "samples")
_CHANNELS = ("c", "ch", "channel", "channels", "band", "bands", *_COLOUR)
_TIME = ("t", "time", "frame")
_SPACE = ("z", "y", "x")


def names_of(array: object) -> tuple[str, ...]:
    """In lower case; empty if it has none."""
    dims = getattr(array, "dims", None)
    return tuple(str(name).lower() for name in dims) if isinstance(dims, tuple) else ()


def is_colour(name: str) -> bool:
    return name.lower() in _COLOUR


def is_time(name: str) -> bool:
    return name.lower() in _TIME


def is_space_or_time(name: str) -> bool:
    return name.lower() in _SPACE + _TIME


def named_channel_axis(names: Sequence[str], shape: Sequence[int]) -> int | None:
    """Of several, as where a file has channels and samples, the longest."""
    named = [axis for axis, name in enumerate(names) if name.lower() in _CHANNELS]
    return max(named, key=shape.__getitem__, default=None) if len(shape) > 2 else None


def check_time_leads(names: Sequence[str]) -> None:
    """The names are those of the labels' axes, of which the last three are segmented together."""
    if len(names) > 3 and any(map(is_time, names[-3:])):
        raise ValueError(
            f"In a series of volumes, time must come before depth, but the axes are "
            f"{', '.join(names)}. Transpose the image."
        )
