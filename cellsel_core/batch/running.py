"""Running a batch, from the command line, the window or a script."""

from __future__ import annotations

import errno
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from cellsel_core.atomic import SCRATCH_PATTERN
from cellsel_core.batch.classifying import check_left_out, class_check_of
from cellsel_core.batch.dispatching import Dispatcher
from cellsel_core.batch.earlier_models import check_same_models, description_of
from cellsel_core.batch.exchange_files import GEOJSON, REGION_ROIS, write_exchange_files
from cellsel_core.batch.executors import Workers
from cellsel_core.batch.fingerprints import fingerprint, folder_stamp
from cellsel_core.batch.frame_candidates import CandidatesFile
from cellsel_core.batch.jobs import Batch
from cellsel_core.batch.overlay_files import overlay_paths, write_overlays
from cellsel_core.batch.planning import PlannedPlane, plan
from cellsel_core.batch.plate_groups import with_plate_groups
from cellsel_core.batch.preflight import (
    check_3d,
    check_control,
    check_folder,
    check_inputs_are_safe,
    check_maps,
)
from cellsel_core.batch.process_field import Outcome, PlaneTask, RunContext, measurement_key, process_fields
from cellsel_core.batch.repeating import plate_map_record
from cellsel_core.batch.sizing import with_cell_sizes
from cellsel_core.batch.tracking import CTC, find_candidates, plan_movies, track_movies, write_ctc_folders
from cellsel_core.errors import CellSelError
from cellsel_core.files import Exporter
from cellsel_core.files.naming import full_path
from cellsel_core.portability import hide
from cellsel_core.progress import Progress, Reporter, part_of, silent
from cellsel_core.results.experiment import PlaneEntry, Results
from cellsel_core.results.export.writing import RUN, TRACKS, Outputs, write_results
from cellsel_core.results.records import Record
from cellsel_core.segmentation.model import Model
from cellsel_core.tracking.movies import TrackedMovie
from cellsel_core.version import __version__

__all__ = ["Outputs", "Workers", "run_batch"]

STORE = ".cellsel-run"


def run_batch(
    batch: Batch,
    out: Path | None,
    outputs: Outputs = Outputs(),  # noqa: B008 (immutable)
    workers: Workers = Workers(),  # noqa: B008 (immutable)
    *,
    report: Reporter = silent,
    store: Path | None = None,
) -> Results:
    """Find and measure the cells of every job, and write the results.

    Parameters
    ----------
    batch : Batch
        The images, the models and the settings.
    out : Path or None
        The folder for tables, label images and ROIs. With None, only `store` is written to.
    outputs : Outputs
        What else to write: a workbook, a report, plots, overlays.
    workers : Workers
        How many processes to use, or the address of a Dask cluster.
    report : callable, optional
        Called with the `Progress`. It can stop the run by raising.
    store : Path, optional
        Where each plane's measurements are kept, to be reused until anything that they depend on changes.
        By default, a hidden folder in `out`.

    Returns
    -------
    Results
        `rows` has a row of counts for each plane. A plane that failed has one too, and is in `failures`.

    Examples
    --------
    >>> batch = Batch([Job(Path("a.tif"))], {"cells": Model.base()})
    >>> results = run_batch(batch, Path("results"), Outputs(workbook=True))
    >>> counts = [row["count"] for row in results.rows]
    """
    if not batch.jobs:
        raise CellSelError("There are no images to run on.")
    out = out and full_path(out)
    store = full_path(store) if store else out and out / STORE
    assert store is not None, "give a folder for the results, or a store"
    exporter, kinds = Exporter(out, outputs.overwrite), _cells_first(batch)
    if out:
        # Asked first, since agreeing to overwrite an edited file covers this too.
        if not (outputs.replace or outputs.overwrite):
            check_same_models(out, batch, kinds)
        check_folder(out, outputs, exporter)
    check_maps(batch)
    check_3d(batch, outputs)
    batch = with_plate_groups(batch)
    check_left_out(batch.settings, kinds)
    planes = plan(batch.jobs, part_of(report, 0, 0.02))
    planes, to_track = plan_movies(batch, planes) if batch.tracking else (planes, [])
    check_control(batch, planes)
    with _locked(store, out):
        with Dispatcher(workers) as dispatcher:
            context = _context(batch, planes, out, exporter, store, dispatcher, report)
            overlays = overlay_paths(planes, out, exporter, wanted=outputs.overlays) if out else {}
            check_inputs_are_safe(planes, context, overlays.values())
            methods = _methods(batch, context)
            record = methods | plate_map_record(batch)
            if out:
                _write_run(out, exporter, record | {"finished": False})
            found_at = 0.6 if overlays else 0.9
            tracked_at, movies = 0.8 * found_at if batch.tracking else 0.04, list[TrackedMovie]()
            if batch.tracking:
                tracking = part_of(report, 0.04, tracked_at)
                planes, movies = track_movies(batch, planes, to_track, context, store, dispatcher, tracking)
            entries, reused = _entries(
                planes, context, store, dispatcher, part_of(report, tracked_at, found_at)
            )
            results = Results(
                entries, batch.settings, list(kinds), methods, batch.check, batch.plate_map, movies
            )
            if overlays:
                drawing = part_of(report, found_at, 0.9)
                results = write_overlays(overlays, planes, results, exporter, dispatcher, drawing)
        if out:
            results = write_exchange_files(
                planes, results, exporter, part_of(report, 0.9, 0.9), geojson=outputs.geojson
            )
            write_ctc_folders(out, movies, planes, exporter, part_of(report, 0.9, 0.9))
            write_results(results, out, outputs, exporter, part_of(report, 0.9, 1))
            thresholds = {name: each._asdict() for name, each in results.thresholds.items()}
            totals = {"images": len(entries), "reused": reused, "failed": len(results.failures)}
            _write_run(out, exporter, record | {"thresholds": thresholds} | totals | {"finished": True})
    return results


def find_frames(batch: Batch, store: Path, workers: Workers, report: Reporter) -> list[CandidatesFile | None]:
    """Only find the cells of a batch that is one movie, as a run would before it links them."""
    planes, (movie,) = plan_movies(batch, plan(batch.jobs, part_of(report, 0, 0.02)))
    with _locked(store, None), Dispatcher(workers) as dispatcher:
        context = _context(batch, planes, None, Exporter(), store, dispatcher, report)
        files = find_candidates(planes, context, store, dispatcher, part_of(report, 0.04, 1))
    if len(files) < 2:
        raise CellSelError(next(plane.job.problem for plane in planes if plane.job.problem))
    return [None if index is None else files.get(index) for index in movie.frames]


def _context(
    batch: Batch,
    planes: Sequence[PlannedPlane],
    out: Path | None,
    exporter: Exporter,
    store: Path,
    dispatcher: Dispatcher,
    report: Reporter,
) -> RunContext:
    readable = [plane for plane in planes if not plane.job.problem]
    kinds = with_cell_sizes(_cells_first(batch), readable, store, dispatcher, report)
    fingerprints = {kind: fingerprint(model) for kind, model in kinds.items()}
    maps, settings = batch.maps and full_path(batch.maps), batch.settings.for_measuring()
    maps_stamp = folder_stamp(maps) if maps else ""
    classes = fingerprint([model and model.classifier for model in kinds.values()])
    return RunContext(
        kinds, fingerprints, settings, maps, out, exporter, maps_stamp, batch.use_cache, classes
    )


def _cells_first(batch: Batch) -> dict[str, Model | None]:
    cells = batch.settings.kind or next(iter(batch.kinds))
    if cells not in batch.kinds:
        raise CellSelError(f"There is no kind of object named {cells}, only {', '.join(batch.kinds)}.")
    return {cells: batch.kinds[cells]} | dict(batch.kinds)


@contextmanager
def _locked(store: Path, out: Path | None) -> Iterator[None]:
    """One run at a time. The system lifts the lock when a process dies."""
    from filelock import FileLock, Timeout

    lock = ExitStack()
    try:
        store.mkdir(parents=True, exist_ok=True)
        if store.name == STORE:
            hide(store)
        lock.enter_context(FileLock(store / "lock", timeout=0))
    except Timeout:
        raise CellSelError(f"Another run is writing to {out or store}: wait for it, or stop it.") from None
    except OSError as error:
        # Some network drives have no locks, and must still take results.
        if error.errno not in (errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP):
            raise CellSelError(f"{out or store} could not be written: {error.strerror or error}.") from error
    with lock:
        try:
            yield
        finally:
            _remove_scratch_files(store, out)


def _remove_scratch_files(store: Path, out: Path | None) -> None:
    """Those of a process that was killed, in this run or an earlier one."""
    found = list(store.glob(SCRATCH_PATTERN))
    if out:
        found += out.glob(SCRATCH_PATTERN)
        for folder in "labels", "rois", "overlays", "spots", "plots", GEOJSON, REGION_ROIS, CTC, TRACKS:
            found += (out / folder).rglob(SCRATCH_PATTERN)
    for scratch in found:
        with suppress(OSError):
            scratch.unlink()


def _entries(
    planes: Sequence[PlannedPlane], context: RunContext, store: Path, dispatcher: Dispatcher, report: Reporter
) -> tuple[list[PlaneEntry], int]:
    """Every plane's entry, and how many needed no work."""
    records = list(_records(planes, store))
    outcomes = [Outcome(not plane.job.problem, plane.job.problem) for plane in planes]
    tasks = {}
    for index, (plane, record) in enumerate(zip(planes, records, strict=True)):
        if not plane.job.problem:
            report(Progress("Looking for earlier results", 0))
            key, stored = measurement_key(context, plane), record.origin()
            if not (
                stored
                and stored.measured == key
                and context.file_stamps(plane).items() <= stored.files.items()
            ):
                tasks[index] = PlaneTask(plane, key, record)
    reused = sum(outcome.is_measured for outcome in outcomes) - len(tasks)
    done = dispatcher.work(partial(process_fields, context), list(tasks.values()), report, "Finding cells")
    for (index, task), outcome in zip(tasks.items(), done, strict=True):
        if outcome.is_measured and not task.record.path.exists():
            outcome = Outcome(False, f"{store} is not the same folder on the workers: use a shared one.")
        outcomes[index] = outcome
    entries = []
    for plane, record, outcome in zip(planes, records, outcomes, strict=True):
        job = plane.job
        if not outcome.is_measured:
            for path in context.files_of(plane).values():
                context.exporter.remove(path)
        entries.append(
            PlaneEntry(
                *(plane.image, plane.name, job.path, job.reading, job.position),
                record if outcome.is_measured else None,
                outcome.problem,
                job.condition or "",
                job.replicate or "",
                job.manual_count,
                plane.series_name,
                is_reviewed=job.is_reviewed,
                well_site=job.well_site,
                frame=plane.frame,
                frame_interval_s=plane.frame_interval_s,
            )
        )
    return entries, reused


def _records(planes: Sequence[PlannedPlane], store: Path) -> Iterator[Record]:
    """Named after the plane and not its results, so that a record outlasts a change of the other images."""
    uses: Counter[str] = Counter()
    for each in planes:
        name = fingerprint(each.job.path, each.job.position)
        uses[name] += 1
        yield Record(store / f"{name}-{uses[name]}.npz")


def _methods(batch: Batch, context: RunContext) -> dict[str, Any]:
    models = {
        kind: model
        and {"fingerprint": context.model_fingerprints[kind]} | description_of(model) | class_check_of(model)
        for kind, model in context.kinds.items()
    }
    readings = dict.fromkeys(replace(job.reading, files=None) for job in batch.jobs)
    return {
        "command": "track" if batch.tracking else "run",
        "version": __version__,
        "models": models,
        "maps": context.maps and str(context.maps),
        "readings": [asdict(reading) for reading in readings],
        "channel_colours": dict(batch.channel_colours),
        "settings": batch.settings.to_json(),
        **batch.provenance,
    }


def _write_run(out: Path, exporter: Exporter, record: Mapping[str, Any]) -> None:
    with exporter.writing(out / RUN) as scratch:
        scratch.write_text(json.dumps(record, indent=2, default=float) + "\n", encoding="ascii")
