"""Jobs for folders of images, with the regions, outlines, conditions and counts that lie beside them."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from cellsel_core.batch.jobs import Job
from cellsel_core.errors import CellSelError
from cellsel_core.files import Backdrop
from cellsel_core.files.annotations import AS_WRITTEN, Importing, unheard
from cellsel_core.files.exporting import RECEIPTS
from cellsel_core.files.limits import check_file
from cellsel_core.files.loading import ROI_ENDINGS
from cellsel_core.files.marks_folder import COMPLETE, NOT_CELLS, marked_planes, match_marks
from cellsel_core.files.naming import folded, full_path
from cellsel_core.images.formats.choice import plain_errors
from cellsel_core.images.reading import Reading, find_images, open_image
from cellsel_core.results.areas import Area, Coverage, read_areas
from cellsel_core.results.conditions import from_folders, read_image_table
from cellsel_core.results.settings import ResultSettings

CELLS = "cells"
_LARGEST_SETTINGS_BYTES = 2**20


@dataclass(frozen=True)
class Companions:
    """Each is a folder with a file named like each image, or one file for them all."""

    cells: Path | None = None
    regions: Path | None = None
    zones: Path | None = None
    conditions: Path | None = None
    manual_counts: Path | None = None
    maps: Path | None = None
    importing: Importing = AS_WRITTEN


def jobs_for(paths: Sequence[Path], reading: Reading, companions: Companions) -> list[Job]:
    images = _images_among(paths, companions)
    cells, regions = (_matched(source, images) for source in (companions.cells, companions.regions))
    # An image may lack these two, so a misspelt name would otherwise go unnoticed.
    zones, marks = (
        _matched(source, images, companions.importing.note)
        for source in (companions.zones, companions.manual_counts)
    )
    # A label image beside its image is no image to run on.
    images = [image for image in images if all(image in each for each in (cells, regions, zones, marks))]
    if companions.cells and companions.cells.is_file() and len(images) > 1:
        raise CellSelError(
            f"{companions.cells} is one file of cells for {len(images)} images: give a folder."
        )
    jobs = []
    for image in images:
        job = Job(image, reading, region_files=regions[image], zone_files=zones[image])
        for source, files, what in (
            (companions.regions, regions, "regions"),
            (companions.cells, cells, CELLS),
        ):
            if source and not files[image]:
                job = replace(job, problem=f"{source} has no {what} for {image}, such as {image.stem}.zip.")
        if len(cells[image]) > 1:
            job = replace(
                job, problem=f"{cells[image][0]} and {cells[image][1]} both give the cells of {image}."
            )
        drawn_on_it = [
            *cells[image],
            *(regions[image] if companions.regions and companions.regions.is_dir() else ()),
            *(zones[image] if companions.zones and companions.zones.is_dir() else ()),
        ]
        if problem := _unclear_series(job, drawn_on_it):
            job = replace(job, problem=problem)
        jobs.append(replace(job, outlines={CELLS: cells[image][0]} if cells[image] else {}))
    if companions.conditions:
        jobs = _with_typed(jobs, _conditions_of(images, companions.conditions))
    if (counts := companions.manual_counts) is None:
        return jobs
    if counts.is_dir():
        return counts_from(counts, jobs, companions.importing)
    return _with_typed(jobs, read_image_table(counts, images, ("manual_count",)))


def _unclear_series(job: Job, files: Sequence[Path]) -> str:
    """Series are different fields, and ROIs do not record on which they were drawn."""
    rois = [file for file in files if file.suffix.lower() in ROI_ENDINGS]
    if rois and job.reading.series is None:
        with suppress(CellSelError), open_image(job.path, job.reading) as image:
            if (count := len(image.layouts)) > 1:
                return (
                    f"{rois[0]} does not say on which of the {count} series of {job.path} it was drawn: "
                    "choose one with --series."
                )
    return ""


def _with_typed(jobs: Sequence[Job], typed: Mapping[Path, Mapping[str, Any]]) -> list[Job]:
    return [replace(job, **typed.get(job.path, {})) for job in jobs]


def _conditions_of(images: Sequence[Path], table: Path) -> Mapping[Path, Mapping[str, Any]]:
    """A gap, such as merged cells leave, would put an image in a group or a replicate of its own."""
    columns = "condition", "replicate"
    typed = read_image_table(table, images, columns)
    for column in columns:
        missing = [image for image in images if column not in typed.get(image, ())]
        if 0 < len(missing) < len(images):
            more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
            raise CellSelError(f"{table} has no {column} for {missing[0]}{more}: give one in every row.")
    # With no replicates typed, subfolders name them: m1/section1 and m2/section1 must not become one.
    first_folders: dict[tuple[object, str], str] = {}
    for image, (folder, subfolder) in zip(images, from_folders(images), strict=True):
        if subfolder and "replicate" not in typed[image]:
            other = first_folders.setdefault((typed[image]["condition"], subfolder), folder)
            if other != folder:
                raise CellSelError(
                    f"{table} puts {other}/{subfolder} and {folder}/{subfolder} in one condition, so "
                    "the folders do not show its replicates: add a column named replicate."
                )
    return typed


def find_originals(paths: Sequence[Path]) -> list[Path]:
    """As `find_images`, but for a run's results, unless they are named."""
    found, named = find_images(paths), set(map(full_path, paths))
    originals = set(without_results(found))
    images = [path for path in found if path in originals or full_path(path) in named]
    if not images:
        raise CellSelError(f"{paths[0]} holds no images, only results.")
    return images


def without_results(images: Sequence[Path]) -> list[Path]:
    """Without the label images, overlays and plots that a run has written."""
    holds_results = cache(lambda folder: (folder / RECEIPTS).is_dir())

    def is_result(path: Path) -> bool:
        folders = filter(holds_results, path.parents[1:])
        return any((folder / RECEIPTS / f"{path.relative_to(folder)}.sha").exists() for folder in folders)

    return [path for path in images if not is_result(full_path(path))]


def areas_from(source: Path, jobs: Sequence[Job]) -> list[list[Area]]:
    """For each job of one plane, the regions that a file, or its file in a folder, gives it."""
    files, found = _matched(source, list(dict.fromkeys(job.path for job in jobs))), []
    for job in jobs:
        areas: list[Area] = []
        if files.get(job.path) and job.position:
            with open_image(job.path, job.reading) as image:
                backdrop = Backdrop.of(image.plane(job.position), image)
                areas = [area for file in files[job.path] for area in read_areas(file, backdrop)]
                Coverage.of(areas, backdrop.plane)
        found.append(areas)
    return found


def counts_from(folder: Path, jobs: Sequence[Job], importing: Importing = AS_WRITTEN) -> list[Job]:
    """The jobs, with the number of marks in `folder` as the manual count of each plane that has a file."""
    files = _matched(folder, list(dict.fromkeys(job.path for job in jobs)))
    return [each for job in jobs for each in _with_marks_counted(job, files.get(job.path, ()), importing)]


def read_settings(path: Path) -> ResultSettings:
    """From a JSON file of settings, or the run.json of an earlier run."""
    with plain_errors(path):
        check_file(path, _LARGEST_SETTINGS_BYTES)
        try:
            data = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
            is_run = isinstance(data, dict) and data.get("command") == "run"
            return ResultSettings.from_json(data["settings"] if is_run else data)
        except CellSelError as error:
            raise CellSelError(f"{path}: {error}") from error
        except ValueError as error:
            raise CellSelError(f"{path} is not JSON in UTF-8 ({error}).") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(data := dict(pairs)) < len(pairs):
        raise CellSelError(f"One of {', '.join(data)} is given twice.")
    return data


def _images_among(paths: Sequence[Path], companions: Companions) -> list[Path]:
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
    source: Path | None, images: Sequence[Path], note: Callable[[str], None] = unheard
) -> dict[Path, tuple[Path, ...]]:
    if source is None or source.is_file():
        return dict.fromkeys(images, (full_path(source),) if source else ())
    if not source.exists():
        raise CellSelError(f"{source} does not exist.")
    matches = {
        image: tuple(full_path(file) for file in files if not folded(file.stem).endswith(NOT_CELLS))
        for image, files in match_marks(source, images, note).items()
    }
    # Where complete areas are given, the marks are of a part of the image: not its cells, nor their count.
    matches = {
        image: () if any(folded(file.stem).endswith(COMPLETE) for file in files) else files
        for image, files in matches.items()
    }
    if not any(matches.values()):
        raise CellSelError(f"{source} has no file for the whole of any image, such as {images[0].stem}.zip.")
    return matches


def _with_marks_counted(job: Job, files: Sequence[Path], importing: Importing) -> list[Job]:
    """A job for each plane, with the number of its marks, if it was marked, as the manual count."""
    if not files:
        return [job]
    try:
        image = open_image(job.path, job.reading)
    except CellSelError:
        return [job]
    with image:
        try:
            planes = image.planes()
        except CellSelError:
            return [job]
        marked = marked_planes(files, image, importing, complete=True)
    counts = {plane.position: marks.cell_count for plane, marks in marked}
    return [
        replace(job, position=plane.position, manual_count=counts.get(plane.position)) for plane in planes
    ]
