"""The least certain cells and near misses of the whole project."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QTransform
from PySide6.QtWidgets import QWidget

from cellsel_app.window import theme
from cellsel_app.window.canvas.decorations import path_of, pen
from cellsel_app.window.document.document import Document
from cellsel_app.window.document.thumbnails import Thumbnails
from cellsel_app.window.image_list import paint_thumbnail
from cellsel_app.window.problems import guarded
from cellsel_core.geometry import Box, Region, widest_slice
from cellsel_core.measure.outlines import outlines_of
from cellsel_core.project.storage.records import Place
from cellsel_core.project.workers.summaries import DoubtfulCell

COLUMNS, ROWS = 4, 2
_GAP = 5


class Gallery(QWidget):
    """A grid of thumbnails of doubtful cells. Near misses have dashed outlines."""

    def __init__(self, document: Document, chosen: Callable[[DoubtfulCell], object]) -> None:
        super().__init__(
            toolTip="The least certain first. A dashed outline is a near miss, which is not counted."
        )
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self._document, self._chosen = document, chosen
        self._thumbnails = Thumbnails(document, self.update)
        self.doubts: Sequence[DoubtfulCell] = ()
        self._current: DoubtfulCell | None = None

    def show_doubts(self, doubts: Sequence[DoubtfulCell], current: DoubtfulCell | None) -> None:
        """Show the page of `doubts` that contains `current`."""
        page = doubts.index(current) // (COLUMNS * ROWS) if current in doubts else 0
        self.doubts, self._current = doubts[page * COLUMNS * ROWS :][: COLUMNS * ROWS], current
        self.setFixedHeight(self.square(len(self.doubts) - 1).bottom() + 2 if self.doubts else 0)
        self.update()

    def square(self, index: int) -> QRect:
        pitch = (self.width() + _GAP - 2) // COLUMNS
        return QRect(1 + index % COLUMNS * pitch, 1 + index // COLUMNS * pitch, pitch - _GAP, pitch - _GAP)

    def resizeEvent(self, event: object) -> None:
        self.show_doubts(self.doubts, self._current)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            for index, doubt in enumerate(self.doubts):
                if doubt.place.image in self._document.project.images and not self._document.is_closed:
                    self._paint(painter, self.square(index), doubt)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        for index, doubt in enumerate(self.doubts):
            if self.square(index).contains(event.position().toPoint()):
                guarded(lambda doubt=doubt: self._chosen(doubt))()  # type: ignore[misc]

    def _paint(self, painter: QPainter, square: QRect, doubt: DoubtfulCell) -> None:
        line = pen(self._document.display.outline.hex, 1.1, dashed=doubt.is_near_miss)
        paint_cell(painter, square, self._document, self._thumbnails, doubt.place, doubt.region, line)
        if doubt == self._current:
            painter.setPen(pen(QColor(theme.USER_CELL), 2))
            painter.drawRoundedRect(QRectF(square), 5, 5)


def paint_cell(
    painter: QPainter,
    square: QRect,
    document: Document,
    thumbnails: Thumbnails,
    place: Place,
    region: Region,
    line: QPen,
) -> None:
    """Draw a thumbnail of a cell in its surroundings, with its outline: in 3-D, in its widest slice."""
    if region.ndim == 3:
        place = place._replace(position=place.position._replace(z=(z := widest_slice(region))))
        region = region.section(z) or region
    shape = document.project.images[place.image].series[place.position.series].shape
    side = min(*shape, max(32, 2 * max(region.box.shape)))
    top, left = (
        max(0, min(round(at - side / 2), length - side))
        for at, length in zip(region.centre, shape, strict=True)
    )
    paint_thumbnail(painter, square, thumbnails.of(place, Box(top, left, top + side, left + side)))
    to_square = (
        QTransform()
        .translate(square.left(), square.top())
        .scale(*[square.width() / side] * 2)
        .translate(-left, -top)
    )
    painter.strokePath(to_square.map(path_of(outlines_of([region])[0])), line)
