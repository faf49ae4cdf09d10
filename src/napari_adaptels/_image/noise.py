"""What small patches from all over an image tell of its noise and its hot pixels."""

import numpy as np

from .._grid.boxes import whole
from .._grid.lattice import Lattice
from .._kernels.pixels import UNIT
from .._kernels.smooth import roughness
from .._kernels.specks import find_specks
from .._util.workers import Workers
from .sampling import Places, sample_pixels

_PATCHES, _NOISE_SIDE, _SPECK_SIDE = 128, 8, 16
_FEWEST_SPECKLED, _MOST_SPECKS = 4, 0.06  # Patches, and a share of pixels: more are noise.


def patch_places(lattice: Lattice, valid: np.ndarray | None) -> Places:
    return sample_pixels(lattice.shape, valid, _PATCHES)


def _corners(lattice: Lattice, places: Places, side: int) -> tuple[np.ndarray, int]:
    frame, z, y, x = places
    side = min(side, *lattice.shape[2:])
    y, x = np.minimum(y, lattice.shape[2] - side), np.minimum(x, lattice.shape[3] - side)
    return lattice.index((frame, z, y, x)), side


def measure_noise(features: np.ndarray, lattice: Lattice, places: Places, has_fill: bool) -> float:
    """The noise per channel of the calmer patches: texture is in some, but noise is in all."""
    corners, side = _corners(lattice, places, _NOISE_SIDE)
    if side < 3:
        return 0.0
    flat, channels = features.reshape(-1), features.shape[1]
    noise, textured = roughness(flat, channels, corners, lattice.strides[2], side)
    # Otherwise what is not flat is only the edges of a drawing.
    if has_fill and 2 * np.count_nonzero(textured > 0) > np.count_nonzero(noise > 0):
        noise = textured
    noise = np.sort(noise[~np.isnan(noise)]) / UNIT
    return float(noise[noise.size // 4]) / features.shape[1] ** 0.5 if noise.size else 0.0


def has_specks(features: np.ndarray, lattice: Lattice, places: Places) -> bool:
    corners, side = _corners(lattice, places, _SPECK_SIDE)
    row, no_marks = lattice.strides[2], np.empty(0, bool)
    counts = find_specks(features, corners, row, (side, side), features, no_marks)
    is_few = counts.sum() <= _MOST_SPECKS * counts.size * side**2 * features.shape[1]
    has_line = counts.max(initial=0) >= _SPECK_SIDE  # A dead column.
    return bool((np.count_nonzero(counts) >= _FEWEST_SPECKLED or has_line) and is_few)


def heal_specks(
    features: np.ndarray, lattice: Lattice, workers: Workers
) -> tuple[np.ndarray, np.ndarray]:
    """A copy in which each has the median of its neighbours, and where they were."""
    healed, marks = features.copy(), np.zeros(lattice.cells, bool)
    planes = lattice.rows(whole((*lattice.shape[:2], 1, 1))).ravel()
    row, size = lattice.strides[2], (lattice.shape[2], lattice.shape[3])
    workers.map(
        lambda corners: find_specks(features, corners, row, size, healed, marks),
        np.array_split(planes, min(planes.size, 64)),
    )
    return healed, lattice.view(marks)
