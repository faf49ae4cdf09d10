"""Whether a click on bare pixels adds to the open object, or starts the next."""

from dataclasses import replace

from ..regions import Point, Region
from .draft import Change, Draft
from .parts import NOTHING, distance, radius_of
from .sections import BESIDE, is_beside
from .site import Site
from .solids import Cross

_SHARED = 0.4  # Of the outline at the click. With more in the open object, they are one.
_FRAGMENT = 0.55  # Of the usual radius. The open object is then a part, and reaches further.
_NECK = 0.5  # Two that meet end to end are one, unless less of their sections touch.
_COMPLETE = 0.7  # Of the usual depth.


def is_part_of(site: Site, draft: Draft, point: Point, outline: Region) -> bool:
    if site.stack.is_fine and Cross(site, draft.with_click(point, True)).gap <= BESIDE:
        return True
    z, place = site.stack.flat(point)
    section, spacing, look = (
        site.section(draft, z, place),
        site.stack.picture(z).spacing,
        site.usual.look,
    )
    if is_beside(section, place, spacing) or (outline & section).size > _SHARED * outline.size:
        return True
    if look is None or len(site.stack) > 1 or radius_of(section, spacing) > _FRAGMENT * look.radius:
        return False
    return distance(section, place, spacing) < look.radius


def runs_into(site: Site, draft: Draft, change: Change) -> bool:
    """Whether a new object, once followed, turns out to continue the open one."""
    sections, depth = change.added, site.usual.depth
    if len(site.stack) == 1:
        return False
    if depth and min(len(sections), len(draft.own or ())) * site.stack.gap > _COMPLETE * depth:
        return False
    widest = max(section.size for section in sections.values())
    if draft.own:
        widest = min(widest, max(section.size for section in draft.own.values()))
    # Between thick slices an object moves, and one in which it is faint may be left out.
    neck, gaps = (_NECK, (1,)) if site.stack.is_fine else (_NECK / 2, (1, 2))
    return any(
        (site.label_in(draft.label, to, section.box) & section).size > neck * widest
        for z, section in sections.items()
        for gap in gaps
        for to in (z - gap, z + gap)
        if 0 <= to < len(site.stack)
    )


def continues_across(site: Site, draft: Draft, change: Change) -> bool:
    """Whether it lies where the open object does in another slice or frame, which it lacks here."""
    z, place = site.stack.flat(change.draft.clicks[0].point)
    section = change.added.get(z, NOTHING)
    if (
        draft.stack.order != site.stack.order
        or site.section(replace(draft, own=None), z, place).size
    ):
        return False
    there = replace(site, stack=draft.stack).section(
        draft, draft.stack.flat(draft.clicks[-1].point)[0], place
    )
    return bool((there & section).size) or is_beside(there, place, site.stack.picture(z).spacing)
