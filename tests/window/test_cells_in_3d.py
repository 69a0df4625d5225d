"""The recipe for organoids, from the window and the command line, against simulated stacks."""

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QInputDialog

from cellsel_app.window.image_list import summary_of
from cellsel_core.cells import Cells
from cellsel_core.corrections.sections import slices_of
from cellsel_core.geometry import widest_slice
from cellsel_core.maps.simulator.stacks import sample_stack
from cellsel_core.marks import inner_point
from results.lab import rows_of, save_text
from window.test_results_panel import here, measured  # noqa: F401

STACK = sample_stack(3, (18, 80, 96), crowding=0.12)
TRUTH = Cells.from_labels(STACK.labels, ndim=3)
MARKED_SLICES = 3, 9, 14


def save_stack(path, **spacing):
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = {"axes": "ZCYX", "unit": "micron", "Labels": ["DAPI", "Sox2"] * len(STACK.image), **spacing}
    tifffile.imwrite(path, STACK.image, imagej=True, metadata=metadata, resolution=(2, 2))


def dots_in(z):
    sections = (cell.region.section(z) for cell in TRUTH)
    return [inner_point(section) for section in sections if section and section.area > 100]


def go_to(app, z):
    app.settle()
    app.space.plane_bar.sliders["z"].setValue(z)
    app.settle()
    assert app.document.z == z


def assert_is_the_truth(out, missing=0):
    """Each nucleus once, with its volume, and with the marker that those with even ids have."""
    rows, labels = rows_of(out / "cells.csv"), tifffile.imread(out / "labels/a.tif")
    true_ids = [np.bincount(STACK.labels[labels == row["cell"]])[1:].argmax() + 1 for row in rows]
    assert len(set(true_ids)) == len(rows) == pytest.approx(len(TRUTH) - missing, abs=2)
    volumes = np.bincount(STACK.labels.ravel())[true_ids] * np.prod(STACK.spacing_um)
    assert np.median([row["volume_um3"] for row in rows] / volumes) == pytest.approx(1, abs=0.2)
    marker, has_it = np.array([row["mean_Sox2"] for row in rows]), np.array(true_ids) % 2 == 0
    assert marker[has_it].min() > marker[~has_it].max()


def test_nuclei_in_3d_from_three_slices_with_corrections(app, here, cellsel, tmp_path):  # noqa: F811
    save_stack(app.folder / "a.tif")
    app.open(app.folder)
    sides = app.space.sides
    app.press("1: DAPI")
    assert not sides.xz.isVisible()
    app.press("Cells in 3-D")
    app.press("Type the z step…")
    question = app.window.findChild(QInputDialog)
    question.setTextValue("1,5 µm")
    question.accept()
    app.wait(lambda: app.document.volume and sides.stack)
    app.settle()
    volume, document = app.document.volume, app.document
    assert volume.spacing_um == STACK.spacing_um
    for z in 0, volume.depth - 1:
        assert all(view.rect().contains(view.spot(volume, z, 30).toPoint()) for view in (sides.xz, sides.yz))
    along_z = sides.xz.spot(volume, 1, 0) - sides.xz.spot(volume, 0, 0)
    assert along_z.y() == pytest.approx(3 * app.canvas.view.scale)
    assert sides.yz.spot(volume, 0, 30).y() == pytest.approx(app.canvas.view.spot((30, 0)).y())

    for z in MARKED_SLICES:
        go_to(app, z)
        app.click(*dots_in(z))
    app.mouse("Move", (20, 70))
    assert (sides.xz.index, sides.yz.index) == (20, 70)
    app.press("Train")
    app.wait(lambda: app.project.model_in_use(1))
    app.settle()
    count = len(document.shown)
    assert count == pytest.approx(len(TRUTH), abs=2)

    app.press("Review")
    whole = max(document.cells(), key=lambda cell: cell.region.area)
    z, point, slices = widest_slice(whole.region), whole.region.centre[1:], slices_of(whole.region)
    for other in slices[1], z:
        go_to(app, other)
        assert document.section.cell_at(*point).id == whole.id
    app.click(point)
    app.press("End below")
    assert slices_of(document.selected_cells()[0].region) == slices[: slices.index(z) + 1]
    app.keys("Ctrl+Z", "L")
    app.canvas.leaveEvent(None)
    ends = [sides.xz.spot(volume, z + 0.4, at).toPoint() for at in (point[1] - 13, point[1] + 13)]
    QTest.mousePress(sides.xz, Qt.MouseButton.LeftButton, pos=ends[0])
    QTest.mouseRelease(sides.xz, Qt.MouseButton.LeftButton, pos=ends[1])
    assert len(document.shown) == count + 1
    app.keys("S", "Esc")
    for at, keys in (z - 1, Qt.KeyboardModifier.NoModifier), (z + 1, Qt.KeyboardModifier.ShiftModifier):
        QTest.mouseClick(
            sides.xz, Qt.MouseButton.LeftButton, keys, sides.xz.spot(volume, at, point[1]).toPoint()
        )
    app.keys("M")
    assert document.shown.cell_at(z, *point).region == whole.region
    go_to(app, z)
    app.keys("Ctrl+Z", "Ctrl+Z", "X")
    app.click(point)
    app.settle()
    assert not document.shown.cell_at(slices[1], *point)

    app.press("Review")
    app.press("Reviewed")
    app.settle()
    assert measured(app) == f"{count - 1} cells in 1 image"
    markers, drawer = app.space.results.markers, app.space.results.drawer
    app.choose(drawer.tables, "Cells of this image")
    assert drawer.table.rows.names[:2] == ["cell", "volume_um3"]
    measured(app, markers)
    app.choose(markers.choice, "Add Sox2")
    app.wait(markers.subtract.isVisible)
    assert markers.in_ring.isVisible()
    app.press("Remove", markers)
    measured(app)
    app.press("Run on all images and export…")
    extras = app.space.results.dialog.extras
    assert [extras[name].isVisible() for name in ("report", "geojson", "ome_zarr")] == [True, False, False]
    assert summary_of(document.entry)[0] == "96×80×18"
    app.press("Export", app.space.results.dialog)
    app.dialog().close()
    assert_is_the_truth(app.folder / "images results", missing=1)
    assert cellsel("run", app.project.path, "-o", tmp_path / "out").status == 0
    for out in app.folder / "images results", tmp_path / "out":
        assert np.array_equal(tifffile.imread(out / "labels/a.tif"), document.cells().labels())


def test_any_run_of_gestures_on_a_stack_can_be_undone(app):
    save_stack(app.folder / "a.tif", spacing=1.5)
    app.open(app.folder)
    app.press("1: DAPI")
    app.press("Cells in 3-D")
    app.wait(lambda: app.document.volume and app.document.cells())
    app.press("Review")
    app.settle()
    document, rng = app.document, np.random.default_rng(1)
    labels, first_step = document.cells().labels(), app.project.next_undo

    def across(point):
        app.drag([np.add(point, (0, by)) for by in (-14, 0, 14)])

    def around(point):
        app.circle(point, rng.uniform(5, 14))

    def then(*keys):
        return lambda point: (app.click(point), app.keys(*keys))

    gestures = [
        *((tool, app.click) for tool in "DXZ"),
        *((tool, around) for tool in "PXW"),
        *((tool, across) for tool in "LBE"),
        ("A", lambda point: app.drag([np.subtract(point, 15), np.add(point, 15)])),
        ("S", lambda point: (app.circle(point, 30), app.keys("M"))),
        *(("S", then(key)) for key in ("R", "N", "Return", "Del", "Shift+X", "Shift+Up", "Shift+Down")),
    ]
    for number in rng.permutation(2 * len(gestures)):
        tool, gesture = gestures[number // 2]
        z, *point = TRUTH.cells[rng.integers(len(TRUTH))].region.centre
        go_to(app, round(z))
        app.keys(tool)
        gesture(tuple(point))
        app.settle()
        cells = document.cells()
        assert np.count_nonzero(cells.labels()) == sum(cell.region.area for cell in cells)
        if number % 2 and app.project.next_undo is not first_step:
            app.keys("Ctrl+Z")
            app.settle()
    assert len(app.marks) > 5
    while app.project.next_undo is not first_step:
        app.keys("Ctrl+Z")
    app.settle()
    assert np.array_equal(document.cells().labels(), labels)


def test_classes_sizes_and_compartments_of_cells_in_3d(app, here, cellsel, tmp_path):  # noqa: F811
    save_stack(app.folder / "a.tif", spacing=1.5)
    app.open(app.folder)
    app.press("1: DAPI")
    app.press("Cells in 3-D")
    app.wait(lambda: app.document.volume and app.document.cells())
    app.press("Review")
    app.press("Sort cells into classes…")
    document = app.document
    cells = sorted(document.cells(), key=lambda cell: -cell.region.area)
    true_ids = [np.bincount(STACK.labels[c.region.box.slices][c.region.mask])[1:].argmax() + 1 for c in cells]
    names = ["odd" if number % 2 else "even" for number in true_ids]
    for name in "odd", "even":
        app.type_in(app.space.classes.name, name)
        for cell in [cell for cell, own in zip(cells, names, strict=True) if own == name][:4]:
            go_to(app, z := widest_slice(cell.region))
            app.click(inner_point(cell.region.section(z)))
    app.wait(lambda: document.classes.is_current and not document.classes.is_describing)
    app.settle()
    colours = {each.colour: each.name for each in document.classes.classes.values()}
    assert [colours[app.canvas.scene.style.tints[cell.id].name()] for cell in cells] == names

    page = app.space.results.cells
    measured(app, page)
    assert not page.smallest.isVisible()
    app.type_in(page.least_volume.field, "250")
    app.press("Measure more: cytoplasm, texture, distances…")
    app.choose(page.more.source, "These are nuclei: grow them")
    kept = {c.id: name for c, name in zip(cells, names, strict=True) if c.region.area * 0.375 >= 250}
    assert measured(app) == f"{len(kept)} cells in 1 image" != f"{len(cells)} cells in 1 image"
    app.wait(lambda: len(app.canvas.scene.second_outlines.regions) == len(kept))
    assert cellsel("run", app.project.path, "-o", tmp_path / "out").status == 0
    rows = rows_of(tmp_path / "out/cells.csv")
    assert {row["cell"]: row["class"] for row in rows} == kept
    assert all(row["volume_nucleus_um3"] == row["volume_um3"] < row["volume_cell_um3"] for row in rows)


def test_nuclei_in_3d_from_the_command_line(here, cellsel, tmp_path):  # noqa: F811
    save_stack(tmp_path / "stacks/a.tif", spacing=1.5)
    dots = (f"{column},{row},{z + 1}" for z in MARKED_SLICES for row, column in dots_in(z))
    save_text(tmp_path / "marks/a.csv", "x,y,slice", *dots)
    stacks, model = (tmp_path / "stacks", "--z", "3d"), tmp_path / "nuclei.cellsel"
    training = "--marks", tmp_path / "marks", "--channel", "DAPI", "--steps", "30"
    assert cellsel("train", *stacks, *training, "-o", model).status == 0
    assert cellsel("run", *stacks, "--model", model, "-o", tmp_path / "out").status == 0
    assert_is_the_truth(tmp_path / "out")
