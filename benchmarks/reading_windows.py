"""Time and peak memory to read every 1024-pixel window of a 20,000 x 16,000 16-bit TIFF.

Run: python benchmarks/reading_windows.py (it writes 640 MB at a time to the temporary folder).
"""

import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile

from cellsel_core.geometry import Box
from cellsel_core.images.reading import open_image

SHAPE, SIDE = (16_000, 20_000), 1024
STORAGE = {
    "contiguous": {},
    "strips, LZW": {"rowsperstrip": 16, "compression": "lzw"},
    "tiles": {"tile": (512, 512)},
    "tiles, deflate": {"tile": (512, 512), "compression": "zlib", "compressionargs": {"level": 1}},
}


def write(path, options):
    patch = np.random.default_rng(0).poisson(100, (1000, 1000)).astype(np.uint16)
    tifffile.imwrite(path, np.tile(patch, (16, 20)), maxworkers=1, **options)


def read(path):
    start = time.process_time()
    with open_image(path) as image:
        plane = image.only_plane()
        for top in range(0, SHAPE[0], SIDE):
            for left in range(0, SHAPE[1], SIDE):
                plane.read(Box(top, left, top + SIDE, left + SIDE).clipped(plane.box))
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    print("| Storage | CPU time (s) | Peak memory (MB) |\n|---|---|---|")
    fresh_processes = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    with tempfile.TemporaryDirectory() as folder, fresh_processes as pool:
        for name, options in STORAGE.items():
            pool.apply(write, (Path(folder, "big.tif"), options))
            seconds, megabytes = pool.apply(read, (Path(folder, "big.tif"),))
            print(f"| {name} | {seconds:.1f} | {megabytes:.0f} |", flush=True)
