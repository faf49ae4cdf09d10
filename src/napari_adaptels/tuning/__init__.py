"""Choosing settings: sweep them and compare, or fit them to an annotation."""

from .fitting import Fit, fit
from .sweeping import Sweep, sweep
from .trials import Trial

__all__ = ["Fit", "Sweep", "Trial", "fit", "sweep"]
