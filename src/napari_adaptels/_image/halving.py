"""Features at half their size, and what halving loses."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._grid.lattice import row_span
from .._kernels.halve import halve
from .._kernels.pixels import BLANK, UNIT, colours
from .._util.workers import Workers
from .features import Features
from .layout import Layout

Factors = tuple[int, ...]  # The pixels of a cell along z, y and x: each 1 or 2.


class Halving(NamedTuple):
    """How far it leaves pixels from the means of their cells, in units of T."""

    factors: Factors
    mean_loss: float
    busy_loss: float  # Each pixel weighted by its own loss, so that flat ground does not dilute it.
    hue_share: float  # Of the squared loss: what is not in the first channel.
    overhang: float  # The masked pixels in cells that are kept, over the unmasked ones.


def halves(
    features: Features, factors: Sequence[Factors], workers: Workers
) -> Iterator[tuple[Features, Halving]]:
    """Ever coarser. They are kept with the features, as a slider asks for them again."""
    for each in factors:
        if each not in features.halves:
            features.halves[each] = _halved(features, each, workers)
        features, halving = features.halves[each]
        yield features, halving


def _halved(features: Features, factors: Factors, workers: Workers) -> tuple[Features, Halving]:
    fine, sound = features.lattice, features.values
    if features.fill is not None:  # It gets labels of its own, and would only taint the cells.
        sound = sound.copy()
        fine.view(sound)[features.fill] = BLANK
    coarse, pixels = fine.halved(factors), colours(sound)
    values = np.zeros((coarse.cells, features.values.shape[1]), np.int16)
    flat = values.reshape(-1)
    sums = workers.map(
        lambda box: halve(pixels, fine.extent, factors, coarse.extent, row_span(box), flat),
        coarse.boxes[1],
    )
    count, distances, squares, in_first = map(sum, zip(*sums, strict=True))
    is_whole = features.valid is None and features.fill is None
    valid = None if is_whole else coarse.view(values)[..., 0] != BLANK
    layout = Layout(coarse.shape, coarse)
    mean, busy = distances / max(count, 1) / UNIT, squares / max(distances, 1) / UNIT
    hue_share, overhang = max(1 - in_first / max(squares, 1), 0), 0.0
    if valid is not None:
        kept = np.count_nonzero(valid) / coarse.pixels
        overhang = kept * fine.pixels / max(features.sound_pixels, 1) - 1
    return (
        Features(layout, values, valid, features.rgb, features.noise, features.sigma),
        Halving(factors, mean, busy, hue_share, overhang),
    )
