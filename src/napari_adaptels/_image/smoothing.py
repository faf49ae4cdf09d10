"""How much to smooth an image, and smoothing it without its masked pixels."""

import math

import numpy as np

from .._grid.boxes import Box
from .._grid.lattice import Lattice
from .._kernels.pixels import BLANK
from .._kernels.smooth import convolve
from .._util.workers import Workers
from .sizes import automatic_count


def sigma_for(noise: float, rgb: bool, lattice: Lattice) -> float:
    """The finest detail of a photograph is mostly texture, which smoothing would only blur."""
    level = noise / 4 if rgb else noise
    # A blur must stay small beside the segments, or rims fill them.
    width = lattice.cube_side(lattice.pixels / automatic_count(lattice.pixels, lattice.ndim))
    sigma = min(0.3 + 0.45 * level, 1.5, max(width / 15, 0.5))
    return 0.0 if level < 0.55 else round(sigma, 1)


def smooth(
    features: np.ndarray, lattice: Lattice, valid: np.ndarray | None, sigma: float, workers: Workers
) -> np.ndarray:
    """A Gaussian of `sigma` pixels of the finest axis. Edge pixels repeat beyond the border."""
    return _filtered(features, lattice, valid, _taps(sigma, lattice), workers)


def sharpen(
    features: np.ndarray, lattice: Lattice, valid: np.ndarray | None, share: float, workers: Workers
) -> np.ndarray:
    """Along z, y and x in turn, add a share of each pixel's differences from its two neighbours."""
    taps = np.array([-share, 1 + 2 * share, -share], np.float32)
    return _filtered(features, lattice, valid, [np.ones(1, np.float32), *[taps] * 3], workers)


def _filtered(
    features: np.ndarray,
    lattice: Lattice,
    valid: np.ndarray | None,
    taps: list[np.ndarray],
    workers: Workers,
) -> np.ndarray:
    if all(axis.size == 1 for axis in taps):
        return features
    overshoots = any((axis < 0).any() for axis in taps)
    smoothed = np.zeros(features.shape, features.dtype)  # `zeros_like` would touch every page.

    def smooth_box(box: Box) -> None:
        for channel in range(features.shape[1]):
            values = _with_margins(lattice.view(features)[..., channel], box, taps)
            if valid is None:
                result = _blur(values, taps)
            else:
                if channel == 0:
                    weights = _with_margins(valid, box, taps)
                    weight = np.maximum(_blur(weights.copy(), taps), 1e-30)
                result = _blur(values * weights, taps) / weight
            if overshoots:
                result.clip(BLANK + 1, -BLANK - 1, out=result)
            if valid is not None:
                result = np.where(valid[box], result, BLANK)
            lattice.view(smoothed)[..., channel][box] = np.rint(result, out=result)

    workers.map(smooth_box, lattice.boxes[1])
    return smoothed


def margins_for(sigma: float, lattice: Lattice) -> list[int]:
    """How far `smooth` looks along each axis."""
    return [axis.size // 2 for axis in _taps(sigma, lattice)] if sigma else [0] * 4


def _taps(sigma: float, lattice: Lattice) -> list[np.ndarray]:
    spans = zip(lattice.spacing, lattice.shape[1:], strict=True)
    return [np.ones(1, np.float32), *(_gaussian(sigma / size, length) for size, length in spans)]


def _gaussian(sigma: float, length: int) -> np.ndarray:
    radius = min(math.floor(2.5 * sigma + 0.25), length - 1)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return (taps / taps.sum()).astype(np.float32)


def _with_margins(image: np.ndarray, box: Box, taps: list[np.ndarray]) -> np.ndarray:
    """A float32 copy of the box, and of as much around it as the taps need."""
    wanted = [(p.start - t.size // 2, p.stop + t.size // 2) for p, t in zip(box, taps, strict=True)]
    inside = image[tuple(slice(max(start, 0), stop) for start, stop in wanted)]
    beyond = [
        (max(-start, 0), max(stop - length, 0))
        for (start, stop), length in zip(wanted, image.shape, strict=True)
    ]
    padded = np.empty([stop - start for start, stop in wanted], np.float32)
    padded[tuple(slice(low, low + n) for (low, _), n in zip(beyond, inside.shape, strict=True))] = (
        inside
    )
    for axis, (low, high) in enumerate(beyond):  # `np.pad` would take one more copy.
        along, end = np.moveaxis(padded, axis, 0), padded.shape[axis] - high
        along[:low], along[end:] = along[low], along[end - 1]
    return padded


def _blur(values: np.ndarray, taps: list[np.ndarray]) -> np.ndarray:
    """Blur in place, and return the part without the margins."""
    for axis_taps, stride in zip(taps, values.strides, strict=True):
        if axis_taps.size > 1:
            convolve(values.reshape(-1), axis_taps, stride // values.itemsize)
    return values[tuple(slice(n - t.size + 1) for n, t in zip(values.shape, taps, strict=True))]
