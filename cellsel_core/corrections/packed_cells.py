"""Run-length encoded cells, which are quick to send between processes, to search and to draw."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from cellsel_core.arrays import Array, IntArray
from cellsel_core.cells import Cells
from cellsel_core.geometry import Box, Region
from cellsel_core.measure.runs import Runs, batches, count_up


def boxes_array(boxes: Iterable[Box], ndim: int = 2) -> IntArray:
    """Stack boxes into a (box, 2 * ndim) array, several times as fast as `np.array` does."""
    return np.fromiter(chain.from_iterable(boxes), np.int64).reshape(-1, 2 * ndim)


def touching(boxes: Array, box: Box) -> IntArray:
    """Return the indices of the rows of a `boxes_array` that overlap `box`."""
    if not len(boxes):
        return np.zeros(0, np.intp)
    if box.ndim != 2:
        starts, stops = np.hsplit(boxes, 2)
        return np.flatnonzero(((starts < box.stop) & (stops > box.start)).all(axis=1))
    top, left, bottom, right = boxes.T
    return np.flatnonzero((top < box.bottom) & (bottom > box.top) & (left < box.right) & (right > box.left))


@dataclass(frozen=True, eq=False)
class PackedCells:
    """Many regions in a few arrays. In a volume, each run, corner and centre starts with its slice.

    Attributes
    ----------
    runs : (run, 3) int array
        Row, first column and column past the last, region after region.
    lengths, areas, confidences : (region,) array
        Each region's number of runs, number of pixels and confidence.
    boxes : (region, 4) int array
        Top, left, bottom and right.
    centres : (region, 2) float array
        Centroids, as row and column.
    """

    runs: IntArray
    lengths: IntArray
    boxes: IntArray
    areas: IntArray
    centres: Array
    confidences: Array

    @classmethod
    def of(cls, regions: Sequence[Region], confidences: Sequence[float] | None = None) -> PackedCells:
        """Pack regions, none of which may be empty."""
        if regions and regions[0].ndim == 3:
            runs_of_each = [*map(_runs_in_3d, regions)]
            return cls(
                np.concatenate(runs_of_each, dtype=np.int32),
                np.array([*map(len, runs_of_each)]),
                boxes_array((region.box for region in regions), 3).astype(np.int32),
                np.array([region.area for region in regions]),
                np.array([region.centre for region in regions]),
                np.ones(len(regions)) if confidences is None else np.array(confidences, float),
            )
        parts = []
        for part in batches(regions) if regions else [slice(0)]:
            runs = Runs.of(regions[part])
            sizes = runs.stop - runs.start
            areas = runs.total(sizes)
            middles = runs.row, (runs.start + runs.stop - 1) / 2
            parts.append(
                cls(
                    np.stack((runs.row, runs.start, runs.stop), axis=1).astype(np.int32),
                    np.bincount(runs.owner, minlength=runs.count),
                    boxes_array(region.box for region in regions[part]).astype(np.int32),
                    areas.astype(np.int64),
                    np.stack([runs.total(middle * sizes) / areas for middle in middles], axis=1),
                    np.ones(runs.count) if confidences is None else np.array(confidences[part], float),
                )
            )
        return cls.joined(parts)

    @classmethod
    def of_cells(cls, cells: Cells) -> PackedCells:
        """Pack a model's cells, whose ids must count from 1."""
        return cls.of([cell.region for cell in cells], [cell.confidence or 0.0 for cell in cells])

    @classmethod
    def joined(cls, parts: Sequence[PackedCells]) -> PackedCells:
        parts = [part for part in parts if len(part)] or parts
        return cls(*map(np.concatenate, zip(*(part.arrays for part in parts), strict=True)))

    @property
    def arrays(self) -> tuple[Array, ...]:
        return self.runs, self.lengths, self.boxes, self.areas, self.centres, self.confidences

    def __len__(self) -> int:
        return len(self.lengths)

    def regions(self, indices: Sequence[int] | IntArray | None = None) -> list[Region]:
        """Unpack the regions at `indices`, or all of them."""
        chosen = np.arange(len(self)) if indices is None else np.asarray(indices, np.intp)
        if not len(chosen):
            return []
        owners, runs = self._runs_of(chosen)
        if runs.shape[1] == 4:
            runs_of_each = np.split(runs, np.cumsum(self.lengths[chosen])[:-1])
            return [*map(_region_in_3d, runs_of_each, self.boxes[chosen].tolist())]
        row, start, stop = runs.T.astype(np.int64)
        return [region for region in Runs(len(chosen), owners, row, start, stop).regions() if region]

    def region(self, index: int) -> Region:
        return self.regions([index])[0]

    def taken(self, indices: IntArray) -> PackedCells:
        """Return the subset at `indices`, still packed."""
        if not len(indices):
            # No regions always have the arrays of a plane, so that they can be joined and drawn.
            return NOTHING
        return PackedCells(self._runs_of(indices)[1], *(each[indices] for each in self.arrays[1:]))

    def near(self, box: Box) -> IntArray:
        """The indices of the regions whose boxes touch `box`."""
        return touching(self._boxes_column_major, box)

    def index_at(self, *point: float) -> int | None:
        """Return the index of the last region that contains the point, if any."""
        pixel = Box.at(*point)
        for index in self.near(pixel)[::-1].tolist():
            runs, (*line, column) = self.runs[self._first_runs[index] :][: self.lengths[index]], pixel.start
            if ((runs[:, :-2] == line).all(axis=1) & (runs[:, -2] <= column) & (runs[:, -1] > column)).any():
                return int(index)
        return None

    def overlaps(self, region: Region) -> dict[int, int]:
        """The number of pixels that `region` shares with each region that it touches."""
        near = self.near(region.box)
        shared = zip(near.tolist(), map(region.overlap, self.regions(near)), strict=True)
        return {index: pixels for index, pixels in shared if pixels}

    def section(self, index: int, axis: int = 0) -> PackedCells:
        """What 3-D regions have at `index` along an axis, in their order. Those that miss it have no runs."""
        if not len(self):
            return self
        near = np.flatnonzero((self.boxes[:, axis] <= index) & (self.boxes[:, axis + 3] > index))
        owners, runs = self._runs_of(near)
        if axis == 2:
            is_cut = (runs[:, 2] <= index) & (runs[:, 3] > index)
            runs = runs[is_cut][:, [0, 1, 1]] + np.array([0, 0, 1], np.int32)
        else:
            is_cut = runs[:, axis] == index
            runs = np.delete(runs[is_cut], axis, axis=1)
        owners, (row, start, stop) = near[owners[is_cut]], runs.T
        flat, boxes = Runs(len(self), owners, row, start, stop), np.zeros((len(self), 4), np.int32)
        cut, top, left, height, width = flat.frames()
        boxes[cut] = np.stack([top, left, top + height, left + width], axis=1)
        areas = flat.total(stop - start)
        sums = np.stack([flat.total(at * (stop - start)) for at in (row, (start + stop - 1) / 2)], axis=1)
        lengths, centres = np.bincount(owners, minlength=len(self)), sums / np.maximum(areas, 1)[:, None]
        return PackedCells(runs, lengths, boxes, areas.astype(np.int64), centres, self.confidences)

    def paint(self, canvas: IntArray, rows: IntArray, columns: IntArray, values: IntArray) -> None:
        """Draw the regions into `canvas`, whose pixels sample the plane at ascending `rows` and `columns`.

        Region i is drawn with `values[i]`, or skipped if that is 0.
        """
        near = self.near(Box(rows[0], columns[0], rows[-1] + 1, columns[-1] + 1))
        near = near[values[near] != 0]
        owners, runs = self._runs_of(near)
        line = np.searchsorted(rows, runs[:, 0])
        seen = rows[np.minimum(line, len(rows) - 1)] == runs[:, 0]
        first, last = np.searchsorted(columns, runs[seen, 1:].T)
        run, step = count_up(last - first)
        canvas[line[seen][run], first[run] + step] = values[near[owners[seen]]][run]

    @cached_property
    def _boxes_column_major(self) -> IntArray:
        return np.asfortranarray(self.boxes)

    @cached_property
    def _first_runs(self) -> IntArray:
        return np.cumsum(self.lengths) - self.lengths

    def _runs_of(self, indices: IntArray) -> tuple[IntArray, IntArray]:
        owners, steps = count_up(self.lengths[indices])
        return owners, self.runs.take(self._first_runs[indices][owners] + steps, axis=0)


def _runs_in_3d(region: Region) -> IntArray:
    edges = np.argwhere(np.diff(region.mask, prepend=False, append=False)) + region.origin
    return np.column_stack([edges[::2], edges[1::2, -1]])


def _region_in_3d(runs: IntArray, corners: list[int]) -> Region:
    box = Box(*corners)
    z, row, *columns = (runs - (*box.start, box.start[-1])).T
    edges = ((z * box.shape[1] + row) * box.shape[2] + columns).T.ravel()
    lengths = np.diff(edges, prepend=0, append=math.prod(box.shape))
    return Region(*box.start, np.repeat(np.arange(len(lengths)) & 1 == 1, lengths).reshape(box.shape))


NOTHING = PackedCells.of([])


class Packer:
    """Packs one list of regions after another, reusing the runs of those that were in the last."""

    def __init__(self) -> None:
        self._packed = NOTHING
        self._regions: Sequence[Region] = ()

    def pack(self, regions: Sequence[Region]) -> PackedCells:
        # Match by identity, which is quick. The ids stay valid because `_regions` keeps the objects alive.
        rows = dict(zip(map(id, self._regions), range(len(self._regions)), strict=True))
        indices = np.array([rows.get(id(region), -1) for region in regions], np.intp)
        fresh = np.flatnonzero(indices < 0)
        indices[fresh] = len(self._packed) + np.arange(len(fresh))
        both = PackedCells.joined([self._packed, PackedCells.of([regions[at] for at in fresh.tolist()])])
        self._packed, self._regions = both.taken(indices), regions
        return self._packed
