"""Train on about 50 dots, track the Cell Tracking Challenge's sequences, and score the lineages.

Unzip the Challenge's 2-D training sets into CELLSEL_DATA, so that it has Fluo-N2DL-HeLa/02_GT and so on.
"""

import shutil
import sys

import numpy as np
import tifffile
from commands import cellsel, trained
from labelled import cells_of, data_folder, parser_of, print_means, run_trials
from prepare import write_complete, write_dots

from cellsel_core.files.ctc import score_ctc

MARKED_FRAMES, DOTS_A_FRAME, MARGIN_PX = 4, 12, 30
MEASURES = {"TRA": "TRA", "DET": "DET", "LNK": "LNK", "Division F1": "division_f1"}


def write_marks(stem, markers, rng):
    """Dot the cells of a square around a random one. The truth leaves out cells near the frame's edge."""
    dots = np.array([cell.region.centre for cell in cells_of(markers)])
    middle = dots[rng.integers(len(dots))]
    half_side = 4 + max(sorted(np.abs(dots - middle).max(axis=1))[:DOTS_A_FRAME])
    axes = zip(np.indices(markers.shape), middle, markers.shape, strict=True)
    area = np.all(
        [(abs(at - mid) <= half_side) & (at >= MARGIN_PX) & (at < end - MARGIN_PX) for at, mid, end in axes],
        axis=0,
    )
    write_dots(stem, [dot.round(1) for dot in dots if area[round(dot[0]), round(dot[1])]])
    write_complete(stem, area)


def trial(truth, scratch):
    """Only the frames that have truth are tracked."""
    frames, markers = scratch / "frames", sorted(truth.glob("man_track*.tif"))
    sequence, rng = truth.parents[1] / truth.parent.name.removesuffix("_GT"), np.random.default_rng(0)
    names = [path.stem.replace("man_track", "t") for path in markers]
    frames.mkdir()
    for name in names:
        shutil.copy(sequence / f"{name}.tif", frames)
    for t in np.linspace(0, len(names) - 1, MARKED_FRAMES, dtype=int):
        write_marks(scratch / "marks" / names[t], tifffile.imread(markers[t]), rng)
    cellsel("track", frames, *trained(frames, scratch / "marks", scratch), "-o", scratch / "out")
    scores = score_ctc(scratch / "out", truth)
    return [scores[key] or 0 for key in (*MEASURES.values(), "true_divisions")]


def main():
    parser = parser_of(__doc__)
    parser.add_argument("--sequence", default="02", help="tracking was tuned on 01")
    given = parser.parse_args()
    truths = sorted(data_folder().glob(f"**/{given.sequence}_GT/TRA"))
    cases = [(truth,) for truth in truths if not given.sets or truth.parts[-3] in given.sets]
    if len(cases) < max(1, len(given.sets)):
        sys.exit(f"{data_folder()} lacks a set's {given.sequence}_GT/TRA: see docs/benchmarks.md.")
    rows = {truth.parts[-3]: row for (truth,), row in run_trials(trial, cases, given.jobs).items()}
    print_means(["Sequence", *MEASURES, "True divisions"], rows, [".3f", ".3f", ".3f", ".2f", ".0f"])


if __name__ == "__main__":
    main()
