"""A row for each track: its family, its fate, its cycle and its motion."""

from __future__ import annotations

import numpy as np

from cellsel_core.arrays import NONE, FloatArray
from cellsel_core.results.counts import Row
from cellsel_core.results.experiment import Results
from cellsel_core.results.lineages.time_series import TimeSeries, time_series_of
from cellsel_core.results.measuring import ColumnTable
from cellsel_core.tracking.families import FATES, Families, fates
from cellsel_core.tracking.tracks import Tracks


def track_table(movie: TimeSeries) -> ColumnTable:
    """The columns of tracks.csv for one movie, less the tracks whose every cell a filter dropped."""
    tracks, unit, step = movie.tracks, movie.time_unit, movie.time_step
    assert tracks
    families = Families.of(tracks)
    firsts, lasts, parents = families.first_rows[1:], families.last_rows[1:], families.parents[1:]
    starts, ends = tracks.frames[firsts], tracks.frames[lasts]
    # A division lies halfway between the last sight of the mother and the first of a daughter.
    divided_at = np.full(len(parents) + 1, np.nan)
    np.fmin.at(divided_at, parents, starts)
    divided_at = np.append(np.nan, (divided_at[1:] + ends) / 2)
    is_um = all(movie.calibration.spacing_um)
    spacing = np.array(movie.calibration.spacing_um if is_um else 1, float)
    seen = tracks.centres * spacing
    steady = seen - tracks.drift[tracks.frames] * spacing
    path, displacement = _path_lengths(tracks, steady), np.linalg.norm(steady[lasts] - steady[firsts], axis=1)
    duration, length = (ends - starts) * step, "um" if is_um else "px"
    speed = f"{length}_per_{unit.removesuffix('s')}"
    table = {
        "track": np.arange(1, len(parents) + 1),
        "parent": parents,
        "lineage": families.founders[1:],
        "generation": families.generations[1:],
        "fate": np.array(FATES)[fates(tracks, movie.shape, movie.cell_width_px)[lasts]],
        "start_t": starts + 1,
        "end_t": ends + 1,
        "start_cell": tracks.cell_ids[firsts],
        "frames_seen": np.bincount(tracks.track_ids, minlength=1)[1:],
        **({"start_min": starts * step, "end_min": ends * step} if unit == "min" else {}),
        f"cycle_time_{unit}": (divided_at[1:] - divided_at[parents]) * step,
        f"speed_{speed}": _ratio(path, duration),
        f"speed_with_drift_{speed}": _ratio(_path_lengths(tracks, seen), duration),
        f"path_{length}": path,
        f"displacement_{length}": displacement,
        "straightness": _ratio(displacement, path),
    }
    is_reported = np.isin(table["track"], tracks.track_ids[np.isfinite(movie.values_by_row("cell"))])
    return {name: values[is_reported] for name, values in table.items()}


def track_rows(results: Results) -> list[Row]:
    """The rows of tracks.csv: one for each track of each movie. What is not known is None.

    Examples
    --------
    >>> cycle_times = [row["cycle_time_min"] for row in track_rows(results)]
    """
    rows: list[Row] = []
    for movie in (movie for movie in time_series_of(results) if movie.tracks):
        table, place = track_table(movie), movie.place
        names = {t + 1: results.entries[at].place()["image"] for t, at in movie.entries.items()}
        images = [names[start] for start in table["start_t"].tolist()]
        for image, *values in zip(images, *(column.tolist() for column in table.values()), strict=True):
            known = {
                name: value if value == value else None for name, value in zip(table, values, strict=True)
            }
            known["parent"] = known["parent"] or None
            rows.append({"image": None, "track": None} | place | known | {"image": image})
    return rows


def _path_lengths(tracks: Tracks, points: FloatArray) -> FloatArray:
    ids = tracks.track_ids
    rows = np.flatnonzero((tracks.previous != NONE) & (ids[tracks.previous] == ids))
    steps = np.linalg.norm(points[rows] - points[tracks.previous[rows]], axis=1)
    return np.bincount(ids[rows], steps, ids.max(initial=0) + 1)[1:].astype(float)


def _ratio(above: FloatArray, below: FloatArray) -> FloatArray:
    return above / np.where(below > 0, below, np.nan)
