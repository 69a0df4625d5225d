"""Train and run the `cellsel` command on each set's fixed draws of marks, and print the accuracy tables.

Each training takes about 15 s of one core. All sets, tasks and draws are 216 trainings.
"""

from itertools import pairwise

import numpy as np
import tifffile
from commands import cellsel, trained
from labelled import (
    cells_of,
    figures_of,
    judged,
    parser_of,
    print_means,
    print_table,
    rows_of,
    run_trials,
    sets_with,
    tolerance_of,
    truth_of,
)

from cellsel_core.evaluation.compare import evaluate
from cellsel_core.evaluation.overlap import Overlaps

F1, TIGHT, COUNT_ERROR = range(3)
COLUMNS = {
    "outlines": (F1, TIGHT, COUNT_ERROR),
    "mixed": (F1,),
    "dots": (F1, COUNT_ERROR),
    "scattered": (F1,),
    "untrained": (F1,),
}
CHANNELS = {"pairs-neuroblastoma": ("--channel", 1, "--channel", 2)}
HELD_OUT = (
    "adipocytes",
    "blood-classes",
    "colon-classes",
    "ecoli-phase",
    "hela-flat",
    "organoids",
    "yeast-dirty",
)
"""The simulator and the outlining of dots were developed without these."""
CONFIDENCES = 0, 0.6, 0.8, 0.9, 0.97, 1


def trial(dataset, task, draw, options, scratch):
    """The figures; and with outlines, each found cell's confidence and whether it is right."""
    words, out, parts, verdicts = CHANNELS.get(dataset.name, ()), scratch / "out", [], []
    if draw:
        words = trained(dataset / "train", dataset / "marks" / f"{task}-{draw}", scratch, *words, *options)
    cellsel("run", dataset / "test", *words, "-o", out)
    confidences = {(row["image"], int(row["cell"])): row["confidence"] for row in rows_of(out / "cells.csv")}
    for image in sorted((dataset / "test").iterdir()):
        truth, complete = truth_of(dataset, image.stem)
        found = judged(cells_of(tifffile.imread(out / "labels" / f"{image.stem}.tif")), complete)
        parts.append(evaluate(found, truth, tolerance=tolerance_of(dataset), edit_distance=False))
        if task == "outlines":
            overlaps = Overlaps.between(truth.labels(), found.labels())
            right = set(overlaps.found[overlaps.of_cells & (overlaps.iou > 0.5)])
            verdicts += [(float(confidences[image.name, cell.id]), cell.id in right) for cell in found]
    return figures_of(parts), verdicts


def print_accuracy(results, datasets):
    tasks = [task for task in COLUMNS if any(case[0] in datasets and case[1] == task for case in results)]
    columns = [(task, figure) for task in tasks for figure in COLUMNS[task]]
    rows = {
        dataset.name: [
            np.mean(
                [figures[figure] for case, (figures, _) in results.items() if case[:2] == (dataset, task)]
            )
            for task, figure in columns
        ]
        for dataset in datasets
    }
    if columns:
        header = ["F1", *((f"`{task}`", "tight", "count error")[figure] for task, figure in columns)]
        formats = [".1%" if figure == COUNT_ERROR else ".3f" for _, figure in columns]
        print_means(header, rows, formats, [("Mean of †", HELD_OUT)])


def print_doubt(trials):
    confidence, is_right = np.concatenate(trials).T
    bands = np.digitize(confidence, CONFIDENCES[1:-1])
    rows = [
        [
            f"{low:.2f} to {high:.2f}",
            band.sum(),
            f"{confidence[band].mean():.2f}",
            f"{is_right[band].mean():.2f}",
        ]
        for number, (low, high) in enumerate(pairwise(CONFIDENCES))
        if (band := bands == number).any()
    ]
    print_table(["Confidence", "Cells", "Mean confidence", "Right"], rows)
    least_certain = (sorted(each, key=lambda verdict: verdict[0])[: len(each) // 10] for each in trials)
    caught = sum(not right for each in least_certain for _, right in each)
    print(f"The least certain tenth of each set holds {caught} of the {(is_right == 0).sum()} wrong cells.")


def main():
    parser = parser_of(__doc__)
    parser.add_argument("--tasks", nargs="+", choices=COLUMNS, default=list(COLUMNS))
    parser.add_argument("--draws", default="abc", help="the draws of marks to average")
    parser.add_argument("--method", default="auto")
    given = parser.parse_args()
    datasets = sets_with("dots-a", given.sets)
    cases = [
        (dataset, task, draw, ("--method", given.method))
        for dataset in datasets
        for task in given.tasks
        if task not in ("outlines", "mixed") or not tolerance_of(dataset)
        for draw in ([None] if task == "untrained" else given.draws)
    ]
    results = run_trials(trial, cases, given.jobs)
    print_accuracy(results, [dataset for dataset in datasets if not tolerance_of(dataset)])
    print_accuracy(results, [dataset for dataset in datasets if tolerance_of(dataset)])
    if verdicts := [each for _, each in results.values() if each]:
        print_doubt(verdicts)


if __name__ == "__main__":
    main()
