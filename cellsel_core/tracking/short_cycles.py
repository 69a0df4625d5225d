"""A cell that divides again just after its birth. One of the two divisions is an outline that came apart.

These are few among all divisions, but many among the cycles that a movie shows whole, and would pull
the mean cycle time far down.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cellsel_core.arrays import NONE, IntArray
from cellsel_core.tracking.candidates import MovieCandidates
from cellsel_core.tracking.pins import PinnedRows
from cellsel_core.tracking.scoring import Scoring

_FEWEST_FRAMES = 3
_LEAST_SHARE = 1 / 3
"""Of the movie's usual cycle."""


def shortest_cycle(movie: MovieCandidates, previous: IntArray) -> float:
    """The fewest frames from birth to division that can be believed in this movie."""
    lengths = np.sort(_cycles(movie, previous)[2])
    # Each counts by its length, since false cycles may well outnumber true ones.
    usual = lengths[np.searchsorted(lengths.cumsum(), lengths.sum() / 2)] if len(lengths) else 0
    return max(_FEWEST_FRAMES, _LEAST_SHARE * float(usual))


def drop_false_divisions(
    movie: MovieCandidates, scoring: Scoring, previous: IntArray, pinned: PinnedRows, shortest: float
) -> Iterator[tuple[int, int]]:
    """Of two divisions too close in time, the less likely loses a daughter, unless the user made it.

    Changes `previous` in place, and yields each mother with the row that no longer follows her.
    """
    while True:
        births, ends, lengths = _cycles(movie, previous)
        pairs = np.c_[births, ends][lengths < shortest]
        is_pinned = np.isin(pairs, list(pinned.fates))
        pairs, is_pinned = pairs[~is_pinned.all(axis=1)], is_pinned[~is_pinned.all(axis=1)]
        if not len(pairs):
            return
        mothers, pairs = np.unique(pairs, return_inverse=True)
        born = np.flatnonzero(np.isin(previous, mothers))
        daughters = born[np.argsort(previous[born], kind="stable")].reshape(-1, 2)
        links = np.column_stack([scoring.links(movie, mothers, each) for each in daughters.T])
        gains = scoring.divisions(movie, np.c_[mothers, daughters]) - links.max(axis=1)
        gains[np.isin(mothers, list(pinned.fates))] = np.inf
        pairs = pairs.reshape(-1, 2)
        weaker = np.take_along_axis(pairs, gains[pairs].argmin(axis=1)[:, None], axis=1).ravel()
        # One that outweighs a third may be cleared of doubt when that one has gone.
        stronger = pairs.sum(axis=1) - weaker
        for at in np.setdiff1d(weaker, stronger).tolist():
            leaves = int(daughters[at, links[at].argmin()])
            previous[leaves] = NONE
            yield int(mothers[at]), leaves


def _cycles(movie: MovieCandidates, previous: IntArray) -> tuple[IntArray, IntArray, IntArray]:
    """For each track that begins and ends in a division: the two mothers' rows, and the frames between."""
    is_mother = np.bincount(previous[previous != NONE], minlength=len(previous) + 1) > 1
    ends = np.flatnonzero(is_mother)
    births = previous[ends]
    while (goes_on := (births != NONE) & ~is_mother[births]).any():
        births[goes_on] = previous[births[goes_on]]
    births, ends = births[births != NONE], ends[births != NONE]
    return births, ends, movie.frames[ends] - movie.frames[births]
