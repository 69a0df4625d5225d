"""Regions to outlines and back, by ImageJ's rules.

Outlines are (row, column) on pixel corners: pixel (r, c) is the square from (r, c) to (r + 1, c + 1).
A path through pixel centres would make a 10x10 cell measure 81 in Fiji.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from cellsel_core.arrays import Array
from cellsel_core.geometry import Box, Region
from cellsel_core.measure.runs import Runs, batches, count_up, opens_group


@dataclass(frozen=True)
class Rings:
    """Closed polygons, end to end. Ring i is `corners[bounds[i]:bounds[i + 1]]`, of region `owner[i]`."""

    count: int
    corners: Array
    bounds: Array
    owner: Array

    @classmethod
    def of(cls, shapes: Sequence[Sequence[ArrayLike]]) -> Rings:
        """From a list of rings for each shape."""
        owned = [(owner, np.asarray(ring)) for owner, rings in enumerate(shapes) for ring in rings]
        owned = [(owner, ring) for owner, ring in owned if len(ring)]
        corners = np.concatenate([np.empty((0, 2)), *(ring for _, ring in owned)])
        bounds = np.cumsum([0, *(len(ring) for _, ring in owned)])
        return cls(len(shapes), corners, bounds, np.array([owner for owner, _ in owned], np.int64))

    @classmethod
    def by_owner(cls, count: int, corners: Array, owners: Array) -> Rings:
        """One ring for each run of corners with the same owner."""
        first = np.flatnonzero(opens_group(owners))
        return cls(count, corners, np.append(first, len(owners)), owners[first])

    def corner_owners(self) -> Array:
        return np.repeat(self.owner, np.diff(self.bounds))

    def previous_corners(self) -> Array:
        previous = np.arange(len(self.corners)) - 1
        previous[self.bounds[:-1]] = self.bounds[1:] - 1
        return self.corners[previous]

    def boxes(self) -> list[list[int]]:
        """The top, left, bottom and right of each region that has a ring."""
        first = self.bounds[:-1][opens_group(self.owner)]
        ends = (extreme.reduceat(self.corners, first) for extreme in (np.minimum, np.maximum))
        boxes: list[list[int]] = np.hstack(list(ends)).tolist()
        return boxes

    def split(self) -> list[list[Array]]:
        """A list of rings for each region."""
        shapes: list[list[Array]] = [[] for _ in range(self.count)]
        for owner, (first, end) in zip(self.owner.tolist(), pairwise(self.bounds.tolist()), strict=True):
            shapes[owner].append(self.corners[first:end])
        return shapes


def outlines_of(regions: Sequence[Region]) -> list[list[Array]]:
    """Trace 2-D regions along the edges of their pixels.

    Returns
    -------
    list of list of ndarray of shape (corner, 2)
        For each region, the (row, column) corners of each part and each hole, to be filled even-odd.

    Examples
    --------
    >>> outlines_of([Region.from_box(Box(0, 0, 2, 3))])[0][0].tolist()
    [[0, 0], [0, 3], [2, 3], [2, 0]]
    """
    return [rings for batch in batches(regions) for rings in trace(Runs.of(regions[batch])).split()]


@lru_cache(maxsize=2)
def traced(regions: tuple[Region, ...]) -> tuple[Runs, Rings]:
    """One batch's runs and outlines. Cached, since cells that were measured are next written as ROIs."""
    runs = Runs.of(regions)
    rings = trace(runs)
    rings.corners.flags.writeable = False
    return runs, rings


def polygon_region(rings: Sequence[ArrayLike], within: Box) -> Region | None:
    """Fill polygons by the even-odd rule, as ImageJ does. None if they enclose no pixel's centre.

    Parameters
    ----------
    rings : sequence of array_like of shape (corner, 2)
        The (row, column) corners of each part and each hole.
    within : Box
        Only pixels in this box are kept.

    Examples
    --------
    >>> polygon_region([[(0, 0), (0, 3), (2, 3), (2, 0)]], Box.of((9, 9))).area
    6
    """
    return fill(Rings.of([rings]), within).regions()[0]


def trace(runs: Runs) -> Rings:
    """Outline every region. Pixels that touch at a corner share a ring.

    Each ring starts at its top left corner, with the region on its right hand. ImageJ's perimeter depends
    on the start, by up to 0.59 px, so the table and the exported ROIs must both come from here.
    """
    # Side 2i runs up the left end of run i, and side 2i + 1 down its right end.
    column = np.stack((runs.start, runs.stop), axis=1).ravel()
    row, owner = np.repeat(runs.row, 2), np.repeat(runs.owner, 2)
    falls = np.arange(len(column)) & 1
    entry, leave = row + 1 - falls, row + falls

    # Along a grid line, the ends of sides pair up in order, each pair joined by a horizontal edge.
    # Left sides go first at a tie, which keeps diagonal neighbours together.
    ends = _sorted_by(np.tile(owner, 2), np.concatenate((entry, leave)), np.tile(column * 2 + falls, 2))
    later, earlier = np.minimum(ends[::2], ends[1::2]), np.maximum(ends[::2], ends[1::2]) - len(column)
    previous, following = np.empty((2, len(column)), np.int64)
    previous[later], following[earlier] = earlier, later

    head, steps = _rank_cycles(previous)
    order = _sorted_by(head, steps)
    # Each horizontal edge gives two corners; a side that goes straight on into the next has none.
    order = order[column[order] != column[following[order]]]
    corners = np.stack((leave[order], column[order], leave[order], column[following[order]]), axis=1)
    first = np.flatnonzero(opens_group(head[order]))
    rings = Rings(runs.count, corners.reshape(-1, 2), 2 * np.append(first, len(order)), owner[order[first]])
    # A hole's first side falls, so the corner at its top has come last.
    in_hole = np.repeat(falls[head[order]] == 1, 2)
    return replace(rings, corners=np.where(in_hole[:, None], rings.previous_corners(), rings.corners))


def _sorted_by(*keys: Array) -> Array:
    """The stable order by integer keys, the first ranking highest. One sort is quicker than `lexsort`."""
    from_zero = [key - key.min(initial=0) for key in keys]
    sizes = [int(key.max(initial=0)) + 1 for key in from_zero]
    return np.argsort(np.ravel_multi_index(from_zero, sizes), kind="stable")


def _rank_cycles(previous: Array) -> tuple[Array, Array]:
    """The lowest member of each member's cycle, and the steps back to it, by pointer doubling."""
    head, steps = np.arange(len(previous)), np.zeros_like(previous)
    reach = 1
    while (lower := head[previous] < head).any():
        steps = np.where(lower, steps[previous] + reach, steps)
        head = np.minimum(head, head[previous])
        previous, reach = previous[previous], reach * 2
    return head, steps


def fill(rings: Rings, within: Box) -> Runs:
    """The pixels that ImageJ's `getMask` gives each shape, as far as they lie in `within`."""
    here, there = rings.corners, rings.previous_corners()
    descends = (here[:, 0] < there[:, 0])[:, None]
    upper, lower = np.where(descends, here, there), np.where(descends, there, here)
    first, end = (_nearest(tip[:, 0], within.top, within.bottom) for tip in (upper, lower))
    edge, step = count_up(end - first)
    upper, span, row = upper[edge], (lower - upper)[edge], first[edge] + step
    crossing = upper[:, 1] + (row + 0.5 - upper[:, 0]) * (span[:, 1] / span[:, 0])
    # ImageJ's offset, which decides an edge that passes through a pixel's centre.
    column = _nearest(crossing + 1e-8, within.left, within.right)
    owner = rings.corner_owners()[edge]
    opening, closing = np.lexsort((column, row, owner)).reshape(-1, 2).T
    return Runs(rings.count, owner[opening], row[opening], column[opening], column[closing]).clipped(within)


def _nearest(values: Array, lowest: int, highest: int) -> Array:
    """Round halves up, as Java does."""
    rounded: Array = np.floor(values + 0.5).clip(lowest, highest).astype(np.int64)
    return rounded
