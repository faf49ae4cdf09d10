"""Tidying objects: their pieces, holes and outlines, and dropping those that should not count."""

import math
from collections.abc import Collection, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .._grid.boxes import (
    Box,
    corner_of,
    faces_touched,
    relative,
    shape_of,
    widened,
)
from .._util.lazy import Array
from .._util.workers import Workers
from ._components import Components, label_components
from ._finding.sections import snapped
from ._finding.stack import Stack
from ._objects import ObjectFinder
from ._pieces import FAR, pixel_sizes
from .regions import Edit, Point, Region, in_plane

_SMOOTHING, _MOST_SMOOTHING = 0.2, 3.0  # Gaussian σ: in radii, and at most in pixels.
_SMOOTHING_MARGIN = 3  # Pixels by which smoothing can move an outline outwards.
_MAX_BOX_RATIO = 8  # Of the pixels in a common bounding box to those in separate ones.
_NO_INDICES = np.empty(0, np.intp)


class Cleaning(NamedTuple):
    largest: bool
    fill: bool
    smooth: bool
    snap: bool
    min_size: int
    border: bool
    is_by_piece: bool  # A class is many objects.
    cut_faces: Collection[tuple[int, int]]  # Where the image goes on beyond the annotation.


class _PixelChange(NamedTuple):
    """The flat indices of the pixels that an object loses, and of those that it would gain."""

    removed: np.ndarray
    added: np.ndarray


def cleaned(
    annotation: Array,
    frame: Box,
    label: int | None,
    how: Cleaning,
    finder: ObjectFinder | None,
    workers: Workers,
) -> Edit:
    """The edit that post-processes `label` in `frame`, or every label if it is None.

    All labels first lose pixels, and then grow only into background pixels.
    """
    before = np.asarray(annotation[frame])
    components = Components.from_labels(before if label is None else before == label)
    objects = components.group_by_label()
    if how.is_by_piece:
        objects = list(np.arange(components.labels.size)[:, None])

    def clean_object(indices: np.ndarray) -> _PixelChange:
        kept = _filter_components(components, indices, how)
        removed = [components.get_flat_indices(np.setdiff1d(indices, kept, assume_unique=True))]
        added = [_NO_INDICES]
        if kept.size and (how.snap or how.smooth or how.fill):
            old = _crop_components(components, kept)
            new = _refine_outlines(old, frame, how, finder)
            for old_region, new_region in zip(old, new, strict=True):
                removed.append(_get_flat_indices(old_region - new_region, before.shape))
                added.append(_get_flat_indices(new_region - old_region, before.shape))
        return _PixelChange(np.concatenate(removed), np.concatenate(added))

    changes = workers.map(clean_object, objects)
    values = [label or components.labels[indices[0]] for indices in objects]
    return _combine_changes(before, corner_of(frame), values, changes)


def _combine_changes(
    before: np.ndarray, offset: Point, labels: list[int], changes: list[_PixelChange]
) -> Edit:
    """One edit of the crop `before` at `offset`. A contested pixel goes to the first label."""
    removed = np.concatenate([_NO_INDICES, *(change.removed for change in changes)])
    added = np.concatenate([_NO_INDICES, *(change.added for change in changes)])
    values = np.repeat(np.array(labels, before.dtype), [change.added.size for change in changes])
    is_free = (before.flat[added] == 0) | np.isin(added, removed)
    indices, firsts = np.unique(np.append(added[is_free], removed), return_index=True)
    values = np.append(values[is_free], np.zeros(removed.size, before.dtype))[firsts]
    is_changed = values != before.flat[indices]
    coordinates = np.transpose(np.unravel_index(indices[is_changed], before.shape)) + offset
    index_type = np.int16 if coordinates.max(initial=0) < 2**15 else np.intp  # napari keeps them.
    return Edit(tuple(coordinates.T.astype(index_type)), values[is_changed])


def _get_flat_indices(region: Region, shape: tuple[int, ...]) -> np.ndarray:
    return np.asarray(np.ravel_multi_index(region.indices(), shape))


def _filter_components(components: Components, indices: np.ndarray, how: Cleaning) -> np.ndarray:
    """Of the components of one object, those that pass `largest`, `border` and `min_size`."""
    faces = faces_touched(components.get_box(indices), components.shape)
    # Of an object that continues in the next region, the size and largest component are unknown.
    is_complete = faces.isdisjoint(how.cut_faces)
    if how.largest and is_complete and indices.size > 1:
        indices = components.select_largest(indices)
        faces = faces_touched(components.get_box(indices), components.shape)
    is_on_border = bool(faces.difference(how.cut_faces))
    is_small = is_complete and components.sizes[indices].sum() < how.min_size
    return indices[:0] if (how.border and is_on_border) or is_small else indices


def _crop_components(components: Components, indices: np.ndarray) -> list[Region]:
    """One region for all components, or one for each if their common box would be mostly empty."""
    separate_pixels = (np.diff(components.bounds[indices], axis=1) + _SMOOTHING_MARGIN).prod(axis=2)
    if math.prod(shape_of(components.get_box(indices))) <= _MAX_BOX_RATIO * separate_pixels.sum():
        return [components.get_region(indices)]
    return [components.get_region(index) for index in indices[:, None]]


def _refine_outlines(
    regions: list[Region], frame: Box, how: Cleaning, finder: ObjectFinder | None
) -> list[Region]:
    """Apply `snap`, `smooth` and `fill` to the regions of one object."""
    shape = shape_of(frame)
    if how.snap and finder is not None:
        regions = [_snapped(region, frame, finder) for region in regions]
    if how.smooth:
        spacing = np.ones(len(shape)) if finder is None else pixel_sizes(finder.leaves.spacing)
        regions = _smooth_regions(regions, shape, spacing)
    if how.fill:
        regions = [_fill_holes(region, shape) for region in regions]
    return regions


def _fill_holes(region: Region, shape: tuple[int, ...]) -> Region:
    lengths = zip(region.mask.shape, shape, strict=True)
    squeezed_shape = [length for length, frame_length in lengths if frame_length > 1] or [1]
    filled = ndimage.binary_fill_holes(region.mask.reshape(squeezed_shape))
    return Region(region.box, filled.reshape(region.mask.shape))


def _smooth_regions(
    regions: list[Region], shape: tuple[int, ...], spacing: np.ndarray
) -> list[Region]:
    """Blur and threshold them so that their total size stays, which a threshold of 0.5 shrinks."""
    ndim = max(sum(length > 1 for length in shape), 1)
    size = sum(region.size for region in regions)
    sigma = np.clip(_SMOOTHING * (size * spacing.prod()) ** (1 / ndim) / 2, 1, _MOST_SMOOTHING)
    boxes = [widened(region.box, [_SMOOTHING_MARGIN] * len(shape), shape) for region in regions]
    blurred = [
        ndimage.gaussian_filter(
            region.within(box).mask.astype(np.float32), sigma / spacing, mode="nearest"
        )
        for region, box in zip(regions, boxes, strict=True)
    ]
    threshold = min(np.partition(np.concatenate(blurred, axis=None), -size)[-size], 0.5)
    return [Region(box, values >= threshold) for box, values in zip(boxes, blurred, strict=True)]


def _pieces(region: Region) -> Iterator[Region]:
    pieces, _ = label_components(region.mask)
    back = np.negative(corner_of(region.box)).tolist()
    for number, box in enumerate(ndimage.find_objects(pieces), 1):
        yield Region(relative(box, back), pieces[box] == number)


def _snapped(region: Region, frame: Box, finder: ObjectFinder) -> Region:
    held = {axis: part.start for axis, part in enumerate(frame) if part.stop - part.start == 1}
    box = relative(region.box, np.negative(corner_of(frame)).tolist())
    spacing, found = finder.leaves.spacing, []
    far = [axis for axis in range(len(box)) if spacing[axis] >= FAR]
    for index in product(*(range(box[axis].start, box[axis].stop) for axis in far)):
        plane = held | dict(zip(far, index, strict=True))
        part = Region(box, region.mask).within(in_plane(box, plane))
        stack = Stack.through(corner_of(part.box), finder.values, spacing, plane, None)
        for z, section in stack.sections(part).items():
            for piece in _pieces(section):
                found.append(stack.placed(z, snapped(stack.picture(z), piece)))
    box, mask = Region.union(found)
    return Region(relative(box, corner_of(frame)), mask)
