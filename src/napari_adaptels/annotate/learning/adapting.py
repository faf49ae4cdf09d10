"""Adaptation to an image that has no examples: its intensity scale and the size of its objects.

Both start from the examples' values, and change only if a few sampled windows show convincing
objects at other ones.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import expit

from ..._image.sampling import spread
from ..._util.workers import Workers
from .cells import SIZE, CellGrid, size_of
from .evidence import (
    EDGE_KURTOSIS,
    Candidates,
    NoiseLevels,
    Reference,
    compute_contrast,
    estimate_noise_floor,
)
from .exposure import measure_kurtoses
from .hills import Hills, Objects
from .lessons import Lesson, depths_in
from .network import Taught
from .scan import Intensities, Scan
from .search import EmptinessTest

_SIDE, _WINDOWS, _CANDIDATES = 96, 3, 16
_SURE, _UNCLEAR = 0.5, 0.25
_FURTHER, _NEAR, _MOST_GLANCES = (0.4, 2.5), 1.15, 4
_OVERRATED = 1.15  # The sure objects are so much larger than all are.
_AREA = math.pi * SIZE**2
_MIN_EVIDENCE_COUNT = 3
_LOG_SIZE_DEVIATION = 0.3  # Between the objects of one image.
_MIN_COUNT_FOR_SURROGATE = 8
# Objects are clearer than those of a surrogate by these factors at least, and noise is not.
_MIN_CLARITY_OVER_RANDOMIZED = 3
_MIN_CLARITY_OVER_INVERTED = 1.5
_MAX_RELATIVE_SIZE = 4  # A larger object is a gradient across an empty field.
_MAX_SCALE_RATIO = 2


@dataclass(frozen=True, eq=False)
class Adaptation:
    """How to search one image. Sizes are in pixels of its finest axis."""

    scan: Scan
    size: float
    expected_size: float
    palette: np.ndarray
    reference: Reference | None = None  # None if the image is known not to be empty.
    is_structured: bool | None = None
    has_evidence: bool = True  # Whether the sampled windows show convincing objects.

    def create_test(self, usual_volume: float) -> EmptinessTest | None:
        """Return the test for empty frames. `usual_volume` is an object's, in input pixels."""
        return None if self.reference is None else partial(self._is_empty, usual_volume)

    def _is_empty(self, usual_volume: float, frame: int, objects: Objects, floor: float) -> bool:
        assert self.reference is not None
        zoom = self.size / self.expected_size
        sizes = (objects.volumes / usual_volume) ** (1 / self.scan.lattice.ndim)
        intensities = self.scan.measure_intensities(frame)
        candidates = _list_candidates(objects, sizes, zoom, floor, intensities, self.palette)
        return not self.reference.find_evidence(candidates, self.is_structured).any()


class _Glance(NamedTuple):
    """What the network finds in a few windows, if it takes the objects to have a size."""

    size: float
    found: float  # The size of the sure ones.
    clarity: float
    tones: np.ndarray
    objects: Objects
    sizes: np.ndarray  # Per object.
    frame: int  # Of the window with the most contrast.


def measure_reference(lesson: Lesson, taught: Taught, workers: Workers) -> Reference:
    """Measure the examples of one annotated image as the objects of other images are measured."""
    assert lesson.intensities is not None
    has_examples = lesson.sheets.inside.any(axis=(1, 2))
    tones = lesson.sheets.cells[has_examples].astype(np.float32) @ taught.palette
    inside = lesson.sheets.inside[has_examples] > 0
    scale, *noise = _project(lesson.intensities, taught.palette)
    if not inside.any():
        return Reference(0, 0, NoiseLevels(0, *noise), lesson.intensities.scales)
    objects, labels, _ = _detect_objects(tones, taught, workers)
    contrast = compute_contrast(tones[..., 0])
    return Reference(
        float(np.median(objects.scores[labels[inside]])),
        scale * float(contrast[inside].mean()),
        NoiseLevels(scale * estimate_noise_floor(contrast), *noise),
        lesson.intensities.scales,
    )


def adapt_to_image(
    scan: Scan, sizes: list[float], taught: Taught, reference: Reference | None, workers: Workers
) -> Adaptation:
    """Choose how to search `scan`. The first of the likely `sizes` is the expected one."""
    expected_size = sizes[0]
    if reference is None:
        size, glance = _search_size(scan, sizes, taught, workers)
        is_clear = glance.clarity >= _UNCLEAR
        return Adaptation(scan, size, expected_size, taught.palette, has_evidence=is_clear)

    size, glance = _search_size(scan, sizes, taught, workers)
    floor = estimate_noise_floor(
        compute_contrast(glance.tones[..., 0]), glance.tones[..., 0] if scan.may_have_gaps else None
    )
    intensities = scan.measure_intensities(glance.frame)
    candidates = _list_candidates(
        glance.objects,
        glance.sizes / glance.size,
        glance.size / expected_size,
        floor,
        intensities,
        taught.palette,
    )
    is_structured = None
    if np.count_nonzero(reference.find_evidence(candidates, False)) < _MIN_EVIDENCE_COUNT:
        is_structured = _has_edges(scan, taught) or _compare_with_noise(glance, taught, workers)
    count = int(reference.find_evidence(candidates, is_structured).sum())

    # Noise and debris pass for small objects, so it takes several to choose a smaller size.
    log_zoom = math.log(size / expected_size)
    is_plural = max(count, reference.count_distinct(candidates)) >= _MIN_EVIDENCE_COUNT
    is_supported = count > 0 and (log_zoom > 0 or is_plural)
    is_significant = abs(log_zoom) * math.sqrt(candidates.scores.size) > 2 * _LOG_SIZE_DEVIATION
    if not (is_supported and is_significant):
        size = expected_size

    if count >= _MIN_EVIDENCE_COUNT and scan.lattice.shape[0] == 1:
        return Adaptation(scan, size, expected_size, taught.palette)

    # A field is stretched to the examples' range only if its objects show that it is dimmer.
    gains = (scan.measure_intensities().scales / reference.scales).clip(max=1)
    is_far_dimmer = _project_channels(gains, taught.palette) * _MAX_SCALE_RATIO < 1
    if count < (1 if is_far_dimmer else _MIN_EVIDENCE_COUNT):
        scan = replace(scan, gains=gains.astype(np.float32))
    return Adaptation(
        scan, size, expected_size, taught.palette, reference, is_structured, count > 0
    )


def _project_channels(values: np.ndarray, palette: np.ndarray) -> float:
    """Average `values` over the channels, by their weights in the tone that shows the objects."""
    return float(palette[:-1, 0] ** 2 @ values)


def _project(intensities: Intensities, palette: np.ndarray) -> list[float]:
    return [_project_channels(values, palette) for values in intensities]


def _list_candidates(
    objects: Objects,
    sizes: np.ndarray,
    zoom: float,
    floor: float,
    intensities: Intensities,
    palette: np.ndarray,
) -> Candidates:
    """`sizes` are relative to the size searched for, which is `zoom` times the expected one."""
    scale, *noise = _project(intensities, palette)
    is_sure = (objects.scores > _SURE) & (sizes > 0) & (sizes < _MAX_RELATIVE_SIZE)
    return Candidates(
        objects.scores[is_sure],
        scale * objects.contrasts[is_sure],
        zoom * sizes[is_sure],
        NoiseLevels(scale * floor, *noise),
    )


def _has_edges(scan: Scan, taught: Taught) -> bool:
    """Whether the channel that shows the objects best is unlike Gaussian noise."""
    row = 0 if scan.is_rgb else int(abs(taught.palette[:-1, 0]).argmax())
    assert scan.source is not None
    return measure_kurtoses(scan.source, scan.quantization_steps)[row] > EDGE_KURTOSIS


def _compare_with_noise(glance: _Glance, taught: Taught, workers: Workers) -> bool | None:
    """Test the null hypothesis that the windows hold only noise, on two surrogates of them.

    Noise looks the same to the network with random phases, and with its sign inverted. Returns
    None if neither surrogate differs, but the objects are too few for that to mean anything.
    """
    count = np.count_nonzero(glance.objects.scores > _SURE)
    if not count:
        return None
    tones = glance.tones
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (*tones.shape[:3], 1))
    signs[:, 0, 0] = 1
    randomized = fft.idctn(fft.dctn(tones, axes=(1, 2)) * signs, axes=(1, 2))
    randomized_clarity = _detect_objects(randomized, taught, workers)[2]
    if glance.clarity > _MIN_CLARITY_OVER_RANDOMIZED * randomized_clarity:
        return True
    inverted = tones * np.array([-1, -1, 1], np.float32)  # The third is a local standard deviation.
    if glance.clarity > _MIN_CLARITY_OVER_INVERTED * _detect_objects(inverted, taught, workers)[2]:
        return True
    return None if count < _MIN_COUNT_FOR_SURROGATE else False


def _search_size(
    scan: Scan, guesses: list[float], taught: Taught, workers: Workers
) -> tuple[float, _Glance]:
    """Find the size at which the network finds objects of that very size."""

    def glance(size: float) -> _Glance:
        return _glance(scan, size, taught, workers)

    seen = max(map(glance, guesses), key=lambda each: each.clarity)
    if seen.clarity < _UNCLEAR:
        other = max(
            (glance(seen.size * factor) for factor in _FURTHER), key=lambda each: each.clarity
        )
        seen = other if other.clarity > max(2 * seen.clarity, _UNCLEAR) else seen
    for _ in range(_MOST_GLANCES):
        if not 1 / _NEAR < seen.found / seen.size < _NEAR:
            if (closer := glance(seen.found)).clarity < seen.clarity / 2:
                return seen.size, seen
            seen = closer
    return math.sqrt(seen.size * seen.found), seen


def _detect_objects(
    tones: np.ndarray, taught: Taught, workers: Workers
) -> tuple[Objects, np.ndarray, float]:
    """Return the objects in separate planes, their labels, and the clarity.

    The clarity is the fraction of the predicted foreground that lies in sure objects.
    """
    odds, heights = taught.odds(tones, workers)
    odds[:, -1] = -np.inf  # That row keeps the planes apart.
    maps = odds, expit(heights), compute_contrast(tones[..., 0])
    hills, numbers = Hills.of(*(each.reshape(1, -1, odds.shape[-1]) for each in maps))
    objects = Objects.of(hills, _AREA)
    labels = objects.of_hills[numbers].reshape(odds.shape) * (odds > 0)
    clarity = objects.scores**2 @ objects.volumes / (expit(odds).sum() + _AREA)
    return objects, labels, float(clarity)


def _glance(scan: Scan, size: float, taught: Taught, workers: Workers) -> _Glance:
    grid = CellGrid.of(scan.lattice, size, may_turn=False)
    windows, frame = _windows(scan, grid, taught)
    tones = windows @ taught.palette
    objects, labels, clarity = _detect_objects(tones, taught, workers)
    areas = np.bincount(labels.ravel())
    sizes = np.zeros(objects.scores.size)
    sizes[: areas.size] = size_of(areas, depths_in(labels)[1])
    sizes *= grid.steps[2] * scan.lattice.spacing[2] / _OVERRATED
    sure_sizes = sizes[(objects.scores > _SURE) & (sizes > 0)]
    found = size
    if sure_sizes.size:
        found = float(np.percentile(sure_sizes, 50, weights=sure_sizes, method="inverted_cdf"))
    return _Glance(size, found, clarity, tones, objects, sizes, frame)


def _windows(scan: Scan, grid: CellGrid, taught: Taught) -> tuple[np.ndarray, int]:
    """Of those tried, the ones with the most contrast, and the frame of the first."""
    sides = 1, 1, *(min(length, _SIDE) for length in grid.shape[2:])
    counts = [max(round(length / side), 1) for length, side in zip(grid.shape, sides, strict=True)]
    windows = []
    indices = np.unravel_index(spread(math.prod(counts), _CANDIDATES), counts)
    for place in np.transpose(indices):
        starts = place * np.subtract(grid.shape, sides) // np.subtract(counts, 1).clip(min=1)
        box = tuple(map(slice, starts, starts + sides, strict=True))
        windows.append(scan.cells(box[0].start, grid.places(box), grid.steps)[0])
    contrasts = np.array([np.std(each @ taught.palette[:, 0]) for each in windows])
    order = np.argsort(-contrasts, stable=True)[:_WINDOWS]
    return np.array(windows)[order], int(indices[0][order[0]])
