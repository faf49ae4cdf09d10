"""Mending an object in thin slices: in three planes through the click, and from those all over."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._grid.boxes import Box, box_between, enclosing, widened, without_axis
from ..regions import Region, in_plane
from .draft import Draft
from .parts import (
    NOTHING,
    at_points,
    crumbs,
    depths,
    distance,
    flood_fill,
    nearest_piece,
    radius_of,
    rim_of,
)
from .prompt import Click
from .pushing import MOST_CELLS, Push
from .sections import mended
from .site import Site
from .stack import Sections

_SEEN = 130  # Pixels to each side of the click.
# In radii: how far from the planes a change reaches, on an object of the tool's and on any other.
_REACH, _LOCAL_REACH = 1.0, 0.5
_SETTLING, _LEAST_REACH = 0.9, 0.3  # It shrinks with each click, as the mistakes do.
_BLUR = 0.25
_LARGEST_RADIUS = 30.0  # A larger object is changed as far as one of this radius.


@dataclass(frozen=True)
class Cross:
    """The open object in the three planes through its last click, in the stack's own axes."""

    site: Site
    draft: Draft

    @property
    def gap(self) -> float:
        """From the click to the object, in radii."""
        return min(self._gaps.values(), default=np.inf) / self._radius

    def mended(self) -> Sections:
        """What the last click adds or takes away."""
        stack, (point, inside) = self.site.stack, self._clicks[-1]
        is_local, radius = self.draft.own is None, min(self._radius, _LARGEST_RADIUS)
        parts = {axis: self._part(axis) for axis, gap in self._gaps.items() if gap <= self._radius}
        parts = {axis: part for axis, part in parts.items() if part.size}
        width = np.median([depths(part).max() for part in parts.values()] or [0])
        share = max(_REACH * _SETTLING ** len(self._clicks), _LEAST_REACH)
        reach = max((_LOCAL_REACH if is_local else share) * radius, 1.5 * width) / stack.spacing
        blur = np.rint(_BLUR * radius / stack.spacing).astype(int)
        boxes = [(*p.box[:a], slice(point[a], point[a] + 1), *p.box[a:]) for a, p in parts.items()]
        box = enclosing([box_between(point - reach, point + reach + 1, self._shape), *boxes])
        solid, seed = (
            self._solid(widened(box, (blur + 2).tolist(), self._shape)),
            at_points([point]),
        )
        push = Push(self._clicks, parts, stack.spacing, reach, blur, takes_ball=not is_local)
        spared = [click.point for click in self._clicks if click.inside != inside]
        change = push.moved(solid)
        change = flood_fill((change - at_points(spared) if spared else change) | seed, seed)
        if not inside and solid.mask.size < MOST_CELLS:
            cut_off = crumbs(solid - change, change)
            change |= cut_off - flood_fill(cut_off, rim_of(solid.box) | at_points([point, *spared]))
        slices = enumerate(change.mask, change.box[0].start)
        return {z: Region(change.box[1:], mask).trimmed() for z, mask in slices if mask.any()}

    def _part(self, axis: int) -> Region:
        at = self._clicks[-1].point[axis]
        flat = [Click(without_axis(p, axis), inside) for p, inside in self._clicks if p[axis] == at]
        picture, look = self.site.stack.view(axis, at), self.site.usual.look
        return mended(picture, self._cuts[axis], tuple(flat), look, self.draft.own is None)

    @cached_property
    def _clicks(self) -> list[Click]:
        flat = [(*self.site.stack.flat(point), inside) for point, inside in self.draft.clicks]
        return [Click((z, *place), inside) for z, place, inside in flat]

    @cached_property
    def _cuts(self) -> dict[int, Region]:
        """By the axis that they lie across."""
        point, cuts = self._clicks[-1].point, {}
        box = box_between(np.subtract(point, _SEEN), np.add(point, _SEEN), self._shape)
        for axis, at in enumerate(point):
            mask = self._solid(in_plane(box, {axis: at})).mask.squeeze(axis)
            cut = Region(without_axis(box, axis), mask).trimmed()
            cuts[axis] = nearest_piece(cut, without_axis(point, axis))
        return {axis: cut for axis, cut in cuts.items() if cut.size}

    @cached_property
    def _gaps(self) -> dict[int, float]:
        point, spacing = self._clicks[-1].point, self.site.stack.spacing
        return {
            axis: distance(cut, without_axis(point, axis), np.delete(spacing, axis))
            for axis, cut in self._cuts.items()
        }

    @cached_property
    def _radius(self) -> float:
        spacing = self.site.stack.spacing
        radii = [radius_of(cut, np.delete(spacing, axis)) for axis, cut in self._cuts.items()]
        return float(np.median(radii or [1]))

    @property
    def _shape(self) -> tuple[int, ...]:
        return len(self.site.stack), *self.site.stack.shape

    def _solid(self, box: Box) -> Region:
        site, own = self.site, self.draft.own
        solid = site.stack.solid(site.annotation, self.draft.label, box)
        if own is not None and not site.is_exclusive:
            for z, mask in enumerate(solid.mask, box[0].start):
                mask &= own.get(z, NOTHING).within(box[1:]).mask
        return solid
