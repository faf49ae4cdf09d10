"""What to compute for a request: first what is in view, then the whole."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .._grid.boxes import Box, shape_of, whole
from .._image.features import Features
from .._image.layout import Layout
from .._image.sizes import default_segment_pixels
from .._methods.running import run_method
from .._methods.table import METHODS
from .._settings import Settings
from .._util.workers import Workers
from .jobs import Job
from .subject import Subject
from .view import LIVE_PIXELS, Result, View, preview_box

SETTLE_SECONDS = 0.12  # A drag that rests this long is taken to have ended.


def compute(subject: Subject, settings: Settings, view: View | None, job: Job) -> None:
    """Emit a Result for the view, where the whole would be slow, and then one for the whole."""
    if subject.lazy:
        if view is not None:
            job.emit(_lazy_view(subject, settings, view, job))
        if view is not None and not subject.is_measured(settings):
            subject.measured(settings, job.workers("Measuring the whole image"))
            job.emit(_lazy_view(subject, settings, view, job))
        return
    preparing = job.workers("Preparing the image", yields=False)
    features = subject.features(settings, preparing)
    settings = subject.with_threshold(features, settings, preparing)
    everything = whole(subject.shape)
    if METHODS[settings.method].build is not None:
        tree = subject.tree(settings, job.workers("Building the tree", yields=False))
        level = tree.level(settings.threshold, n_segments=settings.n_segments)
        job.emit(
            Result(
                subject, settings, level, level.count, everything, True, None, tree.leaf_threshold
            )
        )
        return
    is_slow = subject.pixels > LIVE_PIXELS
    if is_slow and view is not None:
        box = _box_for(subject, settings, view)
        part = subject.keep(
            "part",
            (settings.for_features, repr(box)),
            lambda: crop_features(subject, features, settings, box),
        )
        job.emit(_part_result(subject, part, settings, box, job))
        job.pause(SETTLE_SECONDS)
    labels, count = _segment(features, settings, job.workers("Segmenting", yields=is_slow))
    job.emit(Result(subject, settings, labels, count, everything, True))


def _segment(features: Features, settings: Settings, workers: Workers) -> tuple[np.ndarray, int]:
    found = run_method(features, settings, workers.during(0, 0.97))
    return found.paint(workers.during(0.97, 1)), found.count


def _box_for(subject: Subject, settings: Settings, view: View) -> Box:
    joined, spacing = subject.joined_axes(settings), np.ones(len(subject.shape))
    sizes = np.take(subject.spacing, joined)
    spacing[joined] = sizes / sizes.min()
    width = (default_segment_pixels(len(joined)) * spacing.prod()) ** (1 / len(joined))
    return preview_box(view, subject.shape, tuple(spacing.tolist()), joined, width, subject.lazy)


def crop_features(subject: Subject, features: Features, settings: Settings, box: Box) -> Features:
    spacing = np.multiply(subject.spacing, [part.step for part in box]).tolist()
    layout = Layout.of(
        subject.squeezed(shape_of(box)), subject.squeezed(spacing), settings.per_slice
    )
    lattice, channels = layout.lattice, features.values.shape[1]
    values = np.zeros((lattice.cells, channels), np.int16)
    lattice.view(values)[...] = features.as_image()[box].reshape(*lattice.shape, channels)
    masks: dict[str, Any] = {
        name: mask.reshape(subject.shape)[box].reshape(lattice.shape)
        for name, mask in features.masks.items()
    }
    return subject.in_own_axes(
        replace(features, layout=layout, values=values, probe=None, fill_pixels=0, **masks)
    )


def _coarseness(subject: Subject, settings: Settings, box: Box) -> float:
    """How many times fewer pixels a path has in a thinned box."""
    sizes = {axis: subject.spacing[axis] for axis in subject.joined_axes(settings)}
    return min(size * box[axis].step for axis, size in sizes.items()) / min(sizes.values())


def _part_result(
    subject: Subject, part: Features, settings: Settings, box: Box, job: Job
) -> Result:
    """Segments of the same physical size as in the whole, from fewer pixels."""
    thinning = math.prod(box[axis].step for axis in subject.joined_axes(settings))
    size = settings.segment_size or default_segment_pixels(part.lattice.ndim)
    scaled = replace(settings, segment_size=size / thinning, leaf_threshold=None)
    if settings.n_segments:
        share = part.lattice.pixels * thinning / subject.pixels
        scaled = replace(scaled, n_segments=math.ceil(settings.n_segments * share))
    elif settings.threshold:
        by = _coarseness(subject, settings, box) if settings.energy == "path" else thinning
        scaled = replace(scaled, threshold=settings.threshold / by)
    labels, count = _segment(part, scaled, job.workers("Segmenting the view", yields=False))
    return Result(subject, settings, labels, count, box, False)


def _lazy_view(subject: Subject, settings: Settings, view: View, job: Job) -> Result:
    """Reads only the view, or its middle."""
    workers, box = job.workers("Reading the view", yields=False), _box_for(subject, settings, view)
    pixels = subject.keep("pixels", repr(box), lambda: subject.read(box))
    features = subject.keep(
        "part",
        (settings.for_features, subject.is_measured(settings), repr(box)),
        lambda: subject.features_of(pixels, box, settings, workers),
    )
    settings = subject.with_threshold(features, settings, workers)
    is_cropped = any(box[axis].start > view.box[axis].start for axis in view.displayed)
    result = _part_result(subject, features, settings, box, job)
    return replace(result, pixels=pixels, is_cropped=is_cropped)
