"""What our reader notes on a layer."""

from dataclasses import dataclass
from pathlib import Path

from napari.layers import Layer

from ...io.opening import Scene

OPENED = "adaptels file"  # In a layer's metadata.


@dataclass(frozen=True)
class OpenedFile:
    """What the command line would find in a layer's file."""

    path: Path
    axes: str
    spacing: tuple[float, ...] | None
    channel: int | None  # None if the layer has all of them.
    channels: int = 1
    scene: Scene | None = None
    channel_names: tuple[str, ...] = ()  # Of all the file's channels; empty if it has none.


def are_channels_of_one(first: Layer, second: Layer) -> bool:
    """Whether both were opened from the same image, and have the same resolution."""
    one, other = first.metadata.get(OPENED), second.metadata.get(OPENED)
    return (
        one is not None
        and other is not None
        and (one.path, one.scene) == (other.path, other.scene)
        and (first is second or one.channel != other.channel)
        and first.data.shape == second.data.shape
    )
