"""The perimeter or surface area of connected components, for pixels of any spacing.

The volume that a shape uncovers when it is shifted by a short vector is proportional to its
projected area, so its surface area is a weighted sum of such volumes (Crofton's formula). Fixed
weights are wrong for anisotropic pixels, at sharp edges, and for objects thinner than the shift.
So for each spacing, the map from uncovered volumes to surface area is solved by regression on
random ellipsoids, cylinders and cuboids, for which both have closed forms. `benchmarks/surface.py`
measures the error on digitised shapes.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import elliprg

from .._kernels.covariogram import count_uncovered_pixels
from .._kernels.jit import frozen
from ._components import Components, pad_flat_indices

_SHAPE_COUNT = 5000
_LANDMARK_COUNT = 600  # Shapes at which the nonlinear correction has a basis function.
_MAX_RADIUS = 30  # Of a shape, in units of the largest spacing.
_MAX_SHIFT = 3  # Along an axis, in units of the largest spacing.
_SHIFTS_PER_AXIS = 4
_LINEAR_RIDGE = 1e-3
_KERNEL_RIDGE = 1e-2
_KERNEL_WIDTH = 3.0  # In standard deviations of the embedded shapes.
_WHITENING_POWER = 0.2
_CHUNK_COMPONENTS = 2048


@dataclass(frozen=True, eq=False)
class _Estimator:
    """A linear estimate, times a kernel regression's correction that fades for unusual shapes."""

    offsets: np.ndarray  # In pixels, with shape (offset count, ndim).
    pooling: np.ndarray  # Averages the offsets that are symmetric to each other into one feature.
    weights: np.ndarray  # Per feature.
    projection: np.ndarray  # From features over their linear estimate to the embedding.
    landmarks: np.ndarray
    coefficients: np.ndarray  # Per landmark, for the logarithm of the correction.

    def predict_areas(self, uncovered_volumes: np.ndarray) -> np.ndarray:
        features = uncovered_volumes @ self.pooling
        linear = np.maximum(features @ self.weights, 1e-9)
        basis = _evaluate_kernel(features / linear[:, None] @ self.projection, self.landmarks)
        return np.asarray(linear * np.exp(basis @ self.coefficients))


def measure_surface_areas(components: Components, spacing: np.ndarray) -> np.ndarray:
    """The surface area of each component, or its perimeter in 2D, in the unit of `spacing`."""
    ndim = spacing.size
    unit = spacing.min()
    order = np.argsort(spacing, kind="stable")
    estimator = _fit_estimator(tuple((spacing[order] / unit).round(3).tolist()))
    offsets = np.vstack([np.eye(ndim, dtype=int), estimator.offsets[:, order.argsort()]])
    padding = abs(offsets).max(axis=0)
    starts, strides = pad_flat_indices(components.run_starts, components.shape, padding)
    runs = (frozen(starts), frozen(starts + components.run_lengths))
    areas = np.empty(components.labels.size)
    for first in range(0, areas.size, _CHUNK_COMPONENTS):
        indptr = components.indptr[first : first + _CHUNK_COMPONENTS + 1]
        volumes = np.empty((indptr.size - 1, len(offsets)))
        count_uncovered_pixels(*runs, frozen(indptr), frozen(offsets @ strides), volumes)
        volumes *= spacing.prod()
        # Any surface with these projections along the axes has an area between these two norms.
        face_areas = 2 * volumes[:, :ndim] / spacing
        areas[first : first + _CHUNK_COMPONENTS] = np.clip(
            estimator.predict_areas(volumes[:, ndim:] / unit**ndim) * unit ** (ndim - 1),
            np.linalg.norm(face_areas, axis=1),
            face_areas.sum(axis=1),
        )
    return areas


@lru_cache(maxsize=16)
def _fit_estimator(spacing: tuple[float, ...]) -> _Estimator:
    offsets, pooling = _choose_offsets(np.array(spacing))
    features = _sample_shapes(np.array(spacing), offsets) @ pooling
    scales = features.mean(axis=0)
    scaled = features / scales
    covariance = scaled.T @ scaled / _SHAPE_COUNT + _LINEAR_RIDGE * np.eye(scales.size)
    weights = np.linalg.solve(covariance, scaled.mean(axis=0)) / scales
    linear = features @ weights
    scaled /= linear[:, None]
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(scaled.T)))
    projection = directions / (variances + 1e-4 * variances.max() + 1e-12) ** _WHITENING_POWER
    projection /= np.sqrt((scaled @ projection).var(axis=0).sum() + 1e-12)
    embedded = scaled @ projection
    landmarks = embedded[:_LANDMARK_COUNT]
    basis = _evaluate_kernel(embedded, landmarks)
    penalty = _KERNEL_RIDGE * basis[:_LANDMARK_COUNT] + 1e-6 * np.eye(_LANDMARK_COUNT)
    coefficients = np.linalg.solve(basis.T @ basis + penalty, basis.T @ -np.log(linear))
    return _Estimator(
        offsets, pooling, weights, projection / scales[:, None], landmarks, coefficients
    )


def _evaluate_kernel(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-cdist(points, landmarks) / _KERNEL_WIDTH))


def _choose_offsets(spacing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offsets and the pooling matrix of `_Estimator`."""
    radius = _MAX_SHIFT * spacing.max()
    # Beyond three axes, only adjacent pixels are compared, or there would be thousands of offsets.
    shift_count = _SHIFTS_PER_AXIS if spacing.size <= 3 else 1
    lengths = [np.rint(np.geomspace(1, radius / size, shift_count)) for size in spacing]
    steps = [np.unique([0, *each, *-each]).astype(int).tolist() for each in lengths]
    offsets = np.array([offset for offset in product(*steps) if offset > (0,) * spacing.size])
    offsets = offsets[np.linalg.norm(offsets * spacing, axis=1) <= 1.25 * radius]
    # Reflections, and swaps of axes with equal spacing, leave this key unchanged.
    keys = np.sort(abs(offsets) + np.searchsorted(spacing, spacing) * (offsets.max() + 1), axis=1)
    classes = np.unique(keys, axis=0, return_inverse=True)[1]
    is_member = classes[:, None] == np.arange(classes.max() + 1)
    return offsets, is_member / is_member.sum(axis=0)


def _sample_shapes(spacing: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Per random shape and offset, the uncovered volume divided by the shape's surface area.

    A shape is an ellipsoid along its first one to three axes, and an interval along the others.
    """
    rng = np.random.default_rng(0)
    ndim = spacing.size
    # Specimens often lie along the grid, so half of the shapes are aligned or nearly so.
    tilts = rng.choice([0, 0.1, 100, 100], (_SHAPE_COUNT, 1, 1))
    permutations = np.eye(ndim)[rng.random((_SHAPE_COUNT, ndim)).argsort(axis=1)]
    axes = np.linalg.qr(permutations + tilts * rng.normal(size=permutations.shape)).Q
    ranks = rng.integers(1, min(ndim, 3) + 1, (_SHAPE_COUNT, 1))
    is_round = (np.arange(ndim) < ranks) & (ranks > 1)
    # Every shape is at least one pixel thick along its flat axes, and two along its round ones.
    min_radii = abs(axes * spacing).max(axis=2) * np.where(is_round, 1, 0.5)
    exponents = rng.random((_SHAPE_COUNT, ndim))
    radii = min_radii * (_MAX_RADIUS * spacing.max() / min_radii) ** exponents
    is_circular = is_round[:, 0] & (rng.random(_SHAPE_COUNT) < 0.5)
    radii[is_circular, :2] = radii[is_circular, :2].max(axis=1, keepdims=True)
    shifts = abs((axes / (2 * radii[..., None])) @ (offsets * spacing).T).astype(np.float32)
    distances = np.sqrt((shifts**2 * is_round[..., None]).sum(axis=1)).clip(max=1)
    overlaps = np.where(
        ranks == 3,
        1 - 1.5 * distances + 0.5 * distances**3,
        (np.arccos(distances) - distances * np.sqrt(1 - distances**2)) * (2 / np.pi),
    )
    overlaps *= (1 - shifts * ~is_round[..., None]).clip(min=0).prod(axis=1)
    curvatures = np.pad(is_round / radii**2, ((0, 0), (0, 2)))[:, :3]
    areas_per_volume = np.where(ranks[:, 0] == 3, 3, 8 / np.pi) * elliprg(*curvatures.T)
    areas_per_volume += (~is_round / radii).sum(axis=1)
    return np.asarray((1 - overlaps) / areas_per_volume[:, None])
