"""Extra trees as plain arrays, so that a saved model does not depend on scikit-learn."""

from typing import Any, NamedTuple

import numpy as np

from ..._kernels.forest import votes_of
from ..._kernels.jit import frozen
from .files import checked_array, require

_TREES, _DEEPEST = 16, 12


class Forest(NamedTuple):
    roots: np.ndarray
    columns: np.ndarray  # This and the rest: per node.
    limits: np.ndarray
    children: np.ndarray
    shares: np.ndarray

    @classmethod
    def fitted(cls, rows: np.ndarray, codes: np.ndarray) -> Forest:
        """`codes` holds each number from 0 to its highest."""
        from sklearn.ensemble import ExtraTreesClassifier

        forest = ExtraTreesClassifier(
            _TREES, max_depth=_DEEPEST, min_samples_leaf=2, class_weight="balanced", random_state=0
        )
        trees = [estimator.tree_ for estimator in forest.fit(rows, codes).estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        pairs = [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
        children = [
            root + np.where(pair < 0, np.arange(len(pair))[:, None], pair)
            for root, pair in zip(roots, pairs, strict=True)
        ]
        return cls(
            roots.astype(np.uint32),
            np.concatenate([tree.feature.clip(min=0) for tree in trees]).astype(np.uint32),
            np.concatenate([tree.threshold for tree in trees]),
            np.concatenate(children).astype(np.uint32),
            (np.concatenate([tree.value[:, 0] for tree in trees]) / _TREES).astype(np.float32),
        )

    @classmethod
    def of_arrays(cls, arrays: Any, columns: int, codes: int) -> Forest:
        """Checked so that asking it ends, and reads nothing beyond the arrays."""
        count = len(limits := checked_array(arrays, "limits", np.float64, None))
        forest = cls(
            checked_array(arrays, "roots", np.uint32, None),
            checked_array(arrays, "columns", np.uint32, count),
            limits,
            checked_array(arrays, "children", np.uint32, count, 2),
            checked_array(arrays, "shares", np.float32, count, codes),
        )
        are_within = (
            max(forest.roots.max(), forest.children.max()) < count
            and forest.columns.max() < columns
        )
        require(are_within and (np.arange(count) <= forest.children.T).all(), "a tree is wrong")
        return forest

    def votes(self, rows: np.ndarray) -> np.ndarray:
        return votes_of(frozen(rows), *map(frozen, self))
