"""Outlines for the frames in which a tracked cell went unseen. They are guesses, and are never measured."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container
from functools import lru_cache

import numpy as np
from scipy import ndimage

from cellsel_core.arrays import BoolArray, FloatArray
from cellsel_core.cells import Cell, Cells
from cellsel_core.geometry import Box, Region
from cellsel_core.tracking.tracks import Tracks

_LEAST_FREE = 0.5
"""The share of an outline that must be left. With less, the cell is hidden in a neighbour's outline."""
_FRAMES_IN_MEMORY = 6


def infer_unseen(
    tracks: Tracks, cells_in: Callable[[int], Cells], open_frames: Container[int]
) -> tuple[Tracks, dict[int, list[Cell]]]:
    """Where a link skips frames, move the cell's nearest outline in time along it, onto free pixels.

    Only `open_frames` gain cells, and no blank frame does. Before a division nothing is inferred, since it is
    not known if there was one cell or two.

    Returns the tracks with a row for each inferred cell, under the same track ids, and those cells by frame.
    """
    cells_in = lru_cache(_FRAMES_IN_MEMORY)(cells_in)
    frames, previous, centres = tracks.frames, tracks.previous, tracks.centres
    unseen = defaultdict(list)
    for after in tracks.resumptions.tolist():
        for t in range(frames[previous[after]] + 1, frames[after]):
            if t in open_frames and t not in tracks.gaps:
                unseen[t].append(after)
    inferred: dict[int, list[Cell]] = defaultdict(list)
    added: list[tuple[int, int, int, FloatArray]] = []
    for t, afters in sorted(unseen.items()):
        cells = cells_in(t)
        field, is_taken = Box.of(cells.shape), np.zeros(cells.shape, bool)
        for cell in cells:
            cell.region.paint(is_taken, field, True)
        for number, after in enumerate(afters, start=max((cell.id for cell in cells), default=0) + 1):
            before = previous[after]
            share = (t - frames[before]) / (frames[after] - frames[before])
            still = centres[[before, after]] - tracks.drift[frames[[before, after]]]
            centre = (1 - share) * still[0] + share * still[1] + tracks.drift[t]
            row = before if share <= 0.5 else after
            seen = next(cell.region for cell in cells_in(int(frames[row])) if cell.id == tracks.cell_ids[row])
            moved = seen.moved(*np.round(centre - centres[row]).astype(int).tolist())
            if region := _free_part(moved, is_taken):
                region.paint(is_taken, field, True)
                inferred[t].append(Cell(number, region))
                added.append((t, number, after, centre))
    return tracks.with_rows(added), dict(inferred)


def _free_part(region: Region, is_taken: BoolArray) -> Region | None:
    box = region.box.clipped(Box.of(is_taken.shape))
    if box.is_empty:
        return None
    pieces = ndimage.label(region.mask_in(box) & ~is_taken[box.slices])[0]
    areas = np.bincount(pieces.ravel(), minlength=2)[1:]
    is_enough = areas.max() >= _LEAST_FREE * region.area
    return Region.from_mask(pieces == areas.argmax() + 1, *box.start) if is_enough else None
