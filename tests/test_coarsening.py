"""Growing on a halved image: the kernels against plain versions, and what users can count on."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from naive import assert_valid
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import data, measure

import napari_adaptels as na
from napari_adaptels._grid.boxes import whole
from napari_adaptels._grid.lattice import Lattice
from napari_adaptels._image.features import Features
from napari_adaptels._image.halving import halves
from napari_adaptels._image.input import Input
from napari_adaptels._image.layout import Layout
from napari_adaptels._image.preparing import prepare
from napari_adaptels._kernels.graph import Graph
from napari_adaptels._kernels.pixels import BLANK, UNIT
from napari_adaptels._kernels.repair import STRAY
from napari_adaptels._methods import contracting
from napari_adaptels._methods.coarsening import Coarsening, Facts
from napari_adaptels._methods.refining import owner_totals, refine_owners
from napari_adaptels._methods.thresholds import switches
from napari_adaptels._util.workers import Workers

ALONE = Workers(1)
SHAPES = st.sampled_from([(1, 1), (2, 1), (1, 4), (1, 5)]).flatmap(
    lambda outer: st.tuples(*map(st.just, outer), st.integers(4, 11), st.integers(4, 11))
)


def random_features(rng, shape, channels):
    lattice, valid = Lattice(shape), rng.random(shape) < 0.85
    values = np.zeros((lattice.cells, channels), np.int16)
    pixels = rng.integers(-500, 500, (*shape, channels))
    lattice.view(values)[...] = np.where(valid[..., None], pixels, BLANK)
    return Features(Layout(shape, lattice), values, valid, False, 0, 0)


def random_factors(rng, shape):
    while 2 not in (factors := tuple(int(rng.integers(1, 3)) if n > 1 else 1 for n in shape[1:])):
        pass
    return factors


@settings(max_examples=40)
@given(SHAPES, st.sampled_from([1, 2, 3]), st.integers(0, 999))
def test_a_cell_is_the_mean_of_its_unmasked_pixels(shape, channels, seed):
    rng = np.random.default_rng(seed)
    features, factors = random_features(rng, shape, channels), random_factors(rng, shape)
    ((half, halving),) = halves(features, [factors], ALONE)
    pixels, cells = (each.lattice.view(each.values) for each in (features, half))
    losses = []
    for frame, *cell in np.ndindex(cells.shape[:4]):
        box = (frame, *(slice(c * f, (c + 1) * f) for c, f in zip(cell, factors, strict=True)))
        inside = pixels[box][features.valid[box]]
        assert half.valid[frame, *cell] == bool(inside.size)
        assert_array_equal(cells[frame, *cell], inside.mean(0).round() if inside.size else BLANK)
        if features.valid[box].flat[0]:
            losses.append(int(np.linalg.norm(inside[0].astype(int) - cells[frame, *cell])))
    assert halving.mean_loss == pytest.approx(np.mean(losses) / UNIT)
    assert halving.busy_loss == pytest.approx(np.square(losses).sum() / max(sum(losses), 1) / UNIT)


def plain_refinement(pixels, owners, means, factors, moving, smoothness, limit):
    """One frame. Each pixel looks at the cells of its neighbours across faces and edges."""
    steps = product(*((0, -1, 1) if each == 2 else (0,) for each in moving))
    moves = [move for move in steps if 0 < np.count_nonzero(move) <= 2]
    walled, chosen = np.pad(owners, 1), np.zeros(pixels.shape[:3], np.uint32)
    for pixel in np.ndindex(chosen.shape):
        own, *near = walled[*(np.add(pixel, [(0, 0, 0), *moves]) // factors + 1).T]
        faces = [o for o, move in zip(near, moves, strict=True) if np.count_nonzero(move) == 1]
        distances = {o: np.linalg.norm(pixels[pixel] - means[o]) for o in (own, *faces) if o}
        if pixels[pixel][0] != BLANK:
            vote = 8 / len(moves) * smoothness * UNIT
            best = min(distances, key=lambda o: distances[o] - vote * near.count(o))
            chosen[pixel] = best if distances[best] < limit * UNIT else STRAY
    return chosen


@settings(max_examples=40)
@given(SHAPES, st.sampled_from([1, 2, 3]), st.integers(0, 2), st.integers(0, 999))
def test_refinement_agrees_with_its_plain_version(shape, channels, rounds, seed):
    rng = np.random.default_rng(seed)
    features, factors = random_features(rng, shape, channels), random_factors(rng, shape)
    coarsening = Coarsening(features.lattice, (factors,), 0.7071, rounds, spot_limit=7.03)
    cells = coarsening.cells(features, ALONE)
    flat = np.zeros(cells.lattice.cells, np.uint32)
    owners = cells.lattice.view(flat)
    owners[...] = (4 + 2 * rng.integers(0, 4, owners.shape)) * cells.valid
    pixels, colours = (each.lattice.view(each.values).astype(int) for each in (features, cells))
    means = {owner: colours[owners == owner].mean(0).round() for owner in np.unique(owners)}
    if len({tuple(mean) for mean in means.values()}) < len(means):
        return  # Ties would be decided by the order of the candidates.

    refined = refine_owners(features, flat, owner_totals(cells, flat), coarsening, (0,) * 4, ALONE)
    found = refined[whole(shape)]
    for frame, expected in enumerate(owners):
        for _ in range(rounds):
            expected = plain_refinement(
                colours[frame], expected, means, (1, 1, 1), factors, 0.7071, np.inf
            )
        expected = plain_refinement(pixels[frame], expected, means, factors, factors, 0.7071, 7.03)
        # A pixel midway between two means of one channel is a tie as well.
        assert (found[frame] != expected).sum() <= 2 * (channels == 1)
    part = (slice(0, shape[0]), slice(shape[1] // 2, shape[1]), slice(1, 4), slice(0, shape[3]))
    assert_array_equal(refined[part], found[part])


@pytest.mark.parametrize("threads", [1, 3])
def test_contracting_adds_up_twins_in_their_first_order(rng, monkeypatch, threads):
    monkeypatch.setattr(contracting, "EDGES_PER_TASK", 64)
    a, b = rng.integers(0, 90, (2, 1000), np.uint32)
    groups, areas = rng.integers(0, 20, 90, np.uint32), rng.random(1000)
    expected = {}
    for ends, area in zip(np.sort([groups[a], groups[b]], axis=0).T.tolist(), areas, strict=True):
        if ends[0] != ends[1]:
            expected[*ends] = expected.get((*ends,), 0) + area
    graph = contracting.contract(Graph(np.ones((90, 2)), a, b, areas), groups, 20, Workers(threads))
    assert list(zip(graph.a, graph.b, strict=True)) == list(expected)
    assert_allclose(graph.areas, list(expected.values()))
    assert_array_equal(graph.totals[:, 0], np.bincount(groups, minlength=20))


METHODS = {
    "adaptels": na.adaptels,
    "snic": na.snic,
    "tree": lambda image, **keywords: na.adaptel_tree(image, **keywords).cut(),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("coarsen", [1, 2, 9])
@pytest.mark.parametrize(
    ("shape", "keywords"),
    [
        ((131, 97), {}),
        ((3, 5), {}),
        ((1, 70), {}),
        ((3, 64, 65), {}),
        ((21, 35, 33), {"spacing": (1, 1, 4)}),
        ((2, 9, 40, 41), {"spacing": (1, 3, 1, 1)}),
        ((5, 40, 41), {"per_slice": True}),
    ],
)
def test_labels_are_whole_and_keep_to_a_ragged_mask(method, coarsen, shape, keywords, blobs, rng):
    image, mask = blobs(*shape) + rng.normal(0, 3, shape), rng.random(shape) < 0.9
    keywords = {"coarsen": coarsen, "mask": mask, "channel_axis": None, **keywords}
    labels = METHODS[method](image, **keywords)
    assert_array_equal(labels > 0, mask)
    stacked = labels.reshape(-1, *shape[-2:])
    pieces = measure.label(stacked, connectivity=1).max()
    assert pieces == labels.max() == np.unique(labels[mask]).size


def test_windows_of_a_volume_may_be_halved_to_a_single_plane(blobs):
    assert_valid(na.adaptels(blobs(130, 130, 130), coarsen=6))


@pytest.mark.parametrize("method", METHODS)
def test_threads_change_nothing(method):
    image = np.tile(data.astronaut(), (2, 2, 1))
    one, many = (METHODS[method](image, workers=workers) for workers in (1, 5))
    assert_array_equal(one, many)
    assert (one != METHODS[method](image, coarsen=0)).any()


@pytest.mark.parametrize("coarsen", [None, 1, 2])
@pytest.mark.parametrize("shape", [(300, 300), (48, 64, 64)])
def test_single_bright_pixels_survive(coarsen, shape, rng):
    image = rng.normal(20, 0.3, shape)
    spots = tuple(np.arange(8) * (length // 9) + 3 for length in shape)
    image[spots] = 90
    keywords = {"coarsen": coarsen, "value_range": (0, 100), "sigma": 0}
    for labels in na.adaptels(image, 40, **keywords), na.adaptel_tree(image, **keywords).leaves:
        assert_valid(labels)
        assert np.bincount(labels.ravel())[labels[spots]].max() <= 2


@pytest.mark.parametrize("coarsen", [None, 1, 2])
@pytest.mark.parametrize("shape", [(256, 256), (48, 64, 64)])
def test_no_segment_crosses_a_membrane_one_pixel_thin(coarsen, shape, rng):
    places = np.indices(shape)
    is_membrane = (places[-1] % 23 == 5) | ((places[0] + places[-1] // 3) % 31 == 0)
    image = np.where(is_membrane, 10, 90) + rng.normal(0, 0.5, shape)
    labels = na.adaptels(image, 40, coarsen=coarsen, connectivity=1, value_range=(0, 100), sigma=0)
    assert na.metrics.evaluate(labels, ndimage.label(~is_membrane)[0]).cuse < 0.002


def test_a_drawing_is_not_halved():
    image = data.binary_blobs(256, 0.05, rng=0)
    for method in METHODS.values():
        assert_array_equal(method(image), method(image, coarsen=0))


@pytest.mark.parametrize("name", ["astronaut", "camera", "immunohistochemistry"])
def test_t_keeps_its_meaning_and_no_halving_makes_the_count_jump(name):
    image, usual = getattr(data, name)(), na.Settings()
    steps = switches(Facts.of(prepare(Input.of(image), usual, ALONE), usual, ALONE), usual)
    assert len(steps) == 2
    for threshold in steps:
        below, above = (na.adaptels(image, threshold * share).max() for share in (0.999, 1.001))
        assert 0.87 < above / below < 1.13
    for threshold in (30, 60, 120):
        ratio = na.adaptels(image, threshold).max() / na.adaptels(image, threshold, coarsen=0).max()
        assert 0.6 < ratio < 1.5


def test_snic_keeps_every_seed_of_its_grid():
    image = data.astronaut()
    for count in (100, 400, 1600):
        assert na.snic(image, count, compactness=2).max() == count
    assert na.snic(image, 128**2, coarsen=3).max() == 128**2


@pytest.mark.parametrize("method", METHODS)
def test_thick_slices_show_no_lace(method, rng):
    image = ndimage.gaussian_filter(rng.normal(size=(12, 256, 256)), (0.5, 2, 2))
    image += rng.normal(0, image.std() / 4, image.shape)

    def pieces_per_label(coarsen):
        plane = METHODS[method](image, spacing=(10, 1, 1), coarsen=coarsen)[6]
        return measure.label(plane, connectivity=1).max() / np.unique(plane).size

    assert pieces_per_label(None) - 1 < (pieces_per_label(0) - 1) / 2


def test_cuts_of_refined_leaves_are_nested_and_whole():
    tree = na.adaptel_tree(data.immunohistochemistry(), coarsen=1)
    fine, coarse = tree.cut(n_segments=900), tree.cut(n_segments=90)
    assert_valid(fine)
    assert_valid(coarse)
    assert na.metrics.evaluate(fine, coarse).cuse == 0


@pytest.mark.parametrize(
    ("value", "error"), [(-1, ValueError), (1.5, ValueError), (True, TypeError)]
)
def test_a_bad_coarsen_is_named(value, error):
    with pytest.raises(error, match="coarsen"):
        na.adaptels(np.zeros((9, 9)), coarsen=value)


def test_the_setting_is_saved_and_reaches_the_command(tmp_path):
    from napari_adaptels._cli import main

    image, chosen = data.camera(), replace(na.Settings(threshold=40), coarsen=0)
    na.io.write_settings(tmp_path / "settings.toml", chosen)
    assert na.io.read_settings(tmp_path / "settings.toml") == chosen
    na.io.write_labels(tmp_path / "image.tif", image)
    options = ["--threshold", "40", "--coarsen", "0"]
    assert not main(
        ["segment", str(tmp_path / "image.tif"), "-o", str(tmp_path / "out.tif"), *options]
    )
    assert_array_equal(na.io.read_image(tmp_path / "out.tif").data, na.segment(image, chosen))


def test_a_row_may_be_longer_than_16_bits_count(blobs):
    image = blobs(8, 2**16 + 9)
    labels = na.adaptels(image, 40, coarsen=1)
    assert_valid(labels)
    assert labels[:, -20:].min() > labels[0, 100]


@pytest.mark.parametrize("method", [na.adaptels, na.snic])
def test_a_fine_mask_adds_no_segments(method, rng):
    image, waves = data.camera(), ndimage.gaussian_filter(rng.normal(size=(512, 512)), 8)
    for mask in waves > 0, abs(waves) < 0.006, np.indices(image.shape)[1] % 2 == 0:
        default, full_size = (method(image, mask=mask, coarsen=c).max() for c in (None, 0))
        assert default < (1.06 if method is na.snic else 1.3) * full_size


@pytest.mark.parametrize("coarsen", [None, 0])
def test_the_tree_s_t_means_what_it_does_for_adaptels(coarsen):
    image = data.camera()
    cut = na.adaptel_tree(image, coarsen=coarsen).cut(50)
    assert 0.6 < cut.max() / na.adaptels(image, 50, coarsen=coarsen).max() < 1.6


def test_a_black_border_does_not_turn_tissue_into_a_photograph(rng):
    image = ndimage.gaussian_filter(rng.normal(size=(256, 256, 3)), (3, 3, 0)) * 250 + 170
    image, usual = image.clip(0, 255).astype(np.uint8), na.Settings()
    image[:, :9] = 0
    assert not Facts.of(prepare(Input.of(image), usual, ALONE), usual, ALONE).is_photograph
