"""Draw conditions side by side, their differences from the control, their classes and dose responses."""

from collections import defaultdict
from collections.abc import Sequence
from textwrap import fill
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullLocator

from cellsel_core.arrays import Array
from cellsel_core.results.counts import mean_and_spread, mean_name
from cellsel_core.results.export.headings import format_p, heading
from cellsel_core.results.export.points import Points
from cellsel_core.results.groups.summary import Group, GroupSummary
from cellsel_core.results.statistics.comparisons import comparison_rows
from cellsel_core.results.statistics.dose_response import DoseSeries

MAX_CURVES = 6
_MAX_GROUPS, _MAX_BARS, _MAX_WITH_P, _MAX_CELLS = 60, 20, 16, 3000
_SHAPES = "osD^vP"


def draw_conditions(summary: GroupSummary, measure: str, axes: Axes) -> Points:
    """Replicates as bold points over their cells, or over a bar if the measure is no mean of cells."""
    groups, ink = list(summary.groups)[:_MAX_GROUPS], matplotlib.rcParams["text.color"]
    conditions, is_crowded = list(dict.fromkeys(group[0] for group in groups)), len(groups) > 4
    cells = _cells_of(summary, groups, measure)
    labels, bold, faint = [], [], []
    by_name: dict[tuple[str, Group], list[tuple[float, float]]] = defaultdict(list)
    for place, (group, name) in enumerate(zip(groups, _names(summary, groups), strict=True)):
        values, colour = summary.values(group, measure), f"C{conditions.index(group[0]) % 8}"
        entries = dict(
            zip((row["replicate"] for row in summary.groups[group]), summary.entries[group], strict=True)
        )
        labels.append(f"{name} ({len(values)})" if is_crowded else f"{fill(name, 14)}\nn = {len(values)}")
        if not values:
            continue
        spread: Any = mean_and_spread(list(values.values()))
        if cells:
            shown = _jittered(cells[place], place, _MAX_CELLS // len(groups))
            axes.scatter(shown[:, 0], shown[:, 1], 5, colour, alpha=0.3, linewidths=0)
            axes.hlines(spread["mean"], place - 0.32, place + 0.32, ink, linewidth=1.2, zorder=3)
            faint.append(shown)
        else:
            axes.bar(place, spread["mean"], 0.65, color=colour, alpha=0.35)
        axes.errorbar(place, spread["mean"], spread["sd"], color=ink, linewidth=1, capsize=4, zorder=3)
        across = place + np.linspace(-0.3, 0.3, len(values) + 2)[1:-1]
        size = 38 if len(groups) * len(values) < 60 else 12
        axes.scatter(
            across,
            list(values.values()),
            size,
            colour,
            edgecolors=ink,
            linewidths=0.7,
            zorder=4,
            clip_on=False,
        )
        for x, (replicate, value) in zip(across, values.items(), strict=True):
            bold.append((x, value, entries[replicate][0], 0))
            by_name[replicate, group[1:]].append((x, value))
    if not cells and bold and not any(point[1] for point in bold):
        axes.set_ylim(0, 1)
    for line in by_name.values() if summary.is_paired and len(groups) == len(conditions) else ():
        axes.plot(*zip(*line, strict=True), color=ink, linewidth=0.6, alpha=0.4)
    tilt: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axes.set_xticks(range(len(groups)), labels, **tilt)
    title = f"Mean and SD of {summary.units}{' (n)' * is_crowded}{'; faint points are cells' * bool(cells)}"
    title += _write_p_values(summary, groups, measure, axes) + _first(len(groups), len(summary.groups))
    axes.set(ylabel=fill(heading(measure), 28), xlim=(-0.7, len(groups) - 0.3), title=title)
    return Points.of(np.reshape(bold, (-1, 4)), *faint)


def draw_differences(summary: GroupSummary, measure: str, axes: Axes) -> None:
    every: list[Any] = comparison_rows(summary, [measure])
    rows = every[:_MAX_GROUPS]
    groups = [_group_of(summary, row) for row in rows]
    axes.axvline(0, color="#999999", linewidth=1)
    for place, row in enumerate(rows):
        if row["difference"] is not None:
            axes.plot(row["difference"], place, "o", color="C0")
        if row["p_value"] is not None:
            axes.hlines(place, row["ci95_low"], row["ci95_high"], "C0")
    size = 9 if len(rows) < 12 else 6
    axes.set_yticks(range(len(rows)), _names(summary, groups), fontsize=size)
    verdicts = [format_p(row["p_adjusted"]) if row["p_adjusted"] is not None else "no test" for row in rows]
    right = axes.secondary_yaxis("right")
    right.set_yticks(range(len(rows)), verdicts, fontsize=size)
    right.tick_params(length=0)
    axes.set(
        xlabel=fill(f"{heading(measure)}: difference from {(summary.control or 'dose 0')[:30]}", 44),
        ylim=(max(1, len(rows)) - 0.5, -0.5),
        title="95% intervals; p by Holm" + _first(len(rows), len(every)),
    )


def draw_class_shares(summary: GroupSummary, axes: Axes) -> None:
    groups = list(summary.groups)[:_MAX_BARS]
    places, ends = range(len(groups)), np.zeros(len(groups))
    for each in (each for each in summary.results.classes if each.is_counted):
        by_group = (summary.values(group, f"percent_class_{each.name}") for group in groups)
        shares = [np.mean([*values.values()] or [0]) for values in by_group]
        look: Any = {"color": each.colour, "edgecolor": "#777777", "linewidth": 0.5}
        axes.barh(places, shares, 0.7, ends.copy(), label=f" {each.name[:24]}", **look)
        ends += shares
    names, is_crowded = _names(summary, groups), len(groups) > 8
    axes.set_yticks(
        places, [name if is_crowded else fill(name, 24) for name in names], size=6 if is_crowded else 9
    )
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8, frameon=False)
    title = f"Mean of the {summary.units}{_first(len(groups), len(summary.groups))}"
    axes.set(xlabel="% of cells", xlim=(0, 100), title=title)
    axes.invert_yaxis()


def draw_curves(every: Sequence[DoseSeries], measure: str, axes: Axes) -> Points:
    """Series that share a unit. A dose of 0 is drawn one step to the left of the least."""
    doses = np.concatenate([series.doses for series in every])
    least, most = doses[doses > 0].min(initial=doses.max(initial=0) or 1), doses.max(initial=0) or 1
    zero, points = least / max(4, (most / least) ** 0.25), []
    for number, series in enumerate(every):
        curve, across, words = series.curve(), np.maximum(series.doses, zero), "no EC50"
        if curve.ec50 is not None:
            smooth = np.geomspace(series.doses[series.doses > 0].min() / 2, series.doses.max(), 100)
            axes.plot(smooth, curve.at(smooth), color=f"C{number}", linewidth=1.4)
            words = f"EC50 about {_short(curve.ec50)}"
        if curve.ec50 and curve.ci95_low and curve.ci95_high:
            words = f"EC50 {_short(curve.ec50)} ({_short(curve.ci95_low)} to {_short(curve.ci95_high)})"
        name = ", ".join(filter(None, [series.name[:24], *_words(series.place)]))
        label = f" {name}: {words}" if name else words
        axes.scatter(
            across, series.values, 20, f"C{number}", marker=_SHAPES[number], linewidths=0, label=label
        )
        points.append(np.column_stack([across, series.values, series.entries, 0 * across]))
    axes.set_xscale("log")
    decades = 10.0 ** np.arange(np.ceil(np.log10(least) - 1e-9), np.log10(most) + 1e-9)
    ticks = decades[:: 1 + len(decades) // 7] if len(decades) > 2 else np.unique(doses[doses > 0])[:8]
    axes.set_xticks([*[zero] * bool((doses == 0).any()), *ticks])
    axes.xaxis.set_major_formatter(FuncFormatter(lambda dose, _: "0" if dose <= zero else _short(dose)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.figure.legend(loc="outside lower center", fontsize=8, frameon=False, borderpad=0, labelspacing=0.2)
    unit = f" ({every[0].unit})" if every[0].unit else ""
    title = "Four-parameter fit; EC50 (95% interval)"
    axes.set(xlabel=f"Dose{unit}", ylabel=fill(heading(measure), 24), title=title)
    return Points.of(*points)


def _cells_of(summary: GroupSummary, groups: Sequence[Group], measure: str) -> list[Array]:
    """The value, entry and id of each group's cells. Empty unless the measure is their mean."""
    results = summary.results
    column = next((name for name in results.measurements if mean_name(name) == measure), None)
    if column is None:
        return []
    table = np.column_stack(results.column(column))
    by_entry = np.split(table, np.searchsorted(table[:, 1], np.arange(1, len(results.entries))))

    def within(index: int, region: object) -> Array:
        record, names = results.entries[index].record, list(results.plane_counts[index].regions)
        if record and region in names:
            return np.asarray(by_entry[index][record.measured().in_region[names.index(str(region))]])
        return by_entry[index]

    return [
        np.concatenate(
            [within(at, dict(group).get("region")) for each in summary.entries[group] for at in each]
        )
        for group in groups
    ]


def _jittered(cells: Array, place: int, most: int) -> Array:
    """The x, y, entry and id of a random sample of cells, spread most widely where they are most common."""
    random, cells = np.random.default_rng(0), cells[np.isfinite(cells[:, 0])]
    cells = random.permutation(cells)[:most]
    ordered, reach = np.sort(cells[:, 0]), cells[:, 0].std() / 3 if len(cells) else 0
    near = np.searchsorted(ordered, cells[:, 0] + reach, "right") - np.searchsorted(
        ordered, cells[:, 0] - reach
    )
    return np.column_stack(
        [place + random.uniform(-0.38, 0.38, len(cells)) * near / near.max(initial=1), cells]
    )


def _write_p_values(summary: GroupSummary, groups: Sequence[Group], measure: str, axes: Axes) -> str:
    """Write each above its group, and return what the title should say of them."""
    rows: list[Any] = comparison_rows(summary, [measure]) if len(summary.groups) <= _MAX_WITH_P else []
    if not (rows := [row for row in rows if row["p_adjusted"] is not None]):
        return ""
    width, height = np.divide(axes.figure.bbox.size, axes.figure.dpi)
    room, (low, high) = (width - 0.9) / len(groups), axes.get_ylim()
    is_upright = room < 0.5
    # In inches: the text's height, and roughly that of the axes.
    share = min(0.5, (0.5 if is_upright else 0.15) / max(0.5, height - 1.3))
    axes.set_ylim(low, low + (high - low) / (1 - share))
    for row in rows:
        place, text = groups.index(_group_of(summary, row)), format_p(row["p_adjusted"])
        text = text if room > 0.7 else text.replace(" ", "").lstrip("p=")
        where: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "ha": "center", "va": "top"}
        axes.text(place, 0.99, text, fontsize=7, rotation=90 * is_upright, **where)
    tests = " or ".join(dict.fromkeys(row["test"] for row in rows))
    return f"\np against {(summary.control or 'dose 0')[:24]}: {tests}{', Holm' * (len(rows) > 1)}"


def _group_of(summary: GroupSummary, row: dict[str, Any]) -> Group:
    return tuple((key, row[key]) for key, _ in next(iter(summary.groups)))


def _names(summary: GroupSummary, groups: Sequence[Group]) -> list[str]:
    is_one_condition = len({group[0] for group in summary.groups}) == 1
    return [", ".join(_words(group[is_one_condition and len(group) > 1 :])) for group in groups]


def _words(group: Group) -> list[str]:
    return [str(value)[:48] if key in ("condition", "region") else f"{key} {value}" for key, value in group]


def _first(shown: int, total: int) -> str:
    return f"\nThe first {shown} of {total} groups" if total > shown else ""


def _short(number: float) -> str:
    return f"{float(f'{number:.3g}'):g}"
