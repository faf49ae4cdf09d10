"""Finding the T that gives a number of adaptels, by runs on a sample of the image."""

import math
from collections.abc import Callable
from functools import partial

from .._image.features import Features
from .._image.sizes import automatic_count, default_segment_pixels
from .._settings import Settings
from .._util.workers import Workers
from .adaptels import FINEST_THRESHOLD, AdaptelGrowth, plan_adaptels
from .coarsening import Facts
from .growth import grow_in_memory
from .merging import merge_down
from .pieces import Segments
from .thresholds import switches
from .windows import Sample, sample_windows

_LOWEST_AUTOMATIC_THRESHOLD = 10.0
_LOWEST_IF_ROOTED = 14.0  # The root lifts dim objects, so bright ones need not be shredded.
_HIGHEST_WITHOUT_NOISE = 50.0  # Without noise every contrast is real: keep half the range apart.
_BUSY_THRESHOLD, _MOST_RELIEF = 80.0, 1.9  # At most about 2.5 times the usual count.
# By ndim: a run may give this many times the segments asked for, to be merged down.
_OVERSHOOT = {2: 1.8, 3: 2.4}
_BLEND = 1.25  # Up to so many times the T that adds a halving, the count is measured to match.
_BLEND_PIXELS = {2: 2**16, 3: 2**18}  # By ndim. Fewer windows would miss by a tenth and more.


def automatic_threshold(features: Features, settings: Settings, workers: Workers) -> float:
    facts, features = Facts.of(features, settings, workers), features.sound_part()
    if features.valid_pixels == 0:
        return _LOWEST_AUTOMATIC_THRESHOLD
    share = features.lattice.pixels / (features.whole or features.lattice).pixels  # Of a probe.
    count = share * automatic_count(round(features.valid_pixels / share), features.lattice.ndim)
    sample = sample_windows(features, count)
    lowest = _LOWEST_IF_ROOTED if features.is_rooted else _LOWEST_AUTOMATIC_THRESHOLD
    threshold = _estimate(features, facts, sample, count, settings, lowest, workers)
    if features.lattice.ndim == 2 and settings.energy == "path" and settings.model != "gaussian":
        # An image that needs a high T is dense with contrast, as tissue is with nuclei, and so
        # high a T would swallow them.
        threshold = max(min(threshold, _BUSY_THRESHOLD), threshold / _MOST_RELIEF)
    if features.noise == 0 and settings.energy == "path":
        threshold = min(threshold, _HIGHEST_WITHOUT_NOISE)
    return float(f"{threshold:.3g}")


def grow_adaptels(
    features: Features, threshold: float, settings: Settings, workers: Workers
) -> Segments:
    facts = Facts.of(features, settings, workers)
    return grow_in_memory(features, plan_smoothly(facts, threshold, settings, workers), workers)


def plan_smoothly(
    facts: Facts, threshold: float, settings: Settings, workers: Workers
) -> AdaptelGrowth:
    """Such that the count does not jump where a rising T adds a halving."""
    return plan_adaptels(facts, threshold, settings, _nudge(facts, threshold, settings, workers))


def _nudge(facts: Facts, threshold: float, settings: Settings, workers: Workers) -> float:
    passed = [switch for switch in switches(facts, settings) if switch <= threshold]
    if settings.coarsen is not None or not passed or threshold >= _BLEND * passed[-1]:
        return 1.0
    assert facts.measured is not None
    features, switch = facts.measured.sound_part(), passed[-1]
    if features.valid_pixels == 0:
        return 1.0
    usual = features.valid_pixels / default_segment_pixels(features.lattice.ndim)
    sample = sample_windows(features, usual, _BLEND_PIXELS[features.lattice.ndim])
    count_at = partial(_count, features, facts, sample, settings, workers)
    below = math.nextafter(switch, 0)
    wanted = count_at(below, _nudge(facts, below, settings, workers))
    exponent, near = _exponent(features, settings), (wanted / 1.03, wanted * 1.03)
    nudge = min(_solve(partial(count_at, switch), near, 1.0, exponent, 0.5, runs=2), 2)
    return float(nudge ** (1 - math.log(threshold / switch, _BLEND)))


def adaptels_by_count(
    features: Features, count: int, settings: Settings, workers: Workers
) -> Segments:
    """`count` adaptels, or the nearest number that the image and its mask allow."""
    overshoot = _OVERSHOOT[features.lattice.ndim]
    aim = min(count * math.sqrt(overshoot), features.valid_pixels)
    facts = Facts.of(features, settings, workers)
    start = _typical_threshold(features, aim, settings)
    if sample := sample_windows(features, aim):  # Without one, the runs below are the search.
        start = _estimate(features, facts, sample, aim, settings, FINEST_THRESHOLD, workers)
    best: Segments | None = None
    runs = 0

    def run(threshold: float) -> int:
        nonlocal best, runs
        share = workers.during(0.95 - 0.85 / 4**runs, 0.95 - 0.85 / 4 ** (runs + 1))
        found = grow_in_memory(features, plan_adaptels(facts, threshold, settings), share)
        runs += 1
        best = min(best or found, found, key=lambda s: (s.count < count, abs(s.count - count)))
        return found.count

    _solve(run, (count, count * overshoot), start, _exponent(features, settings), FINEST_THRESHOLD)
    assert best is not None
    return merge_down(features, best, count, workers.during(0.95, 1))


def _typical_threshold(features: Features, count: float, settings: Settings) -> float:
    """Real images take about 4 units of T per pixel of a segment's width, or 3 per pixel."""
    pixels = max(features.valid_pixels / max(count, 1), 1)
    return 4 * pixels ** (1 / features.lattice.ndim) if settings.energy == "path" else 3 * pixels


def _exponent(features: Features, settings: Settings) -> float:
    """The count falls about as T to the minus this."""
    return 0.7 * features.lattice.ndim if settings.energy == "path" else 0.8


def _solve(
    count_at: Callable[[float], float],
    wanted: tuple[float, float],
    threshold: float,
    exponent: float,
    lowest: float,
    runs: int = 7,
) -> float:
    """Secant steps in log T until the count is in the wanted range; a few at most, as it jumps."""
    aim = math.sqrt(wanted[0] * wanted[1])
    too_low, too_high = 0.0, math.inf
    previous = None
    for _ in range(runs):
        count = max(count_at(threshold), 1)
        if previous is not None and previous[0] != threshold:
            slope = math.log(previous[1] / count) / math.log(threshold / previous[0])
            exponent = min(max(slope, exponent / 2), 4)
        previous = threshold, count
        guess = threshold * min(max((count / aim) ** (1 / exponent), 1 / 16), 16)
        if wanted[0] <= count <= wanted[1] or (threshold <= lowest and count < aim):
            return max(guess, lowest)
        too_low, too_high = (threshold, too_high) if count > aim else (too_low, threshold)
        threshold = max(
            guess if too_low < guess < too_high else (too_low * too_high) ** 0.5, lowest
        )
    return threshold


def _estimate(
    features: Features,
    facts: Facts,
    sample: Sample | None,
    count: float,
    settings: Settings,
    lowest: float,
    workers: Workers,
) -> float:
    """The T for about `count` adaptels, from runs on the sample, or else on the whole."""
    count_at = partial(_count, features, facts, sample, settings, workers)
    start = max(_typical_threshold(features, count, settings), lowest)
    return _solve(
        count_at, (count / 1.25, count * 1.25), start, _exponent(features, settings), lowest
    )


def _count(
    features: Features,
    facts: Facts,
    sample: Sample | None,
    settings: Settings,
    workers: Workers,
    threshold: float,
    nudge: float = 1.0,
) -> float:
    part = features if sample is None else sample.windows
    growth = plan_adaptels(facts._replace(layout=part.layout), threshold, settings, nudge)
    # The number of runs is not known, so they report no progress. They can still be cancelled.
    segments = grow_in_memory(part, growth, workers.during(0, 0))
    return max(segments.count if sample is None else sample.whole_count(segments), 1)
