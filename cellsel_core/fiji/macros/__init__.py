"""ImageJ macros, and giving them values."""

import re
from importlib.resources import files
from pathlib import Path


def macro(name: str, /, **values: str | Path) -> str:
    """The text of a macro of this folder, headed by a variable for each value."""
    header = "".join(f"var {variable} = {literal(value)};\n" for variable, value in values.items())
    return header + (files(__name__) / f"{name}.ijm").read_text(encoding="ascii")


def literal(value: str | Path) -> str:
    """Text stays text, and is ASCII: ImageJ's versions disagree on the encoding of a macro's file."""
    return '"' + re.sub(r'[^ -~]|["\\]', _spliced_in, str(value)) + '"'


def _spliced_in(character: re.Match[str]) -> str:
    units = memoryview(character[0].encode("utf-16", "surrogatepass")).cast("H")[1:]
    return f'" + fromCharCode({", ".join(map(str, units))}) + "'
