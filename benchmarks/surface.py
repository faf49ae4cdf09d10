"""The error of `review_table`'s surface area and perimeter on digitised shapes.

python benchmarks/surface.py
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from common import print_table
from scipy.special import ellipe, elliprg
from scipy.stats import special_ortho_group

from napari_adaptels.annotate import review_table

ORIENTATION_COUNT = 20  # The first two or three lie along the axes.


class AnalyticShape(NamedTuple):
    """Lengths are in units of the largest spacing."""

    contains: Callable[[np.ndarray], np.ndarray]  # Of points, with their coordinates first.
    half_widths: Sequence[float]
    area: float


def make_ellipsoid(*radii: float) -> AnalyticShape:
    if len(radii) == 2:
        area = 4 * max(radii) * ellipe(1 - (min(radii) / max(radii)) ** 2)
    else:
        area = 4 * math.pi * math.prod(radii) * elliprg(*np.power(radii, -2.0))
    return AnalyticShape(lambda points: ((points.T / radii) ** 2).sum(axis=-1).T <= 1, radii, area)


def make_cuboid(*sides: float) -> AnalyticShape:
    half_widths = np.divide(sides, 2)
    area = sum(2 * math.prod(sides) / side for side in sides)
    return AnalyticShape(lambda points: (abs(points.T) <= half_widths).all(-1).T, half_widths, area)


def make_cylinder(height: float, radius: float) -> AnalyticShape:
    return AnalyticShape(
        lambda points: (abs(points[0]) <= height / 2) & (np.hypot(*points[1:]) <= radius),
        (height / 2, radius, radius),
        2 * math.pi * radius * (radius + height),
    )


def make_torus(radius: float, tube_radius: float) -> AnalyticShape:
    return AnalyticShape(
        lambda points: np.hypot(np.hypot(*points[1:]) - radius, points[0]) <= tube_radius,
        (tube_radius, radius + tube_radius, radius + tube_radius),
        4 * math.pi**2 * radius * tube_radius,
    )


def make_shell(ndim: int, radius: float, thickness: float) -> AnalyticShape:
    outer = make_ellipsoid(*[radius] * ndim)
    inner = make_ellipsoid(*[radius - thickness] * ndim)
    return AnalyticShape(
        lambda points: outer.contains(points) & ~inner.contains(points),
        outer.half_widths,
        outer.area + inner.area,
    )


def make_dumbbell(radius: float, offset: float) -> AnalyticShape:
    """Two overlapping spheres, whose centres lie `offset` to either side of the origin."""
    return AnalyticShape(
        lambda points: np.hypot(abs(points[0]) - offset, np.hypot(*points[1:])) <= radius,
        (radius + offset, radius, radius),
        4 * math.pi * radius * (radius + offset),
    )


SHAPES_3D = {
    "Sphere, diameter 6": make_ellipsoid(3, 3, 3),
    "Sphere, diameter 16": make_ellipsoid(8, 8, 8),
    "Ellipsoid, 3 × 12 × 16": make_ellipsoid(1.5, 6, 8),
    "Disc, 1 × 20": make_cylinder(1, 10),
    "Disc, 2 × 20": make_cylinder(2, 10),
    "Plate, 3 × 12 × 16": make_cuboid(3, 12, 16),
    "Rod, 4 × 20": make_cylinder(20, 2),
    "Rod, 2 × 20": make_cylinder(20, 1),
    "Cube, side 8": make_cuboid(8, 8, 8),
    "Torus, tube diameter 4": make_torus(7, 2),
    "Hollow sphere, wall 2": make_shell(3, 8, 2),
    "Two fused spheres": make_dumbbell(4, 3),
}
SHAPES_2D = {
    "Circle, diameter 10": make_ellipsoid(5, 5),
    "Circle, diameter 200": make_ellipsoid(100, 100),
    "Ellipse, 4 × 40": make_ellipsoid(2, 20),
    "Line, 1 × 40": make_cuboid(1, 40),
    "Line, 2 × 40": make_cuboid(2, 40),
    "Square, side 12": make_cuboid(12, 12),
    "Ring, wall 2": make_shell(2, 12, 2),
}


def digitise_shape(
    shape: AnalyticShape, spacing: Sequence[float], count: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Masks at `count` orientations and random offsets. `spacing` is scaled to a maximum of 1."""
    ndim = len(spacing)
    steps = np.divide(spacing, max(spacing))
    for index in range(count):
        rotation = np.roll(np.eye(ndim), index, axis=0)
        if index >= ndim:
            rotation = special_ortho_group.rvs(ndim, random_state=rng)
        extents = np.minimum(abs(rotation.T) @ shape.half_widths, np.linalg.norm(shape.half_widths))
        grid = [
            (np.arange(-half_count, half_count) + rng.random()) * step
            for half_count, step in zip(extents // steps + 2, steps, strict=True)
        ]
        yield shape.contains(np.tensordot(rotation, np.meshgrid(*grid, indexing="ij"), 1))


def measure_errors(shape: AnalyticShape, spacing: Sequence[float], count: int) -> np.ndarray:
    """The relative error at each of `count` orientations."""
    column = "surface" if len(spacing) == 3 else "perimeter"
    masks = digitise_shape(shape, spacing, count, np.random.default_rng(0))
    areas = [review_table(mask, spacing=spacing)[column].item() for mask in masks]
    return np.divide(areas, shape.area * max(spacing) ** (len(spacing) - 1)) - 1


def print_errors(shapes: dict[str, AnalyticShape], spacings: list[tuple[float, ...]]) -> None:
    def format_range(shape: AnalyticShape, spacing: Sequence[float]) -> str:
        errors = np.rint(100 * measure_errors(shape, spacing, ORIENTATION_COUNT)).astype(int)
        return f"{errors.min():+} to {errors.max():+}"

    header = ["Error, %", *(":".join(map(str, spacing)) for spacing in spacings)]
    rows = (
        [name, *(format_range(shape, spacing) for spacing in spacings)]
        for name, shape in shapes.items()
    )
    print_table(header, rows)


if __name__ == "__main__":
    print_errors(SHAPES_3D, [(1, 1, 1), (2, 1, 1), (4, 1, 1), (10, 1, 1)])
    print_errors(SHAPES_2D, [(1, 1), (2, 1), (4, 1)])
