"""Any file of marks or cells, by its ending, laid on the planes of an image."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from roifile import ROI_TYPE

from cellsel_core.arrays import Shape
from cellsel_core.cells import Cell, Cells
from cellsel_core.errors import CellSelError
from cellsel_core.files.annotations import (
    AS_WRITTEN,
    NOT_A_CELL,
    Annotation,
    Backdrop,
    Importing,
    Place,
    of_chosen_kinds,
)
from cellsel_core.files.cell_counter import read_cell_counter
from cellsel_core.files.dot_tables import read_dot_table
from cellsel_core.files.label_images import LABEL_ENDINGS, NotLabels, label_annotations
from cellsel_core.files.roi_reading import TIFF_ENDINGS, read_rois, roi_annotations, tiff_rois
from cellsel_core.files.roi_shapes import is_area
from cellsel_core.files.sheets import TABLE_ENDINGS
from cellsel_core.geometry import Box, Region
from cellsel_core.images.formats.choice import format_of
from cellsel_core.images.plane import Plane
from cellsel_core.marks import Dot, Marks

ROI_ENDINGS = (".zip", ".roi")
MARKS_ENDINGS = (*TABLE_ENDINGS, *LABEL_ENDINGS, *ROI_ENDINGS, ".xml")


class AnnotationFile:
    """Read once, however many planes it is laid on. With `as_one`, a picture is one area: all but its 0s."""

    def __init__(self, path: Path, importing: Importing = AS_WRITTEN, *, as_one: bool = False) -> None:
        self.path = Path(path)
        self.importing = importing
        self.picture_shape: Shape | None = None
        """Set once the file has turned out to be a label image or mask."""
        self._as_one = as_one
        self._series: int | None = None
        self._all: list[Annotation] = []
        self._by_place: dict[Place, list[int]] | None = None

    def everywhere(self, backdrop: Backdrop | None) -> list[Annotation]:
        """The marks on all the planes of the backdrop's series; from a stack of labels, on its plane alone."""
        series = backdrop.plane.position.series if backdrop else None
        if self._by_place is None or series != self._series or self.picture_shape:
            found = of_chosen_kinds(self._read(backdrop), self.path, self.importing)
            if backdrop:
                places = {
                    place: backdrop.resolved(place, self.path) for place in {each.place for each in found}
                }
                found = [each._replace(place=places[each.place]) for each in found]
                found = [
                    each for each in found if each.place.series in (0, backdrop.plane.position.series + 1)
                ]
                dots = tuple(each.shape for each in found if not isinstance(each.shape, Region))
                Marks(dots).check_inside(backdrop.plane.shape, str(self.path))
            self._series, self._all, self._by_place = series, found, defaultdict(list)
            for index, each in enumerate(found):
                self._by_place[each.place].append(index)
        return self._all

    def on(self, backdrop: Backdrop | None) -> list[Annotation]:
        """The marks on one plane, with those that name none. With no backdrop, all must be on the same."""
        found = self.everywhere(backdrop)
        assert self._by_place is not None
        if backdrop is None:
            for numbers in zip(*(place._replace(c=0) for place in self._by_place), strict=True):
                if len(set(numbers) - {0}) > 1:
                    raise CellSelError(
                        f"{self.path} has marks on several planes: give its image with --like, and choose a "
                        "plane with --z or --t."
                    )
            return found
        shown = (
            index for place, indices in self._by_place.items() if backdrop.shows(place) for index in indices
        )
        return [found[index] for index in sorted(shown)]

    def outlines(self, backdrop: Backdrop | None) -> list[Annotation]:
        """The areas on a plane that are cells."""
        found = [each for each in self.on(backdrop) if each.kind != NOT_A_CELL]
        areas = [each for each in found if isinstance(each.shape, Region)]
        if found and not areas:
            raise CellSelError(f"{self.path} holds only dots, where outlines are needed.")
        if len(areas) < len(found):
            self.importing.note(
                f"{self.path}: {len(found) - len(areas)} dots were skipped, having no outline."
            )
        return areas

    def _read(self, backdrop: Backdrop | None) -> list[Annotation]:
        path, ending = self.path, self.path.suffix.lower()
        plane = backdrop.plane if backdrop else None
        if ending in TABLE_ENDINGS:
            return read_dot_table(path, backdrop, self.importing)
        if ending == ".xml":
            return read_cell_counter(path)
        if ending in ROI_ENDINGS:
            return roi_annotations(read_rois(path), path, plane, self.importing)
        if ending not in LABEL_ENDINGS:
            raise CellSelError(
                f"{path} is no file of marks or cells; those end in {', '.join(MARKS_ENDINGS)}."
            )
        format_of(path)
        overlay = tiff_rois(path, "Overlays") if ending in TIFF_ENDINGS else []
        if any(is_area(roi) or roi.roitype == ROI_TYPE.POINT for roi in overlay):
            return roi_annotations(overlay, path, plane, self.importing)
        try:
            self.picture_shape, found = label_annotations(path, backdrop, as_one=self._as_one)
        except NotLabels:
            # A selection that was left active on a label image is not what the file is for. On a photograph it is.
            if ending in TIFF_ENDINGS and (selection := tiff_rois(path, "ROI")):
                return roi_annotations(selection, path, plane, self.importing)
            raise
        return found


def as_cells(areas: Sequence[Annotation], shape: Shape | None, first_new_id: int = 1) -> Cells:
    """Ids are kept. An area with none, or with one that is taken, gets the next above all the others."""
    next_id = max(first_new_id, 1 + max((area.id or 0 for area in areas), default=0))
    cells: dict[int, Cell] = {}
    for area in areas:
        assert isinstance(area.shape, Region)
        cell_id = area.id
        if cell_id is None or cell_id in cells:
            cell_id, next_id = next_id, next_id + 1
        cells[cell_id] = Cell(cell_id, area.shape)
    extent = shape or Box.around([Box(0, 0, 1, 1), *(cell.region.box for cell in cells.values())]).shape
    return Cells(extent, tuple(cells.values()))


def as_backdrop(like: Plane | Backdrop | None) -> Backdrop | None:
    return Backdrop.of(like) if isinstance(like, Plane) else like


def read_cells(
    path: Path,
    like: Plane | Backdrop | None = None,
    importing: Importing = AS_WRITTEN,
    *,
    first_new_id: int = 1,
) -> Cells:
    """The cells of a label image, a mask, ROIs or an overlay. With no `like`, ROIs get a plane that just fits."""
    backdrop, file = as_backdrop(like), AnnotationFile(path, importing)
    areas = file.outlines(backdrop)
    return as_cells(areas, backdrop.plane.shape if backdrop else file.picture_shape, first_new_id)


def read_dots(
    path: Path, like: Plane | Backdrop | None = None, importing: Importing = AS_WRITTEN
) -> list[Dot]:
    """One (row, column) for each cell in any file of marks: its dot, or its outline's centre."""
    found = AnnotationFile(path, importing).on(as_backdrop(like))
    shapes = (each.shape for each in found if each.kind != NOT_A_CELL)
    return [shape.centre if isinstance(shape, Region) else shape for shape in shapes]
