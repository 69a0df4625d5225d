"""Find the cells that touch the image's edge, or pixels with no data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cellsel_core.arrays import BoolArray
from cellsel_core.geometry import Region
from cellsel_core.images.plane import Plane
from cellsel_core.images.volume import full_shape
from cellsel_core.results.areas import RunLengthMask
from cellsel_core.results.widths import bounding_boxes

_SHORTEST_CUT = 3
"""In pixels of outline. A stray NaN beside a cell does not make it an edge cell."""


class EdgeContacts(NamedTuple):
    """For each cell: whether it touches any edge, and whether one above it or to its left."""

    on_edge: BoolArray
    at_top_or_left: BoolArray

    @classmethod
    def of(cls, regions: Sequence[Region], plane: Plane, no_data: RunLengthMask) -> "EdgeContacts":
        """A volume's edges are its six faces."""
        shape = full_shape(plane)
        starts, stops = np.hsplit(bounding_boxes(regions, len(shape)), 2)
        at_top_or_left = starts.min(axis=1) <= 0
        on_edge = at_top_or_left | (stops >= shape).any(axis=1)
        for index, region in enumerate(map(Region.projected, regions)) if no_data.area else ():
            crop = region.box.grown(1).clipped(plane.box)
            if (missing := no_data.mask_in(crop)).any():
                before, after = _cut_lengths(region.mask_in(crop), missing)
                if before + after >= _SHORTEST_CUT:
                    on_edge[index] = True
                    at_top_or_left[index] |= before >= after
        return cls(on_edge, at_top_or_left)

    def kept_by(self, rule: str) -> BoolArray:
        """Which cells are counted under one of `EDGE_RULES`."""
        dropped = {"drop": self.on_edge, "half": self.at_top_or_left}
        return ~dropped.get(rule, np.zeros_like(self.on_edge))


def _cut_lengths(cell: BoolArray, missing: BoolArray) -> tuple[int, int]:
    """The length of outline that borders missing data above or to the left, and below or to the right."""
    seen, beyond = cell & ~missing, missing
    if np.count_nonzero(cell & missing) < _SHORTEST_CUT:
        beyond = missing & ~cell
    before = (seen[1:] & beyond[:-1]).sum() + (seen[:, 1:] & beyond[:, :-1]).sum()
    after = (seen[:-1] & beyond[1:]).sum() + (seen[:, :-1] & beyond[:, 1:]).sum()
    return int(before), int(after)
