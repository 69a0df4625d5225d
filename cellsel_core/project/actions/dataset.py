"""Adding, removing and finding again a project's images.

The functions that read files take no project, so that they can run in another thread.
"""

import os
import posixpath
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

from cellsel_core.batch.folders import without_results
from cellsel_core.batch.sources import fingerprint_of
from cellsel_core.corrections.sections import mark_in_slice
from cellsel_core.errors import CellSelError
from cellsel_core.files.naming import folded, full_path, relative_paths
from cellsel_core.images.fields.grouping import FoundField, Grouping, group_files
from cellsel_core.images.plane import Position
from cellsel_core.images.reading import AS_SAVED, AxesNeeded, Reading, find_images, open_image
from cellsel_core.images.stamps import stored_size
from cellsel_core.progress import Progress, Reporter, silent
from cellsel_core.project.project import Project
from cellsel_core.project.storage import tables
from cellsel_core.project.storage.paths import real_path
from cellsel_core.project.storage.records import ImageEntry, SeriesInfo
from cellsel_core.project.storage.tables import (
    Key,
    NewValues,
)


def inspect_image(path: Path, reading: Reading = AS_SAVED) -> ImageEntry:
    """Read a file's sizes and channels, or note in the entry why it cannot be read."""
    entry = ImageEntry(str(full_path(path)), reading=reading)
    try:
        entry = replace(entry, fingerprint=fingerprint_of(path, reading.files))
        with open_image(path, reading) as image:
            series = tuple(
                SeriesInfo(
                    layout.shape,
                    names := image.channel_names(layout),
                    layout.is_rgb and names == layout.channel_names,
                    layout.size("Z"),
                    layout.size("T"),
                    layout.pixel_size and layout.pixel_size.width_um,
                    reading.z_step_um or layout.step_um("Z"),
                )
                for layout in map(image.layout, range(len(image.layouts)))
            )
    except AxesNeeded as needed:
        return replace(entry, problem=str(needed), axes_choices=needed.choices)
    except CellSelError as error:
        return replace(entry, problem=str(error))
    return replace(entry, series=series)


def inspect_fields(
    fields: Sequence[FoundField], report: Reporter = silent, choices: Sequence[Reading] = ()
) -> list[ImageEntry]:
    """`inspect_image` for each field, with its own `choices` if there are any."""
    entries: list[ImageEntry] = []
    known: dict[object, tuple[SeriesInfo, ...]] = {}
    for field, chosen in zip_longest(fields, choices):
        report(Progress("Reading images", len(entries) / len(fields)))
        entries.append(replace(_inspect_field(field, chosen or AS_SAVED, known), well_site=field.well_site))
    return entries


def _inspect_field(
    field: FoundField, chosen: Reading, known: dict[object, tuple[SeriesInfo, ...]]
) -> ImageEntry:
    """A plate has thousands of files, so a field is not opened if another is `known` to be like it.

    Fields are alike if their files have as many bytes or, if compressed, their first files have the same
    header and none is so small that it may be cut off.
    """
    files, reading = field.files, field.reading(chosen)
    if not files or not field.well_site or not all(files.paths) or files.clash:
        return inspect_image(field.path, reading)
    kind = field.well_site.plate, files.channels, files.slices, files.frames, chosen
    sizes: tuple[int, ...] = ()
    with suppress(OSError, CellSelError):
        sizes = tuple(path.stat().st_size for path in field.paths)
        if series := known.get((kind, sizes)):
            return ImageEntry(str(field.path), fingerprint_of(field.path, files), reading, series)
    first = inspect_image(field.path, chosen)
    seems_whole = sizes and 4 * min(sizes) > max(sizes)
    if first.series and seems_whole and (series := known.get((kind, first.series))):
        entry = replace(first, fingerprint=fingerprint_of(field.path, files), reading=reading, series=series)
    else:
        entry = inspect_image(field.path, reading)
    if entry.series:
        known[kind, sizes] = known[kind, first.series] = entry.series
    return entry


def new_fields(paths: Sequence[Path], known: Collection[Path] = ()) -> Grouping:
    """The fields in files and folders, but for those with a `known` file and for CellSel's own results."""
    asked = {full_path(path) for path in paths}
    found = find_images([*map(full_path, paths)])
    wanted = asked.union(without_results([path for path in found if path not in known]), known)
    grouping = group_files([path for path in found if path in wanted])
    fields, skipped = [], dict(grouping.skipped)
    for field in grouping.fields:
        if not known or len(new := [path for path in field.paths if path not in known]) == len(field.paths):
            fields.append(field)
        elif new:
            skipped.setdefault("files of fields that are in the project already", []).extend(new)
    return replace(grouping, fields=fields, skipped=skipped) if fields else Grouping([], skipped)


def new_images(paths: Sequence[Path], known: Collection[Path] = ()) -> list[ImageEntry]:
    """An entry for each of the `new_fields`. Files that may or may not be channels stay separate."""
    return inspect_fields(new_fields(paths, known).fields)


def files_of(project: Project, entry: ImageEntry) -> list[Path]:
    first = project.resolved(entry)
    return entry.reading.files.located(first) if entry.reading.files else [first]


def incomplete_fields(project: Project) -> dict[int, set[Path]]:
    """The fields that lack a whole channel, with their files. They cannot be shown, so have no marks."""
    return {
        image: set(files_of(project, entry))
        for image, entry in project.images.items()
        if (files := entry.reading.files) and not entry.series and not all(files.paths)
    }


def remove_completed_fields(project: Project, entries: Sequence[ImageEntry]) -> None:
    """Remove the `incomplete_fields` for which `entries` have more files, as after a copy has finished."""
    if incomplete := incomplete_fields(project):
        fresh = {file: own for entry in entries for own in [set(files_of(project, entry))] for file in own}
        if completed := [image for image, own in incomplete.items() if own < fresh.get(min(own), set())]:
            remove_images(project, completed)


def add_images(project: Project, entries: Iterable[ImageEntry]) -> list[int]:
    """Add images and give their ids. Those that it has already, under any link, are skipped."""
    real_folder = cache(real_path)

    def located(path: Path | str) -> tuple[Path, str]:
        folder, name = os.path.split(path)
        return real_folder(folder), name

    known = {located(file) for entry in project.images.values() for file in files_of(project, entry)}
    fresh = (
        replace(entry, path=project.stored_path(entry.path))
        for entry in entries
        if located(entry.path) not in known
    )
    added = dict(enumerate(fresh, start=max(project.images, default=0) + 1))
    changes: NewValues = {(tables.IMAGES.whole, image): entry for image, entry in added.items()}
    if known or project.next_undo or project.next_redo:
        project.edit("add images", changes)
    else:
        # One Undo too many must not empty a new project.
        project.note(changes)
    return list(added)


def listed_names(project: Project, *, is_blind: bool = False) -> dict[int, str]:
    """A short name for each image, in the order of the list. A blind list is also shuffled."""
    images = project.images
    if is_blind:
        order = sorted(images, key=lambda image: zlib.crc32(images[image].fingerprint.encode()))
        return {image: f"Image {number}" for number, image in enumerate(order, start=1)}
    # Folder by folder, since a thousand paths take long to make.
    parts = {image: _named(entry).rpartition("/") for image, entry in images.items()}
    folders = list({folder for folder, _, _ in parts.values()})
    paths = relative_paths([project.path.parent / folder / "_" for folder in folders])
    starts = {folder: path.as_posix().removesuffix("_") for folder, path in zip(folders, paths, strict=True)}
    return {image: starts[folder] + name for image, (folder, _, name) in parts.items()}


def _named(entry: ImageEntry) -> str:
    """A field of many files is listed by its own name, with no ending, or by its folder if that is alike."""
    if not entry.reading.files:
        return entry.path
    path = posixpath.normpath(posixpath.join(posixpath.dirname(entry.path), entry.reading.files.name))
    folder, name = posixpath.split(path)
    return folder if posixpath.basename(folder) == name else path


def remove_images(project: Project, images: Collection[int]) -> None:
    """Remove images with their marks and regions. The files stay."""
    on_planes = (section for section in project.sections() if section.place and section.place.image in images)
    by_image = tables.IMAGES.whole, *project.sections(tables.REVIEWS)
    entries: dict[Key, None] = {(section, image): None for section in by_image for image in images}
    project.edit("remove images", entries | project.emptied(on_planes))


def reread(
    project: Project, label: str, fresh: Mapping[int, ImageEntry], *, accept_changes: bool = False
) -> None:
    """Update images with entries from `inspect_image`, unless marks would no longer fit.

    A file that has changed stays flagged as changed, unless `accept_changes`.
    """
    fresh = {image: entry for image, entry in fresh.items() if image in project.images}
    for entry in fresh.values():
        if entry.problem:
            raise CellSelError(entry.problem)
    for image, position in (
        each.place
        for each in project.sections(
            tables.MARKS, tables.AREAS, tables.CLASS_EXAMPLES, tables.TRACK_CORRECTIONS
        )
        if each.place
    ):
        if image in fresh and not _still_has(project.images[image], fresh[image], position):
            raise CellSelError(
                f"{project.path_of(image)} would not have the size at which it was marked: "
                "remove it from the project and add it again."
            )
    facts = ["reading", "series", "problem", "axes_choices", *["fingerprint"] * accept_changes]
    project.change_images(
        label, {image: {name: getattr(entry, name) for name in facts} for image, entry in fresh.items()}
    )


def choose_slices(project: Project, images: Iterable[int], z: str) -> None:
    """Say what is counted in z-stacks, as `Reading.z`. Marks on their slices go along into 3-D."""
    changes: dict[Key, Any] = {}
    for image in images:
        old = project.images[image]
        changes[tables.IMAGES.whole, image] = new = replace(old, reading=replace(old.reading, z=z))
        for object_type in project.object_types:
            if project.is_reviewed(object_type, image) and not new.has_pixels_of(old):
                changes |= project.review_removal(object_type, image)
        marked = project.sections(tables.MARKS, tables.CLASS_EXAMPLES) if new.is_3d != old.is_3d else []
        for section in sorted(marked, key=lambda each: (each.place and each.place.position.z) or 0):
            place = section.place
            if not place or place.image != image or old.series[place.position.series].slices == 1:
                continue
            if place.position.z is None:
                kind = (
                    "in 3-D, which do not fit a flat picture"
                    if old.is_3d
                    else "on its projection, which have no depth"
                )
                raise CellSelError(
                    f"{project.path_of(image)} has marks {kind}: remove them, or start another project."
                )
            volume = section._replace(place=place._replace(position=place.position._replace(z=None)))
            first = 1 + sum(key[0] == volume for key in changes)
            for rank, (number, each) in enumerate(project.rows(section).items()):
                changes[section, number] = None
                changes[volume, first + rank] = (
                    mark_in_slice(each, place.position.z)
                    if section.table is tables.MARKS
                    # It is described anew, as a whole cell.
                    else replace(each, dot=(place.position.z, *each.dot), features=b"")
                )
    project.edit("choose slices", changes)


def _still_has(old: ImageEntry, new: ImageEntry, position: Position) -> bool:
    series, z, t = position
    if series >= min(len(old.series), len(new.series)):
        return False
    facts = new.series[series]
    return facts.shape == old.series[series].shape and t < facts.frames and (z or 0) < facts.slices


def locate_missing(missing: Mapping[int, ImageEntry], place: Path) -> dict[int, Path]:
    """The missing images that are in `place`, a folder or file. They are known by content, under any name."""
    by_size = defaultdict(list)
    for path in find_images([place]):
        with suppress(OSError):
            by_size[str(stored_size(path))].append(path)
    prints: dict[Path, str] = {}
    found: dict[int, Path] = {}
    taken: set[Path] = set()
    for image, entry in missing.items():
        tail = [folded(part) for part in reversed(Path(entry.path).parts)]
        alike = by_size.get(entry.fingerprint.partition("-")[0], [])
        named = [path for path in alike if folded(path.name) == tail[0]]
        # Blank fields may be the same byte for byte; then the most similar path is meant.
        named.sort(key=lambda path: [folded(a) != b for a, b in zip(path.parts[::-1], tail, strict=False)])
        for path in (*named, *alike):
            if path not in taken and path not in prints:
                with suppress(CellSelError):
                    prints[path] = fingerprint_of(path)
            if path not in taken and prints.get(path) == entry.fingerprint.partition("+")[0]:
                found[image] = path
                taken.add(path)
                break
    if not found:
        raise CellSelError(f"{place} holds none of the missing images, so nothing was changed.")
    return found


def relink(project: Project, found: Mapping[int, Path]) -> None:
    project.change_images(
        "find moved images", {image: {"path": project.stored_path(path)} for image, path in found.items()}
    )
