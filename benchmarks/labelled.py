"""Reading the labelled sets: `train/`, `test/`, their `-truth/` folders, and draws of marks in `marks/`."""

import argparse
import csv
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import imageio.v3 as iio
import numpy as np
from joblib import Parallel, delayed

from cellsel_core import Cell, Cells, Example, Region, read_plane
from cellsel_core.evaluation.compare import evaluate
from cellsel_core.evaluation.scores import Scores
from cellsel_core.files.marks_folder import find_marks, read_marks


def data_folder():
    if not (name := os.environ.get("CELLSEL_DATA")):
        sys.exit("Set CELLSEL_DATA to the data folder: see docs/benchmarks.md.")
    return Path(name).expanduser()


def sets_with(draw, names=()):
    """The sets that have this draw of marks, at any depth of the data folder; or those of them named."""
    data = data_folder()
    found = {marks.parents[1].name: marks.parents[1] for marks in data.glob(f"**/marks/{draw}")}
    if not found or (missing := set(names) - set(found)):
        which = f"set {missing.pop()}" if found else "set"
        sys.exit(f"{data} has no {which} with the marks {draw}. benchmarks/prepare.py downloads sets.")
    return [found[name] for name in names or sorted(found)]


def parser_of(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="*", help="default: all that serve")
    parser.add_argument("--jobs", type=int, default=-1, help="trials at a time; default: one on each core")
    return parser


def run_trials(trial, cases, jobs):
    """By case, the result of `trial(*case, scratch_folder)`."""

    def run(case):
        with TemporaryDirectory() as scratch:
            return trial(*case, Path(scratch))

    return dict(zip(cases, Parallel(jobs, verbose=5)(map(delayed(run), cases)), strict=True))


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def dots_of(path):
    return [(float(row["y"]), float(row["x"])) for row in rows_of(path)]


def cells_of(labels):
    return Cells.from_labels(labels, ndim=labels.ndim)


def truth_of(dataset, name):
    """A test image's true cells or dots, and the areas in which they are complete."""
    stem = dataset / "test-truth" / name
    dots, labels, area = (Path(f"{stem}{end}") for end in (".csv", ".png", ".complete.png"))
    complete = [Region.from_mask(iio.imread(area) > 0)] if area.exists() else []
    return dots_of(dots) if dots.exists() else cells_of(iio.imread(labels)), complete


def tolerance_of(dataset):
    """In pixels. None if the set's truth is outlines."""
    return float(path.read_text()) if (path := dataset / "tolerance").exists() else None


def figures_of(parts):
    """F1, tight F1 and count error, pooled over the images' `Scores`."""
    figures = Scores.pooled(parts).figures()
    return (
        figures.get("f1_iou_0.50", figures["f_score"]),
        figures.get("f1_iou_0.75", np.nan),
        figures["count_error"],
    )


def examples_in(images, marks):
    paths = [path for path in sorted(images.iterdir()) if find_marks(marks, path)]
    return [Example(plane := read_plane(path), read_marks(marks, path, plane)) for path in paths]


def drawn_examples(dataset, draw):
    return examples_in(dataset / "train", dataset / "marks" / draw)


def true_examples(dataset, split):
    return examples_in(dataset / split, dataset / f"{split}-truth")


def true_cells(example):
    outlines = enumerate(example.marks.outlines, start=1)
    return Cells(example.plane.shape, tuple(Cell(number, region) for number, region in outlines))


def judged(cells, areas):
    """Without the cells that lie mostly outside the labelled area, where an image has one."""
    kept = (c for c in cells if not areas or 2 * sum(map(c.region.overlap, areas)) >= c.region.area)
    return Cells(cells.shape, tuple(kept))


def f1_scores(found, examples):
    """F1 and tight F1, pooled over the images."""
    parts = [
        evaluate(cells, true_cells(example), complete=example.marks.complete, edit_distance=False)
        for cells, example in zip(found, examples, strict=True)
    ]
    return figures_of(parts)[:2]


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def print_means(header, rows, formats, subsets=()):
    """`rows` has figures by name. Means follow: of all, and of each of `subsets`, a title and names."""
    means = {
        title: np.mean(chosen, axis=0)
        for title, names in (("**Mean**", rows), *subsets)
        if (chosen := [row for name, row in rows.items() if name in names])
    }
    titled = {f"`{name}`": row for name, row in rows.items()} | means
    print_table(header, [[title, *map(format, row, formats)] for title, row in titled.items()])
