"""Rebuild the shipped weights from simulated images alone, with fixed seeds."""

import argparse
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from cellsel_core.arrays import Array
from cellsel_core.learning.overlap_regression import fit_overlaps, random_weights
from cellsel_core.maps import pretraining
from cellsel_core.maps.network import adapted
from cellsel_core.maps.shipped import FOLDER
from cellsel_core.maps.sources import mapper
from cellsel_core.maps.truth import Truth
from cellsel_core.methods.auto import Auto
from cellsel_core.model.lessons import lessons_of
from cellsel_core.progress import Progress


def train_learner(base: Mapping[str, Array], scenes: int, seed: int) -> dict[str, Array]:
    """Fit the gains to the errors that the base network makes on scenes that it has not seen."""
    mappers = {channels: mapper("network", adapted(base, channels, channels == 3)) for channels in (1, 3)}
    mapped = []
    for number in range(scenes):
        scene = pretraining.working_scene(np.random.default_rng([seed, number]))
        everywhere = np.ones(scene.labels.shape, bool)
        truth = Truth(scene.labels, np.zeros((0, 2)), everywhere, everywhere)
        mapped.append((mappers[len(scene.image)](pretraining.normalised(scene)), truth, number))
    lessons = lessons_of(Auto(), mapped)
    return fit_overlaps(
        lessons, random_weights(lessons[0].features.shape[1], seed), stiffness=0.3, rounds=400
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--effort", type=float, default=1.0, help="scales the scenes and the steps")
    parser.add_argument("--out", type=Path, default=FOLDER)
    arguments = parser.parse_args()
    start = time.perf_counter()

    def some(count: int) -> int:
        return max(2, round(count * float(arguments.effort)))

    def report(step: Progress) -> None:
        print(
            f"  {step.fraction:4.0%}  loss {step.loss:.4f}  {time.perf_counter() - start:.0f} s", flush=True
        )

    def save(part: str, weights: Mapping[str, Array]) -> dict[str, Array]:
        halved = {name: array.astype(np.float16) for name, array in weights.items()}
        arguments.out.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(arguments.out / f"{part}.npz", allow_pickle=False, **halved)
        print(f"Wrote {part}", flush=True)
        return {name: array.astype(np.float32) for name, array in halved.items()}

    scenes = pretraining.scene_pool(pretraining.size_example, some(20_000), seed=1)
    save("sizer", pretraining.train_sizer(scenes, some(6_000), 0, report))
    del scenes
    scenes = pretraining.scene_pool(pretraining.map_example, some(40_000), seed=0)
    save(
        "outliner", pretraining.train_maps(scenes, pretraining.OUTLINER_WIDTHS, 0.8, some(11_000), 0, report)
    )
    base = save(
        "base", pretraining.train_maps(scenes, pretraining.BASE_WIDTHS, 0.15, some(16_000), 0, report)
    )
    save("learner", train_learner(base, some(900), seed=2))


if __name__ == "__main__":
    main()
