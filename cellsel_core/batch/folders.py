"""Jobs for folders of images, with the regions, outlines, conditions and counts that lie beside them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from cellsel_core.batch.groups import by_plane, with_conditions, with_manual_counts
from cellsel_core.batch.jobs import Job
from cellsel_core.batch.result_images import is_result_among
from cellsel_core.errors import CellSelError, Message, Remedy
from cellsel_core.files import Backdrop
from cellsel_core.files.annotations import DEFAULT_IMPORTING, Importing, ignore_note
from cellsel_core.files.loading import ROI_ENDINGS
from cellsel_core.files.marks_folder import files_by_plane, marked_planes, match_marks
from cellsel_core.files.naming import full_path, named_place, plane_suffixes
from cellsel_core.files.qupath.geojson_reading import GEOJSON_ENDINGS
from cellsel_core.images.fields.grouping import group_files
from cellsel_core.images.finding import COMPLETE, NOT_CELLS, role_of
from cellsel_core.images.plane import Position
from cellsel_core.images.reading import Reading, find_images, open_image
from cellsel_core.results.areas import Area, Coverage, read_areas

CELLS = "cells"


@dataclass(frozen=True)
class CompanionPaths:
    """The inputs besides the images. Each is a folder with a file named like each image, or one for all.

    `column_roles` says, by header, what columns of the tables of conditions and manual counts are.
    """

    cells: Path | None = None
    regions: Path | None = None
    zones: Path | None = None
    conditions: Path | None = None
    manual_counts: Path | None = None
    maps: Path | None = None
    importing: Importing = DEFAULT_IMPORTING
    column_roles: Mapping[str, str] = field(default_factory=dict)


class _Files(NamedTuple):
    """The companion files of one image, or of one plane."""

    cells: Sequence[Path]
    regions: Sequence[Path]
    zones: Sequence[Path]


def jobs_for(
    paths: Sequence[Path], reading: Reading, companions: CompanionPaths, pattern: str | None = None
) -> list[Job]:
    """The jobs for the fields in files and folders, each with its own share of the `companions`.

    `pattern` is as for `find_fields`.
    """
    fields = group_files(_images_among(paths, companions), pattern).decided(companions.importing.note)
    images = [Job(each.path, each.reading(reading), well_site=each.well_site) for each in fields]
    cells, regions = (_matched(source, images) for source in (companions.cells, companions.regions))
    # An image may lack these two, so a misspelt name would otherwise go unnoticed.
    zones, marks = (
        _matched(source, images, companions.importing.note)
        for source in (companions.zones, companions.manual_counts)
    )
    # A label image beside its image is no image to run on.
    images = [job for job in images if all(job.path in each for each in (cells, regions, zones, marks))]
    if companions.cells and companions.cells.is_file() and len(images) > 1:
        raise CellSelError(
            f"{companions.cells} is one file of cells for {len(images)} images: give a folder."
        )
    jobs = [
        job
        for whole in images
        for job in _jobs_of(
            whole, _Files(cells[whole.path], regions[whole.path], zones[whole.path]), companions
        )
    ]
    jobs = _with_typed_conditions(jobs, companions)
    if (counts := companions.manual_counts) is None:
        return jobs
    if counts.is_dir():
        return counts_from(counts, jobs, companions.importing)
    return with_manual_counts(jobs, counts, companions.importing.note, companions.column_roles)


def jobs_for_labels(paths: Sequence[Path], reading: Reading, companions: CompanionPaths) -> list[Job]:
    """The jobs for label images that stand in for their own images. Of `companions`, conditions are used."""
    jobs = [Job(path, reading, outlines={CELLS: full_path(path)}) for path in find_images(paths)]
    return _with_typed_conditions(jobs, companions)


def _with_typed_conditions(jobs: list[Job], companions: CompanionPaths) -> list[Job]:
    table, note = companions.conditions, companions.importing.note
    return with_conditions(jobs, table, note, companions.column_roles) if table else jobs


def _jobs_of(whole: Job, files: _Files, companions: CompanionPaths) -> list[Job]:
    """Each plane of a stack may have files of its own, named as a run names them."""
    if any(files):
        # A file that cannot be opened is reported when it is run.
        with suppress(CellSelError), open_image(whole.path, whole.reading) as image:
            positions, parts = image.positions(), [files_by_plane(each, image) for each in files]
            series = 1 if whole.reading.series else len(image.layouts)
            return [
                _with_files(
                    replace(whole, position=at),
                    _Files(*(part[at] for part in parts)),
                    companions,
                    suffix,
                    series,
                )
                for at, suffix in zip(positions, plane_suffixes(positions), strict=True)
            ]
    return [_with_files(whole, files, companions, "", 1)]


def _with_files(job: Job, files: _Files, companions: CompanionPaths, suffix: str, series: int) -> Job:
    """`series` is how many of the file's series are in use."""
    problem, image = "", job.path
    for source, own, what in (
        (companions.regions, files.regions, "regions"),
        (companions.cells, files.cells, CELLS),
    ):
        if source and not own:
            problem = f"{source} has no {what} for {image}, such as {image.stem}{suffix}.zip."
    if len(files.cells) > 1:
        problem = f"{files.cells[0]} and {files.cells[1]} both give the cells of {image}."
    # One file of regions is meant for every field. Other ROIs were drawn on one, and do not record which.
    drawn = list(files.cells)
    for source, own in (companions.regions, files.regions), (companions.zones, files.zones):
        drawn += own if source and source.is_dir() else ()
    for file in drawn if series > 1 else ():
        if (
            file.suffix.lower() in (*ROI_ENDINGS, *GEOJSON_ENDINGS, ".txt")
            and not named_place(file, image).series
        ):
            problem = Message(
                f"{file} does not say on which of the {series} series of {image} it was drawn",
                Remedy.NAME_FOR_SERIES,
                f"{image.stem}_s1{file.suffix}",
            )
    return replace(
        job,
        region_files=tuple(files.regions),
        zone_files=tuple(files.zones),
        outlines={CELLS: files.cells[0]} if files.cells else {},
        outline_kinds=companions.importing.kinds,
        problem=problem,
    )


def find_originals(paths: Sequence[Path]) -> list[Path]:
    """As `find_images`, without the pictures that a run wrote, unless `paths` names them one by one."""
    found, named = find_images(paths), set(map(full_path, paths))
    originals = set(without_results(found))
    images = [path for path in found if path in originals or full_path(path) in named]
    if not images:
        raise CellSelError(f"{paths[0]} holds no images, only results.")
    return images


def without_results(images: Sequence[Path]) -> list[Path]:
    """Without the label images, overlays and plots that a run has written."""
    return [path for path, is_result in zip(images, is_result_among(images), strict=True) if not is_result]


def areas_from(source: Path, jobs: Sequence[Job]) -> list[list[Area]]:
    """For each job of one plane, the regions that a file, or its file in a folder, gives it."""
    files = _matched(source, jobs)
    found: dict[tuple[Path, Position | None], list[Area]] = defaultdict(list)
    for (path, reading), positions in _by_file(jobs).items():
        if files.get(path):
            with open_image(path, reading) as image:
                own = files_by_plane(files[path], image)
                for position in positions:
                    backdrop = Backdrop.of(image.plane(position), image)
                    areas = [area for file in own.get(position, ()) for area in read_areas(file, backdrop)]
                    # Refuses a region that lies outside the plane.
                    Coverage.of(areas, backdrop.plane)
                    found[path, position] = areas
    return [found[job.path, job.position] for job in jobs]


def counts_from(folder: Path, jobs: Sequence[Job], importing: Importing = DEFAULT_IMPORTING) -> list[Job]:
    """The jobs, with the number of marks in `folder` as the manual count of each plane that was marked."""
    files = _matched(folder, jobs)
    planes = [plane for job in jobs for plane in (by_plane(job) if files.get(job.path) else [job])]
    counts: dict[tuple[Path, Position | None], int] = {}
    for path, reading in _by_file(planes):
        if files.get(path):
            with open_image(path, reading) as image:
                for plane, marks in marked_planes(files[path], image, importing, complete=True):
                    counts[path, plane.position] = marks.cell_count
    return [replace(job, manual_count=counts.get((job.path, job.position))) for job in planes]


def _by_file(jobs: Sequence[Job]) -> dict[tuple[Path, Reading], list[Position]]:
    positions = defaultdict(list)
    for job in jobs:
        if job.position:
            positions[job.path, job.reading].append(job.position)
    return positions


def _images_among(paths: Sequence[Path], companions: CompanionPaths) -> list[Path]:
    """The companions' own folders may lie among the images."""
    named = {full_path(path) for path in paths}
    others = {
        full_path(source)
        for source in vars(companions).values()
        if isinstance(source, Path) and not any(path.is_relative_to(full_path(source)) for path in named)
    }
    images = [
        path
        for path in find_originals(paths)
        if full_path(path) in named or others.isdisjoint((full_path(path), *full_path(path).parents))
    ]
    if not images:
        raise CellSelError(f"{paths[0]} holds no images, only the files that go with them.")
    return images


def _matched(
    source: Path | None, jobs: Sequence[Job], note: Callable[[str], None] = ignore_note
) -> dict[Path, tuple[Path, ...]]:
    fields = {job.path: job.reading.files for job in jobs}
    images = list(fields)
    if source is None or source.is_file():
        return dict.fromkeys(images, (full_path(source),) if source else ())
    if not source.exists():
        raise CellSelError(f"{source} does not exist.")
    matches = {
        image: tuple(full_path(file) for file in files if role_of(file) != NOT_CELLS)
        for image, files in match_marks(source, images, note, fields).items()
    }
    # Where complete areas are given, the marks are of a part of the image: not its cells, nor their count.
    matches = {image: () if COMPLETE in map(role_of, files) else files for image, files in matches.items()}
    if not any(matches.values()):
        raise CellSelError(f"{source} has no file for the whole of any image, such as {images[0].stem}.zip.")
    return matches
