"""The transform between the plane's pixels and the screen."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QTransform

from cellsel_core.arrays import FloatArray, Shape
from cellsel_core.geometry import Box
from cellsel_core.marks import Dot

LARGEST_ZOOM = 64.0
_MARGIN = 12


@dataclass(frozen=True)
class View:
    """A viewport, in device pixels, of which there are `ratio` per widget pixel.

    `zoom` is device pixels per image pixel, and the image's corner is at (`left`, `top`). Those are integers,
    so that squares rendered for one view can be reused at the same zoom. A "point" is (row, column) in the
    image; a "spot" is a QPointF on the widget.
    """

    width: int = 1
    height: int = 1
    ratio: float = 1.0
    zoom: float = 1.0
    left: int = 0
    top: int = 0

    @property
    def scale(self) -> float:
        """Widget pixels per image pixel."""
        return self.zoom / self.ratio

    @property
    def to_widget(self) -> QTransform:
        """Maps a path in the image's pixels onto the widget."""
        return QTransform(self.scale, 0, 0, self.scale, self.left / self.ratio, self.top / self.ratio)

    @property
    def box(self) -> Box:
        """The visible image pixels. It may extend beyond the image."""
        sides = np.array([-self.top, -self.left, self.height - self.top, self.width - self.left]) / self.zoom
        return Box(math.floor(sides[0]), math.floor(sides[1]), math.ceil(sides[2]), math.ceil(sides[3]))

    def point_at(self, spot: QPointF) -> Dot:
        return (
            (spot.y() * self.ratio - self.top) / self.zoom - 0.5,
            (spot.x() * self.ratio - self.left) / self.zoom - 0.5,
        )

    def spots(self, points: FloatArray) -> list[QPointF]:
        """Where (point, 2) rows and columns are on the widget."""
        places = ((np.reshape(points, (-1, 2)) + 0.5) * self.zoom + (self.top, self.left)) / self.ratio
        return [QPointF(x, y) for y, x in places.tolist()]

    def spot(self, point: Dot) -> QPointF:
        return self.spots(np.array(point))[0]

    def rect(self, box: Box) -> QRectF:
        """Map a box to the widget, snapped to device pixels so that neighbours leave no gap."""
        top, left, bottom, right = (
            np.rint(np.multiply(box, self.zoom)) + (self.top, self.left) * 2
        ) / self.ratio
        return QRectF(left, top, right - left, bottom - top)

    def moved(self, by: QPointF) -> View:
        return replace(
            self, left=self.left + round(by.x() * self.ratio), top=self.top + round(by.y() * self.ratio)
        )

    def zoomed(self, factor: float, about: QPointF, shape: Shape) -> View:
        zoom = max(min(self.fitting(shape).zoom / 2, 1.0), min(self.zoom * factor, LARGEST_ZOOM))
        x, y, factor = about.x() * self.ratio, about.y() * self.ratio, zoom / self.zoom
        return replace(
            self, zoom=zoom, left=round(x - (x - self.left) * factor), top=round(y - (y - self.top) * factor)
        )

    def centred(self, box: Box, zoom: float) -> View:
        left, top = self.width - (box.left + box.right) * zoom, self.height - (box.top + box.bottom) * zoom
        return replace(self, zoom=zoom, left=round(left / 2), top=round(top / 2))

    def fitting(self, shape: Shape) -> View:
        room = np.maximum(np.subtract((self.height, self.width), 2 * _MARGIN * self.ratio), 1)
        return self.centred(Box.of(shape), min(float((room / shape).min()), LARGEST_ZOOM))

    def showing(self, box: Box, zoom: float, shape: Shape) -> View:
        """Centre a box, and shift the view to fill it with the image while the box stays in its middle half.

        A cell on the image's edge is then easy to find, and is seen to be on the edge.
        """
        view, size = self.centred(box, zoom), np.array([self.height, self.width])
        corner, spare = np.array([view.top, view.left]), size - np.multiply(shape, zoom)
        filling = np.where(spare > 0, spare / 2, np.clip(corner, spare, 0))
        play = np.maximum(0, size / 4 - np.multiply(box.shape, zoom) / 2)
        top, left = np.clip(filling, corner - play, corner + play).tolist()
        return replace(view, top=round(top), left=round(left))

    def clamped(self, shape: Shape) -> View:
        """Shift the view so that the image's edges do not pass its middle."""
        left = max(min(self.left, self.width // 2), round(self.width / 2 - shape[1] * self.zoom))
        top = max(min(self.top, self.height // 2), round(self.height / 2 - shape[0] * self.zoom))
        return replace(self, left=left, top=top)
