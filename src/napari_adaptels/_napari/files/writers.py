"""The entries of napari's save dialog."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ... import io
from ..._session.ownership import Role
from ..._session.subject import Subject
from ..._util.lazy import Array
from ...io.outlines import Outline, parts_of
from ...io.paths import check_replaceable
from ...io.polygons import write_outlines
from ..common.channels import collect_channels
from ..common.classes import named_labels
from ..common.drawn import AREAS, is_in_a_slice, ring_of
from ..common.placing import State
from .origins import Saved
from .reader import LayerData


def _finest(data: Array, state: State) -> Array:
    return data[0] if state.get("multiscale") else data


def _checked(path: str, state: State) -> Saved:
    saved = Saved.of(state)
    check_replaceable(Path(path), *(saved.host.input_files if saved.host else ()))
    return saved


def _placed(path: str, data: Array, state: State) -> tuple[Array, io.Placement]:
    labels = _finest(data, state)
    return labels, _checked(path, state).placement(tuple(labels.shape))


def write_labels(path: str, data: Array, state: State) -> list[str]:
    io.write_labels(path, *_placed(path, data, state))
    return [path]


def write_polygons(path: str, data: Array, state: State) -> list[str]:
    classes = None if Saved.of(state).role is Role.SUPERPIXELS else named_labels(state)
    io.write_polygons(path, *_placed(path, data, state), classes=classes)
    return [path]


def write_table(path: str, data: Array, state: State) -> list[str]:
    io.write_table(path, *_placed(path, data, state), classes=named_labels(state))
    return [path]


def write_with_image(path: str, layers: list[LayerData]) -> list[str]:
    """A table with intensities, or an overlay."""
    found = {kind: (data, state) for data, state, kind in layers}
    labels, placement = _placed(path, *found["labels"])
    pixels, axes = _finest(*found["image"]), placement.axes + "S" * found["image"][1]["rgb"]
    like = io.Image(pixels, axes.rjust(len(pixels.shape), "C"), placement=placement)
    if path.lower().endswith(".csv"):
        saved = Saved.of(found["image"][1])
        if saved.host is not None and saved.layer is not None:
            channel_axis = -1 if "S" in like.axes else like.channel_axis
            subject = Subject(((pixels,),), channel_axis, placement)
            like = collect_channels(subject, [saved.layer], saved.host.images)
        io.write_table(path, labels, like, classes=named_labels(found["labels"][1]))
    else:
        io.write_overlay(path, labels, like)
    return [path]


def write_shapes(path: str, data: list[np.ndarray], state: State) -> list[str]:
    shapes, placement = _checked(path, state).in_pixels(data)
    outlines = _outlines(shapes, state, placement.axes)
    write_outlines(path, outlines, placement, is_annotation="label" not in state["features"])
    return [path]


def _outlines(shapes: list[np.ndarray], state: State, axes: str) -> Iterator[Outline]:
    """Pieces of one label on one plane become one outline."""
    import shapely

    labels = state["features"].get("label", range(1, len(shapes) + 1))
    pieces: dict[tuple[int, ...], list[shapely.Polygon]] = {}
    for vertices, kind, label in zip(shapes, state["shape_type"], labels, strict=True):
        if kind not in AREAS or not is_in_a_slice(vertices):
            raise ValueError(
                "Only polygons, rectangles and ellipses within slices can be saved. "
                "Convert the layer to labels, and save those."
            )
        # Making it valid turns napari's cuts towards holes back into holes.
        ring = shapely.Polygon(ring_of(vertices, kind))
        parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(ring)))
        key = (int(label), *np.rint(vertices[0, :-2]).astype(int).tolist())
        pieces.setdefault(key, []).extend(part for part in parts if part.area > 0)
    for (label, *index), polygons in pieces.items():
        plane = dict(zip(axes, index, strict=False))
        if polygons:
            parts = next(parts_of([shapely.MultiPolygon(polygons)]))
            yield Outline(parts, plane.get("Z"), plane.get("T"), label)
