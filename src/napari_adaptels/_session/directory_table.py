"""The table of one label set over all images of a directory."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .. import io
from .._util.workers import Workers
from ..annotate.identity import matches_image
from ..annotate.work import load_any_labels
from ..io.table import as_text
from .label_set_names import is_backup_name
from .object_measurements import exported_rows, measure_objects
from .repository import AnnotationRepository

if TYPE_CHECKING:
    from pandas import DataFrame


def measure_directory(
    image_paths: Sequence[Path], label_set: str, workers: Workers
) -> tuple[DataFrame, str]:
    """Return a row per stored object of `label_set`, and a report that names what was left out.

    The images lie in one directory. An annotation that was made on other pixels is skipped.
    """
    import pandas as pd

    index = AnnotationRepository(image_paths[0].parent).scan()
    pairs = [
        (path, index[path.name][label_set].path)
        for path in image_paths
        if label_set in index[path.name]
    ]
    results = workers.map(lambda pair: _measure_image(*pair), pairs)
    tables = [table for table in results if table is not None]
    notes = []
    if skipped := [path.name for (_, path), t in zip(pairs, results, strict=True) if t is None]:
        notes.append(f"Skipped, because the image has been replaced: {', '.join(skipped)}.")
    names = {name for path in image_paths for name in index[path.name]} - {label_set}
    if other_names := sorted(name for name in names if not is_backup_name(name)):
        notes.append(f"Other label sets are not included: {', '.join(other_names)}.")
    if not tables:
        problem = f"Nothing is painted in the label set {label_set}. Press Accept all first."
        raise ValueError(" ".join([problem, *notes]))
    if len(pairs) < len(image_paths):
        notes.insert(0, "The others have nothing painted or accepted in it.")
    table = pd.concat(tables)
    table.insert(1, "label_set", as_text(label_set))
    counts = f"{len(table):,} rows of the label set {label_set}, "
    counts += f"of {len(tables)} of {len(image_paths)} images."
    return table, " ".join([counts, *notes])


def _measure_image(image_path: Path, annotation_path: Path) -> DataFrame | None:
    """Return the rows of one image, or None if the annotation was made on other pixels."""
    image = io.read_image(image_path)
    work = load_any_labels(annotation_path)
    if not matches_image(work.image, image):
        return None
    if image.label_shape != work.labels.shape:
        raise ValueError(
            f"{annotation_path.name} has shape {work.labels.shape}; expected that of "
            f"{image_path.name}, {image.label_shape}."
        )
    placement = work.placement or image.placement
    table = measure_objects(work.labels, placement, image, work.channels)
    table = exported_rows(table, placement, work.checked, work.classes)
    table.insert(0, "image", as_text(image_path.name))
    return table
