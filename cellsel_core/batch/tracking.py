"""Tracking within a batch: find each frame's candidates, then link them. Measuring follows as in any run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from cellsel_core.atomic import replacing
from cellsel_core.batch.dispatching import Dispatcher
from cellsel_core.batch.executors import WorkerDied
from cellsel_core.batch.fingerprints import fingerprint
from cellsel_core.batch.frame_candidates import CandidatesFile, brightness_of
from cellsel_core.batch.jobs import Batch
from cellsel_core.batch.movies import PlannedMovie, find_movies
from cellsel_core.batch.planning import PlannedPlane
from cellsel_core.batch.process_field import (
    Outcome,
    PlaneTask,
    RunContext,
    areas_of,
    find_objects,
    for_each_plane,
    measurement_key,
)
from cellsel_core.cells import Cell, Cells
from cellsel_core.errors import CellSelError
from cellsel_core.files import Backdrop, Exporter
from cellsel_core.files.ctc import write_ctc
from cellsel_core.files.naming import full_path
from cellsel_core.images.reading import ImageFile
from cellsel_core.images.volume import Volume
from cellsel_core.progress import Progress, Reporter, part_of
from cellsel_core.results.groups.conditions import from_folders
from cellsel_core.results.records import Record
from cellsel_core.results.settings import ResultSettings
from cellsel_core.segmentation.rivals import RivalSearch
from cellsel_core.tracking.frames import FrameCells
from cellsel_core.tracking.inferred import infer_unseen
from cellsel_core.tracking.linking import link_cells
from cellsel_core.tracking.movies import MovieFrame, TrackedMovie
from cellsel_core.tracking.parting import part_clumps
from cellsel_core.tracking.pins import LinkPin
from cellsel_core.tracking.tracks import Tracks

CTC = "ctc"
_FrameFiles = Sequence[CandidatesFile | None]


@dataclass(frozen=True)
class _FrameTask(PlaneTask):
    file: CandidatesFile


class _NotTracked(Exception):
    """What is wrong with a movie, in words that follow its name."""


def plan_movies(
    batch: Batch, planes: Sequence[PlannedPlane]
) -> tuple[list[PlannedPlane], list[PlannedMovie]]:
    """The planes, with a problem for those that cannot be tracked, and the movies that the others make."""
    planes, usable = list(planes), []
    movies = find_movies([(each.job.reading.named(each.job.path), each.job.position) for each in planes])
    if batch.tracking and batch.tracking.leaves_stills:
        movies = [
            movie for movie in movies if _is_one_stack([planes[at] for at in movie.frames if at is not None])
        ]
    else:
        planes = _grouped_by_movie(batch, planes, movies)
    for movie in movies:
        indices = [index for index in movie.frames if index is not None]
        problem = _problem_of([planes[index] for index in indices])
        usable += [] if problem else [movie]
        for index in indices:
            planes[index] = _with_problem(planes[index], problem)
    if movies and not usable:
        raise CellSelError(planes[0].job.problem)
    return planes, usable


def _grouped_by_movie(
    batch: Batch, planes: list[PlannedPlane], movies: Sequence[PlannedMovie]
) -> list[PlannedPlane]:
    """A movie's own folder is neither a condition nor a replicate."""
    given = {full_path(job.path): job for job in batch.jobs}
    for movie, (condition, replicate) in zip(
        movies, from_folders([each.path for each in movies]), strict=True
    ):
        for index in (index for index in movie.frames if index is not None):
            job, typed = planes[index].job, given[planes[index].job.path]
            job = replace(
                job,
                condition=condition if typed.condition is None else job.condition,
                replicate=replicate if typed.replicate is None else job.replicate,
            )
            planes[index] = replace(planes[index], job=job)
    return planes


def _is_one_stack(frames: Sequence[PlannedPlane]) -> bool:
    jobs = [frame.job for frame in frames]
    return len(jobs) > 1 and len({job.path for job in jobs}) == 1


def _problem_of(frames: Sequence[PlannedPlane]) -> str:
    if not (readable := [frame for frame in frames if not frame.job.problem]):
        return frames[0].job.problem
    first = readable[0]
    if len(readable) == 1:
        needed = "a file with time points, or a folder of numbered images"
        return f"{first.job.path} is a single frame: tracking needs {needed}."
    if other := next((frame for frame in readable if frame.shape != first.shape), None):
        one, two = (f"{frame.job.path} is {frame.shape[-1]} x {frame.shape[-2]}" for frame in (first, other))
        return f"The frames of a movie must be of one size, but {one} pixels and {two}."
    return ""


def track_movies(
    batch: Batch,
    planes: Sequence[PlannedPlane],
    movies: Sequence[PlannedMovie],
    context: RunContext,
    store: Path,
    dispatcher: Dispatcher,
    report: Reporter,
) -> tuple[list[PlannedPlane], list[TrackedMovie]]:
    """The planes, each with its frame and its chosen cells, and the tracks. Finished frames are reused."""
    assert batch.tracking
    planes, tracked = list(planes), []
    files = find_candidates(planes, context, store, dispatcher, part_of(report, 0, 0.9))
    for done, movie in enumerate(movies):
        poll = partial(report, Progress(f"Linking cells: {movie.name}", 0.9 + 0.1 * done / len(movies)))
        poll()
        own = [None if index is None else files.get(index) for index in movie.frames]
        members = {t: index for t, index in enumerate(movie.frames) if index is not None}
        present = [file for file in own if file]
        own_planes = [planes[index] for index in members.values()]
        is_3d = any(plane.job.reading.z == "3d" for plane in own_planes)
        depths = {file.frame().shape[:-2] for file in present} if is_3d else {()}
        try:
            if len(present) < 2:
                raise _NotTracked("has fewer than two frames that could be read")
            if len(depths) > 1:
                raise _NotTracked("has stacks of different depths")
            pins = max((plane.job.link_pins for plane in own_planes), key=len)
            saved = store / f"tracks-{fingerprint(movie.name)}.npz"
            link = partial(_link_and_part, own, pins, saved)
            tracks, own = dispatcher.call(link, [plane.pixels for plane in own_planes], poll)
        except (_NotTracked, WorkerDied, MemoryError) as error:
            fault = (
                error if isinstance(error, _NotTracked) else "ran out of memory while its cells were linked"
            )
            for index in members.values():
                planes[index] = _with_problem(planes[index], f"{movie.path} {fault}, so it was not tracked.")
            continue
        interval_s = batch.tracking.frame_interval_s or present[0].calibration().frame_interval_s
        tracked.append(TrackedMovie(movie.name, tracks, tuple(movie.frames), interval_s))
        for t, index in members.items():
            planes[index] = replace(
                planes[index],
                frame=MovieFrame(movie.name, t, interval_s and round(t * interval_s / 60, 6)),
                candidates=own[t],
            )
    return planes, tracked


def write_ctc_folders(
    out: Path,
    movies: Sequence[TrackedMovie],
    planes: Sequence[PlannedPlane],
    exporter: Exporter,
    report: Reporter,
) -> None:
    """Write a folder for each movie, and remove the files of those that are tracked no more."""
    earlier = {path.parent for path in (out / CTC).rglob("mask*.tif")}
    for stale in earlier - {out / CTC / movie.name for movie in movies}:
        exporter.remove_folder(stale)
    for done, movie in enumerate(movies):
        report(Progress("Writing tracks", done / len(movies)))
        files = [None if index is None else planes[index].candidates for index in movie.entries]
        cells_in = partial(_cells_in, files)
        tracks, inferred = infer_unseen(movie.tracks, cells_in, _open_frames(files))
        frames = map(cells_in, range(len(files)))
        write_ctc(out / CTC / movie.name, tracks, frames, inferred=inferred, exporter=exporter)


def _cells_in(files: _FrameFiles, t: int) -> Cells:
    return file.found()[0].cells if (file := files[t]) else Cells(next(filter(None, files)).frame().shape)


def _open_frames(files: _FrameFiles) -> set[int]:
    """Cells that the user gave or saw have no scores. Tracking adds nothing to them, and parts none."""
    return {t for t, file in enumerate(files) if file and np.isfinite(file.frame().scores).any()}


def _with_problem(plane: PlannedPlane, problem: str) -> PlannedPlane:
    return replace(plane, job=replace(plane.job, problem=plane.job.problem or problem))


def find_candidates(
    planes: list[PlannedPlane], context: RunContext, store: Path, dispatcher: Dispatcher, report: Reporter
) -> dict[int, CandidatesFile]:
    """By the plane's index. A plane that fails gets its problem instead."""
    kind, model = next(iter(context.kinds.items()))
    context = replace(
        context,
        kinds={kind: model},
        model_fingerprints={kind: context.model_fingerprints[kind]},
        settings=ResultSettings(),
        classes_fingerprint="",
    )
    files, tasks = {}, {}
    for index, plane in enumerate(planes):
        if not plane.job.problem:
            report(Progress("Looking for earlier results", 0))
            path = store / f"frame-{fingerprint(plane.job.path, plane.job.position)}.npz"
            files[index] = CandidatesFile(
                path, fingerprint(measurement_key(context, plane), context.use_cache)
            )
            if not files[index].is_current():
                tasks[index] = _FrameTask(plane, "", Record(store / "none"), files[index])
    work = partial(for_each_plane, partial(_find_in_frame, context))
    outcomes = dispatcher.work(work, list(tasks.values()), report, "Finding cells")
    for index, outcome in zip(tasks, outcomes, strict=True):
        if outcome.problem:
            planes[index] = _with_problem(planes[index], outcome.problem)
            del files[index]
    return files


def _find_in_frame(context: RunContext, task: _FrameTask, image: ImageFile, report: Reporter) -> Outcome:
    job, ((kind, model),) = task.plane.job, context.kinds.items()
    assert job.position
    plane = image.plane(job.position)
    backdrop = Backdrop.of(plane, image)
    # Cells that the user has seen, in the window or in a file, stay as they are.
    is_open = model and not context.use_cache and kind not in job.corrections
    rivals = RivalSearch() if is_open and not isinstance(plane, Volume) else None
    by_kind, origin = find_objects(context, task, backdrop, areas_of(job, backdrop), report, rivals)
    found, is_labels = by_kind[kind], job.outlines.get(kind) == job.path
    brightness = None if is_labels else brightness_of(plane, model)
    if rivals:
        cells, scores, within = rivals.candidates(found.cells)
        is_alternative = np.arange(len(cells)) >= len(found.cells)
        frame = replace(
            FrameCells.of(cells, brightness), scores=scores, is_alternative=is_alternative, within=within
        )
        found = replace(found, cells=cells)
    else:
        frame = FrameCells.of(found.cells, brightness)
    calibration = image.layout(job.position.series).calibration
    if isinstance(plane, Volume):
        calibration = replace(calibration, spacing_um=plane.spacing_um)
    task.file.write(found, frame, calibration, origin.evidence)
    return Outcome()


def _link_and_part(
    files: _FrameFiles, pins: Sequence[LinkPin], saved: Path
) -> tuple[Tracks, list[CandidatesFile | None]]:
    """The tracks, and the files again, each with the cells that are in them."""

    def with_cells(tracks: Tracks, parted: Mapping[int, Sequence[Cell]]) -> list[CandidatesFile | None]:
        return [
            file and replace(file, chosen=tracks.cell_ids[tracks.rows_in(t)], parted=tuple(parted.get(t, ())))
            for t, file in enumerate(files)
        ]

    tracks = _link(files, pins, saved)
    tracks, parted = part_clumps(tracks, partial(_cells_in, with_cells(tracks, {})), _open_frames(files))
    return tracks, with_cells(tracks, parted)


def _link(files: _FrameFiles, pins: Sequence[LinkPin], saved: Path) -> Tracks:
    key = fingerprint(files, pins)
    with (
        suppress(OSError, ValueError, EOFError, KeyError, BadZipFile),
        saved.open("rb") as file,
        np.load(file) as stored,
    ):
        if stored["key"] == key:
            count, *arrays, gaps = (stored[field.name] for field in fields(Tracks)[:-1])
            return Tracks(int(count), *arrays, gaps=tuple(gaps.tolist()))  # type: ignore[misc]
    spacing = next(filter(None, files)).spacing()
    tracks = link_cells((each.frame() if each else None for each in files), spacing=spacing, pins=pins)
    if tracks.is_optimal:
        with replacing(saved) as scratch:
            np.savez(scratch, key=key, **asdict(tracks))
    return tracks
