"""Actions on the selected cells, and stepping through the doubtful ones."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from cellsel_app.window.canvas.canvas import Canvas
from cellsel_app.window.problems import guarded
from cellsel_core.cells import Cell
from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Region
from cellsel_core.marks import Dot, inner_point
from cellsel_core.phrases import plural
from cellsel_core.project.actions.edits import Editor
from cellsel_core.project.project import Step
from cellsel_core.project.workers.summaries import DoubtfulCell

MOST_DOUBTS = 500


class ReviewActions(QObject):
    changed = Signal()

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._canvas, self._document = canvas, canvas.document
        self.doubt: DoubtfulCell | None = None
        self._visited: list[DoubtfulCell] = []
        self._answers: list[tuple[Step, DoubtfulCell]] = []
        self._alternatives: list[list[Region]] = []
        self._index = 0
        self._original_point: Dot = 0.0, 0.0
        self._alternative_step: Step | None = None
        self._alternative_selection: frozenset[int] = frozenset()
        self._doubt_of_alternatives: DoubtfulCell | None = None
        self._document.selection_changed.connect(self.leave_doubt)
        self._document.place_changed.connect(self.leave_doubt)
        self._document.history_moved.connect(self._on_history_moved)
        canvas.cancelled.connect(self.leave_doubt)
        canvas.entered.connect(guarded(self.keep))
        canvas.deleted.connect(guarded(self.remove))

    @property
    def near_miss(self) -> Region | None:
        """The rejected candidate that the user is being asked about, if any."""
        return self.doubt.region if self.doubt and self.doubt.is_near_miss else None

    def keep(self) -> None:
        if miss := self.near_miss:
            self._act(lambda editor, _: editor.replace_with([miss], "add cell"))
        elif self._document.selection:
            self._act(Editor.keep)

    def reject(self) -> None:
        miss = self.near_miss
        self._act((lambda editor, _: editor.reject_area(miss)) if miss else Editor.reject)

    def remove(self) -> None:
        """Handle the Delete key."""
        if self.near_miss:
            self.reject()
        elif self._document.selection:
            self._act(Editor.remove)

    def exclude(self) -> None:
        self._act(Editor.exclude)

    def merge(self) -> None:
        self._act(Editor.merge)

    def end(self, *, above: bool) -> None:
        self._document.volume_editor().end(self._cells(), above=above)

    def next_alternative(self) -> None:
        """Replace the selected cell by the next way to divide its clump, and finally by the original."""
        document = self._document
        if (
            self._alternative_step is not None
            and self._alternative_step is document.project.next_undo
            and document.selection == self._alternative_selection
        ):
            document.project.undo(forget=True)
            return self._show_alternative(self._index + 1)
        if len(cells := self._cells()) != 1:
            raise CellSelError("Select one cell to see its alternatives.")

        def on_alternatives(alternatives: list[list[Region]]) -> None:
            if document.selected_cells() == cells:
                self._alternatives, self._original_point = alternatives, inner_point(cells[0].region)
                self._doubt_of_alternatives = self.doubt
                self._show_alternative(0)

        return document.live.ask(
            "alternatives_for", cells[0].region, lane="readings", replied=on_alternatives
        )

    def next_doubt(self) -> None:
        survey = self._document.survey
        survey.cover_project()
        doubts = survey.doubts(MOST_DOUBTS)
        visited = set(self._visited)
        if doubt := next((doubt for doubt in doubts if doubt not in visited), None):
            return self.show_doubt(doubt)
        self._visited.clear()
        self.leave_doubt()
        if survey.is_running:
            return self._document.message_posted.emit(
                "No more so far; the other images are still being looked at."
            )
        return self._document.message_posted.emit(
            f"That was the last; you skipped {len(doubts):,}." if doubts else "No doubtful cells are left."
        )

    def show_doubt(self, doubt: DoubtfulCell) -> None:
        document = self._document

        def show() -> None:
            assert document.shown is not None
            cell = None if doubt.is_near_miss else document.shown.cell_at(*inner_point(doubt.region))
            document.select([cell.id] if cell else [])
            self.doubt = doubt
            document.view_wanted.emit(doubt.region.box)
            self._canvas.scene.spotlight(doubt.region)
            self._canvas.setFocus()
            self.changed.emit()

        self._visited.append(doubt)
        document.go_to_then(doubt.place, show)

    def _show_alternative(self, index: int) -> None:
        document, self._index, self._alternative_step = self._document, index, None
        if index < len(self._alternatives):
            document.editor().replace_with(regions := self._alternatives[index])
            self._alternative_step, points = document.project.next_undo, [*map(inner_point, regions)]
            count = len(self._alternatives)
            document.message_posted.emit(
                f"Alternative {index + 1} of {count}: {plural(len(regions), 'cell')}. "
                f"Press R for the {'next' if index + 1 < count else 'original'}."
            )
        else:
            points = [self._original_point]
            document.message_posted.emit(
                "Back to the original."
                if index
                else "The model has no alternative here: split, merge or redraw it."
            )
        shown = document.shown
        document.select(cell.id for point in points if shown is not None and (cell := shown.cell_at(*point)))
        self._alternative_selection = document.selection
        # The question stands, so that Enter still leads on to the next.
        self.doubt = self._doubt_of_alternatives
        self.changed.emit()

    def _cells(self) -> list[Cell]:
        if not (cells := self._document.selected_cells()) and not self.near_miss:
            raise CellSelError("Select a cell first.")
        return cells

    def _act(self, edit: Callable[[Editor, list[Cell]], None]) -> None:
        """Make an edit. If it answers a doubtful cell, go on to the next."""
        doubt, project = self.doubt, self._document.project
        before = project.next_undo
        edit(self._document.editor(), self._cells())
        if doubt and (step := project.next_undo) and step is not before:
            self._answers.append((step, doubt))
        self._document.select(())
        self.leave_doubt()
        if doubt:
            self.next_doubt()

    def _on_history_moved(self, step: Step) -> None:
        """An answer that is taken back is asked for again. Enter must not answer for a cell out of sight."""
        if self._answers and self._answers[-1][0] is step:
            doubt = self._answers.pop()[1]
            if doubt in self._visited:
                del self._visited[self._visited.index(doubt) :]
            self.show_doubt(doubt)
        elif self.doubt:
            self._document.select(())
            self.leave_doubt()

    def leave_doubt(self) -> None:
        self.doubt = None
        self._canvas.scene.spotlight(None)
        self.changed.emit()
