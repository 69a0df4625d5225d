"""Growth curves, measurements against time, single-cell traces and lineage trees."""

from __future__ import annotations

from collections.abc import Sequence
from textwrap import fill
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from cellsel_core.arrays import Array
from cellsel_core.results.experiment import Results
from cellsel_core.results.export.headings import heading
from cellsel_core.results.export.points import Points
from cellsel_core.results.groups.summary import COUNT
from cellsel_core.results.lineages.time_courses import (
    Clock,
    Growth,
    mean_course,
    movies_by_group,
    time_course,
    values_by_entry,
)
from cellsel_core.results.lineages.time_series import TimeSeries, time_series_of
from cellsel_core.results.lineages.track_table import track_table
from cellsel_core.tracking.families import DISAPPEARED, FATES, Families, fates

_MOST_CONDITIONS, _MOST_TRACES, _MOST_LEAVES = 16, 80, 70


def draw_time_courses(results: Results, measure: str, axes: Axes) -> Points:
    """A faint line for each replicate, and a strong one for their mean. Counts get their doubling time."""
    clock, values = Clock.of(time_series_of(results)), values_by_entry(results, measure)
    groups, handles, points = movies_by_group(results), [], []
    for (name, replicates), (colour, dashes) in zip(groups.items(), _looks(), strict=False):
        courses = [
            mean_course([time_course(movie, values, clock.step(movie)) for movie in movies])
            for movies in replicates.values()
        ]
        for course in courses:
            axes.plot(course.times, course.values, color=colour, linewidth=0.7, alpha=0.4)
            points.append(np.c_[course.times, course.values, course.entries, 0 * course.entries])
        mean, words = mean_course(courses), [name[:30]] * bool(name)
        if measure == COUNT:
            time = Growth.of(mean).doubling_time
            words.append(f"doubles in {float(f'{time:.3g}'):g} {clock.unit}" if time else "no clear growth")
        (line,) = axes.plot(*mean[:2], color=colour, linewidth=1.8, linestyle=dashes)
        handles.append((": ".join(words), line))
    _finish(axes, handles, clock, "Cells per image" if measure == COUNT else heading(measure))
    sizes = sorted({len(replicates) for replicates in groups.values()})
    units = "replicates" if any(entry.replicate for entry in results.entries) else "movies"
    title = f"Mean of {' to '.join(map(str, sorted({sizes[0], sizes[-1]})))} {units}" * (sizes[-1] > 1)
    some = f"the first {_MOST_CONDITIONS} of {len(groups)} conditions" * (len(groups) > _MOST_CONDITIONS)
    axes.set_title("; ".join(filter(None, (title, some))))
    if measure == COUNT:
        axes.set_ylim(bottom=0)
    return Points.of(*points)


def draw_traces(results: Results, column: str, axes: Axes) -> Points:
    """A line for each of the longest tracks."""
    clock, groups = Clock.of(time_series_of(results)), movies_by_group(results)
    handles, points, total = [], [], 0
    share = max(1, _MOST_TRACES // len(time_series_of(results)))
    for (name, replicates), (colour, dashes) in zip(groups.items(), _looks(), strict=False):
        handles.append((name[:30], Line2D([], [], color=colour, linestyle=dashes)))
        for movie in (movie for movies in replicates.values() for movie in movies):
            if not (tracks := movie.tracks):
                continue
            places = np.c_[tracks.frames * clock.step(movie), movie.values_by_row(column)]
            lengths = np.bincount(tracks.track_ids[np.isfinite(places[:, 1])])
            total += (count := int(np.count_nonzero(lengths)))
            for track in np.argsort(-lengths, kind="stable")[: min(share, count)]:
                rows = tracks.rows_of(track)
                style: Any = {"color": colour, "linestyle": dashes} if len(groups) > 1 else {}
                axes.plot(*places[rows].T, linewidth=0.8, alpha=0.65, **style)
                points.append(_cells_at(movie, rows, places[rows]))
    _finish(axes, handles, clock, heading(column))
    axes.set_title(f"The {len(points)} longest of " * (len(points) < total) + f"{total:,} tracks")
    return Points.of(*points)


def draw_trees(movie: TimeSeries, axes: Axes) -> Points:
    """The largest lineages of one movie. A cross marks a cell that disappeared."""
    tracks, clock = movie.tracks, Clock.of([movie])
    assert tracks
    families, times = Families.of(tracks), tracks.frames * clock.step(movie)
    founders = families.founders[tracks.track_ids]
    sizes = np.bincount(founders, minlength=1)
    levels, drawn, top = np.full(len(families.levels), np.nan), {}, 0.0
    for founder in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]:
        if top < _MOST_LEAVES:
            members = families.founders == founder
            levels[members] = families.levels[members] - families.levels[members].min() + top
            top, drawn[founder] = levels[members].max() + 1.6, levels[founder]
    ids = np.flatnonzero(np.isfinite(levels))
    mothers, ends = families.parents[ids], times[families.last_rows[ids]]
    starts = times[np.where(mothers, families.last_rows[mothers], families.first_rows[ids])]
    corners = starts, levels[np.where(mothers, mothers, ids)], starts, levels[ids], ends, levels[ids]
    branches = list(np.column_stack(corners).reshape(-1, 3, 2))
    axes.add_collection(LineCollection(branches, colors=matplotlib.rcParams["text.color"], linewidths=0.8))
    is_gone = fates(tracks, movie.shape, movie.cell_width_px)[families.last_rows[ids]] == FATES.index(
        DISAPPEARED
    )
    axes.scatter(ends[is_gone], levels[ids][is_gone], 14, "C1", marker="x", linewidths=1, zorder=3)
    axes.set_yticks(list(drawn.values()), map(str, drawn), size=min(8, 220 / max(1, len(drawn))))
    entry, count = movie.first_entry, int(np.count_nonzero(sizes))
    name = ", ".join(filter(None, (entry.condition, movie.name)))[-50:]
    title = f"{name}: " + f"the {len(drawn)} largest of " * (len(drawn) < count) + f"{count:,} lineages"
    axes.set(xlabel=f"Time ({clock.unit})", ylabel="First track", ylim=(top, -1), title=title)
    axes.set_xlim(0, (movie.frame_count - 0.5) * clock.step(movie))
    rows = np.flatnonzero(np.isin(founders, list(drawn)))
    return Points.of(_cells_at(movie, rows, np.c_[times[rows], levels[tracks.track_ids[rows]]]))


def draw_track_measure(results: Results, column: str, axes: Axes) -> None:
    """A small point for each track, and a large one for each replicate's mean."""
    groups = list(movies_by_group(results).items())[:_MOST_CONDITIONS]
    jitter, total = np.random.default_rng(0), 0
    for place, ((_, replicates), (colour, _)) in enumerate(zip(groups, _looks(), strict=False)):
        for number, movies in enumerate(replicates.values()):
            tables = [track_table(movie) for movie in movies if movie.tracks]
            values = np.concatenate([[], *(table[column] for table in tables if column in table)])
            if len(values := values[np.isfinite(values)]):
                shown, total = values[:: 1 + len(values) // 1000], total + len(values)
                axes.scatter(
                    place + jitter.uniform(-0.25, 0.25, len(shown)), shown, 8, colour, alpha=0.4, lw=0
                )
                across = place + 0.4 * ((number + 0.5) / len(replicates) - 0.5)
                axes.scatter(across, values.mean(), 50, colour, edgecolors=matplotlib.rcParams["text.color"])
    axes.set_xticks(range(len(groups)), [fill(name[:36], 12) or "all movies" for name, _ in groups])
    title = f"{total:,} tracks; large points are the means of replicates, or of movies"
    axes.set(xlim=(-0.7, len(groups) - 0.3), ylabel=heading(column), title=title)
    axes.set_ylim(bottom=0)


def _looks() -> list[tuple[str, Any]]:
    return [(f"C{number}", dashes) for dashes in ("-", "--") for number in range(_MOST_CONDITIONS // 2)]


def _finish(axes: Axes, handles: Sequence[tuple[str, Line2D]], clock: Clock, quantity: str) -> None:
    if any(name for name, _ in handles):
        names, lines = zip(*handles, strict=True)
        axes.legend(lines, [f" {name or 'no condition'}" for name in names], fontsize=8)
    axes.set(xlabel=f"Time ({clock.unit})", ylabel=fill(quantity, 36))


def _cells_at(movie: TimeSeries, rows: Array, places: Array) -> Array:
    """The x, y, entry and id of those rows whose place is known."""
    assert movie.tracks
    entries = [movie.entries[frame] for frame in movie.tracks.frames[rows].tolist()]
    return np.column_stack([places, entries, movie.tracks.cell_ids[rows]])[np.isfinite(places).all(axis=1)]
