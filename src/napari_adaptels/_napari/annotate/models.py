"""Saving, loading and forgetting what was learned; and turning a class into objects."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from qtpy.QtWidgets import QFileDialog

from ..._session.jobs import Job
from ...annotate import Model, Work, load_model
from ...annotate.learning.channels import find_channels, match_channels
from ...annotate.learning.classes import ClassModel
from ...annotate.learning.objects import ObjectModel
from ...annotate.learning.separating import separate
from ...io.paths import AnyPath
from ..common.background import Background
from ..common.controls import button, evenly
from ..common.opened import OPENED, are_channels_of_one
from .desk import Desk
from .document import Document
from .finding import Finding
from .image_label_sets import ImageLabelSets
from .proposals import Proposals
from .section import Section

_FILES = "Models (*.model);;All files (*)"


class Models(Section):
    def __init__(self, desk: Desk, finding: Finding, proposals: Proposals) -> None:
        super().__init__()
        self._desk, self._finding, self._proposals = desk, finding, proposals
        self._session, self.jobs = desk.host.session, Background(self)
        self.to_objects = button(
            "Turn this class into objects",
            "A new layer with a label for each object of the selected class, painted or proposed.",
            self.separate,
        )
        files = evenly(
            button("Save model…", "For adaptels apply, or another day.", self._ask_save),
            button("Load model…", "Propose by a saved model, and add to it.", self._ask_load),
            button("Forget", "Forget all other images. No annotation changes.", self.forget),
        )
        self.stack(files, self.to_objects)
        self.jobs.result.connect(self._show_objects)
        self.jobs.failed.connect(self.message.say)

    def take(self, document: Document | None) -> None:
        self.jobs.cancel()
        super().take(document)
        if document is not None:
            document.classes_changed.connect(self._follow_kind)
        self._follow_kind()

    def save(self, path: AnyPath) -> None:
        try:
            model = self._finding.model
            replace(model, picked=self._get_picked_in_order(model)).save(path)
        except (OSError, ValueError) as error:
            self.message.say(f"Not saved: {error}", is_alarm=True)
        else:
            self.message.say(f"Saved {Path(path).name}.")

    def load(self, path: AnyPath) -> None:
        if (document := self.document) is None or (subject := self._session.subject) is None:
            return
        try:
            model = load_model(path)
            self._choose_channels_of(model)
            image = (self._session.subject or subject).as_input()
            model.checked_settings(match_channels(image, model.channel_names))
            if model.kind != document.kind and document.labels.any():
                wanted = "classes" if model.kind == "classes" else "objects"
                raise ValueError(f"It finds {wanted}, which this layer does not hold. Press New.")
        except (OSError, ValueError) as error:
            self.message.say(f"Not loaded: {error}")
            return
        self._session.get_teacher(document.annotation).start_from(model)
        if isinstance(model, ObjectModel):
            self._finding.least_score = model.least_score
        elif isinstance(model, ClassModel):
            self._proposals.background.value = model.background or 0
            self._session.apply(model.over(self._session.settings))
        document.set_classes(model.kind, model.classes | document.classes)
        self._finding.turn_on()
        self.message.say(f"Loaded {Path(path).name}.")

    def forget(self) -> None:
        if self.document is not None:
            self._session.get_teacher(self.document.annotation).start_from(None)
        self._finding.start_over()
        self._proposals.request()
        self.message.say("")

    def separate(self) -> None:
        if (document := self.document) is None or (subject := self._session.subject) is None:
            return
        label, proposal = document.layer.selected_label, self._proposals.proposal

        def work(job: Job) -> None:
            workers, labels = job.workers("Separating objects"), document.labels
            mask = labels == label
            if proposal is not None:
                mask |= (labels == 0) & (np.asarray(proposal.labels) == label)
            if not (label and mask.any()):
                raise ValueError("The selected class is nowhere in this image.")
            job.emit(separate(subject.as_input(), mask, workers).reshape(labels.shape))

        self.jobs.submit(work)

    def _show_objects(self, labels: np.ndarray) -> None:
        if (document := self.document) is not None and document.is_current:
            self._proposals.live.value = False
            document.layer.visible = False
            label_class = document.classes.get(document.layer.selected_label)
            label_sets = ImageLabelSets(self._desk.host, document.image)
            name = label_sets.choose_unused_name(label_class.name if label_class else "objects")
            self._desk.start_layer(Work(labels, label_set=name))
            self.message.say(f"{int(labels.max()):,} objects, in a new layer.")

    def _picked(self) -> tuple[int, tuple[int, ...]] | None:
        """If the layers in hand are channels of one file."""
        choice = self._session.choice
        files = (
            [each.metadata.get(OPENED) for each in (choice.image, *choice.channels)]
            if choice
            else []
        )
        if (
            not all(files)
            or len({(f.path, f.scene) for f in files}) != 1
            or files[0].channel is None
        ):
            return None
        return files[0].channels, tuple(file.channel for file in files)

    def _get_picked_in_order(self, model: Model) -> tuple[int, tuple[int, ...]] | None:
        """Return `_picked` in the order of the model's channels, for files that have no names."""
        picked = self._picked()
        subject = self._session.subject
        if picked is None or subject is None or not (model.channel_names and subject.channel_names):
            return picked
        order = find_channels(model.channel_names, subject.channel_names)
        return picked[0], tuple(picked[1][index] for index in order)

    def _choose_channels_of(self, model: Model) -> None:
        choice, own = self._session.choice, self._picked()
        if choice is None or own is None or own[0] == 1:
            return
        total, wanted = model.picked or (model.images.channels, range(model.images.channels))
        available = choice.image.metadata[OPENED].channel_names
        if model.channel_names and len(available) == own[0]:
            total = own[0]
            # Teacher.order_channels restores the order, so the selected layer may be any of them.
            indices = find_channels(model.channel_names, available)
            wanted = tuple(sorted(indices, key=lambda channel: channel != own[1][0]))
        layers = {
            each.metadata[OPENED].channel: each
            for each in self._desk.host.images
            if are_channels_of_one(each, choice.image)
        }
        if total == own[0] and own[1] != tuple(wanted) and layers.keys() >= {*wanted}:
            first, *others = (layers[channel] for channel in wanted)
            if first is not choice.image:
                raise ValueError(f"It was taught on “{first.name}”. Choose that under Image.")
            self._session.choose(replace(choice, channels=tuple(others)))

    def _follow_kind(self) -> None:
        self.to_objects.setVisible(self.document is not None and self.document.kind == "classes")

    def _ask_save(self) -> None:
        dialog = QFileDialog(self, "Save the model", str(self._desk.host.folder), _FILES)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(".model")
        if dialog.exec():
            self.save(dialog.selectedFiles()[0])

    def _ask_load(self) -> None:
        if path := QFileDialog.getOpenFileName(
            self, "Load a model", str(self._desk.host.folder), _FILES
        )[0]:
            self.load(path)
