"""Telling the session of every change to an annotation's layer, with a widget open or not."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer
from qtpy.QtCore import QObject

from ..._session.session import Session
from .connections import Connections
from .edits import Edits


class Keeper:
    def __init__(
        self,
        viewer: ViewerModel,
        session: Session[Layer],
        layer: Labels,
        on_new_data: Callable[[], object],
        parent: QObject,
    ) -> None:
        self._viewer, self._session, self._layer = viewer, session, layer
        self._on_new_data, self._plane = on_new_data, self._plane_shown()
        self.edits, self._connections = Edits(parent), Connections()
        add = self._connections.add
        add(layer.events.data, self._take_new_data)
        add(layer.events.name, self._renamed)
        add(layer.events.labels_update, self._save_soon)  # A stroke says "paint" only at its end.
        add(layer.events.set_data, self._redrawn)
        add(self.edits.begun, self._save_soon)
        add(self.edits.made, self._changed)
        self.edits.watch([layer])

    def close(self) -> None:
        self._connections.clear()
        self.edits.watch([])
        self.edits.setParent(None)  # The parent would keep it alive.

    def _save_soon(self, *_: object) -> None:
        if (annotation := self._session.annotations.get(self._layer)) is not None:
            annotation.save_soon()

    def _changed(self) -> None:
        if (annotation := self._session.annotations.get(self._layer)) is not None:
            annotation.save_soon()
            annotation.changed.emit()

    def _renamed(self, *_: object) -> None:
        if (annotation := self._session.annotations.get(self._layer)) is not None:
            annotation.update(name=self._layer.name)

    def _plane_shown(self) -> object:
        dims = self._viewer.dims
        return dims.point, dims.order, dims.ndisplay

    def _redrawn(self, *_: object) -> None:
        """If the view is the same, a script may have written to the array and refreshed."""
        before, self._plane = self._plane, self._plane_shown()
        if before == self._plane:
            self._save_soon()

    def _take_new_data(self, *_: object) -> None:
        session, layer = self._session, self._layer
        if (old := session.annotations.get(layer)) is None or layer.data is old.work.labels:
            return
        if isinstance(layer.data, np.ndarray) and layer.data.shape == old.work.labels.shape:
            work = replace(old.work, labels=layer.data)
            session.annotate(layer, session.owned.image_of(layer), work, old.writer)
        else:
            session.forget(layer)
        self._on_new_data()
