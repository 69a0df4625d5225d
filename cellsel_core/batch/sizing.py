"""Estimating the cell size and the nuclear channel once for a whole run, where the model has none."""

import json
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import numpy as np

from cellsel_core.atomic import replacing
from cellsel_core.batch.dispatching import Dispatcher
from cellsel_core.batch.executors import WorkerDied
from cellsel_core.batch.fingerprints import fingerprint
from cellsel_core.batch.one_thread import one_thread
from cellsel_core.batch.planning import PlannedPlane
from cellsel_core.batch.process_field import areas_of, imported_cells, source_of
from cellsel_core.batch.sources import OpenFiles, PlaneSource
from cellsel_core.errors import CellSelError
from cellsel_core.files import Backdrop
from cellsel_core.geometry import median_diameter
from cellsel_core.images.plane import Plane
from cellsel_core.images.stamps import file_stamp
from cellsel_core.progress import Progress, Reporter
from cellsel_core.segmentation.model import Guess, Model
from cellsel_core.segmentation.size_guess import guess_from, samples_of

_Parents = Model | str | None
"""The cells that a model's spots are counted in: their model, or the kind whose outlines the jobs bring."""


def with_cell_sizes(
    kinds: Mapping[str, Model | None],
    planes: Sequence[PlannedPlane],
    store: Path,
    dispatcher: Dispatcher,
    report: Reporter,
) -> dict[str, Model | None]:
    """Each model with its size, which is stored so that a resumed run has the same. The cells come first."""
    done: dict[str, Model | None] = {}
    cells = next(iter(kinds))
    for kind, model in kinds.items():
        parents = (done[cells] or cells) if done and model and model.sought == "spots" else None
        done[kind] = model and _sized(model, parents, planes, store, dispatcher, report)
    return done


def _sized(
    model: Model,
    parents: _Parents,
    planes: Sequence[PlannedPlane],
    store: Path,
    dispatcher: Dispatcher,
    report: Reporter,
) -> Model:
    if not model.needs_guess or not planes:
        return model
    samples = deque(samples_of(planes))
    while samples:
        sample = samples.popleft()
        sources = [(each.job.path, each.stamp, each.job.reading, each.job.position) for each in sample]
        outlines = [file_stamp(path) for each in sample for path in each.job.outlines.values() if parents]
        areas = [
            (each.job.areas, [*map(file_stamp, each.job.region_files + each.job.zone_files)])
            for each in sample
        ]
        note = store / f"size-{fingerprint(model, sources, parents, outlines, areas)}.txt"
        with suppress(OSError, ValueError, TypeError, CellSelError):
            return model.with_guess(Guess(*json.loads(note.read_text(encoding="ascii"))))
        waiting = partial(report, Progress("Finding the cell size", 0.02))
        waiting()
        call = partial(_guess_for, model, parents, sample)
        try:
            guess = dispatcher.call(call, [each.pixels for each in planes], waiting)
        except WorkerDied:
            samples += [sample[::2], sample[1::2]] if len(sample) > 1 else []
            continue
        if guess:
            with replacing(note) as scratch:
                scratch.write_text(json.dumps(guess), encoding="ascii")
            return model.with_guess(guess)
    return model


def readable_planes(model: Model, sample: Sequence[PlaneSource], files: OpenFiles) -> list[Plane]:
    """The planes of a sample that can be read and have the model's channels."""
    planes = []
    for source in sample:
        with suppress(CellSelError):
            model.channels_of(plane := files.plane(source)).read(plane.box.at(0, 0))
            planes.append(plane)
    return planes


def _guess_for(model: Model, parents: _Parents, sample: Sequence[PlannedPlane]) -> Guess | None:
    """The estimate from the sample's readable planes, or None if there are none."""
    with closing(OpenFiles()) as files, one_thread():
        planes, parent_sizes = [], []
        for each in sample:
            with suppress(CellSelError):
                assert each.job.position
                image = files.image(each.job.path, each.job.reading)
                backdrop = Backdrop.of(image.plane(each.job.position), image)
                for plane in readable_planes(
                    model, [source_of(each.job, areas_of(each.job, backdrop))], files
                ):
                    planes.append(plane)
                    parent_sizes += _parent_sizes(parents, each, backdrop)
        within_px = float(np.median(parent_sizes)) if parent_sizes else None
        return guess_from(model, planes, within_px)


def _parent_sizes(parents: _Parents, planned: PlannedPlane, backdrop: Backdrop) -> list[float]:
    if isinstance(parents, str):
        areas = [cell.region.area for cell in imported_cells(planned, parents, backdrop).projected()]
        return [median_diameter(np.array(areas))] if areas else []
    return [parents.cell_size_in(backdrop.plane)] if parents and parents.settings.cell_size_px else []
