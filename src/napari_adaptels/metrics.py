"""How well superpixels follow a ground truth."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._image.labels import Codebook, check_labels

_REACH = 2  # A boundary is found if another lies within this many pixels along every axis.


@dataclass(frozen=True)
class Scores:
    """Each score is between 0 and 1, and is the mean over the truths.

    Attributes
    ----------
    cuse : float
        Corrected under-segmentation error: the share of pixels outside the true segment that
        most of their superpixel lies in. Lower is better.
    asa : float
        Achievable segmentation accuracy, ``1 - cuse``.
    recall : float
        TP / true boundary pixels, where TP counts the true boundary pixels with a superpixel
        boundary in their 5 × 5 window.
    precision : float
        TP / (TP + FP), where FP counts the superpixel boundary pixels with no true boundary in
        their window.
    f_measure : float
        The harmonic mean of recall and precision.
    """

    cuse: float
    asa: float
    recall: float
    precision: float
    f_measure: float


def evaluate(labels: ArrayLike, truths: ArrayLike | Iterable[ArrayLike]) -> Scores:
    """Score superpixels against one or several true segmentations.

    Parameters
    ----------
    labels : array of int or bool
        The superpixels, with any number of axes. 0 is a label like any other.
    truths : array of int or bool, or a sequence or stack of them
        True segmentations, each of the shape of `labels`.

    Returns
    -------
    Scores
        `cuse`, `asa`, `recall`, `precision` and `f_measure`, each taken per truth and averaged.
        With no boundary to find, recall is 1; with none drawn, precision is 1.

    Examples
    --------
    >>> evaluate([[1, 1, 1, 2]], [[5, 5, 7, 7]])
    Scores(cuse=0.25, asa=0.75, recall=1.0, precision=1.0, f_measure=1.0)
    """
    labels = check_labels(labels)
    checked = [_check_truth(truth, labels, "truths") for truth in _each(truths, labels.ndim)]
    codes = Codebook.of(labels).encode(labels)
    boundary = _boundary(codes)
    scores = []
    for truth in checked:
        true_codes = Codebook.of(truth).encode(truth)
        inside = _majorities(codes, true_codes).shared.sum()
        region_scores = (labels.size - inside) / labels.size, inside / labels.size
        scores.append((*region_scores, *_boundary_scores(boundary, _boundary(true_codes))))
    return Scores(*np.mean(scores, axis=0).tolist())


def achievable_iou(labels: ArrayLike, truth: ArrayLike) -> float:
    """How well whole superpixels can outline the true objects.

    Each superpixel goes to the object, or the background, that holds most of it; in a tie, to
    the lowest label. The result is the mean intersection over union of the objects.

    Parameters
    ----------
    labels : array of int or bool
        The superpixels, with any number of axes. 0 is a label like any other.
    truth : array of int or bool
        One label per object, and 0 for the background, in the shape of `labels`.

    Returns
    -------
    float
        Between 0 and 1; 1 if there are no objects.

    Examples
    --------
    >>> achievable_iou([[1, 2, 2, 2]], [[0, 0, 9, 9]])
    0.6666666666666666
    """
    labels = check_labels(labels)
    truth = _check_truth(truth, labels, "truth")
    codebook = Codebook.of(truth)
    best = _majorities(Codebook.of(labels).encode(labels), codebook.encode(truth))
    intersection = np.bincount(best.segment, best.shared, len(codebook.values))
    painted = np.bincount(best.segment, best.size, len(codebook.values))
    union = painted + best.true_size - intersection
    is_object = (best.true_size > 0) & (codebook.values != 0)
    return float(np.mean(intersection[is_object] / union[is_object])) if is_object.any() else 1.0


def leaks(labels: ArrayLike, truth: ArrayLike) -> np.ndarray:
    """Where superpixels reach across the true boundaries: the pixels that CUSE counts.

    Parameters
    ----------
    labels, truth : array of int or bool
        Of one shape. 0 is a label like any other.

    Returns
    -------
    ndarray of bool
        True outside the true segment that holds most of the pixel's superpixel.

    Examples
    --------
    >>> leaks([1, 1, 1, 2], [5, 5, 7, 7])
    array([False, False,  True, False])
    """
    labels = check_labels(labels)
    truth = _check_truth(truth, labels, "truth")
    codes, true_codes = (Codebook.of(array).encode(array) for array in (labels, truth))
    return _majorities(codes, true_codes).segment.astype(np.uint32)[codes] != true_codes


def explained_variation(labels: ArrayLike, image: ArrayLike) -> float:
    """The share of an image's variance that is left when each superpixel takes its mean.

    Parameters
    ----------
    labels : array of int or bool
        The superpixels. Pixels with label 0 are left out.
    image : array_like
        In the shape of `labels`, or with one more axis, of channels, last.

    Returns
    -------
    float
        Between 0 and 1; 1 for a constant image.

    Examples
    --------
    >>> explained_variation([1, 1, 2, 2], [0, 2, 2, 4])
    0.5
    """
    labels, image = check_labels(labels), np.asarray(image)
    if labels.shape not in (image.shape, image.shape[:-1]):
        raise ValueError(f"image must match labels in shape, {labels.shape}, not {image.shape}.")
    inside = slice(None) if labels.all() else labels.ravel() != 0
    codes = Codebook.of(labels).encode(labels).ravel()[inside].astype(np.intp)
    if codes.size == 0:
        return 1.0
    sizes, between, total = np.maximum(np.bincount(codes), 1), 0.0, 0.0
    for channel in image.reshape(labels.size, -1).T:
        values = channel[inside].astype(float)
        values -= values.mean()
        between += (np.bincount(codes, values) ** 2 / sizes).sum()
        total += np.einsum("i,i", values, values)
    return float(between / total) if total else 1.0


def _each(truths: Any, ndim: int) -> list[Any]:
    """One truth, or several, as a list."""
    if hasattr(truths, "ndim"):
        return list(truths) if truths.ndim == ndim + 1 and len(truths) else [truths]
    items = list(truths) if isinstance(truths, Iterable) else truths
    return items if isinstance(items, list) and items and np.ndim(items[0]) >= ndim else [items]


def _check_truth(truth: ArrayLike, labels: np.ndarray, name: str) -> np.ndarray:
    array = check_labels(truth, name)
    if array.shape != labels.shape:
        raise ValueError(f"{name} must match labels in shape, {labels.shape}, not {array.shape}.")
    return array


class _Majorities(NamedTuple):
    segment: np.ndarray  # Per superpixel: the code of the true segment that holds most of it,
    shared: np.ndarray  # the pixels that the two share,
    size: np.ndarray  # and all its pixels.
    true_size: np.ndarray  # Per true code.


def _majorities(codes: np.ndarray, true_codes: np.ndarray) -> _Majorities:
    from ._kernels.contacts import overlaps

    superpixel, segment, shared = overlaps(codes, true_codes)
    size = np.bincount(superpixel, shared)
    most = np.zeros_like(size)
    np.maximum.at(most, superpixel, shared)
    is_most = shared == most[superpixel]
    winner = np.full(len(size), segment.max())
    np.minimum.at(winner, superpixel[is_most], segment[is_most])
    return _Majorities(winner, most, size, np.bincount(segment, shared))


class _Boundary(NamedTuple):
    """Two masks, packed eight pixels to a byte along the last axis."""

    on: np.ndarray
    near: np.ndarray


def _boundary(codes: np.ndarray) -> _Boundary:
    """The pixels that differ from the next one along some axis, and those within reach of them."""
    differs = np.zeros(codes.shape, bool)
    for axis in range(codes.ndim):
        lines = codes.swapaxes(0, axis)
        differs.swapaxes(0, axis)[:-1] |= lines[:-1] != lines[1:]
    near = on = np.packbits(differs, axis=-1)
    for _ in range(_REACH):
        near = _grown(near)
    return _Boundary(on, near)


def _grown(bits: np.ndarray) -> np.ndarray:
    """A packed mask, one pixel wider on every side."""
    grown = bits | bits << 1 | bits >> 1
    grown[..., :-1] |= bits[..., 1:] >> 7
    grown[..., 1:] |= bits[..., :-1] << 7
    for axis in range(bits.ndim - 1):
        lines = grown.swapaxes(0, axis)
        lines[:-1] |= lines[1:]
        lines[1:] |= lines[:-1]
    return grown


def _boundary_scores(drawn: _Boundary, true: _Boundary) -> tuple[float, float, float]:
    found, missed, spurious = (
        int(np.bitwise_count(bits).sum())
        for bits in (true.on & drawn.near, true.on & ~drawn.near, drawn.on & ~true.near)
    )
    recall = found / (found + missed) if missed else 1.0
    precision = found / (found + spurious) if spurious else 1.0
    return recall, precision, 2 * recall * precision / ((recall + precision) or 1)
