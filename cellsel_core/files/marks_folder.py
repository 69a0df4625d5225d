"""Which files in a folder of marks belong to which image, and what they say about its planes."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from cellsel_core.errors import CellSelError
from cellsel_core.files.annotations import AS_WRITTEN, NOT_A_CELL, Annotation, Backdrop, Importing, unheard
from cellsel_core.files.label_images import LABEL_ENDINGS, read_labels
from cellsel_core.files.loading import MARKS_ENDINGS, AnnotationFile
from cellsel_core.files.naming import folded, full_path, relative_paths
from cellsel_core.geometry import Box, Region
from cellsel_core.images.formats.choice import plain_errors
from cellsel_core.images.plane import Plane
from cellsel_core.images.reading import AS_SAVED, ImageFile, Reading, open_image
from cellsel_core.marks import Dot, Marks

COMPLETE = ".complete"
NOT_CELLS = ".not-cells"
COUNTER_PREFIX = "cellcounter_"
"""The name that the Cell Counter plugin offers when saving."""


def match_marks(
    folder: Path, images: Sequence[Path], note: Callable[[str], None] = unheard
) -> dict[Path, list[Path]]:
    """The marks files of each of `images`. Those that are themselves marks of another are left out.

    An image in a subfolder has its marks in the same subfolder of `folder`, or else in `folder` itself.
    A file that two images could claim is refused, never shared. `note` is told of files that none claims.
    """
    folder = Path(folder)
    if not folder.is_dir():
        cause = "it is a file" if folder.exists() else "it does not exist"
        raise CellSelError(f"{folder} is not a folder of marks: {cause}.")
    listing = cache(_listing)
    found = {image: _files_for(folder, full_path(image), listing) for image in images}
    found = _without_pictures_of_marks(found, folder)
    places = dict(zip(found, relative_paths(list(found)), strict=True))
    claims: dict[Path, list[Path]] = defaultdict(list)
    for image, files in found.items():
        for file in files:
            claims[file].append(image)
    for file, rivals in claims.items():
        if len(rivals) > 1:
            owner = _owner(file, folder, rivals, places)
            for rival in set(rivals) - {owner}:
                found[rival].remove(file)
    # Pictures that none claims may well be images.
    beside = {folder, *(file.parent for file in claims)}
    spare = {file for each in beside for files in listing(each).values() for file in files} - claims.keys()
    if names := sorted(file.name for file in spare if file.suffix.lower() not in LABEL_ENDINGS):
        note(f"{folder}: {len(names)} of its files, such as {names[0]}, match none of the images' names.")
    return found


def find_marks(folder: Path, image_path: Path) -> list[Path]:
    """The marks files of one image. For many, `match_marks` is quicker, and keeps like names apart."""
    return match_marks(folder, [Path(image_path)])[Path(image_path)]


def read_marks(
    folder: Path,
    image_path: Path,
    plane: Plane,
    reading: Reading = AS_SAVED,
    importing: Importing = AS_WRITTEN,
) -> Marks:
    """All that `folder` says about one plane of an image, which was opened with `reading`."""
    files = [_opened(path, importing) for path in find_marks(folder, image_path)]
    with open_image(image_path, reading) as image:
        return _marks_on(files, Backdrop.of(plane, image))


def marked_planes(
    files: Sequence[Path], image: ImageFile, importing: Importing = AS_WRITTEN, *, complete: bool = False
) -> list[tuple[Plane, Marks]]:
    """The planes of `image` that its marks `files` speak of. With `complete`, each is marked all over.

    A plane of a stack that has no mark was not looked at, and stays unknown even then.
    """
    opened = [_opened(path, importing) for path in files]
    planes = image.planes() if files else []
    marked = [(plane, _marks_on(opened, Backdrop.of(plane, image))) for plane in planes]
    # An empty file says that the only plane in use has no cells.
    is_empty = len(planes) == 1 and not any(file.held_anything for file in opened)
    is_alone = image.sizes["Z"] * image.sizes["T"] * len(image.layouts) == 1 if planes else False
    return [
        (plane, marks.complete_everywhere(plane.shape) if complete else marks)
        for plane, marks in marked
        if marks or (complete and (is_alone or is_empty))
    ]


def _role(path: Path) -> str:
    stem = folded(path.stem)
    return next((role for role in (COMPLETE, NOT_CELLS) if stem.endswith(role)), "")


def _opened(path: Path, importing: Importing) -> AnnotationFile:
    return AnnotationFile(path, importing, as_mask=_role(path) == COMPLETE)


def _marks_on(files: Sequence[AnnotationFile], backdrop: Backdrop) -> Marks:
    dots: list[Dot] = []
    outlines: list[Region] = []
    not_cells: list[Region] = []
    complete: list[Region] = []
    for file in files:
        role, found = _role(file.path), file.on(backdrop)
        _refuse_unplaced(found, file.path, backdrop)
        for mark in found:
            if role == COMPLETE:
                if not isinstance(mark.shape, Region):
                    raise CellSelError(f"{file.path} holds dots, where the complete areas are needed.")
                complete.append(mark.shape)
            elif role == NOT_CELLS or mark.kind == NOT_A_CELL:
                not_cells.append(_region_of(mark.shape, backdrop.plane))
            elif isinstance(mark.shape, Region):
                outlines.append(mark.shape)
            else:
                dots.append(mark.shape)
    # A cell that is marked in two files, or with a dot and an outline, is still one cell.
    return Marks(_outside(outlines, dots), tuple(dict.fromkeys(outlines)), tuple(not_cells), tuple(complete))


def _outside(outlines: Sequence[Region], dots: Sequence[Dot]) -> tuple[Dot, ...]:
    by_row = sorted(dots)
    inside = set()
    for outline in outlines:
        first, end = (bisect_left(by_row, (row - 0.5,)) for row in (outline.box.top, outline.box.bottom))
        inside |= {dot for dot in by_row[first:end] if outline.holds(*dot)}
    return tuple(dot for dot in dict.fromkeys(dots) if dot not in inside)


def _region_of(shape: Dot | Region, plane: Plane) -> Region:
    if isinstance(shape, Region):
        return shape
    row, column = (min(math.floor(at + 0.5), size - 1) for at, size in zip(shape, plane.shape, strict=True))
    return Region.from_box(Box(row, column, row + 1, column + 1))


def _refuse_unplaced(found: Sequence[Annotation], source: Path, backdrop: Backdrop) -> None:
    """Cells move, so a mark laid on every plane in use would be wrong on all but one."""
    assert backdrop.image is not None
    reading = backdrop.image.reading
    for place in {mark.place for mark in found}:
        for what, option, said, count in (
            ("series", "series", place.series or reading.series, backdrop.series),
            ("time points", "t", place.t or reading.t, backdrop.frames),
            ("slices", "z", place.z or reading.z != "each", backdrop.slices),
        ):
            if not said and count != 1:
                raise CellSelError(
                    f"{source} does not say on which of the {count} {what} of {backdrop.file_name} its marks "
                    f"are: choose one with --{option}, or add a column '{option}' to a table of dots."
                )


def _listing(folder: Path) -> dict[str, list[Path]]:
    """A folder's possible marks, by the name of the image that they would be for, in lower case."""
    files: dict[str, list[Path]] = defaultdict(list)
    with plain_errors(folder):
        for path in sorted(folder.iterdir()) if folder.is_dir() else []:
            if path.suffix.lower() in MARKS_ENDINGS and not path.name.startswith("._"):
                name = folded(path.stem).removesuffix(_role(path))
                files[name.removeprefix(COUNTER_PREFIX) if path.suffix.lower() == ".xml" else name].append(
                    path
                )
    return files


def _files_for(folder: Path, image: Path, listing: Callable[[Path], dict[str, list[Path]]]) -> list[Path]:
    name, stem = folded(image.name), folded(image.stem)
    parents = image.parent.parts[1:]
    for first in range(len(parents) + 1):
        listed = listing(folder.joinpath(*parents[first:]))
        files = [
            file
            for key in dict.fromkeys((name, stem, stem.removesuffix(".ome")))
            for file in listed.get(key, ())
        ]
        if files := [
            file for file in files if file.is_file() and not (image.exists() and file.samefile(image))
        ]:
            return files
    return []


def _without_pictures_of_marks(found: dict[Path, list[Path]], folder: Path) -> dict[Path, list[Path]]:
    """Where images and marks share a folder, `a.png` and `a.tif` each seem to be the other's marks."""
    real = {path: path.resolve() for image, files in found.items() for path in (image, *files)}
    images = {real[image] for image in found}
    claims = [(image, file) for image, files in found.items() for file in files if real[file] in images]
    is_apart = {image: not real[image].is_relative_to(folder.resolve()) for image, _ in claims}
    marks = {real[file] for image, file in claims if is_apart[image] or _role(file) or _holds_labels(file)}
    for image, file in claims:
        if real[image] in marks and real[file] in marks and not any(is_apart.values()) and not _role(file):
            raise CellSelError(f"{image} and {file} could each be the other's marks: keep the marks apart.")
    return {
        image: [file for file in files if real[file] in marks or real[file] not in images]
        for image, files in found.items()
        if real[image] not in marks
    }


def _holds_labels(path: Path) -> bool:
    try:
        read_labels(path, None)
    except CellSelError:
        return False
    return True


def _owner(file: Path, folder: Path, rivals: list[Path], places: dict[Path, Path]) -> Path:
    """The image that lies among the images where the file lies among the marks, and that it names best."""
    mirrored = [image for image in rivals if places[image].parent == file.parent.relative_to(folder)]
    best = mirrored or rivals
    if len(best) > 1:
        name = folded(file.stem).removesuffix(_role(file))
        best = [image for image in best if folded(image.stem) == name] or best
    if len(best) > 1:
        first, second = best[:2]
        ending = _role(file) + file.suffix
        beside = places[first].parent == places[second].parent
        fix = places[first].with_name((first.name if beside else first.stem) + ending)
        raise CellSelError(
            f"{file} could be the marks of {first} or of {second}: name it like {folder / fix}."
        )
    return best[0]
