"""Calibrating the confidence."""

from collections.abc import Callable, Sequence

import numpy as np

from cellsel_core.arrays import BoolArray, FloatArray
from cellsel_core.segmentation.candidates.forest import Forest
from cellsel_core.segmentation.learning.training_sample import MATCHING_IOU, TrainingSample
from cellsel_core.segmentation.selection.probabilities import confidences

_CHOICES = np.geomspace(0.05, 8, 23)
_PRIOR_WEIGHT = 8.0


def fit_temperature(
    samples: Sequence[TrainingSample],
    scores: Sequence[FloatArray],
    select: Callable[[Forest, FloatArray], BoolArray],
    usual: float,
    sharpness: float,
) -> float:
    """The divisor of the scores under which confidence best predicts a match with a marked cell.

    Only the selected cells count, as users see no other. A beaten rival often matches its cell too, and
    would make every cell doubtful. Marks on which the model makes no error would drive the temperature to
    0, so it is drawn towards `usual`.
    """
    losses = np.zeros(len(_CHOICES))
    for sample, sample_scores in zip(samples, scores, strict=True):
        judged = sample.known & select(sample.forest, sample_scores)
        is_cell = sample.best_iou[judged] > MATCHING_IOU
        for index, temperature in enumerate(_CHOICES):
            confidence = confidences(sample.forest, sample_scores / temperature, sharpness)[judged]
            losses[index] -= np.log(np.where(is_cell, confidence, 1 - confidence) + 0.01).sum()
    losses *= len({sample.group for sample in samples}) / max(len(samples), 1)
    return float(_CHOICES[np.argmin(losses + _PRIOR_WEIGHT * np.log(_CHOICES / usual) ** 2)])
