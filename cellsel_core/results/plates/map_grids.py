"""Plate maps that are grids in the shape of the plate."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import product, takewhile
from pathlib import Path

from cellsel_core.errors import CellSelError
from cellsel_core.files.tables.csv_writing import unescaped
from cellsel_core.files.tables.sheets import SheetCells, SheetRow
from cellsel_core.images.fields.wells import ROW_NAMES, well_name
from cellsel_core.results.plates.map_entries import (
    AMOUNT,
    EMPTY,
    MINUS,
    Entry,
    plate_named,
)
from cellsel_core.results.plates.plate_map import Well

_NO_TITLE = re.compile(
    r"[\W_]*((row|col|column|well|plate|map|layout|sheet|tabelle|feuil)s?[\W\d_]*)*", re.IGNORECASE
)


def entries_in_grids(path: Path, cells: SheetCells, known: Collection[str]) -> list[Entry]:
    values: list[Entry] = []
    taken: set[tuple[int, int]] = set()
    in_grids: set[int] = set()
    grids: list[tuple[range, range]] = []
    filled = [row for row in cells.rows if any(row[1])]
    for top, (_, header) in enumerate(filled):
        for corner, numbers in column_runs(header):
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
            plate = next(filter(None, (plate_named(title, known) for title in titles)), "")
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
                    Entry(Well(plate, well_name(row, number)), name, text)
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
    texts = [text for text in texts if text.casefold() not in EMPTY or text in MINUS]
    amounts = [text for text in texts if AMOUNT.fullmatch(unescaped(text).lstrip("".join(MINUS)))]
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


def column_runs(fields: Sequence[str]) -> Iterator[tuple[int, list[int]]]:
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
