"""What the left button does. A tool only gathers a gesture; the `Editor` gives it its meaning."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPolygonF

from cellsel_app.window import theme
from cellsel_app.window.canvas.decorations import pen, stroke
from cellsel_core.arrays import FloatArray
from cellsel_core.cells import Cell
from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Box
from cellsel_core.marks import Dot
from cellsel_core.project import shapes
from cellsel_core.project.records import Role

if TYPE_CHECKING:
    from cellsel_app.window.canvas.canvas import Canvas

Keys = Qt.KeyboardModifier
_GRIP = 7
"""In the widget's pixels: how near a click must be to a dot or a line."""


class Tool:
    """The canvas calls `click` or `drag` when the button is let go, and keeps the stroke until then."""

    title: ClassVar[str] = "Pan"
    icon: ClassVar[str] = "pan"
    key: ClassVar[str] = ""
    hint = "Drag to move about, and scroll to zoom."
    colour: ClassVar[str] = theme.USER_CELL
    cursor: ClassVar[Qt.CursorShape] = Qt.CursorShape.CrossCursor
    follows_pointer: ClassVar[bool] = False

    def __init__(self, canvas: Canvas) -> None:
        self.canvas, self.document = canvas, canvas.document

    def click(self, point: Dot, keys: Keys) -> None: ...

    def drag(self, points: FloatArray, keys: Keys) -> None: ...

    def finish(self) -> bool:
        """Enter or a double click. Whether there was anything to finish."""
        return False

    def cancel(self) -> bool:
        """Whether there was anything to give up."""
        return False

    def paint(self, painter: QPainter, points: FloatArray) -> None:
        """`points` are those of the drag so far, if any."""
        if len(points) > 1:
            stroke(painter, self.path(points), self.colour)

    def remove_at(self, point: Dot) -> None:
        """Alt+click and Ctrl+click, in any tool."""
        editor = self.document.editor()
        if (number := self.dot_near(point) or self._rim_near(point)) is not None:
            editor.remove_marks([number])
        elif cell := self.cell_at(point):
            editor.remove([cell])
        elif (number := editor.mark_at(*point)) is not None:
            editor.remove_marks([number])

    def path(self, points: FloatArray) -> QPainterPath:
        path = QPainterPath()
        path.addPolygon(QPolygonF(self.canvas.view.spots(points)))
        return path

    def cell_at(self, point: Dot) -> Cell | None:
        return self.document.shown.cell_at(*point) if self.document.shown is not None else None

    def dot_near(self, point: Dot) -> int | None:
        # Never so far as to reach into the next cell, however small cells are on the screen.
        reach = min(_GRIP / self.canvas.view.scale, self.canvas.overlay.cell_size_px / 3)
        marks = self.document.live.marks.items()
        near = [(abs(complex(*mark.dot) - complex(*point)), number) for number, mark in marks if mark.dot]
        return min(near)[1] if near and min(near)[0] <= reach else None

    def _rim_near(self, point: Dot) -> int | None:
        reach = max(1, round(_GRIP / self.canvas.view.scale))
        for number, mark in self.document.live.marks.items():
            if mark.role == Role.COMPLETE and mark.region and not self.cell_at(point):
                around = mark.region.mask_in(Box.at(*point).grown(reach))
                if around.any() and not around.all():
                    return number
        return None


class Pan(Tool):
    cursor = Qt.CursorShape.OpenHandCursor

    def click(self, point: Dot, keys: Keys) -> None:
        self.document.select([cell.id] if (cell := self.cell_at(point)) else [])

    def remove_at(self, point: Dot) -> None:
        """Looking about changes nothing."""


class AddDot(Tool):
    title, icon, key = "Add cell", "dot", "D"
    hint = "Click a cell to mark it. Drag a dot to move it; Alt+click removes it."

    def click(self, point: Dot, keys: Keys) -> None:
        cell = self.cell_at(point)
        number = self.dot_near(point)
        if number is None and cell and cell.by_user and self.document.shown is not None:
            number = self.document.shown.mark_of[cell.id]
            number = number if self.document.live.marks[number].dot is None else None
        if number is None:
            self.document.select(())
            self.document.editor().add_dot(point)
        elif self.document.shown is not None:
            self.document.select(at for at, mark in self.document.shown.mark_of.items() if mark == number)

    def drag(self, points: FloatArray, keys: Keys) -> None:
        first, last = (tuple(points[at].tolist()) for at in (0, -1))
        if (number := self.dot_near(first)) is not None:
            self.document.editor().move_dot(number, last)
        elif np.ptp(points, axis=0).max() < self.canvas.overlay.cell_size_px / 2:
            # A hand that is already on its way to the next cell.
            self.click(first, keys)

    def paint(self, painter: QPainter, points: FloatArray) -> None:
        if len(points) > 1 and self.dot_near(tuple(points[0])) is not None:
            painter.setPen(pen(self.colour, 7))
            painter.drawPoint(self.canvas.view.spot(tuple(points[-1])))


class Polygon(Tool):
    """Dragged freehand, or clicked corner by corner."""

    follows_pointer = True

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self.corners: list[Dot] = []
        self._keys = Keys.NoModifier

    def take(self, points: FloatArray, keys: Keys) -> None:
        raise NotImplementedError

    def click(self, point: Dot, keys: Keys) -> None:
        if (
            len(self.corners) > 2
            and np.hypot(*np.subtract(point, self.corners[0])) * self.canvas.view.scale < _GRIP
        ):
            self.finish()
        else:
            self._keys = self._keys if self.corners else keys
            self.corners.append(point)

    def drag(self, points: FloatArray, keys: Keys) -> None:
        if self.corners:
            self.corners += map(tuple, points.tolist())
        else:
            self.take(points, keys)

    def finish(self) -> bool:
        if corners := self.corners:
            self.corners = []
            self.take(np.array(corners), self._keys)
        return bool(corners)

    def cancel(self) -> bool:
        corners, self.corners = self.corners, []
        return bool(corners)

    def paint(self, painter: QPainter, points: FloatArray) -> None:
        ahead = points if len(points) or not self.corners else np.reshape(self.canvas.pointer or (), (-1, 2))
        super().paint(painter, np.concatenate([np.reshape(self.corners, (-1, 2)), ahead]))
        if self.corners:
            painter.setPen(pen(self.colour, 7))
            painter.drawPoint(self.canvas.view.spot(self.corners[0]))


class Outline(Polygon):
    title, icon, key = "Outline", "outline", "P"
    hint = "Drag around a cell, or click its corners and press Enter. Shift adds to a cell, Alt subtracts."

    def take(self, points: FloatArray, keys: Keys) -> None:
        editor, shown = self.document.editor(), self.document.shown
        assert shown is not None
        region = shapes.enclosed(points, Box.of(shown.shape))
        under = sorted(shown.cells_under(region), key=lambda cell: -cell.region.overlap(region))
        if keys & Keys.AltModifier:
            editor.erase(region)
        elif keys & Keys.ShiftModifier and under:
            editor.paint(region, under[0])
        elif chosen := [cell for cell in under if cell.id in self.document.selection]:
            editor.redraw(chosen[0], region)
        else:
            editor.read_as([region], "outline cell")


class Redraw(Outline):
    title, key = "Redraw", "W"
    hint = "Drag around a cell to draw it anew. Shift adds to a cell, Alt subtracts."

    def take(self, points: FloatArray, keys: Keys) -> None:
        shown = self.document.shown
        if shown is not None and not self.document.selection:
            region = shapes.enclosed(points, Box.of(shown.shape))
            self.document.select(
                cell.id for cell in shown.cells_under(region) if 2 * cell.region.overlap(region) > region.area
            )
        super().take(points, keys)
        self.document.select(())


class AskedPolygon(Polygon):
    """One polygon for a panel that asked for it."""

    colour = theme.REGION

    def __init__(self, canvas: Canvas, hint: str, done: Callable[[FloatArray], object]) -> None:
        super().__init__(canvas)
        self.hint, self._done = hint, done

    def take(self, points: FloatArray, keys: Keys) -> None:
        if len(points) < 3:
            raise CellSelError("An area needs three corners or more.")
        self.canvas.leave_asked_tool()
        self._done(points + 0.5)

    def cancel(self) -> bool:
        self.canvas.leave_asked_tool()
        return True

    def remove_at(self, point: Dot) -> None:
        """Cells are not what is being edited."""


class Brush(Tool):
    title, icon, key = "Brush", "brush", "B"
    hint = "Paint a new cell, or start on one to add to it. Alt erases; [ and ] change the size."
    follows_pointer = True

    def click(self, point: Dot, keys: Keys) -> None:
        self.drag(np.array([point]), keys)

    def drag(self, points: FloatArray, keys: Keys) -> None:
        editor, shown = self.document.editor(), self.document.shown
        assert shown is not None
        region = shapes.brushed(points, self.canvas.brush_px / 2 + 0.25, Box.of(shown.shape))
        if keys & Keys.AltModifier or isinstance(self, Eraser):
            editor.erase(region)
        else:
            touched = shown.cells_under(region) if region and keys & Keys.ShiftModifier else []
            editor.paint(region, self.cell_at(tuple(points[0])) or next(iter(touched), None))

    def paint(self, painter: QPainter, points: FloatArray) -> None:
        width, colour = self.canvas.brush_px * self.canvas.view.scale, QColor(self.colour)
        colour.setAlpha(110)
        painter.strokePath(self.path(points), pen(colour, width))
        if self.canvas.pointer:
            ring = QPainterPath()
            ring.addEllipse(self.canvas.view.spot(self.canvas.pointer), width / 2, width / 2)
            stroke(painter, ring, self.colour)


class Eraser(Brush):
    title, icon, key = "Eraser", "eraser", "E"
    hint = "Rub out part of a cell. [ and ] change the size."
    colour = theme.SELECTED


class NotCell(Tool):
    title, icon, key = "Not a cell", "not-cell", "X"
    hint = "Click what is not a cell, or drag around it. Training learns from this."
    colour = theme.NOT_CELL

    def click(self, point: Dot, keys: Keys) -> None:
        if cell := self.cell_at(point):
            self.document.editor().reject([cell])
        elif self.document.editor().mark_at(*point) is None:
            self.document.editor().reject_point(point)

    def drag(self, points: FloatArray, keys: Keys) -> None:
        if plane := self.document.plane:
            self.document.editor().reject_area(shapes.enclosed(points, plane.box))


class Complete(Tool):
    title, icon, key = "Complete area", "complete", "A"
    hint = "Drag a box, then mark every cell in it; it may hold none. Alt+click its edge to remove it."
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
        clicked = {cell.id} if (cell := self.cell_at(point)) else set()
        self.document.select(self.document.selection ^ clicked if keys & Keys.ShiftModifier else clicked)

    def drag(self, points: FloatArray, keys: Keys) -> None:
        if (shown := self.document.shown) is not None:
            caught, before = (
                {shown.ids[at] for at in np.flatnonzero(shapes.inside(shown.centres, points))},
                self.document.selection,
            )
            self.document.select(
                before - caught
                if keys & Keys.AltModifier
                else before | caught
                if keys & Keys.ShiftModifier
                else caught
            )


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
}
