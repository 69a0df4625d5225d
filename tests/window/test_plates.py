"""A plate in the window: its map, its heat map, and a list of images that can be searched."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from cellsel_app.window.results.columns_dialog import ColumnsDialog
from cellsel_app.window.short_names import NameShortener
from cellsel_core.batch.executors import Workers
from cellsel_core.results.export.writing import Outputs
from cellsel_core.results.settings import Marker
from results.lab import rows_of, save_text, visible_files
from results.simulated_plate import save_plate, save_plate_map

LEFT = Qt.MouseButton.LeftButton


def listed(app):
    sites = (app.project.images[image].well_site for image in app.document.names.listed)
    assert app.space.images.model().rowCount() == len(app.document.names.listed)
    return [f"{site.well}.{site.site}" for site in sites]


def test_a_drug_screen(app, cellsel, tmp_path, monkeypatch):
    monkeypatch.setattr(Workers, "processes_for", lambda *_: 0)
    app.open(save_plate(app.folder / "screen", "ImageXpress"))
    app.project.change_object_type("choose a channel", 1, channels=("1",))
    panel, search = app.space.results, app.space.images.search
    page, results = panel.plate, panel.live_results
    results.change("add a marker", markers=(Marker("2", 500),))
    app.press("Results")
    QTest.mouseClick(panel.tabs, LEFT, pos=panel.tabs.tabRect(panel.pages.index(page)).center())
    app.will_choose(plate_map := save_plate_map(tmp_path / "map.csv"))
    app.press("Import plate map…")
    app.wait(lambda: results.is_current and "no images (D02)" in page.wells.text())
    assert page.map.text() == "map.csv: 3 conditions by compound and dose; n counts wells."
    shown = {well.name: well.sign or well.value for well in page.view.heat_map.wells.values()}
    assert shown == {"B02": 75, "B03": 50, "B04": 12.5, "C02": 87.5, "C03": "!", "C04": "×", "D02": "–"}

    assert not search.isVisible()
    QTest.mouseClick(page.view, LEFT, pos=page.view.rect_of(1, 3).center().toPoint())
    app.settle()
    assert (listed(app), page.well.text()) == (["B04.1", "B04.2"], "B04 (taxol / 10 µM): 12.5")
    app.keys("Right", "Right")
    assert app.document.entry.well_site[1:] == ("B04", 2)

    app.keys("Ctrl+F")
    app.type_in(search.field, "1 uM TAXOL")
    assert listed(app) == ["B03.1", "B03.2", "C03.1", "C03.2"]
    app.type_in(search.field, "dmso s2")
    assert listed(app) == ["B02.2", "C02.2"]
    search.field.clear()
    choices = {action.text(): action for action in search.menu.actions()}
    choices["Cannot be read"].trigger()
    assert listed(app) == ["C03.2", "C04.1", "C04.2"]
    for name in "All images", "By condition":
        choices[name].trigger()
    assert listed(app)[::2] == ["B02.1", "C02.1", "B03.1", "C03.1", "B04.1", "C04.1"]

    choices["Fewest cells first"].trigger()
    app.wait(lambda: set(listed(app)[-3:]) == {"C03.2", "C04.1", "C04.2"})
    choices["With marks"].trigger()
    assert listed(app) == []
    choices["All images"].trigger()

    ended = []
    results.export(tmp_path / "window", Outputs(), ended.append, ended.append)
    app.wait(lambda: ended)
    options = "--channel", 1, "--cell-size", 18, "--marker", "2=500", "--plate-map", plate_map
    cellsel("run", app.folder, *options, "-o", tmp_path / "folder")
    cellsel("run", app.project.path, "-o", tmp_path / "project")
    tables = [visible_files(tmp_path / name)["wells.csv"] for name in ("window", "project", "folder")]
    assert tables == tables[:1] * 3

    app.press("Columns…")
    dialog = app.window.findChild(ColumnsDialog)
    app.choose(dialog.choices["dose"], "Leave")
    app.press("Import", dialog)
    app.wait(lambda: "2 conditions by compound;" in page.map.text())
    app.document.undo()
    app.wait(lambda: "3 conditions" in page.map.text())

    app.document.names.set_blind(True)
    app.wait(lambda: not page.view.isVisible())
    for secret in "taxol", "B02", "screen":
        search.field.setText(secret)
        assert listed(app) == []


@pytest.mark.parametrize("width", [16, 24, 32])
def test_shortened_names_still_differ(width):
    names = [
        f"staurosporine {dose} uM/rep{replicate}/field{field}.tif"
        for dose in (0.1, 1, 10, 100)
        for replicate in (1, 2)
        for field in (1, 2, 11)
    ]
    shortener = NameShortener(names)
    short = [shortener.shortened(name, lambda text: len(text) <= width) for name in names]
    assert len(set(short)) == len(names)
    assert max(map(len, short)) <= width
    assert "10 uM" in short[12] or width == 16


def test_the_window_and_the_export_say_why_logarithms_have_no_curve(app, tmp_path, monkeypatch):
    monkeypatch.setattr(Workers, "processes_for", lambda *_: 0)
    app.open(save_plate(app.folder / "screen", "ImageXpress"))
    app.project.change_object_type("choose a channel", 1, channels=("1",))
    panel, results = app.space.results, app.space.results.live_results
    app.press("Results")
    QTest.mouseClick(panel.tabs, LEFT, pos=panel.tabs.tabRect(panel.pages.index(panel.plate)).center())
    app.will_choose(save_text(tmp_path / "map.csv", "well,dose (M)", "B2,-9", "B3,-8.5", "B4,-8", "C2,-7.5"))
    app.press("Import plate map…")
    app.wait(lambda: results.is_current and "dose_response" in results.snapshot.tables)
    panel.show_tables.setChecked(True)
    app.choose(panel.drawer.tables, "EC50")
    assert panel.drawer.plots.findText("Dose response") < 0
    ended = []
    results.export(tmp_path / "out", Outputs(report=True), ended.append, ended.append)
    app.wait(lambda: ended)
    (row,) = rows_of(tmp_path / "out/dose_response.csv")
    assert "logarithms" in row["note"]
    assert row["note"] in (tmp_path / "out/report.html").read_text(encoding="utf-8")
