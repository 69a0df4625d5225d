"""Each image's condition, replicate and manual count: from its folders, or from a table that a user typed."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cellsel_core.errors import CellSelError, Remedy
from cellsel_core.files.annotations import ignore_note
from cellsel_core.files.naming import folded, full_path, relative_paths
from cellsel_core.files.tables.csv_writing import unescaped
from cellsel_core.files.tables.sheets import Sheet
from cellsel_core.images.fields.members import FieldFiles
from cellsel_core.images.formats.ome_zarr import outermost
from cellsel_core.images.reading import AS_SAVED, Reading, open_image
from cellsel_core.results.groups.column_roles import (
    IDENTIFYING_ROLES,
    IGNORE,
    NO_GIVEN_ROLES,
    read_with_roles,
)
from cellsel_core.results.groups.group_names import Likeness, likeness, plain_name
from cellsel_core.results.statistics.doses import marked_if_logarithm
from cellsel_core.typed_numbers import both_meanings, may_be_thousands

_NOT_COUNTED = ("", "na", "n/a", "nan", "-")

GroupValues = dict[str, str | float]


class _TableRow(NamedTuple):
    line: int
    image: str
    series: str
    series_name: str
    values: GroupValues


def from_folders(images: Sequence[Path]) -> list[tuple[str, str]]:
    """Each image's (condition, replicate): its first two folders below the one that holds all images."""
    # The folders inside an OME-Zarr plate are its rows and columns.
    wholes = [path if path.suffix else outermost(path) for path in images]
    parts = [(*path.parent.parts, "", "") for path in relative_paths(wholes)]
    return [(each[0], each[1]) for each in parts]


def read_image_table(
    path: Path,
    images: Sequence[Path],
    wanted: Sequence[str],
    note: Callable[[str], None] = ignore_note,
    roles: Mapping[str, str] = NO_GIVEN_ROLES,
    fields: Mapping[Path, FieldFiles | None] | None = None,
) -> dict[Path, GroupValues]:
    """As `read_series_table`, for a project, which holds one set of values for each file."""
    typed = read_series_table(path, images, wanted, None, note, roles, fields)
    for image, (first, *others) in typed.items():
        if any(other != first for other in others):
            raise CellSelError(
                f"{path} tells the series of {image.name} apart, which a project cannot",
                Remedy.RUN_WITHOUT_PROJECT,
            )
    return {image: each[0] for image, each in typed.items()}


def read_series_table(
    path: Path,
    images: Sequence[Path],
    wanted: Sequence[str],
    series_names: Callable[[Path], Sequence[str]] | None = None,
    note: Callable[[str], None] = ignore_note,
    roles: Mapping[str, str] = NO_GIVEN_ROLES,
    fields: Mapping[Path, FieldFiles | None] | None = None,
) -> dict[Path, list[GroupValues]]:
    """The `wanted` columns for each image that a row names: by path, file name, stem, or a folder above it.

    An image has one set of values, or one for each series if any row names a series of it. A row for a series
    outranks one for its file, and that one for its folder. A name that fits several files is refused.
    `roles` says what columns are, by header; without it, one whose header does not tell raises `RolesNeeded`.
    An image that has many files in `fields` may also be called by its field's name.
    """
    names = " or ".join(name.replace("_", " ") for name in wanted)
    sheet, places = read_with_roles(path, wanted, roles)
    by_spelling = [(spelt, *_names_of(images, fields or {}, spelt)) for spelt in (_exact, _key)]
    series_in = cache(series_names or series_names_in)
    found: dict[Path, dict[int | None, dict[str, tuple[int, str | float]]]] = defaultdict(dict)
    unmatched = []
    for row in (row for row in _table_rows(sheet, places) if row.values):
        # Letter case counts first, for the sake of folders such as Aa and aa.
        for spelt, files, folders in by_spelling:
            key = spelt(row.image.replace("\\", "/").strip("/").removeprefix("./"))
            if fitting := files.get(key) or folders.get(key, {}):
                break
        if key in files and len(fitting) > 1:
            first, second, *_ = fitting
            raise CellSelError(
                f"{path} names '{row.image}' in row {row.line}, which fits both {first} and {second}: "
                "add the folder or the ending."
            )
        if fitting and "manual_count" in row.values and key not in files:
            raise CellSelError(f"{path} gives a count for the folder '{row.image}' in row {row.line}.")
        unmatched += [] if fitting else [row.image]
        for image, rank in fitting.items():
            offered = series_in(image) if row.series or row.series_name else [""]
            # What the series of a damaged file are cannot be known. It gets its row when it is run.
            ranked = found[image].setdefault(_series_of(row, offered, image, path), {})
            for column, value in row.values.items() if offered else ():
                earlier_rank, earlier = ranked.setdefault(column, (rank, value))
                if rank == earlier_rank and value != earlier:
                    raise CellSelError(
                        f"{path} gives {image.name} both '{earlier}' and, in row {row.line}, '{value}'."
                    )
                if rank < earlier_rank:
                    ranked[column] = rank, value
    if not found:
        raise CellSelError(f"{path} has no {names} for any of these images, such as {images[0].name}.")
    if unmatched:
        note(f"{path}: {len(unmatched)} of its rows, such as '{unmatched[0]}', name none of the images.")
    if "condition" in wanted and places[IGNORE]:
        note(f"{path}: no group is taken from {', '.join(sheet.header[at] for at in places[IGNORE])}.")
    typed = {}
    for image, by_series in found.items():
        own = {at: {name: value for name, (_, value) in ranked.items()} for at, ranked in by_series.items()}
        whole = own.pop(None, {})
        shared = {name: value for name, value in whole.items() if name != "manual_count"}
        typed[image] = [shared | own.get(at, {}) for at in range(len(series_in(image)))] if own else [whole]
    return typed


def series_names_in(path: Path, reading: Reading = AS_SAVED) -> list[str]:
    """The name of each series in a file, which may be empty. A file that cannot be opened has no series."""
    try:
        with open_image(path, reading) as image:
            return [layout.name for layout in image.layouts]
    except CellSelError:
        return []


def _series_of(row: _TableRow, names: Sequence[str], image: Path, table: Path) -> int | None:
    """The index of the series that a row names. None for a file with one, where "series" means a group."""
    if len(names) < 2:
        return None
    text = f"/{_key(row.series_name or row.series)}"
    named = {at for at, name in enumerate(names) if f"/{_key(name)}" == text}
    # Leica's series lie in folders, which may be left out.
    named = named or {at for at, name in enumerate(names) if _key(name).endswith(text)}
    numbered = {at for at in range(len(names)) if str(at + 1) == row.series}
    meant = named & numbered if row.series and row.series_name else named | numbered
    if len(meant) != 1:
        raise CellSelError(
            f"{table} names the series '{row.series_name or row.series}' in row {row.line}, which fits "
            f"{len(meant) or 'none'} of the {len(names)} in {image.name}: give its series and series_name as "
            "counts.csv does."
        )
    return meant.pop()


def _exact(name: str) -> str:
    """Normalise spaces and accents, which differ in pasted names, but keep letter case."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def _key(name: str) -> str:
    return folded(_exact(name))


def one_spelling(table: Path, header: str, typed: Mapping[str, str], role: str) -> list[str]:
    """A column's names, with each group spelt as it first is. `typed` has them by place, such as "row 3"."""
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    names = []
    for place, text in typed.items():
        name = " ".join(text.split())
        alike = spellings[plain_name(name).casefold()]
        if name not in alike:
            verdicts = {likeness(name, other, role): other for other in alike}
            if other := verdicts.get(Likeness.UNCLEAR):
                raise CellSelError(
                    f"{table} has '{other}' and, in {place}, '{name}' under {header}: "
                    "spell them alike if they are one group, or let more than letter case tell them apart."
                )
            alike[name] = alike[verdicts[Likeness.SAME]] if Likeness.SAME in verdicts else name
        names.append(alike[name])
    return names


def _names_in(sheet: Sheet, columns: Sequence[int], role: str) -> dict[int, str]:
    """Group names by line number. Several columns are joined, so that no two groups are ever pooled."""
    spelt = []
    for column in columns:
        header = sheet.header[column]
        typed = {
            f"row {line}": marked_if_logarithm(header, unescaped(row[column])) for line, row in sheet.rows
        }
        spelt.append(one_spelling(sheet.path, header, typed, role))
    names = {}
    for index, (line, _) in enumerate(sheet.rows):
        if any(parts := [each[index] for each in spelt]):
            if not all(parts):
                blank = sheet.header[columns[parts.index("")]]
                raise CellSelError(
                    f"{sheet.path} has nothing in row {line} under {blank}: fill it in, if only with 'none'."
                )
            names[line] = " / ".join(parts)
    return names


def _counts_in(sheet: Sheet, column: int) -> dict[int, float]:
    """Manual counts by line number. 1.234 could be 1234 or a mean of several counts, so it is refused."""
    rows = [row for row in sheet.rows if row[1][column].lower() not in _NOT_COUNTED]
    texts = [fields[column] for _, fields in rows]
    # ImageJ may give whole numbers three decimals.
    is_padded = len(texts) > 1 and all(text.endswith((".000", ",000")) for text in texts)
    counts = {}
    for (line, _), text, count in zip(
        rows, texts, replace(sheet, rows=rows).numbers([column])[0], strict=True
    ):
        if count < 0:
            raise CellSelError(f"{sheet.path} has a count below 0 in row {line}.")
        if may_be_thousands(text) and count < 1000 and not is_padded:
            raise CellSelError(
                f"{sheet.path} has the count {text} in row {line}, where '{text[-4]}' could mark decimals or "
                f"thousands: write {both_meanings(text)}."
            )
        counts[line] = count
    return counts


def _table_rows(sheet: Sheet, places: Mapping[str, Sequence[int]]) -> list[_TableRow]:
    rows: dict[int, GroupValues] = {line: {} for line, _ in sheet.rows}
    for role in ("condition", "replicate"):
        for line, name in _names_in(sheet, places.get(role, ()), role).items():
            rows[line][role] = name
    for column in places.get("manual_count", ()):
        for line, count in _counts_in(sheet, column).items():
            rows[line]["manual_count"] = count
    typed = []
    for line, fields in sheet.rows:
        image, series, name = (
            unescaped(fields[places[each][0]]) if places[each] else "" for each in IDENTIFYING_ROLES
        )
        typed.append(_TableRow(line, image, series, name, rows[line]))
    return typed


def _names_of(
    images: Sequence[Path], fields: Mapping[Path, FieldFiles | None], spelt: Callable[[str], str]
) -> tuple[dict[str, dict[Path, int]], dict[str, dict[Path, int]]]:
    """The images that each file name, and each folder name, could mean, with how many levels up it lies."""
    files: dict[str, dict[Path, int]] = defaultdict(dict)
    folders: dict[str, dict[Path, int]] = defaultdict(dict)
    as_fields = [(image, own.named(image)) for image, own in fields.items() if own]
    for image, called in (*as_fields, *zip(images, images, strict=True)):
        *above, name = map(spelt, full_path(called).parts[1:])
        for first in range(len(above) + 1):
            for last in (name, spelt(called.stem)):
                files["/".join([*above[first:], last])][image] = 0
            for end in range(first + 1, len(above) + 1):
                folders["/".join(above[first:end])][image] = len(above) + 1 - end
    # The name that counts.csv gives an image means that image, even if one in a subfolder shares it.
    for image, path in zip(images, relative_paths(images), strict=True):
        files[spelt(path.as_posix())] = {image: 0}
    return dict(files), dict(folders)
