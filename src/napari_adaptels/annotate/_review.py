"""One table of all objects, with those that look wrong first."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._grid.boxes import corner_of, faces_touched, shape_of, widened, with_axis
from .._image.labels import check_labels
from .._image.measures import channels_of
from .._util.checks import check_choice, check_spacing
from .._util.lazy import as_sliceable
from .._util.workers import Progress, Workers
from ..regions import region_table
from ._components import Components
from ._surface_area import measure_surface_areas
from ._survey import frames_of
from ._traits import MARGIN, Traits, compute_roundness, traits_of

if TYPE_CHECKING:
    from pandas import DataFrame

_ODD = 3.0  # Deviations from the usual at which a reason is named.
_IN_PIECES = 8.0  # Counts as so many deviations.


def review_table(
    annotation: ArrayLike,
    image: ArrayLike | None = None,
    *,
    spacing: Sequence[float] | None = None,
    channel_axis: int | Literal["auto"] | None = "auto",
    channel_names: Sequence[str] | None = None,
    outlier_channels: Sequence[int] | None = None,
    time_axis: int | None = None,
    progress: Progress | None = None,
) -> DataFrame:
    """A row per object, the most suspicious first.

    Parameters
    ----------
    channel_names : sequence of str, optional
        One name per channel, to replace its index in the names of the intensity columns.
    outlier_channels : sequence of int, optional
        The indices of the channels whose edges count towards ``suspicion``. By default all.

    Returns
    -------
    pandas.DataFrame
        The columns of :func:`~napari_adaptels.region_table`, and: ``extent-0``, ... (of its box);
        ``perimeter``, or ``surface`` in 3D; ``roundness`` (circularity, or sphericity in 3D; 1 at
        most); ``pieces`` (connected components; diagonal neighbours are connected); ``on_border``;
        ``point-0``, ... (the index of a pixel deep inside it);
        ``suspicion`` (how unlike the others it is, in deviations) and the main ``reason``, if
        any stands out. With `time_axis`, a label has a row in each ``frame`` that holds it.
    """
    import pandas as pd

    labels = check_labels(annotation, "annotation")
    check_choice("time_axis", time_axis, (None, *range(-labels.ndim, labels.ndim)))
    time_axis, sizes = time_axis and time_axis % labels.ndim, check_spacing(spacing, labels.ndim)
    source = None if image is None else as_sliceable(image)
    axis, _ = channels_of(source, channel_axis, labels.shape)
    frames, tables = list(frames_of(labels.shape, time_axis, {})), []
    workers = Workers.checked(None, progress)
    for number, frame in enumerate(frames):
        pixels = None if source is None else np.asarray(source[with_axis(frame, axis)])
        table = region_table(
            labels[frame], pixels, spacing=spacing, channel_axis=axis, channel_names=channel_names
        )
        if pixels is not None:
            pixels = pixels[..., None] if axis is None else np.moveaxis(pixels, axis, -1)
            if outlier_channels is not None:
                pixels = pixels[..., list(outlier_channels)]
        share = workers.during(number / len(frames), (number + 1) / len(frames))
        table = _with_traits(table, labels[frame], pixels, np.array(sizes), share)
        if time_axis is not None:
            table.insert(1, "frame", number)
            table[f"point-{time_axis}"] += number
            places = [f"centroid-{time_axis}", *(f"bbox-{time_axis + n}" for n in (0, labels.ndim))]
            table[places] += number * (1 if spacing is None else sizes[time_axis])
            table = table.drop(columns=f"extent-{time_axis}")
        tables.append(table)
    table = _with_suspicion(pd.concat([each for each in tables if len(each)] or tables[:1]))
    return table.sort_values("suspicion", ascending=False, kind="stable", ignore_index=True)


def _with_traits(
    table: DataFrame,
    labels: np.ndarray,
    pixels: np.ndarray | None,
    sizes: np.ndarray,
    workers: Workers,
) -> DataFrame:
    import pandas as pd

    long = np.flatnonzero(np.array(labels.shape) > 1) if labels.size > 1 else np.zeros(1, int)
    components = Components.from_labels(labels)
    groups = components.group_by_label()
    boxes = [components.get_box(indices) for indices in groups]

    def measure(indices: np.ndarray) -> Traits:
        # Only the largest component: one stray pixel can stretch a label's box across the image.
        largest = components.select_largest(indices)
        box = widened(components.get_box(largest), [MARGIN] * labels.ndim, labels.shape)
        shape = np.take(shape_of(box), long)
        crop = None if pixels is None else pixels[box].reshape(*shape, -1)
        mask = labels[box] == components.labels[largest]
        traits = traits_of(mask.reshape(shape), crop, sizes[long])
        point = np.array(corner_of(box))
        point[long] += traits.inner_point
        return traits._replace(inner_point=tuple(point.tolist()))

    traits = pd.DataFrame(workers.map(measure, groups), columns=Traits._fields)
    points = np.reshape(traits.pop("inner_point").tolist(), (-1, labels.ndim)).astype(int)
    extents = np.reshape([shape_of(box) for box in boxes], (-1, labels.ndim)) * sizes
    # Dropping the axes of one pixel changes no flat index.
    squeezed = replace(components, shape=tuple(labels.shape[axis] for axis in long))
    component_areas = measure_surface_areas(squeezed, sizes[long])
    areas = np.array([component_areas[indices].sum() for indices in groups])
    volumes = table["num_pixels"].to_numpy() * sizes[long].prod()
    return table.assign(
        **{f"extent-{axis}": column for axis, column in enumerate(extents.T)},
        **{"surface" if long.size > 2 else "perimeter": areas},
        roundness=compute_roundness(volumes, areas, long.size),
        pieces=np.array([indices.size for indices in groups], int),
        **traits,
        on_border=np.array([bool(faces_touched(box, labels.shape)) for box in boxes], bool),
        **{f"point-{axis}": column for axis, column in enumerate(points.T)},
    )


def _with_suspicion(table: DataFrame) -> DataFrame:
    is_whole = ~table["on_border"].to_numpy()

    def oddness(values: ArrayLike, least: float) -> np.ndarray:
        """In robust deviations of the whole objects, which count as `least` or more."""
        values = np.asarray(values, float)
        known = values[np.isfinite(values) & (is_whole | (is_whole.sum() < 5))]
        if known.size < 3:
            return np.zeros(values.shape)
        middle = np.median(known)
        return np.nan_to_num((values - middle) / max(1.48 * np.median(abs(known - middle)), least))

    size, lumpiness = oddness(np.log(table["num_pixels"]), 0.1), table.pop("lumpiness")
    # The border makes an object small and oddly shaped by no fault of its own.
    outline = np.maximum(
        oddness(np.log(lumpiness.clip(lower=0).astype(float) + 0.01), 0.15),
        oddness(table.pop("stretch"), 0.1),
    )
    reasons = {
        "in pieces": _IN_PIECES * (table["pieces"].to_numpy() > 1),
        "large": size,
        "small": -size * is_whole,
        "odd shape": outline * np.where(is_whole, 1, 0.5),
        "weak edge": oddness(table.pop("weak_edge"), 0.1),
        "inner edge": np.maximum(
            *(oddness(table.pop(n), 0.1) for n in ("inner_edge", "unevenness"))
        ),
    }
    odd = np.array([*reasons.values()], float).clip(min=0)
    named = np.where(odd.max(axis=0) > _ODD, np.array([*reasons])[odd.argmax(axis=0)], "")
    return table.assign(suspicion=np.linalg.norm(odd, axis=0), reason=named)
