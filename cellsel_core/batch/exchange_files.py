"""A run's files for other programs: each plane's regions as ROIs, and its cells as QuPath's GeoJSON."""

from collections.abc import Sequence
from pathlib import Path

from cellsel_core.batch.known_files import KnownFiles
from cellsel_core.batch.planning import PlannedPlane
from cellsel_core.errors import CellSelError
from cellsel_core.files import Exporter, StackPosition, write_geojson
from cellsel_core.files.regions import write_regions
from cellsel_core.progress import Progress, Reporter
from cellsel_core.results.experiment import Results
from cellsel_core.results.export.writing import spots_folder
from cellsel_core.results.records import Record

REGION_ROIS, GEOJSON = "region-rois", "geojson"


def write_exchange_files(
    planes: Sequence[PlannedPlane], results: Results, exporter: Exporter, report: Reporter, *, geojson: bool
) -> Results:
    """The results, with a problem for each plane whose files could not be saved.

    An earlier run's files are brought up to date even if they are not asked for. An input is left as it is.
    """
    out, problems = exporter.root, {}
    assert out is not None
    jobs = [plane.job for plane in planes]
    has_areas = any(job.areas or job.region_files or job.zone_files for job in jobs)
    if not (geojson or has_areas or (out / REGION_ROIS).is_dir() or (out / GEOJSON).is_dir()):
        return results
    inputs = KnownFiles(
        {path for job in jobs for path in (*job.outlines.values(), *job.region_files, *job.zone_files)}
    )
    spots = list(results.kinds)[1:]
    folders = [out, *(out / spots_folder(kind, spots) for kind in spots)]
    for index, (plane, entry) in enumerate(zip(planes, results.entries, strict=True)):
        report(Progress("Writing files for other programs", index / len(planes)))
        paths = {number: folder / GEOJSON / f"{plane.name}.geojson" for number, folder in enumerate(folders)}
        paths = {
            n: path for n, path in paths.items() if (geojson or exporter.is_ours(path)) and path not in inputs
        }
        try:
            if (rois := out / REGION_ROIS / f"{plane.name}.zip") not in inputs:
                _write_regions(rois, entry.record, exporter)
            _write_geojson(paths, plane, entry.record, results, exporter)
        except CellSelError as error:
            problems[index] = str(error)
    return results.with_problems(problems)


def _write_regions(path: Path, record: Record | None, exporter: Exporter) -> None:
    if record and (areas := record.extent()[1]):
        write_regions(path, [area.outline for area in areas], exporter)
    else:
        exporter.remove(path)


def _write_geojson(
    paths: dict[int, Path], plane: PlannedPlane, record: Record | None, results: Results, exporter: Exporter
) -> None:
    """`paths` are by the number of the object type. The first type's file has the regions too."""
    kinds, areas = record.reported() if record and paths else ([], [])
    for number, path in paths.items():
        if record and len(kinds[number].shape) == 2 and (position := plane.job.position):
            regions = [] if number else [area.outline for area in areas]
            place = StackPosition(z=(position.z or 0) + 1, t=position.t + 1)
            scores = None if number else _scores_of(record, results)
            write_geojson(path, kinds[number], regions, place=place, measurements=scores, exporter=exporter)
        else:
            exporter.remove(path)


def _scores_of(record: Record, results: Results) -> dict[int, dict[str, float]]:
    """By each cell's id: each marker's mean, positivity and grade, and the gates that hold it."""
    table, means = results.cell_table(measured := record.measured()), measured.info.marker_columns
    names = [column for name in means for column in (means[name], f"positive_{name}", f"grade_{name}")]
    names += (f"gate_{gate.name}" for gate in results.settings.gates)
    return {
        cell: {name: float(table[name][row]) for name in names if name in table}
        for row, cell in enumerate(table["cell"].tolist())
    }
