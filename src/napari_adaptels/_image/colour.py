"""Black and white of a colour image. Both follow the values smoothly, with no step."""

from itertools import pairwise

import numpy as np

from .ranges import measure_spread

WHITES = (1, 255, 1023, 4095, 16383, 65535)
OVERSHOOT = 1.2  # Resampling and sharpening push floats a little past white.
_DARKEST, _TINY = 1 / 16, 1e-3  # From one to the other, floats cease to be a dark picture.


def colour_ranges(runs: np.ndarray, highest: float) -> np.ndarray:
    """(3, 2), from the runs of the three channels and the image's highest value."""
    own = np.array([measure_spread(channel)[:2] for channel in runs])
    low, top, values = own.min(), own.max(), runs[:, 2]
    if low == top or (top <= 1 and _are_multiples(values, 1)):  # Sparse spots on flat ground.
        top = highest
    is_offset = False
    if top % 1 or not _are_multiples(values, 1):
        white, is_offset = _white_near(top, OVERSHOOT), top > 255 * OVERSHOOT
    elif top <= 255:
        white = 255 if top > 1 else 1
    elif _are_multiples(values, 256) or _are_multiples(values, 257):  # Eight bits, widened.
        white = max(65535, top)
    else:
        white, is_offset = _white_near(top, 1), True
    # Where 0 is plainly not black, as after standardising or on a camera's offset, each channel's
    # own range takes over.
    ratio = low / top if top > 0 else -float(low < 0)
    share = np.interp(ratio, (-0.3, -0.15, 0.7, 0.85), (1, 0, 0, float(is_offset and low < top)))
    own[own[:, 0] == own[:, 1], 1] += top - low or 1
    return (1 - share) * np.array([0.0, white]) + share * own


def _are_multiples(values: np.ndarray, step: int) -> bool:
    return bool((values == np.rint(values / step) * step).all())


def _white_near(top: float, overshoot: float) -> float:
    """The usual white that `top` is near, or else `top` itself."""
    if not _TINY < top < WHITES[-1] * (overshoot + 0.2):
        return max(top, 1e-300)
    knots = [(_TINY, _TINY), (_DARKEST, 1.0)]
    for white, following in pairwise((*WHITES, np.inf)):
        past = white * (overshoot + 0.2)
        knots += [(white * overshoot, white), (past, past)]
        if following < np.inf:
            unlike = max(following / 8, past)
            knots += [(unlike, unlike), (following / 2, following)]
    tops, whites = np.log(knots).T
    return float(f"{np.exp(np.interp(np.log(top), tops, whites)):.9g}")
