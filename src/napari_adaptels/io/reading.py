"""From a path to an image whose axes are settled."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .._image.placement import Placement
from .._util.checks import check_count, check_number, check_spacing
from .arrays import load
from .image import Image, without_channels
from .levels import at_level, at_resolution
from .opening import Opening, Scene
from .paths import AnyPath, blaming
from .sources import open_image

_FEW_PLANES = 4  # So few are as likely to be channels as slices.


def read_image(
    path: AnyPath,
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    unit: str | None = None,
    lazy: bool = False,
    scene: Scene | None = None,
    level: int | None = None,
    resolution: float | None = None,
) -> Image:
    """Open an image file, a folder of slices or a DICOM series.

    Parameters
    ----------
    path : str or Path
    axes : str, optional
        One letter of TZCYXS per stored axis, in place of what the file says.
    spacing : sequence of float, optional
        The full image's pixel size along (Z,) Y and X, in place of the file's spacing and unit.
    unit : str, optional
        The unit of `spacing`.
    lazy : bool
        Give a dask array, where the format can be read in parts. OME-Zarr always does.
    scene : int or str, optional
        Which image of a file that holds several: a number from 0, a name, or the path of an HDF5
        dataset. See :func:`list_scenes`.
    level : int, optional
        Of the file's pyramid, where 0 is the full image. Without one, each level halves it.
    resolution : float, optional
        In place of `level`: µm per pixel along Y and X.

    Returns
    -------
    Image
        With `data`, `axes`, `spacing` and `unit`. T, Z, Y and X come in this order, and S last.
    """
    how = Reading(axes, spacing, unit, level, resolution)
    image = how.open(path, 0 if lazy else math.inf, scene)
    if how.is_reduced and not lazy:
        with blaming(path):
            return replace(image, data=load(image.data))
    return image


@dataclass(frozen=True)
class Reading:
    """What the user says of an image, and at which resolution it is wanted."""

    axes: str | None = None
    spacing: Sequence[float] | None = None
    unit: str | None = None
    level: int | None = None
    resolution: float | None = None

    def __post_init__(self) -> None:
        if self.level is not None and self.resolution is not None:
            raise ValueError("Give level or resolution, not both.")
        if self.level is not None:
            check_count("level", self.level, zero=True)
        if self.resolution is not None:
            check_number("resolution", self.resolution)

    @property
    def is_reduced(self) -> bool:
        return bool(self.level or self.resolution)

    def open(self, path: AnyPath, lazy_above: float, scene: Scene | None = None) -> Image:
        image = open_image(path, Opening(0 if self.is_reduced else lazy_above, scene=scene))
        with blaming(path):
            image = in_order(_named(image, self.axes) if self.axes else _guessed(image, path))
            if self.spacing is not None or self.unit:
                count = len(image.spatial_axes)
                sizes = None if self.spacing is None else check_spacing(self.spacing, count)
                image = replace(image, placement=image.placement.respaced(sizes, self.unit))
            if self.level:
                image = at_level(image, self.level)
            elif self.resolution:
                image = at_resolution(image, self.resolution)
        return image.with_header(path=Path(path).absolute())


def read_labels(path: AnyPath, *, scene: Scene | None = None) -> Image:
    """Open a label image as integers in memory. A palette is ignored."""
    return labels_in(in_order(open_image(path, Opening(as_labels=True, scene=scene))), path)


def labels_in(image: Image, path: AnyPath) -> Image:
    with blaming(path):
        data = load(image.data)
        if data.size != math.prod(image.label_shape):
            raise ValueError("It has colours or channels, but labels are one number per pixel.")
        if data.dtype.kind == "f":
            if not (np.isfinite(data) & (data == np.rint(data))).all():
                raise ValueError("Its values are not whole numbers, so they are not labels.")
            data = data.astype(np.int64)
    axes = image.label_axes
    axes = axes.replace("Q", "Z") if axes == "QYX" else axes
    return replace(image, data=data.reshape(image.label_shape), axes=axes, coarser=())


def _named(image: Image, axes: str) -> Image:
    shape, axes = image.data.shape, axes.upper()
    if image.axes.endswith("S") and len(axes) == len(shape) - 1:
        axes += "S"
    if not (len(set(axes)) == len(axes) == len(shape) and set("YX") <= set(axes) <= set("TZCYXS")):
        raise ValueError(
            f"axes must have a different letter of TZCYXS for each axis of its shape {shape}, "
            f"Y and X among them, not {axes!r}."
        )
    if "S" in axes and shape[axes.index("S")] not in (3, 4):
        raise ValueError(f"S in axes means RGB(A), which the shape {shape} is not. Use C.")
    return _renamed(image, axes)


def _renamed(image: Image, axes: str) -> Image:
    """The file's calibration stays for the axes that remain space, or time."""
    if axes == image.axes:
        return image
    placement = _placement_for(image, axes, range(len(axes)))
    if image.placement.spacing and not placement.spacing:  # Half a calibration would mislead.
        placement = Placement.of(placement.axes)
    is_kept = "C" in axes and axes.find("C") == image.axes.find("C")
    names = image.channel_names if is_kept else ()
    return Image(image.data, axes, channel_names=names, coarser=image.coarser, placement=placement)


def _placement_for(image: Image, axes: str, order: Sequence[int]) -> Placement:
    """For an array with these axes, which were the image's in this order."""
    placed = [index for index, axis in enumerate(image.axes) if axis not in "CS"]
    sources = [
        placed.index(old) if old in placed else None
        for old, axis in zip(order, axes, strict=True)
        if axis not in "CS"
    ]
    return image.placement.rearranged(without_channels(axes), sources)


def _guessed(image: Image, path: AnyPath) -> Image:
    """One long unnamed axis is depth, as ImageJ takes it. Anything else must be said."""
    shape = image.data.shape
    unnamed = [index for index, axis in enumerate(image.axes) if axis == "Q"]
    if not unnamed:
        return image
    long = [index for index in unnamed if shape[index] > 1]
    free = [axis for axis in "ZTC" if axis not in image.axes]
    letters = list(image.axes)
    for index, letter in zip(sorted(unnamed, key=lambda i: -shape[i]), free, strict=False):
        letters[index] = letter
    guess = "".join(letters)
    doubt = f"It does not say whether the axes of its shape {shape} are depth, time or channels."
    if len(long) > 1 or "Q" in guess or any(shape[index] <= _FEW_PLANES for index in long):
        raise ValueError(
            f"{doubt} That is ambiguous: name them with --axes (in Python, axes=), with Z for "
            f"depth, T for time and C for channels, such as {guess}."
        )
    if long:
        warnings.warn(
            f"{path}: {doubt} They are taken as {guess}; --axes (in Python, axes=) changes that.",
            stacklevel=4,
        )
    return _renamed(image, guess)


def in_order(image: Image) -> Image:
    """T, Z, Y and X in this order, and S last. C stays where it is."""
    order = sorted(range(len(image.axes)), key=lambda index: "CQTZYXS".index(image.axes[index]))
    if "C" in image.axes:
        order.insert(image.axes.replace("S", "").index("C"), order.pop(0))
    if order == sorted(order):
        return image
    axes = "".join(image.axes[index] for index in order)
    return image.mapped(
        lambda data: data.transpose(order), axes=axes, placement=_placement_for(image, axes, order)
    )
