"""A movie's tracks, with all that the window shows of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cellsel_core.arrays import NONE, IntArray, Shape
from cellsel_core.tracking.families import DISAPPEARED, DIVIDED, FATES, LEFT, STILL_THERE, Families, fates
from cellsel_core.tracking.pins import LinkPin
from cellsel_core.tracking.tracks import Tracks

_SURE = 0.9
_DAUGHTER_REACH = 2
"""In cell widths from the mother."""
_ENDINGS = {
    DIVIDED: "it divides",
    STILL_THERE: "the movie ends",
    LEFT: "it leaves",
    DISAPPEARED: "it disappears",
}


@dataclass(frozen=True, eq=False)
class LinkedMovie:
    """`doubts` are the rows whose next step is in doubt, the least certain first.

    `newcomers` gives, for a row that may have divided unnoticed, the first row of the possible daughter.
    """

    tracks: Tracks
    families: Families
    cell_size_px: float
    fates: IntArray
    doubts: IntArray
    newcomers: dict[int, int]
    remarks: list[str]

    @classmethod
    def of(
        cls,
        tracks: Tracks,
        shape: Shape,
        cell_size_px: float,
        pins: Sequence[LinkPin],
        unplaced: Sequence[LinkPin],
    ) -> LinkedMovie:
        fate, sureness = fates(tracks, shape, cell_size_px), tracks.end_confidences
        # A cell that vanishes in mid-field with nothing to link to may have been missed in the next frame.
        has_vanished = (tracks.successor_counts == 0) & (fate == FATES.index(DISAPPEARED))
        is_doubtful = ((sureness < _SURE) | has_vanished) & (fate != FATES.index(STILL_THERE))
        families = Families.of(tracks)
        newcomers = _unexplained_newcomers(tracks, families, shape, cell_size_px)
        is_doubtful[[*newcomers]] = True
        for frame, point in (pin.cell for pin in pins if pin.kind != "unlink" and pin not in unplaced):
            rows = tracks.rows_in(frame)
            if len(distances := np.linalg.norm(tracks.centres[rows] - point, axis=1)):
                is_doubtful[rows.start + distances.argmin()] = False
        doubts = np.flatnonzero(is_doubtful)
        doubts = doubts[np.argsort(sureness[doubts], kind="stable")]
        lost = sorted({pin.cell.frame for pin in unplaced})
        remarks = {
            f"Tracks go across {_listed(tracks.gaps)}: missing, unreadable or without cells.": tracks.gaps,
            f"Your corrections in {_listed(lost)} are not in use, since a cell of theirs is not found now. "
            "Add it in Review.": lost,
            "Linking was cut short, so these are the best tracks found in time.": not tracks.is_optimal,
        }
        told = [text for text, applies in remarks.items() if applies]
        return cls(tracks, families, cell_size_px, fate, doubts, newcomers, told)

    def ending_of(self, row: int) -> str:
        return _ENDINGS[FATES[self.fates[row]]]

    def line_through(self, row: int) -> IntArray:
        """The rows of a cell's track, of its ancestors, and of the first daughter at each later division."""
        parents = self.families.parents
        line = [int(self.tracks.track_ids[row])]
        while parents[line[0]]:
            line.insert(0, int(parents[line[0]]))
        while len(daughters := np.flatnonzero(parents == line[-1])):
            line.append(int(daughters[0]))
        return np.concatenate([self.tracks.rows_of(track) for track in line])


def _unexplained_newcomers(
    tracks: Tracks, families: Families, shape: Shape, width_px: float
) -> dict[int, int]:
    """A lasting cell that appears in mid-field, beside one that goes on, is likely a missed daughter."""
    firsts, lasts = families.first_rows[1:], families.last_rows[1:]
    centres, frames = tracks.centres[firsts, -2:], tracks.frames[firsts]
    is_inside = np.minimum(centres, shape[-2:] - centres).min(axis=1) > width_px / 2
    is_lasting = tracks.frames[lasts] >= np.minimum(frames + 2, tracks.frame_count - 1)
    found = {}
    for row in firsts[(tracks.previous[firsts] == NONE) & (frames > 0) & is_inside & is_lasting].tolist():
        frame = tracks.frames[row]
        rows = tracks.rows_in(frame - 1)
        before = tracks.centres[row] - tracks.drift[frame] + tracks.drift[frame - 1]
        distances = np.linalg.norm(tracks.centres[rows] - before, axis=1)
        distances[tracks.successor_counts[rows] > 1] = np.inf
        if distances.min(initial=np.inf) < _DAUGHTER_REACH * width_px:
            nearest = rows.start + int(distances.argmin())
            # Beside a track that ends, it is a broken link instead.
            if tracks.successor_counts[nearest]:
                found[nearest] = row
    return found


def _listed(frames: Sequence[int]) -> str:
    numbers = ", ".join(str(frame + 1) for frame in frames[:8]) + "…" * (len(frames) > 8)
    return f"frame{'s' * (len(frames) > 1)} {numbers}"
