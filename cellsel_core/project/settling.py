"""The part of correcting that needs the model. The window and the batch both come here."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from cellsel_core.geometry import Region
from cellsel_core.images.tiles import Tile
from cellsel_core.maps.dots import outline_of_dot
from cellsel_core.marks import Dot
from cellsel_core.model import readings
from cellsel_core.model.analysis import Analysis
from cellsel_core.project import shapes
from cellsel_core.project.correcting import Corrected, Corrector, Refill, dots_of, with_outlines
from cellsel_core.project.packed import Packed
from cellsel_core.project.records import Mark

_SMALLEST_REST = 0.7
"""A refill that loses more of itself to the user's cells is dropped."""


def outlines_of_dots(
    analysis: Analysis, dots: Mapping[int, Dot], wanted: Sequence[int], *, use_forest: bool = False
) -> Iterator[tuple[int, Region]]:
    points, numbers = np.array(list(dots.values())), list(dots)
    reach = 80 / analysis.working.scale
    for number in wanted:
        near = np.flatnonzero(np.abs(points - dots[number]).max(axis=1) < reach)
        neighbours = tuple(dots[numbers[index]] for index in near if dots[numbers[index]] != dots[number])
        candidate = readings.unpicked_candidate(analysis, dots[number], neighbours) if use_forest else None
        yield number, candidate or outline_of_dot(analysis.working, dots[number], neighbours)


def refills_of(analysis: Analysis, vacated: Sequence[tuple[Region, Sequence[Region]]]) -> list[Refill]:
    """For each of the model's cells and the regions that it gave way to, what is left to find in it."""
    by_tile: dict[Tile, list[int]] = defaultdict(list)
    for index, (cell, _) in enumerate(vacated):
        by_tile[readings.tile_at(analysis, cell.centre)].append(index)
    refills: list[list[tuple[Region, float]]] = [[] for _ in vacated]
    for tile, indices in by_tile.items():
        cells = [vacated[index][0] for index in indices]
        taken = [region for index in indices for region in vacated[index][1]]
        packed = Packed.of(cells)
        for region, confidence in readings.refills(analysis, tile, cells, taken):
            if shared := packed.overlaps(region):
                index = indices[max(shared, key=shared.__getitem__)]
                cell, others = vacated[index]
                within = Region.from_mask(region.mask & cell.mask_in(region.box), region.top, region.left)
                parts = shapes.parts_of(within and shapes.without(within, others))
                if parts and parts[0].area >= _SMALLEST_REST * region.area:
                    refills[index].append((parts[0], confidence))
    return [tuple(sorted(found, key=lambda pair: -pair[0].area)) for found in refills]


def settled(analysis: Analysis, found: Packed, marks: Mapping[int, Mark], model: int) -> Corrected:
    """The model's cells after every mark has had its say."""
    corrector = Corrector(analysis.working.plane.shape, found, model)
    while (shown := corrector.corrected(marks)).unoutlined:
        outlines = dict(outlines_of_dots(analysis, dots_of(marks), shown.unoutlined))
        marks = {**marks, **with_outlines(marks, outlines, model)}
    vacated = [(found.region(vacancy.cell), vacancy.taken) for vacancy in shown.vacancies]
    corrector.refills.update(zip(shown.vacancies, refills_of(analysis, vacated), strict=True))
    return corrector.corrected(marks)
