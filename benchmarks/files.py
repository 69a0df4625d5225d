"""Time to write, read and measure cells, from one small image to a whole section.

python benchmarks/files.py [--section]
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from cellsel_core.cells import Cell, Cells
from cellsel_core.files import read_cells, write_labels, write_rois, write_table
from cellsel_core.geometry import Region
from cellsel_core.images.plane import PixelSize, Plane
from cellsel_core.measure import measure_cells

PITCH = 40


def scene(count, shape):
    """Ellipses of 14 to 36 px on a grid, one in twenty with a hole, over noise that takes no memory."""
    rng = np.random.default_rng(0)
    rows, columns = np.mgrid[-18:19, -18:19]
    masks = []
    for number in range(200):
        (a, b), angle = rng.uniform(7, 18, 2), rng.uniform(0, np.pi)
        along, across = (
            rows * np.cos(angle) + columns * np.sin(angle),
            columns * np.cos(angle) - rows * np.sin(angle),
        )
        reach = (along / a) ** 2 + (across / b) ** 2
        masks.append(Region.from_mask((reach < 1) & (reach >= 0.1 * (number % 20 == 0))).mask)
    places = (divmod(index, shape[1] // PITCH) for index in range(count))
    cells = (Cell(n + 1, Region(r * PITCH, c * PITCH, masks[n % 200])) for n, (r, c) in enumerate(places))
    noise = np.broadcast_to(rng.integers(0, 4096, (2, 1, shape[1]), np.uint16), (2, *shape))
    return Cells(shape, tuple(cells)), Plane.from_array(noise, axes="CYX", pixel_size=PixelSize(0.5, 0.5))


def timed(job):
    start = time.process_time()
    result = job()
    return result, time.process_time() - start


def row(count, shape, folder):
    cells, plane = scene(count, shape)
    columns, measuring = timed(lambda: measure_cells(cells, plane))
    _, table = timed(lambda: write_table(folder / "cells.csv", columns))
    _, labels_out = timed(lambda: write_labels(folder / "labels.tif", cells, plane.pixel_size))
    _, rois_out = timed(lambda: write_rois(folder / "rois.zip", cells))
    same_labels, labels_in = timed(lambda: read_cells(folder / "labels.tif", plane))
    assert same_labels == cells
    del same_labels
    same_rois, rois_in = timed(lambda: read_cells(folder / "rois.zip", plane))
    assert same_rois == cells
    times = " | ".join(f"{each:.3f}" for each in (measuring, table, labels_out, rois_out, labels_in, rois_in))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"| {count:,} | {shape[1]} x {shape[0]} | {times} | {peak:.0f} |"


def main():
    sizes = [(130, (520, 696)), (10_000, (4000, 4000)), (100_000, (10_000, 16_000))]
    if "--section" in sys.argv:
        sizes.append((200_000, (16_000, 20_000)))
    print("CPU seconds on one core; two channels.\n")
    print(
        "| Cells | Pixels | Measure | Table | Write labels | Write ROIs | Read labels | Read ROIs | Peak MB |"
    )
    print("|---" * 9 + "|")
    with tempfile.TemporaryDirectory() as folder:
        row(*sizes[0], Path(folder))  # Pays for the imports.
        for count, shape in sizes:
            print(row(count, shape, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
