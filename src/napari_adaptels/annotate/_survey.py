"""Going through the objects of an annotation, frame by frame."""

from collections.abc import Iterator

from .._grid.boxes import Box, whole
from .regions import Plane, in_plane


def frames_of(shape: tuple[int, ...], time_axis: int | None, plane: Plane) -> Iterator[Box]:
    if time_axis is None or time_axis in plane:
        yield in_plane(whole(shape), plane)
    else:
        for frame in range(shape[time_axis]):
            yield in_plane(whole(shape), {time_axis: frame, **plane})
