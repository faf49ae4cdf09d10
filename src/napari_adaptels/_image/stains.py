"""The amounts of haematoxylin, eosin and DAB in a colour, after Ruifrok and Johnston (2001)."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from .colour import OVERSHOOT, WHITES

STAINS = ("haematoxylin", "eosin", "dab")
_MAX_UNIT_FLOAT = 16  # Division by a blank image leaves some values well above a white of 1.


@cache
def unmixing() -> np.ndarray:
    """From the optical densities of red, green and blue to those of the stains."""
    from skimage.color import rgb_from_hed

    return np.linalg.inv(rgb_from_hed / np.linalg.norm(rgb_from_hed, axis=1, keepdims=True))


@cache
def densities(white: float) -> np.ndarray:
    """Of evenly spaced values from black to white. Black counts as one step above it."""
    steps = int(white) if white > 1 else 2**16 - 1
    return -np.log10(np.arange(steps + 1).clip(min=1) / steps)


def estimate_white(dtype: np.dtype, crops: Iterable[np.ndarray]) -> float:
    """The value of white: the smallest usual one that the maximum of `crops` does not exceed.

    A 12-bit camera's values are stored as uint16, and floats can range from 0 to 255. For uint8,
    `crops` is not read.
    """
    if dtype.kind != "f" and dtype.str[1:] not in ("u1", "u2"):
        raise ValueError(f"Stains need uint8, uint16 or floating-point values, not {dtype}.")
    if dtype == np.uint8:
        return 255
    maximum = max(
        (float(crop.max(initial=0, where=np.isfinite(crop))) for crop in crops), default=0
    )
    if dtype.kind == "f":
        if maximum < _MAX_UNIT_FLOAT:
            return 1
        maximum /= OVERSHOOT
    return next((white for white in WHITES[1:] if maximum <= white), WHITES[-1])
