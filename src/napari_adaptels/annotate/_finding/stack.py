"""The slices in which an object is looked for. Within them, all is in two dimensions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._grid.boxes import Box, box_between, corner_of, enclosing, shape_of, whole
from ..._util.lazy import Array
from .._pieces import FAR, pixel_sizes
from ..regions import Plane, Point, Region, in_plane
from .patch import Picture

Sections = dict[int, Region]  # By slice.

_MOST_STRETCHED = 3.0


@dataclass(frozen=True, eq=False)
class Stack:
    values: np.ndarray  # The features of the whole image.
    sizes: np.ndarray  # Of a pixel, per axis of the image.
    within: Box
    order: tuple[int, ...]  # The image's axes: those held fixed, then across, then the slice's two.

    @classmethod
    def through(
        cls, point: Point, values: np.ndarray, spacing: np.ndarray, plane: Plane, across: int | None
    ) -> Stack:
        """In the frame of a pixel. By default its slices lie across the coarsest axis."""
        axes = range(len(point))
        held = {a: point[a] for a in axes if a in plane or spacing[a] >= FAR}
        free = [axis for axis in axes if axis not in held]
        if len(free) < 3:
            across = None
        elif across not in free:
            across = max(free, key=spacing.__getitem__)
        order = tuple(sorted(axes, key=lambda axis: (axis in free, axis != across)))
        return cls(values, pixel_sizes(spacing), in_plane(whole(values.shape[:-1]), held), order)

    def moved_to(self, point: Point) -> Stack:
        """The like stack in the frame of another pixel."""
        held = {axis: point[axis] for axis, n in enumerate(shape_of(self.within)) if n == 1}
        return Stack(self.values, self.sizes, in_plane(self.within, held), self.order)

    def __len__(self) -> int:
        return len(self.slices)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of a slice."""
        return self.slices.shape[1:3]

    @property
    def gap(self) -> float:
        """From one slice to the next."""
        return float(self.sizes[self.order[-3]]) if len(self) > 1 else 1.0

    @property
    def is_fine(self) -> bool:
        """Whether its slices lie close enough to show an object from the side."""
        return len(self) > 2 and self.spacing.max() < _MOST_STRETCHED * self.spacing.min()

    def picture(self, z: int) -> Picture:
        return self.view(0, z)

    @cached_property
    def spacing(self) -> np.ndarray:
        return np.array([self.gap, *self.sizes[list(self.order[-2:])]])

    def view(self, axis: int, at: int) -> Picture:
        """Across one of its own three axes. Across 1 and 2, the slices are seen from the side."""
        return Picture(np.moveaxis(self.slices, axis, 0)[at], np.delete(self.spacing, axis))

    def solid(self, array: Array, label: int, box: Box) -> Region:
        """A label in a box of its own three axes."""
        whole_box = enclosing(self._box(z, box[1:]) for z in (box[0].start, box[0].stop - 1))
        return Region(box, self.turned(np.asarray(array[whole_box])) == label)

    def flat(self, point: Point) -> tuple[int, Point]:
        """A pixel's slice, and its place in that."""
        *_, z, y, x = (0, *(point[axis] - self.within[axis].start for axis in self.order))
        return z, (y, x)

    def pixel(self, z: int, place: Point) -> Point:
        return corner_of(self._box(z, Region.empty(place).box))

    def read(self, array: Array, z: int, box: Box) -> np.ndarray:
        return self.turned(np.asarray(array[self._box(z, box)]))[0]

    def turned(self, part: np.ndarray) -> np.ndarray:
        """A box of the stack, as (slices, height, width)."""
        part = part.transpose(*self.order, *range(len(self.order), part.ndim))
        return part.reshape(-1, *part.shape[len(self.order) - 2 :])

    def sections(self, region: Region) -> Sections:
        """Of a region that lies within it."""
        masks, (first, corner) = self.turned(region.mask), self.flat(corner_of(region.box))
        box = box_between(corner, np.add(corner, masks.shape[1:]), self.shape)
        return {first + z: Region(box, mask) for z, mask in enumerate(masks) if mask.any()}

    def placed(self, z: int, section: Region) -> Region:
        """In the image's own axes."""
        mask = section.mask.reshape((1,) * (len(self.order) - 2) + section.mask.shape)
        return Region(self._box(z, section.box), mask.transpose(np.argsort(self.order)))

    @cached_property
    def slices(self) -> np.ndarray:
        """The features, as (slices, height, width, channels)."""
        return self.turned(self.values[self.within])

    def _box(self, z: int, flat: Box) -> Box:
        box = list(self.within)
        for axis, part in zip(self.order[::-1], (*flat[::-1], slice(z, z + 1)), strict=False):
            box[axis] = slice(box[axis].start + part.start, box[axis].start + part.stop)
        return tuple(box)
