"""A region of a large image as ordinary layers, whose annotation is written to a store."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from napari.layers import Image, Labels, Layer

from ..._grid.boxes import Box, bounding_box, corner_of
from ..._session.ownership import Role
from ..._session.session import LargeImage, OpenRegion
from ...annotate import RegionWriter, VolumeAnnotation, Work
from ...annotate.earlier import joining
from ...annotate.identity import describe_region
from ..common.classes import BACKGROUND, CHECKED, classes_in, give_classes
from ..common.host import OPACITY, Host
from ..common.layers import looks_of
from ..common.placing import Pose, placed_on, placement_of, to_world
from .document import new_layer


def open_region(
    host: Host, whole: LargeImage[Layer], pixels: Sequence[np.ndarray], writer: RegionWriter
) -> None:
    """In place of the region that is open, which must be in its store already."""
    session, layers, box = host.session, host.viewer.layers, writer.box
    old, source, point = session.region, whole.choice.image, host.viewer.dims.point
    axes = whole.subject.placement.axes
    crops = {
        c: _cropped(c, part, box, axes) for c, part in zip(whole.choice.layers, pixels, strict=True)
    }
    image, placement = crops[source], placement_of(crops[source], axes)
    choice = replace(
        whole.choice,
        image=image,
        channels=tuple(crops[channel] for channel in whole.choice.channels),
        mask=crops.get(whole.choice.mask),
    )
    layer = new_layer(image, placement, writer.work)
    _number_apart(layer, writer)
    _add_overview(
        host, whole, writer, layer
    )  # The region's image covers it where it is out of date.
    for crop in reversed(crops.values()):
        host.add(crop, Role.CROP, source, len(layers))
    description = describe_region(whole.description, pixels[0], box, writer.volume.highest)
    session.descriptions[image] = description
    host.annotate(layer, image, description, placement, writer)
    layers.append(layer)
    session.region = OpenRegion(whole, choice, layer, writer)
    session.choose(choice, keep_settings=True)
    if old is not None:
        for each in (old.layer, *host.results_of([old.choice.image]), *old.choice.layers):
            host.discard(each)
    host.viewer.dims.point = point


def look_at_region(host: Host) -> None:
    if (region := host.session.region) is not None:
        middle = [length // 2 for length in region.layer.data.shape]
        dims, world = host.viewer.dims, to_world(host.viewer, region.layer, middle)
        dims.point = tuple(world)
        host.viewer.scene.camera.center = tuple(world[list(dims.displayed)])


def move_into_store(host: Host, whole: LargeImage[Layer], store: VolumeAnnotation) -> Layer | None:
    """Let an empty store begin with what was painted on the whole image. Returns that layer."""
    session, image = host.session, whole.choice.image
    layers = [layer for layer in session.annotations if session.owned.image_of(layer) is image]
    if len(layers) != 1:  # Several cannot be told apart in one store.
        return None
    work = session.annotations[layers[0]].work
    if not work.labels.any():
        return None if work.background else layers[0]
    if store.highest or work.labels.shape != store.shape:
        return None
    box = bounding_box(work.labels)
    store.write(box, replace(work, labels=work.labels[box]), work.labels[box] != 0)
    return layers[0]


def join_region(host: Host, work: Work) -> None:
    """Add work to the open region, where that is unpainted, as one undo step."""
    region = host.session.region
    assert region is not None
    layer, annotation = region.layer, host.session.annotations[region.layer]
    kind = annotation.work.kind if annotation.work.classes else work.kind
    edit, names = joining(replace(work, kind=kind), layer.data, annotation.taken)
    if edit.indices[0].size:
        layer.data_setitem(*edit)
    give_classes(layer, kind, names | annotation.work.classes)
    annotation.set_classes(kind, names | annotation.work.classes)
    layer.metadata[CHECKED] = checked = annotation.work.checked | work.checked
    layer.metadata[BACKGROUND] = background = annotation.work.background | work.background
    annotation.update(checked=checked, background=background)
    if kind == "instances":
        _select_unused(layer, region.writer)


def hide_the_whole(host: Host) -> None:
    """In 3D, napari would read the whole of an image that has no pyramid."""
    if (region := host.session.region) is not None:
        whole = region.whole.choice
        for layer in filter(None, (*whole.layers, host.find(whole.image, Role.OVERVIEW))):
            layer.visible = False


def _cropped(source: Layer, pixels: np.ndarray, box: Box, axes: str) -> Layer:
    """A layer that lies on a box of the last axes of another."""
    corner = corner_of(box)
    place = placed_on(Pose.of(source).on(box), placement_of(source, axes).cropped(corner))
    name = f"{source.name} at {', '.join(map(str, corner))}"
    if isinstance(source, Labels):
        return Labels(pixels, name=name, visible=False, **place)
    return Image(pixels, name=name, **looks_of(source), **place)


def _number_apart(layer: Labels, writer: RegionWriter) -> None:
    """napari's own key for a new label would look at this region only."""
    layer.bind_key("M", lambda pressed: _select_unused(pressed, writer))
    if writer.work.kind == "instances":
        _select_unused(layer, writer)


def _select_unused(layer: Labels, writer: RegionWriter) -> None:
    layer.selected_label = max(writer.volume.highest, int(layer.data.max())) + 1


def _add_overview(
    host: Host, whole: LargeImage[Layer], writer: RegionWriter, layer: Labels
) -> None:
    source = whole.choice.image
    host.discard(host.find(source, Role.OVERVIEW))
    overview = Labels(
        writer.volume.levels(),
        name=f"{source.name} {Role.OVERVIEW}",
        opacity=OPACITY,
        cache=False,
        **placed_on(
            Pose.over(source, layer.ndim), placement_of(source, whole.subject.placement.axes)
        ),
    )

    def follow_classes(*_: object) -> None:
        give_classes(overview, *classes_in(layer.metadata))
        overview.colormap = layer.colormap

    follow_classes()
    layer.events.colormap.connect(follow_classes)
    host.add(overview, Role.OVERVIEW, source, len(host.viewer.layers))
