"""Summarise conditions over replicates. n counts replicates, or images if none are named, never cells."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cellsel_core.results.counts import CellCounts, Row, mean_and_spread, mean_name, numbers_in
from cellsel_core.results.experiment import Results
from cellsel_core.results.groups.group_names import condition_named
from cellsel_core.results.statistics.controls import control_among, in_order

Group = tuple[tuple[str, object], ...]
COUNT = "count_per_image"


@dataclass(frozen=True)
class GroupSummary:
    """`replicates` has a row for each replicate, and `conditions` one for each group and measure.

    A group is a condition, a region of it, and a time point or slice where files have several.
    `entries` has the indices of each of its replicates' images, and `unnamed` the groups in which images
    stand in for replicates. `compared` are the conditions in order, less a negative control for markers.
    """

    results: Results
    replicates: list[Row]
    conditions: list[Row]
    groups: dict[Group, list[Row]]
    entries: dict[Group, list[list[int]]]
    measures: list[str]
    unnamed: set[Group]
    compared: list[str]
    control: str | None
    is_paired: bool

    @classmethod
    def of(cls, results: Results) -> "GroupSummary":
        groups: dict[Group, list[Row]] = defaultdict(list)
        measures = {COUNT: None}
        entries, unnamed, settings = defaultdict(list), set(), results.settings
        names = in_order(conditions_of(results), settings)
        places = {name: place for place, name in enumerate(names)}
        gathered = sorted(
            _counts_by_replicate(results).items(),
            key=lambda item: places.get(str(item[0][0][0][1]), len(names)),
        )
        for (group, replicate, is_named), counts_by_entry in gathered:
            entries[group].append(list(counts_by_entry))
            measured = [counts for counts in counts_by_entry.values() if counts]
            row = dict(group) | {"replicate": replicate, "images": len(measured)}
            row["failed_images"] = len(counts_by_entry) - len(measured)
            if measured:
                pool = CellCounts.pooled(measured)
                row |= {COUNT: pool.totals["count"] / len(measured)} | pool.row()
                measures |= dict.fromkeys(pool.ratios)
            if not is_named:
                unnamed.add(group)
            groups[group].append(row)
        conditions = [
            dict(group)
            | {"measure": measure}
            | mean_and_spread(list(numbers_in(rows, measure)))
            | {
                "n_is": "images"
                if group in unnamed
                else _unit_of(results, [each[0] for each in entries[group]])
            }
            | {name: sum(numbers_in(rows, name)) for name in ("images", "failed_images")}
            | {"cells": sum(numbers_in(rows, "count"))}
            for measure in measures
            for group, rows in groups.items()
        ]
        replicates = [row for rows in groups.values() for row in rows]
        control = control_among(names, settings)
        unstained = condition_named(settings.control or "", names)
        compared = [name for name in names if name != unstained or name == control]
        design = unnamed, compared, control, settings.paired
        return cls(results, replicates, conditions, dict(groups), entries, list(measures), *design)

    @property
    def units(self) -> str:
        """What each n counts, such as "wells or images"."""
        return " or ".join(dict.fromkeys(str(row["n_is"]) for row in self.conditions))

    @classmethod
    def with_measure(cls, results: Results, measure: str) -> "GroupSummary":
        """A summary that also has `measure`, if that is the mean of a column of the cells."""
        summary = cls.of(results)
        columns = tuple(name for name in results.measurements if mean_name(name) == measure)
        if measure in summary.measures or not columns:
            return summary
        return cls.of(replace(results, settings=replace(results.settings, plots=columns)))

    def values(self, group: Group, measure: str) -> dict[str, float]:
        """A measure in each of a group's replicates that has it, by the replicate's name."""
        rows = self.groups[group]
        return {str(row["replicate"]): value for row in rows for value in numbers_in([row], measure)}


def conditions_of(results: Results) -> list[str]:
    """The named conditions, in the order of their first images."""
    return list(dict.fromkeys(entry.condition for entry in results.entries if entry.condition))


def count_pairs(results: Results) -> dict[int, tuple[object, object]]:
    """(manual count, uncorrected automatic count) for each plane that has both, by its entry's index."""
    return {
        index: (row["manual_count"], row["count_before_corrections"])
        for index, row in enumerate(results.rows)
        if row["count"] is not None and "manual_count" in row
    }


def agreement(results: Results) -> Row | None:
    """How the model's own counts compare with the manual ones, if there are any."""
    if not (pairs := count_pairs(results)):
        return None
    manual, automatic = np.array(list(pairs.values()), float).T
    # Any two points lie on a line.
    can_correlate = len(pairs) > 2 and automatic.std() * manual.std()
    error, total = automatic - manual, manual.sum()
    return {
        "images": len(pairs),
        "mean_difference": float(error.mean()),
        "mean_absolute_difference": float(np.abs(error).mean()),
        "percent_error": float(100 * np.abs(error).sum() / total) if total else None,
        "correlation": float(np.corrcoef(automatic, manual)[0, 1]) if can_correlate else None,
    }


def _unit_of(results: Results, entries: list[int]) -> str:
    """What a group's named replicates are."""
    named = (results.entries[index] for index in entries)
    are_wells = all(each.well_site and each.replicate.endswith(each.well_site.well) for each in named)
    return "wells" if are_wells else "replicates"


def _counts_by_replicate(results: Results) -> dict[tuple[Group, str, bool], dict[int, CellCounts | None]]:
    axes = list(varying_axes(results))
    has_regions = any(counted.regions for counted in results.plane_counts)
    the_rest = "no condition" if any(entry.condition for entry in results.entries) else "all images"
    gathered: dict[tuple[Group, str, bool], dict[int, CellCounts | None]] = defaultdict(dict)
    conditions = Counter(image for image, _ in {(each.image, each.condition) for each in results.entries})
    for index, (entry, whole, regions, _) in enumerate(results.plane_counts):
        place, unit = entry.place(), entry.image
        if conditions[entry.image] > 1:
            # A file that holds several conditions is no sample: its series are the images.
            unit = f"{entry.image}, {entry.series_title}"
        for region, counts in (("", whole), *regions.items()):
            group: Row = {"condition": entry.condition or the_rest}
            group |= {"region": region or "all counted"} if has_regions else {}
            group |= {axis: place.get(axis) for axis in axes}
            key = tuple(group.items()), entry.replicate or unit, bool(entry.replicate)
            gathered[key][index] = counts
    return gathered


def varying_axes(results: Results) -> Iterator[str]:
    """The axes on which a file or movie has several planes. They show the same cells, so are not added up."""
    for axis in ("t", "z"):
        seen = {
            (e.image, e.position.series, getattr(e.position, axis)) for e in results.entries if e.position
        }
        if len({key[:2] for key in seen}) < len(seen) or (axis == "t" and results.movies):
            yield axis
