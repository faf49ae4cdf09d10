"""One more click on an object, which adds or takes away one part."""

from collections.abc import Iterator

from ..regions import Point, Region
from .draft import Change, Draft
from .following import followed
from .parts import NOTHING, at_points, flood_fill, largest_piece, pieces_at, thick_part
from .sections import BESIDE, is_beside, mended
from .site import Site
from .solids import Cross
from .stack import Sections

_LEAST_CONTINUED = 0.1  # Of a part: what is left of it in a slice that it still reaches.
_LEAST_LEFT = 0.15  # Of a section. With less, it is gone.


def with_part(site: Site, draft: Draft, point: Point) -> Change:
    draft, (z, place) = draft.with_click(point, True), site.stack.flat(point)
    # A large piece of someone else's object is better outlined afresh.
    cross, reach = Cross(site, draft), BESIDE if draft.own is None else 2 * BESIDE
    if site.stack.is_fine and cross.gap <= reach:
        sections = cross.mended().items()
        return Change(
            draft, {at: site.claimed(draft, at, s, {draft.replaces}) for at, s in sections}, {}
        )
    before, picture = site.section(draft, z, place), site.stack.picture(z)
    if is_beside(before, place, picture.spacing):
        part = mended(picture, before, draft.clicks_in(z), site.usual.look, draft.own is None)
    else:
        part = site.outline(point)
    after = pieces_at(before | part, at_points([place]))
    yielding = site.yielding(draft, z, after)
    added = {z: site.claimed(draft, z, part, yielding)}
    for trail in site.trails(draft, z, after, yielding):
        added.update(_added_along(site, draft, part, trail))
    return Change(draft, added, {})


def _added_along(
    site: Site, draft: Draft, part: Region, trail: Iterator[tuple[int, Region]]
) -> Iterator[tuple[int, Region]]:
    """Where the object is there already, only what continues the part."""
    least = _LEAST_CONTINUED * part.size
    for z, found in trail:
        there = site.label_in(draft.label, z, found.box)
        part = _continuing(found - there, part) if (there & found).size else found
        if part.size <= least or _crosses_a_click(draft, z, part, inside=False):
            return
        yield z, part


def without_part(site: Site, draft: Draft, point: Point) -> Change:
    draft, (z, place) = draft.with_click(point, False), site.stack.flat(point)
    if site.stack.is_fine:
        removed = Cross(site, draft).mended()
        return Change(draft, {}, removed | _cut_off(draft, z, removed))
    before, picture = site.section(draft, z, place), site.stack.picture(z)
    part = mended(picture, before, draft.clicks_in(z), site.usual.look, draft.own is None)
    removed, rest = {z: part}, largest_piece((before - part).trimmed())
    is_gone = rest.size < _LEAST_LEFT * before.size
    # If the tool followed an object too far, the slices before this one may well be right.
    if not site.is_preview and not (is_gone and draft.own is not None):
        for way in (-1, 1):
            trail = followed(site.stack, z, part if is_gone else rest, way, site.usual.depth)
            removed.update(_taken_along(site, draft, part, trail, is_gone))
    return Change(draft, {}, removed | _cut_off(draft, z, removed))


def _taken_along(
    site: Site, draft: Draft, part: Region, trail: Iterator[tuple[int, Region]], is_of_part: bool
) -> Iterator[tuple[int, Region]]:
    """What continues a part that was taken away. The trail is its own, or that of the rest."""
    least = _LEAST_CONTINUED * part.size
    for z, found in trail:
        there = site.label_near(draft.label, z, part)
        if draft.own is not None and not site.is_exclusive:
            there &= draft.own.get(z, NOTHING)
        part = _continuing(there - (thick_part(there - found, 2) if is_of_part else found), part)
        if part.size <= least or _crosses_a_click(draft, z, part, inside=True):
            return
        yield z, part


def _cut_off(draft: Draft, z: int, removed: Sections) -> Sections:
    """What the tool had followed on to, by way of what is removed now."""
    inner = [draft.stack.flat(point)[0] for point, inside in draft.clicks if inside]
    if not (draft.own and inner and removed) or min(inner) <= z <= max(inner):
        return {}
    way = 1 if z > max(inner) else -1
    at = max(inner) if way > 0 else min(inner)
    kept, found = draft.own.get(at, NOTHING), Sections()
    while (section := draft.own.get(at := at + way)) is not None:
        rest = section - removed.get(at, NOTHING)
        if at not in removed and not found:  # Nothing has changed so far.
            if (at - z) * way > 0:
                break
            kept = section
            continue
        kept = pieces_at(rest, thick_part(kept, 1))
        found[at] = section - kept
    return found


def _continuing(difference: Region, part: Region) -> Region:
    """Outlines differ a little all round, and that rim is left out."""
    half_width = max(round(0.04 * max(difference.mask.shape)), 1)
    return flood_fill(thick_part(difference, half_width), part)


def _crosses_a_click(draft: Draft, z: int, part: Region, inside: bool) -> bool:
    return any(part.holds(click.point) for click in draft.clicks_in(z) if click.inside == inside)
