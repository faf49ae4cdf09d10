import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from skimage.measure import regionprops_table

from napari_adaptels.regions import region_graph, region_table

examples = settings(max_examples=100, deadline=None, derandomize=True, database=None)
label_images = arrays(np.int16, array_shapes(max_dims=4, max_side=6), elements=st.integers(0, 6))
SPACING = (0.3, 2.0, 1.25, 7.0)
PROPERTIES = ["label", "num_pixels", "area", "centroid", "bbox", "intensity_mean", "intensity_std"]


def blocks(shape):
    """Labels in slanted bands, each of which comes back many times."""
    return sum(index // (3 + axis) for axis, index in enumerate(np.indices(shape))) % 11


def slow_graph(labels, spacing):
    graph = np.zeros((labels.max() + 1,) * 2)
    for axis, size in enumerate(spacing):
        lines = np.moveaxis(labels, axis, 0)
        np.add.at(graph, (lines[:-1], lines[1:]), np.prod(spacing) / size)
    graph[0] = graph[:, 0] = 0
    np.fill_diagonal(graph, 0)
    return graph + graph.T


@pytest.mark.parametrize("shape", [(20, 30), (2, 140_000), (50, 40, 45), (2, 400, 200)])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_table_matches_scikit_image(shape, channels):
    labels = blocks(shape)
    image = np.random.default_rng(0).integers(0, 256, shape + channels, np.uint8)
    expected = pd.DataFrame(regionprops_table(labels, image, PROPERTIES))
    pd.testing.assert_frame_equal(region_table(labels, image), expected, check_dtype=False)


@examples
@given(label_images)
def test_table_matches_the_slow_version(labels):
    spacing = np.array(SPACING[: labels.ndim])
    image = np.random.default_rng(0).normal(size=labels.shape)
    expected = []
    for label in np.unique(labels[labels != 0]):
        where, values = np.argwhere(labels == label), image[labels == label]
        places = np.array([where.mean(axis=0), where.min(axis=0), where.max(axis=0) + 1]) * spacing
        sizes = len(where), len(where) * spacing.prod()
        expected.append([label, *sizes, *places.ravel(), values.mean(), values.std()])
    table = region_table(labels, image, spacing=spacing)
    expected = np.reshape(expected, (-1, 5 + 3 * labels.ndim))
    np.testing.assert_allclose(table.to_numpy(), expected, atol=1e-12)


def test_a_large_offset_costs_no_digits():
    labels = blocks((200, 200))
    image = np.random.default_rng(0).integers(0, 4, labels.shape)
    near, far = region_table(labels, image), region_table(labels, image + 1e14)
    np.testing.assert_allclose(far["intensity_std"], near["intensity_std"], rtol=1e-12)


def test_values_that_are_not_finite_are_ignored():
    table = region_table([1, 1, 1, 1, 2, 2], [np.nan, 1, np.inf, 3, -np.inf, np.nan])
    np.testing.assert_array_equal(table["num_pixels"], [4, 2])
    np.testing.assert_array_equal(table["intensity_mean"], [2, np.nan])
    np.testing.assert_array_equal(table["intensity_std"], [1, np.nan])


def test_channels_first_and_many_bands():
    labels = blocks((9, 8))
    image = np.random.default_rng(0).normal(size=(14, 9, 8)).astype(">f4")
    table = region_table(labels, image, channel_axis=0)
    pd.testing.assert_frame_equal(table, region_table(labels, np.moveaxis(image, 0, -1)))
    assert table["intensity_mean-13"].equals(region_table(labels, image[13])["intensity_mean"])


@pytest.mark.parametrize(
    ("dtype", "factor"), [("i1", -3), (">i4", 1), ("i8", 2**40), ("u8", 2**60)]
)
def test_any_label_values(dtype, factor):
    labels = blocks((300, 300))
    table = region_table(np.asfortranarray(labels.astype(dtype) * factor, dtype))
    assert table["label"].tolist() == sorted(factor * label for label in range(1, 11))
    expected = region_table(labels).to_numpy()[:: np.sign(factor), 1:]
    np.testing.assert_array_equal(table.to_numpy()[:, 1:], expected)


@pytest.mark.parametrize("factor", [1, 2**40])
def test_table_copies_neither_input(factor):
    labels, image = blocks((2000, 2000)) * factor, np.zeros((2000, 2000, 3), np.uint8)
    region_table([1])  # Compiling takes memory too.
    tracemalloc.start()
    region_table(labels, image)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < labels.size


@examples
@given(label_images)
def test_graph_matches_the_slow_version(labels):
    spacing = SPACING[: labels.ndim]
    graph = region_graph(labels, spacing=spacing)
    np.testing.assert_allclose(graph.toarray(), slow_graph(labels, spacing))
    assert (graph != graph.T).nnz == 0


@pytest.mark.parametrize("shape", [(20_000,), (3, 9000), (30, 41, 52)])
def test_graph_of_many_labels(shape):
    labels = np.random.default_rng(0).integers(0, 500, shape)
    expected = slow_graph(labels, [1] * len(shape))
    np.testing.assert_array_equal(region_graph(labels).toarray(), expected)


@pytest.mark.parametrize("label", [10**6, 2**60])
def test_graph_is_indexed_by_label_value(label):
    graph = region_graph([[5, label, 5, 0]]).todok()
    assert graph.shape == (label + 1, label + 1)
    assert dict(graph.items()) == {(5, label): 2, (label, 5): 2}


@pytest.mark.parametrize(
    ("function", "arguments", "error", "name"),
    [
        (region_table, {"labels": [[0.5]]}, TypeError, "labels"),
        (region_table, {"image": [[1, 2]]}, ValueError, "image"),
        (region_table, {"image": [[1j]]}, TypeError, "image"),
        (region_table, {"image": np.ones((3, 1, 1))}, ValueError, "channel_axis"),
        (region_table, {"spacing": [1]}, ValueError, "spacing"),
        (region_graph, {"spacing": [1, 0]}, ValueError, "spacing"),
        (region_graph, {"labels": [[-1, 1]]}, ValueError, "labels"),
        (region_graph, {"labels": np.uint64([2**63])}, ValueError, "labels"),
    ],
)
def test_bad_arguments_are_named(function, arguments, error, name):
    with pytest.raises(error, match=name):
        function(**{"labels": [[1]], **arguments})
