"""Changes to labels that are there already, whoever made them. Each gives the pixels to change."""

import math
from itertools import pairwise

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from .._grid.boxes import (
    Box,
    bounding_box,
    corner_of,
    cut,
    enclosing,
    relative,
    shape_of,
    steps_within,
    whole,
    widened,
)
from .._kernels.pixels import BLANK
from .._util.lazy import Array
from .._util.workers import Workers
from ._components import get_neighbourhood, label_components
from ._interpolating import blend, guided
from ._objects import ObjectFinder
from ._pieces import FAR, Pieces, pixel_sizes
from ._splitting import part_at
from .regions import Plane, Point, Region, in_plane

_SLAB_PIXELS = 2**20
_MOST_SPLIT = 2**19  # Cells in the box of an object that is split.
_WIDEST = 24  # Pixels. The margin is no wider than this.
_BULGE = 0.75  # How far an object may leave the box of two slices, over the gap between them.


def label_region(annotation: Array, label: int, plane: Plane) -> Region | None:
    """All pieces of a label, in the smallest box."""

    def box_in(slab: Box) -> Box | None:
        mask = np.asarray(annotation[slab]) == label
        return relative(bounding_box(mask), [-i for i in corner_of(slab)]) if mask.any() else None

    slabs = _slabs(in_plane(whole(annotation.shape), plane))
    boxes = [box for box in Workers.checked(None).map(box_in, slabs) if box is not None]
    if not boxes:
        return None
    box = enclosing(boxes)
    return Region(box, np.asarray(annotation[box]) == label)


def highest_label(annotation: Array) -> int:
    slabs = _slabs(whole(annotation.shape), 8 * _SLAB_PIXELS)
    return int(max(Workers.checked(None).map(lambda slab: np.max(annotation[slab]), slabs)))


def _slabs(within: Box, pixels: int = _SLAB_PIXELS) -> list[Box]:
    shape = shape_of(within)
    longest = next((axis for axis, length in enumerate(shape) if length > 1), 0)
    counts = [1] * len(shape)
    counts[longest] = min(math.prod(shape) // pixels + 1, shape[longest])
    return [relative(slab, [-start for start in corner_of(within)]) for slab in cut(shape, counts)]


def split_off(region: Region, point: Point, other: Point, finder: ObjectFinder | None) -> Region:
    """The part of a region that goes with `other`. A large one is cut on a coarser grid."""
    spacing = np.ones(len(point)) if finder is None else finder.leaves.spacing
    ends = np.subtract([point, other], corner_of(region.box))
    steps = steps_within(region.mask.shape, spacing, _MOST_SPLIT)
    shape = -(-np.array(region.mask.shape) // steps)
    # Without an image, the pieces are all alike and only the shape decides.
    values = np.zeros((*shape, 1), np.int16)
    if finder is not None:
        values = finder.values[region.box][tuple(slice(None, None, step) for step in steps)]
    pixels = Region(whole(region.mask.shape), region.mask).indices()
    cells = tuple(index // step for index, step in zip(pixels, steps.tolist(), strict=True))
    mask = np.zeros(shape, bool)
    mask[cells] = True
    near, far = (tuple(end.tolist()) for end in ends // steps)
    part = np.zeros_like(region.mask)
    if near != far:
        part[pixels] = _side_of(far, near, mask, values, spacing * steps)[cells]
    part[*ends.T] = False, True
    return Region(region.box, part)


def _side_of(
    far: Point, near: Point, mask: np.ndarray, values: np.ndarray, spacing: np.ndarray
) -> np.ndarray:
    pieces, count = label_components(mask)
    if pieces[near] != pieces[far]:
        seeds = (pieces == pieces[near]) + 2 * (pieces == pieces[far])
    else:
        piece = Region(whole(mask.shape), pieces == pieces[near])
        grown = Pieces.grown(np.maximum(values, 1 + BLANK), piece, spacing, [near, far])
        part = part_at(far, near, piece, grown)
        seeds = _attached(piece.mask & ~part, near) + 2 * _attached(part, far)
        if (piece.mask & (seeds == 0)).any():
            neighbourhood = get_neighbourhood(mask.ndim)
            seeds = watershed(np.zeros(mask.shape, bool), seeds, neighbourhood, mask=piece.mask)
    # A piece that holds neither point goes, whole, to the nearer part.
    loose = np.setdiff1d(np.arange(1, count + 1), (pieces[near], pieces[far]))
    if loose.size:
        sizes, at = pixel_sizes(spacing), np.nonzero(mask & (seeds == 0))
        gaps, nearest = ndimage.distance_transform_edt(seeds == 0, sizes, return_indices=True)
        order = np.argsort(-gaps[at])  # The nearest pixel of each piece is written last.
        sides = np.zeros(count + 1, int)
        sides[pieces[at][order]] = seeds[*nearest[:, *at]][order]
        seeds[at] = sides[pieces[at]]
    return np.asarray(seeds == 2)


def _attached(mask: np.ndarray, point: tuple[int, ...]) -> np.ndarray:
    pieces, _ = label_components(mask)
    return np.asarray(pieces == pieces[point])


def between_slices(
    region: Region, axis: int, shape: tuple[int, ...], finder: ObjectFinder | None
) -> list[Region]:
    """A region for each gap between the slices that hold some of one."""
    spacing = np.ones(len(shape)) if finder is None else finder.leaves.spacing
    is_joined = finder is not None and spacing[axis] < FAR
    sizes = pixel_sizes(spacing)
    masks, found = np.moveaxis(region.mask, axis, 0), []
    for first, last in pairwise(np.flatnonzero(masks.reshape(len(masks), -1).any(axis=1)).tolist()):
        if last - first == 1:
            continue
        pair = np.zeros_like(masks[first : last + 1])
        pair[[0, -1]] = masks[[first, last]]
        start = region.box[axis].start + first
        box = (*region.box[:axis], slice(start, start + len(pair)), *region.box[axis + 1 :])
        drawn = Region(box, np.moveaxis(pair, 0, axis)).trimmed()
        margins = np.ceil((_BULGE * len(pair) * sizes[axis] + 2) / spacing).clip(max=_WIDEST)
        margins[axis] = 0
        box = widened(drawn.box, margins.astype(int).tolist(), shape)
        ends = np.moveaxis(drawn.within(box).mask, axis, 0)
        distances = blend(ends[0], ends[-1], len(ends), np.delete(sizes, axis))
        mask = (
            guided(distances, finder.leaves, box, axis) if finder and is_joined else distances > 0
        )
        mask[[0, -1]] = False
        found.append(Region(box, np.moveaxis(mask, 0, axis)))
    return found
