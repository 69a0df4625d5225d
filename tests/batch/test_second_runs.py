"""A run into a folder that holds results, a run from a run.json, and results that lie among images."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from cellsel_core import atomic
from cellsel_core.batch.folders import find_originals
from cellsel_core.segmentation.model import Model
from results.lab import column_of, save, save_discs, visible_files
from scenes import grid_of_discs

TABLES = "counts.csv", "cells.csv", "results.xlsx"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(cellsel, images, out):
    return lambda *words: cellsel("run", images, "-o", out, "--cell-size", 18, *words)


@pytest.fixture
def models(tmp_path):
    """Two models that differ only in their weights."""
    base = Model.load(Path(__file__).parents[1] / "released/v2.cellsel")
    nudged = {
        name: values * 1.001 if values.dtype.kind == "f" else values for name, values in base.learner.items()
    }
    for name, model in ("first", base), ("second", replace(base, learner=nudged)):
        model.save(tmp_path / f"{name}.cellsel")
    return tmp_path / "first.cellsel", tmp_path / "second.cellsel"


def record_of(folder):
    return json.loads((folder / "run.json").read_text())


def test_another_models_results_are_replaced_only_on_request(run, out, models):
    first, second = models
    run("--model", first)
    assert run("--model", first, "--sensitivity", 0.2).status == 0
    before = visible_files(out), record_of(out)
    for words, named in (["--model", second], "another model"), ([], "the untrained model"):
        refused = run(*words)
        assert (refused.status, named in refused.err, "--replace" in refused.err) == (1, True, True)
    assert (visible_files(out), record_of(out)) == before
    assert run("--model", second, "--replace").status == run("--model", second).status == 0


def test_agreeing_to_replace_results_spares_an_edited_table(run, out, models):
    run()
    (out / "cells.csv").write_text("my notes")
    assert "cells.csv has been changed" in run("--model", models[0], "--replace").err


def test_another_channel_is_asked_about_unless_nothing_was_counted(cellsel, tmp_path, out):
    image = save(tmp_path / "two.tif", *[grid_of_discs(rows=1, columns=3)[0]] * 2, names=("DAPI", "GFP"))
    words = "run", image, "-o", out, "--cell-size", 18, "--channel"
    assert [cellsel(*words, name).status for name in ("DPAI", "DAPI", "dapi")] == [1, 0, 0]
    assert "on channel GFP" in cellsel(*words, "GFP").err


def test_at_no_moment_does_a_new_table_lie_beside_an_old_one(run, images, out, monkeypatch):
    def tables():
        return {name: (out / name).read_bytes() for name in TABLES if (out / name).exists()}

    run("--workbook")
    old, moments, move = tables(), [], Path.replace
    save_discs(images / "d.tif", 2)
    monkeypatch.setattr(Path, "replace", lambda *paths: (move(*paths), moments.append(tables()))[0])
    run()
    new = tables()
    assert all(old[name] != new[name] for name in TABLES)
    assert all(seen.items() <= old.items() or seen.items() <= new.items() for seen in moments)
    assert all(seen in (old, new) for seen in moments if "counts.csv" in seen)


@pytest.mark.parametrize("failing_end", [0, 1])
def test_a_table_that_cannot_be_replaced_leaves_all_the_old_ones(run, images, out, monkeypatch, failing_end):
    def move_unless_held(*paths, move=atomic.rename, held=[out / "cells.csv"]):  # noqa: B006 (fails once)
        if paths[failing_end] in held:
            held.clear()
            raise PermissionError(13, "Access is denied")
        return move(*paths)

    run("--workbook")
    old = visible_files(out)
    (images / "c.tif").unlink()
    (out / ".partial-0123456789ab.csv").touch()
    monkeypatch.setattr(atomic, "rename", move_unless_held)
    assert "cells.csv could not be written" in run().err
    assert (visible_files(out), list(out.glob(".partial*"))) == (old, [])
    assert (run().status, column_of(out / "counts.csv", "count")) == (0, [3, 4])


def test_a_run_json_repeats_its_run_and_options_outrank_it(cellsel, images, out, tmp_path):
    words = "--cell-size", 15, "--sensitivity", -0.3, "--pixel-size", 0.5, "--spots", 1, "--spot-size", 5
    cellsel("run", images, "-o", out, *words, "--min-area", "5um2")
    again = "run", images, "--settings", out / "run.json", "-o", tmp_path / "again"
    assert "pixel_size_um 0.5" in cellsel(*again).err
    assert (visible_files(tmp_path / "again"), record_of(tmp_path / "again")) == (
        visible_files(out),
        record_of(out),
    )
    cellsel(*again, "--sensitivity", 0)
    cells = record_of(tmp_path / "again")["models"]["cells"]
    assert (cells["sensitivity"], cells["cell_size_px"]) == (0, 15)


def test_a_trained_models_run_is_not_repeated_with_another(cellsel, run, images, out, models, tmp_path):
    run("--model", models[0], "--sensitivity", 0.2)
    again = "run", images, "--settings", out / "run.json", "-o", tmp_path / "again", "--replace"
    assert "give that too, with --model" in cellsel(*again).err
    assert "sensitivity and size are not used" in cellsel(*again, "--model", models[1]).err
    cellsel(*again, "--model", models[0])
    assert record_of(tmp_path / "again")["models"] == record_of(out)["models"]


def test_copied_results_are_not_taken_for_images(run, images, out):
    originals = sorted(images.iterdir())
    run("--overlays", "--plots")
    shutil.copytree(out, images / "copy", ignore=shutil.ignore_patterns(".*"))
    for result in "labels/a.tif", "overlays/a.jpg", next(out.glob("plots/*.png")):
        shutil.copy(out / result, images / f"figure{Path(result).suffix}")
    # Pictures with no signature are known by where they lie, but a user's image there is not one of them.
    for picture in images / "copy/overlays/a.jpg", next(images.glob("copy/plots/*.png")):
        Image.new("RGB", (9, 9)).save(picture)
    own = save_discs(images / "copy/plots/plot 7.tif", 2)
    assert find_originals([images]) == [*originals, own]


def test_a_guessed_size_and_the_nuclear_channel_are_told_and_repeated(cellsel, run, tmp_path, out, models):
    image = save(tmp_path / "two.tif", *[grid_of_discs(rows=1, columns=3)[0]] * 2, names=("DAPI", "GFP"))
    said = cellsel("run", image, "-o", out, "--channel", "GFP", "--channel", "DAPI", "--nuclei", "DAPI").out
    assert "around the nuclei in channel DAPI" in said
    cellsel("run", image, "-o", tmp_path / "again", "--settings", out / "run.json")
    assert record_of(tmp_path / "again")["models"] == record_of(out)["models"]
    assert "--nuclei cannot be given" in run("--model", models[0], "--nuclei", 1).err
