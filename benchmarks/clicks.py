"""Simulate a user who reviews the test images and retrains, in the suggested order and in a random one.

    python benchmarks/clicks.py DATA [SET...] [--plot FILE.png]

A click looks at one found cell or near miss. If it is wrong, the true cells under it are outlined, or it
is rejected. F1 is that of the corrected result.
"""

import argparse
from pathlib import Path

import numpy as np
from labelled import drawn_examples, print_table, true_cells, true_examples
from matplotlib.figure import Figure

from cellsel_core import Cell, Cells, Example, Marks, train
from cellsel_core.evaluation.overlap import Overlaps
from cellsel_core.model.readings import near_misses

CLICKS_A_ROUND, ROUNDS, POINTS_A_ROUND = 40, 3, 4


class Review:
    """One image: the truth that the user sees, and what they have said so far."""

    def __init__(self, example):
        self.plane, self.truth = example.plane, example.marks.outlines
        self.labels = true_cells(example).labels()
        self.outlined, self.rejected, self.seen = set(), [], []

    @property
    def marks(self):
        return Marks(
            outlines=tuple(self.truth[n] for n in sorted(self.outlined)), not_cells=tuple(self.rejected)
        )

    def doubts(self, model):
        """(how far from a toss-up, this review, region) for all that has not been looked at."""
        self.analysis = model.analyse(self.plane)
        found = [(cell.region, cell.confidence) for cell in self.analysis.cells(taken=self.taken())]
        found += [miss for tile in self.analysis.tiles for miss in near_misses(self.analysis, tile)]
        seen = self.seen + self.taken()
        fresh = [
            (region, belief)
            for region, belief in found
            if all(2 * region.overlap(s) < region.area for s in seen)
        ]
        return [(abs(belief - 0.5), self, region) for region, belief in fresh]

    def taken(self):
        return [*self.marks.outlines, *self.rejected]

    def click(self, region):
        self.seen.append(region)
        under = {
            n for n, cell in enumerate(self.truth) if 2 * cell.overlap(region) > min(cell.area, region.area)
        }
        self.outlined |= under
        self.rejected += [] if under else [region]

    def counts(self):
        """Twice the matches, and the true and found cells together."""
        regions = [*(cell.region for cell in self.analysis.cells(taken=self.taken())), *self.marks.outlines]
        found = Cells(self.plane.shape, tuple(Cell(n, region) for n, region in enumerate(regions, start=1)))
        overlaps = Overlaps.between(self.labels, found.labels())
        return 2 * (overlaps.of_cells & (overlaps.iou > 0.5)).sum(), len(self.truth) + len(found)


def f1_of(reviews):
    return np.divide(*np.sum([review.counts() for review in reviews], axis=0))


def curve(dataset, examples, model, rng):
    """F1 after every few clicks; with no `rng`, in the suggested order."""
    reviews, scores = [Review(example) for example in true_examples(dataset, "test")], []
    for done in range(ROUNDS):
        if done:
            model = train(examples + [Example(review.plane, review.marks) for review in reviews])
        doubts = [doubt for review in reviews for doubt in review.doubts(model)]
        order = rng.permutation(len(doubts)) if rng else np.argsort([doubt[0] for doubt in doubts])
        scores += [] if done else [f1_of(reviews)]
        for batch in np.array_split(order[:CLICKS_A_ROUND], POINTS_A_ROUND):
            for _, review, region in (doubts[index] for index in batch):
                review.click(region)
            scores.append(f1_of(reviews))
    return scores


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=["nuclei-he", "hela-flat", "nuclei-fluo"])
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    clicks = np.linspace(0, ROUNDS * CLICKS_A_ROUND, ROUNDS * POINTS_A_ROUND + 1)
    figure, rows = Figure((3 * len(arguments.sets), 2.6), layout="constrained"), []
    for name, axes in zip(
        arguments.sets, figure.subplots(1, len(arguments.sets), squeeze=False)[0], strict=True
    ):
        dataset = arguments.data / name
        model = train(examples := drawn_examples(dataset, "outlines-a"))
        for order, rng, style in (("suggested", None, "-"), ("random", np.random.default_rng(0), "--")):
            scores = curve(dataset, examples, model, rng)
            axes.plot(clicks, scores, style, label=order)
            rows.append([f"`{name}`", order, *(f"{score:.3f}" for score in scores[::POINTS_A_ROUND])])
        axes.set(title=name, xlabel="Clicks", ylabel="F1")
    figure.axes[0].legend(frameon=False)
    print_table(["Set", "Order", *(f"{count:.0f} clicks" for count in clicks[::POINTS_A_ROUND])], rows)
    if arguments.plot:
        figure.savefig(arguments.plot, dpi=100)


if __name__ == "__main__":
    main()
