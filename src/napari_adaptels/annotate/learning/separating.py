"""Turning a class into separate objects."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.measure import label as label_pieces
from skimage.segmentation import watershed

from ..._image.input import Input
from ..._image.labels import check_labels
from ..._util.workers import Progress, Workers
from .making import fitting
from .model import input_of
from .objects import ObjectModel

_EXAMPLES, _MOST_TRIED, _FEWEST_PIXELS = 8, 300, 12
_LEAST_SCORE = 0.2  # The class says that something is there.
_CRUMB = 0.15  # Of the usual object.


def objects_of_class(
    image: ArrayLike,
    mask: ArrayLike,
    *,
    workers: int | None = None,
    progress: Progress | None = None,
    **keywords: Any,
) -> np.ndarray:
    """Label the objects in a mask, such as ``classes == 2``, with touching ones apart.

    The pieces that look like single objects are the examples from which all are found. Crumbs
    are dropped. The other keywords are those of :meth:`Model.predict`.
    """
    return separate(
        input_of(image, **keywords), np.asarray(mask), Workers.checked(workers, progress)
    )


def separate(image: Input, mask: np.ndarray, workers: Workers) -> np.ndarray:
    model = ObjectModel.untaught(image)
    scan = model.scan(image, workers)
    mask = (fitting("mask", check_labels(mask, "mask"), image) != 0).reshape(scan.image_shape)
    is_within_frame = np.zeros((3,) * 4, bool)
    is_within_frame[1] = ndimage.generate_binary_structure(3, 1)
    pieces = ndimage.label(mask, is_within_frame)[0]
    sizes = np.bincount(pieces.ravel())
    examples = _single_objects(pieces, sizes)
    model = model.with_lessons(
        model.lesson_on(scan, pieces * np.isin(pieces, examples), None, workers.during(0, 0))
    )
    if not model.is_taught:
        return pieces.astype(np.uint32).reshape(image.shape)
    found = model.candidates(scan, workers.during(0.1, 0.8))
    labels = np.where(mask & (found.scores > _LEAST_SCORE)[found.labels], found.labels, 0)
    count = 0
    for frame, own in zip(labels, pieces, strict=True):
        grown = watershed(np.zeros(frame.shape, np.uint8), frame, mask=own > 0)
        # Where nothing was found, a piece is one object.
        parts = label_pieces(
            np.where(grown, grown, own + (own > 0) * found.scores.size), connectivity=1
        )
        frame[...], count = parts + (parts > 0) * count, count + parts.max()
    is_kept = np.bincount(labels.ravel()) > _CRUMB * np.median(sizes[examples])
    is_kept[0] = False
    workers.report(1)
    return np.asarray((is_kept.cumsum() * is_kept).astype(np.uint32)[labels].reshape(image.shape))


def _single_objects(pieces: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Of the pieces that are no crumbs, those that come nearest to an ellipsoid."""
    boxes, large = ndimage.find_objects(pieces), np.flatnonzero(sizes[1:] >= _FEWEST_PIXELS) + 1
    if large.size:
        large = large[sizes[large] > np.percentile(sizes[large], 80) / 4]
    large, fills = large[:: large.size // _MOST_TRIED + 1], []
    for piece in large:
        points = np.argwhere(pieces[boxes[piece - 1]] == piece)
        fills.append(len(points) / np.sqrt(np.linalg.det(np.cov(points.T) + np.eye(4) / 12)))
    return np.asarray(large[np.argsort(fills)[::-1][: min(_EXAMPLES, -(-large.size // 2))]])
