"""Pictures of labels: boundaries, or a colour per label. All are RGBA uint8."""

from collections.abc import Sequence

import numpy as np

BOUNDARY_COLOUR = (255, 235, 0, 200)
PREVIEW_COLOUR = (0, 230, 255, 200)
_PATCH = 8
_FADING = (0.2, 0.35, 0.6), (1, 0.4, 0.04)  # From the share of pixels on lines to their opacity.


def boundaries(labels: np.ndarray, colour: tuple[int, ...]) -> np.ndarray:
    return _unpack(_edges(labels) * np.array(colour, np.uint8).view(np.uint32)[0])


def _edges(labels: np.ndarray) -> np.ndarray:
    """The pixels that differ from their next neighbour along any axis."""
    edges = np.zeros(labels.shape, bool)
    for axis in np.flatnonzero(np.array(labels.shape) > 1).tolist():
        along = np.moveaxis(labels, axis, 0)
        np.moveaxis(edges, axis, 0)[:-1] |= along[1:] != along[:-1]
    return edges


def filled(labels: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """`colours` has a row of RGBA in 0..1 per label."""
    table = np.rint(np.nan_to_num(colours).clip(0, 1) * 255).astype(np.uint8, order="C")
    table[0] = 0
    return _unpack(table.view(np.uint32)[:, 0].take(labels, mode="clip"))


def means(labels: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Per label from 0, the mean of the pixels, which have channels last."""
    flat = labels.ravel().astype(np.intp)
    sizes = np.maximum(np.bincount(flat), 1)
    channels = pixels.reshape(flat.size, -1).T
    return np.stack([np.bincount(flat, channel) / sizes for channel in channels], axis=1)


def _unpack(words: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(words).view(np.uint8).reshape(*words.shape, 4)


def to_screen_pixels(labels: np.ndarray, factors: Sequence[float]) -> np.ndarray:
    """Repeated along each axis by a factor of at least 1, which need not be whole."""
    for axis, factor in reversed([*enumerate(factors)]):
        if factor > 1:
            count = round(labels.shape[axis] * factor)
            places = (np.arange(count) + 0.5) * labels.shape[axis] / count
            labels = labels.take(places.astype(np.intp), axis, mode="clip")
    return labels


def fine_lines(labels: np.ndarray, colour: tuple[int, ...], strength: float) -> np.ndarray:
    """Boundaries in one plane, which fade where they crowd so that they would hide the image."""
    from scipy.ndimage import uniform_filter

    edges = _edges(labels)
    plane = edges.reshape([*(length for length in edges.shape if length > 1), 1, 1][:2])
    padded = np.pad(plane.view(np.uint8), [(0, -length % _PATCH) for length in plane.shape])
    bands = padded.reshape(-1, _PATCH, padded.shape[1])
    counts = np.add.reduceat(bands.sum(axis=1, dtype=np.uint8), range(0, bands.shape[2], _PATCH), 1)
    crowding = uniform_filter(counts / np.float32(_PATCH**2), 5)
    colours = np.empty((*crowding.shape, 4), np.uint8)
    colours[...] = colour
    colours[..., 3] = colour[3] * strength * np.interp(crowding, *_FADING)
    words = (colours.view(np.uint32)[..., 0].repeat(_PATCH, 1)[:, None] * bands).reshape(
        padded.shape
    )
    return _unpack(words[: len(plane), : plane.shape[1]].reshape(labels.shape))
