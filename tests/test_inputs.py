"""Inputs that break other tools, for every method."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from naive import assert_valid
from numpy.testing import assert_array_equal
from scipy import ndimage
from skimage import data

import napari_adaptels as na


@pytest.mark.parametrize("sigma", [None, 1])
@pytest.mark.parametrize("shape", [(300, 400), (200, 250, 3)])
def test_pixels_that_are_not_finite_count_as_masked(segment, blobs, rng, shape, sigma):
    image = blobs(*shape)
    valid = rng.random(shape[:2]) > 0.05
    broken, hidden = image.copy(), image.copy()
    broken.T[..., ~valid.T] = rng.choice([np.nan, np.inf, -np.inf], (~valid).sum())
    hidden[~valid] = 1e6
    labels = segment(broken, sigma=sigma)
    assert_valid(labels, valid)
    for same in (image, hidden):
        assert_array_equal(labels, segment(same, mask=valid, sigma=sigma))


@pytest.mark.parametrize("channels", [np.s_[..., 0], np.s_[...]], ids=["grey", "rgb"])
def test_values_decide_and_not_how_they_are_stored(segment, photograph, channels):
    image = photograph[channels].copy()
    image.flags.writeable = False
    expected = segment(image)
    for variant in (
        *(image.astype(dtype) for dtype in ("i4", "u8", "f2", "f4", "f8", ">u2", ">f4")),
        np.asfortranarray(image),
        image.repeat(2, axis=1)[:, ::2],
    ):
        assert_array_equal(segment(variant), expected)


@pytest.mark.parametrize("channels", [np.s_[..., 0], np.s_[...]], ids=["grey", "rgb"])
def test_one_threshold_suits_every_bit_depth(photograph, channels):
    image = photograph[channels]
    count = int(na.adaptels(image, 40).max())
    for variant in (image.astype(np.uint16) * 257, image / 255, image * 16.0):
        assert int(na.adaptels(variant, 40).max()) == pytest.approx(count, rel=0.05)


@pytest.mark.parametrize(("low", "high", "dtype"), [(33000, 36863, "u2"), (-1000, 400, "i2")])
def test_a_narrow_range_is_stretched_despite_a_hot_pixel(segment, rng, low, high, dtype):
    truth = data.binary_blobs(256, rng=1)
    image = (low + (high - low) * (0.9 * truth + 0.1 * rng.random(truth.shape))).astype(dtype)
    hot = image.copy()
    hot[9, 9] = np.iinfo(dtype).max
    labels = segment(image)
    assert na.metrics.evaluate(labels, truth).asa > 0.95  # A grid of 20 pixels scores 0.8.
    assert na.metrics.evaluate(segment(hot), truth).asa > 0.95
    assert 0.95 < na.adaptels(hot, 30).max() / na.adaptels(image, 30).max() < 1.05


@pytest.mark.parametrize("dtype", [bool, np.uint16, float])
@pytest.mark.parametrize("shape", [(300, 300), (40, 60, 60)])
@pytest.mark.parametrize("segment", [na.adaptels, lambda image: na.adaptel_tree(image).cut()])
def test_sparse_spots_are_segments_of_their_own(segment, shape, dtype):
    spots = np.zeros(shape, int)
    for number, corner in enumerate((5, 17, 30), 1):
        spots[(slice(corner, corner + number),) * len(shape)] = number
    labels = segment((spots > 0).astype(dtype))
    for number in (1, 2, 3):
        assert_array_equal(labels == labels[spots == number][0], spots == number)


@pytest.mark.parametrize("shape", [(30, 40), (900, 1300), (130, 130, 130)])
@pytest.mark.parametrize("energy", ["path", "region"])
def test_a_constant_image_is_one_adaptel(shape, energy):
    assert (na.adaptels(np.full(shape, 7), energy=energy) == 1).all()


def test_snic_cuts_a_constant_image_into_its_grid():
    labels = na.snic(np.zeros((420, 630)), 600)
    grid = np.arange(600).reshape(20, 30).repeat(21, 0).repeat(21, 1)
    assert labels.max() == 600
    assert na.metrics.evaluate(labels, grid).asa > 0.97


def test_squares_that_touch_at_corners_stay_apart():
    squares = np.arange(64).reshape(8, 8).repeat(20, 0).repeat(20, 1)
    board = (squares + squares // 8) % 2
    assert na.metrics.evaluate(na.adaptels(board), squares).asa == 1


@pytest.mark.filterwarnings("ignore:n_segments")
@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (2, 2), (1, 9, 9), (9, 1, 9)])
@pytest.mark.parametrize("n_segments", [None, 1, 10_000])
def test_tiny_shapes(segment, rng, shape, n_segments):
    labels = segment(rng.random(shape), n_segments=n_segments)
    assert labels.shape == shape
    assert_valid(labels)


def test_a_stack_of_one_slice_is_its_image(segment, blobs):
    image = blobs(60, 70)
    assert_array_equal(segment(image[None])[0], segment(image))


def test_mask_islands_are_covered_and_kept_apart(segment, blobs, rng):
    mask = rng.random((200, 300)) > 0.55
    assert_valid(segment(blobs(200, 300), mask=mask), mask)
    assert not segment(blobs(200, 300), mask=np.zeros_like(mask)).any()
    assert not segment(np.full((9, 9, 3), np.nan)).any()


def test_more_segments_than_16_bits_hold(rng):
    image = rng.random((400, 400))
    for labels in (
        na.adaptels(image, 1, sigma=0),
        na.snic(image, 80_000),
        na.adaptel_tree(image, 1, sigma=0).cut(n_segments=70_000),
    ):
        assert labels.max() > 65_535
        assert_valid(labels)


# Not the region energy, which on noise follows the pixels of one value wherever they lead.
@pytest.mark.parametrize("segment", ["adaptels", "snic", "tree"], indirect=True)
def test_segments_are_as_deep_as_wide(segment, rng):
    image = rng.random((24, 200, 200))
    labels = segment(image, n_segments=150, spacing=(10, 1, 1))
    extents = [[s.stop - s.start for s in box] for box in ndimage.find_objects(labels)]
    box_depth, _, box_width = np.median(extents, axis=0) * (10, 1, 1)
    assert 0.7 < box_depth / box_width < 1.4
    for unit in (4.75, 4.75e-9):
        spacing = np.multiply((10, 1, 1), unit)
        assert_array_equal(segment(image, n_segments=150, spacing=spacing), labels)


def test_any_channels_work_wherever_they_stand(segment, blobs):
    bands = blobs(14, 50, 60)
    labels = segment(bands, channel_axis=0)
    assert_valid(labels)
    assert_array_equal(segment(np.moveaxis(bands, 0, -1), channel_axis=-1), labels)
    three = np.stack([bands[0], 1000 * bands[7] + 5, np.ones((50, 60))])
    assert_array_equal(
        segment(three, channel_axis=0), segment(np.moveaxis(three, 0, -1), rgb=False)
    )
    assert segment(three.T, channel_axis=None).shape == (60, 50, 3)


def test_alpha_is_not_a_colour(segment, photograph, rng):
    alpha = rng.integers(256, size=photograph.shape[:2], dtype=np.uint8)
    assert_array_equal(segment(np.dstack([photograph, alpha])), segment(photograph))


def test_slices_and_leading_axes_are_segmented_alone(segment, blobs):
    series = blobs(2, 6, 40, 50)
    assert_valid(segment(series))
    assert_valid(segment(series, per_slice=True), joined_axes=2)


@pytest.mark.parametrize(
    "keywords",
    [
        {"spacing": (1, 1, 1)},
        {"spacing": (0, 1)},
        {"spacing": "ab"},
        {"mask": np.ones((3, 3))},
        {"sigma": -1},
        {"model": "cauchy"},
        {"channel_weights": (1, 2)},
        {"channel_weights": (0,)},
        {"value_range": (5, 5)},
        {"value_range": [(0, 1), (0, 2)]},
        {"channel_axis": 4},
        {"channel_axis": "last"},
        {"rgb": True},
        {"workers": 0},
        {"progress": 3},
        {"n_segments": 0},
        {"n_segments": 2.5},
        {"image": np.ones((5, 5), complex)},
        {"image": np.full((5, 5), "a")},
        {"image": np.ones((0, 5))},
        {"image": np.ones(5)},
    ],
    ids=lambda keywords: next(iter(keywords)),
)
def test_errors_name_the_argument(segment, keywords):
    with pytest.raises((ValueError, TypeError), match=next(iter(keywords))):
        segment(**{"image": np.ones((8, 9)), **keywords})


@settings(max_examples=40)
@given(
    shape=st.lists(st.integers(1, 24), min_size=2, max_size=3),
    density=st.sampled_from([0.3, 0.9, 1]),
    threshold=st.floats(1e-6, 1e15),
    seed=st.integers(0, 99),
)
def test_random_inputs_give_valid_labels_and_stay_unchanged(shape, density, threshold, seed):
    rng = np.random.default_rng(seed)
    image, mask = rng.integers(4, size=shape), rng.random(shape) < density
    image.flags.writeable = mask.flags.writeable = False
    common = {"mask": mask, "spacing": 10 ** rng.uniform(-2, 2, len(shape)), "channel_axis": None}
    assert_valid(na.adaptels(image, threshold, **common), mask)
    assert_valid(na.adaptels(image, threshold, energy="region", **common), mask)
    assert_valid(na.snic(image, seed + 1, compactness=threshold, **common), mask)
    assert_valid(na.adaptel_tree(image, **common).cut(threshold), mask)
