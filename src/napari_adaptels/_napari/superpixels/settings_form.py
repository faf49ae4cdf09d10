"""The controls that say how to segment, to and from Settings."""

from dataclasses import replace
from typing import get_args

from magicgui.widgets import CheckBox, ComboBox, FloatSpinBox, LineEdit, PushButton, SpinBox
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QAbstractSpinBox

from ..._methods.table import METHODS
from ..._settings import Model, Settings
from ..common.controls import Form, LogSlider, side_by_side, stacked

_BY_TITLE = {method.title: name for name, method in METHODS.items()}
_THRESHOLD_SPANS = {"path": (1, 3000), "region": (10, 300_000)}


class SettingsForm(QObject):
    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._base = Settings()  # Holds what has no control, and None for what is automatic.
        self.method = ComboBox(
            choices=list(_BY_TITLE),
            tooltip="Adaptels follow the detail; SNIC makes even segments; "
            "the tree is built once and then shows any T at once.",
        )
        self.threshold = LogSlider(
            50,
            *_THRESHOLD_SPANS["path"],
            "How much variation a segment may hold: higher is coarser.",
            "T",
        )
        self.auto = PushButton(text="Auto", tooltip="Go back to the scale that suits this image.")
        self.segment_size = LogSlider(400, 10, 100_000, "Pixels, or voxels, per segment.", "Size")
        self.compactness = LogSlider(10, 0.3, 300, "Higher makes segments squarer.")
        self.energy = ComboBox(
            choices=[("Path", "path"), ("Region", "region")],
            tooltip="What T bounds: the path from the seed (better), or the whole region.",
        )
        self.connectivity = ComboBox(
            choices=[("Automatic", 0), ("Faces", 1), ("Edges too", 2), ("Corners too (3D)", 3)],
            tooltip="The neighbours that an adaptel grows into.",
        )
        self.coarsen = ComboBox(
            choices=[("Automatic", -1), ("Full size", 0), ("Half size", 1), ("Quarter size", 2)],
            tooltip="Segments grow on a smaller image, and are then refined to every pixel. "
            "Full size is the papers' algorithm.",
        )
        self.model = ComboBox(
            choices=[("Automatic", ""), *((name.title(), name) for name in get_args(Model))],
            tooltip="The kind of noise. Poisson suits dim fluorescence.",
        )
        self.sigma = FloatSpinBox(min=0, max=50, step=0.5, tooltip="Gaussian sigma, in pixels.")
        self.sigma.native.setKeyboardTracking(False)
        self.auto_sigma = CheckBox(value=True, text="Auto", tooltip="Follow the measured noise.")
        self.weights = LineEdit(tooltip="A number per channel, such as 1 0.5 0. 0 leaves it out.")
        self.weights.native.setPlaceholderText("equal")
        self.per_slice = ComboBox(
            choices=[("In 3D", False), ("Slice by slice", True)],
            tooltip="Whether segments run through the slices, or frames, of a stack.",
        )
        self.count = SpinBox(min=0, max=2**31 - 1, tooltip="Type how many segments you want.")
        self.count.native.setKeyboardTracking(False)
        self.count.native.setSpecialValueText(" ")
        self.count.native.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        self._rows = Form(
            [
                ("Count", side_by_side(self.count, self.auto)),
                ("Method", self.method),
                ("Compactness", self.compactness),
            ]
        )
        self.main = stacked(self.threshold, self.segment_size, self._rows)
        self.more = Form(
            [
                ("Energy", self.energy),
                ("Connectivity", self.connectivity),
                ("Grow at", self.coarsen),
                ("Noise model", self.model),
                ("Smoothing", side_by_side(self.sigma, self.auto_sigma)),
                ("Weights", self.weights),
                ("Stack", self.per_slice),
            ]
        )
        self.threshold.changed.connect(self._chose_threshold)
        self.count.changed.connect(self._chose_count)
        self.segment_size.changed.connect(self._chose_size)
        self.weights.native.editingFinished.connect(self._changed)
        # These change what a T means so much that the old one would be of no use.
        for control in (self.auto, self.energy, self.model):
            control.changed.connect(self._go_automatic)
        for other in (self.method, self.connectivity, self.sigma, self.auto_sigma, self.per_slice):
            other.changed.connect(self._changed)
        self.compactness.changed.connect(self._changed)
        self.coarsen.changed.connect(self._changed)
        self._automatic = self._default_size = True
        self._applying = False
        self._show_rows()

    def read(self) -> Settings:
        """Raises ValueError if what was typed is no setting."""
        counted = self._base.n_segments is not None
        return replace(
            self._base,
            method=_BY_TITLE[self.method.value],
            threshold=None if self._automatic or counted else self.threshold.value,
            segment_size=None if self._default_size else self.segment_size.value,
            compactness=self.compactness.value,
            energy=self.energy.value,
            connectivity=self.connectivity.value or None,
            coarsen=None if self.coarsen.value < 0 else self.coarsen.value,
            model=self.model.value or None,
            sigma=None if self.auto_sigma.value else self.sigma.value,
            channel_weights=self.weights.value.replace(";", " ").replace(", ", " ").split() or None,
            per_slice=self.per_slice.value,
        )

    def write(self, settings: Settings) -> None:
        """Without a signal."""
        self._applying = True
        self.method.value = METHODS[settings.method].title
        for name in ("energy", "per_slice", "compactness"):
            getattr(self, name).value = getattr(settings, name)
        self.connectivity.value, self.model.value = settings.connectivity or 0, settings.model or ""
        if settings.coarsen is not None and settings.coarsen not in self.coarsen.choices:
            self.coarsen.set_choice(f"{settings.coarsen} halvings", settings.coarsen)
        self.coarsen.value = -1 if settings.coarsen is None else settings.coarsen
        self.threshold.show_value(settings.threshold or self.threshold.value)
        self.segment_size.show_value(settings.segment_size or self.segment_size.value)
        self.auto_sigma.value, self.sigma.value = settings.sigma is None, settings.sigma or 0
        self.weights.value = " ".join(map(str, settings.channel_weights or ()))
        self._base = settings
        self._automatic = settings.threshold is None
        self._default_size = settings.segment_size is None
        self._applying = False
        self._show_rows()

    def show_choices(self, settings: Settings, usual_size: int, count: int | None) -> None:
        """Show what was chosen automatically, and the count of the whole if that is known."""
        if count is not None:
            with self.count.changed.blocked():
                self.count.value = count
        if self._automatic and settings.threshold is not None:
            self.threshold.show_value(settings.threshold)
        if self._default_size:
            self.segment_size.show_value(usual_size)

    def _chose_threshold(self) -> None:
        self._automatic, self._base = False, replace(self._base, n_segments=None)
        self._changed()

    def _chose_count(self) -> None:
        self._base = replace(self._base, threshold=None, n_segments=self.count.value or None)
        self._automatic = self._default_size = True
        self._changed()

    def _chose_size(self) -> None:
        self._default_size, self._base = False, replace(self._base, n_segments=None)
        self._changed()

    def _go_automatic(self, *_: object) -> None:
        self._automatic = True
        self._default_size |= self.segment_size.isVisibleTo(self.main)
        self._base = replace(self._base, n_segments=None, leaf_threshold=None)
        self._changed()

    def _changed(self, *_: object) -> None:
        if not self._applying:
            self._show_rows()
            self.changed.emit()

    def _show_rows(self) -> None:
        used = METHODS[_BY_TITLE[self.method.value]].settings
        for name in ("threshold", "segment_size"):
            getattr(self, name).setVisible(name in used)
        self._rows.show_row(self.compactness, "compactness" in used)
        for name in ("energy", "connectivity", "coarsen"):
            self.more.show_row(getattr(self, name), name in used)
        self.threshold.set_span(
            *_THRESHOLD_SPANS[self.energy.value if "energy" in used else "path"]
        )
        self.sigma.enabled = not self.auto_sigma.value
