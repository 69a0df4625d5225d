"""Drawings of single cells' values, of counts against manual ones, and of a plate's wells."""

from __future__ import annotations

from textwrap import fill

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Polygon

from cellsel_core.arrays import Array
from cellsel_core.images.fields.wells import ROW_NAMES
from cellsel_core.results.experiment import Results
from cellsel_core.results.export.headings import heading
from cellsel_core.results.export.points import Points
from cellsel_core.results.export.rendering import COLOURS
from cellsel_core.results.groups.summary import agreement, conditions_of, count_pairs
from cellsel_core.results.plates.heat_map import COLOUR_SCALE, HeatMap
from cellsel_core.results.settings import Marker
from cellsel_core.results.statistics.controls import in_order

_MAX_POINTS, _MAX_VECTOR_POINTS = 50_000, 3000


def draw_heat_map(heat_map: HeatMap, measure: str, axes: Axes) -> None:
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
    if len(names) > len(COLOURS):
        return {"": np.ones(len(entry), bool)}
    numbers = np.array([names.index(each.condition) for each in results.entries])[entry]
    return {name: numbers == number for number, name in enumerate(names)}


def _legend(axes: Axes, handles: dict[str, Artist]) -> None:
    if len(handles) > 1:
        axes.legend(handles.values(), [f" {name[:40]}" for name in handles], fontsize=8)


def draw_histogram(results: Results, column: str, axes: Axes) -> None:
    values, entry, _ = results.column(column)
    _draw_distribution(results, values, entry, axes)
    axes.set_xlabel(heading(column))


def draw_marker(results: Results, marker: Marker, axes: Axes) -> None:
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
    for (name, is_in), colour in zip(_conditions_of(results, entry).items(), COLOURS, strict=False):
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


def draw_scatter(results: Results, x: str, y: str, axes: Axes) -> Points:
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
        for (name, is_in), colour in zip(_conditions_of(results, points.entry).items(), COLOURS, strict=False)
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


def draw_agreement(results: Results, axes: Axes) -> Points:
    pairs = count_pairs(results)
    places = np.array(list(pairs.values()), float).reshape(-1, 2)
    top = 1.05 * places.max(initial=1)
    axes.plot([0, top], [0, top], color="#999999", linewidth=1)
    axes.scatter(places[:, 0], places[:, 1], 18, COLOURS[0], alpha=0.75, linewidths=0, zorder=3)
    error = (agreement(results) or {}).get("percent_error")
    title = f"{len(pairs):,} images" + ("" if error is None else f"; count error {error:.1f}%")
    axes.set(xlabel="Manual count", ylabel="Automatic count, uncorrected", title=title)
    return Points(places, np.array(list(pairs), int), np.zeros(len(pairs), int))
