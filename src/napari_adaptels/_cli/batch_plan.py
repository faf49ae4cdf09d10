"""Which output each input gets, and which outputs are done already."""

import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..io import overlay, polygons, table
from ..io.formats import LABELS, NIFTI
from ..io.opening import Scene, scene_titles
from ..io.paths import check_ending, ending, is_annotation, scene_stem, stem
from ..io.sources import is_folder_of_images, list_scenes, one_per_image, sources_in
from .arguments import ALL_SCENES
from .journal import Journal

# What can be written: the endings allowed, and the usual one.
_KINDS = {
    "labels": (LABELS, ".tif"),
    "polygons": (polygons.ENDINGS, ".geojson"),
    "table": (table.ENDINGS, ".csv"),
    "overlay": (overlay.ENDINGS, ".png"),
}


@dataclass(frozen=True, eq=False)
class Task:
    source: Path
    outputs: dict[str, Path]  # By kind.
    refusal: str = ""
    scene: Scene | None = None
    title: str = ""  # Of the scene, where a batch takes all.


def _get_default_path(labels: Path, kind: str) -> Path:
    return labels.with_name(f"{stem(labels).removesuffix('.labels')}.{kind}{_KINDS[kind][1]}")


def get_default_paths(labels: Path) -> list[Path]:
    """Return the paths that the table, polygons and overlay of `labels` have by default."""
    return [_get_default_path(labels, kind) for kind in _KINDS if kind != "labels"]


def plan_one(
    source: Path, scene: str | None, outputs: dict[str, Any], protected: Sequence[Path]
) -> list[Task]:
    """An output that is just True lies beside the labels."""
    for kind, path in outputs.items():
        if not isinstance(path, Path):
            outputs[kind] = _get_default_path(outputs["labels"], kind)
        check_ending(outputs[kind], _KINDS[kind][0], f"the {kind} file")
    return _guarded([Task(source, outputs, scene=scene)], protected)


def plan_many(
    inputs: Sequence[Path],
    folder: Path,
    patterns: dict[str, Path],
    label_format: str | None,
    stack: bool,
    scene: str | None,
    protected: Sequence[Path],
) -> list[Task]:
    """A task for each image, and for each image in a folder unless the folders are stacks."""
    if folder.is_file() or ending(folder, LABELS):
        raise ValueError(
            f"With several inputs, a folder of them or all scenes, -o names a folder, not "
            f"{folder}. To read a folder of slices as one volume, add --stack."
        )
    journal, refused = Journal(folder), []
    sources: dict[Path, Path] = {}
    for path in inputs:
        found = [path]
        if is_folder_of_images(path) and not stack:
            try:
                found = [
                    p
                    for p in sources_in(path)
                    if journal.origin_of(p) is None and not is_annotation(p)
                ]
            except (OSError, ValueError) as error:
                found = []
                refused.append(Task(path, {}, str(error)))
        sources |= {source.parent.resolve() / source.name: source for source in found}
    tasks = []
    for source in one_per_image(list(sources.values())):
        suffix = label_format or ("nii.gz" if ending(source, NIFTI) else "tif")
        named = {"labels": Path(f"labels.{suffix}"), **patterns}
        for chosen, title in _scenes(source, scene):
            name = scene_stem(source, title)
            outputs = {kind: _output(name, kind, each, folder) for kind, each in named.items()}
            tasks.append(Task(source, outputs, scene=chosen, title=title))
    return refused + _guarded(tasks, protected)


def _scenes(source: Path, scene: str | None) -> Sequence[tuple[Scene | None, str]]:
    """Each with its title. What is wrong with a file, its task says."""
    if scene != ALL_SCENES:
        return [(scene, "")]
    with suppress(OSError, ValueError, ImportError), warnings.catch_warnings(action="ignore"):
        if names := list_scenes(source):
            return list(enumerate(scene_titles(names)))
    return [(None, "")]


def _output(name: str, kind: str, pattern: Path | bool, folder: Path) -> Path:
    """For cell.tif, "rois.zip" gives cell.rois.zip; a name without an ending is a folder."""
    endings, usual = _KINDS[kind]
    pattern = pattern if isinstance(pattern, Path) else folder / f"{kind}{usual}"
    if "." not in pattern.name or pattern.is_dir():
        return pattern / f"{name}.{kind}{usual}"
    check_ending(pattern, endings, f"the {kind} files")
    home = folder if pattern.parent == Path() else pattern.parent
    return home / f"{name}.{pattern.name.lstrip('.')}"


def _place(path: Path) -> Path:
    """The same for all names of one file, also where the file system ignores case."""
    return Path(str(path.resolve()).casefold())


def check_spares(path: Path, tasks: Sequence[Task], protected: Sequence[Path]) -> None:
    """That one more output would replace no input and no other output."""
    others = [each for task in tasks for each in (task.source, *task.outputs.values())]
    if _place(path) in map(_place, (*others, *protected)):
        raise ValueError(f"{path} is an input, or another result. Choose another name.")


def _guarded(tasks: list[Task], protected: Sequence[Path]) -> list[Task]:
    """Refuse the tasks that would write over an input, or over each other."""
    inputs = {_place(path) for path in (*protected, *(task.source for task in tasks))}
    holders = {parent for path in inputs for parent in path.parents}
    places = {path: _place(path) for task in tasks for path in task.outputs.values()}
    claims = Counter(places[path] for task in tasks for path in task.outputs.values())

    def refusal(task: Task) -> str:
        for path in task.outputs.values():
            place = places[path]
            if place in inputs or place in holders or not inputs.isdisjoint(place.parents):
                return f"Writing {path} would change an input. Choose another output."
            if claims[place] > 1:
                return f"Two results would both be {path}. Rename an input, or run them apart."
        return ""

    return [replace(task, refusal=refusal(task)) for task in tasks]
