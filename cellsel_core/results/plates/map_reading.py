"""Read a plate map as people type it: a list of wells, or grids in the shape of the plate."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import chain, product, takewhile
from pathlib import Path
from typing import NamedTuple

from cellsel_core.errors import CellSelError, Message, Remedy
from cellsel_core.files.limits import check_limit
from cellsel_core.files.tables.csv_writing import unescaped
from cellsel_core.files.tables.sheets import Sheet, SheetCells, SheetRow, read_all_sheets, table_under_header
from cellsel_core.images.fields.wells import ROW_NAMES, row_and_column, well_name
from cellsel_core.results.groups.column_roles import (
    IGNORE,
    NO_GIVEN_ROLES,
    RolesNeeded,
    TableColumn,
    role_of_column,
)
from cellsel_core.results.groups.conditions import one_spelling
from cellsel_core.results.plates.plate_map import PlateMap, Well, plate_key
from cellsel_core.results.statistics.doses import marked_if_logarithm
from cellsel_core.typed_numbers import both_meanings, may_be_thousands

_MAX_BYTES, _MAX_VALUES = 5 * 2**20, 500_000
_WELL = "well", "wellid", "wellname", "wellposition", "wells", "metadatawell", "position"
_ROW, _COLUMN = ("row", "wellrow"), ("column", "col", "wellcolumn")
_PLATE = "plate", "plateid", "platename", "platenumber", "platebarcode", "barcode", "metadataplate"
_PLATE_TITLE = re.compile(r"plate[\W_]*(\d+|\b[a-z]\b)", re.IGNORECASE)
_NO_TITLE = re.compile(
    r"[\W_]*((row|col|column|well|plate|map|layout|sheet|tabelle|feuil)s?[\W\d_]*)*", re.IGNORECASE
)
_UNIT_IN_HEADER = re.compile(
    r"(.+?)[\s_]*(?:[(\[]\s*(?P<any>[^()\[\]]+?)\s*[)\]]|(?<=[\s_])(?P<molar>[pnuµμm]M))"
)
_UNIT = re.compile(r"[pnuµμm]?M|[pnuµμm]?g/[mµμu]?[lL]|%")
_AMOUNT = re.compile(rf"(\d*[.,]?\d+(?:[eE][-+]?\d{{1,2}})?)\s*({_UNIT.pattern})?")
_THOUSANDS_SPACE = re.compile(r"(?<=\d) (?=\d{3}(?!\d))")
_FULL_WIDTH_TO_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]{3,}[!?]")
_MINUS = "-", "–", "\N{MINUS SIGN}"
_DITTO = '"', "''", "\N{RIGHT DOUBLE QUOTATION MARK}", "\N{DITTO MARK}", "ditto"
_EMPTY = "", *_MINUS, "na", "n/a", "nan", "#n/a", *_DITTO
_DOSE = "dose", "conc"
_TECHNICAL_REPLICATE = re.compile(r"tech(nical)?[\W_]*rep", re.IGNORECASE)
_MOST_TYPED_DIGITS, _ROUNDED_DIGITS = 9, 6


class _Value(NamedTuple):
    well: Well
    column: str
    text: str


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
    found = filter(None, (_listed(path, sheet, known) or _in_grids(path, sheet, known) for sheet in sheets))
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
        value._replace(text="-") if value.column in signed and value.text in _MINUS else value
        for value in typed
        if value.text.casefold() not in _EMPTY or (value.column in signed and value.text in _MINUS)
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


def _by_column(path: Path, values: Sequence[_Value]) -> dict[str, dict[Well, str]]:
    """What is given for no plate in particular, such as the doses, goes to every plate."""
    plates: dict[str, str] = {}
    for plate in dict.fromkeys(value.well.plate for value in values if value.well.plate):
        plates.setdefault(plate_key(plate), plate)
    columns: dict[str, dict[Well, str]] = {}
    spellings: dict[str, str] = {}
    point_may_group = any("," in value.text and _AMOUNT.fullmatch(value.text) for value in values)
    for well, header, text in values:
        name, unit = _name_and_unit(header)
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


def _name_and_unit(header: str) -> tuple[str, str]:
    header = " ".join(header.translate(_FULL_WIDTH_TO_ASCII).split()).rstrip(":")
    match = _UNIT_IN_HEADER.fullmatch(header)
    return (match[1], match["any"] or match["molar"]) if match else (header, "")


def _amount(text: str, unit: str, where: str, column: str, *, point_may_group: bool) -> str:
    """Write a dose one way: "0,50uM", or 0.5 under "dose (µM)", becomes "0.5 µM". Other text stays."""
    if _SPREADSHEET_ERROR.fullmatch(text):
        raise CellSelError(f"{where}, which is a spreadsheet's error.")
    match = _AMOUNT.fullmatch(_THOUSANDS_SPACE.sub("", text.translate(_FULL_WIDTH_TO_ASCII)))
    if not (match and (match[2] or unit or column.casefold().startswith(_DOSE))):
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
    given = {_name_and_unit(name)[0].casefold(): role for name, role in given.items()}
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


def _plate_named(title: str, known: Collection[str]) -> str:
    if title and plate_key(title) in known:
        return title
    return match[0] if (match := _PLATE_TITLE.match(title)) else ""


def _listed(path: Path, cells: SheetCells, known: Collection[str]) -> list[_Value]:
    def is_header(fields: list[str]) -> bool:
        keys = set(Sheet(path, fields, [], "").keys)
        names_wells = not keys.isdisjoint(_WELL) or not (keys.isdisjoint(_ROW) or keys.isdisjoint(_COLUMN))
        # A grid's corner may say "well".
        return names_wells and len(keys - {""}) > 1 and not any(_column_runs(fields))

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
    values: list[_Value] = []
    sheet_plate = _plate_named(cells.name, known)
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
            and any(_UNIT.fullmatch(each.strip("()[]")) for each in fields)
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
                _Value(Well(sheet_plate if plate is None else fields[plate], well), name, typed)
                for well in wells
            )
    return values


def _unit_columns(sheet: Sheet, used: Sequence[int]) -> dict[int, int]:
    """By a column of numbers, the column of their units: for the doses, or else for those on its left."""
    keys, found = sheet.keys, dict[int, int]()
    numbers = [at for at in used if any(_is_bare_number(fields[at]) for _, fields in sheet.rows)]
    doses = [at for at in numbers if keys[at].startswith(_DOSE) and not _name_and_unit(sheet.header[at])[1]]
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


def _in_grids(path: Path, cells: SheetCells, known: Collection[str]) -> list[_Value]:
    values: list[_Value] = []
    taken: set[tuple[int, int]] = set()
    in_grids: set[int] = set()
    grids: list[tuple[range, range]] = []
    filled = [row for row in cells.rows if any(row[1])]
    for top, (_, header) in enumerate(filled):
        for corner, numbers in _column_runs(header):
            span = slice(corner, corner + 1 + len(numbers))
            body = list(takewhile(lambda row: _row_number(row[1][span]), filled[top + 1 :]))  # noqa: B023
            if not body and top not in in_grids and _has_row_letter(filled[top + 1 :][:1], corner):
                raise CellSelError(
                    f"{path} has a gap in the numbers above its grid, before {numbers[0]} in row "
                    f"{filled[top][0]}."
                )
            if not body and top not in in_grids and _is_parted(filled[top : top + 3], span):
                raise _stray(path, f"row {filled[top + 1][0]}")
            if not body or (top, corner) in taken:
                continue
            grids.append((range(top, top + 1 + len(body)), range(span.start, span.stop)))
            above = filled[top - 1][1][span] if top and (top - 1, corner) not in taken else []
            taken |= {(top + below, corner) for below in range(1, len(body) + 1)}
            in_grids |= {top + below for below in range(1, len(body) + 1)}
            titles = [header[corner], next(filter(None, above), ""), cells.name]
            plate = next(filter(None, (_plate_named(title, known) for title in titles)), "")
            titles = [title.removeprefix(plate).strip(" :-–_") for title in titles]
            name = next((title for title in titles if not _NO_TITLE.fullmatch(title)), "condition")
            for line, fields in body:
                if cells.separator and any(fields[len(header) :]):
                    raise CellSelError(
                        f"{path} has more fields in row {line} than its grid has columns; if its numbers "
                        "have decimal commas, save it with semicolons between the fields."
                    )
                row = _row_number(fields[span])
                values += (
                    _Value(Well(plate, well_name(row, number)), name, text)
                    for number, text in zip(numbers, fields[span][1:], strict=False)
                )
            below = filled[top + 1 + len(body) :][:2]
            if len(below) == 2 and _row_number(below[1][1][span]) > row:
                raise CellSelError(f"{path} has no letter for row {below[0][0]} of its grid.")
    _refuse_margins(path, filled, grids)
    return values


def _refuse_margins(path: Path, filled: Sequence[SheetRow], grids: Sequence[tuple[range, range]]) -> None:
    """Doses or compounds along a grid's edge may be meant for all its wells or for some, or be a legend."""
    free = {
        (at, column): text for at, (_, row) in enumerate(filled) for column, text in enumerate(row) if text
    }
    inside = {place: free.pop(place, "") for grid in grids for place in product(*grid)}
    for rows, columns in grids:
        wells = [place for place in product(rows[1:], columns[1:]) if inside[place]]
        height, width = (len({place[axis] for place in wells}) for axis in (0, 1))
        for at in _margins(rows):
            texts = [free.get((at, column), "") for column in columns[1:]]
            if _is_factor(texts, width) and texts != [inside[rows[0], column] for column in columns[1:]]:
                raise _stray(path, f"row {filled[at][0]}")
        for column in _margins(columns):
            texts = [free.get((at, column), "") for at in rows[1:]]
            if _is_factor(texts, height) and texts != [inside[at, columns[0]] for at in rows[1:]]:
                raise _stray(path, f"column {column + 1}")


def _margins(span: range) -> tuple[int, ...]:
    return span.start - 2, span.start - 1, span.stop, span.stop + 1


def _is_factor(texts: Sequence[str], used: int) -> bool:
    """Whether they are mostly amounts, or one for each of a grid's `used` lines. A title is neither."""
    texts = [text for text in texts if text.casefold() not in _EMPTY or text in _MINUS]
    amounts = [text for text in texts if _AMOUNT.fullmatch(unescaped(text).lstrip("".join(_MINUS)))]
    are_amounts = len(set(amounts)) > 1 and len(amounts) >= 0.75 * len(texts)
    return are_amounts or (len(set(texts)) > 1 and len(texts) >= used > 0)


def _is_parted(rows: Sequence[SheetRow], span: slice) -> bool:
    """Whether another line lies between a grid's numbers and its first row."""
    return (
        len(rows) == 3 and _row_number(rows[2][1][span]) > 0 and rows[0][1][span][1:] != rows[1][1][span][1:]
    )


def _stray(path: Path, where: str) -> CellSelError:
    return CellSelError(
        f"{path} has values in {where}, outside the wells of its grid. Type them well by well in a grid of "
        "their own, with a name such as dose (nM) in its corner. If they are notes, delete them."
    )


def _column_runs(fields: Sequence[str]) -> Iterator[tuple[int, list[int]]]:
    """Each run of column numbers, such as 1 to 12, with the index of the field to its left."""
    run: list[int] = []
    for at, text in enumerate([*fields[1:], ""], start=1):
        number = int(match[1]) if (match := re.fullmatch(r"X?(\d\d?)([.,]0+)?", text)) else 0
        if run and number != run[-1] + 1:
            if len(run) > 1:
                yield at - len(run) - 1, run
            run = []
        run += [number] if well_name(1, number) else []


def _has_row_letter(rows: Sequence[tuple[int, Sequence[str]]], before: int) -> bool:
    return any(_row_number([text]) for _, fields in rows for text in fields[:before])


def _row_number(fields: Sequence[str]) -> int:
    """The plate's row, from 1, that the first field names. Otherwise 0."""
    letter = fields[0].upper() if fields else ""
    return ROW_NAMES.index(letter) + 1 if letter in ROW_NAMES else 0
