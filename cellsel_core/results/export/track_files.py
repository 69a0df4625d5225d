"""Each tracked movie's folder: its label stack, ROIs, GEFF graph, TrackMate file and overlay movie."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from PIL import Image, ImageColor
from roifile import ImagejRoi

from cellsel_core.cells import Cells
from cellsel_core.errors import CellSelError
from cellsel_core.files import Exporter
from cellsel_core.files.annotations import StackPosition
from cellsel_core.files.imagej.roi_writing import cell_rois, write_roi_file
from cellsel_core.files.imagej.tiff_writing import write_label_stack
from cellsel_core.files.tracks.avi import write_avi
from cellsel_core.files.tracks.geff import write_geff
from cellsel_core.files.tracks.trackmate import write_trackmate
from cellsel_core.images.reading import open_image
from cellsel_core.progress import Progress, Reporter, part_of
from cellsel_core.results.experiment import PlaneEntry, Results
from cellsel_core.results.export.contrast import Contrast
from cellsel_core.results.export.overlays import track_overlay
from cellsel_core.results.lineages.time_series import TimeSeries, time_series_of
from cellsel_core.tracking.families import TRACK_COLOURS, Families

LABELS, GRAPH, TRACKMATE, MOVIE = "labels.tif", "graph.geff", "trackmate.xml", "overlay.avi"
_ROIS_A_FILE = 100_000
"""More would stall Fiji's ROI Manager."""
_FRAMES_PER_S = 10


def write_track_files(
    results: Results, folder: Path, exporter: Exporter, report: Reporter, *, files: bool, overlays: bool
) -> None:
    """Write a folder for each tracked movie, and remove the files of those that are tracked no more.

    What an earlier run wrote is brought up to date, even if `files` or `overlays` does not ask for it.
    """
    movies = [movie for movie in time_series_of(results) if movie.tracks and len(movie.tracks.frames)]
    names = {folder / movie.name for movie in movies}
    for stale in {path.parent for name in (TRACKMATE, MOVIE) for path in folder.rglob(name)} - names:
        exporter.remove_folder(stale)
    filmed = [movie for movie in movies if overlays or exporter.is_ours(folder / movie.name / MOVIE)]
    contrast = Contrast.of(results) if filmed else None
    for done, movie in enumerate(movies):
        share = part_of(report, done / len(movies), (done + 1) / len(movies))
        writer, own = _MovieFiles(movie, share), folder / movie.name
        if files or exporter.is_ours(own / TRACKMATE):
            writer.write(own, exporter)
        if contrast and movie in filmed and len(movie.shape) == 2:
            write_avi(own / MOVIE, writer.pictures(contrast), _FRAMES_PER_S, exporter)


class _MovieFiles:
    def __init__(self, movie: TimeSeries, report: Reporter) -> None:
        assert movie.tracks
        self._movie, self._tracks, self._report = movie, movie.tracks, report
        self._families, self._shape = Families.of(movie.tracks), movie.shape

    def write(self, folder: Path, exporter: Exporter) -> None:
        tracks, calibration, shape = self._tracks, self._movie.calibration, self._shape
        stack, highest = (tracks.frame_count, *shape), int(tracks.track_ids.max())
        write_label_stack(folder / LABELS, self._by_track(0), stack, highest, calibration, exporter=exporter)
        write_geff(folder / GRAPH, tracks, calibration, labels=f"../{LABELS}", exporter=exporter)
        entry = self._movie.first_entry
        image = entry.path if _opens_alike_in_imagej(entry) else Path(LABELS)
        write_trackmate(
            folder / TRACKMATE, tracks, self._cells(1), shape, calibration, image, exporter=exporter
        )
        if len(shape) == 2:
            rois, parts = self._rois(), range(-(-len(tracks.frames) // _ROIS_A_FILE))
            paths = [folder / f"rois{f'-{part + 1}' * bool(part)}.zip" for part in parts]
            for stale in set(folder.glob("rois*.zip")) - set(paths):
                exporter.remove(stale)
            for path in paths:
                write_roi_file(path, islice(rois, _ROIS_A_FILE), exporter)

    def _cells(self, stage: int) -> Iterator[Cells]:
        count = self._tracks.frame_count
        for frame in range(count):
            self._report(Progress("Writing tracks", (stage + frame / count) / 4))
            yield self._movie.cells_in(frame)

    def _by_track(self, stage: int) -> Iterator[Cells]:
        """Each frame's cells, with their tracks for ids."""
        tracks = self._tracks
        for frame, cells in enumerate(self._cells(stage)):
            by_id, rows = {cell.id: cell for cell in cells}, tracks.rows_in(frame)
            pairs = zip(tracks.cell_ids[rows].tolist(), tracks.track_ids[rows].tolist(), strict=True)
            yield Cells(
                self._shape, tuple(replace(by_id[cell], id=track) for cell, track in pairs if cell in by_id)
            )

    def _rois(self) -> Iterator[ImagejRoi]:
        colours = [bytes((255, *ImageColor.getrgb(colour))) for colour in TRACK_COLOURS]
        for frame, cells in enumerate(self._by_track(2)):
            for cell, roi in zip(cells, cell_rois(cells, StackPosition(t=frame + 1)), strict=True):
                roi.name = f"track-{cell.id:04}-t{frame + 1:04}"
                roi.stroke_color = colours[self._families.colours[cell.id]]
                yield roi

    def pictures(self, contrast: Contrast) -> Iterator[Image.Image]:
        """A frame that cannot be read is black, so that the others keep their times."""
        movie, size, owed, opened = self._movie, None, 0, None
        with ExitStack() as stack:
            for frame, cells in enumerate(self._by_track(3)):
                picture, owed = None, owed + 1
                entry = movie.results.entries[movie.entries[frame]] if frame in movie.records else None
                with suppress(CellSelError):
                    if entry and entry.position:
                        if opened is None or opened.path != entry.path:
                            stack.close()
                            opened = stack.enter_context(open_image(entry.path, entry.reading))
                        plane = opened.plane(entry.position)
                        picture = track_overlay(plane, cells, movie, frame, self._families, contrast)
                        size = picture.size
                while size and owed:
                    owed -= 1
                    yield picture if picture and not owed else Image.new("RGB", size)


def _opens_alike_in_imagej(entry: PlaneEntry) -> bool:
    """Whether ImageJ's own reader finds the same frames and pixel size in the file as CellSel did."""
    import tifffile

    reading = entry.reading
    if (
        reading.files
        or reading.axes
        or reading.pixel_size_um
        or entry.path.suffix.lower() not in (".tif", ".tiff")
    ):
        return False
    with suppress(OSError, tifffile.TiffFileError), tifffile.TiffFile(entry.path) as file:
        metadata = file.imagej_metadata or {}
        return "frames" in metadata and metadata.get("unit", "um") in ("um", "micron", "µm", "\\u00B5m")
    return False
