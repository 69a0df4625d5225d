"""The project's results, measured in the background by the same batch as `cellsel run`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from cellsel_app.window import problems
from cellsel_app.window.document.background import Abandoned
from cellsel_app.window.document.document import Document
from cellsel_core.batch.cache import project_store
from cellsel_core.errors import CellSelError
from cellsel_core.progress import Progress, Reporter
from cellsel_core.project.actions.models import PREVIEW
from cellsel_core.project.storage import tables
from cellsel_core.project.storage.records import Place
from cellsel_core.project.storage.tables import Change
from cellsel_core.results.counts import Row
from cellsel_core.results.experiment import CellColumn, Results
from cellsel_core.results.export.writing import Outputs, summary_tables
from cellsel_core.results.groups.summary import GroupSummary
from cellsel_core.results.measuring import PlaneMeasurements
from cellsel_core.results.plates.well_table import WellTable
from cellsel_core.results.quality.count_check import CountCheck, count_check
from cellsel_core.results.settings import ResultSettings

Value = TypeVar("Value")
LANE = "results"
"""One thread, so that nothing reads the records while a run is replacing them."""
_DEBOUNCE_MS = 250


class ResultsSnapshot(NamedTuple):
    """The results, with the tables and columns that are slow to compute."""

    results: Results
    tables: dict[str, list[Row]]
    flagged: dict[int, list[str]]
    levels: dict[str, CellColumn]
    measures: list[str]
    check: CountCheck | None
    wells: WellTable


class LiveResults(QObject):
    """Measures the project again after each edit, for as long as the Results panel is visible.

    `snapshot` is out of date unless `is_current`. `current_plane` has the displayed plane's index among the
    entries, and its measurements. It is None once the plane may have other cells than were measured.
    """

    changed = Signal()
    progressed = Signal(object)

    def __init__(self, document: Document, parent: QObject) -> None:
        super().__init__(parent)
        self._document = document
        self.snapshot: ResultsSnapshot | None = None
        self.current_plane: tuple[int, PlaneMeasurements] | None = None
        self.problem = ""
        self.is_current = self.is_measuring = self.is_exporting = self.is_paused = False
        self._is_watched = self._awaits_canvas = False
        self._waiting_export: Callable[[], object] | None = None
        self._revision = self._stops = 0
        self._debounce = QTimer(self, singleShot=True, interval=_DEBOUNCE_MS)
        self._debounce.timeout.connect(problems.guarded(self._measure_if_wanted))
        document.edited.connect(self._follow_edit)
        document.place_changed.connect(self._follow_place)
        document.cells_changed.connect(problems.guarded(self._follow_cells))

    @property
    def settings(self) -> ResultSettings:
        return ResultSettings.from_json(self._document.project.result_settings)

    @property
    def noun(self) -> str:
        """What the results have one row for."""
        planes = (entry.positions() for entry in self._document.project.images.values())
        several = [each for each in planes if len(each) > 1]
        if not several:
            return "image"
        are_movies = all(each[-1].t and each[0].z == each[-1].z for each in several)
        return "frame" if are_movies else "plane"

    @property
    def matches_canvas(self) -> bool:
        """Whether the ids in `current_plane` are the canvas's. Those change during a search or a training."""
        live = self._document.live
        return self.current_plane is not None and live.is_fully_searched and live.model != PREVIEW

    def change(self, label: str, **fields: Any) -> None:
        self._document.project.set_result_settings(replace(self.settings, **fields).to_json(), label)

    def kind_number(self, name: str | None) -> int:
        kinds = self._document.project.object_types
        return next((number for number, kind in kinds.items() if kind.name == name), min(kinds))

    def watch(self, is_watched: bool) -> None:
        """Results follow every edit only while they are watched."""
        self._is_watched = is_watched
        self._measure_if_wanted()

    def resume(self) -> None:
        self.is_paused, self.problem = False, ""
        self._invalidate()
        self._measure_if_wanted()

    def stop(self) -> None:
        self._stops += 1
        self.is_paused, self.is_exporting, self._waiting_export = True, False, None
        self._invalidate()

    def ask(self, work: Callable[[Results], Value], done: Callable[[Value], object]) -> None:
        """Work on the current results in the background. `done` is not called if they go out of date."""
        if self.snapshot and self.is_current:
            results, revision = self.snapshot.results, self._revision

            def attempt() -> Value:
                if revision != self._revision:
                    raise Abandoned
                return work(results)

            self._document.threads.run(
                attempt, lambda got: revision == self._revision and done(got), lane=LANE
            )

    def export(
        self,
        out: Path,
        outputs: Outputs,
        done: Callable[[Results], object],
        failed: Callable[[Exception], object],
    ) -> None:
        """Write the results in the background, once a slide on show is searched. Edits do not stop it."""
        stops, project = self._stops, self._document.project.path
        report = self._document.threads.reporter(self.progressed.emit, lambda: stops == self._stops)

        def then(call: Callable[[Any], object]) -> Callable[[Any], None]:
            def end(value: object) -> None:
                self.is_exporting = False
                self.resume()
                call(value)

            return end

        def start() -> None:
            self._document.display.flush()
            self._document.threads.run(
                lambda: _run(project, out, outputs, report), then(done), then(failed), LANE
            )

        self.is_exporting, self._waiting_export = True, start
        self._invalidate()
        self._follow_cells()

    def show(self, entry: int, cell: int = 0, kind: str | None = None) -> None:
        """Go to a plane of the results and, while their ids are up to date, to one of its objects."""
        if self.snapshot is None:
            return
        found, document = self.snapshot.results.entries[entry], self._document
        if cell and found.position and self.is_current:
            number = self.kind_number(kind or self.snapshot.results.kinds[0])
            document.show_cell(found.path, found.position, cell, number)
        elif (image := document.image_at(found.path)) is not None:
            document.go_to(Place(image, found.position)) if found.position else document.go_to_image(image)

    def _follow_edit(self, change: Change) -> None:
        if not change.touches_only(tables.RESULT_SETTINGS, *tables.VIEW_TABLES):
            self.current_plane = None
        if not change.touches_only(*tables.VIEW_TABLES) or (
            self.snapshot and self._is_restyled(self.snapshot)
        ):
            self.problem = ""
            self._invalidate()
            self._debounce.start()

    def _follow_cells(self) -> None:
        if self._awaits_canvas:
            self.is_measuring = self._awaits_canvas = False
            self._measure_if_wanted()
        if (start := self._waiting_export) and not (self._document.is_closed or self._must_wait()):
            self._waiting_export = None
            start()

    def _must_wait(self) -> bool:
        """Whether the window is searching a slide, which a batch would do again. Reports how far it is."""
        live, plane = self._document.live, self._document.plane
        if not (plane and plane.tissue and live.is_searching):
            return False
        # Until the first tile is done, the last model's cells are still on show.
        fraction = 0 if live.is_fully_searched else live.detections.fraction_searched
        self.progressed.emit(Progress("Finding cells", fraction))
        return True

    def _is_restyled(self, snapshot: ResultsSnapshot) -> bool:
        """Whether the snapshot's figures would lack the colours, contrast or outlines that are now set."""
        from cellsel_core.project.batching import channel_colours_of, look_of

        project = self._document.project
        now = look_of(project) | {"channel_colours": channel_colours_of(project)}
        return any(snapshot.results.methods.get(key) != value for key, value in now.items())

    def _invalidate(self) -> None:
        self._revision += 1
        self.is_current = self.is_measuring = self._awaits_canvas = False
        self.changed.emit()

    def _measure_if_wanted(self) -> None:
        is_idle = not (
            self.is_current or self.is_measuring or self.is_exporting or self.is_paused or self.problem
        )
        if self._document.is_closed or not (self._is_watched and is_idle and self._document.project.images):
            return
        self.is_measuring = True
        self.changed.emit()
        # A slide takes minutes, and a batch would start again at each edit.
        self._awaits_canvas = self._must_wait()
        if self._awaits_canvas:
            return
        revision, project = self._revision, self._document.project.path
        report = self._document.threads.reporter(self.progressed.emit, lambda: revision == self._revision)

        def on_result(snapshot: ResultsSnapshot | None, error: Exception | None = None) -> None:
            if revision == self._revision:
                self.snapshot, self.is_current, self.is_measuring = snapshot, snapshot is not None, False
                self.problem = self._document.names.describe_error(error) if error else ""
                self._follow_place()
                if error and not isinstance(error, CellSelError):
                    self.problem = "The images could not be measured."
                    problems.report(error)

        self._document.threads.run(
            lambda: _snapshot_of(_run(project, None, None, report)),
            on_result,
            lambda error: on_result(None, error),
            LANE,
        )

    def _follow_place(self) -> None:
        place, self.current_plane = self._document.place, None
        self.changed.emit()
        if place is None:
            return
        path = self._document.project.path_of(place.image)

        def read(results: Results) -> tuple[int, PlaneMeasurements] | None:
            for index, entry in enumerate(results.entries):
                if entry.record and entry.position == place.position and entry.path == path:
                    return index, entry.record.measured()
            return None

        def on_result(current_plane: tuple[int, PlaneMeasurements] | None) -> None:
            if place == self._document.place:
                self.current_plane = current_plane
                self.changed.emit()

        self.ask(read, on_result)


def _run(project: Path, out: Path | None, outputs: Outputs | None, report: Reporter) -> Results:
    report(Progress("Opening images", 0))
    from cellsel_core.batch.running import Outputs, Workers, run_batch
    from cellsel_core.project.batching import batch_of

    store = project_store(project)
    return run_batch(
        batch_of(project), out, outputs or Outputs(), Workers(isolated=True), report=report, store=store
    )


def _snapshot_of(results: Results) -> ResultsSnapshot:
    from cellsel_core.results.quality.outliers import flagged_images

    summary = GroupSummary.of(results)
    tables = summary_tables(results) | {"summary": summary.conditions}
    levels = {marker.name: results.marker_column(marker) for marker in results.settings.markers}
    return ResultsSnapshot(
        results,
        tables,
        flagged_images(results),
        levels,
        summary.measures,
        count_check(results),
        WellTable.of(results),
    )
