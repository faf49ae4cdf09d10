"""A plain account of all that a user has painted, to hold a session against."""

from contextlib import suppress
from dataclasses import replace
from weakref import WeakSet

import numpy as np
import zarr
from numpy.testing import assert_array_equal

from napari_adaptels.annotate import autosaves, load_work
from napari_adaptels.annotate.earlier import contains


class History:
    """Every state that a layer had, and which of them is now."""

    def __init__(self, labels):
        self.states, self.at = [np.array(labels)], 0

    @property
    def now(self):
        return self.states[self.at]

    def add(self, labels):
        if (labels != self.now).any():
            self.states[self.at + 1 :] = [np.array(labels)]
            self.at += 1

    def step(self, by):
        self.at = min(max(self.at + by, 0), len(self.states) - 1)


class Painted:
    def __init__(self, viewer, session):
        self.viewer, self.session = viewer, session
        self.histories = {}
        self.stores = {}  # What each should hold.
        self.removed = []  # Annotations that only a file can hold now.
        self._annotations, self._deleted = {}, WeakSet()

    def history(self, layer):
        if layer not in self.histories:
            self.histories[layer] = History(layer.data)
        return self.histories[layer]

    def note_removal(self, layer):
        """By the user, who thereby erases any layer but an annotation."""
        self._deleted.add(layer)
        if layer not in self.session.annotations:
            self.histories.pop(layer, None)

    def check(self, last=4):
        """Each voxel is in its layer, on disk, or still waiting for the disk."""
        for layer, history in list(self.histories.items()):
            if layer in self.viewer.layers:
                assert_array_equal(layer.data, history.now)
                self._follow(layer, history.now)
                continue
            annotation, labels = self._annotations.pop(layer, None), self.histories.pop(layer).now
            assert annotation or not labels.any(), f"{layer.name} was taken from the user"
            if labels.any() and annotation.writer is None:
                self.removed.append(replace(annotation.work, labels=labels))
                if layer not in self._deleted:  # We remove one only once it is in its store.
                    self.stores[self.session.region.writer.volume.path] = labels.astype(int)
        for work in self.removed[-last:]:
            self._check_removed(work)
        for path in list(self.stores)[-last:]:
            self._check_store(path)

    def _follow(self, layer, labels):
        self._annotations[layer] = annotation = self.session.annotations.get(layer)
        if annotation is not None and (writer := annotation.writer) is not None:
            empty = np.zeros(writer.volume.shape, int)
            self.stores.setdefault(writer.volume.path, empty)[writer.box] = labels

    def _check_removed(self, work):
        def holds(other):
            return other.labels.shape == work.labels.shape and contains(other, work)

        def is_held_by(annotations):
            same = work.image["fingerprint"]
            return any(a.work.image["fingerprint"] == same and holds(a.work) for a in annotations)

        if is_held_by(map(self.session.annotations.get, self.session.annotations)):
            self.removed = [other for other in self.removed if other is not work]  # Restored.
        elif not is_held_by(self.session.unsaved):
            assert any(map(holds, _saved_for(work.image))), f"{work.name} is lost"

    def _check_store(self, path):
        found = zarr.open(path / "0", mode="r")[:]
        for annotation in self.session.all_annotations:
            if annotation.writer is not None and annotation.writer.volume.path == path:
                found[annotation.writer.box] = annotation.work.labels
        assert_array_equal(found, self.stores[path])


def _saved_for(image):
    for path in autosaves(image):
        with suppress(FileNotFoundError):  # Just dropped for a later one.
            yield load_work(path)
