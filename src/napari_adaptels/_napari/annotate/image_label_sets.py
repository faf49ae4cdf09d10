"""The label sets of an image layer: those open in the viewer, and those stored for its file."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from napari.layers import Image, Layer

from ..._session.annotation import Annotation
from ..._session.label_set_names import (
    DEFAULT_LABEL_SET,
    is_backup_name,
    make_unique_name,
)
from ..._session.object_measurements import format_channel_name
from ..._session.repository import AnnotationFile, AnnotationRepository, LabelSetFiles
from ...annotate.identity import Description, describe_image, likeness
from ..common.choosing import form_of
from ..common.host import Host
from ..common.layers import levels_of
from ..common.opened import OPENED


def get_image_path(image: Layer) -> Path | None:
    """Return the file or directory that the layer was read from, if it is still there."""
    path = image.source.path and Path(image.source.path).absolute()
    return path if path and path.exists() else None


def get_channel_name(image: Layer) -> str:
    """Return the name of the file's channel that the layer holds, or else the layer's name."""
    opened = image.metadata.get(OPENED)
    if opened is None or opened.channel is None or opened.channels == 1:
        return str(image.name)
    return format_channel_name(opened.channel_names, opened.channel)


class ImageLabelSets:
    """A snapshot of the label sets of `image`, and of the other channel layers of its file."""

    def __init__(self, host: Host, image: Image) -> None:
        self._host = host
        self._image = image
        self.path = get_image_path(image)
        others = [each for each in host.images if self.path and get_image_path(each) == self.path]
        self.channel_layers: list[Image] = list(dict.fromkeys([image, *others]))

    @cached_property
    def open_annotations(self) -> dict[Layer, Annotation]:
        """The annotations by their layers, in the order in which they were last activated."""
        session = self._host.session
        items = sorted(session.annotations.items(), key=lambda item: item[1].activation_index)
        return {
            layer: annotation
            for layer, annotation in items
            if session.owned.image_of(layer) in self.channel_layers
        }

    @property
    def open_layers(self) -> dict[str, Layer]:
        """The layer that holds each open label set."""
        items = self.open_annotations.items()
        return {each.work.label_set: layer for layer, each in items if each.work.label_set}

    @cached_property
    def stored(self) -> LabelSetFiles:
        """The label sets that are stored for the image's file."""
        if self.path is not None:
            with suppress(OSError, ValueError):  # Saving reports the same error.
                return AnnotationRepository(self.path.parent).list_label_sets(self.path.name)
        return {}

    @cached_property
    def templates(self) -> LabelSetFiles:
        """One file for each label set that any image of the directory has, except for backups."""
        if self.path is not None:
            with suppress(OSError, ValueError):
                index = AnnotationRepository(self.path.parent).scan()
                files = {name: file for each in index.values() for name, file in each.items()}
                return {name: file for name, file in files.items() if not is_backup_name(name)}
        return {}

    def list_names(self) -> list[str]:
        """Return the names that the user can choose from: the default first, and backups last."""
        names = {*self.open_layers, *self.stored, *self.templates}
        return sorted(
            names, key=lambda n: (n != DEFAULT_LABEL_SET, is_backup_name(n), n.casefold())
        )

    def find_annotated_layer(self, file: AnnotationFile) -> Image | None:
        """Return the channel layer whose pixels `file` annotates, or None if there is none."""
        if not file.image:
            return self._image
        name = next(iter(file.channels), None)
        layers = sorted(self.channel_layers, key=lambda each: get_channel_name(each) != name)
        return next((c for c in layers if likeness(file.image, self.describe_layer(c))), None)

    def describe_layer(self, layer: Image) -> Description:
        """Return the fingerprint of the layer's pixels, which is cached. Any thread may call it."""
        descriptions = self._host.session.descriptions
        if (description := descriptions.get(layer)) is None:
            pixels = levels_of(layer)[0]
            description = describe_image(pixels, layer.name, layer.source.path)
            if levels_of(layer)[0] is pixels:  # Unless the layer got other data meanwhile.
                descriptions[layer] = description
        return description

    def is_outdated(self, file: AnnotationFile) -> bool:
        """Return whether `file` annotates none of the channels that the image's file has now."""
        opened = self._image.metadata.get(OPENED)
        channel_count = 1 if opened is None or opened.channel is None else opened.channels
        has_all_channels = len(self.channel_layers) >= channel_count
        return has_all_channels and self.find_annotated_layer(file) is None

    def find_template_layer(self, name: str) -> Image:
        """Return the channel layer on which other images have the set `name`, or else the image."""
        channels = self.templates[name].channels[:1] if name in self.templates else ()
        layers = (each for each in self.channel_layers if (get_channel_name(each),) == channels)
        return next(layers, self._image)

    def find_additional_layers(self, names: Sequence[str]) -> tuple[list[Image], list[str]]:
        """Return the layers for the channel `names`, and the names for which there is no layer."""
        candidates = [
            layer
            for layer in dict.fromkeys([*self.channel_layers, *self._host.images])
            if layer is not self._image and form_of(layer) == form_of(self._image)
        ]
        layers: list[Image] = []
        missing_names = []
        for name in names:
            matches = [c for c in candidates if get_channel_name(c) == name and c not in layers]
            layers += matches[:1]
            if not matches:
                missing_names.append(name)
        return layers, missing_names

    def choose_initial_name(self, previous_name: str) -> str:
        """Return the set to open on an image layer that has none yet.

        That is the most recently saved one, on any channel if the file has just been opened.
        """
        closed = {name: file for name, file in self.stored.items() if name not in self.open_layers}
        if self.open_annotations:
            names = [
                n for n, file in closed.items() if self.find_annotated_layer(file) is self._image
            ]
        else:
            names = [name for name, file in closed.items() if self.find_annotated_layer(file)]
            # The set of a replaced image starts again, with a message that says why.
            names = names or [
                name
                for name, file in closed.items()
                if self.is_outdated(file) and not is_backup_name(name)
            ]
        if names:
            return max(names, key=self._rank_for_restoring)
        return self.choose_empty_set_name(previous_name)

    def choose_empty_set_name(self, previous_name: str) -> str:
        """Return a free name that the directory does not use on another channel.

        A set that the directory has on this channel is preferred, and then `previous_name`.
        """
        channel_name = get_channel_name(self._image)
        same_channel = [
            n for n, file in self.templates.items() if channel_name in file.channels[:1]
        ]
        same_channel.sort(key=lambda name: name != previous_name)
        for name in (*same_channel, previous_name, DEFAULT_LABEL_SET):
            is_stored = name in self.stored and not self.is_outdated(self.stored[name])
            is_free = name and not is_stored and not self._is_in_use(name)
            is_other_channel = name != channel_name and name in map(
                get_channel_name, self.channel_layers
            )
            if is_free and not is_other_channel and self.find_template_layer(name) is self._image:
                return name
        return make_unique_name(channel_name, self.list_names())

    def choose_unused_name(self, text: str) -> str:
        """Return a name for `text` that no stored set or painted layer of the image has."""
        return make_unique_name(text, self.list_used_names())

    def list_used_names(self) -> list[str]:
        """Return the names of the image's stored sets, and of its open ones that are not empty."""
        return [*self.stored, *filter(self._is_in_use, self.open_layers)]

    def choose_new_name(self) -> str:
        """Return the name for another, empty label set."""
        names = self.list_names()
        return make_unique_name("set", [*names, "set"]) if names else DEFAULT_LABEL_SET

    def _is_in_use(self, name: str) -> bool:
        annotations = (a for a in self.open_annotations.values() if a.work.label_set == name)
        return any(each.files or not each.work.is_empty for each in annotations)

    def _rank_for_restoring(self, name: str) -> tuple[bool, int, bool]:
        file = self.stored[name]
        has_instances = file.header.get("kind") == "instances"
        return not is_backup_name(name), file.path.stat().st_mtime_ns, has_instances
