"""Importing marks from other programs' files into a project."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from cellsel_core.classification.classes import MOST_CLASSES, ClassDot
from cellsel_core.corrections.sections import mark_in_slice
from cellsel_core.corrections.user_marks import Mark
from cellsel_core.errors import CellSelError
from cellsel_core.files.annotations import ALL_KINDS, DEFAULT_IMPORTING, Importing, ignore_note
from cellsel_core.files.marks_folder import class_dots, marked_planes, match_marks
from cellsel_core.images.reading import Reading, open_image
from cellsel_core.images.volume import VolumeSlice
from cellsel_core.marks import Marks
from cellsel_core.progress import Progress, Reporter, silent
from cellsel_core.project.actions.classes import imported_classes
from cellsel_core.project.actions.edits import as_mark_list
from cellsel_core.project.project import Project
from cellsel_core.project.storage.records import MarkLayer, Place
from cellsel_core.project.storage.tables import (
    Key,
    marks_section,
)

Images = Mapping[int, tuple[Path, Reading]]


def readable_images(project: Project) -> Images:
    return {at: (project.path_of(at), entry.reading) for at, entry in project.images.items() if entry.series}


def marks_in(
    paths: Sequence[Path],
    images: Images,
    shown: int | None,
    importing: Importing = DEFAULT_IMPORTING,
    *,
    complete: bool = False,
    report: Reporter = silent,
) -> dict[Place, list[Mark]]:
    """Read marks, matching files to images by name. A lone file that matches none is for image `shown`."""
    files = _files_by_image(paths, images, shown)
    found: dict[Place, list[Mark]] = {}
    for done, (image, matched) in enumerate(files.items()):
        report(Progress("Reading marks", done / len(files)))
        with open_image(*images[image]) as opened:
            for plane, marks in marked_planes(matched, opened, importing, complete=complete):
                if isinstance(plane, VolumeSlice) and (z := plane.position.z) is not None:
                    in_volume = found.setdefault(Place(image, plane.volume.position), [])
                    in_volume += (mark_in_slice(mark, z) for mark in as_mark_list(marks))
                else:
                    found[Place(image, plane.position)] = encoded_marks(marks)
    return found


def classes_in(
    paths: Sequence[Path], images: Images, shown: int | None, importing: Importing, report: Reporter = silent
) -> dict[Place, list[ClassDot]]:
    """The classes of the marks that `marks_in` reads.

    Unless they are asked for, there are none if all marks were taken as one kind, or all have one class.
    """
    if ALL_KINDS in importing.kinds and not importing.as_classes:
        return {}
    found, files = dict[Place, list[ClassDot]](), _files_by_image(paths, images, shown)
    for done, (image, matched) in enumerate(files.items()):
        report(Progress("Reading classes", done / len(files)))
        with open_image(*images[image]) as opened:
            dots = class_dots(matched, opened, replace(importing, note=ignore_note))
            found |= {Place(image, position): own for position, own in dots.items()}
    names = {each.name.casefold() for own in found.values() for each in own}
    return found if importing.as_classes or 1 < len(names) <= MOST_CLASSES else {}


def _files_by_image(paths: Sequence[Path], images: Images, shown: int | None) -> dict[int, list[Path]]:
    numbers = {path: image for image, (path, _) in images.items()}
    fields = {path: reading.files for path, reading in images.values()}
    files: dict[int, list[Path]] = {}
    for folder in dict.fromkeys(path if path.is_dir() else path.parent for path in paths):
        for path, matched in match_marks(folder, list(numbers), fields=fields).items():
            if chosen := [file for file in matched if folder in paths or file in paths]:
                files.setdefault(numbers[path], []).extend(chosen)
    taken = {file for matched in files.values() for file in matched}
    strays = [path for path in paths if path.is_file() and path not in taken]
    if len(paths) == len(strays) == 1 and shown is not None and shown in images:
        files[shown] = strays
    elif strays or not files:
        raise CellSelError(
            f"{(strays or paths)[0]} matches no image of the project: name the marks of a.tif like a.csv."
        )
    return files


def encoded_marks(marks: Marks) -> list[Mark]:
    """Encode marks ahead of `add_marks`. That is most of the work, and can be done in another thread."""
    prepared = as_mark_list(marks)
    for mark in prepared:
        _ = mark.encoded_masks, mark.checksum
    return prepared


def add_marks(
    project: Project,
    object_type: int,
    found: Mapping[Place, Sequence[Mark]],
    classes: Mapping[Place, Sequence[ClassDot]] | None = None,
) -> int:
    """Add marks as one undo step, skipping those that are there already. Gives the number added."""
    changes: dict[Key, Mark] = {}
    for place, marks in found.items():
        if place.image in project.images:
            present = project.marks(layer := MarkLayer(object_type, place))
            known = {(mark.role, mark.dot or mark.region) for mark in present.values()}
            fresh = (mark for mark in marks if (mark.role, mark.dot or mark.region) not in known)
            for number, mark in enumerate(fresh, start=max(present, default=0) + 1):
                changes[marks_section(layer), number] = mark
    project.edit("import marks", changes | imported_classes(project, object_type, classes or {}))
    return len(changes)
