"""The Results panel, driven as a user would, against what the command line gives."""

import numpy as np
import pytest
from PySide6.QtCore import QItemSelectionModel, QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QInputDialog

from cellsel_core.batch.executors import Workers
from cellsel_core.results.areas import Area
from results.lab import column_of, rows_of, save, save_boxes, save_dots, save_text, visible_files
from scenes import disc_labels, photograph

LEFT = Qt.MouseButton.LeftButton
CENTRES = [*((row, column) for row in (30, 70, 110) for column in (30, 70, 110, 150)), (70, 196)]
POSITIVE = {"control/m1/a": 2, "control/m2/a": 4, "drug/m3/a": 9}


@pytest.fixture
def here(monkeypatch):
    """Measure in this process, which spares each test a worker's start."""
    monkeypatch.setattr(Workers, "processes_for", lambda *_: 0)


@pytest.fixture
def panel(app):
    """Three images of 13 nuclei, of which the last is cut by the edge and the first few are positive."""
    labels = disc_labels((140, 200), CENTRES, 9)
    for seed, (name, count) in enumerate(POSITIVE.items()):
        stains = photograph(labels, seed), photograph(labels * (labels <= count), seed + 9, 900)
        save(app.folder / f"{name}.tif", *stains, names=("DAPI", "Ki67"), pixel_um=0.5)
    app.open(app.folder)
    app.project.change_object_type("choose a channel", 1, channels=("DAPI",))
    app.settle()
    return app.space.results


def measured(app, page=None):
    """Show the panel, and wait until it is up to date."""
    panel = app.space.results
    app.press("Results")
    if page:
        QTest.mouseClick(panel.tabs, LEFT, pos=panel.tabs.tabRect(panel.pages.index(page)).center())
    app.wait(lambda: panel.live_results.is_current or panel.live_results.problem)
    app.settle()
    return panel.total.text()


def shown(panel, name):
    return list(panel.drawer.table.rows.columns[name])


def click_row(table, row, column=0, keys=Qt.KeyboardModifier.NoModifier):
    QTest.mouseClick(
        table.viewport(), LEFT, keys, table.visualRect(table.model().index(row, column)).center()
    )


def tinted(app):
    return set(app.canvas.scene.style.tints)


def test_percent_positive_from_a_dragged_threshold_to_the_export(app, panel, cellsel, tmp_path):
    app.click(CENTRES[5], keys=Qt.KeyboardModifier.AltModifier)
    app.settle()
    assert measured(app, panel.markers) == "38 cells in 3 images"
    assert (shown(panel, "count"), shown(panel, "count_before_corrections")) == ([12, 13, 13], [13] * 3)

    app.choose(panel.markers.choice, "Add Ki67")
    measured(app)
    positive = {app.cell_at(centre).id for centre in CENTRES[:2]}
    assert (tinted(app), shown(panel, "positive_Ki67")) == (positive, [2, 4, 9])
    histogram = panel.markers.histogram
    QTest.mousePress(histogram, LEFT, pos=QPoint(histogram.width() - 1, 40))
    assert (tinted(app), panel.live_results.settings.markers[0].threshold) == (set(), None)
    QTest.mouseMove(histogram, middle := QPoint(round(histogram.x_of(400)), 40))
    assert (tinted(app), panel.markers.share.text()[:14]) == (positive, "15 of 38 cells")
    QTest.mouseRelease(histogram, LEFT, pos=middle)
    assert panel.live_results.settings.markers[0].threshold == pytest.approx(400, abs=10)

    app.press("Run on all images and export…")
    app.press("Export", panel.dialog)
    assert "results of 3 images" in app.dialog().text()
    out = app.folder / "images results"
    assert column_of(out / "counts.csv", "positive_Ki67") == [2, 4, 9]
    assert cellsel("run", app.project.path, "--workbook", "--report", "-o", tmp_path / "again").status == 0
    assert visible_files(out) == visible_files(tmp_path / "again")
    assert "--model cannot be given" in cellsel("run", app.project.path, "--model", "m", "-o", out).err


def test_the_edge_rule_and_filters_show_on_the_canvas_and_can_be_undone(app, here, panel):
    assert measured(app) == "39 cells in 3 images"
    assert tinted(app) == {app.cell_at(CENTRES[-1]).id}
    area = shown(panel, "mean_area_um2")[0]
    app.choose(panel.cells.edge, "Drop them all")
    app.type_in(panel.cells.grow.field, "-1")
    assert measured(app) == "36 cells in 3 images"
    assert shown(panel, "mean_area_um2")[0] == pytest.approx(
        np.pi * (np.sqrt(area / np.pi) - 1) ** 2, rel=0.1
    )
    app.type_in(panel.cells.smallest.field, "100,5")
    assert (measured(app), len(tinted(app))) == ("0 cells in 3 images", 13)
    app.type_in(panel.cells.largest.field, "3")
    assert "above the greatest" in app.told
    app.keys("Ctrl+Z")
    assert (measured(app), panel.cells.smallest.field.text()) == ("36 cells in 3 images", "")
    app.press("Review")
    assert (tinted(app), panel.drawer.isVisible()) == (set(), False)


def test_regions_are_drawn_reused_and_imported(app, here, panel, tmp_path):
    measured(app, panel.regions)
    app.press("Draw region")
    app.click((5, 5), (5, 90), (135, 90), (135, 5))
    app.keys("Return")
    question = app.window.findChild(QInputDialog)
    question.setTextValue("cortex")
    question.accept()
    app.press("Draw exclusion")
    app.circle(CENTRES[0], 15)
    assert measured(app).startswith("5 cells in 1 image")
    assert [panel.regions.list.item(at).text() for at in range(2)] == ["cortex: 5 cells", "zone 1: excluded"]
    panel.regions.list.selectAll()
    app.press("Use on all images")
    save_boxes(tmp_path / "regions/drug/m3/a.zip", ("CA1", 0, 130, 50, 170))
    app.will_choose(tmp_path / "regions")
    app.press("Import folder…")
    app.settle()
    assert measured(app) == "16 cells in 3 images"
    app.choose(panel.drawer.tables, "Regions")
    assert (shown(panel, "region"), shown(panel, "count")) == (["cortex"] * 3 + ["CA1"], [5, 5, 5, 1])
    assert shown(panel, "cells_per_mm2")[3] == pytest.approx(1 / (50 * 40 * 0.25e-6))
    panel.regions.list.setCurrentRow(1, QItemSelectionModel.SelectionFlag.ClearAndSelect)
    app.press("Remove")
    assert measured(app) == "17 cells in 3 images"


def test_groups_are_typed_or_imported_and_hidden_in_a_blind_review(app, here, panel, tmp_path):
    measured(app, panel.groups)
    assert panel.groups.groups.text() == "control: 2 images, 2 replicates\ndrug: 1 image, 1 replicate"
    app.press("Type in…")
    table = panel.drawer.table
    click_row(table, 0, 1)
    click_row(table, 1, 1, Qt.KeyboardModifier.ShiftModifier)
    QTest.keyClick(table, Qt.Key.Key_D)
    QTest.keyClicks(app.window.focusWidget(), "RUG")
    app.keys("Return")
    app.wait(lambda: shown(panel, "condition") == ["drug"] * 3)
    app.will_choose(save_text(tmp_path / "hand.csv", "File;Manual count", "control/m1/a.tif;15"))
    app.press("Import table…")
    app.settle()
    app.will_choose(save_dots(tmp_path / "marks/drug/m3/a.csv", CENTRES).parents[2])
    app.press("Count a folder of marks…")
    app.settle()
    measured(app)
    assert shown(panel, "manual_count") == [15, None, 13]
    assert "off by 1 " in panel.groups.agreement.text()
    app.choose(panel.drawer.tables, "Conditions")
    assert (shown(panel, "condition")[0], shown(panel, "mean")[0], shown(panel, "n")[0]) == ("drug", 13, 3)
    app.document.names.set_blind(True)
    app.wait(lambda: not panel.drawer.isVisible())
    assert "drug" not in panel.groups.groups.text()


def test_rows_and_points_lead_to_their_cells_and_plots_are_saved(app, here, panel, tmp_path):
    measured(app)
    drawer = panel.drawer
    click_row(drawer.table, 1)
    app.settle()
    assert app.document.entry.path == "control/m2/a.tif"
    app.choose(drawer.tables, "Cells of this image")
    drawer.table.sortByColumn(drawer.table.rows.names.index("area_um2"), Qt.SortOrder.AscendingOrder)
    click_row(drawer.table, 0)
    assert app.document.selection == {app.cell_at(CENTRES[-1]).id}
    QTest.keyClick(drawer.table, Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier)
    assert QApplication.clipboard().text().splitlines()[1].startswith(f"{min(app.document.selection)}\t")

    for choice, text in (drawer.plots, "Scatter"), (drawer.across, "X (px)"), (drawer.up, "Mean Ki67"):
        app.choose(choice, text)
    app.wait(lambda: drawer.plot.drawn == ("scatter", "x_px", "mean_Ki67") and drawer.plot.points)
    points = drawer.plot.points
    brightest = points.places[:, 1].argmin()
    QTest.mouseClick(drawer.plot, LEFT, pos=QPointF(*points.places[brightest]).toPoint())
    app.settle()
    (cell,) = app.document.selected_cells()
    count = POSITIVE[app.document.entry.path.removesuffix(".tif")]
    assert any(cell.region.holds(*centre) for centre in CENTRES[:count])
    for action, name, start in zip(
        drawer.save.menu().actions(), ("p.png", "p.svg"), (b"\x89PNG", b"<?xml"), strict=True
    ):
        app.will_choose(tmp_path / name)
        action.trigger()
        app.settle()
        assert (tmp_path / name).read_bytes().startswith(start)


def test_a_second_kind_is_counted_in_each_cell(app, here, panel):
    from cellsel_core.project.actions.object_types import name_object_type

    app.project.change_object_type(
        "set up", name_object_type(app.project, "foci"), channels=("Ki67",), cell_size_px=18
    )
    measured(app)
    assert shown(panel, "foci_in_cells") == [2, 4, 9]
    app.choose(panel.drawer.tables, "Foci of this image")
    click_row(panel.drawer.table, 1)
    app.settle()
    assert (app.project.object_types[app.document.object_type].name, len(app.document.selection)) == (
        "foci",
        1,
    )
    app.choose(panel.cells.kind, "Count inside foci")
    assert measured(app) == "15 cells in 3 images"


def test_a_missing_image_a_stop_and_a_file_that_is_not_ours(app, here, panel, tmp_path):
    # As to the Recycle Bin. On some of Windows' drives, a deleted file stays while it is open.
    (app.folder / "drug/m3/a.tif").rename(tmp_path / "bin")
    app.press("Results")
    app.press("Stop")
    app.settle()
    assert panel.total.text() == "Stopped"
    app.press("Measure again")
    assert (measured(app), panel.status.text()) == ("26 cells in 2 images", "1 image failed.")
    app.choose(panel.drawer.tables, "Worth a look (1)")
    assert shown(panel, "why") == ["drug/m3/a.tif does not exist."]

    table = save_text(app.folder / "images results/counts.csv", "mine")
    app.keys("Ctrl+E")
    app.press("A report with overlays, plots and methods", panel.dialog)
    app.press("Export", panel.dialog)
    assert ("not written by CellSel" in app.dialog().text(), table.read_text()) == (True, "mine\n")
    app.press("Replace all such files", app.dialog())
    assert "1 image had a problem" in app.dialog().text()
    assert [row["count"] for row in rows_of(table)] == [13, 13, None]


def test_only_the_selected_region_is_copied_and_one_of_its_name_is_replaced_only_if_asked(app, here, panel):
    def square(name, corner):
        return Area.of(name, [np.array([(0, 0), (0, 40), (40, 40), (40, 0)]) + corner])

    def drawn():
        return [app.project.areas(place) for place in app.project.places()]

    first, second, _ = app.project.places()
    cortex, ca1, own = square("cortex", 0), square("CA1", 50), square("cortex", 20)
    app.document.go_to(first)
    app.project.set_areas({first: [cortex, ca1], second: [own]}, "draw")
    measured(app, panel.regions)
    assert "others are not counted" in panel.regions.extent.text()
    panel.regions.list.setCurrentRow(0, QItemSelectionModel.SelectionFlag.ClearAndSelect)
    for answer, expected in (
        ("Cancel", [[own], []]),
        ("Keep what is there", [[own], [cortex]]),
        ("Replace", [[cortex], [cortex]]),
    ):
        app.press("Use on all images")
        assert "another “cortex” on 1 image" in app.dialog().text()
        app.press(answer, app.dialog())
        assert drawn() == [[cortex, ca1], *expected]
