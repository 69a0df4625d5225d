import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import tifffile
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from cellsel_core import Cells
from cellsel_core.batch.detection import Detections
from cellsel_core.corrections.applying import apply_corrections
from cellsel_core.corrections.packed_cells import PackedCells
from cellsel_core.corrections.user_marks import Role
from cellsel_core.fiji import bridge
from cellsel_core.fiji.edits import Edits
from cellsel_core.fiji.errors import FijiNotFound
from cellsel_core.project.actions.regions import OnClash, add_areas
from cellsel_core.project.batching import batch_of
from cellsel_core.project.storage.records import Place
from cellsel_core.project.workers.searcher import cache_key
from cellsel_core.project.workers.summaries import DoubtfulCell
from cellsel_core.results.areas import Area
from fiji.conftest import display, imagej  # noqa: F401 (fixtures)
from scenes import disc_labels, photograph

SHIFT = Qt.KeyboardModifier.ShiftModifier


def test_a_lasso_excludes_and_a_click_adds_back(app):
    (centres,) = app.open_discs()
    app.keys("S")
    assert app.space.step == "Review"
    app.drag([(0, 0), (0, 143), (35, 143), (35, 0)])
    app.keys("Shift+X")
    assert (len(app.document.shown), {mark.role for mark in app.marks}) == (8, {Role.EXCLUDED})
    app.keys("D")
    app.click(centres[0])
    app.settle()
    assert (app.space.step, len(app.document.shown), len(app.marks)) == ("Review", 9, 4)
    app.keys("W")
    app.circle(centres[5], 5)
    app.settle()
    assert (len(app.document.shown), app.cell_at(centres[5]).region.area < 90) == (9, True)


def test_a_click_brings_back_an_excluded_cell_of_the_users(app):
    (centres,) = app.open_discs()
    app.click(centres[0])
    app.keys("P")
    app.circle(centres[1], 9)
    app.settle()
    before, marks = app.document.cells(), app.marks
    app.keys("S")
    app.drag([(0, 0), (0, 71), (35, 71), (35, 0)])
    app.keys("Shift+X", "D")
    assert len(app.document.shown) == 10
    app.click(*centres[:2])
    app.settle()
    assert (app.document.cells(), app.marks) == (before, marks)


def test_a_partly_rejected_cell_leaves_the_same_pieces_as_in_a_batch(app):
    (centres,) = app.open_discs()
    app.keys("X")
    app.circle((centres[5][0], centres[5][1] - 9), 10)
    assert len(app.document.shown.awaiting_pieces) == 1
    app.settle()
    batch = batch_of(app.project)
    analysis = batch.kinds["cells"].analyse(app.document.plane)
    given = batch.jobs[0].corrections["cells"]
    corrected = apply_corrections(analysis, PackedCells.of_cells(analysis.cells()), given.marks, given.model)
    assert corrected.cells() == app.document.cells()


def test_fijis_edits_never_land_on_an_image_that_took_the_place_of_the_one_sent(app, tmp_path):
    app.open_discs()
    link, removal = app.space.review.fiji, Edits((), (), (1,))
    link.bridge = SimpleNamespace(send=lambda *_, discard: None, fetch=lambda: removal, close=lambda: None)
    link.send()
    app.wait(lambda: link.sent)
    app.keys("Ctrl+1")
    app.press("Remove from project")
    tifffile.imwrite(
        other := tmp_path / "other.tif", photograph(disc_labels((80, 100), [(40, 40)], 9)).astype(np.uint16)
    )
    app.open(other)
    link.fetch()
    app.settle()
    assert (list(app.project.images), app.marks, "removed or replaced" in app.told) == ([1], [], True)


def test_merging_and_stepping_through_a_clumps_alternatives(app):
    pair = (40, 40), (40, 56)
    app.folder.mkdir()
    tifffile.imwrite(app.folder / "a.tif", photograph(disc_labels((80, 100), pair, 9)).astype(np.uint16))
    app.open(app.folder)
    app.keys("S")
    step, count = app.project.next_undo, len(app.document.shown)
    doubt = DoubtfulCell(app.document.place, app.cell_at(pair[0]).region, 0.6, False)
    app.space.review.corrections.show_doubt(doubt)
    app.keys("R")
    app.wait(lambda: "Alternative 1 of" in app.told)
    app.keys("Return")
    assert re.match("No (doubtful cells|more so far)", app.told)
    while app.project.next_undo is not step:
        app.keys("Ctrl+Z")
    app.settle()
    app.keys("Esc")
    app.click(pair[0])
    app.keys("R")
    app.wait(lambda: "Alternative 1 of" in app.told)
    assert len(app.document.shown) == 3 - count
    while "Back to the original" not in app.told:
        app.keys("R")
    assert (app.project.next_undo, len(app.document.shown)) == (step, count)
    if count == 1:
        app.keys("L")
        app.drag([(25, 48), (55, 48)])
        app.keys("S")
    app.click(pair[0])
    app.click(pair[1], keys=SHIFT)
    app.keys("M")
    assert [cell.region.holds(*pair[0]) and cell.region.holds(*pair[1]) for cell in app.document.cells()] == [
        True
    ]


def test_the_doubtful_cells_of_all_images_are_walked_through_least_certain_first(app):
    first, second = app.open_discs(2)
    # What the model is unsure of is planted in the cache, since it is sure of every disc. It goes under
    # a sensitivity that is not in use yet, so that no search in the background gets there first.
    finder = replace(app.document.live.finder, sensitivity=0.1)
    for image, centres, confidence in (1, first, 0.7), (2, second, 0.55):
        regions = [cell.region for cell in Cells.from_labels(disc_labels((108, 144), centres, 9))]
        cells, misses = (
            PackedCells.of(regions[1:], [confidence] + [1] * 10),
            PackedCells.of(regions[:1], [confidence - 0.3]),
        )
        Detections(cells, misses, 1).save_to_cache(cache_key(finder, app.project.source(Place(image))))
    app.project.change_object_type("change sensitivity", 1, sensitivity=0.1)
    app.keys("Ctrl+4")
    gallery = app.space.review.gallery
    app.wait(lambda: len(gallery.doubts) == 4)
    assert [round(doubt.confidence, 2) for doubt in gallery.doubts] == [0.55, 0.4, 0.7, 0.25]
    # Each image's near miss lies to the left of this region.
    region = Area.of("tissue", [[(0, 36), (0, 144), (108, 144), (108, 36)]])
    add_areas(app.project, "draw", {Place(image): [region] for image in (1, 2)}, OnClash.REPLACE)
    app.wait(lambda: [round(doubt.confidence, 2) for doubt in gallery.doubts] == [0.55, 0.7])
    app.keys("Ctrl+Z")
    app.wait(lambda: len(gallery.doubts) == 4)
    for key, words in (
        ("N", "Cell 1: the model is 55% sure."),
        ("Return", "A near miss: 40% likely to be a cell."),
        ("Return", "Cell 1: the model is 70% sure."),
        ("Ctrl+Z", "A near miss: 40% likely to be a cell."),
        ("Return", "Cell 1: the model is 70% sure."),
        ("Delete", "A near miss: 25% likely to be a cell."),
    ):
        app.keys(key)
        app.wait(lambda words=words: app.space.review.selected.text() == words)
    assert [app.space.images.state_of(image) for image in (1, 2)] == [
        "11 cells · 2 marks",
        "11 cells · 1 mark",
    ]
    app.keys("Ctrl+5", "Return", "Ctrl+4")
    assert len(app.marks) == 1
    app.keys("Esc", "Left")
    app.wait(lambda: len(gallery.doubts) == 1)
    QTest.mouseClick(gallery, Qt.MouseButton.LeftButton, pos=gallery.square(0).center())
    app.wait(lambda: app.document.place.image == 2 and app.space.review.corrections.near_miss)
    app.press("Reviewed")
    app.wait(lambda: not gallery.doubts)


def test_a_blind_review_shows_no_file_name_even_in_a_message(app):
    app.open_discs(3)
    app.keys("Ctrl+4")
    app.press("Hide file names, for a blind review")
    (app.folder / "b.tif").write_bytes(b"not an image")
    app.document.go_to_image(2)
    app.settle()
    listed = app.space.images.model()
    assert [listed.index(row).data() for row in range(3)] == ["Image 1", "Image 2", "Image 3"]
    assert app.space.banner.text.text().startswith("Image")
    assert not [
        each.text() for each in app.window.findChildren(QLabel) if each.isVisible() and ".tif" in each.text()
    ]


def test_fiji_is_asked_for_when_it_is_not_found(app, monkeypatch):
    def find_none():
        raise FijiNotFound("No Fiji.")

    monkeypatch.setattr(bridge, "find_fiji", find_none)
    app.open_discs()
    app.keys("Ctrl+4")
    app.press("Send to Fiji")
    app.will_choose(app.folder)
    app.press("Choose Fiji's folder…", app.dialog())
    assert "is not Fiji or ImageJ" in (app.told or app.dialog().text())


def test_edits_in_real_imagej_come_back_as_one_undo_step(app, imagej, monkeypatch):  # noqa: F811
    monkeypatch.setattr(bridge, "find_fiji", lambda: imagej)
    app.open_discs()
    before, link = app.document.cells().labels(), app.space.review.fiji
    app.keys("Ctrl+4")
    app.press("Send to Fiji")
    try:
        app.wait(lambda: link.sent)
        link.bridge.run_macro(
            'roiManager("select", 0); roiManager("delete"); makeRectangle(70, 34, 4, 4); roiManager("add");'
        )
        app.press("Fetch from Fiji")
        app.settle()
    finally:
        link.bridge.close(quit_fiji=True)
    assert app.told == "From Fiji: 1 added, 0 changed, 1 excluded."
    assert [(cell.id > 12, cell.by_user) for cell in app.document.cells()] == [(False, False)] * 11 + [
        (True, True)
    ]
    app.keys("Ctrl+Z")
    assert (app.document.cells().labels() == before).all()


def test_undo_says_what_it_took_back_and_brings_it_into_sight(app):
    (centres,) = app.open_discs()
    app.click(centres[0])
    app.settle()
    fitted = app.canvas.view
    app.keys("Ctrl+Z")
    assert app.told == "Undone: add cell."
    assert app.canvas.view == fitted
    app.canvas.zoom(6, app.canvas.view.spot(centres[-1]))
    assert not app.document.view.holds(*centres[0])
    app.keys("Ctrl+Y")
    assert app.told == "Redone: add cell."
    assert app.document.view.holds(*centres[0])
