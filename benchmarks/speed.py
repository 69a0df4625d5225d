"""Time training and segmenting on `nuclei-fluo`, through the command line and through Python."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat

import numpy as np
from commands import copies, peak_megabytes
from labelled import print_table, sets_with

from cellsel_core import Model, read_plane


def whole_process(*words):
    start = time.perf_counter()
    megabytes = peak_megabytes(*words)
    return f"{time.perf_counter() - start:.2f} s", f"{megabytes:,.0f} MB"


def segmenting(model, planes, threads):
    """The median over the planes of each one's best of three, warm."""
    import torch

    torch.set_num_threads(threads)
    seconds = [min(repeat(lambda plane=plane: model.segment(plane), number=1, repeat=3)) for plane in planes]
    return f"{np.median(seconds):.3f} s", ""


def main():
    (dataset,) = sets_with("outlines-a", ["nuclei-fluo"])
    images = sorted((dataset / "test").iterdir())
    rows = [["`cellsel --help`", *whole_process("--help")]]
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "model.cellsel")
        for draw in "dots", "outlines":
            words = "train", dataset / "train", "--marks", dataset / "marks" / f"{draw}-a", "-o", path
            rows.append([f"`cellsel train`, 50 {draw}", *whole_process(*words)])
        for title, folder in (
            ("one image", images[0]),
            ("300 images", copies(images, Path(scratch, "many"), 300)),
        ):
            words = "run", folder, "--model", path, "-o", Path(scratch, title)
            rows.append([f"`cellsel run`, {title}", *whole_process(*words)])
        model = Model.load(path)
    planes = [read_plane(image) for image in images]
    large = np.pad(planes[0].pixels()[0], [(0, 4096 - side) for side in planes[0].shape], mode="symmetric")
    rows += [
        ["`Model.segment`, one core", *segmenting(model, planes, 1)],
        ["`Model.segment`, two cores", *segmenting(model, planes, 2)],
        ["`Model.segment`, 4096 x 4096, two cores", *segmenting(model, [large], 2)],
    ]
    print_table(["Job", "Time", "Peak memory"], rows)


if __name__ == "__main__":
    main()
