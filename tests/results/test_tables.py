"""Conditions, summaries, settings files, and what spreadsheets and browsers make of the results."""

import json
import re
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import roifile
import tifffile

from cellsel_core.batch.jobs import Batch, Job
from cellsel_core.batch.running import run_batch
from cellsel_core.batch.training_set import TrainingSet
from cellsel_core.errors import CellSelError
from cellsel_core.results.export.headings import heading
from cellsel_core.results.export.methods_text import describe_methods
from cellsel_core.results.export.plots import scatter
from cellsel_core.results.export.value_plots import bin_edges
from cellsel_core.results.groups.conditions import read_image_table
from cellsel_core.results.quality.outliers import flagged_images
from cellsel_core.results.settings import Marker, ResultSettings, Size
from cellsel_core.results.settings_file import read_settings
from cellsel_core.segmentation.channels import Channels
from cellsel_core.segmentation.model import Model
from results.lab import (
    box_labels,
    column_of,
    rows_of,
    save,
    save_boxes,
    save_labels,
    save_text,
    visible_files,
)
from scenes import grid_of_discs, photograph

IMAGES = [Path("/lab", name) for name in ("ctrl/a.tif", "ctrl/b.1.tif", "drug/a.tif")]
BOTH = "condition", "replicate"


@pytest.fixture
def run(cellsel, tmp_path):
    """Run on images with the given numbers of ready cells; None is a damaged file."""

    def run(counts, *words, **calibration):
        for name, count in counts.items():
            labels = box_labels(
                (40, 200), *((10, 5 + 15 * place, 5, 5 + place) for place in range(count or 0))
            )
            path = save(tmp_path / "in" / f"{name}.tif", labels * 10, **calibration)
            save_labels(tmp_path / "cells" / f"{name}.tif", labels)
            if count is None:
                path.write_bytes(b"?")
        return cellsel("run", tmp_path / "in", "--cells", tmp_path / "cells", "-o", tmp_path / "out", *words)

    return run


def test_n_is_replicates_and_failures_are_not_zeros(run, tmp_path):
    run(
        {"wt/m1/a": 2, "wt/m1/b": 10, "wt/m1/c": None, "wt/m2/a": 4, "wt/m3/a": None, "ko/x": 1, "ko/y": 0},
        "--marker",
        "1=25",
    )
    summary = {(row["condition"], row["measure"]): row for row in rows_of(tmp_path / "out/summary.csv")}
    names = "mean", "n", "n_is", "images", "failed_images", "cells"
    assert [summary["wt", "count_per_image"][name] for name in names] == [5, 2, "replicates", 3, 2, 16]
    assert [summary["ko", "count_per_image"][name] for name in names] == [0.5, 2, "images", 2, 0, 1]
    assert summary["wt", "count_per_image"]["sem"] == pytest.approx(1)
    # 8 of the first animal's 12 cells, not the mean of its fields' 0% and 80%.
    assert summary["wt", "percent_positive_1"]["mean"] == pytest.approx((800 / 12 + 50) / 2)
    assert (summary["ko", "percent_positive_1"]["n"], summary["ko", "percent_positive_1"]["sd"]) == (1, None)


def test_slices_are_never_added_up(cellsel, tmp_path):
    labels = box_labels((40, 40), (5, 5, 5, 5), (20, 20, 5, 5)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", np.array([labels] * 3), imagej=True, metadata={"axes": "ZYX"})
    save_labels(tmp_path / "labels.tif", labels)
    table = save_text(tmp_path / "groups.csv", "image,condition", "a,x")
    words = "--cells", tmp_path / "labels.tif", "--z", "each", "--conditions", table
    cellsel("run", tmp_path / "a.tif", *words, "-o", tmp_path / "out")
    assert [(row["z"], row["count"]) for row in rows_of(tmp_path / "out/replicates.csv")] == [
        (1, 2),
        (2, 2),
        (3, 2),
    ]


def test_a_table_of_conditions_as_people_type_it(tmp_path):
    lines = (
        "Plate 7;;",
        "",
        "File name;Treatment;Animal ID",
        "CTRL;Saline;",
        "ctrl\\a.tif;;007",
        "b.1;saline ;8",
        "drug/a;LPS;9",
    )
    assert list(read_image_table(save_text(tmp_path / "t.csv", *lines), IMAGES, BOTH).values()) == [
        {"condition": "Saline", "replicate": "007"},
        {"condition": "Saline", "replicate": "8"},
        {"condition": "LPS", "replicate": "9"},
    ]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (("image,condition", "a.tif,x"), "fits both"),
        (("image,condition", "b.1,x", "b.1.tif,y"), "both 'x' and, in row 3, 'y'"),
        (("image,condition", "other,x"), "for any of these images"),
        (("well,condition", "b.1,x"), "no header row"),
        (("image,condition,Condition", "b.1,x,y"), "2 columns"),
        (("image,animal,replicate", "b.1,m1,2"), "both animal and replicate"),
        (("image,genotype,treatment", "b.1,wt,LPS", "drug,,LPS"), "nothing in row 3 under genotype"),
        (("image,count", "b.1,many"), "not a number"),
        (("image,count", "ctrl,5"), "for the folder"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(tmp_path, lines, cause):
    with pytest.raises(CellSelError, match=f"t.csv .*{cause}"):
        read_image_table(save_text(tmp_path / "t.csv", *lines), IMAGES, (*BOTH, "manual_count"))


def test_a_pasted_name_may_have_a_hard_space(tmp_path):
    table, image = (
        save_text(tmp_path / "t.csv", "image,count", "field\u00a01.tif,5"),
        Path("/lab/field 1.tif"),
    )
    assert read_image_table(table, [image], ("manual_count",)) == {image: {"manual_count": 5}}


def test_an_image_that_the_table_forgets_is_named(run, tmp_path):
    table = save_text(tmp_path / "t.csv", "image,condition", "a,x")
    assert re.search(r"t.csv has no condition .*b.tif", run({"a": 1, "b": 1}, "--conditions", table).err)


def test_genotypes_and_treatments_are_never_pooled(tmp_path):
    lines = "file,Genotype,Treatment,group,Rat no.", "ctrl/a,wt,LPS,,1", "b.1,ko,LPS,,2", "drug,WT,lps,,3"
    assert list(read_image_table(save_text(tmp_path / "t.csv", *lines), IMAGES, BOTH).values()) == [
        {"condition": "wt / LPS", "replicate": "1"},
        {"condition": "ko / LPS", "replicate": "2"},
        {"condition": "wt / LPS", "replicate": "3"},
    ]


@pytest.mark.parametrize(("row", "column"), [("b,,m2", "condition"), ("b,wt,", "replicate")])
def test_the_gaps_under_merged_cells_make_no_group_of_their_own(run, tmp_path, row, column):
    table = save_text(tmp_path / "t.csv", "image,group,animal", "a,wt,m1", row)
    assert re.search(rf"t.csv has no {column} for .*b.tif", run({"a": 1, "b": 1}, "--conditions", table).err)


def test_like_subfolders_of_two_animals_are_not_one_replicate(run, tmp_path):
    table = save_text(tmp_path / "t.csv", "folder,group", "m1,wt", "m2,wt")
    counts = {"m1/section1/a": 1, "m2/section1/a": 3}
    assert "add a column named replicate" in run(counts, "--conditions", table).err
    run(counts, "--conditions", save_text(table, "folder,group,animal", "m1,wt,1", "m2,wt,2"))
    assert column_of(tmp_path / "out/replicates.csv", "count") == [1, 3]


def test_rows_give_the_names_of_a_files_series(cellsel, tmp_path):
    labels = box_labels((40, 40), (5, 5, 5, 5))
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as slide:
        for name in "well A1", "well B2":
            slide.write(labels.astype(np.uint16), metadata={"Name": name})
    save_labels(tmp_path / "cells.tif", labels)
    cellsel("run", tmp_path / "a.ome.tif", "--cells", tmp_path / "cells.tif", "-o", tmp_path / "out")
    for table in "counts.csv", "cells.csv":
        assert column_of(tmp_path / "out" / table, "series_name") == ["well A1", "well B2"]


def test_an_image_outside_the_conditions_is_not_called_all_images(run, tmp_path):
    run({"wt/a": 2, "overview": 5})
    assert set(column_of(tmp_path / "out/summary.csv", "condition")) == {"wt", "no condition"}


def test_an_edited_summary_keeps_all_the_tables_of_its_run(run, tmp_path):
    run({"wt/a": 2, "ko/b": 5})
    save_text(tmp_path / "out/summary.csv", "my notes")
    before = visible_files(tmp_path / "out")
    assert "summary.csv has been changed" in run({"wt/c": 3}).err
    after = visible_files(tmp_path / "out")
    assert all(after[name] == before[name] for name in before)


def test_a_manual_count_adds_up_an_images_files(run, tmp_path):
    save_text(tmp_path / "marks/a.csv", "x,y", "7,12", "22,12")
    save_boxes(tmp_path / "marks/a.zip", ("dotted too", 10, 20, 15, 26), ("third", 10, 35, 15, 42))
    run({"a": 3}, "--manual-counts", tmp_path / "marks")
    assert column_of(tmp_path / "out/counts.csv", "manual_count") == [3]


def test_marks_of_another_slice_are_no_count_of_zero(cellsel, tmp_path):
    labels = box_labels((40, 40), (5, 5, 5, 5)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", np.array([labels] * 3), imagej=True, metadata={"axes": "ZYX"})
    roifile.ImagejRoi.frompoints([[5, 5], [10, 5], [10, 10], [5, 10]], z=1).tofile(tmp_path / "cells.roi")
    save_text(tmp_path / "marks/a.csv", "x,y,z", "7,7,1")
    words = "--cells", tmp_path / "cells.roi", "--manual-counts", tmp_path / "marks", "-o", tmp_path / "out"
    counts = {}
    for z in "2", "3", "each":
        cellsel("run", tmp_path / "a.tif", "--z", z, *words)
        counts[z] = [(row["count"], row.get("manual_count")) for row in rows_of(tmp_path / "out/counts.csv")]
    assert counts == {"2": [(1, None)], "3": [(None, None)], "each": [(0, 1), (1, None), (0, None)]}


@pytest.mark.parametrize("option", ["--cells", "--regions", "--exclude"])
def test_rois_of_one_scene_are_not_laid_on_the_others(cellsel, tmp_path, option):
    labels = box_labels((40, 40), (5, 5, 5, 5), (25, 25, 5, 5))
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as slide:
        for _ in range(2):
            slide.write(labels.astype(np.uint16))
    save_labels(tmp_path / "cells.tif", labels)
    save_boxes(tmp_path / "drawn/a.zip", ("r", 0, 0, 20, 20))
    given = {"--cells": tmp_path / "cells.tif", option: tmp_path / "drawn", "-o": tmp_path / "out"}
    words = "run", tmp_path / "a.ome.tif", *(word for pair in given.items() for word in pair)
    assert "which of the 2 series" in cellsel(*words).err
    cellsel(*words, "--series", 2)
    assert column_of(tmp_path / "out/counts.csv", "count") == [1]


def test_an_exclusion_zone_under_a_wrong_name_is_mentioned(run, tmp_path):
    for name in "a", "b_fold":
        save_boxes(tmp_path / f"folds/{name}.zip", ("fold", 0, 0, 20, 20))
    assert "b_fold.zip" in run({"a": 2, "b": 2}, "--exclude", tmp_path / "folds").err


def test_a_plot_does_not_hide_why_every_image_failed(run):
    assert "a.tif is not a TIFF" in run({"a": None}, "--plot", "area_px").err


def test_training_passes_over_the_results_among_its_images(cellsel, tmp_path):
    labels = box_labels((40, 40), (5, 5, 5, 5))
    images = [save(tmp_path / "in/ctrl/a.tif", labels)]
    save_labels(tmp_path / "cells.tif", labels)
    cellsel("run", tmp_path / "in", "--cells", tmp_path / "cells.tif", "-o", tmp_path / "in/out")
    save_text(tmp_path / "marks/a.csv", "x,y", "7,7")
    with TrainingSet() as files:
        marked = [example.plane for example in files.examples([tmp_path / "in"], tmp_path / "marks")]
        for planes in marked, files.unlabelled([tmp_path / "in"]):
            assert [Path(plane.name) for plane in planes] == images


def test_manual_counts_may_have_gaps(run, tmp_path):
    table = save_text(tmp_path / "t.csv", "image,count", "a.tif,5", "b.tif,n/a", "c.tif,0", "gone.tif,3")
    assert "such as 'gone.tif', name none" in run({"a": 4, "b": 1, "c": 0}, "--manual-counts", table).err
    assert column_of(tmp_path / "out/counts.csv", "manual_count") == [5, None, 0]
    (row,) = rows_of(tmp_path / "out/agreement.csv")
    assert (row["percent_error"], row["correlation"]) == (20, None)


def test_marks_of_a_part_of_an_image_are_no_manual_count(run, tmp_path):
    for name in "ab":
        save_text(tmp_path / f"marks/{name}.csv", "x,y", "7,12")
    save_boxes(tmp_path / "marks/b.complete.zip", ("patch", 0, 0, 20, 15))
    run({"a": 1, "b": 5}, "--manual-counts", tmp_path / "marks")
    assert column_of(tmp_path / "out/counts.csv", "manual_count") == [1, None]


def test_settings_come_from_a_file_or_an_earlier_run_and_flags_outrank_them(run, tmp_path):
    file = save_text(tmp_path / "s.json", '{"Min-Area": "30 px", "edge": "Drop", "markers": ["1=25"]}')
    run({"a": 4}, "--settings", file, "--edge", "keep")
    assert column_of(tmp_path / "out/counts.csv", "count") == [3]
    assert read_settings(tmp_path / "out/run.json").results == ResultSettings(
        "keep", Size(30), markers=(Marker("1", 25),)
    )


def test_every_setting_survives_json():
    sizes = Size(1.5, "um"), Size(900), Size(-2)
    markers = Marker("a", 1.5, in_ring=True), Marker("b")
    settings = ResultSettings("half", *sizes, markers, Size(2, "um"), True, "IgG", "nuclei", ("area_px",))
    assert ResultSettings.from_json(json.loads(json.dumps(settings.to_json()))) == settings


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"min_aera": 3}', "'min_aera' is not a setting.*min_area"),
        ('{"min_area": "3 mm"}', "number and a unit"),
        ('{"min_area": "1,500"}', "decimals or thousands"),
        ('{"min_area": 9, "max_area": 3}', "above the greatest"),
        ('{"subtract_background": "no"}', "true or false"),
        ('{"markers": [{"channel": "a", "threshold": NaN}]}', "must be a number"),
        ('{"edge": "drop", "edge": "keep"}', "twice"),
        ('{"edge": "trim"}', "edge rule must be .*'drop'.*not 'trim'"),
        ('{"markers": [{"threshold": 5}]}', "channel is missing"),
        ('{"markers": [{"channel": "a", "treshold": 5}]}', "'treshold' is not a setting"),
        ('{"control": ["a", "b"]}', "control must be text"),
        ("[]", "in braces"),
        ("edge = drop", "not JSON"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(tmp_path, text, cause):
    with pytest.raises(CellSelError, match=f"s.json.*{cause}"):
        read_settings(save_text(tmp_path / "s.json", text))


def test_settings_made_in_python_get_the_same_plain_errors():
    with pytest.raises(CellSelError, match=r"edge rule must be .*, not 'trim'"):
        ResultSettings(edge="trim")
    with pytest.raises(CellSelError, match="unit must be 'px' or 'um', not 'mm'"):
        Size(3, "mm")


def test_an_area_reads_the_same_in_a_german_spreadsheet(run, tmp_path):
    run({"a": 1}, "--workbook", "--decimal-comma", "--pixel-size", (12.345 / 25) ** 0.5)
    header, row = (line.split(";") for line in (tmp_path / "out/cells.csv").read_text().splitlines())
    assert row[header.index("area_um2")] == "12,345"
    header, row = openpyxl.load_workbook(tmp_path / "out/results.xlsx")["cells"].values
    assert row[header.index("area_um2")] == pytest.approx(12.345)


def test_a_table_too_long_for_a_sheet_goes_on_in_the_next(run, tmp_path, monkeypatch):
    monkeypatch.setattr("cellsel_core.results.export.workbook.EXCEL_ROWS", 6)
    run({"a": 8, "b": None, "c": 4}, "--workbook")
    book = openpyxl.load_workbook(tmp_path / "out/results.xlsx")
    sheets = [list(book[name].values) for name in ("cells", "cells 2", "cells 3")]
    assert [row[1] for sheet in sheets for row in sheet[1:]] == [*range(1, 9), *range(1, 5)]
    assert sheets[0][0] == sheets[2][0]
    assert [row[1:3] for row in book["counts"].values][1:] == [(8, "ok"), (None, "error"), (4, "ok")]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_in_tables_plots_and_the_report(run, tmp_path):
    region, condition = '<script>"$x^$</script>', "=1+1 和平"
    save_boxes(tmp_path / "r.zip", (region, 0, 0, 40, 100))
    outcome = run(
        {f"{condition}/+a": 3, "007/b": 2, "007/c": None},
        "--regions",
        tmp_path / "r.zip",
        "--workbook",
        "--report",
    )
    assert outcome.err.count("\n") == 1
    assert column_of(tmp_path / "out/counts.csv", "condition") == ["'007", "'007", f"'{condition}"]
    cells = [
        cell
        for sheet in openpyxl.load_workbook(tmp_path / "out/results.xlsx")
        for row in sheet
        for cell in row
    ]
    assert {"007", condition, region} <= {cell.value for cell in cells}
    assert "f" not in {cell.data_type for cell in cells}
    page = Page(tmp_path / "out/report.html")
    assert ("script" in page.tags, region in page.texts) == (False, True)
    assert all(link.startswith(("data:image/", "#")) for link in page.links)
    assert str(tmp_path) not in "".join(page.texts)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_that_is_not_unicode_reaches_the_workbook(run, tmp_path):
    assert run({"gr\udcf6n/\udce4": 2, "b/b": 1}, "--workbook", "--report").status == 0
    assert column_of(tmp_path / "out/counts.csv", "image") == ["b/b.tif", r"gr\udcf6n/\udce4.tif"]


def test_sizes_that_differ_only_by_rounding_have_a_histogram():
    sizes = np.array([0.3, 0.1 + 0.2])
    assert np.histogram(sizes, bin_edges(sizes))[0].tolist() == [2]


def test_a_cell_is_listed_under_every_region_that_holds_it(run, tmp_path):
    regions = save_boxes(tmp_path / "r.zip", ("left", 0, 0, 40, 30), ("right", 0, 18, 40, 60))
    run({"a": 3}, "--regions", regions)
    assert column_of(tmp_path / "out/cells.csv", "region") == ["left", "left; right", "right"]


def test_a_channel_with_no_name_is_more_than_a_number_in_headings_and_methods(tmp_path):
    assert [*map(heading, ["percent_positive_2", "net_mean_2_ring", "mean_53BP1", "percent_class_2"])] == [
        "% positive channel 2",
        "Net mean channel 2 ring",
        "Mean 53BP1",
        "% 2",
    ]
    image = grid_of_discs(rows=1, columns=3)[0]
    tifffile.imwrite(path := tmp_path / "a.tif", np.stack([image] * 2), imagej=True, metadata={"axes": "CYX"})
    model = Model.base().adjusted(cell_size_px=18, channels=("2",))
    words = describe_methods(run_batch(Batch([Job(path)], {"nuclei": model}), tmp_path / "found"))
    assert "in 1 image (channel 2) with" in words["For a paper"]


def test_the_methods_name_a_trained_models_channel_and_claim_nothing_of_imported_cells(run, tmp_path):
    image = grid_of_discs(rows=1, columns=3)[0]
    path = save(tmp_path / "two.tif", image, image, names=("GFP", "DAPI"))
    model = replace(Model.base().adjusted(cell_size_px=18), trained_on=Channels(("DAPI",), (2,), 2, False))
    words = describe_methods(run_batch(Batch([Job(path)], {"nuclei": model}), tmp_path / "found"))
    assert ("channel DAPI" in words["Model for nuclei"], words["Corrections by hand"]) == (True, "none")
    run({"a": 1}, "--workbook")
    assert "Corrections by hand" not in dict(
        openpyxl.load_workbook(tmp_path / "out/results.xlsx")["methods"].values
    )


def test_spots_that_are_nowhere_found_are_mentioned(run):
    assert "No spot of spots_1" in run({"a": 0}, "--spots", "1", "--spot-size", 8).err


def test_a_run_with_no_cell_or_no_image_still_writes_everything(run, tmp_path):
    for counts in ({"a": 0}, {"a": None}):
        outcome = run(counts, "--workbook", "--report", "--marker", "1=5")
        assert outcome.err.count("\n") == (counts["a"] is None)
        assert f"0 cells in {int(counts['a'] == 0)} image" in "".join(
            Page(tmp_path / "out/report.html").texts
        )


def test_the_images_that_deserve_a_look_and_a_point_that_leads_to_its_cell(tmp_path):
    usual = [grid_of_discs(seed, rows=2, columns=4) for seed in range(5)]
    pictures = {f"usual{number}": each[0] for number, each in enumerate(usual)}
    pictures["dim"] = photograph(usual[0][1], brightness=60, noise=2)
    pictures["zoomed"] = grid_of_discs(rows=2, columns=4, radius=15)[0]
    jobs = [Job(save(tmp_path / f"{name}.tif", picture, pixel_um=1)) for name, picture in pictures.items()]
    jobs.append(Job(save(tmp_path / "recalibrated.tif", usual[0][0], pixel_um=0.5)))
    results = run_batch(Batch(jobs, {"cells": Model.base().adjusted(cell_size_px=18)}), tmp_path / "out")
    reasons = {
        results.entries[index].name: " ".join(words) for index, words in flagged_images(results).items()
    }
    assert reasons.keys() == {"dim", "zoomed", "recalibrated"}
    assert ["less contrast" in reasons["dim"], "magnification" in reasons["zoomed"]] == [True, True]
    points = scatter(results, "mean_1", "area_px").rendered(dpi=50)[1]
    assert results.entries[points.entry[points.places[:, 1].argmin()]].name == "zoomed"
