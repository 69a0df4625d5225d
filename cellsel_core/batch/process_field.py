"""The one path from a plane to its results: detect or import, correct, measure, write.

It is the same in this process, in a worker and on a cluster.
"""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Protocol, TypeVar

from cachetools import LRUCache

from cellsel_core.batch.classifying import classified
from cellsel_core.batch.detection import Detections, TileSearch, detection_key
from cellsel_core.batch.fingerprints import fingerprint
from cellsel_core.batch.jobs import Corrections, Job
from cellsel_core.batch.known_files import KnownFiles
from cellsel_core.batch.one_thread import one_thread
from cellsel_core.batch.planning import PlannedPlane
from cellsel_core.batch.sources import PlaneSource
from cellsel_core.cells import Cells
from cellsel_core.classification.classes import CellClass
from cellsel_core.errors import CellSelError
from cellsel_core.files import Backdrop, Exporter, write_labels
from cellsel_core.files.annotations import Importing
from cellsel_core.files.imagej.drawn_cells import Drawn, drawn_rois, write_as_drawn
from cellsel_core.files.labels.probability_maps import with_map
from cellsel_core.files.loading import AnnotationFile, as_cells
from cellsel_core.files.volume_cells import read_volume_cells
from cellsel_core.images.plane import Plane
from cellsel_core.images.reading import ImageFile, open_image
from cellsel_core.images.stamps import file_stamp
from cellsel_core.images.volume import Volume, full_shape
from cellsel_core.progress import Progress, Reporter, part_of, silent
from cellsel_core.results.areas import Area, read_areas, with_exclusion_zones
from cellsel_core.results.export.writing import spots_folder
from cellsel_core.results.measuring import FoundCells, measure_plane
from cellsel_core.results.quality.evidence import QualityMetrics
from cellsel_core.results.records import Origin, Record
from cellsel_core.results.settings import ResultSettings
from cellsel_core.results.stains import with_stains
from cellsel_core.segmentation.model import Model
from cellsel_core.segmentation.rivals import RivalSearch
from cellsel_core.version import __version__

_log = logging.getLogger(__name__)
_log.addHandler(logging.NullHandler())
_loaded_models: LRUCache[str, Model] = LRUCache(8)
"""By fingerprint. A worker gets a new copy of a model with every task, but builds its network once."""
_loading = threading.Lock()


class _HasPlane(Protocol):
    @property
    def plane(self) -> PlannedPlane: ...


AnyTask = TypeVar("AnyTask", bound=_HasPlane)


@dataclass(frozen=True)
class PlaneTask:
    """A plane, the `measurement_key` that its record must have, and that record."""

    plane: PlannedPlane
    key: str
    record: Record


@dataclass(frozen=True)
class Outcome:
    """How a task ended. If the plane `is_measured`, a `problem` means that a file could not be saved."""

    is_measured: bool = True
    problem: str = ""


@dataclass(frozen=True)
class RunContext:
    """What all planes of a run share. `kinds` has the cells first. With no `out`, only records are kept."""

    kinds: Mapping[str, Model | None]
    model_fingerprints: Mapping[str, str]
    settings: ResultSettings
    maps: Path | None
    out: Path | None
    exporter: Exporter
    maps_stamp: str = ""
    use_cache: bool = False
    classes_fingerprint: str = ""
    version: str = __version__

    def files_of(self, plane: PlannedPlane) -> dict[tuple[str, str], Path]:
        return output_files(self.out, list(self.kinds), plane) if self.out else {}

    def file_stamps(self, plane: PlannedPlane) -> dict[str, str]:
        return {str(path): file_stamp(path) for path in self.files_of(plane).values()}


def output_files(out: Path, kinds: Sequence[str], plane: PlannedPlane) -> dict[tuple[str, str], Path]:
    """By object type, and "labels" or "rois". A file that outlines were read from is never written over."""
    cells, *spots = kinds
    folders = {cells: out} | {kind: out / spots_folder(kind, spots) for kind in spots}
    files = {
        (kind, part): folder / part / f"{plane.name}{ending}"
        for kind, folder in folders.items()
        for part, ending in (("labels", ".tif"), ("rois", ".zip"))
    }
    sources = KnownFiles(plane.job.outlines.values())
    return {key: path for key, path in files.items() if path not in sources}


class Cancelled(BaseException):
    """Wraps what a progress callback raised, so that it is not caught as one plane's error."""


def process_fields(
    context: RunContext, tasks: Sequence[PlaneTask], report: Reporter = silent
) -> list[Outcome]:
    """What a worker is given: `process_field` for each of a few tasks."""
    if context.version != __version__:
        raise CellSelError(
            f"A worker has CellSel {__version__}, not {context.version}: install the same on all."
        )
    return for_each_plane(partial(process_field, context), tasks, report)


def for_each_plane(
    work: Callable[[AnyTask, ImageFile, Reporter], Outcome],
    tasks: Sequence[AnyTask],
    report: Reporter = silent,
) -> list[Outcome]:
    """Call `work` with each task's open image. An error becomes that task's outcome, and the rest go on."""
    outcomes = []
    with ExitStack() as stack:
        image: ImageFile | None = None
        for done, task in enumerate(tasks):
            job = task.plane.job
            try:
                if image is None or (image.path, image.reading) != (job.path, job.reading):
                    stack.close()
                    image = None
                    image = stack.enter_context(open_image(job.path, job.reading))
                share = part_of(report, done / len(tasks), (done + 1) / len(tasks))
                outcomes.append(work(task, image, share))
            except CellSelError as error:
                outcomes.append(Outcome(False, str(error)))
            except MemoryError:
                outcomes.append(Outcome(False, f"{job.path} does not fit in this computer's free memory."))
            except Exception as error:
                _log.exception("%s failed", job.path)
                outcomes.append(Outcome(False, f"{job.path} met a fault in CellSel ({error!r:.200})."))
    return outcomes


def process_field(context: RunContext, task: PlaneTask, image: ImageFile, report: Reporter) -> Outcome:
    """Find and measure the objects on one plane, and write its label images, ROIs and record."""
    job = task.plane.job
    assert job.position
    plane = image.plane(job.position)
    backdrop = Backdrop.of(plane, image)
    areas = areas_of(job, backdrop)
    # A channel that is missing should not wait for the cells to be found.
    with_stains(plane, context.settings)
    found, origin = find_objects(context, task, backdrop, areas, part_of(report, 0, 0.85))
    for kind, model in context.kinds.items():
        given = job.given_classes.get(kind, ())
        found[kind] = classified(found[kind], model, plane, given, part_of(report, 0.85, 0.85))
    report(Progress("Measuring", 0.85))
    measured, reported = measure_plane(plane, found, areas, context.settings)
    problems = []
    for (kind, part), path in context.files_of(task.plane).items():
        drawn = found[kind].drawn_under(context.settings) if kind == next(iter(found)) else found[kind].drawn
        try:
            _write(path, part, reported[kind], drawn, measured.classes(kind), backdrop, context.exporter)
        except CellSelError as error:
            problems.append(str(error))
    origin = replace(origin, files={} if problems else context.file_stamps(task.plane))
    task.record.write(origin, found, measured, reported, areas)
    return Outcome(problem=" ".join(problems))


def areas_of(job: Job, backdrop: Backdrop) -> list[Area]:
    """The regions and exclusion zones of a job that lie on one plane."""
    areas = list(job.areas)
    for files, excluded in ((job.region_files, False), (job.zone_files, True)):
        areas += (area for path in files for area in read_areas(path, backdrop, excluded=excluded))
    return areas


def source_of(job: Job, areas: Sequence[Area]) -> PlaneSource:
    """The job's plane as a model sees it: with the exclusion zones among `areas`."""
    assert job.position
    return PlaneSource(job.path, job.reading, job.position, zones=tuple(a for a in areas if a.excluded))


def find_objects(
    context: RunContext,
    task: PlaneTask,
    backdrop: Backdrop,
    areas: Sequence[Area],
    report: Reporter,
    rivals: RivalSearch | None = None,
) -> tuple[dict[str, FoundCells], Origin]:
    """The objects of each type. If only the settings of the results have changed, the record has them."""
    job, stored = task.plane.job, task.record.origin()
    found, keys, evidence = {}, {}, {}
    for number, (kind, model) in enumerate(context.kinds.items()):
        if model is None:
            found[kind] = _imported(task.plane, kind, backdrop)
            continue
        if number == 0 and task.plane.candidates:
            found[kind], evidence[number] = task.plane.candidates.found()
            continue
        model_fingerprint = context.model_fingerprints[kind]
        key = detection_key(model_fingerprint, source_of(job, areas), task.plane.stamp, context.maps_stamp)
        keys[kind] = fingerprint(key, job.corrections.get(kind), number == 0)
        if stored and stored.found.get(kind) == keys[kind]:
            found[kind], evidence[number] = task.record.found(kind), stored.evidence
            continue
        with _loading:
            model = _loaded_models.setdefault(model_fingerprint, model)
        plane = with_exclusion_zones(backdrop.plane, areas)
        if context.maps and uses_maps(model):
            plane = with_map(plane, job.path, context.maps)
        share = part_of(report, number / len(context.kinds), (number + 1) / len(context.kinds))
        found[kind], evidence[number] = _detect_and_correct(
            model, plane, job.corrections.get(kind), key if context.use_cache else None, share, rivals
        )
    return found, Origin(keys, task.key, evidence=evidence.get(0))


def _detect_and_correct(
    model: Model,
    plane: Plane,
    corrections: Corrections | None,
    cache_key: str | None,
    report: Reporter,
    rivals: RivalSearch | None,
) -> tuple[FoundCells, QualityMetrics | None]:
    # Neither the wrong channels nor cells that are in the cache should wait for PyTorch.
    model.channels_of(plane)
    if isinstance(plane, Volume):
        rivals = None
    detections = Detections.from_cache(cache_key) if cache_key else None
    if detections and not corrections:
        return FoundCells(detections.to_cells(full_shape(plane))), detections.evidence
    from cellsel_core.corrections.applying import apply_corrections

    is_for_project = bool(corrections or cache_key)
    with one_thread():
        analysis = model.analyse(plane, keep=is_for_project or rivals is not None)
        if detections is None:
            search = TileSearch(analysis, near_misses=cache_key is not None)
            for tile in analysis.tiles_to_search:
                report(Progress("Finding cells", search.fraction_done))
                search.search(tile)
                if rivals:
                    rivals.search(analysis, tile)
            if not is_for_project:
                # Packing the cells and unpacking them again would add a tenth to the time.
                cells, metrics = search.stitch()
                return FoundCells(cells), metrics
            detections = search.finish()
            if cache_key:
                detections.save_to_cache(cache_key)
        cells = detections.to_cells(full_shape(plane))
        if corrections is None:
            return FoundCells(cells), detections.evidence
        corrected = apply_corrections(
            analysis, detections.cells, corrections.marks, corrections.model, corrections.kept
        )
    return FoundCells(corrected.cells(), cells), detections.evidence


def imported_cells(planned: PlannedPlane, kind: str, backdrop: Backdrop) -> Cells:
    return _imported(planned, kind, backdrop).cells


def _imported(planned: PlannedPlane, kind: str, backdrop: Backdrop) -> FoundCells:
    job = planned.job
    path = job.outlines[kind]
    if isinstance(backdrop.plane, Volume):
        return FoundCells(read_volume_cells(path, backdrop, Importing(job.outline_kinds)))
    source = fingerprint(file_stamp(path), job.path, planned.stamp, job.reading)
    file = _outlines_file(path, job.outline_kinds, source, threading.get_ident())
    areas = file.outlines(backdrop)
    # Outlines that all miss the only plane in use were drawn on another: that is an error, not a count of 0.
    if not areas and backdrop.image and len(backdrop.image.positions()) == 1:
        file.refuse_if_all_filtered_out()
    cells = as_cells(areas, backdrop.plane.shape)
    return FoundCells(cells, drawn=drawn_rois(areas, cells))


@lru_cache(maxsize=1)
def _outlines_file(path: Path, kinds: tuple[str, ...], _source: str, _thread: int) -> AnnotationFile:
    """Cached, so that a time series reads its outlines once and not for every frame."""
    return AnnotationFile(path, Importing(kinds))


def uses_maps(model: Model) -> bool:
    """Whether the model reads imported probability maps. It asks the settings, so as not to load PyTorch."""
    return model.settings.options.get("maps") == "imported"


def _write(
    path: Path,
    part: str,
    cells: Cells,
    drawn: Drawn,
    classes: Sequence[CellClass],
    backdrop: Backdrop,
    exporter: Exporter,
) -> None:
    if part == "labels":
        z_step = backdrop.plane.z_step_um if isinstance(backdrop.plane, Volume) else None
        write_labels(path, cells, backdrop.plane.pixel_size, z_step_um=z_step, exporter=exporter)
    else:
        write_as_drawn(path, cells, drawn, backdrop, exporter, classes)


def measurement_key(context: RunContext, plane: PlannedPlane) -> str:
    """A fingerprint of all that the plane's measurements depend on. It needs no file to be opened."""
    job = plane.job
    image = job.path, plane.stamp, job.reading, job.position
    files = [
        [(path, file_stamp(path)) for path in paths]
        for paths in (job.region_files, job.zone_files, job.outlines.values())
    ]
    cells = context.model_fingerprints, context.maps_stamp, job.corrections, job.outlines, job.outline_kinds
    classes = context.classes_fingerprint, job.given_classes
    return fingerprint(image, files, cells, classes, context.settings, job.areas, plane.candidates)
