"""Put the columns that a user asked for where they are seen without scrolling."""

import re
from collections.abc import Iterable
from itertools import takewhile

from cellsel_core.results.settings import ResultSettings

_IDENTITY = "image", "count", "cell", "spot", "plate", "well", "region", "condition", "replicate", "z", "t"
_POSITION = re.compile(r"[xyz]_(px|um|slice)|voxels")
_ALWAYS_THERE = re.compile(
    r"status|message|warning|series(_name)?|sites?|(failed_)?(images|sites)|on_edge|corrected|reviewed|dropped"
    r"|roi|confidence|made_by(_user)?|saturated(_.+)?|background_.+|manual_count|count(ed)?_.+|cells_per_.+"
    r"|(area|perimeter|feret|major|minor)_(px|um2?)|circularity|solidity|aspect_ratio|roundness"
    r"|volume_um3|surface_um2|sphericity|middle_um"
    r"|(mean|min|max|sd|sum|net_mean)_(?!(net_)?nc_ratio).+|(nucleus|cytoplasm|membrane)_.+"
)


def asked_first(columns: Iterable[str], settings: ResultSettings, outlining: Iterable[str] = ()) -> list[str]:
    """The columns that name a row, then those that markers, classes and other settings add, then the rest.

    Positions come last, so that a cell's size is in sight.
    The nucleus-to-cytoplasm ratios of the `outlining` channels, in which cells were found, are seldom wanted.
    """
    cell_channel = settings.compartments and settings.compartments.cell_channel
    by_the_way = tuple(f"nc_ratio_{name}".casefold() for name in (*outlining, cell_channel) if name)
    names = list(columns)
    leading = list(takewhile(_IDENTITY.__contains__, names))
    wanted = {name.strip().casefold() for plot in settings.plots for name in plot.split(",")}
    wanted |= {
        f"{'net_' * settings.subtract_background}mean_{each.name}".casefold() for each in settings.markers
    }

    def rank(name: str) -> int:
        if {name.casefold(), name.casefold().removeprefix("mean_")} & wanted:
            return 2
        if _POSITION.fullmatch(name):
            return 4
        if name in _IDENTITY or _ALWAYS_THERE.fullmatch(name) or name.casefold().endswith(by_the_way):
            return 3
        if "_among_" in name and name.startswith(("percent_", "h_score_")):
            return -1
        return int(not (name == "class" or name.startswith(("percent_", "h_score_"))))

    return leading + sorted(names[len(leading) :], key=rank)
