"""`cellsel run`: from its options to a batch, which it runs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cellsel_app.cli.option_groups import refuse_options
from cellsel_app.cli.options import (
    DecimalComma,
    MarksOptions,
    Overwrite,
    Pattern,
    ReadingOptions,
    option,
)
from cellsel_app.cli.run.companion_files import CompanionOptions
from cellsel_app.cli.run.comparisons import ComparisonOptions, note_unknown_order
from cellsel_app.cli.run.count_check import CheckOptions, print_count_check
from cellsel_app.cli.run.measurements import MeasurementOptions
from cellsel_app.cli.run.models import NUCLEI, ModelOptions
from cellsel_app.cli.run.summary import print_summary
from cellsel_app.cli.terminal import note, progress_bar
from cellsel_core.errors import CellSelError

if TYPE_CHECKING:
    from cellsel_core.batch.folders import CompanionPaths
    from cellsel_core.batch.jobs import Batch
    from cellsel_core.batch.running import Outputs, Workers
    from cellsel_core.results.experiment import Results

ResultsFolder = Annotated[
    Path, typer.Option("--output", "--out", "-o", metavar="OUT", help="The folder for results.")
]
Jobs = Annotated[int | None, option("--jobs", "N", "How many processes; by default, one a core.")]


@dataclass(frozen=True)
class OutputOptions:
    workbook: Annotated[bool, typer.Option("--workbook", help="Also write results.xlsx.")] = False
    report: Annotated[bool, typer.Option("--report", help="Also write report.html.")] = False
    plots: Annotated[bool, typer.Option("--plots", help="Also write plots, as PNG and SVG.")] = False
    overlays: Annotated[
        bool, typer.Option("--overlays", help="Also write each image with numbered outlines.")
    ] = False
    geojson: Annotated[bool, typer.Option("--geojson", help="Also write GeoJSON, for QuPath.")] = False
    ome_zarr: Annotated[bool, typer.Option("--ome-zarr", help="Also write the labels as OME-Zarr.")] = False
    decimal_comma: DecimalComma = False
    replace_results: Annotated[
        bool, typer.Option("--replace", help="Write over another model's results in OUT.")
    ] = False
    overwrite: Overwrite = False

    def outputs(self, *, plots: bool) -> Outputs:
        from cellsel_core.batch.running import Outputs

        return Outputs(
            self.workbook,
            self.report,
            self.plots or plots,
            self.overlays,
            self.decimal_comma,
            self.overwrite,
            self.replace_results,
            ome_zarr=self.ome_zarr,
            geojson=self.geojson,
        )


def run(
    images: Annotated[list[Path], typer.Argument(help="Images, or folders of them; or one project.")],
    out: ResultsFolder,
    model_options: ModelOptions,
    companion_options: CompanionOptions,
    measurement_options: MeasurementOptions,
    comparison_options: ComparisonOptions,
    check_options: CheckOptions,
    output: OutputOptions,
    marks_options: MarksOptions,
    reading_options: ReadingOptions,
    pattern: Pattern = None,
    settings: Annotated[
        Path | None, option("--settings", "FILE", "Result settings as JSON, or a run.json to repeat.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Annotated[str | None, option("--scheduler", "ADDRESS", "Run on this Dask cluster.")] = None,
) -> None:
    """Find and measure the cells in images, and write tables, labels and ROIs."""
    from cellsel_core.batch.folders import jobs_for
    from cellsel_core.batch.jobs import Batch
    from cellsel_core.batch.repeating import reading_as_in, with_plate_map_as_in
    from cellsel_core.batch.running import Workers
    from cellsel_core.project.patch_folder import PatchFolder
    from cellsel_core.project.storage.naming import is_project
    from cellsel_core.results.settings_file import read_settings

    workers = Workers(jobs, scheduler)
    earlier = read_settings(settings) if settings else None
    companions = companion_options.companions(marks_options.importing())
    if project := next(filter(is_project, images), None):
        if len(images) > 1:
            raise CellSelError(f"{project} is a project, which is run on its own.")
        refuse_options(
            f"{project} has its own models, regions and counts",
            **vars(model_options),
            **{
                name: vars(companion_options)[name]
                for name in ("cells", "regions", "exclude", "manual_counts")
            },
            **vars(marks_options),
            **vars(reading_options),
            check=check_options.check,
            pattern=pattern,
        )
        batch = _project_batch(project, companions)
    else:
        models = model_options.models(earlier, are_cells_given=companions.cells is not None)
        reading = reading_options.reading()
        reading = reading_as_in(earlier, reading, note) if earlier else reading
        pattern = pattern or (str(earlier.run.get("pattern") or "") if earlier and earlier.run else None)
        found = jobs_for(images, reading, companions, pattern)
        batch = Batch(found, models, maps=companions.maps, provenance={"pattern": pattern} if pattern else {})

    batch = companion_options.with_plate_map(batch)
    batch = with_plate_map_as_in(earlier, batch, note) if earlier else batch
    base = earlier.results if earlier else batch.settings
    if earlier and earlier.run and base.kind not in batch.kinds:
        # A project has its own name for the cells.
        base = replace(base, kind=None)
    base = comparison_options.applied_to(base)
    batch = replace(
        batch, settings=measurement_options.applied_to(base, model_options.nuclei_from and NUCLEI)
    )

    patch_folder = None
    if check_options.check:
        patch_folder = PatchFolder.read(check_options.check, batch, companions.importing)
        batch = replace(batch, check=patch_folder.check)

    plots = bool(comparison_options.figure or measurement_options.plot)
    # Only a project is tracked here, and gets what the window exports by default.
    outputs = replace(output.outputs(plots=plots), track_files=batch.tracking is not None)
    results = run_to_end(batch, out, outputs, workers)
    note_unknown_order(results)
    try:
        print_summary(results, out, suggest_reports=not (output.workbook or output.report))
    finally:
        # The images that were counted can be checked even if others failed.
        print_count_check(results, patch_folder, check_options.patches)


def run_to_end(batch: Batch, out: Path, outputs: Outputs, workers: Workers) -> Results:
    """With a progress bar, and a plain word on Ctrl+C."""
    from cellsel_core.batch.running import run_batch

    try:
        with progress_bar() as progress:
            return run_batch(batch, out, outputs, workers, report=progress)
    except KeyboardInterrupt:
        note("Stopped. The same command will go on from here.")
        raise typer.Exit(130) from None


def _project_batch(project: Path, companions: CompanionPaths) -> Batch:
    from cellsel_core.batch.groups import with_conditions
    from cellsel_core.project.batching import batch_of

    batch = replace(batch_of(project), maps=companions.maps)
    if companions.conditions:
        return replace(
            batch, jobs=with_conditions(batch.jobs, companions.conditions, note, companions.column_roles)
        )
    return batch
