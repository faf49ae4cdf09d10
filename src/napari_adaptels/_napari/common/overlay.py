"""A picture of the part in view, at the screen's resolution."""

import numpy as np
from napari.layers import Image

from ..._grid.boxes import Box, shape_of
from ..._session.ownership import Role
from .host import Host
from .internals import PictureLayer
from .placing import Pose


class Overlay:
    """An RGBA layer `<image> <role>`, which is made when first shown.

    Lines one pixel wide vanish from a full-size layer that is zoomed out, and napari's own
    contours take a third of a second on a large image.
    """

    def __init__(self, host: Host, image: Image, role: Role) -> None:
        self._host, self.image, self._role = host, image, role

    @property
    def layer(self) -> Image | None:
        return self._host.find(self.image, self._role)

    def show(self, rgba: np.ndarray, box: Box) -> None:
        """`rgba` covers a box of the image's last axes, with one or more pixels for each step."""
        pose = (
            Pose.over(self.image, len(box))
            .on(box)
            .finer(np.divide(rgba.shape[:-1], shape_of(box)).tolist())
        )
        if self.layer is not None and self.layer.ndim != len(box):
            self.remove()
        if (layer := self.layer) is None:
            name = f"{self.image.name} {self._role}"
            layer = PictureLayer(
                rgba, rgb=True, name=name, contrast_limits=(0, 255), **pose.keywords
            )
            layer.bounds = self.image.extent
            self._host.add(layer, self._role, self.image)
            return
        layer.bounds = self.image.extent
        if layer.data.shape == rgba.shape:  # New `data` would have napari measure all layers anew.
            layer.data[...] = rgba
            layer.refresh(extent=False, thumbnail=False)
        else:
            with self._host.writing():
                layer.data = rgba
        pose.move(layer)

    def clear(self) -> None:
        """Show nothing, but stay in the list of layers."""
        if (layer := self.layer) is not None and layer.data.any():
            with self._host.writing():
                layer.data = np.zeros((1,) * layer.ndim + (4,), np.uint8)

    def remove(self) -> None:
        self._host.discard(self.layer)
