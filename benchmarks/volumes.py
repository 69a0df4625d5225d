"""Find the cells of z-stacks in 3-D: from outlined slices, from dots, and with no marks."""

import tifffile
from commands import cellsel, trained
from labelled import cells_of, figures_of, parser_of, print_means, run_trials, sets_with

from cellsel_core.evaluation.compare import evaluate

TASKS = "slices", "dots", "untrained"


def trial(dataset, task, scratch):
    words = "--z", "3d"
    if task != "untrained":
        words += trained(dataset / "train", dataset / "marks" / task, scratch, *words)
    cellsel("run", dataset / "test", *words, "-o", scratch / "out")
    pairs = ((scratch / "out" / "labels" / truth.name, truth) for truth in (dataset / "test-truth").iterdir())
    return figures_of([evaluate(*(cells_of(tifffile.imread(path)) for path in pair)) for pair in pairs])


def main():
    parser = parser_of(__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    given = parser.parse_args()
    datasets, tasks = sets_with("slices", given.sets), given.tasks
    results = run_trials(trial, [(dataset, task) for dataset in datasets for task in tasks], given.jobs)
    rows = {each.name: [figure for task in tasks for figure in results[each, task]] for each in datasets}
    header = ["F1", *(title for task in tasks for title in (f"`{task}`", "tight", "count error"))]
    print_means(header, rows, [".3f", ".3f", ".0%"] * len(tasks))


if __name__ == "__main__":
    main()
