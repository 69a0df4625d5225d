"""Outlines and fills. They are drawn in the screen's pixels, so the cost follows the view, not the cells."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QImage, QPainter, qRgba

from cellsel_app.window import theme
from cellsel_app.window.canvas.picture import SIDE, Recent, squares_over
from cellsel_app.window.canvas.view import View
from cellsel_app.window.document.display import picture_of
from cellsel_core.arrays import Array, BoolArray, IntArray
from cellsel_core.geometry import Box
from cellsel_core.project.correcting import Corrected
from cellsel_core.project.packed import Packed
from cellsel_core.project.records import Mark, Role

_FILL_ALPHA = 70
_TINT_ALPHA = 120
_CASING = 0x60000000
"""A dark line outside each outline, which keeps it visible on a bright image."""
_SMALLEST_CASED = 10


@dataclass(frozen=True)
class Style:
    has_outlines: bool = True
    has_fills: bool = False
    selection: frozenset[int] = frozenset()
    tints: Mapping[int, QColor] = field(default_factory=dict)


def _argb(colour: str | QColor, alpha: int = 255) -> int:
    """Premultiplied."""
    rgb = QColor(colour)
    return qRgba(*(part * alpha // 255 for part in (rgb.red(), rgb.green(), rgb.blue())), alpha)  # type: ignore[call-arg]


class Overlay:
    """Every region has a number from 1, which indexes its colours, its line's width and its dashes."""

    def __init__(self) -> None:
        self._layers: list[tuple[Packed, IntArray]] = []
        self._pictures: Recent[tuple[float, Box], tuple[int, QImage | None]] = Recent()
        self._revision = 0
        self._removals: tuple[Sequence[Mark], Packed] = (), Packed.of([])
        self.cell_size_px = 20.0

    def forget(self) -> None:
        self._layers, self._pictures = [], Recent()

    def show(self, shown: Corrected, marks: Sequence[Mark], style: Style) -> None:
        removals = [mark for mark in marks if mark.role in (Role.NOT_CELL, Role.EXCLUDED)]
        if removals != self._removals[0]:
            self._removals = removals, Packed.of([mark.region for mark in removals if mark.region])
        found, others = len(shown.found), len(shown.others)
        numbers = np.split(
            np.arange(1, 1 + len(removals) + found + others), np.cumsum([len(removals), found])
        )
        self._layers = list(zip((self._removals[1], shown.found, shown.packed_others), numbers, strict=True))
        numbers[1] *= shown.kept
        ids = np.concatenate(
            [np.zeros(1 + len(removals)), np.arange(1, found + 1), [cell.id for cell in shown.others]]
        )
        kinds = np.concatenate(
            [
                [0],
                [2 + (mark.role == Role.EXCLUDED) for mark in removals],
                shown.confirmed,
                [cell.by_user for cell in shown.others],
            ]
        ).astype(int)
        is_selected = np.isin(ids, list(style.selection))
        kinds[is_selected] = 4
        colours = theme.MODEL_CELL, theme.USER_CELL, theme.NOT_CELL, theme.EXCLUDED, theme.SELECTED
        self._lines = np.array([_argb(colour) for colour in colours], np.uint32)[kinds]
        fills = [_argb(colour, _FILL_ALPHA * style.has_fills) for colour in colours[:2]] + [
            0,
            0,
            _argb(colours[4], 50),
        ]
        self._fills = np.array(fills, np.uint32)[kinds]
        if style.tints:
            by_colour = {
                colour: _argb(QColor(colour), _TINT_ALPHA)
                for colour in {tint.rgb() for tint in style.tints.values()}
            }
            tinted = np.flatnonzero(np.isin(ids, list(style.tints)))
            self._fills[tinted] = [
                by_colour[style.tints[cell].rgb()] for cell in ids[tinted].astype(int).tolist()
            ]
        self._widths = np.array([1, 2, 1, 1, 2], np.uint8)[kinds] * (style.has_outlines | is_selected)
        self._is_dashed = (kinds == 2) | (kinds == 3)
        self._fills[0] = self._widths[0] = 0
        areas = np.concatenate([shown.found.areas, shown.packed_others.areas])
        self.cell_size_px = 2 * math.sqrt(np.median(areas) / math.pi) if len(areas) else 20.0
        self._revision += 1

    def paint(self, painter: QPainter, view: View, plane: Box, has_time: Callable[[], bool]) -> None:
        whole = Box.of((math.ceil(plane.bottom * view.zoom), math.ceil(plane.right * view.zoom)))
        for box in (
            squares_over(Box(0, 0, view.height, view.width).moved(-view.top, -view.left), SIDE, whole)
            if self._layers
            else ()
        ):
            made = self._pictures.get((view.zoom, box))
            if (not made or made[0] != self._revision) and has_time():
                made = self._pictures.put((view.zoom, box), (self._revision, self._picture(box, view)))
            if made and made[1] is not None:
                painter.drawImage(QPointF(box.left + view.left, box.top + view.top) / view.ratio, made[1])

    def _picture(self, box: Box, view: View) -> QImage | None:
        is_small = self.cell_size_px * view.scale < _SMALLEST_CASED
        unit = 1 if is_small else max(1, round(view.ratio))
        reach = 2 * unit
        wider = box.grown(reach)
        (rows, row_of), (columns, column_of) = (
            np.unique(
                np.floor(np.arange(start + 0.5, stop) / view.zoom).astype(np.int32), return_inverse=True
            )
            for start, stop in ((wider.top, wider.bottom), (wider.left, wider.right))
        )
        labels = np.zeros((len(rows), len(columns)), np.int32)
        for packed, numbers in self._layers:
            packed.paint(labels, rows, columns, numbers)
        if not labels.any():
            return None
        if view.zoom > 1:
            labels = labels.take(column_of, axis=1).take(row_of, axis=0)
        own, is_near = labels[reach:-reach, reach:-reach], _near_another(labels, reach, unit)
        widths = self._widths.take(own)
        is_line = is_near & (widths > 0)
        if (widths > 1).any():
            is_line |= _near_another(labels, reach, reach) & (widths > 1)
        if (is_dashed := self._is_dashed.take(own)).any():
            is_line &= ~is_dashed | (np.add(*np.ogrid[box.slices]) // (4 * unit) % 2 == 0)
        argb: Array = np.where(is_line, self._lines.take(own), self._fills.take(own))
        if not is_small and widths.any():
            argb[is_near & (own == 0)] = _CASING
        picture = picture_of(argb)
        picture.setDevicePixelRatio(view.ratio)
        return picture


def _near_another(labels: IntArray, margin: int, distance: int) -> BoolArray:
    """For the pixels within `margin`: whether another label is `distance` away along a row or column."""
    height, width = labels.shape
    own = labels[margin:-margin, margin:-margin]
    near = np.zeros(own.shape, bool)
    for down, across in (distance, 0), (-distance, 0), (0, distance), (0, -distance):
        near |= (
            own != labels[margin + down : height - margin + down, margin + across : width - margin + across]
        )
    return near
