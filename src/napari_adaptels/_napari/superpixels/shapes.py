"""The Shapes layer, with the polygons of the plane in view or of all planes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from napari.layers import Image, Shapes
from qtpy.QtCore import QObject, Signal

from ..._grid.boxes import Box
from ..._session.jobs import Job
from ..._session.ownership import Role
from ..._session.view import Result, View
from ...polygons import polygonize
from ..common.background import Background
from ..common.drawn import MOST_LIVE_SHAPES, as_one_path
from ..common.host import Host
from ..common.internals import shapes_for_plane, take_shapes
from ..common.placing import Pose, placed_on

if TYPE_CHECKING:
    from shapely import Polygon

MOST_SHAPES = 100_000
_STYLE = {"shape_type": "polygon", "edge_color": "#ff3df0", "face_color": "transparent"}


class Polygons(QObject):
    """Follows the results for one image."""

    noted = Signal(object)  # Why not all polygons are shown; empty if they are.

    def __init__(self, host: Host, image: Image) -> None:
        super().__init__(host)
        self._host, self._viewer, self._image = host, host.viewer, image
        self._made_for: tuple[Result, float] | None = None
        self._view: View | None = None
        self._covers = "view"  # Or "plane", or "all".
        self._hidden_for_3d = False
        self._shown: Result | None = None
        self.jobs = Background(self)
        self.jobs.result.connect(self._show)
        self.jobs.failed.connect(self.noted)

    @property
    def layer(self) -> Shapes | None:
        return self._host.find(self._image, Role.POLYGONS)

    def follow(self, result: Result, view: View | None, tolerance: float) -> None:
        """Make the polygons of the plane in view, unless they are there."""
        if view is None:
            return
        if self._made_for == (result, tolerance) and (
            view == self._view
            or self._covers == "all"
            or (self._covers == "plane" and view.same_plane(self._view))
        ):
            return
        self._start(
            result, view, tolerance, "plane" if result.count <= MOST_LIVE_SHAPES else "view"
        )

    def make_all(self, result: Result, view: View, tolerance: float) -> None:
        self._start(result, view, tolerance, "all")

    def before_axes_change(self) -> None:
        """napari would triangulate every shape again: edge-on, or for a minute in 3D."""
        layer, in_3d = self.layer, self._viewer.dims.ndisplay == 3
        if layer is None:
            return
        if in_3d:
            self._hidden_for_3d |= layer.visible
            layer.visible = False
        elif self._hidden_for_3d:
            self._hidden_for_3d, layer.visible = False, True
        offset = self._viewer.dims.ndim - layer.ndim
        displayed = {axis - offset for axis in self._viewer.dims.order[-2:]}
        if self._view is not None and displayed != set(self._view.displayed):
            self.remove()

    def redraw(self) -> None:
        if (layer := self.layer) is not None and layer.ndim <= self._image.ndim:
            Pose.over(self._image, layer.ndim).move(layer)

    def remove(self) -> None:
        self.jobs.cancel()
        self._made_for = self._shown = None
        self._host.discard(self.layer)

    def close(self, result: Result | None) -> None:
        """The layer stays, unless it lags behind the labels."""
        if result is not None and result.final and result is not self._shown:
            self.remove()
        self.jobs.close()
        self.setParent(None)  # The host would keep it alive.

    def _start(self, result: Result, view: View, tolerance: float, covers: str) -> None:
        self._made_for, self._view, self._covers = (result, tolerance), view, covers
        self.jobs.submit(
            lambda job: job.emit((result, *_build(result, view, tolerance, covers == "all", job)))
        )

    def _show(self, built: tuple[Result, Shapes, str]) -> None:
        self._shown, shapes, note = built
        self.noted.emit(note)
        if shapes.ndim > self._image.ndim:  # The image has other pixels by now.
            return
        layer = self._host.take_to_overwrite(self._image, Role.POLYGONS)
        if layer is not None and layer.ndim != shapes.ndim:
            self._host.discard(layer)
            layer = None
        place = placed_on(Pose.over(self._image, shapes.ndim), self._shown.subject.placement)
        if layer is None:
            name, is_flat = f"{self._image.name} {Role.POLYGONS}", self._viewer.dims.ndisplay == 2
            layer = Shapes(ndim=shapes.ndim, name=name, visible=is_flat, **place)
            self._hidden_for_3d = not is_flat
            self._host.add(layer, Role.POLYGONS, self._image)
        layer.metadata.update(place["metadata"])
        with self._host.writing():
            take_shapes(layer, shapes)


def _build(
    result: Result, view: View, tolerance: float, all_planes: bool, job: Job
) -> tuple[Shapes, str]:
    workers = job.workers("Making polygons", yields=all_planes)
    shape = tuple(part.stop for part in result.box)
    plane = view.across(shape, step=1)
    planes = [plane]
    if all_planes:
        others = [1 if axis in view.displayed else n for axis, n in enumerate(shape)]
        planes = [_moved(plane, place) for place in np.ndindex(*others)]
    rings: list[np.ndarray] = []
    labels: list[int] = []
    note = ""
    for number, plane in enumerate(planes):
        workers.report(number / len(planes))
        if (found := result.locate(plane)) is None:
            continue
        flat, box, wanted = np.asarray(result.labels[found[0]]), found[1], None
        if not all_planes and np.count_nonzero(np.bincount(flat.ravel())[1:]) > MOST_LIVE_SHAPES:
            wanted, note = _in_view(result, view)
            if not wanted:
                break
            flat, box = _around(wanted, flat, box)
        axes = sorted(view.displayed)
        polygons = polygonize(flat.reshape([flat.shape[axis] for axis in axes]), tolerance)
        for label in wanted or polygons:
            geometry = polygons[label]
            for polygon in getattr(geometry, "geoms", [geometry]):
                rings.append(_vertices(polygon, box, axes))
                labels.append(label)
        if len(rings) > MOST_SHAPES:
            raise ValueError(
                f"That is over {MOST_SHAPES:,} polygons, more than napari can show. "
                "Raise T, or export them to a file."
            )
    ndim = len(shape)
    order = (*(axis for axis in range(ndim) if axis not in view.displayed), *view.displayed)
    shapes = shapes_for_plane(order)
    if rings:
        shapes.add(rings, edge_width=0.8 * max(part.step for part in view.box), **_STYLE)
    shapes.features = {"label": np.array(labels, np.int64)}
    return shapes, note


def _moved(plane: View, place: Sequence[int]) -> View:
    box = tuple(
        part if axis in plane.displayed else slice(at, at + 1, 1)
        for axis, (part, at) in enumerate(zip(plane.box, place, strict=True))
    )
    return View(box, plane.displayed)


def _in_view(result: Result, view: View) -> tuple[list[int], str]:
    found = result.locate(View(tuple(slice(p.start, p.stop, 1) for p in view.box), view.displayed))
    seen = np.setdiff1d(result.labels[found[0]], [0]).tolist() if found else []
    if len(seen) > MOST_LIVE_SHAPES:
        return [], f"{len(seen):,} polygons are too many to show. Zoom in, or raise T."
    return seen, "Only polygons in view are shown."


def _around(wanted: list[int], labels: np.ndarray, box: Box) -> tuple[np.ndarray, Box]:
    """The part that holds these segments, and a rim that says where their neighbours meet."""
    index = tuple(
        slice(max(int(at.min()) - 1, 0), int(at.max()) + 2)
        for at in np.nonzero(np.isin(labels, wanted))
    )
    return labels[index], tuple(
        slice(part.start + cut.start * part.step, part.stop, part.step)
        for part, cut in zip(box, index, strict=True)
    )


def _vertices(polygon: Polygon, box: Box, axes: list[int]) -> np.ndarray:
    """With pixel centres on integers."""
    holes = [np.asarray(hole.coords) for hole in polygon.interiors]
    xy = as_one_path(np.asarray(polygon.exterior.coords), holes)
    vertices = np.tile([float(part.start) for part in box], (len(xy), 1))
    vertices[:, axes] += (xy[:, ::-1] - 0.5) * [box[axis].step for axis in axes]
    return vertices
