"""napari's reader: calibrated layers, one per channel."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import napari
import numpy as np

from ..._util.lazy import Array
from ..._util.memory import available_memory
from ...annotate.work import NotWork, Work, load_work, work_of
from ...io import Image, ngff
from ...io.arrays import load
from ...io.formats import IMAGES, TIFF
from ...io.image import LARGE_PLANE, place_labels
from ...io.notes import notes_of_saved_work
from ...io.opening import Opening, Scene, SeveralScenes
from ...io.paths import ending, is_zarr, stem
from ...io.reading import in_order
from ...io.sources import open_image, open_slices
from ..common.classes import BACKGROUND, CHECKED, class_keywords
from ..common.opened import OPENED, OpenedFile
from ..common.placing import Pose, placed_on
from .scenes import SceneList

_COLOURS = ("green", "magenta", "cyan", "yellow", "red", "blue")
_READ_AT_ONCE = 2**27  # Bytes. Whether more is loaded depends on what the file turns out to be.

LayerData = tuple[Any, dict[str, Any], str]


def get_reader(path: str | list[str]) -> Callable[[Any], list[Any]] | None:
    paths = [path] if isinstance(path, str) else path
    return read_or_offer if all(ending(p, IMAGES) or Path(p).is_dir() for p in paths) else None


def read_or_offer(path: str | Path | Sequence[str]) -> list[Any]:
    """Of a file with several images, a list opens in the window, and no layer as yet."""
    try:
        return read(path)
    except SeveralScenes as several:
        if (viewer := napari.current_viewer()) is None:
            raise
        SceneList(viewer, _paths(path)[0].name, several.names, partial(read, path)).show()
        return [(None,)]


def _paths(path: str | Path | Sequence[str]) -> list[Path]:
    return [Path(p).absolute() for p in ([path] if isinstance(path, str | Path) else path)]


def read(
    path: str | Path | Sequence[str], scene: Scene | None = None, title: str = ""
) -> list[LayerData]:
    """Several paths are the slices of one stack. The scene's `title` goes into the names."""
    paths, limit = _paths(path), available_memory() / 4
    first, opening = paths[0], Opening(min(limit, _READ_AT_ONCE), scene=scene)
    with suppress(NotWork):
        if len(paths) == 1 and ending(first, TIFF) and notes_of_saved_work(first):
            return [_annotation(load_work(first), first)]
    image = open_slices(paths, opening) if len(paths) > 1 else open_image(first, opening)
    source = first.parent if len(paths) > 1 else first
    is_named_so = stem(source).endswith(".labels") and image.data.dtype.kind in "ui"
    is_labels = image.placement.header.holds_labels or (is_named_so and "S" not in image.axes)
    name = f"{stem(source)} {title}".strip()
    layers = _layers(image, source, scene, name, "labels" if is_labels else "image", limit)
    if is_zarr(first):
        for labels in ngff.label_images(ngff.image_folder(first, opening)):
            layers += _layers(
                open_image(labels, Opening()), labels, None, stem(labels), "labels", limit
            )
    return layers


def _levels(image: Image, kind: str, limit: float) -> list[Any]:
    """What fits is loaded, as only that can be segmented as a whole, or painted on."""
    coarser = image.coarser if find_spec("zarr") else ()  # TIFF is read in parts through it.
    is_slide = bool(coarser) and math.prod(image.label_shape[-2:]) > LARGE_PLANE
    if image.data.nbytes > limit or is_slide:
        return [image.data, *coarser]
    data = load(image.data)
    if kind == "image":
        return [data, *coarser]
    return [work_of(data).labels if data.itemsize == 1 else data]


def _annotation(work: Work, path: Path) -> LayerData:
    placement = place_labels(work.labels, work.placement).placement
    place = placed_on(Pose.showing(placement), placement)
    looks = class_keywords(work.kind, work.classes)
    metadata = (
        place["metadata"] | looks["metadata"] | {CHECKED: work.checked, BACKGROUND: work.background}
    )
    return work.labels, {"name": stem(path), **place, **looks, "metadata": metadata}, "labels"


def _layers(
    image: Image, path: Path, scene: Scene | None, title: str, kind: str, limit: float
) -> list[LayerData]:
    image = in_order(image).with_header(path=path if kind == "image" else None)
    levels = _levels(image, kind, limit)
    placement, pose = image.placement_for_labels, Pose.showing(image.placement)

    count = dict(zip(image.axes, image.data.shape, strict=True)).get("C", 1)

    def layer(data: list[Array], channel: int | None, **options: object) -> LayerData:
        keywords = {"name": title, **placed_on(pose, placement), **options}
        keywords["metadata"][OPENED] = OpenedFile(
            path, image.axes, image.spacing, channel, count, scene, image.channel_names
        )
        if kind == "image":
            keywords["rgb"] = "S" in image.axes
        keywords["multiscale"] = len(data) > 1
        return (data if len(data) > 1 else data[0]), keywords, kind

    if "C" not in image.axes:
        return [layer(levels, None)]
    levels = [np.moveaxis(level, image.axes.index("C"), 0) for level in levels]
    if count == 1:
        return [layer([level[0] for level in levels], 0)]
    if count > len(_COLOURS):  # A spectrum: one layer, with a slider.
        pose = pose.after_channels()
        return [layer(levels, None)]
    names = image.channel_names if len(image.channel_names) == count else ()
    layers = []
    for channel in range(count):
        name = f"{title} {names[channel] if names else f'channel {channel + 1}'}"
        looks = {"colormap": _COLOURS[channel], "blending": "additive"} if kind == "image" else {}
        layers.append(layer([level[channel] for level in levels], channel, name=name, **looks))
    return layers
