"""Expanding jobs into planes, each with a unique name for its result files."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from cellsel_core.arrays import Shape
from cellsel_core.batch.frame_candidates import CandidatesFile
from cellsel_core.batch.jobs import Job
from cellsel_core.errors import CellSelError
from cellsel_core.files.naming import full_path, made_unique, output_names, plane_suffixes, relative_paths
from cellsel_core.images.reading import ImageFile, open_image
from cellsel_core.images.stamps import image_stamp
from cellsel_core.progress import Progress, Reporter
from cellsel_core.results.groups.conditions import from_folders
from cellsel_core.tracking.movies import MovieFrame


@dataclass(frozen=True, slots=True)
class PlannedPlane:
    """A job of one plane. Tables call it `image`, and result files `name`. `stamp` changes with its file.

    Once it has been tracked, it has its `frame`, and its cells are those chosen among its `candidates`.
    """

    job: Job
    image: str
    name: str
    stamp: str
    shape: Shape
    series_name: str
    frame_interval_s: float | None = None
    depth: int = 1
    frame: MovieFrame | None = None
    candidates: CandidatesFile | None = None

    @property
    def pixels(self) -> int:
        """In all the slices of a volume."""
        return self.depth * math.prod(self.shape)


class _OpenedPlane(NamedTuple):
    """A job with what its file's metadata say. `series_name` is empty in a file of one series."""

    job: Job
    shape: Shape = (0, 0)
    series_name: str = ""
    frame_interval_s: float | None = None
    depth: int = 1


def plan(jobs: Sequence[Job], report: Reporter) -> list[PlannedPlane]:
    """Reads only the files' metadata. A file that cannot be opened keeps one job, with its problem."""
    by_file: dict[Path, list[Job]] = defaultdict(list)
    for job in jobs:
        by_file[full_path(job.path)].append(job)
    files = list(by_file)
    # A channel's folder is no condition, and a channel's name no part of a result's.
    named = [by_file[path][0].reading.named(path) for path in files]
    labels = zip(files, relative_paths(files), output_names(named), from_folders(named), strict=True)
    planned = []
    for done, (path, image, name, (condition, replicate)) in enumerate(labels):
        report(Progress("Opening images", done / len(files)))
        planes, companions = _planes_of(path, by_file[path])
        # Stamped before its pixels are read, so that a change during the run is seen by the next.
        stamp = image_stamp(path, companions)
        positions = [each.job.position for each in planes if each.job.position]
        suffixes = dict(zip(positions, plane_suffixes(positions), strict=True))
        for job, shape, series_name, interval, depth in planes:
            job = job.with_default_group(condition, replicate)
            suffix = suffixes[job.position] if job.position else ""
            planned.append(
                PlannedPlane(job, image.as_posix(), name + suffix, stamp, shape, series_name, interval, depth)
            )
    # The second time point of `a.tif` would otherwise share its name with `a_t2.tif`.
    names = made_unique([each.name for each in planned])
    return [replace(each, name=name) for each, name in zip(planned, names, strict=True)]


def _planes_of(path: Path, jobs: Sequence[Job]) -> tuple[list[_OpenedPlane], list[Path]]:
    """The planes, and the other files that hold their pixels."""
    planes: list[_OpenedPlane] = []
    companions: list[Path] = []
    for reading in dict.fromkeys(job.reading for job in jobs):
        alike = [replace(job, path=path) for job in jobs if job.reading == reading]
        try:
            with open_image(path, reading) as image:
                companions = image.companions
                planes += [plane for job in alike for plane in _planes_in(image, job)]
        except CellSelError as error:
            planes += (_OpenedPlane(replace(job, problem=str(error))) for job in alike)
    return planes, companions


def _planes_in(image: ImageFile, job: Job) -> Iterator[_OpenedPlane]:
    positions = [job.position] if job.position else image.positions()
    # A count for a whole file is not one for each of its planes.
    manual_count = job.manual_count if len(positions) == 1 else None
    for position in positions:
        layout = image.layout(position.series)
        name = layout.name if len(image.layouts) > 1 else ""
        yield _OpenedPlane(
            replace(job, position=position, manual_count=manual_count),
            layout.shape,
            name,
            layout.calibration.frame_interval_s,
            layout.size("Z") if job.reading.z == "3d" else 1,
        )
