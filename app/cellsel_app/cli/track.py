"""`cellsel track`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from cellsel_app.cli.option_groups import refuse_options
from cellsel_app.cli.options import MarksOptions, Pattern, ReadingOptions, number
from cellsel_app.cli.run.command import Jobs, OutputOptions, ResultsFolder, run_to_end
from cellsel_app.cli.run.companion_files import CompanionOptions
from cellsel_app.cli.run.measurements import MeasurementOptions
from cellsel_app.cli.run.models import NUCLEI, ModelOptions
from cellsel_app.cli.run.summary import print_summary
from cellsel_app.cli.terminal import note
from cellsel_core.phrases import plural


def track(
    movies: Annotated[
        list[Path], typer.Argument(help="Files with time points, or folders of numbered images.")
    ],
    out: ResultsFolder,
    model_options: ModelOptions,
    companion_options: CompanionOptions,
    measurement_options: MeasurementOptions,
    output: OutputOptions,
    marks_options: MarksOptions,
    reading_options: ReadingOptions,
    labels: Annotated[
        bool, typer.Option("--labels", help="The movies are label images: only link them.")
    ] = False,
    frame_interval: Annotated[
        float | None, number("--frame-interval", "MIN", "Minutes between frames, in place of the file's.")
    ] = None,
    track_files: Annotated[
        bool, typer.Option("--track-files", help="Also TrackMate XML, GEFF, and ROIs and labels by track.")
    ] = False,
    pattern: Pattern = None,
    jobs: Jobs = None,
) -> None:
    """Find cells in movies, follow them through time and divisions, and write their tracks."""
    from cellsel_core.batch.folders import jobs_for, jobs_for_labels
    from cellsel_core.batch.jobs import Batch, Tracking
    from cellsel_core.batch.running import Workers

    tracking = Tracking(None if frame_interval is None else 60 * frame_interval)
    companions, reading = companion_options.companions(marks_options.importing()), reading_options.reading()
    if labels:
        given = {
            name: vars(companion_options)[name] for name in ("cells", "regions", "exclude", "manual_counts")
        }
        refuse_options("--labels links all the cells of the movies", **given, model=model_options.model)
    models = model_options.models(None, are_cells_given=labels or companions.cells is not None)
    found = (
        jobs_for_labels(movies, reading, companions)
        if labels
        else jobs_for(movies, reading, companions, pattern)
    )
    batch = companion_options.with_plate_map(Batch(found, models, maps=companions.maps, tracking=tracking))
    settings = measurement_options.applied_to(batch.settings, model_options.nuclei_from and NUCLEI)
    outputs = replace(output.outputs(plots=bool(measurement_options.plot)), track_files=track_files)
    results = run_to_end(replace(batch, settings=settings), out, outputs, Workers(jobs))
    for movie in results.movies:
        tracks, divisions = (
            plural(len(movie.tracks.lineage), "track"),
            plural(movie.tracks.division_count, "division"),
        )
        print(f"{movie.name}: {tracks} and {divisions} in {movie.tracks.frame_count:,} frames")
        for sentence in movie.notes():
            note(sentence)
    print_summary(results, out, suggest_reports=False)
