"""Synthetic tasks for the network that finds the rest: a scene, a few examples, and the truth."""

from typing import NamedTuple

import numpy as np
import synthetic_images
from scipy import ndimage
from skimage.segmentation import find_boundaries

from napari_adaptels.annotate.learning.cells import SIZE, resampled, size_of, to_cells
from napari_adaptels.annotate.learning.seeing import (
    amounts_of,
    halved,
    maps_of,
    palette_of,
    roles_of,
)

SIDE = 80  # Cells.
rng = np.random.default_rng(0)


KINDS = {
    synthetic_images.fluorescence: 0.2,
    synthetic_images.expression: 0.05,
    synthetic_images.stain: 0.2,
    synthetic_images.cells: 0.08,
    synthetic_images.neuropil: 0.11,
    synthetic_images.organelles: 0.09,
    synthetic_images.phase: 0.09,
    synthetic_images.anything: 0.08,
    synthetic_images.nested: 0.04,
    synthetic_images.two_kinds: 0.06,
}


class Stage:
    """A wide scene, with each pixel's depth in its object."""

    def __init__(self):
        self.targets = []
        while len(self.targets) < 3:
            values, truth, *_ = synthetic_images.scene(rng, kinds=KINDS, is_wide=True)
            self.truth, count = truth[0].astype(np.intp), truth.max() + 1
            areas = np.bincount(self.truth.ravel(), minlength=count) * (np.arange(count) > 0)
            least = max(12, 0.08 * np.percentile(areas[areas > 0], 80)) if count > 1 else 1
            self.targets = np.flatnonzero(areas >= least)
        is_edge = find_boundaries(self.truth, mode="inner")
        depth = (ndimage.distance_transform_edt(~is_edge) + 0.5) * (self.truth > 0)
        deepest = np.full(count, 0.5)
        np.maximum.at(deepest, self.truth, depth)
        self.sizes, self.areas = size_of(areas, deepest), areas
        usual = np.median(self.sizes[self.targets])
        depth = (depth / deepest.clip(0.35 * usual, usual)[self.truth]).clip(max=1)
        self.answers = np.stack([self.truth > 0, depth], axis=-1).astype(np.float32)
        colours = values[0] - np.median(values[0, ::3, ::3], axis=(0, 1))
        span = np.ptp(np.percentile(colours[::2, ::2, 0], [0.5, 99.5]))
        self.colours = (colours / (span + 1)).astype(np.float32)


class View(NamedTuple):
    cells: np.ndarray
    answers: np.ndarray
    labels: np.ndarray


def view(stage, size, is_rephotographed):
    step, side, colours = size / SIZE, len(stage.truth), stage.colours
    if is_rephotographed:
        blur = size * rng.uniform(0, 0.13)
        colours = ndimage.gaussian_filter(colours, (blur, blur, 0), truncate=2)
        colours = colours * np.exp(np.float32(rng.normal(0, 0.4)) * colours[..., :1].clip(-1, 1))
        colours += rng.standard_normal(colours.shape, np.float32) * (0.06 * rng.random() ** 2)
        mixing = np.eye(colours.shape[-1]) + rng.normal(0, 0.12, (colours.shape[-1],) * 2)
        colours = colours @ mixing.astype(np.float32)
    slack, steps = side - SIDE * step, step * np.exp(rng.normal(0, 0.06, 2))
    # Beyond its edge, the scene is mirrored.
    places = [rng.random() * slack + np.arange(SIDE) * each for each in steps]
    places = [side - 1 - abs(each % (2 * side - 2) - side + 1) for each in places]
    places = [each[:: rng.choice([-1, 1])] for each in places]
    cells = to_cells(colours, places, steps) * np.float32(np.exp(rng.normal(0, 0.3)))
    cells[..., :-1] += rng.normal(0, 0.04, cells.shape[-1] - 1)
    labels = stage.truth[np.ix_(*(np.rint(each).astype(int) for each in places))]
    found = cells, resampled(stage.answers, places, steps), labels
    return View(*(each.swapaxes(0, 1) for each in found) if rng.random() < 0.5 else found)


def emptied(seen):
    """An image with no objects, whose noise has been stretched to the whole range."""
    noise = rng.standard_normal(seen.cells.shape, np.float32)
    fine, coarse = (ndimage.gaussian_filter(noise, (n, n, 0)) for n in rng.uniform((0, 8), (1, 30)))
    cells = rng.uniform(0.02, 0.2) * fine / fine.std() + rng.uniform(0, 0.2) * coarse / coarse.std()
    cells[..., -1] = rng.uniform(0, 0.2) * (1 + 0.2 * noise[::-1, :, 0])
    return View(cells, 0 * seen.answers, 0 * seen.labels)


def background_in(seen, inside):
    """Strokes anywhere, and rejections of what has the objects' colour."""
    marked, is_free = np.zeros((SIDE, SIDE), np.float32), seen.answers[..., 0] < 0.05
    if rng.random() < 0.25:
        return marked
    free = np.argwhere(is_free)
    for y, x in rng.permutation(free)[: rng.integers(6)]:
        marked[y : y + 2, max(x - rng.integers(3, 14), 0) : x + 8] = rng.uniform(0.5, 1)
    if rng.random() < 0.5 and is_free.mean() > 0.1:
        unlike = abs(seen.cells - seen.cells[inside > 0].mean(axis=0)).sum(axis=-1)
        unlike = ndimage.uniform_filter(unlike + ~is_free, 5)[is_free]
        alike = unlike.argsort()[: len(free) // 12]
        for y, x in free[rng.choice(alike, rng.integers(1, 6))]:
            marked[max(y - 4, 0) : y + 4, max(x - 4, 0) : x + 4] = 1
    marked *= is_free
    if rng.random() < 0.5:  # People also reject good objects: cut off, or badly outlined.
        others = rng.permutation(np.setdiff1d(seen.labels, [0, *seen.labels[inside > 0]]))
        marked += np.isin(seen.labels, others[: rng.integers(1, 6)]) * ~is_free
    return marked


def tasks(stage):
    """A view with examples in it, and often another, as of the next image, that has none.

    Each is the maps, the roles, the examples' depths, the answers, and the examples.
    """
    count = rng.choice([1, 2, 3, 5, 8, 40], p=[0.08, 0.1, 0.17, 0.4, 0.15, 0.1])
    chances = stage.areas[stage.targets] ** 0.3
    sample = rng.choice(stage.targets, min(count + 1, 7), p=chances / chances.sum())
    size = np.median(stage.sizes[sample]) * np.exp(rng.normal(0, 0.1))
    first = view(stage, size, False)
    present = np.intersect1d(first.labels, stage.targets)
    if not present.size:
        return []
    most = count if count > 10 else min(count, -(-present.size * 2 // 3))
    chosen = np.isin(first.labels, rng.permutation(present)[:most])
    inside = chosen.astype(np.float32)
    roles = roles_of(inside[None], background_in(first, inside)[None])
    palette = palette_of(first.cells[None], roles)
    amounts = amounts_of(roles)
    depths = halved((first.answers[..., 1] * inside)[None])[0] / amounts[0]
    views = [first]
    if rng.random() < 0.4 or count > 10:
        views.append(view(stage, size * np.exp(rng.normal(0, 0.25)), True))
    elif rng.random() < 0.04:
        views.append(emptied(first))
    maps = maps_of(np.stack([each.cells for each in views]) @ palette)
    return [
        (shown, roles[0] / amounts, depths, each.answers, inside * (each is first))
        for shown, each in zip(maps, views, strict=True)
    ]


def batches(size):
    """Endless: the tasks' columns, and for each task the number of the one that teaches it."""
    stages = [Stage() for _ in range(200)]
    while True:
        stages[rng.integers(len(stages))] = Stage()
        rows, teachers = [], []
        while len(rows) < size:
            more = tasks(stages[rng.integers(len(stages))])
            teachers += [len(rows)] * len(more)
            rows += more
        yield (
            [np.array(column[:size], np.float32) for column in zip(*rows, strict=True)],
            teachers[:size],
        )
