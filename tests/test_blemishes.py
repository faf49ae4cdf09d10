"""Fill, outliers and odd colour ranges leave the rest of an image as it was."""

import dask.array as da
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal
from scipy import ndimage
from skimage import data, transform

import napari_adaptels as na
from napari_adaptels._image import probe
from napari_adaptels.metrics import achievable_iou

Y, X = np.ogrid[:400, :400]
TRUTH = sum(
    label * ((Y - 50 - 60 * row) ** 2 + (X - 50 - 60 * column) ** 2 < 11**2)
    for label, (row, column) in enumerate(np.ndindex(6, 6), 1)
)
SIGNAL = ndimage.gaussian_filter(np.r_[0, np.geomspace(60, 600, 36)][TRUTH], 1.5)
NUCLEI = np.random.default_rng(0).normal(33000 + SIGNAL, 8).astype(np.uint16)
CHANCE = np.random.default_rng(1).random(TRUTH.shape)
BLEMISHES = {
    "thin strip": (X + 0 * Y >= 392, 0),
    "wedge": (Y + X < 130, 0),
    "mostly fill": (X + 0 * Y >= 130, 0),
    "speck": ((Y < 22) & (X < 22), 65535),
    "few hot pixels": (CHANCE < 0.003, 65535),
    "many hot pixels": (CHANCE < 0.03, 65535),
    "hot pixels just over the range": (CHANCE < 0.02, 33900),
    "dead pixels": (CHANCE < 0.01, 0),
}
PHOTO = data.astronaut()[:300, 100:400]


def spoiled(name):
    where, value = BLEMISHES[name]
    return np.where(where, np.uint16(value), NUCLEI), where


@pytest.mark.parametrize("name", BLEMISHES)
@pytest.mark.parametrize("method", ["adaptels", "snic", "tree"])
def test_the_rest_is_segmented_as_without_them(name, method):
    image, where = spoiled(name)
    clean, labels = (na.segment(each, na.Settings(method)) for each in (NUCLEI, image))
    before, after = (achievable_iou(each[~where], TRUTH[~where]) for each in (clean, labels))
    assert after > before - 0.04
    assert 0.6 < np.unique(labels[~where]).size / np.unique(clean[~where]).size < 1.8
    if method != "tree" or "pixels" not in name:
        assert np.isin(labels[where], labels[~where]).mean() < 0.05


def test_a_count_is_spent_on_the_picture():
    image, where = spoiled("many hot pixels")
    labels = na.adaptels(image, n_segments=300)
    assert labels.max() == 300 and achievable_iou(labels[~where], TRUTH[~where]) > 0.85


def test_blurred_debris_neither_sets_the_scale_nor_loses_its_own_contrast():
    debris = ndimage.gaussian_filter(((Y - 20) ** 2 + (X - 200) ** 2 < 19**2) * 9000.0, 1)
    labels = na.adaptels(NUCLEI + debris * (1 + (X > 200)))
    assert achievable_iou(labels[40:], TRUTH[40:]) > 0.87
    assert labels[20, 192] != labels[20, 208]


@pytest.mark.parametrize("width", [0.8, 1.5])
@pytest.mark.parametrize("count", [10, 200])
def test_sparse_spots_on_noise_count(rng, width, count):
    places = np.divmod(rng.choice(400, count, replace=False), 20)
    places = tuple(10 + 20 * place for place in places)
    spots = np.zeros((400, 400))
    spots[places] = 300 * 2 * np.pi * width**2
    labels = na.adaptels(rng.normal(100 + ndimage.gaussian_filter(spots, width), 5))
    assert np.bincount(labels.ravel())[labels[places]].max() < 40


@pytest.mark.parametrize(
    "change",
    [
        lambda c: np.where(CHANCE[:300, :300, None] < 1e-4, 1.3, c),
        lambda c: 2 * c - ndimage.gaussian_filter(c, (0.5, 0.5, 0)),
        lambda c: c / np.median(c, axis=(0, 1)),
        lambda c: (c - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
        lambda c: np.rint(c * 1023).astype(np.uint16),
        lambda c: np.rint(c * 16383).astype(np.uint16),
        lambda c: np.where(CHANCE[:300, :300, None] < 1e-4, 65535, np.rint(c * 4095)),
        lambda c: np.rint(c * 3000 + 33000),
    ],
)
def test_colour_in_any_range_gives_about_the_same(change):
    assert 0.7 < na.adaptels(change(PHOTO / 255), 60).max() / na.adaptels(PHOTO, 60).max() < 1.4


@pytest.mark.parametrize(
    "changes",
    [
        [lambda c, k=k: c * k for k in np.geomspace(0.5, 1e5, 60)],
        [lambda c, k=k: c - k for k in np.linspace(0, 1.5, 40)],
    ],
)
def test_no_step_in_colour_values_makes_the_count_jump(changes):
    counts = np.array([na.adaptels(change(PHOTO[:150] / 255), 40).max() for change in changes])
    assert abs(np.diff(np.log(counts))).max() < np.log(2) and counts.max() < 4 * counts.min()


def test_clean_fluorescence_takes_the_poisson_model_and_leaves_no_dust(rng):
    photons = ndimage.gaussian_filter(np.r_[10, np.geomspace(40, 4000, 36)][TRUTH], 1.5)
    image = rng.poisson(photons) + 500
    labels = na.adaptels(image)
    assert_array_equal(labels, na.adaptels(image, model="poisson"))
    assert (np.bincount(labels.ravel())[1:] < 10).mean() < 0.02
    linear = na.adaptels(image, model="laplace")
    assert achievable_iou(labels, TRUTH) > achievable_iou(linear, TRUTH)
    assert_array_equal(na.adaptels(NUCLEI), na.adaptels(NUCLEI, model="laplace"))


@pytest.fixture
def stack(monkeypatch):
    """Large enough for a probe, and blank where napari opens it."""
    monkeypatch.setattr(probe, "WHOLE_PIXELS", 2**18)
    monkeypatch.setattr(probe, "_BOX_PIXELS", 2**12)
    pixels = np.stack([np.roll(spoiled("few hot pixels")[0], z, 1) for z in range(11)])
    pixels[5] = 0
    return pixels


@pytest.mark.parametrize("chunks", [(1, -1, -1), 64])
def test_a_lazy_image_is_measured_as_in_memory(
    viewer, open_superpixels, settle, qtbot, stack, tmp_path, chunks
):
    viewer.add_image(da.from_array(stack, chunks), name="image")
    widget = open_superpixels()
    widget.form.per_slice.value = True
    settle(widget)
    viewer.dims.set_current_step(0, 2)
    viewer.scene.camera.zoom = 1.5
    settle(widget)
    expected = na.adaptels(stack, per_slice=True)
    assert widget.result.settings.threshold == na.suggest_threshold(stack, per_slice=True)
    assert 0.8 < widget.result.count / np.unique(expected[widget.result.box]).size < 1.25
    widget.everything.start(tmp_path / "a.zarr")
    qtbot.waitUntil(lambda: not widget.everything.busy, timeout=60_000)
    assert_array_equal(viewer.layers["image superpixels"].data[0], expected)


@pytest.mark.parametrize("noise", [0, 2])
def test_a_probe_finds_the_one_place_that_is_not_blank(stack, tmp_path, rng, noise):
    image, place = (
        rng.normal(0, noise, (2000, 2100)).astype(np.float32),
        np.s_[1030:1070, 1030:1070],
    )
    image[place] += SIGNAL[330:370, 330:370]
    labels = na.adaptels(image)
    assert np.unique(labels[place][TRUTH[330:370, 330:370] > 0]).size > 1
    assert achievable_iou(labels[place], TRUTH[330:370, 330:370]) > 0.8
    lazy = na.adaptels(da.from_array(image, 512), out=tmp_path / "a.zarr")
    assert_array_equal(lazy, labels)
    assert zarr.open(tmp_path / "a.zarr").attrs["napari-adaptels"]["value_range"][0][1] > 500


def test_snic_spends_its_count_on_the_picture():
    assert 340 < na.snic(spoiled("mostly fill")[0], 400).max() < 460


@pytest.mark.parametrize("line", [np.s_[200], np.s_[:, 200]])
def test_a_dead_line_is_one_label(line):
    image = NUCLEI.copy()
    image[line] = 0
    for labels in (na.adaptels(image), na.snic(image)):
        assert_array_equal(labels == labels[200, 200], image == 0)


def test_a_drawing_keeps_its_regions():
    drawing = transform.resize(data.shepp_logan_phantom(), (256, 256), order=0)
    labels = na.adaptels(drawing)
    assert labels.max() < 25 and na.metrics.explained_variation(labels, drawing) > 0.99


def test_sharp_true_spots_are_no_hot_pixels(rng):
    spots = ndimage.gaussian_filter((CHANCE < 0.002) * 1800.0, 0.6)
    assert np.bincount(na.snic(rng.poisson(100 + spots)).ravel())[1:].min() > 1
