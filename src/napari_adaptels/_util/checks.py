"""Argument checks whose messages name the argument and the cure."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable
from numbers import Real
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np


def check_number(name: str, value: object, *, zero: bool = False) -> float:
    """A finite number above 0, or from 0."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not math.isfinite(value) or float(value) < 0 or (value == 0 and not zero):
        least = "0 or more" if zero else "above 0"
        raise ValueError(f"{name} must be a finite number {least}, not {value}.")
    return float(value)


def check_count(name: str, value: object, *, zero: bool = False) -> int:
    if isinstance(value, Real) and zero and value < 0:
        raise ValueError(f"{name} must be a whole number, 0 or more, not {value}.")
    number = check_number(name, value, zero=zero)
    if not number.is_integer():
        raise ValueError(f"{name} must be a whole number, not {value}.")
    return int(number)


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not isinstance(value, Hashable) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_numbers(name: str, values: object) -> np.ndarray:
    """An array of finite floats."""
    import numpy as np  # Not above, so that the command's --help stays quick.

    try:
        numbers = np.asarray(values, dtype=float)
    except TypeError, ValueError:
        raise TypeError(f"{name} must hold numbers, not {values!r}.") from None
    if not np.isfinite(numbers).all():
        raise ValueError(f"{name} must hold finite numbers, not {values!r}.")
    return numbers


def check_spacing(spacing: object, ndim: int) -> tuple[float, ...]:
    """One pixel size per spatial axis; None means 1 on each."""
    if spacing is None:
        return (1.0,) * ndim
    sizes = check_numbers("spacing", spacing)
    if sizes.shape != (ndim,) or (sizes <= 0).any():
        raise ValueError(
            f"spacing must be {ndim} numbers above 0, one per spatial axis, not {spacing!r}."
        )
    return tuple(sizes.tolist())
