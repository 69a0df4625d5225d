"""One plane's cells, filtered and measured. Thresholds and conditions come later, so they can change."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from cellsel_core.arrays import Array, BoolArray, FloatArray
from cellsel_core.cells import Cell, Cells
from cellsel_core.classification.classes import CellClass
from cellsel_core.errors import CellSelError
from cellsel_core.files.imagej.drawn_cells import Drawn, measure_as_drawn
from cellsel_core.geometry import Region
from cellsel_core.images.plane import Plane
from cellsel_core.images.volume import Volume
from cellsel_core.measure.intensity import channel_labels
from cellsel_core.measure.texture import measure_texture
from cellsel_core.results import compartments, distances, markers, spots, stains
from cellsel_core.results.areas import Area, Coverage
from cellsel_core.results.classes import PlaneClasses, is_of_counted_class
from cellsel_core.results.edges import EdgeContacts
from cellsel_core.results.quality.saturation import saturated
from cellsel_core.results.settings import ResultSettings
from cellsel_core.results.widths import grow_or_shrink, rings_around

ColumnTable = dict[str, Array]


@dataclass(frozen=True)
class FoundCells:
    """One kind of object on one plane. `uncorrected` is what the model found, if the user changed it."""

    cells: Cells
    uncorrected: Cells | None = None
    drawn: Drawn = field(default_factory=dict)
    classes: PlaneClasses | None = None

    def drawn_under(self, settings: ResultSettings) -> Drawn:
        """The ROIs of the cells, unless their outlines are grown or shrunk."""
        return {} if settings.grow and settings.grow.value else self.drawn


@dataclass(frozen=True)
class PlaneInfo:
    """A plane's values that are not per cell. `marker_columns` gives each marker's column of means."""

    pixel_size_um: Sequence[float] | None
    count_before_corrections: int
    corrected: bool
    dropped: int
    area_px: int
    region_areas_px: Mapping[str, int]
    marker_columns: Mapping[str, str] = field(default_factory=dict)
    bit_depth: str = ""
    roi_names: Sequence[str] = ()
    stains: Sequence[str] = ()
    classes: Mapping[str, Sequence[Mapping[str, Any]]] = field(default_factory=dict)
    depth_um: float | None = None
    """The thickness of a stack whose cells are 3-D."""
    has_glass: bool = False


@dataclass(frozen=True, eq=False)
class PlaneMeasurements:
    """`tables` has a table for each kind, the cells' first. `in_region` is (region, cell).

    With compartments, `second_outlines` has each cell's other outline under the same id: its nuclei, or the
    whole cell around it. A record gives these only when asked, by `Record.second_outlines`.
    """

    info: PlaneInfo
    tables: Mapping[str, ColumnTable]
    in_region: BoolArray
    second_outlines: Cells | None = None

    @property
    def cells(self) -> ColumnTable:
        return next(iter(self.tables.values()))

    def classes(self, kind: str | None = None) -> tuple[CellClass, ...]:
        """What the indices in the column `class` stand for, by default in the cells' table."""
        return tuple(CellClass(**each) for each in self.info.classes.get(kind or next(iter(self.tables)), ()))


def measure_plane(
    plane: Plane, found: Mapping[str, FoundCells], areas: Sequence[Area], settings: ResultSettings
) -> tuple[PlaneMeasurements, dict[str, Cells]]:
    """Filter and measure the objects of a plane or `Volume`; also return those that remain.

    The first type is the cells. A region or exclusion zone reaches through all the slices.
    """
    (kind, main), *others = found.items()
    coverage, channels = Coverage.of(areas, plane), stains.with_stains(plane, settings)
    all_cells, is_kept, on_edge = filter_cells(main.cells, plane, coverage, settings)
    classes = {name: each.classes for name, each in found.items() if each.classes}
    if main.classes:
        classes[kind] = main.classes.leaving_out(settings.leave_out)
        is_kept &= is_of_counted_class(all_cells, classes[kind])
    cells = _subset(all_cells, is_kept)
    regions = [cell.region for cell in cells]
    table = object_table(cells, main.drawn_under(settings), plane, channels) | {"on_edge": on_edge[is_kept]}
    table |= _requested_columns(all_cells, is_kept, channels, areas, coverage, settings)
    parts, all_whole_cells = _divide(all_cells, is_kept, found, plane, channels, settings)
    marker_columns = _add_intensities(
        table, channels, all_cells, is_kept, main, parts, all_whole_cells, coverage, settings
    )
    nuclei, second_outlines = settings.compartments and settings.compartments.nuclei, None
    if parts:
        regions = list(compress(all_whole_cells, is_kept))
        table |= parts.size_columns(plane)
        if nuclei:
            table |= {"no_nucleus": parts.nucleus_count == 0, "several_nuclei": parts.nucleus_count > 1}
        else:
            table["on_edge"] |= EdgeContacts.of(regions, plane, coverage.no_data).on_edge
        second = zip(cells, parts.regions["nucleus" if nuclei else "cell"], strict=True)
        second_outlines = Cells(cells.shape, tuple(Cell(cell.id, part) for cell, part in second if part))
    table |= main.classes.columns(is_kept) if main.classes else {}
    tables, reported = {kind: table}, {kind: cells}
    for name, other in others:
        centres = _centres(other.cells)
        owner, depth = spots.locate_in_cells(centres, regions, plane)
        is_reported = (owner >= 0) | coverage.counted.holding(centres)
        is_reported &= is_of_counted_class(other.cells, other.classes)
        reported[name], owner = _subset(other.cells, is_reported), owner[is_reported]
        tables[name] = object_table(reported[name], other.drawn, plane, channels)
        tables[name] |= other.classes.columns(is_reported) if other.classes else {}
        cuts = EdgeContacts.of([cell.region for cell in reported[name]], plane, coverage.no_data)
        tables[name]["kept_by_edge_rule"] = cuts.kept_by(settings.edge)
        tables[name] |= {"in_cell": np.append(table["cell"], np.nan)[owner], "depth": depth[is_reported]}
        table |= spots.spot_columns(name, tables[name], owner, len(cells))
        if parts and name != nuclei:
            table |= parts.spot_columns(name, centres[is_reported], owner)
    before = is_kept
    if main.uncorrected is not None:
        before = filter_cells(main.uncorrected, plane, coverage, settings)[1]
        before &= is_of_counted_class(main.uncorrected, classes.get(kind))
    areas_px = {name: coverage.on_specimen(pixels).area for name, pixels in coverage.regions.items()}
    info = PlaneInfo(
        plane.pixel_size,
        int(before.sum()),
        any(each.uncorrected is not None for each in found.values()),
        len(all_cells) - len(cells),
        coverage.on_specimen(coverage.counted).area,
        areas_px,
        marker_columns,
        markers.bit_depth(_pixel_dtype(plane)),
        [main.drawn[cell.id].name for cell in cells] if main.drawn else [],
        stains=list(channels.channel_names[len(plane.channel_names) :]),
        classes={name: [*map(vars, each.classes)] for name, each in classes.items()},
        depth_um=plane.depth * plane.z_step_um if isinstance(plane, Volume) else None,
        has_glass=bool(coverage.glass.area),
    )
    cell_centres = _centres(cells) if coverage.regions else np.zeros((0, 2))
    in_region = [pixels.holding(cell_centres) for pixels in coverage.regions.values()]
    return PlaneMeasurements(
        info, tables, np.array(in_region, bool).reshape(len(areas_px), len(cells)), second_outlines
    ), reported


def filter_cells(
    cells: Cells, plane: Plane, coverage: Coverage, settings: ResultSettings
) -> tuple[Cells, BoolArray, BoolArray]:
    """The cells at their final size, which of them count, and which touch the edge of the data."""
    cut = [cell.region for cell in cells]
    if settings.grow and settings.grow.value:
        regions = grow_or_shrink(cut, settings.grow, plane)
        cells = replace(
            cells, cells=tuple(replace(cell, region=new) for cell, new in zip(cells, regions, strict=True))
        )
        # A grown outline may now reach the edge. A shrunk one was cut by it all the same.
        cut = regions if settings.grow.value > 0 else cut
    cuts = EdgeContacts.of(cut, plane, coverage.no_data)
    is_kept = cuts.kept_by(settings.edge)
    if coverage.counted.area < plane.shape[0] * plane.shape[1]:
        is_kept &= coverage.counted.holding(_centres(cells))
    return cells, is_kept & _is_of_size(cells, plane, settings), cuts.on_edge


def _is_of_size(cells: Cells, plane: Plane, settings: ResultSettings) -> BoolArray:
    is_of_size = np.ones(len(cells), bool)
    limits = settings.limits_for(len(cells.shape))
    for limit, is_within in zip(limits, (np.greater_equal, np.less_equal), strict=True):
        if limit:
            each = np.prod(limit.pixel_in(plane)) if limit.unit == "um" else 1
            areas = np.array([cell.region.area for cell in cells]) * each
            is_of_size &= is_within(areas.round(9), limit.value)
    return is_of_size


def _requested_columns(
    all_cells: Cells,
    is_kept: BoolArray,
    channels: Plane,
    areas: Sequence[Area],
    coverage: Coverage,
    settings: ResultSettings,
) -> ColumnTable:
    """Texture, distances and neighbours."""
    columns: ColumnTable = {}
    cells = _subset(all_cells, is_kept)
    for channel in settings.texture:
        label, index = markers.channel_label(channel, channels), stains.channel_index(channels, channel)
        features = measure_texture([cell.region for cell in cells], channels, index)
        columns |= {f"texture_{name}_{label}": values for name, values in features.items()}
    # A cell on the edge or outside the regions is still a neighbour. Debris of the wrong size is not.
    is_cell = _is_of_size(all_cells, channels, settings)
    others = _subset(all_cells, is_cell)
    if settings.distances:
        columns |= distances.distance_columns(others.cells, is_kept[is_cell], areas, coverage)
    if radius := settings.neighbours:
        columns["neighbours"] = distances.count_neighbours(
            _centres(cells), _centres(others), radius, channels
        )
    return columns


def _divide(
    all_cells: Cells,
    is_kept: BoolArray,
    found: Mapping[str, FoundCells],
    plane: Plane,
    channels: Plane,
    settings: ResultSettings,
) -> tuple[compartments.CellParts | None, list[Region]]:
    """The compartments of the kept cells, and the whole outlines of all, if the settings ask for them."""
    if (wanted := settings.compartments) is None:
        return None, []
    regions = [cell.region for cell in all_cells]
    if wanted.nuclei is None:
        whole, nuclei = (
            compartments.cells_around(regions, wanted, plane, channels),
            [[each] for each in regions],
        )
    elif wanted.nuclei in list(found)[1:]:
        whole = regions
        nuclei = compartments.nuclei_in(whole, [cell.region for cell in found[wanted.nuclei].cells], plane)
    else:
        raise CellSelError(
            f"The nuclei are to be the objects named '{wanted.nuclei}', but beside the cells there are "
            f"{', '.join(list(found)[1:]) or 'none'}."
        )
    kept = list(compress(whole, is_kept)), list(compress(nuclei, is_kept))
    return compartments.CellParts.of(*kept, wanted.membrane, plane), whole


def object_table(cells: Cells, drawn: Drawn, plane: Plane, channels: Plane) -> ColumnTable:
    """The columns that objects of every type have. `channels` is the plane with its separated stains."""
    table = measure_as_drawn(cells, drawn, channels)
    table["by_user"] = np.array([cell.by_user for cell in cells], bool)
    table["confidence"] = np.array([cell.confidence for cell in cells], float).round(4)
    labels = channel_labels(plane.channel_names)
    table["saturated"] = np.any([saturated(table, label, _pixel_dtype(plane)) for label in labels], axis=0)
    return table


def _add_intensities(
    table: ColumnTable,
    channels: Plane,
    all_cells: Cells,
    is_kept: BoolArray,
    found: FoundCells,
    parts: compartments.CellParts | None,
    all_whole_cells: Sequence[Region],
    coverage: Coverage,
    settings: ResultSettings,
) -> dict[str, str]:
    """Add the columns of compartments and markers. Returns each marker's column of means."""
    if not (settings.markers or parts):
        return {}
    plane = coverage.plane
    regions, kept = [cell.region for cell in all_cells], np.flatnonzero(is_kept).tolist()
    # A cell that was dropped or excluded does not count as background.
    occupied: list[Region] = [*regions, *(cell.region for cell in (*found.cells, *(found.uncorrected or ())))]
    occupied += all_whole_cells
    in_parts = parts.intensities(channels) if parts else {}
    sources: dict[str | None, ColumnTable] = {
        None: table,
        **{str(name): each for name, each in in_parts.items()},
    }
    if any(marker.in_ring for marker in settings.markers):
        rings = rings_around(regions, settings.ring_width, plane)
        sources["ring"] = markers.intensities_or_nan([rings[index] for index in kept], channels)
        occupied += filter(None, rings)
    scanned = coverage.on_specimen(coverage.counted)
    levels = markers.background_levels(channels, [regions[index] for index in kept], occupied, scanned)
    if wanted := settings.compartments:
        # What lies beyond a nucleus that was grown by a fixed width may be more cytoplasm.
        has_background = bool(wanted.nuclei or wanted.cell_channel) and not plane.is_rgb
        table |= compartments.intensity_columns(in_parts, channels, levels if has_background else None)
    columns = {}
    for marker in settings.markers:
        label, source = markers.channel_label(marker.channel, channels), sources[marker.place]
        columns[marker.name] = f"mean_{marker.name if marker.in_ring else label}" + (
            f"_{marker.compartment}" if marker.compartment else ""
        )
        means = table[columns[marker.name]] = source[f"mean_{label}"]
        background = levels[stains.channel_index(channels, marker.channel)]
        table[f"background_{marker.name}"] = np.full(len(kept), background)
        table[f"net_mean_{marker.name}"] = means - background
        table[f"saturated_{marker.name}"] = saturated(source, label, _pixel_dtype(plane))
    return columns


def _pixel_dtype(plane: Plane) -> np.dtype[np.generic]:
    return plane.read(plane.box.at(0, 0)).dtype


def _centres(cells: Cells) -> FloatArray:
    return np.array([cell.region.centre for cell in cells], float).reshape(-1, len(cells.shape))


def _subset(cells: Cells, is_kept: BoolArray) -> Cells:
    if is_kept.all():
        return cells
    return replace(cells, cells=tuple(cell for cell, kept in zip(cells, is_kept, strict=True) if kept))
