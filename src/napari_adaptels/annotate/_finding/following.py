"""An object from one slice to the next, until it ends."""

import math
from collections.abc import Iterator

from ..._grid.boxes import enclosing, widened
from .._interpolating import blend
from ..regions import Region
from .look import Look
from .network import Verdict, judge
from .parts import deepest, length_of, radius_of
from .patch import Patch, Picture
from .prompt import Prompt, Trail
from .sections import expected, section_of
from .stack import Stack

# In radii of the section: the first step between slices that are looked at, and the longest.
_PACE, _FASTEST = 0.25, 0.7
_STEADY = 0.75  # After a step with this IoU, the next is longer.
_MEMORY = 2.5  # Radii after which a tube's size is taken anew.
# How sure the network must be that an object goes on: within what the side views show, within a
# radius beyond that, and where they say nothing.
_SURE_WITHIN, _SURE_BEYOND, _SURE = 0.3, 0.98, 0.5


def span_from_the_side(stack: Stack, z: int, section: Region, usual_depth: float) -> range | None:
    """The slices that an object seems to reach in two views across them, unless they are thick.

    Where two lie on top of each other, each slice alone looks like the last.
    """
    if stack.gap > radius_of(section, stack.spacing[1:]) / 2:
        return None
    look, place = Look.usual([Look.of(stack.picture(z), section)]), deepest(section)
    depth = usual_depth or look.length
    look = look._replace(length=max(depth, look.length), radius=math.sqrt(look.radius * depth / 2))
    first, second = (
        expected(stack.view(1 + axis, place[axis]), (z, place[1 - axis]), look).box[0]
        for axis in (0, 1)
    )
    return range((first.start + second.start) // 2, (first.stop + second.stop + 1) // 2)


def followed(
    stack: Stack, z: int, section: Region, way: int, usual_depth: float, span: range | None = None
) -> Iterator[tuple[int, Region]]:
    """The sections in the slices beyond one, where `way` is 1 or -1."""
    start = looked_at = z
    look, pace, longest = Look.of(stack.picture(z), section), _PACE, len(stack)
    while left := len(stack) - 1 - z if way > 0 else z:
        last = stack.picture(z)
        radius = max(radius_of(section, last.spacing), look.radius / 2)
        step = max(min(round(pace * radius / stack.gap), left, longest), 1)
        to = z + way * step
        trail = Trail(last, step * stack.gap, abs(to - start) * stack.gap, usual_depth)
        verdict = _next(stack.picture(to), section, look, trail)
        found = section_of(verdict, (), section)
        if verdict.presence < _needed(to, span, look.radius / stack.gap) or not found.size:
            if step == 1:
                return
            longest = step // 2
            continue
        yield from zip(range(z + way, to, way), _between(section, found, step, last), strict=True)
        yield to, found
        is_steady = (found & section).size > _STEADY * (found | section).size
        pace, longest = (min(1.5 * pace, _FASTEST), 2 * longest) if is_steady else (_PACE, longest)
        z, section = to, found
        if abs(z - looked_at) * stack.gap > _MEMORY * look.radius:
            # Where the edge lies stays as it was first drawn, or the outline would creep.
            radius, length = radius_of(section, last.spacing), length_of(section, last.spacing)
            look, looked_at = look._replace(radius=radius, length=length), z


def _needed(z: int, span: range | None, radius: float) -> float:
    if span is None or max(span.start - z, z + 1 - span.stop) > radius:
        return _SURE
    return _SURE_WITHIN if z in span else _SURE_BEYOND


def _next(picture: Picture, section: Region, look: Look, trail: Trail) -> Verdict:
    fitted = Patch.around(picture, section.box)
    patch = Patch.at(picture, fitted.centre, max(1.1 * fitted.side, 1.2 * look.length))
    return judge([patch], Prompt((), look, section, trail=trail))[0]


def _between(first: Region, last: Region, step: int, picture: Picture) -> list[Region]:
    if step == 1:
        return []
    box = widened(enclosing([first.box, last.box]), (1, 1), picture.values.shape[:2])
    distances = blend(first.within(box).mask, last.within(box).mask, step + 1, picture.spacing)
    return [Region(box, each > 0).trimmed() for each in distances[1:-1]]
