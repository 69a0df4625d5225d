"""How well training does, judged on marks that the judged model never saw."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cellsel_core.cells import Cell, Cells
from cellsel_core.geometry import Box, Region
from cellsel_core.marks import Dot, Example, Marks
from cellsel_core.project.records import HeldOut
from cellsel_core.project.shapes import inner_point

if TYPE_CHECKING:
    from cellsel_core.model.model import Model

FEWEST_CELLS = 6
_ENOUGH_TO_LEARN = 10
_MOST_AREAS = 12
_PATCH_CELLS = 8
"""A random patch is this many cells across."""

Split = tuple[list[Example], list[Example]]
"""What to learn from, and what to be judged on."""


def split(examples: Sequence[Example]) -> Split | None:
    """Hold out complete areas, or without any a third of the cells. None if too few are marked."""
    if sum(example.marks.cell_count for example in examples) < FEWEST_CELLS:
        return None
    areas = [(index, area) for index, example in enumerate(examples) for area in example.marks.complete]
    if areas:
        spread = areas[:: 1 + (len(areas) - 1) // _MOST_AREAS]
        halves = [(index, half) for index, area in spread if (half := _half_of(area, examples[index].marks))]
        for held, needed in (spread, _ENOUGH_TO_LEARN), (spread[1::2], 3), (halves, 3):
            learned, judged = _apart(examples, held)
            if judged and sum(example.marks.cell_count for example in learned) >= needed:
                return learned, judged
    return _every_third(examples)


def score(model: Model, judged: Sequence[Example]) -> HeldOut:
    from cellsel_core.evaluation.compare import evaluate

    true = matched = found = miscount = areas = 0
    for example in judged:
        dots, complete = _dots(example.marks), example.marks.complete
        cells = _cells_near(model, example, [area.box for area in complete] or [Box.at(*dot) for dot in dots])
        for area in complete or [None]:
            wanted = [dot for dot in dots if not area or area.holds(*dot)]
            scores = evaluate(_judged(cells, dots, area), wanted)
            true, matched = true + scores.true, matched + scores.matched
            if area:
                found, miscount, areas = found + scores.found, miscount + scores.miscount, areas + 1
    return HeldOut(true, matched, found, miscount, areas)


def random_patch(shape: tuple[int, int], cell_size_px: float, rng: np.random.Generator) -> Box:
    """A place to mark fully that the user did not choose, and so did not choose for being easy."""
    height, width = (min(length, round(_PATCH_CELLS * cell_size_px)) for length in shape)
    top, left = (int(rng.integers(room + 1)) for room in (shape[0] - height, shape[1] - width))
    return Box(top, left, top + height, left + width)


def _judged(cells: Cells, dots: Sequence[Dot], area: Region | None) -> Cells:
    """A cell on the rim goes with its dot, so that a dot off its middle makes neither a miss nor an extra."""
    if area is None:
        return cells
    points = np.reshape(dots, (-1, 2))

    def counts(cell: Cell) -> bool:
        own = [dot for dot in points[cell.region.box.holding(points)] if cell.region.holds(*dot)]
        return any(area.holds(*point) for point in own or [cell.region.centre])

    return replace(cells, cells=tuple(cell for cell in cells if cell.region.overlap(area) and counts(cell)))


def _cells_near(model: Model, example: Example, boxes: Sequence[Box]) -> Cells:
    analysis = model.analyse(example.plane, keep=False)
    near = [analysis.working.working_box(box).grown(32) for box in boxes]
    tiles = [tile for tile in analysis.tiles if any(not tile.core.clipped(box).is_empty for box in near)]
    return analysis.joined((tile, analysis.found_in(tile)) for tile in tiles)


def _dots(marks: Marks) -> list[Dot]:
    return [*_loose_dots(marks), *map(inner_point, marks.outlines)]


def _loose_dots(marks: Marks) -> list[Dot]:
    return [dot for dot in marks.dots if not any(outline.holds(*dot) for outline in marks.outlines)]


def _half_of(area: Region, marks: Marks) -> Region | None:
    """The part that holds about half of its cells."""
    columns = [column for row, column in _dots(marks) if area.holds(row, column)]
    if len(columns) < 2:
        return None
    first = int(np.median(columns)) + 1 - area.left
    return Region(area.top, area.left + first, area.mask[:, first:]) if first < area.mask.shape[1] else None


def _apart(examples: Sequence[Example], held: Sequence[tuple[int, Region]]) -> Split:
    learned, judged = [], []
    for index, example in enumerate(examples):
        areas = tuple(area for owner, area in held if owner == index)
        if areas:
            judged.append(replace(example, marks=replace(example.marks, complete=areas)))
        if rest := _outside(example.marks, areas):
            learned.append(replace(example, marks=rest))
    return learned, judged


def _outside(marks: Marks, areas: Sequence[Region]) -> Marks:
    def is_clear(region: Region) -> bool:
        return not any(area.holds(*inner_point(region)) for area in areas)

    def rest_of(whole: Region) -> Region | None:
        if not (cutting := [area for area in areas if not area.box.clipped(whole.box).is_empty]):
            return whole
        # Only what lies to the left of every held-out area is kept, which takes no mask of the whole.
        mask = whole.mask[:, : max(0, min(area.left for area in cutting) - whole.left)]
        return Region(whole.top, whole.left, mask) if mask.size and mask.any() else None

    if not areas:
        return marks
    return Marks(
        tuple(dot for dot in marks.dots if not any(area.holds(*dot) for area in areas)),
        tuple(filter(is_clear, marks.outlines)),
        tuple(filter(is_clear, marks.not_cells)),
        tuple(filter(None, map(rest_of, marks.complete))),
    )


def _every_third(examples: Sequence[Example]) -> Split:
    learned, judged, turn = [], [], 0
    for example in examples:
        marks = example.marks
        cells: list[Dot | Region] = [*_loose_dots(marks), *marks.outlines]
        held = [cell for index, cell in enumerate(cells, start=turn) if index % 3 == 2]
        rest = [cell for index, cell in enumerate(cells, start=turn) if index % 3 != 2]
        turn += len(cells)
        learned.append(replace(example, marks=replace(_as_marks(rest), not_cells=marks.not_cells)))
        judged += [replace(example, marks=_as_marks(held))] * bool(held)
    return learned, judged[:: 1 + (len(judged) - 1) // _MOST_AREAS]


def _as_marks(cells: Sequence[Dot | Region]) -> Marks:
    dots = tuple(cell for cell in cells if not isinstance(cell, Region))
    return Marks(dots, tuple(cell for cell in cells if isinstance(cell, Region)))
