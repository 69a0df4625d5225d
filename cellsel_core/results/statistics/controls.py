"""Which condition is the control, and the order in which conditions are shown."""

import re
import unicodedata
from collections.abc import Sequence

from cellsel_core.results.groups.group_names import condition_named
from cellsel_core.results.settings import ResultSettings
from cellsel_core.results.statistics.doses import PARTS, amounts_in, dose_in, doses_in, without_shared_parts

_UNTREATED = (
    "dmso|vehicle|veh",
    "control|ctrl|ctl|untreated|mock|sham|saline|pbs|none|(si|sh|sg)[ _-]?(control|ctrl)|scrambled?",
    "neg(ative)?[ _-]?(control|ctrl)",
)
"""The usual names of a control, the most telling first."""
_WILD_TYPE = "wt|wild[ _-]?type"
_DIGITS = re.compile(r"(\d+(?:\.\d+)?)")


def control_among(conditions: Sequence[str], settings: ResultSettings) -> str | None:
    """The condition that the others are compared with: the user's choice, or else one named like a control.

    There is none if two names are equally likely.
    """
    if settings.compare_with:
        return condition_named(settings.compare_with, conditions)
    telling = without_shared_parts(conditions)
    unstained = condition_named(settings.control or "", conditions)
    for count in range(1, len(_UNTREATED) + 1):
        words = "|".join((*_UNTREATED[:count], *[_WILD_TYPE] * (count > 1)))
        if named := [name for name in conditions if not _treatments(telling[name], words)]:
            # Of DMSO with EdU and without, the one that sets the threshold is not meant.
            named = [name for name in named if name != unstained] or named
            return named[0] if len(named) == 1 else None
    zeros = [name for name, dose in doses_in(conditions).items() if not dose.amount]
    return zeros[0] if len(zeros) == 1 else None


def zero_dose_of(series: str, conditions: Sequence[str], control: str | None) -> str | None:
    """The condition that is a series of doses without its compound, such as `KO / DMSO` for `KO / taxol`."""
    for name, dose in doses_in(conditions).items():
        if (dose.series, dose.amount) == (series, 0):
            return name
    parts, telling = set(series.split(PARTS)), without_shared_parts(conditions, amounts_only=True)
    # The series' other amounts, such as that of EdU, are those of its zero too.
    fixed = {part for part in parts if (amount := dose_in(part)) and not amount.series}
    parts -= fixed
    for name in sorted(conditions, key=lambda name: name != control):
        own = unicodedata.normalize("NFKC", telling[name]).split(PARTS)
        if not fixed.issubset(own):
            continue
        for part in fixed:
            own.remove(part)
        kept, is_treated = _treatments(PARTS.join(own), "|".join(_UNTREATED)), _is_treated(PARTS.join(own))
        if name == control and len(parts) == len(kept) == 1 and not is_treated:
            return name
        if kept <= parts and len(parts - kept) == 1 and not ((kept or fixed) and is_treated):
            return name
    return None


def in_order(conditions: Sequence[str], settings: ResultSettings) -> list[str]:
    """The control, then the user's order, then the rest, with names that differ by a number sorted by it."""
    keys = {name: _stem_and_numbers(name) for name in conditions}
    keys |= {name: (dose.series, [dose.amount]) for name, dose in doses_in(conditions).items()}
    stems = {stem: place for place, stem in enumerate(dict.fromkeys(stem for stem, _ in keys.values()))}
    rest = sorted(conditions, key=lambda name: (stems[keys[name][0]], keys[name][1]))
    wanted = [condition_named(name, conditions) for name in names_in(settings.order, conditions)]
    control = control_among(conditions, settings)
    return list(dict.fromkeys(filter(None, [None if control in wanted else control, *wanted, *rest])))


def names_in(order: Sequence[str], conditions: Sequence[str]) -> list[str]:
    """Split typed lists at their commas, except in the name of a condition."""
    parts = ([text] if condition_named(text, conditions) else text.split(",") for text in order)
    return [name.strip() for names in parts for name in names if name.strip()]


def _treatments(condition: str, words: str) -> set[str]:
    """The parts of a name that are neither one of `words` nor the amount of one, as in `DMSO 0.1%`."""
    while (dose := dose_in(condition)) and dose.series:
        condition = dose.series
    # The 0 beside a solvent, in a column of logarithms, is no dose either.
    parts = [part for part in condition.split(PARTS) if part != "log 0"] or [condition]
    return {part for part in parts if not re.fullmatch(f"({words})([ _-](control|only))?", part, re.I)}


def _is_treated(condition: str) -> bool:
    return any(dose.amount for dose in amounts_in(condition)) or bool(
        re.fullmatch(_WILD_TYPE, condition, re.I)
    )


def _stem_and_numbers(condition: str) -> tuple[str, list[float]]:
    parts = _DIGITS.split(condition)
    return "".join(parts[::2]), [float(number) for number in parts[1::2]]
