"""What marks take of one of the model's cells, and which of its pieces are left when it gives way."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cellsel_core.geometry import Region
from cellsel_core.marks import Dot
from cellsel_core.project.records import Mark, Role
from cellsel_core.project.shapes import without

_DISPLACING_SHARE = 0.3
"""A cell or piece with more of its area under marks gives way."""
SMALLEST_PIECE = 0.1
"""As a share of the model's cell."""


class Piece(NamedTuple):
    """A cell that the model would see if the piece numbered `within` were none. 0 is the whole cell."""

    region: Region
    confidence: float
    within: int = 0


Pieces = tuple[Piece, ...]
"""Of one cell, numbered from 1, each after the one that it lies within. They depend on no mark."""


class Claim(NamedTuple):
    """The `marks` that touch a region of `area` pixels, and how many of those they cover between them."""

    marks: tuple[Mark, ...]
    pixels: int
    area: int
    is_pointed_at: bool

    @classmethod
    def on(cls, region: Region, marks: Sequence[Mark]) -> Claim:
        rest = without(region, (part for mark in marks for part in (mark.region, mark.covers) if part))
        is_pointed_at = any(region.holds(*point) for mark in marks if (point := pointed_at(mark)))
        return cls(tuple(marks), region.area - (rest.area if rest else 0), region.area, is_pointed_at)

    @property
    def displaces(self) -> bool:
        return self.is_pointed_at or self._is_large

    @property
    def leaves_pieces(self) -> bool:
        """With fewer pixels left, even the smallest piece would give way."""
        return (
            self._is_large and self.area - self.pixels >= (1 - _DISPLACING_SHARE) * SMALLEST_PIECE * self.area
        )

    @property
    def cells(self) -> list[Region]:
        return [mark.region for mark in self.marks if mark.is_cell and mark.region]

    @property
    def _is_large(self) -> bool:
        return self.pixels > _DISPLACING_SHARE * self.area


def pointed_at(mark: Mark) -> Dot | None:
    """A click of "not a cell", or a dot with no outline yet, stands for all of the cell that it lies in."""
    if mark.region is None:
        return mark.dot
    return mark.region.box[:2] if mark.role == Role.NOT_CELL and mark.region.mask.size == 1 else None


def leftovers(pieces: Pieces, marks: Sequence[Mark]) -> Iterator[tuple[int, Piece]]:
    """By number, those that stand in for a cell that gave way. Each answers only to the marks on it."""
    opened = {0}
    for number, piece in enumerate(pieces, start=1):
        if piece.within in opened:
            claim = Claim.on(piece.region, marks)
            if claim.leaves_pieces:
                opened.add(number)
            elif not claim.displaces and (rest := without(piece.region, claim.cells)):
                yield number, piece._replace(region=rest)
