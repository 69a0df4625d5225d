"""Time each feature on simulated images, small and large, through the window, the command line and Python.

All three ways start from the same files and model, and end with the same results written.
"""

import argparse
import json
import os
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from pathlib import Path

import imagecodecs
import numpy as np
import psutil
import tifffile
import zarr
from commands import peak_megabytes
from labelled import print_table

from cellsel_core import Model, Plane
from cellsel_core.batch.jobs import Batch, Job, Tracking
from cellsel_core.batch.running import Outputs, run_batch
from cellsel_core.classification.classes import ClassDot
from cellsel_core.classification.classifier import train_classifier
from cellsel_core.images.fields.grouping import find_fields
from cellsel_core.maps.simulator.sample import sample_scene
from cellsel_core.project.actions import models
from cellsel_core.results.settings import ResultSettings
from cellsel_core.tracking.simulation import simulate_movie
from window import Bench, scratch_home

WAYS = "window", "command", "python"


@dataclass
class Case:
    title: str
    settings: dict = field(default_factory=dict)
    outputs: tuple[str, ...] = ()
    model: Model = field(default_factory=lambda: Model.base().adjusted(channels=(1,), cell_size_px=26))
    tracking: Tracking | None = None


@cache
def stains(side):
    """Nuclei, and a marker in every second one."""
    scene = sample_scene(0)
    pixels = np.stack([scene.image[0], scene.image[0] * (1 + scene.labels % 2)]).astype(np.uint16)
    return np.pad(pixels, [(0, 0), *[(0, max(side - 512, 0))] * 2], "symmetric")[:, :side, :side]


def save(path, pixels, axes="CYX"):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, pixels, imagej=True, resolution=(2, 2), metadata={"axes": axes, "unit": "um"})


def plate(folder, is_large):
    """A file for each channel of each site."""
    wells = [f"{row}{column:02}" for row in "ABCDEFGH" for column in range(1, 13)][: 96 if is_large else 6]
    for well, site, channel in product(wells, (1, 2), (1, 2)):
        save(folder / f"screen_{well}_s{site}_w{channel}.tif", stains(256)[channel - 1] + site, "YX")
    return Case(f"{len(wells)} wells, 2 sites of 256 x 256", {"markers": ["2=1000"]}, ("plots",))


def slide(folder, is_large):
    """Aperio's format. All but a square of tissue is glass."""
    side, tiles = (40_960, 16) if is_large else (10_240, 4)
    glass = np.full((256, 256, 3), 244, np.uint8)
    nuclei = stains(256)[0] / np.percentile(stains(256)[0], 99)
    tissue = (np.array([225, 190, 215]) * np.array([0.4, 0.35, 0.7]) ** nuclei[..., None]).astype(np.uint8)
    about = {"description": "Aperio Image Library|MPP = 0.5", "metadata": None, "compression": "jpeg"}
    with tifffile.TiffWriter(folder / "slide.svs") as file:
        for factor in 1, 4:
            shrunk = np.tile(tissue[::factor, ::factor], (factor, factor, 1))
            encoded = [bytes(imagecodecs.jpeg8_encode(each)) for each in (glass, shrunk)]
            corners = product(range(0, side // 256, factor), repeat=2)
            data = (encoded[min(corner) >= 8 and max(corner) < 8 + tiles] for corner in corners)
            file.write(data, shape=(side // factor, side // factor, 3), dtype="u1", tile=(256, 256), **about)
            if factor == 1:
                file.write(glass, **about)
    model = Model.base().adjusted(cell_size_px=26)
    return Case(f"{side:,} px square, tissue in {256 * tiles:,}", {"markers": ["DAB"]}, model=model)


def ome_zarr(folder, is_large):
    side = 4096 if is_large else 512
    axes = [{"name": "c", "type": "channel"}, *({"name": name, "type": "space"} for name in "yx")]
    levels = [{"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 1]}]}]
    about = {"ome": {"version": "0.5", "multiscales": [{"axes": axes, "datasets": levels}]}}
    group = zarr.create_group(folder / "a.ome.zarr", attributes=about)
    group.create_array("0", data=stains(side), chunks=(1, 512, 512))
    return Case(f"{side:,} px square, in and out", outputs=("ome_zarr",))


def one_image(folder, is_large):
    save(folder / "a.tif", stains(side := 4096 if is_large else 512))
    return Case(f"{side:,} px square")


def classes(folder, is_large):
    case, plane = one_image(folder, is_large), Plane.from_array(stains(512), axes="CYX")
    cells = case.model.segment(plane)
    dots = [ClassDot(cell.region.centre, ("one", "other")[cell.id % 2]) for cell in cells.cells[:40]]
    return replace(case, model=replace(case.model, classifier=train_classifier([(plane, cells, dots)])))


def compartments(folder, is_large):
    settings = {"compartments": {"width": "4 px"}, "texture": ["1"], "distances": True, "neighbours": "50 px"}
    return replace(one_image(folder, is_large), settings=settings)


def statistics(folder, is_large):
    """With doses, so that a curve is fitted too, and with every figure."""
    doses, days = (0, 1, 3, 10, 30, 100), range(16 if is_large else 3)
    for dose, day in product(doses, days):
        gain = np.array([1, 1 + dose / (dose + 10) + day / 100])[:, None, None]
        save(folder / f"drug {dose} nM/day {day}/a.tif", (stains(256) * gain).astype(np.uint16))
    title = f"6 doses, {len(days)} replicates; report, plots, workbook"
    return Case(title, {"markers": ["2=1000"], "paired": True}, ("report", "plots", "workbook"))


def tracking(folder, is_large):
    frames, side, cells = (60, 512, 80) if is_large else (10, 256, 16)
    movie = simulate_movie(frames=frames, shape=(side, side), cells=cells, cycle_frames=60)
    save(folder / "movie.tif", movie.images, "TYX")
    model = Model.base().adjusted(cell_size_px=18)
    return Case(f"{frames} frames, {len(movie.truth.frames):,} cells", model=model, tracking=Tracking())


FEATURES = {
    each.__name__: each for each in (plate, slide, ome_zarr, classes, compartments, statistics, tracking)
}


def cpu_seconds():
    """Of this process and of all that it has started."""
    seconds = sum(os.times()[:4])
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(child.cpu_times()[:4])
    return seconds


def outputs_of(case):
    return Outputs(**dict.fromkeys(case.outputs, True))


def by_command(case, folder):
    (settings := folder / "settings.json").write_text(json.dumps(case.settings))
    words = (
        "--model",
        folder / "model.cellsel",
        "-o",
        folder / "command",
        *("--settings", settings) * bool(case.settings),
    )
    flags = (f"--{name.replace('_', '-')}" for name in case.outputs)
    return peak_megabytes("track" if case.tracking else "run", folder / "images", *words, *flags)


def by_python(case, folder):
    fields = find_fields([folder / "images"]).decided(print)
    jobs = [Job(each.path, each.reading(), well_site=each.well_site) for each in fields]
    batch = Batch(
        jobs, {"cells": case.model}, ResultSettings.from_json(case.settings), tracking=case.tracking
    )
    results = run_batch(batch, folder / "python", outputs_of(case))
    assert not results.failures
    return sum(row["count"] for row in results.rows)


def by_window(bench, case, folder):
    """From an open project: the Results panel is filled, and then exported."""
    project, results, ended = bench.document.project, bench.space.results.live_results, []
    models.add_imported(project, 1, models.read_model_file(folder / "model.cellsel"), "model")
    settings = ResultSettings.from_json(case.settings)
    results.change("measure", **{name: getattr(settings, name) for name in case.settings})
    if case.tracking:
        bench.space.show_step("Track")
        bench.press("Track the cells")
        bench.wait(lambda: bench.space.track.session.linked or bench.space.track.session.problem)
    bench.space.show_step("Results")
    bench.wait(lambda: results.is_current or results.problem)
    results.export(folder / "window", outputs_of(case), ended.append, ended.append)
    bench.wait(lambda: ended)
    assert not isinstance(ended[0], Exception), ended[0]
    bench.window.close_project()


def listing(bench, folder, timed):
    """Drop a whole plate on the window. Its files are links to one, as only their names matter."""
    folder.mkdir()
    save(source := folder.with_suffix(".tif"), stains(1080)[0], "YX")
    for row, column, site, channel in product("ABCDEFGHIJKLMNOP", range(1, 25), (1, 2, 3), (1, 2, 3)):
        (folder / f"screen_{row}{column:02}_s{site}_w{channel}.tif").hardlink_to(source)
    seconds, _ = timed(bench.open, folder, "", lambda: bench.space.images.model().rowCount() == 384 * 3)
    print(f"A 384-well plate of 3,456 files is listed in {seconds} s.\n", flush=True)
    bench.window.close_project()


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", nargs="*", choices=FEATURES, default=FEATURES)
    parser.add_argument("--sizes", nargs="+", choices=("small", "large"), default=("small", "large"))
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument(
        "--cpu", action="store_true", help="CPU seconds of all processes, in place of the clock's"
    )
    given, cases, rows = parser.parse_args(), {}, {}
    clock = cpu_seconds if given.cpu else time.perf_counter

    def timed(job, *arguments):
        start, result = clock(), job(*arguments)
        seconds = f"{clock() - start:.1f}"
        print(
            job.__name__,
            *(each.name for each in arguments[-1:] if isinstance(each, Path)),
            seconds,
            file=sys.stderr,
        )
        return seconds, result

    for name, size in product(given.features, given.sizes):
        (folder := scratch / f"{name}-{size}").joinpath("images").mkdir(parents=True)
        cases[folder] = case = FEATURES[name](folder / "images", size == "large")
        case.model.save(folder / "model.cellsel")
        rows[folder] = {"Feature": name, "Input": case.title}
    if "window" in given.ways:
        bench = Bench()
        listing(bench, scratch / "listing", timed)
        for folder, case in cases.items():
            rows[folder]["First image on show, s"], _ = timed(
                bench.open, folder / "images", "", lambda: bench.document.plane
            )
            rows[folder]["Window, s"], _ = timed(by_window, bench, case, folder)
        bench.close()
    for folder, case in cases.items():
        if "command" in given.ways:
            seconds, megabytes = timed(by_command, case, folder)
            rows[folder] |= {"Command, s": seconds, "Its peak, MB": f"{megabytes:,.0f}"}
        if "python" in given.ways:
            seconds, cells = timed(by_python, case, folder)
            rows[folder] |= {"Python, s": seconds, "Cells": f"{cells:,}"}
    if rows:
        print_table(list(rows[folder]), [row.values() for row in rows.values()])


if __name__ == "__main__":
    with scratch_home() as home:
        main(home)
