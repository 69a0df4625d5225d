"""Each plane's count and doubtful cells, gathered as planes are shown and, on request, in the background."""

from __future__ import annotations

import heapq
from collections import defaultdict
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from cellsel_app.window import problems
from cellsel_app.window.document.background import CLICKS
from cellsel_core.images.plane import Position
from cellsel_core.project.findings import Doubt, Summary
from cellsel_core.project.models import Finder, finder_of
from cellsel_core.project.project import marks_shelf

if TYPE_CHECKING:
    from cellsel_app.window.document.document import Document


class Survey(QObject):
    changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self._summaries: dict[int, dict[Position, Summary]] = defaultdict(dict)
        self._basis: tuple[int, Finder] | None = None
        self._ticket: int | None = None
        self._is_wanted = self._has_begun = self._is_behind = False
        self._due = QTimer(self, singleShot=True, interval=120)
        self._due.timeout.connect(problems.guarded(self._catch_up))
        document.cells_changed.connect(self._follow_cells)
        document.edited.connect(self._follow_edit)
        document.training.changed.connect(self._pause_for_training)

    @property
    def is_running(self) -> bool:
        return self._ticket is not None

    @property
    def planes_seen(self) -> int:
        return sum(map(len, self._summaries.values()))

    def begin(self) -> None:
        """From now on the whole project is gone through, whenever the model changes."""
        self._is_wanted = True
        self._catch_up()

    def stop(self) -> None:
        self._due.stop()
        self._document.workers.clicks.cancel(self._ticket)
        self._ticket, self._has_begun = None, False

    def count_of(self, image: int) -> int | None:
        """Of the plane on show, or else of the first; None until it is known."""
        place, summaries = self._document.place, self._summaries.get(image, {})
        summary = (
            summaries.get(place.position)
            if place and place.image == image
            else next(iter(summaries.values()), None)
        )
        return summary.cell_count if summary else None

    def doubts(self, most: int) -> list[Doubt]:
        """The least certain of the project, but for images that have been ticked as reviewed."""
        project, kind = self._document.project, self._document.kind
        self.flush()
        open_ones = (
            doubt
            for image, summaries in self._summaries.items()
            if not project.is_reviewed(kind, image)
            for summary in summaries.values()
            for doubt in summary.doubts[:most]
        )
        return heapq.nsmallest(most, open_ones, key=lambda doubt: (doubt.certainty, doubt.place.image))

    def flush(self) -> None:
        """Take in the last corrections to the plane on show."""
        if self._is_behind:
            self._sum_up_plane()

    def _follow_cells(self) -> None:
        self._is_behind = True
        self._due.start()

    def _follow_edit(self, shelves: set[str]) -> None:
        sheet = self._document.sheet
        elsewhere = {shelf for shelf in shelves if shelf.startswith("marks/")} - {
            sheet and marks_shelf(sheet)
        }
        if elsewhere or "images" in shelves:
            self._basis = None
        self._check_basis()
        self._due.start()

    def _check_basis(self) -> None:
        document = self._document
        if (basis := (document.kind, finder_of(document.project, document.kind))) != self._basis:
            self.stop()
            self._basis, self._is_behind = basis, True
            self._summaries.clear()

    def _pause_for_training(self) -> None:
        if self._document.training.is_training:
            self.stop()
        elif not self._due.isActive() and not self._has_begun:
            self._due.start()

    def _catch_up(self) -> None:
        document = self._document
        self._check_basis()
        self.flush()
        assert self._basis is not None
        kind, finder = self._basis
        if self._is_wanted and not self._has_begun and finder.is_sized and not document.training.is_training:
            self._has_begun = True
            self._ticket = document.workers.clicks.ask(
                f"{CLICKS}:survey", finder, document.project.path, kind,
                lane="survey", replied=self._hear, failed=self._end, ended=self._end,
            )  # fmt: skip
        self.changed.emit()

    def _sum_up_plane(self) -> None:
        live, place = self._document.live, self._document.place
        if (
            place
            and live.shown is not None
            and live.is_settled
            and self._basis
            and live.finder == self._basis[1]
        ):
            self._is_behind = False
            self._summaries[place.image][place.position] = Summary.of(
                place, live.findings, live.shown, live.marks
            )

    def _hear(self, summary: Summary) -> None:
        """A plane that has been on show may have been corrected since the worker read the project."""
        place = summary.place
        self._summaries[place.image].setdefault(place.position, summary)
        if not self._due.isActive():
            self._due.start()

    def _end(self, error: Exception | None = None) -> None:
        self._ticket = None
        self.changed.emit()
        if error:
            problems.report(error)
