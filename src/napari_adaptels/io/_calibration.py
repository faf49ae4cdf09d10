"""Pixel sizes and frame intervals that a file gives only as a list of coordinates."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

# Maps an axis letter to its (step, unit, origin), as `Placement.along_axes` takes it.
type AxisCalibration = dict[str, tuple[Any, object, float]]

_STEP_TOLERANCE = 0.25  # Relative. Stages and clocks jitter, but a skipped plane doubles a step.


def compute_uniform_step(coordinates: ArrayLike) -> float:
    """Return the absolute mean step of `coordinates`, or 0 unless they are evenly spaced."""
    steps = np.diff(np.asarray(coordinates, float))
    if not steps.size or not np.allclose(steps, steps.mean(), rtol=_STEP_TOLERANCE, atol=0):
        return 0.0
    return float(f"{abs(steps.mean()):.7g}")
