"""The window, `run`, `measure` and Python give identical tables, and a plane is searched only once."""

import numpy as np
import pytest

from cellsel_app.window.results import live_results
from cellsel_core import Cells, Model
from cellsel_core.batch.detection import Detections, TileSearch
from cellsel_core.batch.jobs import Batch, Job
from cellsel_core.batch.running import Outputs, run_batch
from cellsel_core.corrections.packed_cells import PackedCells
from cellsel_core.files.measuring import measure_file
from cellsel_core.project.actions.models import finder_of
from cellsel_core.project.batching import batch_of
from cellsel_core.project.storage.records import Place
from cellsel_core.project.workers.searcher import cache_key
from cellsel_core.results.settings import Marker, ResultSettings, Size
from results.lab import column_of, rows_of, save, save_boxes, visible_files
from scenes import disc_labels, grid_of_discs, photograph
from slides import nuclei_in, write_svs

SHAPE = 110, 150
CENTRES = [(row, column) for row in (4, 50, 88) for column in (22, 60, 98, 136)]
SPREAD = [
    # The command's words, the choices that decide which cells are found, and the settings of the results.
    ("", {}, {}),
    ("--edge drop --min-area 30um2", {}, {"edge": "drop", "min_area": Size(30, "um")}),
    ("--grow 2px --marker GFP=900", {}, {"grow": Size(2), "markers": (Marker("GFP", 900),)}),
    (
        "--cell-size 20 --sensitivity 0.3 --ring-marker GFP=500 --subtract-background",
        {"cell_size_px": 20.0, "sensitivity": 0.3},
        {"markers": (Marker("GFP", 500, in_ring=True),), "subtract_background": True},
    ),
]


def export(app, out):
    ended = []
    app.space.results.live_results.export(out, Outputs(), ended.append, ended.append)
    app.wait(lambda: ended)
    assert not isinstance(ended[0], Exception), ended
    return visible_files(out)


def test_the_window_run_and_python_write_the_same_files(app, cellsel, tmp_path):
    for name, radii in ("a", (9, 5)), ("b", (10, 9)):
        labels = disc_labels(SHAPE, CENTRES[::2], radii[0]) + disc_labels(SHAPE, CENTRES[1::2], radii[1])
        stains = photograph(labels, radii[1]), photograph(disc_labels(SHAPE, CENTRES[:6], 12))
        save(app.folder / f"{name}.tif", *stains, names=("DAPI", "GFP"), pixel_um=0.5)
    app.open(app.folder)
    jobs, distinct = [Job(path) for path in sorted(app.folder.glob("*.tif"))], set()
    for words, choices, fields in SPREAD:
        settings = ResultSettings(**fields)
        app.project.change_object_type("choose", 1, **{"channels": ("DAPI",), "cell_size_px": None} | choices)
        app.project.set_result_settings(settings.to_json(), "choose")
        app.settle()
        from_window = export(app, tmp_path / "window")
        run = cellsel("run", app.folder, "-o", tmp_path / "run", "--channel", "DAPI", *words.split())
        assert run.status == 0, run.err
        model = Model.base().adjusted(channels=["DAPI"], **choices)
        results = run_batch(Batch(jobs, {"cells": model}, settings), tmp_path / "python")
        assert from_window == visible_files(tmp_path / "run") == visible_files(tmp_path / "python"), words
        assert all(row["count"] >= 4 for row in results.rows)
        distinct.add(from_window["cells.csv"])
        if not words:
            cellsel("measure", jobs[0].path, tmp_path / "window/labels/a.tif", "-o", tmp_path / "a.csv")
            found = [row for row in rows_of(tmp_path / "window/cells.csv") if row["image"] == "a.tif"]
            imported = {"confidence": None, "made_by": "imported"}
            assert rows_of(tmp_path / "a.csv") == [row | imported for row in found]
    assert len(distinct) == len(SPREAD)


def test_the_window_and_a_batch_estimate_the_cell_size_from_the_same_planes(app, tmp_path):
    for number in range(10):
        labels = disc_labels((80, 80), [(20, 20), (20, 60), (60, 20), (60, 60)], 6 + number)
        save(app.folder / f"{number}.tif", photograph(labels, number))
    app.open(app.folder)
    app.project.change_object_type("leave the size open", 1, cell_size_px=None)
    app.settle()
    batch = Batch([Job(path) for path in sorted(app.folder.glob("*.tif"))], {"cells": Model.base()})
    size = run_batch(batch, None, store=tmp_path / "store").model["cell_size_px"]
    assert size == pytest.approx(app.document.live.finder.guess.cell_size_px)


def test_tiles_give_the_same_cells_in_any_order_and_can_be_shown_meanwhile(monkeypatch):
    monkeypatch.setattr("cellsel_core.segmentation.analysis.TILE_SIDE", 256)
    pixels, _, centres = grid_of_discs(rows=2, columns=16)
    analysis = Model.base().adjusted(cell_size_px=18).analyse(pixels)
    search, counts = TileSearch(analysis, near_misses=True), []
    for tile in analysis.tiles[::-1]:
        search.search(tile)
        counts.append(len(search.so_far().cells))
    assert 0 < counts[0] < counts[-1] == len(centres)
    assert search.finish().to_cells(pixels.shape) == analysis.cells()


@pytest.mark.parametrize("words", ["", "--pixel-size 0.25", "--channel-names GFP", "--decimal-comma"])
@pytest.mark.parametrize("cells", ["a.zip", "a.tif"])
def test_measure_and_run_write_the_same_files_for_ready_outlines(cellsel, tmp_path, cells, words):
    image = save(tmp_path / "images/a.tif", photograph(disc_labels(SHAPE, CENTRES, 9)))
    if cells == "a.zip":
        save_boxes(tmp_path / cells, ("left", 0, 5, 20, 30), ("right", 40, 50, 60, 70))
    else:
        save(tmp_path / cells, disc_labels(SHAPE, CENTRES[:2], 9))
    cellsel("measure", image, tmp_path / cells, "-o", tmp_path / "measure", *words.split())
    cellsel("run", image, "--cells", tmp_path / cells, "-o", tmp_path / "run", *words.split())
    files = visible_files(tmp_path / "run")
    assert sorted(files) == ["cells.csv", "counts.csv", "labels/a.tif", "rois/a.zip"]
    assert visible_files(tmp_path / "measure") == files
    if not words:
        assert measure_file(image, tmp_path / cells, tmp_path / "python.csv") == 2
        assert (tmp_path / "python.csv").read_bytes() == files["cells.csv"]


@pytest.mark.parametrize("exports", [False, True])
def test_a_slide_is_measured_only_once_the_window_has_searched_it(app, monkeypatch, tmp_path, exports):
    app.folder.mkdir()
    app.open(write_svs(app.folder / "a.svs", 2000, (600, 600, 400), nuclei_in(600, 600, 400)).parent)
    app.project.change_object_type("change sensitivity", 1, sensitivity=0.1)
    key = cache_key(finder_of(app.project, 1), app.project.source(Place(1)))
    run, were_cached = live_results._run, []

    def watched_run(*arguments):
        were_cached.append(Detections.from_cache(key) is not None)
        return run(*arguments)

    monkeypatch.setattr(live_results, "_run", watched_run)
    results = app.space.results.live_results
    results.watch(True)
    assert results.is_measuring
    ended = []
    if exports:
        results.export(tmp_path / "stopped", Outputs(), ended.append, ended.append)
        results.stop()
        results.export(tmp_path / "out", Outputs(), ended.append, ended.append)
    app.wait(lambda: results.is_current)
    assert [len(each.entries) for each in ended] == [1] * exports
    assert not (tmp_path / "stopped").exists()
    assert set(were_cached) == {True}


def test_the_window_and_a_batch_each_reuse_the_cells_that_the_other_found(app, tmp_path):
    app.open_discs()
    app.project.change_object_type("change sensitivity", 1, sensitivity=0.1)
    app.settle()
    key = cache_key(finder_of(app.project, 1), app.project.source(Place(1)))
    by_window = Detections.from_cache(key)
    # Cells that no model would find show where the results came from.
    planted = Cells.from_labels(disc_labels(app.document.plane.shape, [(30, 30), (70, 90)], 4))
    Detections(PackedCells.of_cells(planted), fraction_searched=1).save_to_cache(key)
    export(app, tmp_path / "out")
    assert column_of(tmp_path / "out/cells.csv", "area_px") == [cell.region.area for cell in planted]

    # The new file has a new key, and the window has not looked at it yet.
    (app.folder / "a.tif").touch()
    key = cache_key(finder_of(app.project, 1), app.project.source(Place(1)))
    assert Detections.from_cache(key) is None
    run_batch(batch_of(app.project), None, store=tmp_path / "store")
    for ours, theirs in zip(Detections.from_cache(key).arrays, by_window.arrays, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_an_export_that_waits_for_a_slide_starts_when_the_window_leaves_it(app, tmp_path):
    app.folder.mkdir()
    app.open(write_svs(app.folder / "a.svs", 2000, (600, 600, 400), nuclei_in(600, 600, 400)).parent)
    app.project.change_object_type("change sensitivity", 1, sensitivity=0.1)
    ended = []
    app.space.results.live_results.export(tmp_path / "out", Outputs(), ended.append, ended.append)
    app.document.go_to(None)
    app.wait(lambda: ended)
    assert len(ended[0].entries) == 1
