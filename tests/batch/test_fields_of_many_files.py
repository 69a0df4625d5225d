"""A plate of one file for each channel gives what the same plate gives as multichannel files."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import tifffile
import zarr

from cellsel_core.batch.jobs import Batch, Job
from cellsel_core.batch.running import Outputs, run_batch
from cellsel_core.batch.sources import ImageChanged
from cellsel_core.batch.training_set import TrainingSet
from cellsel_core.corrections.user_marks import Mark, Role
from cellsel_core.errors import CellSelError
from cellsel_core.files import Backdrop
from cellsel_core.files.loading import read_dots
from cellsel_core.images.fields.grouping import find_fields
from cellsel_core.images.reading import Reading, open_image
from cellsel_core.project.actions import dataset, regrouping
from cellsel_core.project.batching import batch_of
from cellsel_core.project.project import Project
from cellsel_core.project.storage.records import MarkLayer, Place
from cellsel_core.project.storage.tables import marks_section
from scenes import grid_of_discs, photograph
from slides import write_zarr_plate

NUCLEI, LABELS, _ = grid_of_discs(0, 2, 3)
CHANNELS = NUCLEI, photograph(LABELS % 2, seed=1).astype(np.uint16)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, pixels, **options)


def rows(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_three_namings_measure_as_multichannel_files_do_and_a_missing_channel_fails_alone(tmp_path, cellsel):
    namings = {
        "P_B0{well}_s1_w{c}.tif": "P_B0{well}_s1",
        "r02c0{well}f01p01-ch{c}sk1fk1fl1.tiff": "r02c0{well}f01",
        "P_B0{well}_T0001F001L01A01Z01C0{c}.tif": "P_B0{well}_T0001F001L01A01Z01C01",
    }
    save(tmp_path / "a.tif", np.stack(CHANNELS), imagej=True, metadata={"axes": "CYX"})
    save(tmp_path / "cells.tif", LABELS)
    assert (
        cellsel("measure", tmp_path / "a.tif", tmp_path / "cells.tif", "-o", tmp_path / "a.csv").status == 0
    )
    expected = [{name: row[name] for name in row if "mean" in name} for row in rows(tmp_path / "a.csv")]
    assert (len(expected), len(expected[0])) == (6, 2)
    for number, (naming, marks) in enumerate(namings.items()):
        images, cells, out = (tmp_path / f"{name}{number}" for name in ("images", "cells", "out"))
        for well, c in (2, 1), (2, 2), (3, 1):
            save(images / naming.format(well=well, c=c), CHANNELS[c - 1])
            save(cells / f"{marks.format(well=well)}.tif", LABELS)
        outcome = cellsel("run", images, "--cells", cells, "-o", out, "--jobs", "1")
        assert "Grouped 3 files into 2 fields" in outcome.err
        assert [row["count"] for row in rows(out / "counts.csv")] == ["6", ""]
        assert "has no file for channel 2" in (out / "counts.csv").read_text(encoding="utf-8-sig")
        cellsel("measure", images / naming.format(well=2, c=2), tmp_path / "cells.tif", "-o", out / "one.csv")
        for table in "cells.csv", "one.csv":
            assert [{name: row[name] for name in expected[0]} for row in rows(out / table)] == expected
    fields = json.loads(cellsel("info", images, "--json").out)["fields"]
    assert [(each["well"], each["channels"]) for each in fields] == [("B02", ["1", "2"]), ("B03", ["1", "2"])]
    assert cellsel("info", images, "--pattern", "none").out.startswith("3 fields\n")


@pytest.mark.parametrize(
    ("pattern", "names"),
    [("a_t{t}", ["a_t1.tif", "a_t2.tif", "a_t3.tif"]), ("t{t}/a", ["a.tif", "../t2/a.tif", "../t3/a.tif"])],
)
def test_rows_name_the_file_of_their_frame_and_are_read_back_onto_it(tmp_path, cellsel, pattern, names):
    for t in 1, 2, 3:
        save(tmp_path / "in" / f"{pattern.format(t=t)}.tif", NUCLEI)
    cellsel("run", tmp_path / "in", "--pattern", pattern, "-o", tmp_path / "out", "--jobs", "1")
    counts = rows(tmp_path / "out/counts.csv")
    assert [(row["image"], row["t"]) for row in counts] == list(zip(names, "123", strict=True))
    (field,) = find_fields([tmp_path / "in"], pattern).fields
    with open_image(field.path, field.reading()) as image:
        for position in image.positions():
            assert len(read_dots(tmp_path / "out/cells.csv", Backdrop.of(image.plane(position), image))) == 6


def test_a_channels_folder_is_no_condition_and_doubtful_names_stop_a_run(tmp_path, cellsel):
    for condition in "ctrl", "drug":
        save(tmp_path / "cells" / condition / "a.tif", LABELS)
        for stain, pixels in zip(("GFP", "RFP"), CHANNELS, strict=True):
            save(tmp_path / "in" / condition / stain / "a.tif", pixels)
    words = "run", tmp_path / "in", "--cells", tmp_path / "cells", "-o", tmp_path / "out", "--jobs", "1"
    refusal = cellsel(*words)
    assert (refusal.status, (tmp_path / "out").exists()) == (1, False)
    assert '--pattern "{channel}/*"' in refusal.err
    assert cellsel(*words, "--pattern", "{channel}/*").status == 0
    groups = [
        (row["condition"], row.get("replicate", ""), row["count"])
        for row in rows(tmp_path / "out/counts.csv")
    ]
    assert groups == [("ctrl", "", "6"), ("drug", "", "6")]
    (tmp_path / "groups.csv").write_text("image,condition\nctrl/a,low\ndrug/GFP/a.tif,high\n")
    repeated = "--settings", tmp_path / "out/run.json", "--conditions", tmp_path / "groups.csv"
    assert cellsel(*words, *repeated).status == 0
    assert [row["condition"] for row in rows(tmp_path / "out/counts.csv")] == ["low", "high"]


@pytest.mark.parametrize("name", ["S_t01_ch00", "S_t01_ch01", "S_t2"])
def test_marks_named_for_a_field_or_any_of_its_files_fall_on_the_right_frame(tmp_path, name):
    for t, c in np.ndindex(3, 2):
        save(tmp_path / f"S_t0{t}_ch0{c}.tif", CHANNELS[c])
    (tmp_path / f"{name}.csv").write_text("x,y\n18,18\n")
    with TrainingSet() as files:
        [example] = files.examples([tmp_path], tmp_path)
        assert (example.plane.position.t, example.marks.cell_count) == (1, 1)
        np.testing.assert_array_equal(example.plane.pixels(), CHANNELS)


def test_a_plate_is_listed_with_the_size_of_each_field_though_few_are_opened(tmp_path):
    for well, side in ("A01", 8), ("A02", 8), ("A03", 9):
        for c in "12":
            save(tmp_path / f"P_{well}_s1_w{c}.tif", np.full((side, side), int(well[1:]), np.uint8))
    entries = dataset.new_images([tmp_path])
    assert [each.series[0].shape for each in entries] == [(8, 8), (8, 8), (9, 9)]
    for each in entries:
        assert replace(each, well_site=None) == dataset.inspect_image(tmp_path / each.path, each.reading)


def test_a_project_keeps_separate_images_and_their_marks_and_stores_new_fields(tmp_path):
    def add_field(name):
        for stain, pixels in zip(("DAPI", "GFP"), CHANNELS, strict=True):
            save(tmp_path / f"{name}_{stain}.tif", pixels)

    def entries_by_file():
        return {file: entry for entry in project.images.values() for file in dataset.files_of(project, entry)}

    def regroup():
        old = entries_by_file()
        regrouping.regroup(project, regrouping.regrouped_entries(find_fields(old).fields, old), old)

    def mark(image, value):
        project.edit("mark", {(marks_section(MarkLayer(1, Place(image))), 1): value})

    add_field("a")
    with Project.create(tmp_path / "p.cellproj") as project:
        dataset.add_images(project, map(dataset.inspect_image, sorted(tmp_path.glob("*.tif"))))
        for image in 1, 2:
            mark(image, Mark(Role.DOT, dot=(18, 18)))
        add_field("b")
        assert dataset.add_images(project, dataset.new_images([tmp_path], entries_by_file())) == [3]
        assert [*dataset.listed_names(project).values()] == ["a_DAPI.tif", "a_GFP.tif", "b"]
        with pytest.raises(
            CellSelError, match=r"a_GFP\.tif has marks or regions that this grouping would lose"
        ):
            regroup()
        mark(1, None)
        regroup()
        assert (dataset.listed_names(project), len(project.marks(MarkLayer(1, Place(2))))) == (
            {2: "a", 3: "b"},
            1,
        )
    jobs = batch_of(tmp_path / "p.cellproj").jobs
    assert [job.reading.files.paths for job in jobs] == [(f"{n}_DAPI.tif", f"{n}_GFP.tif") for n in "ab"]
    assert replace(jobs[0].reading, files=None) == Reading()


def test_a_project_notices_a_change_in_any_file_of_a_field_and_finds_it_when_moved(tmp_path):
    for well, c in np.ndindex(2, 2):
        save(tmp_path / f"in/P_A0{well + 1}_s1_w{c + 1}.tif", CHANNELS[c] + well)
    with Project.create(tmp_path / "p.cellproj") as project:
        dataset.add_images(project, dataset.new_images([tmp_path]))
        (tmp_path / "in").rename(moved := tmp_path / "moved")
        dataset.relink(project, dataset.locate_missing(project.images, moved))
        project.source(Place(2)).check_unchanged()
        save(moved / "P_A02_s1_w2.tif", np.flipud(CHANNELS[1]))
        project.source(Place(1)).check_unchanged()
        with pytest.raises(ImageChanged, match=r"A file of the field .*P_A02_s1"):
            project.source(Place(2)).check_unchanged()
        fresh = dataset.inspect_image(project.path_of(2), project.images[2].reading)
        dataset.reread(project, "accept", {2: fresh}, accept_changes=True)
        project.source(Place(2)).check_unchanged()


def test_a_repeated_run_keeps_its_plate_map_but_not_for_another_plate(tmp_path, cellsel):
    def conditions(plate, *more):
        save(tmp_path / plate / f"{plate}_B02_s1_w1.tif", NUCLEI)
        out = tmp_path / f"out{len([*tmp_path.iterdir()])}"
        outcome = cellsel(
            "run", tmp_path / plate, "--cells", tmp_path / "cells.tif", "-o", out, "--jobs", 1, *more
        )
        assert outcome.status == 0, outcome.err
        return [row.get("condition") for row in rows(out / "wells.csv")], outcome.err, out / "run.json"

    save(tmp_path / "cells.tif", LABELS)
    (tmp_path / "map.csv").write_text("well,drug,dose (nM),sample\nB2,taxol,5,x\n")
    first, _, run = conditions("P", "--plate-map", tmp_path / "map.csv", "--column", "sample=ignore")
    (tmp_path / "map.csv").unlink()
    assert conditions("P", "--settings", run)[0] == first == ["taxol / 5 nM"]
    other, told, _ = conditions("Q", "--settings", run)
    assert (other, "the plate Q may have another layout" in told) == ([None], True)


@pytest.mark.parametrize("naming", ["in/a_{}", "in/{}/a"])
def test_cellposes_mask_of_any_channel_gives_a_fields_cells(tmp_path, cellsel, naming):
    for stain, pixels in zip(("DAPI", "GFP"), CHANNELS, strict=True):
        save(tmp_path / f"{naming.format(stain)}.tif", pixels)
    save(tmp_path / f"{naming.format('GFP')}_cp_masks.tif", LABELS)
    (tmp_path / "in/a_DAPI_seg.npy").touch()
    assert (
        cellsel(
            "run", tmp_path / "in", "--cells", tmp_path / "in", "-o", tmp_path / "out", "--jobs", 1
        ).status
        == 0
    )
    assert [row["count"] for row in rows(tmp_path / "out/counts.csv")] == ["6"]


def test_info_tells_the_fields_of_a_zarr_plate_apart(tmp_path, cellsel):
    field = np.stack(CHANNELS)[None, :, None]
    plate = write_zarr_plate(tmp_path / "p.zarr", {"B/2": [field], "C/3": [field]})
    assert [each["name"] for each in json.loads(cellsel("info", plate, "--json").out)["fields"]] == [
        "B/2/0",
        "C/3/0",
    ]


def test_a_table_of_dots_may_name_any_file_of_its_field(tmp_path):
    for name, pixels in zip(("DAPI", "GFP"), CHANNELS, strict=True):
        save(tmp_path / f"in/a_{name}.tif", pixels)
    (tmp_path / "marks").mkdir()
    (tmp_path / "marks/a.csv").write_text("image,x,y\na_GFP.tif,20,10\n")
    with TrainingSet() as images:
        assert images.examples([tmp_path / "in"], tmp_path / "marks")[0].marks.dots == ((10, 20),)


def test_no_channel_of_a_field_is_written_over(tmp_path, cellsel):
    for name, pixels in zip(("DAPI", "labels"), CHANNELS, strict=True):
        save(tmp_path / name / "a.tif", pixels)
    outcome = cellsel(
        "run",
        tmp_path,
        "--pattern",
        "{channel}/*",
        "--channel",
        1,
        "--cell-size",
        18,
        "-o",
        tmp_path,
        "--overwrite",
    )
    assert "a.tif is an input of this run" in outcome.err


def test_a_field_that_now_fails_leaves_no_earlier_zarr(tmp_path):
    save(path := tmp_path / "a.tif", LABELS.astype(np.uint16))
    batch = Batch([Job(path, outlines={"cells": path})], {"cells": None})
    run_batch(batch, tmp_path / "out", Outputs(ome_zarr=True))
    assert (tmp_path / "out/zarr/a.ome.zarr/.zattrs").exists()
    path.write_bytes(b"II*")
    run_batch(batch, tmp_path / "out")
    assert not any(each.is_file() for each in (tmp_path / "out/zarr").rglob("*"))


def test_a_zarr_that_was_painted_on_stays_whole_when_its_field_fails(tmp_path):
    save(path := tmp_path / "a.tif", LABELS.astype(np.uint16))
    batch = Batch([Job(path, outlines={"cells": path})], {"cells": None})
    run_batch(batch, tmp_path / "out", Outputs(ome_zarr=True))
    level = tmp_path / "out/zarr/a.ome.zarr/0"
    zarr.open_array(level)[0, 0] = 99
    path.write_bytes(b"II*")
    run_batch(batch, tmp_path / "out")
    assert zarr.open_array(level, mode="r")[0, 0] == 99


def test_a_table_names_no_folder_above_a_damaged_channel(tmp_path):
    save(tmp_path / "in/DAPI/a.tif", NUCLEI)
    save(damaged := tmp_path / "in/GFP/a.tif", NUCLEI)
    damaged.write_bytes(b"II*")
    jobs = [Job(each.path, each.reading()) for each in find_fields([tmp_path / "in"]).fields]
    (row,) = run_batch(Batch(jobs, {"cells": None}), tmp_path / "out").rows
    assert row["message"].startswith("../GFP/a.tif is not")


def test_a_field_that_is_named_after_its_folder_is_listed_by_it(tmp_path):
    for condition in "control", "treated":
        (folder := tmp_path / condition / "rep1").mkdir(parents=True)
        for stain in "DAPI", "GFP":
            tifffile.imwrite(folder / f"{stain}.tif", np.zeros((8, 8), np.uint8))
    with Project.create(tmp_path / "a.cellproj") as project:
        dataset.add_images(project, dataset.inspect_fields(find_fields([tmp_path]).fields))
        assert [*dataset.listed_names(project).values()] == ["control/rep1", "treated/rep1"]
