import numpy as np
import pytest
import tifffile

from cellsel_core import Cells, CellSelError
from cellsel_core.files.ctc import read_ctc, score_ctc, write_ctc
from cellsel_core.tracking.tracks import Tracks


def save(folder, rows, lines):
    """Each frame is one row of pixels."""
    folder.mkdir()
    for t, row in enumerate(rows):
        tifffile.imwrite(folder / f"man_track{t:03}.tif", np.array([[*map(int, row)]], "u2"))
    (folder / "man_track.txt").write_text("\n".join(lines), newline="\r\n")
    return folder


def test_each_kind_of_error_has_the_cost_that_the_challenge_gives_it(tmp_path):
    truth = save(
        tmp_path / "a", ["0110044", "2203344", "2203344"], ["1 0 0 0", "2 1 2 1", "3 1 2 1", "4 0 2 0"]
    )
    found = save(
        tmp_path / "b", ["0110044", "1100044", "1153333"], ["1 0 2 0", "3 2 2 0", "4 0 1 0", "5 2 2 0"]
    )
    assert set(list(score_ctc(truth, truth).values())[:4]) == {1}
    assert score_ctc(found, truth) == {
        "TRA": pytest.approx(1 - (16 + 5.5) / (80 + 9)),
        "DET": pytest.approx(1 - 16 / 80),
        "LNK": pytest.approx(1 - 5.5 / 9),
        "division_f1": 0,
        "true_divisions": 1,
        "found_divisions": 0,
        "false_cells": 1,
        "missed_cells": 1,
        "merged_cells": 1,
        "false_links": 0,
        "missed_links": 3,
        "links_of_wrong_kind": 1,
    }


def test_a_track_with_a_gap_is_written_in_two_parts_and_read_as_one(tmp_path):
    frames = [Cells.from_labels([row]) for row in ([7, 0], [0, 0], [0, 3], [1, 2])]
    previous = np.array([-1, 0, 1, 1])
    tracks = Tracks.certain(4, np.array([0, 2, 3, 3]), np.array([7, 3, 1, 2]), np.zeros((4, 2)), previous)
    write_ctc(tmp_path, tracks, frames)
    assert (tmp_path / "res_track.txt").read_text() == "1 0 0 0\n2 3 3 4\n3 3 3 4\n4 2 2 1\n"
    assert read_ctc(tmp_path).lineage == tracks.lineage


def test_damaged_folders_are_named(tmp_path):
    with pytest.raises(CellSelError, match=r"Line 2 of .*man_track\.txt"):
        read_ctc(save(tmp_path / "a", ["1"], ["1 0 0 0", "2 0"]))
    with pytest.raises(CellSelError, match="does not list the label 2 of frame 1"):
        read_ctc(save(tmp_path / "b", ["1", "2"], ["1 0 0 0"]))
