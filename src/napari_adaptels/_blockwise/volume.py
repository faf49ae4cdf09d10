"""An image that is read in boxes, with the features that it would have in memory."""

import hashlib
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._grid.boxes import Box, corner_of, relative, widened
from .._image.features import Features
from .._image.preparing import Recipe, measure
from .._image.probe import take_probe
from .._image.reader import Reader, scan_grid
from .._image.scaling import Scaling, find_fill
from .._settings import Settings
from .._util.workers import Workers
from .runner import Runner

_ONE_THREAD = Workers(1)


@dataclass(frozen=True)
class Converter:
    """Features of any box, by what was measured once for the whole image."""

    reader: Reader
    recipe: Recipe
    has_gaps: bool  # Whether any pixel of the whole image is masked.
    keeps_specks: bool

    def features(self, box: Box, workers: Workers = _ONE_THREAD) -> Features:
        lattice = self.reader.lattice
        outer = widened(box, self.recipe.margins(lattice), lattice.shape)
        source = self.reader.source(outer)
        if self.has_gaps:  # Smoothing rounds otherwise with a mask than without.
            source = replace(source, valid=source.validity)
        features = self.recipe.features(source, workers)
        del source
        if not self.keeps_specks:
            features = features.without_specks()
        if outer == box:
            return features
        return features.boxes_as_frames([relative(box, corner_of(outer))])


def measure_lazily(reader: Reader, settings: Settings, runner: Runner) -> tuple[Recipe, Features]:
    quiet = runner.during(0, 0)  # The number of reads is not known.
    probe = take_probe(reader.lattice, partial(quiet.map, reader.sources))
    return measure(probe, reader.lattice, settings, runner.workers)


class Census(NamedTuple):
    """What takes a pass over all pixels."""

    valid_pixels: int
    fill_pixels: int
    checksum: str

    @classmethod
    def of(cls, reader: Reader, scaling: Scaling, runner: Runner) -> Census:
        grid = scan_grid(reader.lattice.shape)
        found = runner.map(partial(_count_and_checksum, reader, scaling), [*map(grid.box, grid)])
        valid, fill, checksums = zip(*found, strict=True)
        return cls(sum(valid), sum(fill), hashlib.sha256(repr(checksums).encode()).hexdigest())


def _count_and_checksum(reader: Reader, scaling: Scaling, box: Box) -> tuple[int, int, int]:
    source = reader.source(box)
    if source.valid is not None and not source.valid.any():
        return 0, 0, 0
    checksum, fill = zlib.crc32(np.ascontiguousarray(source.data).data), find_fill(source, scaling)
    valid, filled = source.layout.lattice.pixels, 0 if fill is None else int(np.count_nonzero(fill))
    if source.valid is not None:
        valid = int(np.count_nonzero(source.valid))
        checksum = zlib.crc32(np.packbits(source.valid).data, checksum)
    return valid, filled, checksum


def task_pixels(sides: Sequence[int], halos: Sequence[int], shape: Sequence[int]) -> int:
    return math.prod(min(s + 2 * h, n) for s, h, n in zip(sides, halos, shape, strict=True))
