"""Simple Non-Iterative Clustering (Achanta and Süsstrunk, 2017) on one lattice."""

import numpy as np

from .buckets import new_buckets, push, take_level
from .jit import inline, kernel
from .pixels import INDEX, Colours, Geometry, channels, colour, is_inside, locate

SETTLED = 0  # The best distance of walls and of labelled pixels.
UNREACHED = 0xFFFF

# The top bits of a float32 are a logarithmic scale for free: 256 ranks and 8 levels per doubling.
_TO_RANK = 15
_TO_LEVEL = 5
_LEVELS = (UNREACHED >> _TO_LEVEL) + 1

# A centroid is a row of sums: of pixels, of z, y and x, and of each channel.
_SIZE, _POSITION, _COLOUR = 0, 1, 4


@inline
def _join(centroids: np.ndarray, k: int, colours: Colours, where: Geometry, pixel: int) -> None:
    centroids[k, _SIZE] += 1
    position = locate(where, pixel)
    for axis in range(3):
        centroids[k, _POSITION + axis] += position[axis]
    for channel in range(channels(colours)):
        centroids[k, _COLOUR + channel] += colour(colours, pixel, channel)


@inline
def _distance_rank(
    centroids: np.ndarray, k: int, colours: Colours, where: Geometry, pixel: int
) -> int:
    """D = colour² + spatial², with the weight of space in `where.spacing`."""
    size = centroids[k, _SIZE]
    position = locate(where, pixel)
    squares = 0.0
    for axis in range(3):
        offset = position[axis] * size - centroids[k, _POSITION + axis]
        squares += (offset * where.spacing[axis]) ** 2
    for channel in range(channels(colours)):
        difference = colour(colours, pixel, channel) * size - centroids[k, _COLOUR + channel]
        squares += np.float64(difference) ** 2
    distance = np.float32(squares / np.float64(size) ** 2)
    return max(distance.view(np.int32) >> _TO_RANK, SETTLED + 1)  # type: ignore[return-value]


@kernel
def cluster(
    colours: Colours,
    geometry: Geometry,
    steps: tuple[int, ...],
    best: np.ndarray,
    seeds: np.ndarray,
) -> np.ndarray:
    """For each pixel, 1 + the number of the seed that it joins, or 0 if none reaches it.

    `best` is UNREACHED on the pixels to cluster, and is used up.
    """
    owners = np.zeros(best.size, np.uint32)
    centroids = np.zeros((seeds.size + 1, _COLOUR + channels(colours)), np.int64)
    # Each face is crossed at most once. Pages that stay untouched take no memory.
    slots = best.size * (len(steps) // 2) + seeds.size + 2
    queue = new_buckets(_LEVELS, slots)
    queued = np.empty(slots, np.uint32)
    offers = np.empty(1024, np.int64)
    end = 1
    for number in range(seeds.size):
        owners[seeds[number]], best[seeds[number]] = number + 1, SETTLED + 1
        queued[end] = seeds[number]
        push(queue, 0, end)
        end += 1

    for level in range(_LEVELS):
        slot = take_level(queue, level)
        while slot:
            count = 0
            while slot and count < offers.size - len(steps):
                pixel, slot = queued[slot], queue.links[slot]
                if best[pixel] == SETTLED:
                    continue
                best[pixel] = SETTLED
                k = owners[pixel]
                _join(centroids, k, colours, geometry, pixel)
                for step in steps:
                    neighbour = pixel + step & INDEX
                    offers[np.uint64(count)] = k << 32 | neighbour
                    count += (best[neighbour] != SETTLED) & (owners[neighbour] != k)
            for offer in range(count):
                k, pixel = offers[offer] >> 32 & INDEX, offers[offer] & INDEX
                rank = _distance_rank(centroids, k, colours, geometry, pixel)
                if rank < best[pixel]:
                    best[pixel], owners[pixel] = rank, k
                    queued[np.uint64(end)] = pixel
                    push(queue, max(rank >> _TO_LEVEL, level), end)
                    end += 1
            if not slot:
                slot = take_level(queue, level)
    return owners


@kernel
def grid_seeds(
    lines: tuple[np.ndarray, ...], window: np.ndarray, core: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The grid's points in a window, and the number of each among those of the core, or −1.

    Both boxes are (start, stop) per axis.
    """
    ends = np.zeros((3, 2), np.int64)
    for axis in range(3):
        for line in lines[axis]:
            ends[axis, 0] += line < window[axis, 0]
            ends[axis, 1] += line < window[axis, 1]
    total = (ends[0, 1] - ends[0, 0]) * (ends[1, 1] - ends[1, 0]) * (ends[2, 1] - ends[2, 0])
    seeds, numbers = np.empty((total, 3), np.int64), np.empty(total, np.int64)
    count = in_core = 0
    for z in lines[0][ends[0, 0] : ends[0, 1]]:
        for y in lines[1][ends[1, 0] : ends[1, 1]]:
            for x in lines[2][ends[2, 0] : ends[2, 1]]:
                seeds[count, 0], seeds[count, 1], seeds[count, 2] = z, y, x
                numbers[count] = in_core if is_inside(core, z, y, x) else -1
                in_core += numbers[count] >= 0
                count += 1
    return seeds, numbers
