"""Checks of the other kinds of experiment: a plate, a slide, classes, a movie and a z-stack."""

import shutil
from dataclasses import replace

import numpy as np
import tifffile
from scipy import ndimage

from cellsel_app.self_test.sample_data import (
    CELL_SIZE_PX,
    SampleData,
    require,
    require_near,
    run_checked,
    untrained_model,
)
from cellsel_core.batch.folders import CompanionPaths, jobs_for
from cellsel_core.batch.jobs import Batch, Job, Tracking
from cellsel_core.batch.running import Outputs
from cellsel_core.cells import Cells
from cellsel_core.classification.classes import ClassDot
from cellsel_core.classification.classifier import train_classifier
from cellsel_core.images.plane import Plane
from cellsel_core.images.reading import Reading
from cellsel_core.maps.simulator.stacks import sample_stack
from cellsel_core.phrases import plural
from cellsel_core.results.counts import numbers_in
from cellsel_core.results.export.writing import REPORT
from cellsel_core.results.plates.map_reading import read_plate_map
from cellsel_core.results.plates.well_table import WellTable
from cellsel_core.segmentation.model import Model
from cellsel_core.tracking.simulation import simulate_movie

_GLASS, _STROMA, _NUCLEUS = (243, 243, 243), (228, 190, 215), (70, 50, 130)
_EXAMPLES = 8


def count_plate(sample: SampleData) -> str:
    """The wells come from the files' names, and the conditions from a plate map."""
    wells = {"B02": "DMSO", "B03": "taxol", "C02": "DMSO"}
    (folder := sample.folder / "plate").mkdir()
    for well, image in zip(wells, sample.images, strict=True):
        shutil.copy(image, folder / f"screen_{well}_s1.tif")
    (layout := sample.folder / "plate-map.csv").write_text("compound,2,3\nB,DMSO,taxol\nC,DMSO,\n", "utf-8")
    jobs = jobs_for([folder], Reading(), CompanionPaths())
    batch = Batch(jobs, {"cells": untrained_model()}, plate_map=read_plate_map(layout))
    results = run_checked(batch, sample.folder / "plate-results", Outputs(report=True), ["wells.csv", REPORT])
    rows = WellTable.of(results).rows
    found = {row["well"]: row["compound"] for row in rows}
    require(found == wells, f"The plate's wells were read as {found}, not {wells}.")
    for field, count in enumerate(numbers_in(rows, "count")):
        sample.check_count(field, count)
    return f"{len(rows)} wells, with a plate map and a heat map"


def count_slide(sample: SampleData) -> str:
    """A square of stained tissue on glass, as an Aperio scanner saves it: a pyramid of JPEG tiles."""
    nuclei, pixels = sample.truths[0].labels() > 0, np.full((512, 512, 3), _GLASS, np.float32)
    pixels[160:352, 160:352] = np.where(nuclei[..., None], _NUCLEUS, _STROMA)
    noise = np.random.default_rng(0).normal(0, 1.5, pixels.shape)
    scan = (ndimage.gaussian_filter(pixels, (1, 1, 0)) + noise).astype(np.uint8)
    with tifffile.TiffWriter(path := sample.folder / "slide.svs") as file:
        about = "Aperio Image Library|MPP = 0.5"
        # The second page is the thumbnail.
        for step, tile in (1, (256, 256)), (8, None), (4, (256, 256)):
            file.write(scan[::step, ::step], tile=tile, compression="jpeg", description=about, metadata=None)
    batch, outputs = Batch([Job(path)], {"cells": untrained_model()}), Outputs(geojson=True, ome_zarr=True)
    rows = run_checked(batch, sample.folder / "slide-results", outputs, ["geojson/*", "zarr/*"]).rows
    (count,), (area_mm2,) = numbers_in(rows, "count"), numbers_in(rows, "counted_area_mm2")
    share = area_mm2 / 0.256**2
    # The rim of the tissue is found in steps of 32 pixels.
    require(
        128**2 <= share * 512**2 <= 256**2,
        f"The tissue was taken to cover {share:.0%} of the slide, not 14%.",
    )
    return f"found the tissue; {sample.check_count(0, count)}"


def classify_cells(sample: SampleData) -> str:
    """Learn a marker in every other cell from a few examples, save the model, and classify another field."""

    def stained(truth: Cells) -> Plane:
        labels = truth.labels()
        light = 100 + 400 * np.stack([labels > 0, labels % 2 == 1])
        return Plane.from_array(np.random.default_rng(0).poisson(light).astype(np.uint16), axes="CYX")

    names, (first, second, _) = ("negative", "positive"), sample.truths
    dots = [ClassDot(cell.region.centre, names[cell.id % 2]) for cell in first.cells[:_EXAMPLES]]
    model = untrained_model().adjusted(channels=[1])
    classifier = train_classifier([(stained(first), first, dots)])
    replace(model, classifier=classifier).save(path := sample.folder / "classes.cellsel")
    cells, labels = Model.load(path).segment(stained(second)), second.labels()
    right = sum(
        cell.class_name == names[np.bincount(labels[cell.region.box.slices][cell.region.mask]).argmax() % 2]
        for cell in cells
    )
    words = f"{right} of {len(cells)} cells in the right class"
    require(right > 0.9 * len(cells), f"Only {words}.")
    return words


def track_movie(sample: SampleData) -> str:
    movie = simulate_movie(frames=8, shape=(128, 128), cells=5, diameter_px=CELL_SIZE_PX)
    path, files = sample.folder / "movie.tif", ["tracks.csv", "tracks/**/*.geff", "tracks/**/*.xml"]
    tifffile.imwrite(path, movie.images, imagej=True, metadata={"axes": "TYX"})
    batch = Batch([Job(path)], {"cells": untrained_model()}, tracking=Tracking())
    (tracked,) = run_checked(batch, sample.folder / "movie-results", Outputs(track_files=True), files).movies
    found, true = (
        f"{len(tracks.lineage)} tracks with {plural(tracks.division_count, 'division')}"
        for tracks in (tracked.tracks, movie.truth)
    )
    require(found == true, f"The movie gave {found}, not {true}.")
    return f"{found}, saved as GEFF and for TrackMate"


def count_volume(sample: SampleData) -> str:
    stack = sample_stack(shape=(16, 80, 80), diameter_px=CELL_SIZE_PX)
    stack.save(path := sample.folder / "stack.tif")
    batch = Batch([Job(path, Reading(z="3d"))], {"cells": untrained_model().adjusted(channels=[1])})
    rows = run_checked(batch, sample.folder / "stack-results", Outputs(), ["labels/*.tif"]).rows
    (count,) = numbers_in(rows, "count")
    return f"in 3-D, {require_near(count, len(Cells.from_labels(stack.labels, ndim=3)))}"
