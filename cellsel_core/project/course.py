"""What one training is to learn from, and what it sends back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Region
from cellsel_core.marks import Marks
from cellsel_core.model.settings import Settings
from cellsel_core.project.models import ModelFile
from cellsel_core.project.project import Project
from cellsel_core.project.records import HeldOut, Mark, Role, Sheet
from cellsel_core.project.sources import Source

_MOST_UNLABELLED = 48


class Preview(NamedTuple):
    model: ModelFile


class Trained(NamedTuple):
    model: ModelFile
    recipe: str


class Checked(NamedTuple):
    scores: HeldOut


def training_marks(marks: Iterable[Mark]) -> Marks:
    marks = list(marks)

    def regions(role: Role) -> tuple[Region, ...]:
        return tuple(mark.region for mark in marks if mark.role == role and mark.region)

    dots = tuple(mark.dot for mark in marks if mark.dot is not None)
    return Marks(dots, regions(Role.OUTLINE), regions(Role.NOT_CELL), regions(Role.COMPLETE))


@dataclass(frozen=True)
class Course:
    """`recipe` is the project's for these marks and settings."""

    marked: Sequence[tuple[Source, Marks]]
    unlabelled: Sequence[Source]
    settings: Settings
    recipe: str
    sensitivity: float

    @classmethod
    def of(cls, project: Project, kind: int) -> Course:
        tallies, chosen = project.tallies(kind), project.kinds[kind]
        if not any(tally.cells for tally in tallies.values()):
            raise CellSelError("No cell is marked yet: click a few in the Annotate panel first.")
        marked = [
            (project.source(place), marks)
            for place in tallies
            if (marks := training_marks(project.marks(Sheet(kind, place)).values()))
        ]
        others = (
            [place for place in project.places() if place not in tallies] if chosen.use_unlabelled else []
        )
        unlabelled = [project.source(place) for place in others[:: 1 + len(others) // _MOST_UNLABELLED]]
        return cls(marked, unlabelled, chosen.settings, project.recipe(kind), chosen.sensitivity)


def course_in(path: Path, kind: int) -> Course:
    """Read afresh from the file, for another thread or process."""
    with Project(path, only_read=True) as project:
        return Course.of(project, kind)
