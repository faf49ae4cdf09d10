"""Measuring a lazy image for its previews, as the functions would measure it."""

from functools import partial
from typing import NamedTuple

from .._grid.boxes import Box
from .._image.features import Features
from .._image.preparing import Recipe, measure
from .._image.probe import has_content, take_probe
from .._image.reader import Reader
from .._image.source import Source
from .._settings import Settings
from .._util.workers import Workers

_KEPT_VALUES = 2**22
_SCANNED_PIXELS = 2**30  # A larger image is not searched for the sake of a preview.

Reads = dict[str, list[Source]]


class Measured(NamedTuple):
    recipe: Recipe
    probe: Features
    is_blank: bool


def measure_for_previews(
    reader: Reader, settings: Settings, known: Reads, workers: Workers
) -> Measured:
    """What is read goes into `known`, so that a drag may cancel this and lose nothing."""

    def sources(boxes: list[Box]) -> list[Source]:
        if (found := known.get(repr(boxes))) is None:
            found = reader.sources(boxes)
            if len(boxes) > 1 or found[0].data.size <= _KEPT_VALUES:
                known[repr(boxes)] = found
        return found

    lattice, read = reader.lattice, partial(workers.during(0, 0.8).map, sources)
    may_scan = lattice.pixels <= _SCANNED_PIXELS or reader.mask is not None  # It skips the masked.
    probe = take_probe(lattice, read, may_scan)
    recipe, features = measure(probe, lattice, settings, workers.during(0.8, 1))
    return Measured(recipe, features, not has_content(probe))
