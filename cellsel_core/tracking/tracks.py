"""Tracks and lineages as plain arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cellsel_core.arrays import NONE, BoolArray, FloatArray, IntArray


class Track(NamedTuple):
    """One cell's life: from its birth or first frame, to its division or last frame. Frames count from 0."""

    id: int
    first_frame: int
    last_frame: int
    parent: int | None
    daughters: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Tracks:
    """The cells of a movie, each linked to the same cell, or to its mother, in an earlier frame.

    Each array has a row for each cell of each frame, in the order of the frames.

    Attributes
    ----------
    frame_count : int
    frames : ndarray of int
        From 0. A track skips the frames in which its cell was not seen.
    cell_ids : ndarray of int
        The cell's id within its frame.
    centres : ndarray, shape (cells, ndim)
        In pixels of the frame, with the stage's drift still in them.
    previous : ndarray of int
        The row that this cell continues, or -1. Two daughters both have their mother's last row.
    start_confidences, end_confidences : ndarray
        From 0 to 1: how sure the cell's link to the past is, and its link to the future, or the lack of one.
    drift : ndarray, shape (frame_count, ndim)
        How far the whole picture has moved since the first frame, in pixels.
    gaps : tuple of int
        The frames that were missing, or had no cells at all.
    is_optimal : bool
        False if the solver ran out of time, and the best valid answer so far was used.

    Examples
    --------
    >>> paths = {track.id: tracks.centres[tracks.rows_of(track.id)] for track in tracks.lineage}
    """

    frame_count: int
    frames: IntArray
    cell_ids: IntArray
    centres: FloatArray
    previous: IntArray
    start_confidences: FloatArray
    end_confidences: FloatArray
    drift: FloatArray
    gaps: tuple[int, ...] = ()
    is_optimal: bool = True

    @classmethod
    def certain(
        cls, frame_count: int, frames: IntArray, cell_ids: IntArray, centres: FloatArray, previous: IntArray
    ) -> Tracks:
        """Tracks that are known and not estimated, such as the truth of a simulation."""
        sure, still = np.ones(len(frames)), np.zeros((frame_count, centres.shape[1]))
        return cls(frame_count, frames, cell_ids, centres, previous, sure, sure, still)

    @cached_property
    def successor_counts(self) -> IntArray:
        """For each row: 0 where a track ends, 1 where it goes on, and 2 where the cell divides."""
        return np.bincount(self.previous[self.previous != NONE], minlength=len(self.frames))

    @cached_property
    def track_ids(self) -> IntArray:
        """Each row's track, numbered from 1 in the order in which they begin."""
        return self.numbered((self.previous == NONE) | (self.successor_counts[self.previous] > 1))

    @cached_property
    def lineage(self) -> Sequence[Track]:
        """Every track, in the order of their ids."""
        return self.described(self.track_ids)

    @property
    def division_count(self) -> int:
        return int((self.successor_counts > 1).sum())

    @property
    def resumptions(self) -> IntArray:
        """The rows at which a track goes on after frames in which its cell was not seen."""
        goes_on = (self.previous != NONE) & (self.successor_counts[self.previous] == 1)
        return np.flatnonzero(goes_on & (self.frames - self.frames[self.previous] > 1))

    def with_rows(self, added: Sequence[tuple[int, int, int, FloatArray]]) -> Tracks:
        """With more cells, under the same track ids.

        Each is its frame, its id, the one of `resumptions` whose gap it lies in, and its centre. Those of one
        gap come in order of time.
        """
        if not added:
            return self
        frames, ids, afters, centres = map(np.array, zip(*added, strict=True))
        previous = np.append(self.previous, np.full(len(added), NONE))
        for row, after in enumerate(afters.tolist(), start=len(self.frames)):
            previous[row], previous[after] = previous[after], row
        frames = np.append(self.frames, frames)
        order, confidences = np.argsort(frames, kind="stable"), self.start_confidences[afters]
        return replace(
            self,
            frames=frames[order],
            cell_ids=np.append(self.cell_ids, ids)[order],
            centres=np.vstack([self.centres, centres])[order],
            previous=np.append(np.argsort(order), NONE)[previous[order]],
            start_confidences=np.append(self.start_confidences, confidences)[order],
            end_confidences=np.append(self.end_confidences, confidences)[order],
        )

    def rows_in(self, frame: int) -> slice:
        # With another type, NumPy would convert every row first.
        return slice(*np.searchsorted(self.frames, np.array([frame, frame + 1], self.frames.dtype)).tolist())

    def rows_of(self, track: int) -> IntArray:
        """A track's rows, from first to last."""
        order, starts = self._by_track
        return order[starts[track - 1] : starts[track]]

    def tracks_of(self, frame: int, cell_ids: IntArray) -> IntArray:
        """The track of each of these cells of one frame."""
        rows = self.rows_in(frame)
        order = np.argsort(self.cell_ids[rows])
        return self.track_ids[rows][order[np.searchsorted(self.cell_ids[rows], cell_ids, sorter=order)]]

    def numbered(self, is_first: BoolArray) -> IntArray:
        """Number the chains of rows from 1, where a new one begins at each row that `is_first`."""
        heads = np.where(is_first, np.arange(len(is_first)), self.previous)
        while not is_first[heads].all():
            heads = heads[heads]
        return np.asarray(np.cumsum(is_first)[heads], int)

    def described(self, numbers: IntArray) -> list[Track]:
        """A `Track` for each chain that `numbered` gave."""
        ids, firsts = np.unique(numbers, return_index=True)
        lasts = np.zeros(len(ids) + 1, int)
        np.maximum.at(lasts, numbers, self.frames)
        parents = np.append(numbers, 0)[self.previous[firsts]].tolist()
        daughters: dict[int, tuple[int, ...]] = {}
        for number, parent in enumerate(parents, start=1):
            if parent:
                daughters[parent] = (*daughters.get(parent, ()), number)
        rows = zip(ids.tolist(), self.frames[firsts].tolist(), lasts[1:].tolist(), parents, strict=True)
        return [
            Track(n, first, last, parent or None, daughters.get(n, ())) for n, first, last, parent in rows
        ]

    @cached_property
    def _by_track(self) -> tuple[IntArray, IntArray]:
        return np.argsort(self.track_ids, kind="stable"), np.cumsum(np.bincount(self.track_ids, minlength=1))
