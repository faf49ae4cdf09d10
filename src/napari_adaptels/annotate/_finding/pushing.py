"""Moving an object's surface, given how its outline moves in the planes through a click."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..._grid.boxes import Box, steps_within, whole, without_axis
from ..regions import Point, Region
from .prompt import Click

MOST_CELLS = 2**19  # A larger change is worked out on a coarser grid.
_GAIN = 1.2  # Blurring weakens the change.
_BALL = 1.3  # People click the middle of a mistake, so it reaches about as far as the surface is.
_NEWEST_WINS = 1.3  # Over an opposite click, up to this ratio of their distances.


class Push(NamedTuple):
    clicks: list[Click]
    parts: dict[int, Region]  # What the last click changes, in the plane across each axis.
    spacing: np.ndarray
    reach: np.ndarray  # In pixels per axis: how far from its plane a part has a say,
    blur: np.ndarray  # and over how much it is spread.
    takes_ball: bool  # Whether the surface passes the click even where the image shows no edge.

    def moved(self, solid: Region) -> Region:
        """What changes sides once the push is added to the blurred object."""
        steps = steps_within(solid.mask.shape, self.spacing, MOST_CELLS).tolist()
        box = tuple(slice(p.start, p.stop, n) for p, n in zip(solid.box, steps, strict=True))
        point, inside = self.clicks[-1]
        side, push = solid.mask == inside, self._field(box)
        cells = side[:: steps[0], :: steps[1], :: steps[2]]
        near = ndimage.uniform_filter(
            cells.astype(np.float32), 2 * (self.blur // steps) + 1, mode="nearest"
        )
        moves, squares = (push > 0.03) & (near + push > 0.5), self._squares(box, point)
        if self.takes_ball and cells.any():
            moves |= squares <= _BALL**2 * squares[cells].min()
        # Without this, clicks on a faint object would undo each other for good.
        for other in (click.point for click in self.clicks if click.inside != inside):
            moves &= squares < _NEWEST_WINS**2 * self._squares(box, other)
        for axis in (2, 1, 0):
            moves = moves.repeat(steps[axis], axis)
        return Region(solid.box, moves[whole(side.shape)] & ~side).trimmed()

    def _field(self, box: Box) -> np.ndarray:
        """For each step of a box: how much of its neighbourhood changes in the nearest planes."""
        total, weights, fading = np.zeros((3, 1, 1, 1), np.float32)
        for axis, part in self.parts.items():
            flat = without_axis(box, axis)
            shares = part.within(flat).mask.astype(np.float32)
            shares = ndimage.uniform_filter(shares, np.delete(2 * self.blur + 1, axis))
            away = (np.ogrid[box][axis] - self.clicks[-1].point[axis]) / self.reach[axis]
            weight = (1 / (away**2 + 0.1)).astype(np.float32)
            total = total + weight * np.expand_dims(shares[:: flat[0].step, :: flat[1].step], axis)
            weights, fading = weights + weight, np.maximum(fading, np.exp(-(away**4), dtype="f4"))
        return np.asarray(_GAIN * total / (weights + 1e-9) * fading)

    def _squares(self, box: Box, point: Point) -> np.ndarray:
        """Of the distances from a pixel."""
        axes = zip(np.ogrid[box], point, self.spacing, strict=True)
        return np.asarray(sum(np.square((i - at) * size, dtype="f4") for i, at, size in axes))
