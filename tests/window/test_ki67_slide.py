"""The recipe for a Ki67 index on a slide, from the window and the command line, against the simulation."""

import json
import re

import numpy as np
import pytest
import shapely
import tifffile
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest
from scipy import ndimage
from skimage import draw

from cellsel_app.window import theme
from cellsel_app.window.results.histogram import Histogram
from cellsel_core.images.display import POSITIVE
from results.lab import rows_of, save_text
from scenes import stained
from window.test_results_panel import here, measured, tinted  # noqa: F401

SHAPE, REGIONS = (288, 432), {"core": (10, 216), "margin": (216, 422)}
CENTRES = [(row, column) for row in range(36, 260, 43) for column in range(44, 400, 43) if column != 216]
IS_TUMOUR = np.arange(len(CENTRES)) % 3 > 0
IN_CORE = np.array([column < 216 for _, column in CENTRES])
GRADES = np.random.default_rng(0).integers(0, np.where(IN_CORE, 4, 2))
EXAMPLES = range(24)


@pytest.fixture
def slide(tmp_path):
    """Round tumour nuclei and long stromal ones, of every grade, and two regions as QuPath exports them."""
    haematoxylin, dab = np.full(SHAPE, 0.08), np.zeros(SHAPE)
    for at, centre in enumerate(CENTRES):
        inside = draw.ellipse(*centre, *((10, 10) if IS_TUMOUR[at] else (11, 6)), rotation=at)
        haematoxylin[inside], dab[inside] = 0.5, (0.02, 0.32, 0.53, 0.8)[GRADES[at]]
    noise = np.random.default_rng(1).normal(0, 0.01, SHAPE)
    densities = {"haematoxylin": haematoxylin + noise, "DAB": dab}
    rgb = stained({name: ndimage.gaussian_filter(each, 0.6) for name, each in densities.items()})
    path = tmp_path / "images/a.svs"
    path.parent.mkdir()
    about = {"description": "Aperio Image Library|MPP = 0.5", "metadata": None}
    tifffile.imwrite(path, rgb, tile=(256, 256), compression="jpeg", compressionargs={"level": 90}, **about)
    features = [
        {
            "type": "Feature",
            "geometry": shapely.box(left, 10, right, 278).__geo_interface__,
            "properties": {"objectType": "annotation", "name": name},
        }
        for name, (left, right) in REGIONS.items()
    ]
    save_text(tmp_path / "regions/a.geojson", json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def check_results(out):
    rows = {row["region"]: row for row in rows_of(out / "regions.csv")}
    for name, inside in {"core": IN_CORE, "margin": ~IN_CORE}.items():
        grades = GRADES[inside & IS_TUMOUR]
        assert (rows[name]["count"], rows[name]["class_tumour"]) == (inside.sum(), len(grades))
        assert rows[name]["percent_positive_DAB_among_tumour"] == pytest.approx(100 * (grades > 0).mean())
        assert rows[name]["h_score_DAB_among_tumour"] == pytest.approx(100 * grades.mean())
    features = json.loads((out / "geojson/a.geojson").read_text())["features"]
    cells = [each for each in features if each["properties"]["objectType"] == "detection"]
    for (row, column), is_tumour, grade in zip(CENTRES, IS_TUMOUR, GRADES, strict=True):
        (cell,) = (
            c for c in cells if shapely.contains_xy(shapely.geometry.shape(c["geometry"]), column, row)
        )
        assert cell["properties"]["classification"]["name"] == ("tumour" if is_tumour else "stroma")
        scores = cell["properties"]["measurements"]
        assert (scores["positive_DAB"], scores["grade_DAB"]) == (grade > 0, grade)


def test_from_the_command_line(slide, here, cellsel, tmp_path):  # noqa: F811
    dots = (f"{CENTRES[at][1]},{CENTRES[at][0]},{'tumour' if IS_TUMOUR[at] else 'stroma'}" for at in EXAMPLES)
    save_text(tmp_path / "marks/a.csv", "x,y,class", *dots)
    model, out = tmp_path / "ki67.cellsel", tmp_path / "out"
    trained = cellsel(
        "train", slide.parent, "--marks", tmp_path / "marks", "--classes", "--steps", 5, "-o", model
    )
    assert trained.status == 0, trained.err
    options = "--regions", tmp_path / "regions", "--marker", "DAB=0.2/0.4/0.6", "--geojson", "--report"
    assert cellsel("run", slide.parent, "--model", model, *options, "-o", out).status == 0
    check_results(out)
    report = (out / "report.html").read_text(encoding="utf-8")
    assert "DAB (0.268, 0.570, 0.776)" in report
    assert "mean optical density exceeded 0.2" in report
    assert "empty glass" not in report
    assert re.search(r"cells of the same images held out, \d+ of 24 examples", report)


def test_from_the_window(slide, app, here, tmp_path):  # noqa: F811
    app.open(slide.parent)
    app.press("Review")
    app.press("Sort cells into classes…")
    for name in "tumour", "stroma":
        app.type_in(app.space.classes.name, name)
        app.settle()
        app.click(*(CENTRES[at] for at in EXAMPLES if IS_TUMOUR[at] == (name == "tumour")))
    panel = app.space.results
    measured(app, panel.regions)
    app.will_choose(tmp_path / "regions/a.geojson")
    app.press("Import file…")
    app.wait(lambda: app.project.areas(app.document.place))
    measured(app, markers := panel.markers)
    app.choose(markers.choice, "Add DAB")
    measured(app)
    app.press("for the H-score")
    measured(app)
    assert [markers.threshold.text(), *(field.text() for field in markers.grades)] == ["0.2", "0.4", "0.6"]
    assert tinted(app) == {app.cell_at(CENTRES[at]).id for at in np.flatnonzero(GRADES)}
    overall, of_tumour, _ = markers.share.text().splitlines()
    assert overall.endswith(f"H-score {100 * GRADES.mean():.0f}.")
    own = GRADES[IS_TUMOUR]
    assert of_tumour == f"Among tumour: {(own > 0).mean():.1%}, H-score {100 * own.mean():.0f}."
    table = panel.drawer.table
    assert table.rows.names[2] == "percent_positive_DAB_among_tumour"
    assert table.rows.headerData(2, Qt.Orientation.Horizontal) == "% positive DAB\namong tumour"
    assert table.columnViewportPosition(3) <= table.viewport().width()

    histogram = markers.histogram
    start, end = (QPoint(round(histogram.x_of(level)), 40) for level in (0.4, 0.38))
    QTest.mousePress(histogram, Qt.MouseButton.LeftButton, pos=start)
    QTest.mouseMove(histogram, end)
    QTest.mouseRelease(histogram, Qt.MouseButton.LeftButton, pos=end)
    measured(app)
    assert (markers.marker.threshold, markers.marker.grades) == (0.2, (pytest.approx(0.38, abs=0.005), 0.6))

    markers.stains.menu.aboutToShow.emit()
    next(each for each in markers.stains.menu.actions() if each.text() == "Haematoxylin").trigger()
    app.circle(CENTRES[np.flatnonzero(IS_TUMOUR & (GRADES == 0))[0]], 6)
    measured(app)
    (picked,) = panel.live_results.settings.stains
    assert picked.colour == pytest.approx(stained({"haematoxylin": 0.5, "DAB": 0.02}), abs=4)

    app.press("Run on all images and export…")
    app.press("(GeoJSON)", panel.dialog)
    app.press("Export", panel.dialog)
    app.dialog().close()
    check_results(app.folder / "images results")


def test_no_number_of_the_axis_stands_under_the_threshold(qtbot):
    qtbot.addWidget(histogram := Histogram())
    for threshold, numbers in (0.9, [0, 0.25, 1]), (0.27, [0, 1]):
        histogram.show_values(np.array([0, 1.0]), threshold, ())
        assert [value for value, _ in histogram.axis_labels()] == numbers


def test_only_positive_cells_have_warm_outlines_while_a_marker_is_judged(slide, app, here):  # noqa: F811
    app.open(slide.parent)
    negative, weak = (CENTRES[np.flatnonzero(IS_TUMOUR & (grade == GRADES))[0]] for grade in (0, 1))
    app.click(negative)
    app.settle()

    def is_outlined_in(colour, centre):
        """Beside its middle, where a dot is."""
        picture = app.picture()
        start, end = (app.canvas.view.spot((centre[0], centre[1] + by)).toPoint() for by in (7, 14))
        return (picture[start.y(), start.x() : end.x()] == QColor(colour).toTuple()[:3]).all(axis=1).any()

    panel = app.space.results
    measured(app, panel.markers)
    app.choose(panel.markers.choice, "Add DAB")
    measured(app)
    assert is_outlined_in(POSITIVE, weak)
    assert is_outlined_in(theme.MODEL_CELL, negative)
    app.press("Review")
    assert is_outlined_in(theme.USER_CELL, negative)
    assert is_outlined_in(theme.MODEL_CELL, weak)
