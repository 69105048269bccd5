"""A data frame on screen. Only the visible cells are ever formatted."""

from typing import cast

import numpy as np
import pandas as pd
from natsort import natsorted, ns
from qtpy.QtCore import QAbstractTableModel, QItemSelectionModel, QModelIndex, Qt
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView


class TableView(QTableView):
    def __init__(self, *, sorts: bool = False) -> None:
        """With `sorts`, a click on a heading sorts by it, and so the tables that follow."""
        super().__init__()
        self._model = _Model(self)
        self._given = pd.DataFrame()
        self._sorted_by: tuple[str, bool] | None = None
        self.setModel(self._model)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.selection = cast(QItemSelectionModel, self.selectionModel())
        header = cast(QHeaderView, self.verticalHeader())
        header.hide()
        header.setDefaultSectionSize(20)
        self._headings = cast(QHeaderView, self.horizontalHeader())
        self._headings.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self._headings.setResizeContentsPrecision(10)
        if sorts:
            self._headings.sectionClicked.connect(self._on_heading)
            self._headings.setToolTip("Click to sort")
        self.setMinimumHeight(120)

    @property
    def table(self) -> pd.DataFrame:
        """In the order shown."""
        return self._model.table

    def show_table(self, table: pd.DataFrame) -> None:
        same_columns = table.columns.equals(self.table.columns)
        self._model.beginResetModel()
        self._given, self._model.arrows = table, {}
        self._model.order = np.arange(len(table))
        if self._sorted_by and self._sorted_by[0] in table:
            name, rising = self._sorted_by
            self._model.order = _order(table[name], rising)
            self._model.arrows = {name: " ▲" if rising else " ▼"}
            table = table.iloc[self._model.order].reset_index(drop=True)
        self._model.table = table
        self._model.endResetModel()
        if not same_columns:
            self.resizeColumnsToContents()

    def _on_heading(self, section: int) -> None:
        """Rising, then falling, then as it came. The selected row stays selected."""
        name, row = self.table.columns[section], self.currentIndex().row()
        selected = self._model.order[row] if row >= 0 else -1
        following = {(name, True): (name, False), (name, False): None}
        self._sorted_by = following.get(self._sorted_by or ("", True), (name, True))
        self.show_table(self._given)
        self.resizeColumnToContents(section)
        for again in np.flatnonzero(self._model.order == selected):
            self.setCurrentIndex(self._model.index(int(again), section))
        self.scrollToTop()


def _order(values: pd.Series, rising: bool) -> np.ndarray:
    """Blanks come last either way, and "region 2" before "region 10"."""
    values = values.reset_index(drop=True)
    if not pd.api.types.is_numeric_dtype(values):
        names = natsorted(set(values.dropna()) - {""}, alg=ns.IGNORECASE)
        values = values.map({name: rank for rank, name in enumerate(names)}).astype(float)
    return values.sort_values(ascending=rising, kind="stable").index.to_numpy()


class _Model(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.table = pd.DataFrame()
        self.order = np.zeros(0, int)
        """For each row, its place in the table as that was given."""
        self.arrows: dict[str, str] = {}

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.table)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return self.table.shape[1]

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        if role != Qt.ItemDataRole.DisplayRole or orientation != Qt.Orientation.Horizontal:
            return None
        name = self.table.columns[section]
        return f"{name}{self.arrows.get(name, '')}"

    def data(self, index: QModelIndex, role: int = 0) -> str | None:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value = self.table.iat[index.row(), index.column()]
        if pd.isna(value):
            return ""
        return (
            f"{value:.{4 if abs(value) < 1e4 else 7}g}" if isinstance(value, float) else str(value)
        )
