"""Going through the images of a folder, with each annotation saved beside its image."""

import errno
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from napari.layers import Image, Layer
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog

from ..._session.label_set_names import get_original_name
from ..._session.label_sets import save_label_sets
from ..._session.output_directories import get_output_directory, set_output_directory
from ...io.paths import images_in, is_annotation, stem
from ...io.sources import list_scenes
from ..common.choosing import choice_of
from ..common.controls import Message, button, evenly
from ..common.host import PLUGIN
from ..common.internals import removing_layers
from .desk import Desk
from .document import Document
from .image_label_sets import ImageLabelSets, get_channel_name, get_image_path
from .label_set_controller import LabelSetController
from .section import Section


class Browsing(Section):
    def __init__(self, desk: Desk, label_sets: LabelSetController) -> None:
        super().__init__()
        self._desk = desk
        self._label_sets = label_sets
        self._host = desk.host
        self._note = ""
        tip = "Save this image's label sets beside it, and open the {} image of the folder."
        self.previous = button("◀ Previous", tip.format("previous"), lambda: self.step(-1))
        self.next = button("Next ▶", tip.format("next"), lambda: self.step(1))
        self.place = Message()
        self.place.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.stack(self.message, evenly(self.previous, self.place, self.next))

    def take(self, document: Document | None) -> None:
        super().take(document)
        files, at = self.files()
        if document is not None or self._host.session.image is None:
            self.setVisible(len(files) > 1)
        self.place.say(f"image {at + 1} of {len(files)}" if files else "")
        self.previous.setEnabled(at > 0)
        self.next.setEnabled(at + 1 < len(files))
        self.message.say(self._note)
        if document is not None:
            document.changed.connect(lambda: self.message.say(""))

    def step(self, way: int) -> None:
        files, at = self.files()
        if (document := self.document) is None or not files or not self._desk.is_settled:
            return
        self._note = ""
        try:
            self._note = " ".join(self._save_label_sets(document.image))
        except (OSError, ValueError) as error:
            self.message.say(
                f"The annotation could not be saved, so it stays open: {error}", is_alarm=True
            )
            return
        for path in files[at + 1 :] if way > 0 else files[:at][::-1]:
            try:
                if list_scenes(path):
                    raise ValueError("It holds several images.")
                layers = self._layers_of(path) or self._host.viewer.open(path, plugin=PLUGIN)
            except Exception as error:  # napari wraps the reader's errors in its own.
                cause = error.__cause__ or error
                self._note = f"{self._note} {path.name} was passed over: {cause}".strip()
                continue
            if any(isinstance(layer, Image) for layer in layers):
                with removing_layers(self._host.viewer):
                    self._go_to(document, layers)
                return
            for layer in layers:
                self._host.viewer.layers.remove(layer)
        self.message.say(self._note)

    def save_all(self) -> list[str]:
        """Save the label sets of all open images of the directory, and return status messages."""
        files = self.files()[0]
        images = {get_image_path(image): image for image in self._host.images}
        return [
            message
            for path in files
            if path in images
            for message in self._save_label_sets(images[path])
        ]

    def files(self) -> tuple[list[Path], int]:
        """The images in the folder of the one in hand, and which of them that is."""
        document = self.document
        with suppress(OSError, ValueError):
            if document is not None and (path := get_image_path(document.image)):
                files = [
                    each
                    for each in images_in(path.parent)
                    if each == path or not _holds_labels(each)
                ]
                return files, files.index(path)
        return [], 0

    def _save_label_sets(self, image: Image) -> list[str]:
        """Save the sets of the image's file. If its directory is read-only, ask for another."""
        self._host.catch_up_with_edits()
        label_sets = ImageLabelSets(self._host, image)
        assert label_sets.path is not None
        annotations = label_sets.open_annotations.values()
        directory = label_sets.path.parent
        try:
            return save_label_sets(label_sets.path, annotations)
        except OSError as error:
            is_read_only = isinstance(error, PermissionError) or error.errno == errno.EROFS
            if not is_read_only and get_output_directory(directory).is_dir():
                raise
            title = f"{get_output_directory(directory)} is not writable. Save the annotations in…"
            if not (chosen := QFileDialog.getExistingDirectory(self, title, str(Path.home()))):
                raise
            set_output_directory(directory, Path(chosen))
            messages = save_label_sets(label_sets.path, annotations)
            return [*messages, f"The annotations go to {get_output_directory(directory)}."]
        finally:
            self._label_sets.refresh_names()

    def _layers_of(self, path: Path) -> list[Layer]:
        """If it is open already."""
        return [each for each in self._host.images if get_image_path(each) == path]

    def _go_to(self, document: Document, new: list[Layer]) -> None:
        """Replace the image by the layers `new`, with the same label set and channels."""
        session = self._host.session
        layers = self._host.viewer.layers
        old = [layer for layer in layers if layer.source.path == document.image.source.path]
        before = session.choice
        assert before is not None
        choice = choice_of(next(each for each in new if isinstance(each, Image)))
        twins = _pair_layers(old, new)
        if before.image in twins:
            channels = tuple(twins[each] for each in before.channels if each in twins)
            choice = replace(
                before, image=twins[before.image], channels=channels, mask=None, within=None
            )
        annotation_layers = ImageLabelSets(self._host, document.image).open_annotations
        self._desk.open(None)
        self._desk.requested_label_set = get_original_name(document.annotation.work.label_set)
        session.choose(choice)
        self._host.remove_with_results([*annotation_layers, *old])
        for layer in new:  # Other open images of the folder may cover it.
            layers.move(layers.index(layer), len(layers))
        self._host.viewer.reset_view()


def _pair_layers(old: list[Layer], new: list[Layer]) -> dict[Layer, Layer]:
    """Map each layer of one file to that of another: by channel name, or else by position."""
    new_by_name = {get_channel_name(layer): layer for layer in new}
    by_name = {
        layer: twin
        for layer in old
        if (twin := new_by_name.get(get_channel_name(layer))) and twin.ndim == layer.ndim
    }
    if by_name and len(new_by_name) == len(new):
        return by_name
    has_same_layout = [each.ndim for each in old] == [each.ndim for each in new]
    return dict(zip(old, new, strict=True)) if has_same_layout else {}


def _holds_labels(path: Path) -> bool:
    return is_annotation(path) or stem(path).endswith(".labels")
