"""The identity of stored annotations, and what may overwrite them. No window is needed."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal
from shapes import crowd, f1, five_of
from test_released import CLASSES, LABELS, STACK

from napari_adaptels import annotate, io
from napari_adaptels._session.annotation import Annotation
from napari_adaptels._session.label_set_names import check_label_set_name
from napari_adaptels._session.label_sets import (
    load_annotation,
    rename_label_set,
    save_annotation_as,
    save_label_sets,
)
from napari_adaptels._session.output_directories import set_output_directory
from napari_adaptels._session.repository import AnnotationRepository
from napari_adaptels.annotate.earlier import tidy_autosaves
from napari_adaptels.annotate.revisions import WriteConflictError
from napari_adaptels.io.ngff import write_label_metadata

RELEASED = Path(__file__).parent / "released" / "v2"
IMAGE, TRUTH = crowd((110, 130), 9)
FIVE = five_of(TRUTH)


@pytest.fixture
def image_path(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", IMAGE)
    return tmp_path / "a.tif"


@pytest.fixture
def create_annotation():
    """Return a function that opens an annotation of an image file, as a window does."""
    annotations = []

    def create(image_path, labels, label_set="default"):
        description = annotate.describe_image(tifffile.imread(image_path), "a", image_path)
        annotation = Annotation(
            annotate.Work(labels.copy(), image=description, label_set=label_set)
        )
        annotation.activate()
        annotations.append(annotation)
        return annotation

    yield create
    for annotation in annotations:
        annotation.close()


@pytest.fixture
def reopen_annotation(create_annotation):
    def reopen(image_path, label_set="default"):
        repository = AnnotationRepository(image_path.parent)
        loaded = load_annotation(repository.list_label_sets(image_path.name)[label_set].path)
        annotation = create_annotation(image_path, loaded.work.labels, label_set)
        annotation.record_file(loaded.path, loaded.revision)
        return annotation

    return reopen


def list_file_names(image_path):
    label_sets = AnnotationRepository(image_path.parent).list_label_sets(image_path.name)
    return {name: file.path.name for name, file in label_sets.items()}


def read_labels(path):
    return annotate.load_work(path).labels


def test_each_label_set_has_its_own_file(image_path, create_annotation):
    annotations = [
        create_annotation(image_path, FIVE),
        create_annotation(image_path, TRUTH, "spots"),
        create_annotation(image_path, 0 * TRUTH, "empty"),
    ]
    save_label_sets(image_path, annotations)
    expected = {"default": "a.annotation.tif", "spots": "a.spots.annotation.tif"}
    assert list_file_names(image_path) == expected
    assert_array_equal(read_labels(image_path.with_name("a.spots.annotation.tif")), TRUTH)
    assert save_label_sets(image_path, annotations) == []


def test_stale_annotation_does_not_overwrite_newer_file(
    image_path, create_annotation, reopen_annotation
):
    save_label_sets(image_path, [create_annotation(image_path, FIVE)])
    first, idle, edited = (reopen_annotation(image_path) for _ in range(3))
    first.work.labels[FIVE.max() == FIVE] = 0
    save_label_sets(image_path, [first])
    assert save_label_sets(image_path, [idle]) == []
    edited.work.labels[...] = TRUTH  # It contains the file, but would undo the deletion.
    with pytest.raises(WriteConflictError):
        save_annotation_as(edited, image_path.with_name("a.annotation.tif"), image_path)
    assert "was not replaced" in save_label_sets(image_path, [edited])[0]
    assert_array_equal(read_labels(image_path.with_name("a.annotation.tif")), first.work.labels)
    assert_array_equal(read_labels(image_path.with_name("a.conflict-1.annotation.tif")), TRUTH)


@pytest.mark.parametrize("content", [b"damaged", None])
def test_unread_file_is_not_overwritten(image_path, create_annotation, content):
    path = image_path.with_name("a.annotation.tif")
    save_label_sets(image_path, [create_annotation(image_path, TRUTH)])
    path.write_bytes(before := content or path.read_bytes())
    save_label_sets(image_path, [create_annotation(image_path, FIVE)])
    assert path.read_bytes() == before
    assert_array_equal(read_labels(image_path.with_name("a.conflict-1.annotation.tif")), FIVE)


def test_save_as_keeps_an_unread_label_set_as_backup(image_path, create_annotation):
    save_label_sets(image_path, [create_annotation(image_path, TRUTH, "cells")])
    annotation = create_annotation(image_path, FIVE)
    save_annotation_as(annotation, image_path.with_name("a.cells.annotation.tif"), image_path)
    assert annotation.work.label_set == "cells"
    assert_array_equal(read_labels(image_path.with_name("a.cells.annotation.tif")), FIVE)
    assert_array_equal(read_labels(image_path.with_name("a.cells.version-1.annotation.tif")), TRUTH)


def test_last_activated_layer_keeps_a_shared_name(image_path, create_annotation):
    active, hidden = create_annotation(image_path, FIVE), create_annotation(image_path, TRUTH)
    active.activate()
    save_label_sets(image_path, [active, hidden])
    assert_array_equal(read_labels(image_path.with_name("a.annotation.tif")), FIVE)
    assert_array_equal(read_labels(image_path.with_name("a.version-1.annotation.tif")), TRUTH)


def test_annotation_of_replaced_image_becomes_backup(
    image_path, create_annotation, reopen_annotation
):
    save_label_sets(image_path, [create_annotation(image_path, TRUTH)])
    tifffile.imwrite(image_path, IMAGE[::-1])
    annotation = reopen_annotation(image_path)
    annotation.work.labels[...] = FIVE
    assert "a.outdated-1.annotation.tif" in save_label_sets(image_path, [annotation])[1]
    assert_array_equal(read_labels(image_path.with_name("a.annotation.tif")), FIVE)
    assert_array_equal(read_labels(image_path.with_name("a.outdated-1.annotation.tif")), TRUTH)


def test_similar_image_names_keep_their_own_label_sets(tmp_path, create_annotation):
    sets = {"a.tif": ["default", "b", "tif"], "a.tiff": ["default"], "a.b.tif": ["default", "c.d"]}
    for name in sets:
        tifffile.imwrite(tmp_path / name, IMAGE)
    expected = {}
    for name, label_sets in sets.items():
        for label_set in label_sets:
            expected[name, label_set] = labels = (FIVE > 0) * (len(expected) + 1)
            save_label_sets(
                tmp_path / name, [create_annotation(tmp_path / name, labels, label_set)]
            )
    index = AnnotationRepository(tmp_path).scan()
    assert {(name, each) for name in index for each in index[name]} == expected.keys()
    for (name, label_set), labels in expected.items():
        assert_array_equal(read_labels(index[name][label_set].path), labels)


def test_rename_moves_the_file(image_path, create_annotation):
    annotation = create_annotation(image_path, FIVE)
    save_label_sets(image_path, [annotation])
    rename_label_set(annotation, "nuclei µ", image_path)
    annotation.work.labels[...] = TRUTH
    save_label_sets(image_path, [annotation])
    assert list_file_names(image_path) == {"nuclei µ": "a.nuclei µ.annotation.tif"}


@pytest.mark.parametrize("name", ["", "../x", "a/b", "=SUM(A1)", "x.", " x", "x" * 61])
def test_invalid_label_set_name_is_rejected(name):
    with pytest.raises(ValueError, match="label set name"):
        check_label_set_name(name)


def test_output_directory_takes_precedence_and_separates_plates(tmp_path, create_annotation):
    (output := tmp_path / "output").mkdir()
    paths = [tmp_path / plate / "a.tif" for plate in ("plate1", "plate2")]
    for label, path in enumerate(paths, 1):
        path.parent.mkdir()
        tifffile.imwrite(path, IMAGE)
        annotation = create_annotation(path, FIVE)
        save_label_sets(path, [annotation])
        set_output_directory(path.parent, output)
        annotation.work.labels[...] = label
        save_label_sets(path, [annotation])
    for label, path in enumerate(paths, 1):
        (file,) = AnnotationRepository(path.parent).list_label_sets("a.tif").values()
        assert file.path.is_relative_to(output) and (read_labels(file.path) == label).all()
        assert_array_equal(read_labels(path.with_name("a.annotation.tif")), FIVE)


def test_autosave_is_not_deleted_for_another_label_set(image_path, create_annotation):
    nuclei = create_annotation(image_path, FIVE, "nuclei")
    nuclei.flush()
    nuclei.close()
    cells = create_annotation(image_path, TRUTH, "cells")
    cells.flush()
    assert [each.label_set for each in tidy_autosaves(cells.work.image)] == ["nuclei"]


def test_released_numbered_files_all_open(tmp_path):
    directory = shutil.copytree(RELEASED, tmp_path / "v2")
    tifffile.imwrite(directory / "stack.tif", STACK)
    assert list_file_names(directory / "stack.tif") == {
        "version-1": "stack.annotation.tif",
        "default": "stack.annotation-3.tif",  # The classes in the next file do not outrank it.
        "version-4": "stack.annotation-4.tif",
    }
    work = annotate.load_work(directory / "stack.annotation-3.tif")
    assert_array_equal(work.labels, LABELS, strict=True)
    assert (work.checked, work.background) == ({(1, 0, 189)}, {(0, 0, 0, 5)})
    assert annotate.load_work(directory / "stack.annotation-4.tif").classes == CLASSES
    (directory / "stack.annotation.tif").unlink()
    assert list_file_names(directory / "stack.tif")["default"] == "stack.annotation-3.tif"


def test_volume_write_changes_only_the_metadata_that_its_work_changed(tmp_path):
    path = shutil.copytree(RELEASED / "volume.zarr", tmp_path / "volume.zarr")
    first_box, second_box = np.s_[:4, :, :], np.s_[4:, :, :]
    with annotate.VolumeAnnotation(
        path, STACK.shape, annotate.describe_image(STACK), None
    ) as volume:
        first, second = volume.read(first_box), volume.read(second_box)
        volume.write(second_box, annotate.Work(second.labels))
        stored = volume.read(first_box)
        assert (stored.kind, stored.classes) == ("classes", CLASSES)
        assert (stored.checked, stored.background) == ({(1, 0, 189)}, {(0, 0, 0, 5)})

        volume.write(first_box, replace(first, checked=frozenset({(2, 0, 1)})))
        del second.classes[300]
        volume.write(second_box, second)
        stored = volume.read(first_box)
        assert (stored.checked, set(stored.classes)) == ({(2, 0, 1)}, {1})
        volume.write(first_box, first)
        assert volume.read(first_box).checked == {(1, 0, 189)}


def test_learn_selects_a_label_set(run, image_path, create_annotation):
    save_label_sets(image_path, [create_annotation(image_path, FIVE, "nuclei")])
    assert run("learn a.tif -o only.model")[0] == 0
    save_label_sets(image_path, [create_annotation(image_path, TRUTH, "spots")])
    status, output = run("learn a.tif -o m.model")
    assert status == 1 and "'nuclei', 'spots'" in output
    assert "No image has the label set 'cells'" in run("learn . -o m.model --label-set cells")[1]
    assert run("learn . -o m.model --label-set Nuclei")[0] == 0
    assert annotate.load_model("m.model").digest == annotate.load_model("only.model").digest


def test_learn_skips_annotation_of_replaced_image(run, tmp_path, create_annotation):
    for name in ("a.tif", "b.tif"):
        tifffile.imwrite(tmp_path / name, IMAGE)
        save_label_sets(tmp_path / name, [create_annotation(tmp_path / name, FIVE)])
    tifffile.imwrite("a.tif", IMAGE[::-1])
    output = run("learn . -o m.model")[1]
    assert "a.annotation.tif was made on other pixels" in output and "from 1 image" in output
    assert "No annotation matches" in run("learn a.tif -o n.model")[1]
    assert run("learn a.tif --annotations a.annotation.tif -o n.model")[0] == 0


def test_memory_error_is_not_reported_as_damage(image_path, monkeypatch):
    def exhaust_memory(*_, **__):
        raise MemoryError

    monkeypatch.setattr(tifffile.TiffFile, "__init__", exhaust_memory)
    with pytest.raises(MemoryError, match=r"a\.tif: It does not fit in memory"):
        io.read_labels(image_path)


def test_learn_reads_only_annotated_parts_of_a_huge_store(run):
    shape = 200_000, 200_000  # 160 GB of labels.
    box = np.s_[100_300:100_410, 102_350:102_480]  # Across a chunk border.
    image = zarr.create_array(
        "slide.zarr", shape=shape, chunks=(1024, 1024), dtype="f4", fill_value=np.median(IMAGE)
    )
    image[box] = IMAGE
    description = annotate.describe_image(image)
    with annotate.VolumeAnnotation(
        "labels.zarr", shape, description, write_label_metadata
    ) as volume:
        volume.write(box, annotate.Work(FIVE))
    status, output = run("learn slide.zarr --annotations labels.zarr -o m.model")
    assert (status, output.strip()) == (0, "m.model: learned from 1 image.")
    assert f1(annotate.load_model("m.model").predict(IMAGE), TRUTH) > 0.9
