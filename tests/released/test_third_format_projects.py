"""Projects that were saved in format 3, and between them use every feature. Never make them anew.

The images are simulated discs and balls, so the expected counts are the true ones, less the corrections.
"""

import csv
import shutil
from pathlib import Path

import pytest

from cellsel_core.batch.jobs import Tracking
from cellsel_core.corrections.kept_cells import KeptCells
from cellsel_core.corrections.user_marks import Role
from cellsel_core.geometry import Box, Region
from cellsel_core.images.display import OutlineStyle
from cellsel_core.images.plane import Position
from cellsel_core.project.actions import checks, classes, links, models, plates
from cellsel_core.project.project import Project
from cellsel_core.project.storage import tables
from cellsel_core.project.storage.records import LastView, MarkLayer, Place
from cellsel_core.results.settings import Compartments, Gate, Marker, ResultSettings, Size
from scenes import disc_labels, grid_of_discs

CONTROL, TREATED = "DMSO / 0 µM", "taxol / 10 µM"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).with_name("v3-projects"), tmp_path / "projects")


@pytest.fixture
def plate(folder):
    """Four wells of twelve nuclei, of which the first 2, 3, 7 and 9 are green."""
    with Project(folder / "plate.cellproj") as project:
        yield project


@pytest.fixture
def run(cellsel, folder, tmp_path):
    """Count a project, and give a call that reads columns of one of its tables."""

    def columns(table, *names):
        with (tmp_path / "out" / f"{table}.csv").open(encoding="utf-8-sig") as file:
            return [tuple(row[name] for name in names) for row in csv.DictReader(file)]

    def counted(name):
        assert cellsel("run", folder / f"{name}.cellproj", "-o", tmp_path / "out", "--jobs", 1).status == 0
        return columns

    return counted


def test_every_table_has_a_row_and_every_row_can_be_read(folder):
    filled = set()
    for path in folder.glob("*.cellproj"):
        with Project(path) as project:
            filled |= {section.table for section in project.sections() if project.rows(section)}
    assert filled == set(tables.ALL_TABLES)


def test_the_plates_fields_map_and_regions(plate):
    assert [(entry.reading.files.paths, entry.well_site) for entry in plate.images.values()] == [
        ((f"{well}_s1_DAPI.tif", f"{well}_s1_GFP.tif"), ("plate", well, 1))
        for well in ("B02", "B03", "C02", "C03")
    ]
    assert [entry.manual_count for entry in plate.images.values()] == [11, None, None, None]
    assert list(plates.plate_map_of(plate).conditions) == [CONTROL, TREATED]
    assert [(area.name, area.excluded) for area in plate.areas(Place(2))] == [
        ("left", False),
        ("right", False),
        ("fold", True),
    ]


def test_the_plates_settings_and_display(plate):
    assert ResultSettings.from_json(plate.result_settings) == ResultSettings(
        edge="half",
        min_area=Size(5, "um"),
        max_area=Size(900),
        grow=Size(1),
        markers=(Marker("GFP", 50, compartment="nucleus", grades=(70, 200)), Marker("DAPI", 100, True)),
        ring_width=Size(2),
        subtract_background=True,
        control=CONTROL,
        kind="nuclei",
        plots=("area_px",),
        compare_with=CONTROL,
        paired=True,
        order=(TREATED, CONTROL),
        figure=("B02_s1_DAPI.tif",),
        compartments=Compartments(width=Size(4)),
        texture=("DAPI",),
        distances=True,
        neighbours=Size(25, "um"),
        gates=(Gate.typed("large=area_px:100:900,mean_DAPI:0:255"),),
        leave_out=("debris",),
    )
    assert (plate.last_view, plate.outline_style(1)) == (LastView(2, 3, True), OutlineStyle("yellow", 2))
    assert plate.channel_display == {
        "GFP": {"colour": "magenta", "low": 20, "high": 180, "is_shown": False, "is_set": True}
    }


def test_the_plates_marks_review_and_check(plate):
    _, labels, centres = grid_of_discs(0, 3, 4)
    marks = list(plate.marks(MarkLayer(1, Place(1))).values())
    assert [mark.role for mark in marks] == [Role.DOT, Role.DOT, Role.OUTLINE, Role.DOT, *list(Role)[2:]]
    assert [(mark.dot, mark.under) for mark in marks[:2]] == [(centres[0], None), (centres[1], 0)]
    assert (marks[2].region, marks[-1].box) == (Region.from_mask(labels == 3), Box(0, 0, 36, 144))
    assert plate.mark_totals(1)[Place(1)] == (7, 4, sum(mark.checksum for mark in marks))
    assert len(KeptCells.from_bytes(plate.kept_cells(MarkLayer(1, Place(2)))).cells) == 12
    sample = checks.sample_of(plate, 1)
    assert (sample.seed, len(sample.frames), list(sample.truths)) == (7, 4, [1, 2])


def test_the_plates_models_and_classes(plate):
    assert [(each.name, each.channels, each.options) for each in plate.object_types.values()] == [
        ("nuclei", ("DAPI",), {"maps": "intensity"}),
        ("green cells", ("GFP",), {"maps": "intensity"}),
    ]
    assert [(entry.object_type, entry.name, entry.marked_cells) for entry in plate.models.values()] == [
        (1, "Model 1", 4),
        (2, "earlier", 8),
        (2, "lab", 12),
    ]
    assert [plate.model_in_use(1), plate.model_in_use(2), plate.left_out_of(1)] == [1, 3, [4]]
    assert not plate.is_out_of_date(1)
    own, imported = (classes.classifier_maker(plate, number)() for number in (1, 2))
    assert [(each.name, each.key, each.is_counted) for each in own.classes] == [
        ("green", "1", True),
        ("plain", "2", True),
        ("debris", "d", False),
    ]
    assert (len(own.examples), len(imported.examples)) == (11, 24)
    models.use_model(plate, 2, 2)
    assert models.finder_of(plate, 2).model().marked_cells == 8


def test_the_plate_gives_its_counts_and_classes(run):
    columns = run("plate")
    # One nucleus of B02 is excluded, and one of B03 lies in a fold.
    assert columns("counts", "well", "condition", "replicate", "count", "class_plain", "reviewed") == [
        ("B02", CONTROL, "1", "11", "9", "0"),
        ("B03", CONTROL, "2", "11", "8", "1"),
        ("C02", TREATED, "1", "12", "5", "0"),
        ("C03", TREATED, "2", "12", "3", "0"),
    ]
    green = columns("counts", "class_green", "positive_GFP_nucleus", "green cells_total")
    assert green == [(count,) * 3 for count in "2379"]
    assert columns("check", "patches_checked", "cells_checked")[0] == ("2", "6")


def test_the_movie_keeps_its_guess_and_its_corrected_tracks(folder, run):
    """Two cells move right, and a third divides. The user broke the tracks of the first two."""
    with Project(folder / "movie.cellproj") as project:
        assert models.finder_of(project, 1).guess.cell_size_px == pytest.approx(18, abs=2)
        assert links.tracking_of(project) == Tracking(600)
        pins = links.link_pins(project, 1, Place(1))
    assert [pin.kind for pin in pins] == ["link", "daughters", "unlink", "end"]
    assert pins[1].targets == ((2, (22, 78)), (2, (50, 78)))
    columns = run("movie")
    assert columns("counts", "count", "time_min") == [("3", "0"), ("3", "10"), ("4", "20"), ("4", "30")]
    assert set(columns("counts", "condition", "replicate")) == {("10 µM", "mouse 1")}
    assert sorted(columns("tracks", "start_t", "end_t", "generation")) == [
        tuple(track) for track in ("120", "120", "130", "340", "341", "341", "440")
    ]


def test_the_stack_keeps_its_marks_in_3d(folder, run):
    """Five of six balls were found. The user added the sixth, excluded one and rejected one."""
    with Project(folder / "stack.cellproj") as project:
        assert (project.images[1].is_3d, project.images[1].reading.z_step_um) == (True, 1.5)
        marks = list(project.marks(MarkLayer(1, Place(1, Position(z=None)))).values())
    assert [(mark.role, mark.dot, mark.region.area) for mark in marks] == [
        (Role.DOT, (4, 14, 14), 995),
        (Role.OUTLINE, None, 1059),
        (Role.EXCLUDED, None, 995),
        (Role.DOT, (5, 42, 70), 1116),
        (Role.NOT_CELL, None, 995),
    ]
    assert marks[1].drawn.section(5) == Region.from_mask(disc_labels((56, 84), [(14, 42)], 10) > 0)
    ((count, volume),) = run("stack")("counts", "count", "mean_volume_um3")
    assert (count, float(volume)) == ("4", pytest.approx((995 + 1059 + 995 + 1116) / 4 * 1.5 * 0.5**2))


def test_the_stained_section_gives_its_h_score(run):
    """Two of six nuclei have a DAB density of 0.5, which is grade 2+."""
    ((count, positive, score),) = run("stains")("counts", "count", "positive_DAB", "h_score_DAB")
    assert (count, positive, float(score)) == ("6", "2", pytest.approx(200 * 2 / 6))


def test_the_embryo_keeps_its_classes_and_compartments_in_3d(folder, run):
    """Eight balls of 5.5 µm radius with a nucleus each, in a file for each slice and channel."""
    with Project(folder / "embryo.cellproj") as project:
        reading, given = project.images[1].reading, MarkLayer(1, Place(1, Position(z=None)))
        assert (reading.files.slices, reading.channel_names, reading.z) == (10, ("DAPI", "GFP"), "3d")
        assert classes.given_classes(project, given)[0] == ((4, 16, 16), "bright")
        assert len(classes.classifier_maker(project, 1)().examples) == 6
        assert ResultSettings.from_json(project.result_settings) == ResultSettings(
            min_volume=Size(100, "um"), max_volume=Size(9000), compartments=Compartments("nuclei")
        )
    # Two of the dim cells are no examples.
    assert run("embryo")("counts", "count", "class_bright", "class_dim", "nuclei_in_cells", "no_nucleus") == [
        ("8", "3", "5", "8", "0")
    ]
