"""The adaptel tree."""

import numpy as np
import pytest
from naive import assert_valid, same_partition
from numpy.testing import assert_array_equal
from skimage import data

import napari_adaptels as na


@pytest.fixture(params=[(90, 120), (12, 40, 50), (2, 6, 30, 30)], ids=["2D", "3D", "4D"])
def tree_and_mask(request, blobs):
    mask = np.ones(request.param, bool)
    mask[..., 17] = False
    return na.adaptel_tree(blobs(*request.param), mask=mask), mask


def test_every_count_is_exact_valid_and_nested(tree_and_mask):
    tree, mask = tree_and_mask
    islands = 2 * (len(mask) if mask.ndim == 4 else 1)
    finer = tree.leaves
    for count in np.geomspace(tree.n_leaves, islands, 12).round().astype(int):
        labels = tree.cut(n_segments=count)
        assert_valid(labels, mask)
        assert labels.max() == count
        assert na.metrics.evaluate(finer, labels).cuse == 0
        finer = labels
    for beyond, nearest in ((1, islands), (10**9, tree.n_leaves)):
        with pytest.warns(UserWarning, match="n_segments"):
            assert tree.cut(n_segments=beyond).max() == nearest


def test_a_level_is_the_cut_read_lazily(tree_and_mask):
    tree, _ = tree_and_mask
    level, labels = tree.level(40), tree.cut(40)
    assert_array_equal(level, labels)
    assert_array_equal(level[1, ..., ::3], labels[1, ..., ::3])
    assert level.count == labels.max()
    assert_array_equal(tree.cut(tree.leaf_threshold / 2), tree.leaves)


def test_segments_and_ancestors_at_a_point_are_those_of_the_cuts(tree_and_mask, rng):
    tree, mask = tree_and_mask
    cuts = [tree.cut(threshold) for threshold in (1, 30, 90, 1e9)]
    for point in rng.permutation(np.argwhere(mask))[:10]:
        nodes = tree.ancestors(point)
        for threshold, labels in zip((1, 30, 90, 1e9), cuts, strict=True):
            expected = labels == labels[tuple(point)]
            assert_array_equal(tree.segment_at(point, threshold), expected.nonzero())
            node = [nodes[0], *(node for node in nodes if node.threshold <= threshold)][-1]
            box, inside = tree.pixels(node.first, node.stop)
            assert node.size == inside.sum() == expected[box][inside].sum() == expected.sum()
        assert tree.ancestors(point, 500)[1:] == [n for n in nodes[1:] if n.size <= 500]
    masked = np.argwhere(~mask)[0]
    assert tree.ancestors(masked) == []
    assert tree.segment_at(masked)[0].size == 0
    with pytest.raises(ValueError, match="point"):
        tree.segment_at(mask.shape)


def test_the_top_of_the_tree_is_the_plain_truth(rng):
    truth = np.arange(6).reshape(2, 3).repeat(60, 0).repeat(50, 1)
    tree = na.adaptel_tree(20 * truth + rng.normal(0, 1, truth.shape), sigma=0)
    assert same_partition(tree.cut(n_segments=6), truth)


@pytest.mark.parametrize("name", ["astronaut", "coffee", "coins", "immunohistochemistry"])
def test_a_threshold_gives_about_as_many_segments_as_plain_adaptels(name):
    image = getattr(data, name)()
    tree = na.adaptel_tree(image)
    for threshold in np.multiply((0.5, 1, 2), tree.default_threshold):
        assert 1 / 1.5 < tree.level(threshold).count / na.adaptels(image, threshold).max() < 1.5


def test_thousands_of_spots_on_one_background_merge_in_few_rounds():
    image = np.zeros((600, 600))
    image[::5, ::5] = 1
    reports = []
    tree = na.adaptel_tree(image, 10, sigma=0, progress=reports.append)
    assert tree.n_leaves == 120 * 120 + 1
    assert tree.cut(n_segments=1).max() == 1
    assert len(reports) < 500
