"""Playing and scrubbing. Frames are read ahead, and the document follows only once the movie rests."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from cachetools import LRUCache
from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QGuiApplication, QImage

from cellsel_app.window.canvas.canvas import Canvas
from cellsel_app.window.document.background import Abandoned
from cellsel_app.window.document.display import ChannelStyle, composed
from cellsel_app.window.problems import guarded
from cellsel_app.window.tracks.session import TrackSession
from cellsel_core.arrays import IntArray
from cellsel_core.batch.sources import PlaneSource
from cellsel_core.corrections.packed_cells import NOTHING, PackedCells
from cellsel_core.errors import CellSelError
from cellsel_core.images.volume import Volume
from cellsel_core.project.actions.links import at_frame, frame_count
from cellsel_core.project.overview import shrunk

if TYPE_CHECKING:
    from cellsel_core.batch.frame_candidates import CandidatesFile

_CACHE_BYTES = 400 * 2**20
_LARGEST_SIDE, _READ_AHEAD, _REST_MS = 2048, 6, 250


class LoadedFrame(NamedTuple):
    """A frame's picture, which is null if it cannot be read, and its cells with their ids.

    Of a stack, it is the displayed slice.
    """

    number: int
    picture: QImage
    cells: PackedCells
    ids: IntArray


class Player(QObject):
    """`frame` is the one that is wanted, and `shown` the latest that has been read."""

    moved = Signal()

    def __init__(self, canvas: Canvas, session: TrackSession) -> None:
        super().__init__(session)
        self._canvas, self._document, self._session = canvas, canvas.document, session
        self.frame = 0
        self.shown: LoadedFrame | None = None
        self._frames: LRUCache[int, LoadedFrame] = LRUCache(
            _CACHE_BYTES, lambda each: each.picture.sizeInBytes() + each.cells.runs.nbytes + 1
        )
        self._reading: set[int] = set()
        self._look: tuple[object, ...] = ()
        self._clock = QTimer(self, timerType=Qt.TimerType.PreciseTimer)
        self._clock.timeout.connect(guarded(self._advance))
        self._rest = QTimer(self, singleShot=True, interval=_REST_MS)
        self._rest.timeout.connect(guarded(self._on_rest))
        self.set_rate(10)
        self._document.place_changed.connect(self._follow_place)
        self._document.closing.connect(self._clock.stop)
        self._document.closing.connect(self._rest.stop)
        document = self._document
        for signal in (
            session.changed,
            document.display.changed,
            document.plane_changed,
            document.slice_changed,
        ):
            signal.connect(self.load)

    @property
    def is_playing(self) -> bool:
        return self._clock.isActive()

    @property
    def frame_count(self) -> int:
        return frame_count(self._document.project, self._session.movie) if self._session.movie else 1

    def set_rate(self, frames_per_s: int) -> None:
        self._clock.setInterval(1000 // frames_per_s)

    def play(self, is_playing: bool) -> None:
        self._clock.start() if is_playing and self._session.movie else self._clock.stop()
        self.seek(self.frame)

    def seek(self, frame: int) -> None:
        self.frame = max(0, min(frame, self.frame_count - 1))
        self._rest.start()
        self.load()

    def leave(self) -> None:
        """Stop, and leave the document at the frame that was reached."""
        self._clock.stop()
        self._rest.stop()
        if self._session.movie:
            self._document.go_to(at_frame(self._session.movie, self.frame))

    def load(self) -> None:
        """Show the wanted frame if it has been read, and read those that follow it."""
        document, movie, found = self._document, self._session.movie, self._session.found
        if self._look[:1] != (movie,):
            self.shown, self._look = None, (movie,)
        if not (movie and self._session.is_watched):
            self._frames.clear()
            self.moved.emit()
            return
        side = max(document.project.images[movie.image].series[movie.position.series].shape)
        level = max(0, math.ceil(math.log2(side / _LARGEST_SIDE)), int(-math.log2(self._canvas.view.zoom)))
        styles, level = document.display.styles, min(level, int(math.log2(side)))
        z = document.z if document.project.images[movie.image].is_3d else None
        if (look := (movie, found, styles, level, z)) != self._look:
            self._look, self._reading = look, set()
            self._frames.clear()
        for frame in self._upcoming():
            if frame not in self._frames and frame not in self._reading:
                self._reading.add(frame)
                file = found.files[frame] if found else None
                source = document.project.picture(at_frame(movie, frame))
                read = partial(self._read, self._reading, source, z, file, styles, level)
                document.threads.run(read, partial(self._on_read, self._reading, frame), lane="movie")
        self.shown = self._frames.get(self.frame, self.shown)
        self.moved.emit()

    def _upcoming(self) -> list[int]:
        count = self.frame_count
        return [(self.frame + step) % count for step in range(_READ_AHEAD if self.is_playing else 2)]

    def _read(
        self,
        reading: set[int],
        source: PlaneSource,
        z: int | None,
        file: CandidatesFile | None,
        styles: Sequence[ChannelStyle],
        level: int,
    ) -> LoadedFrame | None:
        """None for a frame that a scrub has left behind."""
        frame = source.position.t
        if reading is not self._reading:
            raise Abandoned
        if self.frame > frame >= _READ_AHEAD or frame >= self.frame + _READ_AHEAD:
            return None
        nothing = NOTHING, np.zeros(0, int)
        try:
            plane = self._document.files.plane(source)
            z = z if isinstance(plane, Volume) else None
            if isinstance(plane, Volume):
                plane = plane.slice(z or 0)
            picture = composed(shrunk(plane, plane.box, level), styles)
            return LoadedFrame(frame, picture, *(file.packed(z) if file else nothing))
        except CellSelError:
            return LoadedFrame(frame, QImage(), *nothing)

    def _on_read(self, reading: set[int], frame: int, loaded: LoadedFrame | None) -> None:
        if reading is self._reading:
            reading.discard(frame)
            if loaded:
                self._frames[frame] = loaded
            # A long scrub shows whatever arrives, so that the picture keeps moving.
            if loaded and not self.is_playing and self.frame not in self._frames:
                self.shown = loaded
            if not (self.shown and self.shown.number == self.frame) or frame == self.frame:
                self.load()

    def _advance(self) -> None:
        """Wait for a slow file, and skip no frame."""
        if self.shown and self.shown.number == self.frame:
            self.seek((self.frame + 1) % self.frame_count)

    def _on_rest(self) -> None:
        # A change of plane would cancel the click that is under way.
        if QGuiApplication.mouseButtons() != Qt.MouseButton.NoButton:
            self._rest.start()
        elif not self.is_playing:
            self.leave()

    def _follow_place(self) -> None:
        self._clock.stop()
        self._rest.stop()
        self.frame = self._document.place.position.t if self._document.place else 0
        self.load()
