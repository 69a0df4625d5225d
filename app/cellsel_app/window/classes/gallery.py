"""Thumbnails of cells, from which wrong ones are picked and moved together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QListWidget, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from cellsel_app.window.canvas.decorations import pen
from cellsel_app.window.document.document import Document
from cellsel_app.window.document.thumbnails import Thumbnails
from cellsel_app.window.problems import guarded
from cellsel_app.window.review.gallery import paint_cell
from cellsel_core.geometry import Region
from cellsel_core.project.storage.records import Place

_PITCH, _ROWS = 56, 3
_Index = QModelIndex | QPersistentModelIndex


class CellTile(NamedTuple):
    """A cell of the displayed plane or, with no `id`, a box around an example on any plane."""

    place: Place
    region: Region
    colour: str
    id: int | None = None


class _Tiles(QStyledItemDelegate):
    def __init__(self, document: Document, view: QListWidget) -> None:
        super().__init__(view)
        self._document, self._thumbnails = document, Thumbnails(document, lambda: view.viewport().update())
        self.cells: Sequence[CellTile] = ()

    def sizeHint(self, option: QStyleOptionViewItem, index: _Index) -> QSize:
        return QSize(_PITCH, _PITCH)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        (place, region, colour, _), square = self.cells[index.row()], option.rect.adjusted(2, 2, -2, -2)
        if place.image in self._document.project.images and not self._document.is_closed:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            paint_cell(painter, square, self._document, self._thumbnails, place, region, pen(colour, 1.6))
            if option.state & QStyle.StateFlag.State_Selected:
                # In black and white, since any colour may be a class's.
                for ink, width in ("#000000", 5), ("#ffffff", 2.5):
                    painter.setPen(pen(ink, width))
                    painter.drawRoundedRect(QRectF(square).adjusted(1, 1, -1, -1), 5, 5)


class ClassGallery(QListWidget):
    """Its selection is the canvas's too."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.setAccessibleName("Cells")
        self.setUniformItemSizes(True)
        self.setProperty("look", "bare")
        self.setViewMode(QListWidget.ViewMode.IconMode)
        self.setMovement(QListWidget.Movement.Static)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFixedHeight(_ROWS * _PITCH + 2)
        self._document, self._tiles = document, _Tiles(document, self)
        self.setItemDelegate(self._tiles)
        self.itemSelectionChanged.connect(guarded(self._select_on_canvas))

    @property
    def cells(self) -> Sequence[CellTile]:
        return self._tiles.cells

    def show_cells(self, cells: Sequence[CellTile]) -> None:
        with QSignalBlocker(self):
            self._tiles.cells = cells
            self.addItems([""] * (len(cells) - self.count()))
            self.model().removeRows(len(cells), self.count() - len(cells))
            for row, cell in enumerate(cells):
                is_selected = (
                    cell.id in self._document.selection if cell.id else self._is_under_selection(cell)
                )
                if (item := self.item(row)).isSelected() != is_selected:
                    item.setSelected(not item.isSelected())
        self.viewport().update()

    def _is_under_selection(self, example: CellTile) -> bool:
        document = self._document
        if example.place != document.place or not document.selection or document.shown is None:
            return False
        cell = document.shown.cell_at(*example.region.centre)
        return cell is not None and cell.id in document.selection

    def _select_on_canvas(self) -> None:
        """Of examples on several planes, those on the plane of the last one clicked are selected."""
        document, chosen = self._document, [self.cells[index.row()] for index in self.selectedIndexes()]

        def select() -> None:
            shown, here = document.shown, [each for each in chosen if each.place == document.place]
            under = (shown.cell_at(*each.region.centre) for each in here if shown is not None and not each.id)
            document.select([*(each.id for each in here if each.id), *(cell.id for cell in under if cell)])
            if len(here) == 1:
                document.view_wanted.emit(here[0].region.box)

        return document.go_to_then(chosen[-1].place, select) if chosen else document.select(())
