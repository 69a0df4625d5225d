"""A volume seen from two sides, below and beside the canvas, at its zoom and in true proportions."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QMouseEvent,
    QPainter,
    QPainterPath,
    QPaintEvent,
    QPolygonF,
    QResizeEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QGridLayout, QWidget

from cellsel_app.window import theme
from cellsel_app.window.canvas.canvas import Canvas, is_drag
from cellsel_app.window.canvas.decorations import pen, stroke, tag
from cellsel_app.window.canvas.overlay import Overlay
from cellsel_app.window.canvas.tools import Select
from cellsel_app.window.canvas.view import View
from cellsel_app.window.document.display import composed
from cellsel_app.window.problems import guarded
from cellsel_core.corrections.user_marks import Mark
from cellsel_core.geometry import Box
from cellsel_core.images.volume import Volume
from cellsel_core.marks import Dot
from cellsel_core.project.overview import StackOverview

_THINNEST, _MARGINS, _LARGEST_SHARE = 80, 24, 0.4
_GUIDE = QColor(255, 255, 255, 130)


class CanvasWithSides(QWidget):
    """The canvas and, for a volume, its side views. They cut through `point`, a row and a column."""

    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self.canvas, self._document = canvas, canvas.document
        self.stack: StackOverview | None = None
        self.point: Dot = 0, 0
        self.xz, self.yz = _SideView(self, axis=1), _SideView(self, axis=2)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(2)
        for widget, row, column in (canvas, 0, 0), (self.yz, 0, 1), (self.xz, 1, 0):
            grid.addWidget(widget, row, column)
        self._document.plane_changed.connect(self._on_plane_changed)
        self._document.view_wanted.connect(lambda box: self._cut_at(np.add(box.start, box.stop)[-2:] // 2))
        canvas.hovered.connect(lambda: self._cut_at(canvas.pointer))
        for signal in (
            canvas.pointer_moved,
            canvas.scene.changed,
            self._document.cells_changed,
            self._document.slice_changed,
            self._document.display.changed,
        ):
            signal.connect(self._follow)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._share_room()

    def _share_room(self) -> None:
        """With the image fitted, they show the stack's whole depth, unless that would crowd the image out."""
        if volume := self._document.volume:
            room, depth = np.array([self.height(), self.width()]), volume.depth * volume.z_step_px
            wanted = math.ceil(depth * ((room - _MARGINS) / np.add(volume.shape, depth)).min())
            height, width = np.minimum(max(wanted, _THINNEST), _LARGEST_SHARE * room).astype(int).tolist()
            self.xz.setFixedHeight(height)
            self.yz.setFixedWidth(width)

    def _on_plane_changed(self) -> None:
        document, volume, self.stack = self._document, self._document.volume, None
        for view in self.xz, self.yz:
            view.setVisible(volume is not None)
        self._share_room()
        if volume:

            def show(stack: StackOverview) -> None:
                if volume is document.volume:
                    self.stack = stack
                    self._follow()

            if not (any(self.point) and volume.box.holds(*self.point)):
                self.point = volume.shape[0] // 2, volume.shape[1] // 2
            report = document.threads.reporter(is_wanted=lambda: volume is document.volume)
            document.threads.run(
                lambda: StackOverview.of(volume, report), show, lane="stack", clears_status=True
            )

    def _follow(self) -> None:
        """Once the pointer leaves, they return to the selected cell, which can then be cut from the side."""
        if self._document.volume:
            selected = [] if self.canvas.pointer else self._document.selected_cells()
            self._cut_at(selected[0].region.centre[1:] if selected else self.point)

    def _cut_at(self, point: ArrayLike | None) -> None:
        if (volume := self._document.volume) and point is not None:
            self.point = tuple(np.clip(np.rint(point).astype(int), 0, np.subtract(volume.shape, 1)).tolist())
            self.xz.update()
            self.yz.update()


class _SideView(QWidget):
    """The section across `axis`, drawn with z downwards. For yz, the painter then swaps x and y."""

    def __init__(self, sides: CanvasWithSides, axis: int) -> None:
        super().__init__(sides, toolTip="Click or scroll to go to a slice. Select and Split work here too.")
        self._sides, self._canvas, self._document, self._axis = (
            sides,
            sides.canvas,
            sides.canvas.document,
            axis,
        )
        self._swap = QTransform() if axis == 1 else QTransform(0, 1, 1, 0, 0, 0)
        self._overlay = Overlay()
        self._drawn: object = None
        self._stroke: list[QPointF] = []
        self._anchor: int | None = None
        self._pressed_at = QPointF()
        self.setAccessibleName(f"{self._name} view")
        self.hide()

    @property
    def index(self) -> int:
        return int(self._sides.point[self._axis - 1])

    @property
    def _name(self) -> str:
        return "xz" if self._axis == 1 else "yz"

    def spot(self, volume: Volume, z: float, across: float) -> QPointF:
        """Where a voxel's middle is on the widget."""
        return self._swap.map(self._view(volume).spot(((z + 0.5) * self._stretch(volume) - 0.5, across)))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.colours().stage))
            if volume := self._document.volume:
                painter.setTransform(self._swap)
                self._paint(painter, volume)
                painter.resetTransform()
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                line = QPainterPath()
                line.addPolygon(QPolygonF(self._stroke))
                stroke(painter, line, theme.USER_CELL)
                tag(painter, QPointF(4, 4), self._name, theme.SELECTED)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._anchor, self._pressed_at = self._document.z, event.position()
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._canvas.tool_name == "split":
            self._stroke.append(event.position())
            self.update()
        elif volume := self._document.volume:
            self._document.go_to_slice(round(self._point_at(volume, event.position())[0]))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        volume = self._document.volume
        if volume and self._stroke:
            line = np.array([self._point_at(volume, spot) for spot in (*self._stroke, event.position())])
            guarded(lambda: self._document.volume_editor().split_in_view(line, self._axis, self.index))()
        elif (
            volume
            and isinstance(tool := self._canvas.tool, Select)
            and not is_drag(self._pressed_at, event.position())
            and (shown := self._document.shown) is not None
            and (
                cell := shown.section(self.index, self._axis).cell_at(
                    *self._point_at(volume, event.position())
                )
            )
        ):
            # A click beside all cells only goes to a slice, where the selected cell may be meant to end.
            tool.choose({cell.id}, event.modifiers())
        self._stroke, self._anchor = [], None
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._canvas.scroll_slices(event)

    def _stretch(self, volume: Volume) -> float:
        """A slice's thickness, in the pixels that run along this view."""
        return volume.z_step_um / volume.spacing_um[3 - self._axis]

    def _view(self, volume: Volume) -> View:
        """In line with the canvas. A stack that is too deep for it is scrolled to the displayed slice."""
        main = self._canvas.view
        height, step = (
            round((self.height() if self._axis == 1 else self.width()) * main.ratio),
            self._stretch(volume) * main.zoom,
        )
        spare, z = height - volume.depth * step, self._document.z if self._anchor is None else self._anchor
        top = spare / 2 if spare > 0 else max(spare, min(height / 2 - (z + 0.5) * step, 0))
        width, left = (main.width, main.left) if self._axis == 1 else (main.height, main.top)
        return replace(main, width=width, height=height, left=left, top=round(top))

    def _point_at(self, volume: Volume, spot: QPointF) -> Dot:
        down, across = self._view(volume).point_at(self._swap.map(spot))
        return (down + 0.5) / self._stretch(volume) - 0.5, across

    def _paint(self, painter: QPainter, volume: Volume) -> None:
        document, scene, view = self._document, self._canvas.scene, self._view(volume)
        stretch, length = self._stretch(volume), volume.shape[2 - self._axis]
        whole = QRectF(view.left, view.top, length * view.zoom, volume.depth * stretch * view.zoom)
        whole = QRectF(whole.topLeft() / view.ratio, whole.size() / view.ratio)
        painter.fillRect(whole.adjusted(-1, -1, 1, 1), QColor(theme.IMAGE_EDGE))
        painter.fillRect(whole, Qt.GlobalColor.black)
        if stack := self._sides.stack:
            picture = composed(stack.side(self._axis, self.index), document.display.styles)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(whole, picture, QRectF(0, 0, length / stack.step, volume.depth))
        if (shown := document.shown) is not None and not scene.is_hidden:
            style = scene.cell_style
            if (drawn := (shown, self.index, style, stretch)) != self._drawn:
                self._drawn, self._overlay.stretch = drawn, stretch
                removals = [
                    Mark(mark.role, part)
                    for mark in document.live.marks.values()
                    if not mark.is_cell
                    and mark.region
                    and (part := mark.region.section(self.index, self._axis))
                ]
                self._overlay.forget()
                self._overlay.show(shown.section(self.index, self._axis), removals, style)
            self._overlay.paint(
                painter, view, Box.of((math.ceil(volume.depth * stretch), length)), lambda: True
            )
            if style.has_outlines:
                scene.second_outlines.section(self.index, self._axis).paint(painter, view, stretch)
        at = view.spot(((document.z + 0.5) * stretch - 0.5, self._sides.point[2 - self._axis]))
        painter.setPen(pen(_GUIDE, 1, dashed=True))
        painter.drawLines(
            [
                QLineF(whole.left(), at.y(), whole.right(), at.y()),
                QLineF(at.x(), whole.top(), at.x(), whole.bottom()),
            ]
        )
