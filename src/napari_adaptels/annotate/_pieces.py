"""The small segments that make up proposals, and guide splitting and interpolating."""

import math
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from scipy import sparse

from .._grid.boxes import Box, corner_of, cut, overlap, relative, whole
from .._image.features import Features
from .._image.input import Input
from .._image.preparing import prepare
from .._kernels.graph import Graph, Neighbours, neighbours_of
from .._kernels.jit import frozen
from .._kernels.moments import add_places
from .._kernels.pixels import UNIT, colours
from .._methods.snic import snic_from_seeds
from .._methods.tree.cuts import AdaptelTree
from .._settings import Settings
from .._util.workers import Workers
from .regions import Plane, Point, Region, in_plane

FAR = 1e7  # The spacing of axes whose frames are segmented one by one.
_REGROWN_PIECES = 1500
_LEAST_FILLED = 0.02  # Of its box. A thinner region gets fewer pieces.
_SMALLEST_REGROWN = 8  # Pixels.
_COMPACTNESS = 15
_MOST_TABLES = 8  # More threads would spend their time on tables of their own.


@dataclass(frozen=True, eq=False)
class Pieces:
    """Labels 1..K of a box of the image. Each table has a row per label, and an idle row 0."""

    labels: np.ndarray
    box: Box
    spacing: np.ndarray
    sizes: np.ndarray
    colours: np.ndarray  # Per channel, in units of T.
    spreads: np.ndarray  # The standard deviation of the colour.
    centres: np.ndarray  # In units of the finest axis.
    bounds: np.ndarray  # (2, ndim) per row: where it starts and stops in the image.
    contacts: sparse.csr_array  # The area between two pieces.
    contrasts: np.ndarray  # Per stored contact: the distance between the two colours.

    @classmethod
    def measured(
        cls,
        labels: np.ndarray,
        graph: Graph,
        boxes: np.ndarray,
        features: Features,
        box: Box,
        spacing: np.ndarray,
        workers: Workers,
    ) -> Pieces:
        """From the labels of `features`, which are those of `box`, and what segmenting left."""
        sizes, corner = np.append(0, graph.totals[1:, 0]), np.array(corner_of(box), np.int32)
        shares = (sizes > 0) / np.maximum(sizes, 1)
        means = graph.totals[:, 1:] * shares[:, None]
        sums = _sum_places(labels, features, sizes.size, workers) * shares[:, None]
        variances = np.maximum(sums[:, 3] - np.einsum("ij,ij->i", means, means), 0)
        boxes = boxes.astype(np.int32)
        boxes[0] = [[0], [1]]
        places, in_units = features.layout.places, (means / UNIT).astype(np.float32)
        return cls(
            labels,
            box,
            spacing,
            sizes,
            in_units,
            np.sqrt(variances) / UNIT,
            (places(np.column_stack([boxes[:, 0, 0], sums[:, :3]])) + corner) * spacing,
            np.stack([places(boxes[:, 0]), places(boxes[:, 1] - 1) + 1], axis=1) + corner,
            *_contacts(graph, in_units, workers),
        )

    @classmethod
    def of_tree(cls, tree: AdaptelTree, features: Features, workers: Workers) -> Pieces:
        box, spacing = whole(tree.leaves.shape), _spacing(features)
        return cls.measured(tree.leaves, tree.graph, tree.boxes, features, box, spacing, workers)

    @property
    def ndim(self) -> int:
        """The number of axes that pieces extend along."""
        return max(int((self.spacing < FAR).sum()), 1)

    @property
    def pixel_volume(self) -> float:
        return math.prod(self.spacing[self.spacing < FAR].tolist())

    def at(self, point: Point) -> int:
        return int(self.labels[relative(Region.empty(point).box, corner_of(self.box))].item())

    def region(self, chosen: np.ndarray, plane: Plane) -> Region:
        """The pixels of one or more pieces, perhaps only those in a plane."""
        bounds = self.bounds[chosen]
        low, high = bounds[:, 0].min(axis=0).tolist(), bounds[:, 1].max(axis=0).tolist()
        box = in_plane(tuple(map(slice, low, high, strict=True)), plane)
        return Region(box, self.mask(chosen, box))

    def mask(self, chosen: np.ndarray, box: Box) -> np.ndarray:
        is_chosen, shared = np.zeros(self.sizes.size, bool), overlap(box, self.box)
        is_chosen[chosen] = True
        mask = is_chosen.take(self.labels[relative(shared, corner_of(self.box))])
        return mask if shared == box else Region(shared, mask).within(box).mask

    def inner_point(self, piece: int) -> Point:
        """Its pixel nearest to its centre, which may itself lie outside it."""
        pixels = np.transpose(self.region(np.array([piece]), {}).indices())
        distances = np.linalg.norm(pixels * self.spacing - self.centres[piece], axis=1)
        return tuple(pixels[distances.argmin()].tolist())

    @classmethod
    def grown(
        cls, crop: np.ndarray, region: Region, spacing: np.ndarray, points: list[Point]
    ) -> Pieces:
        """Of a region, whose box holds the features `crop`."""
        box, valid = region
        most = _REGROWN_PIECES / max(valid.mean(), _LEAST_FILLED)
        wanted = max(min(most, valid.size // _SMALLEST_REGROWN), 1)
        sizes = pixel_sizes(spacing)
        counts, lengths = np.ones(valid.ndim, int), np.array(valid.shape)
        while counts.prod() < wanted:
            counts[np.where(counts < lengths, lengths * sizes / counts, 0).argmax()] += 1
        grid = (np.indices(tuple(counts)).reshape(valid.ndim, -1).T + 0.5) * lengths / counts
        seeds = np.vstack([np.subtract(points, corner_of(box)), grid.astype(int)])
        as_they_are, alone = Settings(sigma=0, value_range=(0, 100 * UNIT)), Workers(1)
        features = prepare(Input.of(crop, -1, False, sizes, valid), as_they_are, alone)
        found = snic_from_seeds(features, seeds, _COMPACTNESS, alone)
        tables = found.graph(alone), found.bounding_boxes(alone)
        return cls.measured(found.paint(alone), *tables, features, box, spacing, alone)


def _sum_places(labels: np.ndarray, features: Features, count: int, workers: Workers) -> np.ndarray:
    lattice, pixels = features.lattice, colours(features.values)

    def add_up(rows: Box) -> np.ndarray:
        sums = np.zeros((count, 4), np.int64)
        add_places(
            frozen(labels).ravel(), pixels, lattice.extent, rows[0].start, rows[0].stop, sums
        )
        return sums

    shares = cut([math.prod(lattice.shape[:3])], [min(workers.threads, _MOST_TABLES)])
    return reduce(np.add, workers.map(add_up, shares))


def _contacts(
    graph: Graph, means: np.ndarray, workers: Workers
) -> tuple[sparse.csr_array, np.ndarray]:
    count = len(means)
    degrees = sum(workers.map(partial(np.bincount, minlength=count), [graph.a, graph.b]))
    starts = np.append(0, degrees).cumsum(dtype=np.int32)
    rows = Neighbours(*(np.empty(starts[-1], dtype) for dtype in (np.int32, "f4", "f4")))
    workers.map(
        lambda box: neighbours_of(graph, means, starts, box[0].start, box[0].stop, rows),
        cut([count], [min(workers.threads, _MOST_TABLES)]),
    )
    return sparse.csr_array((rows.areas, rows.regions, starts), (count, count)), rows.contrasts


def _spacing(features: Features) -> np.ndarray:
    shape, lattice = features.layout.shape, features.lattice
    sizes = [size for size, n in zip(lattice.spacing, lattice.shape[1:], strict=True) if n > 1]
    axes = [axis for axis, n in enumerate(shape) if n > 1]
    spacing = np.full(len(shape), FAR)
    spacing[axes[len(axes) - len(sizes) :]] = sizes
    return spacing


def averaging(contacts: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    """The matrix that gives each piece the weighted mean of its neighbours."""
    matrix = with_weights(contacts, weights)
    totals = np.maximum(matrix @ np.ones(matrix.shape[0], weights.dtype), 1e-20)
    return with_weights(contacts, weights / np.repeat(totals, np.diff(contacts.indptr)))


def with_weights(contacts: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((weights, contacts.indices, contacts.indptr), shape=contacts.shape)


def rows_of(contacts: sparse.csr_array) -> np.ndarray:
    return np.repeat(np.arange(contacts.shape[0]), np.diff(contacts.indptr))


def lengths(vectors: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.sqrt(sum((column.take(a) - column.take(b)) ** 2 for column in vectors.T))


def pixel_sizes(spacing: np.ndarray) -> np.ndarray:
    """With 1 along the axes whose frames lie far apart."""
    return np.where(spacing < FAR, spacing, 1)
