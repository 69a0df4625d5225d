"""Checks that a batch makes before it does any work."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from cellsel_core.batch.jobs import Batch
from cellsel_core.batch.known_files import KnownFiles
from cellsel_core.batch.planning import PlannedPlane
from cellsel_core.batch.process_field import RunContext, uses_maps
from cellsel_core.errors import CellSelError
from cellsel_core.files import Exporter
from cellsel_core.files.labels.probability_maps import refuse_shared_maps
from cellsel_core.results.export.writing import COUNTS, REPORT, RUN, WORKBOOK, Outputs
from cellsel_core.results.groups.group_names import condition_named
from cellsel_core.segmentation.parameters import check_works_in_3d


def check_folder(out: Path, outputs: Outputs, exporter: Exporter) -> None:
    if out.exists() and not out.is_dir():
        raise CellSelError(f"{out} is a file: name a folder for the results.")
    asked = [name for name, wanted in ((WORKBOOK, outputs.workbook), (REPORT, outputs.report)) if wanted]
    for name in (COUNTS, "cells.csv", RUN, *asked):
        exporter.check(out / name)


def check_inputs_are_safe(
    planes: Sequence[PlannedPlane], context: RunContext, overlays: Iterable[Path]
) -> None:
    """Refuse to write over an input image or its regions, even if the user agreed to overwrite files."""
    results = [path for plane in planes for path in context.files_of(plane).values() if path.exists()]
    results += filter(Path.exists, overlays)
    jobs = [plane.job for plane in planes] if results else []
    images = {job.path: job.reading.files for job in jobs}
    paths = [path for job in jobs for path in (job.path, *job.region_files, *job.zone_files)]
    inputs = KnownFiles(
        paths + [path for first, files in images.items() if files for path in files.located(first)]
    )
    for path in results:
        if path in inputs:
            raise CellSelError(f"{path} is an input of this run: choose another folder for the results.")


def check_maps(batch: Batch) -> None:
    if batch.maps is None:
        return
    if not any(model and uses_maps(model) for model in batch.kinds.values()):
        raise CellSelError(f"{batch.maps} would not be used: this model was not trained on probability maps.")
    refuse_shared_maps(list(dict.fromkeys(job.path for job in batch.jobs)), batch.maps)


def check_3d(batch: Batch, outputs: Outputs) -> None:
    """Refuse what cannot be done with cells in 3-D, before the wait for them."""
    if in_3d := [job for job in batch.jobs if job.reading.z == "3d"]:
        batch.settings.limits_for(3)
        for model in filter(None, batch.kinds.values()):
            check_works_in_3d(model.settings, str(in_3d[0].path))
        if outputs.geojson or outputs.ome_zarr:
            files = "GeoJSON files" if outputs.geojson else "OME-Zarr labels"
            raise CellSelError(
                f"{files} work only in 2-D: leave them out, or use a projection or single slices."
            )
    else:
        batch.settings.limits_for(2)


def check_control(batch: Batch, planes: Sequence[PlannedPlane]) -> None:
    conditions = {plane.job.condition: None for plane in planes if plane.job.condition}
    settings = batch.settings
    for what, control in ("negative control", settings.control), ("control", settings.compare_with):
        if control and condition_named(control, conditions) is None:
            known = ", ".join(list(conditions)[:12]) or "the images have none"
            raise CellSelError(f"The {what} '{control}' is not one of the conditions: {known}.")
