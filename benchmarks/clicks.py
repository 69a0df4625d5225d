"""Simulate a user who reviews the test images and retrains, in the suggested order and in a random one.

    python benchmarks/clicks.py [SET...] [--plot FILE.png]

It works on a project, through the code behind the window. A click looks at one found cell or near miss:
a right one is kept, a wrong one is redrawn as the true cells under it, or else rejected. The suggested order
ends early if no doubts are left. F1 is that of the corrected result.
"""

import argparse
import os
import tempfile
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from labelled import print_table, sets_with, true_cells, true_examples
from matplotlib.figure import Figure

from cellsel_core import train
from cellsel_core.batch.sources import OpenFiles
from cellsel_core.corrections.applying import apply_corrections
from cellsel_core.evaluation.overlap import Overlaps
from cellsel_core.marks import inner_point
from cellsel_core.project.actions import dataset, importing, models
from cellsel_core.project.actions.edits import Editor
from cellsel_core.project.project import Project
from cellsel_core.project.storage.records import MarkLayer, Place
from cellsel_core.project.workers import searcher
from cellsel_core.project.workers.summaries import DoubtfulCell, PlaneSummary, least_certain
from cellsel_core.project.workers.training_request import TrainingRequest

CLICKS_A_ROUND, ROUNDS, POINTS_A_ROUND = 40, 3, 4
KIND = 1


class Review:
    """One image of the project, and the truth that the user sees in it."""

    def __init__(self, project, place, example):
        self.project, self.sheet, self.truth = project, MarkLayer(KIND, place), true_cells(example)
        self.labels = self.truth.labels()

    def find_cells(self):
        self.finder, source = models.finder_of(self.project, KIND), self.project.source(self.sheet.place)
        self.analysis = searcher.analysis_of(self.finder, source)
        self.detections = searcher.detect_cells(
            lambda _: None, self.analysis, self.finder, source, send_partial=False
        )
        self.settle()

    def settle(self):
        marks = self.project.marks(self.sheet)
        self.shown = apply_corrections(self.analysis, self.detections.cells, marks, self.finder.number)
        self.summary = PlaneSummary.of(self.sheet.place, self.detections, self.shown, marks)

    def everything(self):
        """The model's cells and near misses, however sure it is of them."""
        place, misses = self.sheet.place, self.detections.near_misses.regions()
        cells = [
            DoubtfulCell(place, cell.region, 1, False) for cell in self.shown.cells() if not cell.by_user
        ]
        return cells + [DoubtfulCell(place, region, 0, True) for region in misses]

    def is_open(self, doubt):
        return not doubt.is_resolved_by(self.project.marks(self.sheet).values())

    def click(self, doubt):
        editor, region = Editor(self.project, self.sheet, self.shown, self.finder.number), doubt.region
        cell = None if doubt.is_near_miss else self.shown.cell_at(*inner_point(region))
        shared = ((true.region, true.region.overlap(region)) for true in self.truth)
        under = {true: pixels for true, pixels in shared if 2 * pixels > min(true.area, region.area)}
        is_right = len(under) == 1 and any(
            3 * pixels > true.area + region.area for true, pixels in under.items()
        )
        if is_right:
            editor.keep([cell]) if cell else editor.replace_with([region])
        elif under:
            editor.replace_with(list(under))
        else:
            editor.reject([cell]) if cell else editor.reject_area(region)
        self.settle()

    def counts(self):
        """Twice the matches, and the true and found cells together."""
        overlaps = Overlaps.between(self.labels, self.shown.cells().labels())
        return 2 * (overlaps.of_cells & (overlaps.iou > 0.5)).sum(), len(self.truth) + len(self.shown)


def f1_of(reviews):
    return np.divide(*np.sum([review.counts() for review in reviews.values()], axis=0))


def suggested(reviews):
    passed = set()
    while True:
        doubts = least_certain((review.summary for review in reviews.values()), len(passed) + 1)
        if (doubt := next((doubt for doubt in doubts if doubt not in passed), None)) is None:
            return
        passed.add(doubt)
        yield doubt


def at_random(reviews, rng):
    doubts = [doubt for review in reviews.values() for doubt in review.everything()]
    shuffled = (doubts[index] for index in rng.permutation(len(doubts)))
    return (doubt for doubt in shuffled if reviews[doubt.place].is_open(doubt))


def retrain(project):
    with closing(OpenFiles()) as files:
        request = TrainingRequest.of(project, KIND, files)
        model = train(request.examples, request.settings)
    models.add_trained(project, KIND, models.ModelFile.of(model), request.training_digest)


def start(path, folder):
    """A project that is trained on the set's drawn outlines; and the places of its test images."""
    project = Project.create(path)
    dataset.add_images(project, dataset.new_images([folder / "train"]))
    drawn = importing.marks_in([folder / "marks" / "outlines-a"], importing.readable_images(project), None)
    importing.add_marks(project, KIND, drawn)
    retrain(project)
    added = dataset.add_images(project, dataset.new_images([folder / "test"]))
    return project, {project.path_of(image).name: Place(image) for image in added}


def curve(project, reviews, order):
    """F1 after every few clicks."""
    scores = []
    for done in range(ROUNDS):
        if done:
            retrain(project)
        for review in reviews.values():
            review.find_cells()
        scores += [] if done else [f1_of(reviews)]
        doubts = order(reviews)
        for _ in range(POINTS_A_ROUND):
            for doubt in islice(doubts, CLICKS_A_ROUND // POINTS_A_ROUND):
                reviews[doubt.place].click(doubt)
            scores.append(f1_of(reviews))
    return scores


def main(scratch):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sets", nargs="*", default=["nuclei-he", "hela-flat", "nuclei-fluo"])
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    clicks = np.linspace(0, ROUNDS * CLICKS_A_ROUND, ROUNDS * POINTS_A_ROUND + 1)
    figure, rows = Figure((3 * len(arguments.sets), 2.6), layout="constrained"), []
    for name, axes in zip(
        arguments.sets, figure.subplots(1, len(arguments.sets), squeeze=False)[0], strict=True
    ):
        (folder,) = sets_with("outlines-a", [name])
        first, places = start(scratch / f"{name}.cellproj", folder)
        examples = {places[Path(each.plane.name).name]: each for each in true_examples(folder, "test")}
        shuffled = partial(at_random, rng=np.random.default_rng(0))
        for order, doubts, style in ("suggested", suggested, "-"), ("random", shuffled, "--"):
            first.save_copy(path := scratch / f"{name} {order}.cellproj")
            with Project(path) as project:
                reviews = {place: Review(project, place, example) for place, example in examples.items()}
                scores = curve(project, reviews, doubts)
            axes.plot(clicks, scores, style, label=order)
            rows.append([f"`{name}`", order, *(f"{score:.3f}" for score in scores[::POINTS_A_ROUND])])
        first.close()
        axes.set(title=name, xlabel="Clicks", ylabel="F1")
    figure.axes[0].legend(frameon=False)
    print_table(["Set", "Order", *(f"{count:.0f} clicks" for count in clicks[::POINTS_A_ROUND])], rows)
    if arguments.plot:
        figure.savefig(arguments.plot, dpi=100)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["XDG_CACHE_HOME"] = temporary
        main(Path(temporary))
