"""Forcing nodes into or out of a selection, for any solver."""

import numpy as np

from cellsel_core.arrays import BoolArray, FloatArray
from cellsel_core.candidates.forest import Forest

CERTAIN = 50.0
"""A gain, in log odds, that is a probability of 1 in floating point."""


def pinned(
    forest: Forest, gains: FloatArray, *, picked: BoolArray | None = None, barred: BoolArray | None = None
) -> FloatArray:
    """Gains under which every solver takes the `picked` nodes, and none of the other `barred` ones."""
    if barred is not None:
        gains = np.where(barred, -np.inf, gains)
    if picked is None:
        return gains
    above = forest.downwards(picked.astype(np.intp))
    if (above > 1).any():
        raise ValueError("Nodes that are pinned in must not overlap.")
    rivals = (above > 0) | forest.upwards(picked, np.logical_or)
    return np.where(picked, CERTAIN, np.where(rivals, -np.inf, gains))
