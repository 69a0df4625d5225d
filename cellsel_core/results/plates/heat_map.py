"""One result laid out as the plate, with its colours. The window, the report and the plots all draw this."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cellsel_core.images.fields.wells import row_and_column
from cellsel_core.results.export.headings import format_value

if TYPE_CHECKING:
    from cellsel_core.results.plates.well_table import WellTable

COLOUR_SCALE = (
    "#440154",
    "#472d7b",
    "#3b528b",
    "#2c728e",
    "#21918c",
    "#28ae80",
    "#5ec962",
    "#addc30",
    "#fde725",
)
"""Viridis, from low to high. It is spelt out since Matplotlib is too slow to load in the window's thread."""
_MEANINGS = {"×": "failed", "!": "some sites failed", "–": "no images", "0": "no cells"}
_SIGNS = {"failed": "×", "incomplete": "!", "no images": "–", "no cells": "0"}
_SMALL_PLATES = (2, 3), (3, 4), (4, 6), (6, 8)
_PLATE_SHAPES = (8, 12), (16, 24), (32, 48)


class HeatMapWell(NamedTuple):
    """`table_row` is its row in the `WellTable`. `colour` is empty if it has no value; `ink` shows on it."""

    table_row: int
    name: str
    value: float | None
    colour: str
    ink: str
    sign: str
    description: str


@dataclass(frozen=True)
class HeatMap:
    """`wells` are by (row, column), counted from 0. `limits` are the ends of the colour scale."""

    title: str
    shape: tuple[int, int]
    wells: dict[tuple[int, int], HeatMapWell]
    limits: tuple[float, float]

    @property
    def legend(self) -> str:
        """What the signs on this map mean."""
        signs = {well.sign for well in self.wells.values()}
        return "    ".join(f"{sign} {meaning}" for sign, meaning in _MEANINGS.items() if sign in signs)


def heat_maps(table: WellTable, measure: str) -> list[HeatMap]:
    """A map for each plate and time point, all on one colour scale."""
    values = [
        float(value) if isinstance(value := row.get(measure), int | float) else None for row in table.rows
    ]
    known = [value for value in values if value is not None] or [0.0]
    low, high = min(known), max(known)
    titles: dict[object, dict[str, None]] = defaultdict(dict)
    own_titles = []
    for row in table.rows:
        planes = [f"{axis} {row[axis]}" for axis in table.axes if row[axis]]
        title = ", ".join(filter(None, [str(row.get("plate", "")), *planes]))
        own_titles.append(title if len(planes) == len(table.axes) else None)
        titles[row.get("plate")] |= {title: None} if own_titles[-1] is not None else {}
    maps: dict[str, dict[tuple[int, int], HeatMapWell]] = defaultdict(dict)
    for index, (row, value, own) in enumerate(zip(table.rows, values, own_titles, strict=True)):
        name, status = str(row["well"]), str(row["status"])
        share = (value - low) / (high - low) if value is not None and high > low else 0.5
        if value is None and status == "ok" and row.get("count") == 0:
            # Left blank, a well whose cells all died would look like one that was never imaged.
            status = "no cells"
        words = [format_value(value), status * (status != "ok")]
        description = f"{name} ({row['condition']}): " if row.get("condition") else f"{name}: "
        description += ", ".join(filter(None, words)) or "no value"
        colour, ink = (
            ("", "") if value is None else (_colour(share), "#000000" if share > 0.45 else "#ffffff")
        )
        number, column = row_and_column(name) or (1, 1)
        # A well with no planes is missing at every time point.
        for title in [own] if own is not None else titles[row.get("plate")] or [str(row.get("plate", ""))]:
            maps[title][number - 1, column - 1] = HeatMapWell(
                index, name, value, colour, ink, _SIGNS.get(status, ""), description
            )
    return [HeatMap(title, _shape(wells), wells, (low, high)) for title, wells in maps.items()]


def usual_measure(table: WellTable) -> str:
    """The result to show first: the share of positive cells if there is a marker, or else the count."""
    shares = (name for name in table.measures if name.startswith("percent_positive"))
    return next(shares, "count_per_site")


def _shape(wells: dict[tuple[int, int], HeatMapWell]) -> tuple[int, int]:
    """The smallest plate that holds the wells. One of under 96 must be used up to its far edges."""
    last_row, last_column = map(max, zip(*wells, strict=True))
    if (last_row + 1, last_column + 1) in _SMALL_PLATES:
        return last_row + 1, last_column + 1
    return next(shape for shape in _PLATE_SHAPES if last_row < shape[0] and last_column < shape[1])


def _colour(share: float) -> str:
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in COLOUR_SCALE])
    places = np.linspace(0, 1, len(stops))
    return "#" + bytes(round(np.interp(share, places, channel)) for channel in stops.T).hex()
