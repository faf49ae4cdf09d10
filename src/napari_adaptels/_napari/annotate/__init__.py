"""The Annotate widget."""

from .widget import AnnotateWidget

__all__ = ["AnnotateWidget"]
