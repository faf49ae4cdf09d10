"""What a batch is asked to do with each file: segment it, or apply a model."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import io
from .._image.input import Input
from .._methods.running import check_fits_in_memory, segment_in_memory, why_in_memory
from .._settings import Settings
from .._util.classes import LabelClass
from .._util.lazy import Array, is_lazy
from .._util.workers import Workers
from ..io.areas import mask_within, within_both
from ..io.levels import mask_at
from ..io.opening import Opening, Scene
from ..io.paths import scene_stem
from ..io.polygons import OUTLINES
from ..io.reading import Reading, in_order, labels_in
from ..io.sources import open_image
from ..io.table import check_has_stains
from ..io.tissue import tissue_outlines
from .arguments import TISSUE, option_for
from .journal import file_state

if TYPE_CHECKING:
    from ..annotate import Model

_LARGE_BYTES = 2**27  # Larger images are opened without being read.


@dataclass(frozen=True)
class Request:
    """Everything but the input that the results depend on."""

    settings: Settings = field(default_factory=Settings)
    reading: Reading = field(default_factory=Reading)
    time_weight: float = 1.0
    mask: Path | None = None
    within: Path | None = None  # Outlines, a folder of them, or `TISSUE`.
    within_class: str | None = None
    # The labels do not depend on these two, so they are not part of `identity`.
    tolerance: float = field(default=0.0, repr=False)
    stains: bool = field(default=False, repr=False)

    @cached_property
    def mask_pixels(self) -> Array | None:
        """Not 0 where to segment. A large one stays on disk."""
        if self.mask is None:
            return None
        mask = in_order(open_image(self.mask.absolute(), Opening(_LARGE_BYTES, as_labels=True)))
        if is_lazy(mask.data) and mask.data.size == math.prod(mask.label_shape):
            return mask.data.reshape(mask.label_shape)
        return labels_in(mask, self.mask).data != 0

    @cached_property
    def identity(self) -> str:
        mask = self.mask and file_state(self.mask)
        return repr((version("napari-adaptels"), self, mask, self.taught))

    @property
    def taught(self) -> str:
        """What tells one model from another."""
        return ""

    def outlines_for(self, source: Path, title: str = "") -> Path | None:
        """The file that says where to work in an image, or in one of its scenes."""
        if self.within is None or self.within == TISSUE:
            return None
        if not self.within.is_dir():
            return self.within
        name = scene_stem(source, title).casefold()
        names = {f"{each}{end}" for each in (name, source.name.casefold()) for end in OUTLINES}
        found = sorted(path for path in self.within.iterdir() if path.name.casefold() in names)
        if len(found) != 1:
            raise ValueError(
                f"{self.within} must hold one file of outlines for it, such as {name}.geojson, "
                f"but holds {len(found)}."
            )
        return found[0]

    @property
    def classes(self) -> dict[int, LabelClass] | None:
        return None

    @property
    def class_names(self) -> dict[int, str] | None:
        """The name, or "", of each label that a class model can predict; None for other labels."""
        return None

    @property
    def why_in_memory(self) -> str:
        return why_in_memory(self.settings, option_for)

    def read(self, path: Path, scene: Scene | None, lazy: bool = False) -> io.Image:
        return self.reading.open(path, 0 if lazy else _LARGE_BYTES, scene)

    def input_of(self, image: io.Image, scene: Scene | None, outlines: Path | None) -> Input:
        sizes, mask = dict(zip(image.axes, image.data.shape, strict=True)), self.mask_pixels
        if self.stains:
            check_has_stains(image)
        if mask is not None:
            mask = mask_at(mask, image.label_shape, image.placement)
        if outlines is not None:
            mask = within_both(mask, io.read_area(outlines, image, named=self.within_class))
        elif self.within == TISSUE:
            mask = within_both(mask, self._tissue(image, scene))
        given = image.as_input(self.time_weight).masked(mask)
        if sizes.get("Z", 1) > 1 and image.spacing is None and not self.settings.per_slice:
            warnings.warn(
                "It gives no z spacing, so voxels are taken as cubes, and sizes count them. "
                "--spacing Z Y X changes that.",
                stacklevel=2,
            )
        return given

    def _tissue(self, image: io.Image, scene: Scene | None) -> Array:
        """It is found in the whole pyramid, so that it is the same at any resolution."""
        if not self.reading.is_reduced or (path := image.placement.header.path) is None:
            return io.find_tissue(image)
        full = replace(self.reading, level=None, resolution=None).open(path, 0, scene)
        outlines = [outline.within(image.placement) for outline in tissue_outlines(full)]
        return mask_within(outlines, image.label_axes, image.label_shape)

    def check_fits_in_memory(self, image: Input) -> None:
        check_fits_in_memory(image, self.settings)

    def label(self, image: Input, workers: Workers) -> np.ndarray:
        return segment_in_memory(image, self.settings, workers)

    def stream(self, image: Input, out: Path, workers: Workers, **options: Any) -> None:
        from .._blockwise.job import segment_to_store

        segment_to_store(image, out, self.settings, workers, **options)


@dataclass(frozen=True, kw_only=True)
class ModelRequest(Request):
    model: Model = field(repr=False)

    @property
    def taught(self) -> str:
        return self.model.digest

    @property
    def classes(self) -> dict[int, LabelClass] | None:
        return self.model.classes or None

    @property
    def class_names(self) -> dict[int, str] | None:
        from ..annotate.learning.classes import ClassModel

        if not isinstance(model := self.model, ClassModel):
            return None
        labels = [label for label in model.labels.tolist() if label != model.background]
        return {label: model.classes.get(label, LabelClass("")).name for label in labels}

    def input_of(self, image: io.Image, scene: Scene | None, outlines: Path | None) -> Input:
        return self.model.own_channels(super().input_of(image, scene, outlines))

    def check_fits_in_memory(self, image: Input) -> None:
        self.model.checked_settings(image)
        self.model.check_fits_in_memory(image)

    def label(self, image: Input, workers: Workers) -> np.ndarray:
        return self.model.label(image, workers)

    def stream(self, image: Input, out: Path, workers: Workers, **options: Any) -> None:
        from ..annotate.learning.streaming import predict_to_store

        predict_to_store(self.model, image, out, workers, **options)
