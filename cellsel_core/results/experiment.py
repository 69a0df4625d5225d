"""The results of many planes as one experiment. Cells stay on disk, and are read a plane at a time."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cellsel_core.arrays import Array, BoolArray
from cellsel_core.classification.classes import CellClass
from cellsel_core.errors import CellSelError
from cellsel_core.evaluation.sampling import Check
from cellsel_core.files.naming import plane_columns
from cellsel_core.images.fields.members import beside
from cellsel_core.images.fields.wells import WellSite
from cellsel_core.images.plane import Plane, Position
from cellsel_core.images.quality import Appearance
from cellsel_core.images.reading import Reading, open_image
from cellsel_core.results import spots
from cellsel_core.results.classes import CLASS_LABEL_COLUMNS, members_of, with_class_names
from cellsel_core.results.counts import CellCounts, Row
from cellsel_core.results.gates import in_gate
from cellsel_core.results.groups.group_names import condition_named
from cellsel_core.results.markers import (
    CONTROL_PERCENTILE,
    USUAL_DAB_THRESHOLD,
    threshold_between_groups,
    threshold_from_control,
)
from cellsel_core.results.measuring import ColumnTable, PlaneMeasurements
from cellsel_core.results.plates.plate_map import PlateMap
from cellsel_core.results.quality.count_warnings import Count, warnings_of
from cellsel_core.results.records import Record
from cellsel_core.results.settings import Marker, ResultSettings, usual_stain_name
from cellsel_core.tracking.movies import MovieFrame, TrackedMovie

_NAMES = "series_name", "condition", "replicate"
_SIZES_IN_3D = "voxels", "surface_um2", "sphericity"
_COMES_FIRST = (
    "image",
    "count",
    "status",
    "message",
    "warning",
    *WellSite._fields,
    "series",
    "z",
    "t",
    "time_min",
    "movie",
    *_NAMES,
)


@dataclass(frozen=True, slots=True)
class PlaneEntry:
    """One plane of a run. With no `record` it failed; `problem` says why, or which file was not saved."""

    image: str
    name: str
    path: Path
    reading: Reading
    position: Position | None
    record: Record | None = None
    problem: str = ""
    condition: str = ""
    replicate: str = ""
    manual_count: float | None = None
    series_name: str = ""
    is_reviewed: bool = False
    well_site: WellSite | None = None
    frame: MovieFrame | None = None
    frame_interval_s: float | None = None

    def __post_init__(self) -> None:
        for name in "image", *_NAMES:
            object.__setattr__(self, name, _encodable(getattr(self, name)))
        if site := self.well_site:
            object.__setattr__(self, "well_site", site._replace(plate=_encodable(site.plate)))

    def shareable(self, message: str) -> str:
        """Tables and reports get passed on, so they name an image as its row does, not by its folders."""
        for other in self.reading.files.paths if message and self.reading.files else ():
            if other and posixpath.basename(other) in message:
                message = message.replace(str(beside(self.path, other)), self._name_of(other))
        return _encodable(message.replace(str(self.path), self.image))

    def _name_of(self, member: str) -> str:
        """As `image`, for another file of its field."""
        return _encodable(posixpath.normpath(posixpath.join(posixpath.dirname(self.image), member)))

    @contextmanager
    def opened(self) -> Iterator[Plane]:
        assert self.position
        with open_image(self.path, self.reading) as image:
            yield image.plane(self.position)

    @property
    def series_title(self) -> str:
        """Such as "series 2 (well B1)"."""
        number = self.position.series + 1 if self.position else 1
        return f"series {number}" + f" ({self.series_name})" * bool(self.series_name)

    def place(self) -> Row:
        """The columns that say where a row is from."""
        row: Row = {"image": self.image}
        files, at = self.reading.files, self.position
        if files and at and (own := files.first_of(at.t)):
            row["image"] = self._name_of(own)
        if self.well_site:
            row |= {
                name: value for name, value in self.well_site._asdict().items() if value not in ("", None)
            }
        if self.position:
            row |= plane_columns(self.position)
            if self.position.z is None and self.reading.z == "3d":
                row["z"] = "3d"
        if frame := self.frame:
            time = {} if frame.time_min is None else {"time_min": frame.time_min}
            row |= {"t": frame.t + 1, **time, "movie": _encodable(frame.movie)}
        return row | {name: value for name in _NAMES if (value := getattr(self, name))}


class PlaneCounts(NamedTuple):
    """A plane's counts, for the whole and for each region, and the other columns of its row."""

    entry: PlaneEntry
    whole: CellCounts | None
    regions: Mapping[str, CellCounts]
    notes: Row


class _Overview(NamedTuple):
    """From one pass over all records: the counts, each type's columns, and what quality control needs."""

    plane_counts: list[PlaneCounts]
    columns: dict[str, dict[str, None]]
    counts: dict[int, Count]


class Threshold(NamedTuple):
    value: float | None
    source: str


class CellColumn(NamedTuple):
    """A measurement of every cell, with the index of its plane's entry and its id."""

    values: Array
    entry: Array
    cell: Array


@dataclass(frozen=True, eq=False)
class Results:
    """What `run_batch` returns. Objects are read from the planes' records when they are asked for.

    `dataclasses.replace` gives the results for other thresholds or conditions, with nothing measured again.

    Attributes
    ----------
    entries : sequence of PlaneEntry
        One for each plane, in the order of `rows`.
    settings : ResultSettings
    kinds : sequence of str
        The object types, the cells first.
    methods : mapping
        The description of the run, as in run.json.
    check : Check or None
        The random patches in which the user checked the cells.
    plate_map : PlateMap or None
        What was in each well.
    movies : sequence of TrackedMovie
        The tracks, if the batch asked for them.

    Examples
    --------
    >>> counts = [row["count"] for row in results.rows]
    >>> areas_px = results.column("area_px").values
    """

    entries: Sequence[PlaneEntry]
    settings: ResultSettings
    kinds: Sequence[str]
    methods: Mapping[str, Any] = field(default_factory=dict)
    check: Check | None = None
    plate_map: PlateMap | None = None
    movies: Sequence[TrackedMovie] = ()

    @property
    def failures(self) -> list[PlaneEntry]:
        return [entry for entry in self.entries if entry.problem]

    def with_problems(self, problems: Mapping[int, str]) -> Results:
        """These results, with one more problem for the entries with these indices."""
        entries = list(self.entries)
        for index, problem in problems.items():
            entries[index] = replace(entries[index], problem=f"{entries[index].problem} {problem}".strip())
        return replace(self, entries=entries) if problems else self

    @property
    def model(self) -> Mapping[str, Any]:
        """What `methods` says of the cells' model. It is empty for imported cells."""
        return self.methods.get("models", {}).get(self.kinds[0]) or {}

    @cached_property
    def warnings(self) -> dict[int, list[str]]:
        """By the index of its entry: why a plane's count is doubtful."""
        training = [Appearance(*numbers) for numbers in self.model.get("training_appearances", ())]
        return warnings_of(self._overview.counts, training)

    @cached_property
    def thresholds(self) -> dict[str, Threshold]:
        """By marker: one value for every image, or none if the cells do not show where it lies."""
        return {marker.name: self._threshold(marker) for marker in self.settings.markers}

    @property
    def threshold_problems(self) -> list[str]:
        """A sentence for each marker that has no threshold, with what to do about it."""
        return [
            f"{name} has no threshold, since {source}: "
            + ("run each bit depth apart." if self.mixed_depths else f"give one, as in {name}=500.")
            for name, (level, source) in self.thresholds.items()
            if level is None
        ]

    @property
    def gate_problems(self) -> list[str]:
        """A sentence for each measurement that a gate names and the cells lack."""
        return [
            f"The gate '{gate.name}' needs '{name}', but the cells have only {', '.join(self.measurements)}."
            for gate in self.settings.gates
            for name in (gate.x, gate.y)
            if name not in self.measurements
        ]

    @cached_property
    def mixed_depths(self) -> str:
        """Says so if the images that have cells differ in bit depth, since no threshold suits them all."""
        images: dict[str, list[str]] = defaultdict(list)
        for entry, measured in self._measured():
            if len(measured.cells["cell"]):
                images[measured.info.bit_depth].append(entry.image)
        examples = " and ".join(f"{names[0]} is {depth}" for depth, names in images.items())
        return f"the images differ in bit depth ({examples})" if len(images) > 1 else ""

    @cached_property
    def classes(self) -> tuple[CellClass, ...]:
        """The cells' classes. A model's are the same on every plane, but imported ones need not be."""
        planes = islice(self._measured(), 1 if self.model else None)
        return tuple({each.name.casefold(): each for _, plane in planes for each in plane.classes()}.values())

    @cached_property
    def has_stains(self) -> bool:
        """Whether stains were separated from RGB images, as opposed to channels that bear their names."""
        return any(measured.info.stains for _, measured in self._measured())

    @cached_property
    def has_glass(self) -> bool:
        """Whether a slide's empty glass was left out of the counted area."""
        return any(measured.info.has_glass for _, measured in self._measured())

    @cached_property
    def kinds_beside(self) -> list[str]:
        """The other kinds that are not inside the cells."""
        return spots.separate_populations((measured.tables for _, measured in self._measured()), self.kinds)

    def marker_column(self, marker: Marker) -> CellColumn:
        """What the marker's threshold is compared with. It is empty if the values are on different scales."""
        if self.mixed_depths:
            return CellColumn(np.zeros(0), np.zeros(0, np.int32), np.zeros(0, np.int32))
        return self._gather(partial(self.levels, marker))

    def levels(self, marker: Marker, measured: PlaneMeasurements) -> Array:
        if self.settings.subtract_background:
            return measured.cells[f"net_mean_{marker.name}"]
        return measured.cells[measured.info.marker_columns[marker.name]]

    def cell_table(self, measured: PlaneMeasurements) -> ColumnTable:
        """A plane's cells, and whether they are positive."""
        unused = set[str]().union(*map(spots.spot_column_names, self.kinds_beside))
        table = {name: values for name, values in measured.cells.items() if name not in unused}
        for marker in self.settings.markers:
            if (threshold := self.thresholds[marker.name].value) is not None:
                levels = self.levels(marker, measured)
                table[f"positive_{marker.name}"] = np.where(np.isnan(levels), np.nan, levels > threshold)
                if marker.grades:
                    grades = np.searchsorted([threshold, *marker.grades], levels)
                    table[f"grade_{marker.name}"] = np.where(np.isnan(levels), np.nan, grades)
        for gate in self.settings.gates:
            table[f"gate_{gate.name}"] = in_gate(gate, partial(self.values_in, table))
        return table

    def object_table(self, measured: PlaneMeasurements, kind: str) -> ColumnTable:
        """The rows of a kind on one plane, as they are written."""
        is_cells = kind == self.kinds[0]
        table = self.cell_table(measured) if is_cells else dict(measured.tables[kind])
        if is_cells:
            measurements = {name: values for name, values in table.items() if name in measured.cells}
            table = measurements | _region_column(measured) | table
        else:
            del table["kept_by_edge_rule"]
        table = with_class_names(table, measured.classes(kind))
        known = np.where(np.isnan(table["confidence"]), "imported", "model")
        table["made_by"] = np.where(table.pop("by_user"), "user", known)
        if is_cells and measured.info.roi_names:
            table["roi"] = np.array(measured.info.roi_names, object)
        if not is_cells:
            table = {"spot": table.pop("cell"), "cell": table.pop("in_cell")} | table
        return table

    def object_tables(self, kind: str) -> Iterator[tuple[PlaneEntry, ColumnTable]]:
        tracks = {movie.name: movie.tracks for movie in self.movies}
        for entry, measured in self._measured():
            table = self.object_table(measured, kind)
            if entry.frame and kind == self.kinds[0]:
                table["track"] = tracks[entry.frame.movie].tracks_of(entry.frame.t, table["cell"])
            yield entry, table

    def object_header(self, kind: str) -> list[str]:
        first = ["image", *(["cell"] if kind == self.kinds[0] else ["spot", "cell"])]
        first += ["track"] if self.movies and kind == self.kinds[0] else []
        return list(dict.fromkeys([*first, *self._place_columns, *self._overview.columns[kind]]))

    def column(self, name: str) -> CellColumn:
        """One measurement of all cells: NaN where a plane lacks it, or for a size that the edge cuts."""
        return self._gather(lambda measured: self.values_in(self.cell_table(measured), name))

    def values_in(self, table: ColumnTable, name: str) -> Array:
        """As `column`, for one plane's `cell_table`."""
        values = table.get(name, np.full(len(table["cell"]), np.nan))
        return np.where(self.is_sized(table) | (not is_size(name)), values, np.nan)

    def measurement(self, typed: str) -> str:
        """The column that a user means, in any letter case."""
        for name in self.measurements:
            if name.casefold() == typed.strip().casefold():
                return name
        raise CellSelError(f"The cells have no '{typed}' to plot, only {', '.join(self.measurements)}.")

    @property
    def measurements(self) -> list[str]:
        """The cells' columns that can be plotted."""
        return [
            name
            for name in self._overview.columns[self.kinds[0]]
            if name not in ("cell", "region", "made_by", "roi", *CLASS_LABEL_COLUMNS)
        ]

    def averaged(self, cells: ColumnTable, measured: PlaneMeasurements) -> list[str]:
        """The cells' columns whose mean is a measure too: the markers' intensities, and any to be plotted."""
        net, columns = self.settings.subtract_background, measured.info.marker_columns
        names = [f"net_mean_{name}" if net else column for name, column in columns.items()]
        wanted = {name.strip().casefold() for name in self.settings.plots}
        asked = [name for name in cells if name.casefold() in wanted]
        return asked if names and self.mixed_depths else names + asked

    def is_sized(self, cells: ColumnTable) -> BoolArray:
        return np.asarray(~cells["on_edge"] | (self.settings.edge == "keep"))

    @property
    def plane_counts(self) -> list[PlaneCounts]:
        return self._overview.plane_counts

    @cached_property
    def rows(self) -> list[Row]:
        """A row for each plane. One that failed has no count."""
        rows = []
        for index, (entry, whole, _, notes) in enumerate(self.plane_counts):
            status = "error" if whole is None else "not saved" if entry.problem else "ok"
            row = {"count": None, "status": status, "message": entry.shareable(entry.problem)} | entry.place()
            row["warning"] = " ".join(self.warnings.get(index, ()))
            if entry.manual_count is not None:
                row["manual_count"] = entry.manual_count
            row |= whole.row() | notes if whole else {}
            rows.append({name: row[name] for name in (*_COMES_FIRST, *row) if name in row})
        return rows

    @cached_property
    def region_rows(self) -> list[Row]:
        return [
            {"image": entry.image, "region": name} | entry.place() | counts.row()
            for entry, _, regions, _ in self.plane_counts
            for name, counts in regions.items()
        ]

    @cached_property
    def _place_columns(self) -> list[str]:
        return header_of(entry.place() for entry in self.entries)

    @cached_property
    def _overview(self) -> _Overview:
        plane_counts, counts, spellings = [], {}, dict[str, str]()
        columns: dict[str, dict[str, None]] = defaultdict(dict)
        for index, entry in enumerate(self.entries):
            if entry.record is None:
                plane_counts.append(PlaneCounts(entry, None, {}, {}))
                continue
            measured = entry.record.measured()
            for kind in self.kinds:
                columns[kind] |= dict.fromkeys(self.object_table(measured, kind))
            cells, info = self.cell_table(measured), measured.info
            regions = {
                spellings.setdefault(name.casefold(), name): self._count(
                    {column: values[inside] for column, values in cells.items()}, area, measured
                )
                for (name, area), inside in zip(
                    info.region_areas_px.items(), map(np.flatnonzero, measured.in_region), strict=True
                )
            }
            notes: Row = {
                "count_before_corrections": info.count_before_corrections,
                "corrected": info.corrected,
                "reviewed": entry.is_reviewed,
                "made_by_user": int(cells["by_user"].sum()),
                "dropped": info.dropped,
                "saturated": int(cells["saturated"].sum()),
            }
            whole = self._count(cells, info.area_px, measured)
            whole.add_kinds({kind: measured.tables[kind] for kind in self.kinds[1:]}, self.kinds_beside)
            plane_counts.append(PlaneCounts(entry, whole, regions, notes))
            counts[index] = Count.of(
                cells["confidence"], entry.record.evidence(), entry.is_reviewed, entry.manual_count
            )
        return _Overview(plane_counts, columns, counts)

    def _measured(self) -> Iterator[tuple[PlaneEntry, PlaneMeasurements]]:
        return ((entry, entry.record.measured()) for entry in self.entries if entry.record)

    def _gather(self, values_in: Callable[[PlaneMeasurements], Array]) -> CellColumn:
        parts = [(np.zeros(0), np.zeros(0, np.int32), np.zeros(0, np.int32))]
        for index, entry in enumerate(self.entries):
            if entry.record:
                measured = entry.record.measured()
                ids = measured.cells["cell"].astype(np.int32)
                parts.append((values_in(measured), np.full_like(ids, index), ids))
        return CellColumn(*map(np.concatenate, zip(*parts, strict=True)))

    def _count(self, cells: ColumnTable, area_px: int, measured: PlaneMeasurements) -> CellCounts:
        counts = self._count_rows(cells, area_px, measured)
        if self.classes:
            members = members_of(cells, measured.classes(), self.classes).items()
            parts = {
                name: {column: values[rows] for column, values in cells.items()} for name, rows in members
            }
            counts.add_classes(
                {name: self._count_rows(part, area_px, measured) for name, part in parts.items()}
            )
        return counts

    def _count_rows(self, cells: ColumnTable, area_px: int, measured: PlaneMeasurements) -> CellCounts:
        counts = CellCounts.of(
            cells,
            area_px,
            measured.info.pixel_size_um,
            is_sized=self.is_sized(cells),
            markers=[name for name, threshold in self.thresholds.items() if threshold.value is not None],
            spots=[kind for kind in self.kinds[1:] if kind not in self.kinds_beside],
            depth_um=measured.info.depth_um,
        )
        for name in self.averaged(cells, measured):
            counts.add_column_mean(name, cells[name][self.is_sized(cells) | (not is_size(name))])
        return counts

    def _threshold(self, marker: Marker) -> Threshold:
        if self.mixed_depths:
            return Threshold(None, self.mixed_depths)
        if marker.threshold is not None:
            return Threshold(marker.threshold, "set by the user")
        values, entry, _ = self.marker_column(marker)
        if control := self.settings.control:
            named = condition_named(control, (each.condition for each in self.entries))
            is_control = np.array([each.condition == named for each in self.entries])
            value = threshold_from_control(values[is_control[entry]])
            source = f"the {CONTROL_PERCENTILE:g}th percentile of the negative control, '{named}'"
            return Threshold(value, f"{control} has no cells" if value is None else source)
        if usual_stain_name(marker.channel) == "DAB" and self.has_stains:
            # Optical density has a fixed scale, and the gap in its histogram tends to cut off weak cells.
            return Threshold(USUAL_DAB_THRESHOLD, "the usual optical density for DAB")
        value = threshold_between_groups(values)
        unclear = "the cells do not fall into a dim and a bright group"
        return Threshold(
            value, unclear if value is None else "the gap between dim and bright cells, by Otsu's method"
        )


def _region_column(measured: PlaneMeasurements) -> ColumnTable:
    if not measured.info.region_areas_px:
        return {}
    names = np.full(measured.in_region.shape[1], "", object)
    for name, inside in zip(measured.info.region_areas_px, measured.in_region, strict=True):
        names[inside] += f"; {name}"
    return {"region": np.array([text[2:] for text in names], object)}


def _encodable(text: str) -> str:
    """Escape the bytes of a file's name that are not valid text, which no table or page could hold."""
    return text.encode(errors="backslashreplace").decode()


def is_size(column: str) -> bool:
    """Whether a column is of size or shape, which is wrong for a cell that the image's edge cuts."""
    return column.startswith(
        ("area_", "volume_", "voxels_", "perimeter_", "feret_", "min_feret_", "major_", "middle_", "minor_")
    ) or column in ("circularity", "solidity", "aspect_ratio", "roundness", *_SIZES_IN_3D)


def header_of(rows: Iterable[Row]) -> list[str]:
    """Every column of any row. Each follows the one that it follows in the first row that has it."""
    header: list[str] = []
    for names in dict.fromkeys(tuple(row) for row in rows):
        for before, name in zip((None, *names), names, strict=False):
            if name not in header:
                header.insert(0 if before is None else header.index(before) + 1, name)
    return header
