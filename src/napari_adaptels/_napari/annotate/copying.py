"""Proofreading labels that cannot be painted, such as a zarr or dask array, in a copy."""

from functools import partial
from pathlib import Path

from magicgui.widgets import ComboBox
from napari.layers import Labels

from ..._image.labels import check_labels
from ..._session.jobs import Job
from ...annotate import VolumeAnnotation, describe_image
from ...annotate.work import work_of
from ...io.ngff import write_label_metadata
from ...io.paths import AnyPath
from ..common.background import Background
from ..common.controls import button, narrow, side_by_side
from ..common.layers import levels_of
from .desk import Desk, needs_regions
from .picking import Picking, store_names
from .section import Section


class Copying(Section):
    """Scripts may call `copy` with a folder, which skips the dialog."""

    def __init__(self, desk: Desk, picking: Picking) -> None:
        super().__init__()
        self._desk, self._picking, self.jobs = desk, picking, Background(self)
        self.source = narrow(ComboBox(tooltip="Labels that cannot be painted where they are."))
        tooltip = "Copy these labels into an annotation. The original is only read."
        self.stack(side_by_side(self.source, button("Proofread a copy", tooltip, self.copy)))
        self.jobs.result.connect(lambda go_on: go_on())
        self.jobs.failed.connect(lambda error: self.message.say(f"Not copied: {error}"))
        self.jobs.cancelled.connect(lambda: self.message.say(""))
        self.hide()

    def show_choices(self) -> None:
        choice, subject = self._picking.whole_image()
        paintable = [] if subject is None or needs_regions(subject) else self._desk.choices()
        self.source.choices = [
            (layer.name, layer)
            for layer in self._desk.host.inputs
            if isinstance(layer, Labels)
            and choice is not None
            and subject is not None
            and tuple(levels_of(layer)[0].shape) == subject.shape
            and layer not in (*paintable, *self._desk.host.session.annotations, choice.mask)
        ]
        self.setVisible(bool(self.source.choices))

    def copy(self, folder: AnyPath | None = None) -> None:
        (choice, subject), layer = self._picking.whole_image(), self.source.value
        if choice is None or subject is None or layer is None:
            return
        labels, image, session = levels_of(layer)[0], choice.image, self._desk.host.session
        pixels, name, file = levels_of(image)[0], image.name, image.source.path
        known = session.descriptions.get(image)

        def go_on(action: partial[None]) -> None:
            is_same = self._picking.whole_image()[1] is subject
            self.message.say("" if is_same else "The image has changed meanwhile.")
            if is_same:
                layer.visible = False  # Or it would show through wherever the copy is erased.
                action()

        def into_memory(job: Job) -> None:
            job.workers("Reading the labels")
            job.emit(partial(go_on, partial(self._desk.start_layer, work_of(check_labels(labels)))))

        def into_store(job: Job) -> None:
            progress = job.workers("Copying the labels").progress
            path = next(p for p in store_names(Path(str(folder)), name) if not p.exists())
            declare = partial(write_label_metadata, like=subject.placement)
            description = known or describe_image(pixels, name, file)
            VolumeAnnotation(path, subject.shape, description, declare, labels, progress).close()
            job.emit(partial(go_on, partial(self._picking.pick, path)))

        is_large = needs_regions(subject) or session.region is not None
        if is_large and (folder := folder or self._picking.ask_for_folder(image)) is None:
            return
        self.message.say("Copying the labels…")
        self.jobs.submit(into_store if is_large else into_memory)
