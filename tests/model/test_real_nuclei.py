"""Accuracy on real nuclei, against outlines drawn by hand. bbbc039/SOURCE.md credits their makers."""

from pathlib import Path

import imageio.v3 as iio
import pytest

from cellsel_core import Cells, Example, Marks, Model, Settings, read_plane, train
from cellsel_core.evaluation.compare import evaluate


def labelled(name):
    folder = Path(__file__).with_name("bbbc039")
    return read_plane(folder / f"{name}.png"), Cells.from_labels(iio.imread(folder / f"{name}-labels.png"))


def from_dots():
    plane, cells = labelled("train")
    dots = [cell.region.centre for cell in cells.cells[::2]]
    return train([Example(plane, Marks(dots=dots))], Settings(steps=40))


@pytest.mark.parametrize("make_model", [Model.base, from_dots], ids=["untrained", "dots"])
def test_real_nuclei_are_found_and_outlined(make_model):
    plane, truth = labelled("test")
    figures = evaluate(make_model().segment(plane), truth, edit_distance=False).figures()
    assert figures["f1_iou_0.50"] > 0.88
    assert figures["f1_iou_0.75"] > 0.8
    assert figures["count_error"] < 0.2
