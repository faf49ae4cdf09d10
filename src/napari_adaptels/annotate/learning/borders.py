"""Detection of the zero-filled border that stitching, registration or rotation leaves."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ..._grid.boxes import Box, bounding_box, shape_of
from ..._image.reader import Reader, scan_grid
from ..._util.workers import Workers

_MIN_SIDE_PIXELS = 16
_RUN_PIXELS = 8  # Clipped noise has zeros too, but rarely so many in a row.
_MAX_ENCLOSED_ZERO_FRACTION = 0.1
_MIN_STRAIGHT_FRACTION = 0.4  # The remainder of an outline may lie near its corners.


@dataclass(frozen=True, eq=False)
class DataRegion:
    """The part of an image that lies inside a zero border.

    Attributes
    ----------
    row_extents, column_extents : ndarray
        (frames, depth, rows or columns, 2): the start and the stop of the non-zero pixels.
    """

    row_extents: np.ndarray
    column_extents: np.ndarray

    @property
    def box(self) -> Box:
        """The bounding box. It keeps every frame, and two slices of a volume."""
        frame_count, depth, *_ = self.row_extents.shape
        _, slices, rows = bounding_box(_get_lengths(self.row_extents) > 0)
        _, _, columns = bounding_box(_get_lengths(self.column_extents) > 0)
        if slices.stop - slices.start == 1:
            slices = slice(0, depth)
        return slice(0, frame_count), slices, rows, columns

    def compute_mask(self, box: Box) -> np.ndarray:
        """Return which pixels of a box of the lattice are data."""
        frames, slices, rows, columns = box
        bounds = self.box
        is_in_row = _fill_extents(self.row_extents[frames, slices, rows], columns, bounds[3])
        is_in_column = _fill_extents(self.column_extents[frames, slices, columns], rows, bounds[2])
        return np.asarray(is_in_row & is_in_column.swapaxes(2, 3))

    @property
    def is_box(self) -> bool:
        """Whether cropping to `box` removes the whole border."""
        frames, slices, rows, columns = self.box
        row_gaps = columns.stop - columns.start - _get_lengths(self.row_extents)
        column_gaps = rows.stop - rows.start - _get_lengths(self.column_extents)
        largest = max(
            row_gaps[frames, slices, rows].max(), column_gaps[frames, slices, columns].max()
        )
        return bool(largest < _RUN_PIXELS)


def find_data_region(reader: Reader, workers: Workers) -> DataRegion | None:
    """Return the region inside the image's zero border, or None if it has no such border.

    Zeros can also be a real background, as after thresholding. They count as a border only if
    what they enclose is one solid area with straight edges, and is not constant.
    """
    shape = reader.lattice.shape
    if min(shape[2:]) < _MIN_SIDE_PIXELS or not _has_zero_at_edge(reader):
        return None
    rows = np.tile(np.array([shape[3], 0], np.int32), (*shape[:3], 1))
    columns = np.tile(np.array([shape[2], 0], np.int32), (*shape[:2], shape[3], 1))
    grid = scan_grid(shape)
    data_count = 0
    levels = set[bytes]()
    for box in map(grid.box, grid):
        workers.report(0)
        data = reader.source(box).data
        is_data = _find_nonzero(data)
        _extend(rows[box[:3]], is_data, box[3])
        _extend(columns[box[0], box[1], box[3]], is_data.swapaxes(2, 3), box[2])
        runs = np.logical_or.reduceat(is_data, np.arange(0, is_data.shape[3], _RUN_PIXELS), axis=3)
        data_count += _RUN_PIXELS * int(np.count_nonzero(runs))
        if len(levels) < 2 and (values := data[is_data]).size:
            levels |= {values.min(axis=0).tobytes(), values.max(axis=0).tobytes()}
    is_solid = data_count >= (1 - _MAX_ENCLOSED_ZERO_FRACTION) * _get_lengths(rows).sum()
    if len(levels) < 2 or not is_solid:
        return None
    region = DataRegion(rows, columns)
    box = region.box
    if min(shape_of(box)[2:]) < _MIN_SIDE_PIXELS or (region.is_box and shape_of(box) == shape):
        return None
    return region if _has_straight_edges(rows) and _has_straight_edges(columns) else None


def _find_nonzero(data: np.ndarray) -> np.ndarray:
    is_nonzero = data[..., 0] != 0
    for channel in range(1, data.shape[-1]):
        is_nonzero |= data[..., channel] != 0
    return np.asarray(is_nonzero)


def _has_zero_at_edge(reader: Reader) -> bool:
    """Test the corners and the edge centers, so that most images need no pass over their pixels."""
    frame_count, depth, height, width = reader.lattice.shape
    points = [*product({0, height // 2, height - 1}, {0, width // 2, width - 1})]
    points.remove((height // 2, width // 2))
    for frame, z in product({0, frame_count - 1}, {0, depth - 1}):
        boxes = [tuple(slice(i, i + 1) for i in (frame, z, *point)) for point in points]
        for source in reader.sources(boxes):
            if source.validity.all() and not source.data.any():
                return True
    return False


def _extend(extents: np.ndarray, is_data: np.ndarray, span: slice) -> None:
    """Widen `extents` in place to include the data along the last axis, which covers `span`."""
    has_data = is_data.any(axis=-1)
    starts = span.start + is_data.argmax(axis=-1)
    stops = span.stop - is_data[..., ::-1].argmax(axis=-1)
    np.minimum(extents[..., 0], starts, out=extents[..., 0], where=has_data, casting="unsafe")
    np.maximum(extents[..., 1], stops, out=extents[..., 1], where=has_data, casting="unsafe")


def _get_lengths(extents: np.ndarray) -> np.ndarray:
    return np.asarray((extents[..., 1] - extents[..., 0]).clip(min=0))


def _fill_extents(extents: np.ndarray, span: slice, bounds: slice) -> np.ndarray:
    """Rasterize `extents` over `span`. Short runs of zeros at `bounds` count as data."""
    starts = extents[..., :1]
    stops = extents[..., 1:]
    # Interpolation blends the outermost pixel with the border.
    starts = np.where(starts - bounds.start < _RUN_PIXELS // 2, bounds.start, starts + 1)
    stops = np.where(bounds.stop - stops < _RUN_PIXELS // 2, bounds.stop, stops - 1)
    indices = np.arange(span.start, span.stop)
    return np.asarray((starts <= indices) & (indices < stops))


def _has_straight_edges(extents: np.ndarray) -> bool:
    """Test the second differences of the outline, at a lag where a disc's are at least 4 pixels."""
    has_data = _get_lengths(extents) > 0
    lag = int(np.ceil(np.sqrt(2 * has_data.sum(axis=-1).max())))
    before = np.s_[:, :, : -2 * lag]
    center = np.s_[:, :, lag:-lag]
    after = np.s_[:, :, 2 * lag :]
    bends = abs(extents[before] - 2 * extents[center] + extents[after])
    bends = bends[has_data[before] & has_data[center] & has_data[after]]
    return bool(bends.size and np.mean(bends <= 1) >= _MIN_STRAIGHT_FRACTION)
