"""Polygons for QuPath and ImageJ, and their annotations back as labels."""

import warnings
from collections.abc import Hashable, Iterable
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .._grid.boxes import whole
from .._image.placement import Placement, default_axes
from .._util.lazy import Array
from . import _geojson
from .arrays import check_claim
from .image import Image
from .outlines import Classes, LabelClass, Outline, area, fill
from .paths import AnyPath, atomic, blaming, check_ending, ending
from .table import LabelTable
from .tracing import trace

GEOJSON = (".geojson", ".json")
ENDINGS = (*GEOJSON, ".zip")
OUTLINES = (*ENDINGS, ".roi")  # What can be read.
MAX_BYTES = 10**9
MAX_COORDINATE = 1e9


def write_polygons(
    path: AnyPath,
    labels: ArrayLike | Array,
    like: Image | Placement | None = None,
    *,
    tolerance: float = 0,
    classes: Classes | None = None,
    stains: bool = False,
) -> None:
    """Save the outline of each label on each plane, for QuPath (.geojson) or ImageJ (.zip).

    Parameters
    ----------
    path : str or Path
    labels : array of int
        A dask or zarr array is traced tile by tile.
    like : Image or Placement, optional
        The image that the labels were made from. It tells time from depth, and where a crop lies.
    tolerance : float
        As for :func:`polygonize`. With the default, 0, each outline covers exactly its label.
    classes : mapping of int to LabelClass, optional
        Makes this an annotation, and gives labels a class name and a colour. It may be empty.
    stains : bool
        As for :func:`region_table`. GeoJSON carries the measurements of :func:`write_table`.
    """
    save_polygons(path, LabelTable.of(labels, like, classes, stains=stains), tolerance)


def save_polygons(path: AnyPath, table: LabelTable, tolerance: float) -> None:
    is_annotation = table.classes is not None
    outlines = trace(table, tolerance, measures=bool(ending(path, GEOJSON)))
    write_outlines(path, outlines, table.labels.placement, is_annotation=is_annotation)


def write_outlines(
    path: AnyPath, outlines: Iterable[Outline], placement: Placement, *, is_annotation: bool
) -> None:
    suffix = check_ending(path, ENDINGS, "a polygon file")
    with atomic(path) as draft:
        if suffix in GEOJSON:
            _geojson.write(draft, outlines, is_annotation)
        else:
            from . import _rois

            sliders = len(placement.axes) - 2 + (placement.header.channels > 1)
            _rois.write(draft, outlines, is_hyperstack=sliders > 1)


def read_annotation(
    path: AnyPath, like: Image | tuple[int, ...]
) -> tuple[np.ndarray, dict[int, LabelClass]]:
    """Paint QuPath's GeoJSON, or ImageJ's RoiSet.zip or .roi, as labels.

    Objects of one class share a label; without a class, those of one name do. Where objects
    overlap, the smaller is on top. Points and lines are left out, with a warning.

    Parameters
    ----------
    path : str or Path
    like : Image or tuple of int
        The image that was annotated, or the shape of the labels.

    Returns
    -------
    labels : ndarray of uint32
    classes : dict of int to LabelClass
        The name and colour of each label.
    """
    labels, classes, notes = paint_annotation(path, like)
    for note in notes:
        warnings.warn(f"{path}: {note}", stacklevel=2)
    return labels, classes


def paint_annotation(
    path: AnyPath, like: Image | tuple[int, ...]
) -> tuple[np.ndarray, dict[int, LabelClass], list[str]]:
    """As `read_annotation`, with its warnings as a list."""
    if not isinstance(like, Image):
        like = Image(np.broadcast_to(False, like), default_axes(len(like)))
    with blaming(path):
        check_claim(like.label_shape, np.uint32, in_memory=True)
    outlines, found = read_outlines(Path(path), like)
    with blaming(path):
        values, classes = _numbered(outlines)
        labels, missed = _painted(outlines, values, like)
        if outlines and missed == len(outlines):
            raise ValueError(
                f"None of its outlines lies on this image of shape {labels.shape}. "
                "Was it drawn on another image, or at another resolution?"
            )
    left_out = {"are points or lines": found - len(outlines), "cover no pixel": missed}
    notes = [
        f"{number} of {found} objects {reason}, and are left out."
        for reason, number in left_out.items()
        if number
    ]
    return labels, classes, notes


def read_outlines(path: Path, like: Image) -> tuple[list[Outline], int]:
    """Those with an area, in the pixels of `like`; and how many objects the file has."""
    suffix = check_ending(path, OUTLINES, "a polygon file")
    with blaming(path):
        if path.stat().st_size > MAX_BYTES:
            raise ValueError("It is over 1 GB, the limit for polygons.")
        if suffix in GEOJSON:
            found = _geojson.read(path)
        else:
            from . import _rois

            found = _rois.read(path, _stack_sizes(like), MAX_BYTES)
        outlines = [outline for outline in found if outline.rings]
        if not all((np.abs(r) < MAX_COORDINATE).all() for o in outlines for r in o.rings):
            raise ValueError("It has coordinates that are not numbers of pixels under a billion.")
    if like.placement.offset or like.placement.steps:
        outlines = [outline.within(like.placement) for outline in outlines]
    return outlines, len(found)


def _stack_sizes(like: Image) -> dict[str, int]:
    """Of the axes along which ImageJ counts planes. A crop is taken to reach the stack's end."""
    placement = like.placement_for_labels
    lengths = [round(n) for n in np.add(like.label_shape, placement.corner) * placement.spans]
    return dict(zip(placement.axes, lengths, strict=True), C=placement.header.channels)


def _numbered(outlines: list[Outline]) -> tuple[list[int], dict[int, LabelClass]]:
    """The label of each outline. Those that we exported keep their numbers."""
    own = [o.label if o.label is not None and 0 < o.label < 2**32 else 0 for o in outlines]
    taken = set(own)
    free = (value for value in count(1) if value not in taken)
    known: dict[Hashable, int] = {}
    for outline, value in zip(outlines, own, strict=True):
        if value and outline.class_name:
            known.setdefault(outline.class_name, value)
    values: list[int] = []
    classes: dict[int, LabelClass] = {}
    for outline, value in zip(outlines, own, strict=True):
        if value and classes.get(value, (outline.class_name,))[0] != outline.class_name:
            value = 0  # A copy that was given another class.
        name = outline.class_name or ("" if value else outline.name)
        if not value:
            value = known.get(name or outline) or known.setdefault(name or outline, next(free))
        values.append(value)
        classes.setdefault(value, LabelClass(name, outline.colour))
    return values, dict(sorted(classes.items()))


def _painted(outlines: list[Outline], values: list[int], like: Image) -> tuple[np.ndarray, int]:
    """The labels, and how many outlines cover nothing."""
    labels, missed = np.zeros(like.label_shape, np.uint32), 0
    sizes = dict(zip(like.label_axes, like.label_shape, strict=True))
    for outline, value in sorted(zip(outlines, values, strict=True), key=lambda p: -area(p[0])):
        plane = {"Z": outline.z, "T": outline.t}
        box, inside = fill(outline, whole(labels.shape[-2:]))
        if not inside.any() or not all(0 <= (i or 0) < sizes.get(a, 1) for a, i in plane.items()):
            missed += 1
            continue
        index = [slice(None) if plane.get(a) is None else plane[a] for a in like.label_axes[:-2]]
        np.copyto(labels[(*index, *box)], value, where=inside)
    return labels, missed
