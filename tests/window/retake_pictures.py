"""Follow each tutorial in the real window, hold it to the numbers that it promises, and retake its pictures.

    python scripts/dev.py test tests/window/retake_pictures.py [-k plate]

It trains real models, which takes a few minutes, so it is no part of the suite.
"""

import numpy as np
import pytest
from PIL import Image, ImageQt
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog

from cellsel_app.window.check import session
from cellsel_core.cells import Cells
from cellsel_core.maps.simulator.sample import dying_scene, sample_scene, tissue_scene
from cellsel_core.maps.simulator.stacks import sample_stack
from cellsel_core.project import sample
from cellsel_resources import MANUAL
from results.lab import rows_of
from window.test_lineages import go_to, linked
from window.test_results_panel import here, measured  # noqa: F401

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture(autouse=True)
def _same_each_time(app, monkeypatch, tmp_path):
    monkeypatch.setattr(sample, "documents_folder", lambda: tmp_path)
    monkeypatch.setattr(session.secrets, "randbits", lambda bits: 0)
    app.window.resize(1320, 740)


def take(app, name):
    app.qtbot.wait(2500)
    app.settle()
    app.window.toast.hide()
    picture = ImageQt.fromqpixmap(app.window.grab()).convert("RGB")
    picture.quantize(256, Image.Quantize.FASTOCTREE).save(MANUAL / f"pictures/{name}.png", optimize=True)


def open_sample(app, title):
    app.press(title)
    app.wait(lambda: app.space and app.document.place)
    app.settle()


def some_centres(labels, count):
    """Of cells that are clear of the image's edge, taken at random."""
    inner = [cell.region.centre for cell in Cells.from_labels(labels)]
    inner = [at for at in inner if min(at) > 12 and max(at) < len(labels) - 12]
    return [inner[at] for at in np.random.default_rng(0).permutation(len(inner))[:count]]


def train(app):
    app.settle()
    app.press("Train", app.space.annotate)
    app.qtbot.waitUntil(lambda: bool(app.project.model_in_use(1)), timeout=600_000)
    app.settle()


def teach(app, examples):
    app.press("Review")
    app.press("Sort cells into classes…")
    for name, centres in examples.items():
        app.type_in(app.space.classes.name, name)
        app.settle()
        app.click(*centres)
    app.wait(lambda: app.document.classes.is_current)


def show(app, table, plot):
    drawer = app.space.results.drawer
    app.choose(drawer.tables, table)
    app.choose(drawer.plots, plot)


def export(app, table):
    app.press("Run on all images and export…")
    app.press("Export", app.space.results.dialog)
    app.dialog().close()
    (path,) = app.project.path.parent.glob(f"* results/{table}")
    return rows_of(path)


def test_count(app):
    open_sample(app, "Count")
    truths = [sample_scene(seed, cover=0.22 if seed < 10 else 0.11).labels for seed in (1, 2, 3, 11, 12, 13)]
    app.click(*some_centres(truths[0], 20))
    take(app, "count-mark")
    train(app)
    app.press("Next: review the cells")
    app.qtbot.wait(10_000)  # For the other images' doubtful cells.
    app.keys("N")
    take(app, "count-review")
    app.keys("Esc", "F")
    app.press("Next: results and export")
    measured(app)
    take(app, "count-results")
    app.press("Check the count")
    for _ in range(12):
        app.wait(lambda: app.document.patch.box)
        app.settle()
        patch = app.space.check.session.patch
        for cell in Cells.from_labels(truths[app.document.place.image - 1]):
            if patch.box.grown(10).holds(*cell.region.centre) and not app.cell_at(cell.region.centre):
                app.click(cell.region.centre)
        app.settle()
        app.keys("Return")
        app.wait(lambda patch=patch: app.space.check.session.patch != patch)
    take(app, "count-check")
    app.press("Back to the results")
    counts = [row["count"] for row in export(app, "counts.csv")]
    assert counts == pytest.approx([len(Cells.from_labels(labels)) for labels in truths], rel=0.1)


def test_classes(app):
    open_sample(app, "Classes")

    def examples(seed, share):
        _, labels, dying = dying_scene(seed, share)
        kinds = {"healthy": labels * (dying == 0), "dying": labels * (dying > 0)}
        return {name: some_centres(kind, 6) for name, kind in kinds.items()}

    teach(app, examples(1, 0.2))
    app.keys("Right", "Right", "Right")
    app.settle()
    for key, centres in zip("12", examples(11, 0.5).values(), strict=True):
        app.keys(key)
        app.click(*centres)
    app.wait(lambda: app.document.classes.is_current)
    take(app, "classes-teach")
    app.press("Next: results and export")
    measured(app, app.space.results.groups)
    show(app, "Replicates", "By condition")
    app.choose(app.space.results.drawer.across, "% dying")
    take(app, "classes-results")
    shares = [row["percent_class_dying"] for row in export(app, "replicates.csv")]
    assert np.reshape(shares, (2, 3)).mean(axis=1) == pytest.approx([20, 50], abs=7)


def test_plate(app):
    open_sample(app, "Plate")
    app.press("1: DAPI")
    app.settle()
    panel = app.space.results
    measured(app, panel.markers)
    app.choose(panel.markers.choice, "Add EdU")
    app.keys("2")
    measured(app)
    take(app, "plate-marker")
    app.keys("2")
    measured(app, panel.plate)
    app.will_choose(app.project.path.with_name("plate map.csv"))
    app.press("Import plate map…")
    app.wait(lambda: "8 conditions" in panel.plate.map.text())
    measured(app)
    show(app, "EC50", "Dose response")
    take(app, "plate-map")
    (curve,) = (row for row in export(app, "dose_response.csv") if row["measure"] == "percent_positive_EdU")
    assert 15 < curve["ec50"] < 60


def test_slide(app):
    open_sample(app, "Slide")
    (_, dab), labels, tumour = tissue_scene()
    kinds = {"tumour": some_centres(labels * tumour, 15), "stroma": some_centres(labels * ~tumour, 15)}
    teach(app, kinds)
    take(app, "slide-classes")
    panel = app.space.results
    measured(app, panel.regions)
    for name, left, right in ("left", 30, 505), ("right", 520, 990):
        app.press("Draw region")
        app.click((110, left), (110, right), (910, right), (910, left))
        app.keys("Return")
        app.wait(lambda: any(box.isVisible() for box in app.window.findChildren(QInputDialog)))
        question = next(box for box in app.window.findChildren(QInputDialog) if box.isVisible())
        question.setTextValue(name)
        question.accept()
    measured(app, panel.markers)
    app.choose(panel.markers.choice, "Add DAB")
    measured(app)
    app.press("for the H-score")
    measured(app)
    app.choose(panel.drawer.tables, "Regions")
    app.choose(panel.drawer.across, "% positive DAB among tumour")
    take(app, "slide-results")
    cells = [cell.region for cell in Cells.from_labels(labels * tumour)]
    is_brown = np.array([dab[cell.box.slices][cell.mask].mean() > 0.2 for cell in cells])
    is_left = np.array([cell.centre[1] < 512 for cell in cells])
    shares = [row["percent_positive_DAB_among_tumour"] for row in export(app, "regions.csv")]
    assert shares == pytest.approx([100 * is_brown[side].mean() for side in (is_left, ~is_left)], abs=4)


def test_track(app):
    open_sample(app, "Movie")
    app.press("Track")
    app.press("Track the cells")
    linked(app)
    go_to(app, 50)
    take(app, "tracks")
    app.keys("N")
    take(app, "track-doubt")
    app.keys("Esc", "F")
    app.press("Next: results and export")
    measured(app)
    show(app, "Tracks", "Against time")
    app.space.results.drawer.table.sortByColumn(1, Qt.SortOrder.AscendingOrder)
    take(app, "track-results")
    cycles = [row["cycle_time_min"] for row in export(app, "tracks.csv") if row["cycle_time_min"]]
    assert np.median(cycles) == pytest.approx(18 * 60, rel=0.15)


def test_3d(app):
    open_sample(app, "3-D stack")
    app.press("1: DAPI")
    app.press("Cells in 3-D")
    app.wait(lambda: app.document.volume and app.space.sides.stack)
    truth = Cells.from_labels(sample_stack(shape=(30, 192, 192)).labels, ndim=3)
    for z in 5, 24, 14:
        app.space.plane_bar.sliders["z"].setValue(z)
        app.settle()
        app.click(*[cell.region.centre[1:] for cell in truth if abs(cell.region.centre[0] - z) < 1][:7])
    app.mouse("Move", (100, 90))
    take(app, "stack-mark")
    train(app)
    panel = app.space.results
    measured(app, panel.markers)
    app.choose(panel.markers.choice, "Add Sox2")
    measured(app)
    show(app, "Cells of this image", "Histogram")
    take(app, "stack-results")
    (row,) = export(app, "counts.csv")
    assert row["count"] == pytest.approx(len(truth), rel=0.1)
    assert row["percent_positive_Sox2"] == pytest.approx(50, abs=5)
