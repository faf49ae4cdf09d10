"""The layer that shows what is proposed."""

import math
from typing import Any

from napari.layers import Labels
from napari.utils import CyclicLabelColormap

from ..._session.ownership import Role
from ..common.placing import Pose, placed_on
from .document import Document

_MOST_OUTLINED = 2**21  # Pixels of a plane. napari's outlines of more would make it lag.
_BRIGHT = CyclicLabelColormap(["transparent", "cyan"], background_value=0)


def proposal_layer(document: Document | None) -> Labels | None:
    return document and document.host.find(document.image, Role.PROPOSAL)


def show_proposal(document: Document, labels: Any, as_outlines: bool = False) -> None:
    host, pose = document.host, Pose.of(document.layer)
    if (layer := host.take_to_overwrite(document.image, Role.PROPOSAL)) is None:
        name, place = f"{document.image.name} {Role.PROPOSAL}", placed_on(pose, document.placement)
        layer = Labels(labels, name=name, opacity=0.3, **place)
        if as_outlines and math.prod(labels.shape[-2:]) <= _MOST_OUTLINED:
            layer.contour, layer.opacity = 1 + max(labels.shape[-2:]) // 700, 1
        host.add(layer, Role.PROPOSAL, document.image, host.viewer.layers.index(document.layer))
    else:
        with host.writing():
            layer.data = labels
        pose.move(layer)
    layer.editable = False
    colours = _BRIGHT if layer.contour else document.layer.colormap
    if layer.colormap is not colours:
        layer.colormap = colours
