"""Channels, slices and wells in the names that people give: `a_DAPI.tif`, `DAPI/a.tif`, `B02_s1.tif`.

A word that differs between two names may as well be a treatment or a cell line, so files are only taken for
channels on good evidence. Where it is weaker, the user is asked.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from cellsel_core.errors import CellSelError
from cellsel_core.images.fields.patterns import GAP, ParsedName
from cellsel_core.images.reading import open_image

PLAIN = "plain names"
MERGED_WORDS = "overlay|merged?|composite"
MASK_WORDS = "masks?|seg|segmentation|labels?|flows|outlines|probabilities|thumb|thumbnail"

_KINDS_OF_WORD = {
    "nuclear": r"dapi|hoechst\d*|draq5|nuclei|nucleus|nuc",
    "transmitted": r"bf|brightfield|phase|dic|trans|transmitted",
    "fluorescent": r"[et]?[gycbr]fp|fitc|tritc|cy[2357]|mcherry|(?:td)?tomato|dsred|txred|texasred|phalloidin"
    r"|(?:af|alexa)\d{3}|red|green|blue|farred|nir",
    "marker": r"ki67|edu|brdu|actin|tubulin|g?h2ax|ph3|pi|cd\d+|gfap|neun|tunel|cyto|cytoplasm|membrane",
    "numbered": r"(?:ch|channel)\d",
    "laser": r"(?:405|488|555|561|568|594|633|640|647)(?:nm)?",
    "letter": r"[cw]\d",
    "control": r"ctrl|control|unstained|untreated|blank|neg|negative|isotype|wt|ko|dmso",
    "derived": f"{MERGED_WORDS}|{MASK_WORDS}|marks|rois?|overlays|results?",
}
_STAINS = "nuclear", "transmitted", "fluorescent", "marker"
_WORD_KIND = re.compile("|".join(f"(?P<{kind}>{words})" for kind, words in _KINDS_OF_WORD.items()))
_WORD = re.compile(r"[^\W_]+")
_FOLDER = 1000
"""A place that comes after every word of a name."""
_MOST_CHANNELS, _FEWEST_SLICES, _FIELDS_CHECKED = 8, 3, 3


class _Evidence(IntEnum):
    NONE = 0
    WEAK = 1
    GOOD = 2


class ChannelQuestion(NamedTuple):
    """The `files` may be channels of one field, or separate images. `pattern` groups all `alike`."""

    files: list[ParsedName]
    alike: list[ParsedName]
    pattern: str


_FilesByWord = dict[str, list[ParsedName]]
"""The files that differ only in one word, by that word."""


@lru_cache(maxsize=4096)
def kind_of(word: str) -> str:
    match = _WORD_KIND.fullmatch(word.casefold())
    return (match and match.lastgroup) or ""


def find_channels(names: Sequence[ParsedName]) -> ChannelQuestion | None:
    """Fill in the channels of `names` where the evidence is good. Gives the first doubtful case."""
    families: dict[tuple[str, int, str], dict[str, _FilesByWord]] = defaultdict(lambda: defaultdict(dict))
    cuts = [(name, *cut) for name in names for cut in _cuts(name.key)]
    promising = {key for _, word, key, _ in cuts if kind_of(word) not in ("", "derived")}
    for name, word, key, place in cuts:
        if key in promising and kind_of(word) != "derived":
            family = families[key.partition(GAP)[0].rpartition("/")[0], place, name.path.suffix.lower()]
            family[key].setdefault(word, []).append(name)
    question = None
    judged = [
        (evidence, place, words, fields)
        for (_, place, _), fields in families.items()
        for evidence, words in _judged_sets(fields)
    ]
    for evidence, _, words, family in sorted(judged, key=lambda each: (-each[0], each[1])):
        fields = {
            key: {word: files for word, files in field.items() if word in words or kind_of(word) in _STAINS}
            for key, field in family.items()
            if not words.isdisjoint(field) and not any(_is_taken(field))
        }
        several = {key: field for key, field in fields.items() if len(field) > 1}
        if not several or not _could_be_channels(list(several.values())):
            continue
        if evidence is _Evidence.WEAK:
            key, field = next(iter(several.items()))
            alike = [name for each in several.values() for files in each.values() for name in files]
            examples = [files[0] for files in field.values()]
            question = question or ChannelQuestion(examples, alike, _pattern(key, field))
            continue
        for key, field in fields.items():
            for word, files in field.items():
                number = int(word[-1]) if kind_of(word) == "numbered" else None
                for name in files:
                    name.plate = re.sub(rf"[\W_]?(?<![^\W_]){re.escape(word)}(?![^\W_])", "", name.plate)
                    name.key, name.naming, name.channel_number = key, name.naming or PLAIN, number
                    name.channel = word if number is None else str(number)
    return question


def _is_taken(field: _FilesByWord) -> Iterator[bool]:
    return (bool(name.channel) for files in field.values() for name in files)


def _cuts(key: str) -> Iterator[tuple[str, str, int]]:
    """For each word of a name, and its folder: the word, the key without it, and its place from the end."""
    above, _, stem = key.rpartition("/")
    top, _, folder = above.rpartition("/")
    words = list(_WORD.finditer(stem))
    for place, word in enumerate(reversed(words)):
        start = f"{top}/{GAP}" if word[0].casefold() == folder.casefold() else above
        yield word[0], f"{start}/{stem[: word.start()]}{GAP}{stem[word.end() :]}", place
    yield folder, f"{top}/{GAP}/{stem}", _FOLDER


def _judged_sets(fields: dict[str, _FilesByWord]) -> Iterator[tuple[_Evidence, frozenset[str]]]:
    """The sets of words that may be channels, the commonest first."""
    keys = defaultdict(list)
    for key, field in fields.items():
        # Among other numbers, 405 and 488 are no wavelengths.
        is_numbered = any(word.isdecimal() and not kind_of(word) for word in field)
        keys[frozenset(word for word in field if not (is_numbered and word.isdecimal()))].append(key)
    for words, own in sorted(keys.items(), key=lambda each: -len(each[1])):
        if 1 < len(words) <= _MOST_CHANNELS and (evidence := _evidence(words, own[0], len(own))):
            yield evidence, words


def _evidence(words: Collection[str], key: str, count: int) -> _Evidence:
    """For `words` that fill the gap in `key`, and in `count` names in all."""
    kinds = Counter(map(kind_of, words))
    if kinds["numbered"] == len(words):
        return _Evidence.GOOD
    # In `GFP_DAPI.tif` and `RFP_DAPI.tif`, the channel is not what differs.
    if "nuclear" in map(kind_of, _WORD.findall(key.rpartition("/")[2])):
        return _Evidence.NONE
    if kinds["nuclear"] == len(words):
        return _Evidence.NONE
    if kinds["nuclear"] == 1:
        is_repeated_in_names = count > 1 and key.rpartition("/")[2].find(GAP) > 0
        is_known = not kinds[""] and not kinds["letter"]
        is_clear = (is_known or is_repeated_in_names) and not kinds["control"]
        return _Evidence.GOOD if is_clear else _Evidence.WEAK
    if kinds["transmitted"] == 1 and kinds["fluorescent"] + kinds["laser"] == len(words) - 1:
        return _Evidence.GOOD
    if kinds["letter"] == len(words):
        numbers = sorted(int(word[1]) for word in words)
        is_counted = numbers in ([*range(len(words))], [*range(1, len(words) + 1)])
        return _Evidence(is_counted and len({word[0] for word in words}) == 1 and _is_no_well(key, words))
    lights = sum(kinds[kind] for kind in ("nuclear", "transmitted", "fluorescent", "laser"))
    return _Evidence(not kinds[""] and not kinds["control"] and lights > 1)


def _is_no_well(key: str, words: Collection[str]) -> bool:
    """`C1` is a channel only as Fiji writes it, in `C1-a.tif`. Elsewhere it is a well or a clone."""
    return not next(iter(words)).startswith("C") or f"/{GAP}-" in key


def _could_be_channels(fields: Sequence[_FilesByWord]) -> bool:
    """Channels are of one size, and have no channels of their own. Only a few headers are read."""
    for field in fields[:_FIELDS_CHECKED]:
        shapes: set[object] = set()
        for name, *_ in field.values():
            # A damaged file is reported when its field is read.
            with suppress(CellSelError), open_image(name.path) as image:
                layout, *others = image.layouts
                is_single = not others and (layout.is_rgb or len(layout.channel_names) == 1)
                shapes |= {layout.shape} if is_single else {(), None}
        if len(shapes) < 2:
            return True
    return False


def _pattern(key: str, field: _FilesByWord) -> str:
    *_, folder, stem = key.split("/")
    word = next(iter(field))
    channel = f"{word[0]}{{channel}}" if kind_of(word) == "letter" else "{channel}"
    before, gap, after = _WORD.sub("*", stem).partition(GAP)
    name = f"{'*' * (len(before) > 1)}{before[-1:]}{channel}{after.replace(GAP, '*')}" if gap else "*"
    return f"{channel}/{name}" if folder == GAP else name


def find_slices(names: Sequence[ParsedName]) -> None:
    """Fill in the slices of `a_z1.tif`, `a_z2.tif` and so on, unless they are marks of a stack `a.tif`."""
    stacks: dict[str, list[tuple[ParsedName, str]]] = defaultdict(list)
    for name in names:
        if match := re.search(r"[_ -][zZ](\d+)(?![^\W_])(?=[^/]*$)", name.key):
            stacks[name.key[: match.start()] + GAP + name.key[match.end() :]].append((name, match[1]))
    whole = {name.key for name in names}
    for key, files in stacks.items():
        numbers = {int(digits) for _, digits in files}
        # Results are named from _z1, so those of a stack that begins at _z0 would pair with the wrong slice.
        is_numbered = min(numbers) <= 1 and all(digits != "0" for _, digits in files)
        if len(numbers) >= _FEWEST_SLICES and is_numbered and key.replace(GAP, "") not in whole:
            for name, digits in files:
                name.key, name.z, name.naming = key, int(digits), PLAIN


def find_wells(names: Sequence[ParsedName]) -> None:
    """Fill in wells such as `B02`, if every name in a folder has one.

    `F01` and `F02` may be fields, so there must be several rows, or else several wells with sites.
    """
    folders = defaultdict(list)
    for name in names:
        folder, _, stem = name.key.rpartition("/")
        folders[folder].append((name, _PLAIN_WELL.match(stem.replace(GAP, ""))))
    for found in folders.values():
        matched = [(name, match) for name, match in found if match]
        places = {match["well"] if match["label"] else match["well"][0] for _, match in matched}
        if len(matched) == len(found) and len(places) > 1:
            for name, match in matched:
                name.plate, name.well = (match["plate"] or "").strip("_- "), match["well"]
                name.site = int(match["site"]) if match["site"] else None


_PLAIN_WELL = re.compile(
    r"(?P<plate>.*[_ -])?(?P<well>[A-P](?:0[1-9]|1\d|2[0-4]))(?![^\W_])"
    r"(?:.*?[_ -](?P<label>[sfSF]|[Ss]ite|[Ff]ield)?_?(?P<site>\d+)(?![^\W_]))?"
)
