"""Plate maps in the forms that people type."""

import openpyxl
import pytest

from cellsel_core.errors import CellSelError
from cellsel_core.results.groups.column_roles import RolesNeeded
from cellsel_core.results.plates.map_reading import read_plate_map
from cellsel_core.results.plates.plate_map import Well
from results.lab import save_text

CONDITIONS = {"A01": "DMSO", "A02": "taxol / 0.5 µM", "B01": "DMSO", "B02": "taxol / 10 µM"}
FORMS = {
    "list": "well,compound,dose|A1,DMSO,|A2,taxol,0.5 µM|B1,DMSO,|B2,taxol,10 µM",
    "loosely typed": "Screen 4||Well ID;Drug;Dose;Notes|"
    "a01;DMSO;-;new|A 2;taxol;0,50uM;|b1;dmso;;|B02;Taxol;10.0 μM;",
    "rows and columns": "row,col,compound,dose (uM)|A,1,DMSO,|1,2,taxol,0.5|2,1,DMSO,NA|B,2,taxol,1e1",
    "blocks and units": "wells,compound,conc,unit|A1:B1,DMSO,,|A2,taxol,0.5,uM|B2,taxol,10,uM",
    "units apart": "unit,well,compound,dose|,A1:B1,DMSO,|uM,A2,taxol,.5|uM,B2,taxol,\uff110",
    "stacked grids": "compound,1,2|A,DMSO,taxol|B,DMSO,taxol||Dose (µM)|,1,2|A,,0.5|B,,10",
    "touching grids": "Compound|,1,2|A,DMSO,taxol|B,DMSO,taxol|dose_uM,1,2|A,,0.5|B,,10",
    "grids side by side": "drug\t\t\t\tdose [µM]\t\t|\t1\t2\t\t\t1\t2|"
    "A\tDMSO\ttaxol\t\tA\t\t0.5|B\tDMSO\ttaxol\t\tB\t\t10",
    "capitals and full width": "WELL,DRUG,DOSE\uff08UM\uff09|A1:B1,DMSO,|A2,taxol,\uff10.5|B2,taxol,10",
    "one grid": "<>,01,02|a,DMSO,taxol / 0.5 µM|b,DMSO,taxol / 10 µM",
}


@pytest.fixture
def read(tmp_path):
    return lambda text, **more: read_plate_map(save_text(tmp_path / "map.csv", *text.split("|")), **more)


def groups(plate_map, role="condition"):
    return {str(well): plate_map.group(well, role) for well in plate_map.wells}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_conditions(read, form):
    assert groups(read(FORMS[form])) == CONDITIONS


def test_a_dilution_by_formula_is_rounded_but_a_typed_dose_is_not(read):
    text = f"well,dose (µM)|A1,{10 / 3**6}|A2,{0.1 + 0.2}|A3,0.01953125"
    assert list(read(text).conditions) == ["0.0137174 µM", "0.3 µM", "0.01953125 µM"]


def test_technical_and_biological_replicates_are_no_conditions(read):
    plate_map = read("well,drug,Tech. rep,Bio rep|A1,x,1,1|A2,x,2,1|A3,x,1,2")
    assert plate_map.roles == ("condition", "ignore", "replicate")


def test_a_ditto_mark_is_no_compound(read):
    with pytest.raises(CellSelError, match="no drug for well A02"):
        read("well,drug,dose (nM)|A1,taxol,1|A2,'',3")


def test_a_space_between_thousands_keeps_the_dose_a_number(read):
    assert groups(read("well;dose (nM)|A1;1\u00a0000|A2;2 500,5")) == {"A01": "1000 nM", "A02": "2500.5 nM"}


@pytest.mark.parametrize(
    ("text", "conditions"),
    [
        ("well,dose,drug,unit|A1,10,5-FU,nM|A2,10,5-FU,uM", ["10 nM / 5-FU", "10 µM / 5-FU"]),
        ("well,dose,unit,time,units|A1,1,nM,2,h|A2,1,nM,2,d", ["1 nM / 2 h", "1 nM / 2 d"]),
        ("well,drug,unit|A1,x,left|A2,x,right", ["x / left", "x / right"]),
        ("well,EGF,TGF|A1,–,-|A2,+,-|A3,-,+|A4,+,+", ["- / -", "+ / -", "- / +", "+ / +"]),
        ("well;drug;dose (nM)|A1;1,25(OH)2D3;3.125", ["1,25(OH)2D3 / 3.125 nM"]),
        ("well,drug,dose,line|A1,DMSO,,WT|A2,x,1,WT", ["DMSO / WT", "x / 1 / WT"]),
        ("well,LN (µg/ml)|A1,1|A2,2", ["1 µg/ml", "2 µg/ml"]),
        ("plate,well,drug|P11,A1,x|P1_1,A1,y", ["x", "y"]),
    ],
)
def test_all_that_tells_wells_apart_is_kept(read, text, conditions):
    assert list(read(text).conditions) == conditions


def test_a_workbook_with_a_sheet_for_each_factor_and_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me: set up by Ann"])
    for name in "Compound", "Dose (µM)":
        sheet = book.create_sheet(name)
        sheet.append([])
        sheet.append([None, None, *range(1, 25)])
        for letter in "ABCDEFGHIJKLMNOP":
            sheet.append([None, letter, *([column / 10 for column in range(24)] * (name != "Compound"))])
    for block, name in ("C3:Z10", "taxol"), ("C11:Z18", "nocodazole"):
        book["Compound"][block.split(":")[0]] = name
        book["Compound"].merge_cells(block)
    book.save(tmp_path / "map.xlsx")
    plate_map = read_plate_map(tmp_path / "map.xlsx")
    named = groups(plate_map)
    assert (len(named), named["H01"], named["P24"]) == (384, "taxol / 0 µM", "nocodazole / 2.3 µM")
    assert plate_map.conditions["taxol / 1 µM"] == {"Compound": "taxol", "Dose": "1 µM"}


@pytest.mark.parametrize(
    "text",
    [
        "plate,well,drug,dose|1,A1,x,1 nM|2,A1,y,1 nM",
        "Plate 1: drug|,1,2|A,x,||Plate 2: drug|,1,2|A,y,||dose,1,2|A,1 nM,",
    ],
)
def test_plates_are_matched_by_name(read, text):
    wells = [Well("plate_02", "A01"), Well("plate_01", "A01")]
    assert list(map(read(text).matched_to(wells).group, wells)) == ["y / 1 nM", "x / 1 nM"]
    with pytest.raises(CellSelError, match="none named 'plate_03'"):
        read(text).matched_to([*wells, Well("plate_03", "A01")])


def test_a_map_that_fits_no_image_is_refused(read):
    with pytest.raises(CellSelError, match="the names of these images tell no well"):
        read(FORMS["list"]).matched_to([])
    with pytest.raises(CellSelError, match="fills none of the wells that have images, such as H12"):
        read(FORMS["list"]).matched_to([Well("", "H12")])


def test_two_columns_that_could_be_the_replicate_are_asked_about(read):
    text = "well,drug,donor,replicate|A1,x,d1,1|A2,x,d1,2"
    with pytest.raises(RolesNeeded, match="either could be what n counts"):
        read(text)
    plate_map = read(text, roles={"Donor": "replicate", "replicate": "ignore"})
    assert groups(plate_map, "replicate") == {"A01": "d1", "A02": "d1"}
    assert plate_map.summary([Well("", "A01"), Well("", "C03")]) == (
        "map.csv: 1 condition by drug; n counts each donor. It leaves out 1 of the wells, such as C03."
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,condition|a.tif,x", "is not a plate map"),
        ("well,drug|A1,x|Q99,y", "'Q99' in row 3, which is not a well"),
        ("well,drug,dose|,,(µM)|A1,x,1", "units in row 2: put them in the header"),
        ("well,drug,log dose|A1,x,-9|A2,,-8", "no drug for well A02"),
        ("well,drug|A1,x|A01,y", "well A01 both 'x' and 'y'"),
        ("well,drug,dose|A1,x,1|A2,,2|A3,x,2", "no drug for well A02"),
        ("well,drug,dose|A1,x,1|A2,,2", "no drug for well A02"),
        ("well,drug,dose|A1,x,1|A2,x,", "no dose for well A02"),
        ("well,drug,donor|A1,x,d1|A2,x,", "no donor for well A02"),
        ("well;dose|A1;1,000", "could mark decimals or thousands"),
        ("well;dose|A1;0,5|A2;1.000", "point could mark decimals or thousands"),
        (
            "drug,,2,3|A,ara,ara,dox||dose,1,2,3|A,1,2,3",
            "a gap in the numbers above its grid, before 2 in row 1",
        ),
        ("drug,1,2,x,4,5|A,ara,ara,ara,dox,dox", "a gap in the numbers above its grid, before 4 in row 1"),
        ("well,EGF,TGF|A1,yes,|A2,,yes", "no TGF for well A01"),
        ("well,dose,unit|A1,1,nM|A2,2,", "no unit for dose in row 3"),
        ("plate,well,drug|Plate 1,A1,x|plate_01,A1,y", "both 'x' and 'y'"),
        ("well,dose|A1,#DIV/0!", "a spreadsheet's error"),
        ("well,protein|A1,Tau|A2,TAU", "'Tau' and, in well A02, 'TAU'"),
        ("well,notes|A1,x", "nothing that tells conditions apart"),
        (",1,2|A,x,y||,1,2|A,1,2", "name each factor"),
        ("dose,1,2|A,0,5,1,5", "decimal commas"),
        (",1,2|A,x,y|,x,y|C,x,y", "no letter for row 3"),
    ],
)
def test_a_map_that_could_be_misread_is_refused(read, text, message):
    with pytest.raises(CellSelError, match=rf"map\.csv.*{message}"):
        read(text)


GRID = ",1,2,3,4,5|A,DMSO,x,x,x,x|B,DMSO,y,y,y,y"


@pytest.mark.parametrize(
    ("text", "where"),
    [
        (f"dose (nM),0,1,10,100,1000|{GRID}", "row 1"),
        (f"Screen 4|,,1 nM,10 nM,,||compound|{GRID}", "row 2"),
        (f"dose,0,1,2,4,8|{GRID}", "row 1"),
        (f"{GRID}||log dose,,-9,-8.5,-8,-7.5", "row 5"),
        (f"{GRID}|EdU,-,+,+,+,+", "row 4"),
        (f"line,WT,WT,WT,KO,KO|{GRID}", "row 1"),
        (GRID.replace("|A", "|nM,0,1,10,100,1000|A"), "row 2"),
        (GRID.replace("|A", "|nM,0,1,2,4,8|A"), "row 2"),
        (",1,2,dose|A,x,y,1|B,x,y,10", "column 4"),
        (",,1,2|taxol,A,1,10|MG-132,B,1,10", "column 1"),
    ],
)
def test_values_along_a_grids_edge_are_not_passed_over(read, text, where):
    with pytest.raises(CellSelError, match=f"values in {where}, outside the wells .* a grid of their own"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        f"Screen 4, by Ann, 2024-05-01|{GRID}",
        f"Passage,12,Cells,5000|{GRID}|Fixed after,48 h",
        f",1,2,3,4,5|{GRID}|,1,2,3,4,5",
        ",1,2,3,4,5,|A,DMSO,x,x,x,x,A|B,DMSO,y,y,y,y,B",
    ],
)
def test_titles_and_notes_around_a_grid_are_harmless(read, text):
    assert groups(read(text)) == groups(read(GRID))
