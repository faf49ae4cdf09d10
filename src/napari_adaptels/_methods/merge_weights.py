"""Which weights the merges of an image use. docs/algorithms.md says what each was fitted on."""

import math

import numpy as np

from .._image.features import Features
from .._kernels.graph import Graph
from .._kernels.merge import Weights

# `benchmarks/tree_fit.py` fits such sets, and prints them in this form.
PHOTOGRAPHS = Weights(
    chroma=1.4,
    edge=0.85,
    coarse_edge=0.55,
    texture=0.3,
    spread=0.26,
    least_difference=0.6,
    smallness=31.0,
    least_busyness=3.1,
    size_power=0.77,
    area_power=0.72,
    busy_power=0.38,
)
STAINS = Weights(
    chroma=0.59,
    edge=4.0,
    coarse_edge=0.21,
    texture=0.41,
    spread=1.15,
    least_difference=0.34,
    smallness=2.9,
    least_busyness=1.77,
    size_power=0.79,
    area_power=0.59,
    busy_power=0.14,
)
SMALL_VOXEL_LEAVES = Weights(
    chroma=1.0,
    edge=2.96,
    coarse_edge=0.18,
    texture=0.42,
    spread=2.03,
    least_difference=0.97,
    smallness=41.8,
    least_busyness=3.46,
    size_power=1.07,
    area_power=0.55,
    busy_power=0.33,
)
OTHER = Weights(
    chroma=1.0,
    edge=0.64,
    coarse_edge=0.21,
    texture=0.8,
    spread=1.0,
    least_difference=0.41,
    smallness=1.0,
    least_busyness=1.8,
    size_power=0.91,
    area_power=0.49,
    busy_power=0.35,
)
# For a tree whose leaves grew on a halved image.
REFINED_PHOTOGRAPHS = Weights(
    chroma=1.87,
    edge=1.08,
    coarse_edge=1.23,
    texture=0.485,
    spread=0.311,
    least_difference=0.494,
    smallness=31.9,
    least_busyness=7.91,
    size_power=0.584,
    area_power=0.479,
    busy_power=0.294,
)
REFINED_STAINS = Weights(
    chroma=0.475,
    edge=4.59,
    coarse_edge=0.402,
    texture=0.27,
    spread=2.04,
    least_difference=0.108,
    smallness=1.91,
    least_busyness=7.14,
    size_power=0.672,
    area_power=0.497,
    busy_power=0.106,
)
REFINED_PLANES = Weights(
    chroma=1.0,
    edge=2.65,
    coarse_edge=0.13,
    texture=0.184,
    spread=0.233,
    least_difference=0.164,
    smallness=0.805,
    least_busyness=6.98,
    size_power=0.66,
    area_power=0.428,
    busy_power=0.371,
)

_STAIN_CORRELATION = -0.45
_SMALL_LEAF_VOXELS = 64  # So few say little of their colour, and compact shapes count for more.


def merge_weights(features: Features, graph: Graph, refined_leaves: bool = False) -> Weights:
    is_volume = features.lattice.ndim == 3
    if features.rgb and _is_stained(graph):
        return REFINED_STAINS if refined_leaves else STAINS
    if features.rgb:
        return REFINED_PHOTOGRAPHS if refined_leaves else PHOTOGRAPHS
    if is_volume and features.valid_pixels < _SMALL_LEAF_VOXELS * len(graph.totals):
        return SMALL_VOXEL_LEAVES
    return REFINED_PLANES if refined_leaves and not is_volume else OTHER


def _is_stained(graph: Graph) -> bool:
    """A stain absorbs, so what is darker is more colourful. In photographs it is rarely so."""
    totals = graph.totals[1 :: len(graph.totals) // 4096 + 1]
    if len(totals) < 2:
        return False
    lightness, a, b = totals[:, 1:].T / totals[:, 0]
    (variance, together), (_, other_variance) = np.cov(lightness, np.hypot(a, b))
    return bool(together < _STAIN_CORRELATION * math.sqrt(variance * other_variance))
