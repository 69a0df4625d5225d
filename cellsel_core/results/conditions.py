"""Each image's condition, replicate and manual count: from its folders, or from a table that a user typed."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cellsel_core.errors import CellSelError
from cellsel_core.files.naming import folded, full_path, relative_paths
from cellsel_core.files.sheets import Sheet, read_sheet
from cellsel_core.files.tables import unguarded

_HEADERS = {
    "image": ("image", "imagename", "file", "filename", "folder", "name", "path"),
    "condition": ("condition", "group", "treatment", "genotype"),
    "replicate": ("replicate", "animal", "mouse", "rat", "subject", "donor", "patient", "rep"),
    "manual_count": ("manualcount", "manual", "handcount", "count", "cellcount", "cells"),
}
_NO_PART_OF_HEADER = re.compile(r"^biological|[\W_]|(?<=.)(id|no\.?|number)$")
_NOT_COUNTED = ("", "na", "n/a", "nan", "-")

Typed = dict[str, str | float]


def from_folders(images: Sequence[Path]) -> list[tuple[str, str]]:
    """Below the folder that holds them all, the first folder is the condition, the second the replicate."""
    parts = [(*path.parent.parts, "", "") for path in relative_paths(images)]
    return [(each[0], each[1]) for each in parts]


def read_image_table(path: Path, images: Sequence[Path], wanted: Sequence[str]) -> dict[Path, Typed]:
    """The `wanted` columns for each image that a row names: by path, file name, stem, or a folder above it.

    A row for a file outranks one for its folder. A name that fits several files is refused.
    """
    names = " or ".join(name.replace("_", " ") for name in wanted)

    def is_header(fields: list[str]) -> bool:
        return bool(_columns(fields, "image")) and any(_columns(fields, name) for name in wanted)

    sheet = read_sheet(path, is_header, f"image and {names}")
    files, folders = _names_of(images)
    found: dict[Path, dict[str, tuple[int, str | float]]] = defaultdict(dict)
    for line, name, values in _typed_rows(sheet, wanted):
        key = folded(name.replace("\\", "/").strip("/").removeprefix("./"))
        fitting = files.get(key) or folders.get(key, {})
        if key in files and len(fitting) > 1:
            first, second, *_ = fitting
            raise CellSelError(
                f"{path} names '{name}' in row {line}, which fits both {first} and {second}: "
                "add the folder or the ending."
            )
        for image, rank in fitting.items():
            for column, value in values.items():
                if column == "manual_count" and key not in files:
                    raise CellSelError(f"{path} gives a count for the folder '{name}' in row {line}.")
                earlier_rank, earlier = found[image].setdefault(column, (rank, value))
                if rank == earlier_rank and value != earlier:
                    raise CellSelError(f"{path} gives {image.name} both '{earlier}' and '{value}'.")
                if rank < earlier_rank:
                    found[image][column] = rank, value
    if not found:
        raise CellSelError(f"{path} has no {names} for any of these images, such as {images[0].name}.")
    return {image: {name: value for name, (_, value) in row.items()} for image, row in found.items()}


def _columns(header: Sequence[str], meaning: str) -> list[list[int]]:
    """The columns under each of a meaning's headers that is there, the most telling first."""
    plain = [_NO_PART_OF_HEADER.sub("", field.casefold()) for field in header]
    matches = (
        [i for i, field in enumerate(plain) if field in (name, f"{name}s")] for name in _HEADERS[meaning]
    )
    return list(filter(None, matches))


def _places(sheet: Sheet, meaning: str) -> list[int]:
    """The columns that a meaning is read from. Those left wholly blank say nothing."""
    found = _columns(sheet.header, meaning)
    for columns in found:
        if len(columns) > 1:
            raise CellSelError(f"{sheet.path} has {len(columns)} columns named {sheet.header[columns[0]]}.")
    places = [column for (column,) in found]
    if meaning in ("image", "manual_count"):
        return places[:1]
    places = sorted(column for column in places if any(fields[column] for _, fields in sheet.rows))
    if meaning == "replicate" and len(places) > 1:
        first, second = (sheet.header[column] for column in places[:2])
        raise CellSelError(
            f"{sheet.path} has both {first} and {second}, and either could be what n counts: "
            "rename or remove the other."
        )
    return places


def _names_in(sheet: Sheet, columns: Sequence[int]) -> dict[int, str]:
    """By line, in one spelling. Several columns make one name, so that no two groups are ever pooled."""
    spellings: dict[str, str] = {}
    names = {}
    for line, fields in sheet.rows:
        parts = [" ".join(unguarded(fields[column]).split()) for column in columns]
        if any(parts):
            if not all(parts):
                blank = sheet.header[columns[parts.index("")]]
                raise CellSelError(f"{sheet.path} has nothing in row {line} under {blank}.")
            name = " / ".join(parts)
            names[line] = spellings.setdefault(folded(name), name)
    return names


def _typed_rows(sheet: Sheet, wanted: Sequence[str]) -> list[tuple[int, str, Typed]]:
    places = {meaning: _places(sheet, meaning) for meaning in ("image", *wanted)}
    rows: dict[int, Typed] = {line: {} for line, _ in sheet.rows}
    for meaning in ("condition", "replicate"):
        for line, name in _names_in(sheet, places.get(meaning, ())).items():
            rows[line][meaning] = name
    for column in places.get("manual_count", ()):
        counted = replace(
            sheet, rows=[row for row in sheet.rows if row[1][column].lower() not in _NOT_COUNTED]
        )
        for (line, _), count in zip(counted.rows, counted.numbers([column])[0], strict=True):
            if count < 0:
                raise CellSelError(f"{sheet.path} has a count below 0 in row {line}.")
            rows[line]["manual_count"] = count
    return [(line, unguarded(fields[places["image"][0]]), rows[line]) for line, fields in sheet.rows]


def _names_of(images: Sequence[Path]) -> tuple[dict[str, dict[Path, int]], dict[str, dict[Path, int]]]:
    """What each name could mean, as a file and as a folder, with how far above the image that lies."""
    files: dict[str, dict[Path, int]] = defaultdict(dict)
    folders: dict[str, dict[Path, int]] = defaultdict(dict)
    for image in images:
        *above, name = map(folded, full_path(image).parts[1:])
        for first in range(len(above) + 1):
            for last in (name, folded(image.stem)):
                files["/".join([*above[first:], last])][image] = 0
            for end in range(first + 1, len(above) + 1):
                folders["/".join(above[first:end])][image] = len(above) + 1 - end
    # The name that counts.csv gives an image means that image, even if one in a subfolder shares it.
    for image, path in zip(images, relative_paths(images), strict=True):
        files[folded(path.as_posix())] = {image: 0}
    return dict(files), dict(folders)
