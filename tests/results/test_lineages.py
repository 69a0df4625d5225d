"""Tracks as tables, plots and files for other programs, on a movie that can be checked by hand."""

import shutil
from io import BytesIO
from unittest.mock import Mock
from xml.etree import ElementTree

import numpy as np
import pytest
import roifile
import tifffile
import zarr
from PIL import Image

from cellsel_core.batch import tracking
from cellsel_core.batch.executors import Workers
from cellsel_core.batch.jobs import Batch, Job, Tracking
from cellsel_core.batch.running import Outputs, run_batch
from cellsel_core.geometry import Box
from cellsel_core.measure.outlines import polygon_region
from cellsel_core.results.export import plots
from cellsel_core.results.lineages.time_courses import Growth, TimeCourse, growth_rows, mean_course
from cellsel_core.results.lineages.track_table import track_rows
from cellsel_core.results.settings import ResultSettings, Size
from cellsel_core.results.settings_file import read_settings
from cellsel_core.results.totals import total_in_words
from cellsel_core.tracking.families import Families
from cellsel_core.tracking.linking import Linker, link_cells
from cellsel_core.tracking.pins import CellPlace, LinkPin
from cellsel_core.tracking.simulation import simulate_movie
from results.lab import rows_of, save_labels
from scenes import disc_labels

SHAPE, FRAMES, BLANK = (120, 200), 12, 9
STILL = [(15, 40), (15, 100), (15, 160), (105, 40), (105, 100), (105, 160)]


def centres_in(t):
    """A cell walks 3 px a frame, one dies, and one divides after frame 3, and a daughter after frame 7."""
    family = [(60, 140)] if t < 3 else [(60, 132), (60, 148)] if t < 7 else [(60, 132), (52, 148), (68, 148)]
    return [*STILL, (45, 20 + 3 * t), *family, *[(80, 70)] * (t < 5)]


def place(t, *point):
    return CellPlace(t, point)


def save_movie(path, labels, **metadata):
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = {"axes": "TYX", "unit": "um", **metadata}
    tifffile.imwrite(path, np.array(labels, np.uint16), imagej=True, resolution=(2, 2), metadata=metadata)
    return path


def run(paths, out, outputs=None, **batch):
    jobs = [Job(path, outlines={"cells": path}) for path in paths]
    return run_batch(Batch(jobs, {"cells": None}, **batch), out, outputs or Outputs(), Workers(1))


@pytest.fixture(scope="module")
def tracked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lineages")
    labels = [disc_labels(SHAPE, centres_in(t), 6) * (t != BLANK) for t in range(FRAMES)]
    path = save_movie(folder / "a & b.tif", labels, finterval=600)
    pins = (
        LinkPin("daughters", place(2, 60, 140), (place(3, 60, 132), place(3, 60, 148))),
        LinkPin("daughters", place(6, 60, 148), (place(7, 52, 148), place(7, 68, 148))),
    )
    batch = Batch([Job(path, outlines={"cells": path}, link_pins=pins)], {"cells": None}, tracking=Tracking())
    results = run_batch(batch, folder / "out", Outputs(overlays=True, track_files=True), Workers(1))
    return results, folder / "out", tifffile.imread(folder / "out/tracks/a & b/labels.tif")


def test_the_table_has_families_fates_and_motion_in_micrometres_and_minutes(tracked):
    _, out, labels = tracked
    rows = {row["track"]: row for row in rows_of(out / "tracks.csv")}
    walker, dead, mother, first, second, grandchild = (
        rows[labels[at]]
        for at in ((0, 45, 20), (0, 80, 70), (0, 60, 140), (3, 60, 132), (3, 60, 148), (11, 52, 148))
    )
    assert len(rows) == 13
    motion = "speed_um_per_min", "path_um", "displacement_um", "straightness", "frames_seen", "end_min"
    assert [walker[name] for name in motion] == pytest.approx([0.15, 16.5, 16.5, 1, 11, 110], rel=0.02)
    assert [row["fate"] for row in (walker, dead, mother)] == ["movie ended", "disappeared", "divided"]
    assert (dead["start_t"], dead["end_t"]) == (1, 5)
    assert [row["generation"] for row in (mother, first, grandchild)] == [0, 1, 2]
    assert (grandchild["parent"], grandchild["lineage"]) == (second["track"], mother["track"])
    # Only one cell was seen from its birth to its division.
    cycles = {track: row["cycle_time_min"] for track, row in rows.items() if row["cycle_time_min"]}
    assert cycles == {second["track"]: 40}


def test_the_label_stack_and_the_rois_go_by_track(tracked):
    _, out, labels = tracked
    assert labels.shape == (FRAMES, *SHAPE)
    assert not labels[BLANK].any()
    assert len({labels[t, 45, 20 + 3 * t] for t in range(FRAMES) if t != BLANK}) == 1
    cells = rows_of(out / "cells.csv")
    assert all(labels[int(row["t"]) - 1, int(row["y_px"]), int(row["x_px"])] == row["track"] for row in cells)
    rois = roifile.roiread(out / "tracks/a & b/rois.zip")
    assert len(rois) == len(cells)
    for roi in rois:
        track = labels[roi.t_position - 1, (roi.top + roi.bottom) // 2, (roi.left + roi.right) // 2]
        assert roi.name == f"track-{track:04}-t{roi.t_position:04}"


def test_the_geff_graph_has_every_cell_and_link(tracked):
    results, out, labels = tracked
    graph = zarr.open_group(out / "tracks/a & b/graph.geff", mode="r")
    t, y, x, track = (graph[f"nodes/props/{name}/values"][:] for name in ("t", "y", "x", "track"))
    assert np.array_equal(labels[t, y.round().astype(int), x.round().astype(int)], track)
    mothers, later = graph["edges/ids"][:].T
    assert np.array_equal(results.movies[0].tracks.previous[later], mothers)
    assert len(later) == len(t) - 9
    assert [axis["scale"] for axis in graph.attrs["geff"]["axes"]] == [600, 0.5, 0.5]


def test_the_trackmate_file_has_what_its_reader_needs_and_the_cells_own_pixels(tracked):
    _, out, labels = tracked
    root = ElementTree.parse(out / "tracks/a & b/trackmate.xml").getroot()
    # TmXmlReader fails, or reports an error, without any one of these.
    needed = [f"Model/FeatureDeclarations/{owner}Features/Feature" for owner in ("Spot", "Edge", "Track")]
    needed += [f"Settings/AnalyzerCollection/{owner}Analyzers" for owner in ("Spot", "Edge", "Track")]
    needed += [
        f"Settings/{name}" for name in ("InitialSpotFilter", "SpotFilterCollection", "TrackFilterCollection")
    ]
    needed += ["Settings/DetectorSettings", "Settings/TrackerSettings", "GUIState[@state]", "DisplaySettings"]
    assert [path for path in needed if root.find(path) is None] == []
    assert root.find("DisplaySettings").text is None
    assert root.find("Settings/ImageData").get("filename") == "a & b.tif"
    spots = {spot.get("ID"): spot for spot in root.iterfind("Model/AllSpots/SpotsInFrame/Spot")}
    for spot in spots.values():
        values = {name: float(text) for name, text in spot.items() if name != "name"}
        ring = np.array(spot.text.split(" "), float).reshape(int(values["ROI_N_POINTS"]), 2)
        ring = (ring + np.array([values["POSITION_X"], values["POSITION_Y"]])) / 0.5 + 0.5
        mask = polygon_region([ring[:, ::-1]], Box.of(SHAPE)).mask_in(Box.of(SHAPE))
        assert np.array_equal(mask, labels[int(values["FRAME"])] == values["CELLSEL_TRACK"])
        assert values["POSITION_T"] == 600 * values["FRAME"]
    lineages = root.findall("Model/AllTracks/Track")
    assert [each.get("TRACK_ID") for each in lineages] == [
        each.get("TRACK_ID") for each in root.iterfind("Model/FilteredTracks/TrackID")
    ]
    members = [
        {edge.get(f"SPOT_{end}_ID") for edge in each for end in ("SOURCE", "TARGET")} for each in lineages
    ]
    assert len(lineages) == 9
    assert sorted(spot for each in members for spot in each) == sorted(spots)


def test_the_movie_has_every_frame_at_the_place_that_its_index_gives(tracked):
    data = (tracked[1] / "tracks/a & b/overlay.avi").read_bytes()
    assert int.from_bytes(data[4:8], "little") == len(data) - 8
    index = np.frombuffer(data[data.rindex(b"idx1") + 8 :], "<u4").reshape(FRAMES, 4)
    frames = [
        np.array(Image.open(BytesIO(data[data.index(b"movi") + at + 8 :][:size])))
        for at, size in index[:, 2:].tolist()
    ]
    is_coloured = [np.ptp(frame, axis=2).max() > 100 for frame in frames]
    assert is_coloured == [t != BLANK for t in range(FRAMES)]


def test_plots_lead_to_their_cells_and_leave_out_a_blank_frame(tracked):
    results = tracked[0]
    drawn = {plot.name: plot for plot in plots.default_plots(results)}
    assert "count_per_image_by_condition" not in drawn
    points = drawn["growth_curve"].rendered("svg", dpi=72)[1]
    assert points.entry.tolist() == [t for t in range(FRAMES) if t != BLANK]
    for name in "lineages a & b", "mean_1_traces":
        points = drawn[name].rendered("svg", dpi=72)[1]
        assert len(set(zip(points.entry, points.cell, strict=True))) == len(results.movies[0].tracks.frames)
    assert b">Cycle time (min)<" in drawn["cycle_time_min_by_condition"].rendered("svg")[0]


def test_a_filter_takes_whole_tracks_out_of_the_table_and_an_untracked_run_clears_their_files(
    tracked, tmp_path
):
    small, large = (disc_labels(SHAPE, centres, radius) for centres, radius in (([(60, 60)], 3), (STILL, 6)))
    path = save_movie(tmp_path / "a.tif", [large + 9 * small] * 3)
    shutil.copytree(tracked[1] / "tracks", tmp_path / "out/tracks/theirs")
    settings = ResultSettings(min_area=Size(50))
    rows = track_rows(
        run([path], tmp_path / "out", Outputs(track_files=True), settings=settings, tracking=Tracking())
    )
    assert [(row["speed_um_per_frame"], row["cycle_time_frames"]) for row in rows] == [(0, None)] * 6
    assert (tmp_path / "out/tracks/a/labels.tif").exists()
    run([path], tmp_path / "out")
    assert not (tmp_path / "out/tracks.csv").exists()
    assert not list(tmp_path.glob("out/ctc/*/*"))
    assert {
        file.relative_to(tmp_path).parts[2]
        for file in (tmp_path / "out/tracks").rglob("*.*")
        if file.is_file()
    } == {"theirs"}


def test_numbered_frames_are_never_added_up_and_the_run_can_be_repeated(tmp_path):
    paths = [tmp_path / f"in/{name}/dish/t{t}.tif" for name in ("fed", "starved") for t in (1, 2)]
    for path in paths:
        save_labels(path, disc_labels(SHAPE, STILL, 6))
    settings = ResultSettings(edge="drop")
    run(paths, tmp_path / "out", tracking=Tracking(), settings=settings)
    assert [
        (row["condition"], row["t"], row["count"]) for row in rows_of(tmp_path / "out/replicates.csv")
    ] == [(name, t, 6) for name in ("fed", "starved") for t in (1, 2)]
    assert read_settings(tmp_path / "out/run.json").results == settings


def test_a_movie_among_stills_keeps_its_folders_condition(tmp_path):
    labels = disc_labels(SHAPE, STILL, 6)
    paths = [
        save_movie(tmp_path / f"in/{name}/a.tif", [labels] * n) for name, n in (("fed", 2), ("fixed", 1))
    ]
    results = run(paths, tmp_path / "out", tracking=Tracking(leaves_stills=True))
    assert [row["condition"] for row in results.rows] == ["fed", "fed", "fixed"]
    assert total_in_words(results) == "18 cells in 3 images"


def test_a_movie_that_is_too_large_to_link_fails_alone(tmp_path, monkeypatch):
    labels = disc_labels(SHAPE, STILL, 6)
    paths = [save_movie(tmp_path / f"{name}.tif", [labels] * 2) for name in "ab"]
    monkeypatch.setattr(tracking, "link_cells", Mock(side_effect=[MemoryError, link_cells([labels] * 2)]))
    results = run(paths, tmp_path / "out", tracking=Tracking())
    assert [row["count"] for row in results.rows] == [None, None, 6, 6]
    assert results.rows[0]["message"].startswith("a.tif ran out of memory")


def test_movies_whose_long_names_start_alike_each_get_their_plot(tmp_path):
    labels = [disc_labels(SHAPE, STILL, 6)] * 2
    paths = [save_movie(tmp_path / f"{'x' * 75}{name}.tif", labels) for name in "ab"]
    names = [plot.name for plot in plots.default_plots(run(paths, tmp_path / "out", tracking=Tracking()))]
    assert sum(name.startswith("lineages") for name in names) == 2


def test_growth_needs_no_tracks(tmp_path):
    grid = [(row, column) for row in range(8, 115, 14) for column in range(8, 195, 14)]
    counts = {"fed": [6, 12, 0, 48, 96], "starved": [6, 7, 6, 6, 7]}
    paths = [
        save_movie(
            tmp_path / f"in/{name}/a.tif", [disc_labels(SHAPE, grid[:n], 4) for n in each], finterval=7200
        )
        for name, each in counts.items()
    ]
    results = run(paths, tmp_path / "out")
    rows = [(row["condition"], row["frames"], row["doubling_time_min"]) for row in growth_rows(results)]
    assert rows == [("fed", 4, pytest.approx(120)), ("starved", 5, None)]
    assert total_in_words(results) == "0 to 96 cells in each of 10 frames"
    curve = plots.against_time(results, "count_per_image").rendered("svg")[0].decode()
    assert all(text in curve for text in ("fed: doubles in 2 h", "starved: no clear growth", "Time (h)"))
    assert len(plots.against_time(results, "mean_circularity").rendered("svg")[1].entry) == 9


def test_a_movie_that_ends_early_makes_no_step_in_the_mean():
    long, short = (
        TimeCourse(np.arange(n, dtype=float), np.full(n, level), np.arange(n))
        for n, level in ((5, 10), (3, 30))
    )
    assert mean_course([long, short]).values.tolist() == [20, 20, 20]
    assert Growth.of(long) == Growth(0.0)


def test_a_mother_lies_between_her_daughters_and_no_two_leaves_share_a_level():
    truth = simulate_movie(frames=30, cells=6, cycle_frames=12).truth
    levels = Families.of(truth).levels
    leaves = [levels[track.id] for track in truth.lineage if not track.daughters]
    assert sorted(leaves) == list(range(len(leaves)))
    mothers = [
        (levels[track.id], levels[list(track.daughters)]) for track in truth.lineage if track.daughters
    ]
    assert mothers
    assert all(daughters.min() < level < daughters.max() for level, daughters in mothers)


def test_the_same_corrections_give_the_same_tracks_however_they_were_reached():
    labels = [disc_labels(SHAPE, centres_in(t), 6) for t in range(FRAMES)]
    end, wrong = LinkPin("end", place(4, 45, 32)), LinkPin("link", place(4, 80, 70), (place(5, 45, 35),))
    linker = Linker(labels)
    before = linker.tracks
    for pins in [end], [end, wrong], [wrong], [wrong, end]:
        linker.relink(pins)
    for mended, direct in (
        (linker.tracks, Linker(labels, pins=[wrong, end]).tracks),
        (linker.relink([]), before),
    ):
        assert np.array_equal(mended.previous, direct.previous)
        assert np.array_equal(mended.end_confidences, direct.end_confidences)
