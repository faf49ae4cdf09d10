"""Separates the specimen from the empty background in one channel of an overview.

`benchmarks/tissue.py` fits `ThresholdParams`, and reports on images that the fit has not seen.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

# Along (slab, y, x), in overview pixels.
_SMOOTHING_SIGMA = (0, 1.5, 1.5)
_TOP_HAT_SIZE = (1, 31, 31)
_WINDOW_SIZE = (1, 15, 15)
_MAD_TO_STD = 1.4826
_FLAT_QUANTILE = 0.02  # At least this fraction of an image is taken to have no structure.
_MAX_FLAT_RATIO = 2.0  # Of the local standard deviation to that at `_FLAT_QUANTILE`.
_EXTREME_TOLERANCE = 0.1  # A fraction of the intensity range.
_MIN_PADDING_STEP = 10.0  # In standard deviations of the noise.


@dataclass(frozen=True)
class ThresholdParams:
    """A pixel is specimen if it passes both `level` thresholds, or both `detail` thresholds.

    The level is the smoothed intensity's difference from the background, and the detail its
    top-hat transform, which finds faint objects under uneven illumination. `snr` is in standard
    deviations of the smoothed background's noise, and `fraction` is of the highest level.
    """

    level_snr: float = 6.0
    level_fraction: float = 0.02
    detail_snr: float = 8.0
    detail_fraction: float = 0.01


def threshold_channel(channel: np.ndarray, params: ThresholdParams) -> np.ndarray:
    """Return where `channel`, with axes (slab, y, x), differs from its background."""
    values = channel.astype(np.float32)
    is_padding = _find_padding(values)
    if is_padding.any():  # Mirrored or repeated pixels would look like structure, or lack noise.
        values[is_padding] = np.quantile(values[~is_padding], _FLAT_QUANTILE)
    is_valid = ~ndimage.maximum_filter(is_padding, _WINDOW_SIZE)
    if not is_valid.any():
        return np.asarray(~is_padding)
    smoothed = ndimage.gaussian_filter(values, _SMOOTHING_SIGMA)
    detail = np.maximum(
        ndimage.white_tophat(smoothed, _TOP_HAT_SIZE), ndimage.black_tophat(smoothed, _TOP_HAT_SIZE)
    )
    background, is_background = _estimate_background(smoothed, is_valid)
    level = abs(smoothed - background)
    contrast = np.quantile(level[is_valid], 0.999)
    noise = _estimate_std(
        (smoothed - ndimage.uniform_filter(smoothed, _WINDOW_SIZE))[is_background]
    )
    mask = level > max(params.level_snr * noise, params.level_fraction * contrast)
    mask |= detail > max(params.detail_snr * noise, params.detail_fraction * contrast)
    return np.asarray(mask & ~is_padding)


def _estimate_std(samples: np.ndarray) -> float:
    return float(_MAD_TO_STD * np.median(abs(samples - np.median(samples))))


def _find_padding(values: np.ndarray) -> np.ndarray:
    """Return the zeros at the image's edge that stitching or rotation has left, if any.

    Unlike a clipped background, they lie far below all other pixels, by the camera's offset.
    """
    is_zero = values == 0
    edge = np.ones(values.shape, bool)
    edge[:, 1:-1, 1:-1] = False
    is_padding = ndimage.binary_propagation(edge & is_zero, mask=is_zero)
    is_interior = ~ndimage.maximum_filter(is_padding, 3)
    is_pair = is_interior[..., 1:] & is_interior[..., :-1]
    if is_padding.any() and is_pair.any():
        noise = _estimate_std(np.diff(values)[is_pair]) / np.sqrt(2)
        if np.quantile(values[is_interior], 0.001) > _MIN_PADDING_STEP * noise > 0:
            return np.asarray(is_padding)
    return np.zeros(values.shape, bool)


def _estimate_background(smoothed: np.ndarray, is_valid: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the background's intensity, and a mask of pixels that are certainly background.

    Of the regions without structure, it is the darkest if nothing is darker, as in fluorescence,
    or the brightest if nothing is brighter, as in bright field. If both or neither hold, as in
    phase contrast, it is the one that is nearest to the intensity at the image's edge.
    """
    local_range = ndimage.morphological_gradient(smoothed, _WINDOW_SIZE)
    max_range = _MAX_FLAT_RATIO * np.quantile(local_range[is_valid], _FLAT_QUANTILE)
    is_flat = is_valid & (local_range <= max_range)
    minimum, maximum = np.quantile(smoothed[is_valid], (0.001, 0.999))
    darkest, brightest = np.quantile(smoothed[is_flat], (0.02, 0.98))
    tolerance = _EXTREME_TOLERANCE * (maximum - minimum)
    candidates = [
        level
        for level, extreme in ((darkest, minimum), (brightest, maximum))
        if abs(level - extreme) <= tolerance
    ]
    edge_level = np.median(np.append(smoothed[:, [0, -1]], smoothed[..., [0, -1]]))
    level = min(candidates or [np.median(smoothed[is_flat])], key=lambda x: abs(x - edge_level))
    distances = np.where(is_flat, abs(smoothed - level), np.inf)
    is_background = distances <= distances.min() + max_range
    return float(np.median(smoothed[is_background])), is_background
