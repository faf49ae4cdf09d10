"""How often an image is halved for adaptels of a T, and which T has the same effect on its cells.

docs/algorithms.md gives the reasons for the rules.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from .._image.halving import Halving
from .._settings import Settings
from .coarsening import EVERY_AXIS, Coarsening, Facts

_OVER_MEAN_LOSS = 9.0  # With T so many times the mean loss, a segment holds about nine cells.
_OVER_BUSY_LOSS = 2.5  # Below this, edges are so sharp that mixed cells would be segments.
_OVER_STRUCTURE = 50.0  # The same, for a second halving that loses more than texture.
_MOST_OVERHANG = 0.25  # More means a mask so fine that cells would bridge its gaps.
_SPOT_LIMIT = 20.0  # Steep edges leave pixels up to this far from the means on either side.


class Cues(NamedTuple):
    """What tells how the count of segments differs on cells. The first four are logarithms."""

    width: float  # T over the first halving's mean loss: about a segment's width.
    unevenness: float  # Its busy loss over that mean loss.
    blur: float  # The last halving's mean loss over the first's,
    busy_blur: float  # and its busy loss over the first's.
    rgb: float
    rgb_width: float  # The width again, if sRGB.
    photograph: float
    photograph_width: float
    hue: float  # The logarithm of how much the channels' weights raise distances.
    volume: float
    sharpened: float
    one: float


# T for cells is T / their width × exp(these · the cues), after one halving and after more.
# `benchmarks/coarsening.py fit` fits them to runs at full size, and prints them in this form.
GAINS = (
    Cues(
        width=0.125,
        unevenness=-0.107,
        blur=0.28,
        busy_blur=0.126,
        rgb=0.771,
        rgb_width=-0.234,
        photograph=-0.05,
        photograph_width=0.104,
        hue=0.395,
        volume=-0.192,
        sharpened=0.706,
        one=-0.523,
    ),
    Cues(
        width=0.21,
        unevenness=-0.051,
        blur=0.778,
        busy_blur=0.143,
        rgb=0.565,
        rgb_width=-0.174,
        photograph=0.59,
        photograph_width=0.004,
        hue=0.556,
        volume=-0.287,
        sharpened=0.0,
        one=-1.359,
    ),
)


def switches(facts: Facts, settings: Settings) -> list[float]:
    """The T from which the default halves once, and that from which it halves twice."""
    if settings.energy != "path" or settings.model == "gaussian" or not facts.halvings:
        return []  # The gains are not fitted to the other energy and model.

    def outweighing(halving: Halving, times: float) -> float:
        if halving.overhang > _MOST_OVERHANG:
            return math.inf
        return max(times * halving.mean_loss, _OVER_BUSY_LOSS * halving.busy_loss)

    first, second = facts.halvings[0], facts.halvings[:2][-1]
    once = outweighing(first, _OVER_MEAN_LOSS)
    if second is first or second.factors == EVERY_AXIS:
        return [once]
    twice = outweighing(second, _OVER_MEAN_LOSS if facts.is_textured else _OVER_STRUCTURE)
    return [once, max(once, twice)]


def coarsening_for(facts: Facts, threshold: float, settings: Settings) -> Coarsening:
    levels = settings.coarsen
    if levels is None:
        levels = sum(threshold >= switch for switch in switches(facts, settings))
    coarsening = Coarsening.of(facts, levels)
    if not coarsening.factors:
        return coarsening
    difference = math.sqrt(2 * threshold) if settings.model == "gaussian" else threshold
    return replace(
        coarsening,
        smoothness=min(coarsening.smoothness, difference / (6 if facts.is_photograph else 8)),
        spot_limit=max(difference, _SPOT_LIMIT * min(facts.halvings[0].mean_loss, 1)),
    )


def cues_of(facts: Facts, coarsening: Coarsening, threshold: float) -> Cues:
    """Each is held to the range that the fit has seen."""

    def ratio(a: float, b: float, low: float, high: float) -> float:
        return math.log(min(max(a / max(b, 1e-9), low), high))

    first, last = facts.halvings[0], facts.halvings[:2][-1]
    width = ratio(threshold, first.mean_loss, 6, 200)
    return Cues(
        width,
        ratio(first.busy_loss, first.mean_loss, 1.3, 10),
        ratio(last.mean_loss, first.mean_loss, 0.6, 2),
        ratio(last.busy_loss, first.busy_loss, 0.6, 2.5),
        facts.rgb,
        facts.rgb * width,
        facts.is_photograph,
        facts.is_photograph * width,
        math.log1p(last.hue_share * (max(coarsening.weights, default=1) ** 2 - 1)) / 2,
        coarsening.fine.ndim == 3,
        coarsening.sharpens,
        1,
    )


def threshold_on_cells(
    facts: Facts, coarsening: Coarsening, threshold: float, settings: Settings
) -> float:
    if settings.energy == "region" or not coarsening.factors:
        return threshold / math.prod(coarsening.cell)
    gains, cues = GAINS[len(coarsening.factors) > 1], cues_of(facts, coarsening, threshold)
    gain = math.exp(sum(each * cue for each, cue in zip(gains, cues, strict=True)))
    return threshold / coarsening.scale * gain
