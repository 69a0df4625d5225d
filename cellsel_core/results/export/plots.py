"""The plots that the window, the report and the saved files all show."""

from __future__ import annotations

import re
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from textwrap import fill
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.rcsetup import cycler

from cellsel_core.arrays import Array
from cellsel_core.errors import CellSelError
from cellsel_core.files import Exporter
from cellsel_core.files.exporting import PICTURE_SIGNATURE
from cellsel_core.files.naming import made_unique
from cellsel_core.images.fields.wells import ROW_NAMES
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
from cellsel_core.results.export.headings import heading, safe_file_name
from cellsel_core.results.export.points import Points
from cellsel_core.results.groups.summary import COUNT, GroupSummary, agreement, conditions_of, count_pairs
from cellsel_core.results.lineages.time_series import TimeSeries, time_series_of
from cellsel_core.results.lineages.track_table import track_table
from cellsel_core.results.plates.heat_map import COLOUR_SCALE, HeatMap, heat_maps
from cellsel_core.results.plates.well_table import COUNT_PER_SITE, WellTable
from cellsel_core.results.settings import Marker
from cellsel_core.results.statistics.comparisons import comparison_rows
from cellsel_core.results.statistics.controls import in_order
from cellsel_core.results.statistics.dose_response import dose_series

SIZE_INCHES = 5.2, 3.6
_PRINT_DPI = 300
_PALETTE = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"
"""Okabe and Ito's, which the colour-blind can tell apart."""
_PALETTE_ON_DARK = "#56b4e9", *_PALETTE[1:5], "#0072b2", "#ffffff", "#999999"
_COLOURS = tuple(f"C{number}" for number in range(len(_PALETTE)))
_CJK_FONTS = "Microsoft YaHei", "PingFang SC", "Hiragino Sans", "Noto Sans CJK JP", "Malgun Gothic"
_MAX_PLATES, _MAX_POINTS, _MAX_VECTOR_POINTS = 60, 50_000, 3000
_MAX_TRACED, _MAX_TREES = 4, 12
_NOT_PLOTTED = "mean_min_feret_px", "cells_per_megapixel"
_SIZES: tuple[str, ...] = "area_um2", "min_feret_um", "volume_um3"
_MATPLOTLIB_LOCK = threading.Lock()


class PlotColours(NamedTuple):
    """A plot's background, text and title. Saved plots have these; the window's follow its theme."""

    paper: str = "#ffffff"
    ink: str = "#000000"
    muted: str = "#555555"


ON_PAPER = PlotColours()


@dataclass(frozen=True)
class Plot:
    name: str
    draw: Callable[[Axes], Points | None]

    def rendered(
        self,
        kind: str = "png",
        inches: tuple[float, float] = SIZE_INCHES,
        dpi: float = _PRINT_DPI,
        colours: PlotColours = ON_PAPER,
    ) -> tuple[bytes, Points]:
        """Render as "png" or "svg". Returns the file's bytes, and the points in pixels from the top left."""
        with _style(colours):
            figure, axes, points = self._laid_out(inches, dpi)
            picture = _picture(figure, kind)
            places = axes.transData.transform(points.places) * (1, -1) + (0, inches[1] * dpi)
            inverse: Any = axes.transData.inverted().frozen()
        return picture, points._replace(
            places=places, to_data=lambda pixels: inverse.transform(pixels * (1, -1) + (0, inches[1] * dpi))
        )

    def save(self, paths: Sequence[Path], exporter: Exporter) -> None:
        """Save the plot as each of these files, in the format that its name ends with."""
        for path in paths:
            if path.suffix.lower() not in (".png", ".svg"):
                raise CellSelError(f"{path} must end in .png or .svg.")
        with _style(ON_PAPER):
            figure = self._laid_out(SIZE_INCHES, _PRINT_DPI)[0]
            pictures = [_picture(figure, path.suffix.lower()[1:]) for path in paths]
        for path, picture in zip(paths, pictures, strict=True):
            with exporter.writing(path) as scratch:
                scratch.write_bytes(picture)

    def _laid_out(self, inches: tuple[float, float], dpi: float) -> tuple[Figure, Axes, Points]:
        figure = Figure(inches, dpi, layout="constrained")
        axes = figure.add_subplot()
        points = self.draw(axes) or Points.of()
        # Laying out takes most of the time, and a figure that keeps its engine does it twice for each file.
        if layout := figure.get_layout_engine():
            layout.execute(figure)
        figure.set_layout_engine(None)
        return figure, axes, points


def _picture(figure: Figure, kind: str) -> bytes:
    saved = BytesIO()
    metadata = {"Date": None} if kind == "svg" else {"Comment": PICTURE_SIGNATURE}
    figure.savefig(saved, format=kind, metadata=metadata)
    return saved.getvalue()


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
    return Plot(f"{column}_histogram", partial(_draw_histogram, results, column))


def scatter(results: Results, x: str, y: str) -> Plot:
    return Plot(f"{y}_against_{x}", partial(_draw_scatter, results, x, y))


def marker_histogram(results: Results, marker: Marker) -> Plot:
    return Plot(f"{marker.name}_threshold", partial(_draw_marker, results, marker))


def against_manual(results: Results) -> Plot:
    return Plot("automatic_against_manual", partial(_draw_agreement, results))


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
        Plot(f"{measure}_plate {each.title}".strip(), partial(_draw_heat_map, each, measure))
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


@cache
def _fonts() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed), "sans-serif"]


@contextmanager
def _style(colours: PlotColours) -> Iterator[None]:
    style: dict[Any, Any] = {
        "font.family": _fonts(),
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 8,
        "axes.titlelocation": "left",
        "axes.titlecolor": colours.muted,
        "axes.prop_cycle": cycler(color=_PALETTE if sum(to_rgb(colours.paper)) > 1.5 else _PALETTE_ON_DARK),
        **dict.fromkeys(("figure.facecolor", "axes.facecolor"), colours.paper),
        **dict.fromkeys(
            ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), colours.ink
        ),
        "legend.edgecolor": "#99999960",
        "svg.fonttype": "none",
        "svg.hashsalt": "cellsel",
        "text.parse_math": False,
    }
    with _MATPLOTLIB_LOCK, matplotlib.rc_context(style), warnings.catch_warnings():
        # An SVG keeps such a letter as text, and a crowded plot is still better than none.
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
        yield


def _draw_heat_map(heat_map: HeatMap, measure: str, axes: Axes) -> None:
    rows, columns = heat_map.shape
    values, size = np.full(heat_map.shape, np.nan), min(9, 150 / columns)
    for (row, column), well in heat_map.wells.items():
        values[row, column] = np.nan if well.value is None else well.value
        if well.sign:
            axes.text(column, row, well.sign, color=well.ink or "black", ha="center", va="center", size=size)
    colours = LinearSegmentedColormap.from_list("", COLOUR_SCALE).with_extremes(bad="#eeeeee")
    edges = np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5
    mesh = axes.pcolormesh(
        *edges, values, cmap=colours, clim=heat_map.limits, edgecolors="white", linewidth=0.5
    )
    axes.figure.colorbar(mesh, label=fill(heading(measure), 36), shrink=0.7)
    axes.set_xticks(range(columns), map(str, range(1, columns + 1)))
    axes.set_yticks(range(rows), ROW_NAMES[:rows])
    axes.tick_params(length=0, labelsize=size, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    axes.set(aspect=1, ylim=(rows - 0.5, -0.5), title=heat_map.title, xlabel=heat_map.legend)


def _conditions_of(results: Results, entry: Array) -> dict[str, Array]:
    """A mask of each condition's cells; one for all cells if there are more conditions than colours."""
    names = in_order(conditions_of(results), results.settings)
    names += [""] * any(not each.condition for each in results.entries)
    if len(names) > len(_COLOURS):
        return {"": np.ones(len(entry), bool)}
    numbers = np.array([names.index(each.condition) for each in results.entries])[entry]
    return {name: numbers == number for number, name in enumerate(names)}


def _legend(axes: Axes, handles: dict[str, Artist]) -> None:
    if len(handles) > 1:
        axes.legend(handles.values(), [f" {name[:40]}" for name in handles], fontsize=8)


def _draw_histogram(results: Results, column: str, axes: Axes) -> None:
    values, entry, _ = results.column(column)
    _draw_distribution(results, values, entry, axes)
    axes.set_xlabel(heading(column))


def _draw_marker(results: Results, marker: Marker, axes: Axes) -> None:
    values, entry, _ = results.marker_column(marker)
    _draw_distribution(results, values, entry, axes)
    net = " above background" if results.settings.subtract_background else ""
    axes.set_xlabel(f"Mean {marker.channel}{f' in the {marker.place}' * bool(marker.place)}{net}")
    if (level := results.thresholds[marker.name].value) is not None:
        axes.axvline(level, color=matplotlib.rcParams["text.color"], linestyle="--", linewidth=1)
        for higher in marker.grades or ():
            axes.axvline(higher, color=matplotlib.rcParams["text.color"], linestyle=":", linewidth=1)
        axes.set_title(f"{axes.get_title('left')}; positive above {level:.5g}")


def _draw_distribution(results: Results, values: Array, entry: Array, axes: Axes) -> None:
    is_known = np.isfinite(values)
    values, entry = values[is_known], entry[is_known]
    edges = bin_edges(values)
    handles: dict[str, Artist] = {}
    for (name, is_in), colour in zip(_conditions_of(results, entry).items(), _COLOURS, strict=False):
        if is_in.any():
            shares = 100 * np.histogram(values[is_in], edges)[0] / is_in.sum()
            axes.stairs(shares, edges, fill=True, color=colour, alpha=0.15)
            handles[f"{name} ({is_in.sum():,})"] = axes.stairs(shares, edges, color=colour, linewidth=1.3)
    _legend(axes, handles)
    axes.set(ylabel="% of cells", title=f"{len(values):,} cells")


def bin_edges(values: Array) -> Array:
    """Histogram bins for finite values. Small whole numbers, such as spots in a cell, get a bin each."""
    if len(values) and np.ptp(values) < 60 and (values % 1 == 0).all():
        return np.arange(values.min() - 0.5, values.max() + 1)
    if len(values) and np.ptp(values) < 1e-9 * np.abs(values).max():
        # Cells of one shape differ only by rounding, which leaves no room for bins.
        return np.asarray(values[0] + np.abs(values[0]) * np.array([-0.05, 0.05]))
    return np.histogram_bin_edges(values, int(np.clip(1.5 * np.sqrt(len(values)), 10, 70)))


def _draw_scatter(results: Results, x: str, y: str, axes: Axes) -> Points:
    across, entry, cell = results.column(x)
    places = np.column_stack((across, results.column(y).values))
    known = np.flatnonzero(np.isfinite(places).all(axis=1))
    shown = known[:: 1 + len(known) // _MAX_POINTS]
    points = Points(places[shown], entry[shown], cell[shown])
    is_many, gated = len(shown) > _MAX_VECTOR_POINTS, ""
    handles: dict[str, Artist] = {
        name: axes.scatter(
            points.places[is_in, 0],
            points.places[is_in, 1],
            s=3 if is_many else 12,
            c=colour,
            alpha=0.6,
            linewidths=0,
            rasterized=is_many,
        )
        for (name, is_in), colour in zip(
            _conditions_of(results, points.entry).items(), _COLOURS, strict=False
        )
    }
    _legend(axes, handles)
    for gate in (gate for gate in results.settings.gates if (gate.x, gate.y) == (x, y)):
        # As a plain artist, a gate with a far limit does not stretch the axes.
        axes.add_artist(Polygon(gate.corners, fill=False, edgecolor=matplotlib.rcParams["text.color"]))
        inside = np.nansum(results.column(f"gate_{gate.name}").values)
        gated += f"; {inside:,.0f} in gate {gate.name}"
    some = f"{len(shown):,} of " if len(shown) < len(known) else ""
    axes.set(xlabel=heading(x), ylabel=heading(y), title=f"{some}{len(known):,} cells{gated}")
    return points


def _draw_agreement(results: Results, axes: Axes) -> Points:
    pairs = count_pairs(results)
    places = np.array(list(pairs.values()), float).reshape(-1, 2)
    top = 1.05 * places.max(initial=1)
    axes.plot([0, top], [0, top], color="#999999", linewidth=1)
    axes.scatter(places[:, 0], places[:, 1], 18, _COLOURS[0], alpha=0.75, linewidths=0, zorder=3)
    error = (agreement(results) or {}).get("percent_error")
    title = f"{len(pairs):,} images" + ("" if error is None else f"; count error {error:.1f}%")
    axes.set(xlabel="Manual count", ylabel="Automatic count, uncorrected", title=title)
    return Points(places, np.array(list(pairs), int), np.zeros(len(pairs), int))
