"""The growth kernel against its plain twin, pixel for pixel, before any repair."""

from dataclasses import replace
from itertools import count

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from napari_adaptels._grid.lattice import Lattice
from napari_adaptels._grid.tiles import Tiling
from napari_adaptels._image.features import Features
from napari_adaptels._image.source import Layout
from napari_adaptels._kernels.adaptels import OPEN
from napari_adaptels._kernels.pixels import UNIT
from napari_adaptels._kernels.visits import MAX_REACH
from napari_adaptels._methods.adaptels import plan_adaptels
from napari_adaptels._methods.coarsening import Facts
from napari_adaptels._settings import Settings
from napari_adaptels._util.workers import Workers


def assert_twins_agree(values, valid, spacing, connectivity, threshold, reach, model, tile_side):
    """`values` are features as the kernel reads them, with the channels last."""
    ndim, shape = valid.ndim, valid.shape
    lattice = Lattice((1,) * (4 - ndim) + shape, (1.0,) * (3 - ndim) + spacing)
    flat = np.zeros((lattice.cells, values.shape[-1]), np.int16)
    lattice.view(flat)[...] = values
    features = Features(Layout(shape, lattice), flat, valid.reshape(lattice.shape), False, 0, 0)
    plan = plan_adaptels(
        Facts(features.layout, valid.sum()),
        threshold,
        Settings(connectivity=connectivity, model=model),
    )
    halos = [int(reach / size) + 1 for size in lattice.spacing]
    plan = replace(plan, reach=reach, tiling=Tiling.of(lattice, halos, [tile_side] * 3))
    state, grow = plan.start(features, (0, 0, 0, 0))

    pixels = [pixel for pixel in np.ndindex(shape) if valid[pixel]]
    colours = {pixel: tuple(values[pixel].tolist()) for pixel in pixels}
    twin = naive.WaveAdaptels(
        colours, shape, spacing, connectivity, threshold, reach, model == "gaussian"
    )

    def grow_both(tile):
        grow(tile)
        core = [range(part.start, part.stop) for part in tile.box[-ndim:]]
        twin.cover(core, count(tile.first_owner, tile.owner_step))

    plan.tiling.run(grow_both, Workers(1))
    expected = np.zeros((2, *shape), int)
    for pixel in pixels:
        owner = twin.owners[pixel]
        expected[:, *pixel] = owner + OPEN * (owner in twin.open), twin.paid[pixel]
    owners_and_costs = [lattice.view(array).reshape(shape) for array in state]
    np.testing.assert_array_equal(owners_and_costs, expected)


# Each row compiles a kernel of its own, so these cover each choice and not each combination.
@pytest.mark.parametrize(
    ("ndim", "connectivity", "channels", "uneven", "model"),
    [
        (2, 1, 1, False, "laplace"),
        (2, 2, 3, False, "laplace"),
        (2, 2, 2, True, "gaussian"),
        (3, 1, 1, True, "laplace"),
        (3, 2, 3, False, "gaussian"),
        (3, 3, 5, True, "laplace"),
    ],
)
@settings(max_examples=60)
@given(seed=st.integers(0, 2**32 - 1))
def test_growth_is_that_of_the_plain_twin(ndim, connectivity, channels, uneven, model, seed):
    # From one seed, as hypothesis itself would favour tiny and constant images.
    rng = np.random.default_rng(seed)
    shape = tuple((rng.integers(1, 24, 2) if ndim == 2 else rng.integers(2, 9, 3)).tolist())
    image = ndimage.gaussian_filter(rng.normal(size=(*shape, channels)), rng.choice([0, 1, 2]))
    grain = rng.choice([1, 1, UNIT])  # Coarse colours make ties and flat areas.
    values = np.rint(image * rng.uniform(1, 10) * UNIT / grain).astype(np.int16) * grain
    spacing = np.ones(ndim)
    if uneven:
        spacing[1:] = rng.choice([1, 1.3, 2], ndim - 1)
        spacing[-1] = rng.choice([1.5, 2.18, 10])
    assert_twins_agree(
        values,
        rng.random(shape) >= rng.choice([0, 0.1, 0.4]),
        tuple(rng.permutation(spacing).tolist()),
        connectivity,
        threshold=float(rng.choice([1, 2, 4.7, 10, 31.4])),
        reach=int(rng.choice([2, 3, 5, MAX_REACH])),
        model=model,
        tile_side=int(rng.choice([3, 6, 100])),
    )


def test_a_winding_path_far_longer_than_the_reach_still_ends_there():
    valid = np.zeros((131, 65), bool)  # One corridor, to and fro, of over 4000 pixels.
    valid[::2] = valid[1::4, -1] = valid[3::4, 0] = True
    values = np.zeros((*valid.shape, 1), np.int16)
    assert_twins_agree(values, valid, (1.0, 1.0), 1, 10.0, 125, "laplace", 200)
