"""How likely a link or a division is, learned from the movie at hand.

Scores are log odds. Each compares how cells move and change, in Student's t distributions whose long tails
forgive a bad outline, with how unrelated cells differ. Lengths are in diameters of the typical cell.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from cellsel_core.arrays import NONE, BoolArray, FloatArray, IntArray
from cellsel_core.tracking.candidates import SIZE, MovieCandidates

_TAIL, _MOVE_TAIL = 4.0, 3.0
"""Degrees of freedom, for changes of looks and for moves."""
_PRIOR_WEIGHT = 8
"""What is assumed counts for as much as this many links or divisions of the movie."""
_MOST_EXAMPLES = 20_000
_SMALLEST_STEP = 0.03
_STEP_MARGIN = 1.5
"""The usual step is that of a cell at rest, but those that go astray are on the move."""
_START_COST, _END_COST, _EDGE_DISCOUNT = 12.0, 13.0, 9.0
_UNSEEN_COST, _DIVISION_COST = 5.0, 6.0
_LOOKS_WEIGHT, _DIVISION_LOOKS_WEIGHT = 0.4, 0.75
"""Below 1, since size, shape and brightness are not independent evidence."""
_LEAST_LIKENESS = -1.5
"""A cell in mitosis looks nothing like it did a frame before."""
_MODEL_WEIGHT, _SUREST_CELL = 2.0, 5.0
_COVER_BONUS = 14.0
"""For covering what the model found, in any outline. A real cell is seldom dropped for lack of a link."""
_PIECE_HANDICAP = 0.3
"""The share of a usual link's score that each cell pays, or two halves would earn twice what a whole does."""
_FAINT_COST, _BEST_FAINT_LINK = 0.3, 0.2
"""A chain of candidates where the model found nothing always loses a little: it can only join tracks."""


class Spread(NamedTuple):
    """Independent t distributions, one for each column."""

    middle: FloatArray
    scale: FloatArray

    @classmethod
    def of(cls, values: FloatArray, least_scale: ArrayLike = 0.01) -> Spread:
        middle = np.median(values, axis=0)
        return cls(middle, np.maximum(1.35 * np.median(np.abs(values - middle), axis=0), least_scale))

    def towards(self, values: FloatArray) -> Spread:
        """Moved towards the values' own spread: the more there are, the further."""
        if len(values) < 3:
            return self
        own, share = Spread.of(values), len(values) / (len(values) + _PRIOR_WEIGHT)
        scale = np.sqrt(share * own.scale**2 + (1 - share) * self.scale**2)
        return Spread(share * own.middle + (1 - share) * self.middle, scale)

    def log_density(self, values: FloatArray) -> FloatArray:
        """Summed over the columns, and without the constant factor."""
        squares = ((values - self.middle) / self.scale) ** 2
        return np.asarray(
            -(_TAIL + 1) / 2 * np.log(np.prod(1 + squares / _TAIL, axis=1, dtype=float))
            - np.log(self.scale).sum()
        )


@dataclass(frozen=True)
class Scoring:
    """The fitted distributions.

    Attributes
    ----------
    step, stride : float
        A typical move along one axis in one frame: of a cell, and of two daughters' midpoint.
    change, difference : Spread
        How a cell's looks change in a frame, and how those of unrelated cells differ.
    parting : Spread
        The log distance between two daughters, in their mother's diameters.
    division, no_division : Spread
        How a mother and her daughters look, and how three unrelated cells do.
    usual_link : float
        The median score of a link.
    """

    step: float
    stride: float
    change: Spread
    difference: Spread
    parting: Spread
    division: Spread
    no_division: Spread
    usual_link: float = 0.0

    @classmethod
    def first_guess(cls, movie: MovieCandidates) -> Scoring:
        """From the nearest neighbours in time, and what is true of most divisions."""
        cells = np.flatnonzero(~movie.is_alternative)
        one, other = np.random.default_rng(0).choice(cells, (2, 2000))
        looks = Spread.of(movie.looks[one], (0.2, 0.2, 0.1, 0.05))
        unlike = np.sqrt(2) * looks.scale
        scales = Spread.of(_changes(movie, one, other), 0.05).scale
        difference = Spread(np.zeros(len(scales)), scales)
        difference.scale[: len(unlike)] = unlike
        zeros = np.zeros_like(unlike)
        no_division = Spread(np.r_[looks.middle, zeros, zeros, 0], np.r_[looks.scale, unlike, unlike, 0.2])
        halved, sisters = unlike.copy(), unlike / 2
        halved[SIZE], sisters[SIZE] = 0.3, 0.2
        division = Spread(
            np.r_[looks.middle, -math.log(2), zeros[1:], zeros, 0], np.r_[looks.scale, halved, sisters, 0.2]
        )
        change = Spread(difference.middle, difference.scale / 2)
        parting = Spread(np.array([0.0]), np.array([0.35]))
        guess = cls(0.3, 0.3, change, difference, parting, division, no_division)
        guess = guess.adapted(movie, np.c_[movie.neighbours, np.full(len(movie.neighbours), NONE)])
        return replace(guess, stride=math.hypot(guess.step, 0.25))

    def adapted(self, movie: MovieCandidates, events: IntArray) -> Scoring:
        """Fitted to these (events, 3) links and divisions."""
        links, divisions = events[events[:, 2] == NONE, :2], events[events[:, 2] != NONE]
        links = links[:: len(links) // _MOST_EXAMPLES + 1]
        midpoints, partings, looks = _division_features(movie, divisions)
        fitted = replace(
            self,
            step=_typical_step(_moves(movie, *links.T), self.step),
            stride=_typical_step(midpoints, self.stride),
            change=self.change.towards(_changes(movie, *links.T)),
            parting=self.parting.towards(partings),
            division=self.division.towards(looks),
        )
        return (
            replace(fitted, usual_link=max(0, float(np.median(fitted.links(movie, *links.T)))))
            if len(links)
            else fitted
        )

    @property
    def reach(self) -> float:
        """The longest move that is worth scoring."""
        return 2.0 + 8 * self.step

    def might_divide(self, movie: MovieCandidates, events: IntArray) -> BoolArray:
        """A quick test: the daughters lie around their mother, and neither is within the other."""
        mothers, first, second = events.T
        offsets = (movie.positions[first] + movie.positions[second]) / 2 - movie.positions[mothers]
        is_possible = np.einsum("ni,ni->n", offsets, offsets) < (0.8 + 3 * self.step) ** 2
        for inner, outer in (first, second), (second, first):
            around = movie.within[inner]
            is_possible &= (around == NONE) | ((around != outer) & (movie.within[around] != outer))
        return np.asarray(is_possible)

    def cells(self, movie: MovieCandidates, rows: IntArray) -> FloatArray:
        by_model = _MODEL_WEIGHT * np.minimum(movie.scores[rows], _SUREST_CELL).astype(float)
        seen = by_model + _COVER_BONUS * movie.shares[rows] - _PIECE_HANDICAP * self.usual_link
        return np.where(movie.shares[rows] == 0, -_FAINT_COST, seen)

    def end_costs(self, movie: MovieCandidates, rows: IntArray) -> tuple[FloatArray, FloatArray]:
        """What it costs for a track to start at each cell, and to end there. The edge makes both cheap."""
        costs = []
        for offset, usual, last_step in ((-1, _START_COST, 0), (1, _END_COST, len(movie.step_frames) - 1)):
            is_inside = expit(movie.edge_distances(rows, offset) / (0.1 + self.step) - 2)
            cost = usual - (1 - is_inside) * _EDGE_DISCOUNT
            costs.append(np.where(movie.steps[rows] == last_step, usual - _EDGE_DISCOUNT, cost))
        return costs[0], costs[1]

    def links(self, movie: MovieCandidates, sources: IntArray, targets: IntArray) -> FloatArray:
        changes = _changes(movie, sources, targets)
        likeness = self.change.log_density(changes) - self.difference.log_density(changes)
        motion = _log_density_of_moves(_moves(movie, sources, targets), self.step * _STEP_MARGIN)
        scores = motion + np.logaddexp(_LOOKS_WEIGHT * likeness, _LEAST_LIKENESS)
        faint_ends = (movie.shares[sources] == 0).astype(int) + (movie.shares[targets] == 0)
        scores = np.minimum(scores, np.choose(faint_ends, [scores, scores / 2, _BEST_FAINT_LINK]))
        return np.asarray(scores - self._gap_costs(movie, sources, targets))

    def divisions(self, movie: MovieCandidates, events: IntArray) -> FloatArray:
        midpoints, partings, looks = _division_features(movie, events)
        likeness = self.division.log_density(looks) - self.no_division.log_density(looks)
        # From the density of the log distance to that of a place, for either order of the daughters.
        ndim = midpoints.shape[1]
        parting = (
            self.parting.log_density(partings) - ndim * partings[:, 0] - 1 - math.log(math.pi * (ndim - 1))
        )
        motion = _log_density_of_moves(midpoints, self.stride) + parting
        gaps = self._gap_costs(movie, events[:, 0], events[:, 1:].max(axis=1))
        # Across a gap, the mother was seen too early to look the part, and had longer to divide.
        elapsed = movie.frames[events[:, 1]] - movie.frames[events[:, 0]]
        chance = np.log(elapsed) - _DIVISION_COST
        return np.asarray(chance + motion + _DIVISION_LOOKS_WEIGHT * likeness / elapsed - gaps)

    def _gap_costs(self, movie: MovieCandidates, sources: IntArray, targets: IntArray) -> FloatArray:
        """For being unseen, and for the wider area in which the cell may then turn up."""
        unseen, elapsed = (
            movie.steps[targets] - movie.steps[sources] - 1,
            movie.frames[targets] - movie.frames[sources],
        )
        return np.asarray(_UNSEEN_COST * np.sqrt(unseen) + len(movie.scale) / 2 * np.log(elapsed))


def _moves(movie: MovieCandidates, sources: IntArray, targets: IntArray) -> FloatArray:
    """Scaled to one frame, as for a random walk."""
    elapsed = movie.frames[targets] - movie.frames[sources]
    return np.asarray((movie.positions[targets] - movie.positions[sources]) / np.sqrt(elapsed)[:, None])


def _changes(movie: MovieCandidates, sources: IntArray, targets: IntArray) -> FloatArray:
    rows, columns = np.triu_indices(len(movie.scale))
    turns = (movie.shapes[targets] - movie.shapes[sources])[:, rows[:-1], columns[:-1]]
    return np.hstack([movie.looks[targets] - movie.looks[sources], turns])


def _division_features(movie: MovieCandidates, events: IntArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The move of the daughters' midpoint, their log distance, and how the three cells look."""
    mothers, first, second = events.T
    midpoints = (_moves(movie, mothers, first) + _moves(movie, mothers, second)) / 2
    apart = movie.positions[first] - movie.positions[second]
    distances = np.linalg.norm(apart, axis=1, keepdims=True) + 0.01
    along = np.einsum("ni,nij,nj->n", apart / distances, movie.shapes[mothers], apart / distances)
    mother, one, other = movie.looks[mothers], movie.looks[first], movie.looks[second]
    # The daughters have no order, so the sign of their difference must mean nothing.
    unlike = (one - other) * np.where((first + second) % 2, 1, -1)[:, None]
    looks = np.c_[mother, (one + other) / 2 - mother, unlike, along - 1 / apart.shape[1]]
    return midpoints, np.log(distances) - mother[:, [SIZE]] / apart.shape[1], looks


def _typical_step(moves: FloatArray, prior: float) -> float:
    own = Spread.of(np.r_[moves, -moves].reshape(-1, 1), _SMALLEST_STEP).scale[0] if len(moves) else prior
    return math.sqrt((len(moves) * own**2 + _PRIOR_WEIGHT * prior**2) / (len(moves) + _PRIOR_WEIGHT))


def _log_density_of_moves(moves: FloatArray, step: float) -> FloatArray:
    ndim, tail = moves.shape[1], _MOVE_TAIL
    constant = (
        math.lgamma((tail + ndim) / 2) - math.lgamma(tail / 2) - ndim / 2 * math.log(tail * math.pi * step**2)
    )
    return np.asarray(constant - (tail + ndim) / 2 * np.log1p((moves**2).sum(axis=1) / (tail * step**2)))
