"""Repeat Table 1 of Funke, Hamprecht and Zhang (2015) on sets with outlines: three losses, five measures.

Each draw of marks on each set takes about half a minute on one core.
"""

import argparse
from collections import defaultdict

import numpy as np
from labelled import drawn_examples, sets_with, true_cells, true_examples

from cellsel_core.evaluation.compare import evaluate
from cellsel_core.evaluation.scores import Scores
from cellsel_core.segmentation.settings import Settings
from cellsel_core.segmentation.training import marked_crops_of, starting_model, tuned_models, with_learner

ROWS = {
    **{loss: Settings("topological", {"loss": loss}) for loss in ("hamming", "cover", "topological")},
    "`auto`": Settings(),
}
COLUMNS = {
    "VOI split": "voi_split",
    "VOI merge": "voi_merge",
    "VOI": "voi",
    "FP": "ted_false_positives",
    "FN": "ted_false_negatives",
    "Splits": "ted_splits",
    "Merges": "ted_merges",
    "TED": "ted",
    "Precision": "precision",
    "Recall": "recall",
    "F": "f_score",
    "Dice": "dice",
    "Overlap": "area_overlap",
    "F1, IoU > 0.5": "f1_iou_0.50",
}


def score(model, example):
    return evaluate(model.segment(example.plane), true_cells(example), complete=example.marks.complete)


def rows_of_one_draw(dataset, draw, tests):
    """The rows share one fine-tuned network."""
    examples = drawn_examples(dataset, f"outlines-{draw}")
    start = starting_model(examples, Settings())
    windows = marked_crops_of(start, examples)
    *_, tuned = tuned_models(start, windows)
    for name, settings in ROWS.items():
        model = with_learner(tuned, settings, windows)
        figures = Scores.pooled([score(model, example) for example in tests]).figures()
        yield name, [figures[column] or 0 for column in COLUMNS.values()]


def print_row(dataset, name, runs):
    means = zip(COLUMNS.values(), np.mean(runs, axis=0), strict=True)
    shown = (f"{value:.0f}" if column.startswith("ted") else f"{value:.3f}" for column, value in means)
    print(f"| {dataset} | {name} | {' | '.join(shown)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", help="default: every set with outlines")
    parser.add_argument("--draws", default="a", help="which fixed draws of marks to average")
    args = parser.parse_args()

    print(f"| Set | Loss | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 2)}|")
    overall = defaultdict(list)
    for dataset in sets_with("outlines-a", args.sets):
        runs, tests = defaultdict(list), true_examples(dataset, "test")
        for draw in args.draws:
            for name, figures in rows_of_one_draw(dataset, draw, tests):
                runs[name].append(figures)
                overall[name].append(figures)
        for name in ROWS:
            print_row(f"`{dataset.name}`", name, runs[name])
    for name in ROWS:
        print_row("mean", name, overall[name])


if __name__ == "__main__":
    main()
