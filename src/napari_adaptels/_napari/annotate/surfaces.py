"""The surface of the selected label, in 3D."""

import numpy as np
from napari.layers import Surface

from ..._session.jobs import Job
from ...annotate import label_surface
from ..common.background import Background
from ..common.controls import button
from ..common.placing import Pose, to_pixels
from .document import Document
from .region import hide_the_whole
from .section import Section


class Surfaces(Section):
    def __init__(self) -> None:
        super().__init__()
        self.jobs = Background(self)
        self.stack(button("Show surface", "Show the selected label in 3D.", self.show_surface))
        self.jobs.result.connect(lambda show: show())
        self.jobs.failed.connect(self.message.say)

    def take(self, document: Document | None) -> None:
        self.jobs.cancel()
        super().take(document)

    def show_surface(self) -> None:
        if (document := self.document) is None:
            return
        label, layer = document.layer.selected_label, document.layer
        position = np.rint(to_pixels(document.viewer, layer, document.viewer.dims.point)).astype(
            int
        )
        position = position.clip(0, np.array(document.labels.shape) - 1)
        space = [axis for axis, name in enumerate(document.axes) if name != "C"][-3:]
        frame = tuple(slice(None) if axis in space else at for axis, at in enumerate(position))

        def work(job: Job) -> None:
            job.workers("Making the surface")
            points, faces = label_surface(document.labels[frame], label)
            vertices = np.tile(position.astype(float), (len(points), 1))
            vertices[:, space] = points
            job.emit(lambda: self._add_surface(document, label, vertices, faces))

        self.jobs.submit(work)

    def _add_surface(
        self, document: Document, label: int, vertices: np.ndarray, faces: np.ndarray
    ) -> None:
        self.message.say("")
        surface = Surface(
            (vertices, faces),
            name=f"{document.image.name} surface {label}",
            vertex_colors=np.tile(document.layer.get_color(label), (len(vertices), 1)),
            shading="smooth",
            blending="translucent_no_depth",  # Or the image's projection would hide it.
            **Pose.of(document.layer).keywords,
        )
        document.viewer.add_layer(surface)
        document.viewer.layers.selection.active = document.layer
        if document.host.session.region is not None:
            hide_the_whole(document.host)
            self.message.say("The whole image is hidden. Show it again once you are back in 2D.")
        document.viewer.dims.ndisplay = 3
