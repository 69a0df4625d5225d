"""Ramesh's classifier: one tanh hidden layer, trained on labelled nodes and on all paths."""

from collections.abc import Sequence

import numpy as np

from cellsel_core.arrays import FloatArray
from cellsel_core.learning.dot_labels import labels_from_dots, require_candidates
from cellsel_core.learning.lesson import Lesson, Weights
from cellsel_core.progress import Progress, Reporter

SUPERVISED_STEPS = 150
JOINT_STEPS = 100
LEARNING_RATE = 0.01
SUPERVISED_SIGMA_FLOOR = 0.25
PATH_SIGMA_FLOOR = 0.25
PATHS_PER_CELL = 2.0
"""The most weight that the paths get against the marks. Finding no cell at all satisfies every path."""
MOST_UNLABELLED_NODES = 30_000
"""More would slow the training in proportion, and say little that these do not."""


def perceptron_logits(weights: Weights, features: FloatArray) -> FloatArray:
    """The logit of f for each row of features. Its sum over the picked nodes is what Eq. 12 maximises."""
    hidden = np.tanh(_standardised(weights, features) @ weights["hidden"] + weights["hidden_bias"])
    return np.asarray(hidden @ weights["output"] + weights["output_bias"], float).reshape(len(features))


def _standardised(weights: Weights, features: FloatArray) -> FloatArray:
    # Clipped, because a histogram's rarely used bin has next to no spread.
    return np.clip((features - weights["mean"]) / weights["spread"], -4, 4).astype(np.float32)


def _sample(unlabelled: Sequence[Lesson], generator: np.random.Generator) -> list[Lesson]:
    order = generator.permutation(len(unlabelled))
    sizes = np.array([len(unlabelled[index].forest) for index in order], int)
    return [unlabelled[index] for index in order[np.cumsum(sizes) - sizes < MOST_UNLABELLED_NODES]]


def fit_perceptron(
    lessons: Sequence[Lesson], unlabelled: Sequence[Lesson], seed: int, report: Reporter, *, path_loss: bool
) -> Weights:
    """Minimise Eq. 8 by turns: a gradient step on the weights, then each sigma's closed form.

    The first steps use the labels alone; with `path_loss`, the paths of all lessons then join in.
    """
    import torch

    from cellsel_core.learning.path_loss import Paths, best_sigma, gaussian_loss, path_function

    labels = [labels_from_dots(lesson) for lesson in lessons]
    is_cell, known = (np.concatenate(side) for side in zip(*labels, strict=True))
    require_candidates(lessons, is_cell)
    generator = np.random.default_rng(seed)
    everything = [*lessons, *(_sample(unlabelled, generator) if path_loss else [])]
    features = np.concatenate([lesson.features for lesson in everything])
    marked = features[: len(known)]
    scaling = {"mean": marked.mean(axis=0), "spread": np.maximum(marked.std(axis=0), 0.02)}
    inputs = torch.from_numpy(_standardised(scaling, features))
    labelled = torch.from_numpy(np.flatnonzero(known))
    labelled_inputs, targets = inputs[labelled], torch.from_numpy(is_cell[known]).float()
    paths = Paths.of([lesson.forest for lesson in everything])
    path_weight = min(1.0, PATHS_PER_CELL * int(is_cell.sum()) / paths.total)

    width = features.shape[1]
    half = (width + 1) // 2
    start = {
        "hidden": generator.normal(0, 0.5 / np.sqrt(width), (width, half)),
        "hidden_bias": np.zeros(half),
        "output": generator.normal(0, 0.5 / np.sqrt(half), half),
        "output_bias": np.zeros(1),
    }
    layers = {name: torch.tensor(v, dtype=torch.float32, requires_grad=True) for name, v in start.items()}
    optimiser = torch.optim.Adam(layers.values(), LEARNING_RATE)

    def logits_of(rows: torch.Tensor) -> torch.Tensor:
        hidden = torch.tanh(torch.addmm(layers["hidden_bias"], rows, layers["hidden"]))
        return hidden @ layers["output"] + layers["output_bias"]

    steps = SUPERVISED_STEPS + JOINT_STEPS
    for step in range(steps):
        loss = torch.stack([layer.square().sum() for layer in layers.values()]).sum() / 2
        if path_loss and step >= SUPERVISED_STEPS:
            logits = logits_of(inputs)
            shortfalls = 1 - path_function(logits, paths)
            loss = loss + path_weight * gaussian_loss(shortfalls, best_sigma(shortfalls, PATH_SIGMA_FLOOR))
            errors = targets - logits[labelled].sigmoid()
        else:
            errors = targets - logits_of(labelled_inputs).sigmoid()
        loss = loss + gaussian_loss(errors, best_sigma(errors, SUPERVISED_SIGMA_FLOOR) if step else 1.0)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        report(Progress("Learning which regions are cells", (step + 1) / steps))
    return scaling | {name: layer.detach().numpy() for name, layer in layers.items()}
