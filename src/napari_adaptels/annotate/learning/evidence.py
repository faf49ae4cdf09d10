"""The test of whether an image contains any object of the kind that a model was trained on.

The network normalizes contrast locally, so it outlines noise and faint debris in an empty field.
The objects of a frame are therefore kept only if one of them is evidence, in the units of the
image file, that the frame is not empty. `benchmarks/rest_controls.py` measures the outcome.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .cells import SIZE

_BAND_SIDES = (3, round(2 * SIZE))
_FLOOR_QUANTILE = 0.25
_FLOOR_QUANTILE_IN_SIGMAS = 0.32  # Of the magnitude of a normal variable.
_MIN_SIGNIFICANCE = 3.5  # The blobs of Gaussian noise reach about 3 deviations.
_MIN_RELATIVE_SCORE = 0.9
_MAX_REQUIRED_SCORE = 0.8
_POPULATION_SCORE_MARGIN = 0.05
_MIN_CONTRAST_RATIO = 1 / 5
_FULL_CONTRAST_RATIO = 1 / 2
_MIN_CONTRAST_RATIO_AT_SAME_SIZE = 1 / 16
_MIN_CROWD_COUNT = 6
_MAX_NOISE_LOSS = 2
_MAX_SIZE_RATIO = 1.3
_MIN_QUANTIZATION_STEPS = 1.5
EDGE_KURTOSIS = 0.4
_MAX_GAIN_OF_OTHER_UNITS = 1 / 4


def compute_contrast(planes: np.ndarray) -> np.ndarray:
    """Return the magnitude of (planes, y, x) after a band-pass filter at the objects' scale."""
    fine, coarse = (ndimage.uniform_filter(planes, side, axes=(1, 2)) for side in _BAND_SIDES)
    return np.asarray(abs(fine - coarse))


def estimate_noise_floor(contrast: np.ndarray, tones: np.ndarray | None = None) -> float:
    """Estimate the standard deviation of the background from the result of `compute_contrast`.

    If the image has masked pixels, pass its `tones`, which are exactly 0 there.
    """
    if tones is not None and tones.any():
        contrast = contrast[tones != 0]
    elif tones is not None:
        return math.nan
    sample = contrast.ravel()[:: contrast.size // 2**13 | 1]
    return float(np.quantile(sample, _FLOOR_QUANTILE)) / _FLOOR_QUANTILE_IN_SIGMAS


def measure_kurtosis(runs: np.ndarray, quantization_step: float) -> float:
    """Return the excess kurtosis of the differences within (5, n) runs of pixels.

    It is near 0 for Gaussian noise with any spectrum. Edges raise it above `EDGE_KURTOSIS`.
    """
    is_unclipped = ((runs > runs.min()) & (runs < runs.max())).all(axis=0)
    differences = (runs[3] - runs[1])[is_unclipped]
    if not differences.size or (deviation := differences.std()) <= quantization_step:
        return 0
    return float(np.mean((differences / deviation) ** 4) - 3)


class NoiseLevels(NamedTuple):
    """Three measures that all scale with an image's gain."""

    floor: float  # At the scale of the objects.
    pixel_noise: float
    quantization_step: float

    @property
    def rounded(self) -> tuple[float, float]:
        """The floor and the pixel noise, neither below the quantization error."""
        rounding = self.quantization_step / 12**0.5
        return max(self.floor, rounding), max(self.pixel_noise, rounding)


class Candidates(NamedTuple):
    """The objects that the network found in one frame. Intensities are in the image's units."""

    scores: np.ndarray
    contrasts: np.ndarray
    size_ratios: np.ndarray  # Linear size over the expected one.
    noise: NoiseLevels


class Reference(NamedTuple):
    """What the examples look like. Intensities are in the units of their image."""

    score: float
    contrast: float
    noise: NoiseLevels
    scales: np.ndarray  # As in `Intensities`.

    @property
    def min_score(self) -> float:
        """The score of an object that the network finds about as convincing as the examples."""
        return min(_MIN_RELATIVE_SCORE * self.score, _MAX_REQUIRED_SCORE)

    def compare_noise(self, noise: NoiseLevels) -> tuple[float, float]:
        """Return the floor and the pixel noise of `noise`, each over the examples'."""
        floor, pixel_noise = np.divide(noise.rounded, np.maximum(self.noise.rounded, 1e-300))
        return float(floor), float(pixel_noise)

    def count_distinct(self, candidates: Candidates) -> int:
        """Count the candidates that have the examples' contrast and stand out from the noise."""
        significant = _MIN_SIGNIFICANCE * candidates.noise.rounded[0]
        min_contrast = max(_FULL_CONTRAST_RATIO * self.contrast, significant)
        return int(np.count_nonzero(candidates.contrasts >= min_contrast))

    def find_evidence(self, candidates: Candidates, is_structured: bool | None) -> np.ndarray:
        """Return which candidates show that their frame is not empty.

        `is_structured` says whether the image differs from noise with its power spectrum. It is
        None if too little was found to tell.
        """
        scores, contrasts, size_ratios, noise = candidates
        is_convincing = scores >= self.min_score
        if not scores.size:
            return is_convincing
        ratios = contrasts / max(self.contrast, 1e-300)
        is_significant = contrasts >= _MIN_SIGNIFICANCE * noise.rounded[0]
        is_bright = (ratios >= _MIN_CONTRAST_RATIO) & (
            is_significant | (is_structured is not False)
        )

        # Fainter objects count only if, as a population, they resemble the examples.
        typical_ratio = np.quantile(ratios, 0.75)
        floor_ratio, noise_ratio = self.compare_noise(noise)
        gain = min(max(floor_ratio, noise_ratio), 1)
        # A change of gain scales the pixel noise too, whereas compression removes it.
        min_ratio = _FULL_CONTRAST_RATIO if _MAX_NOISE_LOSS * noise_ratio > gain else math.inf
        min_significant_ratio = _FULL_CONTRAST_RATIO
        if abs(np.log(np.median(size_ratios))) < math.log(_MAX_SIZE_RATIO):
            min_ratio = _MIN_CONTRAST_RATIO
            min_significant_ratio = _MIN_CONTRAST_RATIO_AT_SAME_SIZE
        step_ratio = noise.quantization_step / max(self.noise.quantization_step, 1e-300)
        if max(gain, step_ratio) < _MAX_GAIN_OF_OTHER_UNITS:
            min_significant_ratio = 0
        is_dimmed = is_significant & (typical_ratio >= min_significant_ratio * gain)
        is_dimmed |= bool(is_structured and typical_ratio >= min_ratio * gain)
        is_dimmed &= contrasts >= _MIN_QUANTIZATION_STEPS * noise.quantization_step
        is_dimmed &= np.quantile(scores, 0.75) >= self.min_score - _POPULATION_SCORE_MARGIN

        # An object that the image's edge cuts has a low score, and so has every object of a
        # degraded image. At full contrast and size they count if they are distinct or many.
        is_full = (ratios >= _FULL_CONTRAST_RATIO) & (size_ratios > 1 / _MAX_SIZE_RATIO)
        is_crowd = bool(is_structured) and np.count_nonzero(is_full) >= _MIN_CROWD_COUNT
        is_obvious = is_full & (is_significant | is_crowd)
        return np.asarray(is_obvious | (is_convincing & (is_bright | is_dimmed)))
