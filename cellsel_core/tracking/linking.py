"""From the cells of each frame to tracks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from cellsel_core.arrays import NONE, Array, BoolArray, FloatArray, IntArray
from cellsel_core.cells import Cells
from cellsel_core.errors import CellSelError
from cellsel_core.progress import Progress, Reporter, part_of, silent
from cellsel_core.tracking.candidates import MovieCandidates
from cellsel_core.tracking.clumps import Clumps
from cellsel_core.tracking.frames import FrameCells
from cellsel_core.tracking.pins import LinkPin, PinnedRows
from cellsel_core.tracking.scoring import Scoring
from cellsel_core.tracking.short_cycles import drop_false_divisions, shortest_cycle
from cellsel_core.tracking.solver import TIME_LIMIT_S, LinkingProblem, probabilities, solve_pruned
from cellsel_core.tracking.tracks import Tracks

_NEAREST_CELLS = 5
_LASTING_FRAMES = 3
_MOST_UNSEEN = 2
_LONGEST_GAP = 10
"""In frames, which counts the missing and blank ones too."""
_SPAN_CELLS = 20_000
_LOOK_AHEAD = 5
_LEARNING_SPANS = 2
_NEIGHBOURHOOD_CELLS = 60
_PINNED_SCORE = 50.0
_COST_AT_BREAK = 3.0
"""To start or end where the user broke a link. At the usual cost, a neighbour's track would be taken."""
_MENDED_CONFIDENCE = 0.7


def link_cells(
    frames: Iterable[Cells | FrameCells | Array | None],
    *,
    spacing: Sequence[float] | None = None,
    pins: Sequence[LinkPin] = (),
    report: Reporter = silent,
) -> Tracks:
    """Link the cells of successive frames into tracks, with divisions. No distances or costs are needed.

    Parameters
    ----------
    frames : iterable
        For each frame, its `Cells`, its `FrameCells` or its label image, in 2-D or 3-D; None if missing.
        Only one frame's masks are in memory at a time.
    spacing : sequence of float, optional
        The distance between pixels along each axis, in any one unit. By default, they are alike.
    pins : sequence of LinkPin
        The user's corrections, the oldest first.
    report : callable, optional
        Called with the `Progress`. It cancels by raising.

    Examples
    --------
    >>> link_cells([np.array([[0, 4, 4, 0]]), np.array([[0, 0, 9, 9]])]).lineage
    [Track(id=1, first_frame=0, last_frame=1, parent=None, daughters=())]
    """
    return Linker(frames, spacing=spacing, pins=pins, report=report).tracks


class _Before(NamedTuple):
    """What the `rows` that a pin changed were like without it."""

    rows: IntArray
    values: list[Array]
    pinned: PinnedRows
    is_optimal: bool


class Linker:
    """As `link_cells`, but it stays ready to solve again around a correction.

    Attributes
    ----------
    tracks : Tracks
    unplaced_pins : list of LinkPin
        Those that have no effect, since no cell lies where they point.
    """

    def __init__(
        self,
        frames: Iterable[Cells | FrameCells | Array | None],
        *,
        spacing: Sequence[float] | None = None,
        pins: Sequence[LinkPin] = (),
        report: Reporter = silent,
        time_limit_s: float = TIME_LIMIT_S,
    ) -> None:
        self._movie = movie = MovieCandidates.of(_described(frames), spacing)
        self._time_limit_s, self._is_optimal = time_limit_s, True
        self._is_chosen, self._previous = np.zeros(len(movie), bool), np.full(len(movie), NONE)
        self._confidences = np.ones((2, len(movie)), np.float32)
        self._pinned = PinnedRows()
        self._applied: list[tuple[LinkPin, _Before]] = []
        if len(movie):
            self._scoring = Scoring.first_guess(movie)
            spans = self._spans()
            samples = spans[:: -(-len(spans) // _LEARNING_SPANS)]
            share = len(samples) / (len(samples) + len(spans))
            self._sweep(samples, part_of(report, 0, share))
            self._scoring = self._scoring.adapted(movie, self._trusted_events())
            self._is_chosen[:], self._previous[:] = False, NONE
            self._sweep(spans, part_of(report, share, 1))
            self._mend_clumps(np.arange(len(movie)))
            self._shortest_cycle = shortest_cycle(movie, self._previous)
            self._mend_cycles()
        self.tracks = self.relink(pins)

    @property
    def unplaced_pins(self) -> list[LinkPin]:
        return self._pinned.unplaced

    def relink(self, pins: Sequence[LinkPin]) -> Tracks:
        """The tracks under these pins, in place of the earlier ones. Only what is near a pin is solved.

        Pins are applied in turn, and taken back exactly, so the same pins always give the same tracks.
        """
        while [pin for pin, _ in self._applied] != list(pins[: len(self._applied)]):
            rows, values, self._pinned, self._is_optimal = self._applied.pop()[1]
            for array, earlier in zip(self._solution, values, strict=True):
                array[rows] = earlier
        for count in range(len(self._applied), len(pins)):
            self._applied.append((pins[count], self._apply(PinnedRows.of(pins[: count + 1], self._movie))))
        self.tracks = self._tracks()
        return self.tracks

    @property
    def _solution(self) -> list[Array]:
        return [self._is_chosen, self._previous, *self._confidences]

    def _apply(self, new: PinnedRows) -> _Before:
        old, was_optimal, earlier = self._pinned, self._is_optimal, [each.copy() for each in self._solution]
        fates = old.fates.items() ^ new.fates.items()
        changed = {row for source, targets in fates for row in (source, *targets)}
        changed.update(*old.unlinked ^ new.unlinked)
        self._pinned = new
        if changed:
            self._solve(free := self._neighbourhood(np.array(sorted(changed))))
            self._mend_clumps(np.union1d(free, earlier[1][free][earlier[1][free] != NONE]))
            self._mend_cycles()
        rows = np.flatnonzero(np.any([*map(np.not_equal, earlier, self._solution)], axis=0))
        return _Before(rows, [each[rows] for each in earlier], old, was_optimal)

    def _mend_clumps(self, rows: IntArray) -> None:
        """Look again at the endings and divisions at these rows."""
        self._open_to_doubt(Clumps(self._movie, self._is_chosen, self._previous, self._pinned).mend(rows))

    def _mend_cycles(self) -> None:
        self._open_to_doubt(
            drop_false_divisions(
                self._movie, self._scoring, self._previous, self._pinned, self._shortest_cycle
            )
        )

    def _open_to_doubt(self, mended: Iterable[tuple[int, int]]) -> None:
        for end, start in mended:
            self._confidences[1, end] = self._confidences[0, start] = _MENDED_CONFIDENCE

    def _spans(self) -> list[tuple[int, int]]:
        """Ranges of steps. Each begins within the last, whose end was solved without knowing what follows."""
        steps, spans, first = self._movie.steps, [], 0
        while True:
            start = int(np.searchsorted(steps, np.int32(first)))
            last = max(int(steps[min(start + _SPAN_CELLS, len(steps) - 1)]), first + 4 * _LOOK_AHEAD)
            spans.append((first, last))
            if last >= steps[-1]:
                return spans
            first = last + 1 - _LOOK_AHEAD

    def _sweep(self, spans: Sequence[tuple[int, int]], report: Reporter) -> None:
        for done, span in enumerate(spans):
            report(Progress("Linking cells", done / len(spans)))
            self._solve(self._movie.rows_between(*span))

    def _neighbourhood(self, rows: IntArray) -> IntArray:
        movie, near = self._movie, [rows]
        for row in rows.tolist():
            for step in range(movie.steps[row] - _LOOK_AHEAD, movie.steps[row] + _LOOK_AHEAD + 1):
                others = movie.rows_between(step, step)
                distances = np.linalg.norm(movie.positions[others] - movie.positions[row], axis=1)
                near.append(others[np.argsort(distances)[:_NEIGHBOURHOOD_CELLS]])
        # Candidates that exclude each other are freed together.
        outermost = np.arange(len(movie))
        while (is_inner := movie.within[outermost] != NONE).any():
            outermost[is_inner] = movie.within[outermost[is_inner]]
        return np.flatnonzero(np.isin(outermost, outermost[np.concatenate(near)]))

    def _solve(self, free: IntArray) -> None:
        """Choose anew among the `free` candidates, and all links to and from them. The rest stays."""
        movie, previous, pinned_events = self._movie, self._previous, self._pinned.events
        pinned_events = pinned_events[np.isin(pinned_events, free).any(axis=1)]
        steps = movie.steps[np.concatenate([free, pinned_events[pinned_events != NONE]])]
        around = movie.rows_between(steps.min() - _MOST_UNSEEN - 1, steps.max() + _MOST_UNSEEN + 1)
        is_free = np.zeros(len(movie) + 1, bool)
        is_free[free] = True
        is_released = is_free.copy()
        is_released[previous[free]], is_released[NONE] = True, False
        previous[is_released[previous]] = NONE
        is_open = is_free[:-1] | self._is_chosen
        has_successor = np.zeros(len(movie) + 1, bool)
        has_successor[previous] = True
        around = around[is_open[around]]
        sources, targets = around[~has_successor[around]], around[previous[around] == NONE]
        events, scores = self._events(sources, targets, is_free)
        is_allowed = self._pinned.allows(events)
        events = np.vstack([events[is_allowed], pinned_events])
        scores = np.append(scores[is_allowed], np.full(len(pinned_events), _PINNED_SCORE))

        rows = np.union1d(free, events[events != NONE])
        number = np.full(len(movie) + 1, NONE)
        number[rows] = np.arange(len(rows))
        is_pinned = np.isin(rows, self._pinned.rows)
        problem = LinkingProblem(
            self._scoring.cells(movie, rows) - sum(self._end_costs(rows)),
            np.isposinf(movie.scores[rows]) | ~is_free[rows] | is_pinned,
            number[movie.within[rows]],
            number[events],
            scores,
        )
        chances = probabilities(problem)
        choice = solve_pruned(problem, chances, self._time_limit_s)
        self._is_optimal &= choice.is_optimal
        self._is_chosen[rows] = choice.cells
        for column in 1, 2:
            taken = events[choice.events & (events[:, column] != NONE)]
            previous[taken[:, column]] = taken[:, 0]
        port, event = problem.ports()
        is_taken = np.bincount(port, choice.events[event], 2 * len(rows)) > 0
        weights = np.where(is_taken[port], choice.events[event], 1) * chances[1][event]
        sums = np.minimum(np.bincount(port, weights, 2 * len(rows)), 1)
        ends, starts = np.where(is_taken, sums, 1 - sums).reshape(-1, 2).T
        for side, values in enumerate((starts, ends)):
            is_new = is_free[rows] | is_taken[1 - side :: 2]
            self._confidences[side, rows[is_new]] = values[is_new]

    def _end_costs(self, rows: IntArray) -> tuple[FloatArray, FloatArray]:
        start, end = self._scoring.end_costs(self._movie, rows)
        sources, targets = np.reshape(list(self._pinned.unlinked), (-1, 2)).T
        start[np.isin(rows, targets)] = end[np.isin(rows, sources)] = _COST_AT_BREAK
        return start, end

    def _events(
        self, sources: IntArray, targets: IntArray, is_free: BoolArray
    ) -> tuple[IntArray, FloatArray]:
        """The links and divisions that touch a free cell, and what each gains over ends and starts."""
        movie, scoring = self._movie, self._scoring
        if not len(sources) or not len(targets):
            return np.zeros((0, 3), int), np.zeros(0)
        # With time as one more axis, and steps further apart than any move, one tree serves all frames.
        places = [
            np.c_[movie.positions[rows], movie.steps[rows] * scoring.reach] for rows in (sources, targets)
        ]
        tree, links, divisions = KDTree(places[1], balanced_tree=False), [], []
        for count in (_NEAREST_CELLS, *[2] * _MOST_UNSEEN):
            places[0][:, -1] += scoring.reach
            nearest = tree.query(places[0], count, distance_upper_bound=0.999 * scoring.reach)[1]
            nearest = np.append(targets, NONE)[nearest]
            nearest[movie.frames[nearest] - movie.frames[sources, None] > _LONGEST_GAP] = NONE
            links.append(np.c_[sources.repeat(count), nearest.ravel()][nearest.ravel() != NONE])
            for pair in combinations(range(count), 2):
                trios = np.c_[sources, nearest[:, pair]][nearest[:, pair[1]] != NONE]
                divisions.append(trios[scoring.might_divide(movie, trios)])
        pairs, trios = (each[is_free[each].any(axis=1)] for each in map(np.concatenate, (links, divisions)))
        first = min(sources[0], targets[0])
        start, end = self._end_costs(np.arange(first, max(sources[-1], targets[-1]) + 1))
        scores = np.concatenate([scoring.links(movie, *pairs.T), scoring.divisions(movie, trios)])
        scores += np.concatenate(
            [end[e[:, 0] - first] + start[e[:, 1:] - first].sum(axis=1) for e in (pairs, trios)]
        )
        return np.vstack([np.c_[pairs, np.full(len(pairs), NONE)], trios])[scores > 0], scores[scores > 0]

    def _trusted_events(self) -> IntArray:
        """The links, and those divisions whose three tracks last: a flicker of the outlines does not."""
        tracks, rows = self._tracks(), np.flatnonzero(self._is_chosen)
        later = np.flatnonzero(tracks.previous != NONE)
        later = later[np.argsort(tracks.previous[later], kind="stable")]
        is_daughter = tracks.successor_counts[tracks.previous[later]] > 1
        links, daughters = later[~is_daughter], later[is_daughter].reshape(-1, 2)
        divisions = np.c_[tracks.previous[daughters[:, 0]], daughters]
        lasts = np.bincount(tracks.track_ids)[tracks.track_ids[divisions]].min(axis=1) >= _LASTING_FRAMES
        events = np.vstack(
            [np.c_[tracks.previous[links], links, np.full(len(links), NONE)], divisions[lasts]]
        )
        return np.asarray(np.append(rows, NONE)[events])

    def _tracks(self) -> Tracks:
        movie, rows = self._movie, np.flatnonzero(self._is_chosen)
        number = np.append(np.cumsum(self._is_chosen) - 1, NONE)
        return Tracks(
            len(movie.drift),
            movie.frames[rows],
            movie.ids[rows],
            movie.centres[rows],
            number[self._previous[rows]],
            self._confidences[0, rows],
            self._confidences[1, rows],
            movie.drift / movie.scale,
            tuple(np.setdiff1d(np.arange(len(movie.drift)), movie.step_frames).tolist()),
            self._is_optimal,
        )


def _described(frames: Iterable[Cells | FrameCells | Array | None]) -> list[FrameCells]:
    described: list[FrameCells | None] = []
    for frame in frames:
        if frame is not None and not isinstance(frame, Cells | FrameCells):
            frame = Cells.from_labels(frame, ndim=3 if np.ndim(frame) == 3 else 2)
        described.append(FrameCells.of(frame) if isinstance(frame, Cells) else frame)
    shapes = {t: frame.shape for t, frame in enumerate(described) if frame is not None}
    if len(shapes) < 2:
        raise CellSelError(f"Tracking needs at least two frames, and there {'is 1' if shapes else 'are 0'}.")
    check_same_shapes({f"frame {t + 1}": shape for t, shape in shapes.items()})
    nothing = FrameCells.of(Cells(next(iter(shapes.values()))))
    return [frame or nothing for frame in described]


def check_same_shapes(shapes: dict[str, tuple[int, ...]]) -> None:
    """Refuse frames, given by name, that differ in size."""
    first = next(iter(shapes))
    for name, shape in shapes.items():
        if shape != shapes[first]:
            one, other = (" x ".join(map(str, reversed(each))) for each in (shape, shapes[first]))
            raise CellSelError(
                f"The frames of a movie must be of one size: {name} is {one} pixels, and {first} is {other}."
            )
