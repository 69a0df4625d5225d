"""The tracks of the displayed movie, kept in step with the project by a worker process."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from cellsel_app.window import problems
from cellsel_app.window.document.document import Document
from cellsel_app.window.results.live_results import LANE
from cellsel_core.errors import CellSelError
from cellsel_core.progress import Progress, Reporter
from cellsel_core.project.actions.checks import counted_object_type
from cellsel_core.project.actions.links import at_frame, frame_count, link_pins, tracking_of
from cellsel_core.project.storage import tables
from cellsel_core.project.storage.records import Place
from cellsel_core.project.storage.tables import Change
from cellsel_core.tracking.pins import LinkPin

if TYPE_CHECKING:
    from cellsel_core.batch.frame_candidates import CandidatesFile
    from cellsel_core.project.linked_movie import LinkedMovie


class MovieCells(NamedTuple):
    """The file of each frame's cells, and the time between frames that the image gives."""

    files: tuple[CandidatesFile | None, ...]
    frame_interval_s: float | None


class TrackSession(QObject):
    """`movie` is the first plane of the displayed movie, `found` its cells, and `linked` its tracks.

    Work is done only while the session `is_watched`, and the project asks for tracks.
    """

    changed = Signal()
    progressed = Signal(object)

    def __init__(self, document: Document, parent: QObject) -> None:
        super().__init__(parent)
        self._document = document
        self.movie: Place | None = None
        self.found: MovieCells | None = None
        self.linked: LinkedMovie | None = None
        self.problem = ""
        self.is_watched = self.is_busy = False
        self._revision = 0
        self._ticket: int | None = None
        self._linked_pins: tuple[LinkPin, ...] | None = None
        self._debounce = QTimer(self, singleShot=True, interval=250)
        self._debounce.timeout.connect(problems.guarded(self._catch_up))
        document.edited.connect(self._follow_edit)
        document.place_changed.connect(self._follow_place)
        document.closing.connect(self._drop)

    @property
    def is_wanted(self) -> bool:
        return tracking_of(self._document.project) is not None

    @property
    def frame_interval_s(self) -> float | None:
        tracking = tracking_of(self._document.project)
        return (
            (tracking and tracking.frame_interval_s) or (self.found and self.found.frame_interval_s) or None
        )

    @property
    def pins(self) -> tuple[LinkPin, ...]:
        project = self._document.project
        return link_pins(project, counted_object_type(project), self.movie) if self.movie else ()

    def watch(self, is_watched: bool) -> None:
        self.is_watched = is_watched
        self._catch_up()

    def restart(self) -> None:
        self._drop()
        self._debounce.start()
        self.changed.emit()

    def _drop(self) -> None:
        self._revision += 1
        self._debounce.stop()
        self._document.workers.linker.cancel(self._ticket)
        self.found = self.linked = self._linked_pins = None
        self.is_busy, self.problem = False, ""

    def _follow_place(self) -> None:
        place = self._document.place
        movie = at_frame(place, 0) if place and frame_count(self._document.project, place) > 1 else None
        if movie != self.movie:
            self.movie = movie
            self.restart()

    def _follow_edit(self, change: Change) -> None:
        if change.touches_only(tables.TRACK_CORRECTIONS, tables.TRACKING) and self.is_wanted:
            self._catch_up()
            self.changed.emit()
        elif not change.touches_only(*tables.VIEW_TABLES, tables.RESULT_SETTINGS, tables.PLATE_MAP):
            self._follow_place()
            self.restart()

    def _catch_up(self) -> None:
        document, movie, revision = self._document, self.movie, self._revision
        if (
            document.is_closed
            or self.is_busy
            or self.problem
            or not (movie and self.is_watched and self.is_wanted)
        ):
            return
        if self.found is None:
            self.is_busy, path = True, document.project.path
            document.workers.linker.ask("warm_up", failed=problems.report)
            report = document.threads.reporter(self.progressed.emit, lambda: revision == self._revision)
            document.threads.run(
                lambda: _find_cells(path, movie, report),
                lambda found: self._on_end(found) if revision == self._revision else None,
                lambda error: self._on_error(error) if revision == self._revision else None,
                LANE,
            )
        elif (pins := self.pins) != self._linked_pins:
            self.is_busy, self._linked_pins = True, pins
            self._ticket = document.workers.linker.ask(
                "link",
                self.found.files,
                pins,
                replied=self._on_reply,
                failed=self._on_error,
                ended=self._on_end,
            )
        self.changed.emit()

    def _on_reply(self, reply: Progress | LinkedMovie) -> None:
        if isinstance(reply, Progress):
            self.progressed.emit(reply)
        else:
            self.linked = reply

    def _on_end(self, found: MovieCells | None = None) -> None:
        self.found, self.is_busy = found or self.found, False
        self.changed.emit()
        self._catch_up()

    def _on_error(self, error: Exception) -> None:
        is_expected = isinstance(error, CellSelError)
        self.problem = self._document.names.describe_error(error) if is_expected else "Tracking failed."
        self.is_busy, self.linked = False, None
        self.changed.emit()
        if not is_expected:
            problems.report(error)


def _find_cells(project: Path, movie: Place, report: Reporter) -> MovieCells:
    report(Progress("Opening the movie", 0))
    from cellsel_core.batch.cache import project_store
    from cellsel_core.batch.running import Workers, find_frames
    from cellsel_core.project.batching import movie_batch

    files = find_frames(movie_batch(project, movie), project_store(project), Workers(isolated=True), report)
    return MovieCells(tuple(files), next(filter(None, files)).calibration().frame_interval_s)
