"""Which planes make a movie: the frames of one file, or the numbered images of one folder."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cellsel_core.files.naming import made_unique, output_names, plane_suffixes
from cellsel_core.images.fields.frame_numbers import with_skipped
from cellsel_core.images.plane import Position
from cellsel_core.portability import unreserved

_NUMBER = re.compile(r"(\d+)")
_SAYS_TIME = re.compile(r"(^|[^a-z])(t|tp|time|timepoint|frame)[ _-]?$", re.IGNORECASE)
_SAYS_PLACE = re.compile(r"(^|[^a-z])(s|site|pos|position|xy|well|field|dish|ch|z)[ _-]?$", re.IGNORECASE)


class PlannedMovie(NamedTuple):
    """`path` is its file, or what it would be called as one. `frames` has None where a number is skipped."""

    name: str
    path: Path
    frames: list[int | None]


def find_movies(planes: Sequence[tuple[Path, Position | None]]) -> list[PlannedMovie]:
    """Group planes, which `frames` then refers to by index. A plane of no movie is one of a single frame.

    A damaged file has no position, but keeps its place among the numbered images of its folder.
    """
    stacks: dict[tuple[Path, Position], dict[int, int]] = defaultdict(dict)
    usual = next((position._replace(t=0) for _, position in planes if position), Position(0, 0, 0))
    for index, (path, position) in enumerate(planes):
        position = position or usual
        stacks[path, position._replace(t=0)][position.t] = index
    stills: dict[tuple[object, ...], dict[Path, int]] = defaultdict(dict)
    found = []
    for (path, position), frames in stacks.items():
        if len(frames) > 1 or not _NUMBER.search(path.stem):
            found.append((path, position, frames))
        else:
            words = _NUMBER.split(path.stem.casefold())[::2]
            stills[path.parent, *words, position][path] = next(iter(frames.values()))
    for (*_, place), files in stills.items():
        assert isinstance(place, Position)
        found += [(path, place, frames) for path, frames in _numbered_movies(files)]
    # The only movie in a folder of images goes by the folder's name.
    files_of = {path for path, _ in planes}
    uses = Counter(path.parent for path in {path for path, *_ in found})
    found = [
        (
            path if path in files_of or uses[path.parent] > 1 else Path(f"{path.parent}{path.suffix}"),
            at,
            frames,
        )
        for path, at, frames in found
    ]
    positions = defaultdict(list)
    for path, position, _ in found:
        positions[path].append(position)
    stems = dict(zip(positions, output_names(list(positions)), strict=True))
    names = [
        stems[path] + plane_suffixes(positions[path])[positions[path].index(at)] for path, at, _ in found
    ]
    return [
        PlannedMovie(name, path, [frames.get(t) for t in range(max(frames) + 1)])
        for name, (path, _, frames) in zip(made_unique(names), found, strict=True)
    ]


def _numbered_movies(files: dict[Path, int]) -> list[tuple[Path, dict[int, int]]]:
    """The files' names differ only in their numbers. One of these is the frame; others tell movies apart."""
    parts = {path: _NUMBER.split(path.stem) for path in files}
    example = next(iter(parts.values()))
    varying = [at for at in range(1, len(example), 2) if len({each[at] for each in parts.values()}) > 1]
    if not varying:
        return [(path, {0: index}) for path, index in files.items()]
    labels = {at: example[at - 1] for at in varying}
    at = max(
        varying, key=lambda at: (bool(_SAYS_TIME.search(labels[at])), not _SAYS_PLACE.search(labels[at]), at)
    )
    movies: dict[Path, dict[int, int]] = defaultdict(dict)
    for path, words in parts.items():
        before = _SAYS_TIME.sub(r"\1", "".join(words[:at]))
        name = unreserved((before + "".join(words[at + 1 :])).strip(" _-.") or "frames")
        if int(words[at]) in movies[path.with_stem(name)]:
            movies[path][0] = files[path]
        else:
            movies[path.with_stem(name)][int(words[at])] = files[path]
    if len(movies) == len(files):
        # Such as a counter followed by the time of day: no two share a movie unless all do.
        order = sorted(files, key=lambda path: [int(number) for number in parts[path][1::2]])
        return [(order[0].with_stem("frames"), {t: files[path] for t, path in enumerate(order)})]
    return [(path, _from_zero(numbers)) for path, numbers in movies.items()]


def _from_zero(numbers: dict[int, int]) -> dict[int, int]:
    return {t: numbers[number] for t, number in enumerate(with_skipped(numbers)) if number in numbers}
