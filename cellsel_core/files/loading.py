"""Any file of marks or cells, by its ending, laid on the planes of an image."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from roifile import ROI_TYPE, ImagejRoi

from cellsel_core.arrays import Shape
from cellsel_core.cells import Cell, Cells
from cellsel_core.errors import CellSelError
from cellsel_core.files.annotations import (
    ANYWHERE,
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
from cellsel_core.files.label_images import LABEL_ENDINGS, NotLabels, read_labels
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
    """Read once, however many planes it is laid on. `as_mask` takes any picture for a binary mask."""

    def __init__(self, path: Path, importing: Importing = AS_WRITTEN, *, as_mask: bool = False) -> None:
        self.path = Path(path)
        self.importing = importing
        self.picture_shape: Shape | None = None
        """Set once the file has turned out to be a label image or mask."""
        self.held_anything = False
        self._is_label_stack = False
        self._as_mask = as_mask
        self._series: int | None = None
        self._all: list[Annotation] = []
        self._by_place: dict[Place, list[int]] | None = None

    def everywhere(self, backdrop: Backdrop | None) -> list[Annotation]:
        """The marks on every plane of the backdrop's series; of a stack of labels, on its plane alone."""
        series = backdrop.plane.position.series if backdrop else None
        if self._by_place is None or series != self._series or self._is_label_stack:
            found = self._read(backdrop)
            self.held_anything |= bool(found)
            found = of_chosen_kinds(found, self.path, self.importing)
            if backdrop:
                places = {
                    place: backdrop.resolved(place, self.path) for place in {each.place for each in found}
                }
                if backdrop.slices == backdrop.frames == 1 and len({place.z for place in places} - {0}) > 1:
                    self.importing.note(f"{self.path} is of a stack: the marks of all its slices were taken.")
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

    def refuse_if_all_passed_over(self) -> None:
        """For when nothing was found: to write a count of 0 would be false if the file was not empty."""
        if self.held_anything:
            raise CellSelError(f"{self.path} has no cell of the chosen kind on the chosen plane.")

    def _read(self, backdrop: Backdrop | None) -> list[Annotation]:
        path, ending = self.path, self.path.suffix.lower()
        if ending in TABLE_ENDINGS:
            return read_dot_table(path, backdrop, self.importing)
        if ending == ".xml":
            return read_cell_counter(path)
        if ending in ROI_ENDINGS:
            return self._from_rois(read_rois(path), backdrop)
        if ending not in LABEL_ENDINGS:
            raise CellSelError(
                f"{path} is no file of marks or cells; those end in {', '.join(MARKS_ENDINGS)}."
            )
        format_of(path)
        overlay = tiff_rois(path, "Overlays") if ending in TIFF_ENDINGS else []
        if any(is_area(roi) or roi.roitype == ROI_TYPE.POINT for roi in overlay):
            return self._from_rois(overlay, backdrop)
        try:
            self.picture_shape, place, found = read_labels(path, backdrop, as_mask=self._as_mask)
        except NotLabels:
            # An active selection is a leftover on a label image, but on a photograph it is all there is.
            if ending in TIFF_ENDINGS and (selection := tiff_rois(path, "ROI")):
                return self._from_rois(selection, backdrop)
            raise
        self._is_label_stack = place != ANYWHERE
        return found

    def _from_rois(self, rois: list[ImagejRoi], backdrop: Backdrop | None) -> list[Annotation]:
        self.held_anything |= bool(rois)
        return roi_annotations(rois, self.path, backdrop.plane if backdrop else None, self.importing)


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
    """The cells of labels, a mask, ROIs or an overlay. With no `like`, ROIs get a plane that just fits."""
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
