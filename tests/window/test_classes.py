"""Teaching classes in the window, through to the share of positive cells in one of them."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from cellsel_core import Model
from cellsel_core.project.actions.classes import add_class, classes_of, classifier_maker
from cellsel_core.project.actions.models import add_imported, read_model_file
from cellsel_core.project.project import Project
from cellsel_core.results.export.plots import figure_panel
from cellsel_core.results.settings import Marker
from classification.smears import smear
from results.lab import column_of, save_text
from window.test_results_panel import here, measured  # noqa: F401 (a fixture)

LEFT, ALT, CTRL = (
    Qt.MouseButton.LeftButton,
    Qt.KeyboardModifier.AltModifier,
    Qt.KeyboardModifier.ControlModifier,
)


def shown_names(app, image):
    """The class whose colour each of the image's cells has on the canvas."""
    app.wait(lambda: app.document.classes.is_current)
    app.settle()
    names, tints = (
        {c.colour: c.name for c in app.document.classes.classes.values()},
        app.canvas.scene.style.tints,
    )
    return [(tint := tints.get(app.cell_at(dot).id)) and names[tint.name()] for dot, _ in image.dots]


def test_classes_are_taught_corrected_kept_and_counted(app, here, cellsel, tmp_path):  # noqa: F811
    first, second = smear(0), smear(1, long=15)
    first.save(app.folder / "a.ome.tif")
    second.save(app.folder / "b.ome.tif")
    app.open(app.folder)
    app.project.change_object_type("choose a channel", 1, channels=("DAPI",))
    app.settle()
    panel = app.space.classes
    assert (len(app.space.steps), panel.isVisible()) == (5, False)
    app.press("Review")
    app.press("Sort cells into classes…")
    app.type_in(panel.name, "round")
    shown_names(app, first)
    assert "round is the only class" in panel.status.text()
    app.type_in(panel.name, " Round")
    assert app.told == "There is already a class named Round."
    app.type_in(panel.name, "long")
    rounds, longs = ([each.dot for each in first.of_class(name)] for name in ("round", "long"))
    app.click(longs[0])
    app.keys("1")
    app.click(*rounds[:5])
    assert shown_names(app, first).count(None) == 18
    assert "long has only one example" in panel.status.text()
    app.keys("2")
    app.click(*longs[1:5])
    assert shown_names(app, first) == first.names
    assert "others in the same image" in panel.accuracy.text()
    assert app.document.classes.confusion.counts.sum(axis=1).tolist() == [5, 5]
    assert len(panel.gallery.cells) == 14

    # The gallery moves several at once, in one undo step.
    app.choose(panel.showing, "long")
    for row in 0, 1:
        tile = panel.gallery.visualItemRect(panel.gallery.item(row)).center()
        QTest.mouseClick(panel.gallery.viewport(), LEFT, CTRL, tile)
    moved = [cell.region for cell in app.document.selected_cells()]
    app.choose(panel.move_to, "round")
    names = zip(first.dots, shown_names(app, first), strict=True)
    assert [name for (dot, _), name in names if any(each.holds(*dot) for each in moved)] == ["round"] * 2
    app.keys("Ctrl+Z")
    assert shown_names(app, first) == first.names

    # The user's class holds against the classifier, another outline and another model.
    app.keys("1")
    app.click(longs[-1])
    wrong = [each.dot for each in first.dots].index(longs[-1])
    app.keys("W")
    app.circle(longs[-1], 13)
    app.project.change_object_type("change the size", 1, cell_size_px=20)
    app.settle()
    app.keys("K")
    assert app.cell_at(longs[-1]).by_user
    assert shown_names(app, first)[wrong] == "round"
    app.keys("Right")
    app.wait(lambda: app.document.place.image == 2)
    seen = shown_names(app, second)
    app.keys("Left")
    expected = [shown_names(app, first).count("long"), seen.count("long")]

    app.space.results.live_results.change("add a marker", markers=(Marker("Ki67", 600),))
    measured(app)
    rows = app.space.results.live_results.snapshot.results.rows
    assert [row["class_long"] for row in rows] == expected
    assert seen == second.names
    share = 100 * second.is_bright[[name == "long" for name in seen]].mean()
    assert rows[1]["percent_positive_Ki67_among_long"] == pytest.approx(share)
    app.choose(app.space.results.drawer.plots, "Classes")
    app.settle()

    app.keys("K")
    shown_names(app, first)
    app.click(longs[-1], keys=ALT)
    shown_names(app, first)
    assert app.document.classes.plane.assignment.by_user.sum() == 10
    next(each for each in panel.classes.rows[1][2].actions() if each.text().startswith("Leave out")).trigger()
    assert cellsel("run", app.project.path, "-o", tmp_path / "out", "--jobs", 1).status == 0
    assert column_of(tmp_path / "out/counts.csv", "count")[1] == 15

    # Another project takes the classes and the examples from the exported model.
    app.will_choose(path := tmp_path / "m.cellsel")
    app.space.train._export_model()
    app.wait(lambda: app.told == "Saved m.cellsel.")
    with Project.create(tmp_path / "other.cellproj") as other:
        add_imported(other, 1, read_model_file(path), "m")
        assert classes_of(other, 1) == app.document.classes.classes
        adopted = classifier_maker(other, 1)()
        assert len(adopted.examples) == len(Model.load(path).classifier.examples) == 10
        assert [cell.class_name for cell in adopted.classify(second.plane, second.cells)] == second.names
        other.undo()
        assert classifier_maker(other, 1)() is None

    next(each for each in panel.classes.rows[2][2].actions() if each.text() == "Remove").trigger()
    assert set(shown_names(app, first)) == {"round", None}
    app.keys("Ctrl+Z")
    assert shown_names(app, first).count("long") >= 9


def test_imported_classes_teach_and_outlive_training(app, here, tmp_path):  # noqa: F811
    first, second, third = smear(0), smear(1), smear(2, gain=2)
    for name, image in zip("abc", (first, second, third), strict=True):
        image.save(app.folder / f"{name}.ome.tif")
    app.open(app.folder)
    app.project.change_object_type("choose a channel", 1, channels=("DAPI",), steps=3)
    app.settle()
    live, panel = app.document.classes, app.space.classes

    # The marks are of an image that is never displayed.
    save_text(
        path := tmp_path / "marks/b.csv", "x,y,class", *(f"{x},{y},{name}" for (y, x), name in second.dots)
    )
    app.drop(path)
    app.press("All, as classes", app.dialog())
    app.wait(lambda: live.classes and not live.is_describing)
    assert len(classifier_maker(app.project, 1)().examples) == 24
    app.keys("Ctrl+Z")
    assert (live.classes, classifier_maker(app.project, 1)()) == ({}, None)
    app.project.redo()

    # A click counts though the cells are not yet described, and a class's key works outside the canvas.
    app.keys("K")
    panel.showing.setFocus()
    app.keys("2")
    assert live.classes[live.chosen].name == "round"
    assert all(style.is_shown for style in app.document.display.styles)
    live.watch(False)
    app.click(first.dots[wrong := first.names.index("long")].dot)
    live.watch(True)
    app.wait(lambda: not live.is_describing)
    assert shown_names(app, first) == [*first.names[:wrong], "round", *first.names[wrong + 1 :]]
    assert len(live.plane.classifier.examples) == 25

    # The examples of all images lead to their cells, where they can be moved.
    app.choose(panel.showing, "All my examples")
    assert [tile.place.image for tile in panel.gallery.cells].count(2) == 24
    tile = panel.gallery.cells[0]
    QTest.mouseClick(
        panel.gallery.viewport(), LEFT, pos=panel.gallery.visualItemRect(panel.gallery.item(0)).center()
    )
    app.wait(lambda: app.document.selection)
    assert (app.document.place.image, tile.colour) == (2, live.classes[1].colour)
    assert app.document.selected_cells()[0].region.holds(*tile.region.centre)
    app.keys("2")
    app.wait(lambda: tile not in panel.gallery.cells)
    assert len(panel.gallery.cells) == 25
    app.keys("Ctrl+Z")
    app.document.go_to_image(1)
    app.choose(panel.showing, "Least certain")

    app.press("least certain other image")
    app.wait(lambda: app.document.place.image == 3)
    app.document.go_to_image(1)
    app.press("Annotate")
    app.press("Train", app.space.annotate)
    app.wait(lambda: app.project.model_in_use(1))
    app.settle()
    app.keys("K")
    assert shown_names(app, first)[wrong] == "round"
    measured(app)
    results = app.space.results.live_results.snapshot.results
    table = results.object_table(results.entries[0].record.measured(), results.kinds[0])
    assert table["class"][table["class_by_user"]].tolist() == ["round"]
    svg = figure_panel(results).rendered("svg")[0].decode()
    assert all(f"stroke: {each.colour}" in svg and each.name in svg for each in live.classes.values())


def test_classes_without_examples_are_not_reported_as_absent(app, here):  # noqa: F811
    app.open_discs()
    for name in "live", "dead":
        add_class(app.project, 1, name)
    measured(app)
    assert "percent_class_dead" not in app.space.results.live_results.snapshot.results.rows[0]


def test_the_first_two_names_can_be_typed_without_a_click_on_their_box(app):
    (centres,) = app.open_discs()
    app.keys("K")
    for name, centre in ("healthy", centres[0]), ("dying", centres[1]):
        for letter in name:
            QTest.keyClick(app.window.focusWidget(), letter)
        app.keys("Return")
        app.click(centre)
    assert [each.name for each in app.document.classes.classes.values()] == ["healthy", "dying"]
    assert (app.space.step, app.marks) == ("Classes", [])
    app.keys("D")
    assert app.canvas.tool_name == "dot"
