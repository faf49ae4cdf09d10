"""The size and the surface of each label."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .._image.labels import check_labels
from .._util.checks import check_spacing
from .._util.classes import LabelClass
from ..regions import region_table

if TYPE_CHECKING:
    from pandas import DataFrame

_LARGEST_MESHED = 2**24  # Voxels in a label's box. Larger ones are sampled more coarsely.


def label_sizes(
    annotation: ArrayLike,
    spacing: Sequence[float] | None = None,
    classes: Mapping[int, LabelClass] | None = None,
) -> DataFrame:
    """A row per label: ``label``, ``name``, ``voxels``, and ``volume`` in the unit of `spacing`."""
    table = region_table(annotation, spacing=spacing)
    names = {label: name for label, (name, _) in (classes or {}).items()}
    table["name"] = [names.get(label, "") for label in table["label"]]
    table = table.rename(columns={"num_pixels": "voxels", "area": "volume"})
    return table[["label", "name", "voxels", "volume"]]


def label_surface(
    annotation: ArrayLike, label: int, spacing: Sequence[float] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The vertices and triangles of a closed surface around one label of a volume."""
    from scipy.ndimage import find_objects
    from skimage.measure import marching_cubes

    volume = check_labels(annotation, "annotation")
    if volume.ndim != 3:
        raise ValueError(f"A surface needs a volume of three axes, not shape {volume.shape}.")
    sizes, mask = check_spacing(spacing, 3), volume == label
    if not mask.any():
        raise ValueError(f"Nothing is painted with label {label}.")
    box = find_objects(mask.view(np.uint8))[0]
    step = math.ceil((mask[box].size / _LARGEST_MESHED) ** (1 / 3))
    # A block counts if any of it is painted, so that thin parts do not vanish.
    coarse = mask[box]
    for axis in range(3 if step > 1 else 0):
        coarse = np.logical_or.reduceat(coarse, range(0, coarse.shape[axis], step), axis)
    vertices, faces, *_ = marching_cubes(np.pad(coarse, 1), 0.5)
    corner = [part.start + (step - 1) / 2 for part in box]
    return ((vertices - 1) * step + corner) * sizes, faces
