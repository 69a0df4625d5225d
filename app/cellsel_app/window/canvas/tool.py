"""The base class of mouse tools. A tool collects clicks and drags; the `Editor` turns them into marks."""

from __future__ import annotations

import sys
from typing import ClassVar, Protocol

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPainterPath, QPolygonF

from cellsel_app.window import theme
from cellsel_app.window.canvas.decorations import stroke
from cellsel_app.window.canvas.overlay import Overlay
from cellsel_app.window.canvas.scene import CanvasScene
from cellsel_app.window.canvas.view import View
from cellsel_app.window.document.document import Document
from cellsel_core.arrays import FloatArray
from cellsel_core.cells import Cell
from cellsel_core.corrections import strokes
from cellsel_core.corrections.user_marks import Role
from cellsel_core.geometry import Box
from cellsel_core.marks import Dot

REMOVING_CLICK = {"linux": "Ctrl+click", "darwin": "Option+click"}.get(sys.platform, "Alt+click")
"""Either key works, but many Linux desktops keep Alt+click for moving windows."""

Keys = Qt.KeyboardModifier
HIT_RADIUS_PX = 7
"""In the widget's pixels: how near a click must be to a dot or a line."""


class ToolHost(Protocol):
    """What a tool needs from the canvas."""

    document: Document
    view: View
    scene: CanvasScene
    overlay: Overlay
    brush_px: int

    @property
    def pointer(self) -> Dot | None: ...

    def restore_tool(self) -> None: ...


class Tool:
    """The canvas collects the stroke, and calls `click` or `drag` when the left button is released.

    To add a tool, subclass this, list it in `tools.TOOLS`, and name it in a panel's `tools`. Points are
    (row, column) in the plane's pixels.
    """

    title: ClassVar[str] = "Pan"
    icon: ClassVar[str] = "pan"
    key: ClassVar[str] = ""
    hint = "Drag to pan, and scroll to zoom."
    colour: ClassVar[str] = theme.USER_CELL
    cursor: ClassVar[Qt.CursorShape] = Qt.CursorShape.CrossCursor
    follows_pointer: ClassVar[bool] = False
    waits_for_cells: ClassVar[bool] = True
    """Whether clicks are ignored until the document has the cells of its plane."""

    def __init__(self, canvas: ToolHost) -> None:
        self.canvas, self.document = canvas, canvas.document

    def click(self, point: Dot, keys: Keys) -> None: ...

    def drag(self, points: FloatArray, keys: Keys) -> None: ...

    def finish(self) -> bool:
        """Handle Enter or a double click. Returns whether there was anything to finish."""
        return False

    def cancel(self) -> bool:
        """Handle Esc. Returns whether there was anything to cancel."""
        return False

    def paint(self, painter: QPainter, points: FloatArray) -> None:
        """Draw feedback. `points` are those of the drag so far, if any."""
        if len(points) > 1:
            stroke(painter, self.path(points), self.colour)

    def remove_at(self, point: Dot) -> None:
        """Remove the mark or cell at a point. Alt+click and Ctrl+click do this in any tool."""
        editor = self.document.editor()
        if (number := self.dot_near(point) or self._complete_area_near(point)) is not None:
            editor.remove_marks([number])
        elif cell := self.cell_at(point):
            editor.remove([cell])
        elif (number := editor.removal_at(*point)) is not None:
            editor.remove_marks([number])

    def path(self, points: FloatArray) -> QPainterPath:
        path = QPainterPath()
        path.addPolygon(QPolygonF(self.canvas.view.spots(points)))
        return path

    def cell_at(self, point: Dot) -> Cell | None:
        return self.document.section.cell_at(*point) if self.document.section is not None else None

    def ids_inside(self, lasso: FloatArray) -> set[int]:
        """Those of the cells whose centres a drag has enclosed."""
        if (shown := self.document.section) is None:
            return set()
        return {shown.ids[at] for at in np.flatnonzero(strokes.inside(shown.centres, lasso))}

    def is_slip(self, points: FloatArray) -> bool:
        """Whether a drag is only a click, made while the mouse was already moving on."""
        return bool(np.ptp(points, axis=0).max() < self.canvas.overlay.cell_size_px / 2)

    def dot_near(self, point: Dot) -> int | None:
        """Return the number of the dot within clicking distance, if any."""
        # Never so far as to reach into the next cell, however small cells are on the screen.
        reach = min(HIT_RADIUS_PX / self.canvas.view.scale, self.canvas.overlay.cell_size_px / 3)
        marks = self.document.section_marks.items()
        near = [(abs(complex(*mark.dot) - complex(*point)), number) for number, mark in marks if mark.dot]
        return min(near)[1] if near and min(near)[0] <= reach else None

    def _complete_area_near(self, point: Dot) -> int | None:
        reach = max(1, round(HIT_RADIUS_PX / self.canvas.view.scale))
        for number, mark in self.document.section_marks.items():
            if mark.role == Role.COMPLETE and mark.region and not self.cell_at(point):
                around = mark.region.mask_in(Box.at(*point).grown(reach))
                if around.any() and not around.all():
                    return number
        return None
