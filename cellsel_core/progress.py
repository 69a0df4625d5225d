"""Progress reports from long jobs to a front end."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """`fraction` is of the whole job, from 0 to 1; `stage` is in words for users."""

    stage: str
    fraction: float
    loss: float | None = None


Reporter = Callable[[Progress], None]
"""Called often. It cancels the job by raising."""


def silent(progress: Progress) -> None:
    """The reporter for callers that do not watch."""


def part_of(report: Reporter, start: float, end: float) -> Reporter:
    """A reporter for a step that fills the span from `start` to `end` of the job."""
    return lambda step: report(Progress(step.stage, start + (end - start) * step.fraction, step.loss))


def renamed(report: Reporter, stage: str) -> Reporter:
    """A reporter for work that starts again, whose `stage` says why the progress went back."""
    return lambda step: report(Progress(stage, step.fraction, step.loss))
