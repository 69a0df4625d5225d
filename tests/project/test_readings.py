"""A forest whose gains are set by hand: two touching discs, and a third apart."""

from dataclasses import replace

import numpy as np
import pytest

from cellsel_core import Model
from cellsel_core.candidates.forest import NONE, Forest
from cellsel_core.cells import Cells
from cellsel_core.model import readings
from cellsel_core.project.packed import Packed
from cellsel_core.project.records import Mark, Role
from cellsel_core.project.settling import settled
from scenes import disc_labels, photograph

CENTRES = (30, 30), (30, 48), (30, 100)
LABELS = disc_labels((64, 128), CENTRES, 10)


@pytest.fixture
def analysis_with():
    def make(left, right, apart, both):
        analysis = Model.base().adjusted(cell_size_px=20).analyse(photograph(LABELS))
        forest = Forest(np.array([3, 3, NONE, NONE]), LABELS - 1, np.zeros(4), np.ones(4))
        gains = np.array([left, right, apart, both]) * analysis.model.temperature
        scored = replace(analysis.scored(analysis.tiles[0]), forest=forest, gains=gains)
        analysis.scored = lambda tile: scored
        return analysis

    return make


def held(regions):
    return sorted(sum(region.holds(*centre) for centre in CENTRES) for region in regions)


def test_a_clump_can_be_read_in_pieces_and_a_piece_as_part_of_it(analysis_with):
    for gains, other in ((1, 1, 3, 5), [1, 1]), ((3, 3, 3, 1), [2]):
        analysis = analysis_with(*gains)
        cell = next(cell for cell in analysis.cells() if cell.region.holds(*CENTRES[0]))
        assert [*map(held, readings.other_readings(analysis, cell.region))] == [other]


@pytest.mark.parametrize(("gain", "misses"), [(-1, 1), (-4, 0), (1, 0)])
def test_a_near_miss_fell_just_short_where_nothing_was_picked(analysis_with, gain, misses):
    analysis = analysis_with(3, 3, gain, -0.5)
    found = readings.near_misses(analysis, analysis.tiles[0])
    assert [round(confidence, 2) for _, confidence in found] == [0.27] * misses
    assert (readings.unpicked_candidate(analysis, CENTRES[2], ()) is None) == (gain > 0)


def test_marking_half_of_a_clump_brings_out_the_other_half_under_the_clumps_id(analysis_with):
    analysis = analysis_with(1, 1, 3, 5)
    found = analysis.cells()
    marks = {1: Mark(Role.OUTLINE, Cells.from_labels(LABELS).cells[0].region)}
    shown = settled(analysis, Packed.of_cells(found), marks, 0)
    cells = [shown.cell_at(*centre) for centre in CENTRES]
    assert [cell.by_user for cell in cells] == [True, False, False]
    assert [cell.id for cell in cells] == [3, *(found.labels()[centre] for centre in CENTRES[1:])]
