"""Outlines that hold two cells for a while. Frame by frame, that looks like a death and then a division.

It takes whole tracks to tell, so these are mended after the integer programme.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cellsel_core.arrays import NONE, BoolArray, IntArray
from cellsel_core.tracking.candidates import SIZE, MovieCandidates
from cellsel_core.tracking.pins import PinnedRows

_LONGEST_HIDING = 20
_HIDDEN_PER_SEEN = 2
"""A fragment that was seen for a frame or two is no cell to wait for."""
_WITHIN = 1.3
"""In the clump's own radii, along its own axes."""
_LEAST_GROWTH = 0.25
"""The share of a cell's size by which the outline that takes it in must grow."""
_SAME_SIZE = 0.3
_SHORT_LIFE = 10


class Clumps:
    """Changes `previous`, the row that each candidate continues, in place. What is `pinned` stays."""

    def __init__(
        self,
        movie: MovieCandidates,
        is_chosen: BoolArray,
        previous: IntArray,
        pinned: PinnedRows,
    ) -> None:
        self._movie, self._is_chosen, self._previous = movie, is_chosen, previous
        self._pinned = {*pinned.rows, *(row for pair in pinned.unlinked for row in pair)}
        later = np.flatnonzero(previous != NONE)
        self._counts = np.bincount(previous[later], minlength=len(movie))
        self._next = np.full(len(movie), NONE)
        self._next[previous[later]] = later

    def mend(self, rows: IntArray) -> Iterator[tuple[int, int]]:
        """Yields each row of these whose future changes, with the row whose past does."""
        previous, counts, following = self._previous, self._counts, self._next
        for end in rows[self._is_chosen[rows] & (counts[rows] == 0)].tolist():
            if (found := self._way_out(end)) and self._pinned.isdisjoint((end, *found)):
                clump, stays, leaves = found
                previous[[stays, leaves]] = clump, end
                following[[clump, end]], counts[[clump, end]] = (stays, leaves), 1
                yield end, leaves
        for mother in rows[counts[rows] > 1].tolist():
            if (pieces := self._false_daughter(mother)) and self._pinned.isdisjoint((mother, *pieces)):
                stays, leaves = pieces
                previous[leaves], following[mother], counts[mother] = NONE, stays, 1
                yield mother, leaves

    def _way_out(self, end: int) -> tuple[int, int, int] | None:
        """If a track ends in a clump that comes apart again: its last row, its own next, and the track's."""
        movie, previous = self._movie, self._previous
        first = self._clump_after(end)
        if first == NONE:
            return None
        side = movie.positions[end] - movie.positions[previous[first]]
        past = self._past(end, _LONGEST_HIDING)
        patience = _HIDDEN_PER_SEEN * len(past) if movie.steps[past[-1]] else _LONGEST_HIDING
        for clump in self._future(first, min(patience, _LONGEST_HIDING)):
            if not self._counts[clump]:
                break
            if pair := self._daughters(clump) if self._counts[clump] > 1 else self._with_newcomer(clump):
                stays, leaves = sorted(pair, key=lambda row: float(movie.positions[row] @ side))
                return clump, stays, leaves
        return None

    def _with_newcomer(self, clump: int) -> list[int]:
        """The cell's next row, and the first of a track that comes out of it there; or nothing."""
        stays = int(self._next[clump])
        rows = self._chosen_in(self._movie.steps[clump] + 1)
        starts = rows[self._previous[rows] == NONE].tolist()
        fitting = (row for row in starts if self._holds_both(clump, stays, row))
        return next(([stays, row] for row in fitting if self._around(row, -1) == clump), [])

    def _false_daughter(self, mother: int) -> tuple[int, int] | None:
        """If an outline comes apart and soon joins again: the piece that keeps its track, and the other."""
        movie, daughters = self._movie, self._daughters(mother)
        sizes = movie.looks[daughters, SIZE]
        if abs(np.logaddexp(*sizes) - movie.looks[mother, SIZE]) > _SAME_SIZE or any(
            self._around(row, -1) != mother for row in daughters
        ):
            return None
        lives = [self._future(row, _SHORT_LIFE) for row in daughters]
        for own, sister in lives, lives[::-1]:
            if not self._counts[own[-1]] and self._around(own[-1], 1) in sister:
                return sister[0], own[0]
        return None

    def _past(self, row: int, most: int) -> list[int]:
        """This row and the earlier ones of its track, the latest first."""
        rows = [row]
        while len(rows) < most and (row := int(self._previous[row])) != NONE and self._counts[row] == 1:
            rows.append(row)
        return rows

    def _future(self, row: int, most: int) -> list[int]:
        rows = [row]
        while len(rows) < most and self._counts[rows[-1]] == 1:
            rows.append(int(self._next[rows[-1]]))
        return rows

    def _daughters(self, mother: int) -> list[int]:
        later = self._previous[mother : self._next[mother] + 1]
        return [mother + int(offset) for offset in np.flatnonzero(later == mother)]

    def _chosen_in(self, step: int) -> IntArray:
        rows = self._movie.rows_between(step, step)
        return rows[self._is_chosen[rows]]

    def _clump_after(self, end: int) -> int:
        clump = self._around(end, 1)
        before = NONE if clump == NONE else int(self._previous[clump])
        return clump if before != NONE and self._holds_both(clump, before, end) else NONE

    def _holds_both(self, clump: int, one: int, other: int) -> bool:
        whole, first, second = np.exp(self._movie.looks[[clump, one, other], SIZE])
        return bool(whole - first > _LEAST_GROWTH * second)

    def _around(self, row: int, steps_later: int) -> int:
        """The cell that covers this one's place in a neighbouring step, or -1."""
        movie = self._movie
        rows = self._chosen_in(movie.steps[row] + steps_later)
        offsets = movie.positions[rows] - movie.positions[row]
        is_near = np.abs(offsets).max(axis=1) < 3
        rows, offsets, shapes = rows[is_near], offsets[is_near], movie.shapes[rows[is_near]]
        squares = (offsets * np.linalg.solve(shapes, offsets[..., None])[..., 0]).sum(axis=1)
        squares *= 4 * (np.linalg.det(shapes) / np.exp(2 * movie.looks[rows, SIZE])) ** (1 / len(movie.scale))
        return int(rows[squares.argmin()]) if squares.min(initial=np.inf) < _WITHIN**2 else NONE
