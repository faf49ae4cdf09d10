"""The settings files and the exports of the Superpixels widget."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from napari.layers import Layer
from qtpy.QtWidgets import QApplication

from ... import io
from ..._session.session import Choice
from ..._session.subject import Subject
from ..._util.workers import Workers
from ...io.paths import AnyPath
from ..common.channels import collect_channels
from ..common.controls import Form, button, evenly
from ..common.file_panel import Export, FilePanel
from ..common.host import Host
from . import snippets


class FilesPanel(FilePanel):
    def __init__(self, host: Host, tolerance: Callable[[], float]) -> None:
        super().__init__(host)
        self._session, self._tolerance = host.session, tolerance
        self._offer_usual_exports()
        self.buttons = {
            text: button(text, tooltip, partial(self._attempt, action))
            for text, tooltip, action in (
                ("Save…", "Save the settings as a text file.", self._ask_for_settings_file),
                (
                    "Load…",
                    "Use the settings in a file.",
                    self._opening("settings", self.load_settings),
                ),
                ("Python", "Copy the call that gives these labels.", self.copy_python),
                ("Command", "Copy the command that gives these labels.", self.copy_command),
            )
        }
        save, load, *copies = self.buttons.values()
        self.grid = Form([("Settings", evenly(save, load)), ("Copy as", evenly(*copies))])

    def save_settings(self, path: AnyPath) -> None:
        settings = self._session.settings
        self._write(path, "the settings", lambda: io.write_settings(path, settings))

    def load_settings(self, path: AnyPath) -> None:
        self._session.apply(io.read_settings(path))
        self.message.say(f"Loaded {Path(path).name}.")

    def copy_python(self) -> None:
        choice, subject = self._in_hand()
        settings, pixels = self._session.settings, subject.pixels
        if settings.segment_size and not subject.lazy:
            self.export()  # Once the labels are there, so are the features.
            pixels = subject.features(settings, Workers(1)).valid_pixels
        self._copy(snippets.python_call(settings, choice, subject, pixels), [])

    def copy_command(self) -> None:
        choice, subject = self._in_hand()
        self._copy(*snippets.command(self._session.settings, choice, subject.placement))

    def export(self) -> Export:
        (choice, subject), result = self._in_hand(), self._session.result
        if subject.lazy:
            result = self._session.streamed
            if not (
                result and result.subject is subject and result.settings == self._session.settings
            ):
                raise ValueError("Only a preview of this image is shown. Press Segment everything.")
        elif (
            result is None
            or not result.final
            or result.subject is not subject
            or self._host.jobs.busy
        ):
            raise ValueError("The segments are not finished yet.")
        layers = [choice.image, *choice.channels]
        return Export(
            "the superpixels",
            f"{choice.image.name}.superpixels",
            result.labels,
            subject.placement,
            subject,
            tolerance=self._tolerance(),
            all_channels=collect_channels(subject, layers, self._host.images),
        )

    def _in_hand(self) -> tuple[Choice[Layer], Subject]:
        if self._session.choice is None or self._session.subject is None:
            raise ValueError("Choose an image first.")
        return self._session.choice, self._session.subject

    def _ask_for_settings_file(self) -> None:
        name = "adaptels" if self._session.image is None else self._session.image.name
        self._ask_to_save("Save settings", name, "settings", self.save_settings)

    def _copy(self, text: str, needs: list[str]) -> None:
        if (clipboard := QApplication.clipboard()) is not None:
            clipboard.setText(text)
            self.message.say(" ".join(["Copied.", *needs]))
