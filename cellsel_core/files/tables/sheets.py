"""Tables as people save them: any separator, a title above the header, blank rows, or a workbook."""

import csv
import io
import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

from cellsel_core.errors import CellSelError
from cellsel_core.files import limits
from cellsel_core.images.formats.choice import plain_errors
from cellsel_core.typed_numbers import may_be_thousands

TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".xls")
"""ImageJ long saved its Results as tab-separated text under the name `.xls`."""
SEPARATORS = ",;\t| "
HEADER_WITHIN_ROWS = 100
EXCEL_ROWS = 2**20

SheetRow = tuple[int, list[str]]
"""A line's number from 1, and its fields."""
HeaderTest = Callable[[list[str]], bool]

_ZIP_SIGNATURE = b"PK\x03\x04"
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_GROUPING = re.compile(r"(?<=[0-9])[ '’\u00a0\u202f](?=[0-9]{3}\b)")


class NoHeader(CellSelError):
    """The table lacks the columns that are needed, so it may be of another kind."""


class _StoredNumber(str):
    """A workbook's number, whose point is a decimal point whatever the cells of text beside it use."""


@dataclass(frozen=True)
class Sheet:
    """A header and the rows under it, each as long as the header. `separator` is empty for a workbook."""

    path: Path
    header: list[str]
    rows: list[SheetRow]
    separator: str

    @property
    def keys(self) -> list[str]:
        """The header's names with only their letters and digits, in lower case."""
        return [re.sub(r"[\W_]+", "", name.casefold()) for name in self.header]

    def column(self, *keys: str) -> int | None:
        """The column of the first of `keys` that the header has."""
        own = self.keys
        return next((own.index(key) for key in keys if key in own), None)

    def numbers(self, columns: Sequence[int]) -> list[list[float]]:
        """Parse `columns` as numbers, all together, since one may show what a comma means in the others."""
        texts = [[fields[column] for _, fields in self.rows] for column in columns]
        typed = (text for column in texts for text in column if not isinstance(text, _StoredNumber))
        decimal = self._decimal_mark(typed)
        return [
            [
                self._number(text, decimal, line, column)
                for text, (line, _) in zip(cells, self.rows, strict=True)
            ]
            for column, cells in zip(columns, texts, strict=True)
        ]

    def _decimal_mark(self, texts: Iterable[str]) -> str:
        unclear: dict[str, str] = {}
        for text in texts:
            if may_be_thousands(text):
                unclear.setdefault(text[-4], text)
            elif (at := max(text.rfind("."), text.rfind(","))) >= 0 and text.count(text[at]) == 1:
                return text[at]
        # Semicolons and decimal commas go together, as do commas and decimal points.
        usual = "," if self.separator == ";" else "."
        if set(unclear) <= {usual}:
            return usual
        if len(unclear) == 2 and self.separator in (",", ";"):
            return usual
        example = unclear.get("," if usual == "." else ".", "")
        if self._other_columns_have_decimal(example[-4]):
            return example[-4]
        raise CellSelError(
            f"{self.path} has numbers such as {example}, where '{example[-4]}' could mark decimals or "
            "thousands: save it with two decimals, or with no thousands separator."
        )

    def _other_columns_have_decimal(self, mark: str) -> bool:
        return any(
            mark in text
            and not isinstance(text, _StoredNumber)
            and not may_be_thousands(text)
            and _NUMBER.fullmatch(text.replace(mark, "."))
            for _, fields in self.rows
            for text in fields
        )

    def _number(self, text: str, decimal: str, line: int, column: int) -> float:
        plain = text
        if not isinstance(text, _StoredNumber) and (decimal != "." or not _NUMBER.fullmatch(plain)):
            grouping = re.escape("," if decimal == "." else ".")
            plain = re.sub(rf"(?<=[0-9]){grouping}(?=[0-9]{{3}}\b)", "", _GROUPING.sub("", text))
            plain = plain.replace(",", ".").replace("−", "-")
        if _NUMBER.fullmatch(plain) and math.isfinite(value := float(plain)):
            return value
        found = f"'{text[:40]}', which is not a number," if text else "nothing"
        raise CellSelError(f"{self.path} has {found} in row {line} under {self.header[column]}.")


class SheetCells(NamedTuple):
    """All the rows of a workbook's sheet, which has a `name`, or of text cut at a `separator`."""

    name: str
    separator: str
    rows: list[SheetRow]


def read_all_sheets(path: Path, max_bytes: int) -> list[SheetCells]:
    """Each visible sheet of a small workbook, with merged cells filled in; or text, cut at each separator."""
    from openpyxl import load_workbook

    with plain_errors(path):
        limits.check_file(path, max_bytes)
        data = path.read_bytes()
        if not data.startswith(_ZIP_SIGNATURE):
            text = _decoded(data, path)
            return [
                SheetCells("", each, list(_text_rows(text, each, path))) for each in SEPARATORS.strip(" ")
            ]
        sheets = []
        with _checked_workbook(data, path, 4 * max_bytes) as file:
            for page in load_workbook(file, data_only=True).worksheets:
                limits.check_limit(path, page.max_row * page.max_column, max_bytes, "cells in a sheet")
                rows = [list(map(_cell_text, row)) for row in page.values]
                for merged in page.merged_cells.ranges:
                    for row, column in merged.cells:
                        rows[row - 1][column - 1] = rows[merged.min_row - 1][merged.min_col - 1]
                if page.sheet_state == "visible":
                    sheets.append(SheetCells(page.title, "", list(enumerate(rows, start=1))))
        return sheets


def read_sheet(path: Path, is_header: HeaderTest, needs: str) -> Sheet:
    """The table under the first row that passes `is_header`. `needs` describes that row, for the message."""
    with plain_errors(path):
        limits.check_file(path, limits.MAX_TEXT_BYTES)
        data = path.read_bytes()
        is_workbook = data.startswith(_ZIP_SIGNATURE)
        sheets = (
            _workbook_sheets(data, path, is_header) if is_workbook else _text_sheets(data, path, is_header)
        )
    if not sheets:
        raise NoHeader(f"{path} has no header row with {needs}.")
    filled = [sheet for sheet in sheets if sheet.rows] or sheets[:1]
    if len(filled) > 1:
        raise CellSelError(f"{path} has {len(filled)} sheets with {needs}: save the one you mean on its own.")
    return filled[0]


def _decoded(data: bytes, path: Path) -> str:
    from charset_normalizer import from_bytes

    limits.check_limit(path, max(data.count(b"\n"), data.count(b"\r")), limits.MAX_TABLE_ROWS, "rows")
    decoded = from_bytes(data, cp_isolation=["ascii", "utf_8", "utf_16", "cp1252"], threshold=1).best()
    if decoded is None or "\0" in (text := str(decoded).lstrip("\ufeff")):
        raise CellSelError(f"{path} is neither text nor an .xlsx workbook: save it as CSV or .xlsx.")
    return text


def _text_sheets(data: bytes, path: Path, is_header: HeaderTest) -> list[Sheet]:
    text = _decoded(data, path)

    def is_header_of_words(fields: list[str]) -> bool:
        """Cut at its spaces, a header such as `Box X size<tab>Box Y size` would seem to name x and y."""
        return is_header(fields) and set("".join(fields)).isdisjoint(SEPARATORS.strip(" "))

    for separator in SEPARATORS:
        test = is_header_of_words if separator == " " else is_header
        if sheet := table_under_header(_text_rows(text, separator, path), path, test, separator):
            return [sheet]
    return []


def _text_rows(text: str, separator: str, path: Path) -> Iterator[SheetRow]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    for fields in reader:
        # A note may run over several lines, but not over lines that look like the table's own.
        for later in "".join(fields).splitlines()[1:] if reader.line_num > line else ():
            if 0 < len(fields) - 1 <= later.count(separator) and any(map(str.isdigit, later)):
                raise CellSelError(f"{path} has a quotation mark in row {line} that takes in the rows below.")
        yield line, [field.strip() for field in fields]
        line = reader.line_num + 1


@contextmanager
def _checked_workbook(data: bytes, path: Path, max_bytes: int) -> Iterator[io.BytesIO]:
    with ZipFile(io.BytesIO(data)) as archive:
        limits.check_zip(path, archive, max_bytes)
    with warnings.catch_warnings():
        # openpyxl warns of styles and extensions that it would drop on saving.
        warnings.simplefilter("ignore", UserWarning)
        yield io.BytesIO(data)


def _workbook_sheets(data: bytes, path: Path, is_header: HeaderTest) -> list[Sheet]:
    from openpyxl import load_workbook

    sheets = []
    with _checked_workbook(data, path, limits.MAX_TEXT_BYTES) as file:
        for page in load_workbook(file, read_only=True, data_only=True).worksheets:
            # Programs other than Excel often declare a wrong extent.
            page.reset_dimensions()
            texts = (list(map(_cell_text, row)) for row in islice(page.values, EXCEL_ROWS))
            if sheet := table_under_header(enumerate(texts, start=1), path, is_header, ""):
                sheets.append(sheet)
    return sheets


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        return _StoredNumber(value)
    return "" if value is None else str(value).strip()


def table_under_header(
    rows: Iterator[SheetRow], path: Path, is_header: HeaderTest, separator: str
) -> Sheet | None:
    filled = (row for row in rows if any(row[1]) and not (row[1][0].startswith("#") and not any(row[1][1:])))
    header = next((fields for _, fields in islice(filled, HEADER_WITHIN_ROWS) if is_header(fields)), None)
    if header is None:
        return None
    body = []
    for line, fields in filled:
        if separator and any(fields[len(header) :]):
            raise CellSelError(
                f"{path} has {len(fields)} fields in row {line} but {len(header)} in its header; if its "
                "numbers have decimal commas, save it with semicolons between the fields."
            )
        # Files that were joined end to end repeat their header.
        if fields != header:
            body.append((line, fields + [""] * (len(header) - len(fields))))
    return Sheet(path, header, body, separator)
