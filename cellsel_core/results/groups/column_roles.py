"""Work out what each column of a user's table of images is for, from its header or the user's choice."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from cellsel_core.errors import CellSelError, Message, Remedy
from cellsel_core.files.tables.sheets import Sheet, read_sheet

IGNORE = "ignore"
ROLE_CHOICES = "condition", "replicate", "manual_count", IGNORE
"""The roles that a user is offered."""
IDENTIFYING_ROLES = "image", "series", "series_name"
NO_GIVEN_ROLES: Mapping[str, str] = MappingProxyType({})

_HEADERS = {
    role: words.split()
    for role, words in {
        "image": "image imagename file filename folder name path",
        "series": "series scene",
        "series_name": "seriesname scenename",
        "condition": "condition group treatment genotype dose concentration drug compound strain cellline",
        "replicate": "replicate rep animal mouse rat fish zebrafish embryo larva fly subject donor patient",
        "manual_count": "manualcount manual handcount count cellcount cells",
        IGNORE: "note comment remark",
    }.items()
}
_HEADER_NOISE = re.compile(r"^biological|^bio(?=[\W_]*rep)|[\W_]|(?<=.)(id|no\.?|number)$")
_UNIT_OF_DOSE = re.compile(r"^(dose|concentration)\s*[(\[].*")
_COUNTS_CSV_COLUMNS = {"count", "status", "message"}
_RESULT_COLUMN = re.compile(
    r"z|t|count|status|message|warning|reviewed|corrected|dropped|saturated|on_edge|made_by_user|bit_depth"
    r"|plate|well|site|time_min|movie|unclassified|no_nucleus|several_nuclei"
    r"|(count|counted|cells_per|mean|positive|percent|threshold|class|gate|h_score)_.+"
    r"|.+_(total|in_cells|per_(cell|nucleus|cytoplasm|membrane)|px|um[23]?|mm2)"
)
_MAX_EXAMPLES = 3


class TableColumn(NamedTuple):
    """`role` is None where the header does not tell it."""

    name: str
    examples: tuple[str, ...]
    role: str | None

    @classmethod
    def of(cls, name: str, texts: Iterable[str], role: str | None) -> TableColumn:
        values = list(dict.fromkeys(" ".join(text.split())[:20] for text in texts if text))
        return cls(name, (*values[:_MAX_EXAMPLES], *["..."] * (len(values) > _MAX_EXAMPLES)), role)


class RolesNeeded(CellSelError):
    """The user must give some columns a role. `columns` are all that could have one of `ROLE_CHOICES`."""

    def __init__(self, message: str, columns: Sequence[TableColumn] = ()) -> None:
        super().__init__(message)
        self.columns = columns


def parse_roles(texts: Sequence[str]) -> dict[str, str]:
    """Parse texts such as `fish=replicate` into a role for each header."""
    roles = {}
    for text in texts:
        name, _, role = text.rpartition("=")
        role = re.sub(r"[- ]", "_", role.strip().lower())
        if not name.strip() or role not in (*ROLE_CHOICES, *IDENTIFYING_ROLES):
            raise CellSelError(
                f"'{text}' does not say what a column is: give its name, = and one of image, condition, "
                "replicate, manual_count or ignore."
            )
        roles[name.strip()] = role
    return roles


def read_with_roles(
    path: Path, wanted: Sequence[str], given_roles: Mapping[str, str] = NO_GIVEN_ROLES
) -> tuple[Sheet, dict[str, list[int]]]:
    """Read a table, and the indices of its columns for each role in `IDENTIFYING_ROLES` and `wanted`.

    Other columns are listed under `IGNORE`. `given_roles` are the user's, by header. If conditions
    are wanted, a column with no known role raises `RolesNeeded`: ignoring it could pool two doses, or count
    images as animals.
    """
    given_roles = {_normalised(name): role for name, role in given_roles.items()}
    sheet = _with_every_column_named(_find_table(path, wanted, given_roles))
    has_groups = "condition" in wanted
    if has_groups and (absent := given_roles.keys() - map(_normalised, sheet.header)):
        raise CellSelError(f"{path} has no column '{min(absent)}', only {', '.join(sheet.header)}.")
    is_given = [_normalised(name) in given_roles for name in sheet.header]
    roles = {
        at: role
        for at, name in enumerate(sheet.header)
        if (role := role_of_column(name, given_roles)) in ("image", "manual_count")
        or any(fields[at] for _, fields in sheet.rows)
    }
    if has_groups and _COUNTS_CSV_COLUMNS.issubset(sheet.header):
        # A copy of counts.csv. Its count is the model's, and no manual one.
        roles = {at: role for at, role in roles.items() if is_given[at] or not _is_result(sheet.header[at])}
    _refuse_repeats(sheet, [at for at, role in roles.items() if role != IGNORE and (role or has_groups)])
    for role in (*IDENTIFYING_ROLES, "manual_count"):
        candidates = [at for at in roles if roles[at] == role]
        candidates.sort(key=lambda at: (not is_given[at], _known_header(sheet.header[at])[1]))
        for at in candidates[1:]:
            # Beside a file's name, `name` may be the animal's.
            roles[at] = None if _header_stem(sheet.header[at]) == "name" else IGNORE
    if has_groups:
        _require_unambiguous(sheet, roles, is_given)
    places: dict[str, list[int]] = {role: [] for role in (*IDENTIFYING_ROLES, *wanted, IGNORE)}
    for at, role in roles.items():
        places[role if role and role in places else IGNORE].append(at)
    return sheet, places


def _find_table(path: Path, wanted: Sequence[str], given_roles: Mapping[str, str]) -> Sheet:
    """Prefer a header row that has a wanted column, since a title such as `Name:, Ann` resembles one."""
    needs = "image and " + " or ".join(role.replace("_", " ") for role in wanted)
    is_found = False

    def names_wanted(fields: list[str]) -> bool:
        nonlocal is_found
        roles = {role_of_column(field, given_roles) for field in fields}
        is_header = "image" in roles and not roles.isdisjoint(wanted)
        is_found |= is_header
        return is_header

    def names_image(fields: list[str]) -> bool:
        return sum(map(bool, fields)) > 1 and any(
            role_of_column(field, given_roles) == "image" for field in fields
        )

    try:
        return read_sheet(path, names_wanted, needs)
    except CellSelError:
        if is_found or "condition" not in wanted:
            raise
    return read_sheet(path, names_image, needs)


def _with_every_column_named(sheet: Sheet) -> Sheet:
    """A column with no header is named by its place. The row numbers that R and pandas write are blanked."""
    width = max(map(len, (sheet.header, *(fields for _, fields in sheet.rows))))
    header = [name or f"column {at + 1}" for at, name in enumerate(sheet.header)]
    header += (f"column {at + 1}" for at in range(len(header), width))
    rows = [(line, fields + [""] * (width - len(fields))) for line, fields in sheet.rows]
    first = [fields[0] for _, fields in rows]
    if not sheet.header[0] and all(map(str.isdecimal, first)) and len(set(first)) == len(first):
        rows = [(line, ["", *fields[1:]]) for line, fields in rows]
    return replace(sheet, header=header, rows=rows)


def _refuse_repeats(sheet: Sheet, columns: Sequence[int]) -> None:
    names = [_normalised(sheet.header[at]) for at in columns]
    for at, name in zip(columns, names, strict=True):
        if names.count(name) > 1:
            raise CellSelError(f"{sheet.path} has {names.count(name)} columns named {sheet.header[at]}.")


def _require_unambiguous(sheet: Sheet, roles: Mapping[int, str | None], is_given: Sequence[bool]) -> None:
    """Raise `RolesNeeded` if a column has no role, or if two could each be the replicate."""
    replicates = [at for at, role in roles.items() if role == "replicate"]
    candidates = [at for at in replicates if len(replicates) > 1 and not is_given[at]]
    unknown = [at for at, role in roles.items() if role is None]
    if not (candidates or unknown):
        return
    columns = {
        at: TableColumn.of(
            sheet.header[at], (row[at] for _, row in sheet.rows), None if at in candidates else role
        )
        for at, role in roles.items()
        if role not in IDENTIFYING_ROLES
    }
    if unknown:
        named = " and ".join(f"{columns[at].name} ({', '.join(columns[at].examples)})" for at in unknown)
        noun, verb = ("column", "is") if len(unknown) == 1 else ("columns", "are")
        cause = f"does not say what the {noun} {named} {verb} for"
    else:
        first, second = (sheet.header[at] for at in replicates[:2])
        cause = f"has both {first} and {second}, and either could be what n counts"
    name = sheet.header[(unknown or candidates)[0]]
    others = ", and so for each" if len(unknown) + len(candidates) > 1 else ""
    message = Message(f"{sheet.path} {cause}", Remedy.GIVE_COLUMN_ROLES, name, others)
    raise RolesNeeded(message, list(columns.values()))


def _is_result(header: str) -> bool:
    return bool(_RESULT_COLUMN.fullmatch(header))


def role_of_column(header: str, given_roles: Mapping[str, str] = NO_GIVEN_ROLES) -> str | None:
    """The role that the user gave a column, or else the one that its header implies."""
    return given_roles.get(_normalised(header)) or _known_header(header)[0]


def _known_header(header: str) -> tuple[str | None, int]:
    """The role that a header implies, and its rank among that role's headers; 0 is the most specific."""
    plain = _header_stem(header)
    for role, names in _HEADERS.items():
        for rank, name in enumerate(names):
            if plain in (name, f"{name}s"):
                return role, rank
    return None, 0


def _header_stem(header: str) -> str:
    return _HEADER_NOISE.sub("", _UNIT_OF_DOSE.sub(r"\1", header.casefold()))


def _normalised(header: str) -> str:
    return " ".join(header.casefold().split())
