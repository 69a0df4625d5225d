"""`cellsel convert` and `cellsel measure`."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from roifile import ROI_TYPE, roiread

from cellsel_core.cells import Cells
from cellsel_core.files import Exporter, read_cells, write_labels
from cellsel_core.images.plane import PixelSize
from cellsel_core.images.reading import read_plane
from files.shapes import (
    box_roi,
    counter_xml,
    path_roi,
    rows_of,
    save_rois,
    save_text,
    save_tiff,
    tangle,
    two_squares,
)


@pytest.fixture
def run(cellsel, tmp_path, monkeypatch):
    """Run a command that must succeed, in a folder with `image.tif` and `labels.tif`."""
    monkeypatch.chdir(tmp_path)
    save_tiff(tmp_path / "image.tif", two_squares() * 100, scale=(0.5, 0.5))
    save_tiff(tmp_path / "labels.tif", two_squares())

    def succeed(line):
        outcome = cellsel(*line.split())
        assert outcome.status == 0, outcome.err
        return outcome

    return succeed


def test_labels_go_to_rois_and_back(run, tmp_path):
    write_labels(tmp_path / "in.tif", Cells.from_labels(tangle(3)), PixelSize(0.5, 0.25))
    assert run("convert in.tif out/rois.zip").out == f"Wrote 15 cells to {Path('out/rois.zip')}.\n"
    run("convert out/rois.zip back.tif --like in.tif")
    np.testing.assert_array_equal(tifffile.imread("back.tif"), tangle(3))
    assert read_plane(tmp_path / "back.tif").pixel_size == (0.5, 0.25)


def test_dots_go_through_every_format_with_their_kinds_and_planes(run, tmp_path):
    save_tiff(tmp_path / "stack.tif", np.zeros((2, 3, 2, 40, 60), np.uint8), axes="TZCYX")
    save_text(tmp_path / "a.csv", "x,y,kind,z,t\n7,3,R&D,2,2\n8,4,2,1,1\n9,5,not a cell,3,1\n")
    for source, target in (("a.csv", "b.xml"), ("b.xml", "c.zip"), ("c.zip", "d.csv")):
        run(f"convert {source} {target} --like stack.tif --kind all")
    assert sorted(rows_of(tmp_path / "d.csv"), key=lambda row: row["x"]) == rows_of(tmp_path / "a.csv")
    markers = ElementTree.parse("b.xml")
    assert markers.findtext(".//Image_Filename") == "stack.tif"
    assert [each.text for each in markers.iter("Type")] == ["1", "2", "3", "4"]
    assert sorted(int(each.text) for each in markers.iter("MarkerZ")) == [1, 5, 9]


def test_stack_indices_are_kept_where_no_image_explains_them(run, tmp_path):
    save_text(tmp_path / "a.xml", counter_xml((None, [(7, 3, 41), (8, 4, 2)])))
    run("convert a.xml b.roi")
    run("convert b.roi c.csv")
    assert [(row["x"], row["stack_index"]) for row in rows_of(tmp_path / "c.csv")] == [
        ("7", "41"),
        ("8", "2"),
    ]


def test_outlines_become_dots_at_their_centres(run, tmp_path):
    run("convert labels.tif a.csv")
    assert rows_of(tmp_path / "a.csv") == [{"x": "9.5", "y": "9.5"}, {"x": "19.5", "y": "9.5"}]
    run("convert labels.tif a.roi --dots")
    assert roiread("a.roi").coordinates().tolist() == [[9.5, 9.5], [19.5, 9.5]]


def test_an_overlay_goes_out_and_comes_back(run, tmp_path):
    run("convert labels.tif both.tif --like image.tif --overlay")
    np.testing.assert_array_equal(tifffile.imread("both.tif"), two_squares() * 100)
    run("convert both.tif a.zip")
    assert [roi.name for roi in roiread("a.zip")] == ["cell-0001", "cell-0002"]


def test_drawn_rois_keep_their_shape_and_name(run, tmp_path):
    rois = [box_roi(left, 0, 5, 5, "a/b", roitype=ROI_TYPE.OVAL).tobytes() for left in (0, 10, 20)]
    save_tiff(tmp_path / "drawn.tif", Overlays=rois)
    run("convert drawn.tif a.zip")
    assert [roi.tobytes() for roi in roiread("a.zip")] == rois


def test_a_stack_of_labels_becomes_rois_on_their_planes(run, tmp_path):
    save_tiff(tmp_path / "stack.tif", np.stack([two_squares()] * 2), axes="TYX")
    run("convert stack.tif a.zip")
    assert [(roi.name, roi.position) for roi in roiread("a.zip")][1:3] == [
        ("cell-0002_t1", 1),
        ("cell-0001_t2", 2),
    ]
    run("convert a.zip b.tif --like stack.tif --t 2")
    np.testing.assert_array_equal(tifffile.imread("b.tif"), two_squares())


def test_overlaps_are_noted_in_labels_and_measured_whole(run, tmp_path):
    save_rois(tmp_path / "a.zip", box_roi(0, 0, 10, 10, "left"), box_roi(5, 0, 10, 10, "=right"))
    assert "overlap in 50 pixels" in run("convert a.zip a.tif --like image.tif").err
    run("measure image.tif a.zip -o out")
    table = rows_of(tmp_path / "out/cells.csv")
    assert [(row["roi"], row["area_px"], row["perimeter_px"]) for row in table] == [
        ("left", "100", "40"),
        ("'=right", "100", "40"),
    ]
    assert [(roi.name, roi.roitype) for roi in roiread("out/rois/image.zip")][1] == (
        "cell-0002",
        ROI_TYPE.RECT,
    )


def test_measure_fills_a_folder_whose_ids_agree(run, tmp_path):
    for _ in range(2):
        run("measure image.tif labels.tif -o out --channel-names GFP")
    table = rows_of(tmp_path / "out/cells.csv")
    assert [(row["image"], row["cell"], row["area_um2"], row["mean_GFP"]) for row in table] == [
        ("image.tif", "1", "25", "100"),
        ("image.tif", "2", "25", "200"),
    ]
    (counts,) = rows_of(tmp_path / "out/counts.csv")
    assert list(counts.items())[:3] == [("image", "image.tif"), ("count", "2"), ("status", "ok")]
    plane = read_plane(tmp_path / "image.tif")
    assert read_cells(tmp_path / "out/labels/image.tif") == read_cells(tmp_path / "out/rois/image.zip", plane)


def test_measure_leaves_the_rois_that_it_read(run, tmp_path):
    run("measure image.tif labels.tif -o out")
    edited = save_rois(tmp_path / "out/rois/image.zip", box_roi(0, 0, 3, 3, "cell-0002")).read_bytes()
    run("measure image.tif out/rois/image.zip -o out")
    assert [row["area_px"] for row in rows_of(tmp_path / "out/cells.csv")] == ["9"]
    assert (tmp_path / "out/rois/image.zip").read_bytes() == edited


def test_measure_gives_a_row_for_each_time_point(run, tmp_path):
    save_tiff(tmp_path / "film.tif", np.stack([two_squares(), two_squares() * 5]), axes="TYX")
    run("measure film.tif labels.tif -o t.csv --decimal-comma")
    table = rows_of(tmp_path / "t.csv", delimiter=";")
    assert [(row["t"], row["mean_1"]) for row in table] == [("1", "1"), ("1", "2"), ("2", "5"), ("2", "10")]


@pytest.mark.parametrize("cells", ["labels/film_t2.tif", "rois/film_t2.zip"])
def test_a_planes_own_file_is_measured_on_that_plane(run, tmp_path, cells):
    save_tiff(tmp_path / "film.tif", np.stack([two_squares(), two_squares() * 5]), axes="TYX")
    run("measure film.tif labels.tif -o out")
    run(f"measure film.tif out/{cells} -o t.csv")
    assert [(row["t"], row["mean_1"]) for row in rows_of(tmp_path / "t.csv")] == [("2", "5"), ("2", "10")]


def test_cells_are_measured_on_the_one_series_that_they_were_drawn_on(run, cellsel, tmp_path):
    with tifffile.TiffWriter("fields.tif", ome=True) as file:
        for gain in (1, 5):
            file.write(two_squares() * gain)
    assert "which of the 2 series" in cellsel("measure", "fields.tif", "labels.tif", "-o", "t.csv").err
    save_tiff(tmp_path / "fields_s2.tif", two_squares())
    for cells in ("labels.tif --series 2", "fields_s2.tif"):
        run(f"measure fields.tif {cells} -o t.csv")
        assert [row["mean_1"] for row in rows_of(tmp_path / "t.csv")] == ["5", "10"]


def test_one_images_tables_do_not_replace_anothers(run, cellsel, tmp_path):
    run("measure image.tif labels.tif -o out")
    assert "holds the tables of image.tif" in cellsel("measure", "labels.tif", "labels.tif", "-o", "out").err
    assert {row["image"] for row in rows_of(tmp_path / "out/cells.csv")} == {"image.tif"}


def test_no_cells_measure_as_zero(run, tmp_path):
    save_tiff(tmp_path / "none.tif", two_squares() * 0)
    run("measure image.tif none.tif -o out")
    assert [row["count"] for row in rows_of(tmp_path / "out/counts.csv")] == ["0"]


def test_overwrite_replaces_a_file_of_the_users(run, tmp_path):
    save_text(tmp_path / "mine.csv", "notes")
    run("convert labels.tif mine.csv --overwrite")
    assert len(rows_of(tmp_path / "mine.csv")) == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("convert missing.zip a.csv", "missing.zip does not exist"),
        ("convert labels.tif a.pdf", "a.pdf cannot be written"),
        ("convert labels.tif a.roi", "a.roi can hold one ROI, not 2"),
        ("convert labels.tif dots.csv", "dots.csv was not written by CellSel"),
        ("convert labels.tif image.tif --like image.tif --overlay --overwrite", "image.tif is being read"),
        ("convert labels.tif a.tif --overlay", "with --like IMAGE"),
        ("convert labels.tif a.tif --dots", "cannot hold dots"),
        ("convert line.roi a.tif", "needs the size of the image"),
        ("convert line.roi a.csv", "line.roi has no cell"),
        ("convert dots.csv a.xml", "needs the name of the image"),
        ("convert dots.csv a.zip", "2 kinds of mark (a, b)"),
        ("convert dots.csv a.zip --kind c", "dots.csv has no cell of the chosen kind"),
        ("convert dots.csv a.tif --like image.tif --kind a", "holds only dots"),
        ("measure image.tif line.roi -o out", "line.roi has no cell"),
        ("measure image.tif labels.tif -o line.roi", "line.roi is a file"),
        ("measure image.tif labels.tif -o cells.xlsx", "a table that ends in .csv"),
        ("measure image.tif labels.tif -o batch", "batch holds the tables of a run"),
    ],
)
def test_a_mistake_gets_one_sentence_and_changes_no_file(run, cellsel, tmp_path, line, cause):
    save_text(tmp_path / "dots.csv", "x,y,kind\n1,2,a\n3,4,b\n")
    save_rois(tmp_path / "line.roi", path_roi(ROI_TYPE.POLYLINE, [(0, 0), (9, 9)]))
    with Exporter().writing(tmp_path / "batch/run.json") as scratch:
        scratch.write_text("{}")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    outcome = cellsel(*line.split())
    assert outcome.status == 1
    assert cause in outcome.err.splitlines()[-1]
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
