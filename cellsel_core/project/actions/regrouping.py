"""Changing how a project's files are grouped into fields."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cellsel_core.errors import CellSelError
from cellsel_core.images.fields.grouping import FoundField
from cellsel_core.images.fields.members import beside
from cellsel_core.images.plane import Position
from cellsel_core.progress import Reporter, silent
from cellsel_core.project.actions.dataset import files_of, inspect_fields
from cellsel_core.project.project import Project
from cellsel_core.project.storage import tables
from cellsel_core.project.storage.records import ImageEntry, Place
from cellsel_core.project.storage.tables import Key


def regrouped_entries(
    fields: Sequence[FoundField], old: Mapping[Path, ImageEntry], report: Reporter = silent
) -> list[ImageEntry]:
    """An entry for each field, which keeps the groups and choices that its first file had in `old`."""

    def is_unchanged(field: FoundField) -> bool:
        return field.files == old[field.path].reading.files

    changed = [field for field in fields if not is_unchanged(field)]
    choices = [replace(old[each.path].reading, files=None, channel_names=None, axes=None) for each in changed]
    fresh = iter(inspect_fields(changed, report, choices))
    entries = []
    for field in fields:
        entry = old[field.path]
        if not is_unchanged(field):
            entry = replace(next(fresh), condition=entry.condition, replicate=entry.replicate)
        entries.append(replace(entry, path=str(field.path), well_site=field.well_site))
    return entries


def regroup(project: Project, entries: Sequence[ImageEntry], files: Collection[Path]) -> None:
    """Put `regrouped_entries` in place of the images of these `files`, as one undo step.

    A marked image passes its marks to the field that has its first file, if the planes stay the same,
    or to its own frame, if it becomes one of a movie. Otherwise `CellSelError` is raised, and nothing
    changes.
    """
    owners = {project.resolved(entry): image for image, entry in project.images.items()}
    marked = {each.place.image for each in project.sections() if each.place}
    reviewed = {image for section in project.sections(tables.REVIEWS) for image in project.rows(section)}
    marked |= reviewed
    frames: dict[int, Place] = {}
    images: dict[int, ImageEntry | None] = {owners[file]: None for file in files if file in owners}
    for spare, entry in enumerate(entries, start=max(project.images, default=0) + 1):
        former = [owners[file] for file in files_of(project, entry) if file in owners]
        image = next(iter([each for each in former if each in marked] or former), spare)
        stored = replace(entry, path=project.stored_path(entry.path))
        if image != spare and stored.path == project.images[image].path:
            # A file that has changed stays flagged as changed.
            old = project.images[image]
            _, plus, others = stored.fingerprint.partition("+")
            fingerprint = old.fingerprint.partition("+")[0] + plus + others
            stored = replace(stored, fingerprint=fingerprint, manual_count=old.manual_count)
        images[image] = stored
        for t, file in _frame_files(entry):
            still = owners.get(file)
            if still is not None and _planes_of(project.images[still]) == [(entry.series[0].shape, 1, 1)]:
                frames[still] = Place(image, Position(0, 0, t))
    for image in sorted(marked & images.keys() - (frames.keys() - reviewed)):
        if (new := images[image]) is None or _planes_of(new) != _planes_of(project.images[image]):
            raise CellSelError(
                f"{project.path_of(image)} has marks or regions that this grouping would lose, so nothing "
                "was changed. Remove them first, or make a new project for these images."
            )
    changes: dict[Key, ImageEntry | None] = {(tables.IMAGES.whole, at): each for at, each in images.items()}
    project.edit("change grouping", changes | _moved_to_frames(project, frames))


def _frame_files(entry: ImageEntry) -> list[tuple[int, Path]]:
    """Each frame and its file, if the entry is a movie with one file for each."""
    files = entry.reading.files
    if not (files and entry.series and len(files.paths) == files.frames == entry.series[0].frames):
        return []
    return [(t, beside(Path(entry.path), path)) for t, path in enumerate(files.paths) if path]


def _moved_to_frames(project: Project, frames: Mapping[int, Place]) -> dict[Key, Any]:
    """The changes that move all that is stored on some still images to the frames that they become."""
    emptied: dict[Key, Any] = {}
    filled: dict[Key, Any] = {}
    for section in project.sections():
        if section.place and section.place.image in frames:
            for number, value in project.rows(section).items():
                emptied[section, number] = None
                filled[section._replace(place=frames[section.place.image]), number] = value
    return emptied | filled


def _planes_of(entry: ImageEntry) -> list[tuple[object, int, int]]:
    return [(each.shape, each.slices, each.frames) for each in entry.series]
