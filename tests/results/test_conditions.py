"""Tables of conditions: no two groups are pooled, and no column is passed over unasked."""

from pathlib import Path

import openpyxl
import pytest

from cellsel_core.errors import CellSelError
from cellsel_core.results.groups.column_roles import RolesNeeded
from cellsel_core.results.groups.conditions import read_image_table
from results.lab import box_labels, column_of, rows_of, save, save_labels, save_text

IMAGES = [Path("/lab", f"{name}.tif") for name in "abc"]
FIELDS = "condition", "replicate", "manual_count"


@pytest.fixture
def read(tmp_path):
    """The values of one field, from a table with a row for each of a, b and c."""

    def read(field, header, *rows, separator=",", **keywords):
        lines = [
            f"{image}{separator}{row}" for image, row in zip(("image", *"abc"), (header, *rows), strict=False)
        ]
        typed = read_image_table(save_text(tmp_path / "t.csv", *lines), IMAGES, FIELDS, **keywords)
        return [values.get(field) for values in typed.values()]

    return read


@pytest.fixture
def run(cellsel, tmp_path):
    """Run on a, b and c, whose two cells are 100, 200 and 300 bright."""
    labels = box_labels((30, 40), (5, 5, 5, 5), (15, 15, 5, 5))
    for level, name in enumerate("abc", start=1):
        save(tmp_path / "in" / f"{name}.tif", (labels > 0) * 100 * level)
        save_labels(tmp_path / "cells" / f"{name}.tif", labels)
    return lambda *words: cellsel(
        "run", tmp_path / "in", "--cells", tmp_path / "cells", "-o", tmp_path / "out", *words
    )


@pytest.mark.parametrize(
    "names",
    [("AA", "Aa", "aa"), ("AaBb", "aabb", "AABB"), ("B/b", "b/b", "B/B"), ("Sh/Sh", "Sh/sh", "sh/sh")],
)
def test_genotypes_that_differ_in_letter_case_stay_apart(read, names):
    assert read("condition", "genotype", *names) == list(names)


@pytest.mark.parametrize(
    "names",
    [
        ("Control", "control", "CONTROL"),
        ("WT/WT", "wt/wt"),
        ("10 µM", "10uM", "10.0 μM"),
        ("Aa ctrl", "Aa Ctrl"),
    ],
)
def test_slips_of_spelling_make_no_group_of_their_own(read, names):
    assert set(read("condition", "group", *names)) == {names[0]}


@pytest.mark.parametrize("names", [("Tau", "TAU"), ("allele B", "allele b"), ("Cy", "cy")])
def test_letter_case_that_may_be_meant_is_not_guessed(read, names):
    with pytest.raises(CellSelError, match=f"'{names[0]}' and, in row 3, '{names[1]}' under line"):
        read("condition", "line", *names, roles={"line": "condition"})
    assert set(read("replicate", "animal", *names)) == {names[0]}


def test_rows_name_folders_that_differ_only_in_letter_case(tmp_path):
    # Not side by side, where Windows would take them for one folder.
    images = [Path("/lab/day 1/Aa/x.tif"), Path("/lab/day 2/aa/x.tif")]
    table = save_text(tmp_path / "t.csv", "folder,group", "Aa,carrier", "aa,mutant")
    assert [each["condition"] for each in read_image_table(table, images, FIELDS).values()] == [
        "carrier",
        "mutant",
    ]


def test_the_negative_control_is_only_its_own_genotype(run, tmp_path):
    table = save_text(tmp_path / "t.csv", "image,genotype", "a,aa", "b,Aa", "c,AA")
    run("--conditions", table, "--marker", 1, "--control", "aa")
    assert column_of(tmp_path / "out/counts.csv", "positive_1") == [0, 2, 2]
    assert "not one of the conditions: aa, Aa, AA" in run("--conditions", table, "--control", "aA").err


def test_doses_stay_apart_and_n_counts_fish(run, tmp_path):
    table = save_text(
        tmp_path / "t.csv", "image,treatment,Dose (µM),fish", "a,drug,1,f1", "b,drug,1,f1", "c,drug,10,f2"
    )
    assert run("--conditions", table).status == 0
    summary = {(row["condition"], row["n"], row["n_is"]) for row in rows_of(tmp_path / "out/summary.csv")}
    assert summary == {("drug / 1", 1, "replicates"), ("drug / 10", 1, "replicates")}


def test_the_command_line_says_how_to_give_a_columns_role(run, tmp_path):
    lines = "image,group,Culture dish,day,notes", "a,x,1,3,", "b,x,1,3,blurred", "c,x,2,7,"
    words = "--conditions", save_text(tmp_path / "t.csv", *lines)
    refused = run(*words)
    assert (refused.status, (tmp_path / "out").exists()) == (1, False)
    assert "Culture dish (1, 2) and day (3, 7)" in refused.err
    assert '--column "Culture dish=replicate"' in refused.err
    assert "has no column 'dish'" in run(*words, "--column", "dish=replicate").err
    assert "does not say what a column is" in run(*words, "--column", "day=factor").err
    told = run(*words, "--column", "culture dish=replicate", "--column", "day=condition")
    assert "no group is taken from notes" in told.err
    rows = rows_of(tmp_path / "out/replicates.csv")
    assert [(row["condition"], row["replicate"], row["images"]) for row in rows] == [
        ("x / 3", 1, 2),
        ("x / 7", 2, 1),
    ]


@pytest.mark.parametrize(
    ("header", "row", "unclear"),
    [("colour", "x", ["colour"]), ("group,", "x,y", ["column 3"]), ("group,name", "x,Tom", ["name"])],
)
def test_no_column_is_passed_over_unasked(read, header, row, unclear):
    with pytest.raises(RolesNeeded) as raised:
        read("condition", header, row)
    assert [each.name for each in raised.value.columns if each.role is None] == unclear


def test_a_workbooks_column_with_no_header_is_asked_about(tmp_path):
    book = openpyxl.Workbook()
    for row in ("image", "group"), ("a", "drug", "1 µM"):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(RolesNeeded, match=r"column 3 \(1 µM\)"):
        read_image_table(tmp_path / "t.xlsx", IMAGES, FIELDS)


def test_row_numbers_and_empty_columns_raise_no_question(tmp_path):
    table = save_text(tmp_path / "t.csv", '"","image","group","sex"', '"1","a","x",""', '"2","b","y",""')
    assert list(read_image_table(table, IMAGES, FIELDS).values()) == [{"condition": "x"}, {"condition": "y"}]


def test_two_columns_may_make_one_replicate(read):
    roles = {"litter": "replicate", "mouse": "replicate"}
    assert read("replicate", "litter,mouse", "L1,1", "L2,1", roles=roles) == ["L1 / 1", "L2 / 1"]


def test_the_columns_of_plates_classes_and_movies_in_counts_csv_need_no_role(tmp_path):
    others = "plate,well,site,time_min,movie,unclassified,class_dead,gate_big,h_score_DAB,foci_per_nucleus"
    lines = f"image,count,status,message,group,{others}", f"{IMAGES[0].name},3,ok,,x{',1' * 10}"
    typed = read_image_table(save_text(tmp_path / "t.csv", *lines), IMAGES, FIELDS)
    assert list(typed.values()) == [{"condition": "x"}]


def test_a_copy_of_counts_csv_gives_groups_but_no_manual_counts(run, tmp_path):
    run("--marker", "1=150", "--pixel-size", 0.5, "--spots", 1, "--spot-size", 4)
    lines = (tmp_path / "out/counts.csv").read_text(encoding="utf-8-sig").splitlines()
    table = save_text(tmp_path / "t.csv", *map(",".join, zip(lines, ("group", *"xxy"), strict=True)))
    typed = read_image_table(table, sorted(tmp_path.glob("in/*.tif")), FIELDS)
    assert list(typed.values()) == [{"condition": name} for name in "xxy"]


@pytest.mark.parametrize(
    ("counts", "separator"),
    [(("987", "1.234"), ","), (("1.000", "20"), ","), (("1,234", "7"), ";"), (("1.234",), "\t")],
)
def test_a_count_that_may_be_thousands_is_never_taken_for_a_fraction(read, counts, separator):
    with pytest.raises(CellSelError, match=r"decimals or thousands: write 1(234|000) or"):
        read("manual_count", "count", *counts, separator=separator)


@pytest.mark.parametrize(
    ("counts", "meant"),
    [(("1.234", "12,5"), [1234, 12.5]), (("12.000", "7.000"), [12, 7]), (("1 234", "3.5"), [1234, 3.5])],
)
def test_counts_whose_meaning_is_plain_are_read(read, counts, meant):
    assert read("manual_count", "count", *counts, separator="\t") == meant


def test_a_logarithm_does_not_pass_for_a_dose(run, tmp_path):
    table = save_text(tmp_path / "t.csv", "image,drug,dose (log nM)", "a,x,0", "b,x,0", "c,x,0.5")
    assert run("--conditions", table).status == 0
    assert {row["condition"] for row in rows_of(tmp_path / "out/summary.csv")} == {"x / log 0", "x / log 0.5"}
