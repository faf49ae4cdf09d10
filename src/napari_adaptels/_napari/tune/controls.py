"""The controls that say what to sweep, and against which truth."""

from magicgui.widgets import CheckBox, ComboBox, FloatSpinBox, PushButton, SpinBox
from napari.layers import Labels

from ..._methods.table import METHODS
from ..._session.ownership import Role
from ..._settings import MethodName
from ..._util.lazy import Array
from ..common.controls import (
    Control,
    Fold,
    Form,
    Message,
    evenly,
    narrow,
    refresh_layer_choices,
    stacked,
)
from ..common.host import Host
from ..common.layers import levels_of

NO_TRUTH = ""  # magicgui sends no signal when None is chosen.


class TuneControls:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.sweep = PushButton(
            text="Sweep the view", tooltip="Try scales around the current T on what is in view."
        )
        self.stop = PushButton(text="Cancel", tooltip="Stop, and keep the tiles so far.")
        self.export = PushButton(text="Export…", tooltip="Save the sweep as a table or a picture.")
        self.truth = ComboBox(
            choices=self._labels_layers,
            tooltip="A Labels layer. The scores and leaks take it as complete, with 0 as the "
            "background. The fit takes 0 as unknown.",
        )
        narrow(self.truth)
        self.leaks = CheckBox(
            text="Show leaks", tooltip="Mark the pixels where segments reach across the truth."
        )
        self.fit = PushButton(
            text="Fit to my annotation",
            tooltip="Find the coarsest scale of the current method that keeps the boundaries of "
            "a few filled objects.",
        )
        self.magnify = CheckBox(
            value=True,
            text="Magnify",
            tooltip="If segments would be too small to see, tiles show the middle of the view.",
        )
        self.methods = {
            name: CheckBox(value=True, text=method.title, tooltip="Give this method a row.")
            for name, method in METHODS.items()
        }
        self.columns = SpinBox(value=4, min=2, max=12, tooltip="How many scales to try.")
        self.step = FloatSpinBox(
            value=2, min=1.1, max=10, step=0.1, tooltip="The factor from one T to the next."
        )
        self.keep = SpinBox(
            value=90, min=50, max=100, tooltip="The share of the best IoU that a fit must keep."
        )
        self.strokes = CheckBox(
            text="Only strokes",
            tooltip="The annotation is strokes in two or more labels, not whole objects.",
        )
        rows = zip(("Methods", *[""] * len(METHODS)), self.methods.values(), strict=False)
        more: list[tuple[str, Control]] = [
            ("Columns", self.columns),
            ("Step", self.step),
            ("Fit keeps, %", self.keep),
        ]
        self.all_images = CheckBox(
            text="All open images",
            tooltip="Also fit and score every other image that has an annotation, or a Labels "
            "layer whose name begins with its own.",
        )
        self.why_no_truth = Message()
        self.with_truth = stacked(
            Form([("Truth", self.truth), ("", self.fit)]),
            evenly(self.leaks, self.all_images),
        )
        self.more = Fold(
            "More options",
            "The rows and columns of the sweep, and how to fit.",
            Form([("Tiles", self.magnify), *rows, *more, ("", self.strokes)]),
        )

    def show_truths(self) -> None:
        refresh_layer_choices(self.truth)
        has_any = len(self.truth.choices) > 1
        self.with_truth.setVisible(has_any)
        self.why_no_truth.say(
            ""
            if has_any
            else "To score or fit, open a Labels layer, or mark a few objects under Annotate."
        )

    @property
    def truth_layer(self) -> Labels | None:
        return self.truth.value if isinstance(self.truth.value, Labels) else None

    @property
    def truth_data(self) -> Array | None:
        if (layer := self.truth_layer) is None:
            return None
        return levels_of(layer)[0]

    @property
    def chosen_methods(self) -> list[MethodName]:
        return [name for name, box in self.methods.items() if box.value]

    def _labels_layers(self, _: object = None) -> list[tuple[str, Labels | str]]:
        return [("None", NO_TRUTH)] + [
            (layer.name, layer)
            for layer in self._host.viewer.layers
            if isinstance(layer, Labels)
            and self._host.session.owned.role_of(layer) is not Role.SUPERPIXELS
        ]
