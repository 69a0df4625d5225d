"""Train StarDist and CellSel on the same marks, score them, and time them in one run.

    python benchmarks/peers/compare.py WORK train [--sets ...] [--peers ...]
    python benchmarks/peers/compare.py WORK time [--peers ...] [--cores ...] [--batch IMAGES]

Each peer is installed from PyPI in an environment of its own under WORK, and is trained from scratch:
no pretrained weights are fetched.
"""

import argparse
import os
import subprocess
import sys
import time
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import ndimage

sys.path.insert(0, str(Path(__file__).parents[1]))

from commands import CELLSEL, copies
from labelled import drawn_examples, f1_scores, print_table, sets_with, true_cells, true_examples
from worker import TIMED_SET

from cellsel_core import Cells, train

REQUIREMENTS = {
    "stardist": ["stardist>=0.9,<0.10", "tensorflow-cpu"],
}


def python_of(peer, work):
    python = work / peer / "bin" / "python"
    if not python.exists():
        venv.create(work / peer, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *REQUIREMENTS[peer]], check=True)
    return python


def run_worker(python, peer, action, folder, cores):
    """The seconds that the worker reports."""
    command = [python, Path(__file__).with_name(f"with_{peer}.py"), action, folder]
    return float(output_of(command, cores, is_pinned=action == "time").split()[-1])


def output_of(command, cores, is_pinned=True):
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"), str(cores))
    pinning = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))] * is_pinned
    return subprocess.check_output([*pinning, *command], env=os.environ | threads, text=True)


def seconds_in_a_batch(images, model, count, cores):
    """For each of `count` images: the whole of `cellsel run`, from its start to its last file."""
    with TemporaryDirectory() as scratch:
        folder = copies(sorted(images.iterdir()), Path(scratch, "images"), count)
        start = time.perf_counter()
        output_of([*CELLSEL, "run", folder, "--model", model, "-o", Path(scratch, "out")], cores)
        return (time.perf_counter() - start) / count


def hand_over(dataset, folder):
    """Save the marked images, their labels and complete areas, and the test images, for the peers."""
    examples, tests = drawn_examples(dataset, "outlines-a"), true_examples(dataset, "test")
    arrays = {f"test_{n:02}": np.moveaxis(test.plane.pixels(), 0, -1) for n, test in enumerate(tests)}
    for n, example in enumerate(examples):
        labels = true_cells(example).labels()
        complete = np.any([area.mask_in(example.plane.box) for area in example.marks.complete], axis=0)
        arrays |= {f"image_{n}": np.moveaxis(example.plane.pixels(), 0, -1), f"labels_{n}": labels}
        arrays[f"areas_{n}"] = ndimage.label(complete)[0]
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "marks.npz", **arrays)
    return examples, tests


def train_all(dataset, work, peers):
    folder = work / "sets" / dataset.name
    examples, tests = hand_over(dataset, folder)
    row = [f"`{dataset.name}`"]
    for peer in peers:
        if peer == "cellsel":
            start, model = time.process_time(), train(examples)
            seconds = time.process_time() - start
            model.save(folder / "model.cellsel")
            found = [model.segment(test.plane) for test in tests]
        else:
            seconds = run_worker(python_of(peer, work), peer, "train", folder, cores=1)
            with np.load(folder / f"{peer}.npz") as labels:
                found = [Cells.from_labels(labels[name]) for name in labels]
        row.append("{:.3f} / {:.3f} ({:.0f} s)".format(*f1_scores(found, tests), seconds))
    return row


def time_all(work, peers, core_counts, batch):
    """Both of CellSel's times are set beside the peers' segmenting alone."""
    folder, rows = work / "sets" / TIMED_SET, []
    others = [peer for peer in peers if peer != "cellsel"]
    for cores in core_counts:
        theirs = [run_worker(python_of(peer, work), peer, "time", folder, cores) for peer in others]
        jobs = {
            "`Model.segment`": run_worker(sys.executable, "cellsel", "time", folder, cores),
            f"`cellsel run`, an image of {batch:,}": seconds_in_a_batch(
                sets_with("outlines-a", [TIMED_SET])[0] / "test", folder / "model.cellsel", batch, cores
            ),
        }
        for job, ours in jobs.items():
            ratios = (f"{each:.3f} s ({each / ours:.1f}x)" for each in theirs)
            rows.append([job, cores, f"{ours:.3f} s", *ratios])
    print_table(["Job", "Cores", "cellsel", *others], rows)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path)
    parser.add_argument("action", choices=("train", "time"))
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--peers", nargs="+", default=["cellsel", *REQUIREMENTS])
    parser.add_argument("--cores", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--batch", type=int, default=1000, metavar="IMAGES")
    arguments = parser.parse_args()
    if arguments.action == "time":
        return time_all(arguments.work, arguments.peers, arguments.cores, arguments.batch)
    datasets = sets_with("outlines-a", arguments.sets or ())
    print("F1 / tight F1 (CPU seconds of training)")
    for dataset in datasets:
        print_table(["Set", *arguments.peers], [train_all(dataset, arguments.work, arguments.peers)])
    return None


if __name__ == "__main__":
    main()
