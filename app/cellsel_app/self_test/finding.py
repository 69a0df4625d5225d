"""Checks of the solvers, the training and the batch."""

import numpy as np

from cellsel_app.self_test.sample_data import SampleData, require, run_checked, untrained_model
from cellsel_core.batch.jobs import Batch, Job
from cellsel_core.batch.running import Outputs
from cellsel_core.files.marks_folder import read_marks
from cellsel_core.images.reading import read_plane
from cellsel_core.marks import Example
from cellsel_core.results.export.writing import REPORT, WORKBOOK
from cellsel_core.segmentation.candidates.forest import Forest
from cellsel_core.segmentation.learning.bundle import minimise
from cellsel_core.segmentation.model import Model
from cellsel_core.segmentation.selection.linear import select_by_lp
from cellsel_core.segmentation.settings import Settings

_STEPS = 30
_PROCESSES = 2


def solve_lp(sample: SampleData) -> str:
    """Two pairs of leaves: the first pair is worth more than its parent, and the second less."""
    forest = Forest(np.array([4, 4, 5, 5, -1, -1]), np.arange(4).reshape(2, 2), np.zeros(6), np.ones(6))
    picked = np.flatnonzero(select_by_lp(forest, np.array([2.0, 2, 1, 1, 3, 3]))).tolist()
    require(picked == [0, 1, 5], f"The linear programme picked {picked}, not [0, 1, 5].")
    return "the best cells of a small forest"


def solve_qp(sample: SampleData) -> str:
    """w² + max(0, 1 - w) is lowest at w = 1/2."""
    solution = minimise(lambda w: (-1.0 * (w < 1), float(w[0] < 1)), 1, 2.0, gap=1e-6, most_rounds=100)
    require(
        abs(solution.weights[0] - 0.5) < 0.01, f"The quadratic programme gave {solution.weights}, not 0.5."
    )
    return "the minimum of a hinge loss"


def train_and_find(method: str, sample: SampleData) -> str:
    """Train on one field's dots, save the model, load it, and count another field."""
    from cellsel_core.segmentation.training import train

    plane, path = read_plane(sample.images[0]), sample.folder / f"{method}.cellsel"
    marks = read_marks(sample.folder / "marks", sample.images[0], plane).complete_everywhere(plane.shape)
    train([Example(plane, marks)], Settings(method, steps=_STEPS)).save(path)
    return f"trained; {sample.check_count(1, len(Model.load(path).segment(read_plane(sample.images[1]))))}"


def run_in_parallel(sample: SampleData) -> str:
    model = untrained_model()
    batch = Batch([Job(path, condition="trial") for path in sample.images], {"cells": model})
    outputs = Outputs(workbook=True, report=True, plots=True, overlays=True)
    files = "counts.csv", WORKBOOK, REPORT, "rois/*.zip", "labels/*.tif", "plots/*.png", "plots/*.svg"
    results = run_checked(batch, sample.folder / "results", outputs, files, _PROCESSES)
    counts = [row["count"] for row in results.rows]
    alone = [len(model.segment(read_plane(path))) for path in sample.images]
    require(counts == alone, f"The workers counted {counts}, and this process {alone}.")
    for field, count in enumerate(alone):
        sample.check_count(field, count)
    return f"{len(alone)} images in {_PROCESSES} processes, with a workbook, a report and plots"
