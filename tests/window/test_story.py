"""From a folder of images to trusted counts, by mouse and keys."""

import csv
import io
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from cellsel_app.cli import main
from cellsel_core import Model, read_plane
from cellsel_core.progress import Progress
from cellsel_core.project.actions.models import PREVIEW
from systems import move_users_folders

ALT = Qt.KeyboardModifier.AltModifier


def export(app, out):
    app.keys("Ctrl+E")
    dialog = app.space.results.dialog
    dialog.folder.setText(str(out))
    QTest.mouseClick(dialog.start, Qt.MouseButton.LeftButton)
    app.wait(lambda: (out / "run.json").exists() and not app.space.results.live_results.is_exporting)
    app.press("Close", app.dialog())


def test_the_whole_story(app, cellsel, tmp_path):
    first, second = app.open_discs(2, columns=6)
    assert (app.space.step, app.space.status.count.text()) == ("Annotate", "18 cells · untrained")

    app.click(*first[:12])
    app.settle()
    assert all(app.cell_at(dot).by_user and 200 < app.cell_at(dot).region.area < 320 for dot in first[:12])

    models_shown = []
    app.document.cells_changed.connect(lambda: models_shown.append(app.document.live.model))
    app.press("Train", app.space.annotate)
    app.wait(lambda: app.project.models)
    app.settle()
    assert PREVIEW in models_shown
    assert app.document.training.losses
    assert (app.space.step, app.space.status.count.text()) == ("Train", "18 cells")

    # Fault 15: contrast is for the eye alone, and every way to the cells gives the same.
    app.keys("Right")
    app.document.display.change(0, low=400, high=401)
    app.settle()
    app.will_choose(saved := tmp_path / "model.cellsel")
    app.press("Export…", app.space.train)
    app.wait(saved.exists)
    reloaded = Model.load(saved).segment(read_plane(app.folder / "b.tif"))
    assert (reloaded.labels() == app.document.cells().labels()).all()

    app.press("Next: review the cells")
    app.click(second[0])
    app.keys("Delete")
    app.click(second[1])
    app.press("Exclude")
    app.keys("L")
    app.drag([np.add(second[2], (-13, 0)), np.add(second[2], (13, 0))])
    app.settle()
    assert app.space.status.count.text() == "17 cells · model out of date"
    shown = {"b": app.document.cells().labels()}
    app.keys("Left")
    app.settle()
    shown["a"] = app.document.cells().labels()

    export(app, tmp_path / "window")
    assert cellsel("run", app.project.path, "-o", tmp_path / "command", "--jobs", 1).status == 0
    for name in "counts.csv", "cells.csv":
        assert (tmp_path / "window" / name).read_bytes() == (tmp_path / "command" / name).read_bytes()
    with (tmp_path / "window/counts.csv").open(encoding="utf-8-sig") as table:
        assert [row["count"] for row in csv.DictReader(table)] == ["18", "17"]
    for name, labels in shown.items():
        assert (tifffile.imread(tmp_path / f"window/labels/{name}.tif") == labels).all()

    # The corrections survive the next model, and train it.
    app.keys("T")
    app.wait(lambda: 2 in app.project.models)
    app.keys("Right")
    app.settle()
    assert app.project.models[2].marked_cells == 14
    assert (len(app.document.shown), app.cell_at(second[0]), app.cell_at(second[1])) == (17, None, None)

    # Fault 18.
    app.close_project()
    moved = shutil.move(app.folder, tmp_path / "和平" / "Größe µm")
    app.open(moved)
    assert (app.document.names.of(app.document.place.image), len(app.document.shown)) == ("b.tif", 17)
    assert cellsel("run", app.project.path, "-o", moved / "结果", "--jobs", 1).status == 0
    assert (tifffile.imread(moved / "结果/labels/b.tif") == app.document.cells().labels()).all()


def test_deleted_marks_are_forgotten_and_earlier_models_can_be_gone_back_to(app, tmp_path):
    """Fault 24."""
    (centres,) = app.open_discs()
    app.click(*centres[:3])
    app.keys("T")
    app.settle()
    panel = app.space.train
    assert not panel.caution.isVisible()
    app.click(*centres[:3], keys=ALT)
    app.wait(lambda: "out of date" in panel.caution.text())
    app.press("Train again")
    app.settle()
    assert app.space.status.count.text() == "12 cells · untrained"
    app.choose(panel.models, "Model 1")
    app.settle()
    assert app.document.live.model == 1

    Model.base().adjusted(cell_size_px=18, sensitivity=-0.5).save(path := tmp_path / "shared.cellsel")
    app.drop(path)
    app.wait(lambda: app.document.live.model == 2)
    assert (app.project.object_types[1].sensitivity, app.project.is_out_of_date(1)) == (-0.5, False)
    app.keys("Ctrl+Z")
    assert (app.project.model_in_use(1), app.project.object_types[1].sensitivity) == (1, 0)


def test_training_can_be_cancelled_and_can_start_itself(app):
    (centres,) = app.open_discs(rows=6, columns=10)
    app.click(*centres[::5])
    app.project.change_object_type("lengthen training", 1, steps=50_000)
    app.keys("T")
    app.wait(lambda: app.document.training.losses)
    app.document.training._on_reply(Progress("Trying another cell size", 0, 0.5))
    assert app.document.training.losses == [(0, 0.5)]
    app.press("Cancel")
    app.settle()
    assert (app.project.models, app.document.live.model) == ({}, 0)

    app.project.change_object_type("shorten training", 1, steps=30)
    app.press("Retrain automatically as I mark")
    app.click(*centres[1:4])
    app.wait(lambda: app.project.models)
    assert app.project.models[1].marked_cells == 15


def test_the_advanced_settings_reach_the_project_and_bad_ones_are_refused(app):
    app.open_discs()
    app.keys("Ctrl+3")
    app.press("Advanced")
    advanced = app.space.train.advanced
    app.wait(lambda: advanced.controls)
    app.choose(advanced.controls["method"], "Topological")
    app.wait(lambda: "loss" in advanced.controls)
    app.choose(advanced.controls["loss"], "hamming")
    app.type_in(advanced.controls["error_weights"], "1,2,1,5")
    app.type_in(advanced.controls["regularisation"], "-3")
    assert "must be from" in app.told
    assert app.project.object_types[1].options == {"loss": "hamming", "error_weights": "1,2,1,5"}
    app.choose(advanced.controls["method"], "Semi")
    app.press("Learn from unmarked images too")
    assert app.project.object_types[1].use_unlabelled


def test_the_sensitivity_acts_while_it_is_dragged_and_is_one_undo_step(app):
    app.open_discs()
    app.keys("Ctrl+4")
    slider, step, before = app.space.review.sensitivity, app.project.next_undo, app.document.live.detections
    QTest.mousePress(slider, Qt.MouseButton.LeftButton)
    for x in slider.width() // 4, 0:
        QTest.mouseMove(slider, QPoint(x, slider.height() // 2))
    app.wait(lambda: app.document.live.finder.sensitivity == -1 and app.document.live.is_final)
    assert app.document.live.detections.cells.confidences.sum() < before.cells.confidences.sum()
    assert app.project.next_undo is step
    QTest.mouseRelease(slider, Qt.MouseButton.LeftButton, pos=QPoint(0, slider.height() // 2))
    assert app.project.object_types[1].sensitivity == -1
    app.keys("Ctrl+Z")
    assert app.project.next_undo is step


SAMPLE = """
import sys
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
from cellsel_app.cli.main import main
from cellsel_app.window import start
def watch(window):
    space = window.workspace
    if space and space.document.live.is_final:
        heavy = {"torch", "cvxpy"} & set(sys.modules)
        print(len(space.document.project.images), len(space.document.shown) > 50, heavy)
        return QApplication.quit()
    QTimer.singleShot(100, lambda: watch(window))
def open_window(workers, real=start.open_window):
    watch(window := real(workers))
    return window
start.open_window = open_window
main(["demo"])
"""


def test_the_demo_finds_cells_without_pytorch_in_the_windows_process(tmp_path, monkeypatch):
    move_users_folders(monkeypatch, tmp_path, "config", "log", "documents", "cache", "home")
    done = subprocess.run([sys.executable, "-c", SAMPLE], capture_output=True, text=True, timeout=240)
    assert (done.returncode, done.stdout) == (0, "6 True set()\n")


def test_the_window_appears_before_what_only_a_project_needs_is_imported():
    code = "import sys, cellsel_app.cli.main, cellsel_app.window.start; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "cellsel_app.window.main_window" in loaded
    assert not {"pydantic", "scipy", "tifffile", "cellsel_app.window.workspace"} & {*loaded}


def test_the_windows_own_thread_does_not_load_the_plotting_library():
    code = "import sys, cellsel_app.window.opening; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "cellsel_app.window.results.plot_view" in loaded
    assert not {"matplotlib", "scipy"} & {*loaded}


def test_with_no_display_the_command_says_so(cellsel, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "platform", "linux")
    for name in "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM":
        monkeypatch.delenv(name, raising=False)
    for words in (), ("demo",), (tmp_path,):
        assert cellsel(*words).err.startswith("There is no display")
    assert cellsel("missing.tif").err == "missing.tif does not exist.\n"
    assert "No such command" in cellsel("trian").err


def test_output_that_cannot_hold_a_files_name_is_no_error(monkeypatch, tmp_path):
    tifffile.imwrite(path := tmp_path / "和平.tif", np.zeros((8, 8), np.uint8))
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    with pytest.raises(SystemExit) as stop:
        main.main(["info", str(path)])
    assert (stop.value.code, rb"\u548c\u5e73.tif" in out.buffer.getvalue()) == (0, True)


def test_wildcards_are_expanded_where_the_shell_does_not(monkeypatch, tmp_path):
    for name in "b [1].tif", "a [1].tif", "c.png":
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["cellsel", "run", "*[1].tif", "*.nd2"])
    monkeypatch.setattr(sys, "platform", "win32")
    assert main._typed_words() == ["run", "a [1].tif", "b [1].tif", "*.nd2"]
