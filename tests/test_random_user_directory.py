"""Two seeded random users, each with a window, who annotate label sets in one directory.

For a longer run, give steps and seeds: ADAPTELS_RANDOM_USER=2000,7,8
"""

import os
import random
from pathlib import Path

import numpy as np
import pytest
from test_label_sets_widget import NUCLEI_IMAGE, SPOTS_IMAGE, write_channels

from napari_adaptels._napari.annotate import AnnotateWidget
from napari_adaptels._napari.superpixels.widget import SuperpixelsWidget
from napari_adaptels._session.label_set_names import get_original_name
from napari_adaptels._session.repository import AnnotationRepository
from napari_adaptels.annotate import load_work

STEP_COUNT, *SEEDS = map(int, os.environ.get("ADAPTELS_RANDOM_USER", "40,0").split(","))
IMAGE_NAMES = ["a.ome.tif", "b.ome.tif", "c.ome.tif"]


class DirectoryUser:
    """Paints pixels with labels that are unique, and records the image and set of each."""

    def __init__(self, viewer, directory, generator, destinations, settle):
        self.viewer = viewer
        self.directory = directory
        self.random = generator
        self.destinations = destinations  # By label; shared by both users.
        self.settle = settle
        viewer.open(directory / IMAGE_NAMES[0], plugin="napari-adaptels")
        viewer.window.add_dock_widget(SuperpixelsWidget(viewer), name="Superpixels")
        self.widget = AnnotateWidget(viewer)
        viewer.window.add_dock_widget(self.widget, name="Annotate")
        self.weights = {
            self.paint_pixel: 6,
            self.change_image: 4,
            self.select_label_set: 3,
            self.select_channel: 1.5,
            self.create_label_set: 0.5,
            self.hide_layer: 0.5,
            self.export_table: 0.5,
        }

    def perform_action(self):
        self.settle(self.widget)
        (action,) = self.random.choices(list(self.weights), list(self.weights.values()))
        print(id(self) % 1000, action.__name__, self.identify(self.widget.document.layer))
        action()

    def identify(self, layer):
        session = self.widget.session
        path = session.owned.image_of(layer).source.path
        return Path(path).name, get_original_name(session.annotations[layer].work.label_set)

    def paint_pixel(self):
        layer = self.widget.document.layer
        label = len(self.destinations) + 1
        self.destinations[label] = self.identify(layer)
        layer.data_setitem(np.unravel_index([label], layer.data.shape), label)

    def change_image(self):
        browsing = self.widget.browsing
        label_set = self.identify(self.widget.document.layer)[1]
        self.random.choice([b for b in (browsing.previous, browsing.next) if b.isEnabled()]).click()
        self.settle(self.widget)
        assert self.identify(self.widget.document.layer)[1] == label_set

    def select_label_set(self):
        names = self.widget.label_sets.names
        names.value = name = self.random.choice(names.choices)
        self.settle(self.widget)
        assert self.widget.document.annotation.work.label_set == name

    def select_channel(self):
        self.widget.header.options.image.value = self.random.choice(self.widget.host.images)

    def create_label_set(self):
        self.widget.label_sets.new_button.click()

    def hide_layer(self):
        self.widget.document.layer.visible = False

    def export_table(self):
        self.widget.exports.export_folder(self.directory / "table.csv")

    def list_open_labels(self):
        for layer in self.widget.session.annotations:
            yield from ((label, self.identify(layer)) for label in np.unique(layer.data) if label)


def list_stored_labels(directory):
    for image_name, label_sets in AnnotationRepository(directory).scan().items():
        for name, file in label_sets.items():
            destination = image_name, get_original_name(name)
            labels = np.unique(load_work(file.path).labels)
            yield from ((label, destination) for label in labels if label)


@pytest.mark.parametrize("seed", SEEDS)
def test_two_random_users_lose_and_mix_nothing(
    viewer, plugin, make_napari_viewer, settle, tmp_path, seed
):
    for index, name in enumerate(IMAGE_NAMES):
        write_channels(tmp_path / name, DAPI=NUCLEI_IMAGE + index, FISH=SPOTS_IMAGE + index)
    generator = random.Random(seed)
    destinations = {}
    users = [
        DirectoryUser(each, tmp_path, generator, destinations, settle)
        for each in (viewer, make_napari_viewer(show=True))
    ]
    try:
        for _ in range(STEP_COUNT):
            generator.choice(users).perform_action()
            open_labels = {item for user in users for item in user.list_open_labels()}
            assert open_labels | set(list_stored_labels(tmp_path)) == destinations.items()
        for user in users:
            settle(user.widget)
            user.change_image()
        assert destinations and set(list_stored_labels(tmp_path)) == destinations.items()
    finally:
        for user in users:
            for widget in list(user.viewer.window.dock_widgets.values()):
                user.viewer.window.remove_dock_widget(widget)
