"""Whether a class model reads an image on its training image's intensity scale or on its own.

Stretching an image to its own range compensates for a change of exposure or of units, but it also
turns the noise of a field that holds one class into contrast. `compare_channel` tells the cases
apart from statistics of the pixel values. `benchmarks/rest_controls.py` measures the outcome.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ..._image.preparing import Recipe
from ..._image.sampling import sample_runs, spread
from ..._image.source import Source
from .evidence import EDGE_KURTOSIS, measure_kurtosis
from .files import parse_array, require

_MAX_TILE_COUNT = 2048
_RUN_COUNT = 2**13
_BINS_PER_SIDE = 4
_TAIL = 0.002
# Gaussian noise reaches these ratios of contrast to floor, if it is white and if it is smooth.
_NOISE_CONTRAST_RATIOS = (3, 6)
_MIN_CONTRAST_RATIO = 1 / 8  # Fainter edges, at the same noise, are debris.
_MIN_CONTRAST_RATIO_AT_GAIN = 1 / 3  # Edges this strong are explained by the gain.
_MIN_ASYMMETRY = 2.5
_MIN_SIDE_FRACTION = 0.2
_MIN_SMOOTHNESS = 3  # White noise has 1.
_RANGE_TOLERANCE = 0.25
_LEVEL_TOLERANCE = 0.1
_SAME_NOISE_RATIO = 1.3
_SAME_TEXTURE_RATIO = 1.5
_OTHER_UNITS_RATIO = 16


class ChannelStatistics(NamedTuple):
    """Of tiles of 4 × 4 bins of 4 × 4 pixels, in the units of the pixel values."""

    low: float  # This and the next two are quantiles of the bins' means.
    median: float
    high: float
    kurtosis: float  # See `measure_kurtosis`.
    rounding: float  # The standard deviation of the quantization error.
    contrast: float  # The standard deviation between bins, in the tiles where it is highest.
    floor: float  # The same in the calm tiles.
    pixel_noise: float  # The standard deviation within bins, in the calm tiles.

    @property
    def width(self) -> float:
        return max(self.high - self.low, self.pixel_noise)


class Match(IntEnum):
    """How a channel relates to that of a training image. Lower is stronger evidence."""

    SAME_SCALE = 0
    OTHER_SCALE = 1
    FEATURELESS = 2


@dataclass(frozen=True, eq=False)
class Exposure:
    """The intensities of a training image, and how its features and leaves were computed."""

    statistics: np.ndarray  # A row of `ChannelStatistics` per channel; one row for RGB.
    class_levels: np.ndarray  # (rows of `statistics`, painted classes)
    ranges: np.ndarray
    darks: np.ndarray | None
    has_outliers: bool
    noise: float
    sigma: float
    leaf_threshold: float

    @classmethod
    def from_recipe(
        cls, statistics: np.ndarray, class_levels: np.ndarray, recipe: Recipe, leaf_threshold: float
    ) -> Exposure:
        scaling = recipe.scaling
        return cls(
            statistics,
            class_levels,
            scaling.ranges,
            scaling.darks,
            bool(scaling.has_outliers),
            float(recipe.noise),
            float(recipe.sigma),
            float(leaf_threshold),
        )

    def to_json(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, values: dict[str, Any], channel_count: int, is_rgb: bool) -> Exposure:
        """Validate the result of `to_json`. Raises ValueError or KeyError if it is damaged."""

        def get_array(name: str, *shape: int | None) -> np.ndarray:
            return parse_array(values[name], name, *shape)

        row_count = 1 if is_rgb else channel_count
        exposure = cls(
            get_array("statistics", row_count, len(ChannelStatistics._fields)),
            get_array("class_levels", row_count, None),
            get_array("ranges", channel_count, 2),
            None if values["darks"] is None else get_array("darks", channel_count),
            bool(values["has_outliers"]),
            *(float(get_array(name)) for name in ("noise", "sigma", "leaf_threshold")),
        )
        is_positive = (np.diff(exposure.ranges) > 0).all() and (
            exposure.statistics[:, 4:] > 0
        ).all()
        require(is_positive and exposure.class_levels.size, "an exposure is wrong")
        require(0 <= exposure.sigma < 100 and exposure.leaf_threshold > 0, "a sigma or T is wrong")
        return exposure

    def compare(self, statistics: np.ndarray, is_resampled: bool) -> list[Match]:
        """Compare each row of another image's `statistics` with this image's."""
        if is_resampled:  # Its noise says nothing about its exposure.
            statistics = np.column_stack([statistics[:, :-1], self.statistics[:, -1]])
        is_rgb = len(self.statistics) < len(self.ranges)
        matches = []
        for row, trained, levels in zip(
            statistics, self.statistics, self.class_levels, strict=True
        ):
            own = ChannelStatistics(*row)
            reference = ChannelStatistics(*trained)
            # An RGB image is never stretched, only shifted towards the trained stain. That is
            # safe if it spans the whole range.
            is_complete = own.width > (1 - _LEVEL_TOLERANCE) * reference.width
            if is_rgb and is_complete and own != reference:
                matches.append(Match.OTHER_SCALE)
            else:
                matches.append(compare_channel(own, reference, levels))
        return matches

    def apply(self, recipe: Recipe, statistics: np.ndarray, matches: Sequence[Match]) -> Recipe:
        """Return another image's `recipe`, with this scale wherever `matches` allows it."""
        ranges = self.ranges.copy()
        for index, match in enumerate(matches):
            channels = slice(None) if recipe.scaling.rgb else index
            own = ChannelStatistics(*statistics[index])
            reference = ChannelStatistics(*self.statistics[index])
            is_converted = match == Match.FEATURELESS and _has_other_units(own, reference)
            if match == Match.OTHER_SCALE or (is_converted and recipe.scaling.rgb):
                ranges[channels] = recipe.scaling.ranges[channels]
            elif is_converted:  # Without a common scale, it is taken for the commonest class.
                gain = own.pixel_noise / reference.pixel_noise
                gain = gain if gain < 1 / _OTHER_UNITS_RATIO else max(gain, 1)
                gain = max(gain, own.width / (_RANGE_TOLERANCE * reference.width))
                ranges[channels] = own.median + gain * (ranges[channels] - reference.median)
        # The square root that evens out photon noise is taken of both images or of neither.
        darks = self.darks
        if darks is not None:
            gains = np.ptp(ranges, axis=1) / np.ptp(self.ranges, axis=1)
            darks = ranges[:, 0] + gains * (darks - self.ranges[:, 0])
        scaling = replace(recipe.scaling, ranges=ranges, darks=darks)
        if Match.OTHER_SCALE in matches:
            return replace(recipe, scaling=scaling)
        scaling = replace(scaling, has_outliers=self.has_outliers)
        return replace(recipe, scaling=scaling, noise=self.noise, sigma=self.sigma)


def select_channels(values: np.ndarray, is_rgb: bool) -> np.ndarray:
    """Return the channels, on the last axis, that are compared. For RGB that is their mean."""
    values = values.astype(np.result_type(values, np.float32))
    return values @ np.full((3, 1), 1 / 3, values.dtype) if is_rgb else values


def measure_statistics(source: Source, quantization_steps: np.ndarray) -> np.ndarray:
    """Return a row of `ChannelStatistics` for each channel that is compared."""
    for bin_side in (4, 2, 1):
        if (tiles := _sample_tiles(source, _BINS_PER_SIDE * bin_side)).size:
            break
    else:  # No tile is wholly valid: single pixels give the levels alone.
        pixels = source.data[source.validity]
        pixels = pixels if pixels.size else np.zeros((1, pixels.shape[-1]))
        tiles = pixels[spread(len(pixels), _MAX_TILE_COUNT), None, None].repeat(4, 1).repeat(4, 2)
    tiles = np.moveaxis(select_channels(tiles, source.rgb), -1, 0)
    bins = tiles.reshape(*tiles.shape[:2], _BINS_PER_SIDE, bin_side, _BINS_PER_SIDE, bin_side)
    bins = bins.swapaxes(3, 4).reshape(*tiles.shape[:2], _BINS_PER_SIDE**2, -1)
    means = bins.mean(axis=3)
    between = means.std(axis=2)
    within = np.sqrt(np.square(bins - means[..., None]).mean(axis=(2, 3)))
    rounding = (quantization_steps[: len(tiles)] / 12**0.5).clip(min=1e-100)
    return np.column_stack(
        [
            *np.quantile(means, [_TAIL, 0.5, 1 - _TAIL], axis=(1, 2)),
            measure_kurtoses(source, quantization_steps),
            rounding,
            np.maximum(np.quantile(between, 1 - _TAIL, axis=1), rounding),
            np.maximum(np.quantile(between, 0.25, axis=1), rounding),
            np.maximum(np.quantile(within, 0.25, axis=1), rounding),
        ]
    )


def measure_kurtoses(source: Source, quantization_steps: np.ndarray) -> list[float]:
    """Apply `measure_kurtosis` to each channel that is compared."""
    valid = source.valid if source.valid is not None and source.valid.any() else None
    runs = np.moveaxis(sample_runs(source.data, valid, _RUN_COUNT), 0, -1)
    runs = np.moveaxis(select_channels(np.nan_to_num(runs, posinf=0, neginf=0), source.rgb), -1, 0)
    return [*map(measure_kurtosis, runs, quantization_steps, strict=False)]


def _sample_tiles(source: Source, side: int) -> np.ndarray:
    """Return (count, side, side, channels) from all over the image, without masked pixels."""
    frame_count, depth, height, width, _ = source.data.shape
    counts = frame_count, depth, height // side, width // side
    if not all(counts):
        return np.empty(0)
    frames, z, y, x = np.unravel_index(spread(int(np.prod(counts)), _MAX_TILE_COUNT), counts)

    def gather(array: np.ndarray) -> np.ndarray:
        windows = np.lib.stride_tricks.sliding_window_view(array, (side, side), axis=(2, 3))
        return np.asarray(windows[frames, z, y * side, x * side])

    tiles = np.moveaxis(gather(source.data), 1, -1)
    return tiles if source.valid is None else tiles[gather(source.valid).all(axis=(1, 2))]


def compare_channel(
    own: ChannelStatistics, reference: ChannelStatistics, class_levels: np.ndarray
) -> Match:
    """Classify a channel by that of a training image, whose classes have `class_levels`."""
    if own == reference:
        return Match.SAME_SCALE
    margin = _RANGE_TOLERANCE * reference.width
    is_within = reference.low - margin <= own.low and own.high <= reference.high + margin
    noise_ratio = own.pixel_noise / reference.pixel_noise
    is_calibrated = is_within and noise_ratio > 1 / _SAME_NOISE_RATIO
    has_same_noise = is_calibrated and noise_ratio < _SAME_NOISE_RATIO
    tolerance = _LEVEL_TOLERANCE * np.ptp(class_levels)
    is_present = (own.low - tolerance <= class_levels) & (class_levels <= own.high + tolerance)
    is_narrow = own.width < reference.width / 2
    contrast_ratio = own.contrast / reference.contrast
    if has_same_noise and is_present.all() and contrast_ratio > _MIN_CONTRAST_RATIO_AT_GAIN:
        return Match.SAME_SCALE
    if has_same_noise and _is_shortened_on_one_side(own, reference):
        return Match.SAME_SCALE
    # A lower exposure keeps the commonest class, and moves the others towards it.
    commonest = abs(class_levels - reference.median).argmin()
    if is_calibrated and is_narrow and is_present.any() and not is_present[commonest]:
        return Match.FEATURELESS

    smoothness = _BINS_PER_SIDE * own.floor / own.pixel_noise
    white_ratio, smooth_ratio = _NOISE_CONTRAST_RATIOS
    noise_contrast = np.clip(white_ratio * smoothness, white_ratio, smooth_ratio) * own.floor
    floor_ratio = own.floor / reference.floor
    gain = max(noise_ratio, floor_ratio)
    if own.pixel_noise <= own.rounding:  # Compression removes noise without any change of gain.
        gain = max(gain, own.rounding / reference.rounding)
    min_ratio = min(_MIN_CONTRAST_RATIO, _MIN_CONTRAST_RATIO_AT_GAIN * gain)
    if own.contrast > max(noise_contrast, min_ratio * reference.contrast):
        return Match.OTHER_SCALE

    # If texture fills the training image, no edge stands out in it either.
    is_smooth_noise = smoothness > _MIN_SMOOTHNESS and own.kurtosis < EDGE_KURTOSIS
    if is_smooth_noise and reference.kurtosis > 2 * EDGE_KURTOSIS:
        return Match.FEATURELESS
    if contrast_ratio < floor_ratio / 2:
        return Match.FEATURELESS
    gains = own.width / reference.width, floor_ratio, contrast_ratio
    is_scaled_copy = max(gains) < _SAME_NOISE_RATIO * min(gains)
    is_scaled_copy &= _SAME_TEXTURE_RATIO * noise_ratio > floor_ratio
    if has_same_noise and floor_ratio > 1 / _SAME_TEXTURE_RATIO:
        return Match.SAME_SCALE
    is_subrange = is_within and own.width < reference.width * (1 - _RANGE_TOLERANCE)
    return Match.FEATURELESS if is_subrange and not is_scaled_copy else Match.OTHER_SCALE


def _is_shortened_on_one_side(own: ChannelStatistics, reference: ChannelStatistics) -> bool:
    """Whether the range lost its dark or its bright end alone, which no gain can cause."""
    sides, trained_sides = np.diff([own[:3], reference[:3]])
    if trained_sides.min() < _MIN_SIDE_FRACTION * reference.width:
        return False
    ratios = sides / trained_sides
    return bool(ratios.max() > max(_MIN_ASYMMETRY * ratios.min(), 1 / 2))


def _has_other_units(own: ChannelStatistics, reference: ChannelStatistics) -> bool:
    is_outside = not reference.low - reference.width < own.median < reference.high + reference.width
    magnitude = max(abs(own.low), abs(own.high))
    is_tiny = _OTHER_UNITS_RATIO * magnitude < abs(reference.median)
    return is_outside or (is_tiny and _OTHER_UNITS_RATIO * own.pixel_noise < reference.pixel_noise)
