"""Between the shapes of a Shapes layer and outlines in the pixels of an image."""

from collections.abc import Sequence

import numpy as np
from napari.layers import Image, Shapes

from ...io.outlines import Outline, are_on_one_plane
from .placing import Pose, in_pixels_of

AREAS = ("polygon", "rectangle", "ellipse")
TISSUE = "adaptels tissue"  # In a layer's metadata: its shapes, as they were found.
MOST_LIVE_SHAPES = 5_000  # napari takes about a second for so many.
_ANGLES = np.linspace(0, 2 * np.pi, 360, endpoint=False)


def is_found_tissue(shapes: Shapes) -> bool:
    """Whether it is still as it was found."""
    found = shapes.metadata.get(TISSUE)
    return (
        found is not None
        and len(found) == len(shapes.data)
        and all(map(np.array_equal, found, shapes.data, strict=False))
    )


def is_in_a_slice(vertices: np.ndarray) -> bool:
    return bool(np.ptp(vertices[:, :-2], axis=0).max(initial=0) <= 1e-3)


def ring_of(vertices: np.ndarray, kind: str) -> np.ndarray:
    """As x and y, with pixel corners on integers. napari gives an ellipse by its box."""
    xy = vertices[:, :-3:-1] + 0.5
    if kind != "ellipse":
        return xy
    turns = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
    return np.asarray(xy.mean(axis=0) + turns @ (xy[[1, 3]] - xy[0]) / 2)


def outlines_of(shapes: Shapes, image: Image, axes: str) -> list[Outline]:
    """`axes` are the image's last. Lines and points are left out."""
    outlines = []
    for drawn, kind in zip(shapes.data, shapes.shape_type, strict=True):
        if kind in AREAS and len(drawn) > 2:
            vertices = in_pixels_of(image, shapes, drawn)
            if not is_in_a_slice(vertices):
                raise ValueError(f"Draw the shapes of “{shapes.name}” within slices of y and x.")
            at = dict(
                zip(axes[::-1], np.rint(vertices[0, ::-1]).astype(int).tolist(), strict=False)
            )
            outlines.append(Outline([[ring_of(vertices, kind)]], at.get("Z"), at.get("T")))
    if not outlines:
        raise ValueError(f"Draw where to work in “{shapes.name}”, or set Within to Everywhere.")
    return outlines


def shapes_on(image: Image, axes: str, outlines: Sequence[Outline], name: str) -> Shapes:
    """A layer of their planes, if they lie on several, and else a flat one."""
    if len(outlines) > MOST_LIVE_SHAPES:
        raise ValueError(
            f"That is over {MOST_LIVE_SHAPES:,} outlines. Export only the annotations."
        )
    axes = axes[-2:] if are_on_one_plane(outlines) else axes
    pose = Pose.over(image, len(axes))
    return Shapes(
        [_vertices(outline, axes) for outline in outlines] or None,
        ndim=len(axes),
        name=name,
        shape_type="polygon",
        edge_color="#00c040",
        face_color="transparent",
        **pose.keywords,
    )


def as_one_path(shell: np.ndarray, holes: Sequence[np.ndarray]) -> np.ndarray:
    """Closed rings in napari's form, which returns to its start after each hole."""
    further = [part for hole in holes for part in (hole, shell[:1])]
    return np.concatenate([shell, *further]) if further else shell[:-1]


def _vertices(outline: Outline, axes: str) -> np.ndarray:
    """With pixel centres on integers."""
    shell, *others = (r if (r[0] == r[-1]).all() else np.vstack([r, r[0]]) for r in outline.rings)
    xy = as_one_path(shell, others)
    plane = [{"Z": outline.z, "T": outline.t}.get(axis) or 0 for axis in axes[:-2]]
    return np.column_stack([np.tile(plane, (len(xy), 1)), xy[:, ::-1] - 0.5])
