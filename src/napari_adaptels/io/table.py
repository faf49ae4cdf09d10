"""The region table as CSV."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._image.measures import Columns, Measures, measure_labels
from .._image.placement import Placement
from .._image.units import full_name
from .._util.lazy import Array
from .._util.workers import Workers
from ..regions import name_channel_columns
from .image import Image, place_labels
from .outlines import Classes
from .paths import AnyPath, atomic, check_ending

if TYPE_CHECKING:
    from pandas import DataFrame

ENDINGS = (".csv",)
_ROWS_AT_ONCE = 2**16
_DIGITS = 7  # Of the measurements that go with outlines. QuPath keeps no more.


def write_table(
    path: AnyPath,
    labels: ArrayLike | Array,
    like: Image | Placement | None = None,
    *,
    intensities: bool = True,
    classes: Classes | None = None,
    stains: bool = False,
) -> None:
    """Save :func:`region_table` as CSV, in the unit of `like` and with its intensities.

    Intensity columns end in the channel's name, as in `intensity_mean-DAPI`, if `like` has
    `channel_names`. A `unit` column names the unit, and with `classes` a `class` column names
    each label. The positions of a crop count from the corner of the whole image. Lazy arrays
    stay on disk.
    """
    LabelTable.of(labels, like, classes, intensities=intensities, stains=stains).save(path)


@dataclass(frozen=True, eq=False)
class LabelTable:
    """Labels with their measurements, which are taken once, when the first file needs them."""

    labels: Image
    image: Image | None
    classes: Classes | None
    stains: bool
    workers: Workers

    @classmethod
    def of(
        cls,
        labels: ArrayLike | Array,
        like: Image | Placement | None,
        classes: Classes | None,
        *,
        intensities: bool = True,
        stains: bool = False,
        workers: Workers | None = None,
    ) -> LabelTable:
        image = like if isinstance(like, Image) and intensities else None
        if stains:
            check_has_stains(image)
        return cls(
            place_labels(labels, like), image, classes, stains, workers or Workers.checked(None)
        )

    @cached_property
    def measures(self) -> Measures:
        labels, image = self.labels, self.image
        pixels, axis = (None, None) if image is None else (image.data, image.channel_axis)
        workers = self.workers.during(0, 0.3)
        return measure_labels(labels.data, pixels, labels.label_spacing, axis, self.stains, workers)

    def get_columns(self, rows: np.ndarray) -> Columns:
        """Return the measurements in `rows` of `measures`, with the image's channel names."""
        channel_names = self.image.channel_names if self.image else ()
        return name_channel_columns(self.measures.columns(rows), channel_names)

    def save(self, path: AnyPath) -> None:
        import pandas as pd

        check_ending(path, ENDINGS, "a table")
        rows = self.measures.rows

        def part(start: int) -> DataFrame:
            self.workers.during(0.3, 1).report(start / max(rows.size, 1))
            columns = self.get_columns(rows[start : start + _ROWS_AT_ONCE])
            return with_units(pd.DataFrame(columns), self.labels.placement, self.classes)

        write_csv(path, part(0), map(part, range(_ROWS_AT_ONCE, rows.size, _ROWS_AT_ONCE)))

    def measurements_of(self, labels: Sequence[int]) -> Iterator[dict[str, float]]:
        """What an outline does not show by itself, but for what is not a number."""
        columns = self.get_columns(self.measures.rows_of(labels))
        _count_from_the_whole(columns, self.labels.placement)
        names = [name for name in columns if name != "label" and not name.startswith("bbox")]
        values = np.column_stack([columns[name] for name in names]).astype(float)
        with np.errstate(all="ignore"):
            scale = 10 ** (_DIGITS - 1 - np.floor(np.log10(abs(values)))).clip(0, 22)
            values = np.rint(values * scale) / scale
        for row, is_whole in zip(values, np.isfinite(values).all(axis=1).tolist(), strict=True):
            pairs = zip(names, row.tolist(), strict=True)
            yield dict(pairs) if is_whole else {k: v for k, v in pairs if math.isfinite(v)}


def check_has_stains(image: Image | None) -> None:
    if image is None or "S" not in image.axes:
        raise ValueError("Stains can be measured only in an RGB image.")


def with_units(table: DataFrame, placement: Placement, classes: Classes | None) -> DataFrame:
    """A table that has the columns of :func:`region_table`. It is changed."""
    _count_from_the_whole(table, placement)
    if classes:
        names = {label: as_text(name) for label, (name, _) in classes.items()}
        table.insert([*table].index("label") + 1, "class", table["label"].map(names))
    if placement.unit:
        table["unit"] = as_text(full_name(placement.unit))
    return table


def _count_from_the_whole(columns: Any, placement: Placement) -> None:
    """Positions from the first pixel of the whole image, at full resolution."""
    sizes = placement.label_spacing or (1,) * len(placement.axes)
    for axis, start in enumerate(placement.offset):
        for name in (f"centroid-{axis}", f"bbox-{axis}", f"bbox-{axis + len(sizes)}"):
            columns[name] = columns[name] + start * sizes[axis]
    for axis, step in enumerate(placement.steps):
        columns[f"centroid-{axis}"] += (step - 1) / 2 * sizes[axis] / step


def write_csv(path: AnyPath, table: DataFrame, more: Iterable[DataFrame] = ()) -> None:
    check_ending(path, ENDINGS, "a table")
    with atomic(path) as draft:
        # Excel needs the mark to read names beyond ASCII.
        text_columns = table.filter(["image", "scene", "model", "labels", "error"]).dropna(
            how="all"
        )
        names = {*table.columns, *map(str, text_columns.to_numpy().flat)}
        has_names = "class" in table or not "".join(names).isascii()
        encoding = "utf-8-sig" if has_names else "utf-8"
        with draft.open("w", encoding=encoding, errors="replace", newline="") as file:
            table.to_csv(file, index=False)
            for part in more:
                part.to_csv(file, index=False, header=False)


def as_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
