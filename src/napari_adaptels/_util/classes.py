"""The names and colours of labels."""

from typing import NamedTuple


class LabelClass(NamedTuple):
    """What a label of an annotation stands for. The colour is "#rrggbb"."""

    name: str
    colour: str | None = None
