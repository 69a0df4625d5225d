"""The rows of a table that are about one image, where the table names its images."""

import os
import re
from dataclasses import replace
from itertools import takewhile
from pathlib import Path, PurePosixPath

from cellsel_core.errors import CellSelError, Remedy
from cellsel_core.files.annotations import Backdrop, Importing
from cellsel_core.files.naming import folded, full_path, names_of
from cellsel_core.files.tables.csv_writing import unescaped
from cellsel_core.files.tables.sheets import Sheet
from cellsel_core.images.fields.members import FieldFiles, beside
from cellsel_core.images.finding import IMAGE_ENDINGS

_ENDING = "|".join(map(re.escape, sorted(IMAGE_ENDINGS)))
_FILE_NAME = re.compile(rf"(.+?)(?:\.ome)?(?:{_ENDING})(?: - .*| \(.*\))?")
"""Bio-Formats and QuPath add the series after a dash; Fiji a colour, and CellSel a plane, in brackets."""
_FIJI_PREFIXES = re.compile(r"^(c\d+-|(max|min|avg|sum|std|med|dup)_|(mask|result) of )+")
_FIJI_COPY = re.compile(r"(-\d)+$")


def rows_of_image(
    sheet: Sheet, column: int, backdrop: Backdrop | None, importing: Importing, *, are_titles: bool = False
) -> Sheet:
    """The rows whose `column` names the backdrop's image. A table that names only others is refused.

    With `are_titles`, the column is ImageJ's Label: a window's title, and perhaps a colon and a ROI's name.
    """
    names = [unescaped(fields[column]).replace("\\", "/") for _, fields in sheet.rows]
    if are_titles:
        names = [name.partition(":")[0] for name in names]
        if all(name.isdecimal() for name in names):
            return sheet
    field = backdrop.image.reading.files if backdrop and backdrop.image else None
    if backdrop and field and field.frames > 1 and (times := sheet.column("t")) is not None:
        own = _frame_files(field, full_path(Path(backdrop.file_name)))
        names = [
            own.get((fields[times], name), name) for (_, fields), name in zip(sheet.rows, names, strict=True)
        ]
    distinct = sorted(set(names))
    if len(distinct) > 1 and "" in distinct:
        line = sheet.rows[names.index("")][0]
        raise CellSelError(f"{sheet.path} names no image in row {line}, as other rows do: fill it in.")
    if not distinct or (len(distinct) == 1 and _cannot_be_checked(distinct[0], backdrop, are_titles)):
        return sheet
    if backdrop is None:
        raise CellSelError(f"{sheet.path} has rows of {len(distinct)} images", Remedy.GIVE_IMAGE)
    image = full_path(Path(backdrop.file_name))
    fits = {name: _fit(name, image, are_titles) for name in distinct}
    if not any(max(fits.values())) and field:
        others = field.named(image), *field.companions(image)
        fits = {name: max(_fit(name, other, are_titles) for other in others) for name in distinct}
    best = max(fits.values())
    if not any(best):
        if len(distinct) > 1:
            raise CellSelError(
                f"{sheet.path} has rows of {len(distinct)} images, but none of {backdrop.file_name}."
            )
        raise CellSelError(
            f"{sheet.path} is about {distinct[0]}, not {backdrop.file_name}: if they are the same picture, "
            f"correct or delete the column {sheet.header[column]}."
        )
    meant = [name for name in distinct if fits[name] == best]
    if len(set(map(folded, meant))) > 1:
        raise CellSelError(
            f"{sheet.path} has rows of {meant[0]} and of {meant[1]}, which could both be "
            f"{backdrop.file_name}: keep those of one."
        )
    rows = [row for row, name in zip(sheet.rows, names, strict=True) if name in meant]
    if len(rows) < len(names):
        importing.note(f"{sheet.path}: only the {len(rows)} rows of {meant[0]} were used, of {len(names)}.")
    return replace(sheet, rows=rows)


def _frame_files(field: FieldFiles, first: Path) -> dict[tuple[str, str], str]:
    """`cells.csv` names each frame's own file. By its `t` and that name, the like name of the first file."""
    names = {}
    for t in filter(field.first_of, range(field.frames)):
        names[str(t + 1), field.first_of(t)], parts = first.name, beside(first, field.first_of(t)).parts
        for depth in range(1, len(parts)):
            names[str(t + 1), "/".join(parts[-depth:])] = "/".join(first.parts[-depth:])
    return names


def _cannot_be_checked(name: str, backdrop: Backdrop | None, is_title: bool) -> bool:
    """Whether there is no file name to compare: for an array, or a Fiji window titled such as "mask"."""
    if backdrop is None or not name:
        return True
    is_array = backdrop.image is None and not _FILE_NAME.fullmatch(folded(backdrop.file_name))
    return is_array or (is_title and not _FILE_NAME.fullmatch(folded(name)))


def _fit(name: str, image: Path, is_title: bool) -> tuple[int, int]:
    """How exactly `name` spells the image's file name, and how many of its folders; (0, 0) for another."""
    path = PurePosixPath(folded(name))
    theirs, ours = path.parent.parts[::-1], [folded(folder) for folder in image.parent.parts[::-1]]
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(theirs, ours, strict=False))))
    # A full path may be that of another computer, but `control/a.tif` is never `drug/a.tif`.
    is_full = path.is_absolute() or ":/" in name
    if shared < (min(len(theirs), 1) if is_full else len(theirs)):
        return 0, 0
    if path.name in names_of(image):
        return 2, 2 * shared + (path.name == folded(image.name))
    stem, own = _stem(path.name), _stem(folded(image.name))
    original = _FIJI_PREFIXES.sub("", stem)
    if original == own != stem:
        return 1, shared
    # `a.czi` may since have been saved as `a.tif`, but an `a.png` or `a-1.tif` beside that is another image.
    is_alike = stem == own or (is_title and _FIJI_COPY.sub("", original) == own)
    beside = image.parent / PurePosixPath(name).name
    return (1, shared) if is_alike and not os.path.isfile(beside) else (0, 0)  # noqa: PTH113 (never raises)


def _stem(name: str) -> str:
    return match[1] if (match := _FILE_NAME.fullmatch(name)) else name
