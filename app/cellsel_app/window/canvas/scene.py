"""The layers that the canvas draws, kept in step with the document."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPainterPath

from cellsel_app.window import theme
from cellsel_app.window.canvas import decorations
from cellsel_app.window.canvas.maps import NAMES, MapLayer
from cellsel_app.window.canvas.overlay import Overlay, Style
from cellsel_app.window.canvas.picture import Picture
from cellsel_app.window.canvas.second_outlines import SecondOutlines
from cellsel_app.window.canvas.view import View
from cellsel_app.window.document.document import Document
from cellsel_core.cells import Cells
from cellsel_core.geometry import Region, footprint
from cellsel_core.project.storage import tables
from cellsel_core.project.storage.tables import Change


class CanvasScene(QObject):
    changed = Signal()
    """A layer was shown, hidden or restyled."""
    pixels_arrived = Signal()
    """More of a large plane has been read."""

    def __init__(self, document: Document, redraw: Callable[[], None]) -> None:
        super().__init__(document)
        self._document, self._redraw = document, redraw
        self.picture: Picture | None = None
        self.overlay, self.maps = Overlay(), MapLayer(document, redraw)
        self.style, self.has_numbers, self.is_hidden = Style(), False, False
        self._decorations = decorations.Decorations()
        self.second_outlines = SecondOutlines()
        self.stand_in: Callable[[QPainter, View, Callable[[], bool]], bool] | None = None
        """Paints in place of the plane and its cells, if it returns True."""
        self._spotlight: Region | None = None
        self._image: int | None = None
        self._is_stale = True
        self.pixels_arrived.connect(redraw)
        document.place_changed.connect(self._on_place_changed)
        document.plane_changed.connect(self._on_plane_changed)
        document.slice_changed.connect(self._on_plane_changed)
        document.cells_changed.connect(self._on_cells_changed)
        document.selection_changed.connect(self._on_selection_changed)
        document.edited.connect(self._on_edited)
        document.patch.changed.connect(self._on_patch_changed)
        document.display.changed.connect(self._invalidate)

    @property
    def cell_style(self) -> Style:
        """In a volume, neighbours differ in colour, so that each can be followed from slice to slice."""
        outline = self._document.display.outline
        is_varied = self._document.volume is not None and outline.hex == theme.MODEL_CELL
        return replace(self.style, outline=outline, has_own_colours=is_varied)

    def restyle(self, **fields: Any) -> None:
        self.style = replace(self.style, **fields)
        self._invalidate()
        self.changed.emit()

    def set_numbers(self, has_numbers: bool) -> None:
        self.has_numbers = has_numbers
        self.restyle()

    def set_hidden(self, is_hidden: bool) -> None:
        if is_hidden != self.is_hidden:
            self.is_hidden = is_hidden
            self.restyle()

    def show_second_outlines(self, cells: Cells | None) -> None:
        """Draw the cells' compartments, until the next call or another plane."""
        self.second_outlines = SecondOutlines(cell.region for cell in cells or ())
        self._redraw()
        self.changed.emit()

    def spotlight(self, region: Region | None) -> None:
        """Draw a ring around a region that the user is asked about."""
        self._spotlight = region
        self._redraw()

    def paint(self, painter: QPainter, view: View, has_time: Callable[[], bool]) -> None:
        whole = QRectF(0, 0, view.width / view.ratio + 1, view.height / view.ratio + 1)
        painter.fillRect(whole, QColor(theme.colours().stage))
        if self.stand_in and self.stand_in(painter, view, has_time):
            return
        if self.picture is None:
            painter.setPen(QColor(theme.colours().muted))
            painter.drawText(whole, Qt.AlignmentFlag.AlignCenter, self._placeholder_text())
            return
        plane, shown = self.picture.overview.plane, self._document.section
        # A black image needs a border against the dark theme's background.
        painter.fillRect(view.rect(plane.box).adjusted(-1, -1, 1, 1), QColor(theme.IMAGE_EDGE))
        self.picture.paint(painter, view, has_time)
        self.maps.paint(painter, view)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        remarks = []
        if shown is not None and not self.is_hidden:
            if self._is_stale:
                marks, self._is_stale = list(self._document.section_marks.values()), False
                self.overlay.show(shown, marks, self.cell_style)
                self._decorations.show_marks(marks)
            self.overlay.paint(painter, view, plane.box, has_time)
            if self.style.has_outlines and not self.second_outlines.section(self._document.z).paint(
                painter, view
            ):
                remarks.append("Zoom in to see compartments")
            self._decorations.paint(painter, view, self.overlay.cell_size_px, self.style.patch)
            if self.has_numbers and not self._document.live.is_fully_searched:
                remarks.append("Numbers follow once all cells are found")
            elif self.has_numbers and not decorations.paint_numbers(painter, view, shown):
                remarks.append("Zoom in to see numbers")
            if self._spotlight:
                box = footprint(self._spotlight.box)
                ring, radius = QPainterPath(), math.hypot(*box.shape) / 2 * view.scale + 6
                ring.addEllipse(view.rect(box).center(), radius, radius)
                decorations.stroke(painter, ring, theme.SELECTED, dashed=True)
        if self.maps.chosen is not None and not self._document.volume:
            remarks.append(f"The network's map: {NAMES[self.maps.chosen].lower()}")
        for line, remark in enumerate(remarks):
            corner = QPointF(10, 10 + line * (painter.fontMetrics().height() + 6))
            decorations.tag(painter, corner, remark, theme.SELECTED)
        decorations.paint_scale_bar(painter, view, plane)

    def _placeholder_text(self) -> str:
        if self._document.place is None:
            return "Drop images or a folder here"
        return "This image cannot be shown" if self._document.problem else "Opening…"

    def _invalidate(self) -> None:
        self._is_stale = True
        self._redraw()

    def _on_place_changed(self) -> None:
        """Keep the last slice visible while the next is read, so that a slider does not flicker."""
        place = self._document.place
        if (place and place.image) != self._image:
            self.picture, self._image = None, place and place.image
        self._spotlight, self.second_outlines = None, SecondOutlines()
        self.overlay.forget()
        self._decorations.show_areas(self._document.project.areas(place) if place else ())
        self.restyle(tints={})

    def _on_plane_changed(self) -> None:
        overview, place = self._document.overview, self._document.place
        self.picture = Picture(self._document, overview, self.pixels_arrived.emit) if overview else None
        self._image = place and place.image
        self._decorations.show_areas(self._document.project.areas(place) if place else ())
        self._invalidate()

    def _on_cells_changed(self) -> None:
        self.maps.refresh()
        self._invalidate()

    def _on_selection_changed(self) -> None:
        self.restyle(selection=self._document.selection)

    def _on_patch_changed(self) -> None:
        self.restyle(patch=self._document.patch.box)

    def _on_edited(self, change: Change) -> None:
        if (place := self._document.place) and change.touches(tables.AREAS):
            self._decorations.show_areas(self._document.project.areas(place))
            self._redraw()
