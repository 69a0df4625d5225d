"""The recipe for lineages, from the window and the command line."""

import shutil

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest

from cellsel_app.window.document.images import choose_slices, regroup
from cellsel_core.batch.executors import Workers
from cellsel_core.batch.running import run_batch
from cellsel_core.geometry import Box
from cellsel_core.project.batching import batch_of
from cellsel_core.project.storage import tables
from cellsel_core.tracking.families import TRACK_COLOURS
from results.lab import rows_of
from results.test_lineages import FRAMES, SHAPE, centres_in, save_movie
from scenes import disc_labels, photograph
from volumes.test_volume_tracking import stack_at
from window.test_results_panel import measured

SHIFT, ALT = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.AltModifier


def linked(app):
    session = app.space.track.session
    app.wait(lambda: session.problem or (session.linked and not session.is_busy))
    assert session.problem == ""
    return session.linked


def go_to(app, frame):
    app.space.plane_bar.sliders["t"].setValue(frame)
    player = app.space.track.player
    app.wait(lambda: player.shown and player.shown.number == frame and len(player.shown.ids))


def track_at(app, frame, point):
    tracks = linked(app).tracks
    rows = tracks.rows_in(frame)
    return tracks.lineage[tracks.track_ids[rows][np.hypot(*(tracks.centres[rows] - point).T).argmin()] - 1]


def test_only_a_dataset_with_time_has_the_step(app):
    app.open_discs()
    app.keys("Shift+P")
    assert not app.space.track_step.isVisible()
    assert app.space.step != "Track"
    for t in range(3):
        shutil.copy(app.folder / "a.tif", app.folder / f"m_t{t}.tif")
    app.drop(*app.folder.glob("m_*"))
    app.wait(lambda: len(app.project.images) == 4)
    regroup(app.document, "*_t{t}")
    app.press("Track")
    assert app.space.track.player.frame_count == 3
    app.keys("Left")
    app.wait(lambda: app.space.track.total.text() == "This image has only one frame")
    app.keys("Ctrl+Z")
    assert app.space.step == "Review"


def test_a_movie_is_played_tracked_mended_and_exported(app, cellsel, monkeypatch, tmp_path):
    monkeypatch.setattr(Workers, "processes_for", lambda *_: 0)
    frames = [photograph(disc_labels(SHAPE, centres_in(t), 7), t) for t in range(FRAMES)]
    movie = save_movie(app.folder / "a.tif", frames)
    for number in 1, 2:
        tifffile.imwrite(app.folder / f"still{number}.tif", frames[0])
    app.open(app.folder)
    panel = app.space.track
    player, mending = panel.player, panel.mending
    app.keys("Shift+P")
    app.wait(lambda: player.frame > 1)
    app.keys("Shift+P")
    app.wait(lambda: app.document.place.position.t == player.frame and not player.is_playing)

    app.press("Track the cells")
    linked(app)
    app.type_in(panel.interval, "10")
    walker = track_at(app, 0, (45, 20))
    assert (walker.first_frame, walker.last_frame) == (0, FRAMES - 1)
    colour = QColor(TRACK_COLOURS[linked(app).families.colours[walker.id]]).toTuple()[:3]
    for frame in 0, 8:
        go_to(app, frame)
        edge = app.canvas.view.spot((45 - 7, 20 + 3 * frame)).toPoint()
        assert (app.picture()[edge.y() - 12 : edge.y() + 12, edge.x()] == colour).all(axis=1).any()

    # The cell that vanishes is asked about, and agreeing takes it off the list.
    doubts = len(linked(app).doubts)
    for _ in range(doubts):
        app.keys("N")
        if linked(app).tracks.track_ids[mending.selected] == track_at(app, 4, (80, 70)).id:
            break
    app.wait(lambda: "end after frame 5" in panel.selected.text())
    app.keys("Return")
    assert len(linked(app).doubts) == doubts - 1
    app.keys("Esc", "F")

    def mend(label, gesture):
        before = linked(app).tracks.previous
        gesture()
        assert app.space.undo.text() == f"Undo {label}"
        after = linked(app).tracks.previous
        assert not np.array_equal(before, after)
        for key, expected in ("Ctrl+Z", before), ("Ctrl+Shift+Z", after):
            app.keys(key)
            assert np.array_equal(linked(app).tracks.previous, expected)

    go_to(app, 6)
    mend("unlink cells", lambda: app.click((45, 38), keys=ALT))
    assert track_at(app, 6, (45, 38)).first_frame == 6
    go_to(app, 4)
    app.click((80, 70))
    go_to(app, 6)
    mend("link cells", lambda: app.click((45, 38), keys=SHIFT))
    assert track_at(app, 11, (45, 53)) == track_at(app, 0, (80, 70))
    go_to(app, 8)
    app.click((15, 160))
    mend("end a track", lambda: app.keys("Delete"))
    assert track_at(app, 0, (15, 160)).last_frame == 8
    go_to(app, 9)
    app.click((15, 100))
    go_to(app, 10)
    mend("set daughters", lambda: app.drag([(15, 100), (15, 160)]))
    mother = track_at(app, 9, (15, 100))
    assert track_at(app, 10, (15, 160)).id in mother.daughters
    assert app.marks == []

    # The tree leads to a cell, and the view follows it.
    spot = panel.tree.spot_of(2, linked(app).families.levels[track_at(app, 2, (45, 26)).id])
    QTest.mouseClick(panel.tree.viewport(), Qt.MouseButton.LeftButton, pos=spot.toPoint())
    assert player.frame == 2
    app.press("Follow the selected cell")
    go_to(app, 5)
    assert app.canvas.view.point_at(app.canvas.rect().toRectF().center()) == pytest.approx((45, 35), abs=1.5)

    # Corrections are places, so they hold for other cells, in a project that is opened again.
    mended = linked(app).tracks
    app.project.change_object_type("change the model", 1, cell_size_px=15)
    app.keys("Ctrl+W")
    app.open(app.folder)
    app.press("Track")
    assert track_at(app, 11, (45, 53)) == track_at(app, 0, (80, 70))
    assert len(track_at(app, 9, (15, 100)).daughters) == 2
    shown = linked(app).tracks
    assert not np.array_equal(shown.centres, mended.centres)

    measured(app)
    results, drawer = app.space.results.live_results.snapshot.results, app.space.results.drawer
    assert not results.failures
    assert [np.array_equal(each.tracks.previous, shown.previous) for each in results.movies] == [True]
    app.wait(lambda: drawer.plot.drawn == ("time", "count_per_image"))
    for title, drawn in ("Lineage trees", "trees"), ("Traces", "traces"), ("Tracks by", "tracks"):
        app.choose(drawer.plots, title)
        app.wait(lambda drawn=drawn: drawer.plot.drawn[0] == drawn)
    app.choose(drawer.tables, "Tracks")
    assert drawer.table.rows.names[:3] == ["track", "cycle_time_min", "speed_um_per_min"]
    drawer.table.row_chosen.emit(len(shown.lineage) - 1)
    app.wait(lambda: app.document.selection)
    assert app.document.place.position.t == shown.lineage[-1].first_frame
    cellsel("run", app.project.path, "-o", tmp_path / "mended")
    rows = rows_of(tmp_path / "mended/tracks.csv")
    assert [(row["parent"] or None, row["end_min"]) for row in rows] == [
        (track.parent, 10 * track.last_frame) for track in shown.lineage
    ]

    cellsel(
        "track",
        movie,
        "--frame-interval",
        10,
        "--plot",
        "mean_1",
        "--overlays",
        "--track-files",
        "-o",
        tmp_path / "out",
    )
    rows = rows_of(tmp_path / "out/tracks.csv")
    assert max(row["displacement_um"] for row in rows) == pytest.approx(16.5, abs=0.5)
    plots = (f"plots/{name}.svg" for name in ("growth_curve", "lineages a", "mean_1_traces"))
    for name in "tracks/a/trackmate.xml", "tracks/a/overlay.avi", "growth.csv", *plots:
        assert (tmp_path / "out" / name).exists()


def test_numbered_frames_become_a_movie_whose_corrections_outlive_training(app, monkeypatch):
    monkeypatch.setattr(Workers, "processes_for", lambda *_: 0)
    app.folder.mkdir()
    for t in 0, 1, 2, 3, 4, 5, 7:
        tifffile.imwrite(
            app.folder / f"pos2_{t + 8}.tif", photograph(disc_labels(SHAPE, centres_in(t), 7), t)
        )
    app.open(app.folder)
    app.wait(app.space.movie_offer.isVisible)
    app.wait(lambda: app.canvas.height() > 0.7 * app.window.height())
    # Marks that were made first go to their frames, and come back with Undo.
    for image, t in (2, 1), (7, 7):
        app.document.go_to_image(image)
        app.settle()
        app.click(*centres_in(t)[5:7])
        app.settle()

    def dots():
        sections = app.project.sections(tables.MARKS)
        return {
            (each.place.image, each.place.position.t): [mark.dot for mark in app.project.rows(each).values()]
            for each in sections
        }

    on_stills = dots()
    app.press("Take as a movie")
    app.wait(lambda: len(app.project.images) == 1)
    on_frames = {(2, 1): on_stills[2, 0], (2, 7): on_stills[7, 0]}
    for key, expected in ("Ctrl+Z", on_stills), ("Ctrl+Shift+Z", on_frames):
        app.keys(key)
        app.settle()
        assert dots() == expected
    app.press("Track")
    app.press("Track the cells")
    # The missing file shifts no time.
    assert linked(app).remarks == ["Tracks go across frame 7: missing, unreadable or without cells."]
    assert track_at(app, 7, (45, 41)) == track_at(app, 0, (45, 20))
    assert not app.space.movie_offer.isVisible()

    # A gesture does not wait until the document has read the frame.
    go_to(app, 2)
    app.space.track.player.leave()
    assert app.document.shown is None
    app.click((15, 160))
    app.keys("Delete")
    go_to(app, 4)
    app.click((15, 100))
    go_to(app, 5)
    app.drag([(15, 100), (15, 40)])
    go_to(app, 1)
    app.click((105, 40), keys=ALT)

    def corrected():
        ended, mother = track_at(app, 0, (15, 160)), track_at(app, 0, (15, 100))
        return ended.last_frame, len(mother.daughters), track_at(app, 1, (105, 40)).first_frame

    assert corrected() == (2, 2, 1)
    before = linked(app).tracks
    app.press("Annotate")
    app.settle()
    app.click(*centres_in(1)[:5])
    app.settle()
    app.press("Train", app.space.annotate)
    app.wait(lambda: app.project.model_in_use(1))
    app.press("Track")
    assert corrected() == (2, 2, 1)
    assert not np.array_equal(linked(app).tracks.centres, before.centres)


def test_a_movie_of_stacks_is_tracked_and_mended_slice_by_slice(app, monkeypatch):
    monkeypatch.setattr(Workers, "processes_for", lambda *_: 0)
    stacks = np.stack([stack_at(t) for t in range(3)])
    app.folder.mkdir(exist_ok=True)
    metadata = {"axes": "TZYX", "unit": "micron", "spacing": 2}
    tifffile.imwrite(app.folder / "a.tif", stacks, imagej=True, metadata=metadata, resolution=(2, 2))
    app.drop(app.folder / "a.tif")
    app.wait(lambda: app.space and app.document.entry)
    choose_slices(app.document, "3d")
    app.wait(lambda: app.document.volume)
    app.press("Track")
    app.press("Track the cells")
    tracks, panel = linked(app).tracks, app.space.track
    assert [track[1:3] for track in tracks.lineage] == [(0, 2)] * 3
    # Two balls lie above each other, so the slice says which one a click means.
    for row in (row for row in range(3, 6) if tracks.centres[row, 1] < 30):
        panel.mending.show_cell(row)
        app.wait(lambda row=row: panel.mending.row_at((16, 19)) == row)
        assert app.document.z == round(tracks.centres[row, 0])
    panel.mending.unlink(row)
    app.wait(lambda: len(linked(app).tracks.lineage) == 4)
    (movie,) = run_batch(batch_of(app.project), app.folder / "out").movies
    assert movie.tracks.lineage == linked(app).tracks.lineage


@pytest.fixture
def tracked(app, monkeypatch):
    """The Track panel, on the movie of `centres_in`."""
    monkeypatch.setattr(Workers, "processes_for", lambda *_: 0)
    save_movie(
        app.folder / "a.tif", [photograph(disc_labels(SHAPE, centres_in(t), 7), t) for t in range(FRAMES)]
    )
    app.open(app.folder)
    app.press("Review")
    app.press("Next: follow cells through time")
    app.press("Track the cells")
    linked(app)
    return app.space.track


def test_a_correction_is_never_made_or_undone_out_of_sight(app, tracked):
    go_to(app, 2)
    app.click((60, 140))
    go_to(app, 6)
    app.keys("U")
    assert "is not in this frame" in app.told
    assert not tracked.session.pins
    app.keys("Delete")
    assert tracked.player.frame == 2
    assert track_at(app, 0, (60, 140)).daughters == ()

    app.keys("N")
    assert tracked.mending.is_asking
    app.canvas.set_view(app.canvas.view.centred(Box.at(15, 40), 20))
    app.keys("Ctrl+Z")
    app.wait(lambda: app.canvas.view.box.holds(60, 140))
    assert tracked.player.frame == 2
    app.keys("Return")
    assert not tracked.session.pins


def test_the_window_gives_a_movie_no_count_that_is_not_a_frames(app, tracked):
    count = app.space.status.count
    app.keys("Shift+P")
    app.wait(lambda: tracked.player.frame > 3)
    assert not count.isVisible()
    app.keys("Shift+P")
    app.wait(
        lambda: count.isVisible() and count.text().startswith(f"{len(centres_in(tracked.player.frame))} ")
    )
    assert measured(app) == f"9 to 10 cells in each of {linked(app).tracks.frame_count} frames"
    plots = app.space.results.drawer.plots
    assert plots.findText("Against time") == 0
    assert plots.findText("By condition") == -1
    assert count.isVisible()


def test_the_tables_of_a_movie_lead_to_its_doubling_time_and_its_tracks(app, tracked):
    measured(app)
    drawer = app.space.results.drawer
    app.choose(drawer.tables, "Tracks")
    drawer.table.row_chosen.emit(len(linked(app).tracks.lineage) - 1)
    app.wait(lambda: app.document.selection)
    app.press("Track")
    tracks = linked(app).tracks
    assert tracks.track_ids[tracked.mending.selected] == tracks.lineage[-1].id

    growing = [photograph(disc_labels(SHAPE, centres_in(0)[: 2 + t], 7), t) for t in range(6)]
    app.drop(save_movie(app.folder / "b.tif", growing))
    app.wait(lambda: len(app.project.images) == 2)
    measured(app)
    assert drawer.table.rows.names[:2] == ["movie", "track"]
    app.choose(drawer.tables, "Growth")
    assert drawer.table.rows.names[1].startswith("doubling_time")
    app.keys("Ctrl+E")
    assert app.space.results.dialog.extras["overlays"].text().endswith("a movie of the tracks")
