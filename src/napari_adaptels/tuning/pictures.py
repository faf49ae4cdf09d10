"""Boundaries drawn over an image, and the contact sheet of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .._image.drawing import BOUNDARY_COLOUR, boundaries
from .._image.features import Features
from .._kernels.pixels import UNIT
from .trials import Trial

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TILE_PIXELS, _TILE_INCHES = 512, 4
_LARGEST_BACKDROP = 2048


@dataclass(frozen=True, eq=False)
class Backdrop:
    """A plane of the image as the methods see it, in its colours or else in grey."""

    rgb: np.ndarray  # uint8; thinned if the plane is large.
    plane: tuple[int | slice, ...]  # Its index in the labels.
    transposed: bool
    tallness: float  # Its physical height over its width.

    @classmethod
    def of(
        cls,
        features: Features,
        plane: tuple[int | slice, ...],
        spacing: Sequence[float],
        transposed: bool = False,
    ) -> Backdrop:
        """`spacing` is that of the plane's two axes."""
        values = features.as_image()[plane]
        height, width = np.multiply(values.shape[:2], spacing)
        step = -(-max(values.shape[:2]) // _LARGEST_BACKDROP)
        rgb = _to_rgb(values[::step, ::step] / np.float32(UNIT), features.rgb)
        if transposed:
            return cls(rgb.swapaxes(0, 1), plane, True, width / height)
        return cls(rgb, plane, False, height / width)

    def outlined(
        self, labels: np.ndarray, side: int, zoom: float = 1, middle: Sequence[float] = (0.5, 0.5)
    ) -> np.ndarray:
        """RGB that fits a square, around a place from 0 to 1. Resampling first keeps all lines."""
        extent = np.array([self.tallness, 1])
        shape = np.maximum(np.rint(extent * side / extent.max()).astype(int), 1)
        plane = labels[self.plane].T if self.transposed else labels[self.plane]
        picture = _resampled(self.rgb, shape, zoom, middle)
        lines = boundaries(_resampled(plane, shape, zoom, middle), BOUNDARY_COLOUR)[..., 3] > 0
        # The more crowded the lines, the more of the image shows through them.
        opacity = np.clip(1 - 1.5 * lines.mean(), 0.4, 0.85)
        picture[lines] = picture[lines] * (1 - opacity) + np.array(BOUNDARY_COLOUR[:3]) * opacity
        return picture


def _to_rgb(values: np.ndarray, is_lab: bool) -> np.ndarray:
    if is_lab:
        from skimage.color import lab2rgb

        # Rounding may leave a blue that no light has, of which lab2rgb would warn.
        values[..., 2] = np.minimum(values[..., 2], (values[..., 0] + 15.9) * 200 / 116)
        shown = lab2rgb(values)
    else:
        shown = values.max(axis=-1, keepdims=True).repeat(3, axis=-1) / 100
    return (shown.clip(0, 1) * 255).astype(np.uint8)


def _resampled(
    array: np.ndarray, shape: np.ndarray, zoom: float, middle: Sequence[float]
) -> np.ndarray:
    rows, columns = (
        ((((np.arange(new) + 0.5) / new - 0.5) / zoom + at) * old).astype(int)
        for old, new, at in zip(array.shape, shape, middle, strict=False)
    )
    return array.take(rows, axis=0).take(columns, axis=1)


def contact_sheet(trials: Sequence[Trial], backdrop: Backdrop) -> Figure:
    from matplotlib.figure import Figure

    rows = list(dict.fromkeys(trial.row for trial in trials))
    columns = sorted({trial.column for trial in trials})
    tallness = np.clip(backdrop.tallness, 0.25, 2)
    inches = _TILE_INCHES * len(columns), (_TILE_INCHES * tallness + 0.5) * len(rows)
    figure = Figure(figsize=inches, dpi=_TILE_PIXELS / _TILE_INCHES * 1.1, layout="constrained")
    grid = figure.subplots(len(rows), len(columns), squeeze=False)
    for axes in grid.flat:
        axes.set_axis_off()
    for trial in trials:
        axes = grid[rows.index(trial.row), columns.index(trial.column)]
        axes.imshow(backdrop.outlined(trial.labels, _TILE_PIXELS))
        axes.set_title(f"{trial.row}\n{trial.caption}: {trial.count:,} segments", size=11)
    return figure
