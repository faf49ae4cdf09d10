"""Results on screen: the Labels layer, which holds only final ones, and the overlay."""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING

import numpy as np
from napari.layers import Image, Labels
from napari.utils.colormaps import label_colormap

from ..._grid.boxes import Box, corner_of, shape_of
from ..._image import drawing as _outlines
from ..._methods.table import caption_of
from ..._methods.tree.cuts import Level
from ..._session.jobs import Job
from ..._session.ownership import Role
from ..._session.preview import SETTLE_SECONDS
from ..._session.view import LIVE_PIXELS, Comparison, Result, View
from ...regions import region_table
from ..common.background import Background
from ..common.host import OPACITY, Host
from ..common.internals import to_screen
from ..common.layers import magnification
from ..common.overlay import Overlay
from ..common.placing import Pose, placed_on, to_world

if TYPE_CHECKING:
    from pandas import DataFrame

BOUNDARIES, FILLED, MEANS = STYLES = ("Boundaries", "Filled labels", "Mean colours")
LABEL_COLOURS = 250  # With napari's 49, one pair of neighbours in fifty would look the same.
_COMMIT_SECONDS = 0.2  # New labels take napari three times as long as a new overlay.


def warm_up_napari() -> None:
    """napari compiles on its first uint32 labels, which must not happen on the GUI thread."""
    for shape in ((2, 2), (2, 2, 2)):
        Labels(np.ones(shape, np.uint32), colormap=label_colormap(LABEL_COLOURS))


class Display:
    """Shows the results for one image."""

    def __init__(self, host: Host, image: Image) -> None:
        self._host, self.image = host, image
        self._overlay = Overlay(host, image, Role.OVERLAY)
        self._result: Result | None = None
        self._owed: Result | None = None  # Final, and waiting for a drag to end.
        self._means: np.ndarray | None = None
        self._drawn: object = None
        self._opacity_set_for: object = None
        self._committed_at = -math.inf
        self._settled = False
        self.style = BOUNDARIES
        self.tables = Background(host)
        self.tables.result.connect(self._settle)

    @property
    def labels_layer(self) -> Labels | None:
        return self._host.find(self.image, Role.SUPERPIXELS)

    def show(self, result: Result | None, view: View | None) -> None:
        self.forget()
        self._result = result
        if result is None:
            self._owed = None
            self._overlay.clear()
        elif result.final:
            self._owed = result
            if self._commit_now(result, view):
                self._commit(result)
            self.tables.submit(lambda job: _measure(result, job))
        self.draw(view)

    def forget(self) -> None:
        """Draw the last result no more. The layers stay as they are."""
        self._result, self._means, self._drawn, self._settled = None, None, None, False
        self.tables.cancel()

    def _commit_now(self, result: Result, view: View | None) -> bool:
        """Otherwise the overlay alone follows, and the layer gets its labels when the drag ends."""
        layer = self.labels_layer
        if not isinstance(result.labels, np.ndarray):
            # napari reads a lazy array's whole plane, and cannot paint on one.
            plane = (
                math.prod(result.labels.shape[axis] for axis in view.displayed)
                if view
                else math.inf
            )
            if plane > LIVE_PIXELS or (layer is not None and layer.mode != "pan_zoom"):
                return False
        return view is None or time.monotonic() - self._committed_at > _COMMIT_SECONDS

    def draw(self, view: View | None) -> None:
        result, layer = self._result, self.labels_layer
        if result is None:
            return
        strength, other = self._host.line_strength, self._host.comparison
        committed = layer is not None and layer.data is result.labels
        is_whole = self.style == FILLED and committed and self._settled and other is None
        by_napari = strength > 0 and (view is None or is_whole)
        if layer is not None and (id(layer), by_napari) != self._opacity_set_for:
            self._opacity_set_for = id(layer), by_napari  # Until then, the user's opacity stays.
            layer.opacity = OPACITY * by_napari
        hidden = by_napari or strength == 0 or (layer is not None and not layer.visible)
        found = None if hidden or view is None else result.locate(self._with_margin(view, result))
        factors = [] if found is None else magnification(self._host.viewer, self.image, found[1])
        state = (
            found,
            factors,
            self.style,
            strength,
            other and (other, self._host.viewer.scene.camera.center),
        )
        self._host.glass.divide(
            other and (other.share, caption_of(other.result.settings), caption_of(result.settings))
        )
        if state == self._drawn:
            return
        self._drawn = state
        if strength == 0:
            self._overlay.remove()
        elif found is None or view is None:
            self._overlay.clear()
        else:
            picture = self._picture(result, *found, factors)
            if other is not None and other.result.subject is result.subject:
                self._show_on_the_left(
                    picture, other, self._with_margin(view, result), found[1], factors
                )
            self._overlay.show(picture, found[1])

    def _with_margin(self, view: View, result: Result) -> View:
        """The whole plane if that is small on screen, so that panning needs no redraw."""
        plane = view.across(result.subject.shape)
        pixels = np.prod(magnification(self._host.viewer, self.image, plane.box)) * math.prod(
            shape_of(plane.box)
        )
        return plane if pixels <= LIVE_PIXELS / 2 else view

    def _show_on_the_left(
        self, picture: np.ndarray, other: Comparison, view: View, box: Box, factors: list[float]
    ) -> None:
        viewer, axis = self._host.viewer, view.displayed[1]
        found = other.result.locate(view)
        if found is None or found[1] != box:  # A preview of another view.
            return
        ends = [[0] * (self.image.ndim - len(box)) + [*corner_of(box)] for _ in range(2)]
        ends[1][axis - len(box)] = box[axis].stop
        shown = list(viewer.dims.displayed)
        xs = [
            to_screen(viewer, to_world(viewer, self.image, end)[shown].tolist())[0] for end in ends
        ]
        is_left = (
            np.linspace(xs[0], xs[1], picture.shape[axis]) < other.share * viewer.canvas.size[1]
        )
        index = (slice(None),) * axis + (is_left,)
        picture[index] = self._picture(other.result, *found, factors)[index]

    def redraw(self, view: View | None) -> None:
        """After the image's place or colours, or the labels, have changed."""
        if (layer := self.labels_layer) is not None and layer.ndim <= self.image.ndim:
            Pose.over(self.image, layer.ndim).move(layer)
        self._drawn = None
        self.draw(view)

    def close(self) -> None:
        """Leave the labels, drawn by napari itself."""
        if self._owed is not None and self.labels_layer is not None:
            self._owed.labels = np.asarray(self._owed.labels)
            self._commit(self._owed)
        self._result = self._owed = None
        self._overlay.remove()
        self._host.glass.divide(None)
        self.tables.close()
        self.tables.setParent(None)  # The host would keep it alive.
        if (layer := self.labels_layer) is not None:
            layer.opacity = layer.opacity or OPACITY

    def _picture(self, result: Result, index: Box, box: Box, factors: list[float]) -> np.ndarray:
        labels = np.asarray(result.labels[index])
        if self.style == BOUNDARIES:
            colour = _outlines.BOUNDARY_COLOUR if result.final else _outlines.PREVIEW_COLOUR
            fine = _outlines.to_screen_pixels(labels, factors)
            return _outlines.fine_lines(fine, colour, self._host.line_strength)
        if self.style == FILLED:
            cycle = label_colormap(LABEL_COLOURS).colors[1:] * (1, 1, 1, OPACITY)
            rows = np.arange(-1, int(labels.max())) % len(cycle)
            return _outlines.filled(labels, cycle[rows])
        means = self._means if result is self._result else None
        if means is None:  # Until the table is there, the pixels in view stand for each segment.
            pixels = result.subject.read(box) if result.pixels is None else result.pixels[index]
            means = _outlines.means(labels, pixels)
        return _outlines.filled(labels, self._as_shown(means))

    def _as_shown(self, values: np.ndarray) -> np.ndarray:
        """The colours that the image's layer would give these values."""
        low, high = self.image.contrast_limits
        levels = np.nan_to_num((values - low) / (high - low)).clip(0, 1) ** self.image.gamma
        if self.image.rgb:
            return np.column_stack([levels[:, :3], np.ones(len(levels))])
        return self.image.colormap.map(levels.mean(axis=1))

    def _commit(self, result: Result) -> None:
        labels, host, self._committed_at = result.labels, self._host, time.monotonic()
        if isinstance(labels, np.ndarray):
            self._owed = None
        if self.labels_layer is not None and self.labels_layer.data is labels:
            return
        layer, ndim = host.take_to_overwrite(self.image, Role.SUPERPIXELS), len(labels.shape)
        if ndim > self.image.ndim:  # The image has other pixels by now.
            return
        if layer is not None and layer.ndim != ndim:
            host.discard(layer)
            layer = None
        place = placed_on(Pose.over(self.image, ndim), result.subject.placement)
        if layer is None:
            name, colours = f"{self.image.name} {Role.SUPERPIXELS}", label_colormap(LABEL_COLOURS)
            layer = Labels(labels, name=name, colormap=colours, opacity=0, **place)
            host.add(layer, Role.SUPERPIXELS, self.image)
            return
        if len(layer.features):
            layer.features = {}
        layer.metadata.update(place["metadata"])
        with host.writing():
            layer.data = labels

    def _settle(self, measured: np.ndarray | DataFrame) -> None:
        if self._result is None:
            return
        if isinstance(measured, np.ndarray):
            if not isinstance(self._result.labels, np.ndarray):
                self._result.labels = measured
            self._settled = True
            self._commit(self._result)
        elif (layer := self.labels_layer) is not None:
            layer.features = measured
            means = measured.filter(like="intensity_mean").to_numpy()
            self._means = np.pad(means, [(1, 0), (0, 0)])
            if self.style == MEANS:
                self._drawn = None


def _measure(result: Result, job: Job) -> None:
    """Once a drag has ended: the labels as a plain array, and then their table."""
    job.pause(2 * SETTLE_SECONDS)
    labels = result.labels
    if isinstance(labels, Level):
        labels = labels.paint(job.workers("Writing the labels"))
    job.emit(labels)
    job.workers("Measuring the segments")
    image = result.subject.as_image()
    labels = np.reshape(np.asarray(labels), image.label_shape)
    spacing = image.label_spacing or (1.0,) * labels.ndim
    table = region_table(labels, image.data, spacing=spacing, channel_axis=image.channel_axis)
    job.emit(table.assign(index=table["label"]))  # napari finds a label's row by this column.
