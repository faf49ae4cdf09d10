"""The measurements of one image in the summary."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .. import io
from .._image.units import full_name
from .._util.lazy import Array, is_lazy, parts_in_use
from ..io.opening import Opening
from ..io.reading import in_order, labels_in
from ..io.sources import open_image
from ..io.table import as_text
from ..regions import region_table

type Row = dict[str, Any]

_AREA_STATISTICS = ["sum", "mean", "median", "std", "min", "max"]
_MAX_LOADED_BYTES = 2**27


def measure_summary_rows(
    labels: Array, image: io.Image, mask: Array | None, class_names: Mapping[int, str] | None
) -> list[Row]:
    """Return a row per frame of instance labels, or with `class_names` per frame and class.

    Axes and calibration come from `image`, since a label file may be unable to store them.
    """
    pixel_area = math.prod(image.spacing or ())
    unit = as_text(full_name(image.unit or "pixel"))
    if not image.label_axes.startswith("T"):
        rows = _measure_frame(labels, mask, pixel_area, class_names)
    else:
        rows = [
            {"frame": index} | row
            for index in range(labels.shape[0])
            for row in _measure_frame(
                labels[index], None if mask is None else mask[index], pixel_area, class_names
            )
        ]
    return [row | {"unit": unit} for row in rows]


def _measure_frame(
    labels: Array, mask: Array | None, pixel_area: float, class_names: Mapping[int, str] | None
) -> list[Row]:
    pixel_counts = region_table(labels).set_index("label")["num_pixels"]
    if class_names is None:
        areas = (pixel_counts * pixel_area).agg(_AREA_STATISTICS)
        return [{"count": len(pixel_counts), **areas.add_prefix("area_").to_dict()}]
    analyzed_count = math.prod(labels.shape)
    if mask is not None:
        analyzed_count = sum(int(np.count_nonzero(block)) for block in parts_in_use(mask))
    return [
        {
            "label": label,
            "class": as_text(class_names.get(label, "")),
            "area": count * pixel_area,
            "share": count / analyzed_count if analyzed_count else math.nan,
        }
        for label, count in sorted((dict.fromkeys(class_names, 0) | pixel_counts.to_dict()).items())
    ]


def open_written_labels(path: Path, shape: tuple[int, ...]) -> Array:
    """Open the labels of an earlier run as integers of `shape`; large ones stay on disk."""
    image = in_order(open_image(path, Opening(_MAX_LOADED_BYTES, as_labels=True)))
    data = image.data if is_lazy(image.data) else labels_in(image, path).data
    if data.dtype.kind == "f":  # MRC stores labels above 65,535 as float32.
        data = data.astype(np.uint32)
    labels: Array = data.reshape(shape)
    return labels
