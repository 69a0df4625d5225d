"""A plot whose points lead to their cells."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from cellsel_app.window import theme
from cellsel_app.window.problems import guarded
from cellsel_app.window.results.live_results import LiveResults
from cellsel_core.results.experiment import Results
from cellsel_core.results.groups.summary import GroupSummary
from cellsel_core.results.lineages.time_series import time_series_of

if TYPE_CHECKING:
    from cellsel_core.results.export.points import Points
    from cellsel_core.results.export.rendering import Plot

_DPI, _GRIP = 90, 10
PlotRequest = tuple[str, ...]
"""The type of plot, followed by the columns that it shows."""


def plot_of(request: PlotRequest, results: Results) -> Plot:
    """Not for the window's thread: the plotting library is slow to load."""
    from cellsel_core.results.export import plots

    match request:
        case "condition", measure:
            return plots.by_condition(GroupSummary.with_measure(results, measure), measure)
        case "differences", measure:
            return plots.differences(GroupSummary.with_measure(results, measure), measure)
        case "dose", measure, *compound:
            return plots.dose_responses(GroupSummary.with_measure(results, measure), measure, *compound)[0]
        case "figure" | "field", *entries:
            return plots.figure_panel(results, [*map(int, entries)])
        case ("classes",):
            return plots.class_shares(GroupSummary.of(results))
        case "time", measure:
            return plots.against_time(results, measure)
        case "traces", column:
            return plots.traces(results, column)
        case "tracks", column:
            return plots.tracks_by_condition(results, column)
        case "trees", name:
            return plots.lineage_trees(next(each for each in time_series_of(results) if each.name == name))
        case "histogram", column:
            return plots.histogram(results, column)
        case "scatter", x, y:
            return plots.scatter(results, x, y)
    return plots.against_manual(results)


class PlotView(QWidget):
    """Drawn in the background, in the theme's colours. A saved plot is always on white."""

    def __init__(self, live_results: LiveResults) -> None:
        super().__init__(mouseTracking=True, accessibleName="Plot")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(220, 150)
        self._live_results = live_results
        self.request: PlotRequest = ()
        self.drawn: PlotRequest = ()
        self.points: Points | None = None
        self._picture = QImage()
        self._picked: QPointF | None = None
        self._due = QTimer(self, singleShot=True, interval=60)
        self._due.timeout.connect(guarded(self._draw))
        live_results.changed.connect(self.update)

    def show_plot(self, request: PlotRequest) -> None:
        self.request, self.points = request, None
        self._due.start()
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._due.start()

    def showEvent(self, event: QShowEvent) -> None:
        self._due.start()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.StyleChange):
            self._due.start()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.colours().field))
            # A figure panel keeps the size that it is saved at.
            size = self._picture.deviceIndependentSize()
            target = QRectF(QPointF(), size.scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio))
            target.moveCenter(QRectF(self.rect()).center())
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(target, self._picture)
            if self.points is None or not self._live_results.is_current:
                self._paint_waiting(painter)
            if self._picked is not None:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(QPen(QColor(theme.colours().accent_text), 2))
                painter.drawEllipse(self._picked, 7, 7)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        is_near = self._nearest(event.position()) is not None
        self.setCursor(Qt.CursorShape.PointingHandCursor if is_near else Qt.CursorShape.ArrowCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.points and (index := self._nearest(event.position())) is not None:
            self._picked = QPointF(*self.points.places[index])
            guarded(
                partial(self._live_results.show, int(self.points.entry[index]), int(self.points.cell[index]))
            )()
            self.update()

    def _paint_waiting(self, painter: QPainter) -> None:
        """Veil the previous plot, so that it is not mistaken for the current one."""
        if not self._picture.isNull():
            veil = QColor(theme.colours().field)
            veil.setAlpha(215)
            painter.fillRect(self.rect(), veil)
        if self.request and self._live_results.is_current:
            painter.setPen(QColor(theme.colours().muted))
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, "Drawing the plot…")

    def _nearest(self, spot: QPointF) -> int | None:
        if not (self.points and len(self.points.places) and self._live_results.is_current):
            return None
        distances = np.hypot(*(self.points.places - (spot.x(), spot.y())).T)
        # A replicate's point lies on top of its cells'.
        nearest = int(np.argmin(distances - _GRIP / 2 * (self.points.cell == 0)))
        return nearest if distances[nearest] <= _GRIP else None

    def _draw(self) -> None:
        request, ratio = self.request, self.devicePixelRatioF()
        inches = self.width() / _DPI, self.height() / _DPI

        colours = theme.colours()

        def render(results: Results) -> tuple[bytes, Points]:
            from cellsel_core.results.export.rendering import PlotColours

            themed = PlotColours(colours.field, colours.text, colours.muted)
            return plot_of(request, results).rendered("png", inches, _DPI * ratio, themed)

        def on_result(rendered: tuple[bytes, Points]) -> None:
            if request != self.request:
                # A gate drawn on it would be stored for the measurements that are chosen now.
                return
            self._picture, self._picked, self.drawn = QImage.fromData(rendered[0]), None, request
            self._picture.setDevicePixelRatio(ratio)
            self.points = rendered[1]._replace(places=rendered[1].places / ratio)
            self.update()

        if request and self.isVisible():
            self.points = None
            self._live_results.ask(render, on_result)
