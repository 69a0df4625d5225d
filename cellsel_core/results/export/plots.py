"""The plots that the window, the report and the saved files all show."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from cellsel_core.files import Exporter
from cellsel_core.files.naming import made_unique
from cellsel_core.results.experiment import Results
from cellsel_core.results.export import time_plots
from cellsel_core.results.export.condition_plots import (
    MAX_CURVES,
    draw_class_shares,
    draw_conditions,
    draw_curves,
    draw_differences,
)
from cellsel_core.results.export.figure_panel import draw_panel, fields_for_figure
from cellsel_core.results.export.headings import safe_file_name
from cellsel_core.results.export.rendering import Plot
from cellsel_core.results.export.value_plots import (
    draw_agreement,
    draw_heat_map,
    draw_histogram,
    draw_marker,
    draw_scatter,
)
from cellsel_core.results.groups.summary import COUNT, GroupSummary, agreement
from cellsel_core.results.lineages.time_series import TimeSeries, time_series_of
from cellsel_core.results.lineages.track_table import track_table
from cellsel_core.results.plates.heat_map import heat_maps
from cellsel_core.results.plates.well_table import COUNT_PER_SITE, WellTable
from cellsel_core.results.settings import Marker
from cellsel_core.results.statistics.comparisons import comparison_rows
from cellsel_core.results.statistics.dose_response import dose_series

_MAX_PLATES, _MAX_TRACED, _MAX_TREES = 60, 4, 12
_NOT_PLOTTED = "mean_min_feret_px", "cells_per_megapixel"
_SIZES: tuple[str, ...] = "area_um2", "min_feret_um", "volume_um3"


def by_condition(summary: GroupSummary, measure: str) -> Plot:
    return Plot(f"{measure}_by_condition", partial(draw_conditions, summary, measure))


def differences(summary: GroupSummary, measure: str) -> Plot:
    return Plot(f"{measure}_against_control", partial(draw_differences, summary, measure))


def dose_responses(summary: GroupSummary, measure: str, compound: str = "") -> list[Plot]:
    """One plot for each few series of doses that share a unit: of all compounds, or of one."""
    every = [series for series in dose_series(summary, measure) if compound in ("", series.name)]
    plots: list[Plot] = []
    for unit in dict.fromkeys(series.unit for series in every):
        alike = [series for series in every if series.unit == unit]
        for first in range(0, len(alike), MAX_CURVES):
            name = f"{measure}_by_dose" + (f"_{len(plots) + 1}" if plots else "")
            plots.append(Plot(name, partial(draw_curves, alike[first : first + MAX_CURVES], measure)))
    return plots


def figure_panel(results: Results, indices: Sequence[int] = ()) -> Plot:
    """The channels, merge and outlines of the entries with these `indices`, or of `fields_for_figure`."""
    chosen = indices or fields_for_figure(results)
    return Plot("figure_panel", partial(draw_panel, results, chosen))


def class_shares(summary: GroupSummary) -> Plot:
    return Plot("class_shares", partial(draw_class_shares, summary))


def against_time(results: Results, measure: str) -> Plot:
    """The growth curve, for the count."""
    name = "growth_curve" if measure == COUNT else f"{measure}_against_time"
    return Plot(name, partial(time_plots.draw_time_courses, results, measure))


def traces(results: Results, column: str) -> Plot:
    return Plot(f"{column}_traces", partial(time_plots.draw_traces, results, column))


def lineage_trees(movie: TimeSeries) -> Plot:
    return Plot(f"lineages {movie.name}", partial(time_plots.draw_trees, movie))


def tracks_by_condition(results: Results, column: str) -> Plot:
    return Plot(f"{column}_by_condition", partial(time_plots.draw_track_measure, results, column))


def track_plots(results: Results) -> list[Plot]:
    """Cycle times, speeds, the traces of markers and of what was asked for, and a few movies' trees."""
    if not (movies := [movie for movie in time_series_of(results) if movie.tracks]):
        return []
    columns = [name for name in track_table(movies[0]) if re.match("cycle_time_|speed_(um|px)", name)]
    measured = next(iter(movies[0].records.values())).measured()
    traced = results.averaged(results.cell_table(measured), measured)
    traced = traced or [name for name in results.measurements if name.startswith("mean_")][:_MAX_TRACED]
    return [
        *(tracks_by_condition(results, name) for name in columns),
        *(traces(results, name) for name in traced),
        *map(lineage_trees, movies[:: 1 + len(movies) // _MAX_TREES]),
    ]


def histogram(results: Results, column: str) -> Plot:
    return Plot(f"{column}_histogram", partial(draw_histogram, results, column))


def scatter(results: Results, x: str, y: str) -> Plot:
    return Plot(f"{y}_against_{x}", partial(draw_scatter, results, x, y))


def marker_histogram(results: Results, marker: Marker) -> Plot:
    return Plot(f"{marker.name}_threshold", partial(draw_marker, results, marker))


def against_manual(results: Results) -> Plot:
    return Plot("automatic_against_manual", partial(draw_agreement, results))


def default_plots(results: Results) -> list[Plot]:
    """The default plots for these results, and those that `ResultSettings.plots` asks for."""
    summary, columns = GroupSummary.of(results), results.measurements
    plots: list[Plot] = []
    has_time = bool(time_series_of(results))
    for measure in (name for name in summary.measures if name not in _NOT_PLOTTED):
        plots.append(against_time(results, measure) if has_time else by_condition(summary, measure))
        plots += dose_responses(summary, measure)
        if any(row["test"] for row in comparison_rows(summary, [measure])):
            plots.append(differences(summary, measure))
    plots += track_plots(results)
    plots += [class_shares(summary)] if results.classes else []
    sizes = [name for name in _SIZES if name in columns] or ["area_px"]
    plots += (histogram(results, name) for name in sizes if name in columns)
    plots += (marker_histogram(results, marker) for marker in results.settings.markers)
    plots += [against_manual(results)] if agreement(results) else []
    # If every image failed there are no columns, and that failure is what the user must hear of.
    for wanted in results.settings.plots if columns else ():
        x, *y = (results.measurement(name) for name in wanted.split(",", 1))
        plots.append(scatter(results, x, y[0]) if y else histogram(results, x))
    return list({plot.name: plot for plot in plots}.values())


def plate_plots(results: Results) -> list[Plot]:
    """Heat maps of the count and of each percentage, for each plate."""
    table = WellTable.of(results)
    return [
        Plot(f"{measure}_plate {each.title}".strip(), partial(draw_heat_map, each, measure))
        for measure in table.measures
        if measure == COUNT_PER_SITE or measure.startswith("percent_")
        for each in heat_maps(table, measure)[:_MAX_PLATES]
    ]


def write_plots(folder: Path, results: Results, exporter: Exporter) -> None:
    """Save each plot as PNG and SVG, and remove those that an earlier run left."""
    plots = *default_plots(results), *plate_plots(results), figure_panel(results)
    names = made_unique([safe_file_name(plot.name) for plot in plots])
    files = [(folder / f"{name}.png", folder / f"{name}.svg") for name in names]
    for stale in set(folder.glob("*")).difference(*files):
        exporter.remove(stale)
    for plot, paths in zip(plots, files, strict=True):
        plot.save(paths, exporter)
