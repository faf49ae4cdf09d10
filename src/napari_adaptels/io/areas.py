"""Where to work, as a mask that is painted from outlines only where it is read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from .._grid.boxes import Box, shape_of
from .._util.lazy import Array, OnDemand, read
from .image import Image
from .outlines import Outline, are_on_one_plane, fill
from .paths import AnyPath, blaming
from .polygons import read_outlines
from .tissue import tissue_outlines


def read_area(path: AnyPath, like: Image, *, named: str | None = None) -> OnDemand:
    """A lazy mask of what lies within QuPath's or ImageJ's outlines, to pass as `mask`.

    Parameters
    ----------
    path : str or Path
        GeoJSON, RoiSet.zip or .roi, in the pixels of the image at full resolution.
    like : Image
        That image, at any resolution.
    named : str, optional
        Only the outlines with this class or name count.
    """
    outlines = outlines_of_area(Path(path), like, named)
    with blaming(path):
        return mask_within(outlines, like.label_axes, like.label_shape)


def find_tissue(image: Image) -> OnDemand:
    """A lazy mask of what is not glass, or not dark, to pass as `mask`."""
    return mask_within(tissue_outlines(image), image.label_axes, image.label_shape)


def outlines_of_area(path: Path, like: Image, named: str | None = None) -> list[Outline]:
    outlines = read_outlines(path, like)[0]
    if named is None:
        return outlines
    wanted = named.strip().casefold()
    if chosen := [o for o in outlines if wanted in (o.class_name.casefold(), o.name.casefold())]:
        return chosen
    names = sorted({each.class_name or each.name for each in outlines} - {""})
    raise ValueError(
        f"{path}: No outline is called {named!r}. It has {', '.join(names[:8]) or 'no names'}."
    )


def mask_within(outlines: Sequence[Outline], axes: str, shape: tuple[int, ...]) -> OnDemand:
    """Outlines that all lie on one plane stand for every plane."""
    if are_on_one_plane(outlines):
        outlines = [replace(outline, z=None, t=None) for outline in outlines]
    corners = (np.concatenate(outline.rings) for outline in outlines)
    bounds = np.reshape([(xy.min(axis=0), xy.max(axis=0)) for xy in corners], (-1, 2, 2))
    area = _Area(tuple(outlines), bounds[..., ::-1], axes)
    if not area.reaching(tuple(slice(0, length) for length in shape[-2:])):
        raise ValueError("None of its outlines lies on this image. Was it drawn on another?")
    return OnDemand(area.paint, shape, np.dtype(bool))


@dataclass(frozen=True, eq=False)
class _Area:
    outlines: tuple[Outline, ...]
    bounds: np.ndarray  # Per outline, its lowest and its highest y and x.
    axes: str

    def reaching(self, plane: Box) -> list[Outline]:
        low, high = np.transpose([(part.start, part.stop) for part in plane])
        is_near = ((self.bounds[:, 0] < high) & (self.bounds[:, 1] > low)).all(axis=1)
        return [self.outlines[number] for number in np.flatnonzero(is_near)]

    def paint(self, box: Box) -> np.ndarray:
        plane = tuple(slice(part.start, part.stop) for part in box[-2:])
        mask = np.zeros(shape_of(box[:-2] + plane), bool)
        for outline in self.reaching(plane):
            index: list[slice] = []
            for axis, part in zip(self.axes[:-2], box, strict=False):
                at, planes = {"Z": outline.z, "T": outline.t}.get(axis), range(part.stop)[part]
                first = planes.index(at) if at is not None and at in planes else len(planes)
                index.append(slice(None) if at is None else slice(first, first + 1))
            where, inside = fill(outline, plane)
            mask[*index, *where] |= inside
        return mask[..., :: box[-2].step, :: box[-1].step]


def within_both(mask: Array | None, area: Array) -> Array:
    if mask is None or tuple(mask.shape) != tuple(area.shape):
        return area if mask is None else mask  # Whoever takes it says what is wrong.
    return OnDemand(partial(_overlap, mask, area), area.shape, area.dtype)


def _overlap(mask: Array, area: Array, box: Box) -> np.ndarray:
    return np.logical_and(read(mask, box), area[box])
