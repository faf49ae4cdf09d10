"""The open object, and the edit that takes it from one state to the next."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..._util.lazy import Array
from ..regions import Edit, Point, Region
from .parts import NOTHING
from .prompt import Click
from .stack import Sections, Stack

_WITNESSES = 256


@dataclass(frozen=True, eq=False)
class Draft:
    label: int
    stack: Stack
    clicks: tuple[Click, ...]  # In the image's own axes.
    own: Sections | None  # What the tool has painted; None for a label that it only opened.
    replaces: int = 0  # The label that it was started on, and may paint over.
    beneath: tuple[Edit, ...] = ()  # What it took from other labels, to be given back.
    witness: Edit = field(default=Edit((), 0))  # Some pixels of the last change.

    def stands_in(self, annotation: Array) -> bool:
        """Whether it has been neither undone nor painted over."""
        return bool(np.mean(annotation[self.witness.indices] == self.witness.values) > 0.5)

    def clicks_in(self, z: int) -> tuple[Click, ...]:
        flat = [(*self.stack.flat(point), inside) for point, inside in self.clicks]
        return tuple(Click(place, inside) for at, place, inside in flat if at == z)

    def with_click(self, point: Point, inside: bool) -> Draft:
        kept = (click for click in self.clicks if click.point != point)
        return replace(self, clicks=(*kept, Click(point, inside)))


class Change(NamedTuple):
    """What a gesture would do."""

    draft: Draft
    added: Sections
    removed: Sections
    is_new: bool = False

    def made(self, annotation: Array, label: int) -> tuple[Draft, Edit]:
        """The object afterwards, under this label, and the edit for it."""
        draft, stack = self.draft, self.draft.stack
        own, beneath = None if draft.own is None else dict(draft.own), list(draft.beneath)
        dtype, edits = np.dtype(annotation.dtype), []
        for z in sorted({*self.added, *self.removed}):
            added = self.added.get(z, NOTHING)
            removed = self.removed.get(z, NOTHING) - added
            if own is not None:
                own[z] = ((own.get(z, NOTHING) - removed) | added).trimmed()
            box, mask = stack.placed(z, added)
            old = np.asarray(annotation[box])
            if (taken := mask & (old != label) & (old != 0)).any():
                beneath.append(Edit(Region(box, taken).indices(), old[taken]))
            indices = Region(box, mask & (old != label)).indices()
            edits.append(Edit(indices, np.full(indices[0].size, label, dtype)))
            if removed.size:
                edits.append(_given_back(stack.placed(z, removed), label, annotation, beneath))
        edit = Edit.joined(edits, len(annotation.shape))
        witness = draft.witness
        if count := edit.indices[0].size:
            some = slice(None, None, count // _WITNESSES + 1)
            witness = Edit(
                tuple(each[some].copy() for each in edit.indices), edit.values[some].copy()
            )
        elif not witness.indices:
            witness = Edit(tuple(np.array([i]) for i in draft.clicks[0].point), label)
        return replace(draft, label=label, own=own, beneath=tuple(beneath), witness=witness), edit


def _given_back(region: Region, label: int, annotation: Array, beneath: list[Edit]) -> Edit:
    box, old = region.box, np.asarray(annotation[region.box])
    values = np.zeros_like(old)
    for indices, labels in beneath:
        inner = [index - part.start for index, part in zip(indices, box, strict=True)]
        is_here = np.all([(i >= 0) & (i < n) for i, n in zip(inner, old.shape, strict=True)], 0)
        values[tuple(index[is_here] for index in inner)] = labels[is_here]
    mask = region.mask & (old == label)
    return Edit(Region(box, mask).indices(), values[mask])
