"""What the window shows and stores while background work lags behind the user."""

import threading

import numpy as np
import tifffile
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QInputDialog

from cellsel_app.window.document import images
from cellsel_app.window.results.live_results import LANE
from cellsel_core.errors import CellSelError
from cellsel_core.project.project import Project
from cellsel_core.results.areas import Area
from cellsel_core.results.settings import Marker
from window.test_results_panel import here, measured, panel, tinted  # noqa: F401


def held(app, lane):
    """Keep a lane busy until the event is set."""
    release = threading.Event()
    app.document.threads.run(lambda: release.wait(60), lane=lane)
    return release


def test_results_never_colour_cells_that_they_were_not_measured_on(app, here, panel, tmp_path):  # noqa: F811
    panel.live_results.change("add a marker", markers=(Marker("Ki67", 400),))
    measured(app, panel.markers)
    assert len(tinted(app)) == 2
    panel.live_results.stop()
    app.project.change_object_type("search anew", 1, cell_size_px=17)
    app.settle()
    assert (len(app.document.shown), tinted(app)) == (13, set())
    app.press("Measure again")
    measured(app)
    assert len(tinted(app)) == 2

    # A plot that was asked for earlier must not pass for the chosen one, on which gates are drawn.
    plot = panel.drawer.plot
    app.wait(lambda: plot.points)
    drawn, release = plot.drawn, held(app, LANE)
    plot.request = "scatter", "x_px", "y_px"
    plot._draw()
    plot.request = "scatter", "y_px", "area_px"
    release.set()
    app.settle()
    assert (plot.drawn, plot.points) == (drawn, None)

    release = held(app, LANE)
    app.will_choose(saved := tmp_path / "plot.svg")
    panel.drawer.save.menu().actions()[1].trigger()
    panel.live_results.change("change the edge rule", edge="drop")
    release.set()
    app.settle()
    assert saved.is_file()


def test_a_choice_made_while_images_are_read_again_is_kept(app):
    app.open_discs()
    images.reread(app.document, "change pixel size", [1], pixel_size_um=0.25)
    images.reread(app.document, "change z step", [1], z_step_um=2.0)
    app.settle()
    assert (app.document.entry.reading.pixel_size_um, app.document.entry.reading.z_step_um) == (0.25, 2)


def test_a_new_region_is_not_offered_the_name_of_another(app):
    app.open_discs()
    app.project.set_areas({app.document.place: [Area.of("Region 2", [[(0, 0), (0, 20), (20, 0)]])]})
    app.space.results.regions.draw_region.click()
    app.circle((60, 60), 15)
    assert app.window.findChild(QInputDialog).textValue() == "region 1"


def test_one_stacks_choice_of_slices_can_be_given_to_all(app):
    app.folder.mkdir()
    for name in "ab":
        stack = np.zeros((3, 40, 40), np.uint8)
        tifffile.imwrite(app.folder / f"{name}.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    app.open(app.folder)
    app.press("Projection")
    app.press("Dataset")
    app.choose(app.space.dataset.slices, "Slice 2")
    assert [entry.reading.z for entry in app.project.images.values()] == ["2", "max"]
    app.press("Use for all")
    assert [entry.reading.z for entry in app.project.images.values()] == ["2", "2"]


def test_a_thumbnail_is_tried_again_once_its_file_is_back(app):
    app.open_discs()
    thumbnails, place = app.space.images.thumbnails, app.document.place
    thumbnails._on_read((app.project.picture(place), None), False)
    assert thumbnails.has_failed(place)
    app.document.go_to(place, afresh=True)
    app.wait(lambda: thumbnails.of(place))


def test_a_key_that_is_held_down_answers_nothing(app):
    (centres,) = app.open_discs()
    app.document.select([app.cell_at(centres[0]).id])
    for key in Qt.Key.Key_Return, Qt.Key.Key_Delete:
        held_key = QKeyEvent(QEvent.Type.KeyPress, key, Qt.KeyboardModifier.NoModifier, autorep=True)
        QApplication.sendEvent(app.canvas, held_key)
    assert app.marks == []
    app.keys("Delete")
    assert len(app.marks) == 1


def test_a_review_stays_blind_in_a_copy_after_a_crash_and_for_every_file_of_a_field(app, tmp_path):
    app.folder.mkdir()
    for name in "drug_B02_s1_w1", "drug_B02_s1_w2":
        tifffile.imwrite(app.folder / f"{name}.tif", np.zeros((40, 40), np.uint8))
    app.open(app.folder)
    error = CellSelError(f"{app.folder / 'drug_B02_s1_w2.tif'} is not the size of drug_B02_s1_w1.tif.")
    assert "drug_B02_s1_w2.tif" in app.document.names.describe_error(error)
    app.keys("Ctrl+4")
    app.press("Hide file names, for a blind review")
    assert app.document.names.describe_error(error) == "Image 1 is not the size of a file."
    with Project(app.project.path, only_read=True) as stored:
        assert stored.last_view.is_blind
    app.will_choose(copy := tmp_path / "copy.cellproj")
    app.keys("Ctrl+Shift+S")
    app.wait(lambda: app.space and app.project.path == copy)
    assert app.document.names.of(1) == "Image 1"
