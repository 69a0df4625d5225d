"""Repeat the experiments of Ramesh, Liu and Tasdizen (2017) on their phase-contrast HeLa images.

Prints their Tables 1 and 2a, Table 3's detection column (the "all" column) and Figure 2's values.
The whole of it takes about a quarter of an hour on one core. It needs scikit-learn.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import tifffile
from labelled import sets_with, tolerance_of
from scipy import ndimage

from cellsel_core.evaluation.compare import evaluate
from cellsel_core.evaluation.scores import Scores
from cellsel_core.files.labels.probability_maps import with_map
from cellsel_core.files.loading import read_dots
from cellsel_core.geometry import Box, Region
from cellsel_core.images.reading import read_plane
from cellsel_core.images.tiles import pieces
from cellsel_core.marks import Example, Marks
from cellsel_core.progress import silent
from cellsel_core.segmentation.settings import Settings
from cellsel_core.segmentation.training import marked_crops_of, starting_model, tuned_models
from cellsel_core.segmentation.training_samples import marked_samples, unlabelled_samples

SOURCES = {
    "intensity": {"maps": "intensity", "polarity": "dark"},
    "forest": {"maps": "imported"},
    "network": {},
}


def read_images(folder):
    """Each image, with all its dots."""
    paths = sorted(folder.iterdir())
    return [
        Example(read_plane(p), Marks(tuple(read_dots(Path(f"{folder}-truth", f"{p.stem}.csv")))))
        for p in paths
    ]


def with_forest_maps(images, folder):
    """The paper's pixel classifier: a random forest on a filter bank, from the dots of two images."""
    from skimage.feature import multiscale_basic_features
    from sklearn.ensemble import RandomForestClassifier

    @lru_cache(2)
    def filtered(plane):
        bank = multiscale_basic_features(
            plane.pixels()[0] / 255, sigma_min=0.7, sigma_max=10, num_sigma=6, workers=1
        )
        return bank.reshape(-1, bank.shape[-1])

    rng, rows, answers = np.random.default_rng(0), [], []
    for image in images[:2]:
        dots = np.zeros(image.plane.shape)
        dots[*np.minimum(np.rint(image.marks.dots).astype(int), np.subtract(dots.shape, 1)).T] = 1
        narrow, wide = (ndimage.gaussian_filter(dots, s).ravel() * 2 * np.pi * s**2 for s in (2.5, 6))
        for answer, allowed in ((True, narrow > 0.5), (False, wide < 0.5)):
            pixels = rng.permutation(np.flatnonzero(allowed))[:10_000]
            rows.append(filtered(image.plane)[pixels])
            answers += [answer] * len(pixels)
    forest = RandomForestClassifier(50, min_samples_leaf=5, random_state=0).fit(np.concatenate(rows), answers)
    for image in images:
        path = Path(image.plane.name)
        probability = forest.predict_proba(filtered(image.plane))[:, 1].reshape(image.plane.shape)
        tifffile.imwrite(folder / f"{path.stem}_Probabilities.tif", probability.astype(np.float32))
        yield Example(with_map(image.plane, path, folder), image.marks)


def sub_images(images, size, rng):
    """Marks for `size` random eighths of the images, each with at least three cells."""
    if size == "all":
        return [Example(each.plane, each.marks.complete_everywhere(each.plane.shape)) for each in images]
    pool = []
    for index, image in enumerate(images):
        height, width = image.plane.shape
        for square in pieces(image.plane.box, width // 2):
            for top in (square.top, square.top + height // 4):
                box = Box(top, square.left, top + height // 4, square.right)
                dots = tuple(dot for dot in image.marks.dots if box.holds(*dot))
                pool += [(index, Marks(dots, complete=(Region.from_box(box),)))] * (len(dots) >= 3)
    chosen = defaultdict(Marks)
    for place in rng.choice(len(pool), int(size), replace=False):
        chosen[pool[place][0]] += pool[place][1]
    return [Example(images[index].plane, marks) for index, marks in sorted(chosen.items())]


class Trial:
    """One method on one draw of marks. Its variants share the candidates and their features."""

    def __init__(self, model, windows, scored, tolerance):
        self.model, self.scored, self.tolerance = model, scored, tolerance
        self.mapper = model.mapper_for(windows[0].working.plane)
        self.samples = marked_samples(model.method, self.mapper, windows, model.settings.seed)
        self.unseen = self.unlabelled(scored)

    def unlabelled(self, images):
        """One sample for each image: given alone, an image of this size is taken whole."""
        planes = (self.model.working_plane(image.plane) for image in images)
        return [
            each for plane in planes for each in unlabelled_samples(self.model.method, self.mapper, [plane])
        ]

    def fit(self, method, unlabelled=()):
        return method.fit(self.samples, unlabelled, self.model.settings.seed, silent)

    def score(self, method, weights):
        scores = []
        for image, sample in zip(self.scored, self.unseen, strict=True):
            picked = method.select(sample.forest, method.scores(weights, sample.features))
            centres = self.model.working_plane(image.plane).to_full(sample.forest.centres[picked])
            scores.append(evaluate(centres, image.marks.dots, tolerance=self.tolerance))
        figures = Scores.pooled(scores).figures()
        return [figures[name] or 0 for name in ("precision", "recall", "f_score")]


def rows_of_one_draw(examples, seed, sources, training, scored, tolerance):
    model = starting_model(examples, Settings(seed=seed))
    windows = marked_crops_of(model, examples)
    for source in sources:
        if source == "network":
            *_, model = tuned_models(model, windows)
            trial = Trial(model, windows, scored, tolerance)
            yield "`auto`", trial.score(model.method, trial.fit(model.method))
        chosen = replace(
            model, settings=replace(model.settings, method="semisupervised", options=SOURCES[source])
        )
        trial, method = Trial(chosen, windows, scored, tolerance), chosen.method
        others = trial.unlabelled(training)
        yield f"{source}: supervised only", trial.score(method, trial.fit(replace(method, path_loss=False)))
        yield f"{source}: + training images", trial.score(method, trial.fit(method, others))
        weights = trial.fit(method, others + trial.unseen)
        yield f"{source}: + test images", trial.score(method, weights)
        yield f"{source}: + test images, greedy", trial.score(replace(method, inference="greedy"), weights)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", default=["1", "3", "5", "7", "9", "all"])
    parser.add_argument("--sources", nargs="+", choices=SOURCES, default=list(SOURCES))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument(
        "--split", choices=("test", "dev"), default="test", help="dev: halve the training set"
    )
    args = parser.parse_args()
    (dataset,) = sets_with("dots-a", ["hela-phase"])
    tolerance = tolerance_of(dataset)
    images = read_images(dataset / "train")
    first_scored = len(images) // 2 if args.split == "dev" else len(images)
    images += read_images(dataset / "test") if args.split == "test" else []

    results = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as scratch:
        if "forest" in args.sources:
            images = list(with_forest_maps(images, Path(scratch)))
        training, scored = images[:first_scored], images[first_scored:]
        for size in args.sizes:
            for seed in range(args.repeats):
                examples = sub_images(training, size, np.random.default_rng(seed))
                print(f"{size}: {sum(len(each.marks.dots) for each in examples)} dots", file=sys.stderr)
                for name, figures in rows_of_one_draw(
                    examples, seed, args.sources, training, scored, tolerance
                ):
                    results[name][size].append(figures)

    for title, shown in (
        ("F, mean ± SD", lambda runs: f"{runs[:, 2].mean():.3f} ± {runs[:, 2].std(ddof=len(runs) > 1):.3f}"),
        ("Precision / recall", lambda runs: f"{runs[:, 0].mean():.3f} / {runs[:, 1].mean():.3f}"),
    ):
        print(f"| {title} | {' | '.join(args.sizes)} |\n{'|---' * (len(args.sizes) + 1)}|")
        for name, row in results.items():
            print(f"| {name} | {' | '.join(shown(np.array(row[size])) for size in args.sizes)} |")
        print()


if __name__ == "__main__":
    main()
