"""Download the labelled sets from their public repositories, and write them into CELLSEL_DATA.

choices.json has what we chose: each set's training and test images, and the fixed draws of marks. For an
image of a draw it lists complete `areas` (top, left, bottom, right), the cells that have `outlines`, the
`slices` that are outlined whole, and `dots`. A dot is a cell's number, the offset from that cell's centre
along each axis, and in a draw of classes 1 if it carries the cell's class.
"""

import argparse
import csv
import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import imageio.v3 as iio
import numpy as np
import tifffile
from labelled import data_folder
from scipy import ndimage
from sources import SOURCES, read

CHOICES = Path(__file__).with_name("choices.json")


def download(source, patterns, folder):
    """Check out only the files that match, without the repository's history."""
    folder.mkdir()
    for words in (
        ("init", "--quiet"),
        ("config", "core.longpaths", "true"),
        ("remote", "add", "origin", f"https://github.com/{source.repository}.git"),
        ("sparse-checkout", "set", "--no-cone", *(f"/{pattern}" for pattern in patterns)),
        ("fetch", "--quiet", "--depth=1", "--filter=blob:none", "origin", source.commit),
        ("checkout", "--quiet", source.commit),
    ):
        subprocess.run(["git", "-C", folder, *words], check=True)


def write_image(stem, pixels, voxel_um=None):
    stem.parent.mkdir(parents=True, exist_ok=True)
    if voxel_um:
        metadata, resolution = {"axes": "ZYX", "spacing": voxel_um[0], "unit": "um"}, [1 / voxel_um[1]] * 2
        tifffile.imwrite(f"{stem}.tif", pixels, imagej=True, metadata=metadata, resolution=resolution)
    elif pixels.ndim == 3 and len(pixels) == 2:
        tifffile.imwrite(f"{stem}.tif", pixels, imagej=True, metadata={"axes": "CYX", "mode": "composite"})
    else:
        iio.imwrite(f"{stem}.png", pixels)


def write_complete(stem, area):
    write_image(Path(f"{stem}.complete"), area.astype(np.uint8) * 255)


def write_dots(stem, dots, classes=None):
    """Files have x, y and then z, and count slices from 1."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    ndim = np.shape(dots)[1]
    rows = [[*"xyz"[:ndim]], *([f"{at:g}" for at in dot[::-1] + np.array([0, 0, 1])[:ndim]] for dot in dots)]
    if classes:
        rows = [[*row, name] for row, name in zip(rows, ["class", *classes], strict=True)]
    with Path(f"{stem}.csv").open("w", encoding="ascii", newline="") as file:
        csv.writer(file).writerows(rows)


def centres(truth):
    if truth.labels is None:
        return truth.dots
    labels = truth.labels
    return np.round(ndimage.center_of_mass(labels > 0, labels, range(1, labels.max() + 1)))


def write_marks(stem, truth, areas=None, outlines=None, dots=None, slices=()):
    if areas:
        is_inside = np.zeros((truth.image if truth.labels is None else truth.labels).shape[:2], bool)
        for top, left, bottom, right in areas:
            is_inside[top:bottom, left:right] = True
        write_complete(stem, is_inside if truth.complete is None else is_inside & truth.complete)
    if outlines:
        write_image(stem, (truth.labels * np.isin(truth.labels, outlines)).astype(np.uint16))
    if dots:
        middles, dots = centres(truth), np.array(dots)
        cells, (offsets, flags) = dots[:, 0] - 1, np.hsplit(dots[:, 1:], [middles.shape[1]])
        classes = (
            [truth.classes[cell] * flag for cell, (flag,) in zip(cells, flags, strict=True)]
            if flags.size
            else None
        )
        write_dots(stem, middles[cells] + offsets, classes)
    for number in slices:
        section = truth.labels[number - 1]
        write_image(Path(f"{stem}_z{number}"), section.astype(np.uint16))
        write_complete(f"{stem}_z{number}", np.ones_like(section))


def write_truth(stem, truth):
    if truth.labels is None:
        write_dots(stem, truth.dots)
    else:
        write_image(stem, truth.labels.astype(np.uint16), truth.voxel_um)
    if truth.complete is not None:
        write_complete(stem, truth.complete)


def build(source, chosen, checkout, folder):
    files = {
        (split, name): source.files(name, split) for split in ("train", "test") for name in chosen[split]
    }
    download(source, sorted({pattern for patterns in files.values() for pattern in patterns}), checkout)
    for (split, name), patterns in files.items():
        truth = source.convert(name, *(next(checkout.glob(pattern)) for pattern in patterns))
        write_image(folder / split / name, truth.image, truth.voxel_um)
        write_truth(folder / f"{split}-truth" / name, truth)
        for place, marks in chosen["marks"].items():
            if name in marks:
                write_marks(folder / place / name, truth, **marks[name])
    if source.tolerance_px:
        (folder / "tolerance").write_text(f"{source.tolerance_px}\n", "ascii")
    origin = f"https://github.com/{source.repository}/tree/{source.commit}"
    credit = (
        f"Made by: {source.credit}\n\nTerms: {source.terms or 'none stated'}\n\nConverted from: {origin}\n"
    )
    (folder / "SOURCE.md").write_text(credit, "utf-8")


def digest(folder):
    """Of all the images, truth and marks. It goes by their values, which no encoder's version changes."""
    parts = ("train", "test", "train-truth", "test-truth", "test-classes", "marks")
    paths = {
        path.relative_to(folder).as_posix(): path for part in parts for path in (folder / part).rglob("*.*")
    }
    summed = hashlib.sha256()
    for name, path in sorted(paths.items()):
        if path.suffix == ".csv":
            summed.update(repr((name, path.read_text("ascii").split())).encode())
        else:
            pixels = read(path)
            summed.update(repr((name, pixels.shape, pixels.dtype.name)).encode() + pixels.tobytes())
    return summed.hexdigest()[:16]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", help="default: all whose makers state terms that allow research")
    parser.add_argument("--unlicensed", action="store_true", help="also those whose makers state no terms")
    given, choices, differing = parser.parse_args(), json.loads(CHOICES.read_bytes()), []
    offered = sorted(name for name, source in SOURCES.items() if source.terms or given.unlicensed)
    if others := set(given.sets) - set(offered):
        parser.error(f"{others.pop()} is none of {', '.join(offered)}; --unlicensed offers more")
    (data := data_folder()).mkdir(parents=True, exist_ok=True)
    for name in given.sets or offered:
        folder = data / name
        if not folder.exists():
            with TemporaryDirectory() as scratch:
                build(SOURCES[name], choices[name], Path(scratch, "git"), Path(scratch, name))
                shutil.move(Path(scratch, name), folder)
        is_same = digest(folder) == choices[name]["digest"]
        differing += [] if is_same else [name]
        verdict = "as published" if is_same else "DIFFERS"
        print(f"{name}: {verdict}. Terms: {SOURCES[name].terms or 'none stated'}", flush=True)
    if differing:
        sys.exit(f"Not the pixels or marks behind the published figures: {', '.join(differing)}.")


if __name__ == "__main__":
    main()
