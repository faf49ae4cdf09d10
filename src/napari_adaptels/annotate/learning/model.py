"""What every model does: it checks an image, labels it, and is saved."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ..._image.input import ChannelAxis, Input
from ..._image.placement import Placement
from ..._image.reader import Reader
from ..._image.several import as_list
from ..._image.source import Arrangement
from ..._settings import Settings
from ..._util.checks import check_choice
from ..._util.classes import LabelClass
from ..._util.memory import check_fits
from ..._util.workers import Progress, Workers
from ...io.image import Image
from ...io.paths import AnyPath
from .channels import attach_channel_names, get_channel_names, match_channels, take_channels
from .files import write_model
from .scan import Scan
from .stages import Painter, Stages

if TYPE_CHECKING:
    from ..._blockwise.store import Out

_BYTES_PER_PIXEL = 24


class ImageKind(NamedTuple):
    """What the images of one model have in common."""

    ndim: int
    channels: int
    is_rgb: bool

    @classmethod
    def of(cls, image: Input, settings: Settings) -> ImageKind:
        arrangement = Arrangement.of(image, settings)
        return cls(arrangement.layout.lattice.ndim, len(arrangement.channels), arrangement.rgb)

    def __str__(self) -> str:
        colours = (
            "RGB colours" if self.is_rgb else f"{self.channels} channel{'s' * (self.channels > 1)}"
        )
        return f"{self.ndim}D with {colours}"


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """What was learned from annotations. :func:`learn` and :func:`load_model` make one.

    Attributes
    ----------
    kind : {"instances", "classes"}
    classes : dict of int to LabelClass
        The names of the labels that a model of classes gives, where they are known.
    channel_names : tuple of str
        Those of the channels that it was trained on. Empty if they had none.
    """

    kind: ClassVar[str]
    images: ImageKind
    lessons: tuple[Any, ...]  # One per annotated image.
    # If it was taught on some channels of a file: how many that had, and which they were.
    picked: tuple[int, tuple[int, ...]] | None = field(default=None, kw_only=True)
    channel_names: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def classes(self) -> dict[int, LabelClass]:
        return {}

    @property
    def voxel_size(self) -> tuple[float, ...]:
        """Along z, y and x, the size that images are resampled to. Empty if they are not."""
        return ()

    def predict(
        self,
        image: ArrayLike | Image,
        *,
        channel_names: Sequence[str] | None = None,
        channel_axis: ChannelAxis = "auto",
        rgb: bool | None = None,
        spacing: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        time_axis: int | None = None,
        out: Out | None = None,
        workers: int | None = None,
        progress: Progress | None = None,
    ) -> Any:
        """Label an image: its objects from 1, or its classes. 0 is background.

        The image, the keywords and the result are as for :func:`napari_adaptels.adaptels`. With
        `time_axis=0`, each frame is labeled apart. An :class:`~napari_adaptels.io.Image` brings
        its own axes, spacing and channel names.

        If the model's channels and the image's both have names, they are matched by name, and
        otherwise by order. `channel_names` names those of an array; an xarray's are the labels
        of its channel coordinate. A ValueError says if a channel is missing, if the dimensions
        differ from the training images', or if the pixels are larger than the objects.
        """
        if isinstance(image, str | PathLike) or as_list(image)[0] is not image:
            raise TypeError(
                "predict takes the pixels of one image, such as io.read_image(path).data."
            )
        given = input_of(image, channel_axis, rgb, spacing, mask, time_axis, channel_names)
        given = self.own_channels(given)
        team = Workers.checked(workers, progress)
        if out is None:
            return self.label(given, team)
        from .streaming import predict_to_store

        return predict_to_store(self, given, out, team)[0]

    def save(self, path: AnyPath) -> None:
        """Write it to a file, wholly or not at all. Only an earlier model is replaced."""
        notes, arrays = self.contents()
        shared: dict[str, Any] = {
            "kind": self.kind,
            "images": self.images._asdict(),
            "picked": self.picked,
        }
        shared["channel_names"] = self.channel_names
        write_model(path, shared | notes, arrays)

    def own_channels(self, image: Input) -> Input:
        """Return `image` with the channels that the model was trained on, in their order."""
        if self.channel_names and get_channel_names(image):
            return match_channels(image, self.channel_names)
        if self.picked is None or image.channels != self.picked[0]:
            return image
        return take_channels(image, self.picked[1])

    def label(self, image: Input, workers: Workers) -> np.ndarray:
        stages = Stages(workers)
        return (
            self.painter(self.scan(image, workers), stages).in_memory(stages).reshape(image.shape)
        )

    def scan(self, image: Input, workers: Workers) -> Scan:
        """For labelling in memory."""
        self.check_fits_in_memory(image)
        return self.scan_reader(image, None, workers.during(0, 0))

    def scan_reader(self, image: Input, reader: Reader | None, workers: Workers) -> Scan:
        return Scan.of(image, self.checked_settings(image), workers, reader, self.voxel_size)

    def check_fits_in_memory(self, image: Input) -> None:
        needed = _BYTES_PER_PIXEL * np.prod(image.shape, dtype=float)
        cure = 'Given out="labels.zarr", it works block by block, in little memory.'
        check_fits(needed, f"Labelling an image of shape {image.data.shape} at once", cure)

    def checked_settings(self, image: Input) -> Settings:
        settings = self.settings_for(image)
        if (kind := ImageKind.of(image, settings)) != self.images:
            raise ValueError(
                f"The model was taught on images that are {self.images}, but this one is {kind}."
            )
        return settings

    def with_lessons(self, *lessons: Any) -> Self:
        """Beside those that it has. None stands for an annotation that teaches nothing."""
        return replace(self, lessons=(*self.lessons, *filter(None, lessons)))

    @property
    def digest(self) -> str:
        """Equal for models that give the same labels, however they were stored."""
        notes, arrays = self.contents()
        found = hashlib.sha256(repr((self.images, self.picked, self.channel_names, notes)).encode())
        for array in arrays.values():
            found.update(np.ascontiguousarray(array).tobytes())
        return found.hexdigest()

    @abstractmethod
    def check_taught(self) -> None: ...

    @abstractmethod
    def settings_for(self, image: Input) -> Settings: ...

    @abstractmethod
    def painter(self, scan: Scan, stages: Stages) -> Painter: ...

    @abstractmethod
    def contents(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """What its file holds beside the kinds: values for JSON, and arrays."""


def input_of(
    image: ArrayLike | Image,
    channel_axis: ChannelAxis = "auto",
    rgb: bool | None = None,
    spacing: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    time_axis: int | None = None,
    channel_names: Sequence[str] | None = None,
) -> Input:
    check_choice("time_axis", time_axis, (None, 0))
    if isinstance(image, Image):
        if channel_axis != "auto" or any(each is not None for each in (rgb, spacing, time_axis)):
            raise TypeError(
                "An io.Image has its own channel_axis, rgb, spacing and time_axis. To override "
                "them, pass image.data."
            )
        return attach_channel_names(image.as_input().masked(mask), channel_names)
    given = attach_channel_names(Input.of(image, channel_axis, rgb, spacing, mask), channel_names)
    if time_axis is None or len(given.shape) != 3:
        return given
    sizes = given.placement.spacing
    return replace(given, placement=Placement.of("TYX", sizes and sizes[1:]))
