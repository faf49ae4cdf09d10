"""Plain, slow versions of the kernels, written to be obviously right."""

import heapq
import math
from collections import defaultdict, deque
from itertools import count, product

import numpy as np
from scipy import ndimage
from skimage.measure import label


def neighbours(pixel, shape, connectivity):
    for move in product((-1, 0, 1), repeat=len(shape)):
        other = tuple(p + m for p, m in zip(pixel, move, strict=True))
        inside = all(0 <= p < n for p, n in zip(other, shape, strict=True))
        if inside and 0 < sum(map(abs, move)) <= connectivity:
            yield other


def adaptels(image, threshold, connectivity):
    """The path energy with an exact queue, on a grey image in units of T; labels may be split."""
    labels, costs = np.zeros(image.shape, int), np.full(image.shape, np.inf)
    seeds, k = deque([tuple(n // 2 for n in image.shape)]), 0
    while seeds:
        seed = seeds.popleft()
        if labels[seed]:
            continue
        k += 1
        labels[seed], costs[seed], total, size = k, 0, image[seed], 1
        queue = [(0, seed)]
        while queue:
            cost, pixel = heapq.heappop(queue)
            for other in neighbours(pixel, image.shape, connectivity):
                distance = abs(image[other] - total / size)
                if labels[other] == k or cost + distance >= costs[other]:
                    continue
                if distance >= threshold:
                    seeds.append(other)
                    continue
                labels[other], costs[other] = k, cost + distance
                total, size = total + image[other], size + 1
                if cost + distance < threshold:
                    heapq.heappush(queue, (cost + distance, other))
                else:
                    seeds.extend(neighbours(other, image.shape, connectivity))
    return labels


class WaveAdaptels:
    """The path energy exactly as specified, with its rounding and its order.

    `colours` maps each pixel that is not masked to a tuple of whole numbers, in 64ths of a unit
    of T. A path costs 8192 at T; the queue tells 64 levels apart below that, and owners 128.
    """

    def __init__(self, colours, shape, spacing, connectivity, threshold, reach, gaussian):
        self.colours, self.shape, self.spacing = colours, shape, spacing
        self.connectivity, self.reach, self.gaussian = connectivity, reach, gaussian
        self.limit = np.float32(threshold * 64)
        self.owners, self.paid = {}, {}  # Per pixel.
        self.open = set()  # The owners that were stopped by their reach.
        self.proposed = set()  # A pixel joins a queue of seeds only once, whatever the tile.

    def cover(self, core, new_owners):
        """The paper's Algorithm 1, with seeds in a core that is given as a range per axis."""
        inside = list(product(*core))
        centre = tuple(span[len(span) // 2] for span in core)
        for start in (centre, *inside):  # The others only count where growth has died out.
            seeds = [start]
            for seed in seeds:  # It grows as it is read: first in, first out.
                if seed in self.owners or seed not in self.colours or seed not in inside:
                    continue
                for pixel in self.grow(seed, next(new_owners)):
                    is_new = pixel not in self.owners and pixel not in self.proposed
                    if is_new and len(seeds) < len(inside):
                        seeds.append(pixel)
                        self.proposed.add(pixel)

    def grow(self, seed, owner):
        """Grow one adaptel, and return the pixels that it looked at, in order."""
        self.owners[seed], self.paid[seed] = owner, 0
        members, seen = [seed], {seed: True}  # A dict keeps its order.
        levels = defaultdict(list, {0: [(seed, 0)]})
        to_cost = np.float32(8192) / self.limit
        total_distance, tried = np.float32(0), 0

        def wave(level):
            """(pixel, where from, cost so far) around a level's pixels, the newest first."""
            found = []
            for parent, cost in reversed(levels.pop(level, [])):
                for pixel in neighbours(parent, self.shape, self.connectivity):
                    if pixel in self.colours and pixel not in seen:
                        seen[pixel] = True
                        found.append((pixel, parent, cost))
            return found

        for level in range(64):
            while level in levels:
                channels = zip(*(self.colours[pixel] for pixel in members), strict=True)
                mean = [round(sum(values) * (1 / len(members))) for values in channels]
                spread = total_distance / np.float32(max(tried, 1))
                for pixel, parent, cost in wave(level):
                    if sum(side**2 for side in self.sides(seed, pixel)) > self.reach**2:
                        self.open.add(owner)
                        continue
                    distance = self.distance(self.colours[pixel], mean)
                    skipped = np.float32(max(self.sides(parent, pixel))) - np.float32(1)
                    gap = skipped * (distance + spread) * np.float32(0.35)
                    cost += math.floor(min(gap, self.limit) * to_cost)
                    if cost >= 8192:
                        continue
                    total_distance, tried = total_distance + distance, tried + 1
                    cost = min(cost + math.floor(distance * to_cost + np.float32(0.5)), 253 * 64)
                    if distance < self.limit and cost // 64 < self.paid.get(pixel, math.inf):
                        self.owners[pixel], self.paid[pixel] = owner, cost // 64
                        members.append(pixel)
                        levels[cost // 128].append((pixel, cost))
        for level in sorted(levels):  # These cost T or more: they look around, but do not grow.
            wave(level)
        return list(seen)

    def sides(self, start, end):
        return [abs(b - a) * size for a, b, size in zip(start, end, self.spacing, strict=True)]

    def distance(self, colour, mean):
        squares = np.float32(sum((a - b) ** 2 for a, b in zip(colour, mean, strict=True)))
        return squares / np.float32(2 * 64) if self.gaussian else np.sqrt(squares)


def snic(image, seeds, compactness):
    """SNIC with an exact queue, on a grey image in units of T."""
    weight = compactness / (image.size / len(seeds)) ** (1 / image.ndim)
    labels = np.zeros(image.shape, int)
    sums, sizes = np.zeros((len(seeds), image.ndim + 1)), np.zeros(len(seeds))
    order = count()
    queue = [(0, next(order), tuple(seed), k) for k, seed in enumerate(seeds)]

    def features(pixel):
        return np.array([image[pixel], *np.multiply(pixel, weight)])

    while queue:
        _, _, pixel, k = heapq.heappop(queue)
        if labels[pixel]:
            continue
        labels[pixel] = k + 1
        sums[k] += features(pixel)
        sizes[k] += 1
        for other in neighbours(pixel, image.shape, 1):
            if not labels[other]:
                distance = ((features(other) - sums[k] / sizes[k]) ** 2).sum()
                heapq.heappush(queue, (distance, next(order), other, k))
    return labels


def masked_gaussian(image, valid, sigmas):
    def blur(values):
        radii = [int(2.5 * sigma + 0.25) for sigma in sigmas]
        return ndimage.gaussian_filter(values, sigmas, mode="nearest", radius=radii)

    return blur(image * valid) / np.maximum(blur(valid * 1.0), 1e-30)


def assert_valid(labels, valid=None, joined_axes=3):
    """Labels are uint32, 1..K without gaps, 0 just where not valid, and one piece each."""
    assert labels.dtype == np.uint32
    np.testing.assert_array_equal(labels > 0, True if valid is None else valid)
    assert np.unique(labels[labels > 0]).size == labels.max()
    frames = labels.reshape(-1, *labels.shape[-joined_axes:])
    assert sum(label(frame, connectivity=1).max() for frame in frames) == labels.max()


def same_partition(a, b):
    pairs = np.unique(np.stack([a.ravel(), b.ravel()]), axis=1).shape[1]
    return pairs == np.unique(a).size == np.unique(b).size
