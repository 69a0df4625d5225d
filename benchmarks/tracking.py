"""Train on about 50 dots, track the Cell Tracking Challenge's sequences, and score the lineages.

Unzip the Challenge's 2-D training sets into CELLSEL_DATA, so that it has Fluo-N2DL-HeLa/02_GT and so on.
"""

import shutil
import sys

import numpy as np
import tifffile
from commands import cellsel, trained
from labelled import cells_of, data_folder, parser_of, print_means, rows_of, run_trials
from prepare import write_complete, write_dots

from cellsel_core.files.ctc import read_ctc, score_ctc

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


def trial(truth, draw, scratch):
    """Only the frames that have truth are tracked."""
    frames, markers = scratch / "frames", sorted(truth.glob("man_track*.tif"))
    sequence, rng = truth.parents[1] / truth.parent.name.removesuffix("_GT"), np.random.default_rng(draw)
    names = [path.stem.replace("man_track", "t") for path in markers]
    frames.mkdir()
    for name in names:
        shutil.copy(sequence / f"{name}.tif", frames)
    for t in np.linspace(0, len(names) - 1, MARKED_FRAMES, dtype=int):
        write_marks(scratch / "marks" / names[t], tifffile.imread(markers[t]), rng)
    cellsel("track", frames, *trained(frames, scratch / "marks", scratch), "-o", scratch / "out")
    scores = score_ctc(scratch / "out", truth)
    true = [t.last_frame + 1 - t.first_frame for t in read_ctc(truth).lineage if t.parent and t.daughters]
    found = [
        float(text) for row in rows_of(scratch / "out" / "tracks.csv") if (text := row["cycle_time_frames"])
    ]
    cycles = (np.mean(found), np.mean(true)) if found and true else (np.nan, np.nan)
    return [*(scores[key] or 0 for key in (*MEASURES.values(), "true_divisions")), *cycles]


def main():
    parser = parser_of(__doc__)
    parser.add_argument("--sequence", default="02", help="tracking was tuned on 01")
    parser.add_argument("--draws", type=int, default=3, help="how many draws of dots to average")
    given = parser.parse_args()
    truths = sorted(data_folder().glob(f"**/{given.sequence}_GT/TRA"))
    truths = [truth for truth in truths if not given.sets or truth.parts[-3] in given.sets]
    if len(truths) < max(1, len(given.sets)):
        sys.exit(f"{data_folder()} lacks a set's {given.sequence}_GT/TRA: see docs/benchmarks.md.")
    draws = range(given.draws)
    results = run_trials(trial, [(truth, draw) for truth in truths for draw in draws], given.jobs)
    rows = {truth.parts[-3]: np.mean([results[truth, draw] for draw in draws], axis=0) for truth in truths}
    header = ["Sequence", *MEASURES, "True divisions", "Mean cycle, in frames", "True mean cycle"]
    print_means(header, rows, [".3f", ".3f", ".3f", ".2f", ".0f", ".1f", ".1f"])


if __name__ == "__main__":
    main()
