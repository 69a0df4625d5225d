"""The user's marks laid over the model's cells.

Ids follow from the model's cells and from each mark alone, so an edit never renumbers another cell. The
model's cells are 1 to n, and the pieces of cell 12 are 1012, 2012 and so on. A cell of the user's takes
the id of the one that it replaces, or else a free one by its mark's number: n + 1 for the first.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cellsel_core.arrays import BoolArray, FloatArray, Shape
from cellsel_core.cells import Cell, Cells
from cellsel_core.geometry import Box, Region
from cellsel_core.marks import Dot
from cellsel_core.project.claims import Claim, Piece, Pieces, leftovers, pointed_at
from cellsel_core.project.packed import Packed, touching
from cellsel_core.project.records import Mark, Role
from cellsel_core.project.shapes import without

_SAME_CELL_IOU = 0.7


@dataclass(frozen=True, eq=False)
class Corrected:
    """The cells of a plane: those of `found` that are `kept` as they are, and the `others`.

    `confirmed` are those of `found` that stand for a dot. `mark_of` gives the mark of each cell of the
    user's. `unoutlined` dots wait for the model, as do the `vacancies`: those of `found` that gave way, and
    whose pieces are not known yet.
    """

    shape: Shape
    found: Packed
    kept: BoolArray
    confirmed: BoolArray
    others: tuple[Cell, ...]
    mark_of: Mapping[int, int]
    unoutlined: tuple[int, ...]
    vacancies: tuple[int, ...]

    def __len__(self) -> int:
        return int(self.kept.sum()) + len(self.others)

    @property
    def users_count(self) -> int:
        return int((self.kept & self.confirmed).sum()) + sum(cell.by_user for cell in self.others)

    @cached_property
    def packed_others(self) -> Packed:
        return Packed.of([cell.region for cell in self.others])

    @cached_property
    def ids(self) -> list[int]:
        return [*(np.flatnonzero(self.kept) + 1).tolist(), *(cell.id for cell in self.others)]

    @cached_property
    def centres(self) -> FloatArray:
        """In the order of `ids`."""
        return np.concatenate([self.found.centres[self.kept], self.packed_others.centres])

    def with_ids(self, ids: Iterable[int]) -> list[Cell]:
        wanted = set(ids)
        indices = sorted(at - 1 for at in wanted if 0 < at <= len(self.found) and self.kept[at - 1])
        return self._found_cells(indices) + [cell for cell in self.others if cell.id in wanted]

    def cell_at(self, row: float, column: float) -> Cell | None:
        if (index := self.packed_others.index_at(row, column)) is not None:
            return self.others[index]
        index = self.found.index_at(row, column)
        return self._found_cells([index])[0] if index is not None and self.kept[index] else None

    def cells_near(self, box: Box) -> list[Cell]:
        near = touching(self.found.boxes, box)
        others = [self.others[index] for index in touching(self.packed_others.boxes, box)]
        return self._found_cells(near[self.kept[near]].tolist()) + others

    def cells_under(self, region: Region) -> list[Cell]:
        return [cell for cell in self.cells_near(region.box) if cell.region.overlap(region)]

    def cells(self) -> Cells:
        return Cells(self.shape, tuple(sorted(self.with_ids(self.ids), key=lambda cell: cell.id)))

    def _found_cells(self, indices: Sequence[int]) -> list[Cell]:
        return [
            Cell(index + 1, region, float(self.found.confidences[index]), bool(self.confirmed[index]))
            for index, region in zip(indices, self.found.regions(indices), strict=True)
        ]


class Corrector:
    """For the cells that the project's model `model` found. It remembers what each mark touches."""

    def __init__(self, shape: Shape, found: Packed, model: int) -> None:
        self.shape, self.found, self.model = shape, found, model
        self.pieces: dict[int, Pieces] = {}
        self._stride: int = 10 ** len(str(2 * len(found) + 100))
        self._known_claims: dict[tuple[int, tuple[Mark, ...]], Claim] = {}
        self._known_leftovers: dict[tuple[int, Claim], list[tuple[int, Piece]]] = {}
        self._overlaps: dict[tuple[Mark, bool], dict[int, int]] = {}
        self._hosts: dict[Mark, int | None] = {}

    def corrected(self, marks: Mapping[int, Mark]) -> Corrected:
        marks = _without_dots_in_outlines(marks)
        adopted = self._adoptions(marks)
        claims = self._claims(mark for number, mark in marks.items() if number not in adopted)
        if lost := {number for number, host in adopted.items() if host in claims and claims[host].displaces}:
            adopted = {number: host for number, host in adopted.items() if number not in lost}
            claims = self._claims(mark for number, mark in marks.items() if number not in adopted)
        excluded, complete = (_Zone(marks, role) for role in (Role.EXCLUDED, Role.COMPLETE))
        confirmed = np.zeros(len(self.found), bool)
        confirmed[list(adopted.values())] = True
        kept = confirmed | ~complete.holding(self.found.centres)

        displaced = {index for index, claim in claims.items() if claim.displaces}
        others, mark_of = self._users_cells(marks, adopted, displaced, excluded)
        mark_of |= {host + 1: number for number, host in adopted.items()}
        for index, claim in claims.items():
            if index not in displaced:
                if not self._is_trimmed(index, claim):
                    continue
                if kept[index] and (rest := without(self.found.region(index), claim.cells)):
                    confidence = float(self.found.confidences[index])
                    others.append(Cell(index + 1, rest, confidence, bool(confirmed[index])))
            kept[index] = False
        vacated = {index: claim for index, claim in claims.items() if claim.leaves_pieces}
        others += self._leftovers(vacated, mark_of, complete)
        unoutlined = tuple(
            number
            for number, mark in marks.items()
            if mark.region is None and (number not in adopted or mark.under is not None)
        )
        waiting = tuple(index for index in vacated if index not in self.pieces)
        return Corrected(self.shape, self.found, kept, confirmed, tuple(others), mark_of, unoutlined, waiting)

    def _adoptions(self, marks: Mapping[int, Mark]) -> dict[int, int]:
        """A dot that is alone in a cell stands for it, unless it got its own outline under this model."""
        hosts = {number: self._host(mark) for number, mark in marks.items() if mark.role == Role.DOT}
        dots_in = Counter(hosts.values())
        return {
            number: host
            for number, host in hosts.items()
            if host is not None
            and dots_in[host] == 1
            and (marks[number].region is None or marks[number].under != self.model)
        }

    def _claims(self, marks: Iterable[Mark]) -> dict[int, Claim]:
        touched: dict[int, list[Mark]] = defaultdict(list)
        for mark in marks:
            if mark.role != Role.COMPLETE:
                own = self._overlapped(mark, _region_of(mark, self.shape), False)
                for index in own.keys() | self._overlapped(mark, mark.covers, True).keys():
                    touched[index].append(mark)
        return {index: self._claim(index, tuple(on_it)) for index, on_it in touched.items()}

    def _claim(self, index: int, marks: tuple[Mark, ...]) -> Claim:
        if (claim := self._known_claims.get((index, marks))) is None:
            if len(marks) > 1 or marks[0].covers:
                claim = Claim.on(self.found.region(index), marks)
            else:
                # The usual case, which thousands of imported marks must pass quickly.
                pixels = self._overlaps[marks[0], False][index]
                claim = Claim(marks, pixels, int(self.found.areas[index]), bool(pointed_at(marks[0])))
            self._known_claims[index, marks] = claim
        return claim

    def _is_trimmed(self, index: int, claim: Claim) -> bool:
        return any(mark.is_cell and index in self._overlaps[mark, False] for mark in claim.marks)

    def _users_cells(
        self, marks: Mapping[int, Mark], adopted: Mapping[int, int], displaced: set[int], excluded: _Zone
    ) -> tuple[list[Cell], dict[int, int]]:
        cells, mark_of = [], {}
        for number, mark in marks.items():
            if mark.is_cell and number not in adopted:
                region = _region_of(mark, self.shape)
                heirs = (at for at in self._replaced_by(mark, region) if self._index_of(at) in displaced)
                cell_id = next((at for at in heirs if at not in mark_of), self._free_id(number))
                mark_of[cell_id] = number
                if not excluded.covers(region if mark.dot is None else _pixel_of(mark.dot, self.shape)):
                    cells.append(Cell(cell_id, region, by_user=True))
        return cells, mark_of

    def _replaced_by(self, mark: Mark, region: Region) -> list[int]:
        if mark.inherits and self._index_of(mark.inherits) in self._overlapped(mark, mark.covers, True):
            return [mark.inherits]
        return [
            index + 1
            for index, shared in self._overlapped(mark, region, False).items()
            if mark.covers is None
            and shared > _SAME_CELL_IOU * (region.area + self.found.areas[index] - shared)
        ]

    def _index_of(self, cell_id: int) -> int:
        """Of the model's cell that has this id, or a piece with it."""
        return (cell_id - 1) % self._stride

    def _free_id(self, number: int) -> int:
        """Counting only the ids that no cell or piece of the model's can have."""
        strides, rest = divmod(number - 1, self._stride - len(self.found))
        return strides * self._stride + len(self.found) + 1 + rest

    def _leftovers(
        self, vacated: Mapping[int, Claim], used: Mapping[int, int], complete: _Zone
    ) -> list[Cell]:
        cells = []
        for index, claim in vacated.items():
            if not (pieces := self.pieces.get(index)):
                continue
            if (index, claim) not in self._known_leftovers:
                self._known_leftovers[index, claim] = list(leftovers(pieces, claim.marks))
            for number, piece in self._known_leftovers[index, claim]:
                cell_id = index + 1 + number * self._stride
                # A mark may have inherited it from another model's piece.
                while cell_id in used:
                    cell_id += len(pieces) * self._stride
                if not complete.holding(np.array([piece.region.centre]))[0]:
                    cells.append(Cell(cell_id, piece.region, piece.confidence))
        return cells

    def _host(self, mark: Mark) -> int | None:
        assert mark.dot is not None
        if mark not in self._hosts:
            self._hosts[mark] = self.found.index_at(*mark.dot) if len(self.found) else None
        return self._hosts[mark]

    def _overlapped(self, mark: Mark, region: Region | None, is_cover: bool) -> dict[int, int]:
        if region is None or not len(self.found):
            return {}
        if (mark, is_cover) not in self._overlaps:
            self._overlaps[mark, is_cover] = self.found.overlaps(region)
        return self._overlaps[mark, is_cover]


class _Zone:
    """The marks of one role."""

    def __init__(self, marks: Mapping[int, Mark], role: Role) -> None:
        self._regions = [mark.region for mark in marks.values() if mark.role == role and mark.region]
        self._boxes = np.array([region.box for region in self._regions], np.int64).reshape(-1, 4)

    def holding(self, points: FloatArray) -> BoolArray:
        held = np.zeros(len(points), bool)
        for region in self._regions if len(points) else ():
            near = np.flatnonzero(region.box.holding(points))
            held[near] |= region.mask[tuple((points[near] + 0.5 - region.box[:2]).astype(int).T)]
        return held

    def covers(self, region: Region) -> bool:
        near = touching(self._boxes, region.box) if self._regions else ()
        return 2 * sum(region.overlap(self._regions[index]) for index in near) > region.area


def dots_of(marks: Mapping[int, Mark]) -> dict[int, Dot]:
    return {number: mark.dot for number, mark in marks.items() if mark.dot is not None}


def _region_of(mark: Mark, shape: Shape) -> Region:
    """A dot that waits for its outline counts already, as its pixel."""
    if mark.region is not None:
        return mark.region
    assert mark.dot is not None
    return _pixel_of(mark.dot, shape)


def _pixel_of(dot: Dot, shape: Shape) -> Region:
    return Region.from_box(Box.at(min(dot[0], shape[0] - 1), min(dot[1], shape[1] - 1)))


def _without_dots_in_outlines(marks: Mapping[int, Mark]) -> Mapping[int, Mark]:
    """A cell that has both is one cell."""
    dots = dots_of(marks)
    held = _Zone(marks, Role.OUTLINE).holding(np.array(list(dots.values())).reshape(-1, 2))
    twice = {number for number, is_held in zip(dots, held, strict=True) if is_held}
    return {number: mark for number, mark in marks.items() if number not in twice}


def with_outlines(marks: Mapping[int, Mark], outlines: Mapping[int, Region], model: int) -> dict[int, Mark]:
    """The dots with their new outlines, which keep off the user's other cells."""
    cells = [mark.region for mark in marks.values() if mark.is_cell and mark.region]
    boxes = np.zeros((len(cells) + len(outlines), 4), np.int64)
    boxes[: len(cells)] = np.reshape([region.box for region in cells], (-1, 4))
    filled = {}
    for number, outline in outlines.items():
        region = without(outline, (cells[index] for index in touching(boxes, outline.box))) or outline
        filled[number] = replace(marks[number], region=region, under=model)
        boxes[len(cells)] = region.box
        cells.append(region)
    return filled
