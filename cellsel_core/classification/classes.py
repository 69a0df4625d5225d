"""Classes as the user names them, and which cell a point with a class belongs to."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Region
from cellsel_core.marks import Dot

COLOURS = (
    "#e69f00", "#56b4e9", "#009e73", "#f0e442", "#cc79a7", "#d55e00",
    "#0072b2", "#ffffff", "#444444", "#882200", "#0022aa", "#aaccaa",
)  # fmt: skip
"""Okabe and Ito's colours for colour-blind eyes, then five that such eyes tell from those and each other."""
MOST_CLASSES = 30
_LONGEST_NAME = 80
_REACH = 1, 3, 3
"""In slices, rows and columns."""


@dataclass(frozen=True)
class CellClass:
    """A class of cell. `colour` is like "#e69f00", and `key` chooses the class in the window.

    The cells of a class that is not `is_counted` are dropped from the results, as debris would be.
    """

    name: str
    colour: str = COLOURS[0]
    key: str = ""
    is_counted: bool = True

    def __post_init__(self) -> None:
        name = unicodedata.normalize("NFC", " ".join(self.name.split()))
        if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
            raise CellSelError(f"A class needs a name of 1 to {_LONGEST_NAME} characters, not {name[:60]!r}.")
        if not re.fullmatch("#[0-9a-fA-F]{6}", self.colour):
            raise CellSelError(f"The colour of {name} must be like #e69f00, not '{self.colour[:20]}'.")
        object.__setattr__(self, "name", name)


class ClassDot(NamedTuple):
    """A point on a cell, as ([slice,] row, column), and the class that the user gave that cell."""

    dot: Dot
    name: str


def checked_classes(classes: Iterable[CellClass]) -> tuple[CellClass, ...]:
    """Refuse too many classes, and two of one name."""
    classes = tuple(classes)
    names = [each.name.casefold() for each in classes]
    if len(names) > MOST_CLASSES:
        raise CellSelError(f"There are {len(names):,} classes, but there can be at most {MOST_CLASSES}.")
    for at, each in enumerate(classes):
        if names[at] in names[:at]:
            raise CellSelError(f"There is already a class named {each.name}.")
    return classes


def classes_named(names: Iterable[str]) -> tuple[CellClass, ...]:
    """A class for each name, in alphabetical order. Names that differ only in letter case are one."""
    spellings = {CellClass(name).name.casefold(): name for name in reversed(list(dict.fromkeys(names)))}
    order = sorted(spellings, key=lambda name: (not name.isdecimal(), len(name) * name.isdecimal(), name))
    return tuple(CellClass(spellings[name], COLOURS[at % len(COLOURS)]) for at, name in enumerate(order))


def class_index(classes: Sequence[CellClass], name: str) -> int:
    """Find a class by its name, in any letter case."""
    names, wanted = [each.name.casefold() for each in classes], CellClass(name).name.casefold()
    if wanted not in names:
        known = (
            f"the classes are {', '.join(each.name for each in classes)}" if classes else "none was taught"
        )
        raise CellSelError(f"There is no class named {name}: {known}.")
    return names.index(wanted)


def cells_at(regions: Sequence[Region], dots: Sequence[Dot]) -> list[int | None]:
    """For each dot, the index of the cell that holds it or lies within three pixels, or one slice, of it."""
    if not regions:
        return [None] * len(dots)
    ndim = regions[0].ndim
    if wrong := {len(dot) for dot in dots} - {ndim}:
        raise CellSelError(f"The cells are {ndim}-D, but a point with a class has {wrong.pop()} coordinates.")
    reach = _REACH[-ndim:]
    starts, stops = np.split(np.array([region.box.grown(reach) for region in regions]).T.copy(), 2)
    found = []
    for dot in dots:
        pixel = np.round(dot).astype(int)[:, None]
        near = np.flatnonzero(((starts <= pixel) & (pixel < stops)).all(axis=0))
        gaps = [(_gap(regions[index], dot, reach), index) for index in near.tolist()]
        found.append(min(gaps)[1] if gaps and min(gaps)[0] <= 1 else None)
    return found


def _gap(region: Region, dot: Dot, reach: Sequence[int]) -> float:
    """As a share of the reach."""
    if region.holds(*dot):
        return 0.0
    return float(np.linalg.norm((np.argwhere(region.mask) + region.origin - dot) / reach, axis=1).min())
