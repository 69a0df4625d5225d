"""Cells that share an outline, cells that fade, and outlines that come apart without dividing."""

from dataclasses import replace

import numpy as np
import pytest

from cellsel_core import Cells
from cellsel_core.segmentation.faint import faint_traces
from cellsel_core.tracking.corrections import pin_on
from cellsel_core.tracking.frames import FrameCells
from cellsel_core.tracking.linking import Linker, link_cells
from cellsel_core.tracking.parting import part_clumps

ROWS, COLUMNS = np.indices((120, 200))
BYSTANDERS = [(30, 30), (30, 90), (30, 150), (90, 150)]


def disc(row, column, radius=8):
    return np.hypot(ROWS - row, COLUMNS - column) <= radius


def labels_of(*masks):
    labels = np.zeros(ROWS.shape, int)
    for number, mask in enumerate([*masks, *(disc(*at) for at in BYSTANDERS)], start=1):
        labels[mask] = number
    return labels


LEFT, RIGHT = disc(80, 60), disc(80, 76) & ~disc(80, 60)
APART, TOGETHER = labels_of(LEFT, RIGHT), labels_of(LEFT | RIGHT)


def test_cells_that_share_an_outline_for_long_neither_die_nor_divide_and_each_gets_its_share():
    frames = [Cells.from_labels(each) for each in [APART] * 6 + [TOGETHER] * 7 + [APART] * 6]
    linked = link_cells(frames)
    assert [track[1:4] for track in linked.lineage] == [(0, 18, None)] * 6
    assert linked.cell_ids[linked.rows_in(18)].tolist() == linked.track_ids[linked.rows_in(18)].tolist()
    assert part_clumps(linked, frames.__getitem__, ())[1] == {}
    tracks, parted = part_clumps(linked, frames.__getitem__, range(19))
    assert (tracks.lineage, sorted(parted)) == (linked.lineage, [*range(6, 13)])
    for t, cells in parted.items():
        assert sum(cell.region.area for cell in cells) == (LEFT | RIGHT).sum()
        for cell, track in zip(cells, tracks.tracks_of(t, [cell.id for cell in cells]), strict=True):
            assert cell.region.centre == pytest.approx((80, 44 + 16 * track), abs=0.3)
            assert tuple(tracks.centres[tracks.rows_of(track)[t]]) == pytest.approx(cell.region.centre)


def test_the_user_overrules_a_track_that_was_led_through_a_clump():
    linker = Linker([APART] * 6 + [TOGETHER] * 7 + [APART] * 6)
    before = linker.tracks
    (after,) = before.resumptions
    end = before.previous[after]
    assert before.end_confidences[end] < 0.9
    for pin in pin_on(before, "end", end), pin_on(before, "unlink", end, [after]):
        assert linker.relink([pin]).previous[after] != end
    elsewhere = pin_on(before, "end", before.rows_in(7).stop - 1)
    assert linker.relink([elsewhere]).previous[after] == end


@pytest.mark.parametrize(("frames_apart", "divisions"), [(4, 0), (14, 1)])
def test_halves_that_soon_join_again_are_no_daughters(frames_apart, divisions):
    assert (
        link_cells(([TOGETHER] * 8 + [APART] * frames_apart + [TOGETHER] * 10)[:22]).division_count
        == divisions
    )


def test_faint_candidates_join_tracks_and_make_none():
    def frame(is_faint):
        cells = FrameCells.of(Cells.from_labels(labels_of(LEFT, disc(85, 110))))
        is_alternative = np.array([is_faint, True, False, False, False, False])
        return replace(cells, scores=np.where(is_alternative, -3.0, 4), is_alternative=is_alternative)

    tracks = link_cells([frame(False)] * 4 + [frame(True)] * 6 + [frame(False)] * 4)
    assert tracks.cell_ids.tolist() == [1, 3, 4, 5, 6] * 14
    assert len(tracks.lineage) == 5


def test_a_faint_trace_is_a_hill_of_the_map_clear_of_the_cells():
    inside = 0.35 * LEFT + 0.1 * disc(30, 30) + disc(30, 90, 9) + 0.4 * disc(30, 150, 1)
    labels, heights = faint_traces(inside, disc(30, 90))
    assert heights == pytest.approx([0.35], abs=0.01)
    assert ((labels > 0) & LEFT).sum() / ((labels > 0) | LEFT).sum() > 0.75


def test_a_broken_link_takes_no_neighbours_track():
    linker = Linker([labels_of(disc(80, 40 + 3 * t), disc(80, 70 + 3 * t)) for t in range(8)])
    before = linker.tracks
    last, after = before.rows_of(1)[3:5]
    tracks = linker.relink([pin_on(before, "unlink", last, [after])])
    assert np.flatnonzero(tracks.previous != before.previous).tolist() == [after]
