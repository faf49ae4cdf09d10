"""A run from top to bottom, for any method of the table."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._grid.lattice import MAX_CELLS
from .._image.features import Features
from .._image.input import Input
from .._image.preparing import prepare
from .._image.sizes import default_segment_pixels
from .._image.source import Arrangement, working_bytes
from .._settings import Settings
from .._util import interrupts
from .._util.memory import TooLarge, check_fits
from .._util.workers import Workers
from .search import automatic_threshold
from .table import METHODS, Segmentation


@interrupts.held_back()  # Once, which is quicker than for each kernel.
def segment_in_memory(image: Input, settings: Settings, workers: Workers) -> np.ndarray:
    features = load_features(image, settings, workers.during(0, 0.1))
    segments = run_method(features, settings, workers.during(0.1, 0.97))
    del features  # They and the labels are never in memory together.
    asked = settings.n_segments
    if asked and METHODS[settings.method].meets_count and abs(segments.count / asked - 1) > 0.05:
        warnings.warn(
            f"n_segments={asked} is beyond what this image and its mask allow; "
            f"the nearest is {segments.count}.",
            stacklevel=5,
        )
    return segments.paint(workers.during(0.97, 1))


def load_features(image: Input, settings: Settings, workers: Workers) -> Features:
    check_fits_in_memory(image, settings)
    return prepare(image, settings, workers)


@interrupts.held_back()
def run_method(features: Features, settings: Settings, workers: Workers) -> Segmentation:
    method = METHODS[settings.method]
    settings = method.relevant(settings)
    if settings.n_segments:
        features = features.without_specks()
    if method.scale == "segment_size" and settings.segment_size is None:
        settings = replace(settings, segment_size=default_segment_pixels(features.lattice.ndim))
    if method.build is None:  # A tree finds the automatic T as it is built.
        settings = with_threshold(features, settings, workers.during(0, 0))
    return method.run(features, settings, workers)


def lacks_threshold(settings: Settings) -> bool:
    method = METHODS[settings.method]
    is_counted = settings.n_segments and "n_segments" in method.settings
    return method.scale == "threshold" and not (settings.threshold or is_counted)


def with_threshold(features: Features, settings: Settings, workers: Workers) -> Settings:
    """With the automatic T, if the method needs one."""
    if not lacks_threshold(settings):
        return settings
    relevant = METHODS[settings.method].relevant(settings)
    threshold = automatic_threshold(features, relevant, workers)
    return replace(settings, threshold=threshold, n_segments=None)


def why_in_memory(settings: Settings, spell: Callable[[str], str] = str) -> str:
    """Why these settings cannot stream, and what can; "" if they can.

    `spell` gives the name of a setting as the user writes it.
    """
    method = METHODS[settings.method]
    streaming = [name for name, other in METHODS.items() if other.plan is not None]
    if method.plan is None:
        return (
            f"{spell('method')} {settings.method} works in memory: take a crop or a coarser "
            f"level, or {spell('method')} {' or '.join(streaming)}, which stream."
        )
    for name in method.in_memory:
        if getattr(settings, name) is not None:
            others = " or ".join(o for o in streaming if name not in METHODS[o].in_memory)
            return (
                f"With {spell(name)}, {settings.method} works in memory: give "
                f"{spell(method.scale)} instead, or {spell('method')} {others}, which stream."
            )
    return ""


def memory_needed(image: Input, settings: Settings) -> int:
    """The bytes that segmenting in memory takes at its peak, at a usual segment size."""
    data, channels = image.data, len(Arrangement.of(image, settings).channels)
    loaded = 0 if isinstance(data, np.ndarray) else math.prod(data.shape) * data.dtype.itemsize
    working = working_bytes(channels) + METHODS[settings.method].extra_bytes
    return loaded + working * math.prod(image.shape)


def check_fits_in_memory(image: Input, settings: Settings) -> None:
    """Before any pixel is read."""
    work = f"Segmenting an image of shape {image.data.shape} at once"
    cure = 'Given out="labels.zarr", it works block by block, in little memory.'
    if reason := why_in_memory(settings):
        cure = f'{reason} That takes out="labels.zarr".'
    check_fits(memory_needed(image, settings), work, cure)
    if Arrangement.of(image, settings).layout.lattice.cells > MAX_CELLS:
        raise TooLarge(f"{work} is past the limit of about {MAX_CELLS:.1e} pixels.", cure)
