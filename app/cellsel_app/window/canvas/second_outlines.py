"""The other outline of each cell that has compartments: its nucleus, or the whole cell around it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import compress

from PySide6.QtGui import QPainter, QPainterPath

from cellsel_app.window.canvas.decorations import path_of, pen
from cellsel_app.window.canvas.view import View
from cellsel_core.corrections.packed_cells import boxes_array, touching
from cellsel_core.geometry import Box, Region
from cellsel_core.images.display import SECOND_OUTLINE
from cellsel_core.measure.outlines import outlines_of

_MOST_IN_VIEW = 3000


class SecondOutlines:
    def __init__(self, regions: Iterable[Region] = ()) -> None:
        self.regions = list(regions)
        self._ndim = self.regions[0].ndim if self.regions else 2
        self._boxes = boxes_array((region.box for region in self.regions), self._ndim)
        self._paths: dict[int, QPainterPath] = {}
        self._sections: dict[int, tuple[int, SecondOutlines]] = {}

    def section(self, at: int, axis: int = 0) -> SecondOutlines:
        """What a plane through a volume shows. The last along each axis is kept."""
        if self._ndim == 2:
            return self
        if axis not in self._sections or self._sections[axis][0] != at:
            is_cut = (self._boxes[:, axis] <= at) & (at < self._boxes[:, axis + 3])
            cut = (region.section(at, axis) for region in compress(self.regions, is_cut))
            self._sections[axis] = at, SecondOutlines(filter(None, cut))
        return self._sections[axis][1]

    def paint(self, painter: QPainter, view: View, stretch: float = 1) -> bool:
        """Returns False, and draws nothing, if too many are in view to draw quickly.

        `stretch` is the height of a row, in columns.
        """
        top, left, bottom, right = view.box
        seen = touching(
            self._boxes, Box(int(top // stretch), left, math.ceil(bottom / stretch), right)
        ).tolist()
        if len(seen) > _MOST_IN_VIEW:
            return False
        if new := [index for index in seen if index not in self._paths]:
            self._paths.update(
                zip(new, map(path_of, outlines_of([self.regions[at] for at in new])), strict=True)
            )
        line = pen(SECOND_OUTLINE, 1)
        line.setCosmetic(True)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setTransform(view.to_widget, True)
        painter.scale(1, stretch)
        for index in seen:
            painter.strokePath(self._paths[index], line)
        painter.restore()
        return True
