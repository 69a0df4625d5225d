"""Counts and ratios over cells that can be pooled over images, and their statistics over replicates."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from cellsel_core.arrays import Array, BoolArray
from cellsel_core.results.measuring import ColumnTable
from cellsel_core.results.settings import COMPARTMENTS, GRADES

Row = dict[str, object]
_BY_CLASS = (
    "positive_",
    "percent_positive_",
    "h_score_",
    "gate_",
    "percent_gate_",
    "mean_nc_ratio_",
    "mean_net_nc_ratio_",
)
"""How the columns start that are given for each class too."""


@dataclass
class CellCounts:
    """The summary of one image, region or replicate.

    `ratios` are (numerator, denominator), so that in a pool a field of 3 cells weighs less than one of 300.
    """

    totals: dict[str, float] = field(default_factory=dict)
    ratios: dict[str, tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        cells: ColumnTable,
        area_px: int,
        pixel_size_um: Sequence[float] | None,
        *,
        is_sized: BoolArray,
        markers: Sequence[str],
        spots: Sequence[str],
        depth_um: float | None = None,
    ) -> CellCounts:
        """Summarise a table of cells. `is_sized` says which of them enter the size statistics."""
        count = len(cells["cell"])
        summary = cls({"count": count, "on_edge": int(cells["on_edge"].sum())})
        if pixel_size_um and depth_um:
            volume = summary.totals["counted_volume_mm3"] = (
                area_px * math.prod(pixel_size_um) * depth_um / 1e9
            )
            summary.ratios["cells_per_mm3"] = count, volume
        elif pixel_size_um:
            area_mm2 = summary.totals["counted_area_mm2"] = area_px * math.prod(pixel_size_um) / 1e6
            summary.ratios["cells_per_mm2"] = count, area_mm2
        else:
            summary.totals["counted_area_px"] = area_px
            summary.ratios["cells_per_megapixel"] = count, area_px / 1e6
        size, shape = ("area_um2", "min_feret_um") if pixel_size_um else ("area_px", "min_feret_px")
        size, shape = ("volume_um3", "sphericity") if depth_um else (size, shape)
        for name in size, shape:
            summary.ratios[f"mean_{name}"] = float(cells[name][is_sized].sum()), int(is_sized.sum())
        for marker in markers:
            summary._add_share(f"positive_{marker}", cells[f"positive_{marker}"])
            if f"grade_{marker}" in cells:
                summary._add_h_score(marker, cells[f"grade_{marker}"])
        for name, values in cells.items():
            if name.startswith("gate_") or name in ("no_nucleus", "several_nuclei"):
                summary._add_share(name, values)
            elif name.startswith(("nc_ratio_", "net_nc_ratio_")):
                summary._add_mean(f"mean_{name}", values)
        for first, second in combinations(markers, 2):
            both = cells[f"positive_{first}"] * cells[f"positive_{second}"]
            summary._add_share(f"positive_{first}_and_{second}", both)
        for kind in spots:
            inside = summary.totals[f"{kind}_in_cells"] = int(cells[f"{kind}_count"].sum())
            # A cell that the edge cuts has lost some of its spots, as it has some of its area.
            whole = cells[f"{kind}_count"][is_sized]
            summary.ratios[f"{kind}_per_cell"] = int(whole.sum()), len(whole)
            for part in (part for part in COMPARTMENTS if f"{kind}_in_{part}" in cells):
                summary._add_mean(f"{kind}_per_{part}", cells[f"{kind}_in_{part}"][is_sized])
            summary.ratios[f"{kind}_mean_{size}"] = float(cells[f"{kind}_{size}"].sum()), inside
            for name, values in ((kind, whole), (f"central_{kind}", cells[f"{kind}_central"][is_sized])):
                summary.ratios[f"percent_with_{name}"] = 100 * int(np.count_nonzero(values)), len(values)
        return summary

    @classmethod
    def pooled(cls, parts: Sequence[CellCounts]) -> CellCounts:
        """Add up several. A column that only some have, such as µm beside pixels, is left out."""
        pool = cls()
        for name in parts[0].totals:
            if all(name in summary.totals for summary in parts):
                pool.totals[name] = sum(summary.totals[name] for summary in parts)
        for name in parts[0].ratios:
            if all(name in summary.ratios for summary in parts):
                numerators, denominators = zip(*(summary.ratios[name] for summary in parts), strict=True)
                pool.ratios[name] = sum(numerators), sum(denominators)
        return pool

    def rates(self) -> dict[str, float | None]:
        return {name: part / whole if whole else None for name, (part, whole) in self.ratios.items()}

    def row(self) -> Row:
        return {**self.totals, **self.rates()}

    def add_kinds(self, tables: Mapping[str, ColumnTable], beside: Sequence[str]) -> None:
        """Add the other object types' totals, and the percentage of each population `beside` the cells."""
        counts = {kind: int(tables[kind]["kept_by_edge_rule"].sum()) for kind in beside}
        self.totals |= {f"{kind}_total": len(table["cell"]) for kind, table in tables.items()}
        everything = self.totals["count"] + sum(counts.values())
        self.ratios |= {f"percent_{kind}": (100 * count, everything) for kind, count in counts.items()}

    def add_column_mean(self, column: str, values: Array) -> None:
        """Add the mean of a column of the cells, over those that have a value."""
        if mean_name(column) not in self.ratios:
            self._add_mean(mean_name(column), values.astype(float))

    def _add_mean(self, name: str, values: Array) -> None:
        self.ratios[name] = float(np.nansum(values)), int(np.isfinite(values).sum())

    def _add_h_score(self, marker: str, grades: Array) -> None:
        """The percentages of cells of grades 1, 2 and 3, and their sum weighted by grade: 0 to 300."""
        known = grades[np.isfinite(grades)]
        self._add_mean(f"h_score_{marker}", 100 * known)
        for grade, name in enumerate(GRADES, start=1):
            self._add_mean(f"percent_{name}_{marker}", 100 * (known == grade))

    def add_classes(self, by_class: Mapping[str, CellCounts]) -> None:
        """Add each class's count and share, and what the markers say of its cells alone."""
        count = self.totals["count"]
        self.totals["unclassified"] = count - sum(part.totals["count"] for part in by_class.values())
        for name, part in by_class.items():
            own = self.totals[f"class_{name}"] = part.totals["count"]
            self.ratios[f"percent_class_{name}"] = 100 * own, count
        for name, part in by_class.items():
            self.totals |= {f"{k}_among_{name}": v for k, v in part.totals.items() if k.startswith(_BY_CLASS)}
            self.ratios |= {f"{k}_among_{name}": v for k, v in part.ratios.items() if k.startswith(_BY_CLASS)}

    def _add_share(self, name: str, flags: Array) -> None:
        """A flag is NaN for a cell that could not be measured."""
        positive = self.totals[name] = int(np.nansum(flags))
        self.ratios[f"percent_{name}"] = 100 * positive, int(np.isfinite(flags).sum())


def mean_name(column: str) -> str:
    """The measure that is the mean of a column of the cells, such as `mean_area_um2` or `mean_Ki67`."""
    return column if column.startswith("mean_") else f"mean_{column}"


def mean_and_spread(values: Sequence[float]) -> Row:
    """The mean, SD, SEM and n of `values`. Those that are undefined are None."""
    deviation = statistics.stdev(values) if len(values) > 1 else None
    return {
        "mean": statistics.fmean(values) if values else None,
        "sd": deviation,
        "sem": deviation and deviation / math.sqrt(len(values)),
        "n": len(values),
    }


def numbers_in(rows: Sequence[Row], name: str) -> Iterator[float]:
    """The numbers in one column, skipping blanks and text."""
    return (value for row in rows if isinstance(value := row.get(name), int | float))
