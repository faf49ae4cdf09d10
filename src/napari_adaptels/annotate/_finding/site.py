"""The annotation where a gesture is made: what an object has there, and what it may take."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._grid.boxes import Box, box_between, enclosing, widened
from ..._util.lazy import Array
from ..regions import Point, Region
from .draft import Draft
from .examples import Usual
from .following import followed, span_from_the_side
from .network import judge
from .parts import NOTHING, crumbs, deepest, grown, nearest_piece, pieces_at, thick_part
from .patch import Patch
from .prompt import Click, Prompt
from .sections import clicked, dragged, section_of
from .stack import Stack

SEEN = 400  # Pixels to each side of a click, in which a label is read.
_LEAST_WON = 0.08  # Of the new section. A smaller overlap is a matter of taste.
_LEAST_KEPT = 0.35  # Of the neighbour's section.
_RUN_INTO = 0.6  # An object ends where this share of its section belongs to others.


@dataclass(frozen=True)
class Site:
    annotation: Array
    stack: Stack
    usual: Usual
    is_exclusive: bool  # Whether a label is one object.
    may_win: bool  # Whether an object takes back what another leaked over.
    is_preview: bool  # Nothing is followed beyond the slice of the gesture.

    def outline(self, point: Point, edge: Point | None = None) -> Region:
        """The section at a click or a drag, as if nothing were painted."""
        (z, place), look = self.stack.flat(point), self.usual.look
        if edge is None:
            return clicked(self.stack.picture(z), place, look)
        return dragged(self.stack.picture(z), place, self.stack.flat(edge)[1], look)

    def label_in(self, label: int, z: int, box: Box) -> Region:
        return Region(box, self.stack.read(self.annotation, z, box) == label)

    def label_near(self, label: int, z: int, section: Region) -> Region:
        """The pieces of a label that a section touches."""
        box = widened(section.box, [2 * max(section.mask.shape) + 30] * 2, self.stack.shape)
        return pieces_at(self.label_in(label, z, box).trimmed(), grown(section))

    def section(self, draft: Draft, z: int, place: Point) -> Region:
        """The open object's nearest piece, as the annotation has it now."""
        own = (draft.own or {}).get(z, NOTHING)
        box = box_between(np.subtract(place, SEEN), np.add(place, SEEN), self.stack.shape)
        seen = self.label_in(draft.label, z, enclosing([box, own.box]) if own.size else box)
        if draft.own is not None and not self.is_exclusive:
            seen = own & seen
        return nearest_piece(seen.trimmed(), place)

    def yielding(self, draft: Draft, z: int, section: Region) -> set[int]:
        """The labels that give way. The gesture's slice decides, so its outline shows it."""
        under = self.stack.read(self.annotation, z, section.box)[section.mask]
        labels, counts = np.unique(under, return_counts=True)
        rivals = set(labels[counts > _LEAST_WON * section.size].tolist()) if self.may_win else set()
        rivals -= {0, draft.label, draft.replaces}
        return {label for label in rivals if self._has_leaked(label, z, section)} | {draft.replaces}

    def _has_leaked(self, label: int, z: int, section: Region) -> bool:
        """Whether it would leave its part of a section, were it outlined afresh beside that."""
        neighbour = self.label_near(label, z, section)
        disputed, rest = thick_part(neighbour & section, 1), (neighbour - section).trimmed()
        if rest.size < _LEAST_KEPT * neighbour.size or not disputed.size:
            return False
        clicks, patch = (Click(deepest(rest), True),), Patch.around(self.stack.picture(z), rest.box)
        (verdict,) = judge([patch], Prompt(clicks, self.usual.look))
        return 3 * (section_of(verdict, clicks) & disputed).size < disputed.size

    def claimed(self, draft: Draft, z: int, section: Region, yielding: set[int]) -> Region:
        """What of a section is bare, the object's own, or won from a label that yields."""
        under = self.stack.read(self.annotation, z, section.box)
        section = section & self.stack.picture(z).valid(section.box)
        found = Region(section.box, section.mask & ((under == 0) | (under == draft.label)))
        for label in yielding - {0}:
            if (won := Region(section.box, section.mask & (under == label))).size:
                found |= won
                if self.is_exclusive:
                    found |= crumbs(self.label_near(label, z, won) - won, won)
        return found.trimmed()

    def trails(
        self, draft: Draft, z: int, section: Region, yielding: set[int]
    ) -> list[Iterator[tuple[int, Region]]]:
        """To either side of a section, what it may claim of the slices that it goes on in."""
        if self.is_preview or len(self.stack) == 1 or not section.size:
            return []
        span = span_from_the_side(self.stack, z, section, self.usual.depth)

        def trail(way: int) -> Iterator[tuple[int, Region]]:
            for to, found in followed(self.stack, z, section, way, self.usual.depth, span):
                under = self.stack.read(self.annotation, to, found.box)[found.mask]
                is_free = (under == 0) | (under == draft.label) | (under == draft.replaces)
                if not found.size or is_free.mean() < 1 - _RUN_INTO:
                    return
                yield to, self.claimed(draft, to, found, yielding)

        return [trail(-1), trail(1)]
