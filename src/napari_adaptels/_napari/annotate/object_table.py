"""The table of objects, as Qt shows it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QObject, Qt

from ..._image.placement import Placement

if TYPE_CHECKING:
    from pandas import DataFrame

_ROOT = QModelIndex()


def titles_of(table: DataFrame, placement: Placement) -> dict[str, str]:
    """The columns that are shown, in their order."""
    is_volume, unit = "surface" in table, placement.unit or "px"
    titles = {
        "checked": "✓",
        "label": "Label",
        "name": "Name",
        "frame": "Frame",
        "reason": "Odd",
        "area": f"Volume\n{unit}³" if is_volume else f"Area\n{unit}²",
        "num_pixels": "Voxels" if is_volume else "Pixels",
        "pieces": "Pieces",
        "roundness": "Round-\nness",
        "surface": f"Surface\n{unit}²",
        "perimeter": f"Perimeter\n{unit}",
        **{f"extent-{n}": f"Extent {a}\n{unit}" for n, a in enumerate(placement.axes)},
        **{
            c: f"Intensity\n{c.partition('-')[2]}".strip()
            for c in table
            if c.startswith("intensity_mean")
        },
        "suspicion": "Suspicion",
    }
    return {column: title for column, title in titles.items() if column in table}


class ObjectRows(QAbstractTableModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.table: DataFrame | None = None
        self._titles: dict[str, str] = {}

    def show(self, table: DataFrame | None, titles: dict[str, str] | None = None) -> None:
        self.beginResetModel()
        self.table, self._titles = table, self._titles if titles is None else titles
        self.endResetModel()

    def rowCount(self, parent: QModelIndex = _ROOT) -> int:
        return 0 if self.table is None or parent.isValid() else len(self.table)

    def columnCount(self, parent: QModelIndex = _ROOT) -> int:
        return 0 if self.table is None else len(self._titles)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        is_title = orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return [*self._titles.values()][section] if is_title else None

    def data(self, index: QModelIndex, role: int = 0) -> Any:
        if self.table is None or role != Qt.ItemDataRole.DisplayRole:
            return None
        column = [*self._titles][index.column()]
        value = self.table[column].iat[index.row()]
        if isinstance(value, np.bool_):
            return "✓" * bool(value)
        if isinstance(value, str) or column in ("label", "frame"):
            return str(value)
        return (
            f"{value:,.0f}"
            if abs(value) >= 1000
            else f"{value:.4g}"
            if abs(value) >= 10
            else f"{value:.3g}"
        )

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if self.table is not None and column >= 0:
            by, rises = [*self._titles][column], order == Qt.SortOrder.AscendingOrder
            self.show(self.table.sort_values(by, ascending=rises, kind="stable", ignore_index=True))
