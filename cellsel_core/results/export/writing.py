"""Write the tables, workbook, plots and report into a folder of results."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cellsel_core.files import Exporter, writing_table
from cellsel_core.files.labels.zarr_labels import write_zarr_labels
from cellsel_core.files.naming import folded
from cellsel_core.images.plane import PixelSize
from cellsel_core.progress import Progress, Reporter, part_of, silent
from cellsel_core.results.counts import Row
from cellsel_core.results.experiment import Results, header_of
from cellsel_core.results.export.headings import safe_file_name
from cellsel_core.results.groups.summary import GroupSummary, agreement
from cellsel_core.results.lineages.time_courses import growth_rows
from cellsel_core.results.lineages.track_table import track_rows
from cellsel_core.results.plates.well_table import WellTable
from cellsel_core.results.quality.count_check import count_check
from cellsel_core.results.quality.count_check_text import check_rows
from cellsel_core.results.statistics.comparisons import comparison_rows
from cellsel_core.results.statistics.dose_response import curve_rows

COUNTS, WORKBOOK, REPORT, RUN = "counts.csv", "results.xlsx", "report.html", "run.json"
ZARR, TRACKS = "zarr", "tracks"
_OPTIONAL_TABLES = (
    "wells",
    "regions",
    "replicates",
    "summary",
    "comparisons",
    "dose_response",
    "agreement",
    "check",
    "growth",
    "tracks",
)


@dataclass(frozen=True)
class Outputs:
    """What a run writes besides the CSV tables, label images and ROIs.

    Parameters
    ----------
    workbook, report, plots, overlays : bool
        Also write results.xlsx, report.html, plots/ and overlays/.
    decimal_comma : bool
        Write CSV files in the form `12,5;3`.
    overwrite : bool
        Overwrite any file that is in the way.
    replace : bool
        Replace the results of another model.
    ome_zarr : bool
        Also write the cells' label images as OME-Zarr, in zarr/.
    geojson : bool
        Also write geojson/, for QuPath.
    track_files : bool
        Also write each tracked movie for TrackMate, as GEFF, and as ROIs and a label stack, in tracks/.
    """

    workbook: bool = False
    report: bool = False
    plots: bool = False
    overlays: bool = False
    decimal_comma: bool = False
    overwrite: bool = False
    replace: bool = False
    ome_zarr: bool = False
    geojson: bool = False
    track_files: bool = False


def spots_folder(kind: str, kinds: list[str]) -> str:
    """Where an object type's files go, within the results. Types with clashing names are numbered."""
    alike = [other for other in kinds if folded(safe_file_name(other)) == folded(safe_file_name(kind))]
    return f"spots/{safe_file_name(kind)}" + (f"-{kinds.index(kind)}" if len(alike) > 1 else "")


def summary_tables(results: Results) -> dict[str, list[Row]]:
    """The summary tables that are not empty, by name: all but those with a row for each object."""
    tables = {"counts": results.rows, "wells": WellTable.of(results).rows, "regions": results.region_rows}
    if any(entry.condition or entry.replicate for entry in results.entries):
        summary = GroupSummary.of(results)
        tables |= {"replicates": summary.replicates, "summary": summary.conditions}
        tables |= {"comparisons": comparison_rows(summary), "dose_response": curve_rows(summary)}
    tables |= {"growth": growth_rows(results), "tracks": track_rows(results)}
    if row := agreement(results):
        tables["agreement"] = [row]
    if check := count_check(results):
        tables["check"] = check_rows(check)
    return {name: rows for name, rows in tables.items() if rows}


def write_results(
    results: Results, out: Path, outputs: Outputs, exporter: Exporter, report: Reporter = silent
) -> None:
    """Write all the tables or none. An earlier run's workbook, report and plots are brought up to date."""
    with exporter.together() as together:
        _write_each(results, out, outputs, together, part_of(report, 0, 0.6 if results.movies else 1))
    if (results.movies and (outputs.track_files or outputs.overlays)) or (out / TRACKS).is_dir():
        from cellsel_core.results.export.track_files import write_track_files

        write_track_files(
            results,
            out / TRACKS,
            exporter,
            part_of(report, 0.6, 1),
            files=outputs.track_files,
            overlays=outputs.overlays,
        )


def _write_each(results: Results, out: Path, outputs: Outputs, exporter: Exporter, report: Reporter) -> None:
    report(Progress("Writing tables", 0))
    tables, object_files = summary_tables(results), dict(_object_files(results, out))
    for path in (*(out / f"{name}.csv" for name in tables), *object_files.values()):
        exporter.check(path)
    stale = [out / f"{name}.csv" for name in _OPTIONAL_TABLES if name not in tables]
    for path in (*stale, *set(out.glob("spots/*.csv")) - set(object_files.values())):
        exporter.remove(path)
    for name, rows in tables.items():
        header = header_of(rows)
        with writing_table(
            out / f"{name}.csv", header, decimal_comma=outputs.decimal_comma, exporter=exporter
        ) as table:
            table.add_columns({column: [row.get(column) for row in rows] for column in header})
    for kind, path in object_files.items():
        write_objects(results, kind, path, exporter, outputs.decimal_comma, part_of(report, 0, 0.3))
    if outputs.ome_zarr or (out / ZARR).is_dir():
        _write_zarr(results, out / ZARR, exporter, only_earlier=not outputs.ome_zarr)
    if outputs.workbook or exporter.is_ours(out / WORKBOOK):
        from cellsel_core.results.export.workbook import write_workbook

        write_workbook(out / WORKBOOK, results, tables, exporter, part_of(report, 0.3, 0.7))
    if outputs.plots or any(map(exporter.is_ours, out.glob("plots/*"))):
        from cellsel_core.results.export.plots import write_plots

        report(Progress("Drawing plots", 0.7))
        write_plots(out / "plots", results, exporter)
    if outputs.report or exporter.is_ours(out / REPORT):
        from cellsel_core.results.export.report import write_report

        write_report(out / REPORT, results, exporter, part_of(report, 0.8, 1))


def _write_zarr(results: Results, folder: Path, exporter: Exporter, *, only_earlier: bool) -> None:
    for entry in results.entries:
        path = folder / f"{entry.name}.ome.zarr"
        if entry.record is None or len(entry.record.extent()[0]) == 3:
            exporter.remove_folder(path)
        elif not only_earlier or exporter.is_ours(path / ".zattrs"):
            cells, size = entry.record.reported()[0][0], entry.record.measured().info.pixel_size_um
            write_zarr_labels(path, cells, PixelSize(*size) if size else None, exporter=exporter)


def write_objects(
    results: Results,
    kind: str,
    path: Path,
    exporter: Exporter,
    decimal_comma: bool,
    report: Reporter = silent,
) -> None:
    """Write the table that has a row for each object of one type, such as cells.csv."""
    header = results.object_header(kind)
    with writing_table(path, header, decimal_comma=decimal_comma, exporter=exporter) as table:
        for done, (entry, columns) in enumerate(results.object_tables(kind)):
            report(Progress("Writing tables", done / len(results.entries)))
            table.add_columns(columns, **entry.place())


def _object_files(results: Results, out: Path) -> Iterator[tuple[str, Path]]:
    cells, *spots = results.kinds
    yield cells, out / "cells.csv"
    for kind in spots:
        yield kind, out / f"{spots_folder(kind, spots)}.csv"
