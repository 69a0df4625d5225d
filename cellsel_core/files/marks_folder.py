"""Which files in a folder of marks belong to which image, and what they say about its planes."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

from cellsel_core.classification.classes import ClassDot
from cellsel_core.errors import CellSelError, Remedy
from cellsel_core.files.annotations import (
    ANYWHERE,
    DEFAULT_IMPORTING,
    NOT_A_CELL,
    Annotation,
    Backdrop,
    Importing,
    StackPositionIndex,
    ignore_note,
)
from cellsel_core.files.cellpose import without_repeats
from cellsel_core.files.labels.label_images import LABEL_ENDINGS, Purpose, read_labels
from cellsel_core.files.loading import AnnotationFile, is_marks_file
from cellsel_core.files.naming import (
    folded,
    full_path,
    images_named_by,
    mirrored_folders,
    named_place,
    names_of,
    places_by_name,
    relative_paths,
)
from cellsel_core.geometry import Box, Region
from cellsel_core.images.fields.members import FieldFiles, beside
from cellsel_core.images.finding import COMPLETE, IMAGE_ENDINGS, NOT_CELLS, role_of
from cellsel_core.images.formats.choice import plain_errors
from cellsel_core.images.plane import Plane, Position
from cellsel_core.images.reading import AS_SAVED, ImageFile, Reading, open_image
from cellsel_core.images.volume import VolumeSlice
from cellsel_core.marks import Dot, Marks, inner_point

JUNK_PREFIXES = "._", "~$"
"""How the files start that macOS and Excel leave beside others."""
Listing = dict[str, list[Path]]
_PURPOSES: dict[str, Purpose] = {"": "cells", NOT_CELLS: "regions", COMPLETE: "mask"}


def match_marks(
    folder: Path,
    images: Sequence[Path],
    note: Callable[[str], None] = ignore_note,
    fields: Mapping[Path, FieldFiles | None] | None = None,
) -> dict[Path, list[Path]]:
    """Find each image's files in a folder of marks.

    An image in a subfolder has its marks in the same subfolder of `folder`, or else in `folder` itself.
    A stack also has the files that are named for its planes, such as `a_t3.zip`.

    Parameters
    ----------
    folder : Path
    images : sequence of Path
    note : callable, optional
        Called with a sentence if some files match no image.
    fields : mapping of Path to FieldFiles, optional
        For the images that are fields of many files. Marks may be named for the field, or any of its files.

    Returns
    -------
    dict of Path to list of Path
        Each image's files. An "image" that is itself another's label image is left out.

    Raises
    ------
    CellSelError
        If a file could belong to two images.
    """
    folder = Path(folder)
    if not folder.is_dir():
        cause = "it is a file" if folder.exists() else "it does not exist"
        raise CellSelError(f"{folder} is not a folder of marks: {cause}.")
    listing, stems = cache(_listing), cache(_image_stems)
    found = {
        image: _files_for(folder, full_path(image), (fields or {}).get(image), listing, stems)
        for image in images
    }
    found = _without_label_images(found, folder)
    places = dict(zip(found, relative_paths(list(found)), strict=True))
    matches: dict[Path, list[Path]] = defaultdict(list)
    for image, files in found.items():
        for file in files:
            matches[file].append(image)
    for file, candidates in matches.items():
        if len(candidates) > 1:
            owner = _owner(file, folder, candidates, places)
            for candidate in set(candidates) - {owner}:
                found[candidate].remove(file)
    # Unmatched pictures may well be images.
    folders = {folder, *(file.parent for file in matches)}
    unmatched = {
        file for each in folders for files in listing(each).values() for file in files
    } - matches.keys()
    if names := sorted(file.name for file in unmatched if file.suffix.lower() not in LABEL_ENDINGS):
        note(f"{folder}: {len(names)} of its files, such as {names[0]}, match none of the images' names.")
    return found


def find_marks(folder: Path, image_path: Path, field: FieldFiles | None = None) -> list[Path]:
    """The marks files of one image. For many, `match_marks` is quicker, and keeps like names apart."""
    return match_marks(folder, [Path(image_path)], fields={Path(image_path): field})[Path(image_path)]


def read_marks(
    folder: Path,
    image_path: Path,
    plane: Plane,
    reading: Reading = AS_SAVED,
    importing: Importing = DEFAULT_IMPORTING,
) -> Marks:
    """Read all the marks in `folder` for one plane of an image, which was opened with `reading`."""
    files = [
        _annotation_file(path, importing)
        for path in without_repeats(find_marks(folder, image_path, reading.files))
    ]
    with open_image(image_path, reading) as image:
        return _marks_on(files, Backdrop.of(plane, image))


def files_by_plane(
    files: Sequence[Path], image: ImageFile, positions: Sequence[Position] = ()
) -> dict[Position, list[Path]]:
    """For each plane in use, or of `positions`, the `files` that are not named for another."""
    files = without_repeats(files)
    index = StackPositionIndex(
        named_place(file, image.path, image.reading.files) if image.is_stack else ANYWHERE for file in files
    )
    return {position: [files[at] for at in index.on(position)] for position in positions or image.positions()}


def _markable(image: ImageFile) -> list[Position]:
    """The planes in use. A volume is marked slice by slice."""
    return [
        position._replace(z=z)
        for position in image.positions()
        for z in (range(image.layout(position.series).size("Z")) if image.reading.z == "3d" else [position.z])
    ]


def marked_planes(
    files: Sequence[Path],
    image: ImageFile,
    importing: Importing = DEFAULT_IMPORTING,
    *,
    complete: bool = False,
) -> list[tuple[Plane, Marks]]:
    """Read an image's marks files, plane by plane.

    Parameters
    ----------
    files : sequence of Path
        The image's files, from `match_marks`.
    image : ImageFile
    importing : Importing, optional
        Which object types to keep, and the units of a table.
    complete : bool, optional
        Every cell is marked in each plane. Even so, a plane of a stack with no mark and no file of its own
        is taken as not looked at.

    Returns
    -------
    list of (Plane, Marks)
        Only the planes that were marked.

    Examples
    --------
    >>> files = match_marks(Path("marks"), [path])[path]
    >>> with open_image(path) as image:
    ...     model = train([Example(*each) for each in marked_planes(files, image)])
    """
    opened = {path: _annotation_file(path, importing) for path in files}
    by_plane = files_by_plane(files, image, _markable(image)) if files else {}
    marked = []
    for position, paths in by_plane.items():
        if paths:
            plane, own = image.plane(position), [opened[path] for path in paths]
            marks = _marks_on(own, Backdrop.of(plane, image))
            # An empty file says that the only plane in use, or the one that it is named for, has no cells.
            is_meant = len(by_plane) == 1 or any(
                named_place(path, image.path, image.reading.files) != ANYWHERE for path in paths
            )
            is_empty = is_meant and not any(file.has_marks for file in own)
            if complete and marks.dots and isinstance(plane, VolumeSlice):
                raise CellSelError(
                    f"{plane.name} cannot be complete, since a cell in 3-D has its dot on only one of its "
                    "slices: outline every cell of a slice, or do not call the marks complete."
                )
            if marks or (complete and (is_empty or not image.is_stack)):
                marked.append((plane, marks.complete_everywhere(plane.shape) if complete else marks))
    return marked


def class_dots(
    files: Sequence[Path], image: ImageFile, importing: Importing
) -> dict[Position, list[ClassDot]]:
    """The marks that name a class, such as a table's `class` or Cell Counter's type, plane by plane.

    A type is a class only if `importing.as_classes`. The marks on all slices of a volume are the volume's.
    """
    opened = {path: _annotation_file(path, importing) for path in files if not role_of(path)}
    found = defaultdict(list)
    for position, paths in files_by_plane(list(opened), image, _markable(image)).items():
        if not paths:
            continue
        plane = image.plane(position)
        for mark in (each for path in paths for each in opened[path].on(Backdrop.of(plane, image))):
            name = mark.class_name or (mark.kind if importing.as_classes else "")
            if name and NOT_A_CELL not in (name, mark.kind):
                dot = inner_point(mark.shape) if isinstance(mark.shape, Region) else mark.shape
                if isinstance(plane, VolumeSlice):
                    found[position._replace(z=None)].append(ClassDot((position.z or 0, *dot), name))
                else:
                    found[position].append(ClassDot(dot, name))
    return found


def _annotation_file(path: Path, importing: Importing) -> AnnotationFile:
    return AnnotationFile(path, importing, purpose=_PURPOSES[role_of(path)])


def _marks_on(files: Sequence[AnnotationFile], backdrop: Backdrop) -> Marks:
    dots: list[Dot] = []
    outlines: list[Region] = []
    not_cells: list[Region] = []
    complete: list[Region] = []
    for file in files:
        role, found = role_of(file.path), file.on(backdrop)
        _refuse_unplaced(found, file.path, backdrop)
        for mark in found:
            if role == COMPLETE:
                if not isinstance(mark.shape, Region):
                    raise CellSelError(f"{file.path} holds dots, where the complete areas are needed.")
                complete.append(mark.shape)
            elif role == NOT_CELLS or mark.kind == NOT_A_CELL:
                not_cells.append(_region_in(backdrop.plane, mark))
            elif isinstance(mark.shape, Region):
                outlines.append(mark.shape)
            else:
                dots.append(mark.shape)
    # A cell that is marked in two files, or with a dot and an outline, is still one cell.
    return Marks(_outside(outlines, dots), tuple(dict.fromkeys(outlines)), tuple(not_cells), tuple(complete))


def _outside(outlines: Sequence[Region], dots: Sequence[Dot]) -> tuple[Dot, ...]:
    """The distinct dots that lie in none of the outlines."""
    by_row = sorted(dots)
    inside = set()
    for outline in outlines:
        first, end = (bisect_left(by_row, (row - 0.5,)) for row in (outline.box.top, outline.box.bottom))
        inside |= {dot for dot in by_row[first:end] if outline.holds(*dot)}
    return tuple(dot for dot in dict.fromkeys(dots) if dot not in inside)


def _region_in(plane: Plane, mark: Annotation) -> Region:
    """A mark as a region inside the plane. A dot may lie on the far edge of the last pixel."""
    if isinstance(mark.shape, Region):
        return mark.shape
    row, column = (min(at, size - 1) for at, size in zip(mark.shape, plane.shape, strict=True))
    return Region.from_box(Box.at(row, column))


def _refuse_unplaced(found: Sequence[Annotation], source: Path, backdrop: Backdrop) -> None:
    """Refuse marks that name no plane of a stack: cells move, so they would be wrong on all but one."""
    assert backdrop.image is not None
    reading = backdrop.image.reading
    for place in {mark.place for mark in found}:
        for what, axis, is_given, count in (
            ("series", "series", place.series or reading.series, backdrop.series),
            ("time points", "t", place.t or reading.t, backdrop.frames),
            ("slices", "z", place.z or reading.z not in ("each", "3d"), backdrop.slices),
        ):
            if not is_given and count != 1:
                raise CellSelError(
                    f"{source} does not say on which of the {count} {what} of {backdrop.file_name} its marks "
                    "are",
                    Remedy.SAY_WHICH_PLANE,
                    axis,
                )


def _entries(folder: Path) -> list[Path]:
    with plain_errors(folder):
        return sorted(folder.iterdir()) if folder.is_dir() else []


def _listing(folder: Path) -> Listing:
    """A folder's possible marks, by the folded name of each image that they could be for."""
    files: Listing = defaultdict(list)
    for path in _entries(folder):
        if is_marks_file(path) and not path.name.startswith(JUNK_PREFIXES):
            for name in images_named_by(path):
                files[name].append(path)
    return files


def _image_stems(folder: Path) -> set[str]:
    return {
        name for path in _entries(folder) if path.suffix.lower() in IMAGE_ENDINGS for name in names_of(path)
    }


def _files_for(
    folder: Path,
    image: Path,
    field: FieldFiles | None,
    listing: Callable[[Path], Listing],
    stems: Callable[[Path], set[str]],
) -> list[Path]:
    is_stack = cache(lambda: _is_stack(image, field))
    own = {*field.located(image)} if field else set()

    def is_its_own(file: Path, name: str) -> bool:
        if not file.is_file() or (image.exists() and file.samefile(image)) or full_path(file) in own:
            return False
        # `a_t3.zip` is first of all for an `a_t3.tif`, even one that was not asked about.
        longer = [other for other in images_named_by(file) if len(other) > len(name)]
        return not longer or (stems(image.parent).isdisjoint(longer) and is_stack())

    names = places_by_name(image, field)
    # Each channel may have a folder of its own.
    channels = [beside(image, path) for path in field.paths[: len(field.channels)] if path] if field else []
    places = {
        place
        for each in (image, field.named(image) if field else image, *channels)
        for place in mirrored_folders(folder, each)
    }
    for place in sorted(places, key=lambda place: (-len(place.parts), place)):
        listed = listing(place)
        if files := [file for name in names for file in listed.get(name, ()) if is_its_own(file, name)]:
            return list(dict.fromkeys(files))
    return []


def _is_stack(path: Path, field: FieldFiles | None) -> bool:
    try:
        with open_image(path, Reading(files=field)) as image:
            return image.is_stack
    except CellSelError:
        return False


def _without_label_images(found: dict[Path, list[Path]], folder: Path) -> dict[Path, list[Path]]:
    """Drop label images from the images. In a shared folder, `a.png` and `a.tif` each match the other."""
    real = {path: path.resolve() for image, files in found.items() for path in (image, *files)}
    images = {real[image] for image in found}
    matches = [(image, file) for image, files in found.items() for file in files if real[file] in images]
    is_apart = {image: not real[image].is_relative_to(folder.resolve()) for image, _ in matches}
    marks = {real[file] for image, file in matches if is_apart[image] or role_of(file) or _holds_labels(file)}
    for image, file in matches:
        if real[image] in marks and real[file] in marks and not any(is_apart.values()) and not role_of(file):
            raise CellSelError(f"{image} and {file} could each be the other's marks: keep the marks apart.")
    return {
        image: [file for file in files if real[file] in marks or real[file] not in images]
        for image, files in found.items()
        if real[image] not in marks
    }


def _holds_labels(path: Path) -> bool:
    try:
        read_labels(path, None, "regions")
    except CellSelError:
        return False
    return True


def _owner(file: Path, folder: Path, candidates: list[Path], places: dict[Path, Path]) -> Path:
    """Of images that match one file, the one in the matching subfolder whose name fits best."""
    mirrored = [image for image in candidates if places[image].parent == file.parent.relative_to(folder)]
    best = mirrored or candidates
    if len(best) > 1:
        name = max(images_named_by(file), key=len)
        best = [image for image in best if folded(image.stem) == name] or best
    if len(best) > 1:
        first, second = best[:2]
        ending = role_of(file) + file.suffix
        beside = places[first].parent == places[second].parent
        fix = places[first].with_name((first.name if beside else first.stem) + ending)
        raise CellSelError(
            f"{file} could be the marks of {first} or of {second}: name it like {folder / fix}."
        )
    return best[0]
