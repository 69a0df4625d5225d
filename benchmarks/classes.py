"""Teach classes from 20 examples of each, and score those of the cells that are found in the test images."""

import numpy as np
import tifffile
from commands import cellsel, trained
from labelled import parser_of, print_means, rows_of, run_trials, sets_with
from skimage.segmentation import expand_labels
from sklearn.metrics import f1_score

REACH_PX = 3
"""How far from a true cell's dot the found cell may lie."""


def trial(dataset, draw, scratch):
    marks, out = dataset / "marks" / f"classes-{draw}", scratch / "out"
    taught = sorted({row["class"] for table in marks.glob("*.csv") for row in rows_of(table)} - {""})
    cellsel("run", dataset / "test", *trained(dataset / "train", marks, scratch, "--classes"), "-o", out)
    classes = {(row["image"], int(row["cell"])): row["class"] for row in rows_of(out / "cells.csv")}
    pairs = []
    for image in (dataset / "test").iterdir():
        labels = expand_labels(tifffile.imread(out / "labels" / f"{image.stem}.tif"), REACH_PX)
        for row in rows_of(dataset / "test-classes" / f"{image.stem}.csv"):
            if row["class"] in taught:
                pairs.append((row["class"], classes.get((image.name, labels[int(row["y"]), int(row["x"])]))))
    true, given = np.array([pair for pair in pairs if pair[1] is not None]).T
    share_error = sum(abs(np.mean(true == name) - np.mean(given == name)) for name in taught) / 2
    return f1_score(true, given, labels=taught, average="macro"), share_error, len(true) / len(pairs)


def main():
    parser = parser_of(__doc__)
    parser.add_argument("--draws", default="abc", help="the draws of marks to average")
    given = parser.parse_args()
    datasets = sets_with("classes-a", given.sets)
    results = run_trials(trial, [(dataset, draw) for dataset in datasets for draw in given.draws], given.jobs)
    rows = {each.name: np.mean([results[each, draw] for draw in given.draws], axis=0) for each in datasets}
    print_means(
        ["Set", "Macro F1", "Error in the classes' shares", "Cells found"], rows, [".3f", ".3f", ".0%"]
    )


if __name__ == "__main__":
    main()
