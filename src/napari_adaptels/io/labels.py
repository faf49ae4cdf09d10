"""Saving label images."""

from numpy.typing import ArrayLike

from .._image.placement import Placement
from .._util.lazy import Array
from .formats import BY_ENDING, HDF5, LABELS, TIFF, ZARR
from .image import Image, place_labels
from .paths import AnyPath, atomic, check_ending

WRITTEN_IN_PARTS = (*TIFF, *ZARR, *HDF5)


def require_writer(path: AnyPath) -> None:
    """Name a missing extra before the work whose result it would save."""
    BY_ENDING[check_ending(path, LABELS, "a label image")].load()


def write_labels(
    path: AnyPath, labels: ArrayLike | Array, like: Image | Placement | None = None
) -> None:
    """Save labels as TIFF, OME-Zarr, NIfTI, MRC, NRRD, HDF5 or PNG, by the ending of `path`.

    `like` is the image that they were made from, or its placement, and gives axes and
    calibration. TIFF holds any labels; another format raises ValueError if it cannot. Neither
    that image nor a zarr store of other content is ever replaced.
    """
    suffix = check_ending(path, LABELS, "a label image")
    placed, module = place_labels(labels, like), BY_ENDING[suffix].load()
    with atomic(path, placed.placement.header.path) as draft:
        module.write(draft, placed if suffix in WRITTEN_IN_PARTS else placed.loaded())
