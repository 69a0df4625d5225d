"""Read a plate map as people type it: a list of wells, or grids in the shape of the plate."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from itertools import chain
from pathlib import Path

from cellsel_core.errors import CellSelError, Message, Remedy
from cellsel_core.files.tables.csv_writing import unescaped
from cellsel_core.files.tables.sheets import read_all_sheets
from cellsel_core.results.groups.column_roles import (
    IGNORE,
    NO_GIVEN_ROLES,
    RolesNeeded,
    TableColumn,
    role_of_column,
)
from cellsel_core.results.groups.conditions import one_spelling
from cellsel_core.results.plates.map_entries import (
    AMOUNT,
    DOSE,
    EMPTY,
    FULL_WIDTH_TO_ASCII,
    MINUS,
    Entry,
    name_and_unit,
)
from cellsel_core.results.plates.map_grids import entries_in_grids
from cellsel_core.results.plates.map_lists import entries_in_list
from cellsel_core.results.plates.plate_map import PlateMap, Well, plate_key
from cellsel_core.results.statistics.doses import marked_if_logarithm
from cellsel_core.typed_numbers import both_meanings, may_be_thousands

_MAX_BYTES = 5 * 2**20
_THOUSANDS_SPACE = re.compile(r"(?<=\d) (?=\d{3}(?!\d))")
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]{3,}[!?]")
_TECHNICAL_REPLICATE = re.compile(r"tech(nical)?[\W_]*rep", re.IGNORECASE)
_MOST_TYPED_DIGITS, _ROUNDED_DIGITS = 9, 6


def read_plate_map(
    path: Path, roles: Mapping[str, str] = NO_GIVEN_ROLES, plates: Collection[str] = ()
) -> PlateMap:
    """Read a plate map from a CSV file or a workbook. See docs/plates.md for its forms.

    Parameters
    ----------
    path : Path
    roles : mapping of str to str
        By column, "condition", "replicate" or "ignore". One whose name implies no other role is a condition.
    plates : collection of str
        The images' plates, by which a sheet or grid that is named for its plate is recognised.

    Examples
    --------
    >>> plate_map = read_plate_map(Path("map.xlsx"))
    >>> batch = Batch(jobs, {"cells": Model.base()}, plate_map=plate_map)
    """
    sheets, known = read_all_sheets(path, _MAX_BYTES), {plate_key(plate) for plate in plates if plate}
    found = filter(
        None,
        (entries_in_list(path, sheet, known) or entries_in_grids(path, sheet, known) for sheet in sheets),
    )
    # Text is tried with each separator, and the first that fits is the one.
    typed = next(found, []) if sheets and sheets[0].separator else list(chain.from_iterable(found))
    if not typed:
        raise CellSelError(
            f"{path} is not a plate map: it needs a column named well, or a grid with the numbers 1, 2, 3 "
            "above it and the letters A, B, C to its left."
        )
    # The factors keep the order of their headers, whichever the first well leaves blank.
    order = {column: at for at, column in enumerate(dict.fromkeys(value.column for value in typed))}
    typed.sort(key=lambda value: order[value.column])
    # Where a plus says that something was added, a minus is a value too.
    signed = {value.column for value in typed if unescaped(value.text) == "+"}
    typed = [
        value._replace(text="-") if value.column in signed and value.text in MINUS else value
        for value in typed
        if value.text.casefold() not in EMPTY or (value.column in signed and value.text in MINUS)
    ]
    columns = _by_column(path, typed)
    own_roles = _roles(path, columns, roles)
    for (name, texts), role in zip(columns.items(), own_roles, strict=True):
        if role != IGNORE:
            places = {f"well {well}": text for well, text in texts.items()}
            columns[name] = dict(zip(texts, one_spelling(path, name, places, role), strict=True))
    wells = sorted({well for texts in columns.values() for well in texts})
    values = {well: tuple(texts.get(well, "") for texts in columns.values()) for well in wells}
    return PlateMap(path.name, tuple(columns), own_roles, values)


def _by_column(path: Path, values: Sequence[Entry]) -> dict[str, dict[Well, str]]:
    """What is given for no plate in particular, such as the doses, goes to every plate."""
    plates: dict[str, str] = {}
    for plate in dict.fromkeys(value.well.plate for value in values if value.well.plate):
        plates.setdefault(plate_key(plate), plate)
    columns: dict[str, dict[Well, str]] = {}
    spellings: dict[str, str] = {}
    point_may_group = any("," in value.text and AMOUNT.fullmatch(value.text) for value in values)
    for well, header, text in values:
        name, unit = name_and_unit(header)
        texts = columns.setdefault(spellings.setdefault(name.casefold(), name), {})
        where = f"{path} has {text} in well {well}"
        text = marked_if_logarithm(header, " ".join(unescaped(text).split()))
        text = _amount(text, unit, where, name, point_may_group=point_may_group)
        for plate in [plates[plate_key(well.plate)]] if well.plate else plates.values() or [""]:
            if (other := texts.setdefault(Well(plate, well.name), text)) != text:
                raise CellSelError(
                    f"{path} gives well {well} both '{other}' and '{text}' for {name}: name each factor "
                    "and each plate, in the header of its column or the line above its grid."
                )
    return columns


def _amount(text: str, unit: str, where: str, column: str, *, point_may_group: bool) -> str:
    """Write a dose one way: "0,50uM", or 0.5 under "dose (µM)", becomes "0.5 µM". Other text stays."""
    if _SPREADSHEET_ERROR.fullmatch(text):
        raise CellSelError(f"{where}, which is a spreadsheet's error.")
    match = AMOUNT.fullmatch(_THOUSANDS_SPACE.sub("", text.translate(FULL_WIDTH_TO_ASCII)))
    if not (match and (match[2] or unit or column.casefold().startswith(DOSE))):
        return text
    if ("," in match[1] or point_may_group) and may_be_thousands(match[1]):
        sign = "comma" if "," in match[1] else "point"
        raise CellSelError(
            f"{where}, whose {sign} could mark decimals or thousands: write {both_meanings(match[1])}."
        )
    unit = re.sub(r"^[uUμ\u039c](?=M$|g/)", "µ", match[2] or unit)
    number = Decimal(match[1].replace(",", ".")).normalize()
    # A dilution by formula, such as =B3/3, has sixteen digits, which no plot has room for.
    if len(number.as_tuple().digits) > _MOST_TYPED_DIGITS and number != int(number):
        number = Decimal(f"{number:.{_ROUNDED_DIGITS}g}").normalize()
    return f"{number:f} {unit}".strip()


def _roles(
    path: Path, columns: Mapping[str, Mapping[Well, str]], given: Mapping[str, str]
) -> tuple[str, ...]:
    given = {name_and_unit(name)[0].casefold(): role for name, role in given.items()}
    if absent := given.keys() - map(str.casefold, columns):
        raise CellSelError(f"{path} has no column '{min(absent)}', only {', '.join(columns)}.")
    implied = {name: given.get(name.casefold()) or _implied_role(name) for name in columns}
    roles = {name: role if role in ("replicate", IGNORE) else "condition" for name, role in implied.items()}
    replicates = [name for name, role in roles.items() if role == "replicate"]
    if len(replicates) > 1 and (unclear := [name for name in replicates if name.casefold() not in given]):
        cause = f"{path} has both {replicates[0]} and {replicates[1]}, and either could be what n counts"
        raise RolesNeeded(
            Message(cause, Remedy.GIVE_COLUMN_ROLES, unclear[0], ", and so for each" * (len(unclear) > 1)),
            [
                TableColumn.of(name, texts.values(), None if name in unclear else roles[name])
                for name, texts in columns.items()
            ],
        )
    return tuple(roles.values())


def _implied_role(column: str) -> str | None:
    """Technical replicates are the wells themselves, which n counts anyway."""
    return IGNORE if _TECHNICAL_REPLICATE.match(column) else role_of_column(column)
