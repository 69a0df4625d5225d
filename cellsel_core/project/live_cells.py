"""Keep the displayed plane's cells up to date: with the marks at once, and with the model as it replies."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from cellsel_core.batch.detection import Detections
from cellsel_core.corrections.corrected import CorrectedCells
from cellsel_core.corrections.corrector import Corrector, dots_of, drawn_sections, with_outlines
from cellsel_core.corrections.kept_cells import KeptCells
from cellsel_core.corrections.overlap_rules import Pieces
from cellsel_core.corrections.packed_cells import NOTHING
from cellsel_core.corrections.user_marks import Mark
from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Box, Region
from cellsel_core.images.plane import Plane
from cellsel_core.images.volume import full_shape
from cellsel_core.project.actions.models import PREVIEW, Finder, finder_of, guess_basis, note_guess
from cellsel_core.project.project import Project
from cellsel_core.project.storage.records import MarkLayer, Place
from cellsel_core.project.storage.tables import Change, marks_section
from cellsel_core.project.workers.process import TaskGroup, TaskRunner
from cellsel_core.segmentation.model import Guess
from cellsel_core.segmentation.size_guess import samples_of

_MAX_CLICKED_DOTS = 4
"""More dots at once must have been imported. They get their own lane, so as not to delay a click."""
_MAX_FOREGROUND_CHANGES = 200
"""More new marks or pieces than this would stall the window, so they are applied in a thread."""


class Viewer(Protocol):
    """What `LiveCells` needs from whatever displays the cells."""

    object_type: int
    view: Box
    """The visible part of the plane, which is searched first."""

    @property
    def layer(self) -> MarkLayer | None: ...

    @property
    def plane(self) -> Plane | None:
        """None until its pixels have been read."""

    def select(self, ids: Iterable[int]) -> None: ...

    def on_cells_changed(self) -> None: ...

    def on_unexpected_error(self, error: Exception) -> None: ...


class ThreadRunner(Protocol):
    """Runs `work` in another thread, then calls `done` or `failed` in the caller's."""

    def run(
        self,
        work: Callable[[], Any],
        done: Callable[[Any], object],
        failed: Callable[[Exception], object],
        lane: str,
    ) -> None: ...


class LiveCells:
    """Requests the displayed plane's cells from the workers, and applies the user's marks to them.

    All calls and callbacks happen on one thread. On a reviewed image, the stored cells replace the model's.

    Attributes
    ----------
    finder : Finder or None
        The model whose cells are wanted. Until they arrive, those of the previous one stay displayed.
    shown : CorrectedCells or None
        The cells to display, with the marks applied.
    problem : CellSelError or None
        Why no cells could be found.
    """

    def __init__(
        self,
        project: Project,
        viewer: Viewer,
        threads: ThreadRunner,
        *,
        searcher: TaskRunner,
        outliner: TaskRunner,
    ) -> None:
        self._project, self._viewer, self._threads = project, viewer, threads
        self._searcher, self._outliner, self._tasks = searcher, outliner, TaskGroup(self._on_error)
        self.previews: dict[int, bytes] = {}
        """By object type, the file of a half-trained model to show instead. Call `refresh` after a change."""
        self.detections = Detections()
        self.shown: CorrectedCells | None = None
        self.finder: Finder | None = None
        self.problem: CellSelError | None = None
        self._corrector: Corrector | None = None
        self._kept: bytes | None = None
        self._zones_checksum = 0
        self._trial_sensitivity: float | None = None
        self._awaits_cells = False
        self._being_rebuilt: Corrector | None = None
        """The corrector whose successor is being prepared in a thread."""
        self._generation = 0
        self._requested: set[Mark | int] = set()
        # Held in memory when the project is read-only.
        self._unsaved_outlines: dict[Mark, Mark] = {}
        self._unsaved_guesses: dict[Finder, Guess] = {}

    @property
    def model(self) -> int:
        """The number of the model that `shown` comes from."""
        return self._corrector.model if self._corrector else 0

    @property
    def is_fully_searched(self) -> bool:
        """Whether the whole plane has been searched."""
        return self.detections.fraction_searched == 1

    @property
    def is_searching(self) -> bool:
        """Whether a search of the whole plane is under way, whose cells a batch can take from the cache."""
        is_wanted = self.finder is not None and self.finder.number != PREVIEW and not self.problem
        return is_wanted and (self._awaits_cells or not self.is_fully_searched)

    @property
    def is_final(self) -> bool:
        """Whether nothing is pending, so that `shown` is what an export would contain."""
        waits = (
            self.shown is None or self.shown.unoutlined or self.shown.awaiting_pieces or self._awaits_cells
        )
        return (
            self.is_fully_searched
            and self.model != PREVIEW
            and not waits
            and self._being_rebuilt is not self._corrector
        )

    @property
    def needs_channel(self) -> bool:
        """Whether the user must choose a channel before cells can be found."""
        plane, project, object_type = self._viewer.plane, self._project, self._viewer.object_type
        is_undecided = not project.object_types[object_type].channels and not project.model_in_use(
            object_type
        )
        return plane is not None and len(plane.channel_names) > 1 and not plane.is_rgb and is_undecided

    @property
    def marks(self) -> Mapping[int, Mark]:
        """The marks on the displayed plane; empty until that has been read."""
        layer = self._viewer.layer
        marks = self._project.marks(layer) if layer and self._viewer.plane else {}
        return (
            {number: self._unsaved_outlines.get(mark, mark) for number, mark in marks.items()}
            if self._unsaved_outlines
            else marks
        )

    def model_cells(self) -> KeptCells:
        """Return the predicted cells, before corrections, as a review stores them."""
        return KeptCells(self.detections.cells, self._corrector.pieces if self._corrector else {})

    def stop(self) -> None:
        """Cancel all requests, and ignore replies that are still on their way."""
        self._tasks.cancel()
        self._requested.clear()
        self._generation += 1
        self._awaits_cells = False

    def restart(self) -> None:
        """Start afresh. Call this when the viewer's plane or object type has changed."""
        self.stop()
        self.finder = self.problem = None
        self._show_nothing(self._project.model_in_use(self._viewer.object_type))
        self.refresh()

    def follow(self, change: Change) -> None:
        """Update the cells after a change to the project."""
        self.refresh()
        if (layer := self._viewer.layer) and marks_section(layer) in change.sections:
            self._correct()

    def try_sensitivity(self, sensitivity: float | None) -> None:
        """Preview a sensitivity without storing it. None returns to the project's."""
        self._trial_sensitivity = sensitivity
        self.refresh()

    def look_at(self, view: Box) -> None:
        """Have a search that is under way do this part of the plane next."""
        if self.finder and not self.is_fully_searched:
            self._searcher.ask("look_at", view, lane="view", failed=self._viewer.on_unexpected_error)

    def refresh(self) -> None:
        """Request cells if the model, the review or the exclusion zones have changed.

        A pending request for another model finishes first, or a moving slider would never show any cells.
        """
        if self._viewer.plane is None or (layer := self._viewer.layer) is None:
            return None
        kept = self._project.kept_cells(layer)
        zones = self._project.zones_checksum(layer.place)
        is_same = kept is self._kept and zones == self._zones_checksum
        if is_same and self._awaits_cells:
            return None
        wanted = None if self.needs_channel else self._wanted_finder(is_kept=kept is not None)
        if is_same and wanted == self.finder:
            return None
        self.stop()
        self.finder, self._kept, self._zones_checksum, self.problem = wanted, kept, zones, None
        if wanted is None:
            return self._show_nothing(0)
        self._awaits_cells = True
        if wanted.is_sized:
            self._load_reviewed(kept, wanted) if kept else self._search(wanted)
            self.ask("prepare", worker=self._outliner)
        else:
            self._estimate_size(wanted, layer.place)
        return self._correct()

    def ask(self, task: str, *arguments: object, worker: TaskRunner | None = None, **how: Any) -> None:
        """Run a task on this plane and model, by default in the searcher. A change of either cancels it."""
        if self.finder and (layer := self._viewer.layer) and not self.problem:
            source = self._project.source(layer.place)
            self._tasks.ask(worker or self._searcher, task, self.finder, source, *arguments, **how)

    def _wanted_finder(self, *, is_kept: bool) -> Finder:
        finder = finder_of(self._project, self._viewer.object_type)
        if not is_kept and (preview := self.previews.get(self._viewer.object_type)):
            finder = Finder(PREVIEW, preview, sensitivity=finder.sensitivity)
        if not finder.is_sized:
            finder = replace(finder, guess=self._unsaved_guesses.get(replace(finder, sensitivity=0.0)))
        return (
            finder
            if is_kept or self._trial_sensitivity is None
            else replace(finder, sensitivity=self._trial_sensitivity)
        )

    def _estimate_size(self, finder: Finder, shown: Place) -> None:
        project, object_type = self._project, self._viewer.object_type
        places = samples_of(project.places())[0]
        basis = guess_basis(project, object_type, places)

        def on_guess(guess: Guess) -> None:
            try:
                note_guess(project, object_type, basis, guess)
            except CellSelError:
                self._unsaved_guesses[replace(finder, sensitivity=0.0)] = guess
            self.finder, self._awaits_cells = None, False
            self.refresh()

        sources = [project.source(place) for place in places], project.source(shown)
        self._tasks.ask(self._searcher, "guess", finder, *sources, lane="cells", replied=on_guess)

    def _search(self, finder: Finder) -> None:
        view = self._viewer.view
        self.ask(
            "find_cells", view, lane="cells", replied=lambda found: self._on_cells_found(found, finder, {})
        )

    def _load_reviewed(self, data: bytes, finder: Finder) -> None:
        generation = self._generation

        def on_loaded(kept: KeptCells) -> None:
            if generation == self._generation:
                self._on_cells_found(Detections(kept.cells, fraction_searched=1.0), finder, kept.pieces)

        self._threads.run(
            lambda: KeptCells.from_bytes(data),
            on_loaded,
            lambda error: self._on_error(error) if generation == self._generation else None,
            lane="correcting",
        )

    def _on_cells_found(self, detections: Detections, finder: Finder, pieces: Mapping[int, Pieces]) -> None:
        generation = self._generation

        def show(corrector: Corrector) -> None:
            if generation == self._generation:
                self._awaits_cells = False
                self._viewer.select(())
                self._show(detections, corrector)
                self.refresh()

        self._correct_in_background(detections, finder.number, pieces, show)

    def _rebuild_corrector(self, old: Corrector, pieces: Mapping[int, Pieces]) -> None:
        def show(corrector: Corrector) -> None:
            if self._corrector is old:
                self._show(self.detections, corrector)

        self._being_rebuilt = old
        self._correct_in_background(self.detections, old.model, pieces, show)

    def _correct_in_background(
        self,
        detections: Detections,
        model: int,
        pieces: Mapping[int, Pieces],
        done: Callable[[Corrector], None],
    ) -> None:
        """Fill a new corrector's cache in a thread, since thousands of marks are slow the first time."""
        assert self._viewer.plane is not None
        corrector, marks = Corrector(full_shape(self._viewer.plane), detections.cells, model), self.marks
        corrector.pieces.update(pieces)
        self._threads.run(
            lambda: corrector.apply(marks),
            lambda _: done(corrector),
            self._viewer.on_unexpected_error,
            lane="correcting",
        )

    def _on_error(self, error: Exception) -> None:
        self.stop()
        self.problem = (
            error if isinstance(error, CellSelError) else CellSelError("The cells could not be found.")
        )
        self._show_nothing(self.model)
        if error is not self.problem:
            self._viewer.on_unexpected_error(error)
        self.refresh()

    def _show_nothing(self, model: int) -> None:
        plane = self._viewer.plane
        self._show(Detections(), Corrector(full_shape(plane), NOTHING, model) if plane else None)

    def _show(self, detections: Detections, corrector: Corrector | None) -> None:
        self.detections, self._corrector = detections, corrector
        self._requested = {each for each in self._requested if isinstance(each, Mark)}
        self._correct()

    def _correct(self) -> None:
        marks, corrector = self.marks, self._corrector
        if corrector and len(set(marks.values()) - corrector.seen) > _MAX_FOREGROUND_CHANGES:
            if self._being_rebuilt is not corrector:
                self._rebuild_corrector(corrector, corrector.pieces)
            marks = {number: mark for number, mark in marks.items() if mark in corrector.seen}
        self.shown = corrector.apply(marks) if corrector else None
        if corrector and self.shown is not None and self.finder and self.finder.is_sized:
            self._outline_dots(marks, self.shown.unoutlined, self.finder.number)
            if not self._awaits_cells:
                self._request_pieces(corrector, self.shown.awaiting_pieces)
        self._viewer.on_cells_changed()

    def _outline_dots(self, marks: Mapping[int, Mark], numbers: tuple[int, ...], model: int) -> None:
        # An imported dot needs an outline only if the model turns out to have missed its cell.
        is_known = self.is_fully_searched and model == self.model != PREVIEW
        wanted = [
            n for n in numbers if marks[n] not in self._requested and (is_known or marks[n].under is not None)
        ]

        def on_outlines(outlines: dict[int, Region]) -> None:
            now, layer = self.marks, self._viewer.layer
            assert layer is not None
            self._requested -= {marks[number] for number in outlines}
            filled = with_outlines(
                now, {n: region for n, region in outlines.items() if now.get(n) is marks[n]}
            )
            try:
                self._project.note({(marks_section(layer), number): mark for number, mark in filled.items()})
            except CellSelError:
                self._unsaved_outlines |= {marks[number]: mark for number, mark in filled.items()}
                self._correct()

        if wanted:
            self._requested.update(marks[number] for number in wanted)
            lane = "" if len(wanted) <= _MAX_CLICKED_DOTS else "imported dots"
            self.ask(
                "outline_dots",
                dots_of(marks),
                wanted,
                drawn_sections(marks, wanted),
                worker=self._outliner,
                lane=lane,
                replied=on_outlines,
            )

    def _request_pieces(self, corrector: Corrector, awaiting_pieces: tuple[int, ...]) -> None:
        def on_pieces(pieces: list[Pieces]) -> None:
            fresh = dict(zip(wanted, pieces, strict=True))
            if corrector is not self._corrector:
                return None
            if len(fresh) > _MAX_FOREGROUND_CHANGES:
                return self._rebuild_corrector(corrector, corrector.pieces | fresh)
            corrector.pieces.update(fresh)
            return self._correct()

        if wanted := [index for index in awaiting_pieces if index not in self._requested]:
            self._requested.update(wanted)
            self.ask("pieces_of", corrector.found.taken(np.array(wanted)), lane="readings", replied=on_pieces)
