"""The names under which images' results are written."""

import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from cellsel_core.images.plane import Position


def full_path(path: Path) -> Path:
    """Absolute and tidy. Links are not followed, since a linked image goes by the link's name."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def relative_paths(images: Sequence[Path]) -> list[Path]:
    """Each image's path from the deepest folder that holds them all."""
    parts = [full_path(image).parts for image in images]
    levels = zip(*(each[:-1] for each in parts), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    # Only images on different Windows drives share nothing.
    return [Path(*each[shared:]) if shared else Path(each[0].strip(":\\"), *each[1:]) for each in parts]


def folded(name: str) -> str:
    """Names that fold alike are one file on Windows or a Mac."""
    return unicodedata.normalize("NFC", name).casefold()


def output_names(images: Sequence[Path]) -> list[str]:
    """A distinct name for each image, to which an ending is added: `a` for `a.tif`.

    Names that would collide get their folders (`ctrl/a`), then their own endings (`a.png`), then a number.
    """
    paths = relative_paths(images)
    names = [path.stem for path in paths]
    for longer in (
        [(path.parent / path.stem).as_posix() for path in paths],
        [path.as_posix() for path in paths],
    ):
        uses = Counter(map(folded, names))
        names = [long if uses[folded(name)] > 1 else name for name, long in zip(names, longer, strict=True)]
    return numbered_apart(names)


def numbered_apart(names: Sequence[str]) -> list[str]:
    """A name that an earlier one has taken gets the first free number: `a-2`."""
    names, wanted, taken = list(names), set(map(folded, names)), set()
    for index, name in enumerate(names):
        number = 1
        while folded(names[index]) in taken or (number > 1 and folded(names[index]) in wanted):
            number += 1
            names[index] = f"{name}-{number}"
        taken.add(folded(names[index]))
    return names


def plane_suffix(position: Position, positions: Sequence[Position]) -> str:
    """Such as `_t3_z2`: the axes on which `positions` differ, counted from 1. Empty for a single plane."""
    axes = (("s", "series"), ("t", "t"), ("z", "z"))
    return "".join(
        f"_{letter}{(getattr(position, axis) or 0) + 1}"
        for letter, axis in axes
        if any(getattr(other, axis) != getattr(position, axis) for other in positions)
    )


def plane_columns(position: Position) -> dict[str, object]:
    """How a table's row says which plane it is of, counted from 1."""
    series, z, t = position
    return {"series": series + 1, "z": "max" if z is None else z + 1, "t": t + 1}
