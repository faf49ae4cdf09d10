"""Loading, saving and renaming the label sets that are open on one image file."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .._settings import Settings
from ..annotate.earlier import contains
from ..annotate.identity import likeness
from ..annotate.revisions import WriteConflictError, compute_revision
from ..annotate.work import Work, load_any_labels, load_work
from ..io.settings import settings_from_dict
from .annotation import Annotation
from .label_set_names import make_backup_name, make_unique_name
from .repository import AnnotationFile, AnnotationRepository


class LoadedAnnotation(NamedTuple):
    """The content of an annotation file or label image, and the revision that was read."""

    work: Work
    settings: Settings | None
    path: Path
    revision: str | None  # None for a directory, such as a zarr store.


def load_annotation(path: Path) -> LoadedAnnotation:
    """Read `path`. The revision is taken first, so a concurrent write is a conflict later on."""
    revision = compute_revision(path) if path.is_file() else None
    work = load_any_labels(path)
    settings = settings_from_dict(work.settings) if work.settings else None
    return LoadedAnnotation(work, settings, path.absolute(), revision)


def save_label_sets(image_path: Path, annotations: Iterable[Annotation]) -> list[str]:
    """Write each modified annotation of the image as its label set, and return status messages.

    If several annotations have one name, the most recently activated one keeps it. The others,
    and any whose file another window has changed, are written as backups.
    """
    repository = AnnotationRepository(image_path.parent)
    annotations = sorted(annotations, key=lambda each: each.activation_index)
    owners = {each.work.label_set: each for each in annotations}
    messages = []
    for annotation in annotations:
        work = annotation.work
        owner = owners[work.label_set]
        used_names = [*owners, *repository.list_label_sets(image_path.name)]
        if work.is_empty and (annotation is not owner or not work.label_set):
            continue
        if not work.label_set:
            annotation.update(label_set=make_unique_name(work.name, used_names))
        elif annotation is not owner:
            if _contains_work(owner.work, work):
                continue
            annotation.update(label_set=make_backup_name(work.label_set, "version", used_names))
        try:
            messages += _write_if_modified(repository, image_path.name, annotation)
        except WriteConflictError as error:
            name = make_backup_name(annotation.work.label_set, "conflict", used_names)
            annotation.update(label_set=name)
            messages += [f"{error} It was not replaced."]
            messages += _write_if_modified(repository, image_path.name, annotation)
    return messages


def save_annotation_as(annotation: Annotation, path: Path, image_path: Path | None) -> None:
    """Write `annotation` to a `path` that the user chose, which may name a label set of the image.

    A label set file that the annotation did not come from is kept as a backup.
    """
    if image_path is None:
        annotation.save_as(path)
        return
    repository = AnnotationRepository(image_path.parent)
    label_sets = repository.list_label_sets(image_path.name)
    name = find_label_set(label_sets, path)
    if name is not None and not _may_replace(annotation, label_sets[name]):
        repository.rename(image_path.name, name, make_backup_name(name, "version", label_sets))
    annotation.save_as(path)
    if name := find_label_set(repository.list_label_sets(image_path.name), path):
        annotation.update(label_set=name)


def rename_label_set(annotation: Annotation, new_name: str, image_path: Path | None) -> None:
    """Rename the annotation's label set, and the file that it was read from or written to."""
    if image_path is not None:
        repository = AnnotationRepository(image_path.parent)
        name = annotation.work.label_set
        file = repository.list_label_sets(image_path.name).get(name)
        if file is not None and file.path in annotation.files:
            new_path = repository.rename(image_path.name, name, new_name)
            annotation.files[new_path] = annotation.files.pop(file.path)
            annotation.saved_as = new_path
    annotation.update(label_set=new_name)


def find_label_set(label_sets: dict[str, AnnotationFile], path: Path) -> str | None:
    """Return the name under which `path` is listed in `label_sets`, if any."""
    resolved = path.resolve()
    return next(
        (name for name, file in label_sets.items() if file.path.resolve() == resolved), None
    )


def _write_if_modified(
    repository: AnnotationRepository, image_name: str, annotation: Annotation
) -> list[str]:
    before = repository.list_label_sets(image_name)
    file = before.get(annotation.work.label_set)
    state = None if file is None else annotation.files.get(file.path)
    if state is None and annotation.work.is_empty:
        return []
    if state is not None and state.checksum == annotation.compute_content_checksum():
        return []
    revision = None if state is None else state.revision
    if state is None and file is not None:
        revision = _get_revision_if_contained(file.path, annotation.work)
    annotation.flush()  # The automatic save is deleted only for a file that is newer.
    path, revision = repository.write(image_name, annotation.work, revision)
    annotation.record_file(path, revision)
    backups = [
        f"The previous file does not belong to these pixels, and is now {each.path.name}."
        for name, each in repository.list_label_sets(image_name).items()
        if name not in before and each.path != path
    ]
    return [f"Saved {path.name}.", *backups]


def _may_replace(annotation: Annotation, file: AnnotationFile) -> bool:
    """Return whether the annotation continues `file`, or contains all of it."""
    if file.path in annotation.files:
        return not file.image or bool(likeness(file.image, annotation.work.image))
    return _get_revision_if_contained(file.path, annotation.work) is not None


def _get_revision_if_contained(path: Path, work: Work) -> str | None:
    """Return the revision of `path` if replacing it by `work` loses nothing, else None."""
    with suppress(ValueError):  # A damaged file is never replaced.
        revision = compute_revision(path)
        if _contains_work(work, load_work(path)):
            return revision
    return None


def _contains_work(outer: Work, inner: Work) -> bool:
    return outer.labels.shape == inner.labels.shape and contains(outer, inner)
