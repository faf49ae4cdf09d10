"""Finding all objects of an image, block by block. The blocks are the same in memory and out."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from ..._grid.boxes import (
    Box,
    box_between,
    corner_of,
    even_sides,
    relative,
    shape_of,
    widened,
)
from ..._grid.tiles import Grid, Place
from ..._kernels.cells import paint_cells
from ..._kernels.pixels import BLANK
from ..._util.workers import Workers
from .cells import CellGrid
from .components import keep_largest_components, list_previous_blocks
from .evidence import compute_contrast, estimate_noise_floor
from .hills import Hills, Objects, Ridges
from .network import Taught
from .scan import Scan
from .stages import Painter, Shelf, Stages
from .views import get_support_box

LOWEST_SCORE = 0.05
_READ_PIXELS = 2**22
_LONGEST = {2: 320, 3: 144}  # Cells along a block, by dimensions.
_HALO = 16  # Cells.
_TONE_STEPS, _ODDS_STEPS = 2048, 16  # Per unit, as they are kept.
_APART = 2**31  # Added to numbers of a second kind.

# From a frame's index, its objects and its noise floor to whether it is empty.
type EmptinessTest = Callable[[int, Objects, float], bool]


@dataclass(eq=False)
class Search:
    scan: Scan
    cells: CellGrid
    taught: Taught
    usual: float  # The volume of an object, in cells.
    sprawl: float
    shelf: Shelf

    def __post_init__(self) -> None:
        shape, new = self.cells.shape, self.shelf.scratch_array
        self._tones = new("tones", shape=(*shape, 3), chunks=(*self._reads.sides, 3), dtype="i2")
        self._odds = new("odds", shape=shape, chunks=self.blocks.sides, dtype="i1")
        self._hills = new("numbers", shape=shape, chunks=self.blocks.sides, dtype="u4")

    @cached_property
    def blocks(self) -> Grid:
        longest = _LONGEST[self.scan.lattice.ndim]
        sides = (math.ceil(n / math.ceil(n / longest)) for n in self.cells.shape[1:])
        return Grid(self.cells.shape, (1, *sides))

    @cached_property
    def _reads(self) -> Grid:
        cells = min(_READ_PIXELS / self.cells.steps.prod(), _READ_PIXELS / 16)
        return Grid(self.cells.shape, (1, *even_sides(self.cells.shape[1:], (1, 1, 1), int(cells))))

    def _find(self, stages: Stages) -> tuple[Objects, np.ndarray]:
        """The objects, and how many hills come before each block's."""
        stages.run("seen", self._see, self._reads, 0, 0.15)
        stages.run_sharing("hills", self._survey, self.blocks, 0.15, 0.85)
        self._tones = None
        stages.run("seams", self._seam, self.blocks, 0.85, 0.87)
        tables, ridges, before = [(np.zeros(1, np.float32), np.zeros((1, 4)))], [], [0]
        for number, place in enumerate(self.blocks):
            peaks, sums, first, second, *rest = self.shelf.load("hills", number)
            tables.append((peaks[1:], sums[1:]))
            ridges.append(Ridges(first + before[-1], second + before[-1], *rest))
            seams = iter(self.shelf.load("seams", number))
            for _, other in list_previous_blocks(self.blocks, place):
                first, second, areas, heights = (next(seams) for _ in Ridges._fields)
                ridges.append(
                    Ridges(first + before[other], second - _APART + before[-1], areas, heights)
                )
            before.append(before[-1] + peaks.size - 1)
        peaks, sums = map(np.concatenate, zip(*tables, strict=True))
        return Objects.of(
            Hills(peaks, sums, Ridges.summed(ridges)), self.usual, self.sprawl
        ), np.array(before)

    def _see(self, place: Place) -> None:
        box, steps = self._reads.box(place), self.cells.steps
        places = self.cells.places(box)
        if not self.scan.hides(
            (box[0], *get_support_box(places, steps, self.scan.lattice.shape[1:]))
        ):
            tones = self.scan.cells(place[0], places, steps) @ self.taught.palette * _TONE_STEPS
            self._tones[box] = np.rint(tones).clip(-32767, 32767)[None].astype(np.int16)
        self.shelf.save("seen", self._reads.number(place))

    def _survey(self, workers: Workers, place: Place) -> None:
        box = self.blocks.box(place)
        views: tuple[int, ...] = (0, 1, 2) if self.cells.has_sides else (0,)
        outer = widened(box, (0, _HALO * self.cells.has_sides, _HALO, _HALO), self.cells.shape)
        tones, inner = self._tones[outer][0], relative(box, corner_of(outer))[1:]
        odds, heights = np.zeros((2, *shape_of(inner)), np.float32)
        if not tones.any():  # All is masked.
            odds[...], views = -127 / _ODDS_STEPS, ()
        for view in views:
            across = tuple(part if axis == view else slice(None) for axis, part in enumerate(inner))
            planes = np.moveaxis(tones[across], view, 0) / np.float32(_TONE_STEPS)
            found = np.moveaxis(self.taught.odds(planes, workers), 1, view + 1)
            found = found[
                :, *(slice(None) if axis == view else part for axis, part in enumerate(inner))
            ]
            odds += found[0] / len(views)
            heights += expit(found[1]) / len(views)
        contrast = compute_contrast(tones[inner[0], ..., 0] / np.float32(_TONE_STEPS))
        contrast = contrast[:, *inner[1:]]
        hills, numbers = Hills.of(odds, heights, contrast)
        floor = estimate_noise_floor(
            contrast, tones[inner][..., 0] if self.scan.may_have_gaps else None
        )
        self._odds[box] = np.rint(odds * _ODDS_STEPS).clip(-127, 127)[None].astype(np.int8)
        self._hills[box] = numbers[None]
        number = int(self.blocks.number(place))
        faces = [each.take([0, -1], axis) for axis in range(3) for each in (numbers, heights)]
        self.shelf.save("faces", number, faces)
        self.shelf.save("floors", number, [np.array([floor])])
        self.shelf.save("hills", number, [hills.peaks, hills.sums, *hills.ridges])

    def _seam(self, place: Place) -> None:
        number, ridges = int(self.blocks.number(place)), list[np.ndarray]()
        for axis, other in list_previous_blocks(self.blocks, place):
            (theirs, beside), (own, heights) = (
                [
                    face.take(side, axis)
                    for face in self.shelf.load("faces", block)[2 * axis : 2 * axis + 2]
                ]
                for block, side in ((other, -1), (number, 0))
            )
            ridges += Ridges.between(theirs, np.where(own, own + _APART, 0), beside, heights)
        self.shelf.save("seams", number, ridges)

    def _find_empty_frames(
        self, objects: Objects, before: np.ndarray, is_empty: EmptinessTest
    ) -> np.ndarray:
        """Return which objects lie in a frame that `is_empty` rejects."""
        is_rejected = np.zeros(objects.scores.size, bool)
        block_count = math.prod(self.blocks.counts[1:])
        for frame in range(self.cells.shape[0]):
            numbers = range(frame * block_count, (frame + 1) * block_count)
            rows = np.unique(objects.of_hills[before[numbers.start] + 1 : before[numbers.stop] + 1])
            if rows.size:
                floors = [self.shelf.load("floors", number)[0] for number in numbers]
                in_frame = Objects(rows, *(column[rows] for column in objects[1:]))
                is_rejected[rows] = is_empty(frame, in_frame, float(np.nanmedian(floors)))
        return is_rejected

    def painter(
        self, stages: Stages, least_score: float, is_empty: EmptinessTest | None
    ) -> tuple[Painter, np.ndarray]:
        """Of the objects that are so sure, numbered from 1; and the score of each label."""
        objects, before = self._find(stages)
        if is_empty is not None:
            objects.scores[self._find_empty_frames(objects, before, is_empty)] = 0
        is_kept = objects.scores > least_score
        # The unsure are painted and then erased, so that no outline depends on the least score.
        unsure = (_APART + np.arange(is_kept.size)) * (objects.scores > LOWEST_SCORE)
        labels = np.where(is_kept, is_kept.cumsum(), unsure).astype(np.uint32)
        for number in range(len(self.blocks)):
            own = np.append(0, objects.of_hills[before[number] + 1 : before[number + 1] + 1])
            self.shelf.save("labels", number, [labels[own], objects.rims[own]])
        lattice, scores = self.scan.lattice, np.append(0, objects.scores[is_kept])
        pixels = min(_READ_PIXELS, max(lattice.pixels // 4, 2**16))
        grid = Grid(lattice.shape, (1, *even_sides(lattice.shape[1:], lattice.spacing, pixels)))
        painter = Painter(grid, self._paint, scores.size - 1, 0.87)
        painter, former_labels = keep_largest_components(painter, stages)
        return self.scan.restore_painter(painter, stages), scores[former_labels]

    def _paint(self, box: Box, _: Workers) -> np.ndarray:
        if self.scan.hides(box):
            return np.zeros(shape_of(box), np.uint32)
        frame, shape = box[0], self.cells.shape
        places = [
            ((np.r_[part] + 0.5) / step - 0.5).clip(0, length - 1)
            for part, step, length in zip(box[1:], self.cells.steps, shape[1:], strict=True)
        ]
        near = box_between([p[0] for p in places], [p[-1] + 2 for p in places], shape[1:])
        near = (frame, *near)
        labels, margins = self._hills[near].copy(), self._odds[near] / np.float32(_ODDS_STEPS)
        for number, part in self.blocks.parts_of(near):
            table, rims = self.shelf.load("labels", number)
            margins[part] -= rims[labels[part]]
            labels[part] = table[labels[part]]
        np.minimum(margins, -0.5, out=margins, where=labels == 0)
        out = np.zeros(shape_of(box), np.uint32)
        labels, margins = (np.pad(each[0], (0, 1), "edge") for each in (labels, margins))
        zs, ys, xs = (each - start for each, start in zip(places, corner_of(near)[1:], strict=True))
        paint_cells(labels, margins, zs, ys, xs, out[0])
        out[out >= _APART] = 0
        if self.scan.may_have_gaps:
            out[self.scan.values(box)[..., 0] == BLANK] = 0
        return out
