"""A histogram with thresholds that are dragged."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from cellsel_app.window import theme
from cellsel_core.arrays import Array
from cellsel_core.images.display import POSITIVE
from cellsel_core.results.export.headings import format_value

_BINS, _MARGIN, _AXIS, _LABEL_REACH = 64, 8, 20, 24


class Histogram(QWidget):
    """Both axes are compressed, so that a few bright cells neither vanish nor squeeze the dim ones."""

    dragged = Signal()
    released = Signal()

    def __init__(self) -> None:
        super().__init__(accessibleName="Histogram of the marker")
        self.setCursor(Qt.CursorShape.SplitHCursor)
        self.setFixedHeight(112)
        self.threshold: float | None = None
        self.grades: tuple[float, ...] = ()
        self.is_held = False
        self._held_line = 0
        """0 is the threshold, and the grades follow."""
        self._values: Array | None = None
        self._heights: Array = np.zeros(0)
        self._low, self._span = 0.0, 1.0

    def show_values(self, values: Array | None, threshold: float | None, grades: tuple[float, ...]) -> None:
        if values is not self._values:
            self._values, self._heights = values, np.zeros(0)
            if values is not None and len(known := values[np.isfinite(values)]):
                self._low, self._span = float(known.min()), float(np.ptp(known)) or 1.0
                counts = np.histogram(np.sqrt((known - self._low) / self._span), _BINS, (0, 1))[0]
                self._heights = np.sqrt(counts / counts.max())
        if not self.is_held:
            self.threshold, self.grades = threshold, grades
        self.update()

    def x_of(self, value: float) -> float:
        return _MARGIN + float(np.sqrt(np.clip((value - self._low) / self._span, 0, 1))) * (
            self.width() - 2 * _MARGIN
        )

    def axis_labels(self) -> list[tuple[float, Qt.AlignmentFlag]]:
        """The middle one is left out under a line, whose value it would seem to be."""
        middle = self._low + self._span / 4
        lines = () if self.threshold is None else (self.threshold, *self.grades)
        is_clear = all(abs(self.x_of(each) - self.x_of(middle)) > _LABEL_REACH for each in lines)
        return [
            (self._low, Qt.AlignmentFlag.AlignLeft),
            *[(middle, Qt.AlignmentFlag.AlignHCenter)] * is_clear,
            (self._low + self._span, Qt.AlignmentFlag.AlignRight),
        ]

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = theme.colours()
        area = QRectF(self.rect()).adjusted(_MARGIN, _MARGIN, -_MARGIN, -_AXIS)
        with QPainter(self) as painter:
            painter.setPen(QColor(colours.line))
            painter.setBrush(QColor(colours.field))
            painter.drawRect(self.rect().adjusted(0, 0, -1, -1))
            painter.setPen(QColor(colours.muted))
            if not len(self._heights):
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, "No cells are measured yet")
                return
            cut, step = np.inf if self.threshold is None else self.x_of(self.threshold), area.width() / _BINS
            for index, height in enumerate((self._heights * area.height()).tolist()):
                bar = QRectF(area.left() + index * step, area.bottom() - height, step - 0.5, height)
                painter.fillRect(bar, QColor(POSITIVE if bar.center().x() > cut else colours.faint))
            axis = QRectF(area.left(), area.bottom(), area.width(), _AXIS)
            for value, side in self.axis_labels():
                painter.drawText(axis, side | Qt.AlignmentFlag.AlignVCenter, format_value(value))
            painter.setPen(QPen(QColor(colours.text), 1, Qt.PenStyle.DashLine))
            for x in map(self.x_of, self.grades):
                painter.drawLine(QPointF(x, area.top()), QPointF(x, area.bottom()))
            if self.threshold is not None:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(QPen(QColor(colours.text), 2))
                painter.drawLine(QPointF(cut, area.top()), QPointF(cut, area.bottom()))
                painter.drawEllipse(QPointF(cut, area.top() + 2), 4, 4)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.is_held = bool(len(self._heights)) and event.button() == Qt.MouseButton.LeftButton
        lines = self.threshold or 0, *self.grades
        self._held_line = int(np.argmin([abs(self.x_of(each) - event.position().x()) for each in lines]))
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.is_held:
            share = np.clip((event.position().x() - _MARGIN) / (self.width() - 2 * _MARGIN), 0, 1)
            # No finer than a hand can place it, so that the methods give a number that can be typed.
            level = round(float(self._low + share**2 * self._span), 3 - int(np.floor(np.log10(self._span))))
            if self._held_line:
                self.grades = tuple(
                    level if at == self._held_line else each for at, each in enumerate(self.grades, start=1)
                )
            else:
                self.threshold = level
            self.dragged.emit()
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self.is_held:
            self.is_held = False
            self.released.emit()
