"""Where a layer that is being saved lies. napari hands writers only its data and its keywords."""

from dataclasses import dataclass, replace

import napari
import numpy as np
from napari.layers import Image, Layer

from ..._image.placement import Placement
from ..._session.ownership import Role
from ..common.host import Host, host_of
from ..common.layers import levels_of
from ..common.placing import PLACEMENT, Pose, State, placement_of, to_pixels, to_world


@dataclass(frozen=True)
class Saved:
    """Our own layers carry their placement. One that the user made takes its image's."""

    state: State
    host: Host | None  # None outside a window.
    layer: Layer | None

    @classmethod
    def of(cls, state: State) -> Saved:
        viewer = napari.current_viewer()
        same = (c for c in (viewer.layers if viewer else ()) if c.metadata is state["metadata"])
        return cls(state, viewer and host_of(viewer), next(same, None))

    @property
    def role(self) -> Role | None:
        return self.host.session.owned.role_of(self.layer) if self.host and self.layer else None

    def placement(self, shape: tuple[int, ...]) -> Placement:
        """Of labels. Among images on the very same pixels, the nearest beneath them counts."""
        own, pose = placement_of(self.state), Pose.of(self.state)
        for image in self._images():
            ends = tuple(levels_of(image)[0].shape[: image.ndim][-len(shape) :])
            if ends != shape:
                continue
            other = Pose.over(image, len(shape))
            # Scripts often give a layer the scale of its image, but not the units.
            if other.lies_like(pose if own.unit else replace(pose, units=other.units)):
                known = placement_of(image)
                return known if len(known.axes) == len(shape) else placement_of(image, own.axes)
        return own

    def in_pixels(self, shapes: list[np.ndarray]) -> tuple[list[np.ndarray], Placement]:
        """Vertices in the pixels of the whole image that they were drawn on, and its placement."""
        images = self._images()
        shown = [image for image in images if image.visible] or images
        found = [each for image in shown if (each := self._on(image, shapes)) is not None]
        if not found:
            placement = placement_of(self.state)
            return [placement.to_whole(vertices).round(6) for vertices in shapes], placement
        (first, placement, name), *others = found
        for vertices, _, other in others:
            one, two = (np.concatenate(each)[:, -2:] for each in (first, vertices))
            if not np.allclose(one, two, atol=1e-3):
                raise ValueError(
                    f"The shapes lie on “{name}” and on “{other}”, whose pixels differ. "
                    "Show only the image whose pixels they are to be saved in."
                )
        return first, placement

    def _on(
        self, image: Image, shapes: list[np.ndarray]
    ) -> tuple[list[np.ndarray], Placement, str] | None:
        """None if the shapes miss the image."""
        assert self.host is not None and self.layer is not None
        viewer, layer, ndim = self.host.viewer, self.layer, min(image.ndim, self.layer.ndim)
        corners = np.vstack([np.zeros(layer.ndim), np.eye(layer.ndim)]).tolist()
        start, *ends = (
            to_pixels(viewer, image, to_world(viewer, layer, c))[-ndim:] for c in corners
        )
        pixels = [(vertices @ (ends - start) + start).round(6) for vertices in shapes]
        points = np.concatenate([np.empty((0, ndim)), *pixels])[:, -2:]
        size = levels_of(image)[0].shape[: image.ndim][-2:]
        if (
            not points.size
            or (points.max(axis=0) < -0.5).any()
            or (points.min(axis=0) > size).any()
        ):
            return None
        placement = placement_of(image)
        placement = placement.only(placement.axes[-ndim:])
        kept = len(placement.axes)
        whole = [placement.to_whole(each[:, -kept:]).round(6) for each in pixels]
        return whole, placement, image.name

    def _images(self) -> list[Image]:
        """Those that the user may have drawn it on, the likeliest first."""
        if self.host is None or self.layer is None or PLACEMENT in self.state["metadata"]:
            return []
        layers, at = self.host.viewer.layers, self.host.viewer.layers.index(self.layer)
        return sorted(
            self.host.images, key=lambda c: (not c.visible, (at - layers.index(c)) % len(layers))
        )
