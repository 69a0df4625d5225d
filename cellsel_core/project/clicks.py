"""The tasks of the worker that serves the window's clicks. Only that process imports this."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Box, Region
from cellsel_core.images.plane import Plane
from cellsel_core.images.tiles import Tile
from cellsel_core.maps.dots import outline_of_dot
from cellsel_core.marks import Dot
from cellsel_core.model import readings
from cellsel_core.model.analysis import Analysis, Found, ScoredTile
from cellsel_core.model.model import Model
from cellsel_core.project import cache, settling
from cellsel_core.project.findings import Findings, Summary
from cellsel_core.project.models import PREVIEW, Finder
from cellsel_core.project.packed import Packed
from cellsel_core.project.project import Project
from cellsel_core.project.records import Sheet
from cellsel_core.project.sources import OpenFiles, Source
from cellsel_core.project.worker import Send

_KEPT_TILES = 4
_FILES = OpenFiles()
_view = [Box(0, 0, 1, 1)]
_window_is_served = threading.Event()
_window_is_served.set()


class _Tiles:
    """The scored tiles of one plane, which serve every sensitivity and every lane."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.kept: dict[Tile, ScoredTile] = {}
        self._lock = threading.Lock()

    def scored(self, tile: Tile) -> ScoredTile:
        if (scored := self.kept.get(tile)) is None:
            with self._lock:
                scored = self.kept[tile] = self.kept.get(tile) or self.analysis.scored(tile)
                if len(self.kept) > _KEPT_TILES:
                    del self.kept[next(iter(self.kept))]
        return scored


class _Shared(Analysis):
    def __init__(self, shared: _Tiles, sensitivity: float) -> None:
        vars(self).update(vars(shared.analysis))
        self.model, self.shared = self.model.adjusted(sensitivity=sensitivity), shared

    def scored(self, tile: Tile) -> ScoredTile:
        return self.shared.scored(tile)


@lru_cache(2)
def _tiles_of(finder: Finder, source: Source, stamp: str) -> _Tiles:
    return _Tiles(finder.model().analyse(_FILES.plane(source), keep=False))


def _analysis(finder: Finder, source: Source) -> _Shared:
    return _Shared(_tiles_of(replace(finder, sensitivity=0.0), source, source.stamp), finder.sensitivity)


def warm_up(send: Send) -> None:
    """The first run of a network is slow."""
    plane = Plane.from_array(np.random.default_rng(0).random((96, 96)))
    analysis = Model.base().adjusted(cell_size_px=20).analyse(plane)
    analysis.cells()
    outline_of_dot(analysis.working, (48, 48))
    cache.prune()


def look_at(send: Send, view: Box) -> None:
    """Tiles are analysed from the view outwards."""
    _view[0] = view


def guess_size(send: Send, finder: Finder, sources: Sequence[Source]) -> None:
    """From the first plane, and from those of the others that can be read."""
    model = finder.model()
    planes = [_FILES.plane(sources[0])]
    for source in sources[1:]:
        try:
            model.channels_of(plane := _FILES.plane(source))
            plane.read(Box(0, 0, 1, 1))
        except CellSelError:
            continue
        planes.append(plane)
    send(model.sized_for(planes).settings.cell_size_px)


def find_cells(send: Send, finder: Finder, source: Source, view: Box) -> None:
    """Sends `Findings`: of a large plane several times, as they grow. A preview covers only the view."""
    _view[0] = view
    _window_is_served.clear()
    try:
        analysis = _analysis(finder, source)
        send(_findings(send, analysis, finder, source, in_steps=True))
        # The first correction would otherwise wait for its forest.
        analysis.scored(_nearest(analysis, analysis.tiles))
    finally:
        _window_is_served.set()


def survey(send: Send, finder: Finder, path: Path, kind: int) -> None:
    """Sends a `Summary` of each plane of a project that can be read. It gives way to the window."""

    def wait(reply: object) -> None:
        _window_is_served.wait()
        send(None)

    model = finder.model()
    with Project(path, only_read=True) as project:
        for place in project.places():
            wait(None)
            with suppress(CellSelError):
                source, marks = project.source(place), project.marks(Sheet(kind, place))
                analysis = _Shared(
                    _Tiles(model.analyse(_FILES.plane(source), keep=False)), finder.sensitivity
                )
                findings = _findings(wait, analysis, finder, source, in_steps=False)
                shown = settling.settled(analysis, findings.cells, marks, finder.number)
                send(Summary.of(place, findings, shown, marks))


def outline_dots(
    send: Send, finder: Finder, source: Source, dots: Mapping[int, Dot], wanted: Sequence[int]
) -> None:
    """Sends outlines by number, a few at a time."""
    analysis = _analysis(finder, source)
    is_click = len(wanted) == 1 and finder.data is not None
    use_forest = is_click and readings.tile_at(analysis, dots[wanted[0]]) in analysis.shared.kept
    for first in range(0, len(wanted), 32):
        send(
            dict(settling.outlines_of_dots(analysis, dots, wanted[first : first + 32], use_forest=use_forest))
        )


def pieces_of(send: Send, finder: Finder, source: Source, cells: Sequence[Region]) -> None:
    send(settling.pieces_of(_analysis(finder, source), cells))


def other_readings(send: Send, finder: Finder, source: Source, cell: Region) -> None:
    send(readings.other_readings(_analysis(finder, source), cell))


def maps_in(send: Send, finder: Finder, source: Source, view: Box) -> None:
    """For the tiles in view, the full-size box and the three maps, as bytes."""
    analysis = _analysis(finder, source)
    _view[0], tiles = view, list(analysis.tiles)
    for _ in range(min(_KEPT_TILES, len(tiles))):
        tiles.remove(tile := _nearest(analysis, tiles))
        if not (box := analysis.working.full_box(tile.core)).clipped(view).is_empty:
            maps, core = analysis.scored(tile).maps, tile.core.slices_in(tile.window)
            send(
                (
                    box,
                    np.stack([255 * each[core] for each in (maps.inside, maps.border, maps.centre)]).astype(
                        np.uint8
                    ),
                )
            )


def _findings(send: Send, analysis: Analysis, finder: Finder, source: Source, *, in_steps: bool) -> Findings:
    key = f"findings {finder.digest} {source.stamp}"
    if arrays := cache.recalled(key):
        return Findings.from_arrays(arrays)
    waiting = list(analysis.tiles)
    cells: dict[Tile, Packed] = {}
    misses: dict[Tile, Packed] = {}
    sent_share = 0.0
    while waiting:
        send(None)
        waiting.remove(tile := _nearest(analysis, waiting))
        cells[tile], misses[tile] = (
            _packed(analysis.found_in(tile)),
            _packed(readings.near_misses(analysis, tile)),
        )
        share = len(cells) / len(analysis.tiles)
        if not (in_steps and waiting):
            continue
        is_view_done = not _is_in_view(analysis, _nearest(analysis, waiting))
        # Sending all that has been found costs more with each tile, so it is done ever more seldom.
        if share >= 1.25 * sent_share or (is_view_done and _is_in_view(analysis, tile)):
            so_far = Findings(
                Packed.joined(list(cells.values())), Packed.joined(list(misses.values())), share
            )
            if finder.number == PREVIEW and is_view_done:
                return so_far
            send(so_far)
            sent_share = share
    found = Packed.of_cells(analysis.joined((tile, _unpacked(cells[tile])) for tile in analysis.tiles))
    findings = Findings(found, Packed.joined([misses[tile] for tile in analysis.tiles]), 1.0)
    if finder.number != PREVIEW:
        cache.remember(key, findings.arrays)
    return findings


def _nearest(analysis: Analysis, tiles: Sequence[Tile]) -> Tile:
    view = analysis.working.working_box(_view[0])
    return min(
        tiles, key=lambda tile: float(np.hypot(*np.subtract(tile.core, view).reshape(2, 2).sum(axis=0)))
    )


def _is_in_view(analysis: Analysis, tile: Tile) -> bool:
    return not analysis.working.full_box(tile.core).clipped(_view[0]).is_empty


def _packed(found: Sequence[Found]) -> Packed:
    return Packed.of([region for region, _ in found], [confidence for _, confidence in found])


def _unpacked(packed: Packed) -> list[Found]:
    return list(zip(packed.regions(), packed.confidences.tolist(), strict=True))
