"""The world of a medical scanner, as NIfTI and ITK state it."""

import numpy as np

from .._image.placement import Placement
from .._image.units import convert

# Ours and NIfTI's x and y run right and anterior. ITK's run against them, and so do those of any
# other image in Slicer and ITK-SNAP.
TURN = np.diag([1.0, -1, -1, 1])


def reversed_axes(affine: np.ndarray) -> np.ndarray:
    """Between x, y, z and z, y, x."""
    return affine[np.ix_([2, 1, 0, 3], [2, 1, 0, 3])]


def in_space(placement: Placement, unit: str | None) -> np.ndarray:
    """The affine of z, y and x. A plane gets a z of 1."""
    affine, space = np.eye(4), placement.space
    if placement.spacing is not None or placement.units[-1] is None:  # Not if it is half known.
        rows = placement.affine[np.ix_(space, [*space, -1])]
        factor = convert(1, placement.units[space[-1]], unit)
        affine[3 - len(space) : 3, 3 - len(space) :] = rows * factor
    return affine
