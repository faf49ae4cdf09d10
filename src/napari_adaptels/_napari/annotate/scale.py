"""The scale of the segments that the brush paints."""

from dataclasses import replace
from typing import Any

from ..._methods.table import METHODS
from ..common.controls import LogSlider
from ..common.host import Host


class BrushScale(LogSlider):
    def __init__(self, host: Host) -> None:
        super().__init__(50, 1, 3000, "The scale of the segments, as under Superpixels.", " ")
        self._session = host.session
        self.changed.connect(self._apply)

    def follow(self) -> None:
        if (result := self._session.result) is not None:
            settings = result.settings
            is_size = METHODS[settings.method].scale == "segment_size"
            size = settings.segment_size or result.subject.usual_segment_size(settings)
            self.set_span(*(10, 300_000) if is_size or settings.energy == "region" else (1, 3000))
            if not self.slider.isSliderDown():
                self.show_value(size if is_size else settings.threshold or self.value)

    def _apply(self, value: float) -> None:
        settings = self._session.settings
        changes: dict[str, Any] = {"n_segments": None, METHODS[settings.method].scale: value}
        self._session.apply(replace(settings, **changes))
