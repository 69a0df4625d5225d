"""Tests and curves against published examples, and an experiment with a known EC50 from files to figures."""

import re
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from matplotlib.figure import Figure

from cellsel_core.batch.folders import CompanionPaths, jobs_for
from cellsel_core.batch.jobs import Batch
from cellsel_core.batch.running import Workers, run_batch
from cellsel_core.errors import CellSelError
from cellsel_core.images.reading import Reading
from cellsel_core.results.export import plots
from cellsel_core.results.export.figure_panel import fields_for_figure
from cellsel_core.results.groups.summary import GroupSummary
from cellsel_core.results.plates.map_reading import read_plate_map
from cellsel_core.results.settings import Marker, ResultSettings
from cellsel_core.results.statistics.comparisons import comparison_rows, difference_of, holm
from cellsel_core.results.statistics.controls import control_among, in_order, zero_dose_of
from cellsel_core.results.statistics.dose_response import curve_rows, fit_curve
from cellsel_core.results.statistics.doses import dose_in, doses_in
from results.lab import rows_of, save, save_labels, save_text
from scenes import disc_labels

DOSES = {"DMSO": 0, "drug 10 nM": 0.01, "drug 0.1 uM": 0.1, "drug 1 uM": 1, "drug 3 uM": 3, "drug 10 uM": 10}


def test_students_sleep_data_give_what_r_prints():
    """`t.test(extra ~ group, sleep)`, without and with `paired = TRUE`."""
    first = dict(enumerate([0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]))
    second = dict(enumerate([1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]))
    for paired, printed in (
        (False, (-1.8608, 17.776, 0.07939, -3.3654832, 0.2054832)),
        (True, (-4.0621, 9, 0.002833, -2.4598858, -0.7001142)),
    ):
        got = difference_of(first, dict(reversed(second.items())), paired=paired)
        found = got.t_statistic, got.degrees_of_freedom, got.p_value, got.ci95_low, got.ci95_high
        assert found == pytest.approx(printed, rel=1e-4)


def test_holms_method_gives_the_example_in_pingouins_manual():
    assert holm([0.5, 0.003, 0.32, 0.054, 0.0003]) == pytest.approx([0.64, 0.012, 0.64, 0.162, 0.0015])


def test_the_ryegrass_curve_is_that_of_drc():
    """Inderjit et al. (2002), as `drm(rootl ~ conc, data = ryegrass, fct = LL.4())` fits them."""
    lengths = [7.58, 8, 8.328571, 7.25, 7.375, 7.9625, 8.355556, 6.914286, 7.75, 6.871429, 6.45, 5.922222]
    lengths += [1.925, 2.885714, 4.233333, 1.1875, 0.857143, 1.057143, 0.6875, 0.525, 0.825, 0.25, 0.22, 0.44]
    curve = fit_curve(np.repeat([0, 0, 0.94, 1.88, 3.75, 7.5, 15, 30], 3), lengths)
    found = curve.ec50, curve.hill_slope, curve.at_zero, curve.at_maximum
    assert found == pytest.approx((3.05795, -2.98222, 7.79296, 0.48141), rel=2e-4)
    # drc's interval is 2.67053 to 3.44538. Ours is the same on a scale of logarithms.
    assert curve.ec50 * np.log(curve.ci95_high / curve.ci95_low) == pytest.approx(3.44538 - 2.67053, rel=0.01)


def test_too_little_evidence_gives_no_p_value_and_no_ec50():
    three = {"a": 1, "b": 2, "c": 4}
    for treated, control, paired, note in (
        ({"a": 9, "b": 8}, three, False, "fewer than 3 replicates"),
        ({"a": 9, "b": 8, "d": 7}, three, True, "fewer than 3 pairs"),
        (dict.fromkeys(three, 5), dict.fromkeys(three, 3), False, "the replicates do not vary"),
    ):
        found = difference_of(treated, control, paired=paired)
        assert (found.p_value, found.ci95_low, found.note) == (None, None, note)
    assert difference_of(dict.fromkeys("xyz", 100), three, paired=True).test == "Welch's t-test"
    doses, noise = np.repeat([0, 1, 3, 10, 30, 100], 3), np.random.default_rng(0).normal(size=18)
    assert fit_curve(doses, noise).note == "no clear response to the dose"
    assert fit_curve(doses, doses + noise / 9).note == "the EC50 lies above the doses tested"
    assert fit_curve(doses[:12], doses[:12]).note == "fewer than 5 doses"
    step = fit_curve(doses, 100 * (doses > 5) + noise)
    assert (3 < step.ec50 < 10, step.ci95_low) == (True, None)


def test_doses_and_controls_are_read_as_people_name_them():
    for name in (
        "x 1 µM",
        "x_1000nM",
        "x / 1,000 nM",
        "x 0,001 mM",
        "x-1uM",
        "x 1e-6 M",
        "x 10-6 M",
        "x 10⁻⁶ M",
        "x / 0.1x10^-5 M",
        "x (1p0um)",
        "1 μM x",
    ):
        assert dose_in(name)[:3] == ("x", 1e-6, "m")
    assert [dose_in(name) for name in ("day 3", "MG132", "24 h", "5 min", "3 mice")] == [None] * 5
    assert dose_in("MG-132 / 0.5")[:2] == ("MG-132", 0.5)
    usual = ResultSettings()
    names = ["a 1 uM", "a 10 nM", "day 10", "day 2", "DMSO 0.1%", "positive control"]
    assert [names.index(name) for name in in_order(names, usual)] == [4, 1, 0, 3, 2, 5]
    assert in_order(names, ResultSettings(order=("Day 2, a 1uM",)))[:3] == ["DMSO 0.1%", "day 2", "a 1 uM"]
    assert in_order(["control", "b"], ResultSettings(order=("b", "control"))) == ["b", "control"]
    assert [control_among(each, usual) for each in (["a", "b"], ["mock", "sham"])] == [None, None]
    crossed = ["WT / DMSO", "WT / x / 1 uM", "KO / DMSO", "KO / x / 1 uM"]
    assert (control_among(crossed, usual), zero_dose_of("KO / x", crossed, "WT / DMSO")) == tuple(
        crossed[::2]
    )
    assert zero_dose_of("KO", ["WT", "KO / 1 uM"], "WT") is None


@pytest.mark.parametrize("control", ["DMSO", "DMSO / 0 nM"])
@pytest.mark.parametrize("form", ["{} / 10 µM", "{} / 0.1 % / 5000", "HeLa / {}", "HeLa / {} / EdU 10 µM"])
def test_what_every_condition_shares_hides_neither_the_doses_nor_the_control(form, control):
    names = [form.format(name) for name in (control, "x / 1 nM", "x / 10 µM")]
    doses = [doses_in(names)[name] for name in names[1:]]
    assert [(dose.series, dose.amount) for dose in doses] == [
        (doses[0].series, each) for each in (1e-9, 1e-5)
    ]
    assert control_among(names, ResultSettings()) == zero_dose_of(doses[0].series, names, None) == names[0]


def test_a_capital_takes_no_dose_off_its_curve():
    doses = doses_in(["taxol 1 nM", "Taxol 1uM", "aa 1 nM", "Aa 1 nM"])
    assert [dose.series for dose in doses.values()] == ["taxol", "taxol", "aa", "Aa"]


def save_screen(folder):
    """Twelve cells in each of three experiments. GFP rises by 1000 with an EC50 of 0.5 µM."""
    labels = disc_labels((90, 120), [(y, x) for y in (18, 45, 72) for x in (18, 46, 74, 102)], 9)
    random = np.random.default_rng(0)
    for condition, dose in DOSES.items():
        for day in range(3):
            levels = np.append(50, 300 + 40 * day + 1000 * dose / (dose + 0.5) + random.normal(0, 30, 12))
            name = f"{condition}/day{day}/a.tif"
            stains = np.array([50 + 600 * (labels > 0), levels[labels]]) + random.normal(0, 4, labels.shape)
            save(folder / "screen" / name, *stains, names=("DAPI", "GFP"), pixel_um=0.5)
            save_labels(folder / "cells" / name, labels)


def test_a_screen_from_files_to_tables_figures_and_methods(cellsel, tmp_path):
    save_screen(tmp_path)
    out, words = tmp_path / "out", ("run", tmp_path / "screen", "--cells", tmp_path / "cells", "--jobs", 1)
    done = cellsel(*words, "-o", out, "--marker", "GFP=600", "--paired", "--order", "drgu", "--report")
    assert (done.status, "'drgu', which is not one of the conditions" in done.err) == (0, True)
    rows = [row for row in rows_of(out / "comparisons.csv") if row["measure"] == "mean_GFP"]
    assert [row["condition"] for row in rows] == list(DOSES)[1:]
    for row, dose in zip(rows, list(DOSES.values())[1:], strict=True):
        assert (row["n"], row["control"], row["test"]) == (3, "DMSO", "paired t-test")
        assert row["difference"] == pytest.approx(1000 * dose / (dose + 0.5), abs=20)
    assert [row["p_adjusted"] for row in rows] == pytest.approx(holm([row["p_value"] for row in rows]))
    (curve,) = (row for row in rows_of(out / "dose_response.csv") if row["measure"] == "mean_GFP")
    assert (curve["compound"], curve["dose_unit"], curve["n"]) == ("drug", "µM", 18)
    assert 0.3 < curve["ci95_low"] < 0.5 < curve["ci95_high"] < 0.8
    report = (out / "report.html").read_text(encoding="utf-8")
    assert abs(date.fromisoformat(re.search(r"report, ([\d-]+)", report)[1]) - date.today()).days <= 1
    for text in "<h1>screen</h1>", "has not been checked", "exceeded 600, one", "by two-sided paired t-tests":
        assert text in report
    assert "The control 'x' is not one" in cellsel(*words, "-o", out, "--compare-with", "x").err

    jobs = jobs_for([tmp_path / "screen"], Reading(), CompanionPaths(cells=tmp_path / "cells"))
    settings = ResultSettings(markers=(Marker("GFP", 600),))
    results = run_batch(Batch(jobs, {"cells": None}, settings), out, workers=Workers(1))
    points = plots.by_condition(GroupSummary.of(results), "mean_GFP").draw(Figure().add_subplot())
    assert ((points.cell == 0).sum(), (points.cell > 0).sum()) == (18, 18 * 12)
    unnamed = replace(results, entries=[replace(entry, replicate="") for entry in results.entries])
    assert {row["p_value"] for row in comparison_rows(GroupSummary.of(unnamed))} == {None}

    chosen = replace(results, settings=replace(settings, figure=("DMSO/day0/a", "drug 10 uM/day0/a.tif")))
    plots.figure_panel(chosen).draw((figure := Figure()).add_subplot())
    greens = [axes.images[0].get_array()[18, 18, 1] for axes in figure.axes[1::4]]
    assert greens[0] < 70 < 220 < greens[1]
    svg = plots.figure_panel(chosen).rendered("svg")[0].decode()
    assert all(f">{text}<" in svg for text in ("DMSO", "GFP", "Merge", "Outlines", "10 µm"))
    with pytest.raises(CellSelError, match="fits 18 of the images"):
        fields_for_figure(replace(results, settings=replace(settings, figure=("a.tif",))))


def test_each_compound_of_a_plate_map_gets_its_curve(cellsel, tmp_path):
    labels, lines = disc_labels((40, 70), [(20, 18), (20, 50)], 9), ["well,compound,dose (nM)"]
    random, ec50s = np.random.default_rng(0), {"taxol": 10, "MG-132": 200}
    for row, compound in zip("ABCD", [*ec50s] * 2, strict=True):
        for column, dose in enumerate((0, 1, 10, 100, 1000, 10000), start=1):
            level = 200 + 1000 / (1 + dose / ec50s[compound]) + random.normal(0, 10)
            save(tmp_path / f"plate/{row}0{column}_s1.tif", 50 + (level - 50) * (labels > 0))
            save_labels(tmp_path / f"cells/{row}0{column}_s1.tif", labels)
            lines.append(f"{row}{column},{compound},{dose}" if dose else f"{row}{column},DMSO,")
    words = "--cells", tmp_path / "cells", "--plate-map", save_text(tmp_path / "map.csv", *lines)
    done = cellsel(
        "run", tmp_path / "plate", *words, "--marker", "1=600", "--jobs", 1, "-o", tmp_path / "out"
    )
    assert done.status == 0
    curves = [
        row
        for row in rows_of(tmp_path / "out/dose_response.csv")
        if row["measure"].startswith("mean_") and row["ec50"]
    ]
    assert {row["compound"]: row["ec50"] for row in curves} == pytest.approx(ec50s, rel=0.1)
    assert {(row["dose_unit"], row["n"], round(row["hill_slope"])) for row in curves} == {("nM", 14, -1)}
    assert {row["p_value"] for row in rows_of(tmp_path / "out/comparisons.csv")} == {None}


def test_the_other_doses_tell_what_a_comma_marks():
    for other, amount in ("6,25", 3.125), ("625", 3125):
        assert doses_in(["taxol / 3,125", f"taxol / {other}"])["taxol / 3,125"].amount == amount


NANOMOLAR = 1, 3, 10, 30, 100, 300


def curves_of(folder, header, wells, **settings):
    """The control and dose_response.csv of a plate map, given each well's fields and its dose in nM."""
    lines = (f"A{at},{fields}" for at, fields in enumerate(wells, start=1))
    plate_map = read_plate_map(save_text(folder / "map.csv", f"well,{header}", *lines))
    doses = dict(zip(map(plate_map.group, plate_map.wells), wells.values(), strict=True))
    groups = {(("condition", name),): [{"y": dose / (dose + 20)}] for name, dose in doses.items()}
    control, entries = control_among(list(doses), ResultSettings(**settings)), dict.fromkeys(groups, ([0],))
    summary = GroupSummary(None, [], [], groups, entries, ["y"], set(), list(doses), control, False)
    return control, curve_rows(summary)


@pytest.mark.parametrize("unit", [" (nM)", ""])
@pytest.mark.parametrize("zero", ["DMSO,", "DMSO,0", "x,0"])
@pytest.mark.parametrize("without", [None, "x,10", "x,300"])
def test_a_control_without_edu_does_not_make_edu_the_dose(tmp_path, unit, zero, without):
    wells = {f"{without or zero},0": 9999, f"{zero},10": 0} | {f"x,{dose},10": dose for dose in NANOMOLAR}
    control, (curve,) = curves_of(tmp_path, f"drug,dose{unit},EdU (µM)", wells)
    assert (curve["ec50"], curve["n"]) == (pytest.approx(20, rel=1e-3), 7)
    assert "no. 1 is taken for the dose" in curve["note"]
    assert control.endswith(" / 10 µM") if without else control is None


def test_the_control_for_the_threshold_is_not_the_one_to_compare_with():
    names = ["DMSO / 0 µM", "DMSO / 10 µM", "x / 1 nM / 10 µM"]
    assert control_among(names, ResultSettings(control=names[0])) == names[1]


def test_two_amounts_that_rise_together_are_named_as_the_reason_for_no_curve(tmp_path):
    wells = {f"x,{dose},{dose / 1000}%": dose for dose in NANOMOLAR}
    _, (row,) = curves_of(tmp_path, "drug,dose (nM),DMSO", wells)
    assert (row["ec50"], "ignore any column that is no dose" in row["note"]) == (None, True)


@pytest.mark.parametrize(
    ("header", "form", "shift"),
    [
        ("drug,dose (M)", "x,{}", -9),
        ("drug,dose", "x,{}", -1),
        ("drug,log dose (nM)", "x,{}", 0),
        ("drug,dose (log10 µM)", "x,{}", -2),
        ("drug,logM", "x,{}", -9),
        ("treatment", "x {} M", -9),
        ("treatment", "x_{}", -9),
    ],
)
def test_logarithms_are_named_as_the_reason_for_no_curve(tmp_path, header, form, shift):
    wells = {form.format(step / 2 + shift): 10 ** (step / 2) for step in range(8)}
    control, (row,) = curves_of(tmp_path, header, wells)
    assert (control, row["ec50"], "logarithms" in row["note"]) == (None, None, True)


def test_a_time_before_the_start_is_no_logarithm():
    assert [dose.amount for dose in doses_in(["x / 1 nM / -2 h", "x / 3 nM / 0 h"]).values()] == [1e-9, 3e-9]
