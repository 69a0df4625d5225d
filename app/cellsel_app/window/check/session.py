"""Lead the user through the random patches, and update the estimate in the background."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QObject, Signal

from cellsel_app.window import problems
from cellsel_app.window.document.background import Abandoned
from cellsel_app.window.document.document import Document
from cellsel_app.window.results.live_results import LANE, LiveResults
from cellsel_core.errors import CellSelError
from cellsel_core.evaluation.sampling import Patch, Sample
from cellsel_core.project.actions import checks
from cellsel_core.project.project import Project
from cellsel_core.project.storage import tables
from cellsel_core.project.storage.records import Place
from cellsel_core.project.storage.tables import Change
from cellsel_core.results.experiment import Results
from cellsel_core.results.quality.count_check import Checker, CountCheck

Result = TypeVar("Result")


class CheckSession(QObject):
    """The state of a check. `patch` is the next to check, from `condition` or, if that is None, from any.

    All images are measured when it opens, but not after each correction: the estimate rests on the model's
    own cells, which those do not change.
    """

    changed = Signal()
    patch_shown = Signal(object, float)
    """With its box, and the usual cell's size in pixels."""

    def __init__(self, document: Document, live_results: LiveResults, parent: QObject) -> None:
        super().__init__(parent)
        self._document, self._live_results = document, live_results
        self.condition: str | None = None
        self.patch: Patch | None = None
        self.check: CountCheck | None = None
        self.problem = ""
        self._results: Results | None = None
        self._checker: Checker | None = None
        self._sample: Sample | None = None
        self._generation = 0
        live_results.changed.connect(problems.guarded(self._follow_results))
        document.training.changed.connect(problems.guarded(self._follow_results))
        document.edited.connect(self._follow_edit)

    @property
    def is_ready(self) -> bool:
        return self._sample is not None

    @property
    def last_checked(self) -> Patch | None:
        if not (self._sample and self._checker):
            return None
        return next(reversed(self._sample.checked(self._checker.planes(self.condition))[0]), None)

    def open(self) -> None:
        self._document.patch.is_being_checked = True
        self._restart()
        if self._live_results.is_paused or self._live_results.problem:
            self._live_results.resume()

    def close(self) -> None:
        self._document.patch.is_being_checked = False
        self._live_results.watch(False)
        self._reset()

    def draw_from(self, condition: str | None) -> None:
        self.condition = condition
        self._advance()

    def accept_patch(self) -> None:
        """Accept the patch on show and move to the next. If none is on show, go to the current one."""
        document, patch = self._document, self.patch
        if patch is None or document.place is None or document.patch.box is None:
            return self._show()
        if document.problem:
            raise CellSelError("This image has changed: accept that before you check it.")

        def finish() -> None:
            if patch == self.patch and document.shown is not None:
                checks.finish_patch(document.project, document.object_type, patch, document.shown)

        # A cell that was clicked a moment ago may still be waiting for its outline.
        return document.go_to_then(document.place, finish)

    def reopen_previous_patch(self) -> None:
        if patch := self.last_checked:
            checks.reopen_patch(self._document.project, self._kind, patch)

    @property
    def _is_3d(self) -> bool:
        return any(entry.is_3d for entry in self._document.project.images.values())

    @property
    def _kind(self) -> int:
        return checks.counted_object_type(self._document.project)

    def _reset(self) -> None:
        self._generation += 1
        self._results = self._checker = self._sample = self.patch = self.check = None
        self.problem = ""
        self._document.patch.hide()
        self.changed.emit()

    def _restart(self) -> None:
        self._reset()
        if self._is_3d:
            self.problem = "The count cannot be checked in 3-D, since a patch is flat."
            self.changed.emit()
            return
        self._live_results.watch(True)
        self._follow_results()

    def _follow_edit(self, change: Change) -> None:
        if not self._document.patch.is_being_checked:
            return
        if not change.touches_only(tables.MARKS, *checks.TABLES, *tables.VIEW_TABLES):
            self._restart()
        elif self._checker and change.touches(*checks.TABLES):
            self._read_sample()

    def _follow_results(self) -> None:
        document, live_results = self._document, self._live_results
        if not (document.patch.is_being_checked and live_results.is_current and live_results.snapshot):
            return
        if self._is_3d or live_results.snapshot.results is self._results or document.training.is_training:
            return
        self._results = results = live_results.snapshot.results
        live_results.watch(False)
        path, stored = document.project.path, checks.sample_of(document.project, self._kind)

        def on_result(checker: Checker, sample: Sample) -> None:
            self._checker = checker
            self.condition = self.condition if self.condition in checker.conditions else None
            if sample is stored:
                self._read_sample()
            else:
                checks.keep_sample(document.project, self._kind, sample)

        self._run_in_background(lambda: _prepare_check(path, results, stored), lambda got: on_result(*got))

    def _read_sample(self) -> None:
        checker, sample = self._checker, checks.sample_of(self._document.project, self._kind)
        assert checker
        assert sample

        def on_result(check: CountCheck) -> None:
            self.check = check
            self.changed.emit()

        self._sample = sample
        self._advance()
        self._run_in_background(lambda: checker.check(sample), on_result)

    def _advance(self) -> None:
        if not (self._sample and self._checker):
            return
        patch = next(self._sample.unchecked(self._checker.planes(self.condition)), None)
        if patch != self.patch:
            self.patch = patch
            self._document.patch.hide()
            self._show()
        # With nothing left to check, the count on show may as well have the last corrections.
        self._live_results.watch(patch is None)
        self.changed.emit()

    def _show(self) -> None:
        document, patch, sample = self._document, self.patch, self._sample
        if not (patch and sample and self._checker):
            return
        entry = self._checker.entry_of(patch)
        image = document.image_at(entry.path)
        assert image is not None
        assert entry.position

        def show() -> None:
            if patch == self.patch:
                document.select(())
                document.patch.show(patch.box)
                self.patch_shown.emit(patch.box, sample.cell_size_px)

        document.go_to_then(Place(image, entry.position), show, self._kind)

    def _run_in_background(self, work: Callable[[], Result], done: Callable[[Result], object]) -> None:
        """Run `work` in a thread. Its result is dropped if the model, images or settings change meanwhile."""
        generation = self._generation

        def attempt() -> Result:
            if generation != self._generation:
                raise Abandoned
            return work()

        def fail(error: Exception) -> None:
            if not isinstance(error, CellSelError):
                problems.report(error)
            if generation == self._generation:
                self.problem = self._document.names.describe_error(error)
                self.changed.emit()

        def on_result(result: Result) -> None:
            try:
                if generation == self._generation:
                    done(result)
            except CellSelError as error:
                fail(error)

        self._document.threads.run(attempt, on_result, fail, LANE)


def _prepare_check(path: Path, results: Results, stored: Sample | None) -> tuple[Checker, Sample]:
    with Project(path, only_read=True) as project:
        checker = Checker(results, checks.image_names(project))
    return checker, checker.completed(stored) if stored else checker.drawn(secrets.randbits(32))
