"""What the canvas draws of a movie: the frame, outlines in their tracks' colours, and trails."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen

from cellsel_app.window import theme
from cellsel_app.window.canvas import decorations
from cellsel_app.window.canvas.canvas import Canvas
from cellsel_app.window.canvas.overlay import near_another
from cellsel_app.window.canvas.view import View
from cellsel_app.window.document.display import picture_of
from cellsel_app.window.tracks.mending import Mending
from cellsel_app.window.tracks.player import LoadedFrame, Player
from cellsel_app.window.tracks.session import TrackSession
from cellsel_core.arrays import Array, IntArray, Shape
from cellsel_core.geometry import Box
from cellsel_core.tracking.corrections import successors
from cellsel_core.tracking.families import TRACK_COLOURS, TRAIL_STEPS, time_in_words, trail_segments

if TYPE_CHECKING:
    from cellsel_core.project.linked_movie import LinkedMovie

_LINES = np.array([QColor(each).rgba() for each in (*TRACK_COLOURS, theme.SELECTED)], np.uint32)
_FILLS = (_LINES >> 2) & 0x3F3F3F3F
"""A quarter as opaque, premultiplied."""
_MOST_STEPS, _MOST_SMOOTH_STEPS, _MOST_NUMBERS = 4000, 500, 400
"""What can be drawn thirty times a second."""


class MovieLayer:
    def __init__(self, canvas: Canvas, session: TrackSession, player: Player, mending: Mending) -> None:
        self._canvas, self._session, self._player, self._mending = canvas, session, player, mending
        self.has_trails = True

    def paint(self, painter: QPainter, view: View, has_time: Callable[[], bool]) -> bool:
        """Returns False if there is no frame to draw yet."""
        shown, movie, scene, document = (
            self._player.shown,
            self._session.movie,
            self._canvas.scene,
            self._canvas.document,
        )
        if not (shown and movie):
            return False
        shape = document.project.images[movie.image].series[movie.position.series].shape
        painter.fillRect(view.rect(Box.of(shape)).adjusted(-1, -1, 1, 1), QColor(theme.IMAGE_EDGE))
        if scene.picture and document.plane and document.place and document.place.position.t == shown.number:
            scene.picture.paint(painter, view, has_time)
        else:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, view.zoom < 3)
            painter.drawImage(view.rect(Box.of(shape)), shown.picture)
        if (linked := self._session.linked) and not scene.is_hidden:
            span = linked.tracks.rows_in(shown.number)
            rows = np.arange(span.start, span.stop)
            self._paint_cells(painter, view, shape, shown, linked, rows)
            box, centres = view.box.grown(round(linked.cell_size_px)), linked.tracks.centres[rows, -2:]
            is_in_slice = np.isin(linked.tracks.cell_ids[rows], shown.ids)
            rows = rows[((centres >= box.start) & (centres < box.stop)).all(axis=1) & is_in_slice]
            if self.has_trails:
                _paint_trails(painter, view, linked, rows)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_selection(painter, view, linked)
            for row in rows if scene.has_numbers and len(rows) <= _MOST_NUMBERS else ():
                corner = view.spot(tuple(linked.tracks.centres[row, -2:]))
                decorations.tag(painter, corner, str(linked.tracks.track_ids[row]), theme.SELECTED)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        time = time_in_words(shown.number, interval) if (interval := self._session.frame_interval_s) else ""
        if text := "This frame cannot be read" if shown.picture.isNull() else time:
            decorations.tag(painter, QPointF(10, 10), text, theme.SELECTED)
        if scene.picture:
            decorations.paint_scale_bar(painter, view, scene.picture.overview.plane)
        return True

    def _paint_cells(
        self,
        painter: QPainter,
        view: View,
        shape: Shape,
        shown: LoadedFrame,
        linked: LinkedMovie,
        rows: IntArray,
    ) -> None:
        """Through a label image of the widget's pixels, so that the cost depends only on the view's size."""
        rect = view.rect(Box.of(shape)).toAlignedRect().intersected(self._canvas.rect())
        if rect.isEmpty() or not len(shown.ids):
            return
        tracks = np.zeros(len(shown.ids) + 1, int)
        _, drawn, tracked = np.intersect1d(shown.ids, linked.tracks.cell_ids[rows], return_indices=True)
        tracks[drawn + 1] = linked.tracks.track_ids[rows[tracked]]
        colours, style = linked.families.colours[tracks], self._canvas.scene.style
        selected = self._mending.selected
        is_selected = tracks == (-1 if selected is None else linked.tracks.track_ids[selected])
        lines = _LINES[np.where(is_selected, -1, colours)] * (style.has_outlines | is_selected)
        fills = _FILLS[colours] * (style.has_fills | is_selected)
        width = 1 + (linked.cell_size_px * view.scale > 20)
        (down, row_of), (across, column_of) = (
            np.unique(
                np.floor(
                    ((np.arange(start - width, start + size + width) + 0.5) * view.ratio - corner) / view.zoom
                ).astype(np.int32),
                return_inverse=True,
            )
            for start, size, corner in (
                (rect.top(), rect.height(), view.top),
                (rect.left(), rect.width(), view.left),
            )
        )
        labels = np.zeros((len(down), len(across)), np.int32)
        shown.cells.paint(labels, down, across, np.arange(1, len(tracks)) * (tracks[1:] > 0))
        if view.scale > 1:
            labels = labels.take(column_of, axis=1).take(row_of, axis=0)
        lines[0], fills[0] = 0x80000000 * (style.has_outlines and width > 1), 0
        own, is_line = labels[width:-width, width:-width], near_another(labels, width, width)
        argb: Array = np.column_stack((fills, lines)).ravel().take(2 * own + is_line)
        painter.drawImage(rect.topLeft(), picture_of(argb))

    def _paint_selection(self, painter: QPainter, view: View, linked: LinkedMovie) -> None:
        """A ring where the selected cell was last, and lines to what became of it in this frame."""
        tracks, frame, mending = linked.tracks, self._mending.frame, self._mending
        row = mending.selected if mending.is_asking else mending.source()
        if row is None or not (mending.is_asking or frame - tracks.frames[row] <= TRAIL_STEPS):
            return
        rows = [row, *successors(tracks, row)]
        start, *ends = view.spots(
            (tracks.centres[rows] + tracks.drift[frame] - tracks.drift[tracks.frames[rows]])[:, -2:]
        )
        ring, lines, radius = QPainterPath(), QPainterPath(), linked.cell_size_px / 2 * view.scale
        ring.addEllipse(start, radius, radius)
        for end in ends:
            lines.moveTo(start)
            lines.lineTo(end)
            lines.addEllipse(end, 2, 2)
        if not self._player.is_playing:
            decorations.stroke(painter, ring, theme.SELECTED, dashed=True)
            decorations.stroke(painter, lines, theme.SELECTED)
        newcomer = linked.newcomers.get(row) if mending.is_asking else None
        if newcomer is not None and tracks.frames[newcomer] == frame:
            spot = view.spot(tuple(tracks.centres[newcomer, -2:])) + QPointF(radius, radius) / 2
            decorations.tag(painter, spot, f"{tracks.track_ids[newcomer]}: new", theme.SELECTED)


def _paint_trails(painter: QPainter, view: View, linked: LinkedMovie, rows: IntArray) -> None:
    steps, owners = trail_segments(linked.tracks, rows, min(TRAIL_STEPS, _MOST_STEPS // max(1, len(rows))))
    lines = (((steps[..., -2:] + 0.5) * view.zoom + (view.top, view.left)) / view.ratio)[..., ::-1].reshape(
        -1, 4
    )
    colours, is_few = linked.families.colours[owners], len(rows) * TRAIL_STEPS <= _MOST_SMOOTH_STEPS
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for number, colour in enumerate(TRACK_COLOURS):
        painter.setPen(QPen(QColor(colour), 2 if is_few else 0, c=Qt.PenCapStyle.RoundCap))
        if own := [QLineF(*line) for line in lines[colours == number].tolist()]:
            painter.drawLines(own)
