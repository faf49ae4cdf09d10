"""Reads the annotated parts of a label image that is too large to load."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._grid.boxes import (
    Box,
    bounding_box,
    corner_of,
    cut,
    even_sides,
    faces_touched,
    relative,
    whole,
    widened,
    with_axis,
)
from .._image.input import Input
from .._util.lazy import Array, boxes_in_use, read
from ..annotate.work import Work

_TILE_PIXELS = 2**22
_MAX_CROP_COUNT = 12  # A model uses only a few dozen examples.


def crop_annotated_parts(image: Input, labels: Array, work: Work) -> list[tuple[Input, Work]]:
    """Return crops of `image` around the nonzero `labels`, each with the metadata of `work`.

    The crops are a seeded sample of all annotated tiles. Of classes, each class is in at least
    one crop. Of instances, an object that a crop's border cuts is left out of that crop.
    """
    sides = even_sides(image.shape, image.spacing, _TILE_PIXELS)
    margins = [side // 4 for side in sides]
    crops: list[tuple[Input, Work]] = []
    seen_labels = set[int]()
    for tile, tile_labels in _find_annotated_tiles(labels, sides):
        if len(crops) >= _MAX_CROP_COUNT:
            if work.kind == "instances":
                break
            if tile_labels <= seen_labels:
                continue
        seen_labels |= tile_labels
        box = widened(tile, margins, image.shape)
        crop = read(labels, box)
        if work.kind == "instances":
            crop = _remove_cut_objects(crop, faces_touched(box, image.shape))
        position = {"box": [[axis_slice.start, axis_slice.stop] for axis_slice in box]}
        crops.append((_crop_image(image, box), replace(work, labels=crop, image=position)))
    return crops


def _find_annotated_tiles(labels: Array, sides: list[int]) -> Iterator[tuple[Box, set[int]]]:
    """Yield, in a seeded random order, the bounding box and the labels of each annotated tile."""
    blocks = boxes_in_use(labels)
    for index in np.random.default_rng(0).permutation(len(blocks)):
        block = read(labels, blocks[index])
        tile_counts = [-(-length // side) for length, side in zip(block.shape, sides, strict=True)]
        for tile in cut(block.shape, tile_counts):
            if (mask := block[tile] != 0).any():
                offset = np.add(corner_of(blocks[index]), corner_of(tile))
                box = relative(bounding_box(mask), (-offset).tolist())
                yield box, set(np.unique(block[tile][mask]).tolist())


def _remove_cut_objects(labels: np.ndarray, image_faces: set[tuple[int, int]]) -> np.ndarray:
    """Erase the objects on any face of the crop but `image_faces`, unless none would remain."""
    crop_faces = faces_touched(whole(labels.shape), labels.shape)
    cut_labels = [np.unique(labels.take(side, axis)) for axis, side in crop_faces - image_faces]
    remaining = np.where(np.isin(labels, np.concatenate([[0], *cut_labels])), 0, labels)
    return remaining if remaining.any() else labels


def _crop_image(image: Input, box: Box) -> Input:
    data = read(image.data, with_axis(box, image.channel_axis))
    return replace(image, data=data, mask=None if image.mask is None else read(image.mask, box))
