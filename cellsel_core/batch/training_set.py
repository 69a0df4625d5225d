"""Examples to train on, from folders of images and marks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self, TypeVar

from cellsel_core.batch.folders import find_originals
from cellsel_core.batch.sources import OpenFiles, PlaneSource
from cellsel_core.classification.classes import ClassDot
from cellsel_core.classification.classifier import check_class_names
from cellsel_core.errors import CellSelError
from cellsel_core.files.annotations import DEFAULT_IMPORTING, Importing, ignore_note
from cellsel_core.files.labels.probability_maps import refuse_shared_maps, with_map
from cellsel_core.files.marks_folder import class_dots, marked_planes, match_marks
from cellsel_core.images.fields.grouping import group_files
from cellsel_core.images.fields.members import FieldFiles
from cellsel_core.images.plane import Plane, Position
from cellsel_core.images.reading import AS_SAVED, ImageFile, Reading
from cellsel_core.marks import Example

Item = TypeVar("Item")
_MOST_UNLABELLED = 48
"""Training samples no more than this many, so there is no need to open the others."""


def unlabelled_sample(items: Sequence[Item]) -> Sequence[Item]:
    """As many unmarked images or planes as training has use for, spread evenly over `items`."""
    return items[:: 1 + len(items) // _MOST_UNLABELLED]


class TrainingSet:
    """Loads examples from folders. Their planes can be read until the `with` block ends.

    `pattern` is as for `find_fields`.
    """

    def __init__(
        self, reading: Reading = AS_SAVED, maps: Path | None = None, pattern: str | None = None
    ) -> None:
        self._reading, self._maps, self._pattern = reading, maps, pattern
        self._readings: dict[Path, Reading] = {}
        self._files = OpenFiles()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()

    def examples(
        self,
        images: Sequence[Path],
        marks: Path,
        importing: Importing = DEFAULT_IMPORTING,
        *,
        complete: bool = False,
    ) -> list[Example]:
        """The planes among `images`, files or folders, that have marks in the folder `marks`."""
        fields = self._fields(images, importing.note)
        matches = match_marks(marks, list(fields), importing.note, fields)
        if not any(matches.values()):
            first = next(iter(matches), Path("a.tif"))
            raise CellSelError(
                f"{marks} holds no marks for these images: those of {first.name} would be named "
                f"like {first.stem}.csv."
            )
        if self._maps:
            refuse_shared_maps([path for path, files in matches.items() if files], self._maps)
        examples = [
            Example(self._plane(path, plane.position), found)
            for path, files in matches.items()
            if files
            for plane, found in marked_planes(files, self._file(path), importing, complete=complete)
        ]
        if not any(example.marks.cell_count for example in examples):
            raise CellSelError(f"No cell is marked in {marks}: mark a few with dots or outlines first.")
        return examples

    def classes(
        self, images: Sequence[Path], marks: Path, importing: Importing = DEFAULT_IMPORTING
    ) -> list[tuple[Plane, list[ClassDot]]]:
        """The planes on which marks name a class. Too few are refused here, before any wait for training."""
        importing = replace(importing, as_classes=True, note=ignore_note)
        fields = self._fields(images, ignore_note)
        planes = [
            (self._plane(path, position), dots)
            for path, files in match_marks(marks, list(fields), ignore_note, fields).items()
            if files
            for position, dots in class_dots(files, self._file(path), importing).items()
        ]
        if not planes:
            raise CellSelError(
                f"No mark in {marks} has a class: give a table the column class, or use Cell Counter's types."
            )
        check_class_names([each.name for _, dots in planes for each in dots])
        return planes

    def unlabelled(self, images: Sequence[Path]) -> list[Plane]:
        """Planes from a sample of `images`, for the methods that also learn from unmarked ones."""
        paths = unlabelled_sample(list(self._fields(images, ignore_note)) if images else [])
        return [self._plane(path, position) for path in paths for position in self._file(path).positions()]

    def _fields(self, images: Sequence[Path], note: Callable[[str], None]) -> dict[Path, FieldFiles | None]:
        fields = group_files(find_originals(images), self._pattern).decided(note)
        self._readings |= {each.path: each.reading(self._reading) for each in fields}
        return {each.path: each.files for each in fields}

    def _file(self, path: Path) -> ImageFile:
        return self._files.image(path, self._readings[path])

    def _plane(self, path: Path, position: Position) -> Plane:
        plane = self._files.plane(PlaneSource(path, self._readings[path], position))
        return with_map(plane, path, self._maps) if self._maps else plane
