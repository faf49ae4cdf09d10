"""Negative controls for both kinds of model, and the changes of an image that they must ignore."""

import io as bytes_io
from dataclasses import replace
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import tifffile
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage
from shapes import balls, f1, five_of, iou
from skimage.measure import label as label_components
from skimage.transform import downscale_local_mean

import napari_adaptels as na
from napari_adaptels import annotate, io
from napari_adaptels._cli import main
from napari_adaptels._grid.tiles import Grid
from napari_adaptels._util.workers import Workers
from napari_adaptels.annotate.learning.components import keep_largest_components
from napari_adaptels.annotate.learning.stages import Painter, Stages

KINDS = "instances", "classes"
OFFSET = 300
CONTRAST = 1000
NOISE = 40
RADIUS = 7
PITCH = 24
SHAPES = {2: (144, 168), 3: (24, 72, 96)}
NAMES = "DAPI", "GFP"


def generate_truth(shape, seed):
    """Return balls on a jittered grid. No ball crosses a multiple of PITCH."""
    rng = np.random.default_rng(seed)
    corners = np.indices(np.floor_divide(shape, PITCH)).reshape(len(shape), -1).T * PITCH
    centers = corners + PITCH / 2 + rng.uniform(-2, 2, corners.shape)
    return balls(shape, *[(*center, RADIUS * rng.uniform(0.85, 1.15)) for center in centers])


def render(signal, seed, contrast=CONTRAST, noise=NOISE):
    image = OFFSET + contrast * ndimage.gaussian_filter(signal.astype(float), 1)
    return (image + np.random.default_rng(seed).normal(0, noise, signal.shape)).astype(np.uint16)


def render_channels(truth, seed):
    """DAPI shows the objects, and GFP other ones between them."""
    others = np.roll(truth > 0, PITCH // 2, axis=(-2, -1))
    return np.stack([render(truth > 0, seed), render(others, seed + 1)])


def draw_strokes(truth):
    strokes = np.zeros_like(truth)
    rows = (*[slice(8, None, 4)] * (truth.ndim - 2), slice(PITCH // 2, None, PITCH // 2))
    strokes[rows] = 1 + (truth[rows] > 0)
    return strokes


def train(kind, image, truth, **keywords):
    if kind == "instances":
        return annotate.learn(image, five_of(truth), **keywords)
    return annotate.learn(image, draw_strokes(truth), kind=kind, background=1, **keywords)


TRUTH = generate_truth(SHAPES[2], 0)
IMAGE = render(TRUTH > 0, 0)
OTHER_TRUTH = generate_truth(SHAPES[2], 1)
OTHER_IMAGE = render(OTHER_TRUTH > 0, 1)


@pytest.fixture(scope="module", params=KINDS)
def model(request):
    return train(request.param, IMAGE, TRUTH, spacing=(0.25, 0.25))


def generate_empty_field(name):
    rng = np.random.default_rng(2)
    noise = rng.normal(size=(160, 160))
    if name == "debris":
        specks = balls(noise.shape, *[(*rng.uniform(10, 150, 2), 3) for _ in range(12)])
        return render(specks > 0, 2, contrast=CONTRAST / 12)
    if name == "JPEG":
        buffer = bytes_io.BytesIO()
        Image.fromarray((60 + 8 * noise).astype(np.uint8)).save(buffer, "JPEG", quality=10)
        return 5 * np.asarray(Image.open(buffer), np.uint16)
    noise = ndimage.gaussian_filter(noise, {"fine": 1.5, "coarse": 4, "other units": 3}[name])
    field = OFFSET + NOISE * noise / noise.std()
    return 50 * field + 9000 if name == "other units" else field.astype(np.uint16)


@pytest.mark.parametrize("name", ["fine", "coarse", "other units", "JPEG", "debris"])
def test_empty_field_has_no_labels(model, name):
    assert not model.predict(generate_empty_field(name)).any()


def test_empty_frame_of_time_lapse_has_no_labels(model):
    frames = np.stack([OTHER_IMAGE, generate_empty_field("coarse")[:144, :84].repeat(2, axis=1)])
    labels = model.predict(frames, time_axis=0)
    assert iou(labels[0] > 0, OTHER_TRUTH > 0) > 0.8
    assert not labels[1].any()


def test_field_of_foreground_is_all_foreground():
    model = train("classes", IMAGE, TRUTH)
    assert (model.predict(render(np.ones((60, 60)), 3)) == 2).all()


@pytest.mark.parametrize(
    "image",
    [
        OTHER_IMAGE // 20,
        OTHER_IMAGE / 65535,
        render(OTHER_TRUTH > 0, 1, contrast=CONTRAST / 4),
        render(OTHER_TRUTH > 0, 1, contrast=CONTRAST / 30, noise=NOISE / 30),
    ],
    ids=["gain", "units", "same noise", "same offset"],
)
def test_dimmer_image_is_segmented(model, image):
    assert iou(model.predict(image) > 0, OTHER_TRUTH > 0) > 0.75


def test_zero_background_is_no_border():
    model = train("instances", IMAGE, TRUTH)
    image = OTHER_IMAGE * (OTHER_TRUTH > 0)
    for box in (np.s_[:, :], np.s_[:PITCH, :PITCH]):
        assert f1(model.predict(image[box]), OTHER_TRUTH[box]) == 1


def test_wedges_of_rotation_change_no_count(model):
    """The offset puts the zeros far outside the range of the image."""
    keywords = {"angle": 30, "order": 0}
    labels = model.predict(ndimage.rotate(OTHER_IMAGE + 5000, **keywords))
    truth = ndimage.rotate(OTHER_TRUTH, **keywords)
    assert f1(label_components(labels), truth) == 1


def test_streamed_labels_equal_those_in_memory(model, tmp_path):
    """With a border, wedges, another pixel size and several frames."""
    frame = np.pad(ndimage.rotate(OTHER_IMAGE[:72, :96], 20, order=1), 9)
    frames = np.stack([frame, frame[::-1]])
    keywords = {"time_axis": 0, "spacing": (1, 0.4, 0.4)}
    expected = model.predict(frames, **keywords)
    streamed = model.predict(
        da.from_array(frames, (1, 50, 50)), out=tmp_path / "a.zarr", **keywords
    )
    assert expected.any()
    assert_array_equal(streamed[...], expected)


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_padding_cropping_and_channel_order_preserve_objects(kind, ndim):
    """Padding and channel order change no pixel. In a crop each object keeps its centroid within
    1.5 pixels, its area within 20% and its mean intensity within 10%."""
    rng = np.random.default_rng(ndim)
    keywords = {"channel_axis": 0, "channel_names": NAMES}
    truth = generate_truth(SHAPES[ndim], 0)
    model = train(kind, render_channels(truth, 0), truth, **keywords)
    truth = generate_truth(SHAPES[ndim], 1)
    image = render_channels(truth, 2)
    expected = model.predict(image, **keywords)
    assert f1(label_components(expected), truth) == 1

    reordered = model.predict(image[::-1], channel_axis=0, channel_names=NAMES[::-1])
    assert_array_equal(reordered, expected)

    def measure(labels, pixels):
        table = na.region_table(label_components(labels), pixels)
        return table.filter(like="centroid").to_numpy(), table[["area", "intensity_mean"]]

    for _ in range(3):
        widths = rng.integers(0, 30 // (ndim - 1), (ndim, 2))
        padded = model.predict(np.pad(image, [(0, 0), *widths]), **keywords)
        assert_array_equal(padded, np.pad(expected, widths))

        counts = np.floor_divide(truth.shape, PITCH)
        starts = rng.integers(counts)
        box = tuple(
            map(slice, starts * PITCH, rng.integers(starts + 1, counts + 1) * PITCH, strict=True)
        )
        centroids, values = measure(model.predict(image[:, *box], **keywords), image[0][box])
        expected_centroids, expected_values = measure(expected[box], image[0][box])
        assert len(centroids) == len(expected_centroids)
        distances = np.linalg.norm(expected_centroids[:, None] - centroids, axis=-1)
        assert distances.min(axis=1).max() < 1.5
        values = values.iloc[distances.argmin(axis=1)]
        assert_allclose(values["area"], expected_values["area"], rtol=0.2)
        assert_allclose(values["intensity_mean"], expected_values["intensity_mean"], rtol=0.1)


@pytest.mark.parametrize("kind", KINDS)
def test_channels_are_matched_by_name(kind, tmp_path):
    channels = render_channels(TRUTH, 0)
    swapped = io.Image(channels[::-1], "CYX", channel_names=NAMES[::-1])
    train(kind, io.Image(channels, "CYX", channel_names=NAMES), TRUTH).save(tmp_path / "a.model")
    model = annotate.load_model(tmp_path / "a.model")
    expected = model.predict(channels, channel_axis=0)
    assert model.channel_names == NAMES
    assert_array_equal(model.predict(swapped), expected)
    coordinates = {"c": ["gfp", "Cy5", "dapi"]}
    extended = xr.DataArray(np.dstack(channels[[1, 1, 0]]), coordinates, dims=("y", "x", "c"))
    assert_array_equal(model.predict(extended), expected)
    with pytest.raises(
        ValueError, match=r"no channel named 'DAPI'\. Its channels are 'GFP', 'Cy5'"
    ):
        model.predict(channels, channel_axis=0, channel_names=["GFP", "Cy5"])
    with pytest.raises(ValueError, match="2 distinct name"):
        model.predict(channels, channel_axis=0, channel_names=["GFP"])
    with pytest.raises(TypeError, match="has its own"):
        model.predict(swapped, spacing=(1, 1))


def test_learn_orders_the_channels_of_each_image():
    channels = render_channels(TRUTH, 0)
    examples = [five_of(TRUTH)] * 2
    expected = annotate.learn([channels] * 2, examples, channel_axis=0, channel_names=NAMES)
    images = [channels, channels[::-1]]
    model = annotate.learn(images, examples, channel_axis=0, channel_names=[NAMES, NAMES[::-1]])
    assert model.digest == expected.digest
    with pytest.raises(ValueError, match="Image 2: The image has no channel named 'GFP'"):
        annotate.learn(images, examples, channel_axis=0, channel_names=[NAMES, ("DAPI", "Cy5")])


def write_channels(path, channels, names):
    metadata = {"axes": "CYX", "Channel": {"Name": list(names)}}
    tifffile.imwrite(path, channels, ome=True, photometric="minisblack", metadata=metadata)


def test_apply_matches_channels_by_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    channels = render_channels(TRUTH, 0)
    write_channels("a.ome.tif", channels, NAMES)
    write_channels("b.ome.tif", channels[::-1], NAMES[::-1])
    write_channels("c.ome.tif", channels, ["Cy5", "GFP"])
    tifffile.imwrite("examples.tif", five_of(TRUTH))
    assert main(["learn", "a.ome.tif", "--annotations", "examples.tif", "-o", "a.model"]) == 0
    assert main(["apply", "a.model", "b.ome.tif", "-o", "labels.tif"]) == 0
    assert f1(tifffile.imread("labels.tif").squeeze(), TRUTH) == 1
    assert main(["apply", "a.model", "c.ome.tif", "-o", "missing.tif"]) != 0
    assert "no channel named 'DAPI'" in capsys.readouterr().err


@pytest.mark.parametrize("kind", KINDS)
def test_window_matches_channels_by_name(kind, viewer, open_annotate, settle, tmp_path):
    """The border and the channel order give a class model leaves that the window's tree lacks."""
    channels = render_channels(TRUTH, 0)
    model = train(kind, channels, TRUTH, channel_axis=0, channel_names=NAMES)
    model.save(tmp_path / "a.model")
    replace(model, channel_names=("Cy5", "GFP")).save(tmp_path / "b.model")
    channels = np.pad(render_channels(OTHER_TRUTH, 1), ((0, 0), (9, 0), (0, 20)))
    write_channels(tmp_path / "a.ome.tif", channels[::-1], NAMES[::-1])
    viewer.open(tmp_path / "a.ome.tif", plugin="napari-adaptels")
    widget = open_annotate()
    widget.models.load(tmp_path / "b.model")
    assert "no channel named 'Cy5'" in widget.models.message.text()
    widget.models.load(tmp_path / "a.model")
    settle(widget)
    proposal = np.asarray(viewer.layers[f"{widget.document.image.name} proposal"].data)
    expected = model.predict(channels, channel_axis=0)
    assert_array_equal(proposal > 0, expected > 0)
    widget.finding.accept_all.click()
    settle(widget)
    assert_array_equal(widget.document.labels > 0, expected > 0)


def test_class_model_resamples_to_the_trained_pixel_size():
    """The classes differ only in the size of their discs."""
    truth = np.kron(TRUTH > 0, np.ones((2, 2), bool))[:144]
    fine = np.tile(OTHER_TRUTH > 0, 2)
    truth[:, 168:] = False
    fine[:, :168] = False
    image = render(truth | fine, 0)
    strokes = np.zeros(truth.shape, np.uint8)
    strokes[12::12] = (1 + truth + 2 * fine)[12::12]
    model = annotate.learn(io.Image(image, "YX", (250, 250), "nm"), strokes, kind="classes")
    binned = io.Image(downscale_local_mean(image, 2), "YX", (0.5, 0.5), "µm")
    labels = model.predict(binned)
    assert iou(labels == 2, truth[::2, ::2]) > 0.6
    assert (labels[fine[::2, ::2]] == 3).mean() > 0.6


def test_class_model_labels_a_time_lapse_frame_by_frame():
    truth = np.stack([np.roll(TRUTH, 11 * index, axis=1) for index in range(3)])
    movie = np.stack([render(truth[index] > 0, index, CONTRAST / 2**index) for index in range(3)])
    strokes = np.zeros_like(truth)
    strokes[0] = draw_strokes(truth[0])
    labels = annotate.learn(movie, strokes, kind="classes", time_axis=0).predict(movie, time_axis=0)
    frame_model = annotate.learn(movie[0], strokes[0], kind="classes")
    assert_array_equal(labels, [*map(frame_model.predict, movie)])
    assert iou(labels == 2, truth > 0) > 0.8


def test_too_coarse_a_resolution_is_an_error():
    model = train("instances", IMAGE, TRUTH, spacing=(0.25, 0.25))
    with pytest.raises(ValueError, match=r"pixel size is 3, .* radius of 1\.[67]"):
        model.predict(downscale_local_mean(OTHER_IMAGE, 12), spacing=(3, 3))


@pytest.mark.parametrize("kind", KINDS)
def test_each_image_has_its_own_background_label(kind):
    images = [IMAGE, OTHER_IMAGE]
    masks = [draw_strokes(truth) == 1 for truth in (TRUTH, OTHER_TRUTH)]
    # Each image's background label is a foreground label of the other one.
    foregrounds = [2 * (five_of(TRUTH) > 0), 1 * (five_of(OTHER_TRUTH) > 0)]
    annotations = [foregrounds[0] + masks[0], foregrounds[1] + 2 * masks[1]]
    model = annotate.learn(images, annotations, kind=kind, background=[1, 2])
    assert model.digest == annotate.learn(images, foregrounds, kind=kind, background=masks).digest
    with pytest.raises(ValueError, match="each of 2 images, not 3"):
        annotate.learn(images, annotations, kind=kind, background=[1, 2, 3])


def test_stored_leaves_are_ignored_in_another_tree():
    model = train("classes", IMAGE, TRUTH)
    lessons = tuple(lesson._replace(exposure=None) for lesson in model.lessons)
    threshold = model.lessons[0].exposure.leaf_threshold / 2
    rebuilt = replace(
        model, lessons=lessons, settings=na.Settings("tree", leaf_threshold=threshold)
    )
    unpainted = replace(rebuilt, lessons=(lessons[0]._replace(fingerprint=0),))
    assert_array_equal(rebuilt.predict(IMAGE), unpainted.predict(IMAGE))


@pytest.mark.parametrize("sides", [(1, 6, 9, 11), (1, 2, 4, 3)])
def test_only_the_largest_component_of_each_label_remains(sides):
    labels = np.random.default_rng(0).choice(np.uint32([0, 2, 5, 6]), (1, 6, 9, 11))
    stages = Stages(Workers(1))
    painter = Painter(Grid(labels.shape, sides), lambda box, _: labels[box], 6, 0)
    painter, former_labels = keep_largest_components(painter, stages)
    expected = np.zeros_like(labels)
    for new_label, label in enumerate((2, 5, 6), 1):
        components = ndimage.label(labels == label)[0]
        expected[components == np.bincount(components.ravel())[1:].argmax() + 1] = new_label
    assert former_labels.tolist() == [0, 2, 5, 6]
    assert_array_equal(painter.in_memory(stages), expected)


def test_each_predicted_object_is_one_component():
    mask = np.random.default_rng(0).random(IMAGE.shape) > 0.15  # Isolates pixels within objects.
    labels = train("instances", IMAGE, TRUTH).predict(OTHER_IMAGE, mask=mask)
    assert 0.8 * OTHER_TRUTH.max() < labels.max() == label_components(labels, connectivity=1).max()


@pytest.mark.parametrize("kind", KINDS)
def test_version_2_file_keeps_its_names_and_intensities(kind):
    model = annotate.load_model(Path(__file__).parent / "released" / "v2" / f"{kind}.model")
    keywords = {"channel_axis": 0, "channel_names": NAMES[::-1], "spacing": (0.25, 0.25)}
    channels = render_channels(OTHER_TRUTH, 1)[::-1]
    assert iou(model.predict(channels, **keywords) > 0, OTHER_TRUTH > 0) > 0.75
    channels[1] = generate_empty_field("coarse")[:144, :84].repeat(2, axis=1)
    assert not model.predict(channels, **keywords).any()
