"""Format names and values for headings, table cells and file names."""

import re
from collections.abc import Mapping, Sequence

from cellsel_core.portability import unreserved

_UNITS = {
    **{
        f"_{length}_per_{time}": f" ({shown}/{time})"
        for length, shown in (("um", "µm"), ("px", "px"))
        for time in ("min", "frame")
    },
    "_per_mm2": " per mm²",
    "_per_mm3": " per mm³",
    "_um3": " (µm³)",
    "_mm3": " (mm³)",
    "_um2": " (µm²)",
    "_mm2": " (mm²)",
    "_um": " (µm)",
    "_px": " (px)",
}
_FIXED_HEADINGS = {"sd": "SD", "sem": "SEM", "n": "n", "n_is": "n is", "z": "z", "t": "t"} | {
    "ci95_low": "95% CI from",
    "ci95_high": "95% CI to",
    "p_value": "p",
    "p_adjusted": "p (Holm)",
    "t_statistic": "t",
    "ec50": "EC50",
    "r_squared": "R²",
}
_BEFORE_CHANNEL_NUMBER = re.compile(
    r"\b(positive|weak|moderate|strong|H-score|grade|mean|min|max|sd|sum|ratio|background|saturated)"
    r"(?= \d\d?( |$))"
)


def heading(column: str) -> str:
    """A column's name for display: `mean_area_um2` becomes "Mean area (µm²)"."""
    if column in _FIXED_HEADINGS:
        return _FIXED_HEADINGS[column]
    column = column.replace("percent_class_", "percent_")
    column = re.sub(r"(time|^start|^end)_(min|frames)$", r"\1 (\2)", column)
    ending = next((ending for ending in _UNITS if column.endswith(ending)), "")
    words = column.removesuffix(ending).replace("percent_", "% ").replace("_", " ").replace("feret", "Feret")
    words = re.sub(r"\bnc ratio", "N/C ratio", re.sub(r"^h score", "H-score", words))
    words = _BEFORE_CHANNEL_NUMBER.sub(r"\1 channel", words)
    return words[:1].upper() + words[1:] + _UNITS.get(ending, "")


def uninformative_columns(rows: Sequence[Mapping[str, object]]) -> set[str]:
    """The columns not worth showing, such as `z` with one slice, or `message` when all are empty."""
    defaults = {"series": 1, "z": 1, "t": 1, "message": "", "warning": "", "reviewed": False}
    return {name for name, value in defaults.items() if all(row.get(name, value) == value for row in rows)}


def format_value(value: object) -> str:
    """Format a value for a table: four significant figures, and no exponent for a large number."""
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return str(value)


def format_p(p_value: float) -> str:
    """Such as "p = 0.012". A value near 0.05 gets one more digit."""
    digits = 3 if 0.049 < p_value < 0.051 else 2
    return "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.{digits}g}"


def safe_file_name(text: str) -> str:
    """Turn a name that a user typed into one part of a path that is valid on every system."""
    plain = "".join(each if each.isalnum() or each in "-_ " else "_" for each in text)
    return unreserved(plain.strip()[:80].rstrip() or "_")
