"""A few windows of an image, from which the count of its adaptels can be foretold."""

import math
from dataclasses import dataclass

import numpy as np

from .._image.features import Features
from .._image.sampling import sample_pixels
from .._kernels.pixels import BLANK
from .pieces import Segments

_CUT_SEGMENTS = {2: 0.6, 3: 0.7}  # By ndim: the segment widths that a window's edges add to it.
_WINDOW_SEGMENTS = {2: 2.5, 3: 2.2}  # By ndim: a window's side, in segment widths.
_FEWEST_WINDOWS = 8


@dataclass(frozen=True)
class Sample:
    windows: Features  # One frame each.
    weights: np.ndarray  # How many windows of the image each stands for.
    excess: np.ndarray  # Per axis: how much more of a window than of the image is edge.

    def whole_count(self, segments: Segments) -> float:
        """The count to expect in the image, from the segments of the windows."""
        frames = segments.firsts // math.prod(self.windows.lattice.shape[1:])
        counts = np.bincount(frames, minlength=self.weights.size)
        ndim = self.windows.lattice.ndim
        across = counts[:, None] ** (1 / ndim)
        uncut = (1 - _CUT_SEGMENTS[ndim] * self.excess / np.maximum(across, 1)).prod(axis=1)
        return float(self.weights @ (counts * uncut))


def sample_windows(features: Features, segments: float, least: int = 0) -> Sample | None:
    """Windows that suit so many segments in the image; None if they would save nothing.

    Most adaptels may lie in a few busy places, such as nuclei on a dark ground. So windows are
    drawn in proportion to how busy they look, and weighted by the inverse. They hold
    at least about `least` pixels.
    """
    if features.valid_pixels == 0:
        return None
    lattice, whole = features.lattice, features.whole or features.lattice
    segment_pixels = max(features.valid_pixels / segments, 1)
    frame = np.array(lattice.shape[1:])
    widths = np.maximum(lattice.cube_side(segment_pixels) / np.array(lattice.spacing), 1)
    window = np.minimum(np.maximum(_WINDOW_SEGMENTS[lattice.ndim] * widths, 16).astype(int), frame)
    window = frame // np.rint(frame / window).astype(int)  # So that windows tile the frame.
    pixels = max(min(whole.pixels // 24, 2**20), least)
    count = max(pixels // window.prod(), _FEWEST_WINDOWS)
    if count * window.prod() > whole.pixels / 2:
        return None
    size = np.append(1, window)
    corners = _candidates(features, size, 24 * count)
    busy = _contrast(features, corners, size) ** 1.2
    busy += busy.mean() / 8 or 1
    order = busy.argsort(stable=True)
    chosen = order[busy[order].cumsum().searchsorted((np.arange(count) + 0.5) * busy.sum() / count)]
    windows = features.boxes_as_frames(
        [tuple(map(slice, c, c + size, strict=True)) for c in corners[chosen]]
    )
    held = window.prod() if windows.valid is None else windows.valid.sum(axis=(1, 2, 3))
    weights = features.valid_pixels / count * busy.mean() / busy[chosen] / held
    return Sample(windows, weights, 1 - window / whole.shape[1:])


def _candidates(features: Features, size: np.ndarray, count: int) -> np.ndarray:
    """Corners on a grid: windows centred on pixels would seldom reach the border."""
    shape = features.lattice.shape
    grid = tuple((shape // size).tolist())
    if (
        features.valid is None and math.prod(grid) >= count
    ):  # Each at most once, so none is overrated.
        return np.stack(sample_pixels(grid, None, count), axis=1) * size
    centres = np.stack(sample_pixels(shape, features.valid, count), axis=1)
    return np.minimum(centres // size * size, shape - size)


def _contrast(features: Features, corners: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Per window: the mean difference between pixels that lie a few steps apart."""
    lattice = features.lattice
    step = np.minimum((0, 0, 2, 2), size - 1)
    probes = lattice.index(sample_pixels(tuple(size - step), None, 48)) - lattice.origin
    starts = lattice.index(tuple(corners.T))[:, None] + probes
    near, far = features.values.take(np.stack([starts, starts + step @ lattice.strides]), 0)
    differences = abs(np.subtract(near, far, dtype=np.float32)) * (np.minimum(near, far) != BLANK)
    return differences.reshape(len(corners), -1).mean(axis=1)
