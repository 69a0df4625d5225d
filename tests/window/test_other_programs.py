"""Reshaping regions, and exchanging work with QuPath and Fiji, in the window."""

import json

import numpy as np
from PySide6.QtCore import Qt

from cellsel_app.window.preferences import preferences
from cellsel_app.window.results.exporting import ExportDialog
from cellsel_core.batch.executors import Workers
from cellsel_core.fiji.bridge import Bridge, ChannelLook
from cellsel_core.files import Backdrop, read_cells
from cellsel_core.results.areas import Area, Coverage, read_areas
from fiji.conftest import fiji_folder, maven  # noqa: F401 (fixtures)

Keys = Qt.KeyboardModifier


def square(top, left, side):
    return [(top, left), (top, left + side), (top + side, left + side), (top + side, left)]


def test_regions_are_reshaped_one_undo_step_a_drag_and_exported(app, tmp_path, monkeypatch):
    monkeypatch.setattr(Workers, "processes_for", lambda *_: 0)
    app.open_discs()
    place, plane = app.document.place, app.document.plane
    start = [Area.of("cortex", [square(10, 10, 60)]), Area.of("fold", [square(20, 20, 10)], True)]
    app.project.set_areas({place: start})
    app.press("Results")
    panel = app.space.results
    panel.tabs.setCurrentIndex(panel.pages.index(panel.regions))
    panel.regions.list.setCurrentRow(0)
    app.press("Move or reshape")

    def after(corners, keys=Keys.NoModifier):
        app.drag([tuple(corner) for corner in np.subtract(corners, 0.5)], keys)
        return Coverage.of(app.project.areas(place), plane).counted.area

    assert after([(50, 50), (55.2, 70)]) == 3600
    assert app.project.areas(place) == [Area.of("cortex", [square(15, 30, 60)]), start[1]]
    assert after([(75, 90), (105, 90)]) == 4500
    assert after([(60, 90), (60, 110)]) == 5400
    assert after([(60, 110)], Keys.AltModifier) == 4500
    assert after(square(20, 80, 20), Keys.ShiftModifier) == 4700
    assert after(square(50, 50, 10), Keys.AltModifier) == 4600
    assert after([(25, 25), (35, 45)]) == 4500
    assert (after([(35, 45), (35, 400)]), "holds no pixel" in app.told) == (4500, True)
    for program, name in ("Fiji (ROIs)", "r.zip"), ("QuPath (GeoJSON)", "r.geojson"):
        app.will_choose(tmp_path / name)
        app.press("Export…", panel.regions)
        app.press(program, app.dialog())
        assert Coverage.of(read_areas(tmp_path / name, Backdrop.of(plane)), plane).counted.area == 4500
    app.keys(*["Ctrl+Z"] * 7)
    assert (app.project.areas(place), app.marks) == (start, [])
    drawn = {
        "geometry": {"type": "Polygon", "coordinates": [square(80, 5, 20)]},
        "properties": {"name": "stroma"},
    }
    (tmp_path / "a.geojson").write_text(json.dumps([drawn]))
    app.drop(tmp_path / "a.geojson")
    app.wait(lambda: len(app.project.areas(place)) == 3 or app.marks)
    assert ("stroma" in [area.name for area in app.project.areas(place)], app.marks) == (True, [])
    app.keys("Ctrl+Z")
    assert after([(50, 50), (50, 60)]) == 3500
    app.keys("Esc")
    assert app.canvas.tool.hint.startswith("Drag to pan")
    app.press("Run on all images and export…")
    export = app.window.findChild(ExportDialog)
    export.folder.setText(str(tmp_path / "out"))
    for name, box in export.extras.items():
        box.setChecked(name == "geojson")
    export.accept()
    app.press("Close", app.dialog())
    cells = [read_cells(tmp_path / "out" / name, plane) for name in ("geojson/a.geojson", "labels/a.tif")]
    assert cells[0] == cells[1]
    assert len(cells[0]) > 0


def test_qupaths_nuclei_are_offered_and_fijis_jars_wait_for_consent(
    app,
    tmp_path,
    monkeypatch,
    maven,  # noqa: F811
    fiji_folder,  # noqa: F811
):
    app.open_discs()
    outer, inner = ({"type": "Polygon", "coordinates": [square(5, 5, side)]} for side in (12, 4))
    cell = {"geometry": outer, "nucleusGeometry": inner, "properties": {"objectType": "cell"}}
    (path := tmp_path / "a.geojson").write_text(json.dumps([cell]))
    app.drop(path)
    app.press("Nuclei", app.dialog())
    app.settle()
    assert [mark.region.area for mark in app.marks] == [16]

    sent, link = [], app.space.review.fiji
    fiji = fiji_folder("exit 1", ["imagej-2.16.0.jar"])
    (fiji / "java/bin").mkdir(parents=True)
    for name in "java", "java.exe":
        (fiji / "java/bin" / name).touch()
    monkeypatch.setenv("CELLSEL_FIJI", str(fiji))
    monkeypatch.setattr(
        Bridge,
        "send",
        lambda self, _, __, looks, discard: sent.append((self.installation.suits_pyimagej, looks)),
    )
    app.document.display.change(0, colour="cyan", low=12, high=345)
    app.keys("Ctrl+4")
    for answer in "Never download", None, "Download":
        assert maven.asked == []
        link.bridge = link.sent = None
        if answer == "Download":
            preferences().clear()
        app.press("Send to Fiji")
        if answer:
            app.press(answer, app.dialog())
        app.wait(lambda: link.sent)
    assert sent == [(by_pyimagej, [ChannelLook("#00ffff", 12, 345)]) for by_pyimagej in (False, False, True)]
