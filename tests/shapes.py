"""Small images whose objects are known."""

import numpy as np
from scipy import ndimage


def balls(shape, *each):
    """Labels 1, 2, ... for balls that are given as (*centre, radius). They share any overlap."""
    grid = np.moveaxis(np.indices(shape), 0, -1)
    gaps = np.array([np.linalg.norm(grid - centre, axis=-1) - radius for *centre, radius in each])
    return np.where(gaps.min(axis=0) < 0, gaps.argmin(axis=0) + 1, 0).astype(np.uint16)


def photographed(truth, axes=None):
    """Bright objects with a dark seam where they touch, blurred and noisy."""
    highest = ndimage.maximum_filter(truth, 3, axes=axes)
    lowest = ndimage.minimum_filter(np.where(truth, truth, highest), 3, axes=axes)
    light = 100.0 * (truth > 0) * np.where((lowest > 0) & (lowest < highest), 0.55, 1)
    noise = np.random.default_rng(0).normal(0, 9, truth.shape)
    return ndimage.gaussian_filter(light, 0.8, axes=axes) + noise


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def crowd(shape, radius, seed=0):
    """Balls on a shaken grid, of which some touch, and their picture."""
    rng, step = np.random.default_rng(seed), 2.6 * radius
    counts = [max(int(length / step), 1) for length in shape]
    centres = (np.indices(counts).reshape(len(shape), -1).T + 0.5) * shape / counts
    centres += rng.uniform(-0.4, 0.4, centres.shape) * radius
    seeds = np.zeros(shape, np.uint16)
    seeds[*centres.astype(int).T] = np.arange(len(centres)) + 1
    gaps, nearest = ndimage.distance_transform_edt(seeds == 0, return_indices=True)
    truth = seeds[*nearest]
    truth *= gaps < radius * rng.uniform(0.85, 1.15, len(centres) + 1)[truth]
    return photographed(truth), truth


def five_of(truth):
    labels = np.unique(truth)[1:]
    return truth * np.isin(truth, labels[:: max(labels.size // 5, 1)][:5])


def f1(found, truth, least_iou=0.6):
    table = np.zeros((found.max() + 1, truth.max() + 1))
    np.add.at(table, (found, truth), 1)
    own, true = table.sum(axis=1), table.sum(axis=0)
    hits = (table > least_iou * (own[:, None] + true - table))[1:, 1:].sum()
    return 2 * hits / (np.count_nonzero(own[1:]) + np.count_nonzero(true[1:]))


def middle(mask):
    return tuple(np.argwhere(mask).mean(axis=0).round().astype(int).tolist())
