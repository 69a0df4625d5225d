"""Nothing is ever lost, and the window stays usable."""

import csv
import os
import signal
import sys
from pathlib import Path

import psutil
import pytest
import tifffile

from cellsel_app.window import problems
from cellsel_core.project.actions.edits import Editor
from cellsel_core.project.project import Project
from cellsel_core.project.storage.records import MarkLayer, Place
from cellsel_core.project.storage.rows import MarkRow
from scenes import grid_of_discs


def stored_marks(path):
    with Project(path, only_read=True) as project:
        return [
            [*map(MarkRow.columns_of, project.marks(MarkLayer(1, Place(image))).values())]
            for image in project.images
        ]


def test_a_full_disk_keeps_the_last_whole_edit_and_offers_a_copy(app, tmp_path):
    """Fault 16."""
    (centres,) = app.open_discs()
    app.click(centres[0])
    app.settle()
    path, before = app.project.path, stored_marks(app.project.path)
    # SQLite then fails halfway through a write, as it does on a full disk.
    app.project._store._file.execute("PRAGMA max_page_count = 1")
    (table := tmp_path / "a.csv").write_text(
        "x,y\n" + "\n".join(f"{at % 100},{at // 100}" for at in range(900))
    )
    app.drop(table)
    assert "disk is full" in app.dialog().text()
    assert (stored_marks(path), len(app.marks)) == (before, 1)
    app.will_choose(copy := tmp_path / "elsewhere" / "copy.cellproj")
    app.press("Save a copy elsewhere…")
    app.wait(lambda: app.space and app.project.path == copy and app.document.plane)
    app.settle()
    app.click(centres[1])
    assert (app.project.path, len(stored_marks(copy)[0]), stored_marks(path)) == (copy, 2, before)


def test_reopening_keeps_the_marks_of_images_that_were_not_looked_at(app):
    """Fault 17."""
    for centres in app.open_discs(3):
        app.click(*centres[:2])
        app.settle()
        app.keys("Right")
        app.settle()
    path, images = app.project.path, [image.read_bytes() for image in sorted(app.folder.glob("*.tif"))]
    before = stored_marks(path)
    for _ in range(3):
        app.keys("Ctrl+W")
        app.open(path)
    assert [len(marks) for marks in before] == [2, 2, 2]
    assert stored_marks(path) == before
    assert [image.read_bytes() for image in sorted(app.folder.glob("*.tif"))] == images


@pytest.mark.parametrize("why", ["another window", "read-only"])
def test_a_project_that_cannot_be_changed_can_be_looked_at(app, monkeypatch, why):
    (centres,) = app.open_discs()
    path = app.project.path
    app.keys("Ctrl+W")
    before = path.read_bytes()
    with Project(path, only_read=why == "read-only"):
        if why == "read-only":
            path.chmod(0o444)
        if why == "read-only" and os.access(path, os.W_OK):
            # Permissions do not bind root, whom tests often run as.
            monkeypatch.setattr(os, "access", lambda path, mode: False)
        app.open(path)
        assert why in app.space.banner.text.text()
        app.click(centres[0])
        assert why in app.dialog().text()
        assert (app.marks, len(app.document.shown)) == ([], 12)
        app.window.close_project()
    assert path.read_bytes() == before


def test_a_missing_image_is_found_again_and_a_failed_search_changes_nothing(app, tmp_path):
    """Fault 18."""
    first, _ = app.open_discs(2)
    app.click(first[0])
    app.keys("Right")
    (moved := tmp_path / "和平" / "Größe µm").mkdir(parents=True)
    (app.folder / "a.tif").rename(moved / "a.tif")
    app.keys("Left")
    app.will_choose(app.folder)
    app.press("Find it…")
    app.settle()
    assert app.document.entry.path == "a.tif"
    app.will_choose(moved.parent)
    app.press("Find it…")
    app.wait(lambda: app.document.plane)
    app.settle()
    assert (app.document.entry.path, app.cell_at(first[0]).by_user) == ("../和平/Größe µm/a.tif", True)


def test_marks_are_not_used_on_a_changed_image_until_it_is_accepted(app, cellsel, tmp_path):
    first, _ = app.open_discs(2)
    app.click(first[0])
    app.keys("Right")
    tifffile.imwrite(app.folder / "a.tif", grid_of_discs(7, 3, 5)[0])
    app.keys("Left", "T")
    app.settle()
    assert "has changed" in app.document.training.problem
    assert cellsel("run", app.project.path, "-o", tmp_path / "out", "--jobs", 1).status == 1
    with (tmp_path / "out/counts.csv").open(encoding="utf-8-sig") as table:
        assert [row["count"] for row in csv.DictReader(table)] == ["", "12"]
    app.press("Show it", app.dialog())
    app.press("Accept the change")
    app.wait(lambda: "would not have the size" in app.told)
    tifffile.imwrite(app.folder / "a.tif", grid_of_discs(0, 3, 4)[0] + 1)
    app.press("Accept the change")
    app.wait(lambda: app.document.plane and not app.document.problem)
    assert len(app.marks) == 1


def test_training_leaves_out_a_missing_image_only_when_told_to_and_says_so(app, tmp_path):
    first, second = app.open_discs(2)
    app.click(*first[:2])
    app.keys("Right")
    app.settle()
    app.click(*second[:3])
    (moved := tmp_path / "moved").mkdir()
    (app.folder / "a.tif").rename(moved / "a.tif")
    app.keys("T")
    assert app.dialog().text() == "a.tif is missing, so training cannot use your marks on it."
    assert not app.project.models
    app.press("Train without it", app.dialog())
    app.wait(lambda: "without your marks on a.tif" in app.space.train.caution.text() and app.project.models)
    assert (app.project.models[1].marked_cells, app.project.is_out_of_date(1)) == (3, False)

    app.keys("T")
    app.wait(lambda: 2 in app.project.models)
    assert app.project.left_out_of(2) == [1]
    app.choose(app.space.train.models, "Untrained")
    app.keys("T")
    app.will_choose(moved)
    app.press("Find it…", app.dialog())
    app.wait(lambda: 3 in app.project.models)
    assert (app.project.models[3].marked_cells, app.project.left_out_of(3)) == (5, [])


def test_a_damaged_project_offers_its_backup(app):
    (centres,) = app.open_discs()
    app.click(centres[0])
    path = app.project.path
    app.keys("Ctrl+W")
    path.write_bytes(bytes(3000))
    app.drop(path)
    app.press("Go back to the backup", app.dialog())
    app.wait(lambda: app.space and app.document.plane)
    app.settle()
    assert len(app.marks) == 1


def test_an_unexpected_error_is_shown_and_logged_and_work_goes_on(app, monkeypatch):
    (centres,) = app.open_discs()
    with monkeypatch.context() as patch:
        patch.setattr(Editor, "add_dot", lambda *_: 1 / 0)
        app.click(centres[0])
    assert "Your work is saved" in app.dialog().text()
    assert "ZeroDivisionError" in app.unexpected()
    problems.log_path().unlink()
    app.press("OK", app.dialog())
    app.click(centres[0])
    assert len(app.marks) == 1


def test_workers_that_die_are_started_again(app, workers):
    (centres,) = app.open_discs()
    app.wait(lambda: not workers.clicks.is_busy and not workers.searcher.is_busy)
    for worker in workers.clicks, workers.searcher:
        os.kill(worker.pid, signal.SIGTERM)
    app.wait(lambda: workers.clicks.pid is workers.searcher.pid is None)
    app.click(centres[0])
    app.document.live.restart()
    app.settle()
    assert app.cell_at(centres[0]).region.area > 200


def test_no_process_holds_the_images_of_a_closed_project(app, workers):
    first, _ = app.open_discs(2)
    app.click(first[0])
    app.settle()
    app.close_project()
    if sys.platform == "win32":
        # Windows replaces no file that is open anywhere.
        for name in "a.tif", "b.tif":
            (new := app.folder / "new").touch()
            new.replace(app.folder / name)
    else:
        processes = map(psutil.Process, (None, workers.searcher.pid, workers.clicks.pid))
        held = [Path(file.path) for process in processes for file in process.open_files()]
        assert [path for path in held if path.is_relative_to(app.folder)] == []


def test_a_dot_a_correction_and_an_undo_never_wait_for_the_search(app, workers):
    (centres,) = app.open_discs()
    (searcher := psutil.Process(workers.searcher.pid)).suspend()
    try:
        app.click(centres[0])
        app.wait(lambda: not app.document.shown.unoutlined)
        app.keys("X")
        app.click(centres[1])
        assert (app.cell_at(centres[0]).region.area > 200, len(app.document.shown)) == (True, 11)
        app.keys("Ctrl+Z")
        assert len(app.document.shown) == 12
    finally:
        searcher.resume()
