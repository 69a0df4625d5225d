"""Cells that came as ROIs. They keep the outline that was drawn: traced again, an oval is no longer round."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from roifile import ImagejRoi

from cellsel_core.arrays import Array
from cellsel_core.cells import Cells
from cellsel_core.classification.classes import CellClass
from cellsel_core.files.annotations import Annotation, Backdrop
from cellsel_core.files.exporting import Exporter
from cellsel_core.files.imagej.roi_sizes import drawn_sizes
from cellsel_core.files.imagej.roi_writing import cell_name, cell_rois, write_roi_file
from cellsel_core.images.plane import Plane
from cellsel_core.measure import measure_cells

_LAST_GROUP = 255
Drawn = Mapping[int, ImagejRoi]
"""Each cell's ROI, by its id. It is empty for cells that are only pixels."""


def drawn_rois(areas: Sequence[Annotation], cells: Cells) -> Drawn:
    """The original ROIs of the cells that `as_cells` made from `areas`."""
    return {cell.id: area.roi for area, cell in zip(areas, cells, strict=True) if area.roi}


def measure_as_drawn(cells: Cells, drawn: Drawn, plane: Plane) -> dict[str, Array]:
    rois = [drawn[cell.id] for cell in cells] if drawn else []
    return measure_cells(cells, plane, drawn_sizes(rois) if rois else None)


def write_as_drawn(
    path: Path,
    cells: Cells,
    drawn: Drawn,
    backdrop: Backdrop,
    exporter: Exporter,
    classes: Sequence[CellClass] = (),
) -> None:
    as_drawn = (replace(drawn[cell.id], name=cell_name(cell.id)) for cell in cells)
    rois = as_drawn if drawn else cell_rois(cells, backdrop.place)
    write_roi_file(path, with_classes(rois, cells, classes) if classes else rois, exporter)


def with_classes(
    rois: Iterable[ImagejRoi], cells: Cells, classes: Sequence[CellClass]
) -> Iterator[ImagejRoi]:
    """Give each cell's ROI its class's colour, its number from 1 as the group, and its name as a property."""
    numbers = {each.name.casefold(): number for number, each in enumerate(classes[:_LAST_GROUP], start=1)}
    # By name, since a cell in 3-D has a ROI on each of its slices.
    of_names = {cell_name(cell.id): numbers.get((cell.class_name or "").casefold()) for cell in cells}
    for roi in rois:
        if number := of_names[roi.name]:
            own = classes[number - 1]
            roi.group, roi.stroke_color = number, bytes.fromhex(f"ff{own.colour[1:]}")
            roi.props += f"class: {own.name}\n"
        yield roi
