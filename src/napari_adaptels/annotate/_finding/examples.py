"""Learning what objects are like from those that an annotation holds, whoever put them there."""

import math
import weakref
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._grid.boxes import Box, box_between, corner_of, overlap, shape_of, steps_within, widened
from ..._util.lazy import Array
from ..regions import Point, Region, label_around
from .look import Look
from .network import judge
from .parts import deepest, largest_piece
from .patch import Patch, Picture
from .prompt import Click, Prompt
from .stack import Stack

_MOST = 7
_PROBES = 2**15  # Pixels that are read in each of the boxes around a click,
_REACHES = (60, 180, 540, 1620)  # which reach so far.
_LARGEST = 2**20  # Pixels of an example's box.
_SLIMMEST = math.log(3.5)  # Anything thinner is a scribble.
_ALIKE = math.log(1.3)
_REMEMBERED = 500


class Usual(NamedTuple):
    look: Look | None = None
    depth: float = 0.0  # Across the slices; 0 if that is not known.
    tallness: float = 0.0  # That over the radius, if the examples agree on it.

    @property
    def generosity(self) -> float:
        return self.look.generosity if self.look else 0.0


class _Example(NamedTuple):
    usual: Usual
    witness: Region  # One section with its surroundings. While that stands, so does the example.


class Examples:
    def __init__(self) -> None:
        self._known: dict[object, _Example] = {}
        self._values: Callable[[], object] = lambda: None  # The features that they were seen in.

    def near(self, point: Point, annotation: Array, stack: Stack, but: int = 0) -> Usual:
        """Of the nearest objects, `but` one label."""
        if self._values() is not stack.values or len(self._known) > _REMEMBERED:
            self._known, self._values = {}, weakref.ref(stack.values)
        seeds: dict[int, Point] = {}
        for reach in _REACHES:
            box = _box_around(point, reach / stack.sizes, annotation.shape)
            seeds |= {n: at for n, at in _probe(annotation, box, point).items() if n not in seeds}
            seeds.pop(but, None)
            if len(seeds) >= _MOST or shape_of(box) == tuple(annotation.shape):
                break
        found = [
            self._example(annotation, stack.moved_to(seed), label, seed)
            for label, seed in list(seeds.items())[:_MOST]
        ]
        looks = [each.look for each in found if each.look is not None]
        depths = [each.depth for each in found if each.depth]
        is_known = 2 * len(depths) > len(looks)
        tallness = np.log([each.tallness for each in found if each.depth])
        agree = (
            is_known and tallness.size > 1 and np.ptp(np.percentile(tallness, (10, 90))) < _ALIKE
        )
        return Usual(
            Look.usual(looks) if looks else None,
            float(np.median(depths)) if is_known else 0,
            math.exp(np.median(tallness)) if agree else 0,
        )

    def _example(self, annotation: Array, stack: Stack, label: int, seed: Point) -> Usual:
        key = label, corner_of(stack.within), shape_of(stack.within), stack.order
        known = self._known.get(key)
        if known is None or ((annotation[known.witness.box] == label) != known.witness.mask).any():
            known = self._known[key] = _measured(annotation, stack, seed)
        return known.usual


def _box_around(point: Point, reach: np.ndarray, shape: tuple[int, ...]) -> Box:
    return box_between(point - reach, point + reach + 1, shape)


def _probe(annotation: Array, box: Box, point: Point) -> dict[int, Point]:
    """A pixel of each label that a grid meets, the nearest first."""
    steps = steps_within(shape_of(box), np.ones(len(box)), _PROBES)
    starts = corner_of(box) + np.subtract(point, corner_of(box)) % steps
    grid = np.asarray(
        annotation[tuple(map(slice, starts, (p.stop for p in box), steps, strict=True))]
    )
    painted = np.flatnonzero(grid > 0)
    painted = painted[:: painted.size // 2000 + 1]
    places = np.transpose(np.unravel_index(painted, grid.shape)) * steps + starts
    order = ((places - point) ** 2).sum(axis=1).argsort(stable=True)
    labels = grid.ravel()[painted[order]]
    firsts = np.sort(np.unique(labels, return_index=True)[1])[: _MOST + 1]
    return {int(labels[i]): tuple(places[order[i]].tolist()) for i in firsts}


def _measured(annotation: Array, stack: Stack, seed: Point) -> _Example:
    lengths = np.array(shape_of(stack.within))
    reach = _LARGEST ** (1 / max(int((lengths > 1).sum()), 1)) / 2
    limit = overlap(stack.within, _box_around(seed, np.full(len(seed), reach), annotation.shape))
    region = label_around(annotation, seed, limit).trimmed()
    sections = stack.sections(region)
    z = max(sections, key=lambda z: sections[z].size)
    section = largest_piece(sections[z].trimmed())
    around = widened(section.box, (1, 1), stack.shape)
    is_own = stack.read(annotation, z, around) == annotation[seed]
    witness, picture = stack.placed(z, Region(around, is_own)), stack.picture(z)
    is_masked = (section - picture.valid(section.box)).size
    if section.size < 9 or is_masked or around == tuple(slice(0, n) for n in stack.shape):
        return _Example(Usual(), witness)
    look = Look.of(picture, section)
    look = look._replace(generosity=_generosity(picture, section, look))
    # One that is cut off by the stack's end, or drawn in a single slice, says nothing of depth.
    is_whole = len(sections) > 1 and not {0, len(stack) - 1} & set(sections)
    depth = len(sections) * stack.gap * is_whole
    usual = Usual(look, depth, depth / look.radius)
    return _Example(usual if look.slimness < _SLIMMEST else Usual(), witness)


def _generosity(picture: Picture, section: Region, look: Look) -> float:
    """People draw the same edge in different places."""
    patch = Patch.around(picture, section.box)
    (verdict,) = judge(
        [patch], Prompt((Click(deepest(section), True),), look._replace(variety=0.25))
    )
    odds, drawn = patch.to_pixels(verdict.odds), section.within(patch.box).mask
    shifts = np.linspace(-4, 4, 17)
    ious = [
        np.sum((odds > -s) & drawn) / np.sum((odds > -s) | drawn) - 0.002 * abs(s) for s in shifts
    ]
    return float(shifts[np.argmax(ious)])
