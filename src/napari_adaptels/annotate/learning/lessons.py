"""What one annotated image teaches about objects: their size, and small sheets of cells."""

from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.measure import label as label_pieces

from ..._grid.boxes import corner_of
from ..._image.labels import Codebook
from ..regions import Region
from .cells import SIZE, CellGrid, resampled, size_of
from .network import Sheets
from .scan import Intensities, Scan
from .views import get_support_box

SIDE = 56  # Cells.
_MOST_EXAMPLES, _MOST_SHEETS = 40, 16  # Of the sheets: for objects, and again for background.
_FEWEST_PIXELS = 4


class Example(NamedTuple):
    place: tuple[int, ...]  # (frame, z, y, x), deep in its largest section.
    size: float
    slices: int
    pixels: int


class Lesson(NamedTuple):
    sheets: Sheets
    size: float  # Of the image's objects, in pixels of its finest axis.
    volume: float  # Likewise, over the size to the power of the dimensions.
    examples: int
    is_solid: bool  # Whether they were drawn through the slices.
    pixel: float  # These two as in `Scan`.
    fingerprint: int
    intensities: Intensities | None = None  # Version 1 of the file has none.

    @classmethod
    def of(
        cls,
        scan: Scan,
        labels: np.ndarray,
        background: np.ndarray | None,
        examples: list[Example],
        size: float,
        is_solid: bool,
    ) -> Lesson:
        """The arrays have the shape of the scan's lattice. `is_solid` is what other images said."""
        is_solid = is_solid or 2 * sum(example.slices > 1 for example in examples) > len(examples)
        cells = CellGrid.of(scan.lattice, size, is_solid)
        views = (0, 1, 2) if cells.has_sides else (0,)
        wanted = _apart([(e.place, view) for e in examples for view in views], cells)
        if background is not None:
            marked = np.flatnonzero(background)
            chosen = np.random.default_rng(0).permutation(marked[:: marked.size // 100 + 1])
            places = np.transpose(np.unravel_index(chosen, background.shape)).tolist()
            wanted = _apart([(tuple(place), 0) for place in places], cells, wanted)
        sheets = Sheets.joined([_sheet(scan, labels, background, cells, *each) for each in wanted])
        # Each frame of a time-lapse has its own scale, which the sheets then share.
        frames = {place[0] for place, _ in wanted}
        intensities = Intensities(*np.median([*map(scan.measure_intensities, frames)], axis=0))
        sheets = Sheets(*(each.astype(np.float16) for each in sheets))
        volume = (
            np.mean([e.pixels for e in examples] or [1])
            * np.prod(scan.lattice.spacing)
            / size**scan.lattice.ndim
        )
        return cls(
            sheets,
            size,
            float(volume),
            len(examples),
            bool(is_solid),
            scan.pixel,
            scan.fingerprint,
            intensities,
        )


def examples_in(labels: np.ndarray, spacing: tuple[float, ...]) -> list[Example]:
    """Of some of the objects. The pieces of a label count singly, as in a mask of all."""
    rng, found = np.random.default_rng(0), []
    frames = [frame for frame, part in enumerate(labels) if len(labels) == 1 or part.any()]
    for frame in rng.permutation(frames)[:_MOST_EXAMPLES].tolist():
        book = Codebook.of(labels[frame])
        codes = book.encode(labels[frame])
        boxes = [
            (code, box)
            for code, box in enumerate(ndimage.find_objects(codes), 1)
            if box and book.values[code] > 0
        ]
        for index in rng.permutation(len(boxes))[: -(-_MOST_EXAMPLES // len(frames))]:
            code, box = boxes[index]
            found += _measured(Region(box, codes[box] == code), frame, spacing)
    return [found[index] for index in rng.permutation(len(found))[:_MOST_EXAMPLES]]


def _measured(region: Region, frame: int, spacing: tuple[float, ...]) -> list[Example]:
    areas, (top, *corner) = np.count_nonzero(region.mask, axis=(1, 2)), corner_of(region.box)
    z = int(areas.argmax())
    pieces = ndimage.label(region.mask[z])[0]
    counts, found = np.bincount(pieces.ravel())[1:], []
    large = (counts >= max(counts.max() / 4, _FEWEST_PIXELS)).tolist()
    boxes = ((n, box) for n, box in enumerate(ndimage.find_objects(pieces), 1) if large[n - 1])
    for piece, box in islice(boxes, _MOST_EXAMPLES):
        depths = ndimage.distance_transform_edt(np.pad(pieces[box] == piece, 1), spacing[1:])
        y, x = np.add(corner, corner_of(box)) + np.unravel_index(depths.argmax(), depths.shape) - 1
        size = size_of(counts[piece - 1] * spacing[1] * spacing[2], depths.max() - 0.5)
        found.append(
            Example(
                (frame, top + z, int(y), int(x)),
                float(size),
                int(np.count_nonzero(areas)),
                areas.sum() * counts[piece - 1] // areas[z],
            )
        )
    return found


_Spot = tuple[tuple[int, ...], int]  # A place, and the axis across the sheet there.


def _apart(spots: list[_Spot], cells: CellGrid, taken: list[_Spot] | None = None) -> list[_Spot]:
    """Those taken, and the spots that are not well within the sheet of another."""
    taken = list(taken or [])
    most = len(taken) + _MOST_SHEETS
    for place, view in spots:
        reach = np.append(0, np.where(np.arange(3) == view, 0, cells.steps * (SIDE / 2 - 2 * SIZE)))
        others = np.reshape([other for other, axis in taken if axis == view], (-1, 4))
        if len(taken) < most and not (abs(others - place) <= reach).all(axis=1).any():
            taken.append((place, view))
    return taken


def _sheet(
    scan: Scan,
    labels: np.ndarray,
    background: np.ndarray | None,
    cells: CellGrid,
    place: tuple[int, ...],
    view: int,
) -> Sheets:
    frame, *middle = place
    places = []
    for axis, (at, step, length) in enumerate(
        zip(middle, cells.steps, labels.shape[1:], strict=True)
    ):
        start = np.clip(at - step * SIDE / 2, 0, max(length - step * SIDE, 0))
        along = (
            np.array([float(at)]) if axis == view else start + (np.arange(SIDE) + 0.5) * step - 0.5
        )
        places.append(along[: max(np.count_nonzero(along < length - 0.5), 1)].clip(0, length - 1))
    nearest = labels[frame][np.ix_(*(np.rint(each).astype(int) for each in places))].squeeze(view)
    marked = np.zeros(nearest.shape, bool)
    if background is not None:
        box = get_support_box(places, cells.steps, labels.shape[1:])
        within = [each - start for each, start in zip(places, corner_of(box), strict=True)]
        shares = resampled(background[frame][box].astype(np.float32), within, cells.steps.tolist())
        marked = (shares.squeeze(view) > 0.3 * shares.max()) & (nearest <= 0)
    return sheet_of(
        scan.cells(frame, places, cells.steps).squeeze(view), nearest.clip(min=0), marked
    )


def sheet_of(cells: np.ndarray, labels: np.ndarray, background: np.ndarray) -> Sheets:
    """Of one plane. Where it is smaller than a sheet, it is mirrored."""
    pieces = label_pieces(labels, connectivity=1)
    depths, deepest = depths_in(pieces[None])
    depths = depths[0]
    depths = (depths / deepest.clip(0.35 * SIZE, SIZE)[pieces]).clip(max=1)
    more = [(0, SIDE - length) for length in labels.shape]
    marks = (np.pad(each, more)[None] for each in (pieces > 0, depths, background))
    return Sheets(np.pad(cells, [*more, (0, 0)], "symmetric")[None], *marks)


def depths_in(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Within each plane, how deep each cell lies in its label; and per label the greatest depth."""
    is_inner = labels > 0
    for axis in (1, 2):
        along, inner = np.moveaxis(labels, axis, 0), np.moveaxis(is_inner, axis, 0)
        is_same = along[1:] == along[:-1]
        inner[1:] &= is_same
        inner[:-1] &= is_same
    depths = (np.array([*map(ndimage.distance_transform_edt, is_inner)]) + 0.5) * (labels > 0)
    deepest = np.zeros(labels.max() + 1)
    np.maximum.at(deepest, labels, depths)
    return depths, deepest
