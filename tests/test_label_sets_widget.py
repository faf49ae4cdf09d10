"""Label sets in a real window: what is saved, carried to the next image, and restored."""

import errno

import numpy as np
import pandas as pd
import pytest
import tifffile
from numpy.testing import assert_array_equal
from qtpy.QtWidgets import QFileDialog
from shapes import crowd, five_of

from napari_adaptels import annotate
from napari_adaptels._util import atomic

NUCLEI_IMAGE, NUCLEI = crowd((70, 80), 9)
SPOTS_IMAGE, SPOTS = crowd((70, 80), 5, seed=1)


def write_channels(path, **channels):
    metadata = {"axes": "CYX", "Channel": {"Name": list(channels)}}
    pixels = np.stack(list(channels.values())).astype(np.float32)
    tifffile.imwrite(path, pixels, ome=True, photometric="minisblack", metadata=metadata)


class AnnotateDriver:
    """Performs a user's actions in the Annotate widget, and waits for each."""

    def __init__(self, viewer, open_annotate, settle, directory):
        self.viewer = viewer
        self.directory = directory
        self._open_annotate = open_annotate
        self._settle = settle
        self.widget = None

    @property
    def labels(self):
        return self.widget.document.labels

    @property
    def label_set(self):
        return self.widget.label_sets.names.value

    def start(self, file_name):
        """Open the image with no layers or widget left from before, as on another day."""
        if self.widget is not None:
            self.viewer.window.remove_dock_widget(self.widget)
            self.viewer.layers.clear()
        self.viewer.open(self.directory / file_name, plugin="napari-adaptels")
        self.widget = self._open_annotate(tool=None)

    def wait_until_idle(self):
        self._settle(self.widget)

    def paint(self, labels):
        self.widget.document.layer.data_setitem(np.nonzero(labels), labels[labels > 0])
        self.wait_until_idle()

    def click(self, button):
        button.click()
        self.wait_until_idle()

    def select_image(self, name):
        self.widget.header.options.image.value = self.viewer.layers[name]
        self.wait_until_idle()

    def select_label_set(self, name):
        self.widget.label_sets.names.value = name
        self.wait_until_idle()

    def export_directory_table(self):
        self.widget.exports.export_folder(self.directory / "table.csv")
        self.wait_until_idle()
        return pd.read_csv(self.directory / "table.csv")

    def list_annotation_files(self):
        return sorted(path.name for path in self.directory.glob("*.annotation*"))


@pytest.fixture
def driver(viewer, open_annotate, settle, tmp_path):
    (directory := tmp_path / "images").mkdir()
    return AnnotateDriver(viewer, open_annotate, settle, directory)


@pytest.fixture
def grey_driver(driver):
    tifffile.imwrite(driver.directory / "a.tif", NUCLEI_IMAGE)
    tifffile.imwrite(driver.directory / "b.tif", NUCLEI_IMAGE[::-1])
    driver.start("a.tif")
    return driver


def test_label_sets_follow_their_channels(driver):
    write_channels(driver.directory / "w1.ome.tif", DAPI=NUCLEI_IMAGE, FISH=SPOTS_IMAGE)
    write_channels(driver.directory / "w2.ome.tif", FISH=SPOTS_IMAGE + 1, DAPI=NUCLEI_IMAGE + 1)
    driver.start("w1.ome.tif")
    driver.select_image("w1 DAPI")
    driver.widget.header.options.more_channels.value = [driver.viewer.layers["w1 FISH"]]
    driver.paint(NUCLEI)
    driver.select_image("w1 FISH")
    driver.paint(SPOTS)
    driver.click(driver.widget.browsing.next)
    assert driver.list_annotation_files() == ["w1.FISH.annotation.tif", "w1.annotation.tif"]
    assert (driver.label_set, driver.widget.document.image.name) == ("FISH", "w2 FISH")
    assert not [layer for layer in driver.viewer.layers if layer.name.startswith("w1")]
    driver.paint(five_of(SPOTS))

    table = driver.export_directory_table()
    assert table["image"].value_counts().to_dict() == {"w1.ome.tif": SPOTS.max(), "w2.ome.tif": 5}
    assert set(table["label_set"]) == {"FISH"}
    spots = table[table["label"] == 1].set_index("image")
    expected = NUCLEI_IMAGE[SPOTS == 1].mean()
    assert spots.loc["w1.ome.tif", "intensity_mean-DAPI"] == pytest.approx(expected, rel=1e-4)
    assert "not included: default" in driver.widget.exports.message.text()
    driver.select_label_set("default")
    assert driver.widget.document.image.name == "w2 DAPI" and not driver.labels.any()

    driver.start("w1.ome.tif")
    assert_array_equal(driver.labels, SPOTS)
    driver.select_label_set("default")
    assert_array_equal(driver.labels, NUCLEI)
    assert [each.name for each in driver.widget.session.choice.layers] == ["w1 DAPI", "w1 FISH"]


def test_table_has_every_channel_but_scores_only_the_annotated_one(driver):
    write_channels(driver.directory / "w1.ome.tif", DAPI=NUCLEI_IMAGE, FISH=SPOTS_IMAGE)
    driver.start("w1.ome.tif")
    driver.select_image("w1 DAPI")
    driver.paint(NUCLEI)
    driver.widget.exports.export_table(driver.directory / "table.csv")
    driver.wait_until_idle()
    table = pd.read_csv(driver.directory / "table.csv")
    for name, image in (("DAPI", NUCLEI_IMAGE), ("FISH", SPOTS_IMAGE)):
        expected = annotate.review_table(NUCLEI, image.astype(np.float32)).sort_values("label")
        assert np.allclose(table[f"intensity_mean-{name}"], expected["intensity_mean"])
        assert np.allclose(table["suspicion"], expected["suspicion"]) == (name == "DAPI")


def test_hidden_layer_does_not_outrank_the_active_one(grey_driver):
    driver = grey_driver
    driver.paint(SPOTS)
    driver.widget.document.layer.visible = False
    driver.click(driver.widget.label_sets.new_button)
    for name, expected in (("DEFAULT", "already has"), ("conflict-1", "reserved")):
        driver.widget.label_sets.rename(name)
        assert expected in driver.widget.label_sets.message.text()
    driver.widget.label_sets.rename("nuclei")
    assert driver.widget.document.layer.name == "a nuclei annotation"
    driver.paint(NUCLEI)
    driver.click(driver.widget.browsing.next)
    assert len(driver.export_directory_table()) == NUCLEI.max()
    driver.start("a.tif")
    assert_array_equal(driver.labels, NUCLEI)
    driver.select_label_set("default")
    assert_array_equal(driver.labels, SPOTS)


def test_each_label_set_has_its_own_model(grey_driver):
    driver = grey_driver
    finding = driver.widget.finding
    driver.paint(five_of(NUCLEI))
    driver.click(finding.switch)
    expected = finding.model.digest
    driver.widget.label_sets.rename("nuclei")
    driver.click(driver.widget.label_sets.new_button)
    driver.paint(five_of(SPOTS))
    assert finding.model.digest != expected
    driver.click(driver.widget.browsing.next)
    driver.select_label_set("nuclei")
    assert finding.model.digest == expected


def test_unsaved_set_of_another_channel_is_restored(driver):
    write_channels(driver.directory / "w1.ome.tif", DAPI=NUCLEI_IMAGE, FISH=SPOTS_IMAGE)
    driver.start("w1.ome.tif")
    for name, labels in (("w1 DAPI", NUCLEI), ("w1 FISH", SPOTS)):
        driver.select_image(name)
        driver.paint(labels)
    assert sum("annotation" in layer.name for layer in driver.viewer.layers) == 2
    driver.widget.saving.save(driver.directory / "w1.FISH.annotation.tif")
    assert "unsaved changes: default" in driver.widget.saving.message.text()
    driver.start("w1.ome.tif")
    driver.widget.saving.restore()
    driver.wait_until_idle()
    assert (driver.label_set, driver.widget.document.image.name) == ("default", "w1 DAPI")
    assert_array_equal(driver.labels, NUCLEI)

    driver.widget.saving.save(driver.directory / "w1.annotation.tif")
    write_channels(driver.directory / "w1.ome.tif", DAPI=SPOTS_IMAGE + 1, FISH=NUCLEI_IMAGE + 1)
    driver.start("w1.ome.tif")
    assert (driver.label_set, driver.widget.document.image.name) == ("default", "w1 DAPI")
    assert "replaced" in driver.widget.label_sets.message.text() and not driver.labels.any()


def test_restored_autosave_continues_its_label_set(grey_driver):
    driver = grey_driver
    driver.paint(NUCLEI)
    driver.widget.saving.save(driver.directory / "a.annotation.tif")
    edited = NUCLEI * (NUCLEI != 1)
    driver.widget.document.layer.data_setitem(np.nonzero(NUCLEI == 1), 0)
    driver.start("a.tif")
    assert_array_equal(driver.labels, NUCLEI)
    driver.widget.saving.restore()
    driver.wait_until_idle()
    driver.click(driver.widget.browsing.next)
    driver.click(driver.widget.browsing.previous)
    assert_array_equal(driver.labels, edited)
    driver.select_label_set("version-1")
    assert_array_equal(driver.labels, NUCLEI)


def test_annotation_of_replaced_image_is_neither_opened_nor_measured(grey_driver):
    driver = grey_driver
    for _ in range(2):
        driver.paint(NUCLEI)
        driver.click(driver.widget.browsing.next)
    tifffile.imwrite(driver.directory / "a.tif", SPOTS_IMAGE)
    assert set(driver.export_directory_table()["image"]) == {"b.tif"}
    assert "replaced: a.annotation.tif" in driver.widget.exports.message.text()
    driver.click(driver.widget.browsing.previous)
    assert "other pixels" in driver.widget.label_sets.message.text() and not driver.labels.any()
    driver.paint(SPOTS)
    driver.click(driver.widget.browsing.next)
    assert_array_equal(annotate.load_work(driver.directory / "a.annotation.tif").labels, SPOTS)
    assert "a.outdated-1.annotation.tif" in driver.list_annotation_files()


def test_read_only_directory_asks_once_where_to_save(grey_driver, tmp_path, monkeypatch):
    driver = grey_driver
    put_in_place = atomic.put_in_place

    def reject_image_directory(new, path):
        if path.parent == driver.directory:
            raise OSError(errno.EROFS, "Read-only file system")
        put_in_place(new, path)

    answers = ["", str(output := tmp_path / "output")]
    output.mkdir()
    monkeypatch.setattr(atomic, "put_in_place", reject_image_directory)
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: answers.pop(0))
    driver.paint(NUCLEI)
    driver.click(driver.widget.browsing.next)
    assert "Read-only" in driver.widget.browsing.message.text()
    assert_array_equal(driver.labels, NUCLEI)
    driver.click(driver.widget.browsing.next)
    driver.paint(SPOTS)
    driver.click(driver.widget.browsing.previous)
    assert sorted(path.name for path in output.iterdir()) == [
        "a.annotation.tif",
        "b.annotation.tif",
    ]
    driver.start("b.tif")
    assert_array_equal(driver.labels, SPOTS)


def test_export_dialog_starts_in_the_directory_of_the_image(grey_driver, tmp_path, monkeypatch):
    driver = grey_driver
    start_paths = []

    def accept_dialog(parent, title, start_path, filters):
        start_paths.append(start_path)
        return start_path, filters

    monkeypatch.setattr(QFileDialog, "getSaveFileName", accept_dialog)
    tifffile.imwrite(tmp_path / "c.tif", SPOTS_IMAGE)
    driver.viewer.open(tmp_path / "c.tif", plugin="napari-adaptels")
    for name in ("a", "c"):
        driver.select_image(name)
        driver.paint(SPOTS)
        driver.widget.exports.exports["Labels…"].trigger()
        driver.wait_until_idle()
    assert start_paths[1] == str(tmp_path / "c.annotation.labels.tif")
