"""The Track panel, which only a dataset with time has."""

from __future__ import annotations

from functools import partial

from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QProgressBar

from cellsel_app.window.canvas.bars import PlaneBar
from cellsel_app.window.canvas.canvas import Canvas
from cellsel_app.window.canvas.tool import REMOVING_CLICK
from cellsel_app.window.canvas.tools import Pan
from cellsel_app.window.document.document import Document
from cellsel_app.window.panel import Panel
from cellsel_app.window.problems import guarded
from cellsel_app.window.theme import set_icon
from cellsel_app.window.tracks.layer import MovieLayer
from cellsel_app.window.tracks.mending import Mending
from cellsel_app.window.tracks.player import Player
from cellsel_app.window.tracks.session import TrackSession
from cellsel_app.window.tracks.tool import LinkTool
from cellsel_app.window.tracks.tree import LineageTree
from cellsel_app.window.widgets import (
    Choice,
    NumberField,
    action,
    button,
    card,
    checkbox,
    column,
    frame,
    icon_button,
    label,
    native,
    note,
    row,
)
from cellsel_core.batch.jobs import Tracking
from cellsel_core.phrases import plural
from cellsel_core.progress import Progress
from cellsel_core.project.actions.checks import counted_object_type
from cellsel_core.project.actions.links import remove_link_pins, set_tracking, tracking_of
from cellsel_core.tracking.corrections import successors

_RATES = 2, 5, 10, 30
_GESTURES = (
    "Comma and full stop step through time. Select a cell, and in the next frame:",
    f"{native('Shift+A')[:-1]}click the same cell, to link it",
    "Drag from one daughter to the other",
    f"{REMOVING_CLICK} a cell, to unlink it from its past",
)


class TrackPanel(Panel):
    title = "Track"

    def __init__(self, document: Document, canvas: Canvas, plane_bar: PlaneBar) -> None:
        super().__init__(document, canvas)
        self.session = session = TrackSession(document, self)
        self.player = player = Player(canvas, session)
        self.mending = mending = Mending(canvas, session, player)
        self.layer, self.tree = (
            MovieLayer(canvas, session, player, mending),
            LineageTree(session, player, mending),
        )
        self.tree.hide()
        self._track = partial(set_tracking, document.project)
        self._plane_bar, self._rate = plane_bar, 10
        self.play = action(canvas, "Play or pause", self._toggle_playing, ["Shift+P", "\\"], icon="play")
        self.actions_on_tracks = [
            action(canvas, "Next doubtful link", mending.next_doubt, ["N"]),
            action(canvas, "Unlink", mending.unlink, ["U"]),
        ]
        self.rate = Choice(self._set_rate)
        self.rate.setFixedWidth(self.fontMetrics().horizontalAdvance("30 a second") + 44)
        self._rate_shown = frame(row(self.rate))
        plane_bar.add_to_time(icon_button(self.play), self._rate_shown)
        self.total, self.status, self.selected = label("", "strong"), note(), label(wrap=True)
        self._bar = QProgressBar(textVisible=False, maximum=100)
        self._start = button("Track the cells", lambda: self._track("track cells", Tracking()), "primary")
        self._stop = button("Turn off", lambda: self._track("turn tracking off", None), "link")
        self._again = button("Try again", session.restart, "link")
        self.interval = NumberField(self._set_interval)
        self._doubts = label("", "strong")
        self._confirm = button("It is right", mending.confirm, tip="Keep it, and go to the next (Enter)")
        self._unlink = button("Unlink", mending.unlink, tip="Part this cell from its past (U)")
        self._end = button("It ends here", mending.end, tip="It dies or leaves after this frame (Delete)")
        self._forget = button("Forget my corrections", self._forget_corrections, "link")
        self.trails = checkbox("Trails", self._show_trails)
        self.trails.setChecked(True)
        self.following = checkbox("Follow the selected cell", mending.follow)
        self.selected.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        self._controls = frame(
            column(
                row(label("Minutes between frames"), None, self.interval),
                row(self.trails, None, self.following),
                row(self._doubts, None, button("Next (N)", mending.next_doubt, "link")),
                card(self.selected, row(self._confirm, self._unlink, self._end, spacing=4)),
                note("\n•  ".join(_GESTURES)),
                row(self._forget, None),
                spacing=8,
            )
        )
        self.lay_out(
            label("Follow cells through time", "title"),
            card(row(self.total, None, self._again, self._stop), self.status, self._bar, self._start),
            self._controls,
            foot=button("Next: results and export", lambda: self.step_wanted.emit("Results"), "primary"),
        )
        for signal in session.changed, mending.changed:
            signal.connect(self.refresh_soon)
            signal.connect(canvas.update)
        session.progressed.connect(self._show_progress)
        player.moved.connect(self._show_frame)
        for signal in canvas.tool_changed, session.changed:
            signal.connect(self._take_the_mouse)
        canvas.cancelled.connect(lambda: mending.select(None))
        canvas.entered.connect(guarded(lambda: mending.confirm() if session.is_watched else None))
        canvas.deleted.connect(guarded(lambda: mending.end() if session.is_watched else None))
        self._set_active(False)

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous():
            guarded(lambda: self._set_active(True))()
        super().showEvent(event)

    def hideEvent(self, event: QHideEvent) -> None:
        if not (event.spontaneous() or self.document.is_closed):
            guarded(self.player.leave)()
            guarded(lambda: self._set_active(False))()

    def refresh(self) -> None:
        session, linked = self.session, self.session.linked
        is_on = session.is_wanted and session.movie is not None
        is_first_pass = is_on and not linked and not session.problem
        for widget, is_shown in (
            (self._start, session.movie and not is_on),
            (self._stop, is_on),
            (self._again, session.problem),
            (self._bar, is_first_pass),
            (self._controls, linked),
            (self._forget, session.pins),
            (self.tree, linked and session.is_watched),
        ):
            widget.setVisible(bool(is_shown))
        self.rate.offer([(f"{rate} a second", rate) for rate in _RATES], self._rate)
        tracking, in_file = (
            tracking_of(self.document.project),
            session.found and session.found.frame_interval_s,
        )
        self.interval.show_number(
            tracking.frame_interval_s / 60 if tracking and tracking.frame_interval_s else None
        )
        self.interval.setPlaceholderText(f"{in_file / 60:.4g}" if in_file else "unknown")
        if linked:
            tracks, is_selected = linked.tracks, self.mending.selected is not None
            count = len(linked.families.parents) - 1
            self.total.setText(f"{plural(count, 'track')}, {plural(tracks.division_count, 'division')}")
            self.status.setText(" ".join(linked.remarks))
            self._doubts.setText(plural(len(linked.doubts), "doubtful link"))
            self.selected.setText(self._selection_in_words())
            self._confirm.setEnabled(self.mending.is_asking)
            self._unlink.setEnabled(is_selected)
            self._end.setEnabled(is_selected)
        elif is_first_pass:
            self.total.setText("Tracking")
        else:
            self.total.setText("Not tracked" if session.movie else "This image has only one frame")
            about = "Cells are found in every frame, and linked through their divisions." * bool(
                session.movie
            )
            self.status.setText(session.problem or about)
        self.status.setVisible(bool(self.status.text()))

    def _selection_in_words(self) -> str:
        linked, selected = self.session.linked, self.mending.selected
        if linked is None or selected is None:
            return "Click a cell, or a branch of the tree."
        tracks, number = linked.tracks, int(linked.tracks.track_ids[selected])
        if self.mending.is_asking:
            step = ("end after", "go on as shown from", "divide after")[len(successors(tracks, selected))]
            frame = tracks.frames[selected] + 1
            if (newcomer := linked.newcomers.get(selected)) is not None:
                return (
                    f"Track {tracks.track_ids[newcomer]} appears beside track {number}. If {number} divided, "
                    "drag from one daughter to the other. If not, it is right."
                )
            return f"Does track {number} {step} frame {frame}? The dashed ring is where it was then."
        first, last, mother = (
            linked.families.first_rows[number],
            linked.families.last_rows[number],
            linked.families.parents[number],
        )
        frames = f"frames {tracks.frames[first] + 1} to {tracks.frames[last] + 1}"
        frames = frames if first != last else f"only frame {tracks.frames[first] + 1}"
        descent = f", daughter of {mother}" * bool(mother)
        return f"Track {number}{descent}: {frames}; then {linked.ending_of(last)}."

    def _set_active(self, is_active: bool) -> None:
        self.canvas.scene.stand_in = self.layer.paint if is_active else None
        self._plane_bar.seek = self.player.seek if is_active else None
        self._rate_shown.setVisible(is_active)
        for each in self.actions_on_tracks:
            each.setEnabled(is_active)
        if is_active:
            selection = self.document.selection
            self.canvas.cancel()
            self.mending.select_track_of(selection)
        else:
            self.tree.hide()
        self.session.watch(is_active)
        self.player.load()
        self._show_frame()

    def _take_the_mouse(self) -> None:
        if self.session.is_watched and self.session.linked and isinstance(self.canvas.tool, Pan):
            self.canvas.use_temporary_tool(LinkTool(self.canvas, self.mending))
        elif not self.session.linked and isinstance(self.canvas.tool, LinkTool):
            self.canvas.restore_tool()

    def _toggle_playing(self) -> None:
        if self.session.movie:
            self.step_wanted.emit(self.title)
            self.player.play(not self.player.is_playing)

    def _set_rate(self, rate: int) -> None:
        self._rate = rate
        self.player.set_rate(rate)

    def _show_trails(self, has_trails: bool) -> None:
        self.layer.has_trails = has_trails
        self.canvas.update()

    def _show_frame(self) -> None:
        if (icon := "pause" if self.player.is_playing else "play") != self.play.property("icon_name"):
            set_icon(self.play, icon)
        self._plane_bar.show_time(self.player.frame)
        self.canvas.update()

    def _show_progress(self, step: Progress) -> None:
        if not self.session.linked:
            self._bar.setValue(round(100 * step.fraction))
            self.status.setText(f"{step.stage}…")
            self.status.show()

    def _set_interval(self, minutes: float | None) -> None:
        self.canvas.setFocus()
        self._track("set the time between frames", Tracking(None if minutes is None else 60 * minutes))

    def _forget_corrections(self) -> None:
        if self.session.movie:
            remove_link_pins(
                self.document.project, counted_object_type(self.document.project), self.session.movie
            )
