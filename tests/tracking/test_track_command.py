import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from cellsel_app.cli.main import main
from cellsel_core import Cells
from cellsel_core.batch import tracking
from cellsel_core.batch.movies import find_movies
from cellsel_core.files.ctc import read_ctc, write_ctc
from cellsel_core.images.plane import Position
from cellsel_core.results.measuring import FoundCells
from cellsel_core.results.records import Origin
from cellsel_core.tracking.simulation import simulate_movie
from tracking.test_clumps import APART, TOGETHER, disc


@pytest.fixture(scope="module")
def movie():
    return simulate_movie(3, frames=12, shape=(128, 160), cells=8, cycle_frames=16)


@pytest.fixture
def cellsel(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(words, status=0):
        with pytest.raises(SystemExit) as stopped:
            main([*words.split(), *["--jobs", "1"] * words.startswith("track")])
        printed = "".join(capsys.readouterr())
        assert stopped.value.code == status, printed
        return printed

    return run


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines()))


def save_frames(folder, frames):
    Path(folder).mkdir(parents=True)
    for t, frame in enumerate(frames, start=1):
        tifffile.imwrite(f"{folder}/t{t}.tif", frame)


def test_a_movie_is_tracked_measured_scored_and_resumed(movie, cellsel, monkeypatch):
    tifffile.imwrite("a.tif", movie.images, imagej=True, metadata={"axes": "TYX", "finterval": 90})
    write_ctc(Path("truth"), movie.truth, map(Cells.from_labels, movie.labels))
    assert "divisions in 12 frames" in cellsel("track a.tif --cell-size 18 -o out")
    scores = json.loads(cellsel("evaluate out truth --json"))
    assert scores["true_divisions"] >= 4
    assert min(scores["TRA"], scores["LNK"]) > 0.93
    assert scores["division_f1"] > 0.85
    tracks, cells = read_ctc(Path("out/ctc/a")), rows_of("out/cells.csv")
    assert len(cells) == len(tracks.frames)
    assert {(row["t"], float(row["time_min"])) for row in cells} == {(str(t + 1), 1.5 * t) for t in range(12)}
    labels, mask = tifffile.imread("out/labels/a_t12.tif"), tifffile.imread("out/ctc/a/mask011.tif")
    for row in (row for row in cells if row["t"] == "12"):
        assert set(mask[labels == int(row["cell"])]) == {int(row["track"])}

    monkeypatch.delattr(tracking, "find_objects")
    monkeypatch.delattr(tracking, "link_cells")
    cellsel("track a.tif --cell-size 18 -o out --frame-interval 2,5")
    again = rows_of("out/cells.csv")
    assert [row["track"] for row in again] == [row["track"] for row in cells]
    assert float(again[-1]["time_min"]) == 27.5


def test_folders_of_labels_with_missing_blank_and_damaged_frames(movie, cellsel):
    save_frames("all/treated/pos1", movie.labels)
    shutil.copytree("all/treated/pos1", "all/control/pos2")
    Path("all/control/pos2/t3.tif").unlink()
    Path("all/control/pos2/t7.tif").write_bytes(b"II*\0 cut short")
    tifffile.imwrite("all/control/pos2/t10.tif", 0 * movie.labels[0])
    printed = cellsel("track all --labels -o out", status=1)
    assert "pos2: frames 3, 7, 10 are missing, damaged or without cells" in printed
    assert "t7.tif" in printed
    assert len(list(Path("out/ctc/pos2").glob("mask*.tif"))) == 12
    whole, holed = read_ctc(Path("out/ctc/pos1")), read_ctc(Path("out/ctc/pos2"))
    assert len(whole.lineage) == len(movie.truth.lineage)
    # One daughter is born in a gap, half outside the picture, and cannot be told from a cell that enters.
    late_starts = holed.centres[(holed.previous < 0) & (holed.frames > 0)]
    assert late_starts[:, 0].round().tolist() in ([], [1])
    last = {
        (row["movie"], row["condition"], row["t"])
        for row in rows_of("out/cells.csv")
        if "t12" in row["image"]
    }
    assert last == {("pos1", "treated", "12"), ("pos2", "control", "12")}


def test_given_cells_are_measured_on_their_images(movie, cellsel):
    save_frames("frames", movie.images[:3])
    save_frames("masks", movie.labels[:3])
    tifffile.imwrite("stack.tif", movie.labels[:3], imagej=True, metadata={"axes": "TYX"})
    cellsel("track frames --cells masks -o out")
    cellsel("track stack.tif --labels -o linked")
    cells = rows_of("out/cells.csv")
    assert [row["track"] for row in cells] == [row["track"] for row in rows_of("linked/cells.csv")]
    mean = ndimage.mean(movie.images[2], movie.labels[2], int(cells[-1]["cell"]))
    assert float(cells[-1]["mean_1"]) == pytest.approx(mean, abs=0.01)


def test_what_is_no_movie_gets_a_plain_message(cellsel):
    save_frames("odd", [np.ones((20, 30), "u1"), np.ones((30, 20), "u1")])
    assert "t1.tif is a single frame" in cellsel("track odd/t1.tif -o out", status=1)
    assert "must be of one size" in cellsel("track odd -o out", status=1)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("names", "movies"),
    [
        ("t10 t9 t11", {"dish": [1, 0, 2]}),
        ("a0 a5 a15", {"dish": [0, 1, None, 2]}),
        ("s1_t1 s1_t2 s2_t1 s2_t2", {"s1": [0, 1], "s2": [2, 3]}),
        ("t1_s1 t1_s2 t2_s1 t2_s2", {"s1": [0, 2], "s2": [1, 3]}),
        ("01_pos1 01_pos2 02_pos1 02_pos2", {"pos1": [0, 2], "pos2": [1, 3]}),
        ("img_1145 img_1200 img_1215 img_1231", {"dish": [0, 1, 2, 3]}),
        ("2_1200 1_1145 10_1400", {"dish": [1, 0, 2]}),
    ],
)
def test_numbered_images_make_movies(names, movies):
    found = find_movies([(Path(f"/x/dish/{name}.tif"), Position(0, 0, 0)) for name in names.split()])
    assert {movie.name: movie.frames for movie in found} == movies


def test_an_unseen_cell_is_inferred_in_the_masks_only_and_never_among_given_cells(cellsel):
    movie = simulate_movie(frames=5, shape=(128, 128), cells=8)
    images, labels = np.array(movie.images), np.array(movie.labels)
    centres = movie.truth.centres[movie.truth.rows_in(2)].round().astype(int)
    centre = tuple(centres[np.abs(centres - 64).sum(axis=1).argmin()])
    is_hidden = ndimage.binary_dilation(labels[2] == labels[2][centre], iterations=3)
    images[2][is_hidden], labels[2][is_hidden] = np.median(images[2]), 0
    save_frames("a", images)
    cellsel("track a --cell-size 18 -o out")
    mask = tifffile.imread("out/ctc/a/mask002.tif")
    assert rows_of("out/ctc/a/inferred.csv") == [{"file": "mask002.tif", "label": str(mask[centre])}]
    assert [row["t"] for row in rows_of("out/cells.csv") if row["track"] == str(mask[centre])] == [*"1245"]
    save_frames("b", labels)
    cellsel("track b --labels -o given")
    assert tifffile.imread("given/ctc/b/mask002.tif")[centre] == 0


def test_a_parted_clump_is_measured_as_two_cells(cellsel, monkeypatch):
    def find(context, task, *_):
        labels = tifffile.imread(task.plane.job.path)
        return {"cells": FoundCells(Cells.from_labels(labels))}, Origin({}, "")

    monkeypatch.setattr(tracking, "find_objects", find)
    late = np.where(disc(90, 110), 9, APART)
    save_frames("a", [each.astype("u1") for each in [APART] * 3 + [TOGETHER] * 4 + [late] * 3])
    cellsel("track a --cell-size 16 -o out")
    tracks = rows_of("out/tracks.csv")
    assert [(row["image"], row["frames_seen"]) for row in tracks] == [("t1.tif", "10")] * 6 + [
        ("t8.tif", "3")
    ]
    pair = [row for row in rows_of("out/cells.csv") if row["t"] == "5" and row["track"] in "12"]
    assert [float(row["area_px"]) for row in pair] == pytest.approx([197, 197], abs=5)
    assert len(np.unique(tifffile.imread("out/ctc/a/mask004.tif"))) == 7
