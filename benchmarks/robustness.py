"""Train on clean images, and count the first four test images of each set with one flaw at a time."""

from dataclasses import dataclass, replace

import imageio.v3 as iio
import numpy as np
import tifffile
from commands import cellsel, trained
from labelled import cells_of, figures_of, parser_of, print_table, rows_of, run_trials, sets_with, truth_of
from scipy.ndimage import gaussian_filter

from cellsel_core.evaluation.compare import evaluate

FLUORESCENT = "nuclei-fluo", "nih3t3-nuclei", "neurons-brain"
GREY = (*FLUORESCENT, "yeast-phase", "hela-flat", "cornea")
BACKGROUND, CONTRAST, WHITE = 3000, 500, 65535


def clean_pixels(path):
    """Every set gets the same levels, so that a flaw is as strong in each."""
    pixels = iio.imread(path)
    signal = pixels - np.median(pixels)
    return BACKGROUND + signal * (CONTRAST / np.percentile(np.abs(signal), 99))


def save(path, pixels):
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, np.clip(pixels, 0, WHITE).round().astype(np.uint16))


@dataclass
class Flawed:
    """Each method gives the pixels with one flaw."""

    pixels: np.ndarray
    labels: np.ndarray
    rng: np.random.Generator

    def __post_init__(self):
        self.diameter = np.sqrt(4 / np.pi * np.median(np.bincount(self.labels.ravel())[1:]))
        place = self.rng.uniform(0.2, 0.8, 2) * self.pixels.shape
        self.distances = np.hypot(*(np.indices(self.pixels.shape) - place[:, None, None]))

    def clean(self):
        return self.pixels

    def speck(self):
        return np.where(self.distances < self.rng.uniform(0.25, 0.6) * self.diameter, WHITE, self.pixels)

    def padding(self):
        extra = np.round(self.rng.uniform(0.3, 0.7, 2) * self.pixels.shape).astype(int)
        return np.pad(self.pixels, np.c_[[0, 0], extra])

    def glow(self):
        sigma = len(self.pixels) / 4
        return self.pixels + self.rng.uniform(2, 4) * CONTRAST * np.exp(-((self.distances / sigma) ** 2) / 2)

    def vignette(self):
        return self.pixels * (1 - self.rng.uniform(0.3, 0.5) * (self.distances / self.distances.max()) ** 2)

    def defocus(self):
        blurred = gaussian_filter(self.pixels, self.rng.uniform(0.08, 0.15) * self.diameter)
        return self.rng.normal(blurred, 8)

    def scale_bar(self):
        pixels, right = self.pixels.copy(), self.pixels.shape[1] - 16
        pixels[-24:-16, right - pixels.shape[1] // 5 : right] = WHITE
        return pixels

    def bright_cells(self):
        is_bright = np.isin(self.labels, 1 + np.flatnonzero(self.rng.random(self.labels.max()) < 0.1))
        gain = self.rng.uniform(8, 20) * gaussian_filter(is_bright.astype(float), 1)
        return self.pixels + gain * (self.pixels - BACKGROUND).clip(0)


FLAWS = "clean", "speck", "padding", "glow", "vignette", "defocus", "scale_bar", "bright_cells"


def trial(dataset, seed, scratch):
    """For each flaw, the F1 and the share of images with a warning."""
    for path in (dataset / "train").iterdir():
        save(scratch / "train" / f"{path.stem}.tif", clean_pixels(path))
    model = trained(scratch / "train", dataset / "marks" / "outlines-a", scratch)
    truths = {path: truth_of(dataset, path.stem) for path in sorted((dataset / "test").iterdir())[:4]}
    rng, figures = np.random.default_rng(seed), np.full((len(FLAWS), 2), np.nan)
    # Without a dye, no cell is many times brighter than its neighbour.
    for number, flaw in enumerate(FLAWS if dataset.name in FLUORESCENT else FLAWS[:-1]):
        for path, (truth, _) in truths.items():
            flawed = Flawed(clean_pixels(path), truth.labels(), rng)
            save(scratch / flaw / f"{path.stem}.tif", getattr(flawed, flaw)())
        out, parts = scratch / f"out-{flaw}", []
        cellsel("run", scratch / flaw, *model, "-o", out)
        for path, (truth, complete) in truths.items():
            found = cells_of(tifffile.imread(out / "labels" / f"{path.stem}.tif"))
            padded = replace(truth, shape=found.shape)
            parts.append(evaluate(found, padded, complete=complete, edit_distance=False))
        warnings = [bool(row["warning"]) for row in rows_of(out / "counts.csv")]
        figures[number] = figures_of(parts)[0], np.mean(warnings)
    return figures


def main():
    parser = parser_of(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    datasets = [each for each in sets_with("outlines-a", given.sets) if given.sets or each.name in GREY]
    results = run_trials(trial, [(dataset, given.seed) for dataset in datasets], given.jobs)
    f1, warned = np.ma.masked_invalid(list(results.values())).transpose(2, 0, 1)
    rows = [(f"`{dataset.name}`", row, ".3f") for dataset, row in zip(datasets, f1, strict=True)]
    rows += [
        ("**F1 lost**", (f1[:, :1] - f1).mean(0), ".3f"),
        ("Images with a warning", warned.mean(0), ".0%"),
    ]
    print_table(
        ["F1", *(flaw.replace("_", " ").capitalize() for flaw in FLAWS)],
        [[title, *("" if x is None else format(x, form) for x in row.tolist())] for title, row, form in rows],
    )


if __name__ == "__main__":
    main()
