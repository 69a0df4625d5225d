"""Objects of one kind inside those of another: droplets or foci in cells, nuclei in fibres."""

from collections.abc import Sequence

import numpy as np

from cellsel_core.arrays import Array, FloatArray, IntArray
from cellsel_core.geometry import Region
from cellsel_core.results.widths import depths

CENTRAL_DEPTH = 0.4
"""A nucleus that lies against a fibre's membrane is well under this."""


def placed(centres: FloatArray, cells: Sequence[Region]) -> tuple[IntArray, FloatArray]:
    """The index of the cell that holds each centre, or -1; and its depth, from 0 at the rim to 1."""
    pixels = np.floor(centres + 0.5).astype(np.int64)
    order = np.argsort(pixels[:, 0], kind="stable")
    rows = pixels[order, 0]
    owner, depth = np.full(len(centres), -1), np.full(len(centres), np.nan)
    for index, cell in enumerate(cells):
        near = order[slice(*np.searchsorted(rows, (cell.top, cell.box.bottom)))]
        near = near[cell.box.holding(pixels[near])]
        near = near[cell.mask[tuple((pixels[near] - cell.box[:2]).T)]]
        if len(near):
            inside = depths(cell)
            owner[near], depth[near] = index, inside[tuple((pixels[near] - cell.box[:2]).T)] / inside.max()
    return owner, depth


def per_cell(kind: str, spots: dict[str, Array], owner: IntArray, cells: int) -> dict[str, Array]:
    """The cells' columns about the spots in them."""
    held = owner >= 0

    def total(values: Array) -> Array:
        return np.bincount(owner[held], values[held], cells).astype(values.dtype)

    count = total(np.ones(len(owner), np.int64))
    columns = {
        f"{kind}_count": count,
        f"{kind}_central": total((spots["depth"] >= CENTRAL_DEPTH).astype(np.int64)),
    }
    for area in (name for name in ("area_px", "area_um2") if name in spots):
        columns[f"{kind}_{area}"] = total(spots[area])
        columns[f"{kind}_mean_{area}"] = total(spots[area]) / np.where(count, count, np.nan)
    return columns
