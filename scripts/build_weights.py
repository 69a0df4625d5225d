"""Rebuild the shipped weights from simulated scenes and a corpus of real images, with fixed seeds."""

import argparse
import time
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
from torch import Tensor

from cellsel_core.arrays import Array
from cellsel_core.maps.maps import Maps
from cellsel_core.maps.networks import pretraining
from cellsel_core.maps.networks.architecture import BASE_INPUTS
from cellsel_core.maps.networks.layers import Network, SizeNet, UNet, base_input, probabilities
from cellsel_core.maps.networks.pretraining import Loss, Schedule, TrainingView
from cellsel_core.maps.networks.shipped import FOLDER, WeightsPart, shipped
from cellsel_core.maps.networks.size_classes import SIZE_CLASSES
from cellsel_core.maps.truth import Truth
from cellsel_core.progress import Progress
from cellsel_core.segmentation.learning.overlap_regression import fit_overlaps
from cellsel_core.segmentation.learning.perceptron import random_weights
from cellsel_core.segmentation.methods.auto import Auto
from cellsel_core.segmentation.training_samples import training_samples

FROM_SCRATCH = {"sizer": (6_000, 256), "outliner": (11_000, 256), "base": (16_000, 256), "spots": (8_000, 64)}
ONWARD = {"sizer": (5_000, 16), "outliner": (8_000, 8), "base": (12_000, 12), "spots": (4_000, 12)}
"""Each network's steps and batch size."""


def train_learner(
    weights: Mapping[str, Array], make: Callable[[np.random.Generator], TrainingView], scenes: int, seed: int
) -> dict[str, Array]:
    """Fit the scores to the errors that a network makes on views that it has not seen."""
    network, mapped = UNet.of(weights), []
    for number in range(scenes):
        plane, image, labels = make(np.random.default_rng([seed, number]))
        everywhere = np.ones(labels.shape, bool)
        maps = Maps(image, *probabilities(network, base_input(image, plane, np.zeros(labels.shape))))
        mapped.append((maps, Truth(labels, np.zeros((0, 2)), everywhere, everywhere), number))
    samples = training_samples(Auto(), mapped)
    start = random_weights(np.random.default_rng(seed), samples[0].features.shape[1], hidden=32)
    return fit_overlaps(samples, start, weight_decay=0.3, rounds=400)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, help="sets of real images, each with images/ and labels/")
    parser.add_argument("--onward", action="store_true", help="train on from the shipped weights")
    parser.add_argument("--effort", type=float, default=1.0, help="scales the scenes and the steps")
    parser.add_argument("--out", type=Path, default=FOLDER)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=get_args(WeightsPart),
        default=get_args(WeightsPart),
        help="parts to build",
    )
    arguments = parser.parse_args()
    start, corpus = time.perf_counter(), arguments.corpus

    def some(count: float) -> int:
        return max(2, round(count * float(arguments.effort)))

    def report(step: Progress) -> None:
        print(
            f"  {step.fraction:4.0%}  loss {step.loss:.4f}  {time.perf_counter() - start:.0f} s", flush=True
        )

    def built(part: WeightsPart) -> Mapping[str, Array]:
        """The part in the output folder, or else the shipped one."""
        return shipped(part, arguments.out if (arguments.out / f"{part}.npz").exists() else FOLDER)

    @lru_cache(1)
    def pool(seed: int) -> Tensor:
        recipes: dict[int, tuple[Callable[[np.random.Generator], Array], int]] = {
            0: (partial(pretraining.map_example, corpus=corpus), 7_000 if arguments.onward else 25_000),
            1: (partial(pretraining.size_example, corpus=corpus), 4_000 if arguments.onward else 20_000),
            3: (pretraining.spot_example, 3_000),
        }
        make, count = recipes[seed]
        return pretraining.scene_pool(make, some(count), seed)

    def network(
        part: WeightsPart, build: Callable[[], Network], seed: int, loss: Callable[[Tensor, int], Loss]
    ) -> dict[str, Array]:
        steps, batch = (ONWARD if arguments.onward else FROM_SCRATCH)[part]
        schedule = Schedule(some(steps), shipped(part) if arguments.onward else None)
        return pretraining.trained(build, loss(pool(seed), min(batch, len(pool(seed)))), schedule, report)

    def maps(part: WeightsPart, widths: tuple[int, ...], seed: int, **views: Any) -> dict[str, Array]:
        return network(
            part, partial(UNet, BASE_INPUTS, widths), seed, partial(pretraining.maps_loss, **views)
        )

    stages: dict[WeightsPart, Callable[[], Mapping[str, Array]]] = {
        "sizer": lambda: network("sizer", partial(SizeNet, SIZE_CLASSES), 1, pretraining.size_loss),
        "outliner": lambda: maps("outliner", pretraining.OUTLINER_WIDTHS, 0, dotted=0.8),
        "base": lambda: maps("base", pretraining.BASE_WIDTHS, 0, dotted=0),
        "learner": lambda: train_learner(
            built("base"), partial(pretraining.working_view, corpus=corpus), some(900), seed=2
        ),
        "spots": lambda: maps("spots", pretraining.SPOT_WIDTHS, 3, side=64, dotted=0.2, wide_share=0.05),
        "spot_learner": lambda: train_learner(built("spots"), pretraining.spot_view, some(600), seed=4),
    }
    arguments.out.mkdir(parents=True, exist_ok=True)
    for part, stage in stages.items():
        if part in arguments.only:
            halved: dict[str, Any] = {name: array.astype(np.float16) for name, array in stage().items()}
            np.savez_compressed(arguments.out / f"{part}.npz", **halved)
            print(f"Wrote {part}", flush=True)


if __name__ == "__main__":
    main()
