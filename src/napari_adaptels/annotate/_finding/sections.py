"""The outline of an object in one slice: from a click, a drag, or one more click."""

from collections.abc import Sequence

import numpy as np

from ..._grid.boxes import box_between, overlap
from ..regions import Point, Region
from .look import Look
from .network import Verdict, judge
from .parts import (
    NOTHING,
    all_of,
    at_points,
    crumbs,
    depths,
    distance,
    flood_fill,
    radius_of,
    rim_of,
    thick_part,
)
from .patch import FRAMING, Patch, Picture
from .prompt import Click, Prompt

BESIDE = (
    0.65  # In radii: a click this close to an object mends it. A neighbour's middle is further.
)
_SIDES = 22 * 2.2 ** np.arange(6)  # Of the patches that are tried on an unknown object.
_LIKE_THE_USUAL = np.array([0.5, 1, 2])
_DRAGGED = 2.3 * FRAMING * np.array([1, 1.6])  # Times the drag. A long object is dragged across.
_DOUBTFUL, _MUCH_BETTER = 0.6, 0.2  # In expected IoU.
_MOST_REFRAMINGS = 3
_FEWEST_SNAPPED = 20  # Pixels.
_LONG = 100  # Pixels. Of a longer object, only the stretch at a click is mended.
# Where inside and outside differ by so many deviations, each pixel's own colour starts to count,
_CLEAR, _SHARP = 8.0, 16.0
_COLOUR_ODDS = 6.0  # and at last by this much.


def clicked(picture: Picture, point: Point, look: Look | None) -> Region:
    prompt, anywhere = Prompt((Click(point, True),), look), _SIDES * picture.spacing.min()
    anywhere = anywhere[: max(np.count_nonzero(anywhere < 2.5 * picture.extent), 1)]
    verdict = _surest(
        picture, prompt, FRAMING * look.length * _LIKE_THE_USUAL if look else anywhere
    )
    if look and verdict.quality < _DOUBTFUL:  # It may be of another kind than the examples.
        other = _surest(picture, Prompt(prompt.clicks), anywhere)
        if other.quality > verdict.quality + _MUCH_BETTER:
            prompt, verdict = Prompt(prompt.clicks), other
    return _reframed(verdict, prompt)


def expected(picture: Picture, point: Point, look: Look) -> Region:
    """As `clicked`, but quicker, for an object whose size is known."""
    prompt = Prompt((Click(point, True),), look)
    return _reframed(_surest(picture, prompt, np.array([1.15 * FRAMING * look.length])), prompt)


def dragged(picture: Picture, point: Point, edge: Point, look: Look | None) -> Region:
    reach = np.linalg.norm(np.subtract(edge, point) * picture.spacing)
    is_alike = look is not None and 0.3 < reach / look.radius < 3
    prompt = Prompt((Click(point, True),), look if is_alike else None, edge=edge)
    return _reframed(_surest(picture, prompt, reach * _DRAGGED), prompt)


def _surest(picture: Picture, prompt: Prompt, sides: np.ndarray) -> Verdict:
    patches = [Patch.at(picture, prompt.clicks[0].point, side) for side in sides]
    return max(judge(patches, prompt._replace(is_framed=False)), key=lambda each: each.quality)


def _reframed(verdict: Verdict, prompt: Prompt) -> Region:
    """Again in a patch that fits what was found, for as long as that grows."""
    section = section_of(verdict, prompt.clicks)
    for turn in range(_MOST_REFRAMINGS):
        patch = Patch.around(verdict.patch.picture, section.box)
        if not section.size or (turn and patch.side < 1.25 * verdict.patch.side):
            break
        (verdict,) = judge([patch], prompt)
        section = section_of(verdict, prompt.clicks)
    return section


def is_beside(section: Region, point: Point, spacing: np.ndarray) -> bool:
    return distance(section, point, spacing) <= max(
        BESIDE * radius_of(section, spacing), spacing.max()
    )


def mended(
    picture: Picture, before: Region, clicks: tuple[Click, ...], look: Look | None, is_local: bool
) -> Region:
    """What the last click adds or takes away. If `is_local`, that is one part, which holds it."""
    (point, inside), seed = clicks[-1], at_points([clicks[-1].point])
    patch = Patch.around(picture, (_stretch_at(point, before, picture) | seed).box)
    seen = tuple(click for click in clicks if all_of(patch.box).holds(click.point))
    (verdict,) = judge([patch], Prompt(seen, look, before))
    inner = at_points(click.point for click in clicks if click.inside)
    if verdict.presence < 0.5 and not inner.size:
        return before.within(patch.box)
    after = section_of(verdict, seen, before)
    change = (after - before if inside else before.within(patch.box) - after).trimmed()
    if is_local:  # The network redraws the whole outline a little, which is no part of the mistake.
        depth = depths(change)[seed.within(change.box).mask].max(initial=0)
        half_width = int(min(depth / 2, 0.025 * max(patch.shape) + 0.5))
        change = flood_fill(thick_part(change, half_width) | seed, seed)
    if not inside:
        cut_off = crumbs(before - change, change)
        change |= cut_off - flood_fill(cut_off, inner)
    return change


def snapped(picture: Picture, section: Region) -> Region:
    """A rough outline, moved to the edge beside it. Without such an edge, it stays."""
    if section.size < _FEWEST_SNAPPED:
        return section
    (verdict,) = judge([Patch.around(picture, section.box)], Prompt(before=section))
    found = section_of(verdict, (), section)
    return found if 2 * (found & section).size > (found | section).size else section


def _stretch_at(point: Point, section: Region, picture: Picture) -> Region:
    if not (step := max(section.mask.shape) // _LONG):
        return section
    width = 2 * step * depths(Region(section.box, section.mask[::step, ::step])).max()
    reach = 3 * max(width, distance(section, point, np.ones(2)), 2)
    box = box_between(np.subtract(point, reach), np.add(point, reach + 1), picture.values.shape[:2])
    return section.within(overlap(box, section.box)).trimmed()


def section_of(verdict: Verdict, clicks: Sequence[Click], before: Region = NOTHING) -> Region:
    """Its pixels. Clicks are obeyed, and every piece holds a click or a part of `before`."""
    patch, cells = verdict.patch, verdict.odds
    for point, inside in clicks:
        bell, sign = patch.spot(point, 3), 1 if inside else -1
        cells = cells + sign * bell * max(1.5 - sign * cells.flat[bell.argmax()], 0)
    pixels = patch.picture.values[patch.box]
    inner, outer = (
        at_points(p for p, inside in clicks if inside == side) for side in (True, False)
    )
    beyond = Region(patch.box, patch.to_pixels(cells) + _colour_odds(verdict, pixels) <= 0)
    # Holes are noise, unless they were asked for.
    beyond = flood_fill(beyond, rim_of(patch.box) | outer)
    valid = patch.picture.valid(patch.box)
    return flood_fill(valid - ((beyond - inner) | outer), before | inner)


def _colour_odds(verdict: Verdict, pixels: np.ndarray) -> np.ndarray | float:
    """A sharp edge has more detail than the cells of a patch."""
    colours, odds = verdict.patch.colours, verdict.odds
    sides = [colours[:, where] for where in (odds > 3, odds < -3)]
    if min(side.shape[1] for side in sides) < 20:
        return 0.0
    inside, outside = (side.mean(axis=1) for side in sides)
    direction = inside - outside
    spread = max(float((direction @ side).std()) for side in sides)
    weight = np.interp(direction @ direction / (spread + 1e-6), [_CLEAR, _SHARP], [0, _COLOUR_ODDS])
    if weight == 0:
        return 0.0
    along = (pixels - (inside + outside) / 2) @ direction / (direction @ direction)
    return np.asarray(weight * (8 * along).clip(-1, 1))
