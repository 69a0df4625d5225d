"""The whole self-test runs on the built bundle, in packaging/check.py."""

import pytest

from cellsel_app.self_test import files, finding, running
from cellsel_core import __version__
from cellsel_core.images.formats import czi
from cellsel_core.segmentation.methods.catalogue import METHODS


def test_quick_checks_pass_and_leave_what_training_needs(cellsel, tmp_path):
    outcome = cellsel("self-test", "readers", "rois", "lp", "qp", "--keep", tmp_path / "Zellen zählen")
    assert outcome.status == 0, outcome
    lines = outcome.out.splitlines()
    assert [line.split()[:2] for line in lines[1:-1]] == [
        ["ok", name] for name in ("readers", "rois", "lp", "qp")
    ]
    assert len(list(tmp_path.glob("*/images/*.tif"))) == 3
    assert list(tmp_path.glob("*/marks/field-1.csv"))


def test_each_kind_of_experiment_passes(cellsel):
    outcome = cellsel("self-test", "zarr", "plate", "slide", "classes", "tracks", "volume")
    assert outcome.status == 0, outcome.out


def test_without_zeiss_library_a_czi_gets_plain_words_and_fails_no_check(cellsel, tmp_path, monkeypatch):
    monkeypatch.setattr(czi, "HAS_LIBRARY", False)
    (tmp_path / "a.czi").write_bytes(b"ZISRAWFILE")
    assert "a.czi is a CZI file, and Zeiss's reader is not made" in cellsel("info", tmp_path / "a.czi").err
    outcome = cellsel("self-test", "readers")
    assert outcome.status == 0
    assert "CZI needs Python 3.11 to 3.13" in outcome.out


def test_the_version_can_be_asked_for(cellsel):
    assert cellsel("--version") == (0, f"CellSel {__version__}\n", "")


def test_every_method_has_a_check():
    assert set(METHODS) < set(running.CHECKS)


def test_a_wrong_answer_and_a_lost_library_fail_and_hide_no_other_check(cellsel, monkeypatch):
    def lost(name):
        raise ModuleNotFoundError(name)

    monkeypatch.setattr(finding, "select_by_lp", lambda forest, gains: gains > 2)
    monkeypatch.setattr(files, "import_module", lost)
    outcome = cellsel("self-test", "lp", "bridge", "rois")
    assert outcome.status == 1
    assert "picked [4, 5], not [0, 1, 5]" in outcome.out
    assert "ModuleNotFoundError: imagej" in outcome.out
    assert "ok      rois" in outcome.out
    assert outcome.err == "These checks failed: lp, bridge.\n"


def test_a_count_far_from_the_truth_fails(cellsel, monkeypatch):
    monkeypatch.setitem(running.CHECKS, "auto", lambda sample: sample.check_count(0, 3))
    assert "FAILED  auto            3 cells found where there are" in cellsel("self-test", "auto").out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["windows"], "There is no check 'windows'"),
        (["--keep", "."], "exists already"),
        (["--keep", "mine.txt/trial"], "could not be written"),
    ],
)
def test_refusals_touch_nothing(cellsel, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.txt").write_text("mine")
    outcome = cellsel("self-test", *words)
    assert outcome.status == 1
    assert message in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
