"""The controls that say what is segmented: the image, its axes, its channels and a mask."""

from dataclasses import replace

from magicgui.widgets import ComboBox, FloatSpinBox, Select
from napari.layers import Image, Labels, Layer

from ..._session.session import FirstAxis
from .choosing import choice_of, form_of, is_video
from .controls import Form, narrow, refresh_layer_choices
from .host import Host

NO_MASK = ""  # magicgui sends no signal when None is chosen.


class ImageOptions:
    """They show the session's choice, and change it."""

    def __init__(self, host: Host) -> None:
        self._host, self._session = host, host.session
        self.image = narrow(ComboBox(choices=self._images, tooltip="The image to segment."))
        self.first_axis = ComboBox(
            choices=[axis.value for axis in FirstAxis],
            tooltip="What the first slider of a stack runs through.",
        )
        self.time_weight = FloatSpinBox(
            value=1,
            min=0.01,
            max=1000,
            step=0.5,
            tooltip="One frame counts as this many pixels. Higher gives shorter segments.",
        )
        self.more_channels = Select(
            choices=self._same_shape,
            tooltip="Other image layers to use as further channels. Ctrl+click adds or drops one.",
        )
        self.more_channels.max_height = 64
        self.mask = narrow(
            ComboBox(choices=self._masks, tooltip="Segment only where this layer is not 0.")
        )
        details = {
            "First axis": self.first_axis,
            "Time weight": self.time_weight,
            "More channels": self.more_channels,
            "Mask": self.mask,
        }
        self.form = Form(list(details.items()))
        self.image.changed.connect(self._chose_image)
        for control in details.values():
            control.changed.connect(self._chose_details)

    def show(self) -> None:
        for of_layers in (self.image, self.more_channels, self.mask):
            refresh_layer_choices(of_layers)
        choice = self._session.choice
        if choice is not None and all(layer in self._host.inputs for layer in choice.layers):
            channels = [layer for layer in choice.channels if layer in self.more_channels.choices]
            for control, value in (
                (self.image, choice.image),
                (self.first_axis, choice.first_axis.value),
                (self.time_weight, choice.time_weight),
                (self.more_channels, channels),
                (self.mask, NO_MASK if choice.mask is None else choice.mask),
            ):
                with control.changed.blocked():
                    control.value = value
        ndim = 2 if choice is None else choice.image.ndim
        self.form.show_row(self.first_axis, ndim > 2)
        self.form.show_row(self.time_weight, choice is not None and is_video(choice))
        self.form.show_row(self.more_channels, bool(self.more_channels.choices))

    def _chose_image(self, *_: object) -> None:
        if self.image.value not in (None, self._session.image):
            self._session.choose(choice_of(self.image.value))

    def _chose_details(self, *_: object) -> None:
        if (choice := self._session.choice) is not None:
            first_axis, channels = FirstAxis(self.first_axis.value), tuple(self.more_channels.value)
            mask = None if self.mask.value == NO_MASK else self.mask.value
            choice = replace(choice, first_axis=first_axis, channels=channels, mask=mask)
            self._session.choose(replace(choice, time_weight=self.time_weight.value))

    def _images(self, _: object = None) -> list[tuple[str, Layer]]:
        return [(layer.name, layer) for layer in self._host.images]

    def _same_shape(self, _: object = None) -> list[tuple[str, Layer]]:
        image = self._session.image
        return [
            (other.name, other)
            for other in self._host.images
            if image not in (None, other) and form_of(other) == form_of(image)
        ]

    def _masks(self, _: object = None) -> list[tuple[str, Layer | str]]:
        layers = [layer for layer in self._host.inputs if isinstance(layer, Image | Labels)]
        return [("None", NO_MASK), *((layer.name, layer) for layer in layers)]
