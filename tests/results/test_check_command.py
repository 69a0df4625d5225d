"""`cellsel run --check`, on imported cells, some of which are left out."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from roifile import roiread

from cellsel_core.batch.jobs import Batch, Job
from cellsel_core.batch.running import run_batch
from cellsel_core.errors import CellSelError
from cellsel_core.evaluation.sampling import Check, Sample
from cellsel_core.images.reading import Reading
from cellsel_core.images.stamps import content_fingerprint
from cellsel_core.marks import Marks
from cellsel_core.project import patch_folder
from cellsel_core.project.patch_folder import PatchFolder
from cellsel_core.segmentation.model import Model
from results.lab import rows_of, save, save_boxes, save_dots, save_labels
from scenes import grid_of_discs


class Lab:
    """In `treated`, only every second one of an image's 80 cells is found."""

    def __init__(self, cellsel, root):
        self._cellsel, self.root, self.centres = cellsel, root, {}
        for seed, name in enumerate(["control/a", "control/b", "R&D treated/c", "R&D treated/d"]):
            self.add(name, seed)

    def add(self, name, seed):
        pixels, labels, centres = grid_of_discs(seed, rows=8, columns=10, radius=5)
        path = save(self.root / f"images/{name}.tif", pixels, pixel_um=0.5)
        save_labels(self.root / f"cells/{name}.tif", labels * (labels % 2 if "treated" in name else 1))
        self.centres[content_fingerprint(path)] = np.array(centres)

    def run(self, *words):
        return self._cellsel(
            "run", "images", "--cells=cells", "--out=out", "--check=check", "--jobs=1", *words
        )

    def mark(self):
        """Dot the cells near the box of each picture, finding it as Fiji does."""
        sample = Sample.from_json(json.loads((self.root / "check/patches.json").read_text()))
        for patch in sample.patches:
            if (path := self.root / f"check/patches/patch-{patch.number:03}.tif").exists():
                (box,) = roiread(path)
                centres = self.centres[patch.plane.split()[0]]
                dots = centres[patch.box.grown(5).holding(centres)] - patch.box[:2] + (box.top, box.left)
                save_dots(self.root / f"check/marks/{path.stem}.csv", dots)

    def table(self):
        return {row["condition"]: row for row in rows_of(self.root / "out/check.csv")}


@pytest.fixture
def lab(cellsel, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(patch_folder.secrets, "randbits", lambda bits: 0)
    return Lab(cellsel, tmp_path)


def test_patches_are_drawn_marked_and_reported(lab):
    first = lab.run()
    assert (first.status, "To mark: 30 in" in first.out, (lab.root / "out/check.csv").exists()) == (
        0,
        True,
        False,
    )
    assert tifffile.imread(lab.root / "check/patches/patch-001.tif").dtype == np.uint16
    lab.mark()
    second = lab.run()
    whole = lab.table()["(all images)"]
    assert (whole["count"], whole["patches_checked"], whole["percent_precision"]) == (240, 30, 100)
    assert whole["true_count_low"] < 320 < whole["true_count_high"]
    assert "240 found; probably" in second.out
    assert f"Add --patches {whole['patches_to_halve']:.0f} " in second.out

    assert "To mark: 25 in" in lab.run("--patches", 25).out
    lab.mark()
    third = lab.run("--report")
    control, treated = lab.table()["control"], lab.table()["R&D treated"]
    assert (control["true_count"], control["percent_bias"]) == (160, 0)
    assert treated["percent_bias_low"] <= -50 <= treated["percent_bias_high"]
    assert "higher in control than in R&D treated" in third.out
    report = (lab.root / "out/report.html").read_text(encoding="utf-8")
    assert report.count("higher in control than in R&amp;D treated") == 2
    assert "R&D" not in report
    assert "55 patches with" in report.partition(">Methods</h2>")[2]


@pytest.mark.parametrize("rule", [(), ("--regions", "left.zip"), ("--max-area", "1px")])
def test_with_every_patch_marked_the_total_is_exact_under_the_same_rules(lab, rule):
    save_boxes(lab.root / "left.zip", ("left", 0, 0, 160, 80))
    lab.run("--patches", 1000, *rule)
    lab.mark()
    assert "with every patch checked" in lab.run(*rule).out
    whole = lab.table()["(all images)"]
    true, recall = {(): (320, 75), ("--regions",): (128, 75), ("--max-area",): (0, None)}[rule[:1]]
    assert (whole["true_count_low"], whole["true_count_high"], whole["percent_recall"]) == (
        true,
        true,
        recall,
    )


def test_too_few_cells_give_no_percentage_and_an_empty_table_is_no_cells(lab):
    lab.run("--patches", 3)
    lab.mark()
    save_dots(lab.root / "check/marks/patch-003.csv", [])
    said = lab.run().out
    assert ("Checked: 3 patches" in said, "too few cells" in said, "%" in said) == (True, True, False)
    assert lab.table()["(all images)"]["true_count"] is None


def test_a_skipped_patch_and_added_images_are_asked_for(lab):
    lab.run()
    lab.mark()
    (lab.root / "check/marks/patch-021.csv").unlink()
    outcome = lab.run()
    assert "9 more checked patches will count" in outcome.out
    assert ("from patch-021.tif" in outcome.out, lab.table()["(all images)"]["patches_checked"]) == (True, 20)
    lab.add("control/e", 9)
    shutil.move(lab.root / "images/control/a.tif", lab.root / "images/control/z.tif")
    shutil.move(lab.root / "cells/control/a.tif", lab.root / "cells/control/z.tif")
    lab.run()
    lab.mark()
    lab.run()
    whole = lab.table()["(all images)"]
    assert (whole["count"], whole["patches_checked"] > 30) == (320, True)


def test_folders_that_cannot_serve_are_refused(lab, cellsel):
    save_dots(lab.root / "check/a.csv", [(5, 5)])
    assert "check holds no random patches" in lab.run().err
    (lab.root / "check/patches.json").write_text("[1")
    assert "patches.json is damaged" in lab.run().err
    assert "holds images of this run" in cellsel("run", "images", "-o", "out", "--check", "images").err
    assert "give its folder with --check" in cellsel("run", "images", "-o", "out", "--patches", 5).err
    assert not (lab.root / "out").exists()


def test_patches_count_at_any_sensitivity_but_not_for_another_model(tmp_path):
    model = Model.base()
    drawn_for = PatchFolder.read(tmp_path, Batch([], {"cells": model})).model
    (tmp_path / "patches.json").write_text(json.dumps(Sample(0, 20).to_json() | {"model": drawn_for}))
    (tmp_path / "marks").mkdir()
    assert PatchFolder.read(tmp_path, Batch([], {"cells": model.adjusted(sensitivity=0.5)})).sample
    retrained = replace(model, learner={name: values + 1 for name, values in model.learner.items()})
    with pytest.raises(CellSelError, match="drawn for another model"):
        PatchFolder.read(tmp_path, Batch([], {"cells": retrained}))


def test_cells_in_3d_are_refused_a_check_and_get_none_from_their_projection(tmp_path):
    labels = np.repeat(grid_of_discs(0, 2, 3)[1][None], 3, axis=0).astype(np.uint16)
    metadata = {"axes": "ZYX", "unit": "um", "spacing": 2}
    tifffile.imwrite(path := tmp_path / "a.tif", labels, imagej=True, resolution=(1, 1), metadata=metadata)
    check = Check(Sample(1, 18, truths={1: Marks()}), {path: "a"})
    batch = Batch([Job(path, Reading(z="3d"), outlines={"cells": path})], {"cells": None}, check=check)
    with pytest.raises(CellSelError, match=r"a\.tif cannot be checked in 3-D"):
        PatchFolder.read(tmp_path / "check", batch)
    assert run_batch(batch, tmp_path / "out").rows[0]["count"] == 6
    assert not (tmp_path / "out/check.csv").exists()
