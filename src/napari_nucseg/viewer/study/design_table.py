"""A study's design as a table that can be typed in."""

import html
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from qtpy.QtCore import QAbstractTableModel, QItemSelectionModel, QModelIndex, Qt, Signal
from qtpy.QtGui import QColor, QFont
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from ...errors import NucsegError
from ...files.text import printable
from ...study.design import Edit
from ...study.entries import BY_HAND, Entry
from ..widgets.tasks import reported

COLUMNS = {
    "name": ("Name", "Double-click one to open it."),
    "group": ("Group", "What is typed goes to all the selected rows."),
    "subject": ("Subject", "The animal or patient. Its stacks count as one."),
    "surface": ("Surface", "The plane at depth zero. In italics, it is a proposal."),
    "left_out": ("Left out", "Type a reason to leave an input out. Clear it to count it again."),
}
FIELDS = list(COLUMNS)
Role = Qt.ItemDataRole


class DesignTable(QTableView):
    edited = Signal(object)
    """With an `Edit` for each result folder."""
    opened = Signal(object)
    """With an `Entry`."""

    def __init__(self) -> None:
        super().__init__()
        self._model = _Model(self)
        self.setModel(self._model)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.setWordWrap(False)
        self.setFixedHeight(150)
        rows, columns = (
            cast(QHeaderView, self.verticalHeader()),
            cast(QHeaderView, self.horizontalHeader()),
        )
        rows.hide()
        rows.setDefaultSectionSize(20)
        columns.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        columns.setSectionResizeMode(FIELDS.index("surface"), QHeaderView.ResizeMode.Fixed)
        columns.resizeSection(FIELDS.index("surface"), 62)
        self.doubleClicked.connect(self._on_double_click)

    @property
    def selected(self) -> list[Entry]:
        rows = cast(QItemSelectionModel, self.selectionModel()).selectedRows()
        return [self._model.entries[index.row()] for index in rows]

    def show_entries(self, entries: Sequence[Entry], *, surfaces: bool) -> None:
        """The selection stays if the inputs do."""
        model = self._model
        if _folders(entries) == _folders(model.entries):
            model.entries = entries
            model.dataChanged.emit(
                model.index(0, 0), model.index(len(entries) - 1, len(FIELDS) - 1)
            )
        else:
            model.beginResetModel()
            model.entries = entries
            model.endResetModel()
        self.setColumnHidden(FIELDS.index("surface"), not surfaces)

    def select(self, folder: Path) -> None:
        self.selectRow(_folders(self._model.entries).index(folder))

    @reported()
    def take(self, entry: Entry, field: str, text: str) -> None:
        """What was typed in a cell of this entry."""
        if field == "surface":
            if not text.isdecimal():
                raise NucsegError("The surface is a plane's number, counted from 0.")
            self.edited.emit({entry.result.folder: Edit(surface=int(text))})
            return
        selected = _folders(self.selected)
        folders = selected if entry.result.folder in selected else [entry.result.folder]
        self.edited.emit(dict.fromkeys(folders, Edit(**{field: text})))  # type: ignore[arg-type]

    def _on_double_click(self, index: QModelIndex) -> None:
        if FIELDS[index.column()] == "name":
            self.opened.emit(self._model.entries[index.row()])


class _Model(QAbstractTableModel):
    def __init__(self, table: DesignTable) -> None:
        super().__init__(table)
        self._table = table
        self.entries: Sequence[Entry] = ()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.entries)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(FIELDS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        if orientation != Qt.Orientation.Horizontal:
            return None
        title, tip = COLUMNS[FIELDS[section]]
        return title if role == Role.DisplayRole else tip if role == Role.ToolTipRole else None

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        flags = super().flags(index)
        return flags if FIELDS[index.column()] == "name" else flags | Qt.ItemFlag.ItemIsEditable

    def data(self, index: QModelIndex, role: int = 0) -> str | QColor | QFont | None:
        entry, field = self.entries[index.row()], FIELDS[index.column()]
        text = "" if (value := getattr(entry, field)) is None else str(value)
        if role in (Role.DisplayRole, Role.EditRole):
            return text
        if role == Role.ToolTipRole:
            path = printable(entry.result.record.specimen.source.path)
            tip = {"name": path, "surface": entry.surface_from.capitalize()}.get(field, text)
            return f"<p>{html.escape(tip)}</p>" if tip else None
        if role == Role.ForegroundRole and entry.left_out and field != "left_out":
            return QColor("gray")
        if role == Role.FontRole and field == "surface" and entry.surface_from != BY_HAND:
            (font := self._table.font()).setItalic(True)
            return font
        return None

    def setData(self, index: QModelIndex, value: object, role: int = 0) -> bool:
        text = " ".join(str(value).split())
        # An editor that is opened and left alone gives its text back.
        if text != self.data(index, Role.EditRole) or len(self._table.selected) > 1:
            self._table.take(self.entries[index.row()], FIELDS[index.column()], text)
        return True


def _folders(entries: Sequence[Entry]) -> list[Path]:
    return [entry.result.folder for entry in entries]
