"""How often "Check the count" holds the true total, and how wide its interval is, with a simulated user.

    python benchmarks/count_check.py [--labels DIR | --errors KIND] [--sets NAME...] [--at-least CELLS]

A model learns draw `outlines-a` of each outline set, and its count of the test images is checked. The user
dots every true cell that touches a patch, and stops at the patch that brings the checked cells to 100, or to
300. Since 300 are most or all of a small set, its images are repeated until it has `--at-least` 3,000 cells.

With `--labels`, the found cells are read from DIR/SET/IMAGE.tif instead, and may be any program's. With
`--errors`, they are the true cells less 1% of them (`few`), or less all those of one image (`one-image`).
"""

import argparse
import math
import sys
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import tifffile
from labelled import drawn_examples, judged, print_table, sets_with, true_cells, true_examples

import cellsel_core
from cellsel_core import Cells, Marks
from cellsel_core.corrections.packed_cells import boxes_array, touching
from cellsel_core.evaluation import patch_counts
from cellsel_core.evaluation.estimating import MIN_PATCHES, Estimate, PlaneCount
from cellsel_core.evaluation.sampling import MAX_PATCHES, CountedPlane, Sample, typical_diameter_px

CHECKED_CELLS = 100, 300
ERRORS = {
    "few": lambda image, images: 0.01,
    "one-image": lambda image, images: float(image == images // 2),
}
"""The chance that a cell of an image is missed."""


def dot_on(cell, rng):
    """On the cell, and off its middle by about a quarter of its radius, as a hand would put it."""
    aim = rng.normal(cell.centre, np.sqrt(cell.area / np.pi) / 5)
    pixels = np.argwhere(cell.mask) + cell.box[:2]
    return tuple(pixels[np.argmin(np.hypot(*(pixels - aim).T))].tolist())


class Field:
    def __init__(self, example, found, true, rng):
        self.found, self.true = [cell.region for cell in found], [cell.region for cell in true]
        self.dots = [dot_on(cell, rng) for cell in self.true]
        self._found_boxes, self._true_boxes = (
            boxes_array(c.box for c in each) for each in (self.found, self.true)
        )
        areas = example.marks.complete
        self.plane = CountedPlane(
            example.plane.shape,
            np.reshape([cell.centre for cell in self.found], (-1, 2)),
            is_counted=lambda box: not areas or any(area.mask_in(box.grown(8)).any() for area in areas),
        )
        self.count = cache(self._count)

    def _count(self, box):
        touched = (at for at in touching(self._true_boxes, box) if self.true[at].mask_in(box).any())
        truth = Marks(tuple(self.dots[at] for at in touched))
        found = patch_counts.cells_near(
            box, (self.found[at] for at in touching(self._found_boxes, box.grown(64)))
        )
        return patch_counts.count_patch(box, found, patch_counts.true_cells(truth))


def found_in(examples, dataset, arguments):
    if arguments.labels:
        names = (f"{Path(example.plane.name).stem}.tif" for example in examples)
        return [Cells.from_labels(tifffile.imread(arguments.labels / dataset.name / name)) for name in names]
    if arguments.errors:
        rng, missed = np.random.default_rng(0), ERRORS[arguments.errors]
        return [
            replace(true, cells=tuple(cell for cell in true if rng.random() >= missed(at, len(examples))))
            for at, true in enumerate(map(true_cells, examples))
        ]
    model = cellsel_core.train(drawn_examples(dataset, "outlines-a"))
    return [model.segment(example.plane) for example in examples]


class Study:
    """A set, cut into patches once. Each trial ranks them afresh, as another seed would."""

    def __init__(self, dataset, arguments):
        examples, self._rng = true_examples(dataset, "test"), np.random.default_rng(0)
        fields = [
            Field(
                example,
                *(judged(cells, example.marks.complete) for cells in (found, true_cells(example))),
                self._rng,
            )
            for example, found in zip(examples, found_in(examples, dataset, arguments), strict=True)
        ]
        self.cells = sum(len(field.true) for field in fields)
        copies = max(1, math.ceil(arguments.at_least / self.cells))
        self._fields = {str(at): field for at, field in enumerate(fields * copies)}
        self._planes = {key: PlaneCount(len(f.found), len(f.found)) for key, f in self._fields.items()}
        areas = [cell.area for field in fields for cell in field.found]
        self.true, self.bias = self.cells * copies, len(areas) / self.cells - 1
        sample = Sample(0, typical_diameter_px(np.array(areas)))
        self._sample = sample.covering({key: f.plane for key, f in self._fields.items()}, most=sys.maxsize)
        self._rates = np.array([patch.rate for patch in self._sample.patches])

    def trial(self):
        """The estimate after each number of checked cells."""
        ranks = self._rng.random(len(self._rates)) / self._rates
        waiting = (self._sample.patches[at]._replace(rank=ranks[at]) for at in ranks.argsort())
        patches, counts, cells, most = [next(waiting)], {}, 0, min(len(ranks), MAX_PATCHES)
        for wanted in CHECKED_CELLS:
            while len(counts) < most and (cells < wanted or len(counts) < MIN_PATCHES):
                patch = patches[-1]
                counts[patch.number] = self._fields[patch.plane].count(patch.box)
                cells += counts[patch.number].true
                patches += islice(waiting, 1)
            sample = replace(self._sample, patches=patches, truths=dict.fromkeys(counts))
            yield Estimate.of(sample, self._planes, counts)


def figures(trials, true):
    """The patches checked, the share of trials that hold the truth, and half the interval's width."""
    totals = np.array([estimate.total for estimate in trials])
    return (
        np.median([estimate.patches for estimate in trials]),
        np.mean((totals[:, 1] <= true) & (true <= totals[:, 2])),
        np.median(totals[:, 2] - totals[:, 1]) / 2 / true,
    )


def rows(arguments):
    def shown(numbers):
        return [text for n, holds, width in numbers for text in (f"{n:.0f}", f"{holds:.1%}", f"±{width:.1%}")]

    everything = []
    for dataset in sets_with("outlines-a", arguments.sets or ()):
        study = Study(dataset, arguments)
        trials = [list(study.trial()) for _ in range(arguments.trials)]
        everything.append([figures(each, study.true) for each in zip(*trials, strict=True)])
        yield f"`{dataset.name}`", f"{study.cells:,}", f"{study.bias:+.1%}", *shown(everything[-1])
    yield "Mean", "", "", *shown(np.mean(everything, axis=0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    found = parser.add_mutually_exclusive_group()
    found.add_argument("--labels", type=Path, metavar="DIR")
    found.add_argument("--errors", choices=ERRORS)
    parser.add_argument("--sets", nargs="+", metavar="NAME")
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--at-least", type=int, default=3000, metavar="CELLS")
    columns = [f"{what}, {cells} cells" for cells in CHECKED_CELLS for what in ("Patches", "Holds", "Width")]
    print_table(["Set", "Cells", "Count off by", *columns], rows(parser.parse_args()))
