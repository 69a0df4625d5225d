"""Outlines and fills. They are rasterised in screen pixels, so the cost depends on the view's size."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QImage, QPainter, qRgba

from cellsel_app.window import theme
from cellsel_app.window.canvas.picture import CACHED_SQUARES, SIDE, squares_over
from cellsel_app.window.canvas.view import View
from cellsel_app.window.document.display import picture_of
from cellsel_core.arrays import Array, BoolArray, IntArray
from cellsel_core.corrections.corrected import CorrectedCells
from cellsel_core.corrections.packed_cells import PackedCells, Packer, boxes_array, touching
from cellsel_core.corrections.user_marks import Mark, Role
from cellsel_core.geometry import Box, Region, median_diameter
from cellsel_core.images.display import OutlineStyle

_FILL_ALPHA = 70
_SELECTED_ALPHA = 50
_TINT_ALPHA, _FAINT_TINT_ALPHA = 120, 45
_WIDEST_LINE = 16
_DARK_EDGE, _LIGHT_EDGE = 0xB0000000, 0xB0B0B0B0
"""On both sides of each outline, which keeps it visible on a bright cell and on stained tissue."""
_SMALLEST_WITH_EDGE, _SMALLEST_WITH_INNER_EDGE = 10, 16
_OWN_COLOURS = theme.MODEL_CELL, "#3ddc84", "#b48cff", "#20e3d8", "#f08cf0", "#6f8cff"
"""None is like the colour of a mark."""


@dataclass(frozen=True)
class Style:
    has_outlines: bool = True
    has_fills: bool = False
    selection: frozenset[int] = frozenset()
    patch: Box | None = None
    outline: OutlineStyle = field(default_factory=OutlineStyle)
    tints: Mapping[int, QColor] = field(default_factory=dict)
    tints_outlines: bool = False
    """Whether the tints colour the outlines, over a fill so faint that the cells can still be judged."""
    shows_whose: bool = True
    """Whether the user's cells are amber, which beside a marker's yellow would look positive."""
    has_own_colours: bool = False
    """Whether each predicted cell gets one of several colours, by its id."""


def _argb(colour: str | QColor, alpha: int = 255) -> int:
    """Pack a colour as premultiplied ARGB."""
    rgb = QColor(colour)
    return qRgba(*(part * alpha // 255 for part in (rgb.red(), rgb.green(), rgb.blue())), alpha)  # type: ignore[call-arg]


_LINE_STYLES = (
    (theme.MODEL_CELL, 1, False),
    (theme.USER_CELL, 2, False),
    (theme.NOT_CELL, 1, True),
    (theme.EXCLUDED, 1, True),
    (theme.SELECTED, 2, False),
)
"""The colour, the width and the dashes of a line."""
_MODEL, _USER, _NOT_CELL, _EXCLUDED, _SELECTED = range(len(_LINE_STYLES))
_REMOVAL_STYLES = {Role.NOT_CELL: _NOT_CELL, Role.EXCLUDED: _EXCLUDED}


@dataclass
class _Square:
    picture: QImage | None
    is_stale: bool = False


class _Drawn(NamedTuple):
    """What the cached squares show: each predicted cell's line style (-1 if hidden), and other regions."""

    found: PackedCells
    line_styles: IntArray
    others: list[Region]
    keys: list[int]
    """The identity and the look of each of `others`."""
    style: Style

    def changed_boxes(self, drawn: _Drawn) -> list[Box]:
        """Return the boxes of the regions that are absent from `drawn`, or styled differently there."""
        known = set(drawn.keys)
        return [region.box for region, key in zip(self.others, self.keys, strict=True) if key not in known]


class Overlay:
    """Draws regions through a label image, whose labels index tables of colours, widths and dashes."""

    def __init__(self) -> None:
        self._layers: list[tuple[PackedCells, IntArray]] = []
        self._squares: LRUCache[tuple[float, Box], _Square] = LRUCache(CACHED_SQUARES)
        self._drawn: _Drawn | None = None
        self._removals = Packer()
        self.cell_size_px = 20.0
        self.stretch = 1.0
        """How many times as high as wide a pixel is. Call `forget` after a change."""

    def forget(self) -> None:
        self._layers, self._drawn = [], None
        self._squares.clear()

    def show(self, shown: CorrectedCells, marks: Sequence[Mark], style: Style) -> None:
        removals = [mark for mark in marks if not mark.is_cell and mark.role in _REMOVAL_STYLES]
        removed = [mark.region for mark in removals if mark.region]
        # Number 0 is the background, and removals lie under the cells.
        first_found, first_other = 1 + len(removals), 1 + len(removals) + len(shown.found)
        ids = np.concatenate(
            [[0] * first_found, np.arange(1, len(shown.found) + 1), [cell.id for cell in shown.others]]
        ).astype(int)
        line_styles = np.concatenate(
            [
                [0],
                [_REMOVAL_STYLES[mark.role] for mark in removals],
                shown.confirmed,
                [cell.by_user for cell in shown.others],
            ]
        ).astype(int)
        line_styles[np.isin(ids, list(style.selection))] = _SELECTED
        self._colour(ids, line_styles, style)
        _, of_removals, of_found, of_others = np.split(np.arange(len(ids)), [1, first_found, first_other])
        self._layers = [
            (self._removals.pack(removed), of_removals),
            (shown.found, of_found * shown.kept),
            (shown.packed_others, of_others),
        ]
        areas = shown.found.areas if len(shown.found) else shown.packed_others.areas
        # A dot that waits for its outline is one pixel.
        areas = areas[areas > 1]
        self.cell_size_px = median_diameter(areas) if len(areas) else 20.0
        others = removed + [cell.region for cell in shown.others]
        keys = (
            np.fromiter(map(id, others), np.int64) * len(_LINE_STYLES)
            + line_styles[np.append(of_removals, of_others)]
        )
        drawn = _Drawn(
            shown.found, np.where(shown.kept, line_styles[of_found], -1), others, keys.tolist(), style
        )
        self._invalidate_changed(self._drawn, drawn)
        self._drawn = drawn

    def paint(self, painter: QPainter, view: View, plane: Box, has_time: Callable[[], bool]) -> None:
        whole = Box.of((math.ceil(plane.bottom * view.zoom), math.ceil(plane.right * view.zoom)))
        seen = Box(0, 0, view.height, view.width).moved(-view.top, -view.left)
        for box in squares_over(seen, SIDE, whole) if self._layers else ():
            square = self._squares.get((view.zoom, box))
            if (not square or square.is_stale) and has_time():
                square = self._squares[view.zoom, box] = _Square(self._picture(box, view))
            if square and square.picture is not None:
                painter.drawImage(
                    QPointF(box.left + view.left, box.top + view.top) / view.ratio, square.picture
                )

    def _colour(self, ids: IntArray, line_styles: IntArray, style: Style) -> None:
        if not style.shows_whose:
            line_styles = np.where(line_styles == _USER, _MODEL, line_styles)
        colours = [line_style[0] for line_style in _LINE_STYLES]
        colours[_MODEL], self._extra_width = style.outline.hex, style.outline.width_px - 1
        self._edge = _LIGHT_EDGE if style.outline.colour == "black" else _DARK_EDGE
        _, widths, dashes = zip(*_LINE_STYLES, strict=True)
        alphas = [_FILL_ALPHA * style.has_fills] * 2 + [0, 0, _SELECTED_ALPHA]
        self._lines = np.array([*map(_argb, colours)], np.uint32)[line_styles]
        self._fills = np.array([*map(_argb, colours, alphas)], np.uint32)[line_styles]
        self._widths = (np.array(widths, np.uint8) + self._extra_width)[line_styles] * (
            style.has_outlines | (line_styles == _SELECTED)
        )
        self._is_dashed = np.array(dashes)[line_styles]
        if style.has_own_colours:
            predicted = np.flatnonzero(line_styles == _MODEL)
            for table, alpha in (self._lines, 255), (self._fills, alphas[_MODEL]):
                table[predicted] = np.take(
                    [_argb(c, alpha) for c in _OWN_COLOURS], ids[predicted], mode="wrap"
                )
        # From afar a cell is all outline, which would hide its tint.
        self._far_lines = self._lines.copy()
        if style.tints:
            tinted = np.flatnonzero(np.isin(ids, list(style.tints)))
            tints, which = np.unique(
                [style.tints[at].rgb() for at in ids[tinted].tolist()], return_inverse=True
            )
            alpha = _FAINT_TINT_ALPHA if style.tints_outlines and not style.has_fills else _TINT_ALPHA
            fills, lines = (
                np.array([_argb(QColor(c), a) for c in tints.tolist()])[which] for a in (alpha, 255)
            )
            self._fills[tinted] = fills
            self._far_lines[tinted] = np.where(line_styles[tinted] == _SELECTED, self._lines[tinted], lines)
            if style.tints_outlines:
                self._lines = self._far_lines
                self._widths[tinted] += style.has_outlines & (line_styles[tinted] == _MODEL)
        self._fills[0] = self._widths[0] = 0

    def _invalidate_changed(self, old: _Drawn | None, new: _Drawn) -> None:
        """Mark as stale only the squares that an edit touched."""
        boxes = None
        if old and old.found is new.found and replace(old.style, selection=new.style.selection) == new.style:
            changed = boxes_array(old.changed_boxes(new) + new.changed_boxes(old))
            boxes = np.concatenate([new.found.boxes[old.line_styles != new.line_styles], changed])
        for (zoom, box), square in self._squares.items():
            square.is_stale |= boxes is None or len(touching(boxes * zoom, box.grown(_WIDEST_LINE))) > 0

    def _picture(self, box: Box, view: View) -> QImage | None:
        is_small = self.cell_size_px * view.scale < _SMALLEST_WITH_EDGE
        unit = 1 if is_small else max(1, round(view.ratio))
        reach = (3 + self._extra_width) * unit
        wider = box.grown(reach)
        (rows, row_of), (columns, column_of) = (
            np.unique(np.floor(np.arange(start + 0.5, stop) / zoom).astype(np.int32), return_inverse=True)
            for start, stop, zoom in zip(
                wider.start, wider.stop, (view.zoom * self.stretch, view.zoom), strict=True
            )
        )
        labels = np.zeros((len(rows), len(columns)), np.int32)
        for packed, numbers in self._layers:
            packed.paint(labels, rows, columns, numbers)
        if not labels.any():
            return None
        if labels.shape != wider.shape:
            labels = labels.take(column_of, axis=1).take(row_of, axis=0)
        own, is_near = labels[reach:-reach, reach:-reach], near_another(labels, reach, unit)
        widths, is_dashed = self._widths.take(own), self._is_dashed.take(own)
        has_inner_edge = self.cell_size_px * view.scale >= _SMALLEST_WITH_INNER_EDGE
        # How many line widths lie between each pixel and the border of its cell, as far as matters.
        is_within, depth = is_near.copy(), (~is_near).astype(np.uint8)
        for step in range(2, int(widths.max()) + has_inner_edge + 1):
            is_within |= near_another(labels, reach, step * unit)
            depth += ~is_within
        is_line = depth < widths
        if is_dashed.any():
            is_line &= ~is_dashed | (np.add(*np.ogrid[box.slices]) // (4 * unit) % 2 == 0)
        lines = self._far_lines if is_small else self._lines
        argb: Array = np.where(is_line, lines.take(own), self._fills.take(own))
        if not is_small and widths.any():
            argb[is_near & (own == 0)] = self._edge
        if has_inner_edge:
            argb[(depth == widths) & (widths > 0) & ~is_dashed] = self._edge
        picture = picture_of(argb)
        picture.setDevicePixelRatio(view.ratio)
        return picture


def near_another(labels: IntArray, margin: int, distance: int) -> BoolArray:
    """For the pixels within `margin`: whether another label is `distance` away along a row or column."""
    height, width = labels.shape
    own = labels[margin:-margin, margin:-margin]
    near = np.zeros(own.shape, bool)
    for down, across in (distance, 0), (-distance, 0), (0, distance), (0, -distance):
        near |= (
            own != labels[margin + down : height - margin + down, margin + across : width - margin + across]
        )
    return near
