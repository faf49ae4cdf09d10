import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from napari_adaptels.polygons import polygonize

TOLERANCES = [0, 0.5, 0.75, 1, 1.5, 3, 10, 1e300, np.inf]


def drawn(*rows):
    return np.array([[int(digit) for digit in row] for row in rows])


def ragged(seed, shape=(40, 50), count=12, smoothness=2.0):
    noise = np.random.default_rng(seed).normal(size=(count, *shape))
    return ndimage.gaussian_filter(noise, (0, smoothness, smoothness)).argmax(axis=0)


def spiral(size):
    y, x = np.mgrid[:size, :size] - size / 2
    return 1 + ((np.hypot(x, y) / 5 + np.arctan2(y, x) / (2 * np.pi)) % 1 < 0.5)


def comb(teeth):
    labels = np.ones((9, 2 * teeth + 1), int)
    labels[2:, 1::2] = labels[7:] = 2
    return labels


CASES = {
    "one pixel": drawn("1"),
    "one row": drawn("1120331"),
    "one column": drawn("1120331").T,
    "one-pixel segment": drawn("111", "121", "111"),
    "nested": drawn("1111111", "1222221", "1211121", "1213121", "1211121", "1222221", "1111111"),
    "two holes": drawn("11111", "10121", "11111"),
    "holes that touch": drawn("1111", "1011", "1101", "1111"),
    "touches itself": drawn("1110", "1010", "1100", "0000"),
    "would touch itself": drawn("11111", "12221", "11211", "11311", "13331", "11111"),
    "chessboard": np.indices((7, 8)).sum(axis=0) % 2 + 1,
    "all different": np.arange(1, 43).reshape(6, 7),
    "noise": np.random.default_rng(0).integers(0, 4, (24, 24)),
    "ragged": ragged(0),
    "hole touches shell near the border": ragged(187, (24, 28), 2, 1.0) + 1,
    "spiral": spiral(60),
    "comb": comb(150),
}


def pixel_outlines(labels):
    """The slow twin: the union of each label's pixel squares."""
    outlines = {}
    for label in np.unique(labels[labels != 0]).tolist():
        y, x = np.nonzero(labels == label)
        outlines[label] = shapely.union_all(shapely.box(x, y, x + 1, y + 1))
    return outlines


def holes_per_piece(geometry):
    return sorted(shapely.get_num_interior_rings(shapely.get_parts(geometry)))


def reach(one, other):
    """How far the outline of `one` gets from that of `other`."""
    samples = shapely.get_coordinates(shapely.segmentize(one, 0.5))
    return shapely.distance(shapely.points(samples), other.boundary).max()


def assert_partition(labels, tolerance, exact):
    polygons = polygonize(labels, tolerance)
    assert list(polygons) == list(exact)
    geometries = list(polygons.values())
    assert shapely.is_valid(geometries).all()
    assert not geometries or shapely.coverage_is_valid(geometries)
    for label, polygon in polygons.items():
        assert polygon.geom_type == exact[label].geom_type
        assert holes_per_piece(polygon) == holes_per_piece(exact[label])
        if tolerance == 0:
            assert polygon.equals(exact[label])
        elif tolerance < max(labels.shape):
            assert reach(polygon, exact[label]) <= tolerance + 1e-9
            assert reach(exact[label], polygon) <= tolerance + 1e-9
    if labels.all():
        assert shapely.area(geometries).sum() == labels.size
        assert shapely.union_all(geometries).equals(shapely.box(0, 0, *labels.shape[::-1]))


@pytest.mark.parametrize("name", CASES)
def test_valid_partition_at_every_tolerance(name):
    exact = pixel_outlines(CASES[name])
    for tolerance in TOLERANCES:
        assert_partition(CASES[name], tolerance, exact)


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(
    arrays(
        np.uint8,
        array_shapes(min_dims=2, max_dims=2, max_side=8),
        elements=st.integers(0, 3),
        fill=st.nothing(),
    ),
    st.sampled_from(TOLERANCES),
)
def test_any_small_image(labels, tolerance):
    assert_partition(labels, tolerance, pixel_outlines(labels))


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**16), st.integers(2, 9), st.floats(0.5, 2.5), st.floats(0.5, 8))
def test_any_ragged_image(seed, count, smoothness, tolerance):
    labels = ragged(seed, (24, 28), count, smoothness) + 1
    assert_partition(labels, tolerance, pixel_outlines(labels))


def test_exact_outlines_rasterise_back():
    labels = ragged(1)
    y, x = np.indices(labels.shape) + 0.5
    painted = sum(k * shapely.contains_xy(p, x, y) for k, p in polygonize(labels, 0).items())
    np.testing.assert_array_equal(painted, labels)


@pytest.mark.parametrize("tolerance", [0.9, 1.7, 4.2])
def test_a_free_arc_is_plain_douglas_peucker(tolerance):
    x = np.arange(90)
    heights = (30 + 11 * np.sin(x / 9) + 4 * np.sin(x / 4.3) + x / 7).astype(int)
    labels = 1 + (np.arange(70)[:, None] >= heights)
    exact, simple = polygonize(labels, 0), polygonize(labels, tolerance)
    arc = shapely.line_merge(exact[1] & exact[2])
    # Which of two equally far points is kept depends on the direction.
    expected = shapely.simplify([arc, arc.reverse()], tolerance, preserve_topology=False)
    assert shapely.equals(simple[1] & simple[2], expected).any()


def test_close_junctions_merge():
    labels = np.ones((20, 20), int)
    labels[:10, 10:], labels[10:, :11], labels[10:, 11:] = 2, 3, 4
    assert shapely.intersection_all(list(polygonize(labels, 0.9).values())).is_empty
    assert shapely.intersection_all(list(polygonize(labels, 1).values())).geom_type == "Point"


def test_shells_are_counter_clockwise_and_holes_are_not():
    polygon = polygonize(CASES["two holes"])[1]
    assert polygon.exterior.is_ccw
    assert [hole.is_ccw for hole in polygon.interiors] == [False, False]


@pytest.mark.parametrize("dtype", ["u1", "i1", ">u2", "i4", ">i4", "u4", "i8", ">u8"])
def test_dtype_and_layout_change_nothing(dtype):
    labels = ragged(2)
    view = np.asfortranarray(np.repeat(labels, 2, axis=1).astype(dtype))[:, ::2]
    view.flags.writeable = False
    assert polygonize(view) == polygonize(labels)


@pytest.mark.parametrize(
    "values",
    [
        np.array([0, 1], bool),
        np.array([0, -7, 5], np.int8),
        np.array([0, 2**32, 2**33, -(2**63)], np.int64),
        np.array([0, 2**64 - 1, 2**64 - 2], np.uint64),
    ],
)
def test_any_label_values(values):
    codes = ragged(3, count=len(values))
    polygons = polygonize(values[codes])
    assert polygons == {int(values[code]): shape for code, shape in polygonize(codes).items()}
    assert {type(label) for label in polygons} == {int}


def test_background_alone_gives_nothing():
    assert polygonize(np.zeros((3, 4), int)) == {}


@pytest.mark.parametrize(
    ("labels", "tolerance", "error", "name"),
    [
        (np.ones((2, 2, 2), int), 1, ValueError, "labels"),
        (np.ones((0, 2), int), 1, ValueError, "labels"),
        (np.ones((2, 2)), 1, TypeError, "labels"),
        (np.broadcast_to(1, (2**16, 2**15)), 1, ValueError, "labels"),
        ([[1]], -1, ValueError, "tolerance"),
        ([[1]], np.nan, ValueError, "tolerance"),
        ([[1]], "1", TypeError, "tolerance"),
    ],
)
def test_bad_arguments_are_named(labels, tolerance, error, name):
    with pytest.raises(error, match=name):
        polygonize(labels, tolerance)
