"""All that the network is told about an object, and that as numbers."""

import math
from typing import NamedTuple

import numpy as np

from ..regions import Point, Region
from .look import BANDS, Look, Tones
from .patch import SIDE, Patch, Picture

MAPS, FACTS = 6, 14 + 4 * BANDS
_CLICK_WIDTH = 3.0  # Cells.


class Click(NamedTuple):
    point: Point
    inside: bool


class Trail(NamedTuple):
    """Where an object that is being followed comes from."""

    last: Picture
    gap: float  # From that slice.
    travelled: float  # From the slice in which it began.
    usual_depth: float  # Of such objects, across the slices; 0 if that is not known.


class Prompt(NamedTuple):
    clicks: tuple[Click, ...] = ()
    look: Look | None = None
    before: Region | None = None  # The object so far; with a `trail`, in the last slice.
    edge: Point | None = None  # Where a drag ended.
    trail: Trail | None = None
    is_framed: bool = True  # Whether the patch was chosen to fit the object.


def encode(patch: Patch, prompt: Prompt) -> tuple[np.ndarray, np.ndarray]:
    """(MAPS, SIDE, SIDE) and (FACTS,)."""
    tones, maps = Tones.of(patch), np.zeros((MAPS, SIDE, SIDE), np.float32)
    maps[:2] = tones.apply(patch.colours)
    if prompt.trail is not None:
        maps[2] = tones.apply(patch.colours_of(prompt.trail.last))[0]
    if prompt.before is not None:
        maps[3] = 2 * patch.shares(prompt.before)
    edges = [Click(prompt.edge, side) for side in (False, True)] if prompt.edge else []
    for point, inside in (*prompt.clicks, *edges):
        maps[4 + inside] = np.maximum(maps[4 + inside], 4 * patch.spot(point, _CLICK_WIDTH))
    gesture = [
        prompt.is_framed,
        prompt.before is not None,
        prompt.edge is not None,
        bool(prompt.clicks) and not prompt.clicks[-1].inside,
    ]
    facts = [*gesture, *_of_trail(prompt), *_of_look(prompt.look, patch, tones)]
    return maps, np.array(facts, np.float32).clip(-4, 4)


def _of_trail(prompt: Prompt) -> list[float]:
    if prompt.trail is None or prompt.look is None:
        return [0.0] * 5
    _, gap, travelled, depth = prompt.trail
    radius = prompt.look.radius
    ends = [1, min(2 * travelled / depth, 2)] if depth else [0, 0]
    return [1, min(2 * gap / radius, 2), min(travelled / radius, 2), *ends]


def _of_look(look: Look | None, patch: Patch, tones: Tones) -> list[float]:
    if look is None:
        return [0.0] * (5 + 4 * BANDS)
    size = [1, 2 * math.log(4 * look.radius / patch.side)]
    if look.colours is None or look.edge is None:
        return size + [0.0] * (3 + 4 * BANDS)
    shape = [1, 3 * look.slimness, 3 * look.variety]
    return [*size, *shape, *tones.apply(look.colours).ravel(), *look.edge.ravel()]
