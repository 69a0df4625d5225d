"""Cutting a plane into pieces that fit in memory."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cellsel_core.arrays import Shape
from cellsel_core.geometry import Box


class Tile(NamedTuple):
    """Work is done on `window`, which is `core` with a halo; only results centred in `core` are kept."""

    core: Box
    window: Box


def pieces(box: Box, side: int) -> list[Box]:
    """Squares of `side` that cover `box` once, row by row."""
    return [
        Box(top, left, top + side, left + side).clipped(box)
        for top in range(box.top, box.bottom, side)
        for left in range(box.left, box.right, side)
    ]


def tiles(shape: Shape, side: int, halo: int) -> list[Tile]:
    plane = Box.of(shape)
    if max(shape) <= side + 2 * halo:
        return [Tile(plane, plane)]
    return [Tile(core, core.grown(halo).clipped(plane)) for core in pieces(plane, side)]


def samples(shape: Shape, side: int, most: int) -> list[Box]:
    """The whole plane if it is no larger than `most` squares of `side`, or that many, spread evenly."""
    if shape[0] * shape[1] <= most * side * side:
        return [Box.of(shape)]
    down = int(np.clip(round(np.sqrt(most * shape[0] / shape[1])), 1, min(most, max(1, shape[0] // side))))
    counts = down, min(most // down, max(1, shape[1] // side))
    tops, lefts = (
        [max(0, round((index + 0.5) * length / count - side / 2)) for index in range(count)]
        for length, count in zip(shape, counts, strict=True)
    )
    return [Box(top, left, top + side, left + side).clipped(Box.of(shape)) for top in tops for left in lefts]


def clusters(boxes: Iterable[Box], side: int) -> list[Box]:
    """A few boxes that cover all of `boxes`: one for their parts in each square of a grid of `side`."""
    boxes = [box for box in boxes if not box.is_empty]
    if not boxes:
        return []
    top, left = Box.around(boxes)[:2]
    parts = defaultdict(list)
    for box in boxes:
        first = Box(box.top - (box.top - top) % side, box.left - (box.left - left) % side, *box[2:])
        for piece in pieces(first, side):
            parts[piece[:2]].append(piece.clipped(box))
    return [Box.around(parts[corner]) for corner in sorted(parts)]
