"""Dividing an outline between the two tracks that go through it."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy import ndimage

from cellsel_core.arrays import BoolArray, FloatArray
from cellsel_core.cells import Cell, Cells
from cellsel_core.geometry import Region
from cellsel_core.tracking.frames import FrameCells
from cellsel_core.tracking.tracks import Tracks

_LEAST_COVERED = 0.25
_LEAST_GROWTH = 0.25
"""Both are shares of the hidden cell's size."""
_SMALLEST_SHARE = 0.15
_CONFIDENCE = 0.5
_FRAMES_IN_MEMORY = 24


def part_clumps(
    tracks: Tracks, cells_in: Callable[[int], Cells], open_frames: Container[int]
) -> tuple[Tracks, dict[int, list[Cell]]]:
    """Where a track skips frames because its cell lies in a neighbour's outline, give it its share of that.

    The two cells' places and shapes before and after say where the border runs. Only `open_frames` change.

    Returns the tracks, and by frame, the cells that are new or that replace the one with their id.
    """
    parted: dict[int, dict[int, Cell]] = {}
    by_id = lru_cache(_FRAMES_IN_MEMORY)(lambda t: {cell.id: cell for cell in cells_in(t)})
    frames, centres, added = tracks.frames, tracks.centres.copy(), []

    def cell_at(row: int) -> Cell:
        t, number = int(frames[row]), int(tracks.cell_ids[row])
        return parted.get(t, {}).get(number) or by_id(t)[number]

    for after in tracks.resumptions.tolist():
        before = int(tracks.previous[after])
        if not any(t in open_frames for t in range(frames[before] + 1, frames[after])):
            continue
        if not (rows := _host_rows(tracks, before, after, cell_at)):
            continue
        ends = [cell_at(row) for row in (before, rows[0], after, rows[-1])]
        pairs = FrameCells.of(Cells((0,) * centres.shape[1], tuple(ends)))
        for row in rows[1:-1]:
            t, clump = int(frames[row]), cell_at(row)
            share = (t - frames[before]) / (frames[after] - frames[before])
            if t in open_frames and (pieces := _pieces(clump.region, pairs, share)):
                number = max([*by_id(t), *parted.setdefault(t, {})]) + 1
                parted[t][number] = Cell(number, pieces[0], _CONFIDENCE)
                parted[t][clump.id] = replace(clump, region=pieces[1], confidence=_CONFIDENCE)
                centres[row] = pieces[1].centre
                added.append((t, number, after, np.array(pieces[0].centre)))
    cells = {t: list(own.values()) for t, own in parted.items()}
    return replace(tracks, centres=centres).with_rows(added), cells


def _host_rows(tracks: Tracks, before: int, after: int, cell_at: Callable[[int], Cell]) -> Sequence[int]:
    """The rows of the track that covers the gap of a link, from the link's first frame to its last."""
    first, last = tracks.frames[[before, after]].tolist()
    span, hidden = tracks.rows_in(first + 1), cell_at(before).region
    shift = tracks.drift[first + 1] - tracks.drift[first]
    distances = np.linalg.norm(tracks.centres[span] - shift - tracks.centres[before], axis=1)
    hidden = hidden.moved(*np.round(shift).astype(int).tolist())
    for row in (span.start + np.argsort(distances)[:3]).tolist():
        if cell_at(row).region.overlap(hidden) >= _LEAST_COVERED * hidden.area:
            rows = tracks.rows_of(tracks.track_ids[row])
            rows = rows[(tracks.frames[rows] >= first) & (tracks.frames[rows] <= last)]
            if tracks.frames[rows[[0, -1]]].tolist() == [first, last]:
                return list(rows.tolist())
    return []


def _pieces(clump: Region, pairs: FrameCells, share: float) -> tuple[Region, Region] | None:
    """`pairs` has the hidden cell and its host before the gap, then after it. `share` of the gap is past."""
    sizes, centres, covariances = (
        (1 - share) * each[:2] + share * each[2:] for each in (pairs.sizes, pairs.centres, pairs.covariances)
    )
    if clump.area < sizes[1] + _LEAST_GROWTH * sizes[0]:
        return None
    points = np.argwhere(clump.mask)
    centres += points.mean(axis=0) - np.average(centres, axis=0, weights=sizes)
    hidden, host = (_spread(points - centres[k], covariances[k]) for k in (0, 1))
    is_hidden = np.zeros_like(clump.mask)
    is_hidden[clump.mask] = hidden < host
    is_host = _largest_part(clump.mask & ~_largest_part(is_hidden))
    one, other = (Region.from_mask(mask, *clump.origin) for mask in (clump.mask & ~is_host, is_host))
    return (
        (one, other) if one and other and min(one.area, other.area) >= _SMALLEST_SHARE * clump.area else None
    )


def _spread(offsets: FloatArray, covariance: FloatArray) -> FloatArray:
    return np.asarray((offsets @ np.linalg.inv(covariance) * offsets).sum(axis=1))


def _largest_part(mask: BoolArray) -> BoolArray:
    parts = ndimage.label(mask)[0]
    return np.asarray(parts == 1 + np.bincount(parts.ravel(), minlength=2)[1:].argmax())
