"""Finishing and checking objects in a real window."""

import dask.array as da
import numpy as np
import pandas as pd
import zarr
from gestures import look_at, on_glass, on_screen, press, shown_rows, stroke
from numpy.testing import assert_array_equal
from qtpy.QtCore import Qt
from scipy import ndimage
from shapes import balls, iou, photographed
from vispy.util import keys

from napari_adaptels._napari.annotate.pointer import DELETE, MERGE, OBJECT, SPLIT

CENTRES = (30, 25), (30, 50), (75, 30), (75, 80)
TRUTH = balls((100, 110), *[(*centre, 13.5) for centre in CENTRES])
IMAGE = photographed(TRUTH)


def test_objects_are_counted_opened_and_mended_each_in_one_undo_step(
    viewer, open_annotate, settle, qtbot
):
    widget = open_annotate(IMAGE)
    layer, states = widget.document.layer, []

    def do(tool, *points, **details):
        widget.choose_tool(tool)
        settle(widget)
        states.append(layer.data.copy())
        for point in points:
            stroke(widget, point, **details)
        settle(widget)
        return [int(layer.data[centre]) for centre in CENTRES]

    assert [do(OBJECT, centre) for centre in CENTRES[:3]][-1] == [1, 2, 3, 0]
    stroke(widget, CENTRES[0])
    assert layer.selected_label == 1
    x, y = np.array(on_screen(widget, CENTRES[0]), int)
    qtbot.waitUntil(lambda: on_glass(widget)[y, x].tolist() == [0, 255, 120, 255])
    assert do(OBJECT, CENTRES[3], modifiers=[keys.CONTROL]) == [1, 2, 3, 1]
    assert do(MERGE, CENTRES[1], CENTRES[0]) == [2, 2, 3, 2]
    assert do(DELETE, CENTRES[2]) == [2, 2, 0, 2]
    widget.tidying.clean(everything=True)
    states.append(layer.data.copy())
    settle(widget)
    assert ndimage.label(layer.data)[1] == 1
    assert do(SPLIT, CENTRES[0], CENTRES[1]) == [2, 3, 0, 0]
    assert iou(layer.data == 3, TRUTH == 2) > 0.85
    qtbot.waitUntil(lambda: not on_glass(widget).any())
    for state in reversed(states):
        layer.undo()
        assert_array_equal(layer.data, state)

    widget.tidying.clean(everything=True)
    layer.data_setitem((np.array([1]), np.array([1])), 5)
    settle(widget)
    assert "changed meanwhile" in widget.tidying.message.text()


def test_the_review_steps_marks_sorts_and_exports(viewer, open_annotate, settle, tmp_path):
    widget = open_annotate(IMAGE, scale=(0.5, 0.5), units="um")
    layer, review = widget.document.layer, widget.review
    layer.data_setitem(TRUTH.nonzero(), TRUTH[TRUTH > 0])
    layer.data_setitem((np.array([2]), np.array([100])), 3)
    press(widget, ".")
    settle(widget)
    first = shown_rows(widget)[0]
    assert (first["Label"], first["Pieces"], layer.selected_label) == ("3", "2", 3)
    assert first["Area µm²"] == f"{((TRUTH == 3).sum() + 1) / 4:.4g}"
    assert viewer.scene.camera.center[1:] == (37.5, 15)
    layer.data_setitem((np.array([2]), np.array([100])), 0)
    press(widget, "K")
    press(widget, "K")
    settle(widget)
    assert [row["✓"] for row in shown_rows(widget)] == ["✓", "✓", "", ""]
    assert shown_rows(widget)[0]["Label"] == "3" and review.count.text() == "4 objects, 2 checked"

    layer.data_setitem((np.array([75]), np.array([30])), 0)  # It is not what was checked any more.
    settle(widget)
    assert "1 checked" in review.count.text()
    layer.undo()
    review.table.sortByColumn(1, Qt.SortOrder.DescendingOrder)
    widget.saving.save(tmp_path / "work.tif")
    settle(widget)
    assert [row["Label"] for row in shown_rows(widget)] == ["4", "3", "2", "1"]
    widget.saving.open(tmp_path / "work.tif")
    settle(widget)
    widget.exports.export_table(tmp_path / "table.csv")
    settle(widget)
    table = pd.read_csv(tmp_path / "table.csv").set_index("label")
    assert table["checked"].sum() == 2 and table["checked"][3] and table["unit"][1] == "micrometer"
    assert np.allclose(table["perimeter"], np.pi * 13.5, rtol=0.06) and "intensity_mean" in table


def test_a_time_lapse_is_drawn_frame_by_frame_and_interpolated(viewer, open_annotate, settle):
    truth = np.stack([balls((60, 80), (30, 20 + 2 * t, 10)) for t in range(6)])
    widget = open_annotate(photographed(truth, (1, 2)), axis_labels=("t", "y", "x"))
    widget.choose_tool(OBJECT)
    settle(widget)
    labels = widget.document.labels
    stroke(widget, (0, 30, 20), (0, 30, 30))
    press(widget, "Shift+N")
    assert (
        labels.max(axis=(1, 2)).tolist() == [1, 1, 0, 0, 0, 0] and viewer.dims.current_step[0] == 1
    )
    stroke(widget, (5, 30, 30))
    widget.tidying.interpolate()
    settle(widget)
    assert iou(labels == 1, truth == 1) > 0.8


def test_lazy_labels_are_proofread_in_a_copy(viewer, open_annotate, settle, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_adaptels.annotate.volume.REGION_PIXELS", 2**13)
    own = zarr.create_array(tmp_path / "own.zarr", data=TRUTH, chunks=(40, 40))
    widget = open_annotate(IMAGE)
    viewer.add_labels(own)
    settle(widget)
    widget.copying.copy()
    settle(widget)
    assert_array_equal(widget.document.labels, TRUTH)

    viewer.layers.clear()
    monkeypatch.setattr("napari_adaptels._napari.annotate.desk.LARGEST_READ", 100)
    image = viewer.add_image(da.from_array(IMAGE, 50))
    viewer.add_labels(own)
    look_at(viewer, image, CENTRES[0], zoom=8)
    settle(widget)
    widget.copying.copy(tmp_path)
    settle(widget)
    widget.choose_tool(DELETE)
    stroke(widget, CENTRES[0])
    assert widget.session.flush_regions() and widget.document.annotator.next_object() == 5
    assert_array_equal(
        zarr.open(widget.session.region.writer.volume.path / "0"), TRUTH * (TRUTH != 1)
    )
    widget.document.layer.undo()
    assert widget.session.flush_regions()
    for array in own, zarr.open(widget.session.region.writer.volume.path / "0"):
        assert_array_equal(array, TRUTH)
