"""The central widget: it draws the plane and its cells, and passes mouse input to the active tool."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QAction,
    QActionGroup,
    QColor,
    QFocusEvent,
    QKeyEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from cellsel_app.window.canvas.drawing_tools import RequestedPolygon
from cellsel_app.window.canvas.minimap import Minimap
from cellsel_app.window.canvas.scene import CanvasScene
from cellsel_app.window.canvas.tool import Tool
from cellsel_app.window.canvas.tools import TOOLS, Pan
from cellsel_app.window.canvas.view import View
from cellsel_app.window.document.document import Document
from cellsel_app.window.problems import guarded
from cellsel_app.window.widgets import action
from cellsel_core.arrays import FloatArray
from cellsel_core.geometry import Box, footprint
from cellsel_core.marks import Dot

BRUSH_SIZES_PX = 1, 200
_DRAG_THRESHOLD_PX = 4
"""In the widget's pixels. Less than this is a click."""
_FRAME_S = 0.02
"""The time allowed for one frame. The rest is drawn in the next."""
_REMOVE_MODIFIERS = Qt.KeyboardModifier.AltModifier | Qt.KeyboardModifier.ControlModifier


def is_drag(pressed_at: QPointF, spot: QPointF) -> bool:
    return (spot - pressed_at).manhattanLength() > _DRAG_THRESHOLD_PX


class Canvas(QWidget):
    tool_changed = Signal()
    pointer_moved = Signal()
    hovered = Signal()
    """The mouse itself has moved, and not only the image under it."""
    brush_changed = Signal()
    entered = Signal()
    """Enter was pressed with no outline under way."""
    deleted = Signal()
    cancelled = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(mouseTracking=True, focusPolicy=Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(240, 200)
        self.document, self.view = document, View()
        self.scene = CanvasScene(document, self.update)
        self.overlay = self.scene.overlay
        self.minimap = Minimap(document, self, self.set_view)
        self._pointer_spot: QPointF | None = None
        self.brush_px, self._wheel_turn = 8, 0
        self.tool_name = "pan"
        self.tool: Tool = Pan(self)
        self._stroke: list[Dot] = []
        self._pan_anchor: QPointF | None = None
        self._is_fitted, self._is_space_down = True, False
        self._shape: tuple[int, ...] = 0, 0
        self._pressed_at, self._is_drag, self.is_drawn = QPointF(), False, False
        self._idle_timer = QTimer(self, singleShot=True, interval=150)
        self._idle_timer.timeout.connect(guarded(self._on_view_idle))
        group = QActionGroup(self)
        self.tool_actions: dict[str, QAction] = {}
        for name, tool_class in TOOLS.items():
            item = action(
                self,
                tool_class.title,
                partial(self.use_tool, name),
                [tool_class.key] * bool(tool_class.key),
                icon=tool_class.icon,
            )
            item.setCheckable(True)
            self.tool_actions[name] = group.addAction(item)
        document.place_changed.connect(self._on_place_changed)
        document.slice_changed.connect(self._on_place_changed)
        document.plane_changed.connect(self._on_plane_changed)
        document.view_wanted.connect(self.show_box)

    @property
    def pointer(self) -> Dot | None:
        return None if self._pointer_spot is None else self.view.point_at(self._pointer_spot)

    # For the panels

    def use_tool(self, name: str) -> None:
        self.tool_name = name
        self.tool_actions[name].setChecked(True)
        if name != "pan":
            self.scene.set_hidden(False)
        self._activate(TOOLS[name](self))

    def draw_polygon(self, prompt: str, done: Callable[[FloatArray], object]) -> None:
        """Let the user draw one polygon. `done` gets (corner, 2) rows and columns on pixel corners."""
        self.use_temporary_tool(RequestedPolygon(self, prompt, done))

    def use_temporary_tool(self, tool: Tool) -> None:
        """Use a tool that has no button, until it calls `restore_tool`."""
        self._activate(tool)
        self.setFocus()

    def restore_tool(self) -> None:
        """Return to the tool that was active before a temporary one."""
        self._activate(TOOLS[self.tool_name](self))

    def set_tints(self, tints: Mapping[int, QColor], *, outlines: bool = False) -> None:
        """Fill cells by id, or colour their `outlines`, until the next call or another plane."""
        self.scene.restyle(tints=dict(tints), tints_outlines=outlines)

    def set_brush(self, size_px: float) -> None:
        self.brush_px = int(np.clip(round(size_px), *BRUSH_SIZES_PX))
        self.brush_changed.emit()
        self.update()

    def cancel(self) -> None:
        """Cancel the unfinished stroke or outline, or else clear the selection (Esc)."""
        had_stroke, self._stroke, self._pan_anchor = bool(self._stroke), [], None
        if not self.tool.cancel() and not had_stroke:
            self.document.select(())
            self.cancelled.emit()
        self.update()

    def fit(self) -> None:
        if all(self._shape):
            self.set_view(self.view.fitting(self._shape), is_fitted=True)

    def zoom(self, factor: float, about: QPointF | None = None) -> None:
        if all(self._shape):
            if about is None:
                about = self.view.spot(self.pointer) if self.pointer else QPointF(self.rect().center())
            self.set_view(self.view.zoomed(factor, about, self._shape))

    def show_box(self, box: Box) -> None:
        """Centre the view on a box, zoomed in enough to judge it in its surroundings."""
        box = footprint(box)
        room = min(self.view.height / box.shape[0], self.view.width / box.shape[1])
        zoom = min(0.8 * room, max(self.view.zoom, min(room / 7, 8 * self.view.ratio)))
        self.set_view(self.view.showing(box, zoom, self._shape))

    def scroll_slices(self, event: QWheelEvent) -> None:
        # With Shift, some systems turn the wheel sideways. A touchpad sends parts of a notch.
        self._wheel_turn -= event.angleDelta().y() or event.angleDelta().x()
        notches = int(self._wheel_turn / 120)
        self._wheel_turn -= 120 * notches
        self.document.go_to_slice(self.document.wanted_z + notches)

    # Events

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.devicePixelRatioF() != self.view.ratio:
            self._resize()
        deadline = time.perf_counter() + _FRAME_S
        checks: list[bool] = []

        def has_time() -> bool:
            """Always allow the first square, however slow the machine."""
            checks.append(not checks or time.perf_counter() < deadline)
            return checks[-1]

        with QPainter(self) as painter:
            self.scene.paint(painter, self.view, has_time)
            self.tool.paint(painter, np.reshape(self._stroke, (-1, 2)))
        self.is_drawn = all(checks)
        if not self.is_drawn:
            QTimer.singleShot(0, self, self.update)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._resize()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.document.volume and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.scroll_slices(event)
        else:
            self.zoom(1.25 ** (event.angleDelta().y() / 120), event.position())

    def event(self, event: QEvent) -> bool:
        if (
            isinstance(event, QNativeGestureEvent)
            and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture
        ):
            self.zoom(1 + event.value(), event.position())
            return True
        return super().event(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pan_anchor, self._pressed_at, self._is_drag = None, event.position(), False
        is_left = event.button() == Qt.MouseButton.LeftButton
        if not is_left or self._is_space_down or isinstance(self.tool, Pan):
            self._pan_anchor = event.position()
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
        is_ready = self.document.shown is not None or not self.tool.waits_for_cells
        if is_left and not self._is_space_down and is_ready:
            self._stroke = [self.view.point_at(event.position())]

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._finish_or(lambda: self.mousePressEvent(event))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        spot = event.position()
        if self._stroke or self._pan_anchor is not None:
            self._is_drag |= is_drag(self._pressed_at, spot)
        if self._pan_anchor is not None:
            self.set_view(self.view.moved(spot - self._pan_anchor))
            self._pan_anchor = spot
        elif self._stroke:
            self._stroke.append(self.view.point_at(spot))
        self._pointer_spot = spot
        self.hovered.emit()
        self.pointer_moved.emit()
        if self._stroke or self.tool.follows_pointer:
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        points, keys, self._stroke, self._pan_anchor = self._stroke, event.modifiers(), [], None
        self._show_cursor()
        if points and self.scene.is_hidden and not isinstance(self.tool, Pan):
            self.scene.set_hidden(False)
        if points and self._is_drag:
            guarded(lambda: self.tool.drag(np.array(points), keys))()
        elif points:
            guarded(
                lambda: (
                    self.tool.remove_at(points[0])
                    if keys & _REMOVE_MODIFIERS
                    else self.tool.click(points[0], keys)
                )
            )()
        self.update()

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer_spot = None
        self.pointer_moved.emit()
        self.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space:
            self._hold_space(True)
        elif event.isAutoRepeat():
            # A key that is held down would answer cells, patches and links that nobody has looked at.
            event.ignore()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._finish_or(self.entered.emit)
        elif event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            # Here and not as a shortcut, so that Delete in a list or a field deletes no cell.
            self.deleted.emit()
        else:
            event.ignore()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and not event.isAutoRepeat():
            self._hold_space(False)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._hold_space(False)

    def _finish_or(self, otherwise: Callable[[], object]) -> None:
        guarded(lambda: self.tool.finish() or otherwise())()
        self.update()

    def _hold_space(self, is_down: bool) -> None:
        self._is_space_down = is_down
        self._show_cursor()

    def _show_cursor(self) -> None:
        self.setCursor(Pan.cursor if self._is_space_down else self.tool.cursor)

    def _activate(self, tool: Tool) -> None:
        self.tool, self._stroke = tool, []
        self._show_cursor()
        self.tool_changed.emit()
        self.update()

    def _on_place_changed(self) -> None:
        """Cancel the stroke, which must not end on another plane than it began on."""
        self._stroke = []
        self.tool.cancel()
        self.update()

    def _on_plane_changed(self) -> None:
        if plane := self.document.plane:
            is_alike, self._shape = plane.shape == self._shape, plane.shape
            if not is_alike:
                self.fit()

    def _resize(self) -> None:
        ratio, old = self.devicePixelRatioF(), self.view
        self.view = replace(
            old, width=round(self.width() * ratio), height=round(self.height() * ratio), ratio=ratio
        )
        if self._is_fitted:
            self.fit()
        else:
            self.set_view(self.view)

    def set_view(self, view: View, *, is_fitted: bool = False) -> None:
        self.view, self._is_fitted = view.clamped(self._shape), is_fitted
        self.document.view = self.view.box.clipped(Box.of(self._shape))
        self.minimap.follow(self.view)
        self._idle_timer.start()
        self.pointer_moved.emit()
        self.update()

    def _on_view_idle(self) -> None:
        if not self.document.is_closed:
            self.document.live.look_at(self.document.view)
            self.scene.maps.refresh()
