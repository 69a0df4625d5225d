"""The tools that point at cells, and the list of all tools."""

from __future__ import annotations

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath

from cellsel_app.window import theme
from cellsel_app.window.canvas.decorations import pen, stroke
from cellsel_app.window.canvas.drawing_tools import Brush, Eraser, Outline, Redraw
from cellsel_app.window.canvas.tool import REMOVING_CLICK, Keys, Tool
from cellsel_core.arrays import FloatArray
from cellsel_core.cells import Cell
from cellsel_core.corrections import strokes
from cellsel_core.geometry import Box
from cellsel_core.marks import Dot


class Pan(Tool):
    cursor = Qt.CursorShape.OpenHandCursor

    def click(self, point: Dot, keys: Keys) -> None:
        self.document.select([cell.id] if (cell := self.cell_at(point)) else [])

    def remove_at(self, point: Dot) -> None:
        """Do nothing, since panning never edits."""


class AddDot(Tool):
    title, icon, key = "Add cell", "dot", "D"
    hint = f"Click a cell to mark it. Drag a dot to move it; {REMOVING_CLICK} removes it."

    def click(self, point: Dot, keys: Keys) -> None:
        if marked := self._marked_at(point):
            self.document.select(cell.id for cell in marked)
        else:
            self.document.select(())
            self.document.editor().add_dot(point)

    def _marked_at(self, point: Dot) -> list[Cell]:
        """The cell whose dot or outline was clicked. A click elsewhere in a dot's cell is a second dot."""
        if (shown := self.document.section) is None:
            return []
        if (number := self.dot_near(point)) is not None:
            return shown.with_ids(at for at, mark in shown.mark_of.items() if mark == number)
        cell = shown.cell_at(*point)
        if cell and cell.by_user and self.document.section_marks[shown.mark_of[cell.id]].dot is None:
            return [cell]
        return []

    def drag(self, points: FloatArray, keys: Keys) -> None:
        first, last = (tuple(points[at].tolist()) for at in (0, -1))
        if (number := self.dot_near(first)) is not None:
            self.document.editor().move_dot(number, last)
        elif self.is_slip(points):
            self.click(first, keys)

    def paint(self, painter: QPainter, points: FloatArray) -> None:
        if len(points) > 1 and self.dot_near(tuple(points[0])) is not None:
            painter.setPen(pen(self.colour, 7))
            painter.drawPoint(self.canvas.view.spot(tuple(points[-1])))


class NotCell(Tool):
    title, icon, key = "Not a cell", "not-cell", "X"
    hint = "Click what is not a cell, or drag around it. Training learns from this."
    colour = theme.NOT_CELL

    def click(self, point: Dot, keys: Keys) -> None:
        if cell := self.cell_at(point):
            self.document.editor().reject([cell])
        elif self.document.editor().removal_at(*point) is None:
            self.document.editor().reject_point(point)

    def drag(self, points: FloatArray, keys: Keys) -> None:
        if plane := self.document.plane:
            self.document.editor().reject_area(strokes.enclosed(points, plane.box))


class Complete(Tool):
    title, icon, key = "Complete area", "complete", "A"
    hint = f"Drag a box, then mark every cell in it, if any. {REMOVING_CLICK} its edge to remove it."
    colour = theme.COMPLETE

    def click(self, point: Dot, keys: Keys) -> None:
        self.drag(np.array([point]), keys)

    def drag(self, points: FloatArray, keys: Keys) -> None:
        self.document.editor().add_complete(Box.around([Box.at(*points[0]), Box.at(*points[-1])]))

    def paint(self, painter: QPainter, points: FloatArray) -> None:
        if len(points) > 1:
            box = QPainterPath()
            box.addRect(QRectF(*self.canvas.view.spots(points[[0, -1]])))
            stroke(painter, box, self.colour, dashed=True)


class Remove(Tool):
    title, icon, key = "Remove", "remove", "Z"
    hint = "Click a mark of yours to take it back, or one of the model's cells to reject it."

    def click(self, point: Dot, keys: Keys) -> None:
        self.remove_at(point)

    def paint(self, painter: QPainter, points: FloatArray) -> None: ...


class Select(Tool):
    title, icon, key = "Select", "select", "S"
    hint = "Click a cell, or drag a lasso around several. Shift adds to the selection."
    colour, cursor = theme.SELECTED, Qt.CursorShape.ArrowCursor

    def click(self, point: Dot, keys: Keys) -> None:
        self.choose({cell.id} if (cell := self.cell_at(point)) else set(), keys)

    def choose(self, clicked: set[int], keys: Keys) -> None:
        self.document.select(self.document.selection ^ clicked if keys & Keys.ShiftModifier else clicked)

    def drag(self, points: FloatArray, keys: Keys) -> None:
        caught, selection = self.ids_inside(points), self.document.selection
        if keys & Keys.AltModifier:
            self.document.select(selection - caught)
        else:
            self.document.select(selection | caught if keys & Keys.ShiftModifier else caught)


class GiveClass(Tool):
    title, icon, key = "Sort into classes", "classes", "K"
    hint = f"Click a cell, or drag around several, to give the chosen class. {REMOVING_CLICK} takes it back."

    def click(self, point: Dot, keys: Keys) -> None:
        self.document.select(())
        if cell := self.cell_at(point):
            self.document.classes.give([cell.id], self.document.classes.chosen)

    def drag(self, points: FloatArray, keys: Keys) -> None:
        classes = self.document.classes
        if self.is_slip(points):
            self.click(tuple(points[0].tolist()), keys)
        else:
            classes.give(self.ids_inside(points), None if keys & Keys.AltModifier else classes.chosen)

    def remove_at(self, point: Dot) -> None:
        if cell := self.cell_at(point):
            self.document.classes.give([cell.id], None)

    def paint(self, painter: QPainter, points: FloatArray) -> None:
        """Put a badge on each cell whose class the user gave."""
        super().paint(painter, points)
        if (plane := self.document.classes.plane) and not self.canvas.scene.is_hidden:
            painter.setPen(pen(theme.SELECTED, 1.6))
            for at in np.flatnonzero(plane.assignment.by_user).tolist():
                region = plane.cells.cells[at].region
                if not (seen := region.section(self.document.z) if region.ndim == 3 else region):
                    continue
                painter.setBrush(QColor(plane.classifier.classes[plane.assignment.labels[at]].colour))
                # Square, since a round one in orange looks like the dot of a mark.
                spot = self.canvas.view.spot(seen.centre)
                painter.drawRect(QRectF(spot.x() - 4.5, spot.y() - 4.5, 9, 9))


class Split(Tool):
    title, icon, key = "Split", "split", "L"
    hint = "Drag a line right across a cell to split it."

    def click(self, point: Dot, keys: Keys) -> None:
        self.drag(np.array([point]), keys)

    def drag(self, points: FloatArray, keys: Keys) -> None:
        self.document.editor().split(points)


TOOLS: dict[str, type[Tool]] = {
    "pan": Pan,
    "dot": AddDot,
    "outline": Outline,
    "brush": Brush,
    "eraser": Eraser,
    "not a cell": NotCell,
    "complete": Complete,
    "remove": Remove,
    "select": Select,
    "split": Split,
    "redraw": Redraw,
    "class": GiveClass,
}
