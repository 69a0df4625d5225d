"""The panel for checking the count. It has no tab: buttons in the Results and Train panels open it."""

from __future__ import annotations

from PySide6.QtGui import QHideEvent, QShowEvent

from cellsel_app.window.canvas.canvas import Canvas
from cellsel_app.window.canvas.tool import REMOVING_CLICK
from cellsel_app.window.check.figures import Conditions, EstimateCard
from cellsel_app.window.check.session import CheckSession
from cellsel_app.window.document.document import Document
from cellsel_app.window.panel import Panel
from cellsel_app.window.problems import guarded
from cellsel_app.window.results.live_results import LiveResults
from cellsel_app.window.widgets import Choice, button, column, label, note, row, tool_row
from cellsel_core.geometry import Box
from cellsel_core.progress import Progress
from cellsel_core.results.quality import count_check_text

_CELL_ON_SCREEN_PX = 70
_SHOWN_TOOLS = "dot", "remove", "split", "select"


class CheckPanel(Panel):
    title = "Check the count"
    tools = *_SHOWN_TOOLS, "not a cell", "outline", "brush", "eraser", "redraw"

    def __init__(self, document: Document, canvas: Canvas, live_results: LiveResults) -> None:
        super().__init__(document, canvas)
        self._live_results, self.session = live_results, CheckSession(document, live_results, self)
        session = self.session
        self.task, self._progress = note(), ""
        self.done = button("", session.accept_patch, "primary")
        self._back = button("Previous patch", session.reopen_previous_patch, "link")
        self._merge = button("Merge", self._merge_selected, "link", tip="Make one cell of those selected (M)")
        self.estimate, self.conditions = EstimateCard(), Conditions()
        self.source = Choice(session.draw_from)
        self.lay_out(
            label(self.title, "title"),
            self.task,
            tool_row(canvas.tool_actions[name] for name in _SHOWN_TOOLS),
            column(self.done, row(self._back, None, self._merge), spacing=2),
            self.source,
            self.estimate,
            self.conditions,
            foot=button("Back to the results", self._leave, "large"),
        )
        for signal in (
            session.changed,
            live_results.changed,
            document.patch.changed,
            document.selection_changed,
            document.training.changed,
            document.names.changed,
        ):
            signal.connect(self.refresh_soon)
        live_results.progressed.connect(self._show_progress)
        session.patch_shown.connect(self._look_at)
        canvas.entered.connect(guarded(session.accept_patch))

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous():
            guarded(self.session.open)()
        super().showEvent(event)

    def hideEvent(self, event: QHideEvent) -> None:
        if not (event.spontaneous() or self.document.is_closed):
            self.session.close()

    def refresh(self) -> None:
        session, document = self.session, self.document
        check, is_on_show = session.check, document.patch.box is not None
        self.task.setText(self._instructions())
        self.done.setText(
            "Done: next patch (Enter)" if is_on_show or not session.patch else "Go to the patch"
        )
        self.done.setEnabled(session.patch is not None)
        self._back.setEnabled(session.last_checked is not None)
        self._merge.setVisible(len(document.selection) > 1)
        # In a blind review they would give the groups away.
        names = list(check.conditions) if check and not document.names.is_blind else []
        self.source.offer(
            [("All conditions", None), *((f"Only {name}", name) for name in names)], session.condition
        )
        for part in self.source, self.conditions:
            part.setVisible(bool(names))
        self.estimate.setVisible(check is not None)
        if check and session.condition in names:
            self.estimate.show_estimate(check.conditions[session.condition], "")
        elif check:
            self.estimate.show_estimate(check.whole, count_check_text.waiting(check))
        if check and names:
            self.conditions.show_check(check)

    def _leave(self) -> None:
        self.step_wanted.emit("Results")
        self.canvas.fit()

    def _instructions(self) -> str:
        if problem := self.session.problem or self._live_results.problem:
            return problem
        if not self.document.project.images:
            return "Add images first."
        if not self.session.is_ready:
            wait = "Training must end first." if self.document.training.is_training else self._progress
            return f"All images are counted, and small patches are then drawn from them at random. {wait}"
        if self.session.patch is None:
            return "No patch is left to check."
        return (
            "Correct every cell that touches the green box: click a missed one, "
            f"and {REMOVING_CLICK} a false one. If the box is empty or all is right, just go on."
        )

    def _show_progress(self, progress: Progress) -> None:
        self._progress = f"{progress.stage}… {progress.fraction:.0%}"
        self.refresh_soon()

    def _merge_selected(self) -> None:
        self.document.editor().merge(self.document.selected_cells())

    def _look_at(self, box: Box, cell_size_px: float) -> None:
        """Centre the patch, zoomed so that cells always look the same size if the patch then fits."""
        view, (height, width) = self.canvas.view, box.grown(round(cell_size_px)).shape
        zoom = min(_CELL_ON_SCREEN_PX * view.ratio / cell_size_px, view.height / height, view.width / width)
        self.canvas.set_view(view.centred(box, zoom))
        self.canvas.setFocus()
