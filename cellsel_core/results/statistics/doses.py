"""Read doses from the names of conditions, such as `taxol 10 nM` or `taxol / 0.5`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from cellsel_core.results.groups.group_names import Likeness, likeness
from cellsel_core.typed_numbers import may_be_thousands

PARTS = " / "
"""What joins the columns of a table into one condition."""
MIN_DOSES = 5
"""Zero included. A curve of four parameters can pass through any four."""
LOGARITHMS = "the doses are logarithms or negative: type the doses themselves, such as 3.16 nM for -8.5"
_PREFIXES = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1.0}
_NUMBER = r"(?<![\d.])(?P<number>(?:[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?|\d+(?:[.,p]\d+)?|\.\d+)(?:e[-+]?\d+)?)"
_UNIT = r"(?P<prefix>[pnuμm]?)(?P<base>(?-i:M)|(?<=[pnuμm])m|(?:g|i?u|mol)[/_-](?:[mu]?l|kg)|gy|%)"
_WITH_UNIT = re.compile(rf"{_NUMBER}[ _]?{_UNIT}(?![^\W_])", re.IGNORECASE)
_BARE = re.compile(rf"(?:^|(?<={PARTS})){_NUMBER}(?=$|{PARTS})", re.IGNORECASE)
_POWER_OF_TEN = re.compile(r"(?:(?<=\d) ?[x×*] ?(10)|(?<![\d.])10)(?:\^[-−]|[-−](?=\d+ ?M\b))(\d\d?)")
# The hyphen of `taxol -1uM` is no minus.
_LOGARITHM = re.compile(
    rf"(?:(?:^|(?<={PARTS}))(?:log [-−–]?|[-−–])|(?<=[ _])[-−–](?=[\d.,]+(?: ?M)?(?:$|{PARTS})))"
    rf"[\d.,]*\d(?i: ?{_UNIT})?(?=$|{PARTS})"
)
_LOG_HEADER = re.compile(r"(?<![a-z])log(?![a-z])|log[pnuµμm]?m\b|(log|\bln[\W_]*)(dose|conc)", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?")


class Dose(NamedTuple):
    """`series` is the rest of the name. `amount` is in `base` units, such as M, and `unit` is as typed.

    `note` says how a name that leaves room for doubt was read.
    """

    series: str
    amount: float
    base: str
    unit: str
    unit_size: float
    note: str = ""


def marked_if_logarithm(header: str, text: str) -> str:
    """Write `log` before a number that its header calls one, or 0.5 would pass for a dose."""
    is_log = _LOG_HEADER.search(header) and re.fullmatch(r"[-−–]?[\d.,]*\d", text)
    return f"log {text}" if is_log else text


def doses_in(conditions: Sequence[str]) -> dict[str, Dose]:
    """The doses of those that name one. Beside `6,25`, the comma of `3,125` marks decimals too."""
    return dict(_doses_in(tuple(conditions)))


# Each of a plate's hundreds of conditions asks again, for its zero.
@lru_cache(maxsize=4)
def _doses_in(conditions: tuple[str, ...]) -> dict[str, Dose]:
    names = without_shared_parts(conditions, amounts_only=True)
    logarithms = logarithms_in(conditions)
    numbers = (match["number"] for name in names.values() for match in _amounts(name))
    has_commas = any("," in number and not _THOUSANDS.fullmatch(number) for number in numbers)
    readings = {name: amounts_in(names[name], decimal_comma=has_commas) for name in conditions}
    alike: dict[int, list[list[Dose]]] = defaultdict(list)
    for amounts in filter(None, readings.values()):
        alike[len(amounts)].append(amounts)
    places = {count: _place_of_dose(each) for count, each in alike.items()}
    doses: dict[str, Dose] = {}
    spellings: dict[str, str] = {}
    for name, amounts in readings.items():
        if amounts and name not in logarithms:
            dose = amounts[place := places[len(amounts)]]
            if len(amounts) > 1:
                dose = dose._replace(
                    note=f"of the {len(amounts)} amounts in each condition, no. {place + 1} is taken for the "
                    "dose: ignore any column that is no dose"
                )
            # `Taxol 1 µM` belongs on the curve of `taxol 10 nM`.
            first = spellings.setdefault(dose.series.casefold(), dose.series)
            is_respelt = first != dose.series and likeness(first, dose.series) is Likeness.SAME
            doses[name] = dose._replace(series=first) if is_respelt else dose
    return doses


def logarithms_in(conditions: Sequence[str]) -> dict[str, str]:
    """The series of each that has a logarithm. Beside -1 and -2, 0 and 1 are logarithms too."""
    names = without_shared_parts(conditions)
    series = {name: _rest(match) for name, own in names.items() if (match := _LOGARITHM.search(_plain(own)))}
    known = set(series.values())
    beside = {name: dose.series for name in names for dose in amounts_in(names[name]) if dose.series in known}
    return beside | series


def without_shared_parts(conditions: Sequence[str], *, amounts_only: bool = False) -> dict[str, str]:
    """Each name less the parts that all have. 0.1% of DMSO in every well is neither dose nor treatment."""
    parts = {name: name.split(PARTS) for name in conditions}
    for part in parts[conditions[0]].copy() if len(parts) > 1 else ():
        if all(part in each for each in parts.values()) and (not amounts_only or _amounts(part)):
            for each in parts.values():
                each.remove(part)
    return {name: PARTS.join(each) for name, each in parts.items()}


def amounts_in(condition: str, *, decimal_comma: bool = False) -> list[Dose]:
    """Each number with a unit of dose, or that stands alone as a part of the name, as if it were the dose."""
    return [_dose_at(match, decimal_comma=decimal_comma) for match in _amounts(condition)]


def dose_in(condition: str) -> Dose | None:
    """The dose in a name that is read on its own."""
    return amounts[_place_of_dose([amounts])] if (amounts := amounts_in(condition)) else None


def _place_of_dose(readings: Sequence[Sequence[Dose]]) -> int:
    """Of several amounts, such as a drug's and EdU's, the dose is the one with the most steps."""

    def rank(place: int) -> tuple[int, bool, int, int]:
        steps = len({each[place].amount for each in readings})
        # Where either would make a curve, a number with no unit may be a time or a density.
        return min(steps, MIN_DOSES - 1), any(each[place].base for each in readings), steps, place

    return max(range(len(readings[0])), key=rank)


def _dose_at(match: re.Match[str], *, decimal_comma: bool) -> Dose:
    number, prefix, base = (match.groupdict().get(part, "") for part in ("number", "prefix", "base"))
    is_grouped = _THOUSANDS.fullmatch(number) and not (decimal_comma and may_be_thousands(number))
    number = number.replace(",", "") if is_grouped else re.sub("[,pP]", ".", number)
    prefix = prefix.lower().replace("μ", "u")
    base = "M" if base == "m" else re.sub("[_-]", "/", base)
    size = _PREFIXES[prefix]
    # Rounded, so that 1000 nM is the same dose as 1 µM.
    amount = float(f"{float(number) * size:.12g}")
    return Dose(_rest(match), amount, base.lower(), prefix.replace("u", "µ") + base, size)


def _rest(match: re.Match[str]) -> str:
    parts = (match.string[: match.start()] + match.string[match.end() :]).split(PARTS)
    return PARTS.join(filter(None, (part.strip(" _-,()") for part in parts)))


def _amounts(condition: str) -> list[re.Match[str]]:
    name = _plain(condition)
    return sorted([*_BARE.finditer(name), *_WITH_UNIT.finditer(name)], key=re.Match.start)


def _plain(condition: str) -> str:
    """With `3x10^-8` as `3e-8`, or else `10-8 M` would be 8 M."""
    name = unicodedata.normalize("NFKC", condition)
    return _POWER_OF_TEN.sub(lambda match: f"{'' if match[1] else 1}e-{match[2]}", name)
