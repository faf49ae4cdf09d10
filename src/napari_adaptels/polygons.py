"""A label image as a partition into polygons."""

from __future__ import annotations

from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ._image.labels import Codebook, check_labels

if TYPE_CHECKING:
    from shapely import MultiPolygon, Polygon

    from ._kernels.rings import Rings


def polygonize(labels: ArrayLike, tolerance: float = 1) -> dict[int, Polygon | MultiPolygon]:
    """Turn a label image into polygons that fit together without gaps or overlaps.

    Each boundary between two segments is simplified once, for both. At every tolerance, each
    geometry is valid, each piece and hole is kept, and the image's outline stays its rectangle.

    Parameters
    ----------
    labels : (rows, columns) array of int or bool
        Any label image. 0 is background.
    tolerance : float
        How far, in pixels, an outline may stray from the pixel outline. 0 gives that outline.

    Returns
    -------
    dict of int to shapely.Polygon or shapely.MultiPolygon
        One geometry for each label but 0, in increasing order; a `MultiPolygon` if the label is
        in several pieces. x is the column and y the row, and pixel (r, c) covers
        [c, c + 1] × [r, r + 1].

    References
    ----------
    .. [1] R. Achanta and S. Süsstrunk, "Superpixels and Polygons using Simple Non-Iterative
       Clustering", CVPR 2017.

    Examples
    --------
    >>> polygons = polygonize([[1, 1, 2], [1, 1, 0]], tolerance=0)
    >>> {label: polygon.bounds for label, polygon in polygons.items()}
    {1: (0.0, 0.0, 2.0, 2.0), 2: (2.0, 0.0, 3.0, 1.0)}
    """
    return polygons_of(labels, tolerance, None)


def polygons_of(
    labels: ArrayLike, tolerance: float, corner: tuple[int, int] | None
) -> dict[int, Polygon | MultiPolygon]:
    """With its x and y, it is a tile: its border keeps its vertices, to meet its neighbours'."""
    from ._kernels.arcs import trace_arcs
    from ._kernels.faces import OUTSIDE, find_faces
    from ._kernels.rings import join_rings, link_arcs
    from ._kernels.simplify import simplify

    labels = check_labels(labels)
    _check(labels, tolerance)
    codebook = Codebook.of(labels)
    faces, face_codes = find_faces(codebook.encode(labels))
    face_labels = codebook.values[face_codes]
    face_labels[OUTSIDE] = 0

    arcs = trace_arcs(faces)
    following = link_arcs(arcs)
    if tolerance > 0:
        simplify(arcs, labels.shape, float(tolerance), pins_border=corner is not None)
    rings = join_rings(arcs, following)
    if corner is not None:
        rings.xy[:] += corner
    return _geometries(rings, face_labels)


def _check(labels: np.ndarray, tolerance: float) -> None:
    if labels.ndim != 2:
        raise ValueError(
            f"labels must have 2 axes, not shape {labels.shape}. Pass one plane at a time."
        )
    if labels.size >= 2**31:
        raise ValueError(f"labels must have under 2**31 pixels, not {labels.size}. Pass a crop.")
    if not isinstance(tolerance, Real):
        raise TypeError(f"tolerance must be a number of pixels, not {tolerance!r}.")
    if not float(tolerance) >= 0:
        raise ValueError(f"tolerance must be 0 (exact outlines) or more, not {tolerance}.")


def _geometries(rings: Rings, face_labels: np.ndarray) -> dict[int, Polygon | MultiPolygon]:
    """One polygon per face, made in bulk, then one geometry per label."""
    import shapely

    labels = face_labels[rings.face]
    order = np.lexsort((rings.is_hole, rings.face, labels))
    order = order[labels[order] != 0]
    if order.size == 0:
        return {}
    lengths = np.diff(rings.start)[order]
    start = np.concatenate(([0], np.cumsum(lengths)))
    source = np.arange(start[-1]) + np.repeat(rings.start[order] - start[:-1], lengths)
    shells = np.flatnonzero(~rings.is_hole[order])
    pieces = shapely.from_ragged_array(
        shapely.GeometryType.POLYGON,
        rings.xy.take(source, axis=0),
        (start, np.append(shells, order.size)),
    )

    keys, first, counts = np.unique(labels[order[shells]], return_index=True, return_counts=True)
    geometries = pieces[first]
    is_split = counts > 1
    if is_split.any():
        owner = np.repeat(np.arange(np.count_nonzero(is_split)), counts[is_split])
        parts = pieces[np.repeat(is_split, counts)]
        geometries[is_split] = shapely.multipolygons(parts, indices=owner)
    return dict(zip(keys.tolist(), geometries.tolist(), strict=True))
