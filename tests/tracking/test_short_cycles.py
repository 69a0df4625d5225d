"""A division that comes too soon after another."""

import numpy as np

from cellsel_core.tracking.corrections import pin_on
from cellsel_core.tracking.linking import Linker, link_cells

ROWS, COLUMNS = np.indices((160, 360))


def movie(*second_divisions, frame_count=46):
    """In each family, the founder divides into frame 5, and its lower daughter into the frame given."""
    frames = np.zeros((frame_count, *ROWS.shape), int)
    for t, labels in enumerate(frames):
        for family, again in enumerate(second_divisions):
            column = 45 + 90 * family
            discs = [(80, column, 12)] if t < 5 else [(71, column, 8.5), (89, column, 8.5)]
            if t >= again:
                discs[1:] = (89, column - 7, 6), (89, column + 7, 6)
            for row, at, radius in discs:
                labels[np.hypot(ROWS - row, COLUMNS - at) <= radius] = labels.max() + 1
    return frames


def cycles(tracks):
    whole = [track for track in tracks.lineage if track.parent and track.daughters]
    return sorted(track.last_frame + 1 - track.first_frame for track in whole)


def test_a_cycle_far_shorter_than_the_others_loses_one_division_and_the_user_is_asked():
    tracks = link_cells(movie(35, 37, 39, 10))
    assert (cycles(tracks), tracks.division_count) == ([30, 32, 34], 7)
    (orphan,) = np.flatnonzero((tracks.previous < 0) & (tracks.frames > 0))
    assert tracks.start_confidences[orphan] < 0.9


def test_the_same_cycle_stands_among_others_as_short():
    assert cycles(link_cells(movie(10, 11, 12, 13))) == [5, 6, 7, 8]


def test_a_short_cycle_stands_once_the_user_has_marked_both_divisions():
    linker = Linker(movie(35, 37, 39, 10))
    before = linker.tracks

    def division(t, least_row):
        def rows(frame):
            is_meant = (before.centres > (least_row, 270)).all(axis=1) & (before.frames == frame)
            return np.flatnonzero(is_meant).tolist()

        return pin_on(before, "daughters", rows(t - 1)[0], rows(t))

    pins = [division(5, 0), division(10, 80)]
    for pin in pins:
        tracks = linker.relink([pin])
        mother = np.flatnonzero(
            (tracks.frames == pin.cell.frame) & (tracks.centres == pin.cell.point).all(axis=1)
        )
        assert (tracks.successor_counts[mother].tolist(), tracks.division_count) == ([2], 7)
    assert cycles(linker.relink(pins)) == [5, 30, 32, 34]
    assert np.array_equal(linker.relink([]).previous, before.previous)
