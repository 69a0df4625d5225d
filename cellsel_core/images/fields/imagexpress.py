"""Telling ImageXpress's shortest names from people's own: `P01_w1.tif` may be a patient and a week."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import tifffile

from cellsel_core.errors import CellSelError
from cellsel_core.images.fields.conventions import IMAGEXPRESS
from cellsel_core.images.fields.patterns import ParsedName
from cellsel_core.images.fields.plain_names import ChannelQuestion
from cellsel_core.images.formats.choice import plain_errors

_SHORT_NAME = re.compile(r".*\d_w\d")
_FEWEST_ROWS = 3
"""Two letters may well be controls and patients."""


def doubtful_names(names: Sequence[ParsedName]) -> list[ParsedName]:
    """The names that fit ImageXpress's, in folders where nothing else shows that they are of a plate."""
    folders = defaultdict(list)
    for name in names:
        if name.naming == IMAGEXPRESS:
            folders[name.path.parent].append(name)
    return [name for own in folders.values() if not _is_a_plate(own) for name in own]


def question_about(doubtful: Sequence[ParsedName]) -> ChannelQuestion | None:
    """None if no two of them would be one field."""
    fields = defaultdict(list)
    for name in doubtful:
        fields[name.key].append(name)
    if not (files := next((own for own in fields.values() if len(own) > 1), None)):
        return None
    has_plate, has_site = bool(files[0].plate), files[0].site is not None
    pattern = "{plate}_" * has_plate + "{well}" + "_s{site}" * has_site + "_w{channel}"
    alike = [name for name in doubtful if (bool(name.plate), name.site is not None) == (has_plate, has_site)]
    return ChannelQuestion(files, alike, pattern)


def _is_a_plate(names: Sequence[ParsedName]) -> bool:
    first = names[0].path
    return (
        any(not _SHORT_NAME.fullmatch(name.path.stem) or name.z or name.t for name in names)
        # A plate is used from its top, while people's codes are initials, as in `study_P01_s1_w1`.
        or any(name.plate and name.site and name.well[0] in "AB" for name in names)
        or len({name.well[0] for name in names}) >= _FEWEST_ROWS
        or any(first.parent.glob("*.[hH][tT][dD]"))
        or _is_from_metamorph(first)
    )


def _is_from_metamorph(path: Path) -> bool:
    """ImageXpress's software is built on MetaMorph, and writes the same metadata."""
    with suppress(CellSelError), plain_errors(path), tifffile.TiffFile(path) as file:
        return bool(file.is_metaseries or file.is_stk)
    return False
