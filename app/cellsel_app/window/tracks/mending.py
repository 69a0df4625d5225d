"""The selected cell, the doubtful links in turn, and the four corrections."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, Signal

from cellsel_app.window.canvas.canvas import Canvas
from cellsel_app.window.tracks.player import Player
from cellsel_app.window.tracks.session import TrackSession
from cellsel_core.arrays import NONE
from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Box
from cellsel_core.marks import Dot
from cellsel_core.project.actions.checks import counted_object_type
from cellsel_core.project.actions.links import add_link_pin, at_frame
from cellsel_core.project.storage.records import Place
from cellsel_core.tracking.corrections import confirmation, pin_on, successors
from cellsel_core.tracking.pins import PinKind

if TYPE_CHECKING:
    from cellsel_core.tracking.tracks import Tracks


class Mending(QObject):
    """Cells are rows of the session's tracks. The selection is a frame and a cell id, which outlast rows.

    `is_asking` says that the selected cell's next step is a doubtful one, put to the user.
    """

    changed = Signal()

    def __init__(self, canvas: Canvas, session: TrackSession, player: Player) -> None:
        super().__init__(session)
        self._canvas, self._session, self._player = canvas, session, player
        self._selected: tuple[int, int] | None = None
        self._asked: set[tuple[int, int]] = set()
        self.is_asking = self.is_following = self._asks_next = False
        self._wanted: tuple[Place, int] | None = None
        session.changed.connect(self._follow_session)
        canvas.document.history_moved.connect(self._stop_asking)
        player.moved.connect(self._follow_cell)

    @property
    def tracks(self) -> Tracks:
        if self._session.linked is None:
            raise CellSelError("The cells of this movie have not been tracked yet.")
        return self._session.linked.tracks

    @property
    def selected(self) -> int | None:
        return self._row_of(*self._selected) if self._selected and self._session.linked else None

    @property
    def frame(self) -> int:
        return self._player.shown.number if self._player.shown else self._player.frame

    def select(self, row: int | None, *, is_asking: bool = False) -> None:
        self._selected, self.is_asking = None if row is None else self._key(row), is_asking
        self.changed.emit()

    def select_track_of(self, cell_ids: Collection[int]) -> None:
        """Select the track of a cell that was selected in another step, as soon as there are tracks."""
        document, self._wanted = self._canvas.document, None
        is_tracked = document.object_type == counted_object_type(document.project)
        if len(cell_ids) == 1 and is_tracked and document.place:
            self._wanted = document.place, min(cell_ids)
            self._follow_session()

    def row_at(self, point: Dot) -> int | None:
        shown = self._player.shown
        index = shown.cells.index_at(*point) if shown and self._session.linked else None
        return None if index is None or not shown else self._row_of(shown.number, int(shown.ids[index]))

    def here(self) -> int | None:
        """The selected track's cell in the displayed frame, or else the nearest one in time."""
        if (row := self.selected) is None:
            return None
        rows = self.tracks.rows_of(self.tracks.track_ids[row])
        return int(rows[np.abs(self.tracks.frames[rows] - self.frame).argmin()])

    def source(self) -> int | None:
        """The selected track's last cell before the displayed frame, where a link or division starts."""
        if (row := self.selected) is None:
            return None
        rows = self.tracks.rows_of(self.tracks.track_ids[row])
        return int(earlier[-1]) if len(earlier := rows[self.tracks.frames[rows] < self.frame]) else None

    def link(self, row: int) -> None:
        """Join a cell of the displayed frame to the selected track, which may lie before or after it."""
        source, later = self.source(), self._needs_selection()
        if source is not None:
            self._correct("link", source, [row])
        elif self.tracks.frames[later] > self.frame:
            self._correct("link", row, [later])
        else:
            raise CellSelError("Go to the next frame first, and there choose the same cell.")

    def set_daughters(self, first: int, second: int) -> None:
        self._needs_selection()
        if (mother := self.source()) is None:
            raise CellSelError("Select the mother in a frame before her daughters first.")
        self._correct("daughters", mother, [first, second])

    def unlink(self, row: int | None = None) -> None:
        """Part a cell from its past. By default, it is the selected cell, or the one that is asked about."""
        if row is None:
            asked = self._asked_row
            row = self._go_to_selected(later=True) if asked is None else self._doubtful_successor(asked)
        if (earlier := int(self.tracks.previous[row])) == NONE:
            raise CellSelError("This cell is linked to no earlier one.")
        self._correct("unlink", earlier, [row])

    def end(self) -> None:
        self._correct(
            "end", self._go_to_selected(later=False) if self._asked_row is None else self._asked_row
        )

    def confirm(self) -> None:
        if (row := self._asked_row) is not None:
            pin = confirmation(self.tracks, row)
            self._correct(pin.kind, row, successors(self.tracks, row), "confirm a link")

    def next_doubt(self) -> None:
        """Show the frame after the least certain cell that has not been shown yet."""
        rows = self._session.linked.doubts.tolist() if self._session.linked else []
        if not (fresh := [row for row in rows if self._key(row) not in self._asked]):
            self._asked.clear()
        if not rows:
            self._canvas.document.message_posted.emit("No doubtful links are left in this movie.")
            return
        row = (fresh or rows)[0]
        self._asked.add(self._key(row))
        involved = [row, *successors(self.tracks, row)]
        self._player.play(False)
        self._canvas.setFocus()
        self._player.seek(max(int(self.tracks.frames[involved].max()), int(self.tracks.frames[row]) + 1))
        self.select(row, is_asking=True)
        self._show_slice_of(involved[-1])
        assert self._session.linked
        self._canvas.show_box(self._box_at(row).grown(round(self._session.linked.cell_size_px / 2)))

    def show_cell(self, row: int) -> None:
        self._player.seek(int(self.tracks.frames[row]))
        self.select(row)
        self._show_slice_of(row)
        if self._box_at(row).clipped(self._canvas.view.box).is_empty:
            self._centre_on(row)

    def follow(self, is_following: bool) -> None:
        self.is_following = is_following
        self._follow_cell()

    def _correct(self, kind: PinKind, row: int, targets: Sequence[int] = (), label: str = "") -> None:
        project, movie = self._canvas.document.project, self._session.movie
        assert movie
        pin, was_asking = pin_on(self.tracks, kind, row, targets), self.is_asking
        add_link_pin(project, counted_object_type(project), movie, pin, label)
        # After a correction the user wants to see what came of it; after agreeing, the next question.
        self._asks_next = was_asking and bool(label)
        self.select(row)

    @property
    def _asked_row(self) -> int | None:
        return self.selected if self.is_asking else None

    def _doubtful_successor(self, row: int) -> int:
        """Of two daughters, the farther is the likelier to be a stranger."""
        if not (later := successors(self.tracks, row)):
            raise CellSelError("This cell is linked to no later one.")
        return later[
            int(np.linalg.norm(self.tracks.centres[later] - self.tracks.centres[row], axis=1).argmax())
        ]

    def _needs_selection(self) -> int:
        if (row := self.here()) is None:
            raise CellSelError("Click a cell first, to select its track.")
        return row

    def _go_to_selected(self, *, later: bool) -> int:
        """The selected track's cell in this frame. If it has none, show its next or its latest one."""
        number = self.tracks.track_ids[self._needs_selection()]
        rows = self.tracks.rows_of(number)
        steps = (self.tracks.frames[rows] - self.frame) * (1 if later else -1)
        if steps.max() < 0:
            raise CellSelError(f"Track {number} is not in this frame. Click the cell that you mean.")
        row = int(rows[steps == steps[steps >= 0].min()][0])
        if self.tracks.frames[row] != self.frame:
            self.show_cell(row)
        return row

    def _stop_asking(self) -> None:
        """An undo moves the view, and Enter must not answer for a cell out of sight."""
        self._asks_next = False
        if self.is_asking:
            self.select(None)

    def _key(self, row: int) -> tuple[int, int]:
        return int(self.tracks.frames[row]), int(self.tracks.cell_ids[row])

    def _row_of(self, frame: int, cell_id: int) -> int | None:
        rows = self.tracks.rows_in(frame)
        return next(
            (rows.start + int(at) for at in np.flatnonzero(self.tracks.cell_ids[rows] == cell_id)), None
        )

    def _box_at(self, row: int) -> Box:
        return Box.at(*self.tracks.centres[row, -2:].tolist())

    def _show_slice_of(self, row: int) -> None:
        if len(centre := self.tracks.centres[row]) == 3:
            self._canvas.document.go_to_slice(round(float(centre[0])))

    def _centre_on(self, row: int) -> None:
        view = self._canvas.view
        self._canvas.set_view(view.centred(self._box_at(row), view.zoom))

    def _follow_cell(self) -> None:
        if self.is_following and self._session.linked and (row := self.selected) is not None:
            line = self._session.linked.line_through(row)
            self._centre_on(row := line[np.abs(self.tracks.frames[line] - self.frame).argmin()])
            self._show_slice_of(row)

    def _follow_session(self) -> None:
        if self._session.linked is None:
            self._asked.clear()
            self._asks_next = False
            self.select(None)
        elif self._wanted:
            (place, cell_id), self._wanted = self._wanted, None
            if at_frame(place, 0) == self._session.movie:
                self.select(self._row_of(place.position.t, cell_id))
        elif self._asks_next and not self._session.is_busy:
            self._asks_next = False
            self.next_doubt()
