"""Time `cellsel run --z 3d` on a simulated stack, with its peak memory, and look for seams.

`small` is 64 x 512 x 512 and `dense` 192 x 1024 x 1024, both full of nuclei. `large` is 200 x 2048 x 2048
(1.7 GB on disk), with one dense part and scattered clusters. All repeat one block of cells, so a seam makes
one copy score worse.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import psutil
import tifffile
from commands import CELLSEL

from cellsel_core import Cells
from cellsel_core.evaluation.compare import evaluate
from cellsel_core.files.volume_cells import read_volume_cells
from cellsel_core.geometry import Box
from cellsel_core.maps.simulator.stacks import SimulatedStack, sample_stack

BLOCK = 64, 256, 256
DENSE = list(product((4, 68, 132), (100, 356), (100, 356)))
SIZES = {
    "small": ((64, 512, 512), list(product([0], (0, 256), (0, 256)))),
    "dense": ((192, 1024, 1024), list(product((0, 64, 128), *[range(0, 1024, 256)] * 2))),
    "large": ((200, 2048, 2048), [*DENSE, (20, 1500, 300), (130, 700, 1450), (70, 1750, 1700)]),
}
"""Each stack's shape, and the corners of its blocks."""


def write_stack(path: Path, size: str, block: SimulatedStack) -> None:
    (depth, *shape), corners = SIZES[size]
    rng = np.random.default_rng(0)
    dark = (100 + 10 * rng.poisson(60 * 0.04, 2 * np.prod(shape))).astype(np.uint16)

    def slice_at(z: int) -> np.ndarray:
        pixels = dark[rng.integers(len(dark) // 2) :][: len(dark) // 2].reshape(shape).copy()
        for first, top, left in corners:
            if 0 <= z - first < BLOCK[0]:
                pixels[top : top + BLOCK[1], left : left + BLOCK[2]] = block.image[z - first, 0]
        return pixels

    metadata = {"axes": "ZYX", "unit": "um", "spacing": block.spacing_um[0]}
    tifffile.imwrite(
        path, map(slice_at, range(depth)), shape=(depth, *shape), dtype=np.uint16, imagej=True,
        resolution=(1 / block.spacing_um[1],) * 2, metadata=metadata,
    )  # fmt: skip


def watched(*words: object) -> tuple[float, float, float]:
    """Run the command. Gives wall and CPU seconds, and the peak GB of all its processes together."""
    start, peak, seconds = time.perf_counter(), 0, {}
    run = psutil.Popen([*CELLSEL, *map(str, words)], stdout=subprocess.DEVNULL)
    while run.poll() is None:
        with suppress(psutil.Error):
            processes = [run, *run.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in processes))
            seconds |= {each.pid: sum(each.cpu_times()[:2]) for each in processes}
        time.sleep(0.05)
    if run.returncode:
        sys.exit("The run failed.")
    return time.perf_counter() - start, sum(seconds.values()), peak / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("--folder", type=Path, help="keep the stack and the results here")
    args = parser.parse_args()
    block = sample_stack(0, BLOCK, fade=1)
    with tempfile.TemporaryDirectory() as scratch:
        (folder := args.folder or Path(scratch)).mkdir(parents=True, exist_ok=True)
        write_stack(image := folder / f"{args.size}.tif", args.size, block)
        out = Path(tempfile.mkdtemp(prefix="results-", dir=folder))
        print("{:.1f} s, {:.1f} CPU-s, {:.2f} GB".format(*watched("run", image, "--z", "3d", "-o", out)))
        found = read_volume_cells(out / "labels" / image.name)
    truth, boxes = (
        Cells.from_labels(block.labels, ndim=3),
        [Box.of(BLOCK).moved(*at) for at in SIZES[args.size][1]],
    )
    strays = sum(not any(box.holds(*cell.region.centre) for box in boxes) for cell in found)
    print(f"{len(found)} cells for {len(truth) * len(boxes)}; {strays} outside the blocks. F1 of each block:")
    scores = (evaluate(Cells.from_labels(found.labels(box), ndim=3), truth) for box in boxes)
    print(*(f"{each.figures()['f1_iou_0.50']:.3f}" for each in scores))


if __name__ == "__main__":
    main()
