"""The points of a plot that can be clicked, to go to their image or cell."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cellsel_core.arrays import Array


class Points(NamedTuple):
    """(n, 2) x and y, the index of each one's image, and its cell id or 0."""

    places: Array
    entry: Array
    cell: Array
    to_data: Callable[[Array], Array] = np.asarray
    """Turns (n, 2) pixels of the rendered plot into values on its axes."""

    @classmethod
    def of(cls, *parts: Array) -> Points:
        """From (n, 4) arrays of x, y, entry and id."""
        rows = np.concatenate([np.zeros((0, 4)), *parts])
        return cls(rows[:, :2], rows[:, 2].astype(int), rows[:, 3].astype(int))
