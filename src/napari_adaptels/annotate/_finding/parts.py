"""Parts of a region: its pieces, its thick core and its deepest point."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from ..._grid.boxes import Box, corner_of, shape_of
from .._components import label_components
from ..regions import Point, Region

NOTHING = Region.empty((0, 0))
_CRUMB = 0.25  # Of the largest piece.


def all_of(box: Box) -> Region:
    return Region(box, np.ones(shape_of(box), bool))


def rim_of(box: Box) -> Region:
    rim = all_of(box)
    rim.mask[(slice(1, -1),) * len(box)] = False
    return rim


def at_points(points: Iterable[Point]) -> Region:
    pixels = [all_of(Region.empty(point).box) for point in points]
    return Region.union(pixels) if pixels else NOTHING


def pieces_at(region: Region, seeds: Region) -> Region:
    """The connected components of `region` that share a pixel with `seeds`."""
    return _select_seeded(region, seeds, *label_components(region.mask))


def flood_fill(region: Region, seeds: Region) -> Region:
    """The pixels of `region` that `seeds` reach through pixel faces.

    For background and predicted masks, where a fill must not cross a diagonal boundary.
    """
    return _select_seeded(region, seeds, *ndimage.label(region.mask))


def _select_seeded(region: Region, seeds: Region, components: np.ndarray, count: int) -> Region:
    is_kept = np.bincount(components[seeds.within(region.box).mask], minlength=count + 1) > 0
    return Region(region.box, is_kept[components] & region.mask).trimmed()


def nearest_piece(region: Region, point: Point) -> Region:
    if not region.size:
        return Region.empty(point)
    pixels = np.argwhere(region.mask) + corner_of(region.box)
    nearest = pixels[((pixels - point) ** 2).sum(axis=1).argmin()]
    return pieces_at(region, at_points([tuple(nearest.tolist())]))


def largest_piece(region: Region) -> Region:
    pieces, count = label_components(region.mask)
    if count < 2:
        return region
    return Region(region.box, pieces == np.bincount(pieces[region.mask]).argmax()).trimmed()


def grown(region: Region, steps: int = 1) -> Region:
    """Its box may reach beyond the image."""
    box = tuple(slice(part.start - steps, part.stop + steps) for part in region.box)
    return Region(box, ndimage.maximum_filter(region.within(box).mask, 2 * steps + 1))


def thick_part(region: Region, half_width: int) -> Region:
    """Without what is narrower than a square of that half width."""
    core = ndimage.minimum_filter(region.mask, 2 * half_width + 1, mode="constant")
    return region & grown(Region(region.box, core), half_width + 1)


def crumbs(rest: Region, taken: Region) -> Region:
    """The small pieces that taking a part has cut off a region."""
    if not (rest.size and taken.size):
        return Region.empty(corner_of(rest.box))
    pieces, _ = label_components(rest.mask)
    sizes = np.bincount(pieces[rest.mask])
    is_small = sizes < _CRUMB * max(float(sizes.max()), taken.size / 2)
    small = Region(rest.box, is_small[pieces] & rest.mask).trimmed()
    return pieces_at(small, grown(taken.within(grown(small).box))) if small.size else small


def depths(section: Region) -> np.ndarray:
    return np.asarray(ndimage.distance_transform_edt(np.pad(section.mask, 1))[1:-1, 1:-1])


def deepest(section: Region) -> Point:
    index = np.unravel_index(depths(section).argmax(), section.mask.shape)
    return tuple(np.add(index, corner_of(section.box)).tolist())


def distance(region: Region, point: Point, spacing: np.ndarray) -> float:
    offsets = (np.argwhere(region.mask) + corner_of(region.box) - point) * spacing
    return float(np.sqrt((offsets**2).sum(axis=1).min(initial=np.inf)))


def radius_of(section: Region, spacing: np.ndarray) -> float:
    """Of a disc of its area."""
    return float(np.sqrt(section.size * spacing.prod() / np.pi))


def length_of(section: Region, spacing: np.ndarray) -> float:
    """The longer side of its box."""
    return float(np.multiply(section.mask.shape, spacing).max())
