"""The control for where to work."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from weakref import WeakSet

from napari.layers import Image, Shapes
from qtpy.QtWidgets import QFileDialog

from ... import io
from ..._session.jobs import Job
from ..._session.session import Choice
from ...io.areas import mask_within, outlines_of_area
from ...io.outlines import Outline
from ...io.paths import AnyPath
from ...io.tissue import tissue_outlines
from .background import Later
from .choice_row import ChoiceRow
from .choosing import subject_of
from .drawn import TISSUE, shapes_on
from .host import Host
from .opened import OPENED, are_channels_of_one
from .placing import to_world

_OUTLINE_FILES = "QuPath or ImageJ outlines (*.geojson *.json *.zip *.roi)"
_TISSUE = "tissue"
_EDGE = 2  # Screen pixels.
_NEW_AREAS = ("Find the tissue", "Draw an area", "Import from QuPath or ImageJ…")


class AreaRow(ChoiceRow):
    """Scripts may call `work_within`, `find_tissue` and `import_area`."""

    def __init__(self, host: Host) -> None:
        super().__init__(
            host, "Within", "Work only in the tissue, or in shapes that you draw or import."
        )
        self._made, self.after_zoom = WeakSet[Shapes](), Later(self, self._keep_edges_thin)

    @property
    def _drawn(self) -> list[Shapes]:
        return [layer for layer in self._host.inputs if isinstance(layer, Shapes)]

    def show_choice(self) -> None:
        choice, drawn = self._session.choice, self._drawn
        self.box.clear()
        self.box.addItems(["Everywhere", *(layer.name for layer in drawn), *_NEW_AREAS])
        if choice is not None and choice.within in drawn:
            self.box.setCurrentIndex(1 + drawn.index(choice.within))

    def work_within(self, shapes: Shapes | None) -> None:
        self._session.choose(replace(self._choice, within=shapes))

    def find_tissue(self) -> None:
        self._add_area(_TISSUE, "Finding the tissue", tissue_outlines)

    def import_area(self, path: AnyPath) -> None:
        def read(like: io.Image) -> list[Outline]:
            outlines = outlines_of_area(Path(path), like)
            mask_within(outlines, like.label_axes, like.label_shape)  # It refuses another's.
            return outlines

        self._add_area(f"{Path(path).stem} area", "Importing", read)

    def draw_area(self) -> None:
        image = self._choice.image
        shapes = self._take_area(image, "YX", [], "area")
        self._host.viewer.layers.selection.active = shapes
        shapes.mode = "add_polygon_lasso"
        self._host.hand_keys_back()

    def _chose(self, index: int) -> None:
        actions: list[Callable[[], None]] = [
            partial(self.work_within, a) for a in (None, *self._drawn)
        ]
        self._attempt([*actions, self.find_tissue, self.draw_area, self._ask_for_area][index])

    def _ask_for_area(self) -> None:
        self.show_choice()
        start = str(self._host.folder)
        if path := QFileDialog.getOpenFileName(self, "Where to work", start, _OUTLINE_FILES)[0]:
            self.import_area(path)

    def _add_area(self, name: str, doing: str, find: Callable[[io.Image], list[Outline]]) -> None:
        """On the image at full resolution, as the command line finds it."""
        choice = self._choice
        image, *channels = (self._original(layer)[0] for layer in (choice.image, *choice.channels))
        if OPENED in image.metadata:
            channels = [
                c for c in self._host.images if c is not image and are_channels_of_one(c, image)
            ]
        subject = subject_of(
            Choice(image, choice.first_axis, channels=tuple(channels)), has_pyramid=True
        )

        def work(job: Job) -> None:
            job.workers(doing, yields=False)
            like = subject.as_image(with_pyramid=True)
            job.emit(partial(self._take_area, image, subject.placement.axes, find(like), name))

        self.message.say(f"{doing}…")
        self.jobs.submit(work)

    def _take_area(self, image: Image, axes: str, outlines: list[Outline], name: str) -> Shapes:
        shapes = shapes_on(image, axes, outlines, name)
        self._host.add(shapes, None, image, len(self._host.viewer.layers))
        self._made.add(shapes)
        self._keep_edges_thin()
        if name == _TISSUE:
            shapes.metadata[TISSUE] = [vertices.copy() for vertices in shapes.data]
        in_hand = self._session.image
        if in_hand is not None and image in (in_hand, self._original(in_hand)[0]):
            self.work_within(shapes)
        return shapes

    def _keep_edges_thin(self) -> None:
        """napari's edges grow with the zoom. In steps, as each change triangulates them anew."""
        viewer = self._host.viewer
        for shapes in (layer for layer in self._made if layer in viewer.layers):
            ends = (to_world(viewer, shapes, [0] * (shapes.ndim - 1) + [x]) for x in (0, 1))
            on_screen = math.dist(*ends) * viewer.scene.camera.zoom
            width = 2.0 ** round(math.log2(_EDGE / on_screen))
            if width != shapes.current_edge_width:
                shapes.current_edge_width = shapes.edge_width = width
