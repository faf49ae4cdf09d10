"""`adaptels learn`: which annotation belongs to which image."""

import math
import warnings
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from .._session.label_set_names import is_backup_name
from .._session.repository import AnnotationRepository, select_label_set
from .._util.lazy import Array, is_lazy, stand_in
from .._util.workers import Workers
from ..annotate.identity import Description, box_of, matches_image
from ..annotate.learning.making import Annotated, fitting, learn_from, with_least_score
from ..annotate.volume import attach_store_metadata
from ..annotate.work import Work, load_any_labels
from ..io.formats import TIFF
from ..io.image import Image
from ..io.levels import mask_at
from ..io.notes import notes_of_saved_work
from ..io.opening import Opening, Scene
from ..io.paths import ending, is_annotation, is_named_after, stem
from ..io.polygons import OUTLINES
from ..io.reading import in_order
from ..io.sources import is_folder_of_images, open_image, sources_in
from .annotation_crops import crop_annotated_parts
from .messages import say
from .requests import Request

_MAX_LOADED_PIXELS = 2**27  # Of a larger label image, only the annotated parts are read.


def learn_files(arguments: Namespace, request: Request) -> int:
    output: Path = arguments.output
    if output.exists() and not arguments.overwrite:
        raise FileExistsError(f"{output} exists. To replace it, add --overwrite.")
    if arguments.annotations and arguments.label_set is not None:
        raise ValueError("--label-set has no effect with --annotations. Give only one of them.")
    files = _listed(arguments.annotations or [], arguments.stack)
    listed = [
        path for path in _listed(arguments.inputs, arguments.stack) if not is_annotation(path)
    ]
    # In a folder that holds both, an annotation is named after its image.
    known = {file.resolve() for file in files}
    both = [path for path in listed if path.resolve() in known]
    spared = {
        path.resolve()
        for path in both
        if len(both) == len(listed) and not _namesake(path, [p for p in both if p != path])
    }
    images = [path for path in listed if path.resolve() not in known - spared]
    files = [file for file in files if file.resolve() not in spared]
    paths = (
        _paired(images, files) if files else _find_saved_annotations(images, arguments.label_set)
    )
    pairs: list[Annotated] = []
    kinds = set[str]()
    used_files = []
    for image_path, file in paths:
        work, labels = _open_annotation(file)
        image = request.read(image_path, arguments.scene)
        examples = _read_examples(arguments, request, image_path, image, file, work, labels)
        if not _matches_file(work.image, image, image_path, request, arguments.scene):
            problem = f"{file} was made on other pixels than {image_path} has now"
            outcome = "" if files else ", and is skipped. Name it with --annotations to use it"
            warnings.warn(f"{problem}{outcome}.", stacklevel=2)
            if not files:
                continue
        pairs += examples
        used_files.append(file.name)
        kinds |= {work.kind} if work.image else set()  # A plain label image does not say.
    if not used_files:
        raise ValueError("No annotation matches the pixels of its image.")
    if not any(each.labels.any() for each in pairs):
        raise ValueError(f"Nothing is painted in {', '.join(used_files[:3])}.")
    if len(kinds) > 1 and not arguments.kind:
        raise ValueError("Some annotations are of objects and some of classes. Choose with --kind.")
    kind = arguments.kind or next(iter(kinds), "instances")
    model = with_least_score(
        learn_from(pairs, kind, Workers.checked(arguments.workers)), arguments.least_score
    )
    output.parent.mkdir(parents=True, exist_ok=True)
    model.save(output)
    count = min(len(model.lessons), len(used_files))  # A large image gives several crops.
    say(f"{output}: learned from {count} image{'s' * (count > 1)}.")
    return 0


def _open_annotation(file: Path) -> tuple[Work, Array]:
    """Return the annotation and its labels. Large labels stay on disk, and are zero in the Work."""
    if ending(file, OUTLINES):
        raise ValueError(f"{file}: It holds outlines. Open it in Annotate, and save it as labels.")
    if not (ending(file, TIFF) and notes_of_saved_work(file)):
        stored = in_order(open_image(file, Opening(_MAX_LOADED_PIXELS, as_labels=True)))
        is_plain = stored.data.size == math.prod(stored.label_shape)
        if is_lazy(stored.data) and is_plain and stored.data.size > _MAX_LOADED_PIXELS:
            labels = stored.data.reshape(stored.label_shape)
            return attach_store_metadata(file, stand_in(labels)), labels
    work = load_any_labels(file)
    if file.is_dir():
        work = attach_store_metadata(file, work.labels)
    return work, work.labels


def _read_examples(
    arguments: Namespace,
    request: Request,
    image_path: Path,
    image: Image,
    file: Path,
    work: Work,
    labels: Array,
) -> list[Annotated]:
    """Pair the annotation with its image: as a whole, or in crops if `labels` is on disk."""
    given = request.input_of(image, arguments.scene, request.outlines_for(image_path))
    is_large = is_lazy(labels)
    if not (work.background or box_of(work.image)):  # Those count its own pixels.
        labels = mask_at(labels, given.shape, given.placement)
    try:
        if is_large:
            fitting("annotation", stand_in(labels), given)
            work = replace(work, kind=arguments.kind or work.kind)
            crops = crop_annotated_parts(given, _reshape_lazily(labels, given.shape), work)
        else:
            crops = [(given, replace(work, labels=np.asarray(labels)))]
        return [Annotated.of(*crop, arguments.background, str(image_path)) for crop in crops]
    except ValueError as error:
        is_coarse = work.placement is not None and work.placement.steps
        hint = " Give the --level or --resolution that it was made at." * bool(is_coarse)
        raise ValueError(f"{file} does not fit {image_path}. {error}{hint}") from None


def _reshape_lazily(labels: Array, shape: tuple[int, ...]) -> Array:
    import dask.array as da

    return labels if labels.shape == shape else da.asarray(labels).reshape(shape)


def _matches_file(
    stored: Description, image: Image, path: Path, request: Request, scene: Scene | None
) -> bool:
    """Return whether `stored` describes the image at the working or at the full resolution."""
    if matches_image(stored, image):
        return True
    full_reading = replace(request.reading, level=None, resolution=None)
    return request.reading.is_reduced and matches_image(stored, full_reading.open(path, 0, scene))


def _find_saved_annotations(images: list[Path], label_set: str | None) -> list[tuple[Path, Path]]:
    """Return each image that has the label set, with that set's file."""
    directories = {image.absolute().parent for image in images}
    indices = {directory: AnnotationRepository(directory).scan() for directory in directories}
    stored = {image: indices[image.absolute().parent][image.absolute().name] for image in images}
    names = {name for label_sets in stored.values() for name in label_sets}
    if not names:
        raise ValueError(
            "No image has an annotation beside it, as cell.annotation.tif for "
            "cell.tif. Give --annotations."
        )
    name = select_label_set(names, label_set)
    if label_set is None and (
        others := sorted(names - {name}, key=lambda n: (is_backup_name(n), n))
    ):
        say(f"Using the label set {name}. --label-set chooses another: {', '.join(others)}.")
    return [(image, files[name].path) for image, files in stored.items() if name in files]


def _listed(paths: Sequence[Path], stack: bool) -> list[Path]:
    for path in paths:
        if not path.exists():
            raise FileNotFoundError(f"{path}: There is no such file or folder.")
    return [
        file
        for path in paths
        for file in (sources_in(path) if is_folder_of_images(path) and not stack else [path])
    ]


def _paired(images: list[Path], files: list[Path]) -> list[tuple[Path, Path]]:
    """By name if each annotation has that of an image, and else in order."""
    named = [(image, file) for file in files if (image := _namesake(file, images))]
    if len({image for image, _ in named}) == len(files):
        return named
    if named:
        odd = next((file for file in files if not _namesake(file, images)), None)
        problem = (
            f"{odd} is named after no image" if odd else "Two annotations are named after one image"
        )
        raise ValueError(f"{problem}, though others are. Give one annotation for each image.")
    if len(images) != len(files):
        raise ValueError(
            f"There are {len(images)} images and {len(files)} annotations, whose names do not "
            "pair them. Give one annotation for each image, in the same order."
        )
    return list(zip(images, files, strict=True))


def _namesake(file: Path, images: list[Path]) -> Path | None:
    found = [image for image in images if is_named_after(stem(file), stem(image))]
    return max(found, key=lambda image: len(stem(image)), default=None)
