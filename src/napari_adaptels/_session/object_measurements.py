"""The table of an annotation's objects, as it is reviewed and exported."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._image.placement import Placement
from .._util.workers import Progress
from ..annotate import review_table
from ..annotate.work import Mark
from ..io.arrays import load
from ..io.image import Image
from ..io.outlines import Classes
from ..io.table import with_units

if TYPE_CHECKING:
    from pandas import DataFrame


def format_channel_name(channel_names: Sequence[str], index: int) -> str:
    """Return the name of the channel at `index`, or a numbered one if there are no names."""
    return channel_names[index] if index < len(channel_names) else f"channel {index + 1}"


def measure_objects(
    labels: np.ndarray,
    placement: Placement,
    image: Image | None,
    annotated_channels: Sequence[str],
    progress: Progress | None = None,
) -> DataFrame:
    """Return the review table of `labels`, with the intensities of every channel of `image`.

    Outliers are scored on the channels named in `annotated_channels`, or on all if none matches.
    """
    pixels = None
    channel_names: Sequence[str] = ()
    outlier_channels = []
    if image is not None:
        pixels = load(image.data)
        if image.channel_axis is not None:
            pixels = np.moveaxis(pixels, image.channel_axis, -1)
        pixels = pixels.reshape(*labels.shape, -1)
        channel_count = pixels.shape[-1]
        if len(image.channel_names) == channel_count > 1:
            channel_names = image.channel_names
        outlier_channels = [
            index
            for index in range(channel_count)
            if format_channel_name(channel_names, index) in annotated_channels
        ]
    table = review_table(
        labels,
        pixels,
        spacing=placement.label_spacing,
        channel_axis=-1,
        channel_names=channel_names or None,
        outlier_channels=outlier_channels or None,
        time_axis=placement.axes.index("T") if "T" in placement.axes else None,
        progress=progress,
    )
    if pixels is not None and pixels.shape[-1] == 1:
        return table.rename(columns={f"intensity_{n}-0": f"intensity_{n}" for n in ("mean", "std")})
    return table


def marks_in(table: DataFrame, placement: Placement) -> list[Mark]:
    """What each row would be marked as. Frames count from the start of the whole image."""
    frames = np.zeros(len(table), int)
    if "frame" in table:
        frames = table["frame"].to_numpy() + placement.corner[placement.axes.index("T")]
    columns = table["label"].tolist(), frames.tolist(), table["num_pixels"].tolist()
    return list(zip(*columns, strict=True))


def exported_rows(
    table: DataFrame, placement: Placement, checked: frozenset[Mark], classes: Classes | None
) -> DataFrame:
    table["checked"] = [mark in checked for mark in marks_in(table, placement)]
    table = table.sort_values([c for c in ("frame", "label") if c in table])
    table = with_units(table.drop(columns=table.filter(like="point-").columns), placement, classes)
    return _without_channel_axis(table, placement.axes) if "C" in placement.axes else table


def _without_channel_axis(table: DataFrame, axes: str) -> DataFrame:
    """A layer has it, of length 1, to lie on its image. Files do not."""
    for name, letters in (("centroid", axes), ("extent", axes), ("bbox", 2 * axes)):
        columns = [f"{name}-{n}" for n in range(len(letters))]
        kept = [column for column, letter in zip(columns, letters, strict=True) if letter != "C"]
        table = table.drop(columns=list({*columns} - {*kept}))
        table = table.rename(columns=dict(zip(kept, columns, strict=False)))
    return table
