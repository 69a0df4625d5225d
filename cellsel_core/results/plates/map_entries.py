"""What both forms of plate map are read into, and the words and amounts that they share."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

from cellsel_core.results.plates.plate_map import Well, plate_key

_PLATE_TITLE = re.compile(r"plate[\W_]*(\d+|\b[a-z]\b)", re.IGNORECASE)
_UNIT_IN_HEADER = re.compile(
    r"(.+?)[\s_]*(?:[(\[]\s*(?P<any>[^()\[\]]+?)\s*[)\]]|(?<=[\s_])(?P<molar>[pnuµμm]M))"
)
UNIT = re.compile(r"[pnuµμm]?M|[pnuµμm]?g/[mµμu]?[lL]|%")
AMOUNT = re.compile(rf"(\d*[.,]?\d+(?:[eE][-+]?\d{{1,2}})?)\s*({UNIT.pattern})?")
FULL_WIDTH_TO_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
MINUS = "-", "–", "\N{MINUS SIGN}"
_DITTO = '"', "''", "\N{RIGHT DOUBLE QUOTATION MARK}", "\N{DITTO MARK}", "ditto"
EMPTY = "", *MINUS, "na", "n/a", "nan", "#n/a", *_DITTO
DOSE = "dose", "conc"


class Entry(NamedTuple):
    well: Well
    column: str
    text: str


def plate_named(title: str, known: Collection[str]) -> str:
    if title and plate_key(title) in known:
        return title
    return match[0] if (match := _PLATE_TITLE.match(title)) else ""


def name_and_unit(header: str) -> tuple[str, str]:
    header = " ".join(header.translate(FULL_WIDTH_TO_ASCII).split()).rstrip(":")
    match = _UNIT_IN_HEADER.fullmatch(header)
    return (match[1], match["any"] or match["molar"]) if match else (header, "")
