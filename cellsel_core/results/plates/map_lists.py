"""Plate maps that list the wells, one or a block in each row."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from cellsel_core.errors import CellSelError
from cellsel_core.files.limits import check_limit
from cellsel_core.files.tables.sheets import Sheet, SheetCells, table_under_header
from cellsel_core.images.fields.wells import row_and_column, well_name
from cellsel_core.results.plates.map_entries import (
    DOSE,
    UNIT,
    Entry,
    name_and_unit,
    plate_named,
)
from cellsel_core.results.plates.map_grids import column_runs
from cellsel_core.results.plates.plate_map import Well

_MAX_VALUES = 500_000
_WELL = "well", "wellid", "wellname", "wellposition", "wells", "metadatawell", "position"
_ROW, _COLUMN = ("row", "wellrow"), ("column", "col", "wellcolumn")
_PLATE = "plate", "plateid", "platename", "platenumber", "platebarcode", "barcode", "metadataplate"


def entries_in_list(path: Path, cells: SheetCells, known: Collection[str]) -> list[Entry]:
    def is_header(fields: list[str]) -> bool:
        keys = set(Sheet(path, fields, [], "").keys)
        names_wells = not keys.isdisjoint(_WELL) or not (keys.isdisjoint(_ROW) or keys.isdisjoint(_COLUMN))
        # A grid's corner may say "well".
        return names_wells and len(keys - {""}) > 1 and not any(column_runs(fields))

    if (sheet := table_under_header(iter(cells.rows), path, is_header, cells.separator)) is None:
        return []
    plate, named, row, column = (sheet.column(*keys) for keys in (_PLATE, _WELL, _ROW, _COLUMN))
    plate = plate if plate is not None and any(fields[plate] for _, fields in sheet.rows) else None
    # The column with no header is the row numbers of R or pandas.
    used = [
        at for at, name in enumerate(sheet.header) if at not in (plate, named, row, column) and (name or at)
    ]
    units = _unit_columns(sheet, used)
    used = [at for at in used if at not in units.values()]
    names = [sheet.header[at] or f"column {at + 1}" for at in used]
    if repeated := [name for name, count in Counter(map(str.casefold, names)).items() if count > 1]:
        raise CellSelError(f"{path} has more than one column named {repeated[0]}.")
    values: list[Entry] = []
    sheet_plate = plate_named(cells.name, known)
    for line, fields in sheet.rows:
        if named is not None:
            text = fields[named]
        else:
            assert row is not None
            assert column is not None
            text = (
                f"r{fields[row]}c{fields[column]}"
                if fields[row].isdecimal()
                else fields[row] + fields[column]
            )
        if (
            not text
            and line == sheet.rows[0][0]
            and any(UNIT.fullmatch(each.strip("()[]")) for each in fields)
        ):
            raise CellSelError(f"{path} has units in row {line}: put them in the header, as in dose (µM).")
        if plate is not None and not fields[plate]:
            raise CellSelError(f"{path} names no plate in row {line}.")
        if not (wells := _wells_in(text)):
            raise CellSelError(f"{path} has '{text[:40]}' in row {line}, which is not a well such as B2.")
        check_limit(path, len(values) + len(wells) * len(used), _MAX_VALUES, "entries")
        for at, name in zip(used, names, strict=True):
            typed = fields[at]
            if at in units and _is_bare_number(typed):
                if not fields[units[at]] and re.search("[1-9]", typed):
                    raise CellSelError(f"{path} has no unit for {name} in row {line}: fill it in.")
                typed += f" {fields[units[at]]}"
            values += (
                Entry(Well(sheet_plate if plate is None else fields[plate], well), name, typed)
                for well in wells
            )
    return values


def _unit_columns(sheet: Sheet, used: Sequence[int]) -> dict[int, int]:
    """By a column of numbers, the column of their units: for the doses, or else for those on its left."""
    keys, found = sheet.keys, dict[int, int]()
    numbers = [at for at in used if any(_is_bare_number(fields[at]) for _, fields in sheet.rows)]
    doses = [at for at in numbers if keys[at].startswith(DOSE) and not name_and_unit(sheet.header[at])[1]]
    for unit in used:
        if re.fullmatch(r"(dose|conc\w*)?units?", keys[unit]) and any(row[unit] for _, row in sheet.rows):
            free = [
                (at not in doses, at > unit, abs(unit - at), at) for at in numbers if at not in (*found, unit)
            ]
            found |= {min(free)[-1]: unit} if free else {}
    return found


def _is_bare_number(text: str) -> bool:
    return bool(re.fullmatch(r"(?=\D*\d)[\W\d]+([eE][-+]?\d+)?", text))


def _wells_in(text: str) -> list[str]:
    """The wells of "B2", or of a block such as "B2:D4" or "B2-D4"."""
    corners = (
        [row_and_column(text)] if row_and_column(text) else list(map(row_and_column, re.split("[-–:]", text)))
    )
    if len(corners) > 2 or not all(corners):
        return []
    rows, columns = zip(*filter(None, corners), strict=True)
    return [
        well_name(row, at)
        for row in range(min(rows), max(rows) + 1)
        for at in range(min(columns), max(columns) + 1)
    ]
