"""Growing the leaves of a tree, and merging them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._image.features import Features
from ..._kernels.graph import Graph
from ..._settings import Settings
from ..._util.workers import Workers
from ..adaptels import plan_adaptels
from ..coarsening import Facts
from ..growth import grow_in_memory
from ..merge_weights import merge_weights
from ..merging import agglomerate
from ..pieces import Segments
from ..search import automatic_threshold
from ..thresholds import coarsening_for
from .cuts import AdaptelTree
from .heights import REFINED_REGRESSION, REGRESSION, merge_heights

# By ndim. The leaves then hold about 25 pixels, or 170 voxels.
_LEAVES_BELOW_AUTOMATIC = {2: 5.8, 3: 3.2}
_LARGE_IMAGE = 2**21  # Past this, leaves are half as large again: merging them takes the longest.
# Leaves grow across faces only, which is faster and leaves smoother boundaries. In 2D that makes
# paths longer than by default, and this keeps the meaning of T.
_LONGER_PATHS = {2: 1.4, 3: 1.0}
_SPARSE = 3.5  # Busy over mean loss. Bright bodies in a dark volume lose IoU on halved leaves.


class Leaves(NamedTuple):
    segments: Segments
    threshold: float
    default_threshold: float  # The automatic T of plain adaptels.
    are_refined: bool


def grow_leaves(features: Features, settings: Settings, workers: Workers) -> Leaves:
    plain, ndim = Settings(model=settings.model, coarsen=settings.coarsen), features.lattice.ndim
    features = features.without_specks()
    default = automatic_threshold(features, plain, workers.during(0, 0))
    below = _LEAVES_BELOW_AUTOMATIC[ndim]
    if ndim == 2 and features.valid_pixels > _LARGE_IMAGE:
        below *= 0.75
    facts = Facts.of(features, plain, workers)
    if _leaf_levels(facts, default, plain) and coarsening_for(facts, default, plain).sharpens:
        below *= 0.87  # Sharpening splits leaves more than it does segments.
    finest = settings.leaf_threshold or float(f"{default / below:.3g}")
    levels = _leaf_levels(facts, finest * below, plain)
    across_faces = replace(plain, connectivity=1, coarsen=levels)
    threshold = finest * _LONGER_PATHS[ndim]
    growth = plan_adaptels(facts, threshold, across_faces)
    # Merging takes crumbs first, so they need neither be swept up nor kept apart.
    repair, widest = growth.repair._replace(crumb=0.0), max(threshold, growth.widest)
    growth = replace(growth, repair=repair, widest=widest)
    return Leaves(grow_in_memory(features, growth, workers), finest, default, levels > 0)


def _leaf_levels(facts: Facts, threshold: float, settings: Settings) -> int:
    """Halving must suit the segments that are cut at about this T, more than the leaves."""
    coarsening = coarsening_for(facts, threshold, settings)
    levels = len(coarsening.factors)
    if settings.coarsen is not None or levels == 0 or coarsening.has_thick_slices:
        return levels
    first = facts.halvings[0]
    is_sparse = coarsening.fine.ndim == 3 and first.busy_loss > _SPARSE * first.mean_loss
    return 0 if is_sparse else 1


def build_tree(features: Features, settings: Settings, workers: Workers) -> AdaptelTree:
    segments, finest, default, are_refined = grow_leaves(features, settings, workers.during(0, 0.6))
    graph = segments.graph(workers.during(0.6, 0.6))
    weights = merge_weights(features, graph, are_refined)
    merges = agglomerate(graph, weights, segments.count, workers.during(0.6, 0.9))
    segments = segments.relabelled(merges.positions)
    totals = np.empty_like(graph.totals)
    totals[merges.positions] = graph.totals
    graph = Graph(totals, merges.positions[graph.a], merges.positions[graph.b], graph.areas)
    leaves = segments.paint(workers.during(0.9, 1))
    leaves.flags.writeable = False
    leaf_pixels = max(features.sound_pixels, 1) / max(segments.count, 1)
    fit = REFINED_REGRESSION if are_refined else REGRESSION
    return AdaptelTree(
        leaves,
        finest,
        default,
        graph,
        features.layout,
        merges.joined_at,
        merge_heights(
            merges.distances, segments.count, finest, leaf_pixels, features.lattice.ndim, fit
        ),
        np.append(0, totals[:, 0].cumsum()).astype(np.int64),
        segments.bounding_boxes(workers.during(1, 1)),
        workers.threads,
    )
