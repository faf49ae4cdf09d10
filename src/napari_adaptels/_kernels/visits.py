"""A visit: a pixel and the path that reached it, packed into one 64-bit integer.

From the highest bit to the lowest:

    | path length: 13 | number of the last step: 5 | path cost: 14 | the pixel's flat index: 32 |

A step to a neighbour is packed alike, with a cost of 0 and an offset in place of the index. One
addition then makes the neighbour's visit and one store keeps it, where separate fields would take
four of each for every neighbour of every pixel. A bare flat index is the visit of a seed.
"""

import numpy as np

from .jit import inline
from .pixels import INDEX

_COST_AT, _STEP_AT, _LENGTH_AT = 32, 46, 51
_COST_MASK, _STEP_MASK, _LENGTH_MASK = 0x3FFF, 0x1F, 0xFFF  # The length leaves the sign bit alone.
_PER_PIXEL = 2  # Lengths count half pixels. Steps round up, so they never understate one.
MAX_REACH = 508  # So that a path capped at the reach, and one more step, still fit the length.


def pack_steps(offsets: list[int], spans: list[float], reach: float) -> tuple[int, ...]:
    """Steps from flat offsets and Euclidean lengths; those longer than the reach are capped."""
    return tuple(
        offset
        + (number << _STEP_AT)
        + (int(np.ceil(min(span, reach + 1) * _PER_PIXEL)) << _LENGTH_AT)
        for number, (offset, span) in enumerate(zip(offsets, spans, strict=True))
    )


@inline
def take_step(visit: int, step: int) -> int:
    """The neighbour's visit. `visit` must hold no step: it is a seed, or from `settled`."""
    return visit + step


@inline
def pixel_of(visit: int) -> int:
    return visit & INDEX


@inline
def cost_of(visit: int) -> int:
    """What the path cost before its last step, or with it once the visit is `settled`."""
    return visit >> _COST_AT & _COST_MASK


@inline
def step_of(visit: int) -> int:
    """The place of the last step among those given to `pack_steps`."""
    return visit >> _STEP_AT & _STEP_MASK


@inline
def settled(visit: int, cost: int) -> int:
    """The same pixel and path length at a new cost, with the step cleared for the next one."""
    return visit >> _LENGTH_AT << _LENGTH_AT | cost << _COST_AT | pixel_of(visit)


@inline
def packed_length(pixels: float) -> int:
    """A path length as `is_as_long` and `with_length` take it."""
    return int(pixels * _PER_PIXEL) << _LENGTH_AT


@inline
def is_as_long(visit: int, length: int) -> bool:
    """The length is the highest field, so whole words compare as their lengths do."""
    return visit >= length


@inline
def with_length(visit: int, length: int) -> int:
    return visit & ~(_LENGTH_MASK << _LENGTH_AT) | length
