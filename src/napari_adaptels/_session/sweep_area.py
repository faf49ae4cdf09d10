"""The part of an interactive image that a sweep covers."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._grid.boxes import Box, shape_of
from .._image.features import Features
from .._image.sizes import default_segment_pixels
from .._methods.table import METHODS
from .._settings import Settings
from .._util.lazy import Array
from .._util.workers import Workers
from ..tuning.pictures import Backdrop
from .preview import crop_features
from .subject import Subject
from .view import LIVE_PIXELS, View, middle_of

_SLAB_SEGMENTS = 2.5  # The thickness of the slab around a slice, in usual segment widths.


@dataclass(frozen=True, eq=False)
class SweepArea:
    """What is in view, or its middle if that is much. Never thinned, which would change T."""

    subject: Subject
    features: Features
    box: Box
    backdrop: Backdrop
    is_cropped: bool

    @classmethod
    def in_view(
        cls, subject: Subject, settings: Settings, view: View, workers: Workers
    ) -> SweepArea:
        box = _box_around(subject, settings, view)
        if subject.lazy:
            pixels = subject.read(box)
            subject.measured(settings, workers)
            features = subject.features_of(pixels, box, settings, workers)
        else:
            features = crop_features(subject, subject.features(settings, workers), settings, box)
        plane = tuple(
            slice(None) if axis in view.displayed else view.box[axis].start - part.start
            for axis, part in enumerate(box)
        )
        rows, columns = view.displayed
        backdrop = Backdrop.of(
            features,
            plane,
            [subject.spacing[axis] for axis in sorted(view.displayed)],
            rows > columns,
        )
        is_cropped = any(box[axis].start > view.box[axis].start for axis in view.displayed)
        return cls(subject, features, box, backdrop, is_cropped)

    def threshold(self, settings: Settings, workers: Workers) -> float:
        """The T of Adaptels that is nearest in scale to the settings."""
        method = METHODS[settings.method]
        same_unit = "energy" in method.settings or settings.energy == "path"
        if settings.threshold and same_unit and method.scale == "threshold":
            return settings.threshold
        subject = self.subject
        features = self.features if subject.lazy else subject.features(settings, workers)
        plain = replace(settings, method="adaptels", threshold=None, n_segments=None)
        threshold = subject.with_threshold(features, plain, workers).threshold
        assert threshold is not None
        return threshold

    def __str__(self) -> str:
        where = "the middle of the view" if self.is_cropped else "the view"
        return f"{where}, {' × '.join(str(n) for n in shape_of(self.box) if n > 1)}"


def read_truth(truth: Array, subject: Subject, box: Box) -> np.ndarray:
    if tuple(truth.shape) != subject.shape:
        raise ValueError(
            f"The truth has shape {tuple(truth.shape)}, but the image has {subject.shape}."
        )
    return np.asarray(truth[box])


def _box_around(subject: Subject, settings: Settings, view: View) -> Box:
    joined, spacing = subject.joined_axes(settings), np.array(subject.spacing)
    width = (default_segment_pixels(len(joined)) * spacing[joined].prod()) ** (1 / len(joined))
    box = [slice(part.start, part.stop, 1) for part in view.box]
    for axis in set(joined) - set(view.displayed):
        half, at = math.ceil(_SLAB_SEGMENTS * width / spacing[axis] / 2), box[axis].start
        box[axis] = slice(max(at - half, 0), min(at + half + 1, subject.shape[axis]), 1)
    return middle_of(tuple(box), view.displayed, LIVE_PIXELS)
