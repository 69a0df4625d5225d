"""How the makers of microscopes name their files. docs/fields.md has an example of each."""

import re
from contextlib import suppress
from datetime import date
from pathlib import Path

from cellsel_core.images.fields.patterns import GUID, ParsedName, parsed, without_ending

IMAGEXPRESS, METAMORPH, INCUCYTE, LEICA = "ImageXpress", "MetaMorph", "Incucyte", "Leica"
_WELL = r"(?P<well>[A-Z]{1,2}\d\d)"
_PLATE = r"(?:(?P<plate>[^/]+)_)?"

_NAMES = [
    (
        "Opera or Operetta",
        r"r(?P<row>\d\d+)c(?P<column>\d\d+)f(?P<site>\d\d+)(?P<z>p\d\d+)(?P<channel>-ch\d+)"
        r"(?:(?P<t>sk\d+|t\d+)(?P<ignore>fk\d+fl\d+)?)?",
    ),
    (
        "CellVoyager",
        rf"{_PLATE}{_WELL}_(?P<t>T\d{{4}})F(?P<site>\d{{3}})L\d\d(?P<ignore>A\d\d)(?P<z>Z\d+)(?P<channel>C\d\d)",
    ),
    (
        "ScanR",
        r"(?:(?P<well>[A-Z]{1,2}\d\d?)|[^/]*)--W\d{5}--P(?P<site>\d{5})(?P<z>--Z\d{5})(?P<t>--T\d{5})"
        r"(?P<channel>--[^/]+)",
    ),
    (
        "EVOS",
        rf"(?P<plate>[^/]+_T?[RDM]\d*)(?P<t>_p\d+)(?P<z>_z\d+)?_\d+_{_WELL}f(?P<site>\d\d+)(?P<channel>d\d)",
    ),
    ("ArrayScan", rf"{_PLATE}{_WELL}f(?P<site>\d\d+)(?P<channel>d\d)"),
    (
        "Cytation",
        r"(?P<well>[A-Z]{1,2}\d\d?)_-?\d\d?(?P<ignore>_\d)_(?P<site>\d+)(?P<z>Z\d+)?"
        r"(?P<channel>_[A-Za-z][^/]*)(?P<t>_\d{3})",
    ),
    (
        INCUCYTE,
        rf"{_PLATE}(?P<well>[A-Z]\d\d?)_(?P<site>\d+)(?P<t>_(?:\d{{4}}y\d\dm)?\d\d+d_?\d\dh\d\dm)",
    ),
    (
        "Keyence",
        r"[^/]*?(?:(?P<t>_T\d{4})_XY\d+|XY\d+|_\d{5})(?:_\d{5})?(?P<z>_Z\d{3})?(?P<channel>_CH\d)",
    ),
    (
        "Leica MatrixScreener",
        r"[^/]+(?P<ignore>--L\d{4})--[^/]*?X\d\d--Y\d\d(?P<t>--T\d{4})(?P<z>--Z\d+)?(?P<channel>--C\d\d)",
    ),
    (LEICA, r"[^/]+?(?P<t>_t\d+)?(?:_s\d+)?(?P<z>_z\d+)?(?:_RAW)?(?P<channel>_ch0\d)(?:_SV)?"),
    (
        IMAGEXPRESS,
        rf"{_PLATE}{_WELL}(?=_s\d|_w\d|_?{GUID})(?:_s(?P<site>\d+))?(?P<channel>_w\d)?"
        rf"(?P<z2>_z\d+)?(?P<t2>_t\d+)?(?P<ignore>_?{GUID})?",
    ),
    (
        # Without the wavelength's name, w1 and w2 may as well be weeks or wells.
        METAMORPH,
        r"[^/]+?(?P<channel>_w\d(?:[A-Za-z]{2}|\d{3})[^/]*?)(?:_s\d+)?(?P<t>_t\d+)?",
    ),
]
_FOLDERS = {IMAGEXPRESS: r"(?P<t>TimePoint_\d+/)?(?P<z>ZStep_\d+/)?"}
_CONVENTIONS = [(maker, re.compile(f"{_FOLDERS.get(maker, '')}{name}")) for maker, name in _NAMES]
_ACQUISITION_FOLDERS = re.compile(r"(?<=/)(?:TimePoint_\d+/)?(?:ZStep_\d+/)?[^/]*$")


def parse_by_maker(path: Path) -> ParsedName:
    """By the first convention that fits. If none does, the result's `naming` is empty."""
    text = without_ending(path)
    for maker, convention in _CONVENTIONS:
        start = text.rfind("/") + 1
        if maker == IMAGEXPRESS and (folders := _ACQUISITION_FOLDERS.search(text)):
            start = folders.start()
        if match := convention.fullmatch(text, start):
            return _refined(parsed(path, match, maker), match)
    return ParsedName(path, text)


def _refined(name: ParsedName, match: re.Match[str]) -> ParsedName:
    if name.naming == METAMORPH:
        name.channel, name.channel_number = name.channel[2:], int(name.channel[1])
    elif name.naming == "Cytation":
        name.channel_number = int(match["ignore"][1:])
    elif name.naming == INCUCYTE:
        *month, day, hours, minutes = map(int, re.findall(r"\d+", match["t"]))
        with suppress(ValueError):
            days = date(month[0], month[1], day).toordinal() if month else day
            name.t, name.seconds_per_t = (days * 24 + hours) * 60 + minutes, 60
    return name
