"""Surface area and perimeter in `review_table`, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from scipy.special import ellipe

from napari_adaptels.annotate import review_table

ECCENTRICITY = np.sqrt(1 - (1.5 / 8) ** 2)
# A predicate of the coordinates, and the area. Lengths are in units of the largest spacing.
SOLIDS = {
    "sphere": (lambda z, y, x: z**2 + y**2 + x**2 <= 25, 100 * np.pi),
    "spheroid": (
        lambda z, y, x: (z / 1.5) ** 2 + (y**2 + x**2) / 64 <= 1,
        2 * np.pi * (64 + 1.5**2 * np.arctanh(ECCENTRICITY) / ECCENTRICITY),
    ),
    "disc": (lambda z, y, x: (abs(z) <= 1) & (np.hypot(y, x) <= 8), 160 * np.pi),
    "plate": (lambda z, y, x: (abs(z) <= 1) & (abs(y) <= 5) & (abs(x) <= 7), 376),
    "rod": (lambda z, y, x: (abs(z) <= 8) & (np.hypot(y, x) <= 2.5), 92.5 * np.pi),
    "torus": (lambda z, y, x: np.hypot(np.hypot(y, x) - 6, z) <= 2, 48 * np.pi**2),
}
FIGURES = {
    "ellipse": (lambda y, x: (y / 3) ** 2 + (x / 20) ** 2 <= 1, 80 * ellipe(1 - (3 / 20) ** 2)),
    "line": (lambda y, x: (abs(y) <= 1) & (abs(x) <= 20), 84),
}


def make_grid(spacing, radius):
    steps = np.divide(spacing, max(spacing))
    axes = [np.arange(-radius, radius, step) + 0.37 * step for step in steps]
    return np.array(np.meshgrid(*axes, indexing="ij"), np.float32)


@pytest.mark.parametrize("spacing", [(0.5, 0.5, 0.5), (1, 3, 1), (1, 0.1, 0.1)])
def test_surface_area_is_within_five_percent_at_any_orientation(spacing):
    grid = make_grid(spacing, 10)
    for rotation in (np.eye(3), *Rotation.random(2, rng=0).as_matrix()):
        coordinates = np.tensordot(rotation.astype(np.float32), grid, 1)
        for name, (contains, area) in SOLIDS.items():
            measured = review_table(contains(*coordinates), spacing=spacing)["surface"]
            assert_allclose(measured, area * max(spacing) ** 2, rtol=0.05, err_msg=name)


@pytest.mark.parametrize("spacing", [(1, 1), (0.2, 0.8)])
@pytest.mark.parametrize("angle", [0, 0.3, np.pi / 4, 1.2, np.pi / 2])
def test_perimeter_is_within_five_percent_at_any_orientation(spacing, angle):
    rotation = Rotation.from_rotvec([0, 0, angle]).as_matrix()[:2, :2]
    coordinates = np.tensordot(rotation, make_grid(spacing, 22), 1)
    for name, (contains, perimeter) in FIGURES.items():
        measured = review_table(contains(*coordinates), spacing=spacing)["perimeter"]
        assert_allclose(measured, perimeter * max(spacing), rtol=0.05, err_msg=name)


def test_surface_area_ignores_unit_axis_order_neighbours_and_border():
    spacing = np.array([3.0, 1, 1])
    mask = SOLIDS["spheroid"][0](*make_grid(spacing, 9))
    area = review_table(mask, spacing=spacing)["surface"].item()
    assert_allclose(review_table(mask, spacing=spacing * 1e-7)["surface"], area * 1e-14)
    assert_allclose(review_table(mask.T, spacing=spacing[::-1])["surface"], area)
    assert_allclose(review_table(mask[None], spacing=(50, *spacing))["surface"], area)
    cropped = mask[np.ix_(*map(np.unique, mask.nonzero()))]
    table = review_table(2 - cropped, spacing=spacing).set_index("label")
    assert_allclose(table["surface"][1], area)


def test_surface_area_is_defined_for_one_and_four_axes():
    assert review_table([0, 1, 1, 0, 1, 0], spacing=[0.3])["perimeter"].item() == pytest.approx(4)
    ball = (make_grid((1, 1, 1, 1), 7) ** 2).sum(axis=0) <= 36
    assert_allclose(review_table(ball)["surface"], 2 * np.pi**2 * 6**3, rtol=0.05)
