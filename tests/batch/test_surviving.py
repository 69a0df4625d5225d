"""Bad files, like names, other people's files, and runs that stop."""

import errno
import json
import os
import shutil

import numpy as np
import pytest
import roifile
import tifffile
from PIL import Image

from batch.edits import Fault, swap_two_for_one
from cellsel_core.batch.jobs import Batch, Job
from cellsel_core.batch.known_files import KnownFiles
from cellsel_core.batch.planning import plan
from cellsel_core.batch.running import STORE, run_batch
from cellsel_core.errors import CellSelError
from cellsel_core.progress import silent
from cellsel_core.segmentation.model import Model
from images.test_axes import write_ome_set
from results.lab import column_of, rows_of, save, save_boxes, save_discs, visible_files
from scenes import grid_of_discs, photograph

MODEL = Model.base().adjusted(cell_size_px=18)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(cellsel, images, out):
    return lambda *words: cellsel("run", images, "-o", out, "--cell-size", 18, *words)


def batch_of(images, **corrections):
    edits = {name: {"cells": correction} for name, correction in corrections.items()}
    jobs = [Job(path, corrections=edits.get(path.stem, {})) for path in sorted(images.iterdir())]
    return Batch(jobs, {"cells": MODEL})


def test_a_blank_image_counts_zero_and_a_torn_one_gets_a_row(cellsel, images, out):
    (images / "b_torn.tif").write_bytes((images / "b.tif").read_bytes()[:900])
    save(images / "b.tif", photograph(np.zeros((64, 64))))
    outcome = cellsel("run", images, "-o", out)
    rows = rows_of(out / "counts.csv")
    assert [(row["count"], row["status"]) for row in rows] == [
        (3, "ok"),
        (0, "ok"),
        (None, "error"),
        (5, "ok"),
    ]
    assert (outcome.status, outcome.err.count("\n")) == (1, 1)
    assert str(images / "b_torn.tif") in outcome.err
    assert rows[2]["message"].startswith("b_torn.tif is cut off")
    assert sorted(path.name for path in (out / "labels").iterdir()) == ["a.tif", "b.tif", "c.tif"]


def test_a_good_run_is_quiet_and_its_ids_agree(run, out):
    assert run()[::2] == (0, "")
    ids = [row["cell"] for row in rows_of(out / "cells.csv") if row["image"] == "b.tif"]
    assert ids == [1, 2, 3, 4] == np.unique(tifffile.imread(out / "labels/b.tif"))[1:].tolist()
    assert [roi.name for roi in roifile.roiread(out / "rois/b.zip")] == [f"cell-000{n}" for n in range(1, 5)]
    assert {path.name for path in out.glob("[!.]*")} == {
        "counts.csv",
        "cells.csv",
        "labels",
        "rois",
        "run.json",
    }


def test_like_names_stay_apart(cellsel, tmp_path, out):
    folder = tmp_path / "和平 Größe"
    for count, name in enumerate(("a.1.tif", "a.2.tif", "sub/a.1.tif", "film_t2.tif"), start=2):
        save_discs(folder / name, count)
    Image.fromarray(grid_of_discs(rows=1, columns=6)[0]).save(folder / "a.1.png")
    frames = np.array([grid_of_discs(seed, rows=1, columns=7)[0] for seed in (0, 1)])
    tifffile.imwrite(folder / "film.tif", frames, imagej=True, metadata={"axes": "TYX"})
    assert cellsel("run", folder, "-o", out, "--cell-size", 18).status == 0
    assert {(row["image"], row["t"]): row["count"] for row in rows_of(out / "counts.csv")} == {
        ("a.1.tif", 1): 2, ("a.2.tif", 1): 3, ("sub/a.1.tif", 1): 4, ("film_t2.tif", 1): 5, ("a.1.png", 1): 6,
        ("film.tif", 1): 7, ("film.tif", 2): 7,
    }  # fmt: skip
    assert sorted(tifffile.imread(path).max() for path in out.glob("labels/**/*.tif")) == [
        2,
        3,
        4,
        5,
        6,
        7,
        7,
    ]
    assert len(list(out.glob("rois/**/*.zip"))) == 7


def test_images_that_need_a_choice_say_so_and_get_no_count(cellsel, tmp_path, out):
    image = grid_of_discs(rows=1, columns=3)[0]
    save(tmp_path / "in/channels.tif", image, image)
    tifffile.imwrite(tmp_path / "in/stack.tif", np.array([image] * 2), imagej=True, metadata={"axes": "ZYX"})
    outcome = cellsel("run", tmp_path / "in", "-o", out)
    assert (outcome.status, outcome.out) == (1, "")
    assert ["--channel" in outcome.err, "--z max" in outcome.err] == [True, True]
    assert column_of(out / "counts.csv", "count") == [None, None]
    assert cellsel("run", tmp_path / "in", "-o", out, "--channel", 1, "--z", "max").status == 0
    assert [(row["count"], row["z"]) for row in rows_of(out / "counts.csv")] == [(3, 1), (3, "max")]


def test_a_fault_of_ours_costs_one_row(images, out):
    results = run_batch(batch_of(images, b=Fault()), out)
    assert [row["count"] for row in results.rows] == [3, None, 5]
    assert "ZeroDivisionError" in results.failures[0].problem


def test_corrections_reach_every_file_and_the_count_before_them_is_kept(images, out, segmented):
    run_batch(batch_of(images), out)
    row = run_batch(batch_of(images, c=swap_two_for_one()), out).rows[2]
    assert (row["count"], row["count_before_corrections"], row["made_by_user"]) == (4, 5, 1)
    assert column_of(out / "cells.csv", "made_by")[-2:] == ["model", "user"]
    assert np.unique(tifffile.imread(out / "labels/c.tif")).tolist() == [0, 2, 3, 5, 7]
    run_batch(batch_of(images, c=swap_two_for_one()), out)
    run_batch(batch_of(images, c=swap_two_for_one(side=2)), out)
    assert segmented == ["a.tif", "b.tif", "c.tif", "c.tif", "c.tif"]


def test_a_stopped_run_goes_on_from_where_it_was(images, tmp_path, out, segmented):
    def stop_at_the_third(progress):
        if (out / "rois/b.zip").exists():
            raise InterruptedError

    with pytest.raises(InterruptedError):
        run_batch(batch_of(images), out, report=stop_at_the_third)
    assert json.loads((out / "run.json").read_text())["finished"] is False
    assert not (out / "counts.csv").exists()
    run_batch(batch_of(images), out)
    assert [name for name in segmented if name != "c.tif"] == ["a.tif", "b.tif"]
    run_batch(batch_of(images), tmp_path / "whole")
    assert visible_files(out) == visible_files(tmp_path / "whole")


@pytest.mark.parametrize(
    "change", [("--sensitivity", 0.1), ("--cell-size", 19), ("--pixel-size", 2), "model"]
)
def test_another_model_or_setting_is_never_reused(run, tmp_path, segmented, change):
    run()
    if change == "model":
        nudged = MODEL.network | {"head.bias": MODEL.network["head.bias"] + 0.01}
        Model(MODEL.settings, nudged, MODEL.learner).save(tmp_path / "other.cellsel")
        change = "--model", tmp_path / "other.cellsel"
    run(*change)
    assert len(segmented) == 6


def test_an_image_changed_under_its_old_size_and_date_is_done_again(run, images, out, segmented):
    run()
    before = (images / "b.tif").stat()
    save(images / "b.tif", photograph(np.zeros((36, 144))))
    os.utime(images / "b.tif", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (images / "b.tif").stat().st_size == before.st_size
    run()
    assert (segmented[3:], column_of(out / "counts.csv", "count")) == (["b.tif"], [3, 0, 5])


def test_result_settings_change_every_file_without_finding_cells_again(run, out, segmented):
    run("--workbook")
    first = visible_files(out)
    run("--min-area", 1000)
    assert column_of(out / "counts.csv", "count") == [0, 0, 0]
    assert all(content != first[name] for name, content in visible_files(out).items())
    run()
    assert (visible_files(out), len(segmented)) == (first, 3)


def test_lost_and_damaged_files_are_made_again(run, out):
    run()
    first = visible_files(out)
    (out / "labels/a.tif").unlink()
    (out / "labels/.partial-0123456789ab.tif").touch()
    torn, flipped, unflushed = (out / STORE).glob("*.npz")
    unflushed.write_bytes(bytes(unflushed.stat().st_size))
    torn.write_bytes(torn.read_bytes()[:500])
    flipped.write_bytes(flipped.read_bytes()[:-1500] + b"?" * 20 + flipped.read_bytes()[-1480:])
    assert run().status == 0
    assert visible_files(out) == first


def test_an_image_that_now_fails_keeps_no_old_result(run, images, out):
    run()
    (images / "b.tif").write_bytes(b"")
    run()
    assert not [name for name in visible_files(out) if name.split("/")[-1].startswith("b.")]
    assert "b.tif" not in column_of(out / "cells.csv", "image")


def test_a_table_that_is_not_ours_stops_the_run_before_any_work(run, out, segmented):
    out.mkdir()
    (out / "counts.csv").write_text("mine")
    outcome = run()
    assert (outcome.status, segmented, (out / "counts.csv").read_text()) == (1, [], "mine")
    assert run("--overwrite").status == 0


def test_rois_edited_in_place_are_kept_and_can_be_measured(cellsel, run, images, out):
    run()
    roifile.roiwrite(out / "rois/b.zip", roifile.roiread(out / "rois/b.zip")[1:], mode="w")
    edited = (out / "rois/b.zip").read_bytes()
    assert "b.zip has been changed" in run().err
    assert column_of(out / "counts.csv", "status") == ["ok", "not saved", "ok"]
    assert cellsel("run", images, "--cells", out / "rois", "-o", out).status == 0
    assert (column_of(out / "counts.csv", "count"), (out / "rois/b.zip").read_bytes()) == ([3, 3, 5], edited)


def test_results_among_the_images_are_not_taken_for_images(cellsel, images):
    for folder in ("results", "results", ".", "other"):
        assert cellsel("run", images, "-o", images / folder, "--cell-size", 18, "--overlays").status == 0
        assert column_of(images / folder / "counts.csv", "image") == ["a.tif", "b.tif", "c.tif"]


def test_an_image_that_lies_where_a_result_would_go_is_left_alone(cellsel, images, out):
    shutil.copytree(images, out / "labels")
    assert cellsel("run", out / "labels", "-o", out, "--cell-size", 18).status == 1
    assert visible_files(out / "labels") == visible_files(images)
    assert cellsel("run", out / "labels", "-o", out, "--cell-size", 18, "--overwrite").status == 1
    assert visible_files(out / "labels") == visible_files(images)


@pytest.mark.parametrize("option", ["--regions", "--exclude"])
def test_regions_that_lie_where_a_result_would_go_are_left_alone(run, out, option):
    for name in "abc":
        save_boxes(out / f"rois/{name}.zip", ("CA1", 0, 0, 20, 20))
    drawn = visible_files(out)
    assert "a.zip is an input of this run" in run(option, out / "rois", "--overwrite").err
    assert visible_files(out) == drawn


def test_an_input_is_known_through_a_link_and_in_the_systems_letter_case(tmp_path):
    (path := tmp_path / "Rois" / "a.zip").parent.mkdir()
    path.touch()
    known, lower = KnownFiles([path]), tmp_path / "rois" / "a.zip"
    assert (tmp_path / "Rois/../Rois/a.zip" in known, tmp_path / "b.zip" in known) == (True, False)
    assert (lower in known) == lower.exists()


@pytest.mark.parametrize(
    "words", [("{}",), ("run", ".", "-o", "{}"), ("run", ".", "--spots", "{}", "-o", "out")]
)
def test_a_path_that_the_system_refuses_gets_one_sentence(cellsel, images, monkeypatch, words):
    monkeypatch.chdir(images)
    outcome = cellsel(*(word.format("x" * 300) for word in words))
    assert (outcome.status != 0, "x" * 300 in outcome.err) == (True, True)


def test_two_runs_cannot_share_a_folder(images, out):
    def start_another(progress):
        if (out / "run.json").exists():
            run_batch(batch_of(images), out)

    with pytest.raises(CellSelError, match="Another run is writing"):
        run_batch(batch_of(images), out, report=start_another)


def test_a_drive_without_locks_takes_results(run, out, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    assert (run().status, column_of(out / "counts.csv", "count")) == (0, [3, 4, 5])


def test_an_export_takes_its_cells_from_the_preview(images, tmp_path, out, segmented):
    preview = run_batch(batch_of(images), None, store=tmp_path / "cache")
    assert run_batch(batch_of(images), out, store=tmp_path / "cache").rows == preview.rows
    run_batch(batch_of(images), tmp_path / "afresh")
    assert (visible_files(out), len(segmented)) == (visible_files(tmp_path / "afresh"), 6)


def test_another_microscope_s_files_get_rows_of_their_own(run, images, out):
    (images / "d.oib").write_bytes(b"\xd0\xcf\x11\xe0")
    shutil.copy(images / "a.tif", images / "e.lsm")
    assert run().status == 1
    assert column_of(out / "counts.csv", "status") == ["ok", "ok", "ok", "error", "error"]
    assert all("save it as TIFF" in message for message in column_of(out / "counts.csv", "message")[3:])


def test_a_change_in_one_file_of_a_set_is_a_change_of_the_image(tmp_path):
    write_ome_set(tmp_path, ["c0.ome.tif", "c1.ome.tif"])
    (before,) = plan([Job(tmp_path / "c0.ome.tif")], silent)
    assert plan([Job(tmp_path / "c0.ome.tif")], silent) == [before]
    os.utime(tmp_path / "c1.ome.tif", (0, 0))
    assert plan([Job(tmp_path / "c0.ome.tif")], silent) != [before]
