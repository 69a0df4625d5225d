"""Which candidates are cells, by the dots that they hold (Ramesh, section 4.2)."""

from collections.abc import Sequence

import numpy as np

from cellsel_core.arrays import BoolArray, IntArray
from cellsel_core.candidates.forest import NONE, Forest
from cellsel_core.errors import CellSelError
from cellsel_core.learning.lesson import Lesson


def dots_held(lesson: Lesson) -> IntArray:
    """How many of the marked cells' dots lie in each node."""
    forest = lesson.forest
    pixels = np.floor(lesson.truth.dots + 0.5).reshape(-1, 2)
    in_window = ((pixels >= 0) & (pixels < forest.node_of_pixel.shape)).all(axis=1)
    owners = forest.node_of_pixel[*pixels[in_window].astype(np.intp).T]
    return forest.upwards(np.bincount(owners[owners != NONE], minlength=len(forest)))


def _largest(forest: Forest, marked: BoolArray) -> BoolArray:
    largest: BoolArray = marked & (forest.downwards(marked.astype(np.intp)) == 1)
    return largest


def labels_from_dots(lesson: Lesson) -> tuple[BoolArray, BoolArray]:
    """The nodes that are cells, and the nodes whose label is known.

    On each path the cell is the largest region with exactly one dot. A region that reaches far into
    unknown ground may hide an undotted cell, so it counts only if it fits the dot's outline.
    """
    forest, dots = lesson.forest, dots_held(lesson)
    seen = forest.sums(lesson.truth.known | lesson.truth.complete) >= 0.85 * forest.areas
    is_cell = _largest(forest, (dots == 1) & (seen | (lesson.best_iou > 0.5)))
    return is_cell, forest.downwards(is_cell, np.logical_or) | seen | (dots > 1)


def require_candidates(lessons: Sequence[Lesson], cells: BoolArray) -> None:
    """Refuse to learn from a map in which few marked cells show, as with the wrong polarity or class."""
    share = cells.sum() / max(sum(len(lesson.truth.dots) for lesson in lessons), 1)
    if share < 0.3:
        raise CellSelError(
            f"Only {share:.0%} of the marked cells match a candidate region: check the method's options "
            "(maps, map_class, polarity), or use the default method."
        )
