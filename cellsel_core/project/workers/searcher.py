"""The tasks of the worker that finds cells for the window. Only that process imports this."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

# Models import these three lazily, which is not safe in several threads at once.
import scipy.sparse.csgraph  # noqa: F401

import cellsel_core.maps.channel_roles
import cellsel_core.segmentation.methods.catalogue  # noqa: F401
from cellsel_core.batch import cache
from cellsel_core.batch.detection import Detections, TileSearch, detection_key
from cellsel_core.batch.fingerprints import fingerprint
from cellsel_core.batch.sizing import readable_planes
from cellsel_core.batch.sources import OpenFiles, PlaneSource
from cellsel_core.classification.classes import cells_at
from cellsel_core.classification.classifier import Classifier
from cellsel_core.classification.features import CellFeatures, describe_cells
from cellsel_core.corrections import applying
from cellsel_core.corrections.corrector import Corrector
from cellsel_core.corrections.kept_cells import KeptCells
from cellsel_core.corrections.packed_cells import PackedCells
from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Box, Region, footprint
from cellsel_core.images.plane import Plane
from cellsel_core.images.stamps import field_stamp
from cellsel_core.images.tiles import Tile
from cellsel_core.project.actions import classes
from cellsel_core.project.actions.models import PREVIEW, Finder
from cellsel_core.project.actions.reviews import KeptPlane
from cellsel_core.project.project import Project
from cellsel_core.project.storage.records import MarkLayer, Place
from cellsel_core.project.workers.process import Send
from cellsel_core.project.workers.summaries import PlaneSummary, counted_part
from cellsel_core.segmentation import alternatives
from cellsel_core.segmentation.analysis import KEPT_TILES, Analysis
from cellsel_core.segmentation.model import Model
from cellsel_core.segmentation.size_guess import guess_from

_Search = Callable[[], Detections]

_DOUBTS_A_PLANE = 10
_FILES = OpenFiles()
_view = [Box(0, 0, 1, 1)]
_foreground_is_idle = threading.Event()
_foreground_is_idle.set()


@lru_cache(2)
def _cached_analysis(finder: Finder, source: PlaneSource, stamp: str) -> Analysis:
    return finder.model().analyse(_FILES.plane(source))


def analysis_of(finder: Finder, source: PlaneSource) -> Analysis:
    """The plane's analysis. Its scored tiles are shared by every sensitivity and every thread."""
    kept = _cached_analysis(replace(finder, sensitivity=0.0), source, source.stamp)
    return kept.at_sensitivity(finder.sensitivity)


def warm_up(send: Send) -> None:
    """Run the network once, since its first run is slow, and trim the cache."""
    plane = Plane.from_array(np.random.default_rng(0).random((96, 96)))
    Model.base().adjusted(cell_size_px=20).segment(plane)
    cache.prune()


def release_files(send: Send) -> None:
    _FILES.release()


def look_at(send: Send, view: Box) -> None:
    """Tiles are analysed from the view outwards."""
    _view[0] = view


def guess(send: Send, finder: Finder, sample: Sequence[PlaneSource], shown: PlaneSource) -> None:
    """Sends a `Guess` from those of the sample that can be read, or else from the displayed plane."""
    model = finder.model()
    planes = readable_planes(model, sample, _FILES)
    send(guess_from(model, planes) or model.guess([_FILES.plane(shown)]))


def find_cells(send: Send, finder: Finder, source: PlaneSource, view: Box) -> None:
    """Sends `Detections`: of a large plane several times, as they grow. A preview covers only the view."""
    _view[0] = view
    _foreground_is_idle.clear()
    try:
        analysis = analysis_of(finder, source)
        send(detect_cells(send, analysis, finder, source, send_partial=True))
        _keep_view_ready(analysis)
    finally:
        _foreground_is_idle.set()


def survey(send: Send, finder: Finder, path: Path, kind: int, places: Sequence[Place]) -> None:
    """Sends a `PlaneSummary` of each of a project's planes that can be read."""

    def summary(project: Project, layer: MarkLayer, analysis: Analysis, search: _Search) -> PlaneSummary:
        marks, kept = project.marks(layer), project.kept_cells(layer)
        detections = Detections() if kept else search()
        shown = applying.apply_corrections(analysis, detections.cells, marks, finder.number, kept)
        counted = counted_part(project.areas(layer.place), analysis.working.plane)
        return PlaneSummary.of(layer.place, replace(detections, cells=shown.found), shown, marks, counted)

    _for_each_layer(send, finder, path, [MarkLayer(kind, place) for place in places], summary)


def keep_cells(send: Send, finder: Finder, path: Path, kind: int, places: Sequence[Place]) -> None:
    """Sends a `KeptPlane` for each of a reviewed image's planes that can be read."""

    def kept(project: Project, layer: MarkLayer, analysis: Analysis, search: _Search) -> KeptPlane:
        project.source(layer.place).check_unchanged()
        corrector = Corrector(analysis.shape, search().cells, finder.number)
        dots = applying.resolve_pending(analysis, corrector, project.marks(layer))
        return KeptPlane(layer, KeptCells(corrector.found, corrector.pieces).to_bytes(), dots)

    _for_each_layer(send, finder, path, [MarkLayer(kind, place) for place in places], kept)


def describe_examples(send: Send, finder: Finder, path: Path, kind: int, places: Sequence[Place]) -> None:
    """Sends each plane's place, and its examples of classes that lacked features and lie on a cell."""

    if (classifier := _classifier_of(path, kind)) is None:
        return

    def examples(project: Project, layer: MarkLayer, analysis: Analysis, search: _Search) -> object:
        waiting = classes.undescribed_examples(project, kind).get(layer.place, {}).values()
        regions, features = _described_cells(project, finder, layer, analysis, search, classifier.channels)
        pairs = zip(waiting, cells_at(regions, [each.dot or () for each in waiting]), strict=True)
        return layer.place, [classes.described(each, features, at) for each, at in pairs if at is not None]

    _for_each_layer(send, finder, path, [MarkLayer(kind, place) for place in places], examples)


def class_doubts(send: Send, finder: Finder, path: Path, kind: int, places: Sequence[Place]) -> None:
    """Sends each plane's place, and the lowest certainties among its cells that the user gave no class."""

    if (classifier := _classifier_of(path, kind)) is None:
        return

    def least(project: Project, layer: MarkLayer, analysis: Analysis, search: _Search) -> object:
        regions, features = _described_cells(project, finder, layer, analysis, search, classifier.channels)
        given = classifier.labels_at(regions, classes.given_classes(project, layer))
        certainty = classifier.predict(features).overruled(given).certainty
        return layer.place, np.sort(certainty[np.isfinite(certainty)])[:_DOUBTS_A_PLANE].tolist()

    _for_each_layer(send, finder, path, [MarkLayer(kind, place) for place in places], least)


def _classifier_of(path: Path, kind: int) -> Classifier | None:
    with Project(path, only_read=True) as project:
        return classes.classifier_maker(project, kind)()


def _described_cells(
    project: Project,
    finder: Finder,
    layer: MarkLayer,
    analysis: Analysis,
    search: _Search,
    channels: Sequence[str],
) -> tuple[list[Region], CellFeatures]:
    source, kept = project.source(layer.place), project.kept_cells(layer)
    source.check_unchanged()
    found = (Detections() if kept else search()).cells
    shown = applying.apply_corrections(analysis, found, project.marks(layer), finder.number, kept)
    regions = [cell.region for cell in shown.cells()]
    return regions, describe_cells(_FILES.plane(source), regions, channels)


def _for_each_layer(
    send: Send,
    finder: Finder,
    path: Path,
    layers: Sequence[MarkLayer],
    task: Callable[[Project, MarkLayer, Analysis, _Search], object],
) -> None:
    """Run `task` on planes in the background, pausing while the displayed plane is searched."""

    def wait(reply: object) -> None:
        _foreground_is_idle.wait()
        send(None)

    model = finder.model()
    with Project(path, only_read=True) as project:
        # An image may have been removed since they were asked for.
        for layer in (layer for layer in layers if layer.place.image in project.images):
            wait(None)
            with suppress(CellSelError):
                source = project.source(layer.place)
                analysis = model.analyse(_FILES.plane(source))
                search = partial(detect_cells, wait, analysis, finder, source, send_partial=False)
                send(task(project, layer, analysis, search))


def pieces_of(send: Send, finder: Finder, source: PlaneSource, cells: PackedCells) -> None:
    send(applying.pieces_of(analysis_of(finder, source), cells.regions()))


def alternatives_for(send: Send, finder: Finder, source: PlaneSource, cell: Region) -> None:
    send(alternatives.alternatives_for(analysis_of(finder, source), cell))


def maps_in(send: Send, finder: Finder, source: PlaneSource, view: Box) -> None:
    """For the tiles in view, the full-size box and the three maps, as bytes."""
    analysis = analysis_of(finder, source)
    _view[0], tiles = view, list(analysis.tiles)
    for _ in range(min(KEPT_TILES, len(tiles))):
        tiles.remove(tile := _nearest(analysis, tiles))
        if not (box := analysis.working.full_box(tile.core)).clipped(view).is_empty:
            maps, core = analysis.score(tile).maps, tile.core.slices_in(tile.crop)
            layers = [255 * each[core] for each in (maps.inside, maps.border, maps.centre)]
            send((box, np.stack(layers).astype(np.uint8)))


def detect_cells(
    send: Send, analysis: Analysis, finder: Finder, source: PlaneSource, *, send_partial: bool
) -> Detections:
    """The plane's cells, from the cache if possible. `send_partial` also sends them as they are found."""
    key, is_preview = cache_key(finder, source), finder.number == PREVIEW
    if cached := Detections.from_cache(key):
        return cached
    search, fraction_sent = TileSearch(analysis, near_misses=True), 0.0
    while search.remaining:
        send(None)
        search.search(tile := _nearest(analysis, search.remaining))
        if not (send_partial and search.remaining):
            continue
        _keep_view_ready(analysis)
        is_view_done = not _is_in_view(analysis, _nearest(analysis, search.remaining))
        # Sending all that has been found costs more with each tile, so it is done less and less often.
        if search.fraction_done >= 1.25 * fraction_sent or (is_view_done and _is_in_view(analysis, tile)):
            if is_preview and is_view_done:
                return search.so_far()
            send(search.so_far())
            fraction_sent = search.fraction_done
    detections = search.finish()
    if is_preview:
        # A half-trained model must raise no warnings about the count.
        return replace(detections, evidence=None)
    detections.save_to_cache(key)
    return detections


def cache_key(finder: Finder, source: PlaneSource) -> str:
    return detection_key(_model_fingerprint(finder), source, field_stamp(source.path, source.reading))


@lru_cache(4)
def _model_fingerprint(finder: Finder) -> str:
    return fingerprint(finder.model())


def _keep_view_ready(analysis: Analysis) -> None:
    """Corrections need the forest of the tile in view, which the search would push out of memory."""
    analysis.score(_nearest(analysis, analysis.tiles))


def _nearest(analysis: Analysis, tiles: Sequence[Tile]) -> Tile:
    def distance(tile: Tile) -> float:
        box = footprint(analysis.grid.full_box(tile.core))
        return float(np.hypot(*np.subtract(box, _view[0]).reshape(2, 2).sum(axis=0)))

    return min(tiles, key=distance)


def _is_in_view(analysis: Analysis, tile: Tile) -> bool:
    return not footprint(analysis.grid.full_box(tile.core)).clipped(_view[0]).is_empty
