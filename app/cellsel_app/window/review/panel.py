"""The Review panel: actions on selected cells, sensitivity, doubtful cells and Fiji."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QHideEvent, QShowEvent

from cellsel_app.window.canvas.canvas import Canvas
from cellsel_app.window.document.document import Document
from cellsel_app.window.panel import Panel
from cellsel_app.window.problems import guarded
from cellsel_app.window.review.actions import MOST_DOUBTS, ReviewActions
from cellsel_app.window.review.fiji_link import FijiLink
from cellsel_app.window.review.gallery import Gallery
from cellsel_app.window.widgets import (
    Slider,
    action,
    button,
    checkbox,
    frame,
    heading,
    label,
    note,
    row,
    tool_row,
)
from cellsel_core.phrases import plural
from cellsel_core.project.actions.links import has_movies

_STEPS = 20
_NEXT_STEPS = {"Track": "follow cells through time", "Results": "results and export"}


class ReviewPanel(Panel):
    title = "Review"
    tools = "select", "dot", "split", "redraw", "remove"

    def __init__(self, document: Document, canvas: Canvas) -> None:
        super().__init__(document, canvas)
        self.corrections, self.fiji = ReviewActions(canvas), FijiLink(self, document)
        corrections = self.corrections
        self.selected = note()
        self._keep = button("Keep", corrections.keep, tip="It is right: make it yours (Enter)")
        self._reject = button(
            "Not a cell", corrections.reject, tip="It leaves the count, and training learns from it (Delete)"
        )
        self._exclude = button(
            "Exclude", corrections.exclude, tip="A real cell that should not be counted (Shift+X)"
        )
        self._merge = button("Merge", corrections.merge, tip="Make one cell of those selected (M)")
        self._alternative = button(
            "Next alternative",
            corrections.next_alternative,
            tip="Step through the ways to divide this clump (R)",
        )
        above, below = (partial(corrections.end, above=is_above) for is_above in (True, False))
        self._ends = frame(
            row(
                button("End above", above, tip="Make this the cell's first slice (Shift+Up)"),
                button("End below", below, tip="Make this the cell's last slice (Shift+Down)"),
            )
        )
        self._ending = [
            action(canvas, "End the cell above this slice", above, ["Shift+Up"]),
            action(canvas, "End the cell below this slice", below, ["Shift+Down"]),
        ]
        self.actions_on_cells = [
            *self._ending,
            action(canvas, "Exclude", corrections.exclude, ["Shift+X"]),
            action(canvas, "Merge", corrections.merge, ["M"]),
            action(canvas, "Next alternative", corrections.next_alternative, ["R"]),
            action(canvas, "Next doubtful cell", self._next_doubt, ["N"]),
        ]
        self.sensitivity = Slider(-_STEPS, _STEPS)
        self.sensitivity.setToolTip(
            "How sure the model must be. It holds for all images that are not reviewed."
        )
        self.sensitivity.valueChanged.connect(guarded(self._slide))
        self.sensitivity.sliderReleased.connect(guarded(self._slide))
        self.gallery, self._doubts = Gallery(document, corrections.show_doubt), note()
        self.reviewed = checkbox(
            "Reviewed",
            self._set_reviewed,
            tip="It keeps these cells, whatever is trained later, until you untick this",
        )
        self.blind = checkbox(
            "Hide file names, for a blind review", document.set_blind, tip="The list is shuffled too"
        )
        self._send, self._fetch = (
            button("Send to Fiji", self.fiji.send),
            button("Fetch from Fiji", self.fiji.fetch),
        )
        to_classes = button("Sort cells into classes…", lambda: self.step_wanted.emit("Classes"), "link")
        self._next = button("", lambda: self.step_wanted.emit(self._next_step), "primary")
        self.lay_out(
            label("Check and correct", "title"),
            tool_row(canvas.tool_actions[name] for name in self.tools),
            self.selected,
            row(self._keep, self._reject, self._exclude),
            row(self._merge, self._alternative),
            self._ends,
            heading("Sensitivity"),
            row(label("Fewer", "muted"), self.sensitivity, label("More cells", "muted"), spacing=8),
            row(label("Doubtful cells", "strong"), None, button("Next (N)", self._next_doubt, "link")),
            self.gallery,
            self._doubts,
            self.blind,
            row(label("This image", "strong"), None, self.reviewed),
            row(self._send, self._fetch),
            to_classes,
            foot=self._next,
        )
        for signal in (
            document.selection_changed,
            document.survey.changed,
            corrections.changed,
            self.fiji.changed,
        ):
            signal.connect(self.refresh_soon)
        document.plane_changed.connect(self._show_what_applies)
        self._show_what_applies()

    def showEvent(self, event: QShowEvent) -> None:
        self.document.survey.cover_project()
        super().showEvent(event)

    def hideEvent(self, event: QHideEvent) -> None:
        """In another step, Enter and Delete must not answer for a doubtful cell."""
        if self.corrections.doubt and not (event.spontaneous() or self.document.is_closed):
            self.document.select(())
            self.corrections.leave_doubt()

    def refresh(self) -> None:
        document, project, place = self.document, self.document.project, self.document.place
        count, miss = len(document.selection), self.corrections.near_miss is not None
        self.selected.setText(self._selection_in_words())
        self._next.setText(f"Next: {_NEXT_STEPS[self._next_step]}")
        self._keep.setText("Add" if miss else "Keep")
        for each, is_possible in (
            (self._keep, count or miss),
            (self._reject, count or miss),
            (self._exclude, count),
            (self._merge, count > 1),
            (self._alternative, count),
            (self._ends, count),
            (self._send, document.plane and not self.fiji.is_busy),
            (self._fetch, self.fiji.sent and not self.fiji.is_busy),
            (self.reviewed, place),
        ):
            each.setEnabled(bool(is_possible))
        if not self.sensitivity.isSliderDown():
            with QSignalBlocker(self.sensitivity):
                self.sensitivity.setValue(
                    round(_STEPS * project.object_types[document.object_type].sensitivity)
                )
        self.reviewed.setChecked(bool(place and project.is_reviewed(document.object_type, place.image)))
        self.blind.setChecked(document.names.is_blind)
        doubts, survey = document.survey.doubts(MOST_DOUBTS), document.survey
        self.gallery.show_doubts(doubts, self.corrections.doubt)
        so_far = f"{len(doubts):,}{'+' * (len(doubts) == MOST_DOUBTS)}" if doubts else "None"
        where = (
            f"so far, in {survey.planes_seen:,} of {len(survey.places):,}…"
            if survey.is_running
            else "in the images not yet reviewed."
        )
        self._doubts.setText(f"{so_far} {where}")

    @property
    def _next_step(self) -> str:
        return "Track" if has_movies(self.document.project) else "Results"

    def _show_what_applies(self) -> None:
        self._ends.setVisible(self.document.volume is not None)
        for each in self._ending:
            each.setVisible(self.document.volume is not None)

    def _selection_in_words(self) -> str:
        if (doubt := self.corrections.doubt) and doubt.is_near_miss:
            return f"A near miss: {doubt.confidence:.0%} likely to be a cell."
        if len(self.document.selection) != 1:
            return (
                f"{plural(len(self.document.selection), 'cell')} selected."
                if self.document.selection
                else "Select cells to act on them."
            )
        for cell in self.document.selected_cells():
            if not cell.by_user and cell.confidence is not None:
                return f"Cell {cell.id}: the model is {min(cell.confidence, 0.99):.0%} sure."
        return f"Cell {min(self.document.selection)}, marked by you."

    def _next_doubt(self) -> None:
        self.step_wanted.emit(self.title)
        self.corrections.next_doubt()

    def _slide(self) -> None:
        """One drag is one undo step."""
        document, value = self.document, self.sensitivity.value() / _STEPS
        if self.sensitivity.isSliderDown():
            return document.live.try_sensitivity(value)
        if (place := document.place) and document.project.is_reviewed(document.object_type, place.image):
            document.message_posted.emit("This image is reviewed, so it keeps its cells. The others change.")
        try:
            return document.project.change_object_type(
                "change sensitivity", document.object_type, sensitivity=value
            )
        finally:
            document.live.try_sensitivity(None)
            self.refresh_soon()

    def _set_reviewed(self, is_reviewed: bool) -> None:
        self.refresh_soon()
        self.document.reviewing.set_reviewed(is_reviewed)
