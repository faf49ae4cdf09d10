"""The control for the working resolution."""

from dataclasses import replace
from functools import partial

from napari.layers import Image, Layer
from qtpy.QtWidgets import QComboBox, QLineEdit

from ..._session.jobs import Job
from ..._session.session import Choice
from ...io.levels import Levels
from .choice_row import ChoiceRow
from .host import Host
from .internals import removing_layers
from .layers import levels_of
from .opened import are_channels_of_one
from .resolution import Resolution, loaded_if_small, reduced_layer, usual_resolutions


class ResolutionRow(ChoiceRow):
    """Scripts may call `work_at`."""

    def __init__(self, host: Host) -> None:
        super().__init__(
            host, "Resolution", "The size of the pixels to work on. Choose one, or type µm."
        )
        self._offered: list[Resolution] = []
        self._typing = QLineEdit()
        self.box.setLineEdit(self._typing)
        self.box.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.box.setCompleter(None)
        self._typing.returnPressed.connect(self._pressed_return)

    def show_choice(self) -> None:
        if (choice := self._session.choice) is None:
            return
        (original, chosen), region = self._original(choice.image), self._session.region
        self._offered = [*dict.fromkeys([*usual_resolutions(original), chosen])]
        self.box.clear()
        self.box.addItems(["{} ({})".format(*each.describe(original)) for each in self._offered])
        self.box.setCurrentIndex(self._offered.index(chosen))
        self._typing.setCursorPosition(0)
        is_crop = region is not None and region.choice.image is choice.image
        self.setVisible(len(self._offered) > 1 and not is_crop)

    def work_at(self, *, level: int = 0, resolution: float | None = None) -> None:
        """A level, or µm per pixel."""
        self._reduce(Resolution(level, resolution))

    def _chose(self, index: int) -> None:
        if self._offered[index] != self._original(self._choice.image)[1]:  # Enter ends here too.
            self._attempt(partial(self._reduce, self._offered[index]))

    def _pressed_return(self) -> None:
        if self.box.findText(self.box.currentText()) < 0:  # Qt sends the key twice.
            self._attempt(self._typed)

    def _typed(self) -> None:
        text = self.box.currentText()
        try:
            microns = float(text.lower().rstrip(" µμum").replace(",", "."))
        except ValueError:
            raise ValueError("Type the size of a pixel in µm, such as 2.") from None
        self.work_at(resolution=microns)

    def _reduce(self, resolution: Resolution) -> None:
        """All channels of the file go along, so that any can be chosen."""
        choice, images = self._choice, self._host.images
        chosen = [self._original(layer)[0] for layer in (choice.image, *choice.channels)]
        originals = [
            *dict.fromkeys([*chosen, *(c for c in images if are_channels_of_one(c, chosen[0]))])
        ]
        found = {layer: resolution.levels(layer) for layer in originals}
        shape = found[chosen[0]][0][0].shape
        known = {self._original(c)[0]: c for c in images if levels_of(c)[0].shape == shape}
        lacking = [layer for layer in originals if layer not in known]

        def add(read: list[Levels]) -> None:
            if self._session.image is choice.image:
                for layer, levels in zip(lacking, read, strict=True):
                    known[layer] = reduced_layer(layer, resolution, levels, found[layer][1])
                self._switch(choice, {layer: known[layer] for layer in originals})

        def work(job: Job) -> None:
            job.workers("Reading the image", yields=False)
            job.emit(partial(add, [loaded_if_small(found[c][0], c.ndim) for c in lacking]))

        if lacking:
            self.message.say("Reading the image…")
            self.jobs.submit(work)
        else:
            add([])

    def _switch(self, old: Choice[Layer], copies: dict[Image, Image]) -> None:
        """To a copy of each original. Those at the last resolution go, unless they are in use."""
        host, session, stack = self._host, self._session, self._host.viewer.layers
        image, *channels = (copies[self._original(c)[0]] for c in (old.image, *old.channels))
        if image is old.image:
            self.show_choice()
            return
        last = [
            c
            for c in host.images
            if c is old.image or c in old.channels or are_channels_of_one(c, old.image)
        ]
        for before in last:
            if (after := copies.get(original := self._original(before)[0])) is not None:
                after.visible = before.visible or after is image
                # Otherwise it would cover the new one, or add its light to it.
                before.visible &= before is original and before.blending != "additive"
        for layer in (each for each in copies.values() if each not in stack):
            host.add(layer, None, old.image)
        last = [layer for layer in last if self._original(layer)[0] is not layer]
        notes = [c for c in session.annotations if session.owned.image_of(c) in last]
        is_used = any(c.data.any() or session.annotations[c].work.background for c in notes)
        session.choose(replace(self._choice, image=image, channels=tuple(channels)))
        if last and not (is_used or any(layer in session.stores_used for layer in last)):
            with removing_layers(host.viewer):
                host.remove_with_results([*notes, *last])
