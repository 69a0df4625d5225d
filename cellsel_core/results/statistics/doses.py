"""Read doses from the names of conditions, such as `taxol 10 nM` or `taxol / 0.5`."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from cellsel_core.results.groups.group_names import Likeness, likeness
from cellsel_core.typed_numbers import may_be_thousands

PARTS = " / "
"""What joins the columns of a table into one condition."""
_PREFIXES = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1.0}
_NUMBER = r"(?<![\d.])(?P<number>(?:[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?|\d+(?:[.,p]\d+)?|\.\d+)(?:e[-+]?\d+)?)"
_UNIT = r"(?P<prefix>[pnuμm]?)(?P<base>(?-i:M)|(?<=[pnuμm])m|(?:g|i?u|mol)[/_-](?:[mu]?l|kg)|gy|%)"
_WITH_UNIT = re.compile(rf"{_NUMBER}[ _]?{_UNIT}(?![^\W_])", re.IGNORECASE)
_BARE = re.compile(rf"(?:^|(?<={PARTS})){_NUMBER}(?=$|{PARTS})", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?")


class Dose(NamedTuple):
    """`series` is the rest of the name. `amount` is in `base` units, such as M, and `unit` is as typed."""

    series: str
    amount: float
    base: str
    unit: str
    unit_size: float


def doses_in(conditions: Sequence[str]) -> dict[str, Dose]:
    """The doses of those that name one. Beside `6,25`, the comma of `3,125` marks decimals too."""
    names = without_shared_parts(conditions, amounts_only=True)
    numbers = (match["number"] for match in map(_last_dose, names.values()) if match)
    has_commas = any("," in number and not _THOUSANDS.fullmatch(number) for number in numbers)
    doses: dict[str, Dose] = {}
    spellings: dict[str, str] = {}
    for name in conditions:
        if dose := dose_in(names[name], decimal_comma=has_commas):
            # `Taxol 1 µM` belongs on the curve of `taxol 10 nM`.
            first = spellings.setdefault(dose.series.casefold(), dose.series)
            is_respelt = first != dose.series and likeness(first, dose.series) is Likeness.SAME
            doses[name] = dose._replace(series=first) if is_respelt else dose
    return doses


def without_shared_parts(conditions: Sequence[str], *, amounts_only: bool = False) -> dict[str, str]:
    """Each name less the parts that all have. 0.1% of DMSO in every well is neither dose nor treatment."""
    parts = {name: name.split(PARTS) for name in conditions}
    for part in parts[conditions[0]].copy() if len(parts) > 1 else ():
        if all(part in each for each in parts.values()) and (not amounts_only or _last_dose(part)):
            for each in parts.values():
                each.remove(part)
    return {name: PARTS.join(each) for name, each in parts.items()}


def dose_in(condition: str, *, decimal_comma: bool = False) -> Dose | None:
    if not (match := _last_dose(condition)):
        return None
    name = match.string
    number, prefix, base = (match.groupdict().get(part, "") for part in ("number", "prefix", "base"))
    is_grouped = _THOUSANDS.fullmatch(number) and not (decimal_comma and may_be_thousands(number))
    number = number.replace(",", "") if is_grouped else re.sub("[,pP]", ".", number)
    prefix = prefix.lower().replace("μ", "u")
    base = "M" if base == "m" else re.sub("[_-]", "/", base)
    rest = (part.strip(" _-,()") for part in (name[: match.start()] + name[match.end() :]).split(PARTS))
    size = _PREFIXES[prefix]
    # Rounded, so that 1000 nM is the same dose as 1 µM.
    amount = float(f"{float(number) * size:.12g}")
    return Dose(PARTS.join(filter(None, rest)), amount, base.lower(), prefix.replace("u", "µ") + base, size)


def _last_dose(condition: str) -> re.Match[str] | None:
    """The last number with a unit of dose, or else the last that stands alone as a part of the name."""
    name = unicodedata.normalize("NFKC", condition)
    return [None, *_BARE.finditer(name), *_WITH_UNIT.finditer(name)][-1]
