"""A whole object from its outline in one slice."""

from dataclasses import replace

from ..._grid.boxes import widened
from ..regions import Point, Region
from .draft import Change, Draft
from .look import Look
from .parts import NOTHING, at_points, flood_fill, grown, radius_of
from .prompt import Click
from .sections import clicked
from .site import Site
from .stack import Sections

_STRETCH = (1.1, 2.0)  # Less is noise, and an object that needs more is of another kind.
_WHEEL_STEP = 1.25  # The least factor in area.
_WHEEL_TRIES = (1.6, 2.8)  # Factors in radius at which another outline is looked for.


def started(site: Site, point: Point, section: Region, replaces: int) -> Change:
    draft = Draft(0, site.stack, (Click(point, True),), {}, replaces)
    return redrawn(site, draft, section)._replace(is_new=True)


def redrawn(site: Site, draft: Draft, section: Region) -> Change:
    """In place of all that the tool has painted of it."""
    z, place = site.stack.flat(draft.clicks[0].point)
    yielding = site.yielding(draft, z, section)
    added = {z: flood_fill(site.claimed(draft, z, section, yielding), at_points([place]))}
    for trail in site.trails(draft, z, added[z], yielding):
        added.update(trail)
    for at, section in _stretched(site, added).items():
        added[at] = added.get(at, NOTHING) | site.claimed(draft, at, section, set())
    return Change(draft, added, draft.own or {})


def _stretched(site: Site, sections: Sections) -> Sections:
    """To the height of the examples, where people draw objects taller than the image shows."""
    stack, first, last = site.stack, min(sections), max(sections)
    if not site.usual.tallness or first == last or first == 0 or last == len(stack) - 1:
        return {}
    radius = radius_of(max(sections.values(), key=lambda each: each.size), stack.spacing[1:])
    factor = site.usual.tallness * radius / (len(sections) * stack.gap)
    if not _STRETCH[0] < factor < _STRETCH[1]:
        return {}
    middle, start = (first + last) / 2, next(iter(sections))
    sources = {z: round(middle + (z - middle) / factor) for z in range(len(stack)) if z != start}
    return {z: sections[source] for z, source in sources.items() if source in sections}


def resized(site: Site, draft: Draft, larger: bool) -> Change:
    """The next outline that the image offers; failing that, the same one moved a little."""
    draft = replace(draft, clicks=draft.clicks[:1])
    z, place = site.stack.flat(draft.clicks[0].point)
    picture, before = site.stack.picture(z), site.section(draft, z, place)
    radius, sign = max(radius_of(before, picture.spacing), 1), 1 if larger else -1
    for factor in _WHEEL_TRIES:
        found = clicked(picture, place, Look.sized(radius * factor**sign))
        found = found | before if larger else found & before
        if found.size and _WHEEL_STEP < (found.size / max(before.size, 1)) ** sign < 4 * factor**2:
            return redrawn(site, draft, found.trimmed())
    steps = max(round(0.15 * radius), 1)
    box = widened(before.box, (steps, steps), site.stack.shape)
    valid = picture.valid(box)
    moved = valid & grown(before, steps) if larger else before - grown(valid - before, steps)
    return redrawn(site, draft, (moved | at_points([place])).trimmed())
