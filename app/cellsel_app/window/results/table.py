"""A table of columns that sorts, copies, and leads from a row to its image or cell."""

from __future__ import annotations

import html
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QEvent, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QGuiApplication, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QAbstractItemView, QTableView

from cellsel_app.window.problems import guarded
from cellsel_core.arrays import Array
from cellsel_core.files.tables.csv_writing import escaped
from cellsel_core.results.export.headings import format_value, heading

Index = QModelIndex | QPersistentModelIndex
ShownColumns = Mapping[str, Sequence[Any] | Array]
Editing = Mapping[str, Callable[[list[int], str], object]]
"""For each column that can be typed in: a call with the chosen rows and the text."""
ItemRole = Qt.ItemDataRole
_ROOT = QModelIndex()
_WIDEST, _SAMPLED_ROWS, _LONGEST_LINE = 260, 30, 16


class _Model(QAbstractTableModel):
    def __init__(self, view: TableView) -> None:
        super().__init__(view)
        self._view = view
        self.columns: ShownColumns = {}
        self.names: list[str] = []
        self.order: Sequence[int] = ()
        self.editing: Editing = {}

    def value(self, row: int, column: int) -> Any:
        value = self.columns[self.names[column]][self.order[row]]
        return value.item() if isinstance(value, np.generic) else value

    def rowCount(self, parent: Index = _ROOT) -> int:
        return len(self.order)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(self.names)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = ItemRole.DisplayRole) -> Any:
        is_title = orientation == Qt.Orientation.Horizontal and role == ItemRole.DisplayRole
        return _title(self.names[section]) if is_title else None

    def data(self, index: Index, role: int = ItemRole.DisplayRole) -> Any:
        if role in (ItemRole.DisplayRole, ItemRole.EditRole):
            return format_value(self.value(index.row(), index.column()))
        if role == ItemRole.ToolTipRole and isinstance(text := self.value(index.row(), index.column()), str):
            # A warning is longer than its column. As rich text it wraps, and a name's "<" stays text.
            return text and f"<p>{html.escape(text)}</p>"
        if role == ItemRole.TextAlignmentRole and not isinstance(
            self.value(index.row(), index.column()), str
        ):
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        return None

    def flags(self, index: Index) -> Qt.ItemFlag:
        can_type = index.isValid() and self.names[index.column()] in self.editing
        return super().flags(index) | (Qt.ItemFlag.ItemIsEditable if can_type else Qt.ItemFlag.NoItemFlags)

    def setData(self, index: Index, value: Any, role: int = ItemRole.EditRole) -> bool:
        rows = {index.row(), *self._view.chosen_rows()}
        if len(rows) > 1 or value != self.data(index):
            guarded(
                lambda: self.editing[self.names[index.column()]]([self.order[at] for at in rows], value)
            )()
        return True

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        """Empty fields come last either way."""
        self.beginResetModel()
        self.order = range(len(next(iter(self.columns.values()), ())))
        if 0 <= column < len(self.names):
            given = self.columns[self.names[column]]
            values = given.tolist() if isinstance(given, np.ndarray) else given
            known = [at for at in self.order if values[at] not in (None, "") and values[at] == values[at]]
            known.sort(
                key=lambda at: (isinstance(values[at], str), values[at]),
                reverse=order == Qt.SortOrder.DescendingOrder,
            )
            self.order = known + sorted({*self.order} - {*known})
        self.endResetModel()


class TableView(QTableView):
    row_chosen = Signal(int)
    """The row's place in the columns that were given, however the table is sorted."""

    def __init__(self) -> None:
        super().__init__(sortingEnabled=True, wordWrap=False, showGrid=False)
        self.setAlternatingRowColors(True)
        self.rows = _Model(self)
        self.setModel(self.rows)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setSortIndicatorClearable(True)
        self.clicked.connect(guarded(self._tell))

    def show_columns(self, columns: ShownColumns, editing: Editing | None = None) -> None:
        """The same kind of table keeps its order and its place."""
        header, model, current = self.horizontalHeader(), self.rows, self.currentIndex()
        is_alike, place = list(columns) == model.names, (current.row(), current.column())
        model.beginResetModel()
        model.columns, model.names, model.editing, model.order = columns, list(columns), editing or {}, ()
        model.endResetModel()
        self.sortByColumn(header.sortIndicatorSection() if is_alike else -1, header.sortIndicatorOrder())
        if is_alike and editing:
            self.setCurrentIndex(model.index(*place))
        # Qt's own fitting asks Python for each field several times, which takes too long.
        width_of = self.fontMetrics().horizontalAdvance
        for column, name in enumerate(() if is_alike else model.names):
            texts = [
                format_value(model.value(at, column)) for at in range(min(_SAMPLED_ROWS, model.rowCount()))
            ]
            title = max(map(width_of, _title(name).split("\n"))) + 8
            widest = max(title, width_of(max(texts, key=len, default="")), 90 * bool(editing))
            header.resizeSection(column, min(widest + 24, _WIDEST))
        header.setStretchLastSection(len(model.names) == 2)

    def chosen_rows(self) -> list[int]:
        return sorted(index.row() for index in self.selectionModel().selectedRows())

    def event(self, event: QEvent) -> bool:
        """Where it can be typed in, letters and arrows are its own, and not the window's keys for tools."""
        if (
            isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.ShortcutOverride
            and self.rows.editing
        ):
            event.setAccepted(not event.modifiers() & Qt.KeyboardModifier.ControlModifier)
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            columns = range(len(self.rows.names))
            lines = [
                self.rows.names,
                *([self.rows.value(at, each) for each in columns] for at in self.chosen_rows()),
            ]
            QGuiApplication.clipboard().setText("\n".join("\t".join(map(_copied, line)) for line in lines))
            return
        before = self.currentIndex().row()
        super().keyPressEvent(event)
        if self.currentIndex().row() != before:
            guarded(self._tell)()

    def _tell(self) -> None:
        if self.currentIndex().isValid():
            self.row_chosen.emit(self.rows.order[self.currentIndex().row()])


def _title(name: str) -> str:
    """A long heading takes two lines. On one, it would push its own numbers out of a narrow table."""
    text = heading(name)
    spaces = [at for at, letter in enumerate(text) if letter == " "]
    if len(text) <= _LONGEST_LINE or not spaces:
        return text
    at = min(spaces, key=lambda each: abs(2 * each + 1 - len(text)))
    return f"{text[:at]}\n{text[at + 1 :]}"


def _copied(value: object) -> str:
    if isinstance(value, str):
        return escaped(" ".join(value.split()))
    return f"{value:.12g}" if isinstance(value, int | float) and value == value else ""
