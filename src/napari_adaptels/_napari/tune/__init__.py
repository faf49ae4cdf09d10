"""The Tune widget."""

from .widget import TuneWidget

__all__ = ["TuneWidget"]
