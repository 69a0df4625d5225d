"""Looking, and the tools."""

import sys

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from cellsel_app.window import theme
from cellsel_app.window.canvas.decorations import scale_bar
from cellsel_app.window.canvas.view import View
from cellsel_app.window.widgets import NumberField
from cellsel_core import Model, read_plane
from cellsel_core.corrections.user_marks import Role
from cellsel_core.geometry import Box
from cellsel_core.project import overview
from scenes import disc_labels, grid_of_discs, photograph

ALT, SHIFT = Qt.KeyboardModifier.AltModifier, Qt.KeyboardModifier.ShiftModifier
GAP = 36.0, 72.0
"""Between four cells."""


def pixels_of(app, colour):
    return (app.picture() == QColor(colour).toTuple()[:3]).all(axis=2).sum()


def test_zoom_holds_the_pointers_place_and_panning_marks_nothing(app):
    app.open_discs()
    fitted, spot = app.canvas.view, QPointF(200, 150)
    app.scroll(spot, 3)
    assert app.canvas.view.zoom == pytest.approx(fitted.zoom * 1.25**3)
    assert app.canvas.view.point_at(spot) == pytest.approx(fitted.point_at(spot), abs=0.1)
    left = app.canvas.view.left
    app.drag([spot, spot + QPointF(30, 0)], button=Qt.MouseButton.MiddleButton)
    QTest.keyPress(app.canvas, Qt.Key.Key_Space)
    app.drag([spot, spot + QPointF(30, 0)])
    QTest.keyRelease(app.canvas, Qt.Key.Key_Space)
    assert (app.canvas.view.left, app.marks) == (left + 60, [])
    app.keys("F")
    assert app.canvas.view == fitted
    app.mouse("Move", (3, 7))
    assert app.space.status.pointer.text() == f"x 7   y 3   value {grid_of_discs(0, 3, 4)[0][3, 7]}"


def test_the_users_cells_differ_in_width_too_and_each_layer_can_be_switched(app):
    (centres,) = app.open_discs()
    app.click(*centres[:6])
    app.settle()
    assert pixels_of(app, theme.USER_CELL) > 1.7 * pixels_of(app, theme.MODEL_CELL) > 0
    for key in "Shift+F", "Shift+N", "O":
        before = app.picture()
        app.keys(key)
        assert (app.picture() != before).any()
    app.keys("H")
    assert (np.ptp(app.picture()[20:-60, 20:-20], axis=2) < 12).all()
    app.space.view_bar.maps.actions()[1].trigger()
    app.wait(lambda: app.canvas.scene.maps.pictures)
    cell, gap = (
        app.picture()[int(spot.y()), int(spot.x())] for spot in app.canvas.view.spots([centres[0], GAP])
    )
    assert cell[0] > 200 > 50 > gap[0]


def test_a_tint_shows_from_afar_where_a_cell_is_all_outline(app):
    (centres,) = app.open_discs()
    app.canvas.set_tints({app.cell_at(centres[0]).id: QColor("#ff00ff")})
    assert not pixels_of(app, "#ff00ff")
    app.canvas.set_view(View(app.canvas.view.width, app.canvas.view.height, zoom=0.25))
    assert pixels_of(app, theme.MODEL_CELL) > pixels_of(app, "#ff00ff") > 0


def test_typed_contrast_stays_put_across_images_and_sessions(app):
    app.open_discs(2)
    app.keys("C")
    popup = QApplication.activePopupWidget()
    app.type_in(popup.findChildren(NumberField)[1], "2000,5")
    popup.close()
    app.keys("Right", "Ctrl+W")
    app.open(app.folder)
    assert app.document.display.styles[0].high == 2000.5
    app.keys("Shift+C")
    assert 500 < app.document.display.styles[0].high < 600


def test_dots_are_added_moved_and_removed_each_in_one_step(app):
    (centres,) = app.open_discs()
    ids = [app.cell_at(dot).id for dot in centres]
    app.click(centres[0], centres[0])
    app.drag([centres[0], centres[1]])
    app.settle()
    assert [app.cell_at(dot).by_user for dot in centres[:2]] == [False, True]
    assert [app.cell_at(dot).id for dot in centres] == ids
    app.click(centres[1], keys=Qt.KeyboardModifier.ControlModifier)
    app.click(centres[2], keys=ALT)
    assert [mark.role for mark in app.marks] == [Role.NOT_CELL]
    app.keys(*["Ctrl+Z"] * 3)
    assert [mark.dot for mark in app.marks] == [pytest.approx(centres[0])]
    app.keys("Ctrl+Y", "Ctrl+Shift+Z")
    assert app.marks == []


def test_outlines_brush_and_eraser(app):
    (centres,) = app.open_discs()
    app.keys("P")
    app.click((31.5, 67.5), (31.5, 75.5), (39.5, 75.5), (39.5, 67.5))
    app.keys("Return")
    assert app.cell_at(GAP).region.area == 64
    number = app.cell_at(centres[0]).id
    app.circle(centres[0], 7)
    assert (app.cell_at(centres[0]).id, app.cell_at(centres[0]).region.area) == (
        number,
        pytest.approx(154, abs=8),
    )
    areas = []
    for keys in SHIFT, ALT:
        app.circle(np.add(centres[0], (0, 7)), 4, keys)
        areas.append(app.cell_at(centres[0]).region.area)
    app.keys("B", "[")
    app.drag([centres[0], np.add(centres[0], (10, 0))])
    areas.append(app.cell_at(centres[0]).region.area)
    app.keys("E")
    app.click(np.add(centres[0], (10, 0)))
    areas.append(app.cell_at(centres[0]).region.area)
    assert np.sign(np.diff([160, *areas])).tolist() == [1, -1, 1, -1]
    assert (app.cell_at(centres[0]).id, len(app.document.shown), app.canvas.brush_px) == (number, 13, 6)
    app.keys("X")
    app.click(centres[5])
    app.keys("A")
    app.drag([(72, 0), (107, 143)])
    assert len(app.document.shown) == 8


def test_any_stroke_gives_a_valid_cell_or_a_message_and_esc_always_leaves(app):
    """Fault 25."""
    app.open_discs(2)
    app.keys("P")
    app.drag([(30, 64), (42, 80), (30, 80), (40, 64), (30, 64)])
    (eight,) = app.marks
    assert eight.region.area > 30
    for stroke in [(5, 5), (30, 30)], [(-9, -9), (-9, 40), (-3, 40)]:
        app.window.toast.clear()
        app.drag(stroke)
        assert "draw all the way around" in app.told
    app.click((5, 5), (5, 30), (30, 30))
    app.keys("Esc", "Return")
    for leave in "Esc", "Right":
        app.mouse("ButtonPress", (5, 5))
        app.mouse("Move", (5, 30))
        app.mouse("Move", (30, 30))
        app.keys(leave)
        app.settle()
        app.mouse("ButtonRelease", (30, 5))
    assert [tally.marks for tally in app.project.mark_totals(1).values()] == [1]
    app.circle((0, 0), 8)
    assert app.marks[0].region.box[:2] == (0, 0)


def test_delete_in_the_list_spares_the_selected_dot(app):
    """Fault 26."""
    (centres,) = app.open_discs()
    app.click(centres[0])
    app.settle()
    app.click(centres[0])
    assert len(app.document.selection) == 1
    app.space.images.setFocus()
    app.keys("Delete", "Backspace")
    assert (len(app.marks), len(app.project.images)) == (1, 1)
    app.canvas.setFocus()
    app.keys("Backspace")
    assert app.marks == []


def test_the_scale_bar_follows_a_typed_pixel_size(app):
    app.open_discs(2)
    assert scale_bar(app.canvas.view, app.document.plane) == (20 * app.canvas.view.scale, "20 px")
    app.keys("Ctrl+1")
    app.type_in(app.space.dataset.pixel_size, "0,25")
    app.press("Use for all")
    app.settle()
    assert scale_bar(app.canvas.view, app.document.plane) == (20 * app.canvas.view.scale, "5 µm")
    assert app.project.images[2].series[0].pixel_size_um == 0.25


def test_a_plane_too_large_to_hold_is_shown_by_windows_and_analysed_by_tiles(app, monkeypatch):
    monkeypatch.setattr(overview, "_WHOLE_BYTES", 0)
    centres = [(100, column) for column in range(50, 4000, 55)]
    pixels = photograph(disc_labels((200, 4000), centres, 9)).astype(np.uint16)
    app.folder.mkdir()
    tifffile.imwrite(app.folder / "section.tif", pixels, tile=(64, 64))
    app.open(app.folder)
    shares = []
    app.document.cells_changed.connect(lambda: shares.append(app.document.live.detections.fraction_searched))
    app.project.change_object_type("change sensitivity", 1, sensitivity=0.1)
    app.settle()
    assert 0 not in app.document.overview.levels
    assert any(0 < share < 1 for share in shares)
    whole = (
        Model.base()
        .adjusted(cell_size_px=18, sensitivity=0.1)
        .segment(read_plane(app.folder / "section.tif"))
    )
    assert (app.document.cells().labels() == whole.labels()).all()
    app.canvas.show_box(app.cell_at(centres[-1]).region.box)
    app.mouse("Move", centres[-1])
    app.settle()
    assert app.space.status.pointer.text().endswith(f"value {pixels[centres[-1]]}")
    app.click(centres[-1], keys=ALT)
    assert len(app.document.shown) == len(centres) - 1


def test_a_corrected_cell_size_outlines_the_dots_anew(app):
    (centres,) = app.open_discs()
    app.type_in(app.space.annotate.cell_size, "1")
    assert "must be from" in app.told
    app.type_in(app.space.annotate.cell_size, "300")
    app.click(centres[0])
    app.settle()
    app.type_in(app.space.annotate.cell_size, "18")
    app.settle()
    assert (len(app.document.shown), 200 < app.cell_at(centres[0]).region.area < 320) == (12, True)


def test_what_is_drawn_after_edits_is_what_would_be_drawn_afresh(app):
    (centres,) = app.open_discs()
    for key, point in ("D", centres[0]), ("X", centres[5]), ("B", GAP), ("E", centres[7]), ("S", centres[9]):
        app.picture()
        app.keys(key)
        app.click(point)
        app.settle()
    app.keys("Ctrl+Z")
    patched = app.picture()
    app.canvas.overlay.forget()
    app.canvas.scene.restyle()
    assert (app.picture() == patched).all()


@pytest.mark.parametrize("corner", [(0, 0), (190, 280), (0, 150), (90, 150)])
def test_a_cell_that_is_brought_into_view_is_in_the_middle_half_even_from_the_images_edge(corner):
    box = Box(*corner, corner[0] + 10, corner[1] + 20)
    rect = View(800, 400).showing(box, 4, (200, 300)).rect(box)
    assert 200 <= rect.left() < rect.right() <= 600
    assert 100 <= rect.top() < rect.bottom() <= 300


def test_the_click_that_the_hint_names_takes_a_mark_back(app):
    (centres,) = app.open_discs()
    is_linux = sys.platform == "linux"
    assert ("Ctrl+click" in app.space.status.hint.text()) == is_linux
    app.click(centres[0])
    app.settle()
    assert len(app.marks) == 1
    app.click(centres[0], keys=Qt.KeyboardModifier.ControlModifier if is_linux else ALT)
    assert app.marks == []
