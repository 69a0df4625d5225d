"""Finding the fields among files and folders."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise, product
from pathlib import Path

from cellsel_core.errors import CellSelError, Message, Remedy
from cellsel_core.images.fields import imagexpress, plain_names, skipping
from cellsel_core.images.fields.conventions import METAMORPH, parse_by_maker
from cellsel_core.images.fields.frame_numbers import FEWEST_FRAMES, with_skipped
from cellsel_core.images.fields.members import FieldFiles
from cellsel_core.images.fields.metamorph import ND_ENDING, parse_by_nd
from cellsel_core.images.fields.patterns import GAP, SEPARATE, ParsedName, compiled, parsed, without_ending
from cellsel_core.images.fields.wells import WellSite, row_and_column, well_name
from cellsel_core.images.finding import find_images, images_in
from cellsel_core.images.formats.ome_zarr import well_and_site
from cellsel_core.images.reading import AS_SAVED, Reading
from cellsel_core.phrases import joined_with_and, plural
from cellsel_core.portability import unreserved

_NEVER_GROUPED = "", ".zarr", ".svs", ".ndpi", ".scn", ".qptiff"
"""Slides with different stains are different sections, and an OME-Zarr folder holds its own channels."""
_OWN_FOLDER = re.compile(r"images|data|(?:timepoint|zstep)_\d+", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class FoundField:
    """One position of the microscope. It goes by its first file, `path`. `files` is None if it has no other.

    `naming` is the convention or pattern that its name follows, if any.
    """

    path: Path
    files: FieldFiles | None = None
    well_site: WellSite | None = None
    naming: str = ""

    @property
    def paths(self) -> list[Path]:
        return self.files.located(self.path) if self.files else [self.path]

    @property
    def name(self) -> str:
        """What its files' names share, or its one file's name. In a Zarr plate, such as "B/3/0"."""
        if self.files:
            return self.files.named(self.path).stem
        return "/".join(self.path.parts[-3:]) if self.well_site and not self.path.suffix else self.path.name

    def reading(self, choices: Reading = AS_SAVED) -> Reading:
        """With this, `open_image(path, ...)` opens the whole field."""
        return replace(choices, files=self.files) if self.files else choices


@dataclass(frozen=True)
class Grouping:
    """The `fields` among some files, and the files that were `skipped`, by the reason.

    If some files may or may not be channels, they are left separate, `question` says so, and
    `suggested_pattern` would group these `doubtful` files.
    """

    fields: list[FoundField]
    skipped: dict[str, list[Path]] = field(default_factory=dict)
    question: Message | None = None
    suggested_pattern: str = ""
    doubtful: tuple[Path, ...] = ()

    def summary(self) -> list[str]:
        """A sentence on how files were grouped, if any were, and one for each kind of skipped file."""
        sentences = []
        if grouped := [each for each in self.fields if each.files]:
            files = sum(len([*filter(None, each.files.paths)]) for each in grouped if each.files)
            namings = ", ".join(dict.fromkeys(each.naming for each in grouped))
            sentences.append(
                f"Grouped {plural(files, 'file')} into {plural(len(grouped), 'field')} ({namings})."
            )
            if single := [each for each in self.fields if not each.files]:
                sentences.append(
                    f"Left {plural(len(single), 'file')} ungrouped, such as {single[0].path.name}."
                )
        for reason, paths in self.skipped.items():
            sentences.append(f"Skipped {reason}: {plural(len(paths), 'file')}, such as {paths[0].name}.")
        return sentences

    def decided(self, note: Callable[[str], None]) -> list[FoundField]:
        """The fields, after telling `note` the summary. Raises `CellSelError` if there is a question."""
        if self.question:
            raise CellSelError(self.question)
        for sentence in self.summary():
            note(sentence)
        return self.fields


def find_fields(paths: Iterable[Path], pattern: str | None = None) -> Grouping:
    """Find the images in files and folders, and group the channels, slices and frames of each field.

    Parameters
    ----------
    paths : iterable of Path
        Images, folders, or MetaMorph `.nd` files.
    pattern : str, optional
        What the parts of a name mean, such as "*_{well}_s{site}_w{channel}", or "none" to group nothing.
        By default the names are recognised. See docs/fields.md.

    Examples
    --------
    >>> for field in find_fields([Path("plate")]).fields:  # doctest: +SKIP
    ...     plane = read_plane(field.path, field.reading())
    """
    return group_files(find_images(paths), pattern)


def group_files(images: Sequence[Path], pattern: str | None = None) -> Grouping:
    """As `find_fields`, for files alone. The fields are in the order of their files."""
    images = list(dict.fromkeys(file for path in images for file in _described_by(path)))
    given = {Path(os.path.abspath(path)): path for path in images}  # noqa: PTH100 (links keep their names)
    skipped: dict[str, list[Path]] = defaultdict(list)

    def kept(paths: Sequence[Path], reasons: Sequence[str]) -> list[bool]:
        # Masks with no images beside them are what the user means.
        reasons = [""] * len(paths) if all(reasons) else reasons
        for path, reason in zip(paths, reasons, strict=True):
            if reason:
                skipped[reason].append(given[path])
        return [not reason for reason in reasons]

    keeps = kept([*given], skipping.reasons_from_names([*map(without_ending, given)]))
    paths, question = [path for path, keep in zip(given, keeps, strict=True) if keep], None
    if pattern and pattern.strip().lower() == SEPARATE:
        return Grouping([FoundField(given[path]) for path in paths], dict(skipped))
    if pattern:
        names = _parse_by_pattern(paths, pattern)
    else:
        names, question = _recognise(paths)
    keeps = kept(paths, skipping.reasons_from_fields(names))
    names = [name for name, keep in zip(names, keeps, strict=True) if keep]
    fields = [replace(each, path=given[each.path]) for each in _assemble(names)]
    if not question:
        return Grouping(fields, dict(skipped))
    top = os.path.commonpath([name.path.parent for name in question.files])
    shown = [name.path.relative_to(top).as_posix() for name in question.files]
    cause = f"In {top}, {joined_with_and(shown)} may be channels of one field, or separate images"
    message = Message(cause, Remedy.GIVE_PATTERN, question.pattern)
    doubtful = tuple(given[name.path] for name in question.alike)
    return Grouping(fields, dict(skipped), message, question.pattern, doubtful)


def channels_beside(image: Path, pattern: str | None = None) -> FoundField:
    """One file together with the other channels of its slice and frame, if the files near it clearly are."""
    first = Path(os.path.abspath(image))  # noqa: PTH100
    if not first.is_file():
        return FoundField(image)
    folders = [first.parent]
    if "/" in (pattern or "") or plain_names.kind_of(first.parent.name):
        folders = [each for each in sorted(first.parent.parent.iterdir()) if each.is_dir()]
    for found in group_files(
        [file for each in folders for file in images_in(each)] or [first], pattern
    ).fields:
        if (files := found.files) and first in found.paths:
            number = files.paths.index(_relative(first, found.path))
            count = len(files.channels)
            plane = files.paths[number - number % count :][:count]
            paths = tuple(path and _relative(found.path.parent / path, first) for path in plane)
            if count > 1:
                name = _relative(found.path.parent / files.name, first)
                return replace(
                    found, path=image, files=FieldFiles(paths, name, files.channels, clash=files.clash)
                )
    return FoundField(image)


def _described_by(path: Path) -> list[Path]:
    if path.suffix.lower() != ND_ENDING:
        return [path]
    beside = {Path(os.path.abspath(file)): file for file in images_in(path.parent)}  # noqa: PTH100
    if files := [beside[name.path] for name in parse_by_nd(path, beside)]:
        return files
    raise CellSelError(f"{path} describes images that are not beside it, named like {path.stem}_w1.tif.")


def _parse_by_pattern(paths: Sequence[Path], pattern: str) -> list[ParsedName]:
    expression, levels = compiled(pattern), pattern.replace("\\", "/").count("/") + 1
    names = []
    for path in paths:
        text = without_ending(path)
        match = expression.search(text, len(text.rsplit("/", levels)[0]))
        names.append(parsed(path, match, "your pattern") if match else ParsedName(path, text))
    if paths and not any(name.naming for name in names):
        raise CellSelError(f"The pattern '{pattern}' fits no file's name, such as {paths[0].name}.")
    return names


def _recognise(paths: Sequence[Path]) -> tuple[list[ParsedName], plain_names.ChannelQuestion | None]:
    folders = defaultdict(list)
    listed: dict[Path, ParsedName] = {}
    for path in paths:
        folders[path.parent].append(path)
    for folder, files in folders.items():
        # The longer name wins: exp_w1.nd over exp.nd.
        for nd in sorted(folder.glob("*.[nN][dD]"), key=lambda nd: len(nd.name)):
            # Without a sound .nd file, the names are still read.
            with suppress(CellSelError):
                listed |= {name.path: name for name in parse_by_nd(nd, files)}
    names = [
        ParsedName(path, without_ending(path))
        if path.suffix.lower() in _NEVER_GROUPED
        else listed.get(path) or parse_by_maker(path)
        for path in paths
    ]
    names = _without_false_wavelengths(names)
    doubtful = imagexpress.doubtful_names(names)
    separate = {name.path: ParsedName(name.path, without_ending(name.path)) for name in doubtful}
    others = [name for name in names if name.path not in separate]
    groupable = [name for name in others if name.path.suffix.lower() not in _NEVER_GROUPED]
    plain_names.find_slices([name for name in groupable if not name.naming])
    question = plain_names.find_channels([name for name in groupable if not name.channel])
    plain_names.find_wells([name for name in others if not name.well])
    return [separate.get(name.path, name) for name in names], question or imagexpress.question_about(doubtful)


def _without_false_wavelengths(names: list[ParsedName]) -> list[ParsedName]:
    """Each of MetaMorph's wavelengths has its own name, unlike `a_w1left` and `a_w2left`, or `a_w1right`."""
    waves = defaultdict(set)
    for name in names:
        if name.naming == METAMORPH and not name.all_channels:
            waves[name.key].add((name.channel_number, name.channel))
    false = {
        key
        for key, pairs in waves.items()
        if any(len(set(each)) < len(pairs) for each in zip(*pairs, strict=True))
    }
    return [ParsedName(name.path, without_ending(name.path)) if name.key in false else name for name in names]


def _assemble(names: Sequence[ParsedName]) -> list[FoundField]:
    groups: dict[tuple[str, str], list[ParsedName]] = defaultdict(list)
    for name in names:
        shared = name.key if GAP in name.key else name.path.as_posix()
        groups[re.sub(f"{GAP}+", GAP, shared), name.path.suffix.lower().replace("tiff", "tif")].append(name)
    # The fields of one acquisition show what each of them should have.
    acquisitions = defaultdict(list)
    for key, group in groups.items():
        first = group[0]
        acquisitions[first.naming, first.plate, _name_of(first.key).rpartition("/")[0]].append(key)
    found = {}
    for keys in acquisitions.values():
        members = [name for key in keys for name in groups[key]]
        order = {name.channel: _channel_order(name) for name in members}
        sets = Counter(frozenset(name.channel for name in groups[key]) for key in keys)
        slices, frames = (sorted({getattr(name, axis) for name in members} - {None}) for axis in "zt")
        for key in keys:
            own = frozenset(name.channel for name in groups[key])
            usual = (each for each, count in sets.most_common() if each > own and count >= sets[own])
            channels = sorted(next(usual, own), key=order.__getitem__)
            found[key] = _field_of(groups[key], channels, slices, frames)
    return _with_distinct_plates([found[key] for key in groups])


def _channel_order(name: ParsedName) -> tuple[int, bool, str]:
    return name.channel_number or 0, plain_names.kind_of(name.channel) != "nuclear", name.channel.casefold()


def _field_of(
    group: list[ParsedName], channels: list[str], slices: list[int], frames: list[int]
) -> FoundField:
    """`slices` and `frames` are those of the whole acquisition, so that a gap in this field is noticed."""
    one = group[0]
    if set(channels) <= set(one.all_channels) and len(set(one.all_channels)) == len(one.all_channels):
        channels = list(one.all_channels)
    name = _name_of(one.key)
    well_site = WellSite(one.plate or _plate_folder(name), one.well, one.site) if one.well else None
    if len(group) == len(channels) == 1:
        if not one.path.suffix and (in_zarr := well_and_site(one.path)):
            plate, row, column, site = in_zarr
            place, plate_name = row_and_column(f"{row}/{column}"), re.sub(r"(\.ome)?\.zarr$", "", plate.name)
            well_site = WellSite(plate_name, well_name(*place), site) if place else None
        return FoundField(one.path, None, well_site, one.naming)
    own_slices, own_frames = ({getattr(each, axis) for each in group} - {None} for axis in "zt")
    zs = [z for z in slices if own_slices and min(own_slices) <= z <= max(own_slices)] or [0]
    # Away from a plate, hours such as t24 and t48 need not be the same for every field.
    is_counted = one.well or not frames or frames[-1] - frames[0] < len(frames)
    ts = [t for t in frames if own_frames and t <= max(own_frames) and (is_counted or t in own_frames)] or [0]
    zs, ts = (with_skipped(numbers) if len(numbers) >= FEWEST_FRAMES else numbers for numbers in (zs, ts))
    slots: dict[tuple[int, int, str], Path] = {}
    depths, clash = defaultdict(set), ""
    for each in group:
        slot = ts[0] if each.t is None else each.t, zs[0] if each.z is None else each.z, each.channel
        if (other := slots.setdefault(slot, each.path)) != each.path:
            clash = f"{other.name} and {each.path.name}"
        depths[each.channel].add(slot[1])
    # Bright field is often taken at one height only. It then serves for every slice.
    flat = {channel: min(own) for channel, own in depths.items() if len(own) == 1 and len(zs) > 2}
    paths = [slots.get((t, flat.get(channel, z), channel)) for t, z, channel in product(ts, zs, channels)]
    first = next((path for path in paths if path), one.path)
    if channels in ([*map(str, range(len(channels)))], [*map(str, range(1, len(channels) + 1))], [""]):
        channels = [*map(str, range(1, len(channels) + 1))]
    else:
        channels = [f"ch{channel}" if channel.isdecimal() else channel or "ch" for channel in channels]
    steps = {later - earlier for earlier, later in pairwise(ts)}
    files = FieldFiles(
        tuple(_relative(path, first) if path else "" for path in paths),
        _relative(Path(name).parent / unreserved(Path(name).name), first),
        tuple(channels),
        len(zs),
        len(ts),
        one.z_step_um,
        steps.pop() * one.seconds_per_t if len(steps) == 1 and one.seconds_per_t else None,
        clash,
    )
    return FoundField(first, files, well_site, one.naming)


def _name_of(key: str) -> str:
    """The path that a field would have as one file, without an ending. An empty name takes its folder's."""
    folder, _, stem = key.rpartition("/")
    folder = re.sub(rf"/[^/]*{GAP}[^/]*", "", folder)
    stem = re.sub(rf"[_ .-]?{GAP}+(?![^\W_])|{GAP}", "", stem).strip("_ .-")
    return f"{folder}/{stem or folder.rpartition('/')[2] or 'field'}"


def _relative(path: Path, first: Path) -> str:
    folder, name = os.path.split(path)
    here = os.path.split(first)[0]
    return name if folder == here else os.path.relpath(path, here).replace(os.sep, "/")


def _plate_folder(name: str) -> str:
    """The nearest folder that is not one of the acquisition's own. Harmony adds the date after `__`."""
    folders = reversed(name.split("/")[:-1])
    own = (each for each in folders if not _OWN_FOLDER.fullmatch(each) and not row_and_column(each))
    return next(own, "").partition("__")[0]


def _with_distinct_plates(fields: list[FoundField]) -> list[FoundField]:
    """Folders that repeat a plate's name, wells and sites hold different plates, or different runs of one."""
    folders = defaultdict(set)
    for each in fields:
        if each.well_site:
            folders[each.well_site].add(_folder_of(each))
    repeated = {place.plate for place, own in folders.items() if len(own) > 1}
    if not repeated:
        return fields
    top = os.path.commonpath(
        [folder for place, own in folders.items() if place.plate in repeated for folder in own]
    )

    def renamed(each: FoundField) -> FoundField:
        if not each.well_site or each.well_site.plate not in repeated:
            return each
        folder = Path(os.path.relpath(_folder_of(each), top)).as_posix()
        return replace(each, well_site=each.well_site._replace(plate=f"{folder}/{each.well_site.plate}"))

    return [*map(renamed, fields)]


def _folder_of(found: FoundField) -> str:
    if not found.path.suffix and (in_zarr := well_and_site(found.path)):
        return str(in_zarr[0].parent)
    return os.path.split(found.files.named(found.path) if found.files else found.path)[0]
