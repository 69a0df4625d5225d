"""What was put in each well, and the conditions and replicates that follow from it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

from cellsel_core.errors import CellSelError
from cellsel_core.images.fields.wells import WellSite
from cellsel_core.phrases import plural


class Well(NamedTuple):
    """`name` is written like "B02". `plate` may be empty."""

    plate: str
    name: str

    @classmethod
    def of(cls, site: WellSite) -> Well:
        return cls(site.plate, site.well)

    def __str__(self) -> str:
        return f"{self.plate} {self.name}".strip()


@dataclass(frozen=True)
class PlateMap:
    """A plate's layout, as `read_plate_map` gives it.

    Attributes
    ----------
    name : str
        The name of its file.
    columns, roles : tuple of str
        What the map records, such as compound and dose, and the role of each: "condition" for a factor,
        "replicate" or "ignore".
    wells : mapping of Well to tuple of str
        A value for each column, which may be empty. A map that names no plate holds for every plate.
    """

    name: str
    columns: tuple[str, ...]
    roles: tuple[str, ...]
    wells: Mapping[Well, tuple[str, ...]]

    def __post_init__(self) -> None:
        if not self.factors:
            raise CellSelError(f"{self.name} has nothing that tells conditions apart, such as a compound.")
        self._refuse_gaps()

    def to_json(self) -> dict[str, Any]:
        """Plain values, with each plate's wells under its name."""
        plates: dict[str, dict[str, list[str]]] = {}
        for well, values in self.wells.items():
            plates.setdefault(well.plate, {})[well.name] = list(values)
        return {
            "name": self.name,
            "columns": dict(zip(self.columns, self.roles, strict=True)),
            "plates": plates,
        }

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> PlateMap:
        columns = record["columns"]
        wells = {
            Well(plate, name): tuple(str(value) for _, value in zip(columns, values, strict=True))
            for plate, own in record["plates"].items()
            for name, values in own.items()
        }
        return cls(str(record["name"]), tuple(columns), tuple(columns.values()), wells)

    @cached_property
    def factors(self) -> list[str]:
        """The columns that make up a condition."""
        return [column for column, role in zip(self.columns, self.roles, strict=True) if role == "condition"]

    def with_roles(self, roles: Mapping[str, str]) -> PlateMap:
        return replace(self, roles=tuple(map(roles.get, self.columns, self.roles)))

    def values(self, well: Well, role: str = "condition") -> dict[str, str]:
        """A well's value in each column that has the role. Empty if the map leaves the well out."""
        values = self.wells.get(well) or self.wells.get(Well("", well.name), ())
        return {
            name: value
            for name, own, value in zip(self.columns, self.roles, values, strict=False)
            if own == role
        }

    def group(self, well: Well, role: str = "condition") -> str:
        """The name of a well's condition, such as "taxol / 10 µM", or of its replicate. It may be empty."""
        return " / ".join(filter(None, self.values(well, role).values()))

    @cached_property
    def conditions(self) -> dict[str, dict[str, str]]:
        """Each condition's factors, such as {"taxol / 10 µM": {"compound": "taxol", "dose": "10 µM"}}."""
        return {name: self.values(well) for well in self.wells if (name := self.group(well))}

    def matched_to(self, imaged: Iterable[Well]) -> PlateMap:
        """The map with its plates named as the images name them. One that fits no image is refused."""
        wells = list(dict.fromkeys(imaged))
        if not wells:
            raise CellSelError(f"{self.name} cannot be used: the names of these images tell no well.")
        theirs, mine = (list(dict.fromkeys(well.plate for well in each)) for each in (wells, self.wells))
        known = {plate_key(plate): plate for plate in theirs if plate}
        if len(mine) == len(theirs) == 1:
            names = {mine[0]: theirs[0]}
        else:
            names = {
                plate: plate if plate in theirs else known.get(plate_key(plate), plate) for plate in mine
            }
        if "" not in mine and (absent := [plate for plate in theirs if plate not in names.values()]):
            raise CellSelError(
                f"{self.name} has the plates {', '.join(mine[:8])}, but none named "
                + (
                    f"'{absent[0]}', as that of some images is."
                    if absent[0]
                    else "for images that name no plate."
                )
            )
        matched = replace(
            self, wells={Well(names[plate], name): each for (plate, name), each in self.wells.items()}
        )
        if not any(map(matched.group, wells)):
            raise CellSelError(f"{self.name} fills none of the wells that have images, such as {wells[0]}.")
        return matched

    def summary(self, imaged: Iterable[Well]) -> str:
        """Say how the map was understood, and which of the wells with images it leaves out."""
        wells = list(dict.fromkeys(imaged))
        groups = list(map(self.matched_to(wells).group, wells))
        count = len(set(groups) - {""})
        left_out = [well for well, name in zip(wells, groups, strict=True) if not name]
        unit = " and ".join(
            name for name, role in zip(self.columns, self.roles, strict=True) if role == "replicate"
        )
        text = f"{self.name}: {plural(count, 'condition')} by {' and '.join(self.factors)}; "
        text += f"n counts {f'each {unit}' if unit else 'wells'}."
        return text + (
            f" It leaves out {len(left_out)} of the wells, such as {left_out[0]}." if left_out else ""
        )

    def _refuse_gaps(self) -> None:
        """A solvent may have no dose. But a blank that means "as above" would make a group of its own."""
        by_condition = {tuple(self.values(well).values()): well for well in reversed(list(self.wells))}
        gaps = [(by_condition[values], self.factors[values.index("")]) for values in _with_gaps(by_condition)]
        replicates = {well: self.values(well, "replicate") for well in self.wells if self.group(well)}
        if any(any(values.values()) for values in replicates.values()):
            gaps += [
                (well, name) for well, values in replicates.items() for name in values if not values[name]
            ]
        if gaps:
            well, column = min(gaps)
            raise CellSelError(
                f"{self.name} has no {column} for well {well}: fill it in, if only with 'none'."
            )


def wells_of(sites: Iterable[WellSite | None]) -> list[Well]:
    """The wells in which some fields lie, each once."""
    return list(dict.fromkeys(Well.of(site) for site in sites if site))


def plate_key(name: str) -> str:
    """The form in which plates' names are compared: "Plate 01", "plate_1" and "1" are alike."""
    plain = re.sub(r"^plate|(?<!\d)0+(?=\d)", "", name.casefold())
    return " ".join(re.sub(r"[\W_]", "", part) for part in re.split(r"(?<=\d)[\W_]+(?=\d)", plain))


def _with_gaps(conditions: Collection[tuple[str, ...]]) -> Iterator[tuple[str, ...]]:
    """Those that are a dose of nothing, or whose blanks another fills, or whose name another would get."""
    partial = [values for values in conditions if any(values) and not all(values)]
    names = Counter(tuple(filter(None, values)) for values in partial)
    patterns = {tuple(map(bool, values)) for values in partial}
    fitting = Counter((each, *compress(values, each)) for each in patterns for values in conditions)
    for values in partial:
        filled = tuple(filter(None, values))
        is_dose = all(re.fullmatch(r"(log )?-?[\d.]+( \S+)?", value) for value in filled)
        if is_dose or names[filled] > 1 or fitting[tuple(map(bool, values)), *filled] > 1:
            yield values
