import numpy as np
import pytest

from cellsel_core import Box, Example, Marks, Model, Plane, Region
from cellsel_core.project import held_out
from cellsel_core.project.records import HeldOut
from scenes import grid_of_discs

PIXELS, _, CENTRES = grid_of_discs(rows=3, columns=8)
PLANE = Plane.from_array(PIXELS)
LEFT, RIGHT, WHOLE = (
    Region.from_box(Box(0, left, 108, right)) for left, right in ((0, 72), (216, 288), (0, 288))
)


@pytest.mark.parametrize("complete", [(), (LEFT,), (LEFT, RIGHT), (WHOLE,)])
def test_nothing_that_is_judged_is_learned(complete):
    (learned,), (judged,) = held_out.split([Example(PLANE, Marks(tuple(CENTRES), complete=complete))])
    areas = judged.marks.complete
    scored = {dot for dot in judged.marks.dots if not areas or any(area.holds(*dot) for area in areas)}
    assert bool(areas) == bool(complete)
    assert min(len(scored), len(learned.marks.dots)) >= 6
    assert not scored & set(learned.marks.dots)
    # Or the hidden cells would be learned as background.
    assert not any(known.overlap(area) for known in learned.marks.complete for area in areas)


def test_too_few_marks_are_not_checked():
    assert held_out.split([Example(PLANE, Marks(tuple(CENTRES[:5])))]) is None


def test_scores_count_misses_and_extras_in_the_area_alone():
    dots = [dot for dot in CENTRES if dot != CENTRES[0] and dot != CENTRES[1]] + [(36.0, 36.0)]
    model = Model.base().adjusted(cell_size_px=18)
    assert held_out.score(model, [Example(PLANE, Marks(tuple(dots), complete=(LEFT,)))]) == HeldOut(
        true=5, matched=4, found=6, miscount=1, areas=1
    )
    assert held_out.score(model, [Example(PLANE, Marks(tuple(dots[-3:])))]) == HeldOut(true=3, matched=2)


def test_a_random_patch_lies_in_the_plane():
    rng = np.random.default_rng(0)
    patches = {held_out.random_patch((100, 900), 20, rng) for _ in range(20)}
    assert len(patches) > 10
    assert all(patch.shape == (100, 160) and patch.clipped(Box.of((100, 900))) == patch for patch in patches)
