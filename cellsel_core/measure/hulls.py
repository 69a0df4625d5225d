"""Convex hulls of many shapes at once, and the calipers laid on them."""

from typing import NamedTuple

import numpy as np

from cellsel_core.arrays import Array
from cellsel_core.measure.outlines import Rings
from cellsel_core.measure.runs import opens_group


class Calipers(NamedTuple):
    """For each shape: its longest distance, its narrowest width, and the area of its hull."""

    feret: Array
    min_feret: Array
    hull_area: Array


def convex_hulls(rings: Rings) -> Rings:
    """One ring for each shape, around all of its rings."""
    owner = rings.corner_owners()
    order = np.lexsort((rings.corners[:, 0], owner))
    owner, (row, column) = owner[order], rings.corners[order].T
    lines = np.flatnonzero(opens_group(owner) | opens_group(row))
    # Two chains a shape: down the leftmost corner of each row, and up the rightmost.
    chain = np.concatenate((2 * owner[lines], 2 * owner[lines][::-1] + 1))
    row = np.concatenate((row[lines], row[lines][::-1]))
    column = np.concatenate((np.minimum.reduceat(column, lines), np.maximum.reduceat(column, lines)[::-1]))
    while True:
        down, right = np.diff(row), np.diff(column)
        dented = (down[:-1] * right[1:] <= right[:-1] * down[1:]) & (chain[:-2] == chain[2:])
        if not dented.any():
            break
        kept = np.concatenate(([True], ~dented, [True]))
        chain, row, column = chain[kept], row[kept], column[kept]
    order = np.argsort(chain, kind="stable")
    owner = chain[order] // 2
    first = np.flatnonzero(opens_group(owner))
    corners = np.stack((row[order], column[order]), axis=1)
    return Rings(rings.count, corners, np.append(first, len(order)), owner[first])


def calipers(hulls: Rings, height: float, width: float) -> Calipers:
    """Measure hulls whose pixels are `height` by `width`."""
    result = Calipers(*np.zeros((3, hulls.count)))
    sizes = np.diff(hulls.bounds)
    for size in np.unique(sizes).tolist():
        alike = np.flatnonzero(sizes == size)
        corners = hulls.corners[hulls.bounds[alike, None] + np.arange(size)]
        y, x = corners[..., 0] * height, corners[..., 1] * width
        # From each corner, on axis 1, to each other, on axis 2.
        down, right = y[:, None, :] - y[:, :, None], x[:, None, :] - x[:, :, None]
        side = np.arange(size), (np.arange(size) + 1) % size
        side_down, side_right = down[:, *side], right[:, *side]
        spanned = np.abs(side_down[..., None] * right - side_right[..., None] * down)
        length = np.hypot(side_down, side_right)
        widths = np.divide(spanned.max(axis=2), length, out=np.full(length.shape, np.inf), where=length > 0)
        owner = hulls.owner[alike]
        result.feret[owner] = np.sqrt((down * down + right * right).max(axis=(1, 2)))
        result.min_feret[owner] = widths.min(axis=1)
        result.hull_area[owner] = spanned[:, :, 0].sum(axis=1) / 2
    return result
