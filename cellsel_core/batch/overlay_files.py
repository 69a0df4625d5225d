"""The folder of overlays. They are drawn last, since the contrast and thresholds are the whole run's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cellsel_core.batch.dispatching import Dispatcher
from cellsel_core.batch.fingerprints import fingerprint
from cellsel_core.batch.planning import PlannedPlane
from cellsel_core.batch.process_field import Outcome, for_each_plane
from cellsel_core.files import Exporter
from cellsel_core.images.reading import ImageFile
from cellsel_core.images.stamps import file_stamp
from cellsel_core.progress import Progress, Reporter
from cellsel_core.results.experiment import Results
from cellsel_core.results.records import Record

if TYPE_CHECKING:
    from cellsel_core.results.export.contrast import Contrast
    from cellsel_core.results.export.overlays import Positives


@dataclass(frozen=True)
class _Task:
    """`source` is a fingerprint of all that the overlay is drawn from."""

    plane: PlannedPlane
    record: Record
    positives: Positives
    path: Path
    source: str

    @property
    def is_done(self) -> bool:
        with suppress(OSError):
            return self._note.read_bytes() == self._state
        return False

    def note_done(self) -> None:
        with suppress(OSError):
            self._note.write_bytes(self._state)

    @property
    def _note(self) -> Path:
        return self.record.path.with_suffix(".overlay")

    @property
    def _state(self) -> bytes:
        return f"{self.source} {file_stamp(self.path)}".encode()


def overlay_paths(
    planes: Sequence[PlannedPlane], out: Path, exporter: Exporter, *, wanted: bool
) -> dict[int, Path]:
    """The overlays to draw, by plane index. An earlier run's are redrawn even if they are not `wanted`."""
    if not (wanted or (out / "overlays").is_dir()):
        return {}
    paths = {index: out / "overlays" / f"{plane.name}.jpg" for index, plane in enumerate(planes)}
    return {index: path for index, path in paths.items() if wanted or exporter.is_ours(path)}


def write_overlays(
    paths: Mapping[int, Path],
    planes: Sequence[PlannedPlane],
    results: Results,
    exporter: Exporter,
    dispatcher: Dispatcher,
    report: Reporter,
) -> Results:
    """The results, with a problem for each plane whose overlay could not be saved."""
    from cellsel_core.results.export.contrast import Contrast
    from cellsel_core.results.export.overlays import positives_of

    report(Progress("Drawing overlays", 0))
    contrast, entries, tasks = Contrast.of(results), results.entries, {}
    for index, path in paths.items():
        if (record := entries[index].record) is None:
            exporter.remove(path)
            continue
        positives = positives_of(results, entries[index])
        task = _Task(
            planes[index], record, positives, path, fingerprint(file_stamp(record.path), contrast, positives)
        )
        if not task.is_done:
            tasks[index] = task
    work = partial(for_each_plane, partial(_draw, contrast, exporter))
    outcomes = dispatcher.work(work, list(tasks.values()), report, "Drawing overlays")
    problems = {
        index: outcome.problem for index, outcome in zip(tasks, outcomes, strict=True) if outcome.problem
    }
    for index in problems:
        exporter.remove(paths[index])
    return results.with_problems(problems)


def _draw(contrast: Contrast, exporter: Exporter, task: _Task, image: ImageFile, _: Reporter) -> Outcome:
    from cellsel_core.results.export.overlays import LARGEST_SIDE, overlay

    assert task.plane.job.position
    picture = overlay(
        image.plane(task.plane.job.position), task.record, contrast, task.positives, LARGEST_SIDE
    )
    with exporter.writing(task.path) as scratch:
        scratch.write_bytes(picture)
    task.note_done()
    return Outcome()
