"""The object tool: which object a gesture is meant for, and which one is open."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._util.lazy import Array
from ._finding.amending import with_part, without_part
from ._finding.carrying import carried
from ._finding.draft import Change, Draft
from ._finding.examples import Examples, Usual
from ._finding.joining import continues_across, is_part_of, runs_into
from ._finding.look import Look
from ._finding.parts import NOTHING, deepest
from ._finding.prompt import Click
from ._finding.site import Site
from ._finding.stack import Stack
from ._finding.starting import redrawn, resized, started
from ._objects import ObjectFinder
from .regions import Edit, Plane, Point, Region, in_plane

_REMEMBERED_STEPS = 30


class Aim(NamedTuple):
    """How the annotator is set, when a gesture is made."""

    annotation: Array
    finder: ObjectFinder
    label: int
    is_exclusive: bool
    protect: bool
    plane: Plane
    across: int | None
    sizes: list[int]
    is_preview: bool = False

    def stack_at(self, point: Point) -> Stack:
        finder = self.finder
        return Stack.through(point, finder.values, finder.leaves.spacing, self.plane, self.across)


class ObjectTool:
    """Each gesture gives the change that it would make, or None. :meth:`make` makes it."""

    def __init__(self) -> None:
        self._steps: list[Draft] = []
        self._examples = Examples()

    def open_object(self, annotation: Array, label: int) -> Draft | None:
        """Less the steps that were undone or painted over since."""
        while self._steps and not self._steps[-1].stands_in(annotation):
            self._steps.pop()
        return self._steps[-1] if self._steps and self._steps[-1].label == label else None

    def close(self, annotation: Array) -> int:
        """Returns how many pixels the tool had painted of the object."""
        draft = self._steps[-1] if self._steps and self._steps[-1].stands_in(annotation) else None
        self._steps = []
        return sum(section.size for section in ((draft and draft.own) or {}).values())

    def make(self, change: Change, annotation: Array, label: int) -> Edit:
        draft, edit = change.made(annotation, label)
        self._steps = [*self._steps[-_REMEMBERED_STEPS:], draft]
        return edit

    def clicked(self, aim: Aim, point: Point) -> Change:
        here, draft = int(aim.annotation[point]), self._open_at(aim, point)
        if draft is not None and _holds(aim, draft, point):
            return Change(draft.with_click(point, True), {}, {})
        if here and (aim.is_exclusive or here == aim.label):
            return Change(_opened(aim, point, True), {}, {}, is_new=True)
        site = self._site(aim, point)
        outline = site.outline(point)
        if draft is None or here not in (0, draft.replaces):
            return self._started(aim, site, point, outline)
        at_draft = self._site(aim, point, but=draft.label)
        if is_part_of(at_draft, draft, point, outline):
            return with_part(at_draft, draft, point)
        change = self._started(aim, site, point, outline)
        if aim.is_exclusive and runs_into(at_draft, draft, change):
            return Change(draft.with_click(point, True), change.added, {})
        return change

    def added(self, aim: Aim, point: Point) -> Change:
        """To the selected label, however far away that is."""
        draft = self._open_at(aim, point) or Draft(aim.label, aim.stack_at(point), (), None)
        return with_part(self._site(aim, point, but=aim.label), draft, point)

    def dragged(self, aim: Aim, point: Point, edge: Point) -> Change:
        draft, site = self._open_at(aim, point), self._site(aim, point, int(aim.annotation[point]))
        outline = site.outline(point, edge)
        if draft is not None and draft.own is not None and _holds(aim, draft, point):
            return redrawn(site, replace(draft, clicks=(Click(point, True),)), outline)
        return self._started(aim, site, point, outline)

    def excluded(self, aim: Aim, point: Point) -> Change | None:
        here, draft = int(aim.annotation[point]), self._open_at(aim, point)
        if here == 0 or (aim.protect and here != aim.label):
            return None
        site = self._site(aim, point, but=here)
        if draft is None or not _holds(aim, draft, point):
            return without_part(site, _opened(aim, point, False), point)._replace(is_new=True)
        after = draft.with_click(point, False)
        if draft.own is not None and not any(click.inside for click in after.clicks):
            return Change(after, {}, draft.own)
        return without_part(site, draft, point)

    def resized(self, aim: Aim, draft: Draft, larger: bool) -> Change | None:
        if draft.own is None or not draft.clicks[0].inside:
            return None
        site = self._site(aim, draft.clicks[0].point, but=draft.label)
        return resized(replace(site, stack=draft.stack), draft, larger)

    def carried(self, aim: Aim, draft: Draft, axis: int, frame: int) -> Change:
        """The open object in another frame, under the same label."""
        last, point = draft.stack, draft.clicks[0].point
        site, (z, place) = replace(self._site(aim, point), stack=last), last.flat(point)
        if not (section := site.section(draft, z, place)).size:
            raise ValueError(
                "The open object has left the slice of its first click. Click it again."
            )
        site = replace(site, stack=last.moved_to((*point[:axis], frame, *point[axis + 1 :])))
        found = carried(last.picture(z), site.stack.picture(z), section, site.usual)
        free = site.claimed(draft, z, found, set())
        if 2 * free.size <= found.size:
            raise ValueError("In that frame, the object is not found or has another label.")
        there = site.section(replace(draft, own=None), z, place)
        if aim.is_exclusive and there.size and not (there & free).size:
            raise ValueError(f"In that frame, another object has the label {draft.label}.")
        start = Draft(
            draft.label, site.stack, (Click(site.stack.pixel(z, deepest(free)), True),), {}
        )
        return redrawn(site, start, found)._replace(is_new=True)

    def outline(self, aim: Aim, change: Change, point: Point, plane: Plane, erase: bool) -> Region:
        """In a plane: the object after a change, or with `erase` what it loses."""
        draft, stack = change.draft, change.draft.stack
        site, (z, place) = (
            Site(aim.annotation, stack, Usual(), aim.is_exclusive, False, True),
            stack.flat(point),
        )
        outline = Region.empty(point)
        for at in [z] if aim.is_preview else range(len(stack)):
            section = removed = change.removed.get(at, NOTHING)
            if not erase:
                before = site.section(draft, at, place) if draft.label else NOTHING
                section = (before - removed) | change.added.get(at, NOTHING)
            if section.size:
                placed = stack.placed(at, section)
                outline |= placed.within(in_plane(placed.box, plane))
        return outline

    def _started(self, aim: Aim, site: Site, point: Point, outline: Region) -> Change:
        """Drawn slice by slice, an object keeps its label."""
        change = started(site, point, outline, 0 if aim.protect else int(aim.annotation[point]))
        last = self.open_object(aim.annotation, aim.label)
        if last and last.stack.within != site.stack.within and continues_across(site, last, change):
            return change._replace(draft=replace(change.draft, label=aim.label))
        return change

    def _open_at(self, aim: Aim, point: Point) -> Draft | None:
        """The open object, if it lies in the frame of a pixel."""
        draft, stack = self.open_object(aim.annotation, aim.label), aim.stack_at(point)
        if draft is None or draft.stack.within != stack.within:
            return None
        is_turned = draft.stack.order != stack.order
        return replace(draft, stack=stack, own=None if is_turned else draft.own)

    def _site(self, aim: Aim, point: Point, but: int = 0) -> Site:
        """With what the labels around it teach, `but` one."""
        stack, usual = aim.stack_at(point), Usual()
        if aim.is_exclusive:
            usual = self._examples.near(point, aim.annotation, stack, but)
        if usual.look is None and aim.sizes:
            volume = np.median(aim.sizes) * stack.spacing.prod() / math.pi
            radius = (0.75 * volume) ** (1 / 3) if len(stack) > 1 else math.sqrt(volume)
            usual = Usual(Look.sized(max(radius, 1)))
        may_win = aim.is_exclusive and not aim.protect
        return Site(aim.annotation, stack, usual, aim.is_exclusive, may_win, aim.is_preview)


def _holds(aim: Aim, draft: Draft, point: Point) -> bool:
    if aim.annotation[point] != draft.label:
        return False
    z, place = draft.stack.flat(point)
    return aim.is_exclusive or draft.own is None or draft.own.get(z, NOTHING).holds(place)


def _opened(aim: Aim, point: Point, inside: bool) -> Draft:
    return Draft(int(aim.annotation[point]), aim.stack_at(point), (Click(point, inside),), None)
